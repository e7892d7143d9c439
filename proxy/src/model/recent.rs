//! A map that forgets what has not been used for longest, so that memory stays flat.

use std::hash::Hash;

use foldhash::HashMap;

/// An entry is kept until at least this many others have been used after it.
pub const KEPT: usize = 28_000;

/// Unlike a cache that favours popular entries, it never drops a new one early.
pub struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { newer: HashMap::default(), older: HashMap::default() }
    }
}

impl<K: Hash + Eq, V: Default> Recent<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    /// The entry, which counts as used, and is made if there is none.
    pub fn entry(&mut self, key: K) -> &mut V {
        if self.newer.len() >= KEPT {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.entry(key).or_insert_with_key(|key| self.older.remove(key).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_is_used_and_never_holds_more_than_two_generations() {
        let mut recent = Recent::<usize, usize>::default();
        for key in 1..5 * KEPT {
            *recent.entry(key) = key;
            *recent.entry(0) += 1;
        }
        assert_eq!(
            [0, 1, 4 * KEPT + 1].map(|key| recent.get(&key).copied()),
            [Some(5 * KEPT - 1), None, Some(4 * KEPT + 1)]
        );
        assert!(recent.newer.len() + recent.older.len() <= 2 * KEPT);
    }
}
