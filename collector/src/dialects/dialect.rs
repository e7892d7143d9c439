//! What a dialect consists of.

use callgauge_model::Role;

use super::fields::{Field, Fields};

pub type Keys = &'static [(&'static str, Field)];

pub struct Dialect {
    pub name: &'static str,
    /// The attributes that show the dialect to be in use. Of two for one field, the earlier wins. A key that ends in a
    /// dot is a prefix, whose attributes gather in one map.
    pub keys: Keys,
    /// Tells the dialect by something other than its keys, such as an event's name.
    pub claims: Option<fn(&Fields<'_>) -> bool>,
    /// The attributes whose names are too plain to mean anything on a record that the dialect has not claimed.
    pub plain_keys: Keys,
    /// Gives the record's role, if the dialect can tell it, and mends the fields.
    pub read: fn(&mut Fields<'_>) -> Option<Role>,
}

impl Dialect {
    pub const BASE: Self = Self { name: "", keys: &[], claims: None, plain_keys: &[], read: |_| None };
}
