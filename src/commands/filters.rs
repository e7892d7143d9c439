//! The options that every reading command takes.

use callgauge_analyzer::{Engine, Filter, parse_condition};
use callgauge_model::Time;

use crate::terminal;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Filters (repeat one, or use commas, for several values)")]
pub struct Filters {
    /// Only runs that started then or later: 24h, 7d, a date (UTC) or RFC 3339
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only runs that started before then
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    #[arg(from_global)]
    team: Vec<String>,
    /// Only runs in this deployment environment
    #[arg(long, value_name = "NAME")]
    environment: Vec<String>,
    /// Only runs of this service
    #[arg(long, value_name = "NAME")]
    service: Vec<String>,
    /// Only runs of this service version
    #[arg(long, value_name = "VERSION")]
    version: Vec<String>,
    /// Only this agent's calls, and the runs that have one
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Only this model's calls, and the runs that have one
    #[arg(long, value_name = "NAME")]
    model: Vec<String>,
    /// Only calls to this tool, and the runs that have one
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Only runs that meet this SQL condition on the table `runs`
    #[arg(long = "where", value_name = "SQL", value_parser = parse_condition)]
    condition: Option<String>,
}

impl Filters {
    pub fn filter(&self) -> anyhow::Result<Filter> {
        let (mut filter, now) = (Filter { condition: self.condition.clone(), ..Filter::default() }, Time::now());
        for (name, values) in [
            ("since", self.since.as_slice()),
            ("until", self.until.as_slice()),
            ("team", &self.team),
            ("environment", &self.environment),
            ("service", &self.service),
            ("version", &self.version),
            ("agent", &self.agent),
            ("model", &self.model),
            ("tool", &self.tool),
        ] {
            for value in values {
                filter.set(name, value, now).map_err(|error| anyhow::anyhow!("--{error}"))?;
            }
        }
        Ok(filter)
    }
}

/// Warns of each filter value that nothing stored has. `found` is whether the question had any answer.
pub async fn note_misses(filter: &Filter, engine: &Engine, found: bool) -> anyhow::Result<()> {
    filter.misses(engine, found).await?.iter().for_each(terminal::note);
    Ok(())
}
