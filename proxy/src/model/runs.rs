//! The runs in which an agent is at work, and the root spans that end them.
//!
//! An instrumented agent starts a span for each prompt, and ends it with its answer. The proxy does the same, and calls
//! that time an *invocation*. A conversation that goes on after an answer has several, all in one run.

use std::time::Duration;

use callgauge_collector::value::Value;
use callgauge_model::{SpanId, Time, TraceId};
use foldhash::{HashMap, HashSet};

use super::answer::Answer;
use super::conversations::{Conversation, RETRY_TIME, RunName};
use super::exchange::{Exchange, Trial};
use crate::recorder::{Span, Spans, new_span_id, new_trace_id};

/// How long an agent may take over its tools before it counts as gone.
const IDLE_TIME: Duration = Duration::from_mins(30);
/// Beyond this many invocations at once, the longest idle are ended.
const MOST_OPEN: usize = 10_000;

pub struct Invocation {
    trace: TraceId,
    root: SpanId,
    start: Time,
    end: Time,
    task: Option<String>,
    /// Only the end of the trial ends it.
    is_trial: bool,
    has_main: bool,
    /// The conversations that wait for results or for a retry.
    under_way: HashSet<u64>,
    /// The type and the message of the error of the last request that spoke for the run.
    failure: Option<(String, String)>,
}

impl Invocation {
    fn new(run: &RunName, start: Time, is_trial: bool) -> Self {
        let trace = if let RunName::Trace(trace) = run { *trace } else { new_trace_id() };
        let (task, under_way, failure) = Default::default();
        Self { trace, root: new_span_id(), start, end: start, task, is_trial, has_main: false, under_way, failure }
    }

    fn write<'a>(self, run: &RunName, success: Option<bool>, spans: &mut Spans<'a>) {
        let (kind, message) = self.failure.as_ref().map(|(kind, message)| (kind.as_str(), message.as_str())).unzip();
        let Self { trace, root: id, start, end, .. } = self;
        let span =
            Span { trace, id, name: "invoke_agent", start, end, error: spans.text(message).text(), ..Span::default() };
        let attributes = [
            ("gen_ai.operation.name", Value::Text("invoke_agent")),
            ("callgauge.run.id", run_id(run, spans)),
            ("callgauge.task.id", spans.text(self.task.as_deref())),
            ("callgauge.run.success", success.map_or(Value::Absent, Value::Bool)),
            ("error.type", spans.text(kind)),
        ];
        spans.add(span, attributes);
    }
}

pub fn run_id<'a>(run: &RunName, spans: &Spans<'a>) -> Value<'a> {
    spans.text(if let RunName::Id(id) = run { Some(id) } else { None })
}

/// Where the spans of an exchange go.
pub struct Parent {
    pub trace: TraceId,
    pub root: SpanId,
    pub is_main: bool,
}

#[derive(Default)]
pub struct Runs {
    open: HashMap<RunName, Invocation>,
    swept: Time,
}

impl Runs {
    /// Adds an exchange to its run. A new conversation that `may_lead` is the run's own, unless another is still that.
    pub fn add(
        &mut self,
        conversation: &Conversation,
        exchange: &Exchange,
        answer: &Answer,
        may_lead: bool,
        spans: &mut Spans,
    ) -> Parent {
        let (run, trial) = (&conversation.run, exchange.labels.trial.as_ref());
        let start = trial.map_or(exchange.start, |trial| trial.start);
        let open = self.open.entry(run.clone()).or_insert_with(|| Invocation::new(run, start, trial.is_some()));
        (open.start, open.end) = (open.start.min(start), open.end.max(exchange.end));
        open.task = exchange.labels.task.clone().or(open.task.take());
        let is_main = *conversation.is_main.get_or_init(|| conversation.is_alone || (may_lead && !open.has_main));
        open.has_main |= is_main;

        let failure =
            if let Answer::Failed(it) = answer { Some((it.kind.to_owned(), it.message.to_owned())) } else { None };
        let is_under_way = failure.is_some() || answer.awaits_results();
        if is_main || !open.has_main || (open.is_trial && may_lead) {
            open.failure = failure;
        }
        if is_under_way {
            open.under_way.insert(conversation.number);
        } else {
            open.under_way.remove(&conversation.number);
        }
        let parent = Parent { trace: open.trace, root: open.root, is_main };
        let has_ended = !open.is_trial && !is_under_way && (is_main || open.under_way.is_empty());
        if has_ended && let Some(ended) = self.open.remove(run) {
            ended.write(run, None, spans);
        }
        parent
    }

    pub fn end_trial(&mut self, trial: &Trial, end: Time, success: Option<bool>, spans: &mut Spans) {
        let run = RunName::Id(trial.run_id.clone());
        let ended = self.open.remove(&run).unwrap_or_else(|| Invocation::new(&run, trial.start, true));
        Invocation { end: end.max(ended.end), ..ended }.write(&run, success, spans);
    }

    /// Ends the invocations whose agents have gone, or have given up on a failed request.
    pub fn end_idle(&mut self, now: Time, spans: &mut Spans) {
        let is_crowded = self.open.len() > MOST_OPEN;
        if now < self.swept.plus(Duration::from_secs(5)) && !is_crowded {
            return;
        }
        self.swept = now;
        let mut ends = Vec::from_iter(self.open.values().map(|open| open.end).filter(|_| is_crowded));
        let oldest_kept =
            if is_crowded { *ends.select_nth_unstable(self.open.len() - MOST_OPEN / 2).1 } else { Time(0) };
        let is_idle = |open: &Invocation| {
            open.end < oldest_kept || open.end.plus(if open.failure.is_some() { RETRY_TIME } else { IDLE_TIME }) < now
        };
        self.open
            .extract_if(|_, open| !open.is_trial && is_idle(open))
            .for_each(|(run, idle)| idle.write(&run, None, spans));
    }

    pub fn end_all(&mut self, spans: &mut Spans) {
        self.open.drain().for_each(|(run, open)| open.write(&run, None, spans));
    }
}
