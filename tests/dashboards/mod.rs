//! Grafana's provisioning files, checked without Grafana. `dashboards/source` validates them against its schema.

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
