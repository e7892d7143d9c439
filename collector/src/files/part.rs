//! A piece of a file that can be decoded by itself.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use bumpalo::Bump;
use callgauge_model::Time;
use memchr::memmem;

use super::import::Import;
use super::problem::{MAX_RECORD_BYTES, Position, Problem};
use super::{form, jaeger, open_list, split};
use crate::otlp::json::{self, Fit, Misfit};
use crate::otlp::{DecodeError, Decoded, protobuf, repaired};
use crate::record::Request;
use crate::transcripts::{self, Family, FileInfo};
use crate::value::{SyntaxError, Value, parse_json_prefix};

#[derive(Clone)]
pub struct Part {
    pub(super) bytes: Vec<u8>,
    /// Where the part starts. JSON is counted in lines, protobuf in bytes, and the Collector's export files in records.
    pub(super) place: Position,
    /// Whether it starts inside a JSON document, so that the columns of its first line are not the file's.
    pub(super) reopened: bool,
    /// Whether it is JSON, and ends where the file does.
    pub(super) last: bool,
    /// What it needs to know of its file, if it may hold transcripts.
    pub(super) surroundings: Option<Surroundings>,
}

/// What a part of a transcript needs to know of its file.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    pub path: Option<Arc<Path>>,
    pub modified: Time,
    /// How many parts came before.
    pub part: usize,
    /// Earlier documents that are needed to read the part, such as a log's header.
    pub context: Arc<[u8]>,
}

/// All that can be read of a part, and what is wrong with the rest.
#[derive(Default)]
pub struct Contents<'a> {
    pub request: Request<'a>,
    /// The family of the transcripts that the records were made from.
    pub family: Option<Family>,
    /// The part only looked as if it might hold transcripts.
    pub is_foreign: bool,
    /// What was left out, by reason.
    pub ignored: BTreeMap<&'static str, u64>,
    pub problems: Vec<Problem>,
}

impl Part {
    pub(super) fn new(bytes: Vec<u8>, place: Position) -> Self {
        Self { bytes, place, reopened: false, last: false, surroundings: None }
    }

    /// Whether the part may hold a tool's schema or a transcript. If not, the first pass need not decode it.
    pub fn may_tell_of_others(&self) -> bool {
        // A schema that can refuse an argument has `properties`, or lies under a key like these. The first pass also
        // looks for users' ids inside run ids.
        let words = ["roperties", "arameters", "_schema", "Schema", "callgauge.run.id"];
        self.surroundings.is_some()
            || form::is_compressed(&self.bytes)
            || words.iter().any(|word| memmem::find(&self.bytes, word.as_bytes()).is_some())
    }

    pub fn decode<'a>(&'a self, import: &Import<'_>, arena: &'a Bump) -> Contents<'a> {
        let (decoded, documents, problems) = Default::default();
        let mut reader = Reader { part: self, arena, decoded, documents, problems };
        self.surroundings.iter().for_each(|surroundings| reader.json(&surroundings.context));
        match self.place {
            Position::Line(_) | Position::Member(_) => reader.json(&self.bytes),
            Position::Byte(_) => reader.protobuf(&self.bytes),
            Position::Record(_) => match self.record(arena) {
                Ok(record @ [b'{', ..]) => reader.json(record),
                Ok(record) => reader.protobuf(record),
                Err(problem) => reader.problems.push(problem),
            },
        }
        let Reader { decoded, documents, problems, .. } = reader;
        let mut contents = Contents { request: decoded.request, problems, ..Contents::default() };
        contents.ignored.extend((decoded.data_points > 0).then_some(("metric_data_point", decoded.data_points)));
        if let Some(Surroundings { path, modified, part, .. }) = &self.surroundings {
            let place = FileInfo { path: path.as_deref(), modified: *modified, part: *part };
            let found = transcripts::read(&documents, place, &import.links, arena);
            contents.problems.extend(found.is_newer.then_some(Problem::Newer));
            (contents.request.scopes, contents.ignored) = (found.scopes, found.ignored);
            (contents.family, contents.is_foreign) = (found.family, found.family.is_none());
        }
        import.name(&mut contents.request.scopes, arena);
        contents
    }

    fn record<'a>(&'a self, arena: &'a Bump) -> Result<&'a [u8], Problem> {
        if !form::is_compressed(&self.bytes) {
            return Ok(&self.bytes);
        }
        let mut record = Vec::new();
        form::decompressed(&self.bytes, Box::new(&self.bytes[..]))
            .and_then(|stream| stream.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut record))
            .map_err(|error| self.place.damaged(format_args!("cannot be decompressed: {error}")))?;
        if record.len() > MAX_RECORD_BYTES { Err(self.place.too_large()) } else { Ok(arena.alloc_slice_copy(&record)) }
    }
}

struct Reader<'a> {
    part: &'a Part,
    arena: &'a Bump,
    decoded: Decoded<'a>,
    /// The documents of a part that may hold transcripts, which are read together.
    documents: Vec<Value<'a>>,
    problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    fn protobuf(&mut self, bytes: &'a [u8]) {
        let problem = match (protobuf::read(bytes, None, self.arena, &mut self.decoded), self.part.place) {
            (Ok(()), _) => return,
            (Err(DecodeError::Protobuf { offset, cause }), Position::Byte(start)) => {
                Position::Byte(start + offset).damaged(format_args!("invalid protobuf: {cause}"))
            }
            (Err(error), place) => place.damaged(error),
        };
        self.problems.push(problem);
    }

    /// Reads on after a fault from the next line that starts a document.
    fn json(&mut self, bytes: &'a [u8]) {
        let (mut rest, mut lines_before) = (repaired(bytes, self.arena), 0);
        while !rest.is_empty() {
            let mut text;
            (text, rest) = rest.split_at(first_boundary(rest.as_bytes()));
            while let Err((start, cause)) = self.documents(text, lines_before) {
                let opens_the_part = lines_before == 0 && text[..start].trim().is_empty();
                let is_the_file = opens_the_part && (self.part.reopened || self.part.place == Position::Line(1));
                let is_cut_off = cause == SyntaxError::Cut && rest.is_empty() && self.part.last;
                if is_cut_off {
                    self.problems.push(Problem::CutOff);
                } else {
                    self.syntax_error(text, start, lines_before, cause);
                }
                let is_transcript = self.part.surroundings.is_some();
                if is_the_file && (is_cut_off || is_transcript) {
                    self.salvage(text, start, cause);
                }
                // A line of a transcript that ends after a comma hides the start of the next.
                let is_line = is_transcript && !is_cut_off && text[start..].starts_with("{\"");
                let Some(next) = is_line.then(|| text[start..].find("\n{\"")).flatten() else { break };
                let (passed, left) = text.split_at(start + next + 1);
                (text, lines_before) = (left, lines_before + count_lines(passed));
            }
            lines_before += count_lines(text);
        }
    }

    /// Reads the JSON documents in `text`. An error comes with the offset of the document that has it.
    fn documents(&mut self, text: &'a str, mut lines_before: usize) -> Result<(), (usize, SyntaxError)> {
        let (mut end, mut counted) = (0, 0);
        loop {
            let start = text.len() - json::skip_gap(&text[end..]).len();
            if start == text.len() {
                return Ok(());
            }
            let (document, length) = parse_json_prefix(&text[start..], self.arena).map_err(|cause| (start, cause))?;
            if let Err(misfit) = self.document(document) {
                lines_before += count_lines(&text[counted..start]);
                counted = start;
                self.problems.push(self.place_after(lines_before).damaged(DecodeError::from(misfit)));
            }
            end = start + length;
        }
    }

    fn document(&mut self, document: Value<'a>) -> Fit {
        match document {
            _ if self.part.surroundings.is_some() => {
                self.documents.push(document);
                Ok(())
            }
            Value::List(_) => json::items(document, |item| self.document(item)),
            Value::Map([]) => Ok(()),
            _ if jaeger::is_trace(document) => jaeger::read(document, self.arena, &mut self.decoded.request.scopes),
            _ if json::read(document, self.arena, &mut self.decoded)? => Ok(()),
            // What the query APIs of Jaeger and Tempo wrap their answers in.
            _ => match document.first_of(&["data", "result", "trace"]) {
                inner @ (Value::List(_) | Value::Map(_)) => self.document(inner),
                _ => Err(Misfit::new("an object with resourceSpans or resourceLogs")),
            },
        }
    }

    /// Recovers the whole spans, messages or steps that come before a fault, in a file that is one document.
    fn salvage(&mut self, text: &str, start: usize, cause: SyntaxError) {
        let sound = match cause {
            SyntaxError::Unexpected { offset } | SyntaxError::TooDeep { offset } => &text.as_bytes()[..start + offset],
            SyntaxError::Cut => text.as_bytes(),
        };
        let whole = match self.part.surroundings {
            Some(_) => open_list::salvage(sound),
            None => split::json(sound, true).map(|halves| halves.whole),
        };
        if let Some(whole) = whole {
            let whole = repaired(self.arena.alloc_slice_copy(&whole), self.arena);
            if let Err((start, cause)) = self.documents(whole, 0) {
                self.syntax_error(whole, start, 0, cause);
            }
        }
    }

    fn syntax_error(&mut self, text: &str, start: usize, lines_before: usize, cause: SyntaxError) {
        let (line, column) = json::line_and_column(text, start, cause);
        let lines_before = lines_before + line - 1;
        let at = if lines_before == 0 && self.part.reopened { String::new() } else { format!(" at column {column}") };
        self.problems.push(self.place_after(lines_before).damaged(format_args!("invalid JSON{at}: {cause}")));
    }

    fn place_after(&self, lines: usize) -> Position {
        if let Position::Line(first) = self.part.place { Position::Line(first + lines) } else { self.part.place }
    }
}

/// Where the first line that starts another document is, or the end.
fn first_boundary(text: &[u8]) -> usize {
    // A line that was cut after a comma looks as if it went on, but no request holds another.
    let opening = text.get(..br#"{"resourceS"#.len()).filter(|opening| opening.starts_with(br#"{"resource"#));
    let starts_alike = |at: usize| opening.is_some_and(|opening| text[at + 1..].starts_with(opening));
    let boundary = memchr::memchr_iter(b'\n', text).find(|at| split::is_json_boundary(text, *at) || starts_alike(*at));
    boundary.map_or(text.len(), |at| at + 1)
}

fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}
