//! Text from traces stays text, wherever it is shown; and numbers as people read them.

use std::borrow::Cow;

pub use callgauge_model::counts::{count, counted};

use crate::metrics::Rate;

/// Would move a terminal's cursor, or reorder or hide the text around it.
fn is_disruptive(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, unwanted: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unwanted) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for letter in text.chars() {
        if unwanted(letter) { escaped.extend(letter.escape_default()) } else { escaped.push(letter) }
    }
    escaped.into()
}

/// For a terminal, on one line.
pub fn plain(text: &str) -> Cow<'_, str> {
    escape(text, is_disruptive)
}

/// For a terminal, keeping line breaks and tabs.
pub fn plain_lines(text: &str) -> Cow<'_, str> {
    escape(text, |letter| is_disruptive(letter) && !matches!(letter, '\n' | '\t'))
}

/// For a line or a table cell of Markdown: no markup, link, mention or HTML comes of it.
pub fn markdown(text: &str) -> String {
    let letters: Vec<char> = plain(text).chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (place, &letter) in letters.iter().enumerate() {
        let (before, after) = (&letters[..place], &letters[place + 1..]);
        let in_word =
            || [before.last(), after.first()].iter().all(|next| next.is_some_and(|next| next.is_alphanumeric()));
        match letter {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => escaped.extend(['\\', letter]),
            '_' if !in_word() => escaped += "\\_",
            ':' if after.starts_with(&['/', '/']) => escaped += "\\:",
            '.' if before.ends_with(&['w', 'w', 'w']) => escaped += "\\.",
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// For a text cell of a CSV file: a leading apostrophe keeps a spreadsheet from running it as a formula.
pub fn spreadsheet(text: &str) -> Cow<'_, str> {
    let text = plain_lines(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

/// At most `longest` characters, the last an ellipsis where some were dropped.
pub fn shortened(text: &str, longest: usize) -> Cow<'_, str> {
    match text.chars().nth(longest) {
        Some(_) => text.chars().take(longest.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// With two digits that count: `840`, `12,000` or `1.2 million`.
pub fn rough_count(number: u64) -> String {
    let unit = 10_u64.pow(number.max(10).ilog10() - 1);
    match number.saturating_add(unit / 2) / unit * unit {
        rounded @ ..1_000_000 => count(rounded),
        rounded @ ..1_000_000_000 => format!("{} million", rounded as f64 / 1e6),
        rounded => format!("{} billion", rounded as f64 / 1e9),
    }
}

/// `$1,200`, `$3.60` or `under $0.01`.
pub fn rough_money(dollars: f64) -> String {
    match dollars {
        ..0.005 => "under $0.01".to_owned(),
        ..100.0 => format!("${dollars:.2}"),
        _ => format!("${}", rough_count(dollars.round() as u64)),
    }
}

/// A share as a percentage. Only none reads as 0, and only all as 100.
pub fn percent(share: f64, decimals: usize) -> String {
    let least = 0.1_f64.powi(decimals as i32);
    match share * 100.0 {
        percent if percent > 0.0 && percent < least / 2.0 => format!("<{least:.decimals$}%"),
        percent if percent < 100.0 && percent >= 100.0 - least / 2.0 => format!(">{:.decimals$}%", 100.0 - least),
        percent => format!("{percent:.decimals$}%"),
    }
}

/// `56–91%`, rounded outwards, with a decimal where it is narrow.
pub fn interval(rate: &Rate) -> Option<String> {
    let (low, high) = rate.low.zip(rate.high)?;
    let (decimals, scale) = if high - low < 0.01 { (1, 10.0) } else { (0, 1.0) };
    let (low, high) = ((low * 100.0 * scale).floor() / scale, (high * 100.0 * scale).ceil() / scale);
    Some(format!("{low:.decimals$}–{high:.decimals$}%"))
}

/// `18 / 23`.
pub fn fraction(rate: &Rate) -> String {
    format!("{} / {}", count(rate.hits), count(rate.total))
}

/// `840 ms`, `2.5 s` or `12 min`.
pub fn duration(millis: f64) -> String {
    match millis {
        ..999.5 => format!("{millis:.0} ms"),
        ..120_000.0 => format!("{:.1} s", millis / 1000.0),
        _ => format!("{:.0} min", millis / 60_000.0),
    }
}

/// A time in epoch milliseconds, as `2026-10-31 14:05 UTC`.
pub fn minute(millis: i64) -> String {
    chrono::DateTime::from_timestamp_millis(millis).unwrap_or_default().format("%Y-%m-%d %H:%M UTC").to_string()
}

/// A time in RFC 3339, as milliseconds since the Unix epoch.
pub fn epoch_millis(time: &str) -> Option<i64> {
    chrono::DateTime::parse_from_rfc3339(time).ok().map(|time| time.timestamp_millis())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(plain("a\u{1b}[2J\nb\u{202e}ü"), "a\\u{1b}[2J\\nb\\u{202e}ü");
        assert_eq!(markdown("<b>|[x](http://y) _a_ get_order"), "&lt;b&gt;\\|\\[x\\](http\\://y) \\_a\\_ get_order");
        assert_eq!([" =cmd()", "a=b"].map(spreadsheet), ["' =cmd()", "a=b"]);
    }

    #[test]
    fn a_rounded_share_never_claims_none_or_all() {
        assert_eq!(
            [0.0, 0.0001, 0.5, 0.9999, 1.0].map(|share| percent(share, 0)),
            ["0%", "<1%", "50%", ">99%", "100%"]
        );
        assert_eq!(count(1_002_003), "1,002,003");
        assert_eq!([7, 12_499, 999_999, 1_250_000].map(rough_count), ["7", "12,000", "1 million", "1.3 million"]);
    }
}
