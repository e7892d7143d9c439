//! A golden test: no derived table or roll-up changes unless its version rises.
//!
//! It derives the evidence of the store that is kept in `tests/storage/format-2`, and compares the outcome with
//! `table-versions.json` beside that. After raising a version, run it with `UPDATE_DOCS=1`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use callgauge_model::Time;
use callgauge_store::{EVIDENCE, Settings, Snapshot, Store};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::{Deserialize, Serialize};

use crate::roll_ups::conform;
use crate::{Answer, deriver};

/// A time at which every run of the kept store has closed.
const NOW: Time = Time(2_000_000_000_000_000_000);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Golden {
    name: String,
    version: u32,
    /// It is `None` for a roll-up, which only its own version reads.
    readable_from: Option<u32>,
    columns: String,
    rows: usize,
    digest: String,
}

impl Golden {
    fn of(
        name: &str,
        (version, readable_from): (u32, Option<u32>),
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
    ) -> Self {
        let columns = schema.fields().iter().map(|field| format!("{}: {}", field.name(), field.data_type())).join("; ");
        let rows: Vec<serde_json::Value> = serde_json::from_slice(&Answer { schema, batches }.json().unwrap()).unwrap();
        let digest = blake3::hash(rows.iter().map(ToString::to_string).sorted().join("\n").as_bytes());
        Self {
            name: name.into(),
            version,
            readable_from,
            columns,
            rows: rows.len(),
            digest: digest.to_hex()[..16].into(),
        }
    }

    /// What is wrong with going from this to `new`.
    fn objection(&self, new: &Self) -> Option<&'static str> {
        let is_table = self.readable_from.is_some();
        if is_table
            && (new.name != self.name || !self.columns.split("; ").all(|old| new.columns.split("; ").contains(old)))
        {
            Some("an earlier release must still read it, so it must keep its place and its columns")
        } else if new != self && new.version <= self.version {
            Some("it has changed, so its version must rise")
        } else if is_table && new.columns != self.columns && new.readable_from != Some(new.version) {
            Some("it has a new column, so it must be readable only from its new version")
        } else {
            None
        }
    }
}

fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/storage").join(name)
}

/// Every stored row of a table, including deleted ones.
async fn stored_rows(snapshot: &Snapshot, table: &str) -> Vec<RecordBatch> {
    let mut batches = Vec::new();
    for file in snapshot.files(table) {
        let content = snapshot.object_store().get(&file.location).await.unwrap().bytes().await.unwrap();
        batches.extend(ParquetRecordBatchReaderBuilder::try_new(content).unwrap().build().unwrap().map(Result::unwrap));
    }
    batches
}

async fn derived_today() -> Vec<Golden> {
    let (deriver, store) = (deriver(), Store::open(kept("format-2").to_str().unwrap(), &Settings::default()).unwrap());
    let snapshot = store.snapshot(deriver.clone(), NOW).await.unwrap();
    let evidence = stored_rows(&snapshot, EVIDENCE).await;
    let records = evidence.iter().flat_map(|batch| callgauge_store::decode_evidence(batch).unwrap());
    let mut groups = BTreeMap::new();
    for trace in records.map(|record| record.trace_id).unique().collect_vec() {
        groups
            .extend(snapshot.groups_of(&trace.to_string()).await.unwrap().into_iter().map(|it| (it.name.clone(), it)));
    }
    let mut derivation = deriver.start(0, snapshot.catalog(), NOW);
    groups.values().for_each(|group| drop(derivation.add(group)));

    let (mut golden, mut tables) = (Vec::new(), BTreeMap::from([(EVIDENCE, evidence)]));
    for (table, batch) in deriver.tables().into_iter().zip(derivation.take()) {
        golden.push(Golden::of(
            table.name,
            (table.version, Some(table.readable_from)),
            table.schema,
            vec![batch.clone()],
        ));
        tables.insert(table.name, vec![batch]);
    }
    for roll_up in deriver.roll_ups() {
        let read = |batch| conform(batch, &roll_up.reads, |field| panic!("there is no column {field}"));
        let rows = stream::iter(tables[roll_up.table].iter().map(read).collect_vec()).boxed();
        let rolled = (roll_up.roll)(rows).try_collect().await.unwrap();
        golden.push(Golden::of(roll_up.name, (roll_up.version, None), roll_up.schema.clone(), rolled));
    }
    golden
}

#[tokio::test]
async fn each_version_is_current() {
    let (today, file) = (derived_today().await, kept("table-versions.json"));
    let read = || serde_json::from_slice::<Vec<Golden>>(&std::fs::read(&file).unwrap()).unwrap();
    for (place, old) in read().iter().enumerate() {
        let new =
            if old.readable_from.is_some() { today.get(place) } else { today.iter().find(|it| it.name == old.name) };
        // A roll-up changes with its table, and is made again whenever that is.
        let is_table_newer =
            old.readable_from.is_none() && read().iter().zip(&today).any(|(a, b)| a.version < b.version);
        let objection =
            new.and_then(|new| old.objection(new).filter(|_| !is_table_newer || new.columns != old.columns));
        assert_eq!(objection, None, "{}", old.name);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, serde_json::to_string_pretty(&today).unwrap() + "\n").unwrap();
    }
    assert!(read() == today, "table-versions.json is stale: run this test with UPDATE_DOCS=1");
    assert!(today.iter().all(|table| table.rows > 0), "the kept store must give every table some rows: {today:?}");
}
