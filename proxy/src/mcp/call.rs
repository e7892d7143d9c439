//! One tool call, from its request to its reply.

use std::sync::Arc;

use callgauge_collector::value::Value;
use callgauge_model::{SpanId, Time, TraceId};

use super::peers::{Peer, Run, Tools};
use crate::faults::Fault;

/// Who sent a request, and when.
#[derive(Clone, Debug)]
pub struct Sender {
    pub peer: Peer,
    pub run: Run,
    pub task: Option<Arc<str>>,
    /// The client's own span.
    pub caller: Option<(TraceId, SpanId)>,
    pub start: Time,
}

#[derive(Debug)]
pub struct Call {
    pub sender: Sender,
    pub tool: String,
    /// As JSON.
    pub arguments: String,
    /// The model's id for the call, where the client passes it on.
    pub id: Option<String>,
    /// What the server had listed to this client.
    pub offered: Option<Arc<Tools>>,
    /// The fault that waits for its result.
    pub fault: Option<Fault>,
}

#[derive(Debug)]
pub struct Finished<'a> {
    pub call: Call,
    pub reply: Reply<'a>,
    pub end: Time,
}

#[derive(Clone, Copy, Debug)]
pub enum Reply<'a> {
    /// A tool's result, and the JSON pointer to it in its message.
    Result(Value<'a>, &'static str),
    /// A JSON-RPC error.
    Error(Value<'a>),
    Missing(NoReply),
}

/// Why a call has no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoReply {
    /// It waits for the user's input, or for its task.
    Paused,
    Cancelled,
    /// The client cancelled it for taking too long.
    TimedOut,
    /// The server broke off.
    Cut,
    /// The HTTP request got no response at all.
    Unreachable,
    /// The server refused the HTTP request with this status.
    Status(u16),
    /// The server sent the client to another URL, where the same call is made again.
    Redirected,
    /// Its task ended, and the client did not fetch the result.
    Unfetched {
        failed: bool,
    },
    /// The reply may have passed unread, so nothing can be said of the call.
    Unread,
}
