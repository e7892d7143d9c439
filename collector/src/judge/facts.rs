//! Turns an observation into its row of evidence.

use callgauge_model::{
    Anchor, Attribute, Basis, BodyState, Evaluation, Evidence, Execution, Facts, ModelTurn, Policy, Redacted, Reply,
    Request, Role, SpanId, Time,
};

use super::arguments::Sent;
use super::body;
use super::context::{Called, Judge, Observed};
use super::identity::sampling_weight;
use super::names::MAX_ATTRIBUTES;
use super::provenance::Reader;
use crate::observation;
use crate::privacy::identifies_a_person;

/// The keys under which a user's further ids are stored as hashes, so that the user can be forgotten by any of them.
const FURTHER_USER_IDS: [&str; 6] = ["user.2.id", "user.3.id", "user.4.id", "user.5.id", "user.6.id", "user.7.id"];

impl<'a> Judge<'_, 'a> {
    pub fn evidence(&mut self, at: &Observed<'_, 'a>, anchor: Anchor, arrival: Time) -> Evidence {
        let Observed { record, observation: seen, identity, .. } = at;
        let mut reader = Reader::new(seen.context.as_ref());
        let executed = seen.execution.as_ref().map(|execution| (execution, self.called(execution.tool, at)));
        let has_broken_parent = ![0, size_of::<SpanId>()].contains(&record.parent_span_id.len());
        let lost = seen.attributes.len().saturating_sub(MAX_ATTRIBUTES) + usize::from(has_broken_parent);
        let mut facts = Facts {
            role: seen.role,
            dialect: Redacted::literal(seen.dialect),
            span_kind: record.span_kind,
            conversation: self.names.inferred_id(seen.conversation),
            agent: seen.agent.and_then(|name| self.names.agent(name, at.is_from_span_name(name))),
            node: seen.node.and_then(|name| self.names.agent(name, at.is_from_span_name(name))),
            agent_id: self.names.hashed(seen.agent_id),
            ending_tools: seen.ending_tools.iter().filter_map(|tool| self.called(Some(tool), at).kept).collect(),
            task_id: self.names.id(seen.task_id),
            run_id_hash: self.names.hashed(seen.run_id.map(str::trim).filter(|id| anchor.id.as_deref() == Some(*id))),
            principal: at.users.first().map(|user| self.collector.privacy.user(user)),
            success: seen.success,
            model: seen.model.as_ref().map(|turn| Box::new(self.model_turn(turn))),
            offered: at.own.listed.as_ref().map(|list| list.hash),
            requests: seen.requests.iter().map(|request| self.request(request, at, &mut reader)).collect(),
            execution: executed.as_ref().map(|(execution, tool)| Box::new(self.execution(execution, tool, at))),
            replies: seen.replies.iter().map(|reply| self.reply(reply, at)).collect(),
            policy: seen.policy.as_ref().map(|policy| Box::new(self.policy(policy, at))),
            evaluations: seen.evaluations.iter().map(|evaluation| self.evaluation(evaluation)).collect(),
            attributes: self.names.attributes(seen.attributes.iter()),
            sampling_weight: sampling_weight(record.trace_state),
            dropped: record.dropped.saturating_add(lost as u32),
            fault_injected: seen.fault_injected,
            fault_kind: seen.fault_kind,
            fault_tool_ran: seen.fault_tool_ran,
            untraced: identity.untraced,
            unreadable: seen.unreadable,
            ..Facts::default()
        };
        self.add_further_user_ids(at, &mut facts.attributes);
        if seen.error.any() {
            facts.failure = self.error(&seen.error, &executed.map(|(_, tool)| tool).unwrap_or_default());
            facts.paused = facts.failure.is_none();
        }
        Evidence {
            trace_id: identity.trace_id,
            span_id: identity.span_id,
            parent_span_id: identity.parent_span_id,
            source: record.source,
            name: self.names.span_name(seen.name, subject(&facts)),
            start: identity.start,
            end: identity.end,
            arrival,
            status: record.status,
            anchor,
            origin: at.sender.origin.clone(),
            facts,
        }
    }

    fn add_further_user_ids(&self, at: &Observed, attributes: &mut Vec<Attribute>) {
        let mut keys = FURTHER_USER_IDS.into_iter();
        for user in at.users.iter().skip(1) {
            let hash = Some(self.collector.privacy.user(user));
            let mut stored = attributes.iter().chain(&at.sender.origin.attributes);
            if !stored.any(|attribute| attribute.hash == hash && identifies_a_person(&attribute.key)) {
                attributes.extend(keys.next().map(|key| Attribute { key: Redacted::literal(key), value: None, hash }));
            }
        }
    }

    fn request(&mut self, request: &observation::Request<'a>, at: &Observed, reader: &mut Reader) -> Request {
        let tool = self.called(request.tool, at);
        let sent = if request.malformed { Sent::Malformed } else { Sent::ByModel };
        let arguments = self.arguments(request.arguments, sent, &tool, reader);
        let reply = request.reply.map(|reply| Box::new(self.returned(reply.result, reply.flagged, &tool)));
        let observation::Request { round, by_provider, .. } = *request;
        Request { call_id: self.names.hashed(request.call_id), tool: tool.kept, arguments, round, by_provider, reply }
    }

    fn execution(&mut self, execution: &observation::Execution<'a>, tool: &Called<'a>, at: &Observed) -> Execution {
        // A bare description beside a full definition would only be a second, poorer version of it.
        let described = (execution.description.is_some() && tool.known.versions.is_empty())
            .then(|| self.lists.carried(execution, false, at.sender, at.identity.seen, self.arena));
        let sent = if execution.arguments_lossy { Sent::Lossy } else { Sent::ToTool };
        // Where a span fails and gives no reason, its result is the reason.
        let error = &at.observation.error;
        let is_unexplained = error.flagged
            && execution.result.is_set()
            && [error.message, error.exception_type, error.exception_message].into_iter().flatten().all(str::is_empty);
        let mut result = self.returned(execution.result, is_unexplained, tool);
        if let Some(bytes) = execution.result_bytes.filter(|_| result.hash.is_none()) {
            (result.state, result.bytes) = (BodyState::Withheld, bytes);
        }
        if execution.succeeded || execution.unfinished {
            result.failure.take_if(|failure| failure.basis != Basis::UserRule);
        }
        Execution {
            call_id: self.names.hashed(execution.call_id),
            tool: tool.kept.clone(),
            arguments: self.arguments(execution.arguments, sent, tool, &mut Reader::new(None)),
            result,
            succeeded: execution.succeeded,
            unfinished: execution.unfinished,
            nested: execution.nested,
            server: self.names.name(execution.server),
            server_version: self.names.name(execution.server_version),
            definition: at.own.carried.as_ref().or(described.flatten().as_ref()).map(|list| list.hash),
        }
    }

    fn reply(&mut self, reply: &observation::Reply<'a>, at: &Observed) -> Reply {
        let tool = self.called(reply.tool, at);
        let repeated = Some(reply.arguments).filter(|arguments| arguments.is_set());
        let arguments = repeated.map(|it| Box::new(self.arguments(it, Sent::ByModel, &tool, &mut Reader::new(None))));
        let result = self.returned(reply.result, reply.flagged, &tool);
        Reply { call_id: self.names.hashed(reply.call_id), tool: tool.kept, result, arguments, stale: reply.stale }
    }

    fn model_turn(&mut self, turn: &observation::ModelTurn<'a>) -> ModelTurn {
        let prompt = Some(turn.system_prompt).filter(|prompt| prompt.is_set() && !body::is_withheld(*prompt));
        ModelTurn {
            model: self.names.name(turn.model),
            prompt_hash: prompt.map(|prompt| self.names.prompt(prompt)),
            prompt_name: self.names.name(turn.prompt_name),
            prompt_version: self.names.name(turn.prompt_version),
            tool_choice: self.names.name(turn.tool_choice),
            finish_reason: self.names.name(turn.finish_reason),
            answered: turn.answered,
            input_tokens: turn.input_tokens,
            output_tokens: turn.output_tokens,
            cost: turn.cost,
            input: turn.input,
            output: turn.output,
            response_id: self.names.hashed(turn.response_id),
        }
    }

    fn policy(&mut self, policy: &observation::Policy<'a>, at: &Observed) -> Policy {
        Policy {
            decision: policy.decision,
            by_human: policy.by_human,
            wait_ms: policy.wait_ms.map(|millis| millis as u32),
            call_id: self.names.hashed(policy.call_id),
            tool: self.called(policy.tool, at).kept,
        }
    }

    fn evaluation(&mut self, evaluation: &observation::Evaluation<'a>) -> Evaluation {
        let evaluators = &self.collector.evaluators;
        Evaluation {
            name: self.names.name(Some(evaluators.name(evaluation.name))).unwrap_or_default(),
            score: evaluation.score,
            passed: evaluators.passed(evaluation),
            response_id: self.names.hashed(evaluation.response_id),
            source: self.names.name(evaluation.source),
        }
    }
}

/// The stored name that a span's own name is likely to repeat.
fn subject(facts: &Facts) -> Option<&Redacted> {
    match facts.role {
        Role::Tool => facts.execution.as_ref()?.tool.as_ref(),
        Role::Model => facts.model.as_ref()?.model.as_ref(),
        Role::Agent => facts.agent.as_ref(),
        _ => facts.node.as_ref().or(facts.agent.as_ref()),
    }
}
