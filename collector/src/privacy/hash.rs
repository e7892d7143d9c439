//! Keyed hashes of values, the same however a value was written.

use std::cell::RefCell;

use bumpalo::Bump;
use callgauge_model::Hash;

use super::Privacy;
use crate::value::Value;

impl Privacy {
    /// Hashes a value. `400` equals `400.0` but not `"400"`, and the order of a map's keys does not matter.
    pub fn hash_value(&self, value: Value) -> Hash {
        let whole = match value {
            Value::Text(text) => blake3::keyed_hash(&self.keys.text, text.as_bytes()),
            _ => digest(&self.keys.other, value),
        };
        Hash::from(*whole.as_bytes())
    }

    /// The hash that a user is stored under. A number is given as its digits.
    pub fn user(&self, id: &str) -> Hash {
        self.hash_value(Value::Text(id))
    }

    /// Every hash that a store may hold for a user. An attribute is hashed as it was sent: as text, as a number or as
    /// text in JSON's quotes.
    pub fn user_hashes(&self, id: &str) -> Vec<Hash> {
        let trimmed = id.trim();
        let quoted = serde_json::Value::from(trimmed).to_string();
        let number = trimmed.parse::<i64>().ok().filter(|number| number.to_string() == trimmed).map(Value::Int);
        [id, trimmed, &quoted].map(Value::Text).into_iter().chain(number).map(|form| self.hash_value(form)).collect()
    }

    /// The hash that a literal of a query would be stored under: JSON for an object or a list, else plain text.
    pub fn hash_literal(&self, text: &str) -> Hash {
        let arena = Bump::new();
        match Value::Text(text).parsed(&arena) {
            value @ (Value::Map(_) | Value::List(_)) => self.hash_value(value),
            _ => self.hash_value(Value::Text(text)),
        }
    }

    /// A hash that identifies a record with no id of its own. It stays the same when the key is rotated.
    pub(crate) fn fingerprint(&self, record: Value) -> [u8; 32] {
        digest(&self.keys.identity, record).into()
    }
}

fn digest(key: &[u8; 32], value: Value) -> blake3::Hash {
    const KEPT_BYTES: usize = 16 << 10;
    thread_local!(static CANONICAL: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    CANONICAL.with_borrow_mut(|canonical| {
        encode(value, canonical);
        let digest = blake3::keyed_hash(key, canonical);
        canonical.clear();
        canonical.shrink_to(KEPT_BYTES);
        digest
    })
}

/// Stored hashes depend on this encoding, so it is part of the stored format.
fn encode(value: Value, out: &mut Vec<u8>) {
    let mut put = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    match value {
        Value::Absent | Value::Null => put(b'n', &[]),
        Value::Bool(flag) => put(if flag { b't' } else { b'f' }, &[]),
        Value::Int(number) => put(b'i', &number.to_le_bytes()),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
            put(b'i', &(number as i64).to_le_bytes());
        }
        Value::Float(number) => put(b'd', &number.to_le_bytes()),
        Value::Text(text) => encode_bytes(text.as_bytes(), out),
        Value::Bytes(bytes) => encode_bytes(bytes, out),
        Value::List(items) => {
            out.push(b'[');
            items.iter().for_each(|item| encode(*item, out));
            out.push(b']');
        }
        Value::Map(entries) => {
            out.push(b'{');
            // A usual map is sorted on the stack.
            let (mut few, mut many) = ([0_usize, 1, 2, 3, 4, 5, 6, 7], Vec::<usize>::new());
            let order = few.get_mut(..entries.len()).unwrap_or_else(|| {
                many.extend(0..entries.len());
                &mut many
            });
            order.sort_by_key(|at| entries[*at].0);
            for (key, value) in order.iter().map(|at| entries[*at]) {
                encode_bytes(key.as_bytes(), out);
                encode(value, out);
            }
            out.push(b'}');
        }
    }
}

fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b's');
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}
