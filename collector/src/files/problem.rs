//! What can be wrong with a file, and where.

use std::io;

/// The most that is held at once: one record of the Collector's file exporter, one span or one conversation.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// What is wrong with a file, or with a piece of it. It never quotes the content.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("is empty")]
    Empty,
    #[error(
        "holds no OTLP, Jaeger or Tempo traces and no transcript of a known form; an SDK's console output is none of these, but the Collector's file exporter writes OTLP"
    )]
    NoTraces,
    #[error("is cut off in its last record; what came before the cut was read")]
    CutOff,
    #[error("is of a newer version of its format than callgauge knows; the fields that it knows were read")]
    Newer,
    #[error("{place}: {cause}")]
    Damaged { place: Position, cause: String },
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
}

impl Problem {
    pub fn place(&self) -> Option<Position> {
        if let Self::Damaged { place, .. } = self { Some(*place) } else { None }
    }
}

pub(super) fn read_problem(error: io::Error) -> Problem {
    if error.kind() == io::ErrorKind::UnexpectedEof { Problem::CutOff } else { error.into() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Position {
    #[strum(to_string = "line {0}")]
    Line(usize),
    /// A byte's offset, counted after decompression.
    #[strum(to_string = "near byte {0}")]
    Byte(usize),
    #[strum(to_string = "record {0}")]
    Record(usize),
    /// A member of an archive.
    #[strum(to_string = "member {0}")]
    Member(usize),
}

impl Position {
    pub(super) fn damaged(self, cause: impl ToString) -> Problem {
        Problem::Damaged { place: self, cause: cause.to_string() }
    }

    pub(super) fn too_large(self) -> Problem {
        self.damaged(format_args!("a record is larger than {} MiB", MAX_RECORD_BYTES >> 20))
    }
}
