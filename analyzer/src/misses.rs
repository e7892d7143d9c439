//! Finds the values of a filter that nothing in the store has.

use itertools::Itertools;

use crate::filter::{candidates, exactly, parts};
use crate::metrics::{Dimension, Row};
use crate::{Engine, Filter, Result, did_you_mean};

impl Filter {
    /// A sentence for each value that nothing stored has, with the nearest that something has.
    ///
    /// If the question `found` something, a dimension's only value must exist, and is not looked up.
    pub async fn misses(&self, engine: &Engine, found: bool) -> Result<Vec<String>> {
        let mut misses = Vec::new();
        // An unknown team is an error before any question is asked.
        let dimensions = self.dimensions().filter(|(dimension, _)| *dimension != "team");
        for (dimension, values) in dimensions.filter(|(_, values)| !found || candidates(values).count() > 1) {
            let known = stored_values(engine, dimension).await?;
            let is_unknown = |value: &&str| !known.iter().any(|known| known == value);
            let is_both =
                |value: &&str| !is_unknown(value) && parts(value).any(|part| part != *value && !is_unknown(&part));
            misses.extend(values.iter().map(String::as_str).filter(is_both).map(|value| {
                format!(
                    "`{value}` is read as a list too. For only the {dimension} of that name, write `{}`.",
                    exactly(value)
                )
            }));
            let unknown = values.iter().map(String::as_str).filter(is_unknown).flat_map(parts).filter(is_unknown);
            misses.extend(unknown.map(|value| {
                format!(
                    "Nothing has the {dimension} `{value}`{}",
                    did_you_mean(value, known.iter().map(String::as_str))
                )
            }));
        }
        Ok(misses)
    }
}

/// A sentence for each attribute of `by` that none of the `groups` has, with the nearest key that some run has.
pub(crate) async fn missing_attributes(engine: &Engine, by: &[Dimension], groups: &[Row]) -> Result<Vec<String>> {
    let mut misses = Vec::new();
    let missing = by.iter().filter(|dimension| groups.iter().all(|group| group.key(dimension).is_none()));
    for key in missing.filter_map(Dimension::attribute).filter(|_| !groups.is_empty()).collect_vec() {
        let known = engine.texts("SELECT DISTINCT unnest(map_keys(attributes)) FROM runs").await?;
        let others = known.iter().map(String::as_str).filter(|known| *known != key);
        misses.push(format!("None of these runs has the attribute `{key}`{}", did_you_mean(key, others)));
    }
    Ok(misses)
}

async fn stored_values(engine: &Engine, dimension: &str) -> Result<Vec<String>> {
    let tables: &[&str] = match dimension {
        "tool" => &["run_tools"],
        "agent" | "model" => &["run_tools", "runs"],
        _ => &["runs"],
    };
    let select = |table| format!("SELECT DISTINCT {dimension} AS value FROM rolled.{table}");
    engine.texts(&tables.iter().map(select).join(" UNION ")).await
}
