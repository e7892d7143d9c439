//! Gathers the rows of a file of either format into labels, and their faults into an error.

use std::collections::BTreeSet;

use bumpalo::Bump;
use callgauge_model::LabelField;
use itertools::Itertools;
use strum::VariantArray;

use super::error::{Error, Faults};
use super::fields;
use super::sorter::Sorter;
use super::stated::Stated;
use super::template::CONTEXT_COLUMNS;
use crate::value::Value;

/// How many of the names that are no field are kept.
const IGNORED: usize = 10;

/// A file that has no fault.
#[derive(Default)]
pub struct LabelFile {
    /// The labels, numbered in the file's order.
    pub(super) labels: Sorter<Stated>,
    pub count: usize,
    /// How many rows name a run or a task, and say nothing about it.
    pub blank: usize,
    /// Some of the columns or keys that are no field of a label.
    pub ignored: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Rows {
    file: LabelFile,
    pub faults: Faults,
}

impl Rows {
    /// The field of each name, if it has one.
    pub fn fields(&mut self, line: usize, names: &[&str]) -> Result<Vec<Option<LabelField>>, Error> {
        let fields: Vec<_> = names.iter().map(|name| fields::named(name)).collect();
        if let Some(field) = fields.iter().flatten().duplicates().next() {
            return Err(Error::at(line, format_args!("{field} is given twice")));
        }
        for (name, _) in names.iter().zip(&fields).filter(|(name, field)| field.is_none() && !name.is_empty()) {
            if let Some(meant) = fields::misspelt_as(name).filter(|meant| !fields.contains(&Some(*meant))) {
                return Err(Error::at(line, format_args!("a name is nearly {meant}; spell it so, or rename it")));
            }
            if !CONTEXT_COLUMNS.contains(name) {
                self.file.ignored.insert((*name).to_owned());
                if self.file.ignored.len() > IGNORED {
                    self.file.ignored.pop_last();
                }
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
    ) -> Result<(), Error> {
        let mut label = Stated { line, ..Stated::default() };
        for (field, value) in fields.iter().zip(values) {
            if let Some(field) = field
                && let Err(cause) = fields::read(*field, value, &mut label, arena)
            {
                self.faults.add(line, format_args!("{field} {cause}"));
                return Ok(());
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
            (true, true) if !self.faults.is_empty() => {}
            (true, true) => {
                self.file.labels.push(self.file.count as u128, &label).map_err(Error::Temporary)?;
                self.file.count += 1;
            }
            (true, false) => self.file.blank += 1,
            (false, _) if has_values() => self.faults.add(line, "a label needs a run_id or a task_id"),
            (false, _) => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<LabelFile, Error> {
        if self.faults.is_empty() { Ok(self.file) } else { Err(Error::Faults(self.faults)) }
    }
}
