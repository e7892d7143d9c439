//! Ground truth, from files as people type them or save them from a spreadsheet.
//!
//! A file is taken whole or not at all. Faults name their line and field, and never quote a value.

mod batch;
mod fields;
mod json;
mod sheet;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;

pub use batch::{screen, to_batch, under_hashed_id};
use bumpalo::Bump;
use encoding_rs_io::DecodeReaderBytesBuilder;
use fields::Field;
use itertools::Itertools;
use template::CONTEXT_COLUMNS;
pub use template::{TemplateRow, template};

use crate::value::Value;

/// A label as it was written, before the privacy step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stated {
    pub line: usize,
    pub run_id: Option<String>,
    pub task_id: Option<String>,
    pub success: Option<bool>,
    pub expected_tools: Option<Vec<String>>,
    pub allowed_tools: Vec<String>,
    pub forbidden_tools: Vec<String>,
    pub expected_calls: Vec<StatedCall>,
    pub sampled: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatedCall {
    pub tool: String,
    /// Each parameter with its value as JSON.
    pub arguments: Vec<(String, String)>,
}

#[derive(Debug, Default, PartialEq)]
pub struct LabelFile {
    /// In the file's order, and only the last for each run or task.
    pub labels: Vec<Stated>,
    /// Labels that a later line replaced.
    pub replaced: usize,
    /// Rows that name a run or a task, and say nothing about it.
    pub blank: usize,
    /// Columns or keys that are no field of a label.
    pub ignored: BTreeSet<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("this is a workbook; save it as CSV")]
    Workbook,
    #[error("it is not JSON, and has no header row with a column run_id or task_id")]
    NoHeader,
    #[error("{}", listed(.0))]
    Faults(Vec<Fault>),
}

#[derive(Debug, PartialEq)]
pub struct Fault {
    pub line: usize,
    pub cause: String,
}

impl Fault {
    fn new(line: usize, cause: impl fmt::Display) -> Self {
        Self { line, cause: cause.to_string() }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Faults(vec![fault])
    }
}

fn listed(faults: &[Fault]) -> String {
    const SHOWN: usize = 10;
    let shown = faults.iter().take(SHOWN).map(|Fault { line, cause }| format!("line {line}: {cause}"));
    let more = (faults.len() > SHOWN).then(|| format!("and {} more", faults.len() - SHOWN));
    shown.chain(more).join("\n")
}

/// Reads JSON Lines, a JSON array or CSV, told apart by their content.
pub fn parse(bytes: &[u8]) -> Result<LabelFile, Error> {
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(Error::Workbook);
    }
    let mut text = Vec::new();
    let mut decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    decoder.read_to_end(&mut text).map_err(|error| Fault::new(1, error))?;
    let text = String::from_utf8_lossy(&text).replace("\r\n", "\n").replace('\r', "\n");

    let mut rows = Rows::default();
    if json::is_json(&text) {
        json::read(&text, &mut rows)?;
    } else {
        sheet::read(&text, &mut rows)?;
    }
    rows.finish()
}

/// Gathers the rows of either format.
#[derive(Default)]
struct Rows {
    file: LabelFile,
    faults: Vec<Fault>,
}

impl Rows {
    /// The field of each name, if it has one.
    fn fields(&mut self, line: usize, names: &[&str]) -> Result<Vec<Option<Field>>, Fault> {
        let fields: Vec<_> = names.iter().map(|name| Field::named(name)).collect();
        if let Some(field) = fields.iter().flatten().duplicates().next() {
            return Err(Fault::new(line, format_args!("{field} is given twice")));
        }
        for (name, _) in names.iter().zip(&fields).filter(|(name, field)| field.is_none() && !name.is_empty()) {
            if let Some(meant) = Field::misspelt_as(name).filter(|meant| !fields.contains(&Some(*meant))) {
                return Err(Fault::new(line, format_args!("a name is nearly {meant}; spell it so, or rename it")));
            }
            if !CONTEXT_COLUMNS.contains(name) {
                self.file.ignored.insert((*name).to_owned());
            }
        }
        Ok(fields)
    }

    fn add<'a>(
        &mut self,
        line: usize,
        fields: &[Option<Field>],
        values: impl Iterator<Item = Value<'a>>,
        arena: &'a Bump,
    ) {
        let mut label = Stated { line, ..Stated::default() };
        for (field, value) in fields.iter().zip(values) {
            if let Some(field) = field
                && let Err(cause) = field.read(value, &mut label, arena)
            {
                return self.faults.push(Fault::new(line, format_args!("{field} {cause}")));
            }
        }
        let is_named = label.run_id.is_some() || label.task_id.is_some();
        let says_something = label.success.is_some()
            || label.expected_tools.is_some()
            || !(label.allowed_tools.is_empty() && label.forbidden_tools.is_empty() && label.expected_calls.is_empty())
            || (label.run_id.is_some() && label.task_id.is_some());
        match (is_named, says_something) {
            (true, true) => self.file.labels.push(label),
            (true, false) => self.file.blank += 1,
            (false, true) => self.faults.push(Fault::new(line, "a label needs a run_id or a task_id")),
            (false, false) => {}
        }
    }

    fn finish(self) -> Result<LabelFile, Error> {
        if !self.faults.is_empty() {
            return Err(Error::Faults(self.faults));
        }
        let (stated, newest_first) = (self.file.labels.len(), self.file.labels.into_iter().rev());
        let subject = |label: &Stated| label.run_id.clone().ok_or_else(|| label.task_id.clone());
        let mut labels: Vec<_> = newest_first.unique_by(subject).collect();
        labels.reverse();
        Ok(LabelFile { replaced: stated - labels.len(), labels, ..self.file })
    }
}
