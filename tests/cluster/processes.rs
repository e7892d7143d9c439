//! A real scheduler and real executors, on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::serve::eventually;
use crate::storage::bucket::Killed;

pub struct Node {
    pub url: String,
    /// Before the folder, so that it is killed first.
    _process: Killed,
    folder: tempfile::TempDir,
}

impl Node {
    /// Returns once the process has printed its address.
    fn spawn(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = Killed(command.env("TMPDIR", folder.path()).stderr(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.split_whitespace().find(|word| word.starts_with("http://127.0.0.1:"));
        Self { url: url.unwrap_or_else(|| panic!("not on loopback: {line}")).into(), _process: process, folder }
    }

    pub fn scheduler(mut command: Command) -> Self {
        Self::spawn(command.args(["cluster", "scheduler", "--listen=127.0.0.1:0", "--executor-timeout=15"]))
    }

    /// Returns once the scheduler has an executor.
    pub fn executor(&self, mut command: Command) -> Self {
        let executor = Self::spawn(command.args(["cluster", "executor", "--scheduler", &self.url]));
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        eventually(|| client.get(format!("{}/readyz", self.url)).send().unwrap().status().is_success());
        executor
    }

    /// Whether it holds the result of some task.
    pub fn has_worked(&self) -> bool {
        walkdir::WalkDir::new(self.folder.path()).into_iter().flatten().any(|entry| entry.file_type().is_file())
    }
}
