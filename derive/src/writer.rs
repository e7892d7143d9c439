//! Fills every derived table from assembled runs.

use std::sync::LazyLock;

use arrow::array::RecordBatch;
use callgauge_model::Catalog;

use crate::assemble::Run;
use crate::ending::End;
use crate::signals::Signals;
use crate::tables::assertions::AssertionRows;
use crate::tables::{Calls, Declared, Failures, Filling, InjectedFaults, Rejections, RunRow, RunTools, Runs};
use crate::tokens::Tokens;

/// The derived tables, each with its [`version`](Declared::version) and the oldest that it can be
/// [read from](Declared::readable_from). A new table goes at the end.
pub fn declared_tables() -> &'static [Declared] {
    static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
        vec![
            Declared::of::<Calls>(1, 1),
            Declared::of::<Runs>(1, 1),
            Declared::of::<Rejections>(1, 1),
            Declared::of::<RunTools>(1, 1),
            Declared::of::<Failures>(1, 1),
            Declared::of::<Signals>(1, 1),
            Declared::of::<AssertionRows>(1, 1),
            Declared::of::<InjectedFaults>(1, 1),
        ]
    });
    &ALL
}

/// The rows of the derived tables, in the order of [`declared_tables`].
pub struct TableWriter<'a> {
    next_key: i64,
    catalog: &'a Catalog,
    tables: Vec<Box<dyn Filling>>,
}

impl<'a> TableWriter<'a> {
    /// Runs get their `run_key` in turn, from `first_key` on.
    pub fn new(first_key: i64, catalog: &'a Catalog) -> Self {
        Self { next_key: first_key, catalog, tables: declared_tables().iter().map(|table| (table.start)()).collect() }
    }

    pub fn add(&mut self, run: &Run<'_>) {
        let row =
            RunRow { run, key: self.next_key, catalog: self.catalog, ended: End::of(run), tokens: Tokens::of(run) };
        self.tables.iter_mut().for_each(|table| table.add_run(&row));
        self.next_key += 1;
    }

    /// How many rows the table at this place has gained since the last [`take`](Self::take).
    pub fn rows(&self, table: usize) -> usize {
        self.tables[table].row_count()
    }

    /// The rows gained since the last call, a batch for each table.
    pub fn take(&mut self) -> Vec<RecordBatch> {
        let batch = |(table, declared): (&mut Box<dyn Filling>, &Declared)| {
            RecordBatch::try_new(declared.schema.clone(), table.take()).expect("one macro declares both")
        };
        self.tables.iter_mut().zip(declared_tables()).map(batch).collect()
    }
}
