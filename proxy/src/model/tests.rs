use bumpalo::Bump;
use hyper::StatusCode;
use itertools::Itertools;
use serde_json::json;

use super::answer::{Answer, ends_a_stream};
use super::exchange::Outcome;
use super::request::{Request, Sequels};
use crate::http::{BodyCopy, End};

/// The calls of a response, or why there are none.
fn read(status: u16, body: &str, end: End) -> String {
    let (arena, outcome) =
        (Bump::new(), Outcome::Response(StatusCode::from_u16(status).unwrap(), BodyCopy::default(), end));
    match Answer::read(&outcome, Ok(body), &arena) {
        Answer::Given(response) => {
            let calls = response.messages.iter().flat_map(|said| &said.message.requests);
            calls.map(|call| format!("{} {}", call.tool.unwrap(), json!(call.arguments.parsed(&arena)))).join(", ")
        }
        Answer::Failed(failure) => format!("{}: {}", failure.kind, failure.message),
        Answer::Unreadable(cause) => cause.to_string(),
    }
}

fn stream(events: &[serde_json::Value]) -> String {
    events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect()
}

#[test]
fn a_stream_is_whole_only_once_it_says_so() {
    let piece = |function| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]});
    let pieces = [piece(json!({"name": "get", "arguments": "{\"a\""})), piece(json!({"arguments": ":1}"}))];
    let (unfinished, finish) = (stream(&pieces), stream(&[json!({"choices": [{"finish_reason": "tool_calls"}]})]));
    let cut = "APIConnectionError: the provider's response was cut off";
    assert_eq!(read(200, &unfinished, End::Whole), cut);
    assert_eq!(read(200, &(unfinished.clone() + &finish), End::Cut), cut);
    assert_eq!(read(200, &(unfinished.clone() + &finish), End::Abandoned), r#"get {"a":1}"#);
    assert_eq!(read(200, &(unfinished.clone() + "data: [DONE]"), End::Cut), r#"get {"a":1}"#);
    assert!(read(200, &unfinished, End::Abandoned).contains("the client hung up"));
    assert_eq!(read(200, "<html>", End::Whole), "a body could not be parsed");
}

#[test]
fn each_apis_way_to_refuse_or_break_off_is_a_failure() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "No"}}});
    for (status, body, expected) in [
        (529, overloaded.to_string(), "overloaded_error: Error code: 529 - Overloaded"),
        (502, "<html>".into(), "502: Error code: 502 - Bad Gateway"),
        (429, json!([{"error": {"code": 429, "message": "Quota"}}]).to_string(), "429: Error code: 429 - Quota"),
        (200, stream(&[overloaded]), "overloaded_error: Overloaded"),
        (200, stream(&[failed]), "server_error: No"),
        (200, stream(&[json!({"type": "error", "code": "rate_limit", "message": "Slow"})]), "rate_limit: Slow"),
        (
            200,
            json!({"promptFeedback": {"blockReason": "SAFETY"}}).to_string(),
            "SAFETY: the provider blocked the prompt",
        ),
    ] {
        assert_eq!(read(status, &body, End::Whole), expected);
    }
}

#[test]
fn calls_are_put_together_however_they_are_streamed() {
    let gemini = |call| json!({"candidates": [{"content": {"parts": [{"functionCall": call}]}}]});
    let partial = |path: &str, key: &str, value: serde_json::Value| {
        gemini(json!({"partialArgs": [{"jsonPath": path, key: value}], "willContinue": true}))
    };
    let pieces = [
        gemini(json!({"name": "get", "willContinue": true})),
        partial("$.id", "stringValue", json!("A-")),
        partial("$.id", "stringValue", json!("1")),
        partial("$.lines[0].count", "numberValue", json!(2)),
        gemini(json!({})),
        json!({"candidates": [{"finishReason": "STOP"}]}),
    ];
    for body in [stream(&pieces), json!(pieces).to_string()] {
        assert_eq!(read(200, &body, End::Whole), r#"get {"id":"A-1","lines":[{"count":2}]}"#);
    }
    let no_arguments = [
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "now", "input": {}}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": ""}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ];
    assert_eq!(read(200, &stream(&no_arguments), End::Whole), "now {}");
    let not_repeated = [
        json!({"type": "response.output_item.done", "item": {"type": "function_call", "name": "now", "arguments": "{}"}}),
        json!({"type": "response.completed", "response": {"status": "completed", "output": []}}),
    ];
    assert_eq!(read(200, &stream(&not_repeated), End::Whole), "now {}");
}

#[test]
fn a_history_is_parsed_once_and_splits_the_same_whatever_came_before() {
    let message =
        |number: &u32| json!({"role": "tool", "tool_call_id": format!("{number}"), "content": "\"\n".repeat(500)});
    let body =
        |numbers: &[u32]| json!({"model": "m", "messages": numbers.iter().map(message).collect_vec()}).to_string();
    let mut sequels = Sequels::default();
    let mut parsed_bytes = |numbers: &[u32]| {
        let (body, arena) = (body(numbers), Bump::new());
        let request = Request::read(&body, &mut sequels, &arena).unwrap();
        assert!(request.messages.iter().map(|it| it.text).eq(numbers.iter().map(|it| message(it).to_string())));
        arena.allocated_bytes()
    };
    let numbers = (0..200).collect_vec();
    assert!(parsed_bytes(&numbers[..199]) > 199_000);
    assert!(parsed_bytes(&numbers) < 8_000);
    assert!(parsed_bytes(&[0, 1, 20, 3]) > 2_000);
}

#[test]
fn only_a_whole_last_event_ends_a_stream() {
    for (bytes, is_end) in [
        ("data: {}\n\ndata: [DONE]\n\n", true),
        ("event: message_stop\r\ndata: {\"type\": \"message_stop\"}\r\n\r\n", true),
        ("data:{\"type\":\"response.completed\",\"response\":{}}\n", true),
        ("data: {\"type\":\"response.completed\",\"resp", false),
        ("event: message_stop\n", false),
        ("data: {\"type\":\"text\",\"text\":\"data: [DONE]\"}\n\n", false),
        ("\n", false),
    ] {
        assert_eq!(ends_a_stream(bytes.as_bytes()), is_end, "{bytes}");
    }
}
