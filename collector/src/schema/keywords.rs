//! Walks a schema's subschemas, and brings providers' variants into standard JSON Schema.

use bumpalo::Bump;

use crate::value::Value;

pub(crate) type Keywords<'a> = Vec<(&'a str, Value<'a>)>;

/// Keywords that hold a subschema or a list of them.
const NESTING: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// Keywords that hold subschemas by name.
const NAMING: &[&str] =
    &["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/// Gemini's SDK writes keywords in snake case.
const RENAMED: [(&str, &str); 8] = [
    ("additional_properties", "additionalProperties"),
    ("any_of", "anyOf"),
    ("max_items", "maxItems"),
    ("max_length", "maxLength"),
    ("max_properties", "maxProperties"),
    ("min_items", "minItems"),
    ("min_length", "minLength"),
    ("min_properties", "minProperties"),
];

/// How keywords that hold a number start. Gemini's REST API writes such numbers as text, and so do people.
const BOUNDS: [&str; 4] = ["min", "max", "exclusive", "multipleOf"];

/// Lets `edit` change the keywords of each subschema, outermost first. It is told the nearest property's name.
pub(crate) fn rewrite<'a>(
    schema: Value<'a>,
    arena: &'a Bump,
    edit: &mut dyn FnMut(&'a str, &mut Keywords<'a>),
) -> Value<'a> {
    rewrite_under("", schema, arena, edit)
}

fn rewrite_under<'a>(
    property: &'a str,
    schema: Value<'a>,
    arena: &'a Bump,
    edit: &mut dyn FnMut(&'a str, &mut Keywords<'a>),
) -> Value<'a> {
    match schema {
        Value::List(schemas) => Value::List(
            arena.alloc_slice_fill_iter(schemas.iter().map(|schema| rewrite_under(property, *schema, arena, edit))),
        ),
        Value::Map(entries) => {
            let mut keywords = entries.to_vec();
            edit(property, &mut keywords);
            for (keyword, value) in &mut keywords {
                if NESTING.contains(keyword) {
                    *value = rewrite_under(property, *value, arena, edit);
                } else if let (true, Value::Map(named)) = (NAMING.contains(keyword), *value) {
                    let named = named.iter().map(|(name, schema)| (*name, rewrite_under(name, *schema, arena, edit)));
                    *value = Value::Map(arena.alloc_slice_fill_iter(named));
                }
            }
            Value::Map(arena.alloc_slice_copy(&keywords))
        }
        _ => schema,
    }
}

/// The same schema in standard terms, so that it checks and hashes alike from every provider.
pub(super) fn standardised<'a>(schema: Value<'a>, arena: &'a Bump) -> Value<'a> {
    rewrite(schema, arena, &mut |_, keywords| {
        let nullable = Value::Map(keywords).get("nullable").flag() == Some(true);
        keywords.retain(|(keyword, value)| match *keyword {
            "const" | "default" => true,
            "nullable" => false,
            _ => value.is_set() && value.text() != Some("TYPE_UNSPECIFIED"),
        });
        let with = |items: &[Value<'a>], more: Value<'a>| {
            let more = (!items.contains(&more)).then_some(more);
            Value::List(arena.alloc_slice_copy(&items.iter().copied().chain(more).collect::<Vec<_>>()))
        };
        for (keyword, value) in keywords {
            if let Some((_, standard)) = RENAMED.iter().find(|(variant, _)| variant == keyword) {
                *keyword = standard;
            }
            *value = match (*keyword, *value) {
                ("type", Value::Text(name)) => {
                    let name = Value::Text(arena.alloc_str(&name.to_ascii_lowercase()));
                    if nullable { with(&[name], Value::Text("null")) } else { name }
                }
                ("enum", Value::List(options)) if nullable => with(options, Value::Null),
                ("anyOf" | "oneOf", Value::List(branches)) if nullable => {
                    with(branches, Value::Map(&[("type", Value::Text("null"))]))
                }
                (_, Value::Text(_)) if BOUNDS.iter().any(|start| keyword.starts_with(start)) => value.parsed(arena),
                _ => *value,
            };
        }
    })
}

/// Whether `value` is an object's schema, and not argument values that happen to stand in its place.
pub(super) fn is_object_schema(value: Value) -> bool {
    const OTHERS: &[&str] = &[
        "$id",
        "$ref",
        "$schema",
        "description",
        "examples",
        "propertyOrdering",
        "required",
        "strict",
        "title",
        "type",
    ];
    let is_keyword = |key: &&str| NESTING.contains(key) || NAMING.contains(key) || OTHERS.contains(key);
    let describes = |schema: Value| match schema {
        Value::Map(keywords) => {
            let tells = |key: &&str| is_keyword(key) || ["any_of", "const", "default", "enum"].contains(key);
            keywords.is_empty() || keywords.iter().any(|(key, _)| tells(key))
        }
        _ => matches!(schema, Value::Bool(_)),
    };
    matches!(value.get("properties"), Value::Map(properties) if properties.iter().all(|(_, it)| describes(*it)))
        && value.get("type").text().is_none_or(|name| name.eq_ignore_ascii_case("object"))
        && value.entries().iter().all(|(key, value)| is_keyword(key) || key.starts_with("x-") || !value.is_set())
}
