//! What else a failure says: faults, cause, remedy and when to retry.

use itertools::Itertools;

use super::*;

#[test]
fn faults_name_the_parameter_and_the_rule() {
    let rows = [
        (
            "2 validation errors for trip\nlegs.0.date\n  Input should be a valid date [type=date_from_datetime_parsing, \
             input_value='x', input_type=str]\nseats\n  Input should be less than 9 [type=less_than, input_value=9, input_type=int]",
            "legs[].date format, seats range",
        ),
        (r#"[{"type": "missing", "loc": ["legs", 1, "to"], "msg": "Field required"}]"#, "legs[].to required"),
        (r#"{"detail": [{"type": "enum", "loc": ["body", "cabin"], "msg": "No"}]}"#, "cabin enum"),
        (r#"[{"type": "json_invalid", "loc": [], "msg": "EOF"}]"#, "- malformed_json"),
        (r#"Error: [{"code": "invalid_type", "path": ["seats"], "message": "Required"}]"#, "seats required"),
        (
            r#"Error: [{"code": "unrecognized_keys", "keys": ["pet"], "path": [], "message": "No"}]"#,
            "pet unknown_parameter",
        ),
        (
            r#"[{"instancePath": "/legs/0", "keyword": "required", "params": {"missingProperty": "to"}}]"#,
            "legs[].to required",
        ),
        ("Invalid input: expected number, received string at legs[0].seats", "legs[].seats type"),
        ("Input validation failed:\n- cabin: Invalid option: expected one of \"a\"|\"b\"", "cabin enum"),
        ("Invalid arguments: legs.0.link (Invalid url)", "legs[].link format"),
        ("params/legs/0/to must be string", "legs[].to type"),
        ("params must have required property 'cabin'", "cabin required"),
        ("Input validation error: 'cabin' is a required property", "cabin required"),
        ("Additional properties are not allowed ('pet' was unexpected)", "pet unknown_parameter"),
        ("TypeError: trip() missing 2 required positional arguments: 'a' and 'b'", "a required, b required"),
        ("Missing required argument(s): ['a', 'b']. Please revise the arguments.", "a required, b required"),
        ("TypeError: trip() got an unexpected keyword argument 'pet'", "pet unknown_parameter"),
        ("missing required parameter: cabin", "cabin required"),
        ("start must be an ISO 8601 date", "start format"),
        (r#"Error: {"cabin": ["is required"]}"#, "cabin required"),
        ("JSONDecodeError: Unterminated string", "- malformed_json"),
        ("amount exceeds the refundable 120", "amount business_rule"),
        ("Fix one:\nbody.leg.bus should be defined\nbody.leg.train should be defined", "leg required"),
        (
            "Fix one:\nbody.bus should be defined\nbody.car should be defined\nbody.train.seat should be a number",
            "train.seat type",
        ),
        ("Argument parsing failed.", ""),
        ("trip_id not found", ""),
    ];
    let show = |fault: &Fault| format!("{} {}", fault.parameter.unwrap_or("-"), fault.rule);
    check(rows, |text| diagnosed(text, |found| found.faults.iter().map(show).join(", ")));
}

#[test]
fn a_cause_and_a_remedy_count_only_where_they_are_given() {
    let rows = [
        ("Error: Function failed.", (false, false)),
        ("Something went wrong. Please try again.", (false, false)),
        ("Bad request", (false, false)),
        ("Error 500", (false, false)),
        ("E1234", (false, false)),
        (r#"{"error": "ERR_17"}"#, (false, false)),
        (r#"{"status": 400}"#, (false, false)),
        ("Error: Argument parsing failed.", (false, false)),
        ("Failed to retrieve the price list", (false, false)),
        ("order 7 not found", (true, false)),
        ("the kiln is cold", (true, false)),
        ("amount exceeds the refundable 120; send at most that", (true, true)),
        ("No shelf is open. Call open_shelf first.", (true, true)),
        (r#"{"error": "over_weight_limit", "hint": "two parcels"}"#, (true, true)),
    ];
    check(rows, |text| diagnosed(text, |found| (found.names_cause, found.names_remedy)));
}

#[test]
fn advice_on_retrying_is_read_from_fields_and_words() {
    let rows = [
        (r#"{"error": {"code": "busy", "retryable": true, "retry_after": 1.5}}"#, (Some(true), Some(1500))),
        (r#"{"error": "gone", "retryable": false}"#, (Some(false), None)),
        ("Quota used up, try again in 2 minutes", (Some(true), Some(120_000))),
        ("429, Retry-After: 30", (Some(true), Some(30_000))),
        ("Card closed. Do not retry.", (Some(false), None)),
        ("timed out after 30s", (None, None)),
    ];
    check(rows, |text| diagnosed(text, |found| (found.retryable, found.retry_after_ms)));
}

#[test]
fn the_message_is_the_line_that_says_most() {
    let rows = [
        ("Error calling tool 'act': LookupError: shelf 7 not found", "shelf 7 not found"),
        ("LookupError('shelf 7 not found')", "shelf 7 not found"),
        ("### Error\nError: the kiln is cold\n    at fire (kiln.js:1:2)", "the kiln is cold"),
        (r#"Request failed: {"status": 409, "message": "the kiln is cold"}"#, "the kiln is cold"),
        (r#"{"error": "kiln_cold"}"#, "kiln cold"),
        ("Error: Function failed.", "Function failed."),
    ];
    check(rows, |text| diagnosed(text, |found| found.message.unwrap_or_default().to_owned()));
}
