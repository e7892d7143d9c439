//! Finds tool definitions in the shapes that providers and frameworks give them.

use bumpalo::Bump;
use callgauge_model::Annotations;

use super::keywords::{is_object_schema, standardised};
use crate::observation::Execution;
use crate::value::{Value, parse_json_prefix, parse_literal};

/// The most layers of envelopes, or of JSON text within JSON text, that are taken off.
const MAX_WRAPPING: usize = 12;

/// Keys that hold a list of tools, and keys that hold a list's envelope or one tool.
const LISTS: &[&str] = &["tools", "functions", "functionDeclarations", "function_declarations", "function_tools"];
const ENVELOPES: &[&str] = &["function", "toolSpec", "custom", "result", "toolConfig", "data"];
const INPUT_SCHEMAS: &[&str] = &[
    "inputSchema",
    "input_schema",
    "parameters_json_schema",
    "parametersJsonSchema",
    "params_json_schema",
    "parameters",
    "args_schema",
    "json_schema",
    "schema",
];

/// A definition as it was written, with its schemas in standard terms.
#[derive(Debug, Default)]
pub(crate) struct RawDefinition<'a> {
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub input: Value<'a>,
    pub output: Value<'a>,
    pub annotations: Annotations,
}

impl<'a> RawDefinition<'a> {
    fn new(name: &'a str, tool: Value<'a>, arena: &'a Bump) -> Self {
        let schema = |schema: Value<'a>| {
            let schema = schema.decoded(arena);
            // Bedrock and Vercel each put the schema one level down.
            match schema.first_of(&["json", "jsonSchema"]).parsed(arena).or(schema) {
                schema @ Value::Map(_) => standardised(schema, arena),
                _ => Value::Absent,
            }
        };
        let hint = |keys: [&str; 2]| tool.get("annotations").first_of(&keys).flag();
        Self {
            name,
            description: tool.get("description").text().filter(|text| !text.is_empty()),
            input: schema(if is_object_schema(tool) { tool } else { tool.first_of(INPUT_SCHEMAS) }),
            output: schema(tool.first_of(&["outputSchema", "output_schema"])),
            annotations: Annotations {
                read_only: hint(["readOnlyHint", "read_only_hint"]),
                destructive: hint(["destructiveHint", "destructive_hint"]),
                idempotent: hint(["idempotentHint", "idempotent_hint"]),
                open_world: hint(["openWorldHint", "open_world_hint"]),
            },
        }
    }

    /// The annotations, for hashing.
    pub fn hints(&self) -> [Value<'a>; 4] {
        let Annotations { read_only, destructive, idempotent, open_world } = self.annotations;
        [read_only, destructive, idempotent, open_world].map(|hint| hint.map_or(Value::Null, Value::Bool))
    }

    pub fn is_only_a_name(&self) -> bool {
        self.description.is_none()
            && !self.input.is_set()
            && !self.output.is_set()
            && self.annotations == Annotations::default()
    }
}

/// The tools found in a list.
#[derive(Debug, Default)]
pub(super) struct Listed<'a> {
    pub tools: Vec<RawDefinition<'a>>,
    /// Some of the list could not be read.
    pub incomplete: bool,
}

impl<'a> Listed<'a> {
    pub fn of(list: Value<'a>, arena: &'a Bump) -> Self {
        let mut listed = Self::default();
        listed.add(list, 0, arena);
        listed
    }

    fn add(&mut self, value: Value<'a>, depth: usize, arena: &'a Bump) {
        match value {
            _ if depth > MAX_WRAPPING => self.incomplete = true,
            Value::Text(text) => self.add_text(text.trim(), depth, arena),
            Value::List(items) => items.iter().for_each(|item| self.add(*item, depth + 1, arena)),
            Value::Map(_) => self.add_map(value, depth, arena),
            Value::Absent | Value::Null => {}
            _ => self.incomplete = true,
        }
    }

    fn add_text(&mut self, text: &'a str, depth: usize, arena: &'a Bump) {
        if let repr @ Value::Map(_) = if text.ends_with(')') { Value::Text(text).decoded(arena) } else { Value::Absent }
        {
            self.add(repr, depth + 1, arena);
        } else if !text.starts_with(['[', '{', '"']) {
            // Markers such as `__REDACTED__`, and lists written as prose, are no names.
            let is_name = text.starts_with(char::is_alphanumeric) && !text.contains([',', '(', '\n']);
            self.incomplete |= !is_name;
            self.tools.extend(is_name.then(|| RawDefinition { name: text, ..RawDefinition::default() }));
        } else if let Ok(value) = parse_literal(text, arena) {
            self.add(value, depth + 1, arena);
        } else {
            // A list that was cut short still has its first items.
            self.incomplete = true;
            let mut rest = text.strip_prefix('[');
            while let Some((text, Ok((item, end)))) = rest.map(|text| (text, parse_json_prefix(text, arena))) {
                self.add(item, depth + 1, arena);
                rest = text[end..].trim_start().strip_prefix(',');
            }
        }
    }

    fn add_map(&mut self, map: Value<'a>, depth: usize, arena: &'a Bump) {
        if let Some(inner) = contents(map) {
            self.incomplete |= map.get("nextCursor").is_set();
            self.add(inner, depth + 1, arena);
        } else if let Some(name) = map.get("name").text().filter(|name| !name.is_empty()) {
            self.tools.push(RawDefinition::new(name, map, arena));
        } else if map.entries().iter().all(|(_, value)| matches!(value, Value::Map(_) | Value::List(_))) {
            // Tools by name, or lists of tools by server.
            for &(name, value) in map.entries() {
                if contents(value).is_some() || matches!(value, Value::List(_)) {
                    self.add(value, depth + 1, arena);
                } else {
                    self.tools.push(RawDefinition::new(value.get("name").text().unwrap_or(name), value, arena));
                }
            }
        } else {
            // A provider's own tool, such as `{"type": "mcp"}`, offers names that are not listed.
            self.incomplete = true;
        }
    }
}

/// The names of the tools in a list of any shape.
pub fn tool_names<'a>(list: Value<'a>, arena: &'a Bump) -> Vec<&'a str> {
    Listed::of(list, arena).tools.into_iter().map(|tool| tool.name).collect()
}

/// What an envelope holds.
fn contents(map: Value) -> Option<Value> {
    let is_named = map.get("name").text().is_some();
    let inner = map.first_of(LISTS).or(if is_named { Value::Absent } else { map.first_of(ENVELOPES) });
    matches!(inner, Value::Map(_) | Value::List(_)).then_some(inner)
}

/// The definition that a tool span carries, if it has a description or anything shaped like a schema.
pub(crate) fn definition_on_span<'a>(execution: &Execution<'a>, arena: &'a Bump) -> Option<RawDefinition<'a>> {
    let (name, carried) = (execution.tool?, execution.schema.decoded(arena));
    let mut raw = RawDefinition::new(name, contents(carried).unwrap_or(carried), arena);
    if !is_object_schema(raw.input) || carried == execution.arguments.parsed(arena) {
        raw = RawDefinition { name, ..RawDefinition::default() };
    }
    raw.description = execution.description.filter(|text| !text.is_empty()).or(raw.description);
    (!raw.is_only_a_name()).then_some(raw)
}
