//! Every query of the dashboards and alert rules, sent to the real server as Grafana would send it.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{alert_rules, dashboards, items, text};
use crate::api::{EPOCH, HOSTILE, HOUR, encoded, example_store, run, run_of_model};
use crate::serve::{Ask, Server};
use crate::support::Scratch;

const NOW: i64 = EPOCH + HOUR;
const SETTINGS: &str = "trace_url = 'https://traces.example/{trace_id}'";

/// A dashboard that is open in a browser, or an alert rule.
struct Grafana<'a> {
    server: &'a Server,
    variables: HashMap<String, String>,
    /// Many panels ask the same.
    answers: HashMap<String, Vec<Value>>,
}

impl<'a> Grafana<'a> {
    fn new(server: &'a Server) -> Self {
        Self { server, variables: HashMap::new(), answers: HashMap::new() }
    }

    /// Gives each variable the value that is `chosen`, else the one that Grafana would start with.
    fn open(&mut self, dashboard: &Value, chosen: &[(&str, &str)]) -> Vec<Vec<Value>> {
        self.variables =
            [("__from".into(), (NOW - 7 * 24 * HOUR).to_string()), ("__to".into(), NOW.to_string())].into();
        let mut offers = Vec::new();
        for variable in items(&dashboard["templating"]["list"]) {
            let (name, query) = (text(&variable["name"]), &variable["query"]["infinityQuery"]);
            offers.extend(query.is_object().then(|| self.ask(query)));
            let offered = offers.last().filter(|_| query.is_object());
            let first = offered.and_then(|rows| if variable["sort"] == 8 { rows.last() } else { rows.first() });
            let usual = [&variable["allValue"], &variable["current"]["value"]].into_iter();
            let usual =
                usual.chain(first.map(|row| &row[text(&query["columns"][0]["selector"])])).find_map(Value::as_str);
            let value = chosen.iter().find(|(chosen, _)| *chosen == name).map(|(_, value)| *value).or(usual);
            self.variables.insert(name.into(), value.unwrap_or_default().into());
        }
        offers
    }

    fn fill(&self, template: &str) -> String {
        let mut parts = template.split("${");
        let mut filled = parts.next().unwrap().to_owned();
        for (reference, rest) in parts.map(|part| part.split_once('}').unwrap()) {
            let (name, format) = reference.split_once(':').unwrap_or((reference, "csv"));
            filled += &match (format, &self.variables[name]) {
                ("csv", value) => value.clone(),
                ("percentencode", value) => encoded(value),
                _ => panic!("unknown format in {template}"),
            };
            filled += rest;
        }
        filled
    }

    /// The rows, each of which has every column with its declared type.
    fn ask(&mut self, query: &Value) -> Vec<Value> {
        let pair = |pair: &Value| format!("{}={}", text(&pair["key"]), encoded(&self.fill(text(&pair["value"]))));
        let parameters = items(&query["url_options"]["params"]).iter().map(pair).join("&");
        let endpoint = format!("{}?{parameters}", self.fill(text(&query["url"]).strip_prefix("/api/v1/").unwrap()));
        let rows = self.answers.entry(endpoint.clone()).or_insert_with(|| self.server.rows(&endpoint)).clone();
        for (row, column) in itertools::iproduct!(&rows, items(&query["columns"])) {
            let value = row.get(text(&column["selector"])).unwrap_or_else(|| panic!("{}: no {column}", query["url"]));
            let fits = match text(&column["type"]) {
                "string" => value.is_string(),
                "number" => value.is_number(),
                "boolean" => value.is_boolean(),
                _ => value.as_i64().is_some_and(|millis| millis.abs_diff(NOW) < 10 * 24 * HOUR as u64),
            };
            assert!(fits || value.is_null(), "{}: {column} is {value}", query["url"]);
        }
        if query["format"] == "timeseries" {
            assert!(rows.iter().map(|row| row["time"].as_i64().unwrap()).is_sorted(), "{}", query["url"]);
        }
        rows
    }

    /// Each panel and annotation, with what it was given. A trace view gets no rows, only its trace.
    fn load<'d>(&mut self, dashboard: &'d Value) -> Vec<(&'d Value, Vec<Value>)> {
        let panels = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
        let annotations = items(&dashboard["annotations"]["list"]).iter().map(|annotation| &annotation["target"]);
        let (traces, queries): (Vec<_>, Vec<_>) =
            panels.chain(annotations).partition(|query| query["datasource"]["type"] == "tempo");
        for query in traces {
            assert_eq!(
                self.server.get(&format!("/api/v2/traces/{}", self.fill(text(&query["query"])))).reply().status,
                200
            );
        }
        queries.into_iter().map(|query| (query, self.ask(query))).collect()
    }

    fn evaluate<'r>(&mut self, rule: &'r Value) -> (&'r Value, Vec<Value>) {
        let query = &rule["data"][0];
        let since = NOW - query["relativeTimeRange"]["from"].as_i64().unwrap() * 1000;
        self.variables = [("__timeFrom".into(), since.to_string()), ("__timeTo".into(), NOW.to_string())].into();
        (&query["model"], self.ask(&query["model"]))
    }
}

/// A column that is always null would pass for any type.
#[track_caller]
fn assert_filled((query, rows): &(&Value, Vec<Value>)) {
    for column in items(&query["columns"]) {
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
        assert!(grafana.open(dashboard, &[]).iter().all(|offered| !offered.is_empty()), "{}", dashboard["title"]);
        grafana.load(dashboard).iter().for_each(assert_filled);
    }
    alert_rules().iter().for_each(|rule| assert_filled(&grafana.evaluate(rule)));
}

#[test]
fn every_query_takes_several_values_with_hostile_names_among_them() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    add_trouble(&server);
    let (mut grafana, tools) = (Grafana::new(&server), HOSTILE.join(","));
    let chosen =
        [("tool", &*tools), ("model", "small,large"), ("by", "model"), ("with", "rejection"), ("parameter", "reason")];
    for dashboard in &dashboards() {
        grafana.open(dashboard, &chosen);
        grafana.load(dashboard);
    }
    assert!(grafana.answers.values().flatten().any(|row| row["tool"] == HOSTILE[0]));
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
