use serde_json::json;

use super::{Run, add, assert_checks, holding};
use crate::support::Scratch;

const AGAINST: [&str; 4] = ["--baseline", "baseline.json", "--agent", "new"];

/// A store with a saved baseline of 40 tasks, a run each, of which the first 30 succeed.
fn saved() -> Scratch {
    let scratch = holding((0..40).map(|task| Run::of_task(task + 1, "old", &format!("t{task}"), task < 30)));
    assert_checks(&scratch, &["--save-baseline", "baseline.json"], 0, &["Saved 40 runs"]);
    scratch
}

/// Adds a run of the new agent for each task, with its success.
fn then(runs: impl IntoIterator<Item = (u64, bool)>) -> Scratch {
    let scratch = saved();
    add(
        &scratch,
        runs.into_iter()
            .zip(100..)
            .map(|((task, success), trace)| Run::of_task(trace, "new", &format!("t{task}"), success)),
    );
    scratch
}

#[test]
fn the_baselines_own_runs_pass() {
    assert_checks(&saved(), &["--baseline", "baseline.json"], 0, &["task_success went from 75.0% to 75.0%"]);
}

#[test]
fn a_clear_fall_fails_unless_the_margin_allows_it_and_saves_no_new_baseline() {
    let scratch = then((0..40).map(|task| (task, task < 22)));
    let before = std::fs::read(scratch.path("baseline.json")).unwrap();
    let sayings = ["task_success went from 75.0% to 55.0%", "t22: 0 of 1, down from 1 of 1", "was not saved"];
    assert_checks(&scratch, &[&AGAINST[..], &["--save-baseline", "baseline.json"]].concat(), 1, &sayings);
    assert_eq!(std::fs::read(scratch.path("baseline.json")).unwrap(), before);
    assert_checks(&scratch, &[&AGAINST[..], &["--margin", "task_success=20%", "--margin", "0"]].concat(), 0, &[]);
}

#[test]
fn a_fall_that_may_be_chance_is_undecided() {
    assert_checks(&then((0..40).map(|task| (task, (10..37).contains(&task)))), &AGAINST, 2, &["may be chance"]);
}

#[test]
fn a_task_with_no_run_fails_and_old_runs_cannot_stand_in_for_it() {
    let scratch = then((0..39).map(|task| (task, true)));
    assert_checks(&scratch, &AGAINST, 1, &["1 of the baseline's 40 tasks did not run", "t39 has no run"]);
    let (code, said) = super::check(&scratch, &AGAINST[..2]);
    let since = said.split_whitespace().skip_while(|word| *word != "--since").nth(1).unwrap();
    assert_eq!(code, 2, "{said}");
    assert_checks(&scratch, &["--baseline", "baseline.json", "--since", since], 1, &["on 39 runs"]);
}

#[test]
fn a_task_that_lost_its_verdict_is_no_pass() {
    let scratch = then((1..40).map(|task| (task, task < 30)));
    add(&scratch, [Run::new(200, "new", json!({"callgauge.task.id": "t0"}))]);
    assert_checks(&scratch, &AGAINST, 2, &["t0 has no verdict"]);
}

#[test]
fn running_hard_tasks_more_often_or_adding_new_ones_is_no_regression() {
    let harder = (30..60).cycle().take(90).map(|task| (task, false));
    let scratch = then((0..40).map(|task| (task, task < 30)).chain(harder));
    assert_checks(&scratch, &AGAINST, 0, &["went from 75.0% to 75.0%", "leaves out 20 new tasks"]);
}

#[test]
fn runs_without_tasks_are_held_to_a_baseline_too() {
    let run = |trace, name, success: bool| Run::new(trace, name, json!({"callgauge.run.success": success}));
    let scratch = holding(
        (1..=30).map(|trace| run(trace, "old", true)).chain((31..=60).map(|trace| run(trace, "new", trace % 2 == 0))),
    );
    assert_checks(&scratch, &["--save-baseline", "baseline.json", "--agent", "old"], 0, &[]);
    assert_checks(&scratch, &AGAINST, 1, &["from 100.0% to 50.0%"]);
    assert_checks(&scratch, &[&AGAINST[..], &["--min-trials", "31"]].concat(), 2, &["too little data"]);
}

#[test]
fn a_file_that_is_no_sound_baseline_is_refused() {
    let scratch = saved();
    let good = std::fs::read_to_string(scratch.path("baseline.json")).unwrap();
    for (text, saying) in [
        (good[..good.len() / 2].to_owned(), "not what `check --save-baseline` writes"),
        (scratch.run(&["report", "--format", "json"]), "not what `check --save-baseline` writes"),
        (good.replace("\"callgauge_baseline\": 1", "\"callgauge_baseline\": 2"), "format 2"),
        (good.replace("\"hits\": 1.0", "\"hits\": 7.0"), "save it again"),
    ] {
        assert_checks(&scratch, &["--baseline", &scratch.write("bad.json", text)], 2, &["bad.json", saying]);
    }
    assert_checks(&scratch, &["--save-baseline", "none.json", "--agent", "new"], 2, &["no run matches"]);
    assert!(!scratch.path("none.json").exists());
}
