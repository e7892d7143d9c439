//! Tells whether a record was forgotten, by the keys that a manifest keeps of erased runs.

use std::collections::BTreeSet;

use callgauge_model::{SpanId, TraceId};

use crate::segment::Key;

pub(crate) struct Tombstones<'a> {
    keys: &'a BTreeSet<Key>,
    /// The last trace that was asked about, and whether all of it, and part of it, was forgotten.
    last: Option<(TraceId, bool, bool)>,
}

impl<'a> Tombstones<'a> {
    pub fn new(keys: &'a BTreeSet<Key>) -> Self {
        Self { keys, last: None }
    }

    /// Whether the record's whole trace was erased. Where only one run of it was, the record or its parent must have been.
    pub fn cover(&mut self, trace: TraceId, span: SpanId, parent: Option<SpanId>) -> bool {
        let (_, wholly, partly) = match self.last {
            _ if self.keys.is_empty() => return false,
            Some(known) if known.0 == trace => known,
            _ => {
                let key = Key::trace(trace);
                *self.last.insert((trace, self.keys.contains(&key), self.keys.contains(&key.partly())))
            }
        };
        wholly || (partly && [span].into_iter().chain(parent).any(|id| self.keys.contains(&Key::record(trace, id))))
    }
}
