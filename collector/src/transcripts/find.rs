//! Tells what a JSON document holds, and finds transcripts inside whatever somebody has wrapped them in.

use bumpalo::Bump;
use itertools::Itertools;

use super::fields;
use super::lists::List;
use super::messages::is_message;
use super::pairs::Pair;
use super::{atif, claude_code, codex, inspect, langfuse, langsmith};
use crate::value::Value;

/// How many objects and lists deep a transcript is looked for.
const MAX_WRAPPING: usize = 8;

pub enum Item<'a> {
    ClaudeCode(Value<'a>),
    Codex(Value<'a>),
    /// One message of a file that has a message on each line.
    Message(Value<'a>),
    List(List<'a>),
    Pair(Pair<'a>),
    Atif(Value<'a>),
    InspectLog(Value<'a>),
    InspectSample(Value<'a>),
    Langfuse(Value<'a>),
    LangSmith(Value<'a>),
}

pub fn items<'a>(document: Value<'a>, arena: &'a Bump) -> Vec<Item<'a>> {
    if is_message(document) && !claude_code::is_line(document) {
        return vec![Item::Message(document)];
    }
    let mut found = Vec::new();
    search(document, 0, arena, &mut found);
    found
}

fn search<'a>(value: Value<'a>, depth: usize, arena: &'a Bump, found: &mut Vec<Item<'a>>) {
    match value {
        _ if depth > MAX_WRAPPING => {}
        Value::List(items) => match List::bare(items) {
            Some(list) => found.push(Item::List(list)),
            None => items.iter().for_each(|item| search(*item, depth + 1, arena, found)),
        },
        Value::Map(_) if atif::is_trial_result(value) => {}
        Value::Map(_) => match known(value, arena) {
            Some(item) => found.push(item),
            None => search_members(value, depth, arena, found),
        },
        _ => {}
    }
}

fn known<'a>(value: Value<'a>, arena: &'a Bump) -> Option<Item<'a>> {
    type Family<'a> = (fn(Value<'_>) -> bool, fn(Value<'a>) -> Item<'a>);
    let families: [Family<'a>; 8] = [
        (langsmith::is_run, Item::LangSmith),
        (langsmith::is_operation, Item::LangSmith),
        (langfuse::is_export, Item::Langfuse),
        (claude_code::is_line, Item::ClaudeCode),
        (codex::is_line, Item::Codex),
        (atif::is_trajectory, Item::Atif),
        (inspect::is_log, Item::InspectLog),
        (inspect::is_sample, Item::InspectSample),
    ];
    let family = families.into_iter().find(|(is_one, _)| is_one(value));
    family.map(|(_, item)| item(value)).or_else(|| Pair::of(value, arena).map(Item::Pair))
}

fn search_members<'a>(wrapper: Value<'a>, depth: usize, arena: &'a Bump, found: &mut Vec<Item<'a>>) {
    // Data sets often hold a list as JSON text.
    let holds_messages = |text: &str| {
        text.starts_with('[') && text.get(..text.floor_char_boundary(4096)).is_some_and(|it| it.contains("\"role\""))
    };
    let members = wrapper
        .entries()
        .iter()
        .map(|(_, it)| if it.text().is_some_and(holds_messages) { it.parsed(arena) } else { *it });
    let members = members.collect_vec();
    let lists = members.iter().filter_map(|member| List::bare(member.items())).collect_vec();
    let before = found.len();
    // Beside a conversation lie its prompt, its summary or its copy, unless the object holds conversations alone.
    match lists.iter().max_by_key(|list| list.messages.len()) {
        Some(longest) if !are_separate(&lists, members.len()) => found.push(Item::List(*longest)),
        _ => members.iter().for_each(|member| search(*member, depth + 1, arena, found)),
    }
    if let [Item::List(only)] = &mut found[before..] {
        only.wrappers = fields::list(only.wrappers.iter().copied().chain([wrapper]), arena);
    }
}

fn are_separate(lists: &[List<'_>], members: usize) -> bool {
    let goes_on_from = |(one, other): (&List, &List)| {
        one.messages.starts_with(other.messages) || other.messages.starts_with(one.messages)
    };
    lists.len() > 1 && lists.len() == members && !lists.iter().tuple_windows().all(goes_on_from)
}
