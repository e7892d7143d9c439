//! What every derived table has in common.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Schema, SchemaRef};
use callgauge_model::Catalog;

use super::columns::*;
use crate::assemble::Run;
use crate::ending::End;
use crate::tokens::{Spent, Tokens};

/// A table that is derived from runs. [`table!`] declares its columns.
pub trait Table: Columns + Documented + 'static {
    const NAME: &'static str;
    /// Whether the table is offered to analysts, and exported. Every table is in the SQL schema `internal` either way.
    const PUBLIC: bool = false;

    /// Appends the run's rows, if it has any.
    fn add(&mut self, run: &RunRow<'_>);
}

/// A run on its way into the tables.
pub struct RunRow<'a> {
    pub run: &'a Run<'a>,
    /// A number that no other run of the snapshot has.
    pub key: i64,
    pub catalog: &'a Catalog,
    pub ended: End<'a>,
    pub tokens: Tokens,
}

impl RunRow<'_> {
    fn cost_of(&self, spent: Spent) -> Option<f64> {
        Some(self.cost? * spent.total() as f64 / self.tokens.total.max(1) as f64)
    }
}

impl<'a> Deref for RunRow<'a> {
    type Target = Run<'a>;

    fn deref(&self) -> &Run<'a> {
        self.run
    }
}

table! {
    /// The tokens that something wasted.
    pub struct OfWaste(waste: (&RunRow<'_>, Option<Spent>)) {
        /// The tokens that it wasted, input and output together.
        wasted_tokens: Int = waste.1.map(Spent::total),
        /// How many of those the model wrote.
        wasted_output_tokens: Int = waste.1.map(|spent| spent.output),
        /// Their share of the cost that the telemetry gives for the run.
        wasted_cost: Float = waste.1.and_then(|spent| waste.0.cost_of(spent)),
        /// The wasted tokens are estimated from sizes.
        tokens_estimated: Flag = waste.1.map(|spent| spent.estimated),
    }
}

table! {
    /// What every table says of a row's run.
    pub struct OfRun(run: &RunRow<'_>) {
        /// The run: `callgauge.run.id`, a session or conversation id with a suffix after its first run, or the trace id.
        run_id: Id = run.id.as_str(),
        /// The run as a number, which is quicker to join and group by. It holds within one query only.
        run_key: Int = run.key,
        /// When the run started. `--since` and `--until` go by this.
        run_time: Instant = run.start,
        /// The deployment environment of the run.
        environment: Name = run.origin.environment.as_ref(),
        /// The service that ran the agent.
        service: Name = run.origin.service.as_ref(),
        /// That service's version.
        version: Name = run.origin.version.as_ref(),
        /// The task that the run attempts, from its label or `callgauge.task.id`.
        task_id: Name = run.task_id,
    }
}

/// A table, whatever its type.
pub struct Declared {
    pub name: &'static str,
    pub doc: &'static str,
    pub public: bool,
    /// It rises whenever the table's rows or columns change. Stores then derive the table again.
    pub version: u32,
    /// The version that added the last column. A query reads older tables as they are from this version on.
    pub readable_from: u32,
    pub columns: Vec<Column>,
    pub schema: SchemaRef,
    pub(crate) start: fn() -> Box<dyn Filling>,
}

impl Declared {
    pub(crate) fn of<T: Table>(version: u32, readable_from: u32) -> Self {
        let columns = columns_of::<T>();
        Self {
            name: T::NAME,
            doc: T::DOC.trim(),
            public: T::PUBLIC,
            version,
            readable_from,
            schema: schema_of(&columns),
            columns,
            start: || Box::new(T::default()),
        }
    }
}

pub fn columns_of<T: Columns>() -> Vec<Column> {
    let mut columns = Vec::new();
    T::describe("", "", &mut columns);
    columns
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()))
}

pub fn arrays_of(columns: &mut impl Columns) -> Vec<ArrayRef> {
    let mut arrays = Vec::new();
    columns.finish(&mut arrays);
    arrays
}

pub(crate) trait Filling {
    fn add_run(&mut self, run: &RunRow<'_>);
    fn row_count(&self) -> usize;
    fn take(&mut self) -> Vec<ArrayRef>;
}

impl<T: Table> Filling for T {
    fn add_run(&mut self, run: &RunRow<'_>) {
        self.add(run);
    }

    fn row_count(&self) -> usize {
        self.rows()
    }

    fn take(&mut self) -> Vec<ArrayRef> {
        arrays_of(self)
    }
}
