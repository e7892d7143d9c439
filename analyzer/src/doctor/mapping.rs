//! Proposes a `[[mapping]]` for spans that look like tool calls, and that no dialect reads.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use callgauge_model::words::{is_one_of, split};
use itertools::Itertools;

/// Each setting, with the last words of the attribute keys that usually hold it.
const SETTINGS: [(&str, &[&[&str]]); 7] = [
    ("call_id", &[&["call", "id"], &["use", "id"]]),
    ("arguments", &[&["arguments"], &["args"], &["input"], &["inputs"], &["params"], &["parameters"]]),
    ("result", &[&["result"], &["output"], &["response"], &["outcome"]]),
    ("schema", &[&["schema"]]),
    ("success", &[&["success"], &["succeeded"], &["ok"]]),
    ("error", &[&["error"], &["error", "message"], &["failed"]]),
    ("error_type", &[&["error", "type"], &["error", "code"]]),
];
const TOOL: &[&[&str]] = &[&["tool", "name"], &["tool"], &["tool", "call", "name"], &["function", "name"]];
/// How many kinds of span, and how many keys of each, are kept.
const MOST: usize = 256;

/// The kinds of span that look like tool calls, by the setting that picks them out.
#[derive(Default)]
pub struct LookAlikes(BTreeMap<(&'static str, String), Kind>);

#[derive(Default)]
struct Kind {
    records: u64,
    keys: BTreeSet<String>,
}

impl LookAlikes {
    /// Adds the `records` that have this name and these attributes' keys.
    pub fn add(&mut self, name: &str, keys: &[Cow<'_, str>], records: u64) {
        let keys = || keys.iter().map(|key| &**key);
        // OpenTelemetry's `code.function.name` is on spans of every sort.
        let by_key = keys().find(|key| ends_in_one_of(key, TOOL) && !key.starts_with("code.")).map(|key| ("tool", key));
        let Some((setting, value)) = by_key.or_else(|| Some(("span_prefix", tool_prefix(name)?))) else { return };
        let selector = (setting, value.to_owned());
        if self.0.len() < MOST || self.0.contains_key(&selector) {
            let kind = self.0.entry(selector).or_default();
            kind.records += records;
            let room = MOST.saturating_sub(kind.keys.len());
            kind.keys.extend(keys().take(room).map(str::to_owned));
        }
    }

    /// The mapping for the commonest kind, as TOML.
    pub fn mapping(&self) -> Option<String> {
        let ((selector, value), kind) = self.0.iter().max_by_key(|(_, kind)| kind.records)?;
        let shared_start = |key: &&String| key.bytes().zip(value.bytes()).take_while(|(a, b)| a == b).count();
        let settings = SETTINGS.iter().filter_map(|(setting, endings)| {
            let fitting = kind.keys.iter().filter(|key| ends_in_one_of(key, endings));
            Some((*setting, fitting.max_by_key(shared_start)?))
        });
        // A JSON string is a TOML string too.
        let line =
            |(setting, value): (&str, &String)| format!("{setting} = {}", serde_json::Value::from(value.as_str()));
        Some(format!("[[mapping]]\n{}", [(*selector, value)].into_iter().chain(settings).map(line).join("\n")))
    }
}

fn ends_in_one_of(key: &str, endings: &[&[&str]]) -> bool {
    let words = split(key).collect_vec();
    endings.iter().any(|ending| {
        words.len() >= ending.len()
            && words.iter().rev().zip(ending.iter().rev()).all(|(a, b)| a.eq_ignore_ascii_case(b))
    })
}

/// The start of a span's name such as `tool_call refund` or `tool:refund`. A route such as `GET /tools/list` has none.
fn tool_prefix(name: &str) -> Option<&str> {
    let (end, _) = name.match_indices([' ', ':', '.']).find(|(end, _)| {
        let mut words = split(&name[..*end]).collect_vec();
        words.pop_if(|last| is_one_of(last, &["call", "use", "execution"]));
        words.last().is_some_and(|last| is_one_of(last, &["tool", "tools"]))
    })?;
    let (prefix, tool) = name.split_at(end + 1);
    (!name.contains('/') && !tool.trim().is_empty()).then_some(prefix)
}
