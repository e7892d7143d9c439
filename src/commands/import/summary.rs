//! What became of every record and every file.

use std::collections::BTreeMap;

use callgauge_analyzer::text::{count, counted, plain};
use callgauge_collector::files::Problem;
use callgauge_collector::judge::{FORGOTTEN_RUN, Reading};
use callgauge_model::Source as Kind;
use itertools::Itertools;

use super::Source;

/// How many faults of one file are named, and how many files that were passed over.
const SHOWN: usize = 5;

type Reasons = BTreeMap<&'static str, u64>;

#[derive(Default)]
pub struct Summary {
    spans: u64,
    log_records: u64,
    ignored: Reasons,
    refused: Reasons,
    files: Vec<File>,
    /// What the closing compaction removed, of these records and of earlier ones.
    pub(super) expired: u64,
}

#[derive(Default)]
struct File {
    name: String,
    is_incidental: bool,
    was_read: bool,
    is_empty: bool,
    is_cut_off: bool,
    is_passed_over: bool,
    faults: u64,
    first_faults: Vec<Problem>,
}

impl Summary {
    pub(super) fn of(sources: &[Source]) -> Self {
        let file = |source: &Source| File {
            name: plain(&source.name).into(),
            is_incidental: source.is_incidental,
            ..File::default()
        };
        Self { files: sources.iter().map(file).collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, source: usize, reading: &Reading, data_points: u64, problems: Vec<Problem>) {
        self.spans += reading.stored(Kind::Span);
        self.log_records += reading.stored(Kind::Log);
        let metrics = (data_points > 0).then_some((&"metric_data_point", &data_points));
        for (reason, records) in reading.ignored.iter().chain(metrics) {
            *self.ignored.entry(reason).or_default() += records;
        }
        for (reason, records) in &reading.refused {
            *self.refused.entry(reason).or_default() += records;
        }
        self.files[source].was_read |= problems.is_empty() || !reading.batch.evidence.is_empty();
        problems.into_iter().for_each(|problem| self.add_problem(source, problem));
    }

    pub(super) fn add_problem(&mut self, source: usize, problem: Problem) {
        let file = &mut self.files[source];
        match problem {
            Problem::Empty => file.is_empty = true,
            Problem::CutOff => file.is_cut_off = true,
            Problem::NoTraces if file.is_incidental => file.is_passed_over = true,
            fault => {
                file.faults += 1;
                // Threads finish their parts in any order.
                file.first_faults.push(fault);
                file.first_faults.sort_by_key(Problem::place);
                file.first_faults.truncate(SHOWN);
            }
        }
    }

    pub fn stored(&self) -> u64 {
        self.spans + self.log_records
    }

    /// How many records belong to runs that have been erased.
    pub(super) fn forgotten(&self) -> u64 {
        self.refused.get(FORGOTTEN_RUN).copied().unwrap_or(0)
    }

    /// A note on each file that needs one, and last the counts.
    pub(super) fn lines(&self, stored: &str) -> Vec<String> {
        let mut lines: Vec<_> = self.files.iter().flat_map(File::lines).collect();
        let passed_over: Vec<_> = self.files.iter().filter(|file| file.is_passed_over).map(|file| &file.name).collect();
        if !passed_over.is_empty() {
            let (files, names) = (counted(passed_over.len() as u64, "file"), passed_over.iter().take(SHOWN).join(", "));
            let more = if passed_over.len() > SHOWN { ", …" } else { "" };
            lines.push(format!("Passed over {files} with no traces: {names}{more}"));
        }
        if self.expired > 0 {
            lines.push(format!(
                "Retention removed {} as too old, from these files or from before.",
                counted(self.expired, "record")
            ));
        }
        let mut line = format!("{stored} {}", counted(self.spans, "span"));
        if self.log_records > 0 {
            line += &format!(" and {}", counted(self.log_records, "log record"));
        }
        line += &format!(" from {}", counted(self.files.iter().filter(|file| file.was_read).count() as u64, "file"));
        for (verb, reasons) in [("ignored", &self.ignored), ("refused", &self.refused)] {
            if !reasons.is_empty() {
                let each = reasons
                    .iter()
                    .map(|(reason, records)| format!("{}: {}", reason.replace('_', " "), count(*records)));
                line += &format!("; {verb} {} ({})", count(reasons.values().sum()), each.format(", "));
            }
        }
        lines.push(line + ".");
        lines
    }

    /// An error where a file was bad, or where there was something to read and nothing came of it.
    pub fn outcome(&self) -> anyhow::Result<()> {
        let bad = self.files.iter().filter(|file| file.faults > 0).count() as u64;
        anyhow::ensure!(bad == 0, "{} could not be read in full", counted(bad, "file"));
        anyhow::ensure!(self.files.iter().any(|file| file.was_read || file.is_empty), "found no traces to import");
        anyhow::ensure!(self.stored() + self.forgotten() > 0 || self.refused.is_empty(), "every span was refused");
        Ok(())
    }
}

impl File {
    fn lines(&self) -> impl Iterator<Item = String> {
        let unnamed = self.faults - self.first_faults.len() as u64;
        (self.first_faults.iter().map(Problem::to_string))
            .chain((unnamed > 0).then(|| format!("and {}", counted(unnamed, "more fault"))))
            .chain(self.is_empty.then(|| Problem::Empty.to_string()))
            .chain(self.is_cut_off.then(|| Problem::CutOff.to_string()))
            .map(|note| format!("{}: {note}", self.name))
    }
}
