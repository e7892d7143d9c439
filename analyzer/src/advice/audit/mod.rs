//! Judges tool definitions alone, before any traffic.

mod checks;
mod flaw;

use std::cmp::Reverse;

use callgauge_model::Definition;
use itertools::Itertools;
use serde::Deserialize;

use self::checks::CHECKS;
use self::flaw::Catalogue;
pub use self::flaw::{Check, Flaw, Severity};
use super::tool::Tool;
use crate::{Engine, Filter, Result};
use callgauge_derive::tiers::Tiers;

/// The flaws of one kind, worst first.
pub struct FailedCheck {
    pub check: &'static Check,
    pub flaws: Vec<Flaw>,
}

impl FailedCheck {
    pub fn tools(&self) -> usize {
        self.flaws.iter().map(|flaw| &flaw.tool).unique().count()
    }
}

/// The checks that found anything, most serious first.
pub fn audit(definitions: &[Definition], tiers: &Tiers) -> Vec<FailedCheck> {
    let tools = definitions.iter().map(Tool::new).sorted_by_key(Tool::name).collect();
    let catalogue = Catalogue { tools, tiers };
    let groups = CHECKS.iter().map(|check| {
        let flaws = (check.find)(&catalogue).into_iter().sorted_by_key(|flaw| Reverse(flaw.weight));
        FailedCheck { check, flaws: flaws.collect() }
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
    let slice = Filter { team: Vec::new(), ..filter.with_any_tool() };
    let supplied = if slice == Filter::default() { "service IS NULL" } else { "false" };
    let sql = format!(
        "SELECT hash FROM (
           SELECT toolset AS hash, _last FROM rolled.signals WHERE signal = '{}' AND {on_calls}
           UNION ALL SELECT definition_hash, _last FROM rolled.calls WHERE {on_calls}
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
