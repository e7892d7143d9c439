//! Writes groups into a new segment, in memory, deriving one group at a time.

use arrow::array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;

use super::{Bounds, EVIDENCE, Index, Key, Segment, Table, evidence};
use crate::groups::RowGroup;
use crate::layout::{new_stem, parquet_properties};
use crate::references::{References, checks};
use crate::row::Row;
use crate::sealed::Sealed;
use crate::{DerivedTable, Deriver, Error, Result, fingerprint};
use callgauge_model::{Catalog, Evidence, Hash, Time};

/// How many rows of evidence gather before they and what was derived from them are encoded.
const BATCH_ROWS: usize = 4096;

/// `number` is that of the manifest that will first list the segment, which makes it unique.
pub(crate) fn build(
    groups: &[RowGroup<'_>],
    number: u32,
    deriver: &dyn Deriver,
    catalog: &Catalog,
    now: Time,
) -> Result<Segment> {
    let stem = new_stem(number)?;
    let evidence_table =
        DerivedTable { name: EVIDENCE, schema: evidence::evidence_schema(), tune: Box::new(evidence::tune) };
    let mut outputs =
        [evidence_table].into_iter().chain(deriver.tables()).map(Output::new).collect::<Result<Vec<_>>>()?;
    let mut derivation = deriver.start(number, catalog, now);
    let (mut run_times, mut span_times, mut last_active) = (None, None, None);
    let (mut keys, mut due, mut first_rows) = (Vec::new(), Vec::new(), vec![0; outputs.len()]);
    let (mut gathered, mut parts): (Vec<&Row>, _) = (Vec::new(), Vec::new());
    let mut references = References::default();

    for (place, group) in (0u32..).zip(groups) {
        let decoded = group.decode()?;
        let derived = derivation.add(&decoded);
        references.add(&decoded.evidence, catalog);
        gathered.extend(group.rows());
        group.times().for_each(|(start, _)| Bounds::widen(&mut span_times, start.0));
        parts.extend(group.part().map(|part| (place, part)));

        let tasks = derived.tasks.iter().map(|task| Key::task(task));
        let awaited = decoded.evidence.iter().flat_map(|row| absent_entries(row, catalog)).map(Key::awaited);
        keys.extend(group.keys().chain(tasks).chain(awaited).map(|key| (key, place)));
        // A time that has passed would have the group derived again without end.
        due.extend(derived.expires.map(|time| (place, time.0.max(now.0.saturating_add(1)))));
        derived.run_time.iter().for_each(|start| Bounds::widen(&mut run_times, start.0));
        Bounds::widen(&mut last_active, group.last_active().0);
        for (table, output) in outputs.iter().enumerate() {
            let unwritten = table.checked_sub(1).map_or(gathered.len(), |table| derivation.rows(table));
            first_rows.push((output.rows + unwritten) as u32);
        }

        if gathered.len() >= BATCH_ROWS || place as usize + 1 == groups.len() {
            let batches =
                [evidence::to_batch(&gathered).map_err(Error::internal)?].into_iter().chain(derivation.take());
            outputs.iter_mut().zip(batches).try_for_each(|(output, batch)| output.write(&batch))?;
            gathered.clear();
        }
    }
    // These keys speak of the whole segment, so any group will do.
    keys.extend(references.keys().map(|key| (key, 0)));
    Ok(Segment {
        tables: outputs.into_iter().map(|output| output.finish(&stem)).collect::<Result<_>>()?,
        index: Index::new(format!("{stem}.index"), keys, &first_rows, &parts),
        stem,
        deriver: fingerprint(deriver),
        run_times,
        span_times,
        last_active,
        due,
        stale: false,
        tainted: false,
    })
}

/// The catalogue entries that a row names and that have not been read yet. An entry is never written after a row that
/// needs it, but a listing may show the later of two new files alone, and two collectors' clocks may differ.
fn absent_entries(row: &Evidence, catalog: &Catalog) -> impl Iterator<Item = Hash> {
    let facts = &row.facts;
    let checked = checks(facts).flatten().map(|check| check.definition);
    let definitions = checked.chain(facts.execution.as_ref().and_then(|execution| execution.definition));
    let toolset = facts.offered.filter(|hash| !catalog.toolsets.contains_key(hash));
    definitions.filter(|hash| !catalog.definitions.contains_key(hash)).chain(toolset)
}

struct Output {
    name: &'static str,
    writer: ArrowWriter<Vec<u8>>,
    rows: usize,
}

impl Output {
    fn new(table: DerivedTable) -> Result<Self> {
        let properties = (table.tune)(parquet_properties()).build();
        // Parquet's own types say all, and every query would parse Arrow's copy of them again for each file.
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), table.schema, options).map_err(Error::internal)?;
        Ok(Self { name: table.name, writer, rows: 0 })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        self.writer.write(batch).map_err(Error::internal)
    }

    fn finish(self, stem: &str) -> Result<Table> {
        let file = (self.rows > 0).then(|| Sealed::parquet(format!("{stem}.{}.parquet", self.name), self.writer));
        let file = file.transpose().map_err(Error::internal)?;
        Ok(Table { name: self.name.into(), file, rows: self.rows as u64, dead: Vec::new() })
    }
}
