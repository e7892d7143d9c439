//! What a record says, in the same terms whichever dialect it was written in. This still holds content.

use callgauge_model::{BodyState, Decision, FaultKind, Role};

use crate::value::{Entries, Value};

#[derive(Debug, Default)]
pub struct Observation<'a> {
    pub role: Role,
    /// The dialect's name, which is empty for a record that no dialect knows.
    pub dialect: &'static str,
    /// The span's or the event's name.
    pub name: &'a str,
    pub run_id: Option<&'a str>,
    /// A session or prompt id, which ties together telemetry that has no agent or model span.
    pub session: Option<&'a str>,
    /// The session is the run, also where its records lie in traces that have agent or model spans.
    pub session_is_run: bool,
    pub conversation: Option<&'a str>,
    pub task_id: Option<&'a str>,
    pub agent: Option<&'a str>,
    /// Tells one of a run's agents from the others, where no span around its records does.
    pub agent_id: Option<&'a str>,
    pub node: Option<&'a str>,
    pub user: Option<&'a str>,
    pub success: Option<bool>,
    pub fault_injected: bool,
    pub fault_kind: Option<FaultKind>,
    pub fault_tool_ran: bool,
    /// How long the work took that a log record reports.
    pub duration_ms: Option<f64>,
    pub error: ErrorSignals<'a>,
    pub model: Option<ModelTurn<'a>>,
    /// The tools offered: a list, or JSON text of one. An item is a name, or a definition in any provider's shape,
    /// or JSON text of one.
    pub offered: Value<'a>,
    /// The tools that are this framework's way to end a run.
    pub ending_tools: Vec<&'a str>,
    /// The agent brings tools of its own, which the user's catalogue need not list.
    pub has_built_in_tools: bool,
    pub requests: Vec<Request<'a>>,
    pub execution: Option<Execution<'a>>,
    /// The newest replies in a model's input. Older ones came with earlier turns.
    pub replies: Vec<Reply<'a>>,
    /// The id of the first call since the user's last message. Only a span with no parent has it.
    pub first_call_id: Option<&'a str>,
    /// All that the model had read when it made `requests`. It is `None` where that was not recorded whole.
    pub context: Option<Context<'a>>,
    pub policy: Option<Policy<'a>>,
    pub evaluations: Vec<Evaluation<'a>>,
    /// The attributes that no dialect reads, known bodies aside.
    pub attributes: Entries<'a>,
    /// The record looks like agent telemetry, and could not be understood.
    pub unreadable: bool,
}

/// Whatever a record says about its own failure.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct ErrorSignals<'a> {
    /// The status, or a flag of the dialect's, says that it failed.
    pub flagged: bool,
    /// `error.type`, or the like.
    pub error_type: Option<&'a str>,
    /// A JSON-RPC or HTTP status code.
    pub code: Option<&'a str>,
    pub exception_type: Option<&'a str>,
    pub exception_message: Option<&'a str>,
    pub stacktrace: Option<&'a str>,
    /// The status message, or an error attribute.
    pub message: Option<&'a str>,
}

impl ErrorSignals<'_> {
    /// Whether there is any sign of a failure, or of control flow raised as one.
    pub fn any(&self) -> bool {
        self.flagged || self.error_type.or(self.exception_type).or(self.exception_message).is_some()
    }
}

#[derive(Debug, Default)]
pub struct ModelTurn<'a> {
    pub model: Option<&'a str>,
    pub system_prompt: Value<'a>,
    pub prompt_name: Option<&'a str>,
    pub prompt_version: Option<&'a str>,
    pub tool_choice: Option<&'a str>,
    pub finish_reason: Option<&'a str>,
    pub answered: Option<bool>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost: Option<f64>,
    pub input: BodyState,
    pub output: BodyState,
    pub response_id: Option<&'a str>,
}

/// A call as the model asked for it. Here and below, arguments and results are out of the dialect's envelope but not
/// yet parsed. Each is a structured value, or text that may be JSON (perhaps encoded twice), a Python repr, cut short,
/// or a marker such as `[REDACTED]`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    pub call_id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub arguments: Value<'a>,
    /// The framework could not parse the call, whether or not it recorded the text.
    pub malformed: bool,
    /// How many responses came before this call's own, where one output holds a whole loop.
    pub round: u32,
    /// The model's provider runs the tool.
    pub by_provider: bool,
    /// The reply, where it lies in the same output.
    pub reply: Option<Reply<'a>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Execution<'a> {
    pub call_id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub arguments: Value<'a>,
    /// The dialect records arguments in a way that loses something, so they can be hashed but not checked.
    pub arguments_lossy: bool,
    pub result: Value<'a>,
    /// The result's size, where the record gives only that.
    pub result_bytes: Option<u32>,
    /// The record states an exit code of 0, or says in another way that the call succeeded.
    pub succeeded: bool,
    /// The record does not say how the call ended.
    pub unfinished: bool,
    /// Another call made this one.
    pub nested: bool,
    pub server: Option<&'a str>,
    pub server_version: Option<&'a str>,
    pub description: Option<&'a str>,
    /// The tool's input schema, or its whole definition, or JSON text of either. It may turn out to be argument values.
    pub schema: Value<'a>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reply<'a> {
    pub call_id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub result: Value<'a>,
    /// The message carries an error flag.
    pub flagged: bool,
    /// The request's arguments as the history repeats them, unless the model's own output is known to have the same.
    pub arguments: Value<'a>,
    /// The model has answered this reply before.
    pub stale: bool,
}

/// Pieces of a model's input. A piece of text may be a message as JSON, with its escapes.
#[derive(Debug, Default)]
pub struct Context<'a> {
    /// What the system and the user said.
    pub prompts: &'a [Value<'a>],
    /// What tools returned, the newest first.
    pub results: &'a [Value<'a>],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy<'a> {
    pub decision: Decision,
    pub by_human: Option<bool>,
    pub wait_ms: Option<f64>,
    pub call_id: Option<&'a str>,
    pub tool: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Evaluation<'a> {
    pub name: &'a str,
    pub score: Option<f64>,
    pub label: Option<&'a str>,
    pub response_id: Option<&'a str>,
    pub source: Option<&'a str>,
}
