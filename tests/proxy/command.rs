//! `run` is the command: its input, output, signals and exit code, and no process is left behind.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::agent::{Agent, Api, order};
use super::rig::{Proxy, rows, signal};
use crate::support::Scratch;

/// Runs a shell script, and waits for its first line.
fn started(scratch: &Scratch, script: &str) -> (Child, BufReader<ChildStdout>) {
    let mut command = scratch.command();
    command.env("PATH", std::env::var_os("PATH").unwrap()).args(["run", "--", "sh", "-c", script]);
    let mut run = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(run.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (run, output)
}

#[test]
fn arguments_output_and_the_exit_code_pass_and_no_traffic_is_reported() {
    let scratch = Scratch::new();
    let script = r#"printf "%s|" "$@"; echo a note >&2; exit 7"#;
    let ran = scratch.output(&["run", "--", "/bin/sh", "-c", script, "sh", "--data", "two words", ""]);
    assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(7), &b"--data|two words||"[..]));
    assert!(String::from_utf8(ran.stderr).unwrap().starts_with("a note\nNo model traffic came"));
    assert!(scratch.refuse(&["run", "--", "./no-such-agent"]).contains("there is no command `./no-such-agent`"));
}

#[test]
fn a_signal_reaches_the_command_and_its_death_by_one_is_passed_back() {
    for (script, code, by) in
        [("trap 'exit 9' TERM; echo; sleep 600 & wait", Some(9), None), ("echo; exec sleep 600", None, Some(15))]
    {
        let scratch = Scratch::new();
        let (mut run, _output) = started(&scratch, script);
        signal("TERM", run.id());
        let status = run.wait().unwrap();
        assert_eq!((status.code(), status.signal()), (code, by));
    }
}

#[test]
fn an_interrupt_reaches_the_command_once_whether_it_is_sent_to_the_proxy_or_to_its_group() {
    for group in ["", "-"] {
        let scratch = Scratch::new();
        let (mut run, mut output) =
            started(&scratch, "trap 'echo interrupted' INT; trap exit TERM; echo; while :; do sleep 1 & wait; done");
        let mut said = String::new();
        assert!(
            Command::new("/bin/sh").args(["-c", &format!("kill -INT {group}{}", run.id())]).status().unwrap().success()
        );
        output.read_line(&mut said).unwrap();
        signal("TERM", run.id());
        output.read_to_string(&mut said).unwrap();
        run.wait().unwrap();
        assert_eq!(said, "interrupted\n");
    }
}

/// The output ends only once the last process that holds it has gone.
#[test]
#[cfg(target_os = "linux")]
fn no_process_outlives_the_proxy_however_that_ends() {
    for is_killed in [false, true] {
        let (scratch, stubborn) = (Scratch::new(), "trap '' TERM; (sleep 600 &); sleep 600 & echo;");
        let (mut run, mut output) =
            started(&scratch, &format!("{stubborn} {}", if is_killed { "wait" } else { "exit" }));
        is_killed.then(|| run.kill());
        let began = std::time::Instant::now();
        output.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(run.wait().unwrap().success(), !is_killed);
        assert!(began.elapsed().as_secs() < 500, "the sleepers ended by themselves");
    }
}

#[test]
fn each_trial_is_one_run_with_its_exit_code_for_a_verdict() {
    let scratch = Scratch::new();
    let mut proxy = Proxy::run(&scratch, &["--repeat", "3", "--exit-is-verdict", "--task", "refund"]);
    for result in ["Error: order not found", "fine"] {
        let mut agent = Agent::new(&proxy, Api::Messages, "Find an order");
        agent.call("get_order", order(), result);
        agent.answer();
    }
    proxy.exit_command(0);
    for code in [5, 0] {
        proxy.await_start();
        proxy.exit_command(code);
    }
    assert_eq!(proxy.wait().0, Some(5));
    let runs = rows(&scratch, "SELECT task_id, calls, unrecovered, success FROM runs ORDER BY time");
    assert_eq!(runs, ["refund 2 1 true", "refund 0 0 false", "refund 0 0 true"]);
}
