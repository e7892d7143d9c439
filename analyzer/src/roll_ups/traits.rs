//! How each record was read, in the few terms that `doctor` counts records by.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use callgauge_model::{BodyState, Facts, Role};
use foldhash::HashMap;
use foldhash::quality::RandomState;
use serde::{Deserialize, Serialize};

use super::columns::{Column, Kind, Result, read};

/// The value of the column `_traits`, which holds it as JSON.
#[derive(Hash, Serialize, Deserialize)]
pub struct Traits<'a> {
    pub dialect: Cow<'a, str>,
    /// It is the record of an agent, a model or a tool.
    pub is_of_an_agent: bool,
    pub unreadable: bool,
    pub has_dropped: bool,
    pub has_cut_body: bool,
    pub shows: Shows,
    /// The attributes that were stored as hashes.
    pub hashed_keys: Vec<Cow<'a, str>>,
    /// The name and the attributes' keys of a record that no dialect read.
    pub unread: Option<(Cow<'a, str>, Vec<Cow<'a, str>>)>,
}

/// What a record has, or at least one of several.
#[derive(Default, Hash, Serialize, Deserialize)]
pub struct Shows {
    pub execution: bool,
    pub arguments: bool,
    /// A tool's result, or the reply to the model.
    pub result: bool,
    pub model_output: bool,
    /// A marker such as `__REDACTED__` in place of a body.
    pub withheld_body: bool,
    /// A model's span with no span around it.
    pub lone_model_span: bool,
}

impl Shows {
    pub fn add(&mut self, other: &Self) {
        self.execution |= other.execution;
        self.arguments |= other.arguments;
        self.result |= other.result;
        self.model_output |= other.model_output;
        self.withheld_body |= other.withheld_body;
        self.lone_model_span |= other.lone_model_span;
    }
}

impl<'a> Traits<'a> {
    fn of(name: &'a str, is_root_span: bool, facts: &'a Facts) -> Self {
        let (model, tool) = (facts.model.as_deref(), facts.execution.as_deref());
        let inputs = [model.map(|turn| turn.input), tool.map(|call| call.arguments.state)];
        let output = model.map(|turn| turn.output);
        // A result that says it was cut, or that has only a size, is the tool's or the agent's doing and no setting's.
        let has = |state| inputs.contains(&Some(state)) || output == Some(state);
        let mut arguments = facts.requests.iter().map(|call| &call.arguments).chain(tool.map(|call| &call.arguments));
        let mut results = facts.replies.iter().map(|reply| &reply.result).chain(tool.map(|call| &call.result));
        let keys = |only_hashed: bool| -> Vec<_> {
            let attributes = facts.attributes.iter().filter(|attribute| !only_hashed || attribute.hash.is_some());
            attributes.map(|attribute| Cow::Borrowed(attribute.key.as_str())).collect()
        };
        Self {
            dialect: Cow::Borrowed(facts.dialect.as_str()),
            is_of_an_agent: matches!(facts.role, Role::Agent | Role::Model | Role::Tool),
            unreadable: facts.unreadable,
            has_dropped: facts.dropped > 0,
            has_cut_body: has(BodyState::Cut),
            shows: Shows {
                execution: tool.is_some(),
                arguments: arguments.any(|arguments| arguments.hash.is_some()),
                result: results.any(|result| result.hash.is_some()),
                model_output: output == Some(BodyState::Present),
                withheld_body: has(BodyState::Withheld)
                    || tool.is_some_and(|call| call.result.state == BodyState::Withheld && call.result.bytes == 0),
                lone_model_span: is_root_span && facts.role == Role::Model,
            },
            hashed_keys: keys(true),
            unread: (facts.role == Role::Other && facts.dialect.is_empty()).then(|| (name.into(), keys(false))),
        }
    }
}

/// The column `_traits`, which is null for a label.
pub fn column() -> Column {
    Column::new("_traits", (Kind::Key, DataType::Utf8), &["source", "name", "parent_span_id", "facts"], traits)
}

fn traits(batch: &RecordBatch) -> Result<ArrayRef> {
    let (sources, names) = (read(batch, "source")?.as_string::<i32>(), read(batch, "name")?.as_string::<i32>());
    let (parents, facts) = (read(batch, "parent_span_id")?, read(batch, "facts")?.as_binary::<i32>());
    // Few records differ, so each is known by its hash, and only a new one is written out.
    let (hasher, mut codes, mut texts) = (RandomState::default(), HashMap::<u64, i32>::default(), Vec::new());
    let code = |row: usize| {
        if sources.value(row) == "label" {
            return Ok(None);
        }
        let facts =
            callgauge_store::decode_facts(facts.value(row)).map_err(|error| ArrowError::ExternalError(error.into()))?;
        let traits = Traits::of(names.value(row), sources.value(row) == "span" && parents.is_null(row), &facts);
        Ok(Some(*codes.entry(hasher.hash_one(&traits)).or_insert_with(|| {
            texts.push(serde_json::json!(traits).to_string());
            texts.len() as i32 - 1
        })))
    };
    let keys = (0..batch.num_rows()).map(code).collect::<Result<Int32Array>>()?;
    Ok(Arc::new(DictionaryArray::try_new(keys, Arc::new(StringArray::from(texts)))?))
}
