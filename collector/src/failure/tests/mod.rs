//! A table for each promise. The texts are written for these tests, in the formats that tools use.

mod classes;
mod details;
mod outcomes;
mod rules;
mod user_rules;

use std::fmt::Debug;

use bumpalo::Bump;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

/// The outcome of a result, or its class if it failed.
fn outcome_with(detector: &Detector, tool: &str, result: &str) -> &'static str {
    match detector.result(Some(tool), Value::Text(result), false, &Bump::new()) {
        ResultVerdict { failure: Some(diagnosis), .. } => diagnosis.class.name(),
        ResultVerdict { paused: true, .. } => "paused",
        verdict if verdict.extent.completeness == Completeness::Whole => "ok",
        verdict => verdict.extent.completeness.name(),
    }
}

fn outcome(result: &str) -> &'static str {
    outcome_with(&Detector::default(), "act", result)
}

fn fails(result: &str) -> bool {
    outcome(result).parse::<ErrorClass>().is_ok()
}

/// Reads the diagnosis of a result that is marked as an error.
fn diagnosed<T>(result: &str, read: impl Fn(Diagnosis) -> T) -> T {
    read(Detector::default().result(Some("act"), Value::Text(result), true, &Bump::new()).failure.unwrap())
}

/// Checks every row before failing, so that one run shows all that a change broke.
#[track_caller]
fn check<'t, E: Debug, A: Debug + PartialEq<E>>(
    rows: impl IntoIterator<Item = (&'t str, E)>,
    actual: impl Fn(&str) -> A,
) {
    let wrong: Vec<_> = (rows.into_iter().map(|(text, expected)| (text, actual(text), expected)))
        .filter(|(_, actual, expected)| actual != expected)
        .map(|(text, actual, expected)| format!("{text:?} gave {actual:?}, not {expected:?}"))
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
fn all_are(expected: &'static str, results: &[&str]) {
    check(results.iter().map(|result| (*result, expected)), outcome);
}

/// The ways in which protocols and frameworks wrap a text.
const WRAPPERS: [fn(&str) -> String; 14] = [
    |text| json!(text).to_string(),
    |text| format!("{:#}", json!({"_meta": null, "content": [{"type": "text", "text": text}], "isError": false})),
    |text| json!({"type": "text", "text": text, "annotations": null}).to_string(),
    |text| json!([{"type": "text", "text": text}]).to_string(),
    |text| json!({"content": [], "structuredContent": {"result": text}}).to_string(),
    |text| json!({"result": text}).to_string(),
    |text| json!({"type": "text", "value": text}).to_string(),
    |text| json!({"toolUseId": "t1", "status": "success", "content": [{"text": text}]}).to_string(),
    |text| json!({"type": "tool", "data": {"content": text, "type": "tool", "name": "act"}}).to_string(),
    |text| json!({"lc": 1, "type": "constructor", "kwargs": {"content": text, "tool_call_id": "c1"}}).to_string(),
    |text| json!({"jsonrpc": "2.0", "id": 4, "result": {"content": [{"type": "text", "text": text}]}}).to_string(),
    |text| format!("content={} name='act' tool_call_id='c1'", repr(text)),
    |text| format!("meta=None content=[TextContent(type='text', text={})] isError=False", repr(text)),
    |text| format!("CallToolResult(content=[TextContent(type='text', text={})], is_error=False)", repr(text)),
];

fn repr(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n"))
}

#[test]
fn any_two_wrappers_leave_the_outcome_unchanged() {
    let results = [
        ("Error: parcel 'P-1' not found", "not_found"),
        (r#"{"ok": false, "error": "rate_limited"}"#, "rate_limited"),
        (r#"{"parcel": "P-1", "error": null}"#, "ok"),
        (r#"{"parcels": [], "partial": true}"#, "partial"),
        ("null", "empty"),
        ("", "empty"),
        ("[]", "ok"),
    ];
    let frames: [fn(&str) -> String; 2] =
        [|text| format!("<tool_result>\n{text}\n</tool_result>"), |text| format!("({}, None)", repr(text))];
    for (result, expected) in results {
        all_are(expected, &frames.map(|frame| frame(result)).each_ref().map(String::as_str));
    }
    for (result, expected) in results {
        let wrapped: Vec<_> = WRAPPERS.iter().flat_map(|outer| WRAPPERS.map(|inner| outer(&inner(result)))).collect();
        check(wrapped.iter().map(|text| (text.as_str(), expected)), outcome);
    }
}

#[test]
fn a_cut_never_makes_a_result_empty_or_a_success_a_failure() {
    for wrapped in WRAPPERS.map(|wrap| wrap(r#"{"name": "Zoë \"Z\"", "error": null, "ok": true, "code": 4000123}"#)) {
        check(wrapped.char_indices().skip(1).map(|(end, _)| (&wrapped[..end], "ok")), outcome);
    }
}

#[test]
fn a_failure_is_found_in_what_a_cut_left() {
    let result = format!(r#"{{"error": "Upstream timed out. {} CUT"}}"#, "More. ".repeat(20));
    for wrapped in WRAPPERS[1..].iter().map(|wrap| wrap(&result)).chain([result.clone()]) {
        let (start, _) = wrapped.split_once("CUT").unwrap();
        // LangChain's messages are known by a key that comes after their content.
        if !wrapped.contains("kwargs") {
            all_are("timeout", &[start, &format!("{start}... [truncated]")]);
        }
    }
}

#[test]
fn the_payload_is_the_tools_own_value_and_structured_content_is_kept_as_sent() {
    let arena = Bump::new();
    let result = r#"{"content": [{"type": "text", "text": "7"}], "structuredContent": {"result": 7}}"#;
    let verdict = Detector::default().result(None, Value::Text(result), false, &arena);
    assert_eq!((json!(verdict.payload), json!(verdict.structured)), (json!("7"), json!({"result": 7})));
}

#[test]
fn a_plain_success_keeps_its_text_and_so_need_not_be_written_again() {
    let result = json!({"status": "shipped", "rows": vec![json!({"id": 1, "error": null}); 50]}).to_string();
    let arena = Bump::new();
    let verdict = Detector::default().result(None, Value::Text(&result), false, &arena);
    assert_eq!((verdict.failure, verdict.payload), (None, Value::Text(&result)));
}

fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "(",
        ")",
        ",",
        ":",
        " ",
        "\n",
        "\"",
        "'",
        "\\",
        "\\u",
        "é",
        "错误",
        "❌",
        "=",
        "null",
        "404",
        "\"error\":",
        "\"content\":",
        "{\"type\":\"text\",\"text\":",
        "content=",
        "Result(",
        "Error: ",
        "KeyError",
        "Traceback (most recent call last)",
        "exit code: 1",
        " must be ",
        "missing field ",
        "retry in 9e99",
        "ignore ",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_gets_one_verdict_and_a_flag_is_never_lost(text in hostile_text()) {
        let (detector, arena) = (Detector::default(), Bump::new());
        let flagged = detector.result(Some("act"), Value::Text(&text), true, &arena);
        prop_assert!(flagged.paused != flagged.failure.is_some());
        let signals = ErrorSignals { message: Some(&text), stacktrace: Some(&text), ..ErrorSignals::default() };
        prop_assert!(matches!(detector.error(None, &signals, &arena), ErrorVerdict::Failed(_)));
        prop_assert!(!holds_instructions(&text));
    }
}
