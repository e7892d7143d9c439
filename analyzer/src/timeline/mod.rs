//! One run, call by call, as plain data. `callgauge show`, the HTTP API and the web page all show this.
//!
//! It is assembled from the run's own evidence, which the store's index finds, so no table is scanned.

mod find;
mod links;
mod nesting;

use std::collections::BTreeMap;
use std::fmt;

use callgauge_model::Time;
use chrono::SecondsFormat;
pub use find::nearest_id;
pub(crate) use links::{TracedCall, first_to_read, traced_calls};
pub use links::{check_trace_url, trace_link};
pub use nesting::SubAgent;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Engine, Result};
use callgauge_derive::assemble::{Call, Outcome, Rejection, Run};
use callgauge_derive::ending::End;
use callgauge_derive::tables::name;
use callgauge_derive::tokens::{Spent, Tokens};

/// Fields that `runs` has too mean the same here.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Timeline {
    pub run_id: String,
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    pub trace_id: Option<String>,
    /// In the store of `trace_url`, the trace of its first unrecovered failure, else of its first failure, else its own.
    pub url: Option<String>,
    /// When the run started, in RFC 3339.
    pub time: String,
    pub duration_ms: Option<f64>,
    pub environment: Option<String>,
    pub service: Option<String>,
    pub version: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub conversation_id: Option<String>,
    pub task_id: Option<String>,
    pub principal: Option<String>,
    pub open: bool,
    pub has_gaps: bool,
    pub completed: Option<bool>,
    pub ending: &'static str,
    pub ending_template: Option<String>,
    pub success: Option<bool>,
    pub wrong_tools: Vec<String>,
    pub missed_tools: Vec<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// As the telemetry gives it, else by `[prices]`.
    pub cost: Option<f64>,
    /// By turn, and within a turn as the model asked for them.
    pub calls: Vec<Step>,
}

/// One call. Fields that `calls` has too mean the same here.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Step {
    pub seq: u32,
    pub turn: u32,
    /// In RFC 3339.
    pub time: String,
    /// From the start of the run.
    pub offset_ms: Option<f64>,
    pub duration_ms: Option<f64>,
    pub agent: Option<String>,
    /// The sub-agents that it lies within, the outermost first. It is empty for a call of the run's own agent.
    pub sub_agents: Vec<SubAgent>,
    pub model: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub action: Option<String>,
    /// The names of the top-level parameters that were sent.
    pub parameters: Vec<String>,
    pub kept_values: BTreeMap<String, String>,
    pub arguments_hash: Option<String>,
    pub executed: bool,
    pub outcome: &'static str,
    pub no_data: Option<bool>,
    pub result_tokens: Option<u64>,
    pub later_turns: u64,
    pub wasted_tokens: Option<u64>,
    pub tokens_estimated: bool,
    pub validity: &'static str,
    pub rejections: Vec<Fault>,
    pub error_class: Option<&'static str>,
    pub recoverability: Option<&'static str>,
    pub error_type: Option<String>,
    pub error_template: Option<String>,
    pub first_failure: bool,
    pub reaction: Option<&'static str>,
    pub recovered: Option<bool>,
    /// On a failed call, the `seq` at which its next attempt starts.
    pub next_attempt: Option<u32>,
    pub fault_injected: bool,
    pub tier: Option<&'static str>,
    pub tier_basis: Option<&'static str>,
    pub principal: Option<String>,
    pub policy_decision: Option<&'static str>,
    pub policy_by_human: Option<bool>,
    pub trace_id: Option<String>,
    pub span_id: String,
    /// The call's trace in the store of `trace_url`.
    pub url: Option<String>,
}

/// One thing wrong with a call's arguments, as in `rejections`.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Fault {
    pub layer: &'static str,
    pub parameter: Option<String>,
    pub rule: &'static str,
    pub expected: Option<String>,
    pub got: Option<&'static str>,
}

impl Timeline {
    /// `id` is a run's id, the id of one of its traces, the start of either, or its task's or conversation's id.
    ///
    /// One that fits several runs is [`Error::Ambiguous`](crate::Error::Ambiguous). Any other is
    /// [`Error::NotFound`](crate::Error::NotFound), which names the nearest id.
    pub async fn of(engine: &Engine, id: &str, trace_url: Option<&str>, now: Time) -> Result<Self> {
        find::run(engine, id.trim(), now, |run, team| Self::new(run, team, engine, trace_url)).await
    }

    fn new(run: &Run<'_>, team: Option<&str>, engine: &Engine, trace_url: Option<&str>) -> Self {
        let trace_id = text((!run.head.facts.untraced).then_some(run.head.trace_id));
        let names = |tools: &[&str]| tools.iter().map(|&tool| tool.to_owned()).collect();
        let (end, tokens) = (End::of(run), Tokens::of(run));
        let sub_agents = nesting::sub_agents(run);
        let step = |call: &Call<'_>| Step {
            sub_agents: sub_agents.get(&call.scope).cloned().unwrap_or_default(),
            ..Step::new(call, run, &tokens, engine, trace_url)
        };
        let calls: Vec<Step> = run.calls.iter().map(step).collect();
        let to_read = first_to_read(&calls, |call| (call.failed() && call.url.is_some(), call.recovered));
        Self {
            run_id: run.id.to_string(),
            team: team.map(str::to_owned),
            url: to_read.map_or_else(|| trace_link(trace_url, trace_id.as_deref()), |call| call.url.clone()),
            trace_id,
            time: instant(run.start),
            duration_ms: run.start.millis_until(run.end),
            environment: text(run.origin.environment.as_ref()),
            service: text(run.origin.service.as_ref()),
            version: text(run.origin.version.as_ref()),
            agent: text(run.agent),
            model: text(run.model),
            conversation_id: text(run.conversation),
            task_id: text(run.task_id),
            principal: text(run.principal),
            open: run.open_until.is_some(),
            has_gaps: run.has_gaps,
            completed: run.completed,
            ending: name(end.ending),
            ending_template: text(end.template()),
            success: run.success,
            wrong_tools: names(run.selection.as_ref().map_or(&[], |selection| &selection.wrong)),
            missed_tools: names(run.selection.as_ref().map_or(&[], |selection| &selection.missed)),
            input_tokens: run.input_tokens,
            output_tokens: run.output_tokens,
            cost: run.cost.or_else(|| priced(run, engine)),
            calls,
        }
    }
}

impl Step {
    /// The decision and who made it, such as `denied by a person`.
    pub fn policy(&self) -> String {
        let by = self.policy_by_human.map_or("", |human| if human { " by a person" } else { " automatically" });
        format!("{}{by}", self.policy_decision.unwrap_or_default())
    }

    pub fn failed(&self) -> bool {
        self.outcome == name(Outcome::Error)
    }

    fn new(call: &Call<'_>, run: &Run<'_>, tokens: &Tokens, engine: &Engine, trace_url: Option<&str>) -> Self {
        let trace_id = text((!call.record.facts.untraced).then_some(call.record.trace_id));
        let annotations = call.definition.map(|definition| definition.annotations.clone()).unwrap_or_default();
        let tier = call.tool.and_then(|tool| engine.tier(tool, &annotations));
        let parameters = call.arguments.iter().flat_map(|arguments| &arguments.parameters);
        Self {
            seq: call.seq,
            turn: call.turn,
            time: instant(call.start),
            offset_ms: run.start.millis_until(call.start),
            duration_ms: call.duration_ms,
            agent: text(call.agent),
            sub_agents: Vec::new(),
            model: text(call.model),
            server: text(call.server),
            tool: text(call.tool),
            action: text(call.arguments.and_then(|arguments| arguments.action.as_ref())),
            parameters: parameters.map(|parameter| parameter.name.to_string()).collect(),
            kept_values: call.kept_values().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            arguments_hash: text(call.arguments.and_then(|arguments| arguments.hash)),
            executed: call.executed,
            outcome: name(call.outcome),
            no_data: call.has_no_data(),
            result_tokens: call.returned().map(|_| tokens.of_call(call).result),
            later_turns: tokens.of_call(call).later_turns,
            wasted_tokens: tokens.wasted_by(call).map(Spent::total),
            tokens_estimated: tokens.are_estimated(call),
            validity: name(call.validity),
            rejections: call.rejections.iter().map(Fault::new).collect(),
            error_class: call.error_class.map(name),
            recoverability: call.error_class.map(|class| name(class.recoverability())),
            error_type: text(call.failure.and_then(|failure| failure.kind.as_ref())),
            error_template: text(call.failure.and_then(|failure| failure.template.as_ref())),
            first_failure: call.first_failure,
            reaction: call.reaction.map(name),
            recovered: call.recovered,
            next_attempt: call.next_attempt.map(|place| run.calls[place].seq),
            fault_injected: call.fault_injected,
            tier: tier.map(|(tier, _)| name(tier)),
            tier_basis: tier.map(|(_, basis)| name(basis)),
            principal: text(call.principal),
            policy_decision: call.policy.map(|policy| name(policy.decision)),
            policy_by_human: call.policy.and_then(|policy| policy.by_human),
            url: trace_link(trace_url, trace_id.as_deref()),
            trace_id,
            span_id: call.record.span_id.to_string(),
        }
    }
}

impl Fault {
    fn new(&Rejection { layer, parameter, rule, expected, got }: &Rejection<'_>) -> Self {
        let (parameter, expected) = (text(parameter), text(expected));
        Self { layer: name(layer), parameter, rule: name(rule), expected, got: got.map(name) }
    }
}

/// `amount: type, expected number, got string`.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.parameter.as_deref().unwrap_or("arguments"), self.rule)?;
        self.expected.iter().try_for_each(|expected| write!(f, ", expected {expected}"))?;
        self.got.iter().try_for_each(|got| write!(f, ", got {got}"))
    }
}

/// `None` unless each response that has counts has a price.
fn priced(run: &Run<'_>, engine: &Engine) -> Option<f64> {
    let counted =
        run.responses.iter().filter_map(|turn| Some((turn.model, turn.facts.input_tokens?, turn.facts.output_tokens?)));
    let costs = counted.map(|(model, input, output)| engine.prices().of(model, input, output));
    costs.reduce(|sum, cost| Some(sum? + cost?))?
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn instant(time: Time) -> String {
    time.utc().to_rfc3339_opts(SecondsFormat::Millis, true)
}
