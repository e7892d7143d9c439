//! What Grafana and its data sources do with a dashboard or an alert rule, as their source says.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use super::{items, text, through_jq};
use crate::api::{EPOCH, HOUR, encoded};
use crate::serve::{Ask, Server};

const NOW: i64 = EPOCH + HOUR;
/// What stands between the values of a variable that has several.
pub const AND: &str = "\0";

/// A dashboard that is open in a browser, or an alert rule.
pub struct Grafana<'a> {
    server: &'a Server,
    pub variables: HashMap<String, String>,
    /// Many panels ask the same.
    pub answers: HashMap<String, Vec<Value>>,
}

impl<'a> Grafana<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self { server, variables: HashMap::new(), answers: HashMap::new() }
    }

    /// Gives each variable the value that is `chosen`, else the one that Grafana would start with. Returns what each
    /// query variable offers.
    pub fn open(&mut self, dashboard: &Value, chosen: &[(&str, &str)]) -> HashMap<String, Vec<String>> {
        self.variables =
            [("__from".into(), (NOW - 7 * 24 * HOUR).to_string()), ("__to".into(), NOW.to_string())].into();
        let mut offers = HashMap::new();
        for variable in items(&dashboard["templating"]["list"]) {
            let name = text(&variable["name"]);
            if variable["type"] == "query" {
                offers.insert(name.to_owned(), self.offers(variable));
            }
            let first = offers.get(name).and_then(|all| all.first());
            let usual = [&variable["allValue"], &variable["current"]["value"]].into_iter().find_map(Value::as_str);
            let picked = chosen.iter().find(|(chosen, _)| *chosen == name).map(|(_, value)| *value);
            let value = picked.or(usual).or(first.map(String::as_str));
            self.variables.insert(name.into(), value.unwrap_or_default().into());
        }
        offers
    }

    fn offers(&mut self, variable: &Value) -> Vec<String> {
        let query = &variable["query"]["infinityQuery"];
        let answer = self.ask(query);
        let rows = through_jq(query, answer.clone()).unwrap_or(answer);
        assert!(!rows.is_empty(), "{}: Infinity fails on no rows, and Grafana keeps the old value", variable["name"]);
        let kept = regex::Regex::new(variable["regex"].as_str().unwrap_or_default().trim_matches('/')).unwrap();
        let values = rows.iter().map(|row| row[text(&query["columns"][0]["selector"])].as_str().unwrap_or_default());
        values.filter(|value| kept.is_match(value)).unique().map(str::to_owned).collect()
    }

    fn fill(&self, template: &str) -> String {
        let mut parts = template.split("${");
        let mut filled = parts.next().unwrap().to_owned();
        for (reference, rest) in parts.map(|part| part.split_once('}').unwrap()) {
            let (name, format) = reference.split_once(':').unwrap_or((reference, "csv"));
            filled += &match (format, &self.variables[name]) {
                ("csv", values) => values.replace(AND, ","),
                // The value of "All" is sent as it stands.
                ("doublequote", all) if all == "*" => all.clone(),
                ("doublequote", values) => {
                    values.split(AND).map(|value| format!("\"{}\"", value.replace('"', "\\\""))).join(",")
                }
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
            // A run with no team has no such key, which Infinity reads as null.
            let key = text(&column["selector"]);
            let value = row.get(key).or((key == "team").then_some(&Value::Null));
            let value = value.unwrap_or_else(|| panic!("{}: no {column}", query["url"]));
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
    pub fn load<'d>(&mut self, dashboard: &'d Value) -> Vec<(&'d Value, Vec<Value>)> {
        let panels = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
        let annotations = items(&dashboard["annotations"]["list"]).iter().map(|annotation| &annotation["target"]);
        let (traces, queries): (Vec<_>, Vec<_>) =
            panels.chain(annotations).partition(|query| query["datasource"]["type"] == "tempo");
        for query in traces {
            let id = self.fill(text(&query["query"]));
            assert!(!id.is_empty(), "Tempo's data source needs an id");
            assert_eq!(self.server.get(&format!("/api/v2/traces/{id}")).reply().status, 200);
        }
        queries.into_iter().map(|query| (query, self.ask(query))).collect()
    }

    pub fn evaluate<'r>(&mut self, rule: &'r Value) -> (&'r Value, Vec<Value>) {
        let query = &rule["data"][0];
        let since = NOW - query["relativeTimeRange"]["from"].as_i64().unwrap() * 1000;
        self.variables = [("__timeFrom".into(), since.to_string()), ("__timeTo".into(), NOW.to_string())].into();
        (&query["model"], self.ask(&query["model"]))
    }
}
