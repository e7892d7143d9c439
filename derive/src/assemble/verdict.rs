//! The outcome, validity and rejections of each call, judged alone.

use callgauge_model::{
    Arguments, Basis, BodyState, Catalog, Completeness, Decision, Definition, ErrorClass, Evidence, Facts, Failure,
    Hash, Returned, Rule, SchemaCheck, Status, Violation,
};
use itertools::Itertools;

use super::executions::Executed;
use super::matching::Draft;
use super::responses::Turn;
use super::tree::Tree;
use super::{Call, Layer, Outcome, Rejection, Validity, ValidityBasis};

pub fn judge<'a>(tree: &Tree<'a>, turns: &[Turn<'a>], drafts: &[Draft<'a>], catalog: &'a Catalog) -> Vec<Call<'a>> {
    let mut turn = 0;
    let calls = drafts.iter().enumerate().map(|(at, draft)| {
        turn += u32::from(at == 0 || drafts[at - 1].batch != draft.batch);
        let mut call = describe(tree, turns, draft, at as u32 + 1, turn);
        let mut case = Case { tree, drafts, draft, catalog, failures: Vec::new(), violations: None };
        case.violations = case.check(&mut call, turns);
        case.decide_outcome(&mut call, turns);
        case.decide_validity(&mut call);
        call
    });
    calls.collect()
}

/// What is known of a call before it is judged.
fn describe<'a>(tree: &Tree<'a>, turns: &[Turn<'a>], draft: &Draft<'a>, seq: u32, turn: u32) -> Call<'a> {
    let (asked, executed) = (&tree.nodes[draft.node], draft.executed.as_ref());
    let node = executed.map_or(asked, |executed| &tree.nodes[executed.node]);
    let response = draft.turn.map(|turn| &turns[turn].response);
    let parts = || executed.into_iter().flat_map(Executed::parts);
    let has_body = |arguments: &&Arguments| !matches!(arguments.state, BodyState::Absent | BodyState::Withheld);
    let ran = executed.is_some_and(Executed::ran);
    Call {
        seq,
        turn,
        scope: asked.owner.map_or(0, |owner| owner + 1),
        response: draft.turn,
        record: node.record,
        executed: ran,
        start: if executed.is_some() { node.record.start } else { node.record.end.max(node.record.start) },
        duration_ms: node.record.start.millis_until(node.record.end).filter(|_| ran),
        tool: draft.tool.or(executed.and_then(|executed| executed.tool)),
        agent: if draft.request.is_some() { asked.agent.or(node.agent) } else { node.agent.or(asked.agent) },
        model: response.and_then(|response| response.model),
        prompt_hash: response.and_then(|response| response.facts.prompt_hash),
        server: parts().find_map(|part| part.server.as_deref()),
        server_version: parts().find_map(|part| part.server_version.as_deref()),
        principal: node.principal,
        arguments: all_arguments(draft).find(has_body),
        result: parts().map(|part| &part.result).find(|result| result.state != BodyState::Absent),
        reply: draft.reply.map(|reply| &reply.result),
        failure: None,
        definition: None,
        offered: response.and_then(|response| response.offered).or(node.offered).zip(draft.tool).and_then(
            |(toolset, tool)| Some(toolset.offer_of(tool).is_some()).filter(|offered| *offered || !toolset.incomplete),
        ),
        policy: executed.and_then(|executed| executed.policy),
        fault_injected: node.fault_injected
            || executed.is_some_and(|all| all.records().any(|part| part.facts.fault_injected)),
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

/// Each copy of a call's arguments, the nearest to what the model wrote first.
fn all_arguments<'a>(draft: &Draft<'a>) -> impl Iterator<Item = &'a Arguments> {
    let executed = draft.executed.iter().flat_map(Executed::parts).map(|part| &part.arguments);
    draft
        .request
        .map(|request| &request.arguments)
        .into_iter()
        .chain(executed)
        .chain(draft.reply.and_then(|reply| reply.arguments.as_deref()))
}

struct Case<'t, 'a> {
    tree: &'t Tree<'a>,
    drafts: &'t [Draft<'a>],
    draft: &'t Draft<'a>,
    catalog: &'a Catalog,
    failures: Vec<&'a Failure>,
    /// `None` where no check was possible.
    violations: Option<&'a [Violation]>,
}

impl<'a> Case<'_, 'a> {
    fn definition(&self, hash: Option<Hash>) -> Option<&'a Definition> {
        self.catalog.definitions.get(&hash?)
    }

    /// A verdict counts only if it came from the schema that this run offered.
    fn check(&self, call: &mut Call<'a>, turns: &[Turn<'a>]) -> Option<&'a [Violation]> {
        let tool = call.tool?;
        let in_turn = call.response.and_then(|turn| turns[turn].response.offered);
        let on_span = self.draft.executed.iter().flat_map(Executed::parts).map(|part| part.definition);
        let offered = in_turn.map(|toolset| toolset.offer_of(tool).flatten()).into_iter().chain(on_span);
        let elsewhere = self.tree.toolsets.iter().map(|toolset| toolset.offer_of(tool).flatten());
        let own = offered
            .chain(elsewhere)
            .filter_map(|hash| self.definition(hash))
            .find_or_first(|own| own.schema_hash.is_some());
        call.definition = own;

        // Another copy's verdict says nothing of arguments that the model left unparsable.
        call.arguments.filter(|arguments| arguments.state != BodyState::Unparsable)?;
        let schema = |check: &SchemaCheck| self.catalog.schema_of(check.definition);
        let check = match own.and_then(|own| own.schema_hash) {
            Some(own) => {
                all_arguments(self.draft).flat_map(|copy| &copy.checks).find(|check| schema(check) == Some(own))?
            }
            None => {
                let checks = &all_arguments(self.draft).find(|copy| !copy.checks.is_empty())?.checks;
                checks.iter().map(|check| check.violations.is_empty()).all_equal_value().ok()?;
                call.definition = self.definition(Some(checks[0].definition));
                &checks[0]
            }
        };
        Some(&check.violations)
    }

    fn decide_outcome(&mut self, call: &mut Call<'a>, turns: &[Turn<'a>]) {
        let executed = self.draft.executed.as_ref();
        let (mut failed, mut paused) = (false, false);
        if let Some(executed) = executed {
            // Of the spans inside, only the last try of this same tool decides. The others may still explain.
            let same_tool = |record: &&Evidence| {
                record
                    .facts
                    .execution
                    .as_ref()
                    .is_some_and(|part| part.tool.is_none() || part.tool.as_deref() == executed.tool)
            };
            let last_try = executed.inner.iter().copied().rfind(same_tool);
            for record in [executed.record].into_iter().chain(last_try) {
                failed |= failures_of(record).next().is_some();
                paused |= record.facts.paused || record.facts.execution.as_ref().is_some_and(|part| part.result.paused);
            }
            self.failures.extend(executed.records().flat_map(failures_of));
        }
        let told = call.reply.filter(|reply| reply.state != BodyState::Absent || reply.failure.is_some());
        self.failures.extend(told.and_then(|reply| reply.failure.as_deref()));
        failed |= told.is_some_and(|reply| reply.failure.is_some());
        paused |= told.is_some_and(|reply| reply.paused);

        let decision = call.policy.map(|policy| policy.decision);
        if !call.executed && told.is_none() {
            if let Some(around) = self.cut_short_by(call, turns).filter(|_| call.reply.is_none()) {
                self.failures.extend(around.failure.as_deref());
                paused |= around.paused;
            }
            paused |= decision == Some(Decision::Pending);
            failed |= !self.failures.is_empty();
        }
        // Where no tool has a span, a reply may come from a call that ran all the same.
        if !call.executed && (told.is_none() || self.tree.has_executions) {
            failed |= self.was_not_offered(call)
                || call.arguments.is_some_and(|arguments| arguments.state == BodyState::Unparsable);
        }
        failed |= !call.executed && told.is_some() && self.was_turned_away(call);
        // A refusal that was only logged, with the tool run all the same, is for the advice to find.
        let was_refused =
            decision == Some(Decision::Denied) && (failed || call.result.is_none_or(|result| result.hash.is_none()));
        call.executed |= decision == Some(Decision::Denied) && !was_refused;

        call.outcome = if paused && !was_refused {
            Outcome::Paused
        } else if failed || was_refused {
            call.failure = self.most_telling_failure();
            call.error_class = Some(if was_refused { ErrorClass::PolicyViolation } else { self.class(call) });
            Outcome::Error
        } else if call.executed || told.is_some() {
            success(call.returned(), call.result)
        } else {
            Outcome::Unknown
        };
    }

    /// The span whose end explains why a request has no span and no reply: the step that it was the last turn of, or
    /// else the span around its model span, if that one's error is about such a call.
    fn cut_short_by(&self, call: &Call, turns: &[Turn<'a>]) -> Option<&'a Facts> {
        let turn = call.response?;
        let asked = &self.tree.nodes[turns[turn].node];
        let ended_here = |at: Option<usize>| {
            let around = &self.tree.nodes[at?];
            (around.holds.responses <= 1 || turn + 1 == turns.len()).then_some(&around.record.facts)
        };
        let blames_the_call = |around: &&Facts| match around.failure.as_ref().map(|failure| failure.class) {
            Some(ErrorClass::InvalidArguments) => self.violations.is_none() || self.breaks_schema(),
            Some(ErrorClass::UnknownTool) => call.offered != Some(true),
            _ => false,
        };
        ended_here(asked.step).or_else(|| ended_here(asked.parent).filter(blames_the_call))
    }

    /// The first of the best. An outer layer may report only that it gave up, so one that the schema confirms wins.
    fn most_telling_failure(&self) -> Option<&'a Failure> {
        self.failures.iter().copied().rev().max_by_key(|failure| {
            let is_confirmed = failure.class == ErrorClass::InvalidArguments && self.breaks_schema();
            let class = (failure.class.names_a_cause(), failure.class != ErrorClass::Other);
            (failure.basis == Basis::UserRule, is_confirmed, class, failure.basis, failure.template.is_some())
        })
    }

    fn breaks_schema(&self) -> bool {
        self.violations.is_some_and(|violations| !violations.is_empty())
    }

    /// For a call with a reply and no span, in whatever words. Some tools never have a span, and may be lenient.
    fn was_turned_away(&self, call: &Call) -> bool {
        let lacks_a_parameter = self.violations.unwrap_or_default().iter().any(|fault| fault.rule == Rule::Required);
        let has_spans = || self.drafts.iter().any(|other| other.executed.is_some() && other.tool == call.tool);
        self.tree.has_executions && self.breaks_schema() && (lacks_a_parameter || has_spans())
    }

    fn was_not_offered(&self, call: &Call) -> bool {
        let Some(tool) = call.tool else { return false };
        let offered_elsewhere = || self.tree.toolsets.iter().any(|toolset| toolset.offer_of(tool).is_some());
        (call.offered == Some(false) || all_arguments(self.draft).any(|copy| copy.uncatalogued)) && !offered_elsewhere()
    }

    fn class(&self, call: &Call) -> ErrorClass {
        let (class, basis) =
            call.failure.map_or((ErrorClass::Other, Basis::Nothing), |failure| (failure.class, failure.basis));
        // A message about a limit reads like a business rule, also where the schema states that limit.
        let is_vague = !class.names_a_cause()
            || (class == ErrorClass::BusinessRule && basis == Basis::Wording && self.is_out_of_range());
        // A tool that is handed malformed text as a value answers as it would to any wrong value.
        let may_be_malformed = is_vague || matches!(class, ErrorClass::NotFound | ErrorClass::BusinessRule);
        let blames_arguments =
            || (is_vague && self.breaks_schema()) || (may_be_malformed && self.is_malformed(call, Some(class)));
        if basis != Basis::UserRule && class != ErrorClass::PolicyViolation && self.was_not_offered(call) {
            ErrorClass::UnknownTool
        } else if basis != Basis::UserRule && blames_arguments() {
            ErrorClass::InvalidArguments
        } else {
            class
        }
    }

    fn is_out_of_range(&self) -> bool {
        self.violations
            .unwrap_or_default()
            .iter()
            .any(|violation| matches!(violation.rule, Rule::Range | Rule::Length | Rule::Enum))
    }

    /// Whether unparsable arguments are the model's doing, and not an exporter's cut. `class` is `None` on a success.
    fn is_malformed(&self, call: &Call, class: Option<ErrorClass>) -> bool {
        if call.arguments.is_none_or(|arguments| arguments.state != BodyState::Unparsable) {
            return false;
        }
        let by_model = self.draft.request.is_some_and(|request| request.arguments.state == BodyState::Unparsable);
        let names_a_parameter = || {
            self.failures
                .iter()
                .flat_map(|failure| &failure.faults)
                .any(|fault| fault.parameter.is_some() && fault.rule != Rule::MalformedJson)
        };
        let was_repaired =
            || all_arguments(self.draft).skip(1).any(|copy| !copy.checks.is_empty() || !copy.parameters.is_empty());
        match class {
            Some(ErrorClass::InvalidArguments | ErrorClass::Other) => by_model || !names_a_parameter(),
            Some(ErrorClass::Internal | ErrorClass::NotFound | ErrorClass::BusinessRule) => by_model,
            Some(_) if !call.executed => by_model,
            _ => by_model && was_repaired(),
        }
    }

    fn decide_validity(&self, call: &mut Call<'a>) {
        if call.error_class == Some(ErrorClass::UnknownTool) {
            return;
        }
        let rejection = |layer| {
            move |fault: &'a Violation| Rejection {
                layer,
                parameter: fault.parameter.as_deref(),
                rule: fault.rule,
                expected: fault.expected.as_deref(),
                got: fault.got,
            }
        };
        let unnamed = |layer, rule| Rejection { layer, parameter: None, rule, expected: None, got: None };
        let named = self
            .failures
            .iter()
            .filter(|failure| Some(failure.class) == call.error_class)
            .map(|failure| &failure.faults[..])
            .find(|faults| !faults.is_empty());

        if self.is_malformed(call, call.error_class) {
            call.rejections.push(unnamed(Layer::Schema, Rule::MalformedJson));
        }
        call.rejections.extend(self.violations.unwrap_or_default().iter().map(rejection(Layer::Schema)));
        (call.validity, call.validity_basis) = if !call.rejections.is_empty() {
            (Validity::Invalid, Some(ValidityBasis::Schema))
        } else if call.error_class == Some(ErrorClass::InvalidArguments) {
            call.rejections.extend(named.unwrap_or_default().iter().map(rejection(Layer::Tool)));
            call.rejections.extend(named.is_none().then(|| unnamed(Layer::Tool, Rule::Other)));
            (Validity::Invalid, Some(ValidityBasis::Outcome))
        } else if self.violations.is_some() {
            (Validity::Valid, Some(ValidityBasis::Schema))
        } else if call.outcome.is_success()
            || matches!(call.error_class, Some(ErrorClass::BusinessRule | ErrorClass::NotFound))
        {
            (Validity::Valid, Some(ValidityBasis::Outcome))
        } else {
            (Validity::Unknown, None)
        };
        if call.error_class == Some(ErrorClass::BusinessRule) {
            let parameter = named.and_then(|faults| faults[0].parameter.as_deref());
            call.rejections.push(Rejection { parameter, ..unnamed(Layer::Business, Rule::BusinessRule) });
        }
    }
}

fn failures_of(record: &Evidence) -> impl Iterator<Item = &Failure> {
    let result = record.facts.execution.as_ref().map(|part| &part.result);
    let returned_data = result.is_some_and(|result| {
        result.hash.is_some() && result.failure.is_none() && result.completeness != Completeness::Empty
    });
    // A tool that records an exception, says OK and returns data has handled it.
    let own = record.facts.failure.as_deref().filter(|_| !(record.status == Status::Ok && returned_data));
    own.into_iter().chain(result.and_then(|result| result.failure.as_deref()))
}

fn success(returned: Option<&Returned>, result: Option<&Returned>) -> Outcome {
    let is_partial = |body: &Returned| matches!(body.completeness, Completeness::Partial | Completeness::Stale);
    if returned.is_some_and(|body| body.completeness == Completeness::Empty) {
        Outcome::Empty
    } else if returned.into_iter().chain(result).any(is_partial) {
        Outcome::Partial
    } else {
        Outcome::Ok
    }
}
