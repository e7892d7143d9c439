//! Sealing, and what stays the same however many days a store holds.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::memory::{Disk, Memory};
use super::*;

/// A day is busy from 50 rows on, and 500 rows may stay open.
fn sizes() -> Sizes {
    Sizes { chunk_rows: 200, sealed_rows: 2000, spare_keys: 0, ..Sizes::default() }
}

fn process(disk: &Disk) -> (Store, Arc<Memory>) {
    let gate = Memory::bucket(disk.clone());
    (Store::on(gate.clone(), None, Settings::default(), sizes()), gate)
}

/// A record that arrives after all the days of these tests.
fn record(number: u64, id: u64, time: Time) -> Evidence {
    Evidence { arrival: now(), ..span(number, id, time) }
}

fn now() -> Time {
    START.plus(400 * DAY)
}

/// The traces `1000 * day` and on, of two spans each.
fn traffic(day: u32, traces: u64) -> Vec<Evidence> {
    let time = |trace: u64| START.plus(day * DAY + Duration::from_secs(trace));
    let rows = (0..traces).cartesian_product(1..=2);
    rows.map(|(trace, id)| record(1000 * u64::from(day) + trace + 1, id, time(trace))).collect()
}

async fn add(store: &Store, rows: Vec<Evidence>, occasion: Occasion, now: Time) -> CompactionSummary {
    for rows in rows.chunks(50) {
        store.writer().append(batch(rows.to_vec())).await.unwrap();
    }
    store.compact_for(occasion, deriver(), now).await.unwrap()
}

async fn filled(days: u32) -> Disk {
    let disk = Disk::default();
    let store = process(&disk).0;
    add(&store, (0..days).flat_map(|day| traffic(day, 150)).collect(), Occasion::AfterWrite, now()).await;
    store.compact(deriver(), now().plus(DAY)).await.unwrap();
    disk
}

async fn snapshot(disk: &Disk) -> Snapshot {
    process(disk).0.snapshot(deriver(), now()).await.unwrap()
}

fn names(disk: &Disk, folder: &str) -> BTreeSet<String> {
    lock(disk).keys().filter(|name| name.starts_with(folder)).cloned().collect()
}

/// The rows of each file, and whether it has its roll-up.
fn shape(snapshot: &Snapshot) -> Vec<(u64, bool)> {
    snapshot.files(TABLE).iter().map(|file| (file.rows, file.roll_up(ROLL_UP, 1).is_some())).collect()
}

#[tokio::test]
async fn each_day_is_sealed_into_one_segment_in_whatever_order_its_records_came() {
    let mut rows = (0..6).flat_map(|day| traffic(day, 150)).chunks(2).into_iter().map(Vec::from_iter).collect_vec();
    let in_order = snapshot(&filled(6).await).await;
    assert_eq!(shape(&in_order), [(300, true); 6]);

    rows.shuffle(&mut StdRng::seed_from_u64(1));
    let disk = Disk::default();
    add(&process(&disk).0, rows.concat(), Occasion::Request, now()).await;
    let shuffled = snapshot(&disk).await;
    assert_eq!(lines(&shuffled).await, lines(&in_order).await);
    let files = shuffled.files(TABLE);
    assert!(files.iter().all(|file| file.run_times.is_some_and(|(first, last)| last < first.plus(DAY))));
    assert!(files.len() <= 12 && shuffled.manifest().partitions.len() == 6, "{:?}", shape(&shuffled));
}

#[tokio::test]
async fn a_server_seals_a_day_at_rest_and_never_keeps_too_much_open() {
    let disk = Disk::default();
    let store = process(&disk).0;
    add(&store, traffic(0, 150), Occasion::Upkeep, now()).await;
    assert_eq!(names(&disk, "sealed").len(), 0);
    let due = store.backlog().await.unwrap().due.unwrap();
    store.compact_for(Occasion::Upkeep, deriver(), due).await.unwrap();
    assert_eq!(shape(&snapshot(&disk).await), [(300, true)]);

    add(&store, traffic(1, 3000), Occasion::Upkeep, due).await;
    let shape = shape(&snapshot(&disk).await);
    assert!(shape.iter().filter(|(_, sealed)| !sealed).map(|(rows, _)| rows).sum::<u64>() <= 500, "{shape:?}");
    assert!(shape.len() < 10 && shape.iter().all(|(rows, _)| *rows <= 2000), "{shape:?}");
}

#[tokio::test]
async fn a_late_span_or_a_label_reopens_only_its_partition() {
    let label = Evidence { source: Source::Label, ..record(2007, 9, Time(0)) };
    for (late, lines_of_it) in [(record(2007, 3, START.plus(2 * DAY)), 3), (label, 2)] {
        let disk = filled(5).await;
        let (before, store) = (names(&disk, "partitions"), process(&disk).0);
        add(&store, vec![late], Occasion::Upkeep, now()).await;
        assert_eq!(names(&disk, "partitions").difference(&before).count(), 2, "one manifest and its copy");
        let reopened = snapshot(&disk).await;
        assert_eq!(shape(&reopened).iter().filter(|(_, has_roll_up)| *has_roll_up).count(), 4);
        let expected = lines(&reopened).await.unwrap();
        assert_eq!(expected.iter().filter(|line| line.contains("of 3,")).count(), lines_of_it);

        store.compact_for(Occasion::Upkeep, deriver(), now().plus(2 * DAY)).await.unwrap();
        let sealed = snapshot(&disk).await;
        assert!(shape(&sealed).iter().all(|(_, has_roll_up)| *has_roll_up));
        assert_eq!(lines(&sealed).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_commit_takes_the_same_requests_in_a_store_of_ten_times_the_days() {
    let mut costs = Vec::new();
    for days in [4, 40] {
        let disk = filled(days).await;
        let (store, gate) = process(&disk);
        add(&store, traffic(300, 1), Occasion::Upkeep, now()).await;
        let (before, _) = (names(&disk, ""), std::mem::take(&mut *lock(&gate.requests)));
        add(&store, traffic(301, 10), Occasion::Upkeep, now()).await;
        let written: usize = names(&disk, "").difference(&before).map(|name| lock(&disk)[name].len()).sum();
        costs.push((*lock(&gate.requests), written));
    }
    assert_eq!(costs[0].0, costs[1].0);
    assert!(costs[1].1 - costs[0].1 < 36 * 2 * 100, "the root and its copy name each day, and no more: {costs:?}");
}

#[tokio::test]
async fn a_trace_is_found_within_the_longest_gap_and_a_name_or_a_label_at_any_time() {
    let (disk, far) = (Disk::default(), START.plus(100 * DAY));
    let store = process(&disk).0;
    let named = |number, time| anchored(AnchorKind::Run, "job", record(number, 1, time));
    let waiting = Evidence { source: Source::Label, ..record(802, 9, Time(0)) };
    let early = [traffic(0, 150), vec![named(800, START)], vec![waiting], traffic(400, 150)].concat();
    add(&store, early, Occasion::Request, now()).await;
    assert!(snapshot(&disk).await.manifest().segments.iter().all(|segment| segment.partition.is_some()));

    let late = [record(1, 3, START.plus(DAY)), record(2, 3, Time(5)), named(801, far), record(802, 1, far)];
    for (row, (id, size)) in late.into_iter().zip([(1, 3), (2, 3), (800, 2), (802, 2)]) {
        add(&store, vec![row], Occasion::Request, now()).await;
        let groups = snapshot(&disk).await.groups_of(&trace(id).to_string()).await.unwrap();
        assert_eq!(groups.iter().map(|group| group.evidence.len()).collect_vec(), [size], "{id}");
    }
}

#[tokio::test]
async fn in_a_small_store_a_trace_is_found_after_any_gap() {
    let disk = filled(3).await;
    let store =
        Store::on(Memory::bucket(disk.clone()), None, Settings::default(), Sizes { spare_keys: 1000, ..sizes() });
    add(&store, vec![record(1, 3, START.plus(50 * DAY))], Occasion::Upkeep, now()).await;
    assert_eq!(lines(&snapshot(&disk).await).await.unwrap().iter().filter(|line| line.contains("of 3,")).count(), 3);
}

#[tokio::test]
async fn large_files_are_written_in_parts_and_damage_costs_only_a_piece() {
    let local = Local { sizes: Sizes { chunk_rows: 6000, ..Sizes::default() }, ..Local::new() };
    let mut random = StdRng::seed_from_u64(1);
    let rows = (1..=20_000).map(|number| span(number, random.random(), START)).collect_vec();
    for rows in rows.chunks(2500) {
        local.append(rows.to_vec()).await;
    }
    for days in 0..3 {
        local.compact(START.plus(days * DAY)).await;
    }
    let [evidence_file] = &local.files(".evidence")[..] else { panic!("there must be one segment") };
    assert!(evidence_file.metadata().unwrap().len() > 2 * backend::PART_BYTES as u64);
    assert_eq!((local.rows().await, local.open().verify().await.unwrap()), (rows.clone(), vec![]));
    let snapshot = local.snapshot().await;
    for row in rows.iter().step_by(997) {
        assert_eq!(snapshot.groups_of(&row.trace_id.to_string()).await.unwrap()[0].evidence, std::slice::from_ref(row));
    }

    // A changed byte costs only the piece that it lies in.
    let mut content = std::fs::read(evidence_file).unwrap();
    content[100] ^= 1;
    std::fs::write(evidence_file, content).unwrap();
    let damage = local.open().verify().await.unwrap();
    assert!((1..=6000).contains(&damage[0].rows), "{damage:?}");
    local.open().discard(&damage).await.unwrap();
    local.compact(START.plus(3 * DAY)).await;
    assert_eq!(local.rows().await.len() as u64, 20_000 - damage[0].rows);
    assert_eq!(local.open().verify().await.unwrap(), []);
}

#[tokio::test]
async fn a_lost_sealed_file_is_rebuilt_or_named_and_a_partition_has_a_copy() {
    let whole = filled(2).await;
    let expected = lines(&snapshot(&whole).await).await.unwrap();
    for name in names(&whole, "sealed").into_iter().chain(names(&whole, "partitions")) {
        let disk = Disk::new(lock(&whole).clone().into());
        lock(&disk).remove(&name);
        let (reader, compacted) = (process(&disk).0, process(&disk).0);
        let query = async || lines(&reader.snapshot(deriver(), now()).await.unwrap()).await;
        assert!(query().await.map_or_else(|error| error.contains(&name), |lines| lines == expected), "{name}");
        assert_eq!(query().await.unwrap(), expected, "{name}");
        match compacted.compact(deriver(), now()).await {
            Ok(_) => assert_eq!(shape(&snapshot(&disk).await), [(300, true); 2], "{name}"),
            Err(error) => assert!(name.contains(".evidence") && error.to_string().contains(&name), "{error}"),
        }
    }
    lock(&whole).retain(|name, _| !name.starts_with("manifests"));
    assert!(matches!(process(&whole).0.snapshot(deriver(), now()).await, Err(Error::Manifest { .. })));
}

#[tokio::test]
async fn damaged_evidence_holds_up_no_compaction_and_leaves_no_copies() {
    let disk = filled(2).await;
    let name = snapshot(&disk).await.files(EVIDENCE)[0].location.to_string();
    let mut content = lock(&disk)[&name].to_vec();
    content[100] ^= 1;
    lock(&disk).insert(name.clone(), content.into());
    let more = (500..650).map(|number| record(number, 1, START)).collect();
    assert_eq!(add(&process(&disk).0, more, Occasion::Request, now()).await.damaged, Some(name));
    let after = snapshot(&disk).await;
    let listed = after.manifest().files().map(|file| file.name.clone()).collect();
    assert_eq!((lines(&after).await.unwrap().len(), names(&disk, "sealed")), (750, listed));
}

#[tokio::test]
async fn retention_and_erasure_reach_into_sealed_segments() {
    let disk = filled(4).await;
    let store = process(&disk).0;
    let wanted = Forget { ids: vec![trace(3100).to_string()], ..Forget::default() };
    store.erase(&store.find_runs(wanted, deriver(), now()).await.unwrap(), deriver(), now()).await.unwrap();
    let stored = || {
        let files = lock(&disk).clone().into_iter().filter(|(name, _)| name.ends_with(".evidence.parquet"));
        files
            .map(|(_, file)| {
                ParquetRecordBatchReaderBuilder::try_new(file).unwrap().metadata().file_metadata().num_rows()
            })
            .sum::<i64>()
    };
    assert_eq!(stored(), 1198);

    // The first day has expired, and the first third of the second.
    let retention = Some(Period(399 * DAY - Duration::from_secs(50)));
    let settings = Settings { retention, grace: Period(Duration::ZERO), ..Settings::default() };
    let store = Store::on(Memory::bucket(disk.clone()), None, settings, sizes());
    let hours_later = |hours| now().plus(Duration::from_hours(hours));
    assert_eq!(store.compact_for(Occasion::Upkeep, deriver(), now()).await.unwrap().rows_expired, 300);
    assert_eq!(store.compact_for(Occasion::Upkeep, deriver(), hours_later(2)).await.unwrap().rows_expired, 300);
    assert_eq!(stored(), 598);
}

#[tokio::test]
async fn a_disk_too_full_to_seal_loses_nothing_and_holds_up_nothing() {
    let disk = Disk::default();
    let (store, gate) = process(&disk);
    add(&store, traffic(0, 150), Occasion::Upkeep, now()).await;
    let expected = lines(&snapshot(&disk).await).await;
    for room in (1000..).step_by(2000) {
        let later = now().plus(Duration::from_secs(room as u64));
        *lock(&gate.capacity) = gate.used() + room;
        store.compact(deriver(), later).await.unwrap();
        let snapshot = snapshot(&disk).await;
        assert_eq!(lines(&snapshot).await, expected);
        if shape(&snapshot) == [(300, true)] {
            return assert!(room > 3000);
        }
        assert_eq!(names(&disk, "sealed").len() + names(&disk, "partitions").len(), 0);
    }
}
