//! Tells a file's compression and form from its first bytes.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::bytes::Regex;

use super::archive;
use super::problem::{Problem, read_problem};
use crate::otlp::json::signal_of_key;

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

/// A JSON file of traces shows that it is one within this many bytes.
const HEAD_BYTES: u64 = 16 << 10;
/// A transcript may open with a long prompt, tool definitions or a benchmark's tasks.
const TRANSCRIPT_HEAD_BYTES: u64 = 4 << 20;

/// Keys that transcripts have and OTLP has not.
static TRANSCRIPT_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "role|sessionId|parentUuid|payload|schema_version|run_type|eval|projectId|call_id|tool_calls";
    Regex::new(&format!(r#""(?:{keys})\\?"\s*:"#)).expect("a valid pattern")
});
/// Keys that mark a transcript only in a file that is no OTLP.
static OTHER_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:trace_?[iI]d|request|messages)"\s*:"#).expect("a valid pattern"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Any number of documents, laid out in any way.
    Json,
    /// One request, or several end to end, which is the same on the wire.
    Protobuf,
    /// The Collector's file exporter: a big-endian length of four bytes before each request.
    Records,
    /// JSON that may hold transcripts.
    Transcripts,
    /// A zip archive of transcripts.
    Archive,
}

/// The form of a file, and its content: decompressed, and in UTF-8 if it is text.
pub fn tell(file: Stream<'static>) -> Result<(Form, Stream<'static>), Problem> {
    let (head, file) = peek(file, HEAD_BYTES)?;
    let (head, content) =
        if is_compressed(&head) { peek(decompressed(&head, file)?, HEAD_BYTES)? } else { (head, file) };
    match head[..] {
        [0..=8, _, _, _, b'\n' | b'{', ..] | [0..=8, _, _, _, 0x28, 0xb5, 0x2f, 0xfd, ..] | [0, 0, 0, 0, 0, ..] => {
            return Ok((Form::Records, Box::new(BufReader::new(content))));
        }
        // Text may start with a new line too, but has none of the control bytes that protobuf's tags are.
        [b'\n', ..] if head.iter().take(256).any(|byte| *byte < b' ' && !byte.is_ascii_whitespace()) => {
            return Ok((Form::Protobuf, content));
        }
        _ if archive::is_inspect_log(&head) => return Ok((Form::Archive, Box::new(BufReader::new(content)))),
        _ => {}
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    let (head, text) = peek(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(content)), HEAD_BYTES)?;
    let head = String::from_utf8_lossy(&head);
    // The first line may be a title, or the end of a record that `tail` cut.
    let starts_as_json = head.trim_start().lines().take(2).any(|line| line.starts_with(['{', '[']));
    let transcript_key = TRANSCRIPT_KEY.find(head.as_bytes()).map(|key| key.start());
    // A transcript may well quote a trace, but not before it has shown what it is.
    let mut keys = head[..transcript_key.unwrap_or(head.len())].split('"');
    let has_trace_key = keys.any(|key| key == "traceID" || signal_of_key(key.as_bytes()).is_some());
    match head.trim() {
        "" | "{}" | "[]" => Err(Problem::Empty),
        _ if !starts_as_json => Err(Problem::NoTraces),
        _ if has_trace_key => Ok((Form::Json, text)),
        _ if transcript_key.is_some() => Ok((Form::Transcripts, text)),
        _ => {
            let (head, text) = peek(text, TRANSCRIPT_HEAD_BYTES)?;
            let has_key = TRANSCRIPT_KEY.is_match(&head) || OTHER_KEY.is_match(&head);
            if has_key { Ok((Form::Transcripts, text)) } else { Err(Problem::NoTraces) }
        }
    }
}

const GZIP: [u8; 2] = [0x1f, 0x8b];

pub fn is_compressed(head: &[u8]) -> bool {
    head.starts_with(&GZIP) || matches!(head, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..0x60, 0x2a, 0x4d, 0x18, ..])
}

/// Every gzip member or zstd frame of a stream that [`is_compressed`].
pub fn decompressed<'a>(head: &[u8], stream: Stream<'a>) -> io::Result<Stream<'a>> {
    if head.starts_with(&GZIP) {
        return Ok(Box::new(flate2::read::MultiGzDecoder::new(stream)));
    }
    Ok(Box::new(zstd::Decoder::new(stream)?))
}

/// A stream's first bytes, and the stream from its start. An error after the first byte is met again in its place.
fn peek(mut stream: Stream<'static>, bytes: u64) -> Result<(Vec<u8>, Stream<'static>), Problem> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    match stream.by_ref().take(bytes).read_to_end(&mut head) {
        Err(error) if head.is_empty() => return Err(read_problem(error)),
        Err(error) => stream = Box::new(Failed(Some(error))),
        // A terminal that has ended once would wait again.
        Ok(length) if length < bytes as usize => stream = Box::new(io::empty()),
        Ok(_) => {}
    }
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
