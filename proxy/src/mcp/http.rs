//! The Streamable HTTP transport, and the HTTP+SSE transport that came before it.

use std::sync::{Arc, Once};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, WWW_AUTHENTICATE,
};
use hyper::{Method, Request, Response, StatusCode, Uri};

use super::call::NoReply;
use super::framing::{Framing, Piece, Splitter, with_data};
use super::interceptor::Answer;
use super::relay::Relay;
use super::route::{Route, SESSION_HEADER, header, new_id};
use crate::http::{
    Address, Body, BodyCopy, Encoding, End, HangUp, Tap, Upstream, Whole, full, is_event_stream, read_whole, refusal,
    tee,
};

const NO_OAUTH: &str = "an OAuth login cannot pass through this proxy, since the token is bound to the server's own \
    URL. Give the client a token to send in an Authorization header";

/// The server behind the proxy.
pub struct Server {
    endpoint: Upstream,
    /// The same host, for the other paths that a server may name.
    host: Upstream,
}

impl Server {
    pub fn new(address: Address) -> Self {
        Self { host: Upstream::new(address.without_path()), endpoint: Upstream::new(address) }
    }

    /// The endpoint's own path, `/` and `/mcp` all lead to the endpoint.
    fn route(&self, asked: &mut Uri) -> &Upstream {
        if ![self.endpoint.address().path(), "/", "/mcp"].contains(&asked.path()) {
            return &self.host;
        }
        let root = asked.query().and_then(|query| format!("/?{query}").parse().ok());
        *asked = root.unwrap_or_default();
        &self.endpoint
    }
}

/// Answers one request: from the server, or without one from the relay's mock.
pub async fn handle(
    relay: Arc<Relay>,
    server: Option<Arc<Server>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, HangUp> {
    let mut exchange = Exchange { route: Route::of_http(&request).into(), relay, cause: NoReply::Cancelled };
    let (mut head, body) = request.into_parts();
    let body = match read_whole(body).await.map_err(HangUp::after)? {
        Whole::Read(bytes) if head.method == Method::POST => {
            let copy = copy_of(&head.headers, &bytes);
            if let Some(answer) = exchange.relay.request(&exchange.route, copy) {
                return Ok(own_response(answer, server.is_none() && opens_a_session(&bytes)).await);
            }
            full(bytes)
        }
        Whole::Read(bytes) => full(bytes),
        Whole::TooLarge(body) => {
            exchange.relay.too_large(None);
            body
        }
    };
    let Some(server) = server else { return Ok(without_a_server(&head.method, &exchange)) };

    let path = head.uri.path();
    if matches!(path, "/register" | "/authorize" | "/token") && path != server.endpoint.address().path() {
        return Ok(refuse_oauth());
    }
    let asks_for_oauth = path.contains("/.well-known/oauth-") || path.contains("/.well-known/openid-");
    let (is_delete, has_token) = (head.method == Method::DELETE, head.headers.contains_key(AUTHORIZATION));
    let upstream = server.route(&mut head.uri);
    if exchange.relay.may_change {
        // A compressed stream cannot be changed event by event.
        head.headers.remove(ACCEPT_ENCODING);
    }

    let response = upstream.send(Request::from_parts(head, body)).await.inspect_err(|cause| {
        exchange.relay.gaps().count("Requests that the server did not answer", cause, 1);
        exchange.cause = NoReply::Unreachable;
    })?;
    let status = response.status();
    if asks_for_oauth && status.is_success() {
        return Ok(refuse_oauth());
    } else if status == StatusCode::UNAUTHORIZED && !has_token && response.headers().contains_key(WWW_AUTHENTICATE) {
        warn_of_oauth();
    } else if is_delete && status.is_success() {
        exchange.relay.session_ended(&exchange.route, NoReply::Cancelled);
    }
    pass_response(exchange, response).await
}

/// One request and its response. Dropping it ends the calls that it leaves unanswered.
struct Exchange {
    relay: Arc<Relay>,
    route: Arc<Route>,
    /// Why a call would be unanswered if the exchange ended now.
    cause: NoReply,
}

impl Exchange {
    fn body_ended(&mut self, end: End) {
        self.cause = match end {
            _ if self.cause != NoReply::Cancelled => self.cause,
            End::Whole => NoReply::Unread,
            End::Cut => NoReply::Cut,
            End::Abandoned => NoReply::Cancelled,
        };
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.relay.exchange_ended(&self.route, self.cause);
    }
}

async fn pass_response(mut exchange: Exchange, response: Response<Incoming>) -> Result<Response<Body>, HangUp> {
    let (mut head, body) = response.into_parts();
    if let Some(granted) = header(&head.headers, SESSION_HEADER).filter(|_| exchange.route.session.is_none()) {
        Arc::make_mut(&mut exchange.route).granted = Some(granted.into());
    }
    if head.status.is_client_error() || head.status.is_server_error() {
        exchange.cause = NoReply::Status(head.status.into());
    } else if head.status.is_redirection() {
        exchange.cause = NoReply::Redirected;
    }
    let is_json = header(&head.headers, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("json"));
    let framing = if is_event_stream(&head.headers) { Framing::Events } else { Framing::Json };
    let is_plain = Encoding::of(&head.headers) == Encoding::Identity;
    let body = match framing {
        Framing::Json if !is_json && head.status != StatusCode::OK => tee(body, Unread(exchange)),
        Framing::Events if is_plain && exchange.relay.may_change => {
            head.headers.remove(CONTENT_LENGTH);
            changed_events(exchange, body)
        }
        Framing::Events if is_plain => tee(body, EventTap { exchange, events: Splitter::new(framing) }),
        Framing::Json if is_plain && exchange.relay.may_change => {
            changed_json(exchange, &mut head.headers, body).await?
        }
        _ => tee(body, BodyTap { exchange, copy: BodyCopy::new(&head.headers), framing }),
    };
    Ok(Response::from_parts(head, body))
}

/// The tap for a body that holds no message, such as `Accepted` or a gateway's error page.
struct Unread(Exchange);

impl Tap for Unread {
    fn data(&mut self, _: &Bytes) {}

    fn end(mut self, end: End) {
        self.0.body_ended(end);
    }
}

struct BodyTap {
    exchange: Exchange,
    copy: BodyCopy,
    framing: Framing,
}

impl Tap for BodyTap {
    fn data(&mut self, chunk: &Bytes) {
        self.copy.push(chunk);
    }

    fn end(self, end: End) {
        let Self { mut exchange, copy, framing } = self;
        if end == End::Whole || framing == Framing::Events {
            exchange.relay.reply(&exchange.route, copy, framing);
        }
        exchange.body_ended(end);
    }
}

/// Takes in each event as it passes, since a stream may stay open long after its reply.
struct EventTap {
    exchange: Exchange,
    events: Splitter,
}

impl Tap for EventTap {
    fn data(&mut self, chunk: &Bytes) {
        let Exchange { relay, route, .. } = &self.exchange;
        self.events.push(chunk).for_each(|event| _ = relay.reply_piece(route, &event, Framing::Events));
    }

    fn end(mut self, end: End) {
        if let Some(event) = self.events.finish().filter(|_| end == End::Whole) {
            self.exchange.relay.reply_piece(&self.exchange.route, &event, Framing::Events);
        }
        self.exchange.body_ended(end);
    }
}

async fn changed_json(mut exchange: Exchange, headers: &mut HeaderMap, body: Incoming) -> Result<Body, HangUp> {
    let bytes = match read_whole(body).await.inspect_err(|_| exchange.body_ended(End::Cut)).map_err(HangUp::after)? {
        Whole::Read(bytes) => bytes,
        Whole::TooLarge(body) => {
            exchange.relay.too_large(Some(&exchange.route));
            return Ok(tee(body, Unread(exchange)));
        }
    };
    exchange.body_ended(End::Whole);
    let Some(answer) = exchange.relay.reply(&exchange.route, copy_of(headers, &bytes), Framing::Json) else {
        return Ok(full(bytes));
    };
    headers.remove(CONTENT_LENGTH);
    Ok(full(after_latency(answer).await))
}

fn changed_events(exchange: Exchange, body: Incoming) -> Body {
    let (relay, route, mut splitter) = (exchange.relay.clone(), exchange.route.clone(), Splitter::new(Framing::Events));
    let chunks = body.into_data_stream().map(Some).chain(stream::iter([None]));
    let events = chunks.flat_map(move |chunk| {
        stream::iter(match chunk {
            Some(Ok(chunk)) => Vec::from_iter(splitter.push(&chunk).map(Ok)),
            Some(Err(error)) => vec![Err(error)],
            None => Vec::from_iter(splitter.finish().map(Ok)),
        })
    });
    let frames = events.then(move |event| {
        let inspected = event.map(|event| (relay.reply_piece(&route, &event, Framing::Events), event));
        async move {
            let (answer, Piece::Whole(bytes) | Piece::Fragment { bytes, .. }) = inspected?;
            let Some(answer) = answer else { return Ok(Frame::data(bytes)) };
            Ok::<_, hyper::Error>(Frame::data(with_data(&bytes, &after_latency(answer).await)))
        }
    });
    tee(StreamBody::new(Box::pin(frames)), Unread(exchange))
}

async fn after_latency(Answer { json, fault }: Answer) -> Bytes {
    if let Some(fault) = fault.filter(|fault| !fault.latency.is_zero()) {
        tokio::time::sleep(fault.latency).await;
    }
    json
}

fn copy_of(headers: &HeaderMap, bytes: &Bytes) -> BodyCopy {
    let mut copy = BodyCopy::new(headers);
    copy.push(bytes);
    copy
}

/// A mock gives each client that shakes hands a session, which is then its run.
fn opens_a_session(request: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(request).is_ok_and(|request| request["method"] == "initialize")
}

async fn own_response(answer: Answer, opens_a_session: bool) -> Response<Body> {
    let json = after_latency(answer).await;
    if json.is_empty() {
        return empty(StatusCode::ACCEPTED);
    }
    let mut response = Response::new(full(json));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if let Some(Ok(session)) = opens_a_session.then(|| HeaderValue::from_str(&new_id())) {
        response.headers_mut().insert(SESSION_HEADER, session);
    }
    response
}

/// What a mock says to anything but a message.
fn without_a_server(method: &Method, exchange: &Exchange) -> Response<Body> {
    empty(match *method {
        Method::POST => StatusCode::PAYLOAD_TOO_LARGE,
        Method::DELETE => {
            exchange.relay.session_ended(&exchange.route, NoReply::Cancelled);
            StatusCode::OK
        }
        _ => StatusCode::METHOD_NOT_ALLOWED,
    })
}

fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(full(""));
    *response.status_mut() = status;
    response
}

fn warn_of_oauth() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing::warn!("The server asks for authorization, and {NO_OAUTH}."));
}

fn refuse_oauth() -> Response<Body> {
    warn_of_oauth();
    refusal(StatusCode::NOT_IMPLEMENTED, NO_OAUTH)
}
