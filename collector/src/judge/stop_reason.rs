//! What the error of a model's or an agent's own record blames.

use std::sync::LazyLock;

use callgauge_model::words::split;
use callgauge_model::{ErrorClass, StopReason};
use itertools::Itertools;
use regex::RegexSet;

use crate::observation::ErrorSignals;

/// How much of each text is read, in bytes.
const MAX_READ: usize = 1024;

/// The first that matches decides. They are matched against words in lower case, so they also fit an exception's type.
const RULES: [(StopReason, &str); 13] = [
    (StopReason::ContextWindow, r"context (window|length|limit|size|overflow)|maximum context|model length"),
    (StopReason::ContextWindow, r"(prompt|input|conversation|request|messages?) (is |was |are )?too (long|large)"),
    (
        StopReason::ContextWindow,
        r"(input|prompt) (token count|tokens?|length) (\w+ ){0,3}exceed|too many (input )?tokens",
    ),
    (
        StopReason::ContextWindow,
        r"maximum (prompt|input|sequence) length|model (s )?token limit|reduce the length of|range of input length",
    ),
    (StopReason::TimeLimit, r"\b(time|clock) budget|\bout of time\b"),
    (
        StopReason::StepLimit,
        r"\b(out of|limit of \d+|(stopped|gave up|answer) after \d+) (turns|steps|iterations)|\b(turn|step) budget",
    ),
    (
        StopReason::StepLimit,
        r"\bmax(imum)? (number of |\d+ )?(\w+ )?(turns?|steps?|iter\w*|rounds?|episodes?|calls|messages)\b",
    ),
    (
        StopReason::StepLimit,
        r"\b(turns?|steps?|iterations?|graph recursion|recursion|messages?|tokens?|cost|calls?) (limit|cap)",
    ),
    (
        StopReason::StepLimit,
        r"too many (turns|steps|iterations)|usage limit exceeded|limits exceeded|budget (exceeded|exhausted)",
    ),
    (StopReason::Provider, r"\b(open ai|openai|anthropic|litellm|lite llm|bedrock|gemini|provider|llm|overloaded)\b"),
    (
        StopReason::Provider,
        r"\bapi (status |connection |timeout |call )?error\b|\bmodel (http )?error\b|^rate limit error|^error code \d{3}",
    ),
    (
        StopReason::TimeLimit,
        r"time limit|\btime ?out|timed out|deadline|max(imum)? (execution |run |wall )?(time|duration)",
    ),
    (StopReason::TimeLimit, r"\b(no \w+|not \w+) within \d+ (s|seconds|minutes)\b"),
];

static PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(RULES.map(|(_, pattern)| pattern)).expect("the patterns are valid"));

pub(super) fn of(signals: &ErrorSignals, class: ErrorClass) -> StopReason {
    let texts = [signals.error_type, signals.exception_type, signals.exception_message, signals.message];
    let matches = texts.into_iter().flatten().filter_map(|text| {
        // An exception about a name in the program quotes that name, which may be a limit's.
        if ["KeyError", "AttributeError", "NameError"].iter().any(|kind| text.starts_with(kind)) {
            return None;
        }
        let words = split(&text[..text.floor_char_boundary(MAX_READ)]).join(" ").to_lowercase();
        // A limit on tokens a minute speaks of a request that is too large, too.
        let is_a_rate =
            class == ErrorClass::RateLimited && ["rate limit", "per min"].iter().any(|it| words.contains(it));
        PATTERNS.matches(&words).into_iter().find(|&rule| !is_a_rate || RULES[rule].0 == StopReason::Provider)
    });
    matches.min().map_or(StopReason::Unknown, |rule| RULES[rule].0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_or_a_type_says_what_stopped_the_run() {
        for (message, class, reason) in [
            (
                "Error code: 400 - {'error': {'code': 'context_length_exceeded'}}",
                ErrorClass::Other,
                StopReason::ContextWindow,
            ),
            ("The input token count (1200000) exceeds the maximum", ErrorClass::Other, StopReason::ContextWindow),
            ("GraphRecursionError: Recursion limit of 25 reached", ErrorClass::Other, StopReason::StepLimit),
            ("Agent stopped due to iteration limit or time limit.", ErrorClass::Other, StopReason::StepLimit),
            ("The request exceeded the model token limit: 8192", ErrorClass::Other, StopReason::ContextWindow),
            ("The maximum prompt length is 8192", ErrorClass::Other, StopReason::ContextWindow),
            ("Stopped after 30 steps", ErrorClass::Other, StopReason::StepLimit),
            ("The agent ran out of turns", ErrorClass::Other, StopReason::StepLimit),
            ("Time budget exhausted", ErrorClass::Other, StopReason::TimeLimit),
            ("No response within 600 seconds", ErrorClass::Other, StopReason::TimeLimit),
            ("AttributeError: no attribute 'max_steps'", ErrorClass::Internal, StopReason::Unknown),
            ("error_max_turns", ErrorClass::Other, StopReason::StepLimit),
            ("AgentTimeoutError", ErrorClass::Timeout, StopReason::TimeLimit),
            ("APITimeoutError: Request timed out.", ErrorClass::Timeout, StopReason::Provider),
            ("Error code: 429 - Request too large on tokens per min", ErrorClass::RateLimited, StopReason::Provider),
            ("RecursionError: maximum recursion depth exceeded", ErrorClass::Internal, StopReason::Unknown),
        ] {
            assert_eq!(of(&ErrorSignals { message: Some(message), ..Default::default() }, class), reason, "{message}");
        }
    }
}
