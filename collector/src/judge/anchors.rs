//! What ties a record to its run.
//!
//! A *lone* span is a model's or a tool's that has no span around it. A record has one anchor, so the lone spans of a run
//! must all name the same. A model's span finds it in its own content: it is the conversation, or else the first call
//! since the user's last message. A tool's span has only its own call's id, and takes the anchor of its request.

use callgauge_model::{Anchor, AnchorKind, Redacted, Role, Source, Time, TraceId};
use foldhash::HashMap;
use itertools::Itertools;

use super::context::{Judge, Observed};
use crate::observation::Observation;

impl<'a> Judge<'_, 'a> {
    /// The anchor that a record's own attributes give, without a look at any other record.
    pub(super) fn anchor(&mut self, at: &Observed<'_, 'a>) -> Anchor {
        let seen = &at.observation;
        let named = |kind, id: Option<Redacted>| id.is_some().then_some(Anchor { kind, id });
        let conversation = at.sender.origin.conversation_gap.and(seen.conversation);
        let conversation = conversation.or(seen.session.filter(|_| seen.session_is_run));
        let is_traced_alone = !at.identity.untraced && seen.session.is_none();
        let leads_its_trace =
            matches!(seen.role, Role::Agent | Role::Model) && (at.record.source == Source::Span || is_traced_alone);
        named(AnchorKind::Run, self.names.id(seen.run_id))
            .or_else(|| named(AnchorKind::Conversation, self.names.inferred_id(conversation)))
            .or_else(|| leads_its_trace.then_some(Anchor { kind: AnchorKind::Trace, id: None }))
            .or_else(|| named(AnchorKind::Session, self.names.inferred_id(seen.session)))
            .unwrap_or_default()
    }

    /// The anchors of one request's lone spans, keyed by each span's position in the request.
    pub(super) fn lone_anchors(&mut self, observed: &[Observed<'_, 'a>]) -> HashMap<usize, Anchor> {
        let lone = observed.iter().enumerate().filter(|(_, at)| is_lone(at));
        let lone = lone.sorted_by_key(|(_, at)| at.identity.start).collect_vec();
        if lone.is_empty() {
            return HashMap::default();
        }
        let (traces, roots) = (traces_by_id(observed), Roots::of(observed));
        lone.into_iter().filter_map(|(place, at)| Some((place, self.lone_anchor(at, &traces, &roots)?))).collect()
    }

    fn lone_anchor(
        &mut self,
        at: &Observed<'_, 'a>,
        traces: &HashMap<&str, Option<TraceId>>,
        roots: &Roots,
    ) -> Option<Anchor> {
        let (seen, links, service) = (&at.observation, &self.collector.links, at.sender.service_key);
        let own = Some(self.anchor(at)).filter(|own| own.kind >= AnchorKind::Trace)?;
        let session = |id| Anchor { kind: AnchorKind::Session, id: Some(id) };
        let answered = || seen.replies.iter().filter(|reply| !reply.stale).filter_map(|reply| reply.call_id);
        let executed = seen.execution.and_then(|execution| execution.call_id);
        let first_id = seen.first_call_id.or_else(|| own_ids(seen).next()).filter(|id| is_distinctive(id));

        let in_a_trace = own_ids(seen).chain(answered()).find_map(|id| traces.get(id).copied().flatten());
        let in_a_trace = in_a_trace.or_else(|| roots.around(at));
        let anchor = (in_a_trace.map(|trace| Anchor { kind: AnchorKind::Trace, id: Some(trace.into()) }))
            .or_else(|| links.anchor_of(service, executed?))
            .or_else(|| Some(own).filter(|own| own.kind == AnchorKind::Session))
            .or_else(|| self.names.inferred_id(seen.conversation).map(session))
            .or_else(|| answered().find_map(|id| links.anchor_of(service, id)))
            .or_else(|| first_id.map(|id| session(self.collector.privacy.hashed(id))))?;
        let asked = || seen.requests.iter().filter_map(|request| request.call_id);
        if asked().all(is_distinctive) {
            asked().for_each(|id| links.remember(service, id, anchor.clone()));
        }
        Some(anchor)
    }
}

/// The agents' root spans that name a conversation, sorted by that and then by their start.
struct Roots<'a>(Vec<(&'a str, Time, Time, TraceId)>);

impl<'a> Roots<'a> {
    fn of(observed: &[Observed<'_, 'a>]) -> Self {
        let roots = observed.iter().filter(|at| at.observation.role == Role::Agent && at.record.source == Source::Span);
        let roots = roots.filter(|at| at.identity.parent_span_id.is_none()).filter_map(|at| {
            Some((at.observation.conversation?, at.identity.start, at.identity.end, at.identity.trace_id))
        });
        Self(roots.sorted_by_key(|&(conversation, start, ..)| (conversation, start)).collect())
    }

    /// The trace of the run that was going on in a span's conversation when the span started.
    fn around(&self, lone: &Observed) -> Option<TraceId> {
        let (own, time) = (lone.observation.conversation?, lone.identity.start);
        let earlier = self.0.partition_point(|&(conversation, start, ..)| (conversation, start) <= (own, time));
        let &(conversation, _, end, trace) = self.0[..earlier].last()?;
        (conversation == own && time <= end).then_some(trace)
    }
}

/// A model span that holds its own loop is itself the span around its run.
fn is_lone(Observed { record, observation: seen, identity, .. }: &Observed) -> bool {
    record.source == Source::Span
        && identity.parent_span_id.is_none()
        && matches!(seen.role, Role::Model | Role::Tool)
        && seen.requests.iter().all(|request| request.reply.is_none() || request.by_provider)
}

/// The ids of a record's calls, and then that of its response.
fn own_ids<'o, 'a>(seen: &'o Observation<'a>) -> impl Iterator<Item = &'a str> + 'o {
    let calls = seen.requests.iter().map(|request| request.call_id).chain(seen.execution.map(|it| it.call_id));
    calls.chain(seen.model.as_ref().map(|turn| turn.response_id)).flatten()
}

/// Maps the id of each call and response to its trace, where a span lies around it. An id that is in several traces
/// maps to `None`.
fn traces_by_id<'a>(observed: &[Observed<'_, 'a>]) -> HashMap<&'a str, Option<TraceId>> {
    let mut traces = HashMap::default();
    for at in observed.iter().filter(|at| at.record.source == Source::Span && at.identity.parent_span_id.is_some()) {
        for id in own_ids(&at.observation).filter(|id| is_distinctive(id)) {
            let trace = Some(at.identity.trace_id);
            traces
                .entry(id)
                .and_modify(|known: &mut Option<_>| *known = trace.filter(|_| *known == trace))
                .or_insert(trace);
        }
    }
    traces
}

/// Whether an id is unlikely to turn up in another run. Some models count calls from 0, as in `call_0`, and Ollama has
/// only a thousand ids for its responses.
fn is_distinctive(id: &str) -> bool {
    let stem = id.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let number = &id[stem.len()..];
    let is_first_index = number == "0" && !stem.ends_with(char::is_alphanumeric);
    // A stand-in such as `c` or `call` has no counter, and is too short to be random.
    let is_stand_in = id.len() <= 4 && id.bytes().all(|byte| byte.is_ascii_alphabetic());
    !(is_first_index || is_stand_in || (matches!(stem, "" | "chatcmpl-") && number.len() <= 3))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_id_that_other_runs_are_unlikely_to_have_joins_lone_spans() {
        assert!(["c1", "call_17", "call_XkQpLmZt"].into_iter().all(super::is_distinctive));
        assert!(!["c", "call", "call_0", "7", "chatcmpl-42"].into_iter().any(super::is_distinctive));
    }
}
