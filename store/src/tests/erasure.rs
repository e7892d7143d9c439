//! Forgetting.

use super::*;

async fn forget(local: &Local, wanted: Forget) -> Matches {
    let store = local.open();
    let matches = store.find_runs(wanted, deriver(), START).await.unwrap();
    store.erase(&matches, deriver(), START).await.unwrap();
    matches
}

fn by_id(id: &str) -> Forget {
    Forget { ids: vec![id.into()], ..Forget::default() }
}

/// The rows of every evidence file, including deleted rows and obsolete files.
fn on_disk(local: &Local) -> Vec<Evidence> {
    assert!(local.files("inbox").is_empty());
    let open = |file| ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(file).unwrap()).unwrap().build();
    let batches = local.files(".evidence").into_iter().flat_map(|file| open(file).unwrap());
    batches.flat_map(|batch| decode_evidence(&batch.unwrap()).unwrap()).collect()
}

#[tokio::test]
async fn a_forgotten_run_is_in_no_file_and_does_not_come_back() {
    let local = Local::new();
    let (others, run) = ((2..9).map(|number| span(number, 1, START)), |row| anchored(AnchorKind::Run, "gone", row));
    // Its first copy is deleted from its segment, and its last rows are in the inbox.
    local.append(others.clone().chain([span(1, 2, START)])).await;
    local.compact(START).await;
    local.append([run(span(1, 1, START))]).await;
    local.compact(START).await;
    local.append([run(span(20, 1, START))]).await;
    std::fs::write(local.data().join("inbox/.unfinished-abc"), "gone").unwrap();

    let matches = forget(&local, by_id("gone")).await;
    assert_eq!((matches.groups, matches.traces, matches.rows), (1, 2, 3));
    assert_eq!(on_disk(&local), others.clone().collect_vec());
    assert_eq!(local.files(".lines").len(), 1);

    local.append([span(1, 2, START), run(span(21, 1, START))]).await;
    assert_eq!(local.rows().await, others.clone().collect_vec());
    local.compact(START).await;
    local.append([span(21, 2, START)]).await;
    local.compact(START).await;
    assert_eq!(on_disk(&local), others.collect_vec());
    assert!(forget(&local, by_id("gone")).await.ids.contains("gone"));
}

#[tokio::test]
async fn a_writer_keeps_a_resend_off_the_disk() {
    let local = Local::new();
    local.append([span(1, 1, START)]).await;
    forget(&local, by_id(&trace(1).to_string())).await;
    let store = local.open();
    store.hash_key(None).await.unwrap();
    store.writer().append(batch([span(1, 1, START)])).await.unwrap();
    assert_eq!(on_disk(&local), []);
}

#[tokio::test]
async fn a_session_id_can_be_used_again() {
    let local = Local::new();
    let session = |number| anchored(AnchorKind::Session, "default", span(number, 1, START));
    local.append([session(1)]).await;
    forget(&local, by_id("default")).await;
    local.append([session(1), session(2)]).await;
    assert_eq!(local.rows().await, [session(2)]);
}

#[tokio::test]
async fn forgetting_a_user_takes_their_whole_runs_and_no_others() {
    let local = Local::new();
    let by = |user: u8, row| Evidence { facts: Facts { principal: Some(Hash([user; 8])), ..Facts::default() }, ..row };
    let in_resource = |key, number| {
        let attributes = vec![Attribute { key: Redacted::literal(key), hash: Some(Hash([1; 8])), value: None }];
        Evidence { origin: Arc::new(Origin { attributes, ..Origin::default() }), ..span(number, 1, START) }
    };
    let others = [by(2, span(2, 1, START)), in_resource("page", 4)];
    local.append(others.clone()).await;
    local.append([by(1, span(1, 1, START)), span(1, 2, START), in_resource("user", 3)]).await;
    let wanted = Forget { users: [Hash([1; 8])].into(), names_a_user: Some(|key| key == "user"), ..Forget::default() };
    let matches = forget(&local, wanted).await;
    assert_eq!(matches.groups, 2);
    assert_eq!(on_disk(&local), others);
}

#[tokio::test]
async fn users_whom_only_an_attribute_tells_apart_are_erased_from_their_session_alone() {
    let call = |user: u8, row| {
        let attributes = vec![Attribute { key: Redacted::literal("user"), hash: Some(Hash([user; 8])), value: None }];
        Evidence { facts: Facts { attributes, ..Facts::default() }, ..anchored(AnchorKind::Session, "s", row) }
    };
    let under = |parent: u64, row| Evidence { parent_span_id: Some(SpanId(parent.to_be_bytes())), ..row };
    let row = |trace, id| span(trace, id, START);
    // Trace 3 is that of the connection, and holds calls of both users.
    let theirs = [call(1, row(1, 1)), row(1, 2), under(1, call(1, row(3, 2))), under(2, row(3, 3))];
    let others = [call(2, row(2, 1)), row(2, 2), row(3, 1), under(1, call(2, row(3, 4))), under(4, row(3, 5))];
    let local = Local::new();
    local.append(theirs.iter().chain(&others).cloned()).await;
    let wanted = Forget { users: [Hash([1; 8])].into(), names_a_user: Some(|key| key == "user"), ..Forget::default() };
    assert_eq!(forget(&local, wanted).await.rows, 4);
    assert_eq!(on_disk(&local), others);
    local.append(theirs).await;
    assert_eq!(local.rows().await, others);
}

#[tokio::test]
async fn a_run_that_takes_over_a_name_during_an_erasure_stays() {
    let by = |user: u8, number, time| {
        let facts = Facts { principal: Some(Hash([user; 8])), ..Facts::default() };
        Evidence { facts, ..anchored(AnchorKind::Session, "s", span(number, 1, time)) }
    };
    let local = Local::new();
    let store = local.open();
    local.append([by(1, 1, START)]).await;
    let wanted = Forget { users: [Hash([1; 8])].into(), ..Forget::default() };
    let matches = store.find_runs(wanted, deriver(), START).await.unwrap();
    let earlier = by(2, 2, START.minus(OPEN));
    local.append([earlier.clone()]).await;
    store.erase(&matches, deriver(), START).await.unwrap();
    assert_eq!(on_disk(&local), [earlier]);
}

#[tokio::test]
async fn a_run_id_that_turns_out_to_be_hashed_leaves_every_file_in_any_order() {
    let hash = Hash([7; 8]);
    let clear = |row| {
        let facts = Facts { run_id_hash: Some(hash), ..Facts::default() };
        Evidence { facts, ..anchored(AnchorKind::Run, "ann-7", row) }
    };
    let hashed = anchored(AnchorKind::Run, &hash.to_string(), span(1, 1, START));
    for rows in [clear(span(1, 2, START)), clear(span(2, 1, START)), hashed].into_iter().permutations(3) {
        let mut local = Local::new();
        local.settings.grace = Period(Duration::ZERO);
        for (number, row) in (1..).zip(rows) {
            local.append((0..9).map(|other| span(100 * number + other, 1, START)).chain([row])).await;
            local.compact(START).await;
        }
        let run = local.snapshot().await.groups_of(&hash.to_string()).await.unwrap();
        assert_eq!(run.iter().map(|run| run.evidence.len()).collect_vec(), [3]);
        assert!(on_disk(&local).iter().all(|row| row.anchor.id.as_deref() != Some("ann-7")));
    }
}

#[tokio::test]
async fn runs_that_name_no_user_and_may_hide_one_are_listed() {
    let named = Evidence { facts: Facts { principal: Some(Hash([2; 8])), ..Facts::default() }, ..span(2, 1, START) };
    let local = Local::new();
    local.append([span(1, 1, START), named]).await;
    let wanted = Forget { users: [Hash([1; 8])].into(), hides_a_user: Some(|_| true), ..Forget::default() };
    assert_eq!(forget(&local, wanted).await.unsearched, [trace(1).to_string()]);
}
