//! The tables that can be rolled up, each with all the columns that its roll-ups can have.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Int64Type, Schema, SchemaRef, TimeUnit};
use callgauge_derive::tables::{Declared, Layout};
use callgauge_store::{EVIDENCE, evidence_schema};

use super::columns::{Column, FIRST, Kind, LAST, ROWS, RUN_TIME, Result, coded, integers};
use super::{measures, shapes, traits};

pub struct Table {
    pub name: &'static str,
    /// The table's own columns, with repetitive text as dictionaries.
    pub read_as: SchemaRef,
    /// The column that `run_time` comes from, and how many of its units make a microsecond.
    pub clock: (&'static str, i64),
    pub(super) columns: Vec<Column>,
}

pub fn tables() -> &'static [Table] {
    static ALL: LazyLock<Vec<Table>> = LazyLock::new(|| {
        let derived =
            callgauge_derive::declared_tables().iter().filter(|table| table.schema.index_of(RUN_TIME).is_ok());
        derived.map(Table::derived).chain([Table::evidence()]).collect()
    });
    &ALL
}

impl Table {
    fn derived(table: &Declared) -> Self {
        let mut columns: Vec<Column> = table.schema.fields().iter().map(Column::own).collect();
        match table.name {
            "runs" => columns.extend(measures::of_runs()),
            "calls" => columns.extend(measures::of_calls()),
            "rejections" => columns.push(measures::shared_seq()),
            "failures" => columns
                .extend(measures::of_waste().into_iter().chain([measures::shared_seq(), measures::runs_with_error()])),
            "signals" => {
                columns.extend(measures::of_waste().into_iter().chain(shapes::columns()));
                columns.extend(["amount", "wasted"].map(Column::total));
            }
            _ => {}
        }
        let fields = table.columns.iter().map(|column| read_as(&column.field, !matches!(column.layout, Layout::Plain)));
        Self::new(table.name, fields.collect(), (RUN_TIME, 1), columns)
    }

    /// Records that belong to no run count too, so here `run_time` is the record's own time.
    fn evidence() -> Self {
        const CLOCK: (&str, i64) = ("time", 1000);
        let schema = evidence_schema();
        let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        let run_time = Column::new(RUN_TIME, (Kind::Key, instant.clone()), &[CLOCK.0], move |batch| {
            cast(&micros(batch, CLOCK)?, &instant)
        });
        let columns = schema.fields().iter().map(Column::own).chain([run_time, traits::column()]).collect();
        let fields = schema.fields().iter().map(|field| read_as(field, field.name() == "origin"));
        Self::new(EVIDENCE, fields.collect(), CLOCK, columns)
    }

    fn new(name: &'static str, fields: Fields, clock: (&'static str, i64), mut columns: Vec<Column>) -> Self {
        let times = move |batch: &RecordBatch| -> Result<ArrayRef> { Ok(Arc::new(micros(batch, clock)?)) };
        let ones =
            |batch: &RecordBatch| -> Result<ArrayRef> { Ok(Arc::new(Int64Array::from_value(1, batch.num_rows()))) };
        columns.extend([
            Column::new(ROWS, (Kind::Count, DataType::Int64), &[], ones),
            Column::new(FIRST, (Kind::Earliest, DataType::Int64), &[clock.0], times),
            Column::new(LAST, (Kind::Latest, DataType::Int64), &[clock.0], times),
        ]);
        Self { name, read_as: Arc::new(Schema::new(fields)), clock, columns }
    }

    /// All the columns that its roll-ups can have.
    pub fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()).collect::<Fields>())
    }

    /// The `run_time` of each of the table's own rows, in microseconds.
    pub fn times(&self, batch: &RecordBatch) -> Result<Int64Array> {
        micros(batch, self.clock)
    }
}

fn micros(batch: &RecordBatch, (column, units): (&str, i64)) -> Result<Int64Array> {
    let times = integers(batch, column)?;
    Ok(if units == 1 { times } else { times.unary::<_, Int64Type>(|time| time.div_euclid(units)) })
}

fn read_as(field: &Field, repeats: bool) -> Field {
    if repeats { field.clone().with_data_type(coded(field.data_type())) } else { field.clone() }
}
