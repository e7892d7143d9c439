//! What the reading commands show, and what they say to a mistake.

use std::process::Stdio;

use super::shop;
use crate::support::Scratch;
use crate::support::otlp::{agent, tool};

fn notes(store: &Scratch, arguments: &[&str]) -> String {
    let output = store.output(arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_report_fits_a_screen() {
    let report = shop().run(&["report"]);
    assert!(report.lines().all(|line| line.chars().count() <= 100), "{report}");
    let row = report.lines().find(|line| line.starts_with("Argument validity")).unwrap();
    assert!(row.contains("60.0%") && row.contains("3 / 5"), "{report}");
    assert!(report.lines().any(|line| line.starts_with("refund_order") && line.contains("required")), "{report}");
    assert!(report.contains("What to fix next"), "{report}");
}

#[test]
fn an_empty_store_says_how_to_fill_it_and_is_not_created() {
    let store = Scratch::new();
    assert!(notes(&store, &["report"]).contains("callgauge import"));
    assert_eq!(store.json(&["report"])["argument_validity"]["rate"], serde_json::Value::Null);
    assert_eq!(store.run(&["sql", "SELECT tool FROM calls", "--format", "csv"]), "tool\n");
    assert!(store.sql("SELECT * FROM spans").is_empty());
    assert!(!store.data().exists());
}

#[test]
fn a_slip_gets_the_nearest_match() {
    let store = shop();
    assert!(notes(&store, &["rejections", "--tool", "refund_ordr"]).contains("did you mean `refund_order`?"));
    assert!(store.run(&["report", "--tool", "get_order", "--service", "shop,shoq"]).contains("did you mean `shop`?"));
    assert!(store.refuse(&["report", "--by", "modle"]).contains("did you mean `model`?"));
    assert!(store.refuse(&["report", "--since", "01/02/2026"]).contains("--since: expected"));
}

#[test]
fn a_mistake_in_the_settings_names_the_file_the_line_and_the_key() {
    let store = Scratch::new();
    for (settings, key) in [("\u{feff}[store]\r\nretension = \"9d\"", "retension"), ("[tiers]\npay = 3", "pay")] {
        let message = store.refuse(&["report", "--config", &store.write("settings.toml", settings)]);
        assert!(message.contains("settings.toml, line 2") && message.contains(key), "{message}");
    }
}

#[test]
fn hostile_names_stay_text() {
    let names = ["'; DROP", "@cmd|x", "a,b"];
    let runs =
        (1..).zip(names).flat_map(|(trace, name)| [agent(1, name), tool(2, "get")].map(|span| span.trace(trace)));
    let store = Scratch::holding(&Vec::from_iter(runs));
    for name in names {
        assert_eq!(store.json(&["report", "--agent", name])["calls"], 1, "{name}");
    }
    assert!(store.run(&["sql", "SELECT agent, -seq FROM calls", "--format", "csv"]).contains("\n'@cmd|x,-1\n"));
    assert!(store.run(&["report", "--by", "agent", "--format", "markdown"]).contains("| \\@cmd\\|x |"));
    assert!(!store.run(&["sql", "SELECT chr(27) || '[2J' AS text"]).contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let store = shop();
    for format in ["table", "csv", "json", "parquet"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = store.command();
        command.args(["sql", "SELECT * FROM calls", "--format", format]).stdout(writer).stderr(Stdio::piped());
        let output = command.output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn an_export_holds_the_filtered_tables_and_replaces_the_last() {
    let store = shop();
    assert!(store.run(&["export", "out"]).contains("calls/part-0.parquet: 5 rows"));
    let said = store.run(&["export", "out", "--tool", "get_order"]);
    for (table, rows) in [("calls", 2), ("runs", 2), ("rejections", 0), ("tools", 0), ("spans", 6)] {
        assert!(said.contains(&format!("{table}/part-0.parquet: {rows} rows")), "{said}");
        let folder = store.path("out").join(table);
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
        let bytes = std::fs::read(folder.join("part-0.parquet")).unwrap();
        assert!(bytes.starts_with(b"PAR1") && bytes.ends_with(b"PAR1"));
    }
}
