//! Corrects the times of records whose sender had a wrong clock.
//!
//! The evidence keeps each time as it was sent. Cutting, deriving and retention all go by the times from here.

use std::iter::successors;
use std::time::Duration;

use callgauge_model::{CLOCK_SLACK, Source, Time};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::row::Row;

/// A length of time that no real span lasts, and that no real trace is silent for.
const AGE: Duration = Duration::from_hours(90 * 24);
/// The factors by which a time is too small if it was sent in microseconds, milliseconds or seconds.
const UNITS: [i64; 3] = [1_000, 1_000_000, 1_000_000_000];
/// How many spans above a record are looked at. A broken sender can make a cycle of them.
const MAX_DEPTH: usize = 32;

/// A start and an end. An end before the start says that the duration is unknown.
pub(crate) type Times = (Time, Time);

/// The times of each row of a trace or a run, or `None` where all are plainly right. The rows are sorted by their ids.
///
/// Records with a wrong clock move together, so they keep their order and their durations. They go to the start of the
/// span above them or of their trace. A trace with no right clock ends at its arrival, but starts no later than the
/// last record of its run.
pub(crate) fn mend<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Option<Vec<Times>> {
    let (mut first, mut last, mut plausible) = (Time(i64::MAX), Time(i64::MIN), true);
    for row in rows.clone().filter(|row| row.source != Source::Label) {
        plausible &= row.start.is_plausible(row.arrival) && row.end.is_plausible(row.arrival);
        (first, last) = (first.min(row.start), last.max(row.start).max(row.end));
    }
    if plausible && last <= first.plus(CLOCK_SLACK) {
        return None;
    }

    let rows = rows.collect_vec();
    let mut times = rows.iter().map(|row| own_times(row)).collect_vec();
    let records = (0..rows.len()).filter(|at| rows[*at].source != Source::Label);
    let records = records.sorted_by_key(|at| times[*at].0).collect_vec();
    let is_right = right_clocks(&rows, &times, &records);
    let (right, wrong): (Vec<usize>, Vec<usize>) = records.iter().partition(|at| is_right[**at]);
    for moved in stretches(&wrong, &times, AGE) {
        let leader = rows[moved[0]];
        let parent = parent_of(&rows, moved[0]);
        let to_arrival = |at: &usize| rows[*at].arrival.0.saturating_sub(times[*at].0.max(times[*at].1).0);
        let to_arrival = moved.iter().map(to_arrival).min().unwrap_or_default();
        let to_start_of = |at: usize| times[at].0.0.saturating_sub(times[moved[0]].0.0);
        let in_trace = || right.iter().copied().find(|at| rows[*at].trace_id == leader.trace_id);
        let shift = match parent.filter(|at| is_right[*at]).or_else(in_trace) {
            Some(target) => to_start_of(target),
            None => right.last().map_or(to_arrival, |last| to_start_of(*last).min(to_arrival)),
        };
        for at in moved {
            let shifted = |time: Time| Time(time.0.saturating_add(shift)).min(rows[*at].arrival.plus(CLOCK_SLACK));
            times[*at] = (shifted(times[*at].0), shifted(times[*at].1));
        }
    }
    Some(times)
}

/// A record's times, corrected as far as the record alone allows. That covers a wrong unit, and a start and an end that
/// cannot both be right.
fn own_times(row: &Row) -> Times {
    let (start, end, arrival) = (row.start, row.end, row.arrival);
    let at = |time: Time| (time, Time(time.0.saturating_sub(1)));
    let is_recent = |time: &Time| time.is_plausible(arrival) && time.plus(AGE) > arrival;
    let in_unit = UNITS.into_iter().filter_map(|unit| start.0.checked_mul(unit)).map(Time).find(is_recent);
    let is_too_long = end > start.plus(AGE);
    match (start.is_plausible(arrival), end.is_plausible(arrival)) {
        _ if row.source == Source::Label => (start, end),
        (true, true) if is_too_long => at(end),
        (true, false) if end > start.plus(CLOCK_SLACK) => at(start),
        (true, _) => (start, end),
        (false, true) => in_unit.map_or(at(end), |start| (start, end)),
        (false, false) => in_unit.map_or(if is_too_long { at(start) } else { (start, end) }, at),
    }
}

/// Whether each row's clock was right. `records` has the positions of the rows that are not labels, in the order of
/// their starts.
fn right_clocks(rows: &[&Row], times: &[Times], records: &[usize]) -> Vec<bool> {
    // A clock that is a little ahead is right or wrong for all its records alike.
    let is_plausible = |stretch: &&[usize]| times[stretch[0]].0.is_plausible(rows[stretch[0]].arrival);
    let plausible = stretches(records, times, CLOCK_SLACK).into_iter().filter(is_plausible).flatten();
    let mut right = plausible.copied().collect_vec();

    // Where a trace's records lie more than `AGE` apart, one stretch of time is right. That is the one which the
    // collector's clock confirms, or else the busiest.
    let is_confirmed = |at: &usize| {
        let (start, end) = times[*at];
        rows[*at].source == Source::Span && start <= end && end.plus(CLOCK_SLACK) >= rows[*at].arrival
    };
    let merit = |age: &&[usize]| (age.iter().any(is_confirmed), age.len());
    let busiest = stretches(&right, times, AGE).into_iter().max_by_key(merit).unwrap_or_default();
    let traces: HashSet<_> = busiest.iter().map(|at| rows[*at].trace_id).collect();
    let busiest: HashSet<_> = busiest.iter().copied().collect();
    right.retain(|at| busiest.contains(at) || !traces.contains(&rows[*at].trace_id));

    // The spans at the top of a trace do not end long before all its work starts, unless they were sent at that time.
    let parents: HashSet<_> = records.iter().filter_map(|at| parent_of(rows, *at)).collect();
    let by_trace = right.iter().copied().into_group_map_by(|at| rows[*at].trace_id);
    let tops = by_trace.values().map(|trace| (opening(trace, times), trace.len()));
    let is_early = |(top, of): &(&[usize], usize)| {
        2 * top.len() <= *of && top.iter().all(|at| parents.contains(at) && !is_confirmed(at))
    };
    let early: HashSet<_> = tops.filter(is_early).flat_map(|(top, _)| top).collect();
    right.retain(|at| !early.contains(at));

    // Nothing starts long before the first root of its trace.
    let is_root = |at: &&usize| {
        rows[**at].source == Source::Span && rows[**at].parent_span_id.is_none() && times[**at].0 <= times[**at].1
    };
    let roots: HashMap<_, _> =
        right.iter().rev().filter(is_root).map(|at| (rows[*at].trace_id, times[*at].0)).collect();
    right.retain(|at| roots.get(&rows[*at].trace_id).is_none_or(|root| times[*at].0.plus(CLOCK_SLACK) >= *root));

    let mut is_right = vec![false; rows.len()];
    right.iter().for_each(|at| is_right[*at] = true);

    // The same holds for the topmost span above a record, where the root lies in another system.
    for at in right {
        let top = successors(Some(at), |at| parent_of(rows, *at)).take(MAX_DEPTH).last().unwrap_or(at);
        is_right[at] = !is_right[top] || times[top].0 > times[top].1 || times[at].0.plus(CLOCK_SLACK) >= times[top].0;
    }
    is_right
}

/// Cuts records that are in the order of their starts wherever two start more than `gap` apart.
fn stretches<'a>(records: &'a [usize], times: &[Times], gap: Duration) -> Vec<&'a [usize]> {
    records.chunk_by(|earlier, later| times[*later].0 <= times[*earlier].0.plus(gap)).collect()
}

fn parent_of(rows: &[&Row], at: usize) -> Option<usize> {
    rows.binary_search_by_key(&(rows[at].trace_id, rows[at].parent_span_id?), |row| row.id()).ok()
}

/// The records before the first silence of more than [`CLOCK_SLACK`]. They are in the order of their starts.
fn opening<'a>(records: &'a [usize], times: &[Times]) -> &'a [usize] {
    let mut busy_until = None;
    let is_after_silence = |at: &usize| {
        let (start, end) = times[*at];
        let is_after = busy_until.is_some_and(|until: Time| start > until.plus(CLOCK_SLACK));
        busy_until = busy_until.max(Some(start.max(end)));
        is_after
    };
    &records[..records.iter().position(is_after_silence).unwrap_or(records.len())]
}
