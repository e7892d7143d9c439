//! Logs that grow, are closed by others, are torn or damaged, and are read once.

use std::fs;

use super::memory::{Disk, Event, Memory};
use super::*;
use crate::frames::HEADER_BYTES;

async fn send(store: &Store, number: u64) -> Result<()> {
    store.writer().append(batch([span(number, 1, START)])).await
}

async fn traces(store: &Store) -> Result<Vec<u64>> {
    let rows = evidence(&store.snapshot(deriver(), START).await?).await.unwrap();
    Ok(rows.iter().map(|row| u128::from_be_bytes(row.trace_id.0) as u64).collect())
}

fn store_on(gate: &Arc<Memory>) -> Store {
    Store::on(gate.clone(), None, Settings::default(), Sizes::default())
}

/// A segment with trace 1, and a live log with a frame for each of 2, 3 and 4. It gives the log as it was after each.
async fn logged() -> (Local, Store, PathBuf, Vec<Vec<u8>>) {
    let local = Local::new();
    let (store, mut states) = (local.open(), Vec::new());
    send(&store, 1).await.unwrap();
    local.compact(START).await;
    for number in 2..=4 {
        send(&store, number).await.unwrap();
        states.push(fs::read(&local.files(".log")[0]).unwrap());
    }
    let log = local.files(".log").into_iter().exactly_one().unwrap();
    (local, store, log, states)
}

#[tokio::test]
async fn another_process_takes_in_a_live_log_and_later_writes_go_to_a_new_one() {
    let (local, store, log, _) = logged().await;
    assert_eq!(local.open().backlog().await.map(|it| (it.files, it.rows)), Ok((1, 3)));
    assert_eq!(local.compact(START).await.rows_compacted, 3);
    assert!(local.files("inbox").is_empty());
    send(&store, 5).await.unwrap();
    assert!(!log.exists());
    assert_eq!(traces(&local.open()).await.unwrap(), [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_log_that_was_closed_and_not_yet_deleted_takes_no_write() {
    let (local, store, log, states) = logged().await;
    let other = local.open();
    other.storage.close_inbox(&other.storage.look().await.unwrap().0).await.unwrap();
    send(&store, 5).await.unwrap();
    assert_eq!(fs::read(log).unwrap(), states[2]);
    assert_eq!(traces(&other).await.unwrap(), [1, 2, 3, 4, 5]);
}

#[test]
fn nothing_acknowledged_is_lost_wherever_a_write_and_a_compaction_interrupt_each_other() {
    for (passes, writer_is_stopped) in (0..60).cartesian_product([false, true]) {
        let disk = Disk::default();
        let gates = [(); 3].map(|()| Memory::new(disk.clone()));
        let [writer, compactor, reader] = gates.each_ref().map(store_on);
        (1..=2).for_each(|number| block_on(send(&writer, number)).unwrap());
        let write: Box<dyn FnOnce() + Send> = Box::new(move || block_on(send(&writer, 3)).unwrap());
        let compact: Box<dyn FnOnce() + Send> =
            Box::new(move || block_on(compactor.compact(deriver(), START)).map(drop).unwrap());
        let (gate, stopped, meanwhile) =
            if writer_is_stopped { (&gates[0], write, compact) } else { (&gates[1], compact, write) };
        *lock(&gate.script) = Some((passes, Event::Interruption(meanwhile)));
        stopped();
        let left = lock(&gate.script).take();
        if let Some((_, Event::Interruption(afterwards))) = left {
            afterwards();
        }
        assert_eq!(block_on(traces(&reader)).unwrap(), [1, 2, 3], "at {passes}");
    }
}

#[tokio::test]
async fn a_tail_that_was_never_acknowledged_is_passed_over() {
    let (local, _, log, states) = logged().await;
    let frame = &states[2][states[1].len()..];
    let half_zeros = [&frame[..frame.len() / 2], &vec![0; frame.len() / 2 + 1]].concat();
    for tail in [&frame[..1], &frame[..20], &frame[..frame.len() - 1], &[0; 4096], &half_zeros] {
        fs::write(&log, [&states[1], tail].concat()).unwrap();
        assert_eq!(traces(&local.open()).await.unwrap(), [1, 2, 3]);
        assert_eq!(local.open().verify().await.unwrap(), []);
    }
    assert_eq!(local.compact(START).await.rows, 3);
}

#[tokio::test]
async fn a_frame_counts_although_a_power_cut_lost_its_header() {
    let (local, _, log, states) = logged().await;
    fs::write(&log, [&states[1][..HEADER_BYTES], &states[2][HEADER_BYTES..]].concat()).unwrap();
    assert_eq!(traces(&local.open()).await.unwrap(), [1, 2, 3, 4]);
    assert_eq!(local.compact(START).await.rows, 4);
}

#[tokio::test]
async fn every_changed_byte_and_every_cut_of_acknowledged_frames_is_named() {
    let (local, _, log, states) = logged().await;
    for at in 0..states[2].len() {
        let mut changed = states[2].clone();
        changed[at] ^= 1;
        for content in [&changed, &states[2][..at]] {
            fs::write(&log, content).unwrap();
            let store = local.open();
            let read = async { store.storage.read_inbox(&store.storage.look().await?.0).await };
            assert!(matches!(read.await, Err(Error::Damaged { file, .. }) if Path::new(&file) == log), "at {at}");
        }
    }
}

#[tokio::test]
async fn discarding_a_damaged_log_gives_up_only_its_damaged_frames() {
    for (case, kept) in [&[1, 2, 3, 4][..], &[1, 2, 4], &[1, 2, 4], &[1, 2, 3]].into_iter().enumerate() {
        let (local, writer, log, states) = logged().await;
        let mut content = states[2].clone();
        match case {
            0 => content[20] ^= 1,
            1 => content[states[0].len() + 5] ^= 1,
            2 => content[states[1].len() - 9] ^= 1,
            _ => content.truncate(states[2].len() - 1),
        }
        fs::write(&log, content).unwrap();
        let store = local.open();
        assert!(matches!(store.compact(deriver(), START).await, Err(Error::Damaged { .. })));
        let damage = store.verify().await.unwrap();
        assert_eq!(damage.iter().map(|damage| damage.rows).collect_vec(), [4 - kept.len() as u64]);
        store.discard(&damage).await.unwrap();
        send(&writer, 5).await.unwrap();
        assert_eq!(traces(&local.open()).await.unwrap(), [kept, &[5]].concat());
    }
}

#[tokio::test]
async fn a_log_of_a_newer_format_is_refused_with_both_versions() {
    let (local, _, log, states) = logged().await;
    let mut header = states[2][..HEADER_BYTES - 4].to_vec();
    header[16..20].copy_from_slice(&(FORMAT + 1).to_le_bytes());
    fs::write(&log, [&header[..], &crc32fast::hash(&header).to_le_bytes(), b"of another shape"].concat()).unwrap();
    let refusal = Error::NewerFormat { file: log.display().to_string(), found: FORMAT + 1, supported: FORMAT };
    assert_eq!(traces(&local.open()).await, Err(refusal.clone()));
    assert_eq!(local.open().compact(deriver(), START).await, Err(refusal));
}

#[tokio::test]
async fn a_full_disk_refuses_a_write_and_ingest_resumes() {
    let gate = Memory::new(Disk::default());
    let store = store_on(&gate);
    for number in 1..=2 {
        send(&store, number).await.unwrap();
    }
    *lock(&gate.capacity) = gate.used() + 30;
    for _ in 0..2 {
        assert!(matches!(send(&store, 3).await, Err(Error::Full { .. })));
    }
    assert_eq!(traces(&store_on(&gate)).await.unwrap(), [1, 2]);
    *lock(&gate.capacity) = usize::MAX;
    send(&store, 4).await.unwrap();
    assert_eq!(traces(&store_on(&gate)).await.unwrap(), [1, 2, 4]);
}

#[tokio::test]
async fn a_reader_that_polls_reads_only_what_is_new() {
    let disk = Disk::default();
    let (writer, gate) = (store_on(&Memory::new(disk.clone())), Memory::new(disk.clone()));
    let reader = store_on(&gate);
    for number in 1..=2 {
        send(&writer, number).await.unwrap();
    }
    assert_eq!(traces(&reader).await.unwrap(), [1, 2]);
    let reads = lock(&gate.requests).reads;
    assert_eq!((traces(&reader).await.unwrap().len(), lock(&gate.requests).reads), (2, reads));

    // A reader that read the first frame again would meet this damage.
    send(&writer, 3).await.unwrap();
    for (_, log) in lock(&disk).iter_mut().filter(|(name, _)| name.starts_with("inbox") && name.ends_with(".log")) {
        *log = [&log[..HEADER_BYTES], &[0], &log[HEADER_BYTES + 1..]].concat().into();
    }
    assert_eq!(traces(&reader).await.unwrap(), [1, 2, 3]);
    assert!(traces(&store_on(&gate)).await.is_err());
}

#[tokio::test]
async fn a_process_does_not_read_back_its_own_writes_to_a_bucket() {
    let gate = Memory::bucket(Disk::default());
    let store = store_on(&gate);
    for number in 1..=5 {
        send(&store, number).await.unwrap();
    }
    assert_eq!(lock(&gate.disk).keys().filter(|name| name.ends_with(".frames")).count(), 4);
    let inbox = store.storage.look().await.unwrap().0;
    assert_eq!((store.storage.read_inbox(&inbox[1..]).await.unwrap().rows.len(), lock(&gate.requests).reads), (4, 0));
    assert_eq!(traces(&store_on(&gate)).await.unwrap(), [1, 2, 3, 4, 5]);
}
