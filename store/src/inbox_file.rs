//! The names of the inbox's files, and what a listing tells of them.

use std::ops::Range;
use std::sync::Arc;

use callgauge_model::Time;

use crate::backend::Listed;
use crate::frames::Extent;
use crate::layout::{INBOX, checksum};
use crate::{Error, Result};

/// A file of the inbox, or a stretch of one that is a log. What it stands for never changes: when a log grows, the new
/// frames are a further stretch. Stretches sort by their file's arrival, and those of one log stay together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct InboxFile {
    pub arrival: Time,
    name: Arc<str>,
    start: u64,
    pub size: u64,
    pub rows: usize,
    pub entries: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// Frames that a writer appends to. Its header says how many rows it has.
    Log,
    /// Frames that were written at once. Its name has its counts and this checksum.
    Frames(u64),
    /// One column of records, named in the same way.
    Parquet(u64),
}

impl InboxFile {
    /// Names a new log. No name is ever used twice, so a log that was taken in cannot come back.
    pub fn new_log(arrival: Time) -> Result<Self> {
        Ok(Self::named(arrival, &format!("{:016x}.log", getrandom::u64().map_err(Error::internal)?), Kind::Log))
    }

    /// Names a file that is written at once.
    pub fn whole(arrival: Time, (rows, entries): (usize, usize), kind: fn(u64) -> Kind, content: &[u8]) -> Self {
        let sum = checksum(content);
        let ending = if kind(sum) == Kind::Parquet(sum) { "parquet" } else { "frames" };
        let file = Self::named(arrival, &format!("{rows}-{entries}-{sum:016x}.{ending}"), kind(sum));
        Self { rows, entries, size: content.len() as u64, ..file }
    }

    fn named(arrival: Time, rest: &str, kind: Kind) -> Self {
        let name = format!("{INBOX}/{:019}-{rest}", arrival.0).into();
        Self { arrival, name, start: 0, size: 0, rows: 0, entries: 0, kind }
    }

    /// Reads a name from a listing. It gives `None` for a file that the store did not write.
    pub fn parse(listed: &Listed) -> Option<Self> {
        let (arrival, rest) = listed.name.strip_prefix(INBOX)?.strip_prefix('/')?.split_once('-')?;
        let (stem, ending) = rest.split_once('.')?;
        let hex = |text: &str| u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        let (rows, entries, kind) = match (&stem.split('-').collect::<Vec<_>>()[..], ending) {
            ([random], "log") => hex(random).map(|_| (0, 0, Kind::Log))?,
            ([rows, entries, sum], "frames") => (rows.parse().ok()?, entries.parse().ok()?, Kind::Frames(hex(sum)?)),
            ([rows, entries, sum], "parquet") => (rows.parse().ok()?, entries.parse().ok()?, Kind::Parquet(hex(sum)?)),
            _ => return None,
        };
        let file = Self { rows, entries, size: listed.size, ..Self::named(Time(arrival.parse().ok()?), rest, kind) };
        (*file.name == listed.name).then_some(file)
    }

    pub fn name(&self) -> String {
        self.name.to_string()
    }

    pub fn is_in_file_of(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    /// The stretch of this log that lies between two of its extents.
    pub fn between(&self, from: Extent, to: Extent) -> Self {
        let (rows, entries) = (to.rows.saturating_sub(from.rows), to.entries.saturating_sub(from.entries));
        Self { start: from.end, size: to.end - from.end, rows, entries, ..self.clone() }
    }

    /// Joins the stretches of each log in a sorted list, which leaves one item for each file.
    pub fn joined(stretches: &[Self]) -> impl Iterator<Item = Self> {
        stretches.chunk_by(Self::is_in_file_of).map(|parts| Self {
            size: parts.iter().map(|part| part.size).sum(),
            rows: parts.iter().map(|part| part.rows).sum(),
            entries: parts.iter().map(|part| part.entries).sum(),
            ..parts[0].clone()
        })
    }
}
