//! Looks for the ids in a call's arguments in the model's input, to tell copied ids from altered and invented ones.

use callgauge_model::Provenance;
use callgauge_model::words::{is_one_of, split};
use compact_str::ToCompactString;
use itertools::Itertools;
use memchr::memmem::Finder;

use crate::dialects::messages::Speaker;
use crate::observation::Context;
use crate::value::Value;

/// How many ids of one model response are looked for. Each costs a search of the whole input.
const MAX_IDS: usize = 64;
/// The lengths of an id, in bytes. A shorter id turns up anywhere by chance, and a longer value is no id.
const ID_LENGTHS: std::ops::RangeInclusive<usize> = 3..=128;

const ID_WORDS: &[&str] = &["id", "ids", "uuid", "guid", "sku", "ref", "number"];
/// The model may well write such a value itself, so it is only compared with what the user wrote.
const NAME_WORDS: &[&str] =
    &["name", "username", "address", "address1", "street", "city", "zip", "zipcode", "postcode"];

/// How much of the user's text is searched for a near miss, in bytes.
const MAX_COMPARED: usize = 16 * 1024;
/// In bytes. Shorter words differ by one letter by chance, and values twice as long may differ by two.
const NEAR_MISS_LENGTH: usize = 5;

/// Searches the input of one model call.
pub(super) struct Reader<'r, 'a> {
    context: Option<&'r Context<'a>>,
    searches_left: usize,
}

impl<'r, 'a> Reader<'r, 'a> {
    pub fn new(context: Option<&'r Context<'a>>) -> Self {
        Self { context, searches_left: MAX_IDS }
    }

    pub fn has_input(&self) -> bool {
        self.context.is_some()
    }

    pub fn provenance(&mut self, parameter: &str, value: Value) -> Provenance {
        match self.context {
            Some(context) if names_an_id(parameter) || value.text().is_some_and(is_an_email) => self.of(value, context),
            Some(context) if split(parameter).last().is_some_and(|last| is_one_of(last, NAME_WORDS)) => {
                value.text().map_or(Provenance::Unknown, |name| self.compare(name, context))
            }
            Some(context) => value
                .text()
                .filter(|text| has_an_ids_shape(text))
                .map_or(Provenance::Unknown, |id| self.compare(id, context)),
            None => Provenance::Unknown,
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
        let is_typed_as = |other: String| other != id && is_in(context.prompts, &Finder::new(&other));
        let finder = &Finder::new(id);
        if is_in(context.prompts, finder) {
            let is_clipped =
                !stands_alone(finder, context) && !is_in(context.results, finder) && is_altered(id, context);
            if is_clipped { Provenance::Altered } else { Provenance::Prompt }
        } else if is_in(context.results, finder) {
            Provenance::Result
        } else if is_typed_as(id.to_ascii_lowercase()) || is_typed_as(id.to_ascii_uppercase()) {
            Provenance::Prompt
        } else if is_altered(id, context) {
            Provenance::Altered
        } else if id.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b"\"\\&<>".contains(&byte)) {
            missing_from(context)
        } else {
            // The id may be in the input with some of its characters escaped as JSON.
            Provenance::Unknown
        }
    }

    fn compare(&mut self, name: &str, context: &Context) -> Provenance {
        if self.searches_left == 0 || !ID_LENGTHS.contains(&name.len()) {
            return Provenance::Unknown;
        }
        self.searches_left -= 1;
        let finder = &Finder::new(name);
        let is_new = !is_in(context.prompts, finder) && is_altered(name, context) && !is_in(context.results, finder);
        if is_new { Provenance::Altered } else { Provenance::Unknown }
    }
}

fn is_in(pieces: &[Value], text: &Finder) -> bool {
    pieces.iter().any(|piece| holds(*piece, text))
}

/// Whether a prompt has the id other than as a part of a longer one.
fn stands_alone(finder: &Finder, context: &Context) -> bool {
    let (id, mut texts) = (finder.needle(), Vec::new());
    context.prompts.iter().for_each(|prompt| gather_texts(*prompt, &mut texts));
    texts.iter().map(|text| text.as_bytes()).any(|text| {
        let goes_on = |at: usize| {
            [text[..at].last(), text.get(at + id.len())].into_iter().flatten().any(u8::is_ascii_alphanumeric)
        };
        !finder.find_iter(text).all(goes_on)
    })
}

fn users_messages<'c, 'a>(context: &'c Context<'a>) -> impl DoubleEndedIterator<Item = Value<'a>> + 'c {
    context.prompts.iter().copied().filter(|message| Speaker::of(*message) == Speaker::User)
}

/// What it means that an input lacks an id. Some instrumentations record only the messages since the last turn.
fn missing_from(context: &Context) -> Provenance {
    match (users_messages(context).take(2).count(), context.results.is_empty()) {
        (0, false) => Provenance::Unknown,
        (0 | 1, true) => Provenance::NotInPrompt,
        _ => Provenance::Nowhere,
    }
}

/// Whether the user wrote something that differs from `value` by a slip, and nothing that differs only in its case.
fn is_altered(value: &str, context: &Context) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        let words = text.split(|letter: char| letter.is_whitespace() || matches!(letter, '"' | ','));
        words.map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric())).filter(|word| !word.is_empty())
    }
    let (sent, length) = (words(value).join(" ").to_lowercase(), words(value).count());
    let slips = (sent.len() / NEAR_MISS_LENGTH).min(2);
    if slips == 0 {
        return false;
    }
    let mut texts = Vec::new();
    users_messages(context).rev().for_each(|message| gather_texts(message, &mut texts));
    let mut left = MAX_COMPARED;
    let texts = texts.into_iter().map(|text| {
        let text = &text[..text.floor_char_boundary(left)];
        left -= text.len();
        text
    });
    let written = texts.flat_map(words).collect_vec();
    let could_be =
        |words: &&[&str]| (words.iter().map(|word| word.len() + 1).sum::<usize>() - 1).abs_diff(sent.len()) <= slips;
    // One slip changes which letters a text has by two at most, which is far quicker to see than the distance.
    let letters = |text: &str| text.chars().fold(0_u128, |letters, letter| letters | 1 << (letter as u32 % 128));
    let sent_letters = letters(&sent);
    let candidates = written.windows(length).filter(could_be).map(|words| words.join(" ").to_lowercase());
    let alike = candidates.filter(|text| (letters(text) ^ sent_letters).count_ones() as usize <= 2 * slips);
    let distances = alike.map(|text| strsim::osa_distance(&text, &sent));
    distances.min().is_some_and(|distance| (1..=slips).contains(&distance))
}

fn gather_texts<'a>(piece: Value<'a>, texts: &mut Vec<&'a str>) {
    match piece {
        Value::Text(text) => texts.push(text),
        Value::List(items) => items.iter().for_each(|item| gather_texts(*item, texts)),
        Value::Map(entries) => entries.iter().for_each(|(_, value)| gather_texts(*value, texts)),
        _ => {}
    }
}

/// Whether a value under any name looks like an id, as `ZX48120934` does. Dates, times and amounts do not.
fn has_an_ids_shape(text: &str) -> bool {
    const LEAST_DIGITS: usize = 5;
    ID_LENGTHS.contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-#".contains(&byte))
        && text.bytes().filter(u8::is_ascii_digit).count() >= LEAST_DIGITS
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

fn is_an_email(text: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && part.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '.' | '_' | '+' | '-'))
    };
    let parts = ID_LENGTHS.contains(&text.len()).then(|| text.split_once('@')).flatten();
    parts.is_some_and(|(user, host)| {
        is_plain(user)
            && is_plain(host)
            && host.rsplit_once('.').is_some_and(|(_, end)| end.chars().all(char::is_alphabetic))
    })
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
