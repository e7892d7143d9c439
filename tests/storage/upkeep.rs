//! `compact`, retention and the stored format.

use serde_json::json;

use super::{file_of, files, run_ids};
use crate::support::Scratch;
use crate::support::otlp::{agent, json_lines, tool};

#[test]
fn compacting_nothing_makes_no_store() {
    let scratch = Scratch::new();
    assert!(scratch.run(&["compact"]).contains("0 records"));
    assert!(!scratch.data().exists());
}

#[test]
fn replaced_files_stay_for_the_grace_period() {
    let scratch = Scratch::new();
    let file = file_of(&scratch, &[("ann", 1)]);
    scratch.run(&["import", &file]);
    scratch.run(&["import", &file]);
    assert!(scratch.run(&["compact"]).contains("Replaced files go at the first compaction after"));
    assert_eq!(files(&scratch, ".evidence").len(), 2);
    scratch.run(&["compact", "--config", &scratch.write("config.toml", "[store]\ngrace = \"0s\"")]);
    assert_eq!(files(&scratch, ".evidence").len(), 1);
    assert_eq!(run_ids(&scratch), ["run-1"]);
}

#[test]
fn retention_is_off_until_set_and_then_expires_whole_runs() {
    let scratch = Scratch::new();
    scratch.run(&["import", &file_of(&scratch, &[("ann", 1)])]);
    let still_going = [agent(1, "clerk").trace(2), tool(2, "search").trace(2).ending_now()];
    scratch.run(&["import", &scratch.write("new.jsonl", json_lines(&still_going))]);
    scratch.run(&["compact"]);
    assert_eq!(run_ids(&scratch).len(), 2);

    let config = |period: &str| scratch.write("config.toml", format!("[store]\nretention = \"{period}\""));
    for unclear in ["6m", "0d", "30"] {
        assert!(scratch.refuse(&["compact", "--config", &config(unclear)]).contains("retention"));
    }
    assert!(scratch.run(&["compact", "--config", &config("1 day")]).contains("Retention removed 2 records"));
    assert_eq!(run_ids(&scratch), [format!("{:032x}", 2)]);
    assert_eq!(scratch.sql("SELECT count(*) AS n FROM spans"), [json!({"n": 2})]);
}

#[test]
fn a_place_that_cannot_be_a_store_is_named() {
    let scratch = Scratch::new();
    let file = scratch.write("traces.json", "{}");
    for (data, cause) in [(&*file, "is a file"), ("gs://bucket", "s3://BUCKET"), ("s3://", "s3://BUCKET")] {
        let message = scratch.refuse(&["compact", "--data", data]);
        assert!(message.contains(data) && message.contains(cause), "{message}");
    }
}

/// `format-1/` was written by version 0.1.0, and must never be written again. It has a segment without its derived
/// tables, a catalogue and an inbox file.
#[test]
fn a_store_of_the_first_format_is_read_and_written() {
    let scratch = super::copy_of("format-1");
    let expected = ["old-1 search error invalid", "old-1 search ok valid", "old-2 search ok valid"];
    assert_eq!(scratch.calls("run_id, tool, outcome, validity"), expected);
    assert_eq!(scratch.sql("SELECT run_id FROM runs WHERE success"), [json!({"run_id": "old-1"})]);

    scratch.run(&["import", &file_of(&scratch, &[("ann", 7)])]);
    scratch.run(&["forget", "--user", "bob"]);
    assert_eq!(run_ids(&scratch), ["old-1", "old-1", "run-7"]);
}

#[test]
fn a_newer_format_is_refused_by_readers_and_writers() {
    let scratch = Scratch::new();
    let file = file_of(&scratch, &[("ann", 1)]);
    scratch.run(&["import", &file]);
    let manifest = files(&scratch, ".json").pop().unwrap();
    std::fs::write(&manifest, std::fs::read_to_string(&manifest).unwrap().replace("\"format\":2", "\"format\":7"))
        .unwrap();
    let before = files(&scratch, "");
    for command in [&["report"][..], &["compact"], &["import", &file], &["forget", "run-1"]] {
        let message = scratch.refuse(command);
        assert!(message.contains("format version 7") && message.contains("up to version 2"), "{message}");
    }
    assert_eq!(files(&scratch, ""), before);
}

#[test]
fn an_import_says_when_retention_takes_what_it_stored() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[store]\nretention = '1d'");
    let said = scratch.output(&["import", "--config", &config, &file_of(&scratch, &[("ann", 1)])]).stderr;
    assert!(String::from_utf8_lossy(&said).contains("Retention removed 2 records"));
}

#[test]
fn an_export_is_whole_even_if_nobody_reads_what_it_prints() {
    let scratch = Scratch::new();
    scratch.run(&["import", &file_of(&scratch, &[("ann", 1)])]);
    let (_, closed) = std::io::pipe().unwrap();
    assert!(scratch.command().args(["export", "out"]).stdout(closed).status().unwrap().success());
    for table in ["calls", "runs", "rejections", "tools", "spans"] {
        assert!(scratch.path("out").join(table).join("part-0.parquet").exists(), "{table}");
    }
}
