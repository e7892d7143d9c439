use callgauge_model::{AnchorKind, Source};

use super::*;

const LOG: Record = Record { source: Source::Log, trace_id: &[], span_id: &[], name: "", ..SPAN };

fn tool_event() -> Json {
    json!({"event.name": "gemini_cli.tool_call", "function_name": "ls", "duration_ms": 250, "session.id": "s-1"})
}

#[test]
fn every_record_is_kept_or_counted() {
    let reading = Bench::new("").read(&[
        (Record { trace_id: &[0; 16], ..SPAN }, json!({})),
        (Record { span_id: &[1], ..SPAN }, json!({})),
        (LOG, json!({"note": "the server started"})),
        (Record { trace_id: SPAN.trace_id, ..LOG }, json!({})),
        (SPAN, json!({})),
    ]);
    assert_eq!(reading.refused, [("bad_span_id", 1), ("bad_trace_id", 1)].into());
    assert_eq!(reading.ignored, [("unrelated_log", 1)].into());
    assert_eq!(reading.batch.evidence.len(), 2);
}

#[test]
fn a_log_record_keeps_its_identity_when_it_is_observed_again() {
    let (later, other) = (Record { end: ARRIVAL, ..LOG }, Record { start: ARRIVAL, ..LOG });
    let rows = [LOG, later, other].map(|log| Bench::new("").store(&[(log, tool_event())]).remove(0));
    assert_eq!(rows[0], rows[1]);
    assert!(rows[0].span_id != rows[2].span_id && rows[0].trace_id != rows[2].trace_id && rows[0].facts.untraced);
    assert_eq!((rows[0].end, rows[0].start.millis_until(rows[0].end)), (LOG.start, Some(250.0)));
}

#[test]
fn equal_log_events_are_told_apart_by_their_order_or_their_observed_time() {
    let ids = |logs: &[Record]| {
        let rows = Bench::new("").store(&Vec::from_iter(logs.iter().map(|log| (*log, tool_event()))));
        Vec::from_iter(rows.iter().map(|row| row.span_id))
    };
    let twice = ids(&[LOG, LOG]);
    assert!(twice[0] != twice[1] && twice == ids(&[LOG, LOG]));
    let observed_at = |end| ids(&[Record { start: Time(0), end, ..LOG }]);
    assert!(observed_at(ARRIVAL) != observed_at(LOG.end) && observed_at(ARRIVAL) == observed_at(ARRIVAL));
}

#[test]
fn a_span_with_a_time_missing_lies_near_its_run_and_has_no_duration() {
    let row = Bench::new("").store(&[(Record { start: Time(0), ..SPAN }, json!({}))]).remove(0);
    assert_eq!((row.start, row.start.millis_until(row.end)), (SPAN.end, None));
}

#[test]
fn the_first_anchor_that_applies_is_taken() {
    let anchor = |config: &str, record: Record, attributes: Json| {
        let anchor = Bench::new(config).store(&[(record, attributes)]).remove(0).anchor;
        (anchor.kind, anchor.id.unwrap_or_default().to_string())
    };
    let chat = json!({"gen_ai.operation.name": "chat", "gen_ai.conversation.id": "c-1", "session.id": "s-1"});
    let hashed = |id| Bench::new("").collector.privacy().hashed(id).to_string();
    let grouped = "runs = { by_conversation = ['sh*'], idle_minutes = 5 }";
    let named = json!({"callgauge.run.id": "r-1", "gen_ai.conversation.id": "c-1"});
    assert_eq!(anchor(grouped, SPAN, named), (AnchorKind::Run, "r-1".into()));
    assert_eq!(anchor(grouped, SPAN, chat.clone()), (AnchorKind::Conversation, hashed("c-1")));
    let inner = Record { parent_span_id: &[7; 8], ..SPAN };
    assert_eq!(anchor("runs.by_conversation = ['other']", inner, chat.clone()), (AnchorKind::Trace, "".into()));
    assert_eq!(anchor("", SPAN, chat), (AnchorKind::Session, hashed("c-1")));
    assert_eq!(anchor("", LOG, tool_event()), (AnchorKind::Session, hashed("s-1")));
    assert_eq!(anchor("", SPAN, json!({})), (AnchorKind::Nothing, "".into()));
    assert_eq!(Bench::new(grouped).span(json!({})).origin.conversation_gap, Some(300));
}

#[test]
fn the_trace_state_gives_the_sampling_weight() {
    let states = ["a=b, ot=rv:1;th:c", "ot=th:8", "ot=p:3", "ot=th:0", "ot=th:zz", "root=th:8", ""];
    assert_eq!(states.map(identity::sampling_weight), [Some(4.0), Some(2.0), Some(8.0), None, None, None, None]);
}

#[test]
fn evaluations_are_renamed_and_judged_only_where_the_meaning_is_plain() {
    let judged = |config: &str, score: f64, label: &str| {
        let attributes = json!({"gen_ai.evaluation.name": "goal", "gen_ai.evaluation.score.value": score,
            "gen_ai.evaluation.score.label": label});
        let log = Record { name: "gen_ai.evaluation.result", trace_id: SPAN.trace_id, ..LOG };
        let evaluation = Bench::new(config).store(&[(log, attributes)]).remove(0).facts.evaluations.remove(0);
        (evaluation.name.to_string(), evaluation.passed)
    };
    assert_eq!(judged("", 1.0, ""), ("goal".into(), Some(true)));
    assert_eq!(judged("", 1.0, "Fail").1, Some(false));
    assert_eq!(judged("", 0.7, "relevant").1, None);
    let mapped = "evaluators = { task_success = ['goal'], pass_score = 0.6 }";
    assert_eq!(judged(mapped, 0.7, ""), ("task_success".into(), Some(true)));
}

#[test]
fn a_broken_parent_id_and_attributes_beyond_the_limit_count_as_dropped() {
    assert_eq!(Bench::new("").store(&[(Record { parent_span_id: &[1], ..SPAN }, json!({}))])[0].facts.dropped, 1);
    let facts = Bench::new("").span(Json::from_iter((0..130).map(|at| (format!("extra.{at}"), at)))).facts;
    assert_eq!((facts.attributes.len(), facts.dropped), (128, 2));
}
