//! Faults that Grafana's schema lets through.

use itertools::Itertools;
use serde_json::Value;

use super::{PROVISIONING, alert_rules, dashboard, dashboards, items, text, through_jq};
use crate::support::project_path;

const PANEL_TYPES: [&str; 5] = ["bargauge", "stat", "table", "timeseries", "traces"];
const UNITS: [&str; 4] = ["bytes", "ms", "percentunit", "short"];
const COLUMN_TYPES: [&str; 4] = ["boolean", "number", "string", "timestamp_epoch"];
const CUSTOM_OPTIONS: [&str; 7] = [
    "custom.cellOptions",
    "custom.fillBelowTo",
    "custom.fillOpacity",
    "custom.lineWidth",
    "custom.minWidth",
    "custom.showPoints",
    "custom.width",
];
const INFINITY: &str = "yesoreyeram-infinity-datasource";

/// The value of each `key`, at any depth.
fn every<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match value {
        Value::Object(fields) => {
            fields.get(key).into_iter().chain(fields.values().flat_map(|field| every(field, key))).collect()
        }
        other => items(other).iter().flat_map(|item| every(item, key)).collect(),
    }
}

fn is_among(value: &Value, known: &[&str]) -> bool {
    known.contains(&text(value))
}

fn variables(dashboard: &Value) -> Vec<&str> {
    items(&dashboard["templating"]["list"]).iter().map(|variable| text(&variable["name"])).collect()
}

/// What lies between each `start` and the first of `ends` after it.
fn between<'a>(whole: &'a str, start: &'a str, ends: &'a [char]) -> impl Iterator<Item = &'a str> {
    whole.split(start).skip(1).map(move |rest| rest.split(ends).next().unwrap())
}

fn overlap(one: &Value, other: &Value) -> bool {
    let end = |place: &Value, start: &str, size: &str| place[start].as_i64().unwrap() + place[size].as_i64().unwrap();
    let before = |a: &Value, b: &Value, start, size| Some(end(a, start, size)) <= b[start].as_i64();
    ![("x", "w"), ("y", "h")]
        .iter()
        .any(|&(start, size)| before(one, other, start, size) || before(other, one, start, size))
}

fn faults(dashboard: &Value, all: &[Value]) -> Vec<String> {
    let mut faults = Vec::new();
    let mut need = |holds: bool, fault: String| faults.extend((!holds).then_some(fault));
    let panels = items(&dashboard["panels"]);
    need(panels.iter().map(|panel| panel["id"].as_u64()).all_unique(), "two panels share an id".into());
    for [one, other] in panels.iter().array_combinations() {
        need(!overlap(&one["gridPos"], &other["gridPos"]), format!("{} covers {}", one["title"], other["title"]));
    }
    for panel in panels {
        let (title, place) = (text(&panel["title"]), &panel["gridPos"]);
        need(title.ends_with('?') && panel["description"].is_string(), format!("{title} asks or explains nothing"));
        need(is_among(&panel["type"], &PANEL_TYPES), format!("{title}: unknown type"));
        need(place["x"].as_u64().unwrap() + place["w"].as_u64().unwrap() <= 24, format!("{title} is too wide"));
        let properties = every(panel, "properties").into_iter().flat_map(items);
        let units = properties.filter(|property| property["id"] == "unit").map(|property| &property["value"]);
        need(units.chain(every(panel, "unit")).all(|unit| is_among(unit, &UNITS)), format!("{title}: unknown unit"));

        let fields = items(&panel["targets"][0]["columns"]).iter().map(|column| text(&column["text"])).collect_vec();
        need(fields.iter().all_unique(), format!("{title}: two fields share a name"));
        let urls = every(&panel["fieldConfig"], "url").into_iter().map(text).collect_vec();
        let overridden = every(panel, "matcher").into_iter().map(|matcher| text(&matcher["options"]));
        for field in urls.iter().flat_map(|url| between(url, "fields[\"", &['"'])).chain(overridden) {
            need(fields.contains(&field), format!("{title} has no field {field}"));
        }
    }
    for url in every(dashboard, "url").into_iter().map(text).filter(|url| url.starts_with("/d/")) {
        let target = all.iter().find(|other| url.starts_with(&format!("/d/{}?", text(&other["uid"]))));
        let takes = |name| target.is_some_and(|target| variables(target).contains(&name));
        need(target.is_some() && between(url, "&var-", &['=']).all(takes), format!("{url} leads nowhere"));
        // Grafana keeps the last value of a variable that a link leaves out.
        let filters = target.into_iter().flat_map(|target| items(&target["templating"]["list"]));
        for filter in filters.filter(|variable| variable["type"] == "textbox" || variable["includeAll"] == true) {
            let name = text(&filter["name"]);
            let is_set = url.contains(&format!("&var-{name}=")) || url.contains(&format!("${{{name}:queryparam}}"));
            need(is_set, format!("{url} leaves out {name}"));
        }
    }
    need(items(&dashboard["links"]).iter().all(|link| link["type"] == "link"), "a link cannot set variables".into());
    for id in every(dashboard, "id").into_iter().filter_map(Value::as_str).filter(|id| id.starts_with("custom.")) {
        need(CUSTOM_OPTIONS.contains(&id), format!("{id} is not known to be in Grafana 11.6"));
    }
    for name in between(&dashboard.to_string(), "${", &[':', '}', '.']) {
        need(name.starts_with("__") || variables(dashboard).contains(&name), format!("there is no variable {name}"));
    }
    faults.extend(faults_in_queries(dashboard));
    faults
}

fn faults_in_queries(file: &Value) -> Vec<String> {
    let provisioned = std::fs::read_to_string(project_path(PROVISIONING).join("datasources/callgauge.yaml")).unwrap();
    let is_provisioned = |source: &&Value| {
        provisioned.contains(&format!("uid: {}\n    type: {}\n", text(&source["uid"]), text(&source["type"])))
    };
    let sources = every(file, "datasource").into_iter().filter(|source| !is_provisioned(source));
    let queries = ["targets", "target", "infinityQuery", "model"].iter().flat_map(|key| every(file, key));
    let queries = queries.flat_map(|query| query.as_array().map_or(std::slice::from_ref(query), Vec::as_slice));
    let is_sound = |query: &&Value| {
        // Any other parser runs in the browser, and cannot alert.
        let is_parsed =
            (query["parser"] == "backend" && query["root_selector"] == "") || through_jq(query, Vec::new()).is_some();
        is_parsed
            && query["type"] == "json"
            && query["source"] == "url"
            && !items(&query["columns"]).is_empty()
            && items(&query["columns"]).iter().all(|column| is_among(&column["type"], &COLUMN_TYPES))
    };
    let unsound = queries.filter(|query| query["datasource"]["type"] == INFINITY && !is_sound(query));
    sources.chain(unsound).map(|part| format!("unknown to Grafana or Infinity: {part}")).collect()
}

#[test]
fn no_dashboard_has_a_fault_that_the_schema_misses() {
    let all = dashboards();
    assert!(all.iter().map(|dashboard| text(&dashboard["uid"])).all_unique());
    assert!(all.iter().map(|dashboard| items(&dashboard["panels"]).len()).sum::<usize>() >= 20);
    for dashboard in &all {
        assert_eq!(faults(dashboard, &all), [""; 0], "{}", dashboard["title"]);
        assert!(variables(dashboard).starts_with(&[
            "team",
            "environment",
            "service",
            "agent",
            "model",
            "version",
            "tool"
        ]));
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    let all = dashboards();
    let overview = dashboard("overview").to_string();
    let planted = [
        (r#""type":"stat""#, r#""type":"stats""#),
        ("percentunit", "percents"),
        (r#""uid":"callgauge"}"#, r#""uid":"other"}"#),
        (r#""w":24"#, r#""w":25"#),
        (r#""x":6"#, r#""x":5"#),
        (r#""id":2,"#, r#""id":1,"#),
        (r#""parser":"backend""#, r#""parser":"simple""#),
        (r#""options":"Low""#, r#""options":"Least""#),
        ("/d/callgauge-tool?", "/d/callgauge-gone?"),
        ("&var-run=", "&var-ran="),
        ("&var-parameter=", ""),
        ("custom.minWidth", "custom.wrapText"),
        ("if length == 0", "if length == 1"),
        ("${tool:doublequote}", "${tools:doublequote}"),
    ];
    for (right, wrong) in planted {
        let broken = serde_json::from_str(&overview.replacen(right, wrong, 1)).unwrap();
        assert!(!faults(&broken, &all).is_empty(), "{wrong}");
    }
}

#[test]
fn each_alert_rule_is_one_number_for_each_environment() {
    let rules = alert_rules();
    assert_eq!(rules.iter().map(|rule| text(&rule["uid"])).filter(|uid| uid.len() <= 40).unique().count(), 3);
    for rule in &rules {
        let [query, threshold] = items(&rule["data"]) else { panic!("{rule}") };
        assert_eq!(faults_in_queries(rule), [""; 0]);
        assert_eq!(query["datasourceUid"], query["model"]["datasource"]["uid"]);
        assert_eq!((&rule["condition"], &threshold["model"]["expression"]), (&threshold["refId"], &query["refId"]));
        let columns = items(&query["model"]["columns"]);
        assert_eq!(columns.iter().map(|column| text(&column["type"])).dedup().collect_vec(), ["string", "number"]);
        assert_eq!(columns[columns.len() - 2]["type"], "string");
        assert_eq!(columns[0]["selector"], "environment");
    }
}

#[test]
fn an_alert_reads_well_without_labels_and_its_link_is_absolute() {
    for rule in &alert_rules() {
        let summary = text(&rule["annotations"]["summary"]);
        assert_eq!(summary.matches("$labels").count(), summary.matches("{{ with $labels.").count(), "{summary}");
        assert!(text(&rule["annotations"]["dashboard"]).starts_with("{{ externalURL }}d/callgauge-"));
    }
}

#[test]
fn no_secret_of_a_data_source_is_expanded_twice() {
    let provisioned = std::fs::read_to_string(project_path(PROVISIONING).join("datasources/callgauge.yaml")).unwrap();
    assert!(provisioned.contains("$CALLGAUGE_READ_TOKEN") && !provisioned.contains("${"));
}
