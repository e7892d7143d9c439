//! Folds rows into groups. Stored roll-ups and those made for one query both come from here.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryBuilder, Float64Array, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array,
};
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::{DataType, Field, Fields, Float64Type, Int64Type, Schema, SchemaRef};
use itertools::Itertools;

use super::classes::Classes;
use super::columns::{Column, Kind, Result, coded, integers, read};
use super::shapes::RUN_KEY;
use super::tables::Table;

/// The column with the period that a group's times lie in.
pub const PERIOD: &str = "_period";

/// Some columns of a table's roll-ups. Rows form a group if they agree in those that are keys, and in their period.
pub struct Fold {
    pub table: &'static Table,
    columns: Vec<&'static Column>,
}

impl Fold {
    /// Passes over the names that the table has no column for.
    pub fn new(table: &'static Table, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self { table, columns: table.columns.iter().filter(|column| is_wanted(column.name())).collect() }
    }

    pub fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()).collect::<Fields>())
    }

    /// Whether it reads one of the table's own columns.
    pub fn reads(&self, name: &str) -> bool {
        self.columns.iter().flat_map(|column| &column.reads).any(|read| read == name)
    }

    /// Whether the groups of `other` can be folded into its own.
    pub fn follows_from(&self, other: &Self) -> bool {
        self.columns.iter().all(|own| other.columns.iter().any(|column| std::ptr::eq(*own, *column)))
    }

    /// Whether it has a column of sets, which cost more to unite than to read apart.
    pub fn has_sets(&self) -> bool {
        self.columns.iter().any(|column| matches!(column.kind, Kind::Union(_)))
    }

    /// Folds rows of the table. The batch must come from [`WholeRuns`].
    pub fn rows(&self, batch: &RecordBatch, periods: Option<Int64Array>) -> Result<RecordBatch> {
        let values = self.columns.iter().map(|column| (column.values)(batch)).try_collect()?;
        self.combine(values, periods, batch.num_rows())
    }

    /// Folds groups into larger ones.
    pub fn groups(&self, batch: &RecordBatch, periods: Option<Int64Array>) -> Result<RecordBatch> {
        let values = self.columns.iter().map(|column| read(batch, column.name()).cloned()).try_collect()?;
        self.combine(values, periods, batch.num_rows())
    }

    fn combine(&self, values: Vec<ArrayRef>, periods: Option<Int64Array>, rows: usize) -> Result<RecordBatch> {
        let own = self.columns.iter().zip(values).map(|(column, values)| (column.name(), column.kind, values));
        let all = own.chain(periods.map(|periods| (PERIOD, Kind::Key, Arc::new(periods) as _))).collect_vec();
        let keys = all.iter().filter(|(_, kind, _)| matches!(kind, Kind::Key));
        let keys: Vec<_> = keys.map(|(.., values)| cast(values, &coded(values.data_type()))).try_collect()?;
        let classes = Classes::of(&keys, rows);
        let firsts = UInt32Array::from(classes.firsts.clone());
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (name, kind, values) in &all {
            let column = match *kind {
                Kind::Key => take(values, &firsts, None)?,
                Kind::Count => whole(&classes, values, 0, i64::wrapping_add),
                Kind::Earliest => whole(&classes, values, i64::MAX, i64::min),
                Kind::Latest => whole(&classes, values, i64::MIN, i64::max),
                Kind::Sum => real(&classes, values, 0.0, |sum, value| sum + value),
                Kind::Max => real(&classes, values, f64::MIN, f64::max),
                Kind::Union(unite) => unions(&classes, &cast(values, &DataType::BinaryView)?, unite),
            };
            fields.push(Field::new(*name, column.data_type().clone(), true));
            columns.push(column);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(firsts.len()));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
    }
}

fn whole(classes: &Classes, values: &ArrayRef, start: i64, step: impl Fn(i64, i64) -> i64) -> ArrayRef {
    let values = values.as_primitive::<Int64Type>();
    Arc::new(Int64Array::from(classes.fold(values, start, |sum, row| *sum = step(*sum, values.value(row)))))
}

fn real(classes: &Classes, values: &ArrayRef, start: f64, step: impl Fn(f64, f64) -> f64) -> ArrayRef {
    let values = values.as_primitive::<Float64Type>();
    Arc::new(Float64Array::from(classes.fold(values, start, |sum, row| *sum = step(*sum, values.value(row)))))
}

fn unions(classes: &Classes, values: &ArrayRef, unite: fn(&[&[u8]], &mut Vec<u8>)) -> ArrayRef {
    let (values, mut unions, mut union) = (values.as_binary_view(), BinaryBuilder::new(), Vec::new());
    for sets in classes.fold(values, Vec::new(), |sets, row| sets.push(values.value(row))) {
        union.clear();
        unite(&sets, &mut union);
        unions.append_value(&union);
    }
    Arc::new(unions.finish())
}

/// The batch with the columns and the types of `schema`. `absent` gives each column that the batch lacks.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef, absent: impl Fn(&Field) -> ArrayRef) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
        Some(column) => cast(column, field.data_type()),
        None => cast(&absent(field), field.data_type()),
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), schema.fields().iter().map(column).try_collect()?, &options)
}

/// Cuts a table's batches so that no run lies in two of them, if they have the runs' keys.
#[derive(Default)]
pub struct WholeRuns {
    /// The rows so far of the last run.
    held: Option<RecordBatch>,
}

impl WholeRuns {
    /// Takes the next batch, or `None` at the end, and gives the batches that are complete.
    pub fn next(&mut self, batch: Option<RecordBatch>) -> Result<Vec<RecordBatch>> {
        let Some(batch) = batch else { return Ok(Vec::from_iter(self.held.take())) };
        if batch.num_rows() == 0 || batch.column_by_name(RUN_KEY).is_none() {
            return Ok(vec![batch]);
        }
        let (keys, mut complete, mut start) = (integers(&batch, RUN_KEY)?, Vec::new(), 0);
        let keys = keys.values();
        if let Some(held) = self.held.take() {
            let key = integers(&held, RUN_KEY)?.value(0);
            start = keys.iter().take_while(|other| **other == key).count();
            let run = if start == 0 { held } else { concat_batches(&held.schema(), [&held, &batch.slice(0, start)])? };
            if start == keys.len() {
                self.held = Some(run);
                return Ok(complete);
            }
            complete.push(run);
        }
        let end = keys.len() - keys.iter().rev().take_while(|key| Some(*key) == keys.last()).count();
        complete.extend((start < end).then(|| batch.slice(start, end - start)));
        self.held = Some(batch.slice(end, keys.len() - end));
        Ok(complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_run_is_cut_wherever_the_batches_end() {
        let keys = [1, 1, 2, 3, 3, 3, 3, 3, 4, 5, 5];
        for size in 1..=keys.len() {
            let batch = |keys: &[i64]| {
                RecordBatch::try_from_iter([(RUN_KEY, Arc::new(Int64Array::from(keys.to_vec())) as ArrayRef)]).ok()
            };
            let mut runs = WholeRuns::default();
            let batches = keys.chunks(size).map(batch).chain([None]).flat_map(|batch| runs.next(batch).unwrap());
            let cut = batches.map(|batch| integers(&batch, RUN_KEY).unwrap().values().to_vec()).collect_vec();
            assert_eq!(cut.concat(), keys);
            assert!(cut.windows(2).all(|pair| pair[0].last() != pair[1].first()), "{cut:?}");
        }
    }
}
