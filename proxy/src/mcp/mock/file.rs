//! Reads a mock file, as a person or `--record` wrote it.

use std::io::Read;
use std::path::Path;

use bumpalo::Bump;
use callgauge_collector::value::{SyntaxError, Value, parse_json_prefix, parse_literal};
use callgauge_model::nearest::did_you_mean;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Value as Json, json};

use crate::mcp::message::{INTERNAL_ERROR, each, error, text_result, to_json};

const LARGEST_FILE: u64 = 1 << 30;
const KEYS: [&str; 7] = ["tools", "tool", "arguments", "result", "error", "invalid", "comment"];

#[derive(Debug, thiserror::Error)]
pub enum MockError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is larger than {} GiB", LARGEST_FILE >> 30)]
    TooLarge,
    #[error("line {0}: {1}")]
    Line(usize, String),
    #[error(r#"it defines no tool: start it with {{"tools": [{{"name": "get_order", "inputSchema": {{...}}}}]}}"#)]
    NoTools,
}

#[derive(Default)]
pub struct MockFile {
    pub tools: Vec<Json>,
    pub lines: Vec<Line>,
}

/// One answer to a call.
pub struct Line {
    pub number: usize,
    pub tool: String,
    pub arguments: Json,
    /// A tool's result, or a JSON-RPC error.
    pub reply: Result<Json, Json>,
    /// It is the recording of a call that named no listed tool or broke its schema, and answers only that call.
    pub invalid: bool,
}

impl MockFile {
    pub fn read(path: &Path) -> Result<Self, MockError> {
        let (file, mut text) = (std::fs::File::open(path)?, String::new());
        let mut decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file).take(LARGEST_FILE + 1);
        if decoded.read_to_string(&mut text)? as u64 > LARGEST_FILE {
            return Err(MockError::TooLarge);
        }
        Self::parse(&text)
    }

    /// An entry may take several lines, and a list of entries stands for them.
    pub fn parse(text: &str) -> Result<Self, MockError> {
        let (mut file, mut arena, mut rest, mut number) = (Self::default(), Bump::new(), text, 1);
        while let Some(first) = rest.chars().next() {
            let length = if first.is_whitespace() || matches!(first, ',' | '\u{feff}') {
                first.len_utf8()
            } else if first == '#' || rest.starts_with("//") || rest.starts_with("```") {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else {
                arena.reset();
                let (entries, length) = first_value(rest, &arena).map_err(|cause| not_json(cause, rest, number))?;
                let added = each(&entries).iter().try_for_each(|entry| file.add(*entry, number));
                added.map_err(|problem| MockError::Line(number, problem))?;
                length
            };
            (number, rest) = (number + rest[..length].matches('\n').count(), &rest[length..]);
        }
        Ok(file)
    }

    fn add(&mut self, entry: Value<'_>, number: usize) -> Result<(), String> {
        if let Some((key, _)) = entry.entries().iter().find(|(key, _)| !KEYS.contains(key)) {
            return Err(format!("`{key}` is not one of {}{}", KEYS.join(", "), did_you_mean(key, KEYS)));
        }
        match (entry.first_of(&["tools"]), entry.get("tool")) {
            (Value::List(tools), Value::Absent) => {
                tools.iter().try_for_each(|tool| definition(*tool).map(|tool| self.tools.push(tool)))
            }
            (Value::Absent, Value::Text(tool)) => line(entry, tool, number).map(|line| self.lines.push(line)),
            _ if matches!(entry.entries(), [("comment", _)]) => Ok(()),
            _ => {
                Err(r#"write either {"tools": [...]} or {"tool": "NAME", "arguments": {...}, "result": {...}}"#.into())
            }
        }
    }
}

/// The value that the text starts with, and its length. One that fills a line may have trailing commas, or be Python's.
fn first_value<'a>(text: &'a str, arena: &'a Bump) -> Result<(Value<'a>, usize), SyntaxError> {
    parse_json_prefix(text, arena).or_else(|cause| {
        let line = text.lines().next().filter(|line| line.starts_with('{')).ok_or(cause)?;
        Ok((parse_literal(line, arena).map_err(|_| cause)?, line.len()))
    })
}

/// `entry` starts on the line with this number.
fn not_json(cause: SyntaxError, entry: &str, number: usize) -> MockError {
    let place = match cause {
        SyntaxError::Unexpected { offset } | SyntaxError::TooDeep { offset } => {
            let before = &entry[..entry.floor_char_boundary(offset)];
            match before.matches('\n').count() {
                0 => format!(" at character {}", before.chars().count() + 1),
                more => format!(" on line {}", number + more),
            }
        }
        SyntaxError::Cut => String::new(),
    };
    MockError::Line(number, format!("it is not JSON: {cause}{place}"))
}

fn definition(tool: Value<'_>) -> Result<Json, String> {
    let name = tool.get("name").text().ok_or("each of `tools` needs a `name`")?;
    let mut definition = to_json(tool);
    let misplaced = ["input_schema", "parameters", "schema"].into_iter().find(|key| tool.get(key).is_set());
    match (tool.first_of(&["inputSchema"]), misplaced) {
        (Value::Map(_), _) => {}
        (Value::Absent, None) => definition["inputSchema"] = json!({}),
        (Value::Absent, Some(key)) => return Err(format!("`{name}` has `{key}`, which MCP calls `inputSchema`")),
        _ => return Err(format!("the `inputSchema` of `{name}` is not an object")),
    }
    // Clients refuse the whole list over a null, or over a schema of any other type.
    definition.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| !member.is_null()));
    match &mut definition["inputSchema"]["type"] {
        kind if kind.is_null() || kind == "object" => *kind = "object".into(),
        kind => return Err(format!(r#"the `inputSchema` of `{name}` has the type {kind}, and must have "object""#)),
    }
    // A mock answers at once, and starts no task.
    if let Some(support) = definition.pointer_mut("/execution/taskSupport").filter(|support| *support == "required") {
        *support = "optional".into();
    }
    Ok(definition)
}

fn line(entry: Value<'_>, tool: &str, number: usize) -> Result<Line, String> {
    let invalid = entry.get("invalid").flag() == Some(true);
    let arguments = entry.first_of(&["arguments"]).or(Value::Map(&[]));
    if !matches!(arguments, Value::Map(_)) && !invalid {
        return Err("`arguments` is not an object".into());
    }
    let reply = match (entry.first_of(&["result"]), entry.first_of(&["error"])) {
        (Value::Absent, Value::Absent) => return Err("it needs a `result` or an `error`".into()),
        (result, Value::Absent) => Ok(tool_result(result)),
        (Value::Absent, Value::Text(message)) => Err(error(INTERNAL_ERROR, message)),
        (Value::Absent, error) if error.get("message").text().is_some() => {
            let mut written = to_json(error);
            written["code"] = match error.get("code") {
                Value::Absent => INTERNAL_ERROR.into(),
                code => (code.number().ok_or("the `code` of `error` is not a number")? as i64).into(),
            };
            Err(written)
        }
        (Value::Absent, _) => return Err("`error` needs a `message`".into()),
        _ => return Err("it has both a `result` and an `error`".into()),
    };
    Ok(Line { number, tool: tool.into(), arguments: to_json(arguments), reply, invalid })
}

/// A result in MCP's form. Text stands for a text block, and a value that is no result for a block with its JSON.
fn tool_result(written: Value<'_>) -> Json {
    let is_block = |block: &Value<'_>| block.get("type").text().is_some();
    let has_blocks = matches!(written.get("content"), Value::List(blocks) if blocks.iter().all(is_block));
    let is_result_key = |(key, _): &(&str, _)| matches!(*key, "content" | "structuredContent" | "isError" | "_meta");
    let text_of = |value: Value<'_>| value.text().map_or_else(|| to_json(value).to_string(), String::from);
    if has_blocks {
        to_json(written)
    } else if !written.entries().is_empty() && written.entries().iter().all(is_result_key) {
        let (mut result, said) = (to_json(written), written.first_of(&["content", "structuredContent"]));
        result["content"] = if said.is_set() { text_result(&text_of(said))["content"].take() } else { json!([]) };
        result
    } else {
        text_result(&text_of(written))
    }
}
