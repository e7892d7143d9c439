//! What a transport knows of the way that a message came.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use callgauge_model::{SpanId, TraceId};
use hyper::{HeaderMap, Request};

use crate::recorder::{new_trace_id, parse_traceparent};

pub const SESSION_HEADER: &str = "mcp-session-id";

/// The headers by which clients that have no session are told apart, beside their address.
const CLIENT_HEADERS: [&str; 4] = ["authorization", "x-api-key", "user-agent", "x-forwarded-for"];

#[derive(Clone, Debug, Default)]
pub struct Route {
    /// The number of the HTTP request. It is 0 on stdio.
    pub exchange: u64,
    /// The session that the request names, or the id of the stdio connection.
    pub session: Option<Arc<str>>,
    /// The session that the response opens.
    pub granted: Option<Arc<str>>,
    /// The session is one of the HTTP+SSE transport, which sends every reply on a stream of its own.
    pub replies_elsewhere: bool,
    pub client: u64,
    pub caller: Option<(TraceId, SpanId)>,
    pub run: Option<Arc<str>>,
    pub task: Option<Arc<str>>,
}

impl Route {
    pub fn of_stdio() -> Self {
        Self { session: Some(new_id()), ..Self::default() }
    }

    pub fn of_http<B>(request: &Request<B>) -> Self {
        static EXCHANGES: AtomicU64 = AtomicU64::new(1);
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let headers = request.headers();
        let address = request.extensions().get::<SocketAddr>().map(SocketAddr::ip);
        let session = header(headers, SESSION_HEADER);
        let in_query = request.uri().query().filter(|_| session.is_none()).and_then(session_in_query);
        Self {
            exchange: EXCHANGES.fetch_add(1, Ordering::Relaxed),
            replies_elsewhere: in_query.is_some(),
            session: session.or(in_query).map(Arc::from),
            granted: None,
            client: HASHER.hash_one((address, CLIENT_HEADERS.map(|name| headers.get(name)))),
            caller: header(headers, "traceparent").and_then(parse_traceparent),
            run: header(headers, "x-callgauge-run").map(Arc::from),
            task: header(headers, "x-callgauge-task").map(Arc::from),
        }
    }
}

pub fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty())
}

/// The HTTP+SSE transport has its session in the URL that clients post to.
pub fn session_in_query(query: &str) -> Option<&str> {
    let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(name, _)| matches!(*name, "sessionId" | "session_id" | "sessionid")).map(|(_, session)| session)
}

pub fn new_id() -> Arc<str> {
    new_trace_id().to_string().into()
}
