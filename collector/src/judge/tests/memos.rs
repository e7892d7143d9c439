//! What a collector remembers for speed never changes what it stores.

use callgauge_model::Provenance;
use itertools::{Itertools, iproduct};

use super::*;

#[test]
fn a_failure_is_judged_alike_by_a_new_collector_and_by_one_that_has_seen_its_likes() {
    let messages =
        ["Error: 'kilnward' is a required property", "Error: glaze_pot hit a rate limit, retry in 2s", "done"];
    let schemas = [Json::Null, json!({"properties": {"kilnward": {}}}), json!({"properties": {"sum": {}}})];
    let kinds = [Json::Null, json!("kilnward"), json!("TimeoutError")];
    let spans = iproduct!(messages, ["glaze_pot", "read_file"], schemas, kinds).map(|(message, tool, schema, kind)| {
        let error = kind.is_string().then_some(message);
        json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.json_schema": schema,
            "gen_ai.tool.call.result": message, "error.type": kind, "error.message": error})
    });
    let (spans, mut seasoned) = (spans.collect_vec(), Bench::new(""));
    for (number, span) in spans.iter().chain(&spans).enumerate() {
        // A service of its own keeps each span from the definitions of the others.
        seasoned.resource = json!({"service.name": format!("shop{number}")});
        assert_eq!(seasoned.span(span.clone()).facts, Bench::new("").span(span.clone()).facts, "{span}");
    }
}

#[test]
fn an_execution_shares_the_verdict_on_its_request_only_if_it_has_the_same_arguments() {
    let asked = r#"{"order_id":"A-1042","amount":40}"#;
    let mut chat = offering(tools(json!({"amount": {"type": "integer", "maximum": 50}})));
    chat["gen_ai.input.messages"] = json!([{"role": "user", "content": "Refund A-1042"}]);
    let call = json!({"type": "tool_call", "name": "refund", "arguments": asked});
    chat["gen_ai.output.messages"] = json!([{"role": "assistant", "parts": [call]}]);
    for ran in [asked, r#"{"order_id":"A-1042","amount":90}"#, r#"{"amount":40,"order_id":"A-1042"}"#] {
        let (mut bench, execution) = (Bench::new(""), tool_span(json!(ran), Json::Null));
        let together = bench.store(&[(SPAN, chat.clone()), (SPAN, execution.clone())]);
        assert_eq!(together[0].facts.requests[0].arguments.parameters[0].provenance, Provenance::Prompt);
        assert_eq!(together[1].facts, bench.span(execution).facts, "{ran}");
    }
}
