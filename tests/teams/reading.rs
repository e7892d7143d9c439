//! The command line reads all teams in one query, and never mixes two of them up.

use serde_json::json;

use super::{Teams, run};
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{agent, tool};

#[test]
fn equal_ids_in_two_teams_are_two_runs_in_every_table_and_number() {
    let teams = Teams::filled();
    assert_eq!(teams.runs(), ",1,1 payments,1,2 search,1,3");
    let joined = "SELECT runs.team, count(*) FROM runs JOIN calls USING (run_key) GROUP BY 1 ORDER BY 2";
    assert_eq!(teams.rows(joined, &[]), ",1 payments,2 search,3");
    assert_eq!(teams.rows("SELECT team, count(*) FROM spans GROUP BY 1 ORDER BY 2", &[]), ",2 payments,3 search,4");
    assert_eq!(teams.rows("SELECT team, count(*) FROM spans GROUP BY 1", &["--tool", "find_zebra"]), "search,4");
    assert_eq!(teams.rows("SELECT count(*) FROM calls WHERE team <> 'search' OR team IS NULL", &[]), "3");

    let totals = |options: &[&str]| {
        let report = teams.json(&[&["report"], options].concat());
        json!([report["runs"], report["calls"]])
    };
    assert_eq!(totals(&[]), json!([3, 6]));
    assert_eq!(totals(&["--tool", "charge_walrus,find_zebra"]), json!([2, 5]));
    assert_eq!(totals(&["--where", "calls = 3"]), json!([1, 3]));
    assert_eq!(totals(&["--team", "search"]), json!([1, 3]));
    assert_eq!(totals(&["--team", "payments,-"]), json!([2, 3]));
    assert!(teams.run(&["report", "--by", "team"]).contains("payments"));
}

#[test]
fn equal_task_ids_in_two_teams_are_two_tasks() {
    let teams = Teams::new();
    for (team, success) in [("payments", true), ("search", false)] {
        teams.import(team, &[run(1, "look_up", 1), run(2, "look_up", 1)].concat());
        let labels = json!(["1", "2"].map(|run| json!({"run_id": run, "task_id": "refund", "success": success})));
        teams.run(&["label", &teams.0.write("labels.json", labels.to_string()), "--team", team]);
    }
    let report = teams.json(&["report"]);
    assert_eq!([&report["pass_k"][0], &report["pass_k"][1]], [0.5, 0.5]);
}

#[test]
fn an_id_that_several_teams_have_needs_its_team() {
    let teams = Teams::filled();
    let refusal = teams.refuse(&["show", "1"]);
    assert!(refusal.contains("payments") && refusal.contains("search"), "{refusal}");
    for (team, calls) in [("-", 1), ("payments", 2), ("search", 3)] {
        assert_eq!(teams.json(&["show", "1", "--team", team])["calls"].as_array().unwrap().len(), calls);
    }
    teams.import("search", &run(2, "find_zebra", 1));
    assert_eq!(teams.json(&["show", "2"])["team"], "search");
}

#[test]
fn every_exported_table_has_the_team_only_where_there_are_teams() {
    let (teams, plain) = (Teams::filled(), Scratch::holding(&run(1, "look_up", 1)));
    teams.run(&["export", "out"]);
    for table in ["calls", "runs", "rejections", "signals", "tools", "spans"] {
        let file = std::fs::read(teams.0.path(&format!("out/{table}/part-0.parquet"))).unwrap();
        assert!(file.windows(5).any(|bytes| bytes == b"\x04team"), "{table}");
        teams.rows(&format!("SELECT team FROM {table}"), &["--team", "search"]);
        assert!(plain.refuse(&["sql", &format!("SELECT team FROM {table}")]).contains("no column `team`"));
    }
}

#[test]
fn a_team_that_is_not_configured_is_an_error() {
    let teams = Teams::filled();
    for command in [&["report"][..], &["import", "records.jsonl"], &["compact"], &["forget", "1"], &["serve"]] {
        assert!(teams.refuse(&[command, &["--team", "serch"]].concat()).contains("did you mean"), "{command:?}");
    }
    assert!(teams.refuse(&["import", "records.jsonl", "--team", "../x"]).contains("there is no team"));
    assert!(teams.0.refuse(&["demo", "--team", "search"]).contains("no teams"));

    teams.configure("[teams.payments]");
    for command in [&["report"][..], &["sql", "SELECT 1"], &["compact"], &["forget", "1"], &["rotate-key"], &["serve"]]
    {
        assert!(teams.refuse(command).contains("[teams.search]"), "{command:?}");
        assert!(teams.0.refuse(command).contains("[teams.payments]"), "{command:?}");
    }
    assert_eq!(teams.rows("SELECT count(*) FROM calls", &["--team", "payments"]), "2");

    for (settings, cause) in [
        ("[teams.'../up']", "cannot be a team's name"),
        ("[teams.Payments]", "cannot be a team's name"),
        ("[teams.a-b]\n[teams.a_b]", "share their tokens"),
        ("[teams.a]\nretention = '0d'", "above 0"),
    ] {
        teams.configure(settings);
        assert!(teams.refuse(&["report"]).contains(cause), "{settings}");
    }
}

#[test]
fn a_service_of_one_name_has_a_history_in_each_team() {
    let teams = Teams::new();
    let runs = |model, fails_from: u64| {
        let run = |trace| {
            let error = if trace >= fails_from || trace % 20 == 0 { "service unavailable" } else { "" };
            crate::api::run_of_model(trace, trace * 60, model, "Help.", &[("ship", error)])
        };
        Vec::from_iter((1..141).flat_map(run))
    };
    teams.import("payments", &runs("one-model", 101));
    teams.import("search", &runs("another-model", u64::MAX));

    let server = Server::spawn(teams.command().arg("serve"));
    let teams_in = |endpoint: &str| Vec::from_iter(server.rows(endpoint).iter().map(|row| row["team"].clone()));
    let regressions = server.rows("regressions");
    assert!(!regressions.is_empty() && regressions.iter().all(|row| row["team"] == "payments"), "{regressions:?}");
    assert_eq!(teams_in("changes"), [""; 0]);
    assert_eq!(teams_in("alerts?from=0"), ["payments", "search"]);
    assert_eq!(teams_in("summary?by=team&team=search"), ["search"]);
    server.get("/api/v1/summary?team=serch").reply().assert_refused(400, "did you mean");
    let checkups = teams.json(&["doctor"]);
    assert_eq!([0, 1].map(|at| &checkups["services"][at]["team"]), ["payments", "search"]);
}

#[test]
fn one_teams_clean_runs_do_not_resolve_anothers_finding() {
    let (teams, day) = (Teams::new(), 86_400.0);
    let runs = |numbers: std::ops::Range<u64>, start: f64, fails: bool| {
        let records = |number: u64| {
            let call = tool(2, "pay").arguments(json!({"id": number}));
            let (call, start) =
                (if fails { call.failing("TypeError: x is undefined") } else { call }, start + number as f64);
            [agent(1, "clerk"), call].map(|record| record.trace(number).during(start, start + 1.0))
        };
        Vec::from_iter(numbers.flat_map(records))
    };
    teams.import("payments", &runs(1..61, 0.0, true));
    teams.import("search", &runs(100..300, 20.0 * day, false));
    let ids = |options: &[&str]| {
        let advice = teams.json(&[&["advise"], options].concat());
        let of_payments = advice.as_array().unwrap().iter().filter(|finding| finding["team"] == "payments");
        Vec::from_iter(of_payments.map(|finding| finding["id"].clone()))
    };
    assert!(!ids(&[]).is_empty() && ids(&[]) == ids(&["--team", "payments"]), "{:?}", ids(&[]));
}
