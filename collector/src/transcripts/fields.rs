//! Ids, times and token counts, as transcripts write them.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::Time;
use chrono::{DateTime, NaiveDateTime, Utc};

use crate::value::{Entries, Value};

/// A keyed hash that names a run, a trace or a span.
pub type Key = u128;

pub fn key_value(key: Key, arena: &Bump) -> Value<'_> {
    Value::Bytes(arena.alloc(key.to_be_bytes()))
}

/// The name of a run that has none of its own.
pub fn key_name(key: Key, arena: &Bump) -> &str {
    arena.alloc_str(&format!("{key:032x}"))
}

/// Text that is not empty, or a whole number's digits.
pub fn name<'a>(value: Value<'a>, arena: &'a Bump) -> Option<&'a str> {
    match value {
        Value::Int(number) => Some(arena.alloc_str(&number.to_string())),
        _ => value.text().filter(|text| !text.is_empty()),
    }
}

/// Whether an id looks drawn at random, as providers' ids and UUIDs do. `call_0` and `functions.search:12` recur.
pub fn is_unique(id: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = id.as_bytes().windows(2).filter(|pair| kind(&pair[0]) != kind(&pair[1])).count();
    let is_uuid = id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid || (id.len() >= 16 && changes >= 6)
}

pub fn text(text: Option<&str>) -> Value<'_> {
    text.map_or(Value::Absent, Value::Text)
}

/// The entries that have a value.
pub fn entries<'a>(entries: impl IntoIterator<Item = (&'a str, Value<'a>)>, arena: &'a Bump) -> Entries<'a> {
    let given = entries.into_iter().filter(|(_, value)| !value.is_absent());
    ArenaVec::from_iter_in(given, arena).into_bump_slice()
}

pub fn map<'a>(members: impl IntoIterator<Item = (&'a str, Value<'a>)>, arena: &'a Bump) -> Value<'a> {
    Value::Map(entries(members, arena))
}

pub fn list<'a>(items: impl IntoIterator<Item = Value<'a>>, arena: &'a Bump) -> &'a [Value<'a>] {
    ArenaVec::from_iter_in(items, arena).into_bump_slice()
}

/// A date and time, in UTC unless it says otherwise; or a Unix time in seconds, or in a thousandth of any such unit.
pub fn time(value: Value<'_>) -> Option<Time> {
    const YEAR_2001: f64 = 1e18;
    let time = match value {
        Value::Text(text) if text.contains(':') => {
            let unmarked = |format| NaiveDateTime::parse_from_str(text, format).ok().map(|time| time.and_utc());
            let marked = DateTime::parse_from_rfc3339(text).map(|time| time.to_utc());
            let marked = marked.or_else(|_| text.parse::<DateTime<Utc>>()).ok();
            Time::from(marked.or_else(|| unmarked("%FT%T%.f")).or_else(|| unmarked("%F %T%.f"))?)
        }
        _ => {
            let number = value.number()?;
            Time([1.0, 1e3, 1e6, 1e9].map(|unit| number * unit).into_iter().find(|time| *time >= YEAR_2001)? as i64)
        }
    };
    (1..i64::MAX).contains(&time.0).then_some(time)
}

/// The tokens of one response. The input includes what came from a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input: Option<f64>,
    pub output: Option<f64>,
}

impl Usage {
    /// From a provider's usage object.
    pub fn of(usage: Value<'_>) -> Self {
        const CACHED: [&str; 6] = [
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "cacheReadInputTokens",
            "cacheWriteInputTokens",
            "input_tokens_cache_read",
            "input_tokens_cache_write",
        ];
        let count = |keys: &[&str]| usage.first_of(keys).number();
        let thoughts = count(&["thoughtsTokenCount"]).unwrap_or_default();
        let output = count(&["output_tokens", "completion_tokens", "outputTokens", "candidatesTokenCount"]);
        let output = output.map(|tokens| tokens + thoughts);
        let cached: f64 = CACHED.iter().filter_map(|key| usage.get(key).number()).sum();
        // Some count the cache within the input and again beside it, which the total gives away.
        let most = count(&["total_tokens", "totalTokens"]).map_or(f64::MAX, |total| total - output.unwrap_or_default());
        let input = count(&["input_tokens", "prompt_tokens", "inputTokens", "promptTokenCount"]);
        Self { input: input.map(|tokens| (tokens + cached).min(most).max(tokens)), output }
    }

    pub fn within(response: Value<'_>) -> Self {
        Self::of(response.first_of(&["usage", "usageMetadata", "usage_metadata"]))
    }

    pub fn add(&mut self, more: Self) {
        let sum = |one: Option<f64>, other: Option<f64>| one.into_iter().chain(other).reduce(|a, b| a + b);
        *self = Self { input: sum(self.input, more.input), output: sum(self.output, more.output) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::parse_json;

    #[test]
    fn a_time_is_the_same_however_it_is_written() {
        let texts =
            ["2026-09-21T14:00:00Z", "2026-09-21 16:00:00+02:00", "2026-09-21T14:00:00.000", "2026-09-21 14:00:00"];
        let numbers = [Value::Int(1_789_999_200), Value::Float(1_789_999_200_000.0)];
        for written in texts.map(Value::Text).into_iter().chain(numbers) {
            assert_eq!(time(written), Some(Time(1_789_999_200_000_000_000)), "{written:?}");
        }
        assert_eq!([Value::Int(12), Value::Text("soon"), Value::Null].map(time), [None; 3]);
    }

    #[test]
    fn cached_tokens_count_once_in_the_input() {
        let input = |usage| Usage::of(parse_json(usage, &Bump::new()).unwrap()).input;
        assert_eq!(input(r#"{"input_tokens": 4, "cache_read_input_tokens": 90, "output_tokens": 5}"#), Some(94.0));
        let within =
            r#"{"prompt_tokens": 94, "cache_read_input_tokens": 90, "completion_tokens": 5, "total_tokens": 99}"#;
        assert_eq!(input(within), Some(94.0));
    }

    #[test]
    fn only_random_ids_are_taken_for_unique() {
        assert!(["call_x7Kq2mPa9ZrT4bWn8LsE1cVd", "00000000-0000-4000-8000-000000000001"].into_iter().all(is_unique));
        assert!(!["call_0", "call_id", "functions.search_orders:12", "multi_turn_base_117"].into_iter().any(is_unique));
    }
}
