//! The configuration file. Each section's type lies beside the code that it configures.

use std::path::Path;

use anyhow::Context;
use callgauge_analyzer::{Aliases, notify};
use callgauge_collector::{dialects, failure, judge, privacy, receive};
use callgauge_derive::tiers::Tiers;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A link into the trace store that has the content, with `{trace_id}` in it.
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
}

impl Config {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read the settings {}", path.display()))?;
        toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            let written = text.lines().nth(line).unwrap_or_default().trim();
            let problem = format!("{}\n    {written}", error.message());
            let may_have_webhooks = ["notify", "://"].iter().any(|sign| text.to_lowercase().contains(sign));
            let problem = if may_have_webhooks { without_addresses(&problem) } else { problem };
            anyhow::anyhow!("{}, line {}: {problem}", path.display(), line + 1)
        })
    }
}

/// The text without any word that could be a webhook's address, which is a secret.
fn without_addresses(text: &str) -> String {
    let words = text.split_inclusive(char::is_whitespace);
    words.map(|word| if word.contains(['/', '?']) { word.replace(word.trim_end(), "…") } else { word.into() }).collect()
}
