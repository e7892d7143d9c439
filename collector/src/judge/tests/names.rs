//! The names of tools, and the ids of users and of runs.

use super::*;

fn asking(tool: &str) -> Json {
    let parts = json!([{"type": "tool_call", "id": "a", "name": tool, "arguments": {}}]);
    json!({"gen_ai.operation.name": "chat", "gen_ai.output.messages": [{"role": "assistant", "parts": parts}]})
}

fn running(tool: &str, result: &str) -> Json {
    json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.result": result})
}

/// Whether a request for `tool` is stored in clear, when it comes before these other spans.
fn stays(tool: &str, others: &[Json]) -> bool {
    let spans = Vec::from_iter([asking(tool)].iter().chain(others).map(|span| (SPAN, span.clone())));
    Bench::new("").store(&spans)[0].facts.requests[0].tool.as_deref() == Some(tool)
}

#[test]
fn a_requested_name_stays_if_it_is_an_identifier_or_the_tool_is_shown_to_exist() {
    for name in ["zorblax", "mcp__shop__get_my_orders", "найти_заказ", "get order"] {
        assert!(stays(name, &[]), "{name}");
    }
    for name in ["查询订单", "Ask question to coworker", "ค้นหาสินค้า"] {
        assert!(!stays(name, &[]), "{name}");
        assert!(stays(name, &[offering(json!([name]))]) && stays(name, &[running(name, "done")]), "{name}");
        assert!(stays(name, &[running(name, "Error: timed out")]), "{name}");
        assert!(!stays(name, &[running(name, &format!("Error: unknown tool: {name}"))]), "{name}");
    }
}

#[test]
fn a_name_that_the_turn_did_not_offer_is_hashed_if_it_holds_a_value() {
    let stays = |tool: &str| {
        let mut span = asking(tool);
        span["gen_ai.tool.definitions"] = json!(["refund"]).to_string().into();
        Bench::new("").span(span).facts.requests[0].tool.as_deref() == Some(tool)
    };
    assert!(stays("refund_v2") && stays("mcp__Zorblax__refund") && stays("cancelOrder"));
    assert!(!stays("refund_88213") && !stays("email_Zuleika") && !stays("tell_zuleika_she_is_fired"));
}

#[test]
fn a_tool_that_only_the_spans_name_gives_is_free_text_if_it_has_several_words() {
    let tool = |name, attributes| {
        let row = Bench::new("").store(&[(Record { name, ..SPAN }, attributes)]).remove(0);
        format!("{} / {}", row.facts.execution.unwrap().tool.unwrap(), row.name)
    };
    let unnamed = json!({"openinference.span.kind": "TOOL", "input.value": "search: zorblax"});
    assert!(!tool("search: zorblax", unnamed.clone()).contains("zorblax"));
    assert!(!tool("搜索：王芳的病历", unnamed.clone()).contains("王芳"));
    assert!(tool("查询订单", unnamed.clone()).starts_with("查询订单 /"));
    assert!(tool("zorblax", unnamed).starts_with("zorblax /"));
    let named = json!({"openinference.span.kind": "TOOL", "tool.name": "Ask Zorblax"});
    assert!(tool("Ask Zorblax", named).starts_with("Ask Zorblax /"));
}

#[test]
fn the_user_is_found_under_any_frameworks_key_on_the_span_or_the_resource() {
    let user = Some(Bench::new("").collector.privacy().user("77"));
    for attributes in [
        json!({"user.id": 77}),
        json!({"enduser.pseudo.id": 77}),
        json!({"usr.id": 77}),
        json!({"user.account_id": 5, "user.login": "77"}),
        json!({"user_id": 77, "user.name": "Kim"}),
        json!({"langsmith.metadata.userId": "77"}),
        json!({"langfuse.trace.metadata.user_id": "\"77\""}),
        json!({"ai.telemetry.metadata.user_id": "77"}),
        json!({"traceloop.association.properties.user_id": 77}),
        json!({"mastra.metadata.resourceId": "77"}),
        json!({"metadata": r#"{"user": {"id": 77}}"#}),
        json!({"llm.invocation_parameters": r#"{"user": "77"}"#}),
    ] {
        let on_resource = Bench { resource: attributes.clone(), ..Bench::new("") }.span(json!({}));
        let on_span = Bench::new("").span(attributes.clone());
        assert_eq!([on_span.facts.principal, on_resource.facts.principal], [user; 2], "{attributes}");
    }
    let others = json!({"db.user": "app", "process.user.id": 0, "tool.args.user_id": 7, "user_message_id": "m"});
    assert_eq!(Bench::new("").span(others).facts.principal, None);

    let facts = Bench::new("").span(json!({"user.id": "kim", "metadata": r#"{"userId": 77}"#})).facts;
    assert!(facts.attributes.iter().any(|it| it.hash == user && privacy::identifies_a_person(&it.key)));
}

#[test]
fn a_run_id_that_holds_a_users_id_is_hashed_on_every_span() {
    let mut bench = Bench::new("");
    let mut is_clear = |trace_id: &'static [u8; 16], id: &str, user: Option<&str>| {
        let span = Record { trace_id, ..SPAN };
        let rows = bench.store(&[(span, json!({"callgauge.run.id": id})), (span, json!({"user.id": user}))]);
        rows[0].anchor.id.as_deref() == Some(id)
    };
    assert!(!is_clear(&[1; 16], "chat42", Some("42")));
    assert!(!is_clear(&[2; 16], "chat42", None), "the run must keep one id");
    assert!(is_clear(&[3; 16], "ticket-42", None), "a short id counts only in its own trace");
    assert!(is_clear(&[4; 16], "ticket-4242", Some("42")));
    assert!(!is_clear(&[5; 16], "Kim.Lee:7", Some("kim.lee@example.org")));
    assert!(!is_clear(&[6; 16], "job/kim.lee/8", None), "a returning user is known before their span comes");
    for (id, user) in
        [("иван-7", "Иван"), ("王芳的会话", "王芳"), ("ann_zed-3", "Ann Zed"), ("5f7c8e-job", "auth0|5f7c8e")]
    {
        assert!(!is_clear(&[7; 16], id, Some(user)), "{id}");
    }
}

#[test]
fn an_opaque_session_that_goes_by_its_users_id_is_hashed() {
    let id = "0b5e7a52-91c4-4d0e-8f3a-6c1d2e9b7a40";
    let row = Bench::new("").span(json!({"gen_ai.operation.name": "chat", "user.id": id, "session.id": id}));
    assert_eq!(row.facts.conversation, row.facts.principal.map(Into::into));
}

#[test]
fn only_metadata_that_the_first_rules_hashed_may_hide_a_user() {
    let mut row = Bench::new("").span(json!({"metadata": r#"{"plan": "gold"}"#}));
    assert!(!hides_a_user(&row));
    std::sync::Arc::make_mut(&mut row.origin).rules_version = 1;
    assert!(hides_a_user(&row));
    row.facts.attributes.clear();
    assert!(!hides_a_user(&row));
}
