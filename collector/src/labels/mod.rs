//! Ground truth, from files as people type them or save them from a spreadsheet.
//!
//! A file is checked to its end before any label of it is stored. Faults name their line and field, and never quote a
//! value.

mod batch;
mod error;
mod fields;
mod join;
mod json;
mod rows;
mod sheet;
mod sorter;
mod stated;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use std::io::Read;

pub use error::{Error, Faults, StoreError};
pub use rows::LabelFile;
use rows::Rows;
pub use store::Target;
pub use template::{TemplateRow, template};
use text::Text;

/// Reads and checks JSON Lines, a JSON array or CSV, told apart by their content.
pub fn parse(mut file: impl Read) -> Result<LabelFile, Error> {
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start)?;
    if start == b"PK\x03\x04" || start == b"\xd0\xcf\x11\xe0" {
        return Err(Error::Workbook);
    }
    let (mut text, mut rows) = (Text::new(start.as_slice().chain(file))?, Rows::default());
    if json::is_json(text.rest()) {
        json::read(&mut text, &mut rows)?;
    } else {
        sheet::read(&mut text, &mut rows)?;
    }
    rows.finish()
}
