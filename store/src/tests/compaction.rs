//! Writes, intake, merges and retention.

use futures::future::try_join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::memory::{Disk, Memory};
use super::*;

#[tokio::test]
async fn reading_or_compacting_an_absent_store_creates_nothing() {
    let local = Local::new();
    assert_eq!(local.rows().await, []);
    assert_eq!(local.compact(START).await, CompactionSummary::default());
    assert!(!local.data().exists());
}

#[tokio::test]
async fn concurrent_appends_share_one_write() {
    let local = Local::new();
    let writer = local.open().writer();
    try_join_all((1..=20).map(|number| writer.append(batch([span(number, 1, START)])))).await.unwrap();
    assert_eq!(local.files("inbox").len(), 1);
    assert_eq!(local.rows().await.len(), 20);
}

#[tokio::test]
async fn a_batch_that_is_announced_and_never_comes_holds_up_no_other() {
    let local = Local::new();
    let writer = local.open().writer();
    let late = writer.announce();
    writer.append(batch([span(1, 1, START)])).await.unwrap();
    late.append(batch([span(2, 1, START)])).await.unwrap();
    assert_eq!(local.rows().await.len(), 2);
}

#[test]
fn batches_that_are_joined_keep_each_row_with_its_facts_and_origin() {
    let row = |number: u8| Evidence {
        origin: Arc::new(Origin { key_id: Hash([number; 8]), ..Origin::default() }),
        facts: Facts { dropped: number.into(), ..Facts::default() },
        ..span(number.into(), 1, START)
    };
    let mut joined: EncodedEvidence = (0..20).map(row).collect();
    joined.append((20..40).map(row).collect());
    assert_eq!(joined.decode().unwrap(), (0..40).map(row).collect_vec());
}

#[tokio::test]
async fn a_failed_write_is_reported_and_the_next_one_works() {
    let local = Local::new();
    std::fs::create_dir(local.data()).unwrap();
    std::fs::write(local.data().join("inbox"), "in the way").unwrap();
    let writer = local.open().writer();
    assert!(matches!(writer.append(batch([span(1, 1, START)])).await, Err(Error::Io { action: "write", .. })));
    std::fs::remove_file(local.data().join("inbox")).unwrap();
    writer.append(batch([span(1, 1, START)])).await.unwrap();
    assert_eq!(local.rows().await.len(), 1);
}

#[tokio::test]
async fn every_field_survives_both_formats() {
    let local = Local::new();
    let row = Evidence {
        parent_span_id: Some(SpanId([7; 8])),
        source: Source::Log,
        name: Redacted::literal("a näme"),
        start: Time(i64::MIN),
        end: Time(i64::MAX),
        status: Status::Error,
        origin: Arc::new(Origin { service: Some(Redacted::literal("shop")), ..Origin::default() }),
        facts: Facts { success: Some(false), ..Facts::default() },
        ..anchored(AnchorKind::Session, "s", span(1, 2, START))
    };
    let rows = [span(1, 1, START), row];
    local.append(rows.clone()).await;
    assert_eq!(local.rows().await, rows);
    local.compact(START).await;
    assert_eq!(local.rows().await, rows);
}

#[tokio::test]
async fn one_group_is_found_among_many_by_its_name_or_any_of_its_traces() {
    let local = Local::new();
    let mut random = StdRng::seed_from_u64(1);
    let mut run =
        |number: u64| anchored(AnchorKind::Run, &format!("run-{}", number / 2), span(number, random.random(), START));
    let rows = (2..12_000).map(&mut run).collect_vec();
    local.append(rows.clone()).await;
    local.compact(START).await;
    let snapshot = local.snapshot().await;
    for pair in rows.chunks(2).step_by(599) {
        for id in [pair[0].anchor.id.as_ref().unwrap().to_string(), pair[1].trace_id.to_string()] {
            assert_eq!(snapshot.groups_of(&id).await.unwrap()[0].evidence, pair);
        }
    }
    assert_eq!(snapshot.groups_of("run-6000").await.unwrap(), []);
    assert_eq!(evidence(&snapshot).await.unwrap(), rows);
}

#[tokio::test]
async fn a_late_span_moves_its_group_and_leaves_the_segments_files_alone() {
    let local = Local::new();
    local.append((1..=9).map(|number| span(number, 1, START))).await;
    local.compact(START).await;
    local.append([span(5, 2, START)]).await;
    local.compact(START).await;
    let files = local.snapshot().await.files(TABLE);
    assert_eq!(
        files.iter().map(|file| (file.rows, file.deleted.first().cloned())).collect_vec(),
        [(9, Some(4..5)), (2, None)]
    );
}

#[tokio::test]
async fn labels_for_a_sample_of_runs_leave_no_segment_fragmented() {
    let local = Local::new();
    local.append((1..=200).map(|number| span(number, 1, START.plus(number as u32 * DAY)))).await;
    local.compact(START).await;
    let label = |number| Evidence { source: Source::Label, ..span(number, 99, START) };
    local.append((1..=200).step_by(5).map(label)).await;
    local.compact(START).await;
    let files = local.snapshot().await.files(EVIDENCE);
    assert_eq!(files.iter().map(|file| (file.rows, file.deleted.len())).collect_vec(), [(80, 0), (160, 0)]);
}

#[tokio::test]
async fn labels_for_many_runs_are_compacted_in_bounded_parts_that_stay_in_time_order() {
    let local = Local { sizes: Sizes { chunk_rows: 200, ..Sizes::default() }, ..Local::new() };
    let shuffled = |day: u64| day * 37 % 101;
    for first in (1..=100).step_by(20) {
        let rows = (first..first + 20).cartesian_product(1..=10);
        local.append(rows.map(|(day, id)| span(shuffled(day), id, START.plus(day as u32 * DAY)))).await;
    }
    local.compact(START).await;
    local.append((1..=100).map(|number| Evidence { source: Source::Label, ..span(number, 99, START) })).await;
    let snapshot = local.snapshot().await;
    let sizes = snapshot.files(EVIDENCE).iter().map(|file| file.rows).collect_vec();
    assert_eq!(sizes, [198, 198, 198, 198, 198, 110]);
    assert_eq!(files_of_day(&snapshot, 50), 1);
    assert_eq!(lines(&snapshot).await.unwrap().iter().filter(|line| line.contains("of 11")).count(), 1000);
}

#[tokio::test]
async fn a_task_label_reaches_more_runs_than_a_manifest_would_list() {
    let local = Local::new();
    let task_id = Some(Redacted::literal("task"));
    let facts = Facts { task_id: task_id.clone(), ..Facts::default() };
    local.append((1..=1500).map(|number| Evidence { facts: facts.clone(), ..span(number, 1, START) })).await;
    local.compact(START).await;
    let entries = vec![Entry::TaskLabel(Label { task_id, time: Time(7), ..Label::default() })];
    local.open().writer().append(Batch { entries, ..Batch::default() }).await.unwrap();
    assert_eq!(local.open().catalog().await.unwrap().task_labels.len(), 1);
    local.compact(START).await;
    let lines = lines(&local.snapshot().await).await.unwrap();
    assert_eq!(lines.iter().filter(|line| line.contains("labels [Some(7)]")).count(), 1500);
}

#[tokio::test]
async fn a_snapshot_is_reused_until_something_changes() {
    let local = Local::new();
    let reader = local.open();
    let version = async |now| reader.snapshot(deriver(), now).await.unwrap().version();
    local.append([span(1, 2, START)]).await;
    let first = version(START).await;
    assert_eq!(version(START.plus(OPEN / 2)).await, first);
    assert_ne!(version(START.plus(OPEN)).await, first);
}

#[tokio::test]
async fn a_reader_notices_that_its_store_was_deleted_and_made_again() {
    let local = Local::new();
    let reader = local.open();
    for (number, compacted) in [(1, false), (2, false), (3, true), (4, true)] {
        local.append([span(number, 1, START)]).await;
        if compacted {
            local.compact(START).await;
            let manifest = std::fs::File::open(&local.files("1.json")[0]).unwrap();
            manifest.set_modified(std::time::UNIX_EPOCH + number as u32 * DAY).unwrap();
        }
        let snapshot = reader.snapshot(deriver(), START).await.unwrap();
        assert_eq!(evidence(&snapshot).await.unwrap(), [span(number, 1, START)]);
        std::fs::remove_dir_all(local.data()).unwrap();
    }
}

#[tokio::test]
async fn retention_expires_whole_runs() {
    let mut local = Local::new();
    let later = START.plus(10 * DAY);
    local.append([span(1, 1, START)]).await;
    local.compact(START).await;
    let label = Evidence { source: Source::Label, ..span(2, 9, later) };
    local.append([span(2, 1, START), label, span(3, 1, START), span(3, 2, later)]).await;
    assert_eq!(local.compact(later).await.rows, 5);

    local.settings.retention = Some(Period(7 * DAY));
    assert!(local.open().backlog().await.unwrap().is_due(later));
    assert_eq!(local.compact(later).await.rows_expired, 3);
    assert_eq!(local.rows().await, [span(3, 1, START), span(3, 2, later)]);
    local.compact(later.plus(DAY)).await;
    assert_eq!(local.files(".evidence").len(), 1);
    assert!(!local.open().backlog().await.unwrap().is_due(later.plus(DAY)));
}

/// A month of one-run requests, with the sizes scaled down along with their number.
#[tokio::test]
async fn files_stay_few_and_in_time_order_over_a_month() {
    const REQUESTS: u32 = 1500;
    let disk = Disk::default();
    let store =
        Store::on(Memory::new(disk.clone()), None, Settings::default(), Sizes { chunk_rows: 500, ..Sizes::default() });
    let (mut most_files, mut rewritten) = (0, 0);
    for number in 1..=REQUESTS {
        let now = START.plus(30 * DAY / REQUESTS * number);
        store.writer().append(batch([span(number.into(), 1, now)])).await.unwrap();
        if number % 5 == 0 {
            assert!(store.backlog().await.unwrap().is_due(now));
            rewritten += store.compact(deriver(), now).await.unwrap().segments_written;
            most_files = most_files.max(lock(&disk).len());
        }
    }
    assert!(most_files < 100, "{most_files} files");
    assert!(rewritten < u64::from(REQUESTS) / 5 * 3 / 2, "{rewritten} segments written");
    let snapshot = store.snapshot(deriver(), START.plus(31 * DAY)).await.unwrap();
    assert_eq!(lines(&snapshot).await.unwrap().len(), REQUESTS as usize);
    for day in [1, 9, 17] {
        assert!((1..=2).contains(&files_of_day(&snapshot, day)));
    }
}

#[tokio::test]
async fn each_operation_makes_only_the_requests_that_the_manual_lists() {
    let disk = Disk::default();
    let (writing, reading) = (Memory::bucket(disk.clone()), Memory::bucket(disk));
    let [writer, reader] =
        [&writing, &reading].map(|gate| Store::on(gate.clone(), None, Settings::default(), Sizes::default()));
    let made = |gate: &Memory| {
        let Requests { writes, reads, listings, deletions } = std::mem::take(&mut *lock(&gate.requests));
        format!("{writes} writes, {reads} reads, {listings} listings, {deletions} deletions")
    };
    let query = async || evidence(&reader.snapshot(deriver(), START).await.unwrap()).await.unwrap().len();
    let mut random = StdRng::seed_from_u64(1);

    writer.writer().append(batch((0..5000).map(|_| span(random.random(), random.random(), START)))).await.unwrap();
    assert_eq!(made(&writing), "1 writes, 0 reads, 0 listings, 0 deletions");
    writer.compact_for(Occasion::Upkeep, deriver(), START).await.unwrap();
    // The first compaction makes a full sweep, which takes four of these listings.
    assert_eq!(made(&writing), "5 writes, 1 reads, 9 listings, 1 deletions");

    // The manifest, and the tail and the body of the one file.
    assert_eq!((query().await, made(&reading)), (5000, "0 writes, 3 reads, 3 listings, 0 deletions".into()));
    assert_eq!((query().await, made(&reading)), (5000, "0 writes, 0 reads, 2 listings, 0 deletions".into()));
    for (number, reads) in [(1, 3), (2, 1)] {
        // The second time, the index is cached.
        writer.writer().append(batch([span(1, number, START)])).await.unwrap();
        assert_eq!(query().await, 5000 + number as usize);
        assert_eq!(made(&reading), format!("0 writes, {reads} reads, 2 listings, 0 deletions"));
    }
}

/// How many files a question about one day must read.
fn files_of_day(snapshot: &crate::Snapshot, day: u32) -> usize {
    let (start, end) = (START.plus(day * DAY), START.plus((day + 1) * DAY));
    let times = snapshot.files(TABLE).into_iter().filter_map(|file| file.run_times);
    times.filter(|(first, last)| *first < end && *last >= start).count()
}
