//! What every command starts from: where the data is, and the configuration.

mod collector;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use callgauge_analyzer::{Analyzer, Engine};
use callgauge_model::Time;
use callgauge_store::Store;
pub use collector::tool_lists;
use tokio::sync::OnceCell;

use crate::config::Config;
use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// A folder, or s3://bucket/prefix [default: your data folder]
    #[arg(long, env = "CALLGAUGE_DATA", global = true, value_name = "DIR|URL")]
    data: Option<String>,
    /// A TOML file of settings
    #[arg(long, env = "CALLGAUGE_CONFIG", global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Context {
    pub data: String,
    pub config: Config,
    /// The hash key from `CALLGAUGE_HASH_KEY`.
    pub hash_key: Option<String>,
    /// The analyzer. It is shared, since it remembers which files it has found damaged.
    pub analyzer: Arc<OnceCell<Analyzer>>,
}

impl Context {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let default = || Some(dirs::data_dir()?.join("callgauge").to_str()?.to_owned());
        let data = options.data.filter(|data| !data.is_empty()).or_else(default);
        let hash_key = std::env::var_os("CALLGAUGE_HASH_KEY").filter(|key| !key.is_empty());
        Ok(Self {
            data: data.context("there is no home folder to keep the data in; give --data")?,
            config: options.config.as_deref().map(Config::read).transpose()?.unwrap_or_default(),
            hash_key: hash_key
                .map(|key| key.into_string().ok().context("CALLGAUGE_HASH_KEY is not UTF-8"))
                .transpose()?,
            analyzer: Arc::default(),
        })
    }

    pub async fn store(&self) -> anyhow::Result<Store> {
        Ok(Store::open(&self.data, &self.config.store)?)
    }

    pub async fn analyzer(&self) -> anyhow::Result<Analyzer> {
        let open = async || {
            Ok(Analyzer::new(self.store().await?, self.config.tiers.clone())
                .with_aliases(self.config.aliases.clone())
                .with_prices(self.config.prices.clone())
                .with_hash_key(self.hash_key.clone()))
        };
        self.analyzer.get_or_try_init(open).await.cloned()
    }

    /// An engine on the current snapshot, for a command that reads the store once.
    pub async fn engine(&self) -> anyhow::Result<Engine> {
        let engine = self.analyzer().await?.engine(Time::now()).await?;
        note_if_empty(&engine, &self.data);
        Ok(engine)
    }
}

pub fn note_if_empty(engine: &Engine, data: &str) {
    if engine.is_empty() {
        terminal::note(format_args!(
            "There are no traces in {data} yet. To get some:
  callgauge serve          then set OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 for your agent
  callgauge import FILE    for OTLP files that you already have
  callgauge demo           to look around with sample traces"
        ));
    }
}
