//! The only kind of text that the store accepts.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;
use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use serde::Serialize;

/// Text that has passed the privacy step. A plain string is not of such a type, so it cannot become [`Redacted`].
///
/// Two private types implement this: one in the privacy step, and one where the store reads its own files back. Only
/// the store and this crate depend on the CBOR decoder. `tests/layers.rs` holds both.
pub trait Screened {
    fn text(&self) -> &str;
}

/// Text that may be stored: a literal of the program, or what the collector's privacy step let through.
///
/// No stored row has a `String`, so text from a trace cannot reach a file any other way.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Redacted(CompactString);

impl Redacted {
    #[inline]
    pub const fn literal(text: &'static str) -> Self {
        Self(CompactString::const_new(text))
    }

    pub fn new(text: impl Screened) -> Self {
        Self(text.text().into())
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<crate::Hash> for Redacted {
    fn from(hash: crate::Hash) -> Self {
        Self(hash.hex().as_str().into())
    }
}

impl From<crate::TraceId> for Redacted {
    fn from(id: crate::TraceId) -> Self {
        Self(id.hex().as_str().into())
    }
}

impl Deref for Redacted {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Redacted {
    #[inline]
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<C> Encode<C> for Redacted {
    fn encode<W: encode::Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), encode::Error<W::Error>> {
        encoder.str(self)?.ok()
    }
}

impl<'b, C> Decode<'b, C> for Redacted {
    #[inline]
    fn decode(decoder: &mut Decoder<'b>, _: &mut C) -> Result<Self, decode::Error> {
        crate::cbor::text(decoder).map(|text| Self(text.into()))
    }
}
