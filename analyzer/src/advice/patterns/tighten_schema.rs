use callgauge_model::Rule;
use serde_json::Value;

use super::prelude::*;
use crate::advice::tool::{Parameter, at_path};
use callgauge_derive::signals::tighten_schema::*;

const OF_CALLS: Threshold = Threshold::share(0.05);
/// Below this, a parameter must also stand out from the slips on other tools.
const PLAIN: f64 = 0.15;

pub static PATTERN: Pattern = Pattern {
    id: "tighten-schema",
    safety: false,
    finds: "Invalid arguments that gather on one parameter.",
    matters: "The schema is all that the model knows of a parameter. Each miss costs a turn, and some cost the run.",
    silent_on: "Rare slips, scattered over tools and parameters.",
    change: "Give that parameter an enum, a format, units and a description, and require fewer fields.",
    metric: "Argument validity",
    signals: &[INVALID],
    thresholds: || {
        format!(
            "{OF_CALLS} of the tool's calls get the parameter wrong. Under {}, that must also be twice the rate of \
             faults on the other tools.",
            percent(PLAIN)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let invalid = Select::of(INVALID);
    let everywhere = survey.count(&invalid);
    let mut candidates = Vec::new();
    for tool in survey.tools_with(&invalid) {
        let (of_tool, calls) = (invalid.tool(Some(tool)), survey.all_calls(Some(tool)));
        let elsewhere = ratio(everywhere - survey.count(&of_tool), survey.all_tools.calls - calls.total);
        for (parameter, _) in survey.parameters(&of_tool) {
            let candidate = Candidate::new(survey, &of_tool.parameter(parameter), calls.clone(), OF_CALLS);
            let candidate = candidate.filter(|candidate| candidate.share() >= PLAIN.min(2.0 * elsewhere));
            candidates.extend(candidate.map(|candidate| describe(survey, tool, parameter, candidate)));
        }
    }
    candidates
}

fn describe(survey: &Survey<'_>, tool: &str, path: Option<&str>, candidate: Candidate) -> Candidate {
    let rules = survey.details(&candidate.select);
    let rule = rules.first().and_then(|rule| rule.parse().ok()).unwrap_or(Rule::Other);
    let candidate = match rules.len() {
        0 | 1 => candidate.says(fault_in_words(rule, path.is_some())),
        _ => candidate.says(format!("get it wrong; most often they {}", fault_in_words(rule, path.is_some()))),
    };
    let tool = survey.definition(tool).map(Tool::new);
    let (change, schema) = match (path, rule) {
        (None, Rule::MalformedJson) => (
            "Turn on the provider's strict mode for this tool, flatten its arguments, and check that the limit on \
             output tokens does not cut them short."
                .to_owned(),
            None,
        ),
        (None, _) => (
            "Put what the tool checks into its schema as enums, formats and ranges, and name the parameter at fault \
             in its errors."
                .to_owned(),
            None,
        ),
        (Some(path), _) => mend(tool.as_ref(), path, rule),
    };
    candidate.change(change).schema(schema).depth(Depth::Source)
}

fn fault_in_words(rule: Rule, has_parameter: bool) -> &'static str {
    match rule {
        Rule::MalformedJson => "send arguments that are not JSON",
        _ if !has_parameter => "send invalid arguments",
        Rule::Required => "leave out this required parameter",
        Rule::UnknownParameter => "send this parameter, which the tool does not have",
        Rule::Type => "send the wrong type",
        Rule::Enum => "send a value outside the enum",
        Rule::Format => "send a value in the wrong format",
        Rule::Pattern => "send a value that does not match the pattern",
        Rule::Range => "send a value out of range",
        Rule::Length => "send a value of the wrong length",
        Rule::BusinessRule | Rule::Other => "send a value that is refused",
    }
}

/// The change in words, and the piece of schema to put in. What only the tool's author knows is left in angle brackets.
fn mend(tool: Option<&Tool<'_>>, path: &str, rule: Rule) -> (String, Option<Value>) {
    if rule == Rule::UnknownParameter {
        let meant = tool.and_then(|tool| crate::nearest(path, tool.parameters().map(|parameter| parameter.name)));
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
