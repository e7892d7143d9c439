//! Cuts a JSON document of transcripts between the items of a list, because the file is long or because it ends there.

use bumpalo::Bump;

use super::split::{Halves, is_json_boundary};
use crate::otlp::json::{skip_gap, string_length};
use crate::otlp::repaired;
use crate::transcripts;
use crate::value::{Value, parse_json_prefix};

/// What comes before a list is repeated in each part, unless it is longer than this.
const MAX_OPENING_BYTES: usize = 1 << 20;

/// The outermost list that is still open where a text ends, and has a whole item.
struct OpenList {
    /// Where its document starts.
    document: usize,
    /// How many objects lie around it.
    depth: usize,
    /// The offsets just past its bracket, its first item and its last whole item.
    start: usize,
    first_end: usize,
    last_end: usize,
}

impl OpenList {
    fn of(text: &[u8]) -> Option<Self> {
        let (mut at, mut depth, mut document, mut list) = (0, 0_usize, 0, None::<Self>);
        while let Some(&byte) = text.get(at) {
            at += 1;
            match byte {
                b'"' => at += string_length(&text[at..]).unwrap_or(text.len()) + 1,
                b'{' | b'[' => {
                    document = if depth == 0 { at - 1 } else { document };
                    if byte == b'[' {
                        list.get_or_insert(Self { document, depth, start: at, first_end: usize::MAX, last_end: 0 });
                    }
                    depth += 1;
                }
                b'}' | b']' => {
                    depth = depth.saturating_sub(1);
                    list = list.filter(|list| list.depth < depth);
                    if let Some(list) = list.as_mut().filter(|list| list.depth + 1 == depth) {
                        (list.first_end, list.last_end) = (list.first_end.min(at), at);
                    }
                }
                _ => {}
            }
        }
        list.filter(|list| list.last_end > 0)
    }

    /// The text from `start` to `end`, with the list and its objects closed.
    fn closed(&self, text: &[u8], start: usize, end: usize) -> Vec<u8> {
        [&text[start..end], b"]", &b"}".repeat(self.depth)].concat()
    }
}

/// The document up to the last whole item of its outermost list.
pub fn salvage(text: &[u8]) -> Option<Vec<u8>> {
    OpenList::of(text).map(|list| list.closed(text, list.document, list.last_end))
}

/// Cuts a list whose items are transcripts, or spans of them.
pub fn split(text: &[u8]) -> Option<Halves> {
    let (list, arena) = (OpenList::of(text)?, Bump::new());
    let is_repeated = list.start - list.document <= MAX_OPENING_BYTES;
    let before = if is_repeated { list.closed(text, list.document, list.start) } else { Vec::new() };
    let first = parsed(&text[list.start..list.first_end], &arena);
    transcripts::is_list_of_transcripts(parsed(&before, &arena), first, &arena).then(|| {
        let mut rest: Vec<_> = match is_repeated {
            true => text[list.document..list.start].iter().copied().filter(|byte| *byte != b'\n').collect(),
            false => [&br#"{"":"#.repeat(list.depth)[..], b"["].concat(),
        };
        // The rest goes on with a comma or a bracket, and readers pass over a null.
        rest.extend([b"null", &text[list.last_end..]].concat());
        Halves { whole: list.closed(text, 0, list.last_end), rest }
    })
}

/// The last place between two documents that divides no turn.
pub fn last_break(text: &[u8]) -> Option<usize> {
    let arena = Bump::new();
    let mut starts = memchr::memrchr_iter(b'\n', text).filter(|at| is_json_boundary(text, *at)).map(|at| at + 1);
    let last = starts.next()?;
    let documents = starts
        .chain([0])
        .scan(last, |end, start| Some((start, parsed(&text[start..std::mem::replace(end, start)], &arena))));
    transcripts::last_break(documents, last, &arena)
}

fn parsed<'a>(text: &'a [u8], arena: &'a Bump) -> Value<'a> {
    parse_json_prefix(skip_gap(repaired(text, arena)), arena).map_or(Value::Absent, |(value, _)| value)
}
