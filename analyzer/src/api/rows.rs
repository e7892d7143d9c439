//! Flat rows, which is what Grafana's Infinity data source reads.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Result};

/// An object with no nesting. A rate such as `recovery` becomes `recovery_rate`, `recovery_hits`, `recovery_total`,
/// `recovery_unknown`, `recovery_low` and `recovery_high`; a list such as `pass_k` becomes `pass_k_1`, `pass_k_2`, ….
#[derive(Default, Serialize, utoipa::ToSchema)]
#[schema(value_type = std::collections::BTreeMap<String, Value>)]
pub struct FlatRow(Map<String, Value>);

impl FlatRow {
    pub fn new(row: impl Serialize) -> Result<Self> {
        let mut flat = Self::default();
        flat.insert(String::new(), serde_json::to_value(row).map_err(Error::failed)?);
        Ok(flat)
    }

    fn insert(&mut self, name: String, value: Value) {
        let below = |part: String| if name.is_empty() { part } else { format!("{name}_{part}") };
        match value {
            Value::Object(fields) => fields.into_iter().for_each(|(key, value)| self.insert(below(key), value)),
            Value::Array(items) => {
                (1..).zip(items).for_each(|(place, item): (u32, _)| self.insert(below(place.to_string()), item))
            }
            scalar => drop(self.0.insert(name, scalar)),
        }
    }
}
