//! The user's own rules.

use std::collections::HashMap;

use super::*;

fn detector(rules: &str) -> Result<Detector, RuleError> {
    Detector::new(&toml::from_str::<HashMap<String, Vec<FailureRule>>>(rules).unwrap()["failure"])
}

#[test]
fn the_first_rule_that_matches_overrides_what_is_built_in() {
    let detector = detector(
        r#"failure = [
            { tool = "book_*", pattern = "^waitlisted", class = "business_rule" },
            { result = "meta.state", pattern = "^(7|8)$", class = "unavailable" },
            { result = "meta.cut", outcome = "partial" },
            { tool = "lint", pattern = "^error", outcome = "ok" },
            { code = "E17", class = "rate_limited" },
            { pattern = "waitlisted" },
        ]"#,
    )
    .unwrap();
    for (tool, result, expected) in [
        ("book_seat", r#"{"result": "Waitlisted at 3"}"#, "business_rule"),
        ("rebook_seat", "Waitlisted at 3", "other"),
        ("rebook_seat", "Waitlisted, not enough seats", "business_rule"),
        ("act", r#"{"meta": {"state": 7}}"#, "unavailable"),
        ("act", r#"{"meta": {"state": 77, "cut": false}}"#, "ok"),
        ("act", "{'meta': {'cut': True}}", "partial"),
        ("lint", "error: unused name", "ok"),
        ("act", r#"{"error": {"code": "E17"}}"#, "rate_limited"),
    ] {
        assert_eq!(outcome_with(&detector, tool, result), expected, "{result}");
    }
}

#[test]
fn rules_class_and_pause_exceptions_but_never_excuse_them() {
    let rules = r#"failure = [
        { pattern = "cold", outcome = "ok" },
        { code = "AskPotter", outcome = "paused" },
        { name = "cold-kiln", pattern = "cold", class = "unavailable", retryable = true },
    ]"#;
    let (detector, arena) = (detector(rules).unwrap(), Bump::new());
    let raise = |kind| {
        let signals = ErrorSignals { exception_type: Some(kind), message: Some("too cold"), ..Default::default() };
        detector.error(None, &signals, &arena)
    };
    assert!(matches!(raise("shop.AskPotter"), ErrorVerdict::Paused));
    let ErrorVerdict::Failed(found) = raise("TimeoutError") else { panic!("not a failure") };
    assert_eq!(
        (found.class, found.basis, found.rule, found.retryable),
        (ErrorClass::Unavailable, Basis::UserRule, "cold-kiln", Some(true))
    );
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_its_number_and_the_reason() {
    for (rule, reason) in [
        (r#"{ tool = "act" }"#, "rule 2: it would match every call"),
        (r#"{ pattern = "(" }"#, "rule 2: `pattern` is not a regular expression"),
        (r#"{ code = "1", outcome = "ok", class = "timeout" }"#, "rule 2: `class` and `retryable` describe a failure"),
    ] {
        let error = detector(&format!(r#"failure = [{{ code = "1" }}, {rule}]"#)).err().unwrap().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
