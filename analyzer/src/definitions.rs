//! The definitions of a tool that some calls were made under.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Deserialize;

use crate::{Engine, Filter, Result};

#[derive(Deserialize)]
pub struct UsedDefinition {
    definition_hash: String,
    pub description: Option<String>,
    /// As JSON text.
    pub input_schema: Option<String>,
    pub tier: Option<String>,
    /// The latest first.
    #[serde(default)]
    pub uses: Vec<DefinitionUse>,
}

/// The calls that one version of one service made under a definition.
#[derive(Deserialize)]
pub struct DefinitionUse {
    definition_hash: String,
    pub service: Option<String>,
    pub version: Option<String>,
    pub calls: u64,
    /// When the last of their runs started, in epoch milliseconds.
    pub last: i64,
}

/// The definitions of the calls that the filter picks, the one last used first.
pub async fn used(engine: &Engine, filter: &Filter) -> Result<Vec<UsedDefinition>> {
    let uses = format!(
        "SELECT definition_hash, service, version, sum(_rows) AS calls, max(_last) / 1000 AS last
         FROM rolled.calls WHERE definition_hash IS NOT NULL AND {} GROUP BY 1, 2, 3 ORDER BY last DESC, 2, 3",
        filter.on_calls()
    );
    let known = format!(
        "SELECT DISTINCT definition_hash, description, input_schema, tier FROM tools WHERE {} ORDER BY 1",
        Filter { tool: filter.tool.clone(), ..Filter::default() }.on_table("tools", false)
    );
    let (uses, known) = tokio::try_join!(engine.rows::<DefinitionUse>(&uses), engine.rows::<UsedDefinition>(&known))?;
    let mut uses = uses.into_iter().into_group_map_by(|used| used.definition_hash.clone());
    let used =
        known.into_iter().filter_map(|one| Some(UsedDefinition { uses: uses.remove(&one.definition_hash)?, ..one }));
    Ok(used.sorted_by_key(|one| Reverse(one.uses[0].last)).collect())
}
