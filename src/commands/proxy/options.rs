//! The options that `run` and both proxies share.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;
use callgauge_analyzer::Filter;
use callgauge_model::{Tier, Time};
use callgauge_proxy::child::Signals;
use callgauge_proxy::faults::{Faults, Plan, Rule, read_profile};
use callgauge_proxy::http::Address;
use callgauge_proxy::recorder::{Exporter, Observer, Recorder, Resource, Sink, StoreSink};
use tokio::runtime::Handle;

use crate::commands::serve;
use crate::config::variable_of;
use crate::context::Context;
use crate::terminal;

/// How long requests in flight have to end, within the 30 seconds that Kubernetes allows by default.
const DRAIN_TIME: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(next_help_heading = "What is recorded")]
pub struct Recording {
    /// The agent's name
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The agent's version
    #[arg(long, value_name = "VERSION")]
    version: Option<String>,
    /// Where the agent runs, such as test or production
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// The task that each run attempts
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
    /// Send OTLP, with content, to this collector, and store nothing here
    #[arg(long, value_name = "URL")]
    pub export: Option<String>,
}

impl Recording {
    /// The runs that were recorded with these options since `start`.
    pub fn filter(&self, start: Time) -> Filter {
        let [service, version, environment] =
            [&self.service, &self.version, &self.environment].map(|it| Vec::from_iter(it.clone()));
        Filter { since: Some(start), service, version, environment, ..Filter::default() }
    }

    pub async fn start<O: Observer>(&self, observer: O, context: &Context) -> anyhow::Result<Recorder<O::Event>> {
        serve::log_panics_without_their_message();
        let sink: Box<dyn Sink> = match &self.export {
            Some(url) => {
                let variable = variable_of(serve::INGEST_TOKEN, context.team());
                let token = std::env::var(&variable).ok();
                anyhow::ensure!(token.is_some() || context.team().is_none(), "--export with --team needs {variable}");
                Box::new(Exporter::new(address("--export", url)?, token.as_deref()))
            }
            None => Box::new(store_sink(context.clone())),
        };
        let Self { service, version, environment, task, .. } = self;
        let [service, version, environment, task] = [service, version, environment, task].map(Option::clone);
        Ok(Recorder::start(observer, Resource { service, version, environment, task }, sink).await?)
    }
}

/// The store is compacted, and its key is followed, for as long as the sink lives.
fn store_sink(context: Context) -> StoreSink {
    let (runtime, mut upkeep) = (Handle::current(), None);
    StoreSink::new(Box::new(move || {
        let opening = async {
            let store = context.store().await?;
            let (collector, guard) = serve::collect_in_the_background(&context, &store).await?;
            upkeep.replace(guard);
            anyhow::Ok((collector, store.writer()))
        };
        runtime.block_on(opening).map_err(|error| format!("{error:#}"))
    }))
}

/// Reads an option's URL. Clap's own error would quote it, with any key in it.
pub fn address(option: &str, url: &str) -> anyhow::Result<Address> {
    url.parse().with_context(|| format!("cannot use the URL of {option}"))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Faults")]
pub struct FaultOptions {
    /// Make a tool fail, or any tool with *. KIND is timeout, rate_limited, unavailable, permission_denied, empty,
    /// truncated, malformed or lost_reply
    #[arg(long, value_name = "TOOL:KIND[:RATE]")]
    fault: Vec<Rule>,
    /// Draw faults at the rates in this file, which `export --fault-profile` writes
    #[arg(long, value_name = "FILE")]
    fault_profile: Option<PathBuf>,
    /// Repeat an earlier draw of faults
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Let a fault hit its tool's retries too
    #[arg(long)]
    persistent: bool,
}

impl FaultOptions {
    pub fn faults(&self, context: &Context) -> anyhow::Result<Faults> {
        let read = |path: &PathBuf| {
            let rules =
                std::fs::read_to_string(path).map_err(anyhow::Error::from).and_then(|it| Ok(read_profile(&it)?));
            rules.with_context(|| format!("cannot read the fault profile {}", path.display()))
        };
        let profile = self.fault_profile.as_ref().map(read).transpose()?;
        if profile.as_ref().is_some_and(Vec::is_empty) {
            terminal::note("The fault profile has no failure of a kind that can be injected.");
        }
        let plan = Plan {
            rules: self.fault.clone(),
            profile: profile.unwrap_or_default(),
            seed: self.seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000),
            persistent: self.persistent,
        };
        if self.seed.is_none()
            && plan.rules.len() + plan.profile.len() > usize::from(self.fault.iter().any(|it| it.rate == 1.0))
        {
            terminal::note(format_args!("Faults are drawn with --seed {}.", plan.seed));
        }
        let tiers = context.config.tiers.clone();
        let only_reads =
            move |tool: &str, annotations: &_| matches!(tiers.of(tool, annotations), Some((Tier::Read, _)));
        Ok(Faults::new(plan, Box::new(only_reads)))
    }
}

/// The port of a long-lived proxy.
#[derive(clap::Args)]
#[group(id = "port")]
pub struct Port {
    /// Where to listen. Whoever reaches the port can call the upstream
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4320", value_parser = serve::address)]
    pub listen: SocketAddr,
    /// A name that clients may call the proxy by, beside localhost and IP addresses
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub allow_host: Vec<String>,
}

/// Ends when the requests in flight have had their time, or at a further signal.
pub async fn drain_time(signals: &mut Signals) {
    let _ = tokio::time::timeout(DRAIN_TIME, signals.stop_asked()).await;
}
