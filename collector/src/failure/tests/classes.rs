//! Which class a failure gets.

use super::*;

#[track_caller]
fn all_classed(expected: &'static str, messages: &[&str]) {
    check(messages.iter().map(|message| (*message, expected)), |text| diagnosed(text, |found| found.class.name()));
}

fn raised(signals: ErrorSignals) -> (&'static str, Basis) {
    match Detector::default().error(Some("fire"), &signals, &Bump::new()) {
        ErrorVerdict::Paused => ("paused", Basis::Nothing),
        ErrorVerdict::Failed(diagnosis) => (diagnosis.class.name(), diagnosis.basis),
    }
}

/// The class of an exception written as `Type|message`.
fn exception(written: &str) -> &'static str {
    let (kind, message) = written.split_once('|').unwrap_or((written, ""));
    raised(ErrorSignals { exception_type: Some(kind), exception_message: Some(message), ..ErrorSignals::default() }).0
}

#[test]
fn wrong_shapes_are_invalid_arguments() {
    all_classed(
        "invalid_arguments",
        &[
            "1 validation error for fire\ntimeout\n  Field required [type=missing, input_value={'a': 'not found'}, input_type=dict]",
            "MCP error -32602: no good",
            r#"ERROR: syntax error at or near "SELEC""#,
            "INSERT has more expressions than target columns",
            "EISDIR: illegal operation on a directory",
            "Unknown action: glaze",
            "Cannot specify both cone and degrees",
            "Invalid value 'rate limit' for mode",
            "参数不正确",
        ],
    );
}

#[test]
fn refusals_of_well_formed_values_are_business_rules() {
    all_classed(
        "business_rule",
        &[
            "not enough clay",
            "A fired pot cannot be reshaped",
            r#"{"error": "weight_exceeds_limit", "hint": "weight must be at most 9"}"#,
            "POST https://kiln.example/shelves: 422 Shelf already exists",
            "422 Can not approve your own firing",
            r#"{"code": "23505", "message": "pots_pkey"}"#,
        ],
    );
}

#[test]
fn transient_failures_are_told_apart() {
    all_classed(
        "timeout",
        &["page.click: Timeout 500ms exceeded.", "HTTP 504", "rpc error: code = DeadlineExceeded", "请求超时"],
    );
    all_classed(
        "rate_limited",
        &["429: later", "403 Forbidden: API rate limit exceeded", r#"{"status": "RESOURCE_EXHAUSTED"}"#],
    );
    all_classed(
        "unavailable",
        &["getaddrinfo ENOTFOUND kiln", "net::ERR_CONNECTION_RESET", "database is locked", "14 UNAVAILABLE: x"],
    );
}

#[test]
fn permanent_failures_are_told_apart() {
    all_classed(
        "not_found",
        &[
            "No such shelf",
            "Client error '404 Not Found' for url",
            "MCP error -32602: Shelf 7 not found",
            "exit code: 127",
        ],
    );
    all_classed(
        "permission_denied",
        &["API key is missing", "status code 401", "cannot write in a read-only transaction"],
    );
    all_classed(
        "unknown_tool",
        &["MCP error -32602: Tool glaze not found", "glaze is not a valid tool, try one of [fire]"],
    );
    all_classed(
        "policy_violation",
        &[
            "Blocked by the safety policy",
            "The user declined",
            r#"{"type": "execution-denied", "reason": "not found"}"#,
        ],
    );
}

#[test]
fn crashes_are_internal_and_silence_is_other() {
    all_classed(
        "internal",
        &[
            "'NoneType' object has no attribute 'timeout'",
            "module 'kiln' has no attribute 'InvalidConeError'",
            "Output validation error: 'cone' is a required property",
            "HTTP 500",
            "not found in cache\nTraceback (most recent call last):\n  File \"a.py\", line 1\nZeroDivisionError: x",
        ],
    );
    all_classed("other", &["Error: Function failed.", "Something went wrong", "Unknown error", "Error: 450 pots", ""]);
}

#[test]
fn the_words_of_a_server_or_a_program_about_its_own_data_do_not_blame_the_arguments() {
    all_classed(
        "internal",
        &[
            "Could not decode the response: missing field `cone`",
            "Unexpected token } in JSON at position 7",
            "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\ncsv.ParserError: bad row",
            "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nValueError: invalid literal for int()",
        ],
    );
    all_classed(
        "other",
        &[
            "FAILED test_kiln.py::test_fire - ValidationError: cone is required\nexit code: 1",
            "kiln.c:9:5: error: too few arguments to function 'fire'\nexit code: 2",
            "Shelf 1 is missing a pot\nShelf 2 is required\nShelf 3\nShelf 4\nInvalid pots: 2\nexit code: 1",
        ],
    );
}

#[test]
fn a_type_beats_wording_unless_it_says_less() {
    let rows = [
        ("TimeoutError|shelf not found in time", "timeout"),
        ("shop.errors.ShelfNotFoundError|invalid shelf", "not_found"),
        ("LookupError", "not_found"),
        ("NotFoundError|Unknown tool: 'glaze'", "unknown_tool"),
        ("ValueError|not enough clay", "business_rule"),
        ("ValueError|the kiln is cold", "other"),
        ("TypeError|can only concatenate str to str", "internal"),
        ("TypeError|fire() missing 1 required positional argument: 'cone'", "invalid_arguments"),
        ("TypeError|fetch failed", "unavailable"),
        ("KeyError|'cone'", "internal"),
        ("KeyError|'fire'", "unknown_tool"),
        ("RetriesExceeded|Tool 'fire' exceeded max retries count of 1", "other"),
        ("MaxTurnsExceeded|Max turns (10) exceeded", "other"),
        ("GraphRecursionError|Recursion limit reached", "other"),
        ("UsageLimitExceeded|The next request would exceed the request_limit of 5", "other"),
        ("invalid_tool_params", "invalid_arguments"),
    ];
    check(rows, exception);
}

#[test]
fn control_flow_raised_as_an_exception_is_a_pause() {
    let pauses = [
        "graph.errors.GraphInterrupt|waiting",
        "ApprovalRequired",
        "CallDeferred",
        "ParentCommand",
        "|(Interrupt(value=1),)",
    ];
    check(pauses.map(|pause| (pause, "paused")), exception);
    check(
        [
            ("KeyboardInterrupt", "other"),
            ("InterruptedError", "other"),
            ("InvalidInputRequiredField", "invalid_arguments"),
        ],
        exception,
    );
}

#[test]
fn the_original_exception_is_found_in_a_stack_trace() {
    let python = "Traceback (most recent call last):\n  File \"a.py\", line 1\nPermissionError: kiln\n\n\
        The above exception was the direct cause of the following exception:\n\nserver.ToolError: kiln";
    let java = "app.ToolException: kiln\n\tat A.b(A.java:1)\nCaused by: java.net.SocketTimeoutException: kiln";
    let class = |trace| {
        raised(ErrorSignals { exception_type: Some("ToolError"), stacktrace: Some(trace), ..Default::default() })
    };
    assert_eq!([python, java].map(class), [("permission_denied", Basis::Typed), ("timeout", Basis::Typed)]);
}

#[test]
fn typographic_spaces_and_apostrophes_change_nothing() {
    all_are(
        "not_found",
        &["Shelf\u{a0}7 not\u{a0}found", "Couldn’t find shelf 7", "{\"error\": \"no\u{202f}such shelf\"}"],
    );
}

#[test]
fn the_basis_says_what_decided() {
    let flagged = ErrorSignals { flagged: true, ..ErrorSignals::default() };
    assert_eq!(raised(flagged), ("other", Basis::Nothing));
    assert_eq!(raised(ErrorSignals { message: Some("no such shelf"), ..flagged }), ("not_found", Basis::Wording));
    assert_eq!(raised(ErrorSignals { code: Some("404"), ..flagged }), ("not_found", Basis::Typed));
}
