//! The keys of a segment's index, and the sets of them that are looked up together.

use callgauge_model::{Hash, SpanId, Time, TraceId};
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::layout::checksum;

/// A hash that groups are looked up by. A collision is harmless, since it only causes another group to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct IndexKey(u64);

impl IndexKey {
    /// The key of a group's name. Names and trace ids share one key space, since a trace id may name a group.
    pub fn name(name: &str) -> Self {
        Self(checksum(name.as_bytes()))
    }

    pub fn trace(id: TraceId) -> Self {
        Self::name(id.hex().as_str())
    }

    /// The key of one span or log record.
    pub fn record(trace: TraceId, span: SpanId) -> Self {
        let mut bytes = [0; 25];
        bytes[1..17].copy_from_slice(&trace.0);
        bytes[17..].copy_from_slice(&span.0);
        Self(checksum(&bytes))
    }

    /// The key of the runs after the first, in the session that has this name.
    pub fn later_runs(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The keys of all runs of the session that has this name.
    pub fn with_later_runs(self) -> [Self; 2] {
        [self, self.later_runs()]
    }

    /// The tombstone of a partly erased trace, made from that trace's key.
    pub fn partly(self) -> Self {
        Self(self.0 ^ 2)
    }

    /// The key of a name that is stored as a hash.
    pub fn hashed(name: Hash) -> Self {
        Self::name(name.hex().as_str())
    }

    /// The key of a group whose name is in clear, where this is the key of that name's hash.
    pub fn in_clear(self) -> Self {
        Self(self.0 ^ 3)
    }

    /// The keys of a trace's records in each minute from `start` to `end`.
    pub fn minutes(trace: TraceId, start: Time, end: Time) -> impl Iterator<Item = Self> {
        const MINUTE: i64 = 60_000_000_000;
        (start.0 / MINUTE..=end.0 / MINUTE).map(move |minute| {
            let mut bytes = [0; 26];
            bytes[2..18].copy_from_slice(&trace.0);
            bytes[18..].copy_from_slice(&minute.to_be_bytes());
            Self(checksum(&bytes))
        })
    }

    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// The key of a task whose label applies to the group.
    pub fn task(id: &str) -> Self {
        Self::name(&format!("\0task:{id}"))
    }

    /// The key of a definition or tool list that the catalogue lacked when the group was derived.
    pub fn awaited(hash: Hash) -> Self {
        Self::name(&format!("\0awaited:{hash}"))
    }

    /// The key of a definition or tool list that some row of the segment uses.
    pub fn used(hash: Hash) -> Self {
        Self::name(&format!("\0used:{hash}"))
    }

    /// The key of a definition or tool list that a row of this [`service`](Self::service) uses.
    pub fn usage(hash: Hash, service: Self) -> Self {
        Self::name(&format!("\0usage:{hash}:{}", service.0))
    }

    /// The key of an environment, a service and a version together.
    pub fn service(names: [Option<&str>; 3]) -> Self {
        Self::name(&names.map(Option::unwrap_or_default).join("\0"))
    }

    /// The key of a definition that a call was checked against, but that the call's run does not use.
    pub fn compared(hash: Hash) -> Self {
        Self::name(&format!("\0compared:{hash}"))
    }

    /// The position that this key would have among `count` evenly spread keys.
    pub fn expected_position(self, count: u64) -> u64 {
        ((u128::from(self.0) * u128::from(count)) >> 64) as u64
    }
}

/// A set of keys to look for. A compaction tests many keys of the store against it, and nearly all of them miss.
pub(crate) struct ProbeSet {
    keys: HashSet<IndexKey>,
    pub sorted: Vec<IndexKey>,
    /// A bitmap that rejects most misses quickly. It has one bit for each range of keys, so a sorted index reads it in
    /// order.
    prefilter: Vec<u64>,
}

impl ProbeSet {
    const BITS_A_KEY: usize = 128;

    pub fn new(keys: impl IntoIterator<Item = IndexKey>) -> Self {
        let keys: HashSet<IndexKey> = keys.into_iter().collect();
        let prefilter = vec![0; keys.len() * Self::BITS_A_KEY / 64 + 1];
        let mut wanted = Self { sorted: keys.iter().copied().sorted_unstable().collect(), keys, prefilter };
        for key in &wanted.keys {
            let (word, bit) = wanted.bit_of(*key);
            wanted.prefilter[word] |= bit;
        }
        wanted
    }

    pub fn contains(&self, key: IndexKey) -> bool {
        let (word, bit) = self.bit_of(key);
        self.prefilter[word] & bit != 0 && self.keys.contains(&key)
    }

    fn bit_of(&self, key: IndexKey) -> (usize, u64) {
        let place = key.expected_position(self.prefilter.len() as u64 * 64);
        ((place / 64) as usize, 1 << (place % 64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_wanted_keys_pass() {
        let key = |number: u32| IndexKey::name(&number.to_string());
        for count in [0, 1, 2, 1000] {
            let wanted = ProbeSet::new((0..count).map(key).chain([IndexKey(u64::MAX)]));
            assert!((0..20_000).filter(|number| wanted.contains(key(*number))).eq(0..count));
            assert!(wanted.contains(IndexKey(u64::MAX)) && !wanted.contains(IndexKey(u64::MAX - 1)));
        }
    }
}
