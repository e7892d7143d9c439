//! Remembers, in memory only, which run asked for each recent call. This ties together the spans of a run that has no
//! span around it.

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use callgauge_model::Anchor;
use quick_cache::unsync::Cache;

/// How many calls are remembered.
const CAPACITY: usize = 100_000;

pub(super) struct Links {
    seed: foldhash::quality::RandomState,
    anchors: Mutex<Cache<u64, Anchor>>,
}

impl Default for Links {
    fn default() -> Self {
        Self { seed: Default::default(), anchors: Mutex::new(Cache::new(CAPACITY)) }
    }
}

impl Links {
    pub fn remember(&self, service: u64, call_id: &str, anchor: Anchor) {
        self.lock().insert(self.seed.hash_one((service, call_id)), anchor);
    }

    pub fn anchor_of(&self, service: u64, call_id: &str) -> Option<Anchor> {
        self.lock().get(&self.seed.hash_one((service, call_id))).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, Cache<u64, Anchor>> {
        self.anchors.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
