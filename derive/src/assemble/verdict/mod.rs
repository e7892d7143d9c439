//! The outcome, validity and rejections of each call, whatever followed it.
//!
//! [`reports`] and [`tools`] find what the evidence shows, and [`table`] decides what that means.

mod reports;
mod table;
mod tools;

use callgauge_model::{
    Arguments, Basis, BodyState, Catalog, Completeness, Decision, ErrorClass, Facts, Returned, Rule, Violation,
};
use foldhash::HashMap;

use self::reports::Reports;
use self::table::{Signs, Verdict};
use self::tools::Tools;
use super::executions::Executed;
use super::model::{Call, Layer, Outcome, Rejection, Validity, ValidityBasis};
use super::parts::Parts;
use super::tree::Tree;
use super::turn::Turn;

struct Judge<'t, 'a> {
    tree: &'t Tree<'a>,
    turns: &'t [Turn<'a>],
    tools: Tools<'t, 'a>,
}

pub fn judge<'a>(tree: &Tree<'a>, turns: &[Turn<'a>], all: &[Parts<'a>], catalog: &'a Catalog) -> Vec<Call<'a>> {
    let judge = Judge { tree, turns, tools: Tools::new(catalog, &tree.toolsets, all) };
    let batches = all.chunk_by(|a, b| a.batch == b.batch).zip(1..);
    let numbered = batches.flat_map(|(batch, turn)| batch.iter().map(move |parts| (parts, turn))).zip(1..);
    let mut calls: Vec<_> = numbered.map(|((parts, turn), seq)| judge.call(parts, seq, turn, false)).collect();
    for at in passing_on_failures(all, &calls) {
        calls[at] = judge.call(&all[at], calls[at].seq, calls[at].turn, true);
    }
    calls
}

/// The places of the calls that only pass on the failure of a call inside them. Such a failure counts once, on the
/// inner call.
fn passing_on_failures(all: &[Parts], calls: &[Call]) -> Vec<usize> {
    let executions = || all.iter().zip(calls).filter_map(|(parts, call)| Some((parts.executed.as_ref()?, call)));
    let mut inner: HashMap<usize, Vec<&Call>> = HashMap::default();
    for (outer, call) in executions().filter_map(|(executed, call)| Some((executed.inside?, call))) {
        inner.entry(outer).or_default().push(call);
    }
    let passes_on = |(executed, outer): &(&Executed, &Call)| {
        let Some(inner) = inner.get(&executed.number) else { return false };
        let ended_in_failure = inner.iter().max_by_key(|call| call.record.end).is_some_and(|call| call.failed());
        let explains = |call: &&Call| call.failed() && (!outer.failed() || call.error_class == outer.error_class);
        ended_in_failure || inner.iter().any(explains)
    };
    executions().filter(passes_on).map(|(_, call)| call.seq as usize - 1).collect()
}

impl<'a> Judge<'_, 'a> {
    fn call(&self, parts: &Parts<'a>, seq: u32, turn: u32, inner_call_failed: bool) -> Call<'a> {
        let mut call = self.describe(parts, seq, turn);
        let is_in_output = parts.request.is_some_and(|request| request.reply.is_some());
        let told = call.reply.filter(|it| is_in_output || it.state != BodyState::Absent || it.failure.is_some());
        let mut reports = Reports::of(parts.executed.as_ref(), told);
        call.arguments = parts.fullest_arguments(reports.may_blame_arguments());
        let in_turn = parts.turn.and_then(|turn| self.turns[turn].response.offered);
        let violations;
        (call.definition, violations) = self.tools.check(parts, call.arguments, in_turn);

        let decision = call.policy.map(|policy| policy.decision);
        let is_unanswered = !call.executed && told.is_none();
        if is_unanswered && let Some(around) = self.cut_short_by(&call, violations) {
            reports.failures.extend(around.failure.as_deref());
            reports.paused |= around.paused;
        }
        let faults = violations.unwrap_or_default();
        let breaks = |rules: &[Rule]| faults.iter().any(|fault| rules.contains(&fault.rule));
        let failure = reports.most_telling(!faults.is_empty());
        let unparsable = call.arguments.is_some_and(|arguments| arguments.state == BodyState::Unparsable);
        let is_partial = |body: &Returned| matches!(body.completeness, Completeness::Partial | Completeness::Stale);
        let mut named_faults = reports.failures.iter().flat_map(|failure| &failure.faults);
        let verdict = table::decide(&Signs {
            ran: call.executed,
            told: told.is_some(),
            has_result: call.result.is_some_and(|result| result.hash.is_some()),
            denied: decision == Some(Decision::Denied),
            paused: reports.paused || (is_unanswered && decision == Some(Decision::Pending)),
            unfinished: parts.executed.iter().flat_map(Executed::parts).any(|part| part.unfinished),
            is_empty: call.returned().is_some_and(|body| body.completeness == Completeness::Empty),
            is_partial: call.returned().into_iter().chain(call.result).any(is_partial),
            reports_failure: reports.failed,
            cut_short: failure.is_some(),
            inner_call_failed,
            reported_class: failure.map_or(ErrorClass::Other, |failure| failure.class),
            classed_by_user: failure.is_some_and(|failure| failure.basis == Basis::UserRule),
            classed_by_wording: failure.is_some_and(|failure| failure.basis == Basis::Wording),
            names_parameter: named_faults.any(|fault| fault.parameter.is_some() && fault.rule != Rule::MalformedJson),
            reports_bad_json: reports.failures.iter().any(|failure| failure.rule.as_str() == "json_syntax"),
            not_offered: self.was_not_offered(parts, &call),
            expects_span: self.tree.has_executions && !parts.by_provider(),
            tool_has_spans: !faults.is_empty() && self.tools.has_executions(call.tool),
            unparsable,
            unparsable_as_written: parts.written().is_some_and(|arguments| arguments.state == BodyState::Unparsable),
            repaired: unparsable && parts.copies().skip(1).any(|copy| !copy.checks.is_empty() || copy.is_whole()),
            schema_checked: violations.is_some(),
            breaks_schema: !faults.is_empty(),
            lacks_parameter: breaks(&[Rule::Required]),
            out_of_range: breaks(&[Rule::Range, Rule::Length, Rule::Enum]),
        });

        call.executed |= decision == Some(Decision::Denied) && !verdict.refused;
        (call.outcome, call.error_class) = (verdict.outcome, verdict.class);
        (call.validity, call.validity_basis) = (verdict.validity, verdict.basis);
        call.failure = failure.filter(|_| call.failed());
        call.rejections = rejections(&verdict, faults, &reports);
        // Where the arguments parsed, the JSON that a tool complains of lies in one of their values.
        if call.arguments.is_some_and(Arguments::is_whole) {
            let malformed = call.rejections.iter_mut().filter(|rejection| rejection.rule == Rule::MalformedJson);
            malformed.for_each(|rejection| rejection.rule = Rule::Format);
        }
        call
    }

    /// What is known of a call before it is judged.
    fn describe(&self, parts: &Parts<'a>, seq: u32, turn: u32) -> Call<'a> {
        let (asked, executed) = (&self.tree.nodes[parts.node], parts.executed.as_ref());
        let node = executed.map_or(asked, |executed| &self.tree.nodes[executed.node]);
        let response = parts.turn.map(|turn| &self.turns[turn].response);
        let executions = || executed.into_iter().flat_map(Executed::parts);
        let results = || executions().map(|part| &part.result).filter(|result| result.state != BodyState::Absent);
        let facts = || executed.into_iter().flat_map(Executed::records).map(|record| &record.facts);
        let ran = executed.is_some_and(Executed::ran);
        // The model's list need not have the provider's own tools, or those that another tool calls.
        let may_be_unlisted = parts.by_provider() || parts.is_nested();
        let offered = response.and_then(|response| response.offered).or(node.offered).zip(parts.tool);
        let offered = offered.and_then(|(toolset, tool)| {
            let is_listed = tools::offer(toolset, tool).is_some();
            (is_listed || !(toolset.incomplete || may_be_unlisted)).then_some(is_listed)
        });
        Call {
            seq,
            turn,
            scope: asked.scope(),
            response: parts.turn,
            record: node.record,
            executed: ran,
            start: if executed.is_some() { node.record.start } else { node.record.end.max(node.record.start) },
            duration_ms: node.record.start.millis_until(node.record.end).filter(|_| ran),
            tool: parts.tool,
            agent: if parts.request.is_some() { asked.agent.or(node.agent) } else { node.agent.or(asked.agent) },
            model: response.and_then(|response| response.model),
            prompt_hash: response.and_then(|response| response.facts.prompt_hash),
            server: executions().find_map(|part| part.server.as_deref()),
            server_version: executions().find_map(|part| part.server_version.as_deref()),
            principal: node.principal,
            arguments: None,
            result: results().find(|result| result.hash.is_some()).or_else(|| results().next()),
            reply: parts.told(),
            failure: None,
            definition: None,
            offered,
            policy: executed.and_then(|executed| executed.policy),
            fault_injected: node.fault_injected || facts().any(|facts| facts.fault_injected),
            fault_kind: facts().find_map(|facts| facts.fault_kind),
            fault_tool_ran: facts().any(|facts| facts.fault_tool_ran),
            outcome: Outcome::Unknown,
            error_class: None,
            validity: Validity::Unknown,
            validity_basis: None,
            rejections: Vec::new(),
            first_failure: false,
            reaction: None,
            recovered: None,
            eventually_recovered: None,
            next_attempt: None,
        }
    }

    /// The span whose end explains why a request has no execution and no reply.
    ///
    /// That is the step of which it was the last turn. Otherwise it is the span around the model's, if that span's error
    /// is about such a call.
    fn cut_short_by(&self, call: &Call, violations: Option<&[Violation]>) -> Option<&'a Facts> {
        let turn = call.response.filter(|_| call.reply.is_none())?;
        let asked = &self.tree.nodes[self.turns[turn].node];
        let ended_here = |at: Option<usize>| {
            let around = &self.tree.nodes[at?];
            (around.holds.responses <= 1 || turn + 1 == self.turns.len()).then_some(&around.record.facts)
        };
        let blames_the_call = |around: &&Facts| match around.failure.as_ref().map(|failure| failure.class) {
            Some(ErrorClass::InvalidArguments) => violations.is_none_or(|faults| !faults.is_empty()),
            Some(ErrorClass::UnknownTool) => call.offered != Some(true),
            _ => false,
        };
        ended_here(asked.step).or_else(|| ended_here(asked.parent).filter(blames_the_call))
    }

    fn was_not_offered(&self, parts: &Parts, call: &Call) -> bool {
        let is_uncatalogued =
            || parts.copies().any(|copy| copy.uncatalogued) && !parts.by_provider() && !parts.is_nested();
        (call.offered == Some(false) || is_uncatalogued())
            && call.tool.is_some_and(|tool| self.tools.offered_anywhere(tool).is_none())
    }
}

/// Lists what is wrong with the arguments: by their schema, else in the tool's own words, and by a business rule.
fn rejections<'a>(verdict: &Verdict, violations: &'a [Violation], reports: &Reports<'a>) -> Vec<Rejection<'a>> {
    let at = |layer| {
        move |fault: &'a Violation| Rejection {
            layer,
            parameter: fault.parameter.as_deref(),
            rule: fault.rule,
            expected: fault.expected.as_deref(),
            got: fault.got,
        }
    };
    let unnamed = |layer, rule| Rejection { layer, parameter: None, rule, expected: None, got: None };
    let of_class = reports.failures.iter().filter(|failure| Some(failure.class) == verdict.class);
    let named = of_class.map(|failure| &failure.faults[..]).find(|faults| !faults.is_empty());

    let mut rejections = Vec::new();
    match (verdict.validity, verdict.basis) {
        (Validity::Invalid, Some(ValidityBasis::Schema)) => {
            rejections.extend(verdict.malformed.then(|| unnamed(Layer::Schema, Rule::MalformedJson)));
            rejections.extend(violations.iter().map(at(Layer::Schema)));
        }
        (Validity::Invalid, _) => match named {
            Some(faults) => rejections.extend(faults.iter().map(at(Layer::Tool))),
            None => rejections.push(unnamed(Layer::Tool, Rule::Other)),
        },
        _ => {}
    }
    if verdict.class == Some(ErrorClass::BusinessRule) {
        let parameter = named.and_then(|faults| faults[0].parameter.as_deref());
        rejections.push(Rejection { parameter, ..unnamed(Layer::Business, Rule::BusinessRule) });
    }
    rejections
}
