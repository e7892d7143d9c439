//! Ground truth, from files as people type them or save them from a spreadsheet.
//!
//! A file is taken whole or not at all. Faults name their line and field, and never quote a value.

mod batch;
mod fields;
mod json;
mod rows;
mod sheet;
mod stated;
mod template;
#[cfg(test)]
mod tests;

use std::io::Read;

pub use batch::{batch_of, screen_all};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rows::Rows;
pub use rows::{Error, Fault, LabelFile};
pub use stated::{Stated, StatedCall};
pub use template::{TemplateRow, template};

/// Reads JSON Lines, a JSON array or CSV, told apart by their content.
pub fn parse(bytes: &[u8]) -> Result<LabelFile, Error> {
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(Error::Workbook);
    }
    let mut text = Vec::new();
    let mut decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    decoder.read_to_end(&mut text).map_err(|error| Fault::new(1, error))?;
    let text = String::from_utf8_lossy(&text).replace("\r\n", "\n").replace('\r', "\n");

    let mut rows = Rows::default();
    if json::is_json(&text) {
        json::read(&text, &mut rows)?;
    } else {
        sheet::read(&text, &mut rows)?;
    }
    rows.finish()
}
