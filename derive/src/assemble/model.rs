//! Runs and calls as the assembler gives them. They borrow from their evidence.

use callgauge_model::{
    Arguments, Definition, ErrorClass, Evidence, Failure, FaultKind, Hash, JsonType, Label, ModelTurn, Origin, Policy,
    Returned, Rule, Time, Toolset,
};
use compact_str::CompactString;
use strum::{IntoStaticStr, VariantArray};

/// One attempt at one task.
#[derive(Debug)]
pub struct Run<'a> {
    pub id: CompactString,
    /// Every span and log record, sorted by start time.
    pub evidence: Vec<&'a Evidence>,
    /// The record that stands for the run: its first root span, else its first agent, model or tool record.
    pub head: &'a Evidence,
    /// The service that ran the agent. An MCP server's own spans do not decide it.
    pub origin: &'a Origin,
    pub start: Time,
    pub end: Time,
    pub agent: Option<&'a str>,
    /// The model of the first turn.
    pub model: Option<&'a str>,
    pub prompt_hash: Option<Hash>,
    pub conversation: Option<&'a str>,
    pub task_id: Option<&'a str>,
    pub principal: Option<Hash>,
    /// The time at which an open run closes if nothing more arrives.
    pub open_until: Option<Time>,
    /// Whether the root span ended without an error; `None` without a root.
    pub completed: Option<bool>,
    /// The verdict of a label, an attribute or an evaluation.
    pub success: Option<bool>,
    /// The run's own label, with what it leaves out taken from its task's.
    pub label: Option<Label>,
    pub selection: Option<Selection<'a>>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost: Option<f64>,
    /// Every response of a model, with or without calls, in order.
    pub responses: Vec<Response<'a>>,
    /// The calls, in the order of `seq`.
    pub calls: Vec<Call<'a>>,
    /// A span names a parent that is missing, or the SDK dropped attributes or events.
    pub has_gaps: bool,
    /// How many runs this one stands for. It is above 1 where traces are sampled.
    pub sampling_weight: f32,
}

impl Run<'_> {
    /// Whether a test injected a fault into any call. How such a run ends says nothing of production.
    pub fn has_injected_fault(&self) -> bool {
        self.calls.iter().any(|call| call.fault_injected)
    }
}

#[derive(Debug)]
pub struct Response<'a> {
    pub record: &'a Evidence,
    pub scope: usize,
    /// What its span and its log records say, together.
    pub facts: ModelTurn,
    pub model: Option<&'a str>,
    pub offered: Option<&'a Toolset>,
    pub made_calls: bool,
}

/// The tools called against the tools expected, over distinct names.
#[derive(Debug, Default)]
pub struct Selection<'a> {
    pub right: u32,
    /// How many choices of tool were made: `right + max(wrong, missed)`, or the number of evaluations.
    pub decisions: u32,
    pub expected: u32,
    pub wrong: Vec<&'a str>,
    pub missed: Vec<&'a str>,
}

/// One attempt by the model to use a tool, whether or not anything was executed.
#[derive(Debug)]
pub struct Call<'a> {
    /// The call's number in its run, from 1.
    pub seq: u32,
    pub turn: u32,
    /// The number of the call's agent. It is 0 for the run's own, and each sub-agent has another.
    pub scope: usize,
    /// Its place in [`Run::responses`].
    pub response: Option<usize>,
    /// The outermost tool span, else the record of the request or of the decision.
    pub record: &'a Evidence,
    pub executed: bool,
    pub start: Time,
    pub duration_ms: Option<f64>,
    pub tool: Option<&'a str>,
    pub agent: Option<&'a str>,
    pub model: Option<&'a str>,
    pub prompt_hash: Option<Hash>,
    pub server: Option<&'a str>,
    pub server_version: Option<&'a str>,
    pub principal: Option<Hash>,
    /// The fullest copy of the arguments, which is usually the one that the model wrote.
    pub arguments: Option<&'a Arguments>,
    /// What the tool span recorded.
    pub result: Option<&'a Returned>,
    /// What the model was told.
    pub reply: Option<&'a Returned>,
    /// The most telling of its failures, on a failed call.
    pub failure: Option<&'a Failure>,
    pub definition: Option<&'a Definition>,
    /// Whether the tool was offered in this turn, where that is known.
    pub offered: Option<bool>,
    pub policy: Option<&'a Policy>,
    pub fault_injected: bool,
    pub fault_kind: Option<FaultKind>,
    /// The tool ran before the fault was put in the place of its result.
    pub fault_tool_ran: bool,
    pub outcome: Outcome,
    pub error_class: Option<ErrorClass>,
    pub validity: Validity,
    pub validity_basis: Option<ValidityBasis>,
    pub rejections: Vec<Rejection<'a>>,
    pub first_failure: bool,
    /// What the model did next. Every failed call has one.
    pub reaction: Option<Reaction>,
    /// Whether the next attempt fixed it. Only a first failure that counts has this.
    pub recovered: Option<bool>,
    /// Whether the tool succeeded in any later turn; set where `recovered` is.
    pub eventually_recovered: Option<bool>,
    /// On a failed call, the place in [`Run::calls`] of the first call of its next attempt.
    pub next_attempt: Option<usize>,
}

impl<'a> Call<'a> {
    /// What came back: the reply where its body was recorded, else the tool's own result.
    pub fn returned(&self) -> Option<&'a Returned> {
        self.reply.filter(|reply| reply.hash.is_some()).or(self.result)
    }

    /// Whether a success holds nothing. `None` on any other call, and where the result was not recorded.
    pub fn has_no_data(&self) -> Option<bool> {
        let returned = self.returned().filter(|returned| self.outcome.is_success() && returned.hash.is_some())?;
        Some(returned.no_data || self.outcome == Outcome::Empty)
    }

    /// The parameters whose values the setting `keep_parameters` kept, with those values.
    pub fn kept_values(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let parameters = self.arguments.into_iter().flat_map(|arguments| &arguments.parameters);
        parameters.filter_map(|parameter| Some((parameter.name.as_str(), parameter.value.as_deref()?)))
    }

    pub fn kept_value(&self, parameter: Option<&str>) -> Option<&'a str> {
        self.kept_values().find(|(name, _)| Some(*name) == parameter).map(|(_, value)| value)
    }

    pub fn failed(&self) -> bool {
        self.outcome == Outcome::Error
    }
}

/// One thing wrong with a call's arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rejection<'a> {
    pub layer: Layer,
    pub parameter: Option<&'a str>,
    pub rule: Rule,
    pub expected: Option<&'a str>,
    pub got: Option<JsonType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Ok,
    Empty,
    Partial,
    Error,
    Paused,
    Unknown,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Ok | Self::Empty | Self::Partial)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Validity {
    Valid,
    Invalid,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ValidityBasis {
    Schema,
    Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Reaction {
    RetriedSame,
    RetriedChanged,
    Retried,
    Switched,
    GaveUp,
    Aborted,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Layer {
    Schema,
    Tool,
    Business,
}
