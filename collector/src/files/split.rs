//! Cuts the beginning of a long file into whole requests and a rest that can be read on.
//!
//! A cut inside a request closes its envelopes, and the rest opens them again with the same resource and scope. So a
//! resource is cut only where its attributes came first, unless the file has `ended` and no more can come. Whatever
//! writes them first also writes a scope, if there is one, before its spans.

use memchr::memmem;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::otlp::json::{signal_of_key, string_length};
use crate::otlp::wire::{Cause, Message, Read};

pub struct Halves {
    pub whole: Vec<u8>,
    pub rest: Vec<u8>,
}

/// Whether a JSON document starts just after the new line at `at`. Within one, `{` can only follow `[`, `,` or `:`.
pub fn is_json_boundary(text: &[u8], at: usize) -> bool {
    text.get(at + 1) == Some(&b'{') && !matches!(text[..at].trim_ascii_end().last(), None | Some(b'[' | b',' | b':'))
}

pub fn last_json_boundary(text: &[u8]) -> Option<usize> {
    memchr::memrchr_iter(b'\n', text).find(|at| is_json_boundary(text, *at)).map(|at| at + 1)
}

/// An open object or list that may hold records.
#[derive(Clone, Copy)]
struct Envelope {
    start: usize,
    is_list: bool,
    /// It is a list of scopes, or one of them.
    of_scopes: bool,
}

/// Cuts after the last whole request, resource, scope or record.
pub fn json(text: &[u8], ended: bool) -> Option<Halves> {
    let (mut open, mut open_at_cut) = (Vec::<Envelope>::new(), Vec::new());
    let (mut at, mut cut, mut depth_in_record, mut last_string) = (0, None, 0_usize, &text[..0]);
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => {
                let Some(length) = string_length(&text[at..]) else { break };
                last_string = &text[at..at + length];
                at += length + 1;
            }
            b'{' | b'[' => {
                let is_envelope = depth_in_record == 0
                    && match open.last() {
                        _ if open.len() >= MAX_ENVELOPES => false,
                        None => true,
                        Some(list) if list.is_list => true,
                        Some(object) => can_cut_within(last_string, &text[object.start..at], object.of_scopes, ended),
                    };
                if is_envelope {
                    let list = open.last().filter(|parent| parent.is_list);
                    let of_scopes = list.map_or(SCOPE_KEYS.contains(&last_string), |list| list.of_scopes);
                    open.push(Envelope { start: at - 1, is_list: byte == b'[', of_scopes });
                } else {
                    depth_in_record += 1;
                }
            }
            b'}' | b']' if depth_in_record > 0 => depth_in_record -= 1,
            b'}' | b']' => {
                open.pop();
                if open.last().is_none_or(|parent| parent.is_list) {
                    cut = Some(at);
                    open_at_cut.clone_from(&open);
                }
            }
            _ => {}
        }
    }
    let (whole, rest) = text.split_at(cut?);
    let closing = open_at_cut.iter().rev().map(|envelope| if envelope.is_list { b']' } else { b'}' });
    let mut opening = Vec::new();
    for (level, envelope) in open_at_cut.iter().enumerate() {
        match open_at_cut.get(level + 1) {
            Some(_) if envelope.is_list => opening.push(b'['),
            Some(child) => opening.extend(text[envelope.start..child.start].iter().filter(|byte| **byte != b'\n')),
            // The rest goes on with a comma or a bracket, and readers pass over a null.
            None => opening.extend(b"[null"),
        }
    }
    opening.extend(rest);
    Some(Halves { whole: [whole, &closing.collect::<Vec<_>>()].concat(), rest: opening })
}

/// The deepest nesting of envelopes that is followed. No form needs more than a list, a wrapper, a request, and a list
/// and an object for each of three levels.
const MAX_ENVELOPES: usize = 12;
const SCOPE_KEYS: [&[u8]; 5] =
    [b"scopeSpans", b"scope_spans", b"scopeLogs", b"scope_logs", b"instrumentationLibrarySpans"];

/// Whether the member `key` holds records, and `object`, up to there, has all else that they need.
fn can_cut_within(key: &[u8], object: &[u8], is_scope: bool, ended: bool) -> bool {
    let needed = match key {
        b"data" | b"trace" | b"result" => return true,
        b"spans" if is_scope => return true,
        b"spans" => "\"processes\"",
        b"logRecords" | b"log_records" => "\"scope\"",
        _ if SCOPE_KEYS.contains(&key) => "\"resource\"",
        _ => return signal_of_key(key).is_some(),
    };
    ended || memmem::find(object, needed.as_bytes()).is_some()
}

/// Cuts after the last whole resource, scope or record. `None` where the bytes are whole as they are.
pub fn protobuf(request: &[u8], ended: bool) -> Read<Option<Halves>> {
    let halves = cut_message(request, 0, ended)?;
    Ok((!halves.rest.is_empty()).then_some(halves))
}

/// `depth` is 0 for a request, 1 for a resource and 2 for a scope.
fn cut_message(bytes: &[u8], depth: usize, ended: bool) -> Read<Halves> {
    let children = if depth == 0 { 1 } else { 2 };
    let (mut message, mut header) = (Message::new(bytes), &bytes[..0]);
    let unfinished = loop {
        let field = message.rest;
        let number = message.next_field().and_then(|number| number.map(|_| message.skip()).transpose().and(Ok(number)));
        match number {
            Ok(Some(1)) if depth > 0 => header = &field[..field.len() - message.rest.len()],
            Ok(Some(_)) => {}
            Err(fault) if fault.cause != Cause::Cut => return Err(fault),
            Ok(None) | Err(_) => break field,
        }
    };
    if depth == 1 && header.is_empty() && !ended {
        return Ok(Halves { whole: Vec::new(), rest: bytes.to_vec() });
    }
    let mut halves = Halves { whole: bytes[..bytes.len() - unfinished.len()].to_vec(), rest: header.to_vec() };
    let mut child = Message::new(unfinished);
    if depth < 2
        && child.next_field().is_ok_and(|number| number == Some(children))
        && let Ok(length) = child.length()
    {
        let inner = cut_message(child.rest, depth + 1, ended)?;
        let still_to_come = length - child.rest.len();
        append_field(&mut halves.whole, children, &inner.whole, 0);
        append_field(&mut halves.rest, children, &inner.rest, still_to_come);
    } else {
        halves.rest.extend(unfinished);
    }
    Ok(halves)
}

fn append_field(message: &mut Vec<u8>, number: u64, start: &[u8], still_to_come: usize) {
    encode_key(number as u32, WireType::LengthDelimited, message);
    encode_varint((start.len() + still_to_come) as u64, message);
    message.extend(start);
}
