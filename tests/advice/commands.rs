//! Advice on a tool that runs the model's commands.

use serde_json::{Value, json};

use super::shop::{Run, Telemetry, simulate, tool};
use super::{RUNS, advice, assert_finds, ids};
use crate::support::Scratch;

/// Each fourth run has a command that fails, and gets past it.
fn shell(error: fn(&mut Run) -> String, more: fn(&mut Run)) -> Scratch {
    simulate(1, RUNS, Telemetry::Full, |run| {
        run.tools.push(tool("shell", "Run a command.", json!({"command": {"type": "string"}})));
        if run.number % 4 == 0 {
            let error = error(run);
            run.fails("shell", &json!({"command": "first"}), &error);
        }
        run.ok("shell", &json!({"command": "second"}));
        more(run);
    })
}

fn change(finding: &Value) -> &str {
    finding["change"].as_str().unwrap()
}

#[test]
fn commands_that_time_out_are_one_error_whatever_they_were_and_no_retry_is_advised() {
    let killed = |run: &mut Run| {
        format!("The command {} timed out", run.pick(&["make all", "install the package", "start server", "train"]))
    };
    let finding = assert_finds(&shell(killed, |_| ()), "fix-recurring-errors/timed-out:shell");
    assert!(finding["count"] == 30 && change(&finding).contains("in the background"), "{finding:#}");
}

#[test]
fn a_missing_program_is_to_be_installed_and_tests_that_fail_are_the_agents_work() {
    let missing = shell(|_| "sh: 1: qpdfx: not found".to_owned(), |_| ());
    assert!(change(&assert_finds(&missing, "fix-recurring-errors/not-found:shell")).starts_with("Install"));
    let findings = advice(&shell(|_| "=== 2 failed, 9 passed in 1.2s ===".to_owned(), |_| ()), &[]);
    assert!(findings.iter().all(|finding| finding["problem"] != "recurring-error"), "{findings:#?}");
}

#[test]
fn a_secret_in_the_workspace_of_a_few_tasks_comes_last_and_one_in_many_comes_first() {
    fn show(run: &mut Run, tasks: u64) {
        if run.number % 10 < tasks {
            run.gets_text("shell", &json!({"command": "env"}), "DSN=postgres://shop:m4deUp9Qz7@db.example.com/x");
        }
    }
    let missing = |_: &mut Run| "sh: zip: command not found".to_owned();
    let (secret, error) = ("keep-secrets-out:shell", "fix-recurring-errors/command-not-found:shell");
    assert_eq!(ids(&advice(&shell(missing, |run| show(run, 3)), &[])), [error, secret]);
    assert_eq!(ids(&advice(&shell(missing, |run| show(run, 8)), &[])), [secret, error]);
}
