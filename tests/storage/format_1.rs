//! A store that release 0.1.0 wrote, which is kept in the folder beside this file.
//!
//! It holds a session of 200 calls six minutes apart, whose last 20 fail under version 2; a batch of two jobs, one of
//! them resumed in another trace; a conversation of two runs; and a run dated 2200. It has two labels for `job-a`, of
//! which the later replaced the earlier, and one each for `job-b` and `chat~2`. The two traces of `job-b` lie in two segments.

use serde_json::{Value, json};

use super::copy_of;
use crate::support::Scratch;

fn lines(scratch: &Scratch, columns: &str, rest: &str) -> Value {
    let rows = scratch.sql(&format!("SELECT concat_ws(' ', {columns}) AS line FROM runs {rest} ORDER BY 1"));
    rows.iter().map(|row| row["line"].clone()).collect()
}

#[test]
fn its_sessions_are_cut_and_its_jobs_split_with_their_labels() {
    let scratch = copy_of("format_1");
    for _ in ["as it is", "compacted"] {
        let columns = "version, sum(calls), sum(failures), max(duration_ms) < 3700000";
        assert_eq!(
            lines(&scratch, columns, "WHERE service = 'server' GROUP BY version"),
            json!(["1 180 0 true", "2 20 20 true"])
        );
        let runs =
            lines(&scratch, "run_id, calls, success, selection_right", "WHERE service <> 'server' AND time < now()");
        assert_eq!(runs, json!(["ahead 1", "chat 1", "chat~2 1 false", "job-a 1 false", "job-b 2 true"]));
        scratch.run(&["compact"]);
    }
}
