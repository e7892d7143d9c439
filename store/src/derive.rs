//! The interface through which the store asks for derived tables, without knowing what is in them.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::stream::BoxStream;
use parquet::file::properties::WriterPropertiesBuilder;

use callgauge_model::{Catalog, Group, Redacted, Time};

/// A table that can be rebuilt from evidence.
pub struct DerivedTable {
    pub name: &'static str,
    /// It rises whenever the rows or the columns change. A later version must keep the columns of the earlier ones.
    pub version: u32,
    /// The oldest version that has all of these columns.
    pub readable_from: u32,
    pub schema: SchemaRef,
    /// Chooses the encodings of its columns.
    pub tune: Box<dyn Fn(WriterPropertiesBuilder) -> WriterPropertiesBuilder + Send + Sync>,
}

pub type Batches = BoxStream<'static, Result<RecordBatch, ArrowError>>;

/// A summary of one table, which is stored with each sealed segment. It must be additive: the roll-ups of several
/// segments, one after the other, must answer what the roll-up of all their rows would.
pub struct RollUp {
    pub name: &'static str,
    /// It rises whenever the rows or the columns change. A query uses only its own version.
    pub version: u32,
    pub schema: SchemaRef,
    /// The derived table that it is made from, or [`EVIDENCE`](crate::EVIDENCE).
    pub table: &'static str,
    /// The columns that it reads, in the table's order. Text and bytes may be asked for as dictionaries.
    pub reads: SchemaRef,
    /// Turns the live rows of the table into those of the roll-up.
    pub roll: Box<dyn Fn(Batches) -> Batches + Send + Sync>,
}

/// What deriving one group gave.
#[derive(Default)]
pub struct Derived {
    /// The start of its run; `None` where it holds no run.
    pub run_time: Option<Time>,
    /// When its rows go out of date by themselves, because an open run closes.
    pub expires: Option<Time>,
    /// The tasks whose labels apply to it.
    pub tasks: Vec<Redacted>,
}

pub trait Deriver: Send + Sync {
    /// A later release may add tables at the end, and must keep the others in their order.
    fn tables(&self) -> Vec<DerivedTable>;

    fn roll_ups(&self) -> Vec<RollUp> {
        Vec::new()
    }

    /// Starts on the tables of one segment. No two segments of a snapshot share a `segment` number.
    fn start<'a>(&'a self, segment: u32, catalog: &'a Catalog, now: Time) -> Box<dyn Derivation + 'a>;
}

pub trait Derivation {
    /// Appends the group's rows to each table.
    fn add(&mut self, group: &Group) -> Derived;

    /// How many rows the table at this place of [`Deriver::tables`] has gained since the last [`take`](Self::take).
    fn rows(&self, table: usize) -> usize;

    /// The rows gained since the last call, a batch for each table.
    fn take(&mut self) -> Vec<RecordBatch>;
}
