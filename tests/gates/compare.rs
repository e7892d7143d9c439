use serde_json::{Value, json};

use super::{MISSING_REASON, Run, done, holding};
use crate::support::Scratch;

const SLICES: [&str; 5] = ["compare", "--baseline", "agent = 'old'", "--candidate", "agent = 'new' -- the fix"];

fn warnings(compared: &Value) -> String {
    compared["warnings"].to_string()
}

/// The old agent refunds twice in every other run; the new one never does, but gets its look-ups wrong.
fn before_and_after() -> Scratch {
    let refund = |run: Run, order| run.call("refund_order", |call| done(call).arguments(json!({"order": order})));
    let old = (1..=60).map(|trace| {
        let run = refund(Run::new(trace, "old", json!({})).ok("get_order"), trace);
        if trace % 2 == 0 { refund(run, trace) } else { run }
    });
    let new = (61..=120).map(|trace| {
        let run = Run::new(trace, "new", json!({}));
        refund(if trace % 3 == 0 { run.fails("get_order", MISSING_REASON) } else { run.ok("get_order") }, trace)
    });
    holding(old.chain(new))
}

#[test]
fn changes_are_told_overall_by_tool_and_by_finding() {
    let scratch = before_and_after();
    let compared = scratch.json(&SLICES);
    let validity = &compared["argument_validity"];
    assert_eq!(validity["candidate"], scratch.json(&["report", "--agent", "new"])["argument_validity"]["rate"]);
    assert_eq!((&validity["baseline"], &validity["verdict"]), (&json!(1.0), &json!("worse")));
    let [low, change, high] = ["low", "change", "high"].map(|name| validity[name].as_f64().unwrap());
    assert!(low < change && (change + 20.0 / 120.0).abs() < 1e-9 && change < high && high < 0.0, "{validity}");
    assert_eq!(
        (&compared["task_success"]["change"], &compared["task_success"]["verdict"]),
        (&json!(null), &json!("unclear"))
    );

    let named = |list: &str, key: &str, name: &str| {
        compared[list].as_array().unwrap().iter().find(|row| row[key] == name).unwrap().clone()
    };
    assert_eq!(named("tools", "tool", "get_order")["argument_validity"]["verdict"], "worse");
    assert_eq!(named("tools", "tool", "refund_order")["argument_validity"]["verdict"], "unclear");
    let duplicates = named("findings", "pattern", "idempotency-keys");
    assert_eq!(
        json!([duplicates["baseline"], duplicates["candidate"], duplicates["verdict"]]),
        json!([0.5, 0.0, "better"])
    );
    assert_eq!(named("findings", "tool", "get_order")["verdict"], "worse");
    assert_eq!(compared["warnings"], json!([]));
}

#[test]
fn an_empty_or_mistaken_slice_is_an_error_that_names_it() {
    let scratch = holding([Run::new(1, "old", json!({})).ok("get_order")]);
    let refusal = |candidate| scratch.refuse(&["compare", "--baseline", "true", "--candidate", candidate]);
    assert!(refusal("agent = 'odl'").contains("--candidate: no run matches. Runs have the agent 'old'"));
    assert!(refusal("verison = '1'").contains("--candidate: there is no column `verison`; did you mean `version`?"));
    assert!(
        [" ", "1.0.0"].into_iter().all(|slip| refusal(slip).contains("--candidate <SQL>': expected a SQL condition"))
    );
    assert!(Scratch::new().refuse(&SLICES).contains("--baseline: no run matches"));
}

#[test]
fn pairing_by_task_finds_a_change_that_the_tasks_own_spread_would_hide() {
    let compare = |prefix: &str| {
        let old = (0..40).map(|task| Run::of_task(task + 1, "old", &format!("t{task}"), task < 16));
        let new = (0..40).map(|task| Run::of_task(task + 41, "new", &format!("{prefix}{task}"), task < 23));
        holding(old.chain(new)).json(&SLICES)
    };
    let (paired, apart) = (compare("t"), compare("other"));
    assert_eq!([&paired, &apart].map(|compared| &compared["task_success"]["verdict"]), ["better", "unclear"]);
    assert_eq!((&paired["shared_tasks"], &paired["warnings"]), (&json!(40), &json!([])));
    assert!(warnings(&apart).contains("100% of the baseline's runs and 100% of the candidate's"));
}

#[test]
fn slices_that_did_different_work_or_overlap_are_warned_of() {
    let run = |trace, name, is_refund| match is_refund {
        true => Run::of_task(trace, name, "refund", true).ok("refund_order"),
        false => Run::of_task(trace, name, "track", true).ok("get_order"),
    };
    let old = (1..=50).map(|trace| run(trace, "old", trace % 5 == 0));
    let scratch = holding(old.chain((51..=100).map(|trace| run(trace, "new", trace % 5 != 0))));
    let said = warnings(&scratch.json(&SLICES));
    for saying in
        ["mix of tasks", "refund 20% against 80%", "mix of tools", "get_order 80% against 20%", "only 2 tasks"]
    {
        assert!(said.contains(saying), "`{saying}` is not in: {said}");
    }
    let overlapping = scratch.json(&[
        "compare",
        "--baseline",
        "true",
        "--candidate",
        "agent = 'new'",
        "--where",
        "task_id = 'track'",
    ]);
    assert!(warnings(&overlapping).contains("both hold the same 10 runs"));
}

#[test]
fn the_demo_goes_from_the_findings_to_proof_that_they_are_gone() {
    let story = Scratch::new().run(&["demo"]);
    let (report, sequel) = story.split_once("callgauge compare").unwrap();
    assert!(report.contains("What to fix next") && sequel.contains("Nothing to fix"), "{story}");
    for row in ["Argument validity", "Recovery", "Selection accuracy", "Task success", "idempotency-keys"] {
        assert!(sequel.lines().any(|line| line.contains(row) && line.ends_with("better")), "{row}: {story}");
    }
}
