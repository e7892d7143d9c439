//! What many runs share: tool definitions, sets of offered tools, and labels of whole tasks.

use foldhash::HashMap;
use minicbor::{Decode, Encode};
use serde::Serialize;

use crate::record::records;
use crate::{Hash, Label, Redacted, Time};

records! {
    /// One version of a tool's definition.
    Definition {
        /// The hash of all the fields below.
        0 hash: Hash,
        1 tool: Redacted,
        2 description: Option<Redacted>,
        /// The input schema, as JSON text.
        3 input_schema: Option<Redacted>,
        /// The hash of the input schema alone. Definitions that share it give the same verdicts.
        4 schema_hash: Option<Hash>,
        5 output_schema: Option<Redacted>,
        6 annotations: Annotations,
        /// Whether the privacy step removed something that the schema checks. The stored text must then not judge
        /// arguments.
        7 altered: bool,
    }

    /// MCP's hints on a tool's behaviour. A hint that is absent is unknown, and not false.
    Annotations {
        0 read_only: Option<bool>,
        1 destructive: Option<bool>,
        2 idempotent: Option<bool>,
        3 open_world: Option<bool>,
    }

    /// The record that a service used a definition.
    UsageRecord {
        0 definition: Hash,
        1 environment: Option<Redacted>,
        2 service: Option<Redacted>,
        3 version: Option<Redacted>,
        4 first_seen: Time,
    }

    /// The tools offered to a model together.
    Toolset {
        0 hash: Hash,
        /// Each name with its definition, where more than the name was recorded. Sorted by name.
        1 tools: Vec<(Redacted, Option<Hash>)>,
        /// Some of the list was lost, so a name missing from it may have been offered all the same.
        2 incomplete: bool,
    }
}

impl UsageRecord {
    /// The service of traces that name none, as in OpenTelemetry. So only a definition that the user supplied has no
    /// service.
    pub const UNNAMED_SERVICE: &str = "unknown_service";
}

impl Toolset {
    /// The hash of the tool's definition, if that is known. The outer `None` says that the tool was not offered.
    pub fn offer_of(&self, tool: &str) -> Option<Option<Hash>> {
        self.tools.binary_search_by(|(name, _)| name.as_str().cmp(tool)).ok().map(|at| self.tools[at].1)
    }
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    #[n(0)]
    Definition(#[n(0)] Definition),
    #[n(1)]
    #[serde(rename = "sighting")]
    UsageRecord(#[n(0)] UsageRecord),
    #[n(2)]
    Toolset(#[n(0)] Toolset),
    #[n(3)]
    TaskLabel(#[n(0)] Label),
    /// The hash of a pruned definition, and that of its schema.
    #[n(4)]
    SchemaOf(#[n(0)] Hash, #[n(1)] Hash),
}

type UsageKey = (Hash, Option<Redacted>, Option<Redacted>, Option<Redacted>);

/// Every entry stored so far. Adding the same entries in any order, any number of times, gives the same catalogue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    pub definitions: HashMap<Hash, Definition>,
    pub usage: HashMap<UsageKey, UsageRecord>,
    pub toolsets: HashMap<Hash, Toolset>,
    /// The labels of whole tasks, by task id.
    pub task_labels: HashMap<Redacted, Label>,
    /// The schema's hash for each definition that was pruned after it gave a verdict on some other run's call.
    pruned_schemas: HashMap<Hash, Hash>,
}

impl Catalog {
    /// The hash of a definition's input schema, which may outlast the definition.
    pub fn schema_of(&self, definition: Hash) -> Option<Hash> {
        let known = self.definitions.get(&definition);
        known.map_or_else(|| self.pruned_schemas.get(&definition).copied(), |known| known.schema_hash)
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Definition(definition) => {
                self.pruned_schemas.remove(&definition.hash);
                self.definitions.insert(definition.hash, definition);
            }
            Entry::SchemaOf(definition, _) if self.definitions.contains_key(&definition) => {}
            Entry::SchemaOf(definition, schema) => drop(self.pruned_schemas.insert(definition, schema)),
            Entry::Toolset(toolset) => drop(self.toolsets.insert(toolset.hash, toolset)),
            Entry::UsageRecord(seen) => {
                let key = (seen.definition, seen.environment.clone(), seen.service.clone(), seen.version.clone());
                let time = seen.first_seen;
                let known = self.usage.entry(key).or_insert(seen);
                known.first_seen = known.first_seen.min(time);
            }
            Entry::TaskLabel(label) => {
                let task = label.task_id.clone().unwrap_or_default();
                self.task_labels.entry(task).or_default().merge(&label);
            }
        }
    }

    /// Whether adding `entry` would change nothing.
    pub fn holds(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Definition(definition) => self.definitions.get(&definition.hash) == Some(definition),
            Entry::SchemaOf(definition, _) => self.schema_of(*definition).is_some(),
            Entry::Toolset(toolset) => self.toolsets.get(&toolset.hash) == Some(toolset),
            Entry::UsageRecord(seen) => {
                let key = (seen.definition, seen.environment.clone(), seen.service.clone(), seen.version.clone());
                self.usage.get(&key).is_some_and(|known| known.first_seen <= seen.first_seen)
            }
            Entry::TaskLabel(label) => {
                let known = self.task_labels.get(label.task_id.as_deref().unwrap_or_default());
                known.is_some_and(|known| {
                    let mut merged = known.clone();
                    merged.merge(label);
                    merged == *known
                })
            }
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        (self.definitions.values().cloned().map(Entry::Definition))
            .chain(self.toolsets.values().cloned().map(Entry::Toolset))
            .chain(self.usage.values().cloned().map(Entry::UsageRecord))
            .chain(self.task_labels.values().cloned().map(Entry::TaskLabel))
            .chain(self.pruned_schemas.iter().map(|(definition, schema)| Entry::SchemaOf(*definition, *schema)))
    }
}
