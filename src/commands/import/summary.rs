//! What became of every record and every file.

use std::collections::BTreeMap;

use callgauge_analyzer::text::{count, counted, plain};
use callgauge_collector::files::{Contents, Problem};
use callgauge_collector::judge::{FORGOTTEN_RUN, Judgement};
use callgauge_collector::transcripts::Family;
use callgauge_model::Source as Kind;
use itertools::Itertools;

use super::Source;

/// The most faults that are named for one file, and the most skipped files that are named.
const SHOWN: usize = 5;

type Reasons = BTreeMap<&'static str, u64>;

#[derive(Default)]
pub struct Summary {
    spans: u64,
    log_records: u64,
    refused: Reasons,
    files: Vec<File>,
    /// How many records the closing compaction removed as expired, including earlier ones.
    pub(super) expired: u64,
}

#[derive(Default)]
struct File {
    name: String,
    is_incidental: bool,
    was_read: bool,
    family: Option<Family>,
    /// Whether some part of it looked like a transcript, and was none.
    has_foreign_part: bool,
    /// What was left out of it. This is reported only if something in the file was of use.
    ignored: Reasons,
    is_newer: bool,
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

    pub(super) fn add(&mut self, source: usize, judgement: &Judgement, contents: Contents) {
        self.spans += judgement.stored(Kind::Span);
        self.log_records += judgement.stored(Kind::Log);
        let Contents { family, is_foreign, ignored, problems, .. } = contents;
        let file = &mut self.files[source];
        for (reason, records) in judgement.ignored.iter().chain(&ignored) {
            *file.ignored.entry(reason).or_default() += records;
        }
        for (reason, records) in &judgement.refused {
            *self.refused.entry(reason).or_default() += records;
        }
        file.was_read |=
            family.is_some() || (problems.is_empty() && !is_foreign) || !judgement.batch.evidence.is_empty();
        (file.family, file.has_foreign_part) = (file.family.or(family), file.has_foreign_part || is_foreign);
        problems.into_iter().for_each(|problem| self.add_problem(source, problem));
    }

    pub(super) fn add_problem(&mut self, source: usize, problem: Problem) {
        let file = &mut self.files[source];
        match problem {
            Problem::Empty => file.is_empty = true,
            Problem::CutOff => file.is_cut_off = true,
            Problem::Newer => file.is_newer = true,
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

    /// Settles what became of the files that looked like transcripts and held none.
    pub(super) fn finish(mut self) -> Self {
        for source in 0..self.files.len() {
            let file = &mut self.files[source];
            if file.has_foreign_part && !file.was_read {
                file.ignored.clear();
                if file.is_incidental || (file.faults == 0 && !file.is_cut_off) {
                    self.add_problem(source, Problem::NoTraces);
                }
            }
        }
        self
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
        let is_crowded = self.files.iter().filter(|file| file.is_empty).count() > SHOWN;
        let is_only_counted = |file: &&File| file.is_empty && file.is_incidental && is_crowded;
        let mut lines: Vec<_> = self.files.iter().filter(|file| !is_only_counted(file)).flat_map(File::lines).collect();
        let passed_over: Vec<_> = self
            .files
            .iter()
            .filter(|file| file.is_passed_over || is_only_counted(file))
            .map(|file| &file.name)
            .collect();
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
        let families = self.files.iter().filter_map(|file| file.family).sorted().dedup_with_count();
        let families =
            families.map(|(files, family)| format!("{family} ({})", counted(files as u64, "file"))).join(", ");
        lines.extend((!families.is_empty()).then(|| format!("Read transcripts: {families}.")));
        let mut ignored = Reasons::new();
        for (reason, records) in self.files.iter().flat_map(|file| &file.ignored) {
            *ignored.entry(reason).or_default() += records;
        }
        let mut line = format!("{stored} {}", counted(self.spans, "span"));
        if self.log_records > 0 {
            line += &format!(" and {}", counted(self.log_records, "log record"));
        }
        line += &format!(" from {}", counted(self.files.iter().filter(|file| file.was_read).count() as u64, "file"));
        for (verb, reasons) in [("ignored", &ignored), ("refused", &self.refused)] {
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
        let bad = self.files.iter().filter(|file| file.faults > 0 && !file.is_passed_over).count() as u64;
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
            .chain(self.is_newer.then(|| Problem::Newer.to_string()))
            .map(|note| format!("{}: {note}", self.name))
    }
}
