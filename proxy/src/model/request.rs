//! A request's body, cut into its settings and its messages. A message that was sent before is not parsed again.

use std::hash::BuildHasher;

use bumpalo::Bump;
use callgauge_collector::transcripts::Said;
use callgauge_collector::value::{Value, parse_json_prefix};
use foldhash::quality::RandomState;

use super::gist::{Gist, Kind};
use super::json::{self, Members};
use super::recent::Recent;

const HISTORY: [&str; 3] = ["messages", "input", "contents"];

pub struct Request<'a> {
    members: Members<'a>,
    pub messages: Vec<Message<'a>>,
    arena: &'a Bump,
}

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub text: &'a str,
    pub gist: Gist,
    /// A hash of the bytes of the history up to and including this message.
    pub bytes_so_far: u64,
}

/// For each history that was seen, the message that last followed it.
#[derive(Default)]
pub struct Sequels {
    hasher: RandomState,
    next: Recent<u64, Sequel>,
}

#[derive(Clone, Copy, Default)]
struct Sequel {
    length: usize,
    bytes_so_far: u64,
    gist: Gist,
}

impl Sequels {
    /// Adds the message that `rest` starts with, and gives its length.
    fn add<'a>(&mut self, rest: &'a str, messages: &mut Vec<Message<'a>>, arena: &'a Bump) -> Option<usize> {
        let before = messages.last().map_or(0, |last| last.bytes_so_far);
        let hash_of = |length| Some(self.hasher.hash_one((before, rest.get(..length)?)));
        let sequel = self.next.entry(before);
        if !rest.starts_with('{') || hash_of(sequel.length) != Some(sequel.bytes_so_far) {
            let (value, length) = parse_json_prefix(rest, arena).ok()?;
            *sequel =
                Sequel { length, bytes_so_far: hash_of(length)?, gist: Gist::of(&Said::read(value, arena), arena) };
        }
        messages.push(Message { text: &rest[..sequel.length], gist: sequel.gist, bytes_so_far: sequel.bytes_so_far });
        Some(sequel.length)
    }
}

impl<'a> Request<'a> {
    /// `None` for anything but a JSON object.
    pub fn read(body: &'a str, sequels: &mut Sequels, arena: &'a Bump) -> Option<Self> {
        let mut messages = Vec::new();
        let members = json::members_by(body, |key, rest| match rest.as_bytes().first() {
            Some(b'[') if HISTORY.contains(&key) => {
                json::walk(rest, ['[', ']'], |rest| sequels.add(rest, &mut messages, arena))
            }
            Some(b'{') if HISTORY.contains(&key) => sequels.add(rest, &mut messages, arena),
            _ => json::length(rest),
        })?;
        if let Some(prompt) = json::first_of(&members, &HISTORY).filter(|prompt| prompt.starts_with('"')) {
            sequels.add(arena.alloc_str(&format!(r#"{{"role":"user","content":{prompt}}}"#)), &mut messages, arena);
        }
        Some(Self { members, messages, arena })
    }

    /// The first of these settings that is set.
    pub fn setting(&self, keys: &[&str]) -> Value<'a> {
        self.unparsed(keys).parsed(self.arena)
    }

    fn unparsed(&self, keys: &[&str]) -> Value<'a> {
        json::first_of(&self.members, keys).filter(|text| *text != "[]").map_or(Value::Absent, Value::Text)
    }

    pub fn system_prompt(&self) -> Value<'a> {
        self.setting(&["system", "instructions", "systemInstruction", "system_instruction"])
    }

    /// The definitions of the tools on offer, as JSON text or a list of such texts.
    pub fn tools(&self) -> Value<'a> {
        let listed = self.unparsed(&["tools", "functions"]);
        let defining = self.messages.iter().filter(|message| message.gist.defines_tools);
        match &Vec::from_iter(defining.map(|message| Value::Text(message.text)))[..] {
            [] => listed,
            more => Value::List(self.arena.alloc_slice_copy(&[more, &[listed]].concat())),
        }
    }

    /// The messages, each as JSON text.
    pub fn history(&self) -> Value<'a> {
        Value::List(self.arena.alloc_slice_fill_iter(self.messages.iter().map(|message| Value::Text(message.text))))
    }

    pub fn has_results(&self) -> bool {
        self.messages.iter().any(|message| message.gist.kind == Kind::Results)
    }

    pub fn previous_response(&self) -> Option<&'a str> {
        self.setting(&["previous_response_id"]).text()
    }

    /// The id under which the provider keeps the conversation's history.
    pub fn stored_conversation(&self) -> Option<&'a str> {
        let conversation = self.setting(&["conversation"]);
        conversation.get("id").or(conversation).text()
    }

    /// Whether the model also read something that the provider keeps.
    pub fn is_partial(&self) -> bool {
        self.unparsed(&["previous_response_id", "conversation", "prompt", "cachedContent", "cached_content"]).is_set()
    }

    /// The client's session and, where that is another, the thread within it.
    pub fn session(&self) -> (Option<&'a str>, Option<&'a str>) {
        let metadata = self.setting(&["client_metadata", "metadata"]);
        // Claude Code puts its session in the id of its user.
        let user = metadata.get("user_id").parsed(self.arena);
        let in_user = || user.get("session_id").text().or_else(|| Some(user.text()?.split_once("_session_")?.1));
        let session = metadata.get("session_id").text().or_else(in_user).filter(|session| !session.is_empty());
        let thread =
            metadata.get("thread_id").text().filter(|thread| session.is_some_and(|session| session != *thread));
        (session.or_else(|| self.stored_conversation()), thread)
    }

    pub fn user(&self) -> Value<'a> {
        let user = self.setting(&["user", "safety_identifier"]).or(self.setting(&["metadata"]).get("user_id"));
        if user.text().is_some_and(|user| user.starts_with('{')) { Value::Absent } else { user }
    }
}
