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
fn a_later_label_replaces_an_earlier_one_whole() {
    let scratch = with_runs("");
    label(&scratch, "run_id,task_id,success,expected_tools\nticket-4711,,yes,get_order\n,late-parcel,yes");
    let later = "run_id,task_id,success\nticket-4711,,yes\n,late-parcel,no\nticket-4711,,no";
    let said = notes(piped(&scratch, &["label", "-"], later.as_bytes()), 0);
    assert_eq!(said, "Stored 2 labels; 1 row replaced by a later one.\n");
    assert_eq!(successes(&scratch), json!([null, false, false]));
    assert_eq!(scratch.json(&["report"])["selection_accuracy"]["total"], 0);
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
    let sheet =
        format!("run_id,task_id,expected_tools\nticket-4171,,refund_ordr\n,late-parcels,none\n{:032x},,none", 2);
    let expected = format!(
        "line 2: no run has the run_id `ticket-4171`; did you mean `ticket-4711`?
line 3: no run has the task_id `late-parcels`; did you mean `late-parcel`?
line 4: no run has the run_id `{:032x}`; that is a trace of the run `ticket-4711`
Kept 3 labels for runs that may still arrive.
line 2: the tool `refund_ordr` was never called or offered; did you mean `refund_order`?
Stored 3 labels.\n",
        2
    );
    assert_eq!(label(&with_runs(""), &sheet), expected);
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
