//! The commands that write, with and without `--team`.

use serde_json::json;

use super::{Teams, run};
use crate::support::otlp::json_lines;

#[test]
fn what_is_imported_or_labelled_goes_to_one_store() {
    let teams = Teams::filled();
    let file = teams.0.write("more.jsonl", json_lines(&run(2, "look_up", 1)));
    teams.run(&["import", &file]);
    assert!(teams.refuse(&["import", &file, "--team", "payments,search"]).contains("one team at a time"));
    assert_eq!(teams.runs(), ",1,1 ,2,1 payments,1,2 search,1,3");

    let label = |success| teams.0.write("labels.jsonl", json!({"run_id": "1", "success": success}).to_string());
    teams.run(&["label", &label(true), "--team", "payments"]);
    teams.run(&["label", &label(false)]);
    let verdicts = teams.rows("SELECT team, success FROM runs WHERE run_id = '1' ORDER BY 1 NULLS FIRST", &[]);
    assert_eq!(verdicts, ",false payments,true search,");
    let sheet = teams.run(&["label", "--template", "--team", "search"]);
    assert!(sheet.contains("find_zebra") && !sheet.contains("walrus"), "{sheet}");
}

#[test]
fn forget_keeps_to_the_named_team_and_else_reaches_every_team() {
    let teams = Teams::filled();
    teams.import("search", &run(2, "find_zebra", 1));
    teams.run(&["forget", "1", "--team", "payments"]);
    assert!(teams.refuse(&["forget", "2", "--team", "payments"]).contains("no stored run"));
    assert_eq!(teams.runs(), ",1,1 search,1,3 search,2,1");
    assert!(teams.run(&["forget", "2"]).contains("Team search: Erased 1 run"));
    teams.import("payments", &run(3, "charge_walrus", 1));
    teams.run(&["forget", "--user", "ann"]);
    assert_eq!(teams.runs(), "");
}

#[test]
fn a_team_has_its_own_retention_or_else_that_of_the_store() {
    let teams = Teams::filled();
    teams.configure("[store]\nretention = '1d'\n[teams.payments]\nretention = '5000w'\n[teams.search]");
    teams.run(&["compact", "--team", "-"]);
    assert_eq!(teams.runs(), "payments,1,2 search,1,3");
    teams.run(&["compact"]);
    assert_eq!(teams.runs(), "payments,1,2");
}

#[test]
fn each_team_has_its_own_key_even_from_one_variable() {
    let teams = Teams::filled();
    assert_eq!(teams.rows("SELECT count(DISTINCT principal) FROM runs", &[]), "3");
    let of_ann = "SELECT calls FROM runs WHERE principal = hash_of('ann')";
    assert!(teams.refuse(&["sql", of_ann]).contains("--team"));
    assert_eq!(teams.rows(of_ann, &["--team", "search"]), "3");

    let with_keys = |keys: &[(&str, &str)], arguments: &[&str]| {
        teams.command().envs(keys.iter().copied()).args(arguments).output().unwrap().status.success()
    };
    let (old, own) = (("CALLGAUGE_OLD_HASH_KEY", "a key for tests only"), ("CALLGAUGE_HASH_KEY_SEARCH", "its own"));
    assert!(with_keys(&[old, own], &["rotate-key", "--team", "search"]));
    let import = |keys: &[(&str, &str)], team| with_keys(keys, &["import", "records.jsonl", "--team", team]);
    assert!(!import(&[], "search") && import(&[own], "search") && import(&[own], "payments"));

    let new = ("CALLGAUGE_HASH_KEY", "a new key for all");
    assert!(with_keys(&[old, ("CALLGAUGE_OLD_HASH_KEY_SEARCH", own.1), new], &["rotate-key"]));
    assert!(with_keys(&[new], &["forget", "--user", "ann"]));
    assert_eq!(teams.runs(), "");
}

#[test]
fn a_run_is_recorded_in_its_team() {
    let teams = Teams::new();
    teams.run(&["run", "--team", "search", "--exit-is-verdict", "--", "/bin/sh", "-c", ":"]);
    assert_eq!(teams.rows("SELECT team, success FROM runs", &[]), "search,true");
    let collector = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", collector.local_addr().unwrap());
    let exporting = ["run", "--team", "search", "--export", &url, "--", "/bin/sh", "-c", ":"];
    assert!(teams.refuse(&exporting).contains("CALLGAUGE_INGEST_TOKEN_SEARCH"));
}
