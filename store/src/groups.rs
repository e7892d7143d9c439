//! From loose rows to groups. The result depends on which rows there are, and never on their order or number of copies.

use compact_str::CompactString;
use foldhash::HashMap;
use itertools::Itertools;

use crate::Result;
use crate::filing::{Filing, Part, Suffix};
use crate::row::Row;
use crate::runs::clock::{self, Times};
use crate::segment::Key;
use callgauge_model::{Anchor, AnchorKind, Group, Hash, Source, Time, TraceId};

/// Brings each trace's rows together, sorted by span, and keeps the best copy of each record.
///
/// Traces stay in the order in which they first appear, so rows move little, and stay in step with their facts' bytes.
pub(crate) fn keep_each_once(rows: &mut Vec<Row>) {
    let mut traces: HashMap<TraceId, usize> = HashMap::default();
    rows.sort_by_cached_key(|row| {
        let next = traces.len();
        (*traces.entry(row.trace_id).or_insert(next) as u128) << 64 | u128::from(u64::from_be_bytes(row.span_id.0))
    });
    rows.dedup_by(|later, kept| {
        let same = later.id() == kept.id();
        if same && later.rank(kept).is_gt() {
            std::mem::swap(later, kept);
        }
        same
    });
}

/// The records and labels of one run, or those of a trace that is no run.
pub(crate) struct RowGroup<'a> {
    pub name: CompactString,
    anchor: Anchor,
    /// Each has rows of one trace. Together they are sorted by trace id and span id.
    slices: Vec<&'a [Row]>,
    /// The times of its rows, where a clock may have been wrong.
    mended: Option<Vec<Times>>,
}

/// `rows` went through [`keep_each_once`], and were filed. The groups are in the order of their starts.
pub(crate) fn group(rows: &[Row]) -> Vec<RowGroup<'_>> {
    let mut groups: HashMap<CompactString, RowGroup> = HashMap::default();
    for slice in rows.chunk_by(|a, b| a.trace_id == b.trace_id && a.filing == b.filing) {
        let filing = slice[0].filing.as_deref();
        let least = || slice.iter().map(|row| &row.anchor).min().cloned().unwrap_or_default();
        let anchor = filing.map_or_else(least, Filing::anchor);
        let name = match (anchor.id.as_deref(), filing.and_then(|filing| filing.suffix)) {
            (Some(id), Some(suffix)) => suffix.after(id),
            (Some(id), None) => id.into(),
            (None, _) => slice[0].trace_id.hex().as_str().into(),
        };
        let empty = || RowGroup { name: name.clone(), anchor: Anchor::default(), slices: Vec::new(), mended: None };
        let group = groups.entry(name.clone()).or_insert_with(empty);
        if anchor < group.anchor {
            group.anchor = anchor;
        }
        group.slices.push(slice);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    for group in &mut groups {
        group.slices.sort_unstable_by_key(|slice| slice[0].id());
        group.mended = clock::mend(group.rows());
    }
    groups.sort_by_cached_key(|group| (group.times().map(|(start, _)| start).min(), group.slices[0][0].id()));
    groups
}

impl<'a> RowGroup<'a> {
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

    /// The session or conversation in which it is not the first run.
    fn later_run_of(&self) -> Option<&'a str> {
        self.filings().find(|filing| filing.suffix.is_some())?.id.as_deref()
    }

    pub fn part(&self) -> Option<Part> {
        self.filings().find_map(|filing| filing.part)
    }

    /// The users that spans above the run name, which lie in another group.
    pub fn inherited_users(&self) -> impl Iterator<Item = Hash> {
        self.filings().filter_map(|filing| filing.inherited_user)
    }

    fn shares_traces(&self) -> bool {
        self.filings().any(|filing| filing.shares_trace)
    }

    /// Whether it was split from other rows under a name that a user may have given elsewhere too.
    pub fn may_have_namesake(&self) -> bool {
        self.filings().any(|filing| filing.kind == AnchorKind::Run || matches!(filing.suffix, Some(Suffix::Number(_))))
    }

    /// Whether `id` is its name, that of its session, or the id of one of its traces.
    pub fn answers_to(&self, id: &str) -> bool {
        self.name == id || self.later_run_of() == Some(id) || self.traces().any(|trace| trace.hex().as_str() == id)
    }

    /// `None` where the name is that of one of its traces.
    pub fn name_key(&self) -> Option<Key> {
        self.anchor.id.as_ref().map(|_| Key::name(&self.name))
    }

    /// All that finds it. Other groups may have some of these keys too.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let session = self.later_run_of().map(|id| Key::name(id).later_runs());
        self.traces().map(Key::trace).chain(self.name_key()).chain(session)
    }

    /// The keys that keep the chosen rows out of the store: those of whole traces, those of single records where the
    /// rest of a trace stays, and the run's id. A session's or a conversation's id may well be used again.
    pub fn tombstones(&self, is_chosen: impl Fn(&Row) -> bool) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.name_key().filter(|_| self.anchor.kind == AnchorKind::Run));
        for slice in &self.slices {
            let (trace, chosen) =
                (Key::trace(slice[0].trace_id), slice.iter().filter(|row| is_chosen(row)).collect_vec());
            if chosen.len() == slice.len() && !slice[0].shares_trace() {
                keys.push(trace);
            } else if !chosen.is_empty() {
                keys.extend(chosen.iter().map(|row| Key::record(row.trace_id, row.span_id)).chain([trace.partly()]));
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
        for row in self.rows() {
            evidence.push(row.decode()?);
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
