//! Labels as a table, with whatever separator, title lines and spare columns a spreadsheet left in it.

use bumpalo::Bump;
use callgauge_model::LabelField;
use csv::StringRecord;

use super::fields;
use super::rows::{Error, Fault, Rows};
use crate::value::Value;

const SEPARATORS: [u8; 4] = *b"|\t;,";
/// The most rows that are searched for the header.
const TITLE_ROWS: usize = 50;

pub fn read(text: &str, rows: &mut Rows) -> Result<(), Error> {
    let headers = SEPARATORS.into_iter().flat_map(|separator| {
        records(text, separator).take(TITLE_ROWS).enumerate().map(move |(row, (_, record))| (record, separator, row))
    });
    let best = headers.max_by_key(|(record, _, row)| (header_fields(record), std::cmp::Reverse(*row)));
    let (header, separator, title_rows) = best.filter(|best| header_fields(&best.0) > 0).ok_or(Error::NoHeader)?;
    let names: Vec<_> = header.iter().map(str::trim).collect();

    let mut records = records(text, separator).skip(title_rows);
    let fields = rows.fields(records.next().map_or(1, |(line, _)| line), &names)?;
    let mut arena = Bump::new();
    for (line, record) in records {
        let is_comment = record.get(0).is_some_and(|cell| cell.starts_with("# "));
        if is_comment || record.iter().map(fields::named).eq(fields.iter().copied()) {
            continue;
        }
        if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
            rows.faults.push(Fault::new(line, "has more cells than the header; put a list of tools in double quotes"));
        } else if record.iter().any(|cell| holds_rows(cell, separator, text)) {
            rows.faults.push(Fault::new(line, "a double quote is opened and never closed"));
        } else {
            arena.reset();
            rows.add(line, &fields, record.iter().map(|cell| Value::Text(unguarded(cell.trim()))), &arena);
        }
    }
    Ok(())
}

/// Each row with its line.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // With rows of any length, and text that is UTF-8 already, reading cannot fail.
    reader.into_records().map_while(Result::ok).map(|record| {
        // A row's position is that of the empty lines before it.
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        (line + text.as_bytes()[byte..].iter().take_while(|byte| **byte == b'\n').count(), record)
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
