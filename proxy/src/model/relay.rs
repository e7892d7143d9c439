//! Relays each request as it comes, and queues a copy of those that go to a model.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use callgauge_model::Time;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode, Uri};

use super::answer::ends_a_stream;
use super::conversations::Place;
use super::exchange::{Event, Exchange, Labels, Outcome, Trial};
use super::injector::Injector;
use crate::faults::Faults;
use crate::http::{Address, Body, BodyCopy, Encoding, End, HangUp, Listener, Tap, Unreadable, Upstream, Whole};
use crate::http::{full, lend, read_whole, tee};
use crate::lock;
use crate::recorder::Queue;

const ENDINGS: [&str; 7] = [
    "/chat/completions",
    "/responses",
    "/messages",
    ":generateContent",
    ":streamGenerateContent",
    ":rawPredict",
    ":streamRawPredict",
];

/// Where one port's requests go.
#[derive(Clone, PartialEq)]
pub struct Route {
    pub upstream: Address,
    /// Where Codex's requests go if it is signed in with ChatGPT.
    pub chatgpt: Option<Address>,
}

pub struct Relay {
    queue: Queue<Event>,
    injector: Option<Mutex<Injector>>,
    trial: Mutex<Option<Trial>>,
    requests: AtomicU64,
}

impl Relay {
    pub fn new(queue: Queue<Event>, faults: Arc<Faults>) -> Arc<Self> {
        let injector = (!faults.is_empty()).then(|| Mutex::new(Injector::new(faults)));
        Arc::new(Self { queue, injector, trial: Mutex::default(), requests: AtomicU64::new(0) })
    }

    pub fn listen(self: &Arc<Self>, address: SocketAddr, hosts: &[String], route: Route) -> io::Result<Listener> {
        let is_anthropic = route.upstream.origin() == "https://api.anthropic.com";
        let (relay, usual) = (self.clone(), Arc::new(Upstream::new(route.upstream)));
        let chatgpt = route.chatgpt.map(|address| Arc::new(Upstream::new(address)));
        Listener::start(address, hosts, move |mut request| {
            // Vercel's SDK adds `/v1` only to Anthropic's own address.
            if is_anthropic && request.uri() == "/messages" {
                *request.uri_mut() = Uri::from_static("/v1/messages");
            }
            let upstream = chatgpt.as_ref().filter(|_| request.headers().contains_key("chatgpt-account-id"));
            relay.clone().pass(upstream.unwrap_or(&usual).clone(), request)
        })
    }

    /// How many requests have gone to a model.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    /// From now on, all requests belong to this trial's run.
    pub fn start_trial(&self, trial: Trial) {
        *lock(&self.trial) = Some(trial);
    }

    pub fn end_trial(&self, trial: Trial, success: Option<bool>) {
        self.queue.push(Event::TrialEnded(trial, Time::now(), success), 0);
    }

    async fn pass(
        self: Arc<Self>,
        upstream: Arc<Upstream>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, HangUp> {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path().trim_end_matches('/');
        // The threads of OpenAI's Assistants API have messages too.
        if head.method != Method::POST || !ENDINGS.iter().any(|it| path.ends_with(it)) || path.contains("/threads/") {
            return Ok(upstream.send(Request::from_parts(head, tee(body, ()))).await?.map(|body| tee(body, ())));
        }
        self.requests.fetch_add(1, Relaxed);
        let mut exchange = Exchange {
            labels: Labels::of(&head.headers, lock(&self.trial).clone()),
            model: path.rsplit_once("/models/").and_then(|(_, rest)| Some(rest.split_once(':')?.0.to_owned())),
            start: Time::now(),
            request: BodyCopy::new(&head.headers),
            ..Exchange::default()
        };
        let (body, place) = match &self.injector {
            None => (tee(body, ()), None),
            Some(injector) => match read_whole(body).await.map_err(HangUp::after)? {
                Whole::Read(bytes) => inject(injector, &mut head, bytes, &mut exchange),
                Whole::TooLarge(body) => (body, None),
            },
        };
        let copy = std::mem::take(&mut exchange.request);
        let pending = Arc::new(Pending { relay: self, exchange: Mutex::new(exchange), place });
        let (body, mut unsent) = lend(tee(body, Copying { pending: Some(pending.clone()), copy, status: None }));
        let response = upstream.send(Request::from_parts(head, body)).await;
        if let Err(cause) = &response {
            lock(&pending.exchange).outcome = Outcome::NoResponse(cause.clone());
            // An upstream that is down reads nothing, and only the request says which run it has ended.
            if let Ok(mut body) = unsent.try_recv() {
                while let Some(Ok(_)) = body.frame().await {}
            }
        }
        let response = response?;
        let (copy, status) = (BodyCopy::new(response.headers()), Some(response.status()));
        let tap = Copying { pending: Some(pending), copy, status };
        Ok(response.map(|body| tee(body, tap)))
    }
}

/// A body that gets a fault goes on uncompressed. One that cannot be read goes on as it is.
fn inject(injector: &Mutex<Injector>, head: &mut Parts, sent: Bytes, exchange: &mut Exchange) -> (Body, Option<Place>) {
    let injected = Encoding::of(&head.headers).decode(&sent).and_then(|plain| {
        let text = str::from_utf8(&plain).map_err(|_| Unreadable::Syntax)?;
        lock(injector).inject(text, exchange).ok_or(Unreadable::Syntax)
    });
    let (place, rewritten) = injected.ok().unzip();
    let Some(rewritten) = rewritten.flatten() else { return (full(sent), place) };
    head.headers.remove(CONTENT_ENCODING);
    head.headers.insert(CONTENT_LENGTH, rewritten.len().into());
    exchange.request = BodyCopy::default();
    (full(rewritten), place)
}

/// An exchange that is under way. It is queued when the last of its parts ends, however that comes about.
struct Pending {
    relay: Arc<Relay>,
    exchange: Mutex<Exchange>,
    /// Where the injector has placed it.
    place: Option<Place>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        let exchange = Exchange { end: Time::now(), ..std::mem::take(&mut lock(&self.exchange)) };
        // A client that is redirected sends its request again.
        if matches!(exchange.outcome, Outcome::Response(status, ..) if status.is_redirection()) {
            return;
        }
        if let Some((injector, place)) = self.relay.injector.as_ref().zip(self.place.as_ref()) {
            lock(injector).answered(place, &exchange);
        }
        let size = exchange.size();
        self.relay.queue.push(Event::Exchange(Arc::new(exchange)), size);
    }
}

/// Copies the request's body, or with a status the response's.
struct Copying {
    /// It is `None` once the copy has been handed over.
    pending: Option<Arc<Pending>>,
    copy: BodyCopy,
    status: Option<StatusCode>,
}

impl Copying {
    fn hand_over(&mut self, end: End) {
        let Some(pending) = self.pending.take() else { return };
        let (mut exchange, copy) = (lock(&pending.exchange), std::mem::take(&mut self.copy));
        match self.status {
            None => exchange.request = copy,
            Some(status) => exchange.outcome = Outcome::Response(status, copy, end),
        }
    }
}

impl Tap for Copying {
    fn data(&mut self, chunk: &Bytes) {
        self.copy.push(chunk);
        // An agent may send its next request once it has the last event, while the stream is still open.
        if self.status.is_some() && ends_a_stream(self.copy.latest()) {
            self.hand_over(End::Whole);
        }
    }

    fn end(mut self, end: End) {
        self.hand_over(end);
    }
}
