//! What a dialect consists of.

use callgauge_model::Role;

use super::fields::{Field, Fields};

pub type Keys = &'static [(&'static str, Field)];

pub struct Dialect {
    pub name: &'static str,
    /// The attribute keys that show the dialect to be in use, each with its field. If two keys fill one field, the
    /// earlier wins. A key that ends in a dot is a prefix, and its attributes are gathered in one map.
    pub keys: Keys,
    /// A test that recognises the dialect by something other than its keys, such as an event's name.
    pub claims: Option<fn(&Fields<'_>) -> bool>,
    /// Attribute keys that are read only once the dialect is recognised. They are too generic to mean anything on other
    /// records.
    pub plain_keys: Keys,
    /// Gives the record's role, if the dialect can tell it, and mends the fields.
    pub read: fn(&mut Fields<'_>) -> Option<Role>,
}

impl Dialect {
    pub const BASE: Self = Self { name: "", keys: &[], claims: None, plain_keys: &[], read: |_| None };
}
