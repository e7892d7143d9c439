//! Two releases on one store, and the conversion from format 1.

use super::memory::{Disk, Event, Memory};
use super::*;

fn process(disk: &Disk) -> (Store, Arc<Memory>) {
    let gate = Memory::bucket(disk.clone());
    (Store::on(gate.clone(), None, Settings::default(), Sizes { chunk_rows: 40, ..Sizes::default() }), gate)
}

fn release(version: u32, readable_from: u32) -> Arc<dyn Deriver> {
    Arc::new(Describer { version, readable_from })
}

async fn filled() -> (Store, Vec<String>) {
    let store = process(&Disk::default()).0;
    for day in 0..4 {
        let rows = (1..=30).map(|number| span(u64::from(100 * day + number), 1, START.plus(day * DAY)));
        store.writer().append(batch(rows)).await.unwrap();
    }
    store.compact(deriver(), START).await.unwrap();
    let expected = lines(&store.snapshot(deriver(), START).await.unwrap()).await.unwrap();
    (store, expected)
}

fn versions(store: &Store) -> Vec<u32> {
    store.storage.last_seen_manifest().segments.iter().map(|it| it.derived()[0].version).sorted().collect()
}

#[tokio::test]
async fn tables_are_upgraded_once_and_never_downgraded() {
    let (store, _) = filled().await;
    let written = async |version| store.compact(release(version, 1), START).await.unwrap().segments_written;
    assert_eq!([written(1).await, written(2).await, written(1).await, written(2).await], [0, 4, 0, 0]);
    assert_eq!(versions(&store), [2; 4]);
}

#[tokio::test]
async fn a_query_derives_nothing_unless_a_table_lacks_its_columns() {
    let (store, expected) = filled().await;
    store.compact(release(2, 1), START).await.unwrap();
    for (reader, in_memory) in [(release(1, 1), false), (release(3, 2), false), (release(3, 3), true)] {
        let snapshot = store.snapshot(reader, START).await.unwrap();
        assert!(snapshot.manifest().segments.iter().all(|segment| segment.is_in_memory() == in_memory));
        assert_eq!(lines(&snapshot).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn an_import_takes_the_inbox_and_leaves_most_of_an_upgrade_to_the_server() {
    let (store, _) = filled().await;
    store.writer().append(batch([span(9000, 1, START.plus(9 * DAY))])).await.unwrap();
    assert_eq!(store.compact_for(Occasion::AfterWrite, release(2, 1), START).await.unwrap().files_compacted, 1);
    assert_eq!(versions(&store), [1, 1, 1, 2, 2]);
    while store.backlog().await.unwrap().is_due(START) {
        store.compact_for(Occasion::Upkeep, release(2, 1), START).await.unwrap();
    }
    assert_eq!(versions(&store), [2; 5]);
}

/// The store that `tests/storage/format_1.rs` describes.
fn of_format_1() -> Disk {
    let (kept, disk) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/storage/format_1"), Disk::default());
    for folder in ["manifests", "segments"] {
        for file in kept.join(folder).read_dir().unwrap().map(Result::unwrap) {
            let name = format!("{folder}/{}", file.file_name().display());
            lock(&disk).insert(name, std::fs::read(file.path()).unwrap().into());
        }
    }
    disk
}

async fn all_of(disk: &Disk) -> (Vec<Evidence>, Vec<String>) {
    let snapshot = process(disk).0.snapshot(deriver(), START).await.unwrap();
    (evidence(&snapshot).await.unwrap(), lines(&snapshot).await.unwrap())
}

async fn is_converted(disk: &Disk) -> bool {
    let manifest = process(disk).0.storage.latest_manifest().await.unwrap();
    !manifest.is_of_format_1 && manifest.segments.iter().all(|segment| segment.format == FORMAT)
}

#[tokio::test]
async fn the_first_write_shuts_out_the_earlier_release_and_a_reader_changes_nothing() {
    let disk = of_format_1();
    let (store, before) = (process(&disk).0, lock(&disk).clone());
    store.snapshot(deriver(), START).await.unwrap();
    assert!(*lock(&disk) == before);
    store.writer().append(batch([span(1, 1, START)])).await.unwrap();
    assert!(!process(&disk).0.storage.latest_manifest().await.unwrap().is_of_format_1);
}

#[tokio::test]
async fn a_conversion_may_die_at_any_operation() {
    let expected = all_of(&of_format_1()).await;
    for passes in (0..).step_by(5) {
        let disk = of_format_1();
        let (dying, gate) = process(&disk);
        *lock(&gate.script) = Some((passes, Event::Crash));
        let finished = dying.compact(deriver(), START).await.is_ok();
        assert_eq!(all_of(&disk).await, expected, "at {passes}");
        process(&disk).0.compact(deriver(), START).await.unwrap();
        assert!(is_converted(&disk).await && all_of(&disk).await == expected, "at {passes}");
        if finished {
            return assert!(passes > 50);
        }
    }
}

#[tokio::test]
async fn a_conversion_may_fill_the_disk_at_any_point() {
    let expected = all_of(&of_format_1()).await;
    for room in (0..).step_by(3000) {
        let disk = of_format_1();
        let (store, gate) = process(&disk);
        *lock(&gate.capacity) = gate.used() + room;
        let result = store.compact(deriver(), START).await;
        assert_eq!(all_of(&disk).await, expected, "with {room} bytes");
        match result {
            Ok(_) => return assert!(room > 0 && is_converted(&disk).await),
            Err(error) => assert!(matches!(error, Error::Full { .. }), "{error}"),
        }
    }
}
