//! Every query of the dashboards and alert rules, sent to the real server as Grafana would send it.

use itertools::Itertools;
use serde_json::{Value, json};

use super::grafana::{AND, Grafana};
use super::{alert_rules, dashboard, dashboards, items, text};
use crate::api::{HOSTILE, example_store, run, run_of_model};
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{OPAQUE_ID, event, json_lines, tool};

const SETTINGS: &str = "trace_url = 'https://traces.example/{trace_id}'";

/// A column that is always null would pass for any type. Teams have a test of their own.
#[track_caller]
fn assert_filled((query, rows): &(&Value, Vec<Value>)) {
    for column in items(&query["columns"]).iter().filter(|column| column["selector"] != "team") {
        let has_value = rows.iter().any(|row| !row[text(&column["selector"])].is_null());
        assert!(has_value, "{} {}: nothing in {column}", query["url"], query["url_options"]["params"]);
    }
}

/// Adds what the example agent lacks: a change of model and prompt, red lines, refusals and odd names.
fn add_trouble(server: &Server) {
    let resource = [("deployment.environment.name", "staging"), ("service.version", "1.5.0")];
    let calls = [(HOSTILE[0], "missing required parameter 'reason'"), (HOSTILE[1], "blocked by policy")];
    let model = |trace| if trace <= 5 { ("small", "Help.") } else { ("large", "Help well.") };
    let runs = (1..=10).flat_map(|trace| run_of_model(trace, trace * 10, model(trace).0, model(trace).1, &calls));
    assert_eq!(server.post("/v1/traces", "no protobuf").reply().status, 400);
    server.send(&resource, &runs.chain(run(0, 0, &[])).collect_vec());
    assert_eq!(
        server.label(&json!({"run_id": format!("{:032x}", 10), "success": false}).to_string()).reply().status,
        200
    );
}

#[test]
fn every_query_gets_the_columns_that_it_declares() {
    let store = example_store();
    let server = Server::with_config(&store, SETTINGS);
    add_trouble(&server);
    let mut grafana = Grafana::new(&server);
    for dashboard in &dashboards() {
        let offers = grafana.open(dashboard, &[]);
        assert!(offers.iter().all(|(name, offered)| offered.is_empty() == (name == "team")), "{offers:?}");
        grafana.load(dashboard).iter().for_each(assert_filled);
    }
    alert_rules().iter().for_each(|rule| assert_filled(&grafana.evaluate(rule)));
}

#[test]
fn every_query_takes_several_values_with_hostile_names_among_them() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    add_trouble(&server);
    let (mut grafana, tools, models) = (Grafana::new(&server), HOSTILE.join(AND), ["small", "large"].join(AND));
    let chosen =
        [("tool", &*tools), ("model", &models), ("by", "model"), ("with", "rejection"), ("parameter", "reason")];
    for dashboard in &dashboards() {
        grafana.open(dashboard, &chosen);
        grafana.load(dashboard);
    }
    assert!(grafana.answers.values().flatten().any(|row| row["tool"] == HOSTILE[0]));
}

#[test]
fn a_name_with_a_comma_is_one_name() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    for (trace, name) in (1..).zip(["get", "set", "get,set"]) {
        server.send(&[("deployment.environment.name", name)], &run(trace, trace, &[(&format!("tool_{trace}"), "")]));
    }
    let mut grafana = Grafana::new(&server);
    assert_eq!(grafana.open(&dashboard("tools"), &[("environment", "get,set")])["tool"], ["tool_3"]);
    let both = ["get,set", "set"].join(AND);
    assert_eq!(grafana.open(&dashboard("tools"), &[("environment", &both)])["tool"], ["tool_2", "tool_3"]);
}

#[test]
fn no_query_fails_on_an_empty_store_or_on_one_with_no_dimensions() {
    for store in [Scratch::new(), Scratch::holding(&[tool(1, "search").failing("timed out")])] {
        let server = Server::start(&store);
        let mut grafana = Grafana::new(&server);
        for dashboard in &dashboards() {
            let offers = grafana.open(dashboard, &[]);
            assert!(["environment", "version", "model"].iter().all(|name| offers[*name].is_empty()), "{offers:?}");
            grafana.load(dashboard);
        }
        alert_rules().iter().for_each(|rule| drop(grafana.evaluate(rule)));
    }
}

#[test]
fn an_unknown_or_ambiguous_id_shows_no_run_rather_than_the_one_before() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    add_trouble(&server);
    let (mut grafana, one_run, known) = (Grafana::new(&server), dashboard("run"), format!("{:032x}", 3));
    for other in ["no-such-run", "0000"] {
        grafana.open(&one_run, &[("run", &known)]);
        assert_eq!([&grafana.variables["run_id"], &grafana.variables["trace_id"]], [&known; 2]);
        grafana.open(&one_run, &[("run", other)]);
        assert_eq!([&grafana.variables["run_id"], &grafana.variables["trace_id"]], ["", "0"]);
        assert!(grafana.load(&one_run).iter().take(2).all(|(_, rows)| rows.is_empty()));
    }
}

#[test]
fn a_run_of_log_events_has_a_trace_to_show() {
    let result = |second, success| {
        let said = json!({"prompt.id": OPAQUE_ID, "tool_name": "Read", "success": success});
        event(second, "tool_result").with(said)
    };
    let store = Scratch::holding(&[result(1, "false"), result(2, "true")]);
    let server = Server::start(&store);
    let (mut grafana, one_run) = (Grafana::new(&server), dashboard("run"));
    assert_eq!(grafana.open(&one_run, &[])["trace_id"].len(), 1);
    assert_eq!(grafana.load(&one_run)[1].1.len(), 2);
    let trace = server.get(&format!("/api/traces/{}", grafana.variables["trace_id"])).reply();
    assert_eq!(trace.text().matches("outcome").count(), 2);
}

#[test]
fn compare_starts_with_the_newest_version_against_the_one_before() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    for (trace, version) in (1..).zip(["c0ffee1", "f00d123", "abc1234"]) {
        server.send(&[("service.version", version)], &run(trace, trace * 100, &[("search", "")]));
    }
    let mut grafana = Grafana::new(&server);
    grafana.open(&dashboard("compare"), &[]);
    assert_eq!([&grafana.variables["baseline"], &grafana.variables["candidate"]], ["f00d123", "abc1234"]);
}

#[test]
fn the_team_variable_narrows_every_dashboard_and_tells_runs_of_one_id_apart() {
    const TEAMS: &str = "[teams.payments]\n[teams.search]";
    let scratch = Scratch::new();
    let settings = scratch.write("teams.toml", TEAMS);
    for (team, name) in [("payments", "charge"), ("search", "find")] {
        let file = scratch.write("run.jsonl", json_lines(&run(1, 0, &[(name, "timed out")])));
        scratch.run(&["import", &file, "--config", &settings, "--team", team]);
    }
    let server = Server::with_config(&scratch, TEAMS);
    let mut grafana = Grafana::new(&server);
    for dashboard in &dashboards() {
        let offers = grafana.open(dashboard, &[("team", "search")]);
        assert_eq!(offers["team"], ["payments", "search"]);
        assert_eq!(offers["tool"], ["find"]);
        let shown = grafana.load(dashboard).into_iter().flat_map(|(_, rows)| rows).collect_vec();
        assert!(shown.iter().all(|row| row["tool"] != "charge" && row["team"] != "payments"), "{}", dashboard["title"]);
        assert!(dashboard["uid"] != "callgauge-run" || shown.iter().any(|row| row["team"] == "search"));
    }
    let both = ["payments", "search"].join(AND);
    assert_eq!(grafana.open(&dashboard("tools"), &[("team", &both)])["tool"], ["charge", "find"]);
}

#[test]
fn a_red_line_fires_its_rule_and_no_other() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    add_trouble(&server);
    let (mut grafana, rules) = (Grafana::new(&server), alert_rules());
    let firing = rules.iter().filter(|rule| {
        let (query, rows) = grafana.evaluate(rule);
        let bar = rule["data"][1]["model"]["conditions"][0]["evaluator"]["params"][0].as_f64();
        rows.iter().any(|row| row[text(&items(&query["columns"]).last().unwrap()["selector"])].as_f64() > bar)
    });
    assert_eq!(firing.map(|rule| text(&rule["title"])).collect_vec(), ["A red line was crossed"]);
}
