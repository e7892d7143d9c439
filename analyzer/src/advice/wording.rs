//! The pieces that findings' sentences are made of.

use itertools::Itertools;

use super::select::Select;
use crate::text::rough_count;

/// In characters.
const QUOTED: usize = 90;

/// `a, b, c and 4 more`.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    list_of(names, 4, "more")
}

fn list_of<'a>(names: impl IntoIterator<Item = &'a str>, shown: usize, more: &str) -> String {
    match names.into_iter().collect_vec().as_slice() {
        [] => String::new(),
        [only] => (*only).to_owned(),
        [first @ .., last] if first.len() <= shown => format!("{} and {last}", first.join(", ")),
        names => format!("{} and {} {more}", names[..shown].join(", "), names.len() - shown),
    }
}

/// The tools that a selection is about, briefly: `a, b and 4 other tools`.
pub fn named(select: &Select) -> String {
    match select.tools.is_empty() {
        true => "tools".to_owned(),
        false => list_of(select.tools.iter().map(String::as_str), 2, "other tools"),
    }
}

/// A clause about a selection's tools. `does` is written for one tool, and its first word is the verb.
pub fn clause(select: &Select, does: &str) -> String {
    let (verb, rest) = does.split_once(' ').unwrap_or((does, ""));
    let verb = match verb {
        _ if select.tools.len() == 1 => verb,
        "is" => "are",
        "crashes" => "crash",
        _ => verb.trim_end_matches('s'),
    };
    let subject = if select.tools.is_empty() { "Tools".to_owned() } else { named(select) };
    format!("{subject} {verb} {rest}").trim_end().to_owned()
}

/// `12 KB`.
pub fn in_kilobytes(bytes: f64) -> String {
    format!("{} KB", rough_count((bytes / 1e3).round().max(1.0) as u64))
}

/// An error's template as it would be read aloud, with a gap for each run of masks.
pub fn readable(template: &str) -> String {
    const MASKS: [&str; 8] = ["<text>", "<word>", "<number>", "<id>", "<path>", "<url>", "<secret>", "<contact>"];
    let text = MASKS.iter().fold(template.to_owned(), |text, mask| text.replace(mask, "…"));
    let is_a_gap = |word: &str| word.contains('…') && !word.contains(char::is_alphanumeric);
    text.split_whitespace().dedup_by(|one, next| is_a_gap(one) && is_a_gap(next)).join(" ")
}

/// As many of a template's words as fit into a headline.
pub fn quoted(template: &str) -> String {
    let text = readable(template);
    let start = match text.char_indices().nth(QUOTED) {
        Some((end, _)) => format!("{} …", text[..end].rsplit_once(' ').map_or(&text[..end], |(words, _)| words)),
        None => text,
    };
    format!("\"{}\"", start.trim_end_matches(['.', ':']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verb_agrees_with_its_tools() {
        let says = |tools| clause(&Select::of("any").tools(tools), "is refused");
        assert_eq!(says(&["a"]), "a is refused");
        assert_eq!(says(&["a", "b", "c", "d"]), "a, b and 2 other tools are refused");
        assert_eq!(says(&[]), "Tools are refused");
    }

    #[test]
    fn masks_are_read_as_gaps() {
        assert_eq!(quoted("<path>: <word> no module named <text>."), "\"…: no module named …\"");
    }
}
