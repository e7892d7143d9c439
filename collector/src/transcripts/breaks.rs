//! Where a long file can be cut so that each part is read by itself, with no turn divided.

use bumpalo::Bump;

use super::find::{self, Item};
use super::{claude_code, codex, langsmith};
use crate::value::Value;

/// The last place to cut among whole documents. They come in reverse order, each with its start, and `end` is where the
/// last of them ends.
pub fn last_break<'a>(
    documents: impl Iterator<Item = (usize, Value<'a>)>,
    end: usize,
    arena: &'a Bump,
) -> Option<usize> {
    // The earliest line of the model's so far, and whether any line has been part of a longer whole.
    let (mut response, mut is_log) = (None, false);
    for (start, document) in documents {
        match find::items(document, arena)[..] {
            [] => continue,
            [Item::Message(_)] => return None,
            [Item::LangSmith(run)] if langsmith::is_operation(run) => return None,
            [Item::ClaudeCode(line)] if claude_code::response_id(line).is_some() => match response {
                Some((at, later)) if claude_code::ends_before(line, later) => return Some(at),
                _ => response = Some((start, line)),
            },
            [Item::Codex(line)] => match (codex::is_by_model(line, arena), response) {
                (Some(true), _) => response = Some((start, line)),
                (Some(false), Some((at, _))) => return Some(at),
                _ => {}
            },
            [Item::ClaudeCode(_)] => {}
            _ => return Some(end),
        }
        is_log = true;
    }
    (!is_log).then_some(end)
}

/// Whether a list can be cut between its items. `before` is its document up to where it opens, and `first` its first item.
pub fn is_list_of_transcripts<'a>(before: Value<'a>, first: Value<'a>, arena: &'a Bump) -> bool {
    let stands_alone = |item: &Item| !matches!(item, Item::ClaudeCode(_) | Item::Codex(_) | Item::Message(_));
    let is_conversation = |item: &Item| matches!(item, Item::List(_) | Item::Pair(_) | Item::InspectSample(_));
    find::items(first, arena).first().is_some_and(stands_alone)
        && !find::items(before, arena).iter().any(is_conversation)
}
