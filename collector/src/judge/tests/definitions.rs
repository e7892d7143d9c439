use super::*;

const OTHER_TRACE: Record = Record { trace_id: &[7; 16], ..SPAN };

fn amount_is(kind: &str) -> Json {
    tools(json!({"amount": {"type": kind}}))
}

fn call() -> Json {
    tool_span(json!({"amount": 4}), Json::Null)
}

/// Whether `{"amount": 4}` passed each check.
fn verdicts(row: &Evidence) -> Vec<bool> {
    row.facts.execution.iter().flat_map(|it| &it.arguments.checks).map(|check| check.violations.is_empty()).collect()
}

#[test]
fn a_traces_own_definition_is_preferred_wherever_it_lies_in_the_request() {
    let records =
        [(SPAN, call()), (SPAN, offering(amount_is("integer"))), (OTHER_TRACE, offering(amount_is("string")))];
    assert_eq!(verdicts(&Bench::new("").store(&records)[0]), [true]);
}

#[test]
fn otherwise_each_of_the_services_recent_schemas_gives_a_verdict() {
    let mut bench = Bench::new("");
    for kind in ["number", "boolean", "null", "string", "integer", "string"] {
        bench.span(offering(amount_is(kind)));
    }
    assert_eq!(verdicts(&bench.span(call())), [false, true, false, false]);
    bench.resource = json!({"service.name": "shop", "service.version": "2"});
    assert_eq!(verdicts(&bench.span(call())), [true; 0]);
}

#[test]
fn a_list_without_schemas_hides_none() {
    let mut bench = Bench::new("");
    bench.span(offering(amount_is("string")));
    let rows =
        bench.store(&[(SPAN, offering(json!([{"name": "refund", "description": "Pays back."}]))), (SPAN, call())]);
    assert_eq!(verdicts(&rows[1]), [false]);
}

#[test]
fn definitions_are_learnt_ahead_and_still_stored_with_their_own_record() {
    let (mut bench, arena) = (Bench::new(""), Bump::new());
    let later = [(SPAN, offering(amount_is("string")))];
    bench.collector.learn(&bench.request(&later, &arena), &arena);
    assert_eq!(verdicts(&bench.span(call())), [false]);
    bench.store(&later);
    assert_eq!((bench.catalog.definitions.len(), bench.catalog.usage.len()), (1, 1));
}

#[test]
fn a_verdict_never_names_a_definition_that_was_not_stored() {
    let mut bench = Bench::new("");
    let lost = bench.read(&[(SPAN, offering(amount_is("string")))]);
    assert!(!lost.batch.entries.is_empty());
    let check = bench.execute(json!({"amount": 4}), Json::Null).arguments.checks.remove(0);
    assert!(bench.catalog.definitions.contains_key(&check.definition));
}

#[test]
fn entries_go_out_until_they_are_stored_and_again_once_the_store_may_have_lost_them() {
    let mut bench = Bench::new("");
    let records = [(SPAN, offering(amount_is("string"))), (OTHER_TRACE, offering(amount_is("string")))];
    let entries = |bench: &Bench, arrival| {
        let arena = Bump::new();
        bench.collector.read(&bench.request(&records, &arena), &arena, arrival).batch.entries.len()
    };
    assert_eq!([entries(&bench, ARRIVAL), entries(&bench, ARRIVAL)], [3, 3]);
    bench.store(&records);
    assert_eq!(entries(&bench, ARRIVAL), 0);
    assert_eq!(entries(&bench, Time::now().plus(callgauge_store::ENTRY_LEASE)), 3);
    bench.collector.remember(&bench.catalog, Time(i64::MAX));
    assert_eq!(entries(&bench, ARRIVAL), 0);
    bench.collector.remember(&Catalog::default(), Time(i64::MAX));
    assert_eq!(entries(&bench, ARRIVAL), 3);
}

#[test]
fn a_pruned_definition_judges_no_more_calls() {
    let mut bench = Bench::new("");
    bench.span(offering(amount_is("string")));
    // This catalogue was read before the definition was stored.
    bench.collector.remember(&Catalog::default(), ARRIVAL);
    assert_eq!(verdicts(&bench.span(call())), [false]);
    bench.collector.remember(&Catalog::default(), Time(i64::MAX));
    assert!(verdicts(&bench.span(call())).is_empty());
}

#[test]
fn an_earlier_record_moves_the_first_use_back() {
    let mut bench = Bench::new("");
    for start in [Time(300), Time(100), Time(200)] {
        bench.store(&[(Record { start, ..SPAN }, offering(amount_is("string")))]);
    }
    assert_eq!(Vec::from_iter(bench.catalog.usage.values().map(|seen| seen.first_seen)), [Time(100)]);
}

#[test]
fn definitions_outlast_a_restart_but_an_altered_one_judges_nothing() {
    let listed = || offering(tools(json!({"amount": {"enum": [5]}})));
    for (config, after_restart) in [("", vec![false]), ("privacy.drop_listed_values = true", vec![])] {
        let mut first = Bench::new(config);
        first.span(listed());
        assert_eq!(verdicts(&first.span(call())), [false]);
        let mut second = Bench::start(config, first.catalog, None).unwrap();
        assert_eq!(verdicts(&second.span(call())), after_restart);
        second.span(listed());
        assert_eq!(verdicts(&second.span(call())), [false]);
    }
}

#[test]
fn the_users_catalogue_applies_where_traces_give_no_schema_and_does_not_outlast_its_file() {
    let mut bench = Bench::start("", Catalog::default(), Some(amount_is("string"))).unwrap();
    assert_eq!(verdicts(&bench.span(call())), [false]);
    let mut bench = Bench::start("", bench.catalog, Some(amount_is("number"))).unwrap();
    assert_eq!(verdicts(&bench.span(call())), [true]);
    bench.span(offering(amount_is("null")));
    assert_eq!(verdicts(&bench.span(call())), [false]);
}

#[test]
fn a_tool_is_uncatalogued_unless_the_user_or_the_traces_list_it() {
    let mut bench = Bench::start("", Catalog::default(), Some(json!(["search"]))).unwrap();
    assert!(bench.execute(json!({}), Json::Null).arguments.uncatalogued);
    bench.span(offering(json!(["refund"])));
    assert!(!bench.execute(json!({}), Json::Null).arguments.uncatalogued);
    assert!(!Bench::new("").execute(json!({}), Json::Null).arguments.uncatalogued);
}

#[test]
fn two_tools_of_one_name_and_different_schemas_check_nothing() {
    let both = json!([amount_is("string"), amount_is("integer")]);
    let row = Bench::start("", Catalog::default(), Some(both)).unwrap().span(call());
    assert!(verdicts(&row).is_empty() && !row.facts.execution.unwrap().arguments.uncatalogued);
}

#[test]
fn a_tool_span_defines_its_tool_only_with_something_shaped_like_a_schema() {
    let stored = |parameters: Json| {
        let mut bench = Bench::new("");
        let row = bench.span(json!({"openinference.span.kind": "TOOL", "tool.name": "refund",
            "input.value": r#"{"amount": 4}"#, "tool.parameters": parameters.to_string()}));
        assert!(row.facts.offered.is_none() && bench.catalog.toolsets.is_empty());
        (verdicts(&row), bench.catalog.definitions.len())
    };
    assert_eq!(stored(amount_is("string")[0]["parameters"].clone()), (vec![false], 1));
    for values in [
        json!({"amount": 4, "description": "for Zuleika"}),
        json!({"type": "object", "properties": {"owner": "Zuleika"}}),
        json!({"type": "Feature", "properties": {"owner": {"title": "Zuleika"}}}),
        json!({"type": "object", "owner": "Zuleika", "properties": {}}),
    ] {
        assert_eq!(stored(values), (vec![], 0));
    }
}
