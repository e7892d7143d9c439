//! The files and streams that an import reads.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use callgauge_collector::files::{Part, Parts, Problem, files_in};
use callgauge_model::Time;
use indicatif::ProgressBar;
use itertools::{Either, Itertools};

/// How much of input that can be read only once is held in memory, to be searched for definitions first.
const LOOK_AHEAD_BYTES: usize = 32 << 20;

pub struct Source {
    pub(super) name: String,
    /// Whether it was found in a folder, and so need not hold traces.
    pub(super) is_incidental: bool,
    content: Content,
}

enum Content {
    File {
        path: PathBuf,
        bytes: u64,
    },
    /// A pipe, or whatever else cannot be opened twice.
    Stream(Box<Parts>),
    Unusable(Problem),
}

impl Source {
    pub fn stream(name: &str, stream: impl Read + Send + 'static) -> Self {
        let content = Parts::open(stream).map_or_else(Content::Unusable, |parts| Content::Stream(parts.into()));
        Self { name: name.into(), is_incidental: false, content }
    }

    pub(super) fn all_at(paths: &[PathBuf]) -> Vec<Self> {
        paths.iter().unique().flat_map(|path| Self::at(path)).collect()
    }

    fn at(path: &Path) -> Vec<Self> {
        if path == "-" {
            return vec![Self::stream("standard input", io::stdin())];
        }
        let only = match path.metadata() {
            Ok(folder) if folder.is_dir() => {
                return files_in(path)
                    .map(|(path, bytes)| Self { is_incidental: true, ..Self::file(path, bytes) })
                    .collect();
            }
            Ok(pipe) if !pipe.is_file() => match File::open(path) {
                Ok(pipe) => Self::stream(&path.display().to_string(), pipe),
                Err(error) => Self::file(path.into(), Err(error)),
            },
            file => Self::file(path.into(), file.map(|file| file.len())),
        };
        vec![only]
    }

    fn file(path: PathBuf, bytes: io::Result<u64>) -> Self {
        let name = path.display().to_string();
        let content = bytes.map_or_else(|error| Content::Unusable(error.into()), |bytes| Content::File { path, bytes });
        Self { name, is_incidental: false, content }
    }

    /// Its size, or `None` if that is not known beforehand.
    pub(super) fn bytes(&self) -> Option<u64> {
        match self.content {
            Content::File { bytes, .. } => Some(bytes),
            Content::Stream(_) => None,
            Content::Unusable(_) => Some(0),
        }
    }

    /// The parts that can be seen without using the source up. Its problems are left for [`Self::into_parts`].
    pub(super) fn preview(&mut self, progress: &ProgressBar) -> impl Iterator<Item = Part> + use<'_> {
        let (file, stream) = match &mut self.content {
            Content::File { path, .. } => (open(path, progress).ok(), None),
            Content::Stream(parts) => (None, Some(parts.look_ahead(LOOK_AHEAD_BYTES).cloned())),
            Content::Unusable(_) => (None, None),
        };
        file.into_iter().flatten().flatten().chain(stream.into_iter().flatten())
    }

    pub(super) fn into_parts(self, progress: &ProgressBar) -> impl Iterator<Item = Result<Part, Problem>> + use<> {
        let parts = match self.content {
            Content::File { path, .. } => open(&path, progress),
            Content::Stream(parts) => Ok(*parts),
            Content::Unusable(problem) => Err(problem),
        };
        parts.map_or_else(|problem| Either::Left([Err(problem)].into_iter()), Either::Right)
    }
}

fn open(path: &Path, progress: &ProgressBar) -> Result<Parts, Problem> {
    let file = File::open(path)?;
    // A file's own time may be wrong, as in a container's image, or ahead of this machine's clock.
    let age = file.metadata()?.modified().ok().and_then(|written| written.duration_since(UNIX_EPOCH).ok());
    let (written, now) = (Time::default().plus(age.unwrap_or_default()), Time::now());
    let modified = if written.is_plausible(now) { written.min(now) } else { now };
    Ok(Parts::open(progress.wrap_read(file))?.located(path, modified))
}
