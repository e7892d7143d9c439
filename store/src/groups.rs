//! Sorts rows into groups. The result depends on which rows there are, and never on their order or number of copies.

use std::collections::BTreeSet;

use callgauge_model::{Anchor, AnchorKind, Group, Hash, Source, Time, TraceId};
use compact_str::CompactString;
use foldhash::HashMap;
use itertools::Itertools;

use crate::Result;
use crate::filing::{Filing, LONGEST_PART, Part, Suffix};
use crate::index_key::IndexKey;
use crate::row::{Row, read_facts};
use crate::runs::clock::{self, Times};

/// Brings each trace's rows together, sorted by span, and keeps the best copy of each record.
///
/// Traces stay in the order in which they first appear, so that neighbouring rows still point to neighbouring memory.
pub(crate) fn keep_each_once(rows: &mut Vec<Row>) {
    let (mut traces, mut last) = (HashMap::<TraceId, usize>::default(), None);
    let mut key = |row: &Row| {
        let next = traces.len();
        let number = match last {
            Some((trace, number)) if trace == row.trace_id => number,
            _ => last.insert((row.trace_id, *traces.entry(row.trace_id).or_insert(next))).1,
        };
        (number, u64::from_be_bytes(row.span_id.0))
    };
    if rows.iter().map(&mut key).is_sorted_by(|a, b| a < b) {
        return;
    }
    rows.sort_by_cached_key(key);
    rows.dedup_by(|later, kept| {
        let same = later.id() == kept.id();
        if same && later.rank(kept).is_gt() {
            std::mem::swap(later, kept);
        }
        same
    });
}

/// The records and labels of one run, or those of a trace that is no run, with their facts still encoded.
pub(crate) struct EncodedGroup<'a> {
    pub name: CompactString,
    anchor: Anchor,
    /// Each slice has rows of one trace. Together they are sorted by trace id and span id.
    slices: Vec<&'a [Row]>,
    /// The corrected times of its rows, if a sender's clock may have been wrong.
    mended: Option<Vec<Times>>,
}

/// Gives the groups of `rows`, in the order of their starts. The rows must have been through [`keep_each_once`], and
/// filed.
pub(crate) fn group(rows: &[Row]) -> Vec<EncodedGroup<'_>> {
    let (mut groups, mut places) = (Vec::<EncodedGroup>::new(), HashMap::default());
    for (name, anchor, slice) in named_slices(rows) {
        let place = *places.entry(name.clone()).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => {
                group.anchor = anchor.min(std::mem::take(&mut group.anchor));
                group.slices.push(slice);
            }
            None => {
                let anchor = anchor.min(Anchor::default());
                groups.push(EncodedGroup { name, anchor, slices: vec![slice], mended: None });
            }
        }
    }
    for group in &mut groups {
        group.slices.sort_unstable_by_key(|slice| slice[0].id());
        group.mended = clock::mend(group.rows());
    }
    groups.sort_by_cached_key(|group| (group.times().map(|(start, _)| start).min(), group.slices[0][0].id()));
    groups
}

/// The names of the groups that [`group`] would give, some of them more than once.
pub(crate) fn group_names(rows: &[Row]) -> impl Iterator<Item = CompactString> {
    named_slices(rows).map(|(name, ..)| name)
}

/// Each stretch of rows that share a trace and a filing, with the name of its group and its anchor.
fn named_slices(rows: &[Row]) -> impl Iterator<Item = (CompactString, Anchor, &[Row])> {
    rows.chunk_by(|a, b| a.trace_id == b.trace_id && a.filing == b.filing).map(|slice| {
        let filing = slice[0].filing.as_deref();
        let least = || slice.iter().map(|row| &row.anchor).min().cloned().unwrap_or_default();
        let anchor = filing.map_or_else(least, Filing::anchor);
        let name = match (anchor.id.as_deref(), filing.and_then(|filing| filing.suffix)) {
            (Some(id), Some(suffix)) => suffix.after(id),
            (Some(id), None) => id.into(),
            (None, _) => slice[0].trace_id.hex().as_str().into(),
        };
        (name, anchor, slice)
    })
}

impl<'a> EncodedGroup<'a> {
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> + Clone {
        self.slices.iter().copied().flatten()
    }

    /// The start and the end of each span and log record.
    pub fn times(&self) -> impl Iterator<Item = Times> {
        let records = self.rows().enumerate().filter(|(_, row)| row.source != Source::Label);
        records.map(|(at, row)| self.mended.as_ref().map_or((row.start, row.end), |times| times[at]))
    }

    pub fn traces(&self) -> impl Iterator<Item = TraceId> {
        self.slices.iter().map(|slice| slice[0].trace_id).dedup()
    }

    fn filings(&self) -> impl Iterator<Item = &'a Filing> {
        self.slices.iter().filter_map(|slice| slice[0].filing.as_deref())
    }

    /// The id of the session or conversation that this run continues. It is `None` for the first run.
    fn later_run_of(&self) -> Option<&'a str> {
        self.filings().find(|filing| filing.suffix.is_some())?.id.as_deref()
    }

    pub fn part(&self) -> Option<Part> {
        self.filings().find_map(|filing| filing.part)
    }

    /// The users who are named by spans above the run. Those spans lie in another group.
    pub fn inherited_users(&self) -> impl Iterator<Item = Hash> {
        self.filings().filter_map(|filing| filing.inherited_user)
    }

    fn shares_traces(&self) -> bool {
        self.filings().any(|filing| filing.shares_trace)
    }

    /// Whether another group may have the same name, because this one was split off under a name that a user can give.
    pub fn may_have_namesake(&self) -> bool {
        self.filings().any(|filing| filing.kind == AnchorKind::Run || matches!(filing.suffix, Some(Suffix::Number(_))))
    }

    /// Whether `id` is its name, that of its session, or the id of one of its traces.
    pub fn answers_to(&self, id: &str) -> bool {
        self.name == id || self.later_run_of() == Some(id) || self.traces().any(|trace| trace.hex().as_str() == id)
    }

    /// The index key of its name, or `None` where the name is the id of one of its traces.
    pub fn name_key(&self) -> Option<IndexKey> {
        self.anchor.id.as_ref().map(|_| IndexKey::name(&self.name))
    }

    /// All the index keys that find it. Other groups may have some of them too.
    pub fn keys(&self) -> impl Iterator<Item = IndexKey> {
        let session = self.later_run_of().map(|id| IndexKey::name(id).later_runs());
        let in_clear = self.in_clear_key();
        self.traces().map(IndexKey::trace).chain(self.name_key()).chain(session).chain(in_clear).chain(self.minutes())
    }

    /// The index key that its name's hash finds it by, where the name is a run's id in clear.
    fn in_clear_key(&self) -> Option<IndexKey> {
        let is_named = |row: &&Row| row.anchor == self.anchor;
        self.rows().filter(is_named).take(1).find_map(Row::run_id_hash).map(|hash| IndexKey::hashed(hash).in_clear())
    }

    /// Whether a run of its name was erased. That run may have had its id in clear, where this one has the hash.
    pub fn is_forgotten(&self, tombstones: &BTreeSet<IndexKey>) -> bool {
        let was_in_clear = |key: IndexKey| self.anchor.kind == AnchorKind::Run && tombstones.contains(&key.in_clear());
        !tombstones.is_empty() && self.name_key().is_some_and(|key| tombstones.contains(&key) || was_in_clear(key))
    }

    /// The keys that find it by time, among the other runs of a session that lies in one trace.
    fn minutes(&self) -> impl Iterator<Item = IndexKey> {
        let minutes = |row: &Row| {
            IndexKey::minutes(row.trace_id, row.start, row.end.clamp(row.start, row.start.plus(LONGEST_PART)))
        };
        let split = self.slices.iter().copied().filter(|slice| slice[0].is_of_split_session());
        split.flatten().flat_map(minutes).unique()
    }

    /// Whether other runs may yet come in the trace of `slice`, as the next job of a batch or the next call of a session.
    fn may_get_neighbours(&self, slice: &[Row]) -> bool {
        let mut roots = slice.iter().filter(|row| row.parent_span_id.is_none());
        match self.anchor.kind {
            AnchorKind::Run => !roots.any(|row| row.anchor.id.is_some()),
            AnchorKind::Session => !roots.any(|row| row.source != Source::Label || row.anchor.id.is_some()),
            _ => false,
        }
    }

    /// The tombstones that keep the chosen rows out of the store. There is one for each whole trace, one for each
    /// record where the rest of its trace stays or may yet come, and one for a run id. A session's id gets none, since it may be used
    /// again.
    pub fn tombstones(&self, is_chosen: impl Fn(&Row) -> bool) -> Vec<IndexKey> {
        let names = self.name_key().into_iter().chain(self.in_clear_key());
        let mut keys = names.filter(|_| self.anchor.kind == AnchorKind::Run).collect_vec();
        for slice in &self.slices {
            let (trace, chosen) =
                (IndexKey::trace(slice[0].trace_id), slice.iter().filter(|row| is_chosen(row)).collect_vec());
            if chosen.len() == slice.len() && !slice[0].shares_trace() && !self.may_get_neighbours(slice) {
                keys.push(trace);
            } else if !chosen.is_empty() {
                keys.extend(
                    chosen.iter().map(|row| IndexKey::record(row.trace_id, row.span_id)).chain([trace.partly()]),
                );
            }
        }
        keys
    }

    /// When its last span ended. Labelling a run does not make it younger.
    pub fn last_active(&self) -> Time {
        let ended = self.times().map(|(start, end)| start.max(end)).max();
        ended.or_else(|| self.rows().map(|row| row.arrival).max()).unwrap_or_default()
    }

    pub fn decode(&self) -> Result<Group> {
        let mut evidence = Vec::with_capacity(self.slices.iter().map(|slice| slice.len()).sum());
        evidence.extend(self.rows().map(Row::without_facts));
        for (record, row) in evidence.iter_mut().zip(self.rows()) {
            read_facts(&row.facts, &mut record.facts)?;
        }
        for (record, times) in evidence.iter_mut().zip(self.mended.iter().flatten()) {
            (record.start, record.end) = *times;
        }
        Ok(Group {
            name: self.name.clone(),
            anchor: self.anchor.clone(),
            evidence,
            shares_traces: self.shares_traces(),
            cut_short: self.filings().any(|filing| filing.cut_short),
        })
    }
}
