//! From loose rows to groups. The result depends on which rows there are, and never on their order or number of copies.

use compact_str::CompactString;
use foldhash::HashMap;

use crate::Result;
use crate::row::Row;
use crate::segment::Key;
use callgauge_model::{Anchor, AnchorKind, Evidence, Group, Source, Time, TraceId};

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

/// The traces that share a name.
pub(crate) struct RowGroup<'a> {
    pub name: CompactString,
    pub anchor: &'a Anchor,
    pub traces: Vec<&'a [Row]>,
}

/// `rows` went through [`keep_each_once`]. The groups are in the order of their starts.
pub(crate) fn group(rows: &[Row]) -> Vec<RowGroup<'_>> {
    let mut groups: HashMap<CompactString, RowGroup> = HashMap::default();
    for trace in rows.chunk_by(|a, b| a.trace_id == b.trace_id) {
        let Some(anchor) = trace.iter().map(|row| &row.anchor).min() else { continue };
        let name = anchor.id.as_deref().map_or_else(|| trace[0].trace_id.hex().as_str().into(), CompactString::from);
        let group = groups.entry(name.clone()).or_insert_with(|| RowGroup { name, anchor, traces: Vec::new() });
        group.anchor = group.anchor.min(anchor);
        group.traces.push(trace);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.traces.sort_unstable_by_key(|trace| trace[0].trace_id));
    groups.sort_by_cached_key(|group| (group.telemetry().map(|row| row.start).min(), group.traces[0][0].trace_id));
    groups
}

impl<'a> RowGroup<'a> {
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.traces.iter().copied().flatten()
    }

    fn telemetry(&self) -> impl Iterator<Item = &'a Row> {
        self.rows().filter(|row| row.source != Source::Label)
    }

    /// Whether `id` is its name, or the id of one of its traces.
    pub fn answers_to(&self, id: &str) -> bool {
        self.name == id || self.traces.iter().any(|trace| trace[0].trace_id.hex().as_str() == id)
    }

    pub fn trace_keys(&self) -> impl Iterator<Item = Key> {
        self.traces.iter().map(|trace| Key::trace(trace[0].trace_id))
    }

    /// `None` where the name is that of one of its traces.
    pub fn name_key(&self) -> Option<Key> {
        self.anchor.id.as_ref().map(|_| Key::name(&self.name))
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.trace_keys().chain(self.name_key())
    }

    /// The keys that no other run can come to have. A session's or a conversation's id may well be used again.
    pub fn own_keys(&self) -> impl Iterator<Item = Key> {
        let named_run = self.telemetry().any(|row| row.anchor.kind == AnchorKind::Run);
        self.trace_keys().chain(self.name_key().filter(|_| named_run))
    }

    /// When its last span ended. Labelling a run does not make it younger.
    pub fn last_active(&self) -> Time {
        let ended = self.telemetry().map(|row| row.start.max(row.end)).max().filter(|time| time.0 > 0);
        ended.or_else(|| self.rows().map(|row| row.arrival).max()).unwrap_or_default()
    }

    pub fn decode(&self) -> Result<OwnedGroup> {
        Ok(OwnedGroup { anchor: self.anchor.clone(), evidence: self.rows().map(Row::decode).collect::<Result<_>>()? })
    }
}

/// A [`Group`] that was read by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedGroup {
    pub anchor: Anchor,
    pub evidence: Vec<Evidence>,
}

impl OwnedGroup {
    pub fn as_group(&self) -> Group<'_> {
        Group { anchor: &self.anchor, evidence: &self.evidence }
    }
}
