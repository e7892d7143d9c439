//! What a column of a roll-up is, and the usual ways to make one.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Int64Type};
use arrow::error::ArrowError;

pub type Result<T> = std::result::Result<T, ArrowError>;

pub const RUN_TIME: &str = "run_time";
/// How many rows a group has.
pub const ROWS: &str = "_rows";
/// The earliest and the latest `run_time` of a group, in microseconds.
pub const FIRST: &str = "_first";
pub const LAST: &str = "_last";

/// How the values of a group's rows become the group's value.
#[derive(Clone, Copy)]
pub enum Kind {
    /// The rows of a group agree in it.
    Key,
    Count,
    Earliest,
    Latest,
    /// It is 0 where no row has a value.
    Sum,
    Max,
    /// The values are packed sets, and the function writes their union. It may need all the rows of a run at once.
    Union(fn(&[&[u8]], &mut Vec<u8>)),
}

type Values = Box<dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync>;

pub struct Column {
    pub field: FieldRef,
    pub kind: Kind,
    /// The table's columns that it is made from.
    pub reads: Vec<String>,
    /// Gives its value for each row of the table.
    pub values: Values,
}

impl Column {
    pub fn new(
        name: &str,
        (kind, data_type): (Kind, DataType),
        reads: &[&str],
        values: impl Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let reads = reads.iter().map(|&name| name.to_owned()).collect();
        Self { field: Arc::new(Field::new(name, data_type, true)), kind, reads, values: Box::new(values) }
    }

    /// One of the table's own columns, as a key.
    pub fn own(field: &FieldRef) -> Self {
        let name = field.name().clone();
        let values = move |batch: &RecordBatch| read(batch, &name).cloned();
        Self::new(field.name(), (Kind::Key, field.data_type().clone()), &[field.name()], values)
    }

    /// Counts the rows for which `holds` is true.
    pub fn count(
        name: &str,
        reads: &[&str],
        holds: impl Fn(&RecordBatch) -> Result<BooleanArray> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, (Kind::Count, DataType::Int64), reads, move |batch| cast(&holds(batch)?, &DataType::Int64))
    }

    /// Counts the rows in which a column is not null.
    pub fn known(name: &str, column: &'static str) -> Self {
        Self::count(name, &[column], move |batch| arrow::compute::is_not_null(read(batch, column)?))
    }

    pub fn sum(
        name: &str,
        reads: &[&str],
        amounts: impl Fn(&RecordBatch) -> Result<Float64Array> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, (Kind::Sum, DataType::Float64), reads, move |batch| Ok(Arc::new(amounts(batch)?)))
    }

    /// The sum of a column, named `_COLUMN`.
    pub fn total(column: &'static str) -> Self {
        Self::sum(&format!("_{column}"), &[column], move |batch| floats(batch, column))
    }

    pub fn name(&self) -> &str {
        self.field.name()
    }
}

pub fn read<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(|| ArrowError::SchemaError(format!("the column {name} was not read")))
}

pub fn floats(batch: &RecordBatch, name: &str) -> Result<Float64Array> {
    Ok(cast(read(batch, name)?, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
}

pub fn integers(batch: &RecordBatch, name: &str) -> Result<Int64Array> {
    Ok(cast(read(batch, name)?, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// Text or bytes as a dictionary, and any other type as it is.
pub fn coded(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8 | DataType::Binary => DataType::Dictionary(DataType::Int32.into(), data_type.clone().into()),
        other => other.clone(),
    }
}
