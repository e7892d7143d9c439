//! The fields of a label, and the ways that people write their names and values.

use bumpalo::Bump;
use callgauge_model::{LabelField, TraceId};
use strum::VariantArray;

use super::stated::{Stated, StatedCall};
use crate::value::{Value, parse_literal};

/// Why a value cannot be read, worded to follow its field's name.
type Read<T> = Result<T, &'static str>;

/// The ways to write yes and no. They include what spreadsheets write in German, French, Spanish, Portuguese, Italian
/// and Dutch.
const YES: &str = "true yes t y 1 1.0 pass passed ok success succeeded wahr vrai verdadero verdadeiro vero waar";
const NO: &str = "false no f n 0 0.0 fail failed failure falsch faux falso onwaar";
const NOT_GIVEN: &str = "- – — ? n/a #n/a na nan unknown";

/// The field with this name. Letter case, spaces and punctuation make no difference: `Run ID` is `run_id`.
pub(super) fn named(name: &str) -> Option<LabelField> {
    LabelField::VARIANTS.iter().copied().find(|field| letters(field.into()).eq(letters(name)))
}

/// The field that `name` is a misspelling of. Ignoring such a column would silently lose what it says.
pub(super) fn misspelt_as(name: &str) -> Option<LabelField> {
    let name: String = letters(name).collect();
    LabelField::VARIANTS.iter().copied().find(|field| {
        let known: String = letters(field.into()).collect();
        let slips = 1 + known.len() / 12;
        name.len().abs_diff(known.len()) <= slips && strsim::osa_distance(&name, &known) <= slips
    })
}

/// Sets a field of `label`, unless the value is a way to write that there is none.
pub(super) fn read<'a>(field: LabelField, value: Value<'a>, label: &mut Stated, arena: &'a Bump) -> Read<()> {
    let value = value
        .text()
        .map_or(value, |text| Value::Text(text.trim_matches(|c: char| c.is_whitespace() || c.is_control())));
    let is_nan = matches!(value, Value::Float(number) if number.is_nan());
    match field {
        _ if value.is_absent() || value == Value::Text("") => return Ok(()),
        _ if value == Value::Null || is_one_of(value, "null") => {}
        LabelField::RunId => {
            // Trace ids are shown in lower case, and some trace stores show them in upper.
            label.run_id = Some(id(value).map(|id| id.parse().map_or(id, |trace: TraceId| trace.to_string()))?);
        }
        LabelField::TaskId => label.task_id = Some(id(value)?),
        _ if is_nan || is_one_of(value, NOT_GIVEN) => return Ok(()),
        LabelField::Success | LabelField::Sampled if is_one_of(value, "none") => return Ok(()),
        LabelField::Success => label.success = Some(flag(value)?),
        LabelField::Sampled => label.sampled = flag(value)?,
        LabelField::ExpectedTools => label.expected_tools = Some(list(value, arena, tool)?),
        LabelField::AllowedTools => label.allowed_tools = list(value, arena, tool)?,
        LabelField::ForbiddenTools => label.forbidden_tools = list(value, arena, tool)?,
        LabelField::ExpectedCalls => label.expected_calls = list(value, arena, |item| call(item, arena))?,
    }
    label.given[field as usize] = true;
    Ok(())
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|character| character.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase())
}

fn is_one_of(value: Value<'_>, words: &str) -> bool {
    value.text().is_some_and(|text| words.split(' ').any(|word| word.eq_ignore_ascii_case(text)))
}

fn flag(value: Value<'_>) -> Read<bool> {
    match value {
        Value::Bool(flag) => Ok(flag),
        _ if is_one_of(value, YES) || value.number() == Some(1.0) => Ok(true),
        _ if is_one_of(value, NO) || value.number() == Some(0.0) => Ok(false),
        _ => Err("must be true or false, yes or no, 1 or 0, or empty"),
    }
}

fn id(value: Value<'_>) -> Read<String> {
    const ROUNDED: &str = "was rounded as a number, so its digits are lost; write it as text";
    match value {
        Value::Int(number) => Ok(number.to_string()),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => Ok(number.to_string()),
        Value::Float(_) => Err(ROUNDED),
        Value::Text(text) if text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok() => Err(ROUNDED),
        Value::Text(text) => name(text),
        _ => Err("must be text or a whole number"),
    }
}

fn name(text: &str) -> Read<String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        Err("is not UTF-8; save the file as UTF-8")
    } else {
        Ok(text.into())
    }
}

/// Reads a list. It may be a real list, the text of one in JSON or Python, or names with separators between them.
fn list<'a, T>(value: Value<'a>, arena: &'a Bump, read: impl Fn(Value<'a>) -> Read<T>) -> Read<Vec<T>> {
    match value.text().filter(|text| text.starts_with(['[', '{'])).map_or(Ok(value), |text| parse_literal(text, arena))
    {
        Ok(Value::List(items)) => items.iter().copied().map(read).collect(),
        Ok(text @ Value::Text(_)) if is_one_of(text, "none (none)") => Ok(Vec::new()),
        Ok(Value::Text(text)) => names(text).map(Value::Text).map(read).collect(),
        Ok(single) => read(single).map(|item| vec![item]),
        Err(_) => {
            let bare = value.text().and_then(|text| text.strip_prefix('[')?.strip_suffix(']'));
            let bare = bare.filter(|text| !text.contains(['{', '[', '"', '\''])).ok_or("is not valid JSON")?;
            names(bare).map(Value::Text).map(read).collect()
        }
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split("->").flat_map(|piece| piece.split([',', ';', '|', '\n', '>', '→']));
    // A name may have spaces in it, but not between words that each look like a whole name.
    let split_at_spaces = |piece: &str| piece.split_whitespace().all(|word| word.contains('_'));
    pieces
        .flat_map(move |piece| piece.splitn(if split_at_spaces(piece) { usize::MAX } else { 1 }, char::is_whitespace))
        .map(str::trim)
        .filter(|name| !name.is_empty())
}

fn tool(value: Value<'_>) -> Read<String> {
    match value.text().map(str::trim) {
        Some(text) if text.contains('"') => Err("has a stray quote; in CSV a quote must follow the separator directly"),
        Some(text) if !text.is_empty() && !text.contains(['(', '{']) => name(text),
        _ => Err("must be tool names, or for expected_calls also JSON objects with a tool and its arguments"),
    }
}

fn call<'a>(value: Value<'a>, arena: &'a Bump) -> Read<StatedCall> {
    const TOOL: &[&str] = &["tool", "name"];
    const ARGUMENTS: &[&str] = &["arguments", "args", "kwargs", "input"];
    let Value::Map(members) = value else { return tool(value).map(|tool| StatedCall { tool, arguments: Vec::new() }) };
    let arguments = match value.first_of(ARGUMENTS).parsed(arena) {
        Value::Map(arguments) => arguments,
        Value::Absent if members.iter().all(|(key, _)| TOOL.contains(key) || ARGUMENTS.contains(key)) => &[],
        _ => return Err("must give each call's arguments as an object under the key arguments"),
    };
    let arguments = arguments.iter().map(|(name, value)| (name.to_string(), serde_json::json!(value).to_string()));
    Ok(StatedCall { tool: tool(value.first_of(TOOL))?, arguments: arguments.collect() })
}
