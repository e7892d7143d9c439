//! Why a file of labels is refused, and why one that is right could not be stored.

use std::{fmt, io};

use itertools::Itertools;

const NO_ROOM: &str = "cannot use a temporary file; set TMPDIR to a folder with room";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is a workbook; save it as CSV")]
    Workbook,
    #[error("it is not JSON, and has no header row with a column run_id or task_id")]
    NoHeader,
    #[error("{0}")]
    Faults(Faults),
    #[error("it cannot be read")]
    Read(#[from] io::Error),
    #[error("{NO_ROOM}")]
    Temporary(#[source] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("no label was stored: {NO_ROOM}")]
    Temporary(#[from] io::Error),
    #[error("no label was stored")]
    Index(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("only some labels may have been stored; it is safe to give the whole file again")]
    Interrupted(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl StoreError {
    pub(super) fn index(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Index(cause.into())
    }

    pub(super) fn interrupted(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Interrupted(cause.into())
    }
}

impl Error {
    pub(super) fn at(line: usize, cause: impl fmt::Display) -> Self {
        let mut faults = Faults::default();
        faults.add(line, cause);
        Self::Faults(faults)
    }
}

/// The first faults of a file, and the count of the others.
#[derive(Debug, Default)]
pub struct Faults {
    shown: Vec<String>,
    more: usize,
}

impl Faults {
    const SHOWN: usize = 10;

    pub(super) fn add(&mut self, line: usize, cause: impl fmt::Display) {
        match self.shown.len() {
            Self::SHOWN => self.more += 1,
            _ => self.shown.push(format!("line {line}: {cause}")),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = (self.more > 0).then(|| format!("and {} more", self.more));
        self.shown.iter().chain(&more).format("\n").fmt(f)
    }
}
