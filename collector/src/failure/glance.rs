//! Decides, without parsing it, whether JSON text is worth a closer look.
//!
//! Every key is looked at, since a report of failure may stand anywhere. A wrong "yes" costs only a parse.

use super::envelope::Carrier;
use super::fields::{Field, State};
use super::text::head;
use super::{opening, unwrap};

pub fn is_remarkable(json: &str) -> bool {
    let mut members = memchr::memchr_iter(b':', json.as_bytes()).map(|colon| member_at(json, colon)).peekable();
    let first = members.peek().copied().flatten();
    first.is_some_and(|(key, value)| unwrap::may_start_a_wrapper(key, word(value)))
        || members.flatten().any(|(key, value)| is_telling(key, value))
}

/// The key before a colon, and all the text after it.
fn member_at(json: &str, colon: usize) -> Option<(&[u8], &str)> {
    let [before @ .., quote @ (b'"' | b'\'')] = json.as_bytes()[..colon].trim_ascii_end() else { return None };
    let start = before.iter().rposition(|byte| byte == quote)?;
    Some((&before[start + 1..], json[colon + 1..].trim_ascii_start()))
}

/// The scalar that `value` starts with, without its quotes.
fn word(value: &str) -> &[u8] {
    let word = match head(value, 40).as_bytes() {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.split(|byte| byte == quote).next(),
        bare => bare.split(|byte| matches!(byte, b',' | b'}' | b'\n')).next(),
    };
    word.unwrap_or_default().trim_ascii_end()
}

fn is_telling(key: &[u8], value: &str) -> bool {
    if value.starts_with(['"', '\'']) && Carrier::of(key).is_some() && opening::sounds_negative(head(&value[1..], 120))
    {
        return true;
    }
    let Some(field) = Field::of(key) else { return false };
    let word = word(value);
    match field {
        Field::Success => !word.eq_ignore_ascii_case(b"true"),
        Field::Status | Field::Type => {
            matches!(word, [b'4' | b'5', _, _] | b"false" | b"False") || State::of(word).is_some()
        }
        Field::Code => word.len() > 4 || matches!(word, [b'4' | b'5', _, _] | [b'-', ..]),
        Field::Message => value.starts_with(['[', '{']) || opening::sounds_negative(head(value, 120)),
        Field::Output | Field::Hint | Field::Retryable | Field::RetryAfter(_) => false,
        _ => !matches!(word, b"null" | b"None" | b"false" | b"False" | b"0" | b"" | b"[]") && !value.starts_with("{}"),
    }
}
