//! How to mend a parameter that the model gets wrong. A remedy must fit both the definition and what was seen.

use callgauge_model::Rule;
use itertools::Itertools;
use serde_json::{Value, json};

use super::tool::{Parameter, Tool, at_path};

/// What the faulty calls show.
pub struct Seen<'a> {
    /// The tool refuses arguments that its own schema allows.
    pub within_schema: bool,
    /// The required parameters that the tool's calls leave out about as often.
    pub left_out: Vec<&'a str>,
}

/// The change in words, and the piece of schema to put in. What only the tool's author knows is left in angle brackets.
pub fn mend(tool: Option<&Tool<'_>>, path: &str, rule: Rule, seen: &Seen<'_>) -> (String, Option<Value>) {
    if seen.within_schema && matches!(rule, Rule::Type | Rule::Required | Rule::UnknownParameter) {
        let change = format!(
            "The tool refuses what its own schema allows for `{path}`, so the model is not at fault. Make the schema and \
             the tool agree."
        );
        return (change, None);
    }
    if rule == Rule::UnknownParameter {
        // A parameter that the same calls send cannot be the one that is meant.
        let meant =
            crate::nearest(path, seen.left_out.iter().copied()).or(seen.left_out.iter().copied().exactly_one().ok());
        let rename = meant.map(|meant| format!(", perhaps by renaming `{meant}` to it")).unwrap_or_default();
        let change = format!("The model expects `{path}`. Accept it{rename}, or say in the description what to send.");
        return (change, Some(at_path(path, json!({"description": "<what the model means by it>"}))));
    }
    let unknown = Parameter { name: path, schema: &Value::Null, description: "" };
    let parameter = tool.and_then(|tool| tool.parameter(path)).unwrap_or(unknown);
    let mut schema = parameter.schema.as_object().cloned().unwrap_or_default();
    let stated = |keys: &[&str]| {
        let limits = keys.iter().filter_map(|key| Some(format!("{key} {}", parameter.schema.get(key)?))).join(", ");
        if limits.is_empty() { "<the limits that the tool enforces>".to_owned() } else { limits }
    };
    let (change, sentence) = match rule {
        Rule::Required if path.contains('.') => {
            let change = "The model misreads the nested shape. Flatten it, give defaults to what need not be required, \
                and put a whole example in the tool's description.";
            return (change.to_owned(), tool.map(|tool| json!({"examples": [tool.example()]})));
        }
        Rule::Required => (
            "Give it a default and drop it from `required`, or say where its value comes from.",
            "Always send this: <where the model gets it from>.".to_owned(),
        ),
        Rule::Type => (
            "Say in the description which JSON type it takes, with an example, and turn on strict mode.",
            match schema.get("type").and_then(Value::as_str) {
                Some("integer" | "number") => "A bare JSON number in <unit>, with no quotes or symbols.".to_owned(),
                kind => format!("A JSON {}, such as <example>.", kind.unwrap_or("<type>")),
            },
        ),
        Rule::Range => (
            "State the range and the unit in the schema and in the description.",
            format!("In <unit>; {}.", stated(&["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"])),
        ),
        Rule::Length => (
            "State the length in the schema and in the description.",
            format!("Length: {}.", stated(&["minLength", "maxLength", "minItems", "maxItems"])),
        ),
        Rule::Pattern => {
            ("Describe the pattern in words, with an example.", format!("Such as <example>; {}.", stated(&["pattern"])))
        }
        _ if rule == Rule::Enum || parameter.values().len() > 1 => {
            let values = match (parameter.allowed(), parameter.values().as_slice()) {
                ([], []) => json!(["<each value that the tool accepts>"]),
                ([], described) => json!(described),
                (allowed, _) => json!(allowed),
            };
            let sentence = format!("Exactly one of {}.", values.as_array().into_iter().flatten().join(", "));
            let change = match schema.insert("enum".into(), values) {
                Some(_) if seen.within_schema => "The tool refuses values that its enum lists. Make the two agree.",
                Some(_) => "Name the values in the description too, with when each applies, and turn on strict mode.",
                None => "List the values that the tool accepts as an enum.",
            };
            (change, sentence)
        }
        _ => {
            let format = parameter.schema["format"].as_str().or(parameter.implied_format());
            schema.extend(format.map(|format| ("format".to_owned(), json!(format))));
            let example = match format {
                Some("date") => "YYYY-MM-DD, such as 2030-01-31.",
                Some("date-time") => "RFC 3339 with an offset, such as 2030-01-31T09:30:00Z.",
                Some("time") => "With seconds and an offset, such as 09:30:00Z.",
                Some("email") => "One bare address, such as name@example.com.",
                _ => "<The form that the tool accepts>, such as <example>.",
            };
            ("State the format in the schema, and give an example in the description.", example.to_owned())
        }
    };
    let before = Some(parameter.description.trim_end_matches('.')).filter(|text| !text.is_empty());
    schema.insert("description".into(), json!(before.into_iter().chain([sentence.as_str()]).join(". ")));
    (change.to_owned(), Some(at_path(path, schema.into())))
}
