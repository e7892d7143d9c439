//! Turns agents' transcripts into the spans that OTLP would have given, so that one set of rules judges both.
//!
//! [`find`] tells what a JSON document holds, and each family has a module that reads it. Most families fill a
//! [`thread`], which [`spans`] writes as GenAI spans. Langfuse and LangSmith hold spans already, and only have their
//! fields renamed. What one file cannot say by itself, such as whose history it copies, [`links`] learns in a first pass.

mod atif;
mod breaks;
mod chains;
mod claude_code;
mod codex;
mod events;
mod fields;
mod find;
mod inspect;
mod langfuse;
mod langsmith;
mod likeness;
mod links;
mod lists;
mod messages;
mod pairs;
mod partial_calls;
mod reader;
mod response;
mod spans;
mod thread;

pub(crate) use breaks::{is_list_of_transcripts, last_break};
use bumpalo::Bump;
pub(crate) use codex::context_after;
pub use fields::is_unique;
use find::Item;
pub(crate) use inspect::log_context;
pub use likeness::{content_hash, hash, words_hash};
pub use links::Links;
pub use messages::Said;
use reader::Reader;
pub use reader::{Family, FileInfo, Found};
pub use response::Response;

use crate::value::Value;

/// Reads the documents of one part of a file.
pub(crate) fn read<'a>(documents: &[Value<'a>], place: FileInfo<'_>, links: &Links<'_>, arena: &'a Bump) -> Found<'a> {
    let mut reader = Reader::new(place, links, arena);
    let (mut claude_code, mut codex, mut messages, mut langfuse) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut langsmith, mut eval, mut unknown) = (Vec::new(), Value::Absent, 0);
    for &document in documents {
        let items = find::items(document, arena);
        unknown += u64::from(items.is_empty());
        for item in items {
            match item {
                Item::ClaudeCode(line) => claude_code.push(line),
                Item::Codex(line) => codex.push(line),
                Item::Message(message) => messages.push(message),
                Item::Langfuse(export) => langfuse.push(export),
                Item::List(list) => lists::read(list, &mut reader),
                Item::Pair(pair) => pairs::read(pair, &mut reader),
                Item::Atif(trajectory) => atif::read(trajectory, &mut reader),
                Item::InspectLog(log) => eval = inspect::read_log(log, &mut reader),
                Item::InspectSample(sample) => inspect::read_sample(sample, eval, &mut reader),
                Item::LangSmith(run) => langsmith.push(run),
            }
        }
    }
    claude_code::read(&claude_code, &mut reader);
    codex::read(&codex, &mut reader);
    langfuse::read(&langfuse, &mut reader);
    langsmith::read(&langsmith, &mut reader);
    if let Some(list) = lists::List::bare(arena.alloc_slice_copy(&messages)) {
        lists::read(list, &mut reader);
    }
    reader.ignore("unknown_record", unknown);
    reader.found
}
