//! Looks for the ids in a call's arguments in the model's input, to tell copied ids from invented ones.

use callgauge_model::Provenance;
use callgauge_model::words::{is_one_of, split};
use compact_str::ToCompactString;
use memchr::memmem::Finder;

use crate::observation::Context;
use crate::value::Value;

/// How many ids of one model response are looked for. Each costs a search of the whole input.
const MAX_IDS: usize = 64;
/// The lengths of an id, in bytes. A shorter id turns up anywhere by chance, and a longer value is no id.
const ID_LENGTHS: std::ops::RangeInclusive<usize> = 3..=128;

const ID_WORDS: &[&str] = &["id", "ids", "uuid", "guid", "sku", "ref", "number"];

/// Searches the input of one model call.
pub(super) struct Reader<'r, 'a> {
    context: Option<&'r Context<'a>>,
    searches_left: usize,
}

impl<'r, 'a> Reader<'r, 'a> {
    pub fn new(context: Option<&'r Context<'a>>) -> Self {
        Self { context, searches_left: MAX_IDS }
    }

    pub fn provenance(&mut self, parameter: &str, value: Value) -> Provenance {
        match self.context {
            Some(context) if names_an_id(parameter) => self.of(value, context),
            _ => Provenance::Unknown,
        }
    }

    fn of(&mut self, value: Value, context: &Context) -> Provenance {
        match value {
            Value::Text(id) => self.search(id, context),
            Value::Int(id) => self.search(&id.to_compact_string(), context),
            // One invented id is enough to make a call fail.
            Value::List(ids) => ids.iter().map(|id| self.of(*id, context)).max().unwrap_or_default(),
            _ => Provenance::Unknown,
        }
    }

    fn search(&mut self, id: &str, context: &Context) -> Provenance {
        // People leave out an id's `#`, and type it in either case.
        let id = id.trim_matches(|c: char| !c.is_alphanumeric());
        if self.searches_left == 0 || !ID_LENGTHS.contains(&id.len()) {
            return Provenance::Unknown;
        }
        self.searches_left -= 1;
        let is_in = |pieces: &[Value], id: &str| {
            let finder = Finder::new(id);
            pieces.iter().any(|piece| holds(*piece, &finder))
        };
        let is_typed_as = |other: String| other != id && is_in(&context.prompts, &other);
        if is_in(&context.prompts, id) {
            Provenance::Prompt
        } else if is_in(&context.results, id) {
            Provenance::Result
        } else if is_typed_as(id.to_ascii_lowercase()) || is_typed_as(id.to_ascii_uppercase()) {
            Provenance::Prompt
        } else if id.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b"\"\\&<>".contains(&byte)) {
            Provenance::Nowhere
        } else {
            // The id may be in the input with some of its characters escaped as JSON.
            Provenance::Unknown
        }
    }
}

/// Whether the last word of a name in snake or camel case is one of [`ID_WORDS`]: `paid` is no id.
fn names_an_id(parameter: &str) -> bool {
    let is_counted = || ["page", "line", "phone"].iter().any(|counted| parameter.starts_with(counted));
    let last = split(parameter).last().unwrap_or_default();
    is_one_of(last, ID_WORDS) && !(last.eq_ignore_ascii_case("number") && is_counted())
}

fn holds(piece: Value, id: &Finder) -> bool {
    let is_in = |text: &str| id.find(text.as_bytes()).is_some();
    match piece {
        Value::Text(text) => is_in(text),
        Value::Int(number) => is_in(&number.to_compact_string()),
        Value::Float(number) => is_in(&number.to_compact_string()),
        Value::List(items) => items.iter().any(|item| holds(*item, id)),
        Value::Map(entries) => entries.iter().any(|(key, value)| is_in(key) || holds(*value, id)),
        _ => false,
    }
}
