//! Labels as JSON objects: a line each, pretty-printed, or in an array.

use bumpalo::Bump;

use super::fields;
use super::rows::{Fault, Rows};
use crate::otlp::json::{line_and_column, skip_gap};
use crate::value::{SyntaxError, Value, parse_json_prefix, parse_literal};

pub fn is_json(text: &str) -> bool {
    matches!(next_object(text, &mut 0).as_bytes().first(), None | Some(b'{'))
}

pub fn read(text: &str, rows: &mut Rows) -> Result<(), Fault> {
    let (mut rest, mut open_lists, mut line, mut counted) = (text, 0, 1, 0);
    let mut arena = Bump::new();
    loop {
        rest = next_object(rest, &mut open_lists);
        let start = text.len() - rest.len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        if rest.is_empty() {
            return if open_lists > 0 { Err(Fault::new(line, SyntaxError::Cut)) } else { Ok(()) };
        }
        arena.reset();
        // A line that was typed, or printed by Python, may have a trailing comma, single quotes or `True`.
        let parsed = parse_json_prefix(rest, &arena).or_else(|cause| {
            let typed = rest.lines().next().unwrap_or(rest).trim_end_matches(',');
            parse_literal(typed, &arena).map(|value| (value, typed.len())).or(Err(cause))
        });
        let (value, length) = parsed.map_err(|cause| {
            let (line, column) = line_and_column(text, start, cause);
            Fault::new(line, format_args!("invalid JSON at column {column}: {cause}"))
        })?;
        let is_label = value.entries().iter().any(|(key, _)| fields::named(key).is_some());
        match value.get("labels") {
            Value::List(labels) if !is_label => labels.iter().try_for_each(|label| add(*label, line, rows, &arena))?,
            _ => add(value, line, rows, &arena)?,
        }
        rest = &rest[length..];
    }
}

fn add<'a>(label: Value<'a>, line: usize, rows: &mut Rows, arena: &'a Bump) -> Result<(), Fault> {
    let keys: Vec<_> = label.entries().iter().map(|(key, _)| *key).collect();
    let fields = rows.fields(line, &keys)?;
    if label != Value::Map(&[]) && fields.iter().all(Option::is_none) {
        return Err(Fault::new(line, "a label must be an object with a run_id or a task_id"));
    }
    rows.add(line, &fields, label.entries().iter().map(|(_, value)| *value), arena);
    Ok(())
}

/// Passes over an array's brackets, so that each label in it has a line of its own.
fn next_object<'a>(mut text: &'a str, open_lists: &mut isize) -> &'a str {
    loop {
        text = skip_gap(text);
        match text.as_bytes().first() {
            Some(b'[') => *open_lists += 1,
            Some(b']') => *open_lists -= 1,
            _ => return text,
        }
        text = &text[1..];
    }
}
