//! Labels as a table, with whatever separator, title lines and spare columns a spreadsheet left in it.

use std::io::Read;
use std::ops::Range;

use bumpalo::Bump;
use callgauge_model::LabelField;
use csv::StringRecord;

use super::error::Error;
use super::fields;
use super::rows::Rows;
use super::text::{LONGEST, Text};
use crate::value::Value;

const SEPARATORS: [u8; 4] = *b"|\t;,";
/// The most rows that are searched for the header.
const TITLE_ROWS: usize = 50;
const UNCLOSED: &str = "a double quote is opened and never closed";

pub fn read(text: &mut Text<impl Read>, rows: &mut Rows) -> Result<(), Error> {
    let headers = SEPARATORS.into_iter().flat_map(|separator| {
        records(text.rest(), separator).take(TITLE_ROWS).enumerate().map(move |(at, row)| (row, separator, at))
    });
    let best = headers.max_by_key(|(row, _, at)| (header_fields(&row.cells), std::cmp::Reverse(*at)));
    let (header, separator, _) = best.filter(|best| header_fields(&best.0.cells) > 0).ok_or(Error::NoHeader)?;
    let names: Vec<_> = header.cells.iter().map(str::trim).collect();
    let fields = rows.fields(text.line + header.lines_above, &names)?;
    text.pass(header.bytes.end)?;

    let mut arena = Bump::new();
    loop {
        let (rest, mut done) = (text.rest(), text.rest().len());
        for Row { cells, bytes, lines_above } in records(rest, separator) {
            let line = text.line + lines_above;
            if bytes.len() > LONGEST {
                let cause = format_args!("{UNCLOSED}, or the row is longer than {} MiB", LONGEST >> 20);
                rows.faults.add(line, cause);
                return Ok(());
            }
            if bytes.end == rest.len() && !text.is_last {
                done = bytes.start;
                break;
            }
            let is_comment = cells.get(0).is_some_and(|cell| cell.starts_with("# "));
            if is_comment || cells.iter().map(fields::named).eq(fields.iter().copied()) {
                continue;
            }
            if cells.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
                rows.faults.add(line, "has more cells than the header; put a list of tools in double quotes");
            } else if text.is_last && cells.iter().any(|cell| holds_rows(cell, separator, rest)) {
                rows.faults.add(line, UNCLOSED);
            } else {
                arena.reset();
                rows.add(line, &fields, cells.iter().map(|cell| Value::Text(unguarded(cell.trim()))), &arena)?;
            }
        }
        if text.is_last {
            return Ok(());
        }
        text.pass(done)?;
    }
}

struct Row {
    cells: StringRecord,
    /// Where it lies in the text.
    bytes: Range<usize>,
    lines_above: usize,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let (before, mut cells) = (reader.position().clone(), StringRecord::new());
        // With rows of any length, and text that is UTF-8 already, reading cannot fail.
        reader.read_record(&mut cells).ok().filter(|has_read| *has_read)?;
        let empty_lines = text.as_bytes()[before.byte() as usize..].iter().take_while(|byte| **byte == b'\n').count();
        let bytes = before.byte() as usize + empty_lines..reader.position().byte() as usize;
        Some(Row { cells, bytes, lines_above: before.line() as usize - 1 + empty_lines })
    })
}

/// How many of a label's fields a row names. It is 0 unless one of them is the run's or the task's id.
fn header_fields(record: &StringRecord) -> usize {
    let fields: Vec<_> = record.iter().filter_map(fields::named).collect();
    if fields.contains(&LabelField::RunId) || fields.contains(&LabelField::TaskId) { fields.len() } else { 0 }
}

/// Whether a cell has swallowed the rest of the file, as happens when a quote is never closed.
fn holds_rows(cell: &str, separator: u8, text: &str) -> bool {
    cell.split_once('\n').is_some_and(|(_, below)| below.contains(char::from(separator)) && text.ends_with(below))
}

/// Takes off the guard that keeps a spreadsheet from interpreting a cell: a leading apostrophe, or `="text"`.
fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').or_else(|| cell.strip_prefix("=\"")?.strip_suffix('"')).unwrap_or(cell)
}
