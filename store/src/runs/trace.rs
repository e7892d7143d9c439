//! Splits a trace that holds more than one run. Every function takes rows that went through `keep_each_once`.

use std::sync::Arc;

use callgauge_model::{Anchor, AnchorKind, Hash, Origin, Redacted, Source, Time};
use itertools::Itertools;

use crate::filing::{Filing, IDLE_GAP, LONGEST_PART, MOST_RECORDS, Position};
use crate::index_key::IndexKey;
use crate::row::Row;
use crate::runs::clock;
use crate::runs::hashed_ids::id_as_hash;

/// The parent of each row of a trace, and an order of the rows that has parents first.
struct Ancestry {
    parents: Vec<Option<usize>>,
    top_down: Vec<usize>,
}

impl Ancestry {
    fn of(trace: &[Row]) -> Self {
        let parent = |row: &Row| trace.binary_search_by_key(&row.parent_span_id?, |row| row.span_id).ok();
        let wanted = trace.iter().map(parent).collect_vec();
        let mut children = (0..trace.len()).into_group_map_by(|at| wanted[*at]);
        let mut top_down = children.remove(&None).unwrap_or_default();
        let mut parents = vec![None; trace.len()];
        let mut next = 0;
        while let Some(&parent) = top_down.get(next) {
            for child in children.remove(&Some(parent)).unwrap_or_default() {
                parents[child] = Some(parent);
                top_down.push(child);
            }
            next += 1;
        }
        // The rows that are left have a cycle among their ancestors, which only a broken sender makes.
        top_down.extend(children.into_values().flatten());
        Self { parents, top_down }
    }
}

/// The run ids on a span and below it.
#[derive(Clone, Copy, PartialEq)]
enum Named<'a> {
    None,
    One(&'a Anchor),
    Several,
}

fn run_id(row: &Row) -> Option<&Anchor> {
    Some(&row.anchor).filter(|anchor| anchor.kind == AnchorKind::Run)
}

/// Files each trace that has a new row again. The trace stays whole, unless it has several run ids.
///
/// A trace whose new rows are already marked as a split session's is left alone, since only part of it is here.
pub(crate) fn split_by_run_id(rows: &mut [Row]) {
    let has_changed = |trace: &[Row]| trace.iter().any(|row| row.is_new) && !trace.iter().all(Row::is_of_split_session);
    for trace in rows.chunk_by_mut(|a, b| a.trace_id == b.trace_id).filter(|trace| has_changed(trace)) {
        if trace.iter().filter_map(run_id).all_equal() || has_one_id_under_each_key(trace) {
            trace.iter_mut().for_each(|row| row.filing = None);
        } else {
            filings_by_run_id(trace).into_iter().zip(trace).for_each(|(filing, row)| row.filing = Some(filing));
        }
    }
}

/// Whether the run ids of a trace are hashes that differ only with the key, as they do when it is rotated during a run.
fn has_one_id_under_each_key(trace: &[Row]) -> bool {
    let ids = trace.iter().filter(|row| row.names_a_run()).map(|row| (row.origin.decoded.key_id, id_as_hash(row)));
    ids.clone().all(|(_, hash)| hash.is_some()) && ids.unique().map(|(key, _)| key).all_unique()
}

/// Whether a new row of a split session's trace can be filed by the records near its time alone.
pub(crate) fn is_local(row: &Row) -> bool {
    row.source != Source::Label
        && row.anchor.kind >= AnchorKind::Session
        && row.start.is_plausible(row.arrival)
        && (row.start..=row.start.plus(LONGEST_PART)).contains(&row.end)
}

/// Gives each record's filing. A record takes the nearest run id on it or above it. Failing that, it takes the only run
/// id below it or below one of its ancestors. The rest, such as the span of a whole batch, is named by the trace id.
fn filings_by_run_id(trace: &[Row]) -> Vec<Arc<Filing>> {
    let Ancestry { parents, top_down } = Ancestry::of(trace);
    let mut below = trace.iter().map(|row| run_id(row).map_or(Named::None, Named::One)).collect_vec();
    for (at, parent) in top_down.iter().rev().filter_map(|at| Some((*at, parents[*at]?))) {
        below[parent] = match (below[parent], below[at]) {
            (Named::None, named) | (named, Named::None) => named,
            (one, other) if one == other => one,
            _ => Named::Several,
        };
    }
    let rest = Arc::new(Filing { kind: AnchorKind::Trace, shares_trace: true, ..Filing::default() });
    let (mut filings, mut users) = (vec![rest.clone(); trace.len()], vec![None; trace.len()]);
    for at in top_down {
        let above = parents[at].map_or(&rest, |parent| &filings[parent]).clone();
        let (own_user, user_above) = (trace[at].user(), parents[at].and_then(|parent| users[parent]));
        users[at] = own_user.or(user_above);
        let anchor = match below[at] {
            Named::One(anchor) if above.id.is_none() => Some(anchor),
            _ => run_id(&trace[at]).filter(|anchor| anchor.id != above.id),
        };
        filings[at] = anchor.map_or(above, |anchor| {
            let inherited_user = user_above.filter(|_| own_user.is_none());
            Arc::new(Filing { shares_trace: true, inherited_user, ..Filing::under(anchor) })
        });
    }
    filings
}

/// Some records of a session that always stay together. A piece is a whole trace, unless that is too long for one run.
pub(crate) struct Piece {
    pub kind: AnchorKind,
    pub session: Redacted,
    pub position: Position,
    pub end: Time,
    pub origin: Arc<Origin>,
    /// The positions of its rows among all the rows. The first is that of the record which names the session.
    pub rows: Vec<usize>,
    /// How many of them are not labels.
    pub records: usize,
    pub shares_trace: bool,
    /// Whether its trace has a new row.
    pub is_new: bool,
}

impl Piece {
    pub fn user(&self, rows: &[Row]) -> Option<Hash> {
        self.rows.iter().find_map(|at| rows[*at].user())
    }
}

/// The fields of an origin that all pieces of one run must share. They must also share their user.
pub(super) fn sender(origin: &Origin) -> [Option<&str>; 3] {
    [&origin.environment, &origin.service, &origin.version].map(|name| name.as_deref())
}

/// The pieces of all sessions and conversations among `rows`, by session and then by position.
pub(crate) fn pieces(rows: &[Row]) -> Vec<Piece> {
    let (mut pieces, mut offset) = (Vec::new(), 0);
    for trace in rows.chunk_by(|a, b| a.trace_id == b.trace_id) {
        add_pieces(trace, offset, &mut pieces);
        offset += trace.len();
    }
    pieces.sort_unstable_by(|a, b| (&a.session, a.position).cmp(&(&b.session, b.position)));
    pieces
}

fn add_pieces(trace: &[Row], offset: usize, pieces: &mut Vec<Piece>) {
    let is_record = |at: &usize| trace[*at].source != Source::Label;
    let records = || (0..trace.len()).filter(is_record);
    let Some(least) = records().map(|at| &trace[at].anchor).min() else { return };
    // Only some pieces of a trace that was split before may be here.
    let split_before = trace[0].filing.as_ref().filter(|filing| filing.shares_trace);
    let kind = split_before.map_or(least.kind, |filing| filing.kind);
    if !matches!(kind, AnchorKind::Conversation | AnchorKind::Session) {
        return;
    }
    let mended = clock::mend(trace.iter());
    let times = |at: usize| mended.as_ref().map_or((trace[at].start, trace[at].end), |times| times[at]);
    let end = |at: usize| times(at).0.max(times(at).1);
    let is_new = trace.iter().any(|row| row.is_new);
    let piece = |head: usize, (start, end): (Time, Time), members: Vec<usize>, shares_trace| Piece {
        kind,
        session: trace[head].anchor.id.clone().unwrap_or_default(),
        position: Position {
            time: start.0,
            record: IndexKey::record(trace[head].trace_id, trace[head].span_id).bits(),
        },
        end,
        origin: trace[head].origin.decoded.clone(),
        records: members.iter().copied().filter(is_record).count(),
        rows: [head].into_iter().chain(members.into_iter().filter(|at| *at != head)).map(|at| offset + at).collect(),
        shares_trace,
        is_new,
    };

    let may_lead = |at: usize| {
        is_record(&at) && trace[at].anchor.kind == AnchorKind::Session && end(at) <= times(at).0.plus(LONGEST_PART)
    };
    if kind == AnchorKind::Session && (split_before.is_some() || records().filter(|at| may_lead(*at)).count() > 1) {
        let subtrees = subtrees(trace, may_lead, |at| times(at).0);
        let heads = || subtrees.iter().map(|(head, _)| *head);
        let starts = heads().map(|head| times(head).0).minmax().into_option();
        let is_one_run = starts.is_none_or(|(first, last)| last <= first.plus(IDLE_GAP))
            && records().count() <= MOST_RECORDS
            && heads().map(|head| sender(&trace[head].origin.decoded)).all_equal()
            && heads().filter_map(|head| trace[head].user()).all_equal();
        if split_before.is_some() || (subtrees.len() > 1 && !is_one_run) {
            let split = |(head, members)| piece(head, (times(head).0, end(head)), members, true);
            return pieces.extend(subtrees.into_iter().map(split));
        }
    }
    let head = records().filter(|at| trace[*at].anchor == *least).min_by_key(|at| times(*at).0);
    let extent = records().map(|at| times(at).0).min().zip(records().map(end).max());
    pieces.extend(head.zip(extent).map(|(head, extent)| piece(head, extent, (0..trace.len()).collect(), false)));
}

/// Gives each outermost record that `may_lead`, with the rows that go with it. Those are the rows below it, and any
/// others that start before the next such record does.
fn subtrees(
    trace: &[Row],
    may_lead: impl Fn(usize) -> bool,
    start: impl Fn(usize) -> Time,
) -> Vec<(usize, Vec<usize>)> {
    let Ancestry { parents, top_down } = Ancestry::of(trace);
    let mut head_of = vec![None; trace.len()];
    for at in top_down {
        head_of[at] = parents[at].and_then(|parent| head_of[parent]).or(may_lead(at).then_some(at));
    }
    let heads = (0..trace.len()).filter(|at| head_of[*at] == Some(*at)).sorted_by_key(|at| start(*at)).collect_vec();
    let head_by_time = |at: usize| {
        // A label has no time, and goes with the record that it hangs from.
        let timed = parents[at].filter(|_| trace[at].source == Source::Label).unwrap_or(at);
        heads.get(heads.partition_point(|head| start(*head) <= start(timed)).saturating_sub(1)).copied()
    };
    let members = (0..trace.len()).filter_map(|at| Some((head_of[at].or_else(|| head_by_time(at))?, at)));
    members.into_group_map().into_iter().collect()
}
