//! Cuts JSON text into its members or items, which stay slices of it. So a part can be skipped or replaced, and the
//! rest keeps its bytes.

use std::ops::Range;

use serde::de::IgnoredAny;

/// Each key, without its quotes, and the text of its value.
pub type Members<'a> = Vec<(&'a str, &'a str)>;

/// The length of the value that `text` starts with.
pub fn length(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// Walks the object or the list that `text` starts with, and gives its length. `step` is given the text from each entry
/// on, and returns the entry's length.
pub fn walk<'a>(
    text: &'a str,
    [open, close]: [char; 2],
    mut step: impl FnMut(&'a str) -> Option<usize>,
) -> Option<usize> {
    let mut rest = text.trim_ascii_start().strip_prefix(open)?.trim_ascii_start();
    while !rest.starts_with(close) {
        rest = rest.get(step(rest)?..)?.trim_ascii_start();
        if !rest.starts_with(close) {
            rest = rest.strip_prefix(',')?.trim_ascii_start();
        }
    }
    Some(text.len() - rest.len() + 1)
}

/// `measure` is given each key and the text from its value on, and returns the value's length.
pub fn members_by<'a>(text: &'a str, mut measure: impl FnMut(&str, &'a str) -> Option<usize>) -> Option<Members<'a>> {
    let mut members = Vec::new();
    walk(text, ['{', '}'], |entry| {
        let (key, rest) = entry.split_at(length(entry)?);
        let key = key.strip_prefix('"')?.strip_suffix('"')?;
        let rest = rest.trim_ascii_start().strip_prefix(':')?.trim_ascii_start();
        let (value, after) = rest.split_at_checked(measure(key, rest)?)?;
        members.push((key, value));
        Some(entry.len() - after.len())
    })?;
    Some(members)
}

/// It is empty for anything but an object.
pub fn members(text: &str) -> Members<'_> {
    members_by(text, |_, value| length(value)).unwrap_or_default()
}

pub fn items(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    walk(text, ['[', ']'], |rest| length(rest).inspect(|length| items.push(&rest[..*length])));
    items
}

/// The first of these members that is there and not null.
pub fn first_of<'a>(members: &[(&str, &'a str)], keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| members.iter().find(|(name, value)| name == key && *value != "null")).map(|it| it.1)
}

/// Where `part`, which is a slice of `whole`, lies in it.
pub fn place_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_and_items_keep_their_bytes_and_broken_text_gives_none() {
        let text = r#" { "a" : 1.50,"b":[ {"c":"\ud83d]"} , true ],"d":null}"#;
        let found = members(text);
        assert_eq!(found, [("a", "1.50"), ("b", r#"[ {"c":"\ud83d]"} , true ]"#), ("d", "null")]);
        assert_eq!(items(found[1].1), [r#"{"c":"\ud83d]"}"#, "true"]);
        assert_eq!(first_of(&found, &["d", "a"]).map(|value| place_in(text, value)), Some(9..13));
        for end in 0..text.len() {
            assert!(members(&text[..end]).is_empty());
        }
    }
}
