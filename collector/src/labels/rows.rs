//! Gathers the rows of a file of either format into labels, and their faults into an error.

use std::collections::BTreeSet;
use std::fmt;

use bumpalo::Bump;
use callgauge_model::LabelField;
use itertools::Itertools;
use strum::VariantArray;

use super::fields;
use super::stated::Stated;
use super::template::CONTEXT_COLUMNS;
use crate::value::Value;

#[derive(Debug, Default, PartialEq)]
pub struct LabelFile {
    /// The labels, in the file's order.
    pub labels: Vec<Stated>,
    /// How many rows name a run or a task, and say nothing about it.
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
    pub(super) fn new(line: usize, cause: impl fmt::Display) -> Self {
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

#[derive(Default)]
pub(super) struct Rows {
    file: LabelFile,
    pub faults: Vec<Fault>,
}

impl Rows {
    /// The field of each name, if it has one.
    pub fn fields(&mut self, line: usize, names: &[&str]) -> Result<Vec<Option<LabelField>>, Fault> {
        let fields: Vec<_> = names.iter().map(|name| fields::named(name)).collect();
        if let Some(field) = fields.iter().flatten().duplicates().next() {
            return Err(Fault::new(line, format_args!("{field} is given twice")));
        }
        for (name, _) in names.iter().zip(&fields).filter(|(name, field)| field.is_none() && !name.is_empty()) {
            if let Some(meant) = fields::misspelt_as(name).filter(|meant| !fields.contains(&Some(*meant))) {
                return Err(Fault::new(line, format_args!("a name is nearly {meant}; spell it so, or rename it")));
            }
            if !CONTEXT_COLUMNS.contains(name) {
                self.file.ignored.insert((*name).to_owned());
            }
        }
        Ok(fields)
    }

    pub fn add<'a>(
        &mut self,
        line: usize,
        fields: &[Option<LabelField>],
        values: impl Iterator<Item = Value<'a>>,
        arena: &'a Bump,
    ) {
        let mut label = Stated { line, ..Stated::default() };
        for (field, value) in fields.iter().zip(values) {
            if let Some(field) = field
                && let Err(cause) = fields::read(*field, value, &mut label, arena)
            {
                return self.faults.push(Fault::new(line, format_args!("{field} {cause}")));
            }
        }
        let is_named = label.run_id.is_some() || label.task_id.is_some();
        let says_something = LabelField::VARIANTS.iter().any(|field| match field {
            LabelField::RunId => false,
            LabelField::TaskId => label.run_id.is_some() && label.given[*field as usize],
            // A template marks its rows as sampled before anyone has filled them in.
            LabelField::Sampled => !label.sampled && label.given[*field as usize],
            _ => label.given[*field as usize],
        });
        // An export may end with a row of nulls.
        let has_values = || label != Stated { line, sampled: label.sampled, given: label.given, ..Stated::default() };
        match (is_named, says_something) {
            (true, true) => self.file.labels.push(label),
            (true, false) => self.file.blank += 1,
            (false, _) if has_values() => self.faults.push(Fault::new(line, "a label needs a run_id or a task_id")),
            (false, _) => {}
        }
    }

    pub fn finish(self) -> Result<LabelFile, Error> {
        if self.faults.is_empty() { Ok(self.file) } else { Err(Error::Faults(self.faults)) }
    }
}
