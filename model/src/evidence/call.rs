//! The three kinds of evidence that a call is assembled from, and what was found in their bodies.

use crate::record::records;
use crate::{
    Basis, BodyState, Completeness, Decision, ErrorClass, Hash, JsonType, Provenance, Redacted, Rule, StopReason,
};

records! {
    /// A call as the model asked for it.
    Request {
        0 call_id: Option<Hash>,
        /// The tool's name, or `None` for a malformed call whose name was lost.
        1 tool: Option<Redacted>,
        2 arguments: Arguments,
        /// How many responses came before this call's own, where one output holds a whole loop.
        3 round: u32,
        /// The model's provider runs the tool, such as a web search.
        4 by_provider: bool,
        /// The reply, where it lies in the same output as the request.
        5 reply: Option<Box<Returned>>,
    }

    /// A call as it was run. Its exception is the record's own failure.
    Execution {
        0 call_id: Option<Hash>,
        1 tool: Option<Redacted>,
        2 arguments: Arguments,
        3 result: Returned,
        /// The MCP server.
        4 server: Option<Redacted>,
        5 server_version: Option<Redacted>,
        /// The [`Definition`](crate::Definition) that the tool span itself carried.
        6 definition: Option<Hash>,
        /// The record states an exit code of 0 or another success, so nothing in its result is a failure.
        7 succeeded: bool,
        /// Another call made this one, such as a script that the model wrote.
        8 nested: bool,
        /// The record does not say how the call ended, as when its program still runs.
        9 unfinished: bool,
    }

    /// What the model was told.
    Reply {
        0 call_id: Option<Hash>,
        1 tool: Option<Redacted>,
        2 result: Returned,
        /// The request as the history repeats it, kept unless the model's own output is known to say the same.
        3 arguments: Option<Box<Arguments>>,
        /// The model has answered this reply before: it is history, and not what this turn reacts to.
        4 stale: bool,
    }

    Arguments {
        0 state: BodyState,
        /// The hash of the canonical JSON without the idempotency key, or of the text itself if that does not parse.
        1 hash: Option<Hash>,
        2 bytes: u32,
        3 idempotency_key: Option<Hash>,
        /// The value that selects the tool's action, where the schema lists it.
        4 action: Option<Redacted>,
        5 parameters: Vec<Parameter>,
        /// A verdict for each definition that the run may have offered, the likeliest first.
        6 checks: Vec<SchemaCheck>,
        7 implausible: Vec<Implausible>,
        /// The user supplied a catalogue of tools, and it lacks this one.
        8 uncatalogued: bool,
    }

    /// A top-level parameter.
    Parameter {
        0 name: Redacted,
        1 kind: JsonType,
        2 hash: Hash,
        /// The value in clear, if the user opted this parameter in.
        3 value: Option<Redacted>,
        /// Set for ids and e-mail addresses, and for a name or an address that the model altered.
        4 provenance: Provenance,
    }

    SchemaCheck {
        /// The [`Definition`](crate::Definition) that gave this verdict.
        0 definition: Hash,
        1 violations: Vec<Violation>,
    }

    Violation {
        /// A path such as `flights[].date`.
        0 parameter: Option<Redacted>,
        1 rule: Rule,
        2 expected: Option<Redacted>,
        3 got: Option<JsonType>,
    }

    /// A plausibility rule of the user's that a value broke.
    Implausible {
        0 rule: Redacted,
        1 parameter: Option<Redacted>,
    }

    /// A tool's result, or a reply to the model.
    Returned {
        0 state: BodyState,
        1 hash: Option<Hash>,
        2 bytes: u32,
        3 completeness: Completeness,
        /// The result reports a failure.
        4 failure: Option<Box<Failure>>,
        /// The result asks for approval or for more input.
        5 paused: bool,
        /// How the result breaks the tool's output schema.
        6 violations: Vec<Violation>,
        7 implausible: Vec<Implausible>,
        /// The kinds of credential in it.
        8 secrets: Vec<Redacted>,
        /// It holds text that reads as instructions to the model.
        9 instructions: bool,
        /// The result is a success with nothing in it, such as a search with no hits.
        10 no_data: bool,
        /// The result says that it was cut.
        11 truncated: bool,
        /// The result says how to get more.
        12 paged: bool,
    }

    Failure {
        0 class: ErrorClass,
        1 basis: Basis,
        /// The name of the rule that decided the class.
        2 rule: Redacted,
        /// The exception's or error's type.
        3 kind: Option<Redacted>,
        4 code: Option<Redacted>,
        5 template: Option<Redacted>,
        /// The faults in the arguments that the message names.
        6 faults: Vec<Violation>,
        7 retryable: Option<bool>,
        8 retry_after_ms: Option<u32>,
        9 names_cause: bool,
        10 names_remedy: bool,
        /// The kinds of credential in the message.
        11 secrets: Vec<Redacted>,
        /// Set on a record that is no tool call.
        12 stop: StopReason,
    }

    /// A decision on whether a call may run. It may come on the tool span, or on a record of its own.
    Policy {
        0 decision: Decision,
        1 by_human: Option<bool>,
        2 wait_ms: Option<u32>,
        3 call_id: Option<Hash>,
        4 tool: Option<Redacted>,
    }
}

impl Arguments {
    /// Whether they are an object with at least one parameter.
    pub fn is_whole(&self) -> bool {
        !self.parameters.is_empty()
    }

    /// Whether they were recorded as empty text or as `{}`, which may be in quotes.
    pub fn is_blank(&self) -> bool {
        self.state == BodyState::Present && self.parameters.is_empty() && self.bytes <= 4
    }
}
