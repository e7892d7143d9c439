//! How records are grouped and cut into runs.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::memory::{Disk, Memory};
use super::*;
use crate::filing::MOST_RECORDS;

const MINUTE: Duration = Duration::from_secs(60);

fn call(number: u64, time: Time) -> Evidence {
    anchored(AnchorKind::Session, "s", span(number, 1, time))
}

fn at_minute(number: u64, minute: u32) -> Evidence {
    call(number, START.plus(minute * MINUTE))
}

fn by(user: u8, row: Evidence) -> Evidence {
    Evidence { facts: Facts { principal: Some(Hash([user; 8])), ..row.facts }, ..row }
}

fn of_version(version: &str, row: Evidence) -> Evidence {
    Evidence { origin: Arc::new(Origin { version: Some(made_up(version)), ..Origin::default() }), ..row }
}

fn under(parent: u64, row: Evidence) -> Evidence {
    Evidence { parent_span_id: Some(SpanId(parent.to_be_bytes())), ..row }
}

fn in_memory(sizes: Sizes) -> Store {
    Store::on(Memory::new(Disk::default()), None, Settings::default(), sizes)
}

async fn add(store: &Store, rows: impl IntoIterator<Item = Evidence>) -> Snapshot {
    store.writer().append(batch(rows)).await.unwrap();
    store.snapshot(deriver(), START.plus(100 * DAY)).await.unwrap()
}

/// Each run's name with the numbers of its spans, as `TRACE.SPAN`, in the order of their first spans.
async fn runs(snapshot: &Snapshot) -> Vec<(String, Vec<String>)> {
    let parse = |line: String| {
        let words = line.split(' ').collect_vec();
        (words[3].to_owned(), [words[0], words[1]].map(|hex| u64::from_str_radix(hex, 16).unwrap()))
    };
    let runs = lines(snapshot).await.unwrap().into_iter().map(parse).into_group_map();
    let show = |spans: Vec<[u64; 2]>| spans.iter().map(|[trace, span]| format!("{trace}.{span}")).collect();
    runs.into_iter().sorted_by_key(|(_, spans)| spans[0]).map(|(name, spans)| (name, show(spans))).collect()
}

async fn members(rows: impl IntoIterator<Item = Evidence>) -> Vec<String> {
    runs(&add(&in_memory(Sizes::default()), rows).await).await.into_iter().map(|(_, spans)| spans.join(" ")).collect()
}

#[tokio::test]
async fn a_session_is_cut_at_an_idle_gap_and_not_during_a_long_call() {
    let long = Evidence { end: START.plus(100 * MINUTE), ..at_minute(3, 61) };
    let rows = [at_minute(1, 0), at_minute(2, 30), long, at_minute(4, 101)];
    assert_eq!(members(rows).await, ["1.1 2.1", "3.1 4.1"]);
}

#[tokio::test]
async fn each_user_and_version_of_a_session_has_a_run_of_its_own() {
    let call = |number| at_minute(number, number as u32);
    assert_eq!(members([call(1), by(1, call(2)), call(3)]).await, ["1.1 2.1 3.1"]);
    assert_eq!(members([by(1, call(1)), by(2, call(2)), by(1, call(3)), call(4)]).await, ["1.1 3.1", "2.1", "4.1"]);
    assert_eq!(members([call(1), of_version("2", call(2)), of_version("2", call(3))]).await, ["1.1", "2.1 3.1"]);
}

#[tokio::test]
async fn a_session_that_grows_too_long_is_cut_at_its_longest_pause() {
    let minutes = [0, 20, 21, 22, 23, 40, 41, 60];
    let session = |minutes: &[u32]| (1..).zip(minutes).map(|(number, minute)| at_minute(number, *minute)).collect_vec();
    assert_eq!(members(session(&minutes)).await.len(), 1);
    assert_eq!(
        members(session(&[0, 20, 21, 22, 23, 50, 51, 55, 61])).await,
        ["1.1 2.1 3.1 4.1 5.1", "6.1 7.1 8.1 9.1"]
    );
}

#[tokio::test]
async fn a_session_in_one_trace_is_cut_between_its_calls() {
    let call = |id, minute| under(1, anchored(AnchorKind::Session, "s", span(1, id, START.plus(minute * MINUTE))));
    let root = Evidence { end: START.plus(DAY), arrival: START.plus(DAY), ..at_minute(1, 0) };
    let inner = under(4, span(1, 5, START.plus(91 * MINUTE)));
    assert_eq!(members([root, call(2, 1), call(3, 2), call(4, 90), inner]).await, ["1.1 1.2 1.3", "1.4 1.5"]);
}

#[tokio::test]
async fn a_record_belongs_to_the_nearest_run_id_above_it_or_the_only_one_below() {
    let row = |id, parent| under(parent, span(1, id, START));
    let job = |name, id, parent| anchored(AnchorKind::Run, name, row(id, parent));
    let rows = [span(1, 1, START), job("a", 2, 1), row(3, 2), job("b", 4, 3), row(5, 1), job("c", 6, 5), row(7, 5)];
    let resumed = anchored(AnchorKind::Run, "a", span(2, 1, START));
    assert_eq!(members(rows.into_iter().chain([resumed])).await, ["1.1", "1.2 1.3 2.1", "1.4", "1.5 1.6 1.7"]);
}

/// Sessions, a conversation and batches of jobs, with bursts, pauses, equal times and traces that leave their session.
fn traffic(random: &mut StdRng) -> Vec<Evidence> {
    let (mut rows, mut time) = (Vec::new(), START);
    for number in 1..=150 {
        time = time.plus([0, 1, 2, 4, 4, 4, 9, 9, 14, 40][random.random_range(0..10)] * MINUTE);
        let mut add = |row| rows.push(Evidence { arrival: START.plus(50 * DAY), ..row });
        let user = random.random_range(0..12) / 10;
        match random.random_range(0..12) {
            0 => add(of_version("2", call(number, time))),
            1 => {
                add(under(2, call(number, time)));
                add(Evidence { anchor: Anchor { kind: AnchorKind::Trace, id: None }, ..span(number, 2, time) });
            }
            2 => {
                add(call(number, time));
                add(under(1, by(user, span(number, 2, time.minus(7 * MINUTE)))));
            }
            3 => {
                add(under(2, span(1000 + number / 50, 2 * number + 1, time)));
                let job = format!("job-{}", number % 4);
                add(anchored(AnchorKind::Run, &job, span(1000 + number / 50, 2 * number, time)));
            }
            4 => add(anchored(AnchorKind::Session, "s", span(2000, number, time))),
            5..8 => add(by(user, anchored(AnchorKind::Conversation, "c", span(number, 1, time)))),
            _ => add(by(user, call(number, time))),
        }
    }
    rows
}

#[tokio::test]
async fn runs_are_the_same_in_whatever_order_their_records_arrive() {
    for seed in 0..12 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut rows = traffic(&mut random);
        let at_once = lines(&add(&in_memory(Sizes::default()), rows.clone()).await).await.unwrap();
        assert!(at_once.iter().any(|line| line.contains("cut short true")) && at_once.len() == rows.len());
        match seed % 4 {
            0 => {}
            1 => rows.reverse(),
            _ => rows.shuffle(&mut random),
        }
        let resent = rows[..20].to_vec();
        let store =
            in_memory(if seed % 3 == 0 { Sizes { chunk_rows: 32, ..Sizes::default() } } else { Sizes::default() });
        for lot in rows.chunks(random.random_range(3..20)) {
            add(&store, lot.to_vec()).await;
            if random.random_ratio(1, 3) {
                store.compact(deriver(), START.plus(100 * DAY)).await.unwrap();
            }
        }
        assert_eq!(lines(&add(&store, resent).await).await.unwrap(), at_once, "seed {seed}");
    }
}

#[tokio::test]
async fn a_new_span_has_only_its_neighbours_derived_again() {
    const CALLS: u64 = 15 * MOST_RECORDS as u64;
    let time = |number: u64| START.plus(Duration::from_millis(number));
    let store = in_memory(Sizes::default());
    add(&store, (1..=CALLS).map(|number| call(number, time(number)))).await;
    store.compact(deriver(), START.plus(DAY)).await.unwrap();
    let mut deleted = 0;
    for (number, neighbour, most) in [(CALLS + 1, CALLS, MOST_RECORDS), (CALLS + 2, CALLS / 3, 5 * MOST_RECORDS)] {
        let snapshot = add(&store, [call(number, time(neighbour + 1))]).await;
        let now_deleted: u64 = snapshot.files(EVIDENCE)[0].deleted.iter().map(|rows| rows.end - rows.start).sum();
        assert!((1..=most as u64).contains(&(now_deleted - deleted)), "{now_deleted} rows");
        assert!(runs(&snapshot).await.iter().all(|(_, spans)| spans.len() <= MOST_RECORDS));
        deleted = now_deleted;
    }
}

#[tokio::test]
async fn the_runs_of_a_session_expire_one_by_one_and_keep_their_names() {
    let mut local = Local::new();
    local.append([call(1, START), call(2, START.plus(9 * DAY))]).await;
    let name = runs(&local.snapshot().await).await.remove(1).0;
    local.settings.retention = Some(Period(7 * DAY));
    local.compact(START.plus(10 * DAY)).await;
    local.append([under(1, span(2, 2, START.plus(9 * DAY)))]).await;
    assert_eq!(runs(&local.snapshot().await).await, [(name, vec!["2.1".into(), "2.2".into()])]);
}

#[tokio::test]
async fn a_job_is_erased_alone_and_stays_erased() {
    let job =
        |name, id| [anchored(AnchorKind::Run, name, under(1, span(1, id, START))), under(id, span(1, id + 1, START))];
    let rows = [job("a", 2), job("b", 4), job("c", 6)].concat();
    let store = in_memory(Sizes::default());
    add(&store, rows.iter().cloned().chain([span(1, 1, START)])).await;
    let wanted = Forget { ids: vec!["b".into()], ..Forget::default() };
    store.erase(&store.find_runs(wanted, deriver(), START).await.unwrap(), deriver(), START).await.unwrap();
    assert_eq!(store.writer().forgotten_in(&batch(rows.clone())).len(), 2);
    let again = add(&store, [rows[3].clone(), under(5, span(1, 8, START)), under(6, span(1, 9, START))]).await;
    let left = runs(&again).await.into_iter().map(|(_, spans)| spans.join(" ")).collect_vec();
    assert_eq!(left, ["1.1", "1.2 1.3", "1.6 1.7 1.9"]);
}

#[tokio::test]
async fn a_job_is_the_users_whom_only_its_batch_names() {
    let job = |name, id| anchored(AnchorKind::Run, name, under(1, span(1, id, START)));
    let store = in_memory(Sizes::default());
    add(&store, [by(1, span(1, 1, START)), job("a", 2), by(2, job("b", 3))]).await;
    let wanted = Forget { users: [Hash([1; 8])].into(), ..Forget::default() };
    store.erase(&store.find_runs(wanted, deriver(), START).await.unwrap(), deriver(), START).await.unwrap();
    assert_eq!(runs(&add(&store, []).await).await, [("b".into(), vec!["1.3".into()])]);
}

/// The end-to-end tests describe this store. Small sizes have its segments filed one at a time.
#[tokio::test]
async fn a_job_that_is_split_from_an_unfiled_trace_joins_the_run_of_its_name() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/storage/format_1");
    let sizes = Sizes { chunk_rows: 4, ..Sizes::default() };
    let snapshot =
        Store::on(Arc::new(Folder::new(kept)), None, Settings::default(), sizes).snapshot(deriver(), START).await;
    let lines = lines(&snapshot.unwrap()).await.unwrap();
    let of_job = lines.iter().filter(|line| line.contains("in job-b")).collect_vec();
    assert!(of_job.len() == 4 && of_job.iter().all(|line| line.contains("of 5,")), "{of_job:?}");
}

#[tokio::test]
async fn erasing_the_only_run_of_a_trace_so_far_lets_later_ones_in() {
    let root = span(1, 1, START);
    for (kind, names, early) in [
        (AnchorKind::Run, ["a", "b"], None),
        (AnchorKind::Run, ["a", "b"], Some(root)),
        (AnchorKind::Session, ["s", "s"], None),
    ] {
        let job = |name, id| [anchored(kind, name, under(1, span(1, id, START))), under(id, span(1, id + 1, START))];
        let erased = job(names[0], 2).into_iter().chain(early).collect_vec();
        let store = in_memory(Sizes::default());
        add(&store, erased.clone()).await;
        let wanted = Forget { ids: vec![names[0].into()], ..Forget::default() };
        store.erase(&store.find_runs(wanted, deriver(), START).await.unwrap(), deriver(), START).await.unwrap();
        let left = runs(&add(&store, erased.into_iter().chain(job(names[1], 4))).await).await;
        assert_eq!(left, [(names[1].into(), vec!["1.4".into(), "1.5".into()])]);
    }
}

#[tokio::test]
async fn a_hashed_run_id_names_one_run_across_a_change_of_key() {
    let under_key = |key: u8, id: u8| Evidence {
        origin: Arc::new(Origin { key_id: Hash([key; 8]), ..Origin::default() }),
        ..anchored(AnchorKind::Run, &Hash([id; 8]).to_string(), span(1, id.into(), START))
    };
    assert_eq!(members([under_key(1, 1), under_key(2, 2)]).await, ["1.1 1.2"]);
    assert_eq!(members([under_key(1, 1), under_key(1, 2)]).await, ["1.1", "1.2"]);
}

/// A call of a session that lies in one trace, with a span inside it that ends minutes later.
fn call_in_one_trace(number: u64, time: Time) -> [Evidence; 2] {
    let row = |id, start| Evidence { end: time.plus(3 * MINUTE), arrival: START.plus(50 * DAY), ..span(1, id, start) };
    let call = anchored(AnchorKind::Session, "s", under(1, row(2 * number, time)));
    [call, under(2 * number, row(2 * number + 1, time.plus(2 * MINUTE)))]
}

#[tokio::test]
async fn a_session_in_one_trace_is_cut_alike_in_any_order() {
    for seed in 0..6 {
        let (mut random, mut time, mut rows) = (StdRng::seed_from_u64(seed), START, Vec::new());
        for number in 1..=80 {
            time = time.plus([0, 1, 1, 4, 9, 14, 40][random.random_range(0..7)] * MINUTE);
            rows.extend(call_in_one_trace(number, time));
        }
        let at_once = lines(&add(&in_memory(Sizes::default()), rows.clone()).await).await.unwrap();
        match seed {
            0 => {}
            1 => rows.reverse(),
            _ => rows.shuffle(&mut random),
        }
        let store = in_memory(Sizes::default());
        for lot in rows.chunks(7).chain(rows.chunks(1).step_by(13)) {
            store.writer().append(batch(lot.to_vec())).await.unwrap();
            store.compact(deriver(), START.plus(100 * DAY)).await.unwrap();
        }
        assert_eq!(lines(&add(&store, []).await).await.unwrap(), at_once, "seed {seed}");
    }
}

#[tokio::test]
async fn a_new_call_of_a_session_in_one_trace_has_only_its_neighbours_derived_again() {
    let call = |number: u32| call_in_one_trace(number.into(), START.plus(number * MINUTE));
    let store = in_memory(Sizes::default());
    add(&store, (1..=2000).flat_map(call)).await;
    store.compact(deriver(), START.plus(100 * DAY)).await.unwrap();
    let snapshot = add(&store, call(2001)).await;
    let deleted: u64 = snapshot.files(EVIDENCE)[0].deleted.iter().map(|rows| rows.end - rows.start).sum();
    assert!((1..=500).contains(&deleted), "{deleted} rows");
    assert_eq!(lines(&snapshot).await.unwrap().len(), 4002);
}
