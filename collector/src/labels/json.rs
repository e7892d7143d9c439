//! Labels as JSON objects: a line each, pretty-printed, or in an array.

use std::io::Read;

use bumpalo::Bump;

use super::error::Error;
use super::fields;
use super::rows::Rows;
use super::text::{LONGEST, Text};
use crate::otlp::json::{line_and_column, skip_gap};
use crate::value::{SyntaxError, Value, parse_json_prefix, parse_literal};

pub fn is_json(mut text: &str) -> bool {
    while let Some(rest) = skip_gap(text).strip_prefix(['[', ']']) {
        text = rest;
    }
    matches!(skip_gap(text).as_bytes().first(), None | Some(b'{'))
}

pub fn read(text: &mut Text<impl Read>, rows: &mut Rows) -> Result<(), Error> {
    // Brackets are passed over, so that each label of an array has a line of its own.
    let mut open_lists = 0_isize;
    // How many lists are open around the wrapper whose labels are being read, if there is one.
    let mut wrapper = None;
    let mut arena = Bump::new();
    loop {
        arena.reset();
        match next_byte(text)? {
            None if open_lists > 0 => return Err(Error::at(text.line, SyntaxError::Cut)),
            None => return Ok(()),
            Some(bracket @ (b'[' | b']')) => {
                open_lists += if bracket == b'[' { 1 } else { -1 };
                text.pass(1)?;
                if wrapper == Some(open_lists) && !pass_to_labels(text)? {
                    wrapper = None;
                }
            }
            Some(first) => match value(text, &arena)? {
                Some((value, length)) => {
                    let is_label = value.entries().iter().any(|(key, _)| fields::named(key).is_some());
                    let labels = match value.get("labels") {
                        Value::List(labels) if !is_label => labels,
                        _ => &[value][..],
                    };
                    labels.iter().try_for_each(|label| add(*label, text.line, rows, &arena))?;
                    text.pass(length)?;
                }
                None => {
                    let line = text.line;
                    if first != b'{' || wrapper.is_some() {
                        return Err(too_long(line));
                    }
                    text.pass(1)?;
                    wrapper = Some(pass_to_labels(text)?.then_some(open_lists).ok_or_else(|| too_long(line))?);
                }
            },
        }
    }
}

/// The value that comes next, with its length. It is `None` if that is too long to hold.
fn value<'a>(text: &'a Text<impl Read>, arena: &'a Bump) -> Result<Option<(Value<'a>, usize)>, Error> {
    let rest = text.rest();
    // A line that was typed, or printed by Python, may have a trailing comma, single quotes or `True`.
    let parsed = parse_json_prefix(rest, arena).or_else(|cause| {
        let typed = rest.lines().next().unwrap_or(rest).trim_end_matches(',');
        parse_literal(typed, arena).map(|value| (value, typed.len())).or(Err(cause))
    });
    match parsed {
        Ok((value, length)) => Ok((length <= LONGEST).then_some((value, length))),
        // The window may also end within a word, which then makes no sense.
        Err(SyntaxError::Unexpected { offset }) if offset > LONGEST - "Infinity".len() && !text.is_last => Ok(None),
        Err(SyntaxError::Cut) if !text.is_last => Ok(None),
        Err(cause) => Err(invalid(text, cause)),
    }
}

/// Passes the members of a long wrapper, which is an object with a list under the key `labels`. It says whether it has
/// stopped before that list, and not after the wrapper's end.
fn pass_to_labels(text: &mut Text<impl Read>) -> Result<bool, Error> {
    let unexpected = SyntaxError::Unexpected { offset: 0 };
    while next_byte(text)? != Some(b'}') {
        let arena = Bump::new();
        let (key, length) = parse_json_prefix(text.rest(), &arena).map_err(|cause| invalid(text, cause))?;
        let key = key.text().ok_or_else(|| invalid(text, unexpected))?.to_owned();
        if fields::named(&key).is_some() {
            return Err(too_long(text.line));
        }
        text.pass(length)?;
        if next_byte(text)? != Some(b':') {
            return Err(invalid(text, unexpected));
        }
        text.pass(1)?;
        if next_byte(text)? == Some(b'[') && key == "labels" {
            return Ok(true);
        }
        let (_, length) = value(text, &arena)?.ok_or_else(|| too_long(text.line))?;
        text.pass(length)?;
    }
    text.pass(1)?;
    Ok(false)
}

/// Passes white space, commas and comments, and gives the byte after them.
fn next_byte(text: &mut Text<impl Read>) -> Result<Option<u8>, Error> {
    loop {
        let (rest, after) = (text.rest(), skip_gap(text.rest()));
        if text.is_last || after.len() >= "```".len() {
            text.pass(rest.len() - after.len())?;
            return Ok(text.rest().bytes().next());
        }
        // The window may end within a comment, so its last line is read again.
        let gap = &rest[..rest.len() - after.len()];
        text.pass(gap.rfind('\n').ok_or_else(|| too_long(text.line))? + 1)?;
    }
}

fn invalid(text: &Text<impl Read>, cause: SyntaxError) -> Error {
    let (line, column) = line_and_column(text.rest(), 0, cause);
    let column = if line == 1 { text.column + column } else { column };
    Error::at(text.line + line - 1, format_args!("invalid JSON at column {column}: {cause}"))
}

fn too_long(line: usize) -> Error {
    Error::at(line, format_args!("a label is longer than {} MiB, or is never closed", LONGEST >> 20))
}

fn add<'a>(label: Value<'a>, line: usize, rows: &mut Rows, arena: &'a Bump) -> Result<(), Error> {
    let keys: Vec<_> = label.entries().iter().map(|(key, _)| *key).collect();
    let fields = rows.fields(line, &keys)?;
    if label != Value::Map(&[]) && fields.iter().all(Option::is_none) {
        return Err(Error::at(line, "a label must be an object with a run_id or a task_id"));
    }
    rows.add(line, &fields, label.entries().iter().map(|(_, value)| *value), arena)
}
