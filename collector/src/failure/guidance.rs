//! How much a failure's message helps its reader: does it give a cause, a remedy, or a time to try again?

use callgauge_model::ErrorClass;

use super::text::{LazyRegex, head};

const LINE_BYTES: usize = 300;

/// What frameworks put before the tool's own words.
static PREAMBLE: LazyRegex = LazyRegex::any(&[
    r"\A[\s#*-]+",
    r"\Aerror (?:executing|calling|running|invoking) tool[^:\n]*:",
    r"\A(?:mcp )?error(?: -?\d+)?:",
    r#"\A[\w.]*(?-i:Error|Exception)(?:: |\(['"])"#,
    r"\A\d+ validation errors? for [^\n]*",
]);

/// Words that any failure could use.
static VAGUE: LazyRegex = LazyRegex::any(&[
    r"\b(?:failed|unable|could not|couldn't|cannot) (?:to )?(?:get|fetch|retrieve|load|run|execute|process|complete|perform|create|update|call)\b[^:.,(\n]*?(?:[:.,(]|$| because| due| - )",
    r"\b(?:an?|the|is|are|was|has|to|of|in|for|with|while|during|please|try|again|later|sorry|something|went|wrong|there|your|this)\b",
    r"\b(?:err|errors?|code|\d+|exception|fail(?:ed|ure)?|occurred|unexpected|unknown|internal|problem|invalid|bad|details|redacted|non-fatal|message)\b",
    r"\b(?:tool|function|call(?:ing)?|request|operation|execution|executing|running|processing|arguments?|parameters?|input|parsing|validation|result|server)\b",
]);

static REMEDY: LazyRegex = LazyRegex::any(&[
    // An instruction. "Try again" and "fix the error" tell the reader nothing.
    r"(?:^|[.;:,!(-] ?|\bplease |\byou (?:can|could|should|must|need to) )(?:use|call|send|pass|provide|specify|supply|choose|pick|set|add|remove|omit|reduce|shorten|split|run|install|ask|contact|wait|check|verify|ensure|make sure|log ?in|create|select|narrow|try (?:one|an?|with|using|\w+ing)) [^:\s]",
    // What would be accepted.
    r"\b(?:must|should|needs? to|has to) (?:be|have|match|contain|start|end|include|not)\b|\bexpected\b|\bone of\b|\bat (?:most|least)\b",
    r"\b(?:valid|allowed|available|supported|accepted) \w+(?: are|:)|\bdid you mean\b|\binstead\b|\bhint:|\bcan call are\b",
    r"\bfield required\b|\bis (?:a )?required\b|\bmissing (?:\d+ )?required\b|\brequired property\b|\bprovide all\b",
    r"\b(?:retry|try again)[ -](?:in|after):? \d|请",
]);

static RETRY_AFTER: LazyRegex = LazyRegex::any(&[
    r"\b(?:retry|try again|wait|resets?|available again)[ _-]?(?:in|after|for)?[ :=]+(?:about )?(\d+(?:\.\d+)?) ?(ms|milli|s|m|h|)",
]);

static FINAL: LazyRegex = LazyRegex::any(&[
    r"\b(?:do not|don't|never) (?:retry|try again)|\b(?:not |non-?)retr[yi]able|\bretr[yi]able\W+false|\bretrying will not",
]);

static TRANSIENT: LazyRegex = LazyRegex::any(&[
    r"\b(?:retry|try again)[ -](?:later|shortly|in|after)\b|\bretr[yi]able\b|\bsafe to retry\b|\byou (?:can|could|may) retry",
]);

/// The first line that says something particular, else the first.
pub fn telling_line<'a>(text: &'a str, tool: Option<&str>) -> Option<&'a str> {
    let mut lines = text.lines().take(12).map(without_preamble).filter(|line| !line.is_empty()).peekable();
    let first = lines.next();
    let is_telling = |line: &&str| line.contains(' ') && !is_a_frame(line) && particular_words(line, tool) > 0;
    let telling = if lines.peek().is_some() { first.into_iter().chain(lines).find(is_telling) } else { None };
    let line = telling.or(first).or_else(|| text.lines().map(str::trim).find(|line| !line.is_empty()))?;
    Some(head(line, LINE_BYTES))
}

/// Whether the line is one of a stack trace, such as `at Kiln.fire(Kiln.java:3)`.
fn is_a_frame(line: &str) -> bool {
    line.starts_with("at ") && line.ends_with(')')
}

fn without_preamble(whole: &str) -> &str {
    let mut line = whole;
    while let Some(rest) = PREAMBLE.strip(line) {
        line = rest;
    }
    // The end of a repr whose start was taken off.
    let is_repr = whole[..whole.len() - line.len()].ends_with(['\'', '"']);
    if is_repr { line.trim_end_matches(['\'', '"', ')']) } else { line.trim_end() }
}

fn particular_words(line: &str, tool: Option<&str>) -> usize {
    let rest = VAGUE.replace(line, " ");
    let words = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| word.len() > 1 && Some(*word) != tool).count()
}

pub fn names_cause(class: ErrorClass, message: Option<&str>, tool: Option<&str>) -> bool {
    let particular = || message.map(|line| particular_words(line, tool));
    match class {
        // What a crash says is meant for the tool's author.
        ErrorClass::Internal => false,
        ErrorClass::Other => particular() >= Some(2),
        ErrorClass::InvalidArguments => particular() > Some(0),
        _ => true,
    }
}

pub fn names_remedy(text: &str) -> bool {
    REMEDY.is_in(text)
}

/// Whether the message itself says that a retry may work. The error's class is not consulted.
pub fn retryable(text: &str) -> Option<bool> {
    if FINAL.is_in(text) { Some(false) } else { TRANSIENT.is_in(text).then_some(true) }
}

pub fn retry_after_ms(text: &str) -> Option<u32> {
    let [amount, unit] = RETRY_AFTER.groups(text).next()?;
    let unit_ms = match unit.to_ascii_lowercase().as_str() {
        "ms" | "milli" => 1.0,
        "m" => 60e3,
        "h" => 3600e3,
        _ => 1e3,
    };
    Some((amount.parse::<f64>().ok()? * unit_ms) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_of_a_stack_trace_is_not_the_telling_line() {
        let trace = "java.lang.NullPointerException\n\tat com.pots.Kiln.fire(Kiln.java:3)";
        assert_eq!(telling_line(trace, None), Some("java.lang.NullPointerException"));
    }
}
