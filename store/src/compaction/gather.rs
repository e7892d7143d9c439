//! Reads the stored runs that new rows join or change, and files the rows among them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use callgauge_model::{AnchorKind, TraceId};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::Result;
use crate::checksummed::Files;
use crate::filing::{Filing, Part};
use crate::groups::{group, group_names, keep_each_once};
use crate::index_key::{IndexKey, ProbeSet};
use crate::lookup::{Reach, RowRanges, read_groups, search};
use crate::manifest::Manifest;
use crate::row::Row;
use crate::runs::session::{self, Window};
use crate::runs::{hashed_ids, trace};
use crate::segment::{Bounds, RowRange, sent_times_of};
use crate::sizes::Sizes;
use crate::tombstones::Tombstones;

/// The number of stored groups up to which new rows are never split into lots. Splitting does not help where a few
/// groups are huge.
const FEW_GROUPS: usize = 8;
/// A trace that lies in no more parts of a session than this is read whole.
const FEW_PARTS: usize = 2;
/// How far a record of a long session's trace may lie outside its parent's time, and still be sure to find that parent.
const NEAR: Duration = Duration::from_secs(10);

pub(crate) enum Gathered {
    /// New and stored rows that make whole groups, with the row ranges that the stored ones were read from.
    Whole {
        rows: Vec<Row>,
        replaced: RowRanges,
        /// The keys of the ids in clear that gave way to their hashes.
        hashed_ids: Vec<IndexKey>,
    },
    /// The new rows, split into lots because they touch more stored rows than fit in memory. A large file of labels
    /// does that. The lots are in reverse order, so that they can be popped.
    TooMany(Vec<Vec<Row>>),
}

/// A stored group: the position of its segment in the manifest, and its number there.
type GroupId = (usize, u32);

pub(crate) struct Gathering<'a> {
    files: &'a Arc<Files>,
    manifest: &'a Manifest,
    /// How many rows should be held at once.
    most_rows: usize,
    spare_keys: u64,
    /// Each set of keys that was looked up, the live groups that have a key, and what is known of each of those.
    asked: Vec<ProbeSet>,
    found: HashMap<IndexKey, Vec<GroupId>>,
    groups: HashMap<GroupId, (RowRange, Option<Part>)>,
    /// The groups that were read.
    taken: HashSet<GroupId>,
}

impl<'a> Gathering<'a> {
    pub fn new(files: &'a Arc<Files>, manifest: &'a Manifest, sizes: Sizes) -> Self {
        let (found, groups, taken) = Default::default();
        let Sizes { chunk_rows: most_rows, spare_keys, .. } = sizes;
        Self { files, manifest, most_rows, spare_keys, asked: Vec::new(), found, groups, taken }
    }

    /// Adds to new `rows` every stored group that they belong with or change, and leaves out what was forgotten.
    pub async fn around(mut self, mut rows: Vec<Row>) -> Result<Gathered> {
        keep_each_once(&mut rows);
        let mut tombstones = Tombstones::new(&self.manifest.forgotten);
        rows.retain(|row| !tombstones.cover(row.trace_id, row.span_id, row.parent_span_id, row.names_a_run()));
        let traces = rows.iter().map(|row| row.trace_id).dedup().map(IndexKey::trace).collect_vec();
        let (mut keys, mut run_ids) = (Vec::new(), hashed_ids::other_forms(&rows).collect_vec());
        // A name is sought everywhere. So is a trace that has a label or a wrong clock, and any other near its own time.
        let (mut dated, mut times) = (Vec::new(), Vec::new());
        for (trace, key) in rows.chunk_by(|a, b| a.trace_id == b.trace_id).zip(&traces) {
            let own = trace.iter().map(sent_times_of).reduce(|a, b| Some(Bounds::union(a?, b?))).flatten();
            (if own.is_some() { &mut dated } else { &mut keys }).push(*key);
            times.extend(own);
        }
        for (kind, id) in rows.iter().filter_map(|row| Some((row.anchor.kind, row.anchor.id.as_deref()?))).dedup() {
            match kind {
                AnchorKind::Run => run_ids.push(IndexKey::name(id)),
                _ => keys.extend(IndexKey::name(id).with_later_runs()),
            }
        }
        self.look_up(keys.into_iter().chain(run_ids.iter().copied())).await?;
        self.look_up_within(dated.into_iter(), Reach::near(self.manifest, times, self.spare_keys)).await?;

        let (mut touched, keys) = self.narrow_long_traces(&mut rows, traces).await?;
        touched.extend(self.unread(keys.into_iter().chain(run_ids)));
        if self.is_too_much(&touched, &rows) {
            return Ok(self.in_lots(rows));
        }
        let mut stored = Vec::new();
        self.read(touched, &mut stored).await?;
        let mut old_pieces = Vec::new();
        if !stored.is_empty() {
            let new: HashSet<TraceId> = rows.iter().map(|row| row.trace_id).collect();
            keep_each_once(&mut stored);
            old_pieces = trace::pieces(&stored);
            old_pieces.retain(|piece| new.contains(&stored[piece.rows[0]].trace_id));
            rows.append(&mut stored);
            keep_each_once(&mut rows);
        }
        let hashed_ids = hashed_ids::rename(&mut rows, &self.manifest.forgotten)?;
        trace::split_by_run_id(&mut rows);
        if !self.cut_sessions(&mut rows, &old_pieces).await? {
            return Ok(self.in_lots(rows));
        }

        // A run's new name may be stored already, with other rows of that run or with a label that waits for it.
        if !self.found.is_empty() || rows.iter().any(|row| row.filing.is_some()) {
            let names = group_names(&rows).map(|name| IndexKey::name(&name)).collect_vec();
            self.look_up(names.iter().copied()).await?;
            let named = self.unread(names);
            if self.is_too_much(&named, &rows) {
                return Ok(self.in_lots(rows));
            }
            self.read(named, &mut rows).await?;
        }
        Ok(Gathered::Whole { rows, replaced: self.ranges(self.taken.iter().copied()), hashed_ids })
    }

    /// Gives the groups, and the keys of further groups, to read for new `rows` whose traces have the keys `traces`.
    ///
    /// A trace is read whole, unless a long session lies in it. Then only the part in which each new row starts is read,
    /// with the groups that have records near its time. Those hold its parent, its children and any earlier copy of it.
    async fn narrow_long_traces(
        &mut self,
        rows: &mut [Row],
        traces: Vec<IndexKey>,
    ) -> Result<(HashSet<GroupId>, Vec<IndexKey>)> {
        let (mut groups, mut keys) = (HashSet::default(), Vec::new());
        let unfiled = Arc::new(Filing { kind: AnchorKind::Session, shares_trace: true, ..Filing::default() });
        let mut minutes = HashSet::default();
        for (new, key) in rows.chunk_by_mut(|a, b| a.trace_id == b.trace_id).zip(traces) {
            let mut parts = BTreeMap::<_, Vec<_>>::new();
            for group in self.having([key]) {
                parts.entry(self.groups[&group].1.map(|part| part.start.time)).or_default().push(group);
            }
            if parts.len() <= FEW_PARTS || !new.iter().all(trace::is_local) {
                keys.push(key);
                continue;
            }
            for row in new {
                let part = parts.range(..=Some(row.start.0)).next_back().or(parts.first_key_value());
                groups.extend(part.into_iter().flat_map(|(_, groups)| groups.iter().copied()));
                minutes.extend(IndexKey::minutes(row.trace_id, row.start.minus(NEAR), row.end.plus(NEAR)));
                row.filing = Some(unfiled.clone());
            }
        }
        if !minutes.is_empty() {
            self.look_up(minutes.iter().copied()).await?;
            keys.extend(minutes);
        }
        Ok((groups, keys))
    }

    /// Reads the groups at `ranges`, and any others that have the same names. Such duplicates arise only while a
    /// segment from before rows had filings is converted.
    pub async fn with_namesakes(mut self, ranges: RowRanges) -> Result<(Vec<Row>, RowRanges)> {
        let given = ranges.into_iter().flat_map(|(at, ranges)| ranges.into_iter().map(move |range| (at, range)));
        self.groups.extend(given.map(|(at, range)| ((at, range.group), (range, None))));
        let mut rows = Vec::new();
        self.read(self.groups.keys().copied().collect(), &mut rows).await?;
        if rows.iter().any(|row| row.filing.is_some()) {
            keep_each_once(&mut rows);
            let split = group(&rows).into_iter().filter(|group| group.may_have_namesake());
            let names = split.filter_map(|group| group.name_key()).collect_vec();
            self.look_up(names.iter().copied()).await?;
            self.read(self.unread(names), &mut rows).await?;
        }
        Ok((rows, self.ranges(self.taken.iter().copied())))
    }

    /// Reads the parts of each session around its changes, and cuts them again. It gives `false` if they would take too
    /// much memory.
    async fn cut_sessions(&mut self, rows: &mut Vec<Row>, old_pieces: &[trace::Piece]) -> Result<bool> {
        let mut pieces = trace::pieces(rows);
        let changes = session::changes(pieces.iter().filter(|piece| piece.is_new).chain(old_pieces));
        let sessions = changes.iter().map(|(id, positions)| (id, IndexKey::name(id), positions)).collect_vec();
        self.look_up(sessions.iter().flat_map(|(_, name, _)| name.with_later_runs())).await?;
        let stored = sessions.iter().map(|(_, name, _)| self.parts_of(*name)).collect_vec();

        for reach in (0..).map(|round| 1 << round) {
            let (mut windows, mut wanted) = (Vec::new(), HashSet::default());
            for ((id, _, positions), (parts, groups)) in sessions.iter().zip(&stored) {
                for (range, window) in Window::around(id, positions, parts, reach) {
                    wanted.extend(groups[range].iter().flatten().copied().filter(|group| !self.taken.contains(group)));
                    windows.push(window);
                }
            }
            if self.is_too_much(&wanted, rows) {
                return Ok(false);
            }
            if !wanted.is_empty() {
                self.read(wanted, rows).await?;
                keep_each_once(rows);
                pieces = trace::pieces(rows);
            }
            if session::cut(rows, &pieces, windows.into_iter()) {
                break;
            }
        }
        Ok(true)
    }

    /// The stored parts of the session with this name, in order, and the groups of each.
    fn parts_of(&self, name: IndexKey) -> (Vec<Option<Part>>, Vec<Vec<GroupId>>) {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for group in self.having(name.with_later_runs()) {
            parts.entry(self.groups[&group].1).or_default().push(group);
        }
        parts.into_iter().unzip()
    }

    async fn look_up(&mut self, keys: impl Iterator<Item = IndexKey>) -> Result<()> {
        self.look_up_within(keys, Reach::everywhere(self.manifest)).await
    }

    async fn look_up_within(&mut self, keys: impl Iterator<Item = IndexKey>, reach: Reach) -> Result<()> {
        let wanted = ProbeSet::new(keys.filter(|key| !self.asked.iter().any(|asked| asked.contains(*key))));
        for (at, hits) in search(self.files, self.manifest, &wanted, reach).await?.into_iter().enumerate() {
            if hits.is_empty() {
                continue;
            }
            let segment = &self.manifest.segments[at];
            let parts = segment.index.parts(self.files).await?;
            let ranges = segment.ranges(self.files, hits.iter().map(|(_, group)| *group).collect()).await?;
            for range in ranges.into_iter().filter(|range| segment.is_live(range)) {
                let part = parts.binary_search_by_key(&range.group, |(group, _)| *group).ok();
                self.groups.insert((at, range.group), (range, part.map(|found| parts[found].1)));
            }
            for (key, group) in hits.into_iter().filter(|(_, group)| self.groups.contains_key(&(at, *group))) {
                self.found.entry(key).or_default().push((at, group));
            }
        }
        self.asked.push(wanted);
        Ok(())
    }

    fn having(&self, keys: impl IntoIterator<Item = IndexKey>) -> impl Iterator<Item = GroupId> {
        keys.into_iter().filter_map(|key| self.found.get(&key)).flatten().copied()
    }

    fn unread(&self, keys: impl IntoIterator<Item = IndexKey>) -> HashSet<GroupId> {
        let keys = keys.into_iter().filter(|key| self.found.contains_key(key)).unique();
        self.having(keys).filter(|group| !self.taken.contains(group)).collect()
    }

    fn ranges(&self, groups: impl Iterator<Item = GroupId>) -> RowRanges {
        let mut ranges = RowRanges::new();
        groups
            .sorted_unstable()
            .for_each(|group| ranges.entry(group.0).or_default().push(self.groups[&group].0.clone()));
        ranges
    }

    fn rows_in(&self, groups: impl Iterator<Item = GroupId>) -> usize {
        groups.map(|group| self.groups[&group].0.evidence_rows()).sum()
    }

    async fn read(&mut self, groups: HashSet<GroupId>, rows: &mut Vec<Row>) -> Result<()> {
        rows.reserve_exact(self.rows_in(groups.iter().copied()));
        read_groups(self.files, self.manifest, &self.ranges(groups.iter().copied()), rows).await?;
        self.taken.extend(groups);
        Ok(())
    }

    /// Whether reading these `further` groups would take too much memory, so that the new rows must be split into lots.
    fn is_too_much(&self, further: &HashSet<GroupId>, rows: &[Row]) -> bool {
        let stored = self.rows_in(self.taken.iter().chain(further).copied());
        let new = || rows.iter().filter(|row| row.is_new);
        !further.is_empty()
            && self.taken.len() + further.len() > FEW_GROUPS
            && stored > self.most_rows / 4
            && stored + new().count() > self.most_rows
            && !new().map(|row| row.trace_id).all_equal()
    }

    /// Splits the new rows, between traces, into two lots or more. Each lot, with the stored groups that it joins, has
    /// at most `most_rows` rows. Lots follow the stored order, so each reads neighbouring pages and makes a segment of
    /// neighbouring times.
    fn in_lots(&self, mut rows: Vec<Row>) -> Gathered {
        rows.retain(|row| row.is_new);
        let latest_group = |trace: &[Row]| {
            let names = trace.iter().filter_map(|row| row.anchor.id.as_deref()).dedup().map(IndexKey::name);
            let keys = names.chain([IndexKey::trace(trace[0].trace_id)]);
            keys.filter_map(|key| self.found.get(&key)?.last().copied()).max()
        };
        let traces = rows.chunk_by(|a, b| a.trace_id == b.trace_id).map(|trace| (latest_group(trace), trace));
        let traces = traces.sorted_by_key(|(group, trace)| (*group, trace[0].start)).collect_vec();

        let (mut cuts, mut filled, mut last) = (Vec::new(), 0, None);
        for (at, (group, trace)) in traces.iter().enumerate() {
            let size = trace.len() + self.rows_in(group.filter(|_| *group != last).into_iter());
            if at > 0 && filled + size > self.most_rows {
                cuts.push(at);
                filled = 0;
            }
            (filled, last) = (filled + size, *group);
        }
        // The sizes above count only each trace's latest group, so they may call for no cut although one is needed.
        if cuts.is_empty() {
            cuts.push(traces.len() / 2);
        }
        let bounds = [0].into_iter().chain(cuts).chain([traces.len()]).tuple_windows();
        let lot = |(start, end)| traces[start..end].iter().flat_map(|(_, trace)| trace.iter().cloned()).collect();
        Gathered::TooMany(bounds.map(lot).collect_vec().into_iter().rev().collect())
    }
}
