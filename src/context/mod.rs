//! What every command starts from: where the data is, and the configuration.

mod collector;
mod teams;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use callgauge_analyzer::{Analyzer, Engine};
use callgauge_model::Time;
use callgauge_store::{Scope, Store, Stores, location_of};
pub use teams::{HASH_KEY, supplied_key};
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
    /// Read only this team, or write to it; - stands for the runs of no team
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    team: Vec<String>,
}

#[derive(Clone)]
pub struct Context {
    pub data: String,
    pub config: Config,
    /// The teams that the command works on.
    pub scope: Scope,
    /// The supplied hash key of [`Self::store`].
    pub hash_key: Option<String>,
    /// The analyzer. It is shared, since it remembers which files it has found damaged.
    pub analyzer: Arc<OnceCell<Analyzer>>,
}

impl Context {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let default = || Some(dirs::data_dir()?.join("callgauge").to_str()?.to_owned());
        let data = options.data.filter(|data| !data.is_empty()).or_else(default);
        let config = options.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let scope = config.scope()?.only(options.team.iter().map(|team| team.trim()))?;
        let hash_key = supplied_key(HASH_KEY, scope.teams().next().flatten())?;
        let data = data.context("there is no home folder to keep the data in; give --data")?;
        Ok(Self { data, config, scope, hash_key, analyzer: Arc::default() })
    }

    /// The folder or bucket of [`Self::store`].
    pub fn location(&self) -> String {
        location_of(&self.data, self.team())
    }

    /// The store that is written to.
    pub async fn store(&self) -> anyhow::Result<Store> {
        Ok(Store::open(&self.location(), &self.store_settings(self.team()))?)
    }

    pub async fn analyzer(&self) -> anyhow::Result<Analyzer> {
        self.analyzer.get_or_try_init(async || Ok(self.analyzer_of(self.stores()?))).await.cloned()
    }

    /// A new analyzer, which shares no cache with any other.
    pub fn analyzer_of(&self, stores: Stores) -> Analyzer {
        Analyzer::new(stores, self.config.tiers.clone())
            .with_aliases(self.config.aliases.clone())
            .with_prices(self.config.prices.clone())
    }

    /// An engine on the current snapshot, for a command that reads the store once.
    pub async fn engine(&self) -> anyhow::Result<Engine> {
        let engine = self.analyzer().await?.engine(Time::now()).await?;
        note_if_empty(&engine, &self.location());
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
