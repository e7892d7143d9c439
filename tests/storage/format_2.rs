//! A store of format 2, which is kept in the folder `format-2` and must never be written again.
//!
//! It has a sealed day of 40 long runs, with its roll-ups. One of them was erased, and another has since got a late span.
//! Its open segments hold the recorded frameworks and labelled runs of the example agent, and its inbox holds a log.

use serde_json::{Value, json};

use super::{copy_of, file_of, files};
use crate::support::Scratch;

const LONG_RUNS: &str = "SELECT count(*) AS runs, sum(calls) AS calls FROM runs WHERE run_id LIKE 'long-%'";

fn totals(scratch: &Scratch) -> Value {
    let report = scratch.json(&["report"]);
    json!([report["runs"], report["calls"], scratch.sql("SELECT count(*) AS n FROM spans")[0]["n"]])
}

#[test]
fn it_is_read_whole_and_written() {
    let scratch = copy_of("format-2");
    for _ in ["as it is", "compacted"] {
        assert_eq!(scratch.sql(LONG_RUNS), [json!({"runs": 39, "calls": 39 * 600 + 1})]);
        assert_eq!(scratch.sql("SELECT calls FROM runs WHERE run_id = 'in-the-log'"), [json!({"calls": 2})]);
        assert_eq!(totals(&scratch), json!([717, 24_793, 28_827]));
        scratch.run(&["compact", "--repair"]);
    }
    scratch.run(&["import", &file_of(&scratch, &[("ann", 7)])]);
    scratch.run(&["forget", "long-3"]);
    assert_eq!(scratch.sql(LONG_RUNS)[0]["runs"], 38);
}

#[test]
fn a_missing_sealed_table_is_rebuilt_by_a_query() {
    let scratch = copy_of("format-2");
    let expected = (scratch.sql(LONG_RUNS), totals(&scratch));
    let sealed = files(&scratch, ".parquet").into_iter().filter(|file| file.parent().unwrap().ends_with("sealed"));
    let derived = Vec::from_iter(sealed.filter(|file| !file.to_string_lossy().contains(".evidence")));
    assert!(derived.len() > 10);
    derived.iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!((scratch.sql(LONG_RUNS), totals(&scratch)), expected);
}
