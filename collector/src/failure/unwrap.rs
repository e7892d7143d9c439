//! Takes a result out of the wrappers that protocols and frameworks put around it, however they are nested.

use bumpalo::Bump;

use super::mend::mend;
use super::prose;
use super::text::{Normalized, head, tail};
use crate::value::{SyntaxError, Value, parse_json, parse_literal};

/// The most wrappers that are taken off. Each costs one pass over what is left.
const MAX_LAYERS: usize = 24;
/// How much of the text below JSON is kept.
const TRAILER_BYTES: usize = 600;

#[derive(Debug, Default)]
pub struct Opened<'a> {
    pub payload: Value<'a>,
    pub structured: Value<'a>,
    /// A wrapper marks the result as an error.
    pub flagged: bool,
    /// A wrapper says that the call was not allowed to run.
    pub denied: bool,
    pub paused: bool,
    /// A wrapper was cut off, so the payload may be only the start of one.
    pub cut: bool,
    /// The text that the payload was parsed from, if that was the last step.
    pub written: Option<&'a str>,
    /// The end of a text that starts as JSON and goes on as something else.
    pub trailer: &'a str,
}

pub fn open<'a>(result: Value<'a>, arena: &'a Bump) -> Opened<'a> {
    let mut opened = Opened { payload: result, ..Opened::default() };
    for _ in 0..MAX_LAYERS {
        let inner = match opened.payload {
            Value::Text(text) => opened.decode(text.trim_ascii(), arena),
            Value::Bytes(bytes) => str::from_utf8(bytes).ok().map(Value::Text),
            Value::Map(_) => opened.peel(opened.payload),
            Value::List(items) => opened.blocks(items, arena),
            _ => None,
        };
        let Some(inner) = inner else { break };
        opened.written = opened.payload.text().filter(|_| matches!(inner, Value::Map(_) | Value::List(_)));
        opened.payload = inner;
    }
    opened
}

/// The keys under which a wrapper holds its result, in the order in which they are tried.
const CARRIERS: [&str; 11] = [
    "content",
    "result",
    "output",
    "response",
    "text",
    "json",
    "value",
    "toolResult",
    "return_value",
    "structuredContent",
    "structured_content",
];

/// Whether a key is a wrapper's own. An object with any other key is the tool's.
pub fn is_wrapper_key(key: &str) -> bool {
    CARRIERS.contains(&key)
        || matches!(
            Normalized::new(key).bytes(),
            b"type"
                | b"meta"
                | b"annotations"
                | b"iserror"
                | b"resulttype"
                | b"jsonrpc"
                | b"role"
                | b"lc"
                | b"toolcallid"
                | b"tooluseid"
                | b"callid"
                | b"toolname"
                | b"artifact"
                | b"additionalkwargs"
                | b"responsemetadata"
                | b"provideroptions"
                | b"cachecontrol"
        )
}

/// What a wrapper's `type` says.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Error,
    Denied,
    /// A serialised LangChain message.
    Message,
}

impl Kind {
    fn of(name: &str) -> Option<Self> {
        Some(match Normalized::new(name).bytes() {
            b"text"
            | b"json"
            | b"content"
            | b"inputtext"
            | b"outputtext"
            | b"toolresult"
            | b"mcptoolresult"
            | b"functionresult"
            | b"functioncalloutput"
            | b"functioncallresult"
            | b"toolcallresponse" => Self::Plain,
            b"errortext" | b"errorjson" => Self::Error,
            b"executiondenied" => Self::Denied,
            b"tool" | b"constructor" => Self::Message,
            _ => return None,
        })
    }

    fn of_map(map: Value) -> Option<Self> {
        Self::of(map.get("type").text()?)
    }
}

impl<'a> Opened<'a> {
    /// The value that text encodes.
    fn decode(&mut self, text: &'a str, arena: &'a Bump) -> Option<Value<'a>> {
        match text.as_bytes() {
            b"null" | b"None" => Some(Value::Null),
            [b'"', .., b'"'] => parse_json(text, arena).ok(),
            [b'{' | b'[', rest @ ..] if starts_a_value(rest) => self.parse(text, arena),
            // LangChain's `(content, artifact)`.
            [b'(', b'"' | b'\'', .., b')'] => match parse_literal(text, arena).ok()?.items() {
                [content, Value::Null | Value::Map(_) | Value::List(_)] => Some(*content),
                _ => None,
            },
            _ if let Some(inner) = enclosed_text(text) => Some(Value::Text(inner)),
            bytes => {
                let name = bytes.iter().take(40).position(|byte| !byte.is_ascii_alphabetic() && *byte != b'_')?;
                let (name, after) = text.split_at(name);
                if after.starts_with('=') && is_wrapper_key(name) {
                    let (call, was_cut) = mend(text, true, arena)?;
                    self.cut |= was_cut;
                    parse_literal(call, arena).ok()
                } else if after.starts_with('(')
                    && ["Result", "Message", "Content", "Output", "Response", "Process"]
                        .iter()
                        .any(|end| name.ends_with(end))
                {
                    self.parse(text, arena)
                } else {
                    None
                }
            }
        }
    }

    fn parse(&mut self, text: &'a str, arena: &'a Bump) -> Option<Value<'a>> {
        let error = match parse_literal(text, arena) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        self.trailer = tail(text, TRAILER_BYTES);
        let readable = match error {
            SyntaxError::Cut => text,
            // One value after another is a file of records.
            SyntaxError::Unexpected { offset } => text.get(..offset).filter(|_| !text[offset..].starts_with('{'))?,
            SyntaxError::TooDeep { .. } => return None,
        };
        let value = parse_literal(mend(readable, false, arena)?.0, arena).ok()?;
        self.cut = true;
        Some(value)
    }

    /// What a map wraps, if it is a wrapper.
    fn peel(&mut self, map: Value<'a>) -> Option<Value<'a>> {
        let kind = Kind::of_map(map);
        match (kind, map.first_of(&["data", "kwargs"])) {
            (Some(Kind::Denied), _) => {
                (self.flagged, self.denied) = (true, true);
                return Some(map.get("reason"));
            }
            (Some(Kind::Message), message @ Value::Map(_)) => return Some(message),
            _ => {}
        }
        let structured = map.first_of(&["structuredContent", "structured_content"]);
        let flag = map.first_of(&["isError", "is_error"]).flag();
        let is_message = kind.is_some() || map.first_of(&["tool_call_id", "toolUseId", "jsonrpc"]).is_set();
        let is_mcp = structured.is_set() || map.get("content").items().first().is_some_and(|block| is_block(*block));
        // A map that is surely a wrapper may also have keys of its framework's own.
        let is_sure = is_message || is_mcp || (flag.is_some() && map.get("content").is_set());
        let only_wraps = || {
            map.get("type").is_absent() && map.entries().iter().all(|(key, _)| is_wrapper_key(key) || *key == "kwargs")
        };
        if !(is_sure || only_wraps()) || (kind.is_none() && map.get("error").is_set()) {
            return None;
        }
        let mut carried = CARRIERS.iter().map(|key| map.get(key)).filter(|value| !value.is_absent());
        let first = carried.next()?;
        let inner =
            if matches!(first, Value::Null | Value::List([])) { carried.find(|value| value.is_set()) } else { None };
        self.structured = structured.or(self.structured);
        self.flagged |= flag == Some(true) || kind == Some(Kind::Error) || map.get("status").text() == Some("error");
        self.paused |= map.first_of(&["resultType", "result_type"]).text() == Some("input_required");
        Some(inner.unwrap_or(first))
    }

    /// What a list of content blocks holds. Prose is joined. JSON stays a list, since servers send a block for each row.
    fn blocks(&mut self, items: &'a [Value<'a>], arena: &'a Bump) -> Option<Value<'a>> {
        if !items.iter().all(|item| is_block(*item)) {
            return None;
        }
        if let [only] = items {
            return Some(*only);
        }
        let mut texts =
            items.iter().filter_map(|item| item.get("text").text()).filter(|text| !text.is_empty()).peekable();
        if matches!(texts.peek()?.as_bytes(), [b'{' | b'[', rest @ ..] if starts_a_value(rest)) {
            let rows: Vec<_> = texts.map(|text| Value::Text(text).parsed(arena)).collect();
            self.trailer = tail(rows.last()?.text().unwrap_or_default(), TRAILER_BYTES);
            return Some(if let [only] = rows[..] { only } else { Value::List(arena.alloc_slice_copy(&rows)) });
        }
        Some(Value::Text(arena.alloc_str(&itertools::join(texts, "\n"))))
    }
}

/// What stands in a code fence, between tags or after a label, where these say only that it is the result.
fn enclosed_text(text: &str) -> Option<&str> {
    const NOUNS: [&str; 6] = ["result", "response", "output", "observation", "returned", "untrusted"];
    let names_the_result = |name: &str| {
        let name = name.to_ascii_lowercase();
        NOUNS.iter().any(|noun| name.contains(noun))
    };
    let is_object = |inner: &&str| inner.strip_prefix('{').is_some_and(|rest| starts_a_value(rest.as_bytes()));
    if let Some(fenced) = text.strip_prefix("```") {
        return Some(fenced.strip_suffix("```")?.trim_start_matches("json").trim_ascii()).filter(is_object);
    }
    if let Some(tagged) = text.strip_prefix('<') {
        let (tag, rest) = tagged.split_once('>')?;
        let name = tag.split(' ').next()?;
        let inner = rest.strip_suffix('>')?.strip_suffix(name)?.strip_suffix("</")?.trim_ascii();
        return (names_the_result(name) && !name.contains("error") && !inner.starts_with('<')).then_some(inner);
    }
    let label = head(text, 60).split_once(':')?.0;
    let inner = text[label.len() + 1..].trim_ascii_start();
    (is_object(&inner) && names_the_result(label) && !prose::starts_with_failure(None, text)).then_some(inner)
}

/// Tells JSON from text that starts with a bracket, such as `[ERROR] no disk` or `[2024-05-01] started`.
fn starts_a_value(after_bracket: &[u8]) -> bool {
    let rest = after_bracket.trim_ascii_start();
    matches!(rest, [b'"' | b'\'' | b'{' | b'[' | b']' | b'}', ..]) || rest.starts_with(b"TextContent(")
}

fn is_block(item: Value) -> bool {
    match item.entries() {
        [("text" | "json", _)] => true,
        _ => match item.get("type").text() {
            Some("image" | "audio" | "resource" | "resource_link") => true,
            Some("text") if item.entries().len() <= 4 => item.get("text").text().is_some(),
            _ => {
                Kind::of_map(item).is_some()
                    && item.entries().iter().all(|(key, _)| is_wrapper_key(key) || *key == "id")
            }
        },
    }
}
