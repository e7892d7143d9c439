//! Ids, hashes and times, each with the one way that it is written and read.

use std::fmt;
use std::str::FromStr;

use minicbor::{Decode, Encode};
use serde::{Serialize, Serializer};

/// Text that is not an id of the expected length in hex.
#[derive(Debug, thiserror::Error)]
#[error("expected {0} hex digits")]
pub struct NotHex(usize);

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode)]
        #[cbor(transparent)]
        pub struct $name(#[cbor(n(0), with = "minicbor::bytes")] pub [u8; $bytes]);

        impl $name {
            /// Reads an id. It gives `None` for a wrong length, or for all zeros, which OTLP calls invalid.
            #[inline]
            pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
                bytes.try_into().ok().filter(|id| *id != [0; $bytes]).map(Self)
            }

            /// Lower-case hex, without allocating.
            pub fn hex(&self) -> const_hex::Buffer<$bytes> {
                const_hex::Buffer::new().const_format(&self.0)
            }
        }

        impl<'b, C> Decode<'b, C> for $name {
            #[inline]
            fn decode(decoder: &mut minicbor::Decoder<'b>, _: &mut C) -> Result<Self, minicbor::decode::Error> {
                crate::cbor::bytes(decoder).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.hex().as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = NotHex;

            fn from_str(text: &str) -> Result<Self, NotHex> {
                const_hex::decode_to_array(text).map(Self).map_err(|_| NotHex($bytes * 2))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

hex_id!(TraceId, 16);
hex_id!(SpanId, 8);
hex_id!(
    /// The first 64 bits of a keyed BLAKE3 hash: enough to tell bodies apart and to group by them.
    Hash,
    8
);

impl From<[u8; 32]> for Hash {
    fn from([a, b, c, d, e, f, g, h, ..]: [u8; 32]) -> Self {
        Self([a, b, c, d, e, f, g, h])
    }
}

/// Nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Time(#[n(0)] pub i64);

/// How far two clocks may differ before one of them counts as wrong.
pub const CLOCK_SLACK: std::time::Duration = std::time::Duration::from_hours(1);

impl Time {
    /// The start of 2010, which is after the dates that unset clocks start from, and before any agent's trace.
    const EARLIEST: Self = Self(1_262_304_000_000_000_000);

    /// Whether a record that came at `arrival` can have happened at this time. If `arrival` is itself from an unset
    /// clock, it rules out nothing.
    pub fn is_plausible(self, arrival: Self) -> bool {
        arrival < Self::EARLIEST || (Self::EARLIEST..=arrival.plus(CLOCK_SLACK)).contains(&self)
    }

    /// The wall clock. Libraries take a `Time` from their caller instead, so that tests can age a store.
    pub fn now() -> Self {
        Self::from(chrono::Utc::now())
    }

    pub fn plus(self, span: std::time::Duration) -> Self {
        Self(self.0.saturating_add(span.as_nanos().try_into().unwrap_or(i64::MAX)))
    }

    pub fn minus(self, span: std::time::Duration) -> Self {
        Self(self.0.saturating_sub(span.as_nanos().try_into().unwrap_or(i64::MAX)))
    }

    /// Milliseconds from `self` to `end`; `None` where a clock ran backwards or `self` was never set.
    pub fn millis_until(self, end: Self) -> Option<f64> {
        (self.0 > 0 && end >= self).then(|| (end.0 - self.0) as f64 / 1e6)
    }

    pub fn utc(self) -> chrono::DateTime<chrono::Utc> {
        chrono::DateTime::from_timestamp_nanos(self.0)
    }
}

impl From<chrono::DateTime<chrono::Utc>> for Time {
    fn from(time: chrono::DateTime<chrono::Utc>) -> Self {
        Self(time.timestamp_nanos_opt().unwrap_or(if time.timestamp() < 0 { i64::MIN } else { i64::MAX }))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.utc().serialize(serializer)
    }
}
