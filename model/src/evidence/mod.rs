//! What is kept of one span, log record or label. Nothing here can hold content: see [`Redacted`].

mod call;
mod label;

use std::sync::Arc;

pub use call::*;
use compact_str::CompactString;
pub use label::*;
use serde::Serialize;

use crate::record::{is_default, records};
use crate::{AnchorKind, BodyState, FaultKind, Hash, Redacted, Role, Source, SpanId, Status, Time, TraceId};

/// One row of evidence. Its identity is (`trace_id`, `span_id`).
///
/// A log record reads as a child of the span that it was emitted in, with its fingerprint as `span_id`. One that has
/// no trace gets a trace id made from its fingerprint, and is marked `untraced`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Evidence {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    #[serde(skip_serializing_if = "is_default")]
    pub parent_span_id: Option<SpanId>,
    pub source: Source,
    /// The template of the span's or event's name.
    pub name: Redacted,
    pub start: Time,
    pub end: Time,
    pub arrival: Time,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub anchor: Anchor,
    pub origin: Arc<Origin>,
    #[serde(flatten)]
    pub facts: Facts,
}

/// What ties a record to its run. Anchors sort with the best first, and a trace's best anchor decides which run it is
/// put in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Anchor {
    pub kind: AnchorKind,
    /// The group's name. Without one, the group is named by the record's own trace id in hex.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<Redacted>,
}

/// The evidence of one run, or that of a trace which is no run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// The anchor's id or the trace id. The later runs of a session or conversation add `~` and a suffix to its id.
    pub name: CompactString,
    pub anchor: Anchor,
    /// Each span, log record and label once, sorted by trace id and span id. Times from a wrong clock are mended.
    pub evidence: Vec<Evidence>,
    /// Other groups hold parts of its traces, so a parent that it lacks need not be lost.
    pub shares_traces: bool,
    /// Its session was cut for its length, and goes on in another group.
    pub cut_short: bool,
}

records! {
    /// Who sent a record, and how it was read. Records of one resource and scope share it.
    Origin {
        0 service: Option<Redacted>,
        1 namespace: Option<Redacted>,
        2 version: Option<Redacted>,
        3 environment: Option<Redacted>,
        4 scope: Option<Redacted>,
        5 scope_version: Option<Redacted>,
        /// The resource's and the scope's other attributes.
        6 attributes: Vec<Attribute>,
        /// The version of the rules that judged the content.
        7 rules_version: u16,
        8 key_id: Hash,
        /// The idle seconds that end a run, where this service's runs are grouped by conversation.
        9 conversation_gap: Option<u32>,
    }

    Attribute {
        0 key: Redacted,
        /// The value in clear, for known metadata.
        1 value: Option<Redacted>,
        /// The value's hash, for anything else.
        2 hash: Option<Hash>,
    }

    Facts {
        0 role: Role,
        1 dialect: Redacted,
        /// OTLP's span kind.
        2 span_kind: u8,
        3 conversation: Option<Redacted>,
        4 agent: Option<Redacted>,
        /// The graph node that ran.
        5 node: Option<Redacted>,
        6 task_id: Option<Redacted>,
        7 principal: Option<Hash>,
        /// `callgauge.run.success`.
        8 success: Option<bool>,
        /// The record's own failure: its status, exception and error attributes.
        9 failure: Option<Box<Failure>>,
        /// The exception was control flow, such as an interrupt or a hand-off.
        10 paused: bool,
        11 model: Option<Box<ModelTurn>>,
        /// The [`Toolset`](crate::Toolset) offered to the model.
        12 offered: Option<Hash>,
        13 requests: Vec<Request>,
        14 execution: Option<Box<Execution>>,
        15 replies: Vec<Reply>,
        16 policy: Option<Box<Policy>>,
        17 evaluations: Vec<Evaluation>,
        /// The attributes that no other field holds.
        18 attributes: Vec<Attribute>,
        /// How many spans this one stands for, where the trace state says that it was sampled.
        19 sampling_weight: Option<f32>,
        /// Attributes, events and links that the SDK dropped.
        20 dropped: u32,
        21 fault_injected: bool,
        22 untraced: bool,
        /// The record looks like agent telemetry, and could not be understood.
        23 unreadable: bool,
        24 label: Option<Box<Label>>,
        /// Tells one of a run's agents from the others, where no span around its records does.
        25 agent_id: Option<Hash>,
        /// Tools that are the framework's way to end the run. No use of them in the run is a call.
        26 ending_tools: Vec<Redacted>,
        27 fault_kind: Option<FaultKind>,
        /// The tool ran before the fault was put in the place of its result.
        28 fault_tool_ran: bool,
        /// The hash of a run's id that is stored in clear. The hash replaces the id if the id turns out to hold a user's.
        29 run_id_hash: Option<Hash>,
    }

    ModelTurn {
        0 model: Option<Redacted>,
        1 prompt_hash: Option<Hash>,
        2 prompt_name: Option<Redacted>,
        3 prompt_version: Option<Redacted>,
        4 tool_choice: Option<Redacted>,
        5 finish_reason: Option<Redacted>,
        /// Whether the response held text for the user, where the response was recorded.
        6 answered: Option<bool>,
        7 input_tokens: Option<u64>,
        8 output_tokens: Option<u64>,
        9 cost: Option<f64>,
        10 input: BodyState,
        11 output: BodyState,
        /// Ties an evaluation, or a second instrumentation's span, to this response.
        12 response_id: Option<Hash>,
    }

    Evaluation {
        /// The evaluation's name. `task_success` and `tool_selection` count towards those numbers.
        0 name: Redacted,
        1 score: Option<f64>,
        /// What the score or label means, where that is plain.
        2 passed: Option<bool>,
        /// The model response that was judged, where the record does not lie under the judged span.
        3 response_id: Option<Hash>,
        /// Who judged, such as `llm`, `code` or `human`.
        4 source: Option<Redacted>,
    }
}

impl Facts {
    /// Whether this is a server's own span of a tool call that came over MCP.
    pub fn is_served_call(&self) -> bool {
        const CLIENT_SPAN: u8 = 3;
        let is_mcp = || self.attributes.iter().any(|attribute| attribute.key.as_str() == "mcp.method.name");
        self.role == Role::Tool && self.span_kind != CLIENT_SPAN && is_mcp()
    }
}
