//! Finds the ids of the user that a record acts for, under whichever key a framework put them.

use bumpalo::Bump;
use callgauge_model::Evidence;
use callgauge_model::words::{is_one_of, split};

use crate::observation::Observation;
use crate::privacy::MASTRA_USER;
use crate::record::Record;
use crate::value::{Entries, Value};

/// The endings of attribute keys that hold a user's id, with the best kind of id first.
const ENDINGS: [&str; 8] = ["uuid", "id", "hash", "email", "name", "login", "phone", ""];
/// A word that may stand before the ending, as in `enduser.pseudo.id`. Such an id comes after all the others.
const QUALIFIERS: [&str; 3] = ["account", "full", "pseudo"];

/// A key with one of these words is about an account of a system, or about someone whom a call concerns.
const OTHER_USERS: &[&str] = &[
    "arg",
    "args",
    "argument",
    "arguments",
    "assignee",
    "db",
    "host",
    "input",
    "inputs",
    "kwargs",
    "message",
    "messages",
    "os",
    "output",
    "outputs",
    "parameters",
    "params",
    "process",
    "recipient",
    "result",
    "target",
    "tool",
    "url",
];

/// A bare `user` is an id only after one of these words. Elsewhere it may be a message's text or a count.
const HOLDERS: &[&str] = &["app", "auth", "metadata", "properties", "request", "session", "trace"];

/// The endings of attribute keys under which frameworks put a map of their caller's metadata.
const MAPS: [&str; 4] = ["metadata", "invocation_parameters", "association.properties", "configurable"];
const MAX_DEPTH: usize = 3;
/// How many ids of its user are taken from one record.
const MAX_IDS: usize = 16;

/// The distinct ids of a record's user. The one that its dialect names comes first, and the resource's come last.
pub(super) fn users_of<'a>(
    record: &Record<'a>,
    seen: &Observation<'a>,
    of_resource: &[&'a str],
    arena: &'a Bump,
) -> Vec<&'a str> {
    let named = seen.user.and_then(|user| id_in(Value::Text(user), arena));
    let mut users = Vec::new();
    for user in named.into_iter().chain(users_in(record.attributes, arena)).chain(of_resource.iter().copied()) {
        if users.len() < MAX_IDS && !users.contains(&user) {
            users.push(user);
        }
    }
    users
}

/// The ids that these attributes give their user, with the best first. A whole number gives its digits.
pub(super) fn users_in<'a>(attributes: Entries<'a>, arena: &'a Bump) -> Vec<&'a str> {
    let mut found = Vec::new();
    search(attributes, 0, arena, &mut found);
    if found.is_empty() {
        return Vec::new();
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().take(MAX_IDS).map(|(_, id)| id).collect()
}

fn search<'a>(entries: Entries<'a>, depth: usize, arena: &'a Bump, found: &mut Vec<(usize, &'a str)>) {
    for &(key, value) in entries {
        if may_name_a_person(key)
            && let Some(rank) = rank_of(key)
        {
            found.extend(id_in(value, arena).map(|id| (rank, id)));
        } else if depth < MAX_DEPTH && MAPS.iter().any(|ending| key.ends_with(ending)) && may_name_a_user(value) {
            search(value.parsed(arena).entries(), depth + 1, arena, found);
        }
    }
}

/// A prefilter that tells whether a map of metadata may name a user, so that most maps need no parsing.
fn may_name_a_user(map: Value) -> bool {
    map.text().is_none_or(|text| ["ser", "SER", "ustomer"].iter().any(|piece| text.contains(piece)))
}

/// A prefilter for [`rank_of`], since that would run for every attribute. `user`, `usr` and `customer` each have `us` in
/// them, and then no `a`, unlike `usage`.
fn may_name_a_person(key: &str) -> bool {
    let starts_one = |[u, s, next]: &[u8; 3]| (u | 0x20 == b'u') & (s | 0x20 == b's') & (next | 0x20 != b'a');
    key == MASTRA_USER || key.as_bytes().array_windows().fold(false, |found, three| found | starts_one(three))
}

/// The position in [`ENDINGS`] of a key that holds a user's id. It reads the key from its end.
fn rank_of(key: &str) -> Option<usize> {
    if key == MASTRA_USER {
        return Some(1);
    }
    let (rank, rest) = ENDINGS.iter().enumerate().find_map(|(rank, ending)| Some((rank, without(key, ending)?)))?;
    let rest = rest.trim_end_matches(['.', '_', '-']);
    let qualified = QUALIFIERS.iter().find_map(|word| without(rest, word)).filter(|_| !ENDINGS[rank].is_empty());
    let owner = qualified.unwrap_or(rest).trim_end_matches(['.', '_', '-']);
    ["user", "usr", "customer"].iter().find_map(|word| without(owner, word))?;
    let words: Vec<_> = split(owner).collect();
    let (person, before) = words.split_last()?;
    let is_an_id = match ENDINGS[rank] {
        "" => is_one_of(person, &["user"]) && before.last().is_none_or(|word| is_one_of(word, HOLDERS)),
        _ => is_one_of(person, &["user", "usr", "enduser", "customer"]),
    };
    (is_an_id && !before.iter().any(|word| is_one_of(word, OTHER_USERS)))
        .then(|| rank + qualified.map_or(0, |_| ENDINGS.len()))
}

/// `text` without its `ending`, which may be in any case.
fn without<'t>(text: &'t str, ending: &str) -> Option<&'t str> {
    let (start, end) = text.split_at_checked(text.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(start)
}

fn id_in<'a>(value: Value<'a>, arena: &'a Bump) -> Option<&'a str> {
    // Some SDKs write every value as JSON.
    let value = if value.text().is_some_and(|text| text.starts_with(['"', '{'])) { value.parsed(arena) } else { value };
    match value.get("id").or(value) {
        Value::Text(id) => Some(id.trim()).filter(|id| !is_one_of(id, &["", "none", "null", "undefined"])),
        Value::Int(number) => Some(arena.alloc_str(&number.to_string())),
        Value::Float(number) if number.fract() == 0.0 => Some(arena.alloc_str(&number.to_string())),
        _ => None,
    }
}

/// Whether a stored record has a map of metadata that was hashed as a whole, by rules that did not look for a user in it.
pub fn hides_a_user(record: &Evidence) -> bool {
    record.origin.rules_version == 1
        && record.facts.attributes.iter().any(|it| MAPS.iter().any(|ending| it.key.ends_with(ending)))
}
