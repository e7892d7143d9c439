//! Grafana's provisioning files, checked without Grafana. `dashboards/source` validates them against its schema.

mod grafana;
mod lint;
mod replay;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::support::{Scratch, project_path};

const PROVISIONING: &str = "dashboards/provisioning";

/// The text of each file, by its path below `folder`.
fn files(folder: &Path) -> BTreeMap<String, String> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: &Path| {
        (path.strip_prefix(folder).unwrap().display().to_string(), std::fs::read_to_string(path).unwrap())
    };
    paths.filter(|path| path.is_file()).map(|path| read(&path)).collect()
}

fn json_files(folder: &str) -> Vec<Value> {
    files(&project_path(PROVISIONING).join(folder)).values().map(|text| serde_json::from_str(text).unwrap()).collect()
}

fn dashboards() -> Vec<Value> {
    json_files("dashboards/callgauge")
}

fn dashboard(page: &str) -> Value {
    dashboards().into_iter().find(|dashboard| dashboard["uid"] == format!("callgauge-{page}")).unwrap()
}

/// What a query's jq program makes of these rows, if it is of a form that the dashboards use.
fn through_jq(query: &Value, mut rows: Vec<Value>) -> Option<Vec<Value>> {
    let program = query["root_selector"].as_str().filter(|_| query["parser"] == "jq-backend")?;
    let (for_none, order) = program.strip_prefix("if length == 0 then ")?.strip_suffix(" end")?.split_once(" else ")?;
    let moved = [".", ".[1:] + .[:1]"].iter().position(|known| *known == order)?;
    if rows.is_empty() {
        return serde_json::from_str(for_none).ok();
    }
    rows.rotate_left(moved);
    Some(rows)
}

fn alert_rules() -> Vec<Value> {
    let groups = json_files("alerting");
    groups.iter().flat_map(|file| items(&file["groups"])).flat_map(|group| items(&group["rules"])).cloned().collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_binary_writes_every_file_and_spares_an_edited_one() {
    let scratch = Scratch::new();
    let written = || files(&scratch.path("grafana"));
    for _ in 0..2 {
        scratch.run(&["dashboards", "grafana"]);
        assert!(written() == files(&project_path(PROVISIONING)));
    }
    scratch.write("grafana/dashboards/callgauge/tool.json", "{}");
    assert!(scratch.refuse(&["dashboards", "grafana"]).contains("tool.json"));
    assert_eq!(written()["dashboards/callgauge/tool.json"], "{}");
    scratch.run(&["dashboards", "grafana", "--force"]);
    assert!(written() == files(&project_path(PROVISIONING)));
    assert!(scratch.refuse(&["dashboards", &scratch.write("a-file", "")]).contains("cannot write"));
}
