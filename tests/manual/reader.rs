//! A reader who does what a page says.
//!
//! | Block | The reader |
//! |---|---|
//! | `sh` | runs each line. It must succeed, unless its comment says `exits with 1` |
//! | `text` | looks for it in the output of the last command of its section |
//! | `diff` | makes that change in the file that its first line names |

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use clap::Parser;
use serde_json::json;

use super::text;
use crate::proxy::agent::{Agent, Api, order};
use crate::proxy::rig::{Proxy, Upstream};
use crate::serve::Server;
use crate::support::{Scratch, project_path};

/// These build or install the project, which a test cannot do. A script in `.ci` must do it instead.
const BUILDERS: [&str; 5] = ["cargo", "maturin", "pip", "uv", "uvx"];
const OTLP_HTTP: &str = "http://127.0.0.1:4318";
/// Stands in for the reader's agent. It says where the proxy is, and waits while the test plays the conversation.
const PYTHON: &str = "#!/bin/sh\necho Relaying $ANTHROPIC_BASE_URL >&2; read code; exit $code\n";

pub struct Reader {
    /// The `export` lines so far.
    exports: String,
    server: Option<Server>,
    scratch: Scratch,
}

impl Reader {
    pub fn new() -> Self {
        let reader = Self { exports: String::new(), server: None, scratch: Scratch::new() };
        reader.save("bin/python", PYTHON);
        std::fs::set_permissions(reader.scratch.path("bin/python"), PermissionsExt::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_callgauge"), reader.scratch.path("bin/callgauge")).unwrap();
        reader
    }

    pub fn save(&self, name: &str, content: &str) {
        std::fs::create_dir_all(self.scratch.path(name).parent().unwrap()).unwrap();
        self.scratch.write(name, content);
    }

    pub fn follow(mut self, path: &str) {
        let (mut wrong, mut compared) = (String::new(), 0);
        for section in std::fs::read_to_string(project_path(path)).unwrap().split("\n#") {
            let mut last = None;
            for [language, block] in text::blocks(section) {
                match (language, &last) {
                    ("sh", _) => {
                        for (command, comment) in text::commands(block) {
                            let output = self.run(&command, comment.contains("exits with 1").into());
                            last = Some((command, output));
                        }
                    }
                    ("text", Some((command, output))) => {
                        compared += 1;
                        if !text::shows(output, block) {
                            wrong += &format!("\n{path} misquotes `{command}`, which prints:\n{output}");
                        }
                    }
                    // This is output from data that the project does not hold.
                    ("text", None) => {}
                    ("diff", _) => self.edit(block),
                    _ => panic!("{path} has a block that no test follows:\n{block}"),
                }
            }
        }
        assert!(compared > 0 && wrong.is_empty(), "{wrong}");
    }

    /// Gives all that the command printed.
    fn run(&mut self, line: &str, code: i32) -> String {
        let line = self.server.as_ref().map_or(line.to_owned(), |server| line.replace(OTLP_HTTP, &server.http));
        match Vec::from_iter(line.split(' '))[..] {
            [program, ..] if BUILDERS.contains(&program) => assert!(is_in_ci(&line), "no script in .ci runs `{line}`"),
            ["export", ..] => self.exports += &format!("{line}\n"),
            ["callgauge", "serve", ..] => self.server = Some(Server::spawn(&mut self.shell(&line))),
            ["callgauge", "run", ..] => return self.play_agent(&line),
            ["example-agent", ..] => return self.example_agent(&line),
            _ => {
                let output = self.shell(&line).output().unwrap();
                let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
                assert_eq!(output.status.code(), Some(code), "`{line}` printed:\n{printed}");
                return printed;
            }
        }
        String::new()
    }

    /// A shell with no store and no key, as after the install. Further arguments go to the command.
    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().current_dir(self.scratch.path("")).env("HOME", self.scratch.path("home"));
        shell.env("PATH", self.scratch.path("bin"));
        shell.args(["-c", &format!("{}exec {line} \"$@\"", self.exports), "sh"]);
        shell
    }

    /// The agent looks up an order, sends a refund that its tool rejects, and gives up.
    fn play_agent(&self, line: &str) -> String {
        let (upstream, mut shell) = (Upstream::new(), self.shell(line));
        shell.env("ANTHROPIC_BASE_URL", upstream.url());
        let proxy = Proxy::announced(upstream, &mut shell);
        let mut agent = Agent::new(&proxy, Api::Messages, "Refund an order");
        agent.call("get_order", order(), "shipped");
        agent.call("refund_order", json!({"id": 1}), "Error: id must be a string");
        agent.answer();
        proxy.exit_command(0);
        let (code, printed) = proxy.wait();
        assert_eq!(code, Some(0), "`{line}` printed:\n{printed}");
        printed
    }

    /// Cargo builds no other package's binary for a test, so this calls the function behind it.
    fn example_agent(&self, line: &str) -> String {
        let in_folder = |word: &str| if word.contains(".json") { self.scratch.path(word) } else { word.into() };
        let command = callgauge_sample_traces::cli::Command::try_parse_from(line.split(' ').map(in_folder));
        let mut printed = Vec::new();
        command.unwrap().run(&mut printed).unwrap();
        String::from_utf8(printed).unwrap()
    }

    fn edit(&self, diff: &str) {
        let (name, lines) = diff.strip_prefix("--- ").unwrap().split_once('\n').unwrap();
        let side = |other| {
            String::from_iter(lines.split_inclusive('\n').filter(|it| !it.starts_with(other)).map(|it| &it[1..]))
        };
        let (before, file) = (side('+'), std::fs::read_to_string(self.scratch.path(name)).unwrap());
        assert_eq!(file.matches(&before).count(), 1, "{name} must have this once:\n{before}");
        self.save(name, &file.replace(&before, &side('-')));
    }
}

/// Whether a line of a script, outside its comments, has the command.
fn is_in_ci(command: &str) -> bool {
    let scripts = project_path(".ci").read_dir().unwrap();
    let scripts = String::from_iter(scripts.filter_map(|script| std::fs::read_to_string(script.unwrap().path()).ok()));
    scripts.lines().any(|line| format!("{} ", line.split('#').next().unwrap()).contains(&format!("{command} ")))
}
