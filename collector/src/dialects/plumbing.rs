//! Recognises the tool calls and arguments that frameworks make up for their own purposes.

use bumpalo::Bump;

use crate::value::{Value, parse_json};

/// Whether a tool is a framework's way to end a run, to join results or to scold the model.
///
/// These names mean that in any dialect. One such as `submit` does so only where a dialect says so.
pub fn is_plumbing(tool: Option<&str>) -> bool {
    const NAMES: [&str; 8] = [
        "final_answer",
        "final_result",
        "set_model_response",
        "StructuredOutput",
        "structured_output",
        "(merged tools)",
        "(merged)",
        "_Exception",
    ];
    tool.is_some_and(|tool| NAMES.contains(&tool) || tool.starts_with("final_result_"))
}

/// A call that the framework refused, and recorded as a call of a stand-in tool.
pub struct BadCall<'a> {
    /// The tool that the model named.
    pub tool: &'a str,
    pub error: &'a str,
}

impl<'a> BadCall<'a> {
    pub fn behind(tool: Option<&str>, arguments: Value<'a>, arena: &'a Bump) -> Option<Self> {
        let argument = |key| arguments.decoded(arena).get(key).text();
        match tool? {
            "invalid" => Some(Self { tool: argument("tool")?, error: argument("error")? }),
            "invalid_tool" => Some(Self { tool: argument("requested_tool_name")?, error: "unknown tool" }),
            _ => None,
        }
    }

    pub fn is_malformed(&self) -> bool {
        self.error.contains("JSON pars")
    }
}

/// The keys under which instrumentations put arguments that they could not parse.
const RAW_KEYS: [&str; 6] = ["raw", "_raw", "raw_arguments", "_raw_arguments", "INVALID_JSON", "__unparsedToolInput"];

/// The text that the model wrote, where an instrumentation has wrapped it. Other arguments come back as they are.
pub fn unwrap_raw<'a>(arguments: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let is_raw = |key: &str| RAW_KEYS.contains(&key);
    let starts_raw =
        |rest: &str| RAW_KEYS.iter().any(|key| rest.strip_prefix(key).is_some_and(|it| it.starts_with('"')));
    let is_wrapped = arguments.text().and_then(|text| text.strip_prefix("{\"")).is_some_and(starts_raw);
    let map = if is_wrapped { arguments.parsed(arena) } else { arguments };
    let &[(key, inner)] = map.entries() else { return arguments };
    let Some(text) = inner.get("raw").or(inner).text().filter(|_| is_raw(key)) else { return arguments };
    // A tool may have a parameter that is called `raw`.
    let is_broken_json = || text.trim_start().starts_with('{') && parse_json(text, arena).is_err();
    if key != "raw" || is_broken_json() { Value::Text(text) } else { arguments }
}
