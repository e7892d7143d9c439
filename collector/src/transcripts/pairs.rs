//! Logs of a provider's requests, each with its response. Every request repeats its conversation's history, so each
//! gives only what is new: the results that it carries, and its response.

use bumpalo::Bump;
use itertools::Itertools;

use super::chains::{Exchange, Prefix};
use super::fields::{self, key_name, text};
use super::likeness::{content_hash, hash, words_hash};
use super::messages::{self, Said, is_message};
use super::reader::{Family, Reader};
use super::response::{self, Response};
use super::thread::{Error, Thread, Turn};
use super::{lists, spans};
use crate::dialects::messages::Speaker;
use crate::observation::Request;
use crate::value::Value;

/// How many responses in a row may be missing from a log before a conversation counts as a new one.
const MAX_ANCESTORS: usize = 8;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    record: Value<'a>,
    /// The request's body.
    body: Value<'a>,
    /// The response, perhaps still in its envelope.
    response: Value<'a>,
}

impl<'a> Pair<'a> {
    pub fn of(record: Value<'a>, arena: &'a Bump) -> Option<Self> {
        let response = record.first_of(&["response", "response_body", "responseBody"]);
        let request = record.first_of(&["request", "request_body", "requestBody"]).parsed(arena);
        let is_flat = request.is_absent() && response.first_of(&["choices", "candidates"]).is_set();
        let body = if is_flat { record } else { request.get("body").parsed(arena).or(request) };
        let is_chat = match history(body) {
            Value::List(items) => items.iter().any(|item| is_message(*item) || item.get("parts").is_set()),
            // An embedding's request has a model and an input too.
            Value::Text(_) => body.get("model").text().is_some_and(|model| !model.contains("embed")),
            _ => false,
        };
        let is_answered = || history(body).items().last().is_some_and(|last| Speaker::of(*last) == Speaker::Assistant);
        (is_chat && !(is_flat && is_answered())).then(|| Self { record, body, response: response.parsed(arena) })
    }
}

fn history(body: Value<'_>) -> Value<'_> {
    body.first_of(&["messages", "input", "contents"])
}

pub fn read<'a>(pair: Pair<'a>, reader: &mut Reader<'a, '_>) {
    reader.recognise(Family::MessageLists);
    let (arena, body) = (reader.arena, pair.body);
    let typed =
        history(body).text().map(|_| fields::map([("role", Value::Text("user")), ("content", history(body))], arena));
    let said =
        history(body).items().iter().copied().chain(typed).map(|message| Said::read(message, arena)).collect_vec();
    let (mut turn, answer) = response(pair, arena);
    let previous = body.get("previous_response_id").text();

    let unique_id = turn.response_id.filter(|id| fields::is_unique(id));
    let id = reader.key(&[text(unique_id).or(pair.record)]);
    let call_key = |said: &[Said]| messages::unique_call(said).map(|call| reader.key(&[Value::Text(call)]));
    turn.key = call_key(&answer).unwrap_or(id);
    let (mut ancestors, request) = prefixes(&said, previous, arena);
    let own = (!answer.is_empty()).then(|| after_response(request, &answer, arena));
    let calls: usize = said.iter().chain(&answer).map(|said| said.message.requests.len() + 1).sum();
    let exchange = Exchange {
        id,
        turn: turn.key,
        trace: call_key(&said).unwrap_or(turn.key),
        request,
        known_as: own.into_iter().chain(own.and(turn.response_id).map(hash)).collect(),
        ancestors: ancestors.iter().rev().take(MAX_ANCESTORS).map(|(prefix, _)| *prefix).collect(),
        time: turn.start,
        modified: reader.place.modified,
        length: spans::TICK.saturating_mul(calls as u32 + 2),
    };
    let Some(link) = reader.links.link(exchange) else { return reader.ignore("request_that_was_sent_again", 1) };

    let mut thread = Thread {
        run: key_name(link.trace, arena),
        trace: link.trace,
        start: Some(link.start),
        is_continued: link.parent.is_some(),
        system_prompt: lists::system_prompt(body, arena),
        tools: lists::tools(body, arena),
        ..Thread::default()
    };
    ancestors.reverse();
    let known = link.parent.and_then(|(back, key)| Some((ancestors.get(back)?.1.clone(), key)));
    let news = known.as_ref().map_or(0, |(row, _)| row.end);
    if let Some((row, key)) = known {
        messages::add_response(&said[row.clone()], Turn { key, is_known: true, ..Turn::default() }, &mut thread);
        if row.is_empty() {
            // The provider keeps the history, so the results are all that shows of the calls.
            let replies = said.iter().flat_map(|said| &said.message.replies);
            let calls = replies.map(|reply| Request { call_id: reply.call_id, ..Request::default() }).collect_vec();
            thread.add_output(0, Value::Absent, &calls);
        }
    }
    add_history(&said, news, turn.model, &mut thread, reader);
    if !answer.is_empty() || turn.error.is_some() {
        let is_whole = previous.is_none() && !body.get("conversation").is_set();
        turn.input = fields::list(said.iter().filter(|_| is_whole).map(|said| said.value), arena);
        turn.tools = thread.tools;
        messages::add_response(&answer, turn, &mut thread);
    }
    spans::write(&thread, reader);
}

/// Adds the messages from `news` on. They hold turns only where the log lacks the requests that these answered.
fn add_history<'a>(
    said: &[Said<'a>],
    news: usize,
    model: Option<&'a str>,
    thread: &mut Thread<'a>,
    reader: &Reader<'a, '_>,
) {
    let known = thread.turns.len();
    thread.system_prompt = thread.system_prompt.or(messages::leading_prompt(said, reader.arena));
    messages::add_turns(&said[news..], model, thread, reader);
    for turn in &mut thread.turns[known..] {
        let call = turn.calls.first().and_then(|call| call.id).filter(|id| fields::is_unique(id));
        turn.key = call.map_or(turn.key ^ (news as u128) << 32, |call| reader.key(&[Value::Text(call)]));
        turn.input = if news == 0 { turn.input } else { &[] };
    }
}

/// The response's turn, and its messages.
fn response<'a>(pair: Pair<'a>, arena: &'a Bump) -> (Turn<'a>, Vec<Said<'a>>) {
    let Pair { record, body: request, response: envelope } = pair;
    let body = envelope.first_of(&["body", "body_raw"]).parsed(arena).or(envelope);
    let Response { body, messages: answer, id, finish_reason, usage, error, .. } = Response::read(body, arena);
    let error = error.or(response::error(record.get("error"), arena)).unwrap_or_default();
    let status = envelope.first_of(&["status_code", "status"]).number().filter(|status| *status >= 400.0);
    let kind = error.kind.or_else(|| fields::name(Value::Int(status? as i64), arena));
    let sent = fields::time(record.get("request").get("timestamp"));
    let logged = [record.get("timestamp"), body.first_of(&["created", "created_at", "createTime"])];
    let turn = Turn {
        start: sent.or_else(|| logged.into_iter().find_map(fields::time)),
        end: sent.and(fields::time(envelope.get("timestamp"))),
        model: request.first_of(&["model", "modelId"]).or(body.first_of(&["model", "modelVersion"])).text(),
        response_id: id,
        finish_reason,
        usage,
        error: kind.or(error.message).filter(|_| answer.is_empty()).map(|_| Error { kind, ..error }),
        ..Turn::default()
    };
    (turn, answer)
}

/// Each response in a history with where it lies, and the hash of the whole history.
///
/// Clients shorten old results, move cache marks and put the time in the system prompt, so none of those is hashed.
fn prefixes(said: &[Said], previous: Option<&str>, arena: &Bump) -> (Vec<(Prefix, std::ops::Range<usize>)>, Prefix) {
    let mut responses = Vec::from_iter(previous.map(|id| (hash(id), 0..0)));
    let (mut prefix, mut place) = (hash(previous), 0);
    for row in messages::rows(said) {
        if row[0].by_model {
            prefix = after_response(prefix, row, arena);
            responses.extend(previous.is_none().then_some((prefix, place..place + row.len())));
        } else if row[0].message.speaker != Speaker::System && row[0].message.replies.is_empty() {
            prefix = hash((prefix, words_hash(row)));
        }
        place += row.len();
    }
    (responses, prefix)
}

/// A unique call id tells a response by itself, also after the history before it has been summarised.
fn after_response(before: Prefix, response: &[Said], arena: &Bump) -> Prefix {
    let mut requests = response.iter().flat_map(|said| &said.message.requests).peekable();
    match messages::unique_call(response) {
        Some(call) => hash(call),
        None if requests.peek().is_none() => hash((before, words_hash(response))),
        None => {
            requests.fold(before, |before, call| hash((before, call.tool, content_hash(call.arguments.parsed(arena)))))
        }
    }
}
