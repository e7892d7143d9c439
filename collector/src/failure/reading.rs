//! What a result says of itself.

use callgauge_model::Completeness;

use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading<'a> {
    Success(Extent),
    Paused,
    /// The result is a failure. The value is the part that reports it.
    Failed(Value<'a>),
}

/// How much of an answer a successful result holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    pub completeness: Completeness,
    /// The result has nothing in it, such as a search with no hits.
    pub no_data: bool,
    /// The result says that it was cut.
    pub truncated: bool,
    /// The result says how to get more.
    pub paged: bool,
}

impl Reading<'_> {
    pub const WHOLE: Self = Self::Success(Extent::WHOLE);
}

impl Extent {
    pub const WHOLE: Self = Self::of(Completeness::Whole);
    pub const NO_DATA: Self = Self { no_data: true, ..Self::WHOLE };
    pub const TRUNCATED: Self = Self { truncated: true, ..Self::of(Completeness::Partial) };

    pub const fn of(completeness: Completeness) -> Self {
        Self { completeness, no_data: false, truncated: false, paged: false }
    }

    /// Adds what a part of the result says. An empty part leaves the result without data, but not empty.
    pub fn with(self, part: Self) -> Self {
        let part = if part.completeness == Completeness::Empty { Self::NO_DATA } else { part };
        Self {
            completeness: if self.completeness == Completeness::Whole { part.completeness } else { self.completeness },
            no_data: self.no_data || part.no_data,
            truncated: self.truncated || part.truncated,
            paged: self.paged || part.paged,
        }
    }
}
