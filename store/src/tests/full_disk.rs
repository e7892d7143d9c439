//! A disk with no room left, and the grace period of replaced files.

use super::memory::{Disk, Event, Memory};
use super::*;

fn store_on(disk: &Arc<Memory>, retention: Option<Duration>) -> Store {
    Store::on(
        disk.clone(),
        None,
        Settings { retention: retention.map(Period), ..Settings::default() },
        Sizes::default(),
    )
}

async fn append(store: &Store, traces: std::ops::Range<u64>, id: u64, time: Time) {
    store.writer().append(batch(traces.map(|number| span(number, id, time)))).await.unwrap();
}

async fn count(store: &Store) -> usize {
    evidence(&store.snapshot(deriver(), START).await.unwrap()).await.unwrap().len()
}

#[tokio::test]
async fn replaced_files_make_room_once_their_grace_is_over() {
    let disk = Memory::new(Disk::default());
    let store = store_on(&disk, None);
    for id in 1..=5 {
        store.compact(deriver(), START).await.unwrap();
        append(&store, 1..200, id, START).await;
    }
    // One more file of the new segment fits, and then nothing does.
    let (used, files) = (disk.used(), lock(&disk.disk).len());
    *lock(&disk.capacity) = used + 5000;
    assert!(matches!(store.compact(deriver(), START).await, Err(Error::Full { .. })));
    // Only the empty file that kept the log open has gone.
    assert_eq!((disk.used(), lock(&disk.disk).len()), (used, files - 1));

    *lock(&disk.capacity) = used;
    assert_eq!(store.compact(deriver(), START.plus(DAY)).await.unwrap().files_compacted, 1);
    assert_eq!(count(&store).await, 5 * 199);
}

#[tokio::test]
async fn retention_makes_room_where_no_byte_is_free() {
    let disk = Memory::new(Disk::default());
    let (store, later) = (store_on(&disk, Some(7 * DAY)), START.plus(10 * DAY));
    for traces in [1..2000, 2000..2500, 2500..2600] {
        append(&store, traces, 1, START).await;
        store.compact(deriver(), START).await.unwrap();
    }
    append(&store, 3000..3500, 1, later).await;
    *lock(&disk.capacity) = disk.used();
    assert!(matches!(store.compact(deriver(), later).await, Err(Error::Full { .. })));
    assert_eq!(count(&store).await, 500);
    assert_eq!(store.compact(deriver(), later.plus(DAY)).await.unwrap().files_compacted, 1);
    assert_eq!(count(&store).await, 500);
}

#[tokio::test]
async fn grace_counts_from_the_commit_however_long_the_compaction_took() {
    const DELAY: Duration = Duration::from_millis(20);
    let disk = Memory::new(Disk::default());
    let store = store_on(&disk, None);
    append(&store, 1..2, 1, START).await;
    store.compact(deriver(), START).await.unwrap();
    append(&store, 1..2, 2, START).await;
    *lock(&disk.script) = Some((0, Event::Interruption(Box::new(|| std::thread::sleep(DELAY)))));
    let until = store.compact(deriver(), START).await.unwrap().replaced_files_stay_until.unwrap();
    assert!(until >= START.plus(Settings::default().grace.0 + DELAY));
}
