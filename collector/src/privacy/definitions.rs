//! Screens tool definitions. Developers write them, but they can hold keys, addresses and lists of real people.

use std::borrow::Cow;

use bumpalo::Bump;
use callgauge_model::{Definition, Redacted};

use super::{Privacy, Words, keep, secrets};
use crate::schema::{MAX_SCHEMA_BYTES, RawDefinition, keywords};
use crate::value::Value;

/// The longest description, and the longest statement of what a schema expected, in bytes.
const MAX_DESCRIPTION: usize = 16 * 1024;
const MAX_EXPECTED: usize = 200;

/// The keywords of a schema that list values. Those that check nothing follow.
const LISTING: [&str; 5] = ["enum", "const", "default", "examples", "example"];
const ANNOTATING: [&str; 6] = ["description", "title", "$comment", "default", "examples", "example"];

impl Privacy {
    pub(crate) fn definition<'a>(&self, raw: &RawDefinition<'a>, arena: &'a Bump) -> Definition {
        let mut altered = false;
        let mut screen = |schema: Value<'a>| schema.is_set().then(|| self.schema(schema, &mut altered, arena))?;
        let (input_schema, output_schema) = (screen(raw.input), screen(raw.output));
        let (tool, annotations) = (self.tool_name(raw.name), raw.annotations.clone());
        let description = raw.description.map(|text| shortened(text, MAX_DESCRIPTION));
        let hash = self.hash_value(Value::List(&[
            Value::Text(&tool),
            description.as_deref().map_or(Value::Null, Value::Text),
            raw.input,
            raw.output,
            Value::List(&raw.hints()),
            Value::Bool(self.settings.drop_listed_values),
        ]));
        let schema_hash = raw.input.is_set().then(|| self.hash_value(raw.input));
        Definition { hash, tool, description, input_schema, schema_hash, output_schema, annotations, altered }
    }

    /// The schema as JSON text, unless it is too large. Sets `altered` if masking changed what it accepts.
    fn schema<'a>(&self, schema: Value<'a>, altered: &mut bool, arena: &'a Bump) -> Option<Redacted> {
        let schema = keywords::rewrite(schema, arena, &mut |property, keywords| {
            if self.settings.drop_listed_values || secrets::names_a_credential(property) {
                *altered |= keywords.iter().any(|(keyword, _)| matches!(*keyword, "enum" | "const"));
                keywords.retain(|(keyword, _)| !LISTING.contains(keyword));
            }
            for (_, value) in keywords.iter_mut().filter(|(keyword, _)| ANNOTATING.contains(keyword)) {
                *value = masked(*value, &mut false, arena);
            }
            for (keyword, value) in keywords.iter_mut() {
                *value = match *keyword {
                    "default" => without_secrets(property, *value, secrets::is_secret_default, &mut false, arena),
                    "example" | "examples" => {
                        without_secrets(property, *value, secrets::is_secret_example, &mut false, arena)
                    }
                    "const" => without_secrets(property, *value, secrets::is_secret_example, altered, arena),
                    _ => *value,
                };
            }
        });
        let text = serde_json::to_string(&masked(schema, altered, arena)).ok();
        let text = text.filter(|text| text.len() <= MAX_SCHEMA_BYTES);
        *altered |= text.is_none();
        text.map(|text| keep(&text))
    }

    /// What a schema asked for at `parameter`, in the schema's own terms.
    pub(crate) fn expected(&self, parameter: &str, text: &str, lists_values: bool) -> Option<Redacted> {
        let dropped = lists_values && (self.settings.drop_listed_values || secrets::names_a_credential(parameter));
        (!dropped && !text.is_empty()).then(|| shortened(text, MAX_EXPECTED))
    }

    /// The value that selects a tool's action. The caller has found it listed in the schema.
    pub(crate) fn action(&self, listed: &str) -> Redacted {
        if self.settings.drop_listed_values { self.hashed(listed) } else { self.name(listed) }
    }
}

impl Words {
    /// The words of a definition. Its listed values are left out: `medical` in an error says what someone chose.
    pub(crate) fn of_definition(definition: &Definition) -> Self {
        let (arena, mut words) = (Bump::new(), Self::default());
        let (mut names, mut listed) = (vec![definition.tool.as_str()], Vec::new());
        words.add_prose(definition.description.as_deref().unwrap_or_default());
        let schema = Value::Text(definition.input_schema.as_deref().unwrap_or_default()).parsed(&arena);
        keywords::rewrite(schema, &arena, &mut |_, keywords| {
            for (keyword, value) in keywords.iter() {
                match *keyword {
                    "description" => words.add_prose(value.text().unwrap_or_default()),
                    "properties" => names.extend(value.entries().iter().map(|(name, _)| *name)),
                    _ if LISTING.contains(keyword) => listed.extend(value.items().iter().chain([value]).copied()),
                    _ => {}
                }
            }
        });
        listed.into_iter().filter_map(Value::text).for_each(|text| words.remove_words_of(text));
        names.into_iter().for_each(|name| words.add_name(name));
        words
    }
}

/// Masks `text` and then cuts it to `limit` bytes. The other order could leave half a secret behind.
fn shortened(text: &str, limit: usize) -> Redacted {
    let text = secrets::masked(text);
    if text.len() <= limit { keep(&text) } else { keep(&format!("{}…", &text[..text.floor_char_boundary(limit)])) }
}

fn masked<'a>(value: Value<'a>, changed: &mut bool, arena: &'a Bump) -> Value<'a> {
    let text = |text: &'a str, changed: &mut bool| match secrets::masked(text) {
        Cow::Borrowed(text) => text,
        Cow::Owned(text) => {
            *changed = true;
            arena.alloc_str(&text)
        }
    };
    match value {
        Value::Text(plain) => Value::Text(text(plain, changed)),
        Value::Bytes(_) => Value::Null,
        Value::List(items) => {
            Value::List(arena.alloc_slice_fill_iter(items.iter().map(|item| masked(*item, changed, arena))))
        }
        Value::Map(entries) => Value::Map(arena.alloc_slice_fill_iter(entries.iter().map(|(key, value)| {
            let is_credential = value.text().is_some() && secrets::names_a_credential(key);
            *changed |= is_credential;
            (text(key, changed), if is_credential { Value::Text("<secret>") } else { masked(*value, changed, arena) })
        }))),
        _ => value,
    }
}

/// Masks each text or number in `value` that `is_secret` under its `name`. Inside a map, the key is the name.
fn without_secrets<'a>(
    name: &str,
    value: Value<'a>,
    is_secret: fn(&str, &str) -> bool,
    changed: &mut bool,
    arena: &'a Bump,
) -> Value<'a> {
    let mut screen = |name: &str, value: Value<'a>| without_secrets(name, value, is_secret, changed, arena);
    let is_masked = match value {
        Value::List(items) => {
            return Value::List(arena.alloc_slice_fill_iter(items.iter().map(|it| screen(name, *it))));
        }
        Value::Map(entries) => {
            return Value::Map(arena.alloc_slice_fill_iter(entries.iter().map(|(key, it)| (*key, screen(key, *it)))));
        }
        Value::Text(text) => !text.contains(secrets::SECRET) && is_secret(name, text),
        Value::Int(number) => is_secret(name, &number.to_string()),
        _ => false,
    };
    *changed |= is_masked;
    if is_masked { Value::Text(secrets::SECRET) } else { value }
}
