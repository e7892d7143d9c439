//! What a store should hold, worked out the plain way.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

#[derive(Clone, Default)]
pub struct Model {
    rows: BTreeMap<(TraceId, SpanId), Evidence>,
    catalog: Catalog,
    forgotten: BTreeSet<TraceId>,
    forgotten_runs: BTreeSet<String>,
}

/// What a query can see: the evidence, and the derived lines.
pub type Contents = (Vec<Evidence>, Vec<String>);

impl Model {
    pub fn add(&mut self, evidence: &[Evidence], entries: &[Entry]) {
        entries.iter().for_each(|entry| self.catalog.add(entry.clone()));
        for row in evidence.iter().filter(|row| !self.forgotten.contains(&row.trace_id)) {
            let merit = |row: &Evidence| (row.facts.attributes.len(), row.end, std::cmp::Reverse(row.arrival));
            let kept = self.rows.entry((row.trace_id, row.span_id)).or_insert_with(|| row.clone());
            if merit(row) > merit(kept) {
                *kept = row.clone();
            }
        }
        for (name, group) in self.groups() {
            if self.forgotten_runs.contains(&name) {
                self.forget(&group);
            }
        }
    }

    /// The tool lists that some row names.
    pub fn used_lists(&self) -> BTreeSet<Hash> {
        self.rows.values().filter_map(|row| row.facts.offered).collect()
    }

    /// `entry`, and the known tool lists that `evidence` needs and that a compaction may have pruned.
    pub fn entries_to_send(&self, evidence: &[Evidence], entry: Option<Entry>) -> Vec<Entry> {
        let used = self.used_lists();
        let unused = evidence.iter().filter_map(|row| row.facts.offered).filter(|hash| !used.contains(hash));
        unused.filter_map(|hash| self.catalog.toolsets.get(&hash)).cloned().map(Entry::Toolset).chain(entry).collect()
    }

    pub fn forget(&mut self, group: &Group) {
        self.forgotten.extend(group.evidence.iter().map(|row| row.trace_id));
        self.forgotten_runs.extend((group.anchor.kind == AnchorKind::Run).then(|| group.name.to_string()));
        self.remove(group);
    }

    pub fn remove(&mut self, group: &Group) {
        group.evidence.iter().for_each(|row| drop(self.rows.remove(&(row.trace_id, row.span_id))));
    }

    pub fn groups(&self) -> BTreeMap<String, Group> {
        let mut groups: BTreeMap<String, Group> = BTreeMap::new();
        for row in self.rows.values() {
            let same_trace = self.rows.values().filter(|other| other.trace_id == row.trace_id);
            let anchors = same_trace.map(|other| other.anchor.clone()).sorted().dedup().collect_vec();
            // No row here has a parent, so in a trace with several run ids each row stands for itself.
            let shares_trace = anchors.get(1).is_some_and(|second| second.kind == AnchorKind::Run);
            let anchor = match row.anchor.kind {
                _ if !shares_trace => anchors[0].clone(),
                AnchorKind::Run => row.anchor.clone(),
                _ => Anchor { kind: AnchorKind::Trace, id: None },
            };
            let name = anchor.id.as_ref().map_or_else(|| row.trace_id.to_string(), Redacted::to_string);
            let group = groups.entry(name.clone()).or_insert(Group { name: name.into(), ..Group::default() });
            group.shares_traces |= shares_trace;
            group.anchor = group.anchor.clone().min(anchor);
            group.evidence.push(row.clone());
        }
        groups
    }

    pub fn contents(&self, now: Time) -> Contents {
        let lines = self.groups().into_values().flat_map(|group| describe(&group, &self.catalog, now).0);
        (self.rows.values().cloned().collect(), lines.sorted().collect())
    }
}
