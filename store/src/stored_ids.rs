//! Turns an id as its agent sent it into the forms that a store may hold it in.

use callgauge_model::{Hash, TraceId};
use itertools::Itertools;

use crate::HashKey;

/// Gives every form in which the store may hold an id. The collector stores some ids in clear and others as hashes, by
/// rules and keys that change over a store's life, so a search by id must try them all.
#[derive(Clone, Default)]
pub struct StoredIds {
    text_keys: Vec<[u8; 32]>,
}

impl StoredIds {
    pub fn new(keys: &[HashKey]) -> Self {
        Self { text_keys: keys.iter().map(HashKey::text_key).collect() }
    }

    /// The id itself, the same as a trace id, and its hash under each key. A run that was cut from a longer one is
    /// named `ID~SUFFIX`, and there only `ID` is hashed.
    pub fn of(&self, sent: &str) -> Vec<String> {
        let sent = sent.trim();
        let as_trace = sent.parse::<TraceId>().ok().map(|trace| trace.to_string());
        let cuts = [Some(sent.len()), sent.rfind('~')].into_iter().flatten();
        let hashes = cuts.cartesian_product(&self.text_keys).map(|(cut, key)| {
            let (id, suffix) = sent.split_at(cut);
            format!("{}{suffix}", Hash::from(*blake3::keyed_hash(key, id.as_bytes()).as_bytes()))
        });
        [sent.to_owned()].into_iter().chain(as_trace).chain(hashes).dedup().collect()
    }
}

impl HashKey {
    /// The key that text is hashed under, as opposed to numbers, lists and maps.
    pub fn text_key(&self) -> [u8; 32] {
        blake3::derive_key("callgauge 1 text", &self.secret)
    }
}
