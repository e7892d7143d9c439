//! A *filing* records which run a stored row was put in. A long session is cut into *parts*, and this file has their
//! limits too.

use std::time::Duration;

use callgauge_model::{Anchor, AnchorKind, Hash, Redacted};
use compact_str::{CompactString, format_compact};
use minicbor::{Decode, Encode};

/// The silence that ends a session's run. A conversation has a setting for it.
pub(crate) const IDLE_GAP: Duration = Duration::from_mins(30);
/// The longest time between the starts of a part's first and last records. Two idle gaps are allowed if they are
/// longer.
pub(crate) const LONGEST_PART: Duration = Duration::from_hours(1);
/// How many spans and log records a part holds, unless one piece alone has more.
pub(crate) const MOST_RECORDS: usize = 2000;

/// The run that a row was put in. Most rows need no filing, because their whole trace is one run, which is named by the
/// best anchor in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Filing {
    /// The kind and the id of the anchor that the run is named after.
    #[n(0)]
    pub kind: AnchorKind,
    #[n(1)]
    pub id: Option<Redacted>,
    /// What is added to the id. Every run of a session but the first has one.
    #[n(2)]
    pub suffix: Option<Suffix>,
    /// The part that the run lies in. It is `None` in the first part of a session, and outside sessions.
    #[n(3)]
    pub part: Option<Part>,
    /// Whether the row's trace was split, so that other runs may hold rows of it.
    #[n(4)]
    pub shares_trace: bool,
    /// Whether the session reached its limit of length, and goes on in another run.
    #[n(5)]
    pub cut_short: bool,
    /// The user that a span above the run names, where the run's own top span names none.
    #[n(6)]
    pub inherited_user: Option<Hash>,
}

/// What follows the `~` in a run's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) enum Suffix {
    /// The run's number within its conversation.
    #[n(0)]
    Number(#[n(0)] u32),
    /// The hash of the run's first record. A session's runs are named this way so that a late run renames no other.
    #[n(1)]
    Record(#[n(0)] u64),
}

/// A record's place in its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct Position {
    #[n(0)]
    pub time: i64,
    /// A hash of the record's ids, which orders records of one time.
    #[n(1)]
    pub record: u64,
}

/// A stretch of a session between two cuts. It holds a run for each user, service and version in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) struct Part {
    #[n(0)]
    pub start: Position,
    /// The last record that was looked at to choose the start. A change after that record cannot move the start.
    #[n(1)]
    pub settled: Position,
    /// How many runs were counted before it.
    #[n(2)]
    pub counted: u32,
}

impl Filing {
    pub fn under(anchor: &Anchor) -> Self {
        Self { kind: anchor.kind, id: anchor.id.clone(), ..Self::default() }
    }

    pub fn anchor(&self) -> Anchor {
        Anchor { kind: self.kind, id: self.id.clone() }
    }
}

impl Suffix {
    pub fn after(self, id: &str) -> CompactString {
        match self {
            Self::Number(number) => format_compact!("{id}~{number}"),
            Self::Record(hash) => format_compact!("{id}~{hash:016x}"),
        }
    }
}
