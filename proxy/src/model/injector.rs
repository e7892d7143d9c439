//! Puts faults into the results that a request carries. The agent keeps the real result in its history, so the fault is
//! put in again in each later request.
//!
//! It follows conversations by itself, since it must not wait for the reader.

use std::sync::Arc;

use bumpalo::Bump;
use callgauge_collector::schema::tool_names;
use callgauge_collector::transcripts::{Said, hash};
use callgauge_collector::value::Value;
use callgauge_model::{Annotations, ErrorClass, FaultKind};
use foldhash::HashMap;

use super::answer::Answer;
use super::conversations::{Conversations, Place, RunName};
use super::exchange::{Exchange, Injected};
use super::gist::{Id, Kind};
use super::json;
use super::recent::Recent;
use super::request::{Request, Sequels};
use super::results::{ToolResult, results_in};
use crate::faults::{Faults, RunFaults};

pub struct Injector {
    faults: Arc<Faults>,
    sequels: Sequels,
    conversations: Conversations,
    runs: Recent<RunName, Run>,
    /// The tool of each call in a response, by its conversation and its id. A request that leaves its history with the
    /// provider does not say.
    tools: Recent<(u64, u64), String>,
}

#[derive(Default)]
struct Run {
    drawn: RunFaults,
    /// The results that have a fault, by their identity.
    hits: HashMap<u64, FaultKind>,
}

impl Injector {
    pub fn new(faults: Arc<Faults>) -> Self {
        let (sequels, conversations, runs, tools) = Default::default();
        Self { faults, sequels, conversations, runs, tools }
    }

    /// Gives the request's place, and its new body if that has any fault. New faults are added to the exchange.
    pub fn inject(&mut self, body: &str, exchange: &mut Exchange) -> Option<(Place, Option<String>)> {
        let arena = &Bump::new();
        let request = Request::read(body, &mut self.sequels, arena)?;
        let place = self.conversations.place(&request, &exchange.labels, exchange.start);
        self.conversations.take(&place);
        let offered = tool_names(request.tools(), arena);
        self.faults.offered(&offered);

        let (number, run) = (place.conversation.number, self.runs.entry(place.conversation.run.clone()));
        let newest =
            request.messages.iter().rposition(|message| message.gist.kind == Kind::Model).map_or(0, |at| at + 1);
        let asking = request.messages[..newest].iter().rev().take_while(|message| message.gist.kind == Kind::Model);
        let asking = asking.map(|message| Said::read(Value::Text(message.text).parsed(arena), arena).message.requests);
        let asked: HashMap<_, _> = asking.flatten().filter_map(|call| call.call_id.zip(call.tool)).collect();

        let (mut rewritten, mut copied, mut earlier) = (String::new(), 0, HashMap::default());
        let messages = request.messages.iter().enumerate().filter(|(_, message)| message.gist.kind == Kind::Results);
        for (at, result) in
            messages.flat_map(|(at, it)| results_in(it.text, arena).into_iter().map(move |result| (at, result)))
        {
            let identity = identity(&result, number, &mut earlier);
            let known = run.hits.get(&identity).copied();
            let of_call =
                |id| asked.get(id).copied().or_else(|| self.tools.get(&(number, hash(id))).map(String::as_str));
            let tool = result.call_id().and_then(of_call).or(result.tool()).filter(|_| at >= newest && known.is_none());
            // A call of a tool that does not exist has not run.
            let exists = |tool: &&str| offered.is_empty() || offered.contains(tool);
            let draw = |tool| draw(&self.faults, &mut run.drawn, tool, &result);
            let drawn = tool.filter(exists).and_then(draw);
            let Some(kind) = known.or(drawn) else { continue };
            let (holder, text) = result.with_fault(kind);
            if let Some(tool) = tool {
                run.hits.insert(identity, kind);
                exchange.injected.push(Injected {
                    kind,
                    tool: tool.into(),
                    call_id: result.call_id().map(Into::into),
                    text,
                });
            }
            let replaced = json::place_in(body, result.holder);
            rewritten.extend([&body[copied..replaced.start], &holder]);
            copied = replaced.end;
        }
        Some((place, (copied > 0).then(|| rewritten + &body[copied..])))
    }

    /// Takes note of what came of the request at `place`.
    pub fn answered(&mut self, place: &Place, exchange: &Exchange) {
        let arena = &Bump::new();
        let answer = Answer::read(&exchange.outcome, exchange.response(arena), arena);
        self.conversations.add(place, &answer, exchange.end, arena);
        let messages = answer.response().filter(|response| response.has_items).into_iter().flat_map(|it| &it.messages);
        for (id, tool) in
            messages.flat_map(|said| &said.message.requests).filter_map(|call| call.call_id.zip(call.tool))
        {
            *self.tools.entry((place.conversation.number, hash(id))) = tool.into();
        }
    }
}

/// The fault for a new result. A rejected call has not run, so the fault waits for the next. Any other real failure
/// stays under a fault that stands for a success.
fn draw(faults: &Faults, run: &mut RunFaults, tool: &str, result: &ToolResult) -> Option<FaultKind> {
    let failure = result.failure(tool);
    if matches!(failure, Some(ErrorClass::InvalidArguments | ErrorClass::UnknownTool)) {
        return None;
    }
    let kind = faults.draw(run, tool, &Annotations::default(), true)?.kind;
    let needs_a_success = kind == FaultKind::LostReply || kind.error_class().is_none();
    (failure.is_none() || !needs_a_success).then_some(kind)
}

/// What a result is known by in each request that holds it. `earlier` counts the like results before it.
fn identity(result: &ToolResult, conversation: u64, earlier: &mut HashMap<u64, u32>) -> u64 {
    let likeness = match result.call_id().map(Id::new) {
        Some(id) if id.is_unique => return id.hash,
        Some(id) => id.hash,
        None => hash((result.tool(), result.text())),
    };
    hash((conversation, likeness, *earlier.entry(likeness).and_modify(|count| *count += 1).or_default()))
}
