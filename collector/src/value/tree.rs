//! A value of any type, and the ways to read it.

use std::hash::{Hash, Hasher};

use callgauge_model::JsonType;
use serde::{Serialize, Serializer};

/// The members of a map, or a record's attributes, in the order that they were written.
pub type Entries<'a> = &'a [(&'a str, Value<'a>)];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value<'a> {
    /// Nothing was recorded, which is not the same as a recorded null.
    #[default]
    Absent,
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    List(&'a [Value<'a>]),
    Map(Entries<'a>),
}

impl<'a> Value<'a> {
    /// The member `key` of a map; `Absent` for anything else.
    #[inline]
    pub fn get(self, key: &str) -> Self {
        self.entries().iter().find(|(name, _)| *name == key).map_or(Self::Absent, |(_, value)| *value)
    }

    /// The first of these members that is neither absent nor null.
    #[inline]
    pub fn first_of(self, keys: &[&str]) -> Self {
        keys.iter().map(|key| self.get(key)).find(|value| value.is_set()).unwrap_or_default()
    }

    pub fn is_absent(self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Whether the value is neither absent nor null.
    pub fn is_set(self) -> bool {
        !matches!(self, Self::Absent | Self::Null)
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_absent() { other } else { self }
    }

    pub fn entries(self) -> Entries<'a> {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub fn items(self) -> &'a [Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A number, also one written as text, as many exporters do.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
        .filter(|number| number.is_finite())
    }

    /// A boolean, also one written as text.
    pub fn flag(self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(flag),
            Self::Text(text) if text.eq_ignore_ascii_case("true") => Some(true),
            Self::Text(text) if text.eq_ignore_ascii_case("false") => Some(false),
            _ => None,
        }
    }

    pub fn json_type(self) -> JsonType {
        match self {
            Self::Absent | Self::Null => JsonType::Null,
            Self::Bool(_) => JsonType::Boolean,
            Self::Int(_) => JsonType::Integer,
            Self::Float(number) if number.fract() == 0.0 => JsonType::Integer,
            Self::Float(_) => JsonType::Number,
            Self::Text(_) | Self::Bytes(_) => JsonType::String,
            Self::List(_) => JsonType::Array,
            Self::Map(_) => JsonType::Object,
        }
    }
}

/// Hashes a value just as it was written, for use in memory. Stored hashes come from the privacy step.
impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::mem::discriminant(self).hash(hasher);
        match self {
            Self::Absent | Self::Null => {}
            Self::Bool(flag) => flag.hash(hasher),
            Self::Int(number) => number.hash(hasher),
            Self::Float(number) => number.to_bits().hash(hasher),
            Self::Text(text) => text.hash(hasher),
            Self::Bytes(bytes) => bytes.hash(hasher),
            Self::List(items) => items.hash(hasher),
            Self::Map(entries) => entries.hash(hasher),
        }
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Absent | Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(flag),
            Self::Int(number) => serializer.serialize_i64(number),
            Self::Float(number) => serializer.serialize_f64(number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_str(&String::from_utf8_lossy(bytes)),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => serializer.collect_map(entries.iter().copied()),
        }
    }
}
