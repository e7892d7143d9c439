//! Judges tool definitions alone, before any traffic.

mod checks;

use std::cmp::Reverse;

use callgauge_model::Definition;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::checks::CHECKS;
use super::tool::Tool;
use crate::{Engine, Filter, Result};
use callgauge_derive::tiers::Tiers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// It can do harm.
    High,
    /// It makes calls fail.
    Medium,
    Low,
}

/// One kind of flaw.
pub struct Check {
    pub id: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub change: &'static str,
    /// The pattern that shows it in traffic.
    pub pattern: &'static str,
    find: fn(&Catalogue<'_>) -> Vec<Flaw>,
}

#[derive(Debug, Serialize)]
pub struct Flaw {
    pub tool: String,
    pub parameter: Option<String>,
    pub detail: String,
    /// The piece of schema to put in, where the definition itself says what that is.
    pub schema: Option<Value>,
    /// Orders the flaws of one check.
    #[serde(skip)]
    weight: usize,
}

/// The flaws of one kind, worst first.
pub struct Group {
    pub check: &'static Check,
    pub flaws: Vec<Flaw>,
}

impl Group {
    pub fn tools(&self) -> usize {
        self.flaws.iter().map(|flaw| &flaw.tool).unique().count()
    }
}

struct Catalogue<'a> {
    tools: Vec<Tool<'a>>,
    tiers: &'a Tiers,
}

/// The checks that found anything, most serious first.
pub fn audit(definitions: &[Definition], tiers: &Tiers) -> Vec<Group> {
    let tools = definitions.iter().map(Tool::new).sorted_by_key(Tool::name).collect();
    let catalogue = Catalogue { tools, tiers };
    let groups = CHECKS.iter().map(|check| {
        let flaws = (check.find)(&catalogue).into_iter().sorted_by_key(|flaw| Reverse(flaw.weight));
        Group { check, flaws: flaws.collect() }
    });
    groups.filter(|group| !group.flaws.is_empty()).collect()
}

/// The definitions that the slice's runs were last offered or last called, one for each tool.
///
/// Without a filter, a tool that no run has met counts too, such as one that `--tools` supplied.
pub async fn definitions_seen(engine: &Engine, filter: &Filter) -> Result<Vec<Definition>> {
    #[derive(Deserialize)]
    struct Use {
        hash: String,
    }
    let slice = filter.with_any_tool();
    let supplied = if slice == Filter::default() { "service IS NULL" } else { "false" };
    let sql = format!(
        "SELECT hash FROM (
           SELECT toolset AS hash, _last FROM merged.signals WHERE signal = '{}' AND {on_calls}
           UNION ALL SELECT definition_hash, _last FROM merged.calls WHERE {on_calls}
           UNION ALL SELECT definition_hash, NULL FROM tools WHERE {supplied}
         ) WHERE hash IS NOT NULL GROUP BY hash ORDER BY max(_last) DESC NULLS LAST, hash",
        callgauge_derive::signals::path::PATH,
        on_calls = slice.on_calls(),
    );
    let catalog = engine.snapshot().catalog();
    let uses = engine.rows::<Use>(&sql).await?;
    let hashes = uses.iter().filter_map(|used| used.hash.parse().ok()).flat_map(|hash| {
        let offered = catalog.toolsets.get(&hash).into_iter().flat_map(|offered| &offered.tools);
        offered.filter_map(|(_, definition)| *definition).chain([hash])
    });
    let mut known = hashes.filter_map(|hash| catalog.definitions.get(&hash)).collect_vec();
    if known.is_empty() && slice == Filter::default() {
        known = catalog.definitions.values().sorted_by_key(|definition| definition.hash).collect();
    }
    Ok(known.into_iter().unique_by(|definition| &definition.tool).cloned().collect())
}
