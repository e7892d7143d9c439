//! `callgauge label`. The spellings of a label file are tested beside its parser.

use serde_json::{Value, json};

use crate::import::{notes, piped};
use crate::support::Scratch;
use crate::support::otlp::{agent, json_lines, tool};

/// A spreadsheet would read this as the number 1.
const NUMERIC: &str = "00000000000000000000000000000001";

/// Three runs: one named by its trace, one by itself, and one that attempts a task.
fn import_runs(scratch: &Scratch, settings: &str) {
    let run = |trace, name, attributes| tool(trace, name).trace(trace).under(0).with(attributes);
    let runs = json_lines(&[
        run(1, "get_order", json!({})),
        run(2, "refund_order", json!({"callgauge.run.id": "ticket-4711"})),
        run(3, "get_order", json!({"callgauge.run.id": "-trial", "callgauge.task.id": "late-parcel"})),
    ]);
    scratch.write("settings.toml", settings);
    scratch.run(&["import", "--config", "settings.toml", &scratch.write("runs.json", runs)]);
}

fn with_runs(settings: &str) -> Scratch {
    let scratch = Scratch::new();
    import_runs(&scratch, settings);
    scratch
}

fn label(scratch: &Scratch, text: &str) -> String {
    scratch.write("labels", text);
    notes(scratch.output(&["label", "--config", "settings.toml", "labels"]), 0)
}

fn template(scratch: &Scratch, options: &[&str]) -> String {
    scratch.run(&[&["label", "--config", "settings.toml", "--template"], options].concat())
}

/// Sets the column `success` of every row.
fn filled(template: &str) -> String {
    template.replace(",,,,,,,", ",,yes,,,,,")
}

fn successes(scratch: &Scratch) -> Value {
    scratch.sql("SELECT success FROM runs ORDER BY time").iter().map(|run| run["success"].clone()).collect()
}

#[test]
fn labels_of_traces_runs_and_tasks_reach_the_numbers() {
    let scratch = with_runs("");
    let sheet = format!(
        "run_id;task_id;success;expected_tools\n{NUMERIC};;yes;get_order\nticket-4711;;no;get_order\n;late-parcel;yes"
    );
    assert_eq!(label(&scratch, &sheet), "Stored 3 labels.\n");
    assert_eq!(successes(&scratch), json!([true, false, true]));
    let selection = &scratch.json(&["report"])["selection_accuracy"];
    assert_eq!([&selection["hits"], &selection["total"]], [1, 2]);
}

#[test]
fn a_later_label_changes_only_the_fields_that_it_gives_and_a_null_clears_one() {
    let scratch = with_runs("");
    let chosen = || scratch.json(&["report"])["selection_accuracy"]["total"].clone();
    label(&scratch, "run_id,task_id,success,expected_tools\nticket-4711,,yes,get_order\n,late-parcel,yes,get_order");
    let later = "run_id,task_id,success,expected_tools\nticket-4711,,yes,\n,late-parcel,no,\nticket-4711,,no,";
    assert_eq!(notes(piped(&scratch, &["label", "-"], later.as_bytes()), 0), "Stored 3 labels.\n");
    assert_eq!((successes(&scratch), chosen()), (json!([null, false, false]), json!(2)));

    label(
        &scratch,
        r#"[{"run_id": "ticket-4711", "success": null}, {"task_id": "late-parcel", "expected_tools": null}]"#,
    );
    assert_eq!((successes(&scratch), chosen()), (json!([null, null, false]), json!(1)));
    label(&scratch, "run_id,task_id,success,expected_tools\nticket-4711,,,null\n,late-parcel,null,");
    assert_eq!(scratch.sql("SELECT run_id FROM runs WHERE labelled"), [] as [Value; 0]);
}

#[test]
fn a_label_follows_its_run_when_a_late_span_renames_it() {
    const SESSION: &str = "5f0c1c0e-6f0b-4a52-9d6e-3c1f6a7b8c9d";
    let call = |trace, id| tool(id, "find").trace(trace).with(json!({"session.id": SESSION}));
    let root = |trace, attributes| agent(1, "shop").trace(trace).with(attributes);
    let named = |id: &str| json!({"callgauge.run.id": id});
    let tomorrow = call(1, 2).during(90_000.0, 90_001.0);
    let cases = [
        (vec![tool(2, "find")], root(1, named("ticket-1"))),
        (vec![call(1, 2)], call(2, 3)),
        (vec![call(1, 2), call(1, 3)], root(1, json!({}))),
        (vec![call(1, 2), call(1, 3)], root(1, named("ticket-1"))),
        (vec![tomorrow.clone(), tomorrow.trace(3)], call(2, 2)),
    ];
    for (early, late) in cases {
        let scratch = Scratch::holding(&early);
        let latest = || scratch.sql("SELECT run_id, success FROM runs ORDER BY time DESC").remove(0);
        let before = latest()["run_id"].clone();
        scratch.write("settings.toml", "");
        assert_eq!(label(&scratch, &json!({"run_id": before, "success": false}).to_string()), "Stored 1 label.\n");
        scratch.run(&["import", &scratch.write("late.json", json_lines(&[late]))]);
        assert_eq!((latest()["run_id"] == before, &latest()["success"]), (false, &json!(false)), "{before}");
        assert_eq!(scratch.sql("SELECT run_id FROM runs WHERE labelled").len(), 1);

        let later = json!({"run_id": latest()["run_id"], "success": true});
        assert_eq!(label(&scratch, &later.to_string()), "Stored 1 label.\n");
        assert_eq!(latest()["success"], true);
    }
}

#[test]
fn the_id_of_its_trace_labels_a_run_that_has_another_name() {
    let scratch = with_runs("");
    assert_eq!(label(&scratch, &format!("run_id,success\nticket-4711,yes\n{:032x},no", 2)), "Stored 2 labels.\n");
    assert_eq!(successes(&scratch), json!([null, false, null]));
}

#[test]
fn a_label_waits_for_its_run_and_is_no_run_itself() {
    let scratch = Scratch::new();
    scratch.write("settings.toml", "");
    let said = label(&scratch, &format!("run_id,task_id,success\n{NUMERIC},,1\nticket-4711,,0\n,late-parcel,1"));
    assert!(said.contains("Kept 3 labels"), "{said}");
    assert_eq!(successes(&scratch), json!([]));
    import_runs(&scratch, "");
    assert_eq!(successes(&scratch), json!([true, false, true]));
}

#[test]
fn what_matches_nothing_is_reported_with_the_nearest_match() {
    let sheet = "run_id,task_id,expected_tools\nticket-4171,,refund_ordr\n,late-parcels,none";
    let expected = "line 2: no run has the run_id `ticket-4171`; did you mean `ticket-4711`?
line 3: no run has the task_id `late-parcels`; did you mean `late-parcel`?
Kept 2 labels for runs that may still arrive.
line 2: the tool `refund_ordr` was never called or offered; did you mean `refund_order`?
Stored 2 labels.\n";
    assert_eq!(label(&with_runs(""), sheet), expected);
}

#[test]
fn a_tool_typed_in_another_letter_case_is_that_tool() {
    let scratch = with_runs("");
    let said = label(&scratch, "run_id,expected_tools\nticket-4711,Refund_order");
    assert_eq!(said, "Read the tool `Refund_order` as `refund_order`.\nStored 1 label.\n");
    assert_eq!(scratch.json(&["report"])["selection_accuracy"]["hits"], 1);
}

#[test]
fn a_file_with_a_fault_stores_nothing() {
    let scratch = with_runs("");
    let said = scratch.refuse(&["label", &scratch.write("a.csv", "run_id,success\nticket-4711,yes\n-trial,perhaps")]);
    assert!(said.contains("line 3: success must be true or false"), "{said}");
    let said = scratch.refuse(&["label", &scratch.write("b.csv", "run_id,verdict\nticket-4711,yes")]);
    assert!(said.contains("no field of a label: verdict"), "{said}");
    assert_eq!(successes(&scratch), json!([null, null, null]));
}

#[test]
fn a_file_of_several_chunks_is_stored_whole_or_not_at_all_and_its_last_line_wins() {
    let scratch = with_runs("");
    let early: String = (0..21_000).map(|number| format!("{:032x},yes\n", u128::MAX / 7 - number)).collect();
    let sheet = format!("run_id,success\nticket-4711,yes\n{NUMERIC},yes\n{early}ticket-4711,no\n");
    let said = notes(piped(&scratch, &["label", "-"], format!("{sheet}last,perhaps").as_bytes()), 2);
    assert!(said.contains("line 21005: success must be"), "{said}");
    assert_eq!(successes(&scratch), json!([null, null, null]));

    let said = notes(piped(&scratch, &["label", "-"], sheet.as_bytes()), 0);
    assert!(said.ends_with("Kept 21,000 labels for runs that may still arrive.\nStored 21,003 labels.\n"), "{said}");
    assert_eq!(successes(&scratch), json!([true, false, null]));
}

#[test]
fn a_task_that_the_same_file_gives_to_a_run_is_no_miss() {
    let scratch = with_runs("");
    assert_eq!(label(&scratch, "run_id,task_id,success\n,refund,yes\nticket-4711,refund,"), "Stored 2 labels.\n");
    assert_eq!(successes(&scratch), json!([null, true, null]));
}

#[test]
fn a_template_holds_no_label_until_it_is_filled_in() {
    let scratch = with_runs("trace_url = 'https://traces.example/{trace_id}'");
    let sheet = template(&scratch, &[]);
    let first = format!("'{NUMERIC},,,,,,,,2026-09-21 14:13:21,shop,,,get_order,0,https://traces.example/{NUMERIC},");
    assert_eq!(sheet.lines().nth(1), Some(&*first));
    assert!(sheet.lines().nth(3).unwrap().starts_with("'-trial,"));
    assert_eq!(label(&scratch, &sheet), "Stored 0 labels; 3 rows left blank.\n");
    assert_eq!(label(&scratch, &filled(&sheet)), "Stored 3 labels.\n");
    assert_eq!(successes(&scratch), json!([true, true, true]));
}

#[test]
fn a_sample_is_drawn_from_the_filtered_runs_and_marked() {
    let scratch = with_runs("");
    let marked = |sheet: String| sheet.lines().skip(1).map(|row| row.contains(",yes,")).collect::<Vec<_>>();
    assert_eq!(marked(template(&scratch, &["--sample", "2"])), [true, true]);
    assert_eq!(marked(template(&scratch, &["--sample", "9", "--tool", "refund_order"])), [true]);
    assert_eq!(marked(template(&scratch, &["--sample", "1", "--where", "failures = 0"])), [false]);
}

#[test]
fn hashed_ids_are_labelled_as_sent_or_as_shown() {
    let scratch = with_runs("privacy.hash_ids = true");
    let sheet = template(&scratch, &[]);
    assert!(!sheet.contains("ticket"));
    assert_eq!(label(&scratch, &filled(&sheet)), "Stored 3 labels.\n");
    assert_eq!(label(&scratch, "run_id,success\nticket-4711,no"), "Stored 1 label.\n");
    assert_eq!(successes(&scratch), json!([true, false, true]));
}

#[test]
fn each_run_of_a_conversation_takes_its_own_label() {
    for privacy in ["", "privacy.hash_ids = true"] {
        let scratch = Scratch::new();
        let turn = |trace, second| {
            agent(1, "helpdesk")
                .trace(trace)
                .during(second, second + 1.0)
                .with(json!({"gen_ai.conversation.id": "chat"}))
        };
        scratch.write("settings.toml", format!("runs.by_conversation = ['shop']\n{privacy}"));
        scratch.write("runs.json", json_lines(&[turn(1, 0.0), turn(2, 90_000.0)]));
        scratch.run(&["import", "--config", "settings.toml", "runs.json"]);
        let sheet = template(&scratch, &[]).replace("~2,,", "~2,,no");
        assert_eq!(label(&scratch, &sheet), "Stored 1 label; 1 row left blank.\n");
        assert_eq!(successes(&scratch), json!([null, false]));
    }
}
