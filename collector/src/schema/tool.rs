//! Definitions that are ready to judge calls.

use std::sync::{Arc, OnceLock};

use bumpalo::Bump;
use callgauge_model::{Definition, Hash, Redacted, Toolset};
use foldhash::HashMap;
use itertools::Itertools;

use super::check::Schema;
use super::{MAX_SCHEMA_BYTES, RawDefinition};
use crate::privacy::{Privacy, Words};
use crate::value::Value;

/// One version of one tool.
pub(crate) struct Tool {
    pub definition: Definition,
    /// The schemas as they were sent. They live only in memory, so they need not be masked.
    pub input: Option<Schema>,
    pub output: Option<Schema>,
    words: OnceLock<Words>,
}

impl Tool {
    pub(super) fn new<'a>(raw: &RawDefinition<'a>, privacy: &Privacy, arena: &'a Bump) -> Self {
        let definition = privacy.definition(raw, arena);
        let schema = |schema: Value| {
            let text = serde_json::to_string(&schema).ok()?;
            (schema.is_set() && text.len() <= MAX_SCHEMA_BYTES).then(|| Schema::new(&definition.tool, &text))
        };
        let (input, output) = (schema(raw.input), schema(raw.output));
        Self { definition, input, output, words: OnceLock::new() }
    }

    /// Makes a tool from a stored definition. A schema that the privacy step altered is not the one that the model was
    /// given, so it checks nothing.
    pub(super) fn restored(definition: &Definition) -> Self {
        let schema = |text: &Option<Redacted>| {
            Some(Schema::new(&definition.tool, text.as_ref().filter(|_| !definition.altered)?))
        };
        let (input, output) = (schema(&definition.input_schema), schema(&definition.output_schema));
        Self { definition: definition.clone(), input, output, words: OnceLock::new() }
    }

    pub fn words(&self) -> &Words {
        self.words.get_or_init(|| Words::of_definition(&self.definition))
    }

    /// Roughly the memory that it takes, compiled.
    pub(super) fn weight(&self) -> u64 {
        let schemas = [&self.input, &self.output].into_iter().flatten().map(Schema::bytes).sum::<usize>();
        (512 + 8 * schemas + self.definition.description.as_ref().map_or(0, |text| text.len())) as u64
    }
}

/// Tools that came together: a list offered to a model, the user's catalogue, or the one definition on a tool span.
pub(crate) struct ToolList {
    /// The toolset's hash, or the one definition's.
    pub hash: Hash,
    /// The list as it is stored. A tool span's own definition has none.
    pub toolset: Option<Toolset>,
    /// Each tool's definition, or `None` where only its name is known.
    pub tools: HashMap<Redacted, Option<Arc<Tool>>>,
}

impl ToolList {
    pub(super) fn of_one(tool: Arc<Tool>) -> Self {
        let tools = [(tool.definition.tool.clone(), Some(tool.clone()))].into_iter().collect();
        Self { hash: tool.definition.hash, toolset: None, tools }
    }

    pub(super) fn of_list(listed: Vec<(Redacted, Option<Arc<Tool>>)>, incomplete: bool, privacy: &Privacy) -> Self {
        let tools: HashMap<_, _> =
            listed.into_iter().into_group_map().into_iter().map(|(name, tools)| (name, sole(tools))).collect();
        let hash_of = |tool: &Option<Arc<Tool>>| tool.as_ref().map(|tool| tool.definition.hash);
        let members = tools.iter().map(|(name, tool)| (name.clone(), hash_of(tool))).sorted().collect_vec();
        let by_name = members.iter().map(|(name, hash)| (&**name, Value::Bytes(hash.as_ref().map_or(&[], |it| &it.0))));
        let hash = privacy.hash_value(Value::List(&[Value::Map(&by_name.collect_vec()), Value::Bool(incomplete)]));
        Self { hash, toolset: Some(Toolset { hash, tools: members, incomplete }), tools }
    }

    pub fn defined(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.values().flatten()
    }
}

/// Chooses among tools of one name, as two servers may have. If their schemas differ, none may judge a call.
fn sole(namesakes: Vec<Option<Arc<Tool>>>) -> Option<Arc<Tool>> {
    let defined = || namesakes.iter().flatten();
    let agree = defined().filter_map(|tool| tool.definition.schema_hash).all_equal();
    defined().max_by_key(|tool| tool.definition.schema_hash).filter(|_| agree).cloned()
}
