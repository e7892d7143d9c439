//! Results go to standard output, and notes to standard error. Colour is dropped where it is not wanted.

pub mod comparison;
mod faults;
mod page;
pub mod report;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context as _;
use callgauge_analyzer::text;
pub use page::{Cell, Markup, Page, Table, Tone};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
}

impl Format {
    /// `None` for JSON.
    pub fn markup(self) -> Option<Markup> {
        match self {
            Self::Table => Some(Markup::Terminal),
            Self::Markdown => Some(Markup::Markdown),
            Self::Json => None,
        }
    }
}

/// Use this and not `print!`, which panics when the pipe is closed.
pub fn print(text: impl Display) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    out.write_all(text.to_string().as_bytes())?;
    out.flush()
}

/// For a result of a command whose standard output is not its own.
pub fn print_to_stderr(text: impl Display) -> io::Result<()> {
    anstream::stderr().lock().write_all(text.to_string().as_bytes())
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", serde_json::to_string_pretty(value)?)
}

/// Writes a file that an option names, and the folders above it.
pub fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    let saved = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    saved.with_context(|| format!("cannot write {}", path.display()))
}

pub fn save_json(path: &Path, value: &impl serde::Serialize) -> anyhow::Result<()> {
    save(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// Text from traces may be part of it.
pub fn note(note: impl Display) {
    // With standard error gone there is no one left to tell.
    let _ = writeln!(io::stderr().lock(), "{}", text::plain_lines(&note.to_string()));
}

pub fn note_error(error: &anyhow::Error) {
    note(format_args!("error: {error:#}"));
}

/// The reader of the output has gone, as `head` does once it has enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
