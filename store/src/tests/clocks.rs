//! Records whose sender had a wrong clock.

use super::*;

const SECOND: i64 = 1_000_000_000;
const YEAR: i64 = 365 * 86_400 * SECOND;
/// It is a day after the records here happened.
const ARRIVAL: Time = Time(START.0 + 86_400 * SECOND);

/// What a wrong clock makes of a start and an end.
type Change = fn(i64, i64) -> (i64, i64);

/// A root of ten seconds and its two children, with `change` applied to the times of those that are `wrong`.
fn run(wrong: &[u64], change: Change) -> Vec<Evidence> {
    let row = |(id, start, end): (u64, i64, i64)| {
        let (start, end) = (START.0 + start * SECOND, START.0 + end * SECOND);
        let (start, end) = if wrong.contains(&id) { change(start, end) } else { (start, end) };
        let parent_span_id = (id > 1).then_some(SpanId(1u64.to_be_bytes()));
        Evidence { parent_span_id, end: Time(end), arrival: ARRIVAL, ..span(1, id, Time(start)) }
    };
    [(1, 0, 10), (2, 2, 3), (3, 5, 7)].map(row).into()
}

/// Each span's start in seconds from `START`, and its duration, as assembly gets them.
async fn mended(rows: Vec<Evidence>) -> Vec<(i64, Option<i64>)> {
    let local = Local::new();
    local.append(rows).await;
    let group = local.snapshot().await.groups_of(&trace(1).to_string()).await.unwrap().remove(0);
    let duration = |row: &Evidence| row.start.millis_until(row.end).map(|millis| millis as i64 / 1000);
    group.evidence.iter().map(|row| ((row.start.0 - START.0) / SECOND, duration(row))).collect()
}

const SHIFTS: [Change; 2] =
    [|start, end| (start - START.0 + 5, end - START.0 + 5), |start, end| (start + 170 * YEAR, end + 170 * YEAR)];

#[tokio::test]
async fn spans_with_a_wrong_clock_move_into_their_run_together() {
    let years_behind: Change = |start, end| (start - 6 * YEAR, end - 6 * YEAR);
    for shift in SHIFTS.into_iter().chain([years_behind]) {
        assert_eq!(mended(run(&[3], shift)).await, [(0, Some(10)), (2, Some(1)), (0, Some(2))]);
        assert_eq!(mended(run(&[1], shift)).await, [(2, Some(10)), (2, Some(1)), (5, Some(2))]);
    }
    let hours_behind: Change = |start, end| (start - 20_000 * SECOND, end - 20_000 * SECOND);
    for shift in SHIFTS.into_iter().chain([hours_behind]) {
        assert_eq!(mended(run(&[2, 3], shift)).await, [(0, Some(10)), (0, Some(1)), (3, Some(2))]);
    }
}

#[tokio::test]
async fn a_run_with_no_right_clock_ends_at_its_arrival() {
    for shift in SHIFTS {
        assert_eq!(mended(run(&[1, 2, 3], shift)).await, [(86_390, Some(10)), (86_392, Some(1)), (86_395, Some(2))]);
    }
}

#[tokio::test]
async fn one_wrong_end_or_a_wrong_unit_costs_only_the_duration() {
    let changes: [Change; 5] = [
        |start, _| (start, 1),
        |start, _| (start, i64::MAX),
        |start, _| (1, start),
        |start, _| (i64::MAX, start),
        |start, end| (start / 1_000_000, end / 1_000_000),
    ];
    for change in changes {
        assert_eq!(mended(run(&[3], change)).await, [(0, Some(10)), (2, Some(1)), (5, None)]);
    }
}

#[tokio::test]
async fn a_wrong_clock_neither_keeps_a_run_nor_expires_it() {
    for (wrong, shift) in [&[3][..], &[1, 2, 3]].into_iter().cartesian_product(SHIFTS) {
        let mut local = Local::new();
        local.settings.retention = Some(Period(7 * DAY));
        local.append(run(wrong, shift)).await;
        assert_eq!([local.compact(ARRIVAL).await.rows, local.compact(ARRIVAL.plus(8 * DAY)).await.rows], [3, 0]);
    }
}

#[tokio::test]
async fn a_trace_with_no_right_clock_stays_with_the_rest_of_its_run() {
    let named = |row| anchored(AnchorKind::Run, "resumed", row);
    for (arrival, placed) in [(START.plus(DAY), START.plus(DAY)), (START.plus(9 * DAY), START.plus(2 * DAY))] {
        let local = Local::new();
        let wrong = Evidence { arrival, ..span(2, 1, Time(5)) };
        local.append([span(1, 1, START), wrong, span(3, 1, START.plus(2 * DAY))].map(named)).await;
        assert_eq!(local.snapshot().await.groups_of("resumed").await.unwrap()[0].evidence[1].start, placed);
    }
}

#[tokio::test]
async fn a_root_that_ends_long_before_its_work_is_moved_unless_it_was_sent_then() {
    let mut rows = run(&[1], |start, end| (start - 20_000 * SECOND, end - 20_000 * SECOND));
    assert_eq!(mended(rows.clone()).await, [(2, Some(10)), (2, Some(1)), (5, Some(2))]);
    rows[0].arrival = rows[0].end;
    assert_eq!(mended(rows).await[0], (-20_000, Some(10)));
}

#[tokio::test]
async fn a_span_does_not_start_long_before_a_top_span_whose_parent_is_elsewhere() {
    let mut rows = run(&[3], |start, end| (start - 20_000 * SECOND, end - 20_000 * SECOND));
    rows[0].parent_span_id = Some(SpanId([9; 8]));
    assert_eq!(mended(rows).await, [(0, Some(10)), (2, Some(1)), (0, Some(2))]);
}

#[tokio::test]
async fn a_clock_that_agrees_with_the_arrival_outvotes_the_others() {
    let rows = run(&[2, 3], |start, end| (start - 6 * YEAR, end - 6 * YEAR));
    let rows = rows.into_iter().map(|row| Evidence { arrival: START.plus(OPEN), ..row }).collect();
    assert_eq!(mended(rows).await, [(0, Some(10)), (0, Some(1)), (3, Some(2))]);
}
