//! The store as a whole, with a deriver whose rows show all that it was given.

mod catalog;
mod clocks;
mod compaction;
mod damage;
mod erasure;
mod full_disk;
mod inbox;
mod keys;
mod memory;
mod model;
mod partitions;
mod runs;
mod simulation;
mod upgrades;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use callgauge_model::*;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::backend::Folder;
use crate::sizes::Sizes;
use crate::*;

const TABLE: &str = "lines";
const ROLL_UP: &str = "letters";
const START: Time = Time(1_800_000_000_000_000_000);
/// How long a group without span 1 stays open.
const OPEN: Duration = Duration::from_secs(300);
const DAY: Duration = Duration::from_secs(86_400);

fn trace(number: u64) -> TraceId {
    TraceId(u128::from(number).to_be_bytes())
}

fn span(trace_number: u64, id: u64, time: Time) -> Evidence {
    let span_id = SpanId(id.to_be_bytes());
    Evidence { trace_id: trace(trace_number), span_id, start: time, end: time, arrival: time, ..Evidence::default() }
}

fn anchored(kind: AnchorKind, id: &str, row: Evidence) -> Evidence {
    Evidence { anchor: Anchor { kind, id: Some(made_up(id)) }, ..row }
}

fn batch(evidence: impl IntoIterator<Item = Evidence>) -> Batch {
    Batch { evidence: evidence.into_iter().collect(), entries: Vec::new() }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

/// A line for each span, which depends on its whole group, on the catalogue and on the time.
fn describe(group: &Group, catalog: &Catalog, now: Time) -> (Vec<String>, Derived) {
    let spans = group.evidence.iter().filter(|row| row.source != Source::Label).collect_vec();
    let rooted = spans.iter().any(|row| row.span_id == SpanId(1u64.to_be_bytes()));
    let expires = spans.iter().map(|row| row.end.plus(OPEN)).max().filter(|closing| !rooted && *closing > now);
    let tasks = spans.iter().filter_map(|row| row.facts.task_id.clone()).collect_vec();
    let labels = tasks.iter().map(|task| catalog.task_labels.get(task).map(|label| label.time.0)).collect_vec();
    let line = |row: &&Evidence| {
        let known = row.facts.offered.map(|hash| catalog.toolsets.contains_key(&hash));
        let (anchor, size, open) = (&group.anchor, group.evidence.len(), expires.is_some());
        let run = format!("{} by {anchor:?} of {size}, cut short {}", group.name, group.cut_short);
        format!("{} {} in {run}, open {open}, labels {labels:?}, {known:?}", row.trace_id, row.span_id)
    };
    let run_time = spans.iter().map(|row| row.start).min();
    (spans.iter().map(line).collect(), Derived { run_time, expires, tasks })
}

struct Describer {
    version: u32,
    readable_from: u32,
}

struct Describing<'a> {
    catalog: &'a Catalog,
    now: Time,
    lines: Vec<String>,
}

fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("line", DataType::Utf8, false)]))
}

fn deriver() -> Arc<dyn Deriver> {
    Arc::new(Describer { version: 1, readable_from: 1 })
}

impl Deriver for Describer {
    fn tables(&self) -> Vec<DerivedTable> {
        let Self { version, readable_from } = *self;
        vec![DerivedTable { name: TABLE, version, readable_from, schema: schema(), tune: Box::new(|plain| plain) }]
    }

    fn roll_ups(&self) -> Vec<RollUp> {
        let count = |batch: RecordBatch| {
            let letters = StringArray::from_iter_values([letters(&texts(&batch)).to_string()]);
            RecordBatch::try_new(schema(), vec![Arc::new(letters)]).unwrap()
        };
        let roll = Box::new(move |rows: Batches| rows.map_ok(count).boxed());
        vec![RollUp { name: ROLL_UP, version: self.version, schema: schema(), table: TABLE, reads: schema(), roll }]
    }

    fn start<'a>(&'a self, _: u32, catalog: &'a Catalog, now: Time) -> Box<dyn Derivation + 'a> {
        Box::new(Describing { catalog, now, lines: Vec::new() })
    }
}

impl Derivation for Describing<'_> {
    fn add(&mut self, group: &Group) -> Derived {
        assert!(group.evidence.is_sorted_by(|a, b| (a.trace_id, a.span_id) < (b.trace_id, b.span_id)));
        let (lines, derived) = describe(group, self.catalog, self.now);
        self.lines.extend(lines);
        derived
    }

    fn rows(&self, _: usize) -> usize {
        self.lines.len()
    }

    fn take(&mut self) -> Vec<RecordBatch> {
        let lines = StringArray::from_iter_values(self.lines.drain(..));
        vec![RecordBatch::try_new(schema(), vec![Arc::new(lines)]).unwrap()]
    }
}

/// A file's rows without the deleted ones, read as a query engine would.
async fn scan<T>(snapshot: &Snapshot, file: &TableFile, read: fn(&RecordBatch) -> Vec<T>) -> Result<Vec<T>, String> {
    let reply = snapshot.object_store().get(&file.location).await.map_err(|error| error.to_string())?;
    let batches = ParquetRecordBatchReaderBuilder::try_new(reply.bytes().await.unwrap()).unwrap().build().unwrap();
    let numbered = (0..).zip(batches.flat_map(|batch| read(&batch.unwrap())));
    Ok(numbered
        .filter(|(at, _)| !file.deleted.iter().any(|deleted| deleted.contains(at)))
        .map(|(_, row)| row)
        .collect())
}

fn texts(batch: &RecordBatch) -> Vec<String> {
    batch.column(0).as_string::<i32>().iter().flatten().map(String::from).collect()
}

fn letters(lines: &[String]) -> usize {
    lines.iter().map(String::len).sum()
}

/// The derived lines, in order. Each roll-up that is offered must agree with them.
async fn lines(snapshot: &Snapshot) -> Result<Vec<String>, String> {
    let mut lines = Vec::new();
    for file in snapshot.files(TABLE) {
        let own = scan(snapshot, &file, texts).await?;
        for table in file.segment.iter().flat_map(|segment| segment.valid_roll_ups()) {
            let counts = scan(snapshot, &file.roll_up(&table.name, table.version).unwrap(), texts).await?;
            assert_eq!(counts.iter().map(|count| count.parse::<usize>().unwrap()).sum::<usize>(), letters(&own));
        }
        lines.extend(own);
    }
    Ok(lines.into_iter().sorted().collect())
}

async fn evidence(snapshot: &Snapshot) -> Result<Vec<Evidence>, String> {
    let mut rows = Vec::new();
    for file in snapshot.files(EVIDENCE) {
        rows.extend(scan(snapshot, &file, |batch| decode_evidence(batch).unwrap()).await?);
    }
    Ok(rows.into_iter().sorted_by_key(|row| (row.trace_id, row.span_id)).collect())
}

/// A store in a temporary folder.
struct Local {
    folder: tempfile::TempDir,
    settings: Settings,
    sizes: Sizes,
}

impl Local {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let settings = Settings { key_folder: Some(folder.path().join("keys")), ..Settings::default() };
        Self { folder, settings, sizes: Sizes::default() }
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// As a new process would.
    fn open(&self) -> Store {
        Store::on(Arc::new(Folder::new(self.data())), Some(self.data()), self.settings.clone(), self.sizes)
    }

    async fn append(&self, rows: impl IntoIterator<Item = Evidence>) {
        self.open().writer().append(batch(rows)).await.unwrap();
    }

    async fn compact(&self, now: Time) -> CompactionSummary {
        self.open().compact(deriver(), now).await.unwrap()
    }

    async fn snapshot(&self) -> Snapshot {
        self.open().snapshot(deriver(), START).await.unwrap()
    }

    async fn rows(&self) -> Vec<Evidence> {
        evidence(&self.snapshot().await).await.unwrap()
    }

    /// Sorted.
    fn files(&self, part_of_name: &str) -> Vec<PathBuf> {
        let list = |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let files = list(&self.data()).flat_map(|folder| list(&folder));
        let named = |file: &PathBuf| file.strip_prefix(self.data()).unwrap().to_str().unwrap().contains(part_of_name);
        files.filter(named).sorted().collect()
    }
}

fn made_up(text: &str) -> Redacted {
    Redacted::literal(text.to_owned().leak())
}
