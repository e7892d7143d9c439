//! Tells a recorded body from the marks that exporters leave in its place or at its end.

use std::borrow::Cow;
use std::io;

use crate::value::Value;

/// How a marker's text starts, inside its brackets.
const WITHHELD: &[&str] =
    &["redacted", "scrubbed", "masked", "hidden", "elided", "omitted", "not specified", "not serializable"];
const MAX_MARKER: usize = 64;

/// Whether a body is only a marker such as `[REDACTED]`, `<not serializable>` or `__REDACTED__`.
pub(super) fn is_withheld(body: Value) -> bool {
    let Some(text) = body.text().filter(|text| text.len() <= MAX_MARKER) else { return false };
    let inner = text.trim_matches([' ', '"']).strip_prefix(['[', '<', '_']).map(|it| it.trim_start_matches('_'));
    let starts = |inner: &str, word: &str| inner.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    inner.is_some_and(|inner| inner.ends_with([']', '>', '_']) && WITHHELD.iter().any(|word| starts(inner, word)))
}

/// Whether text ends in a note such as `[truncated]` or `... (truncated 90 chars)`.
pub(super) fn says_it_was_cut(text: &str) -> bool {
    let end = &text.as_bytes()[text.len().saturating_sub(MAX_MARKER)..];
    // JSON that ends in a field called `truncated` is whole.
    let is_json = end.ends_with(b"}") || end.ends_with(b"}]") || end.ends_with(b"\"]");
    !is_json && end.windows(9).any(|word| word[0] | 0x20 == b't' && word.eq_ignore_ascii_case(b"truncated"))
}

/// Whether text ends where an exporter would have ended it: in a note, an ellipsis or half a character.
pub(super) fn ends_in_a_cut(text: &str) -> bool {
    says_it_was_cut(text) || text.ends_with("...") || text.ends_with(['…', char::REPLACEMENT_CHARACTER])
}

/// Whether text is exactly as long as a length limit tends to be, in bytes or in either kind of character.
pub(super) fn fills_a_limit(text: &str) -> bool {
    let is_limit =
        |length: usize| length.is_power_of_two() || (length + 1).is_power_of_two() || length.is_multiple_of(50);
    [text.len(), text.chars().count(), text.encode_utf16().count()].into_iter().any(|it| it >= 128 && is_limit(it))
}

/// A body as it is measured and scanned: text as it is, anything else as JSON.
pub(super) fn text_of(body: Value<'_>) -> Cow<'_, str> {
    body.text().map_or_else(|| serde_json::to_string(&body).unwrap_or_default().into(), Cow::Borrowed)
}

/// The length of a body's [`text_of`].
pub(super) fn size_of(body: Value) -> u32 {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    let of_json = || serde_json::to_writer(&mut counter, &body).map_or(0, |()| counter.0);
    body.text().map_or_else(of_json, str::len).try_into().unwrap_or(u32::MAX)
}
