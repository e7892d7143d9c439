use super::queue::{CAPACITY, Queue};
use super::*;

#[test]
fn a_full_queue_counts_what_it_drops_and_still_takes_the_end_of_a_run() {
    let queue = Queue::new();
    for (event, bytes) in [("large", CAPACITY), ("dropped", 1), ("dropped too", 1), ("end", 0)] {
        queue.push(event, bytes);
    }
    assert_eq!(queue.take(), (vec!["large", "end"], false));
    let line = "Exchanges relayed and not judged: 2 (judging or storing fell behind, and the queue was full)";
    assert_eq!(queue.gaps().due(false), [line]);
}

#[test]
fn a_gap_is_reported_at_once_and_its_total_at_the_end() {
    let gaps = Gaps::default();
    gaps.not_stored("the disk is full", 3);
    assert_eq!(gaps.due(false), ["Records not stored: 3 (the disk is full)"]);
    gaps.not_stored("the disk is full", 4);
    gaps.not_stored("nothing was lost", 0);
    assert!(gaps.due(false).is_empty());
    assert_eq!(gaps.due(true), ["Records not stored: 7 (the disk is full)"]);
}

#[test]
fn a_traceparent_needs_both_of_its_ids() {
    let (trace, span) = parse_traceparent("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01").unwrap();
    assert_eq!(format!("{trace} {span}"), "0af7651916cd43dd8448eb211c80319c b7ad6b7169203331");
    assert_eq!(parse_traceparent("00-00000000000000000000000000000000-b7ad6b7169203331-01"), None);
    assert_eq!(parse_traceparent("00-0af7"), None);
}
