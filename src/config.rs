//! The configuration file. Each section's type lies beside the code that it configures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use callgauge_analyzer::timeline::check_trace_url;
use callgauge_analyzer::{Aliases, notify};
use callgauge_collector::{dialects, failure, judge, privacy, receive};
use callgauge_derive::tiers::Tiers;
use callgauge_store::{Period, Scope};
use itertools::Itertools;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A link into the trace store that has the content, with `{trace_id}` in it.
    #[serde(deserialize_with = "trace_url")]
    pub trace_url: Option<String>,
    pub privacy: privacy::Settings,
    pub runs: judge::RunSettings,
    pub evaluators: judge::Evaluators,
    pub plausibility: Vec<judge::PlausibilityRule>,
    pub failure: Vec<failure::FailureRule>,
    pub mapping: Vec<dialects::Mapping>,
    pub limits: receive::Limits,
    pub api: callgauge_web::api::Settings,
    pub store: callgauge_store::Settings,
    /// For each tool that it names, how much harm it can do: `read`, `reversible`, `irreversible` or `admin`.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub tiers: Tiers,
    /// For each model that it names, the dollars that a million tokens cost: `{ input = 3.0, output = 15.0 }`.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub prices: callgauge_analyzer::prices::Prices,
    pub advice: callgauge_analyzer::advice::Settings,
    /// For each old name of a tool, its new name.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub aliases: Aliases,
    pub alerts: notify::Pace,
    pub notify: Vec<notify::Target>,
    pub teams: BTreeMap<String, Team>,
}

/// One `[teams.NAME]`.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Team {
    /// How long a run of this team is kept after its last span. Unset, that of `[store]` applies.
    #[serde(deserialize_with = "callgauge_store::retention")]
    pub retention: Option<Period>,
    /// Files of this team's tool definitions, as for `--tools`. A relative path starts at the folder of the settings.
    pub tools: Vec<PathBuf>,
    /// Webhooks that are told of this team alone, each as in `[[notify]]`.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub notify: Vec<notify::Target>,
}

/// The name of a team's own form of a variable, such as `CALLGAUGE_READ_TOKEN_PAYMENTS`.
pub fn variable_of(plain: &str, team: Option<&str>) -> String {
    team.map_or(plain.into(), |team| format!("{plain}_{}", team.to_uppercase().replace('-', "_")))
}

impl Config {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read the settings {}", path.display()))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            let written = text.lines().nth(line).unwrap_or_default().trim();
            let problem = format!("{}\n    {written}", error.message());
            let may_have_webhooks = ["notify", "://"].iter().any(|sign| text.to_lowercase().contains(sign));
            let problem = if may_have_webhooks { without_addresses(&problem) } else { problem };
            anyhow::anyhow!("{}, line {}: {problem}", path.display(), line + 1)
        })?;
        for file in config.teams.values_mut().flat_map(|team| &mut team.tools) {
            *file = path.parent().unwrap_or(path).join(&file);
        }
        Ok(config)
    }

    /// The whole store, with the teams that these settings name.
    pub fn scope(&self) -> anyhow::Result<Scope> {
        let scope = Scope::whole(self.teams.keys().cloned())?;
        if let Some(team) = self.teams.keys().duplicates_by(|team| variable_of("", Some(team))).next() {
            anyhow::bail!("the team `{team}` and another differ only in `-` and `_`, so they would share their tokens");
        }
        Ok(scope)
    }
}

fn trace_url<'de, D: Deserializer<'de>>(setting: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(setting)?;
    check_trace_url(&url).map(|()| Some(url)).map_err(serde::de::Error::custom)
}

/// The text without any word that could be a webhook's address, which is a secret.
fn without_addresses(text: &str) -> String {
    let words = text.split_inclusive(char::is_whitespace);
    words.map(|word| if word.contains(['/', '?']) { word.replace(word.trim_end(), "…") } else { word.into() }).collect()
}
