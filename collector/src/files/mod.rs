//! Reads files of traces and transcripts in every form that they are saved in, a part at a time.
//!
//! [`Parts`] only decompresses and finds where to cut, so that several threads can [`Part::decode`] one file.
//! Memory follows the size of a part, and nothing is written to disk.

mod archive;
mod form;
mod import;
mod jaeger;
mod open_list;
mod part;
mod problem;
mod split;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use archive::Member;
pub use bumpalo::Bump;
use callgauge_model::Time;
use form::{Form, Stream};
pub use import::{Import, Names};
use part::Surroundings;
pub use part::{Contents, Part};
use problem::MAX_RECORD_BYTES;
pub use problem::{Position, Problem};
use split::Halves;

use crate::transcripts;

/// The size of a part. It ends at the last place to cut within this many bytes, and the limit doubles until there is
/// such a place.
const PART_BYTES: usize = 1 << 20;
/// A JSON document is cut between its spans only once it is this many parts long, since that takes a scan.
const PARTS_IN_A_DOCUMENT: usize = 4;

/// Each file at or below `folder` with its size, by name. Links are followed.
pub fn files_in(folder: &Path) -> impl Iterator<Item = (PathBuf, io::Result<u64>)> {
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_map(|entry| match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
        Ok((metadata, path)) => metadata.is_file().then_some((path, Ok(metadata.len()))),
        // A link back to a folder above leads to no file that is not listed already.
        Err(error) => Some((error.path()?.to_owned(), Err(error.into_io_error()?))),
    })
}

/// The parts of one file, in order. A problem, if any, is the last item.
pub struct Parts {
    form: Form,
    /// The file's content, or `None` once it has ended or failed.
    stream: Option<Stream<'static>>,
    /// The bytes that have been read, and are in no part yet.
    buffer: Vec<u8>,
    /// The line, byte or record that `buffer` starts at.
    position: usize,
    /// Whether `buffer` starts inside a JSON document, whose envelopes were opened again.
    reopened: bool,
    /// What the next part is told of its file, if that may hold transcripts.
    surroundings: Option<Surroundings>,
    part_bytes: usize,
    ready: VecDeque<Part>,
    ending: Option<Problem>,
}

impl Parts {
    /// Tells the form of a file from its first bytes.
    pub fn open(file: impl Read + Send + 'static) -> Result<Self, Problem> {
        let (form, stream) = form::tell(Box::new(file))?;
        Ok(Self {
            form,
            stream: Some(stream),
            buffer: Vec::new(),
            position: usize::from(form != Form::Protobuf),
            reopened: false,
            surroundings: matches!(form, Form::Transcripts | Form::Archive)
                .then(|| Surroundings { modified: Time::now(), ..Surroundings::default() }),
            part_bytes: PART_BYTES,
            ready: VecDeque::new(),
            ending: None,
        })
    }

    /// Says where the file lies and when it was last written. A transcript may need both.
    pub fn located(mut self, path: &Path, modified: Time) -> Self {
        if let Some(surroundings) = &mut self.surroundings {
            (surroundings.path, surroundings.modified) = (Some(Arc::from(path)), modified);
        }
        self
    }

    /// The next parts, up to about `bytes` of them, without using them up: for input that can be read only once.
    pub fn look_ahead(&mut self, bytes: usize) -> impl Iterator<Item = &Part> {
        let mut held = 0;
        while held < bytes
            && let Some(part) = self.read_part()
        {
            held += part.bytes.len() + size_of::<Part>();
            self.ready.push_back(part);
        }
        self.ready.iter()
    }

    fn read_part(&mut self) -> Option<Part> {
        match self.form {
            Form::Json => self.json_part(),
            Form::Protobuf => self.protobuf_part(),
            Form::Records => self.record(),
            Form::Transcripts => {
                let part = self.json_part()?;
                let context = &self.surroundings.as_ref()?.context;
                let next = if part.last { Vec::new() } else { transcripts::context_after(context, &part.bytes) };
                let part = self.surrounded(part);
                self.surroundings.as_mut()?.context = next.into();
                Some(part)
            }
            Form::Archive => self.member(),
        }
    }

    fn surrounded(&mut self, part: Part) -> Part {
        let surroundings = self.surroundings.clone();
        self.surroundings.iter_mut().for_each(|next| next.part += 1);
        Part { surroundings, ..part }
    }

    /// An archive's next sample. Its header comes with each sample, and once alone.
    fn member(&mut self) -> Option<Part> {
        loop {
            let place = Position::Member(self.position);
            self.position += 1;
            match archive::next_member(self.stream.as_mut()?, place) {
                Ok(Some(Member::Other)) => {}
                Ok(Some(Member::Sample(sample))) => return Some(self.surrounded(Part::new(sample, place))),
                Ok(Some(Member::Header(header))) => {
                    let part = self.surrounded(Part::new(header, place));
                    self.surroundings.as_mut()?.context = transcripts::log_context(&part.bytes).into();
                    return Some(part);
                }
                Ok(None) => self.stream = None,
                Err(problem) => return self.give_up(problem),
            }
        }
    }

    fn json_part(&mut self) -> Option<Part> {
        let (place, reopened) = (Position::Line(self.position), self.reopened);
        let mut size = self.part_bytes;
        let bytes = loop {
            if !self.fill(size) {
                break self.whole_buffer()?;
            }
            let is_otlp = self.form == Form::Json;
            let last_boundary = if is_otlp { split::last_json_boundary } else { open_list::last_break };
            if let Some(end) = last_boundary(&self.buffer) {
                self.reopened = false;
                let rest = self.buffer.split_off(end);
                break std::mem::replace(&mut self.buffer, rest);
            }
            if size >= self.part_bytes * PARTS_IN_A_DOCUMENT
                && let Some(Halves { whole, rest }) =
                    if is_otlp { split::json(&self.buffer, false) } else { open_list::split(&self.buffer) }
            {
                (self.buffer, self.reopened) = (rest, true);
                break whole;
            }
            size = self.doubled(size, place)?;
        };
        self.position += memchr::memchr_iter(b'\n', &bytes).count();
        Some(Part { reopened, last: self.stream.is_none(), ..Part::new(bytes, place) })
    }

    fn protobuf_part(&mut self) -> Option<Part> {
        let place = Position::Byte(self.position);
        let mut size = self.part_bytes;
        let bytes = loop {
            let ended = !self.fill(size);
            match split::protobuf(&self.buffer, ended) {
                Ok(None) if ended => break self.whole_buffer()?,
                Ok(None) => {
                    self.position += self.buffer.len();
                    break self.whole_buffer()?;
                }
                Ok(Some(Halves { whole, .. })) if ended => {
                    self.buffer = Vec::new();
                    self.ending.get_or_insert(Problem::CutOff);
                    break whole;
                }
                Ok(Some(Halves { rest, .. })) if rest.len() >= self.buffer.len() => size = self.doubled(size, place)?,
                Ok(Some(Halves { whole, rest })) => {
                    self.position += self.buffer.len() - rest.len();
                    self.buffer = rest;
                    break whole;
                }
                // No later field can be found. Decoding gives what came before, and names the fault.
                Err(_) => {
                    self.stream = None;
                    break self.whole_buffer()?;
                }
            }
        };
        Some(Part::new(bytes, place))
    }

    fn record(&mut self) -> Option<Part> {
        let place = Position::Record(self.position);
        self.position += 1;
        self.fill(4);
        let prefix = self.whole_buffer()?;
        match prefix.try_into().map(|prefix| u32::from_be_bytes(prefix) as usize) {
            Ok(length) if length > MAX_RECORD_BYTES => self.give_up(place.too_large()),
            Ok(length) if self.fill(length) => Some(Part::new(std::mem::take(&mut self.buffer), place)),
            _ => self.give_up(Problem::CutOff),
        }
    }

    /// Reads until `size` bytes are held, and says whether the file had that many.
    fn fill(&mut self, size: usize) -> bool {
        let Some(stream) = &mut self.stream else { return false };
        let missing = size.saturating_sub(self.buffer.len());
        self.buffer.reserve(missing.min(PART_BYTES * PARTS_IN_A_DOCUMENT));
        if let Err(error) = stream.take(missing as u64).read_to_end(&mut self.buffer) {
            self.ending = Some(problem::read_problem(error));
        }
        if self.buffer.len() < size {
            self.stream = None;
        }
        self.stream.is_some()
    }

    fn whole_buffer(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.buffer)).filter(|bytes| !bytes.is_empty())
    }

    fn doubled(&mut self, size: usize, place: Position) -> Option<usize> {
        if size < MAX_RECORD_BYTES { Some(size * 2) } else { self.give_up(place.too_large()) }
    }

    fn give_up<T>(&mut self, problem: Problem) -> Option<T> {
        (self.stream, self.buffer) = (None, Vec::new());
        self.ending.get_or_insert(problem);
        None
    }
}

impl Iterator for Parts {
    type Item = Result<Part, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.ready.pop_front().or_else(|| self.read_part()).map(Ok).or_else(|| self.ending.take().map(Err))
    }
}
