//! Tells whether a record was forgotten, by the keys that a manifest keeps of erased runs.

use std::collections::BTreeSet;

use callgauge_model::{SpanId, TraceId};

use crate::index_key::IndexKey;

pub(crate) struct Tombstones<'a> {
    keys: &'a BTreeSet<IndexKey>,
    /// A cache for the last trace that was asked about: its id, whether all of it was erased, and whether part of it
    /// was.
    last: Option<(TraceId, bool, bool)>,
}

impl<'a> Tombstones<'a> {
    pub fn new(keys: &'a BTreeSet<IndexKey>) -> Self {
        Self { keys, last: None }
    }

    /// Whether a record was erased. It was if its whole trace was, or if it or its `parent` has a tombstone of its own.
    /// The parent does not count for a record that `names_a_run`, since it may start the next job of an erased batch.
    pub fn cover(&mut self, trace: TraceId, span: SpanId, parent: Option<SpanId>, names_a_run: bool) -> bool {
        let parent = parent.filter(|_| !names_a_run);
        let (_, wholly, partly) = match self.last {
            _ if self.keys.is_empty() => return false,
            Some(known) if known.0 == trace => known,
            _ => {
                let key = IndexKey::trace(trace);
                *self.last.insert((trace, self.keys.contains(&key), self.keys.contains(&key.partly())))
            }
        };
        wholly
            || (partly && [span].into_iter().chain(parent).any(|id| self.keys.contains(&IndexKey::record(trace, id))))
    }
}
