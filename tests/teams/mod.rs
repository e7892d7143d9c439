//! Teams: a store for each, read together or kept apart.

mod commands;
mod reading;
mod tokens;

use std::process::Command;

use serde_json::json;

use crate::support::Scratch;
use crate::support::otlp::{Record, agent, json_lines, tool};

const SETTINGS: &str = "[teams.payments]\n[teams.search]\n";

/// A scratch store whose commands get settings with teams.
pub struct Teams(pub Scratch);

impl Teams {
    pub fn new() -> Self {
        let teams = Self(Scratch::new());
        teams.configure(SETTINGS);
        teams
    }

    /// Each store has a run `1` of the user `ann`, in the same trace: of 1 call for no team, 2 for payments, 3 for search.
    pub fn filled() -> Self {
        let teams = Self::new();
        teams.import("-", &run(1, "look_up", 1));
        teams.import("payments", &run(1, "charge_walrus", 2));
        teams.import("search", &run(1, "find_zebra", 3));
        teams
    }

    fn configure(&self, settings: &str) {
        self.0.write("teams.toml", settings);
    }

    pub fn command(&self) -> Command {
        let mut command = self.0.command();
        command.env("CALLGAUGE_CONFIG", self.0.path("teams.toml"));
        command
    }

    fn with_settings<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
        [&["--config", "teams.toml"], arguments].concat()
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        self.0.run(&Self::with_settings(arguments))
    }

    #[track_caller]
    fn refuse(&self, arguments: &[&str]) -> String {
        self.0.refuse(&Self::with_settings(arguments))
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> serde_json::Value {
        self.0.json(&Self::with_settings(arguments))
    }

    #[track_caller]
    fn import(&self, team: &str, records: &[Record]) {
        self.run(&["import", "--team", team, &self.0.write("records.jsonl", json_lines(records))]);
    }

    /// A query's rows as CSV, with a space between them.
    #[track_caller]
    fn rows(&self, query: &str, options: &[&str]) -> String {
        let table = self.run(&[&["sql", "--format", "csv", query], options].concat());
        Vec::from_iter(table.lines().skip(1)).join(" ")
    }

    #[track_caller]
    fn runs(&self) -> String {
        self.rows("SELECT team, run_id, calls FROM runs ORDER BY 1 NULLS FIRST, 2", &[])
    }
}

/// A run of the user `ann`, whose id is the number of its trace.
fn run(number: u64, tool_name: &str, calls: u64) -> Vec<Record> {
    let named = json!({"callgauge.run.id": number.to_string(), "user.id": "ann"});
    let calls = (2..2 + calls).map(|id| tool(id, tool_name).result(json!({"done": true})));
    [agent(1, "clerk").with(named)].into_iter().chain(calls).map(|record| record.trace(number)).collect()
}
