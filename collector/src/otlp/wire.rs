//! Protobuf's wire format: a message as a run of numbered fields.

use crate::value::MAX_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("a field runs past the end of its message")]
    Cut,
    #[error("no field starts here")]
    NoField,
    #[error("a field has another type than OTLP gives it")]
    WrongType,
    #[error("values are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it holds too many values")]
    TooManyValues,
}

/// An error and the address of its byte. Readers hold only slices, and the offset is worked out once, on failure.
#[derive(Clone, Copy, Debug)]
pub struct WireError {
    pub cause: Cause,
    address: usize,
}

impl WireError {
    #[cold]
    pub fn new(cause: Cause, at: &[u8]) -> Self {
        Self { cause, address: at.as_ptr().addr() }
    }

    pub fn offset_in(self, request: &[u8]) -> usize {
        self.address.saturating_sub(request.as_ptr().addr())
    }
}

pub type Read<T> = Result<T, WireError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Varint,
    Fixed64,
    Bytes,
    Fixed32,
}

/// The unread rest of a message. After [`next_field`](Self::next_field), read or skip that field's value.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub rest: &'a [u8],
    pub kind: Kind,
}

impl<'a> Message<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, kind: Kind::Bytes }
    }

    /// The next field's number.
    #[inline(always)]
    pub fn next_field(&mut self) -> Read<Option<u64>> {
        let start = self.rest;
        if start.is_empty() {
            return Ok(None);
        }
        let tag = self.raw_varint()?;
        self.kind = match tag & 7 {
            0 if tag > 7 => Kind::Varint,
            1 if tag > 7 => Kind::Fixed64,
            2 if tag > 7 => Kind::Bytes,
            5 if tag > 7 => Kind::Fixed32,
            _ => return Err(WireError::new(Cause::NoField, start)),
        };
        Ok(Some(tag >> 3))
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Read<u64> {
        self.expect(Kind::Varint)?;
        self.raw_varint()
    }

    #[inline(always)]
    pub fn fixed64(&mut self) -> Read<u64> {
        self.expect(Kind::Fixed64)?;
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(|| WireError::new(Cause::Cut, self.rest))?;
        self.rest = rest;
        Ok(u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Read<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    /// The length that a field of bytes claims to have.
    #[inline(always)]
    pub fn length(&mut self) -> Read<usize> {
        self.expect(Kind::Bytes)?;
        Ok(self.raw_varint()?.try_into().unwrap_or(usize::MAX))
    }

    #[inline(always)]
    pub fn message(&mut self) -> Read<Self> {
        self.bytes().map(Self::new)
    }

    pub fn skip(&mut self) -> Read<()> {
        match self.kind {
            Kind::Varint => self.raw_varint().map(drop),
            Kind::Fixed64 => self.take(8).map(drop),
            Kind::Bytes => self.bytes().map(drop),
            Kind::Fixed32 => self.take(4).map(drop),
        }
    }

    /// The next message in one of these fields, skipping all others.
    pub fn next_message(&mut self, numbers: &[u64]) -> Read<Option<Self>> {
        while let Some(number) = self.next_field()? {
            if numbers.contains(&number) {
                return self.message().map(Some);
            }
            self.skip()?;
        }
        Ok(None)
    }

    #[inline(always)]
    fn expect(&self, kind: Kind) -> Read<()> {
        if self.kind == kind { Ok(()) } else { Err(WireError::new(Cause::WrongType, self.rest)) }
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Read<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or_else(|| WireError::new(Cause::Cut, self.rest))?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline(always)]
    fn raw_varint(&mut self) -> Read<u64> {
        match self.rest {
            [byte @ 0..0x80, rest @ ..] => {
                self.rest = rest;
                Ok(u64::from(*byte))
            }
            _ => self.long_varint(),
        }
    }

    fn long_varint(&mut self) -> Read<u64> {
        let mut value = 0;
        for (at, byte) in self.rest.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * at);
            if *byte < 0x80 {
                self.rest = &self.rest[at + 1..];
                return Ok(value);
            }
        }
        Err(WireError::new(if self.rest.len() < 10 { Cause::Cut } else { Cause::NoField }, self.rest))
    }
}
