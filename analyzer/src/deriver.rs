//! Joins derivation to the store, neither of which knows the other.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use callgauge_derive::assemble::assemble;
use callgauge_derive::tables::{Column, Declared, Layout};
use callgauge_derive::{TableWriter, declared_tables};
use callgauge_model::{Catalog, Group, Redacted, Time};
use callgauge_store::{Derivation, Derived, DerivedTable, Deriver, RollUp};
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};
use parquet::schema::types::ColumnPath;

/// What the store calls to turn evidence into tables.
pub fn deriver() -> Arc<dyn Deriver> {
    Arc::new(Assembler)
}

struct Assembler;

impl Deriver for Assembler {
    fn tables(&self) -> Vec<DerivedTable> {
        let derived = |table: &'static Declared| DerivedTable {
            name: table.name,
            version: table.version,
            readable_from: table.readable_from,
            schema: table.schema.clone(),
            tune: Box::new(|properties| table.columns.iter().fold(properties, tune)),
        };
        declared_tables().iter().map(derived).collect()
    }

    fn roll_ups(&self) -> Vec<RollUp> {
        crate::roll_ups::for_the_store()
    }

    fn start<'a>(&'a self, segment: u32, catalog: &'a Catalog, now: Time) -> Box<dyn Derivation + 'a> {
        // A segment has fewer than 2^24 runs. A scan puts the store's place in the 8 bits above those.
        Box::new(SegmentTables { catalog, now, tables: TableWriter::new(i64::from(segment) << 32, catalog) })
    }
}

/// Chooses a column's Parquet encoding and statistics by its layout.
fn tune(properties: WriterPropertiesBuilder, column: &Column) -> WriterPropertiesBuilder {
    let path = ColumnPath::from(column.field.name().as_str());
    let (dictionary, statistics) = match column.layout {
        Layout::Dictionary | Layout::Plain => (true, EnabledStatistics::None),
        Layout::RunDictionary => (true, EnabledStatistics::Chunk),
        Layout::Flags | Layout::Deltas => (false, EnabledStatistics::Chunk),
    };
    let properties = properties
        .set_column_dictionary_enabled(path.clone(), dictionary)
        .set_column_statistics_enabled(path.clone(), statistics);
    match column.layout {
        Layout::RunDictionary => properties.set_column_dictionary_page_size_limit(path, 8 << 20),
        Layout::Deltas => properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED),
        Layout::Plain => {
            // Lengths that lie apart leave only hex digits, which take half a byte each.
            let is_text = *column.field.data_type() == DataType::Utf8;
            let encoding = if is_text { Encoding::DELTA_LENGTH_BYTE_ARRAY } else { Encoding::PLAIN };
            properties.set_column_dictionary_page_size_limit(path.clone(), 16 << 10).set_column_encoding(path, encoding)
        }
        Layout::Dictionary | Layout::Flags => properties,
    }
}

struct SegmentTables<'a> {
    catalog: &'a Catalog,
    now: Time,
    tables: TableWriter<'a>,
}

impl Derivation for SegmentTables<'_> {
    fn add(&mut self, group: &Group) -> Derived {
        let run = assemble(group, self.catalog, self.now);
        run.iter().for_each(|run| self.tables.add(run));
        Derived {
            run_time: run.as_ref().map(|run| run.start),
            expires: run.and_then(|run| run.open_until),
            tasks: tasks_of(group),
        }
    }

    fn rows(&self, table: usize) -> usize {
        self.tables.rows(table)
    }

    fn take(&mut self) -> Vec<RecordBatch> {
        self.tables.take()
    }
}

/// Every task that a record or a label of the group names.
fn tasks_of(group: &Group) -> Vec<Redacted> {
    let named = group.evidence.iter().flat_map(|record| {
        record.facts.task_id.iter().chain(record.facts.label.iter().flat_map(|label| &label.task_id))
    });
    let mut tasks: Vec<Redacted> = itertools::Itertools::dedup(named).cloned().collect();
    tasks.sort_unstable();
    tasks.dedup();
    tasks
}
