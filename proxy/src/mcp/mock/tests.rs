use bumpalo::Bump;
use callgauge_collector::value::Value;
use serde_json::{Value as Json, json};

use super::file::MockFile;
use super::lines::UsedLines;
use super::mask::{KnownSecrets, mask};
use super::server::Mock;

const TOOLS: &str = r#"{"tools": [{"name": "pay", "inputSchema": {"properties": {"sum": {"type": "number"}}}}]}"#;

fn mock(lines: &str) -> Result<Mock, String> {
    MockFile::parse(&format!("{TOOLS}\n{lines}")).and_then(Mock::new).map_err(|error| error.to_string())
}

/// What one run is told for each of these calls: a result's text, or an error's code and message.
fn told<const N: usize>(mock: &Mock, tool: &str, calls: [Json; N]) -> [String; N] {
    let mut used = UsedLines::default();
    calls.map(|arguments| {
        let request = json!({"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        let reply = mock.answer(Value::Text(&request.to_string()).parsed(&Bump::new()), &mut used).unwrap();
        let error = || format!("{} {}", reply["error"]["code"], reply["error"]["message"]);
        reply["result"]["content"][0]["text"].as_str().map_or_else(error, String::from)
    })
}

#[test]
fn a_call_gets_the_first_unused_line_that_matches_and_else_the_last() {
    let mock = mock(
        r#"{"tool": "pay", "arguments": {"sum": 5}, "result": "first"}
           {"tool": "pay", "arguments": {"to": {"id": 1}}, "result": "second"}
           {"tool": "pay", "arguments": {"sum": 5.0}, "error": {"code": -32000, "message": "third"}}"#,
    );
    let both = || json!({"to": {"id": 1, "name": "Ann"}, "sum": 5});
    let third = r#"-32000 "third""#;
    assert_eq!(told(&mock.unwrap(), "pay", [both(), both(), both(), both()]), ["first", "second", third, third]);
}

#[test]
fn a_masked_argument_matches_anything_and_its_neighbours_still_count() {
    let mock = mock(r#"{"tool": "pay", "arguments": {"to": {"id": 1, "key": "Bearer <secret>"}}, "result": "paid"}"#);
    let [same, other] = told(&mock.unwrap(), "pay", [json!({"to": {"id": 1, "key": 7}}), json!({"to": {"id": 2}})]);
    assert_eq!([same, other], ["paid", r#"Error: the mock has no line for pay with {"to":{"id":2}}"#]);
}

#[test]
fn a_recorded_mistake_answers_only_itself() {
    let mock = mock(
        r#"{"tool": "pay", "arguments": {"sum": "five"}, "result": "no such sum", "invalid": true}
           {"tool": "pey", "error": "no such tool", "invalid": true}"#,
    )
    .unwrap();
    let [same, other] = told(&mock, "pay", [json!({"sum": "five"}), json!({"sum": "five", "to": 1})]);
    assert_eq!(same, "no such sum");
    assert!(other.starts_with("Input validation error") && other.contains("sum"), "{other}");
    let errors = [r#"-32603 "no such tool""#, r#"-32602 "Unknown tool: pey""#];
    assert_eq!(told(&mock, "pey", [json!({}), json!({"sum": 1})]), errors);
}

#[test]
fn entries_may_be_laid_out_freely() {
    let mock = mock("\r\n# A comment\r\n[{\r\n \"tool\": \"pay\",\r\n \"result\": {\"paid\": true}\r\n}],\r\n");
    assert_eq!(told(&mock.unwrap(), "pay", [json!({})]), [r#"{"paid":true}"#]);
}

#[test]
fn a_line_may_have_a_trailing_comma_and_either_form_of_an_accent() {
    let mock = mock(r#"{"tool": "pay", "arguments": {"to": "Zoe\u0308",}, "result": "paid",}"#);
    assert_eq!(told(&mock.unwrap(), "pay", [json!({"to": "Zo\u{eb}"})]), ["paid"]);
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    for (line, problem) in [
        (r#"{"tool": "pai", "result": "x"}"#, "`pai` is not among the file's tools; did you mean `pay`?"),
        (r#"{"tool": "pay", "argumnets": {}, "result": "x"}"#, "did you mean `arguments`?"),
        (r#"{"tool": "pay"}"#, "it needs a `result` or an `error`"),
        (r#"{"tool": "pay", "result": "x", "error": "y"}"#, "both"),
        ("{\"tool\": \"pay\", \"result\": \"x\"\n{}", "it is not JSON: unexpected character on line 4"),
        (r#"{"tools": [{"name": "a", "parameters": {}}]}"#, "`inputSchema`"),
    ] {
        let error = mock(&format!("\n{line}")).err().unwrap();
        assert!(error.starts_with("line 3: ") && error.contains(problem), "{error}");
    }
}

#[test]
fn a_result_gets_the_structured_content_that_its_schema_asks_for() {
    let mock = mock(
        r#"{"tools": [{"name": "total", "outputSchema": {"required": ["sum"]}}]}
           {"tool": "total", "result": {"sum": 5}}
           {"tool": "total", "result": "five"}"#,
    )
    .unwrap();
    let (request, arena) = (r#"{"id": 1, "method": "tools/call", "params": {"name": "total"}}"#, Bump::new());
    let reply = mock.answer(Value::Text(request).parsed(&arena), &mut UsedLines::default()).unwrap();
    assert_eq!(reply["result"]["structuredContent"], json!({"sum": 5}));
    assert!(matches!(&mock.warnings[..], [warning] if warning.starts_with("line 4: ")), "{:?}", mock.warnings);
}

#[test]
fn a_credential_is_masked_wherever_it_turns_up() {
    let text = r#"{"token": "t0k\"3n", "note": "logged in with hunter22", "db": "postgres://u:pw9x7@db/shop"}"#;
    let mut line = json!({"arguments": {"password": "hunter22", "to": "ann@example.com"}, "result": {"text": text}});
    mask(&mut line, &mut KnownSecrets::default());
    let text = r#"{"token": "<secret>", "note": "logged in with <secret>", "db": "postgres://u:<secret>@db/shop"}"#;
    assert_eq!(line, json!({"arguments": {"password": "<secret>", "to": "ann@example.com"}, "result": {"text": text}}));
}

#[test]
fn a_credential_is_masked_in_later_lines_and_under_any_key() {
    let (mut known, key) = (KnownSecrets::default(), format!("ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    mask(&mut json!({"result": {"access_token": "zebra-plum-4471"}}), &mut known);
    let line = |[token, key, word]: [&str; 3]| {
        let (file, header) = (json!({"mimeType": "text/plain", "data": key}), json!({"name": "Cookie", "value": word}));
        let arguments = json!({"handle": token, "type": key, "tool": key, key: 1, "file": file, "headers": [header]});
        let image =
            json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAf"});
        json!({"tool": "get", "arguments": arguments, "result": {"content": [image]}})
    };
    let mut later = line(["zebra-plum-4471", &key, "plumtree"]);
    mask(&mut later, &mut known);
    assert_eq!(later, line(["<secret>"; 3]));
}

#[test]
fn a_pages_token_is_no_credential() {
    let page = json!({"result": {"orders": ["ORDER-1001"], "nextPageToken": "ORDER-1001"}});
    let mut masked = page.clone();
    mask(&mut masked, &mut KnownSecrets::default());
    assert_eq!(masked, page);
}
