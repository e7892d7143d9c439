//! Reads a result through its wrappers, frames and envelopes.

use bumpalo::Bump;
use callgauge_model::Completeness;

use super::envelope::{self, Carrier, Enclosed};
use super::fields::{self, Signs};
use super::prose;
use super::reading::{Extent, Reading};
use super::unwrap::{self, Opened};
use crate::value::Value;

/// How many envelopes deep a failure is looked for.
const MAX_ENVELOPES: usize = 3;

#[derive(Clone, Copy)]
pub struct Reader<'t, 'a> {
    tool: Option<&'t str>,
    arena: &'a Bump,
    /// The number of envelopes around what is being read.
    depth: usize,
}

impl<'t, 'a> Reader<'t, 'a> {
    pub fn new(tool: Option<&'t str>, arena: &'a Bump) -> Self {
        Self { tool, arena, depth: 0 }
    }

    pub fn read(self, opened: &Opened<'a>) -> Reading<'a> {
        if opened.paused {
            return Reading::Paused;
        }
        let mut reading = self.value(opened.payload);
        if reading == Reading::WHOLE && !opened.structured.entries().is_empty() {
            reading = self.value(opened.structured);
        }
        // A harness may add an exit code or a note of truncation below a command's JSON.
        let trailer = opened.trailer;
        let (exit_code, noted) = if trailer.is_empty() {
            (None, Extent::WHOLE)
        } else {
            (prose::exit_code(trailer), prose::read_notes(trailer).0)
        };
        match reading {
            Reading::Success(_) if opened.flagged => Reading::Failed(opened.payload),
            Reading::Success(_) if exit_code.is_some_and(|code| code != "0") => Reading::Failed(Value::Text(trailer)),
            Reading::Failed(_) if exit_code == Some("0") && !opened.flagged => Reading::Success(noted),
            // A result that was cut off does not count as empty, since the lost part may have held data.
            Reading::Success(extent)
                if opened.cut && (extent.no_data || extent.completeness == Completeness::Empty) =>
            {
                Reading::Success(noted)
            }
            Reading::Success(extent) => Reading::Success(extent.with(noted)),
            reading => reading,
        }
    }

    fn value(self, value: Value<'a>) -> Reading<'a> {
        match value {
            Value::Null => Reading::Success(Extent::of(Completeness::Empty)),
            Value::Text(text) if let Some(error) = fields::glued_errors(self.tool, text, self.arena) => {
                Reading::Failed(error)
            }
            Value::Text(text) => match prose::read(self.tool, text) {
                (Reading::Success(extent), Some(json)) => self.inside(extent, Value::Text(json)),
                (Reading::WHOLE, None) if self.labels_no_data(text) => Reading::Success(Extent::NO_DATA),
                (reading, _) => reading,
            },
            Value::List(_) => fields::read_list(self.tool, value),
            Value::Map(_) => self.map(value),
            _ => Reading::WHOLE,
        }
    }

    /// Whether a short text is a label and then JSON with nothing in it, such as `Found these rows: []`.
    fn labels_no_data(self, text: &'a str) -> bool {
        const MOST_BYTES: usize = 512;
        let labelled = Some(text).filter(|text| text.len() <= MOST_BYTES && text.ends_with(['}', ']']));
        let json = labelled.and_then(|text| text.split_once(':')).map(|(_, json)| json.trim_start());
        json.filter(|json| json.starts_with(['{', '['])).is_some_and(
            |json| matches!(self.inside(Extent::WHOLE, Value::Text(json)), Reading::Success(extent) if extent.no_data),
        )
    }

    /// Reads what a frame or an envelope holds. `outer` is what that says itself.
    fn inside(self, outer: Extent, inner: Value<'a>) -> Reading<'a> {
        if self.depth == MAX_ENVELOPES {
            return Reading::Success(outer);
        }
        match (Self { depth: self.depth + 1, ..self }).read(&unwrap::open(inner, self.arena)) {
            Reading::Success(extent) => Reading::Success(outer.with(extent)),
            reading => reading,
        }
    }

    fn map(self, map: Value<'a>) -> Reading<'a> {
        let signs = Signs::of(map);
        let own = match signs.reading(self.tool) {
            Reading::Success(own) if own.completeness == Completeness::Whole || own.truncated => own,
            reading => return reading,
        };
        let mut own = Extent { no_data: own.no_data || envelope::has_no_data(self.tool, map), ..own };
        // An exit code outranks the wording of the output, and a fetched job's result is the job's.
        let is_settled = signs.exit_code.is_some() || signs.is_fetched_job(self.tool);
        let enclosed = if is_settled { None } else { envelope::enclosed(self.tool, map) };
        if let Some(Enclosed::Result(inner)) = enclosed {
            return self.inside(own, inner);
        }
        for (_, text) in
            map.entries().iter().filter(|(key, value)| value.text().is_some() && Carrier::of(key).is_some())
        {
            own = own.with(prose::read_notes(text.text().unwrap_or_default()).0);
        }
        match (fields::read_each(map), enclosed) {
            (Reading::WHOLE, Some(Enclosed::Body { value, is_alone })) => match self.inside(own, value) {
                Reading::Failed(part) if Signs::of(part).is_api_error(&signs) => Reading::Failed(part),
                Reading::Success(extent) if is_alone => Reading::Success(extent),
                _ => Reading::Success(own),
            },
            (Reading::Success(extent), _) => Reading::Success(own.with(extent)),
            (reading, _) => reading,
        }
    }
}
