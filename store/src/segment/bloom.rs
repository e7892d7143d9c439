//! The Bloom filter of a sealed segment's index. It shows that a key is absent with one small read.
//!
//! It is a row of blocks of 32 bytes. A key's high bits choose its block, and its low 40 bits one bit in each four bytes
//! of it. About one absent key in 700 passes.

use crate::index_key::IndexKey;

pub(super) const BLOCK_BYTES: u64 = 32;
const BYTES_A_KEY: u64 = 2;

pub(super) fn empty(keys: u64) -> Vec<u8> {
    vec![0; (keys.max(1) * BYTES_A_KEY).next_multiple_of(BLOCK_BYTES) as usize]
}

/// Where the key's block starts, in a filter of this `length`.
pub(super) fn block_of(key: IndexKey, length: u64) -> u64 {
    key.expected_position(length / BLOCK_BYTES) * BLOCK_BYTES
}

pub(super) fn insert(filter: &mut [u8], key: IndexKey) {
    let start = block_of(key, filter.len() as u64) as usize;
    bits(key).for_each(|(byte, bit)| filter[start + byte] |= bit);
}

pub(super) fn may_hold(block: &[u8], key: IndexKey) -> bool {
    bits(key).all(|(byte, bit)| block[byte] & bit != 0)
}

fn bits(key: IndexKey) -> impl Iterator<Item = (usize, u8)> {
    (0..8).map(move |word| {
        let bit = (key.bits() >> (5 * word)) as usize % 32;
        (4 * word + bit / 8, 1 << (bit % 8))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_passes_and_few_others_do() {
        let (key, mut filter) = (|number: u32| IndexKey::name(&number.to_string()), empty(10_000));
        (0..10_000).for_each(|number| insert(&mut filter, key(number)));
        let passes =
            |number: &u32| may_hold(&filter[block_of(key(*number), filter.len() as u64) as usize..], key(*number));
        assert_eq!((0..10_000).filter(passes).count(), 10_000);
        assert!((10_000..60_000).filter(passes).count() < 120);
    }
}
