//! A cluster gives the rows of a local query, or an error.

use std::process::{Command, Stdio};

use prost::Message;

use super::processes::Node;
use crate::serve::{Server, eventually};
use crate::storage::bucket::{Bucket, recorded, share};
use crate::storage::files;
use crate::support::Scratch;

/// It has several stages, each of which leaves results with the executors.
const PAIRS: &str =
    "SELECT a.tool, count(*), sum(a.seq * b.seq) FROM calls a JOIN calls b USING (tool) GROUP BY 1 ORDER BY 1";

/// Makes the binary's command line for one store.
type Callgauge<'a> = &'a dyn Fn() -> Command;

#[track_caller]
fn run(callgauge: Callgauge, arguments: &[&str]) -> String {
    let output = callgauge().args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Leaves rows that a later segment replaces, more that the inbox replaces, and runs that are whole only in memory.
fn fill(callgauge: Callgauge) {
    const PARTS: usize = 240;
    let (request, scratch) = (recorded(), Scratch::new());
    for parts in [2..PARTS, 1..2] {
        let spans: Vec<u8> = parts.flat_map(|part| share(&request, part, PARTS).encode_to_vec()).collect();
        run(callgauge, &["import", &scratch.write("spans.pb", spans)]);
    }
    let server = Server::spawn(callgauge().arg("serve"));
    eventually(|| server.metric("compactions_total") > 0);
    server.export(&share(&request, 0, PARTS));
}

fn start(callgauge: Callgauge) -> (Node, Vec<Node>) {
    let scheduler = Node::scheduler(callgauge());
    let executors = vec![scheduler.executor(callgauge()), scheduler.executor(callgauge())];
    (scheduler, executors)
}

#[track_caller]
fn assert_same(callgauge: Callgauge, scheduler: &Node, arguments: &[&str]) {
    let (local, shared) =
        (run(callgauge, arguments), run(callgauge, &[arguments, &["--cluster", &scheduler.url]].concat()));
    assert_eq!(shared.lines().zip(local.lines()).find(|(shared, local)| shared != local), None, "{arguments:?}");
    assert_eq!(shared.len(), local.len(), "{arguments:?}");
}

#[test]
fn a_cluster_gives_the_rows_of_a_local_query() {
    let scratch = Scratch::new();
    let callgauge: Callgauge = &|| scratch.command();
    fill(callgauge);
    let manifest = std::fs::read_to_string(files(&scratch, ".json").pop().unwrap()).unwrap();
    assert!(manifest.contains(r#""dead":[["#) && scratch.data().join("inbox").read_dir().unwrap().count() > 0);

    let (scheduler, executors) = start(callgauge);
    for query in include_str!("queries.sql").split_terminator(";\n") {
        // The space keeps a leading comment from being taken for an option.
        assert_same(callgauge, &scheduler, &["sql", "--format=ndjson", &format!(" {query}")]);
    }
    let tiers = scratch.write("tiers.toml", "[tiers]\nget_order = \"irreversible\"");
    let by_tier = "SELECT tier, version, count(*) FROM calls GROUP BY ALL ORDER BY 1, 2";
    assert_same(callgauge, &scheduler, &["sql", by_tier, "--config", &tiers, "--version=1.0.0"]);
    assert_same(callgauge, &scheduler, &["report", "--full", "--version=1.0.0"]);
    assert!(executors.iter().all(Node::has_worked));

    let done_here = scratch.run(&["sql", &format!("EXPLAIN ANALYZE {PAIRS}"), "--cluster", &scheduler.url]);
    assert!(["DataSourceExec", "Join", "mode=Partial"].iter().all(|work| !done_here.contains(work)), "{done_here}");
}

#[test]
fn so_it_does_over_several_teams() {
    let teams = crate::teams::Teams::filled();
    let callgauge: Callgauge = &|| teams.command();
    let (scheduler, executors) = start(callgauge);
    let joined = "SELECT runs.team, count(*) FROM runs JOIN calls USING (run_key) GROUP BY 1 ORDER BY 1";
    for query in [joined, "SELECT team, run_key, seq FROM calls WHERE team <> 'payments' ORDER BY 1, 3"] {
        assert_same(callgauge, &scheduler, &["sql", "--format=ndjson", query]);
    }
    assert_same(callgauge, &scheduler, &["report", "--by=team"]);
    assert!(executors.iter().any(Node::has_worked));
}

#[test]
#[ignore = "needs minio"]
fn so_it_does_on_a_bucket() {
    let (bucket, _minio) = Bucket::in_minio();
    let callgauge: Callgauge = &|| bucket.command(&[]);
    fill(callgauge);
    let (scheduler, _executors) = start(callgauge);
    for query in [PAIRS, "SELECT * FROM spans ORDER BY trace_id, span_id"] {
        assert_same(callgauge, &scheduler, &["sql", "--format=ndjson", query]);
    }
    assert_same(callgauge, &scheduler, &["report", "--full"]);
}

#[test]
fn a_lost_executor_gives_the_right_answer_or_an_error() {
    let scratch = Scratch::new();
    let callgauge: Callgauge = &|| scratch.command();
    fill(callgauge);
    let (scheduler, mut executors) = start(callgauge);
    let (right, ask) = (scratch.run(&["sql", PAIRS]), ["sql", PAIRS, "--cluster", &scheduler.url]);

    let asking = scratch.command().args(ask).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| executors.iter().any(Node::has_worked));
    executors.remove(executors.iter().position(Node::has_worked).unwrap());
    let output = asking.wait_with_output().unwrap();
    let (code, rows) = (output.status.code(), String::from_utf8_lossy(&output.stdout));
    assert!((code == Some(0) && rows == right) || (code == Some(2) && rows.is_empty()), "{output:?}");
    assert_eq!(scratch.run(&ask), right);

    // The first query waits until the loss is noticed, and the second is not taken.
    executors.clear();
    assert!(scratch.refuse(&ask).contains("executor"));
    assert!(scratch.refuse(&ask).contains("has no executor"));
}

#[test]
fn an_executor_uses_no_byte_that_differs_from_the_snapshot() {
    let (scratch, copy) = (Scratch::new(), Scratch::new());
    fill(&|| scratch.command());
    let (scheduler, _executors) = start(&|| copy.command());
    let ask = ["sql", PAIRS, "--cluster", &scheduler.url];
    assert!(scratch.refuse(&ask).contains("calls.parquet is missing"));

    std::fs::create_dir_all(copy.data().join("segments")).unwrap();
    for file in files(&scratch, "calls.parquet") {
        let mut bytes = std::fs::read(&file).unwrap();
        *bytes.iter_mut().nth_back(100).unwrap() ^= 1;
        std::fs::write(copy.data().join("segments").join(file.file_name().unwrap()), bytes).unwrap();
    }
    assert!(scratch.refuse(&ask).contains("calls.parquet is damaged"));
}

#[test]
fn each_fault_is_named() {
    let scratch = Scratch::new();
    fill(&|| scratch.command());
    let (scheduler, _executors) = start(&|| scratch.command());
    let refusal = |query| scratch.refuse(&["sql", query, "--cluster", &scheduler.url]);
    assert!(refusal("SELECT 1 / (seq - seq) FROM calls").contains("DivideByZero"));
    assert!(scratch.refuse(&["report", "--cluster=https://127.0.0.1"]).contains("expected http://HOST:PORT"));

    let url = scheduler.url.clone();
    let taken = ["cluster", "executor", "--scheduler", &url, "--listen", url.trim_start_matches("http://")];
    assert!(scratch.refuse(&taken).contains("cannot listen on"));
    drop(scheduler);
    assert!(scratch.refuse(&["sql", "SELECT sum(seq) FROM calls", "--cluster", &url]).contains("nothing answers"));
    assert!(scratch.refuse(&["cluster", "executor", "--scheduler", &url]).contains("nothing answers"));
}
