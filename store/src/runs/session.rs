//! Cuts sessions and conversations into runs. Both are called sessions here.
//!
//! A session is read in the order of time, and cut into parts at idle gaps and where it grows too long. Each part holds
//! a run for each user, service and version.
//!
//! For a new record, only a [`Window`] of parts is cut again. It runs from the last cut that the record cannot move to
//! the first new cut that falls where an old one was. That comes soon, because a part that grows too long is cut at its
//! longest pause, and parts that start a little apart mostly share that pause.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use callgauge_model::{AnchorKind, Redacted, Time};
use foldhash::HashMap;
use itertools::Itertools;

use super::trace::{Piece, sender};
use crate::filing::{Filing, IDLE_GAP, LONGEST_PART, MOST_RECORDS, Part, Position, Suffix};
use crate::row::Row;

/// For each session, the sorted positions at which a [`Piece`] was added, removed or changed.
pub(crate) fn changes<'a>(pieces: impl Iterator<Item = &'a Piece>) -> HashMap<Redacted, Vec<Position>> {
    let mut changes: HashMap<_, Vec<_>> = HashMap::default();
    pieces.for_each(|piece| changes.entry(piece.session.clone()).or_default().push(piece.position));
    changes.values_mut().for_each(|positions| positions.sort_unstable());
    changes
}

/// Neighbouring parts of a session that are cut again.
pub(crate) struct Window<'a> {
    session: &'a str,
    /// The part that cutting starts from; `None` at the start of the session.
    first: Option<Part>,
    /// The stored parts after the last change, at any of which cutting may stop.
    stops: &'a [Option<Part>],
    /// Where the first stored part after the window starts.
    end: Option<Position>,
}

impl<'a> Window<'a> {
    pub fn whole(session: &'a str) -> Self {
        Self { session, first: None, stops: &[], end: None }
    }

    /// The windows around sorted `changes`, each with its range of the session's sorted `stored` parts. A window goes on
    /// for `reach` parts after its last change.
    pub fn around(
        session: &'a str,
        changes: &[Position],
        stored: &'a [Option<Part>],
        reach: usize,
    ) -> Vec<(Range<usize>, Self)> {
        let bounds = |change: &Position| {
            let unmoved = stored.partition_point(|part| part.is_none_or(|part| part.settled < *change));
            let after = stored.partition_point(|part| part.is_none_or(|part| part.start <= *change));
            (*change, unmoved.min(after).saturating_sub(1), after)
        };
        let overlapping = |earlier: (Position, usize, usize), later: (Position, usize, usize)| {
            let overlaps = later.1 < earlier.2 + reach;
            if overlaps { Ok((earlier.0, earlier.1, later.2)) } else { Err((earlier, later)) }
        };
        let window = |(first_change, start, after): (Position, usize, usize)| {
            let end = stored.len().min(after + reach);
            // Where the oldest parts have expired, a record from before the rest starts the session anew.
            let first = stored.get(start).copied().flatten().filter(|part| part.start <= first_change);
            let next = stored.get(end).copied().flatten();
            (start..end, Self { session, first, stops: &stored[after..end], end: next.map(|part| part.start) })
        };
        changes.iter().map(bounds).coalesce(overlapping).map(window).collect()
    }

    /// Cuts the window again, and gives the filing of each piece up to the first stop. It gives `None` if the window is
    /// too short to reach a stop.
    fn cut<'p>(&self, rows: &[Row], all: &'p [Piece]) -> Option<Vec<(&'p Piece, Filing)>> {
        let from = (self.session, self.first.map(|part| part.start));
        let start = all.partition_point(|piece| (piece.session.as_str(), Some(piece.position)) < from);
        let is_inside =
            |piece: &Piece| *piece.session == *self.session && self.end.is_none_or(|end| piece.position < end);
        let mut pieces = &all[start..][..all[start..].partition_point(is_inside)];

        let (mut part, mut filed) = (self.first, Vec::new());
        while !pieces.is_empty() {
            let ending = Ending::of(pieces);
            let (own, rest) = pieces.split_at(ending.as_ref().map_or(pieces.len(), |ending| ending.pieces));
            let cut_short = ending.as_ref().is_some_and(|ending| ending.is_for_length);
            let mut counted = part.map_or(0, |part| part.counted);
            for run in runs(own, rows) {
                let is_first = counted == 0;
                let is_counted = is_first || run[0].kind == AnchorKind::Conversation;
                counted += u32::from(is_counted);
                let suffix = if is_counted { Suffix::Number(counted) } else { Suffix::Record(run[0].position.record) };
                let filing = Filing { suffix: (!is_first).then_some(suffix), part, cut_short, ..Filing::default() };
                filed.extend(run.into_iter().map(|piece| {
                    let (kind, id, shares_trace) = (piece.kind, Some(piece.session.clone()), piece.shares_trace);
                    (piece, Filing { kind, id, shares_trace, ..filing.clone() })
                }));
            }
            let Some(ending) = ending else { break };
            let settled = part.map_or(ending.settled, |part| part.settled.max(ending.settled));
            (part, pieces) = (Some(Part { start: rest[0].position, settled, counted }), rest);
            if self.stops.binary_search(&part).is_ok() {
                return Some(filed);
            }
        }
        self.end.is_none().then_some(filed)
    }
}

/// Files the rows in `windows`, whose `pieces` must all be there. Gives `false`, and changes nothing, if a window is too
/// short.
pub(crate) fn cut<'a>(rows: &mut [Row], pieces: &[Piece], windows: impl Iterator<Item = Window<'a>>) -> bool {
    let Some(filed) = windows.map(|window| window.cut(rows, pieces)).collect::<Option<Vec<_>>>() else { return false };
    let mut last: Option<Arc<Filing>> = None;
    for (piece, filing) in filed.into_iter().flatten() {
        let is_needed = filing.suffix.is_some() || filing.shares_trace || filing.cut_short;
        if last.as_deref() != Some(&filing) {
            last = is_needed.then(|| Arc::new(filing));
        }
        piece.rows.iter().for_each(|at| rows[*at].filing = last.clone());
    }
    true
}

fn idle_gap(piece: &Piece) -> Duration {
    let set = piece.origin.conversation_gap.filter(|_| piece.kind == AnchorKind::Conversation);
    set.map_or(IDLE_GAP, |seconds| Duration::from_secs(seconds.into()))
}

/// Where a part ends.
struct Ending {
    /// How many pieces the part has.
    pieces: usize,
    /// The last piece that was looked at.
    settled: Position,
    is_for_length: bool,
}

impl Ending {
    /// Finds the end of the part that starts with the first of `pieces`. It gives `None` if the part holds them all.
    fn of(pieces: &[Piece]) -> Option<Self> {
        let first = pieces.first()?;
        let gap = idle_gap(first);
        let latest = Time(first.position.time).plus(LONGEST_PART.max(2 * gap));
        let (mut busy_until, mut records, mut pauses) = (first.end, first.records, Vec::new());
        for (at, piece) in pieces.iter().enumerate().skip(1) {
            let (start, settled) = (Time(piece.position.time), piece.position);
            if start > busy_until.plus(gap) {
                return Some(Self { pieces: at, settled, is_for_length: false });
            }
            // Pauses within a factor of two count as equal, and the hash picks one of them. Pauses that grow or shrink
            // steadily would otherwise have each cut depend on the one before.
            pauses.push((start.0.saturating_sub(busy_until.0).checked_ilog2(), piece.position.record, at));
            (busy_until, records) = (busy_until.max(piece.end), records + piece.records);
            if records > MOST_RECORDS || start > latest {
                let (.., longest) = pauses[(at - 1) / 2..].iter().max()?;
                return Some(Self { pieces: *longest, settled, is_for_length: true });
            }
        }
        None
    }
}

/// The runs of one part, in the order of their starts. Users who take turns each keep one run. Pieces that name no user
/// go with the part's only user, if it has just one.
fn runs<'p>(pieces: &'p [Piece], rows: &[Row]) -> Vec<Vec<&'p Piece>> {
    if let [only] = pieces {
        return vec![vec![only]];
    }
    let users = pieces.iter().map(|piece| piece.user(rows)).collect_vec();
    let has_several_users = !users.iter().flatten().all_equal();
    let (mut runs, mut latest) = (Vec::<Vec<&Piece>>::new(), HashMap::default());
    for (piece, user) in pieces.iter().zip(users) {
        let owner = (sender(&piece.origin), user.filter(|_| has_several_users));
        let (run, busy_until) = latest.entry(owner).or_insert((runs.len(), piece.end));
        if Time(piece.position.time) > busy_until.plus(idle_gap(piece)) {
            *run = runs.len();
        }
        *busy_until = piece.end.max(*busy_until);
        match runs.get_mut(*run) {
            Some(run) => run.push(piece),
            None => runs.push(vec![piece]),
        }
    }
    runs
}
