//! Writes groups into a new segment, in memory, deriving one group at a time.

use arrow::array::RecordBatch;
use callgauge_model::{Catalog, Evidence, Hash, Source, Time};
use itertools::Itertools;

use super::encoder::Encoder;
use super::evidence;
use super::index_writer::IndexWriter;
use super::metadata::{Bounds, Day, EVIDENCE, Segment, Table};
use crate::checksummed::ChecksummedFile;
use crate::groups::EncodedGroup;
use crate::index_key::IndexKey;
use crate::layout::{FORMAT, parquet_properties};
use crate::references::{References, checks};
use crate::row::Row;
use crate::{DerivedTable, Deriver, Error, Result};

/// How many rows of evidence are gathered before they are encoded, together with their derived rows.
const BATCH_ROWS: usize = 2048;
/// The rows in a Parquet page. Until its page is full, a column writer holds 8 bytes for each.
const PAGE_ROWS: usize = 8192;

/// A new segment's place in the store.
pub(crate) struct Placement {
    pub stem: String,
    /// A number that no other segment has.
    pub number: u32,
    pub days: Vec<(Day, u64)>,
    pub changed: Time,
}

pub(crate) fn build(
    groups: &[EncodedGroup<'_>],
    Placement { stem, number, days, changed }: Placement,
    deriver: &dyn Deriver,
    catalog: &Catalog,
    now: Time,
) -> Result<Segment> {
    let (schema, tune) = (evidence::evidence_schema(), Box::new(evidence::tune));
    let evidence_table = DerivedTable { name: EVIDENCE, version: 1, readable_from: 1, schema, tune };
    let mut outputs =
        [evidence_table].into_iter().chain(deriver.tables()).map(Output::new).collect::<Result<Vec<_>>>()?;
    let mut derivation = deriver.start(number, catalog, now);
    let (mut run_times, mut span_times, mut sent_times, mut last_active) = (None, None, None, None);
    let (mut keys, mut due, mut first_rows) = (Vec::new(), Vec::new(), vec![0; outputs.len()]);
    let (mut gathered, mut parts): (Vec<&Row>, _) = (Vec::new(), Vec::new());
    let mut references = References::default();

    for (position, group) in (0u32..).zip(groups) {
        let decoded = group.decode()?;
        let derived = derivation.add(&decoded);
        references.add(&decoded.evidence, catalog);
        gathered.extend(group.rows());
        group.times().for_each(|(start, _)| Bounds::widen(&mut span_times, start.0));
        // A group that no clock dates, such as a label that waits for its run, must be found from any time.
        let sent = group.rows().filter_map(sent_times_of).reduce(Bounds::union).unwrap_or(Bounds::ALWAYS);
        [sent.0, sent.1].into_iter().for_each(|time| Bounds::widen(&mut sent_times, time));
        parts.extend(group.part().map(|part| (position, part)));

        let tasks = derived.tasks.iter().map(|task| IndexKey::task(task));
        let awaited = decoded.evidence.iter().flat_map(|row| absent_entries(row, catalog)).map(IndexKey::awaited);
        keys.extend(group.keys().chain(tasks).chain(awaited).map(|key| (key, position)));
        // The time must lie in the future, or the group would be derived again without end.
        due.extend(derived.expires.map(|time| (position, time.0.max(now.0.saturating_add(1)))));
        derived.run_time.iter().for_each(|start| Bounds::widen(&mut run_times, start.0));
        Bounds::widen(&mut last_active, group.last_active().0);
        for (table, output) in outputs.iter().enumerate() {
            let unwritten = table.checked_sub(1).map_or(gathered.len(), |table| derivation.rows(table));
            first_rows.push((output.rows + unwritten) as u32);
        }

        if gathered.len() >= BATCH_ROWS || position as usize + 1 == groups.len() {
            let batches =
                [evidence::to_batch(&gathered).map_err(Error::internal)?].into_iter().chain(derivation.take());
            outputs.iter_mut().zip(batches).try_for_each(|(output, batch)| output.write(&batch))?;
            gathered.clear();
        }
    }
    // These keys describe the whole segment and no one group, so they are put under the first.
    keys.extend(references.keys().map(|key| (key, 0)));
    let mut index = IndexWriter::new(outputs.len(), None);
    index.add_keys(keys);
    for (first, next) in first_rows.chunks(outputs.len()).tuple_windows() {
        index.add_group(first.iter().zip(next).map(|(first, next)| u64::from(next - first)));
    }
    Ok(Segment {
        format: FORMAT,
        tables: outputs.into_iter().map(|output| output.finish(&stem)).collect::<Result<_>>()?,
        index: index.into_index(format!("{stem}.index"), &parts),
        stem,
        partition: None,
        seams: Vec::new(),
        roll_ups: None,
        days,
        changed: changed.0,
        sent_times: [sent_times, span_times, last_active].into_iter().flatten().reduce(Bounds::union),
        run_times,
        span_times,
        last_active,
        due,
        stale: false,
        pending_purge: false,
    })
}

/// The times that a span or a log record was sent with, if they can be right.
pub(crate) fn sent_times_of(row: &Row) -> Option<Bounds> {
    let is_dated =
        row.source != Source::Label && [row.start, row.end].iter().all(|time| time.is_plausible(row.arrival));
    is_dated.then(|| Bounds(row.start.min(row.end).0, row.start.max(row.end).0))
}

/// The catalogue entries that a row names and that the catalogue lacks. An entry is never written after a row that
/// needs it, but a listing may show only the later of two new files, and two collectors' clocks may differ.
fn absent_entries(row: &Evidence, catalog: &Catalog) -> impl Iterator<Item = Hash> {
    let facts = &row.facts;
    let checked = checks(facts).flatten().map(|check| check.definition);
    let definitions = checked.chain(facts.execution.as_ref().and_then(|execution| execution.definition));
    let toolset = facts.offered.filter(|hash| !catalog.toolsets.contains_key(hash));
    definitions.filter(|hash| !catalog.definitions.contains_key(hash)).chain(toolset)
}

/// A Parquet file that is being written in memory.
pub(super) struct Output {
    name: &'static str,
    version: u32,
    writer: Encoder,
    rows: usize,
}

impl Output {
    pub fn new(table: DerivedTable) -> Result<Self> {
        let properties = (table.tune)(parquet_properties().set_data_page_row_count_limit(PAGE_ROWS)).build();
        let writer = Encoder::new(&table.schema, properties).map_err(Error::internal)?;
        Ok(Self { name: table.name, version: table.version, writer, rows: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        self.writer.write(batch).map_err(Error::internal)
    }

    /// Gives the table, which has no file if it has no rows.
    fn finish(self, stem: &str) -> Result<Table> {
        let table = self.finish_file(stem)?;
        Ok(Table { file: table.file.filter(|_| table.rows > 0), ..table })
    }

    pub fn finish_file(self, stem: &str) -> Result<Table> {
        let Self { name, version, writer, rows } = self;
        let file = writer.finish().and_then(|file| ChecksummedFile::parquet(format!("{stem}.{name}.parquet"), file));
        let file = file.map_err(Error::internal)?;
        Ok(Table { name: name.into(), version, file: Some(file), rows: rows as u64, deleted: Vec::new() })
    }
}
