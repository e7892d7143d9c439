//! The tables, and the deriver that fills them from assembled runs.
//!
//! Every row carries what its run is filtered by, so that a query is a plain scan of one table.

mod calls;
mod columns;
mod faults;
mod reference;
mod runs;
pub(crate) mod spans;
mod tools;

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use callgauge_store::{Catalog, Derivation, Derived, DerivedTable, Deriver, Group, Kept, Time};
pub use calls::{Calls, OfTier};
pub use columns::*;
pub use faults::{Failures, Rejections};
use parquet::file::properties::WriterPropertiesBuilder;
pub use reference::{public_tables, reference};
pub use runs::{RunTools, Runs};
pub(crate) use spans::{HEX, known as known_attributes, spans};
pub(crate) use tools::tools;

use crate::assemble::{Run, assemble};

/// `build.rs` makes it from the code that derives. When it changes, stores rebuild their tables.
const VERSION: u32 = include!(concat!(env!("OUT_DIR"), "/deriver-version"));

/// The derived tables.
pub(crate) fn all() -> &'static [Declared] {
    static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
        vec![
            Declared::of::<Calls>(),
            Declared::of::<Runs>(),
            Declared::of::<Rejections>(),
            Declared::of::<RunTools>(),
            Declared::of::<Failures>(),
            Declared::of::<crate::advice::Signals>(),
            Declared::of::<crate::check::Departures>(),
        ]
    });
    &ALL
}

/// A table that is derived from runs. [`table!`] declares its columns.
pub trait Table: Columns + Documented + 'static {
    const NAME: &'static str;
    /// Every table is in the SQL schema `internal`. Public ones are also offered to analysts, and exported.
    const PUBLIC: bool = false;

    /// Appends the run's rows, if it has any.
    fn add(&mut self, run: &RunRow<'_>);
}

/// A run on its way into the tables.
pub struct RunRow<'a> {
    pub run: &'a Run<'a>,
    /// No other run of the snapshot has it.
    pub key: i64,
    pub catalog: &'a Catalog,
}

impl<'a> Deref for RunRow<'a> {
    type Target = Run<'a>;

    fn deref(&self) -> &Run<'a> {
        self.run
    }
}

table! {
    /// What every table says of a row's run.
    pub struct OfRun(run: &RunRow<'_>) {
        /// The run: `callgauge.run.id`, a session or conversation id, or the trace id.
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
pub(crate) struct Declared {
    pub name: &'static str,
    pub doc: &'static str,
    pub public: bool,
    pub columns: Vec<Column>,
    pub schema: SchemaRef,
    tune: fn(WriterPropertiesBuilder) -> WriterPropertiesBuilder,
    start: fn() -> Box<dyn Filling>,
}

impl Declared {
    fn of<T: Table>() -> Self {
        let columns = columns_of::<T>();
        Self {
            name: T::NAME,
            doc: T::DOC.trim(),
            public: T::PUBLIC,
            schema: schema_of(&columns),
            columns,
            tune: |properties| {
                let tune =
                    |properties, column: &Column| column.layout.tune(properties, column.field.name().as_str().into());
                columns_of::<T>().iter().fold(properties, tune)
            },
            start: || Box::new(T::default()),
        }
    }
}

fn columns_of<T: Columns>() -> Vec<Column> {
    let mut columns = Vec::new();
    T::describe("", "", &mut columns);
    columns
}

fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()))
}

fn arrays_of(columns: &mut impl Columns) -> Vec<ArrayRef> {
    let mut arrays = Vec::new();
    columns.finish(&mut arrays);
    arrays
}

trait Filling {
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

/// What the store calls to turn evidence into tables.
pub fn deriver() -> Arc<dyn Deriver> {
    Arc::new(Assembler)
}

struct Assembler;

impl Deriver for Assembler {
    fn version(&self) -> u32 {
        VERSION
    }

    fn tables(&self) -> Vec<DerivedTable> {
        let derived =
            |table: &Declared| DerivedTable { name: table.name, schema: table.schema.clone(), tune: table.tune };
        all().iter().map(derived).collect()
    }

    fn start<'a>(&'a self, segment: u32, catalog: &'a Catalog, now: Time) -> Box<dyn Derivation + 'a> {
        let tables = all().iter().map(|table| (table.start)()).collect();
        Box::new(Segment { next_key: i64::from(segment) << 32, catalog, now, tables })
    }
}

struct Segment<'a> {
    next_key: i64,
    catalog: &'a Catalog,
    now: Time,
    tables: Vec<Box<dyn Filling>>,
}

impl Derivation for Segment<'_> {
    fn add(&mut self, group: Group<'_>) -> Derived {
        let runs = assemble(group, self.catalog, self.now);
        for run in &runs {
            let row = RunRow { run, key: self.next_key, catalog: self.catalog };
            self.tables.iter_mut().for_each(|table| table.add_run(&row));
            self.next_key += 1;
        }
        let starts = || runs.iter().map(|run| run.start);
        Derived {
            run_times: starts().min().zip(starts().max()),
            expires: runs.iter().filter_map(|run| run.open_until).min(),
            tasks: tasks_of(group),
        }
    }

    fn rows(&self, table: usize) -> usize {
        self.tables[table].row_count()
    }

    fn take(&mut self) -> Vec<RecordBatch> {
        let batch = |(table, declared): (&mut Box<dyn Filling>, &Declared)| {
            RecordBatch::try_new(declared.schema.clone(), table.take()).expect("one macro declares both")
        };
        self.tables.iter_mut().zip(all()).map(batch).collect()
    }
}

/// Every task that a record or a label of the group names.
fn tasks_of(group: Group<'_>) -> Vec<Kept> {
    let named = group.evidence.iter().flat_map(|record| {
        record.facts.task_id.iter().chain(record.facts.label.iter().flat_map(|label| &label.task_id))
    });
    let mut tasks: Vec<Kept> = itertools::Itertools::dedup(named).cloned().collect();
    tasks.sort_unstable();
    tasks.dedup();
    tasks
}
