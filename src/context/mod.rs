//! What every command starts from: where the data is, and the configuration.

mod collector;

use std::path::PathBuf;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Options {
    /// A folder, or s3://bucket/prefix [default: your data folder]
    #[arg(long, env = "CALLGAUGE_DATA", global = true, value_name = "DIR|URL")]
    data: Option<String>,
    /// A TOML file of settings
    #[arg(long, env = "CALLGAUGE_CONFIG", global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub struct Context {
    pub data: String,
    pub config: Config,
}

impl Context {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let config = options.config.map(std::fs::read_to_string).transpose()?;
        let default = || dirs::data_dir().unwrap_or_default().join("callgauge").display().to_string();
        Ok(Self { data: options.data.unwrap_or_else(default), config: toml::from_str(&config.unwrap_or_default())? })
    }
}
