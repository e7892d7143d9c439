use callgauge_model::{Arguments, BodyState, ErrorClass, JsonType, Provenance, Redacted, Rule, Status};

use super::*;

fn bench(config: &str) -> Bench {
    let mut bench = Bench::new(config);
    let properties = json!({"amount": {"type": "integer"}, "action": {"anyOf": [{"enum": ["full", "part"]}]}});
    bench.span(offering(tools(properties)));
    bench
}

fn requested(bench: &mut Bench, input: Json, arguments: Json) -> Arguments {
    let output =
        json!([{"role": "assistant", "parts": [{"type": "tool_call", "name": "refund", "arguments": arguments}]}]);
    let chat =
        json!({"gen_ai.operation.name": "chat", "gen_ai.input.messages": input, "gen_ai.output.messages": output});
    bench.span(chat).facts.requests.remove(0).arguments
}

#[test]
fn arguments_are_the_same_in_every_encoding() {
    let mut bench = bench("");
    let expected = bench.execute(json!({"amount": 400, "late": true}), Json::Null).arguments;
    assert_eq!((expected.state, expected.checks.len()), (BodyState::Present, 1));
    let text = r#"{"late": true, "amount": 400.0}"#;
    for encoded in [text, &json!(text).to_string(), "{'amount': 400, 'late': True}"] {
        let arguments = bench.execute(json!(encoded), Json::Null).arguments;
        assert_eq!((arguments.hash, &arguments.checks), (expected.hash, &expected.checks), "{encoded}");
    }
    assert_eq!(
        bench.execute(json!(" "), Json::Null).arguments.hash,
        bench.execute(json!({}), Json::Null).arguments.hash
    );
}

#[test]
fn only_an_exporters_marks_excuse_arguments_that_do_not_parse() {
    let mut bench = bench("");
    let at_limit = format!("{:a<1024}", r#"{"note": ""#);
    for (text, state) in [
        ("[REDACTED]", BodyState::Withheld),
        ("__REDACTED__", BodyState::Withheld),
        (r#"{"note": "the par..."#, BodyState::Cut),
        (r#"{"note": "the par[TRUNCATED: 90 chars]"#, BodyState::Cut),
        (&at_limit, BodyState::Cut),
        (r#"{"note": "the par"#, BodyState::Unparsable),
        (r#"{"amount": 4,}"#, BodyState::Unparsable),
    ] {
        let arguments = bench.execute(json!(text), Json::Null).arguments;
        assert_eq!((arguments.state, arguments.checks.len()), (state, 0), "{text}");
    }
    assert_eq!(requested(&mut bench, Json::Null, json!("{'amount': 4}")).state, BodyState::Unparsable);
}

#[test]
fn values_that_were_changed_on_the_way_give_no_verdict() {
    let mut bench = bench("");
    for arguments in [json!({"amount": "[Scrubbed due to 'card']"}), json!("{'amount': Decimal('4')}")] {
        let arguments = bench.execute(arguments, Json::Null).arguments;
        assert_eq!((arguments.state, arguments.checks.len()), (BodyState::Present, 0));
    }
}

#[test]
fn a_violation_holds_the_type_that_was_sent_and_never_the_value() {
    let violation =
        bench("").execute(json!({"amount": "400"}), Json::Null).arguments.checks.remove(0).violations.remove(0);
    assert_eq!(
        json!(violation),
        json!({"parameter": "amount", "rule": "type", "expected": "integer", "got": "string"})
    );
    let dropping = bench("privacy.drop_listed_values = true").execute(json!({"action": "all"}), Json::Null);
    let violation = &dropping.arguments.checks[0].violations[0];
    assert_eq!((violation.rule, &violation.expected, violation.got), (Rule::Enum, &None, Some(JsonType::String)));
}

#[test]
fn the_idempotency_key_is_hashed_apart() {
    let mut bench = bench("");
    let [none, one, two] = [
        json!({"amount": 4}),
        json!({"amount": 4, "Idempotency-Key": "a"}),
        json!({"idempotency_key": "b", "amount": 4}),
    ]
    .map(|arguments| bench.execute(arguments, Json::Null).arguments);
    assert!(none.hash == one.hash && one.hash == two.hash);
    assert!(
        none.idempotency_key.is_none() && one.idempotency_key.is_some() && one.idempotency_key != two.idempotency_key
    );
}

#[test]
fn the_only_values_kept_are_a_listed_action_and_those_opted_in() {
    let mut bench = bench("privacy.keep_parameters = ['refund.amount']");
    let listed = bench.execute(json!({"action": "part", "amount": 4}), Json::Null).arguments;
    assert_eq!(listed.action.as_deref(), Some("part"));
    assert_eq!(Vec::from_iter(listed.parameters.iter().map(|it| it.value.as_deref())), [None, Some("4")]);
    assert_eq!(bench.execute(json!({"action": "unlisted"}), Json::Null).arguments.action, None);
}

#[test]
fn an_id_is_traced_to_the_prompt_a_result_or_nowhere() {
    let input = json!([
        {"role": "user", "parts": [{"type": "text", "content": "refund w-1207"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": {"items": [5531]}}]},
    ]);
    let arguments = json!({"order_id": "#W-1207", "itemIds": [5531], "card_id": "card-9", "paid": "cash"});
    let found = |input| {
        let parameters = requested(&mut bench(""), input, arguments.clone()).parameters;
        Vec::from_iter(parameters.iter().map(|parameter| parameter.provenance))
    };
    assert_eq!(found(input), [Provenance::Prompt, Provenance::Result, Provenance::Nowhere, Provenance::Unknown]);
    assert_eq!(found(Json::Null), [Provenance::Unknown; 4]);
}

#[test]
fn an_id_an_address_or_a_name_that_is_nearly_the_users_was_altered() {
    let text = "I am Jon Whitlock (jon.w@mail.invalid). Send ORD-55310 to 14 Mill Lane, Exeter.";
    let input = json!([{"role": "user", "parts": [{"type": "text", "content": text}]}]);
    for (name, value, provenance) in [
        ("order_id", "ORD-5531", Provenance::Altered),
        ("to", "jon_w@mail.invalid", Provenance::Altered),
        ("order_id", "RD-55310", Provenance::Altered),
        ("order_id", "55310", Provenance::Prompt),
        ("order", "ORD-53510", Provenance::Altered),
        ("order", "ORD-55310", Provenance::Unknown),
        ("full_name", "John Whitlock", Provenance::Altered),
        ("street", "41 Mill Lane", Provenance::Altered),
        ("street", "14 MILL LANE", Provenance::Unknown),
        ("file_name", "receipt", Provenance::Unknown),
        ("to", "sales@shop.invalid", Provenance::NotInPrompt),
    ] {
        let sent = requested(&mut bench(""), input.clone(), json!({name: value}));
        assert_eq!(sent.parameters[0].provenance, provenance, "{value}");
    }
}

#[test]
fn an_input_of_only_the_newest_results_does_not_show_that_an_id_is_from_nowhere() {
    let input = json!([{"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "done"}]}]);
    let sent = requested(&mut bench(""), input, json!({"order_id": "ORD-55310"}));
    assert_eq!(sent.parameters[0].provenance, Provenance::Unknown);
}

#[test]
fn a_result_compares_equal_in_any_wrapper() {
    let mut bench = bench("");
    let mut hash = |result: Json| bench.execute(json!({}), result).result.hash.unwrap();
    let (value, text) = (json!({"state": "queued", "place": 3}), r#"{"state": "queued", "place": 3}"#);
    let plain = hash(value.clone());
    assert_eq!(hash(json!(value.to_string())), plain);
    assert_eq!(hash(json!({"content": [{"type": "text", "text": value.to_string()}]})), plain);
    assert_eq!(hash(json!({"content": [{"type": "text", "text": text}]})), hash(json!(text)));
    assert_ne!(hash(json!({"state": "queued", "place": 2})), plain);
}

#[test]
fn a_failure_keeps_its_template_and_the_kinds_of_credential_in_it() {
    let result = bench("").execute(json!({}), json!("Error: cannot reach smtp://ann:tiger-lily@mail.invalid")).result;
    let failure = result.failure.unwrap();
    assert!(failure.template.unwrap().ends_with("cannot reach <url>"));
    assert_eq!(
        [result.secrets, failure.secrets],
        [[Redacted::literal("url_password")], [Redacted::literal("url_password")]]
    );
}

#[test]
fn a_result_is_checked_against_the_output_schema_where_it_is_structured() {
    let output = json!({"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]});
    let supplied = json!([{"name": "refund", "inputSchema": {"type": "object"}, "outputSchema": output}]);
    let mut bench = Bench::start("", Catalog::default(), Some(supplied)).unwrap();
    let mut rules =
        |result| Vec::from_iter(bench.execute(json!({}), result).result.violations.iter().map(|it| it.rule));
    assert_eq!(rules(json!({"content": [], "structuredContent": {"total": "4"}})), [Rule::Type]);
    assert_eq!(rules(json!(r#"{"sum": 4}"#)), [Rule::Required]);
    for result in [json!({"total": 4}), json!("The total is 4."), json!({"error": "no such order"})] {
        assert_eq!(rules(result), []);
    }
}

#[test]
fn a_supplied_output_schema_holds_beside_a_models_tool_list_and_with_no_required_field() {
    let output = json!({"type": "object", "properties": {"total": {"type": "number"}}});
    let supplied = json!([{"name": "refund", "inputSchema": {"type": "object"}, "outputSchema": output}]);
    let mut bench = Bench::start("", Catalog::default(), Some(supplied)).unwrap();
    bench.span(offering(tools(json!({"amount": {"type": "integer"}}))));
    let violations = bench.execute(json!({}), json!(r#"{"total": "four"}"#)).result.violations;
    assert_eq!(Vec::from_iter(violations.iter().map(|it| it.rule)), [Rule::Type]);
}

#[test]
fn plausibility_rules_judge_arguments_and_results() {
    let mut bench = bench(
        "plausibility = [
            { name = 'positive', tool = 'ref*', parameter = 'amount', min = 1 },
            { name = 'elsewhere', tool = 'other', parameter = 'amount', min = 1000 },
            { name = 'currency', result = 'lines[].currency', one_of = ['EUR', 'USD'] },
        ]",
    );
    let wrong =
        bench.execute(json!({"amount": -400}), json!(r#"{"lines": [{"currency": "EUR"}, {"currency": "XXX"}]}"#));
    assert_eq!(json!(wrong.arguments.implausible), json!([{"rule": "positive", "parameter": "amount"}]));
    assert_eq!(json!(wrong.result.implausible), json!([{"rule": "currency", "parameter": "lines[].currency"}]));
    let right = bench.execute(json!({"amount": 400}), json!({"lines": [{"currency": null}]}));
    assert!(right.arguments.implausible.is_empty() && right.result.implausible.is_empty());
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_the_reason() {
    for (rule, reason) in [
        ("parameter = 'a', min = 1", "needs a `name`"),
        ("name = 'n', min = 1", "either `parameter` or `result`"),
        ("name = 'n', parameter = 'a'", "needs `min`"),
        ("name = 'n', parameter = 'a', min = 2, max = 1", "above its upper bound"),
        ("name = 'n', parameter = 'a', pattern = '('", "`pattern`"),
    ] {
        let error = Bench::start(&format!("plausibility = [{{ {rule} }}]"), Catalog::default(), None).err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn what_is_remembered_is_what_a_new_collector_would_find() {
    let long = |end: &str| format!("{} {end}", "The parcel is on its way.".repeat(20));
    let results = ["Error: order 7 not found".into(), "Error: timed out".into(), long("Soon."), long("Late.")];
    let turn = |(result, kind): (&String, &str)| {
        let mut chat = offering(tools(json!({"amount": {"type": kind}})));
        let reply = json!({"type": "tool_call_response", "id": "1", "response": result});
        let call = json!({"type": "tool_call", "name": "refund", "arguments": {"amount": 4}});
        chat["gen_ai.input.messages"] = json!([{"role": "tool", "parts": [reply]}]);
        chat["gen_ai.output.messages"] = json!([{"role": "assistant", "parts": [call]}]);
        (SPAN, chat)
    };
    let records = Vec::from_iter(itertools::iproduct!(&results, ["integer", "string", "boolean"]).map(turn));
    let alone = Vec::from_iter(records.iter().map(|(_, chat)| Bench::new("").span(chat.clone()).facts));
    let mut warm = Bench::new("");
    for _ in 0..2 {
        assert_eq!(Vec::from_iter(warm.store(&records).into_iter().map(|row| row.facts)), alone);
    }
}

#[test]
fn a_failed_span_that_gives_no_reason_is_classed_by_its_result() {
    let attributes = tool_span(json!({}), json!("A table seats at most 8 guests."));
    let failure =
        |span| bench("").store(&[(span, attributes.clone())]).remove(0).facts.execution.unwrap().result.failure;
    let failed = Record { status: Status::Error, ..SPAN };
    assert_eq!(failure(failed).unwrap().class, ErrorClass::BusinessRule);
    assert_eq!(failure(SPAN), None);
}
