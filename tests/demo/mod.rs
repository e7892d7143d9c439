//! `callgauge demo`, and the example agent's traces as callgauge reads them.

use callgauge_sample_traces::bundle::{self, AFTER, BEFORE};
use serde_json::{Value, json};

use crate::serve::{Ask, Server};
use crate::support::Scratch;

const NUMBERS: [&str; 4] = ["argument_validity", "recovery", "selection_accuracy", "task_success"];

#[test]
fn all_four_numbers_are_clearly_better_after_the_advice() {
    let scratch = Scratch::new();
    let (before, after) = (scratch.json(&["demo"]), scratch.json(&["demo", "--version", AFTER]));
    for number in NUMBERS {
        let (high, low) = (before[number]["high"].as_f64().unwrap(), after[number]["low"].as_f64().unwrap());
        assert!(high < low, "{number}: {} and then {}", before[number], after[number]);
    }
}

#[test]
fn the_demo_touches_nothing_of_the_users_and_leaves_nothing_behind() {
    let scratch = Scratch::new();
    let temporary = scratch.path("temporary");
    std::fs::create_dir(&temporary).unwrap();
    let output = scratch.command().env_remove("CALLGAUGE_HASH_KEY").env("TMPDIR", &temporary).arg("demo").output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    let story = String::from_utf8_lossy(&output.stdout);
    assert!(["refund_order", " model_error", " tokens."].iter().all(|part| story.contains(part)), "{story}");
    assert!(!scratch.data().exists() && !scratch.path("home").exists());
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}

#[test]
fn the_served_demo_has_every_call_that_the_agent_made_within_the_last_week() {
    let scratch = Scratch::new();
    let server = Server::spawn(scratch.command().env("TMPDIR", scratch.path("")).args(["demo", "--serve"]));
    let (mut runs, mut calls, mut succeeded) = (0, 0, 0);
    for batch in bundle::plan().batches() {
        runs += batch.labels.len();
        calls += batch.calls;
        succeeded += batch.labels.iter().filter(|label| label.success).count();
    }
    let query = "SELECT count(*) AS runs, sum(calls) AS calls, count(*) FILTER (WHERE success) AS succeeded
                 FROM runs WHERE time BETWEEN now() - INTERVAL '7 days' AND now()";
    assert_eq!(server.sql(query).reply().json(), json!([{"runs": runs, "calls": calls, "succeeded": succeeded}]));

    let log = server.stop();
    let store = log.lines().find_map(|line| line.strip_prefix("Store ")).unwrap().trim();
    assert!(!std::path::Path::new(store).exists());
}

#[test]
fn the_demo_hashes_with_a_new_key_rather_than_the_users() {
    let scratch = Scratch::new();
    let least_hash = || -> Value {
        let server = Server::spawn(scratch.command().env("TMPDIR", scratch.path("")).args(["demo", "--serve"]));
        server.sql(&format!("SELECT min(arguments_hash) AS hash FROM calls WHERE version = '{BEFORE}'")).reply().json()
    };
    assert_ne!(least_hash(), least_hash());
}

#[test]
fn the_advice_names_the_faults_that_the_next_version_mends() {
    let scratch = Scratch::new();
    let findings = |version| {
        let report = scratch.json(&["demo", "--version", version]);
        let name =
            |finding: &Value| [&finding["pattern"], &finding["tool"]].map(|text| text.as_str().unwrap_or("")).join(" ");
        report["advice"]["findings"].as_array().unwrap().iter().map(name).collect::<Vec<_>>()
    };
    let before = findings(BEFORE);
    for fault in [
        "tighten-schema refund_order",
        "idempotency-keys refund_order",
        "name-empty-results get_order",
        "actionable-errors cancel_order",
        "distinguish-tools cancel_order",
        "finish-every-run ",
    ] {
        assert!(before.iter().any(|finding| finding == fault), "{fault} is not among {before:?}");
    }
    assert_eq!(findings(AFTER), [""; 0]);
}

#[test]
fn broken_settings_do_not_stop_the_demo() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[store");
    assert!(scratch.refuse(&["report", "--config", &config]).contains("line 1"));
    assert!(scratch.run(&["demo", "--config", &config]).contains("refund_order"));
}
