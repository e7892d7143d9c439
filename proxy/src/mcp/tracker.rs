//! Ties requests and replies into calls. A call that asks for input or becomes a task is one call until it ends.

use std::sync::Arc;
use std::time::Duration;

use callgauge_collector::value::Value;
use callgauge_model::Time;
use foldhash::HashMap;

use super::call::{Call, Finished, NoReply, Reply, Sender};
use super::message::{URL_ELICITATION_REQUIRED, to_text};
use super::peers::{Peer, Peers, Run, Tools, median};
use super::route::{Route, session_in_query};
use crate::recorder::parse_traceparent;

/// How long a call that has stalled may wait to be taken up again.
const PATIENCE: Duration = Duration::from_secs(60 * 60);
/// Beyond this many open requests, the older half is given up.
const MOST_OPEN: usize = 20_000;

/// What an open request waits for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// The reply with this id, as JSON. Without a session, an id holds only within its exchange.
    Reply(Result<Arc<str>, u64>, String),
    /// The same call again, with the user's input. It carries that input, unless the user gave it at a URL.
    Input {
        peer: Peer,
        tool: String,
        arguments: String,
        is_carried: bool,
    },
    Task(Option<Arc<str>>, String),
}

enum Request {
    Call(Call),
    Greeting(Sender, &'static str),
    List {
        sender: Sender,
        is_first: bool,
    },
    /// A question about a task. The reply to `tasks/result` is the call's own, and any other holds the task's state.
    Poll {
        task: Key,
        is_for_result: bool,
    },
}

struct Open {
    request: Request,
    /// When it was last heard of.
    since: Time,
    /// How it ends if nothing more is heard. It is `None` while the reply is on its way.
    stalled: Option<NoReply>,
}

/// What a server's message brings to an end.
pub enum Heard<'a> {
    Call(Finished<'a>),
    /// The reply to `initialize` or to `server/discover`.
    Greeting(Sender, &'static str),
    List(Sender, Arc<Tools>),
}

#[derive(Default)]
pub struct Tracker {
    pub peers: Peers,
    /// The name and the version that the server gives itself.
    pub server: [Option<String>; 2],
    /// Requests that share a key are answered in their order.
    open: HashMap<Key, Vec<Open>>,
    /// The requests of each HTTP exchange that has not ended.
    exchanges: HashMap<u64, Vec<Key>>,
    /// The session of each open stream of the HTTP+SSE transport.
    streams: HashMap<u64, Arc<str>>,
    /// The calls that have ended with no reply. The tracker's owner takes them.
    pub unanswered: Vec<Finished<'static>>,
}

impl Tracker {
    /// Takes in a client's message. It gives the call that the message starts or takes up again, and says if that is new.
    pub fn sent(&mut self, route: &Route, message: Value<'_>, now: Time) -> Option<(&mut Call, bool)> {
        let (params, mut is_new) = (message.get("params"), true);
        let request = match message.get("method").text()? {
            "notifications/cancelled" => return self.cancelled(route, params, now).and(None),
            _ if !message.get("id").is_set() => return None,
            "initialize" => Request::Greeting(self.sender(route, params, now), "initialize"),
            "server/discover" => Request::Greeting(self.sender(route, params, now), "server/discover"),
            "tools/list" => {
                Request::List { sender: self.sender(route, params, now), is_first: !params.get("cursor").is_set() }
            }
            "tools/call" => {
                let call = self.call(route, params, now)?;
                let carries_input = params.first_of(&["inputResponses", "requestState"]).is_set();
                let earlier = self.take_call(&input_key(&call, carries_input));
                is_new = earlier.is_none();
                Request::Call(earlier.unwrap_or(call))
            }
            method @ ("tasks/get" | "tasks/result" | "tasks/cancel") => {
                let task = Key::Task(route.session.clone(), params.get("taskId").text()?.into());
                Request::Poll { task, is_for_result: method == "tasks/result" }
            }
            _ => return None,
        };
        if self.open.len() > MOST_OPEN {
            let middle = median(self.open.values().flatten().map(|open| open.since));
            self.give_up(|_, open| open.since <= middle, NoReply::Unread, now);
        }
        let key = self.reply_key(route, message.get("id"));
        if route.exchange != 0 {
            self.exchanges.entry(route.exchange).or_default().push(key.clone());
        }
        match &mut self.open.entry(key).or_default().push_mut(Open { request, since: now, stalled: None }).request {
            Request::Call(call) => Some((call, is_new)),
            _ => None,
        }
    }

    fn sender(&mut self, route: &Route, params: Value<'_>, start: Time) -> Sender {
        let meta = params.get("_meta");
        let caller = meta.get("traceparent").text().and_then(parse_traceparent).or(route.caller);
        let peer = self.peers.identify(route, meta);
        let run = self.peers.run(&peer, route, caller.map(|(trace, _)| trace), start);
        Sender { peer, run, task: route.task.clone(), caller, start }
    }

    fn call(&mut self, route: &Route, params: Value<'_>, now: Time) -> Option<Call> {
        let (tool, sender) = (params.get("name").text()?.into(), self.sender(route, params, now));
        let arguments = to_text(params.first_of(&["arguments"]).or(Value::Map(&[])));
        let id = params.get("_meta").get("claudecode/toolUseId").text().map(String::from);
        Some(Call { offered: self.peers.tools(&sender.peer), sender, tool, arguments, id, fault: None })
    }

    fn cancelled(&mut self, route: &Route, params: Value<'_>, now: Time) -> Option<()> {
        let call = self.take_call(&self.reply_key(route, params.get("requestId")))?;
        let reason = params.get("reason").text().unwrap_or_default().to_lowercase();
        let timed_out = ["timeout", "timed out", "deadline"].iter().any(|words| reason.contains(words));
        self.end_unanswered(call, if timed_out { NoReply::TimedOut } else { NoReply::Cancelled }, now);
        Some(())
    }

    /// Takes in a server's message.
    pub fn received<'a>(&mut self, route: &Route, message: Value<'a>, now: Time) -> Option<Heard<'a>> {
        if let Some(method) = message.get("method").text() {
            let state = Some(message.get("params")).filter(|_| method.starts_with("notifications/tasks"))?;
            let task = Key::Task(route.session.clone(), state.get("taskId").text()?.into());
            return self.task_changed(&task, state, "/params/result", now);
        }
        let (result, error) = (message.get("result"), message.get("error"));
        let reply = if error.is_set() { Reply::Error(error) } else { Reply::Result(result, "/result") };
        let request = self.take(&self.reply_key(route, message.get("id")))?.request;
        self.note_server(result.get("_meta").get("io.modelcontextprotocol/serverInfo"));
        match request {
            Request::Call(call) => self.replied(call, route, reply, now),
            Request::Poll { task, is_for_result: true } => {
                let call = self.take_call(&task)?;
                Some(self.finish(call, reply, now))
            }
            _ if error.is_set() => None,
            Request::Poll { task, .. } => self.task_changed(&task, result, "/result/result", now),
            Request::Greeting(mut sender, method) => {
                self.note_server(result.get("serverInfo"));
                if let Some(session) = route.granted.clone().filter(|_| route.run.is_none()) {
                    sender.run = Run::Session(session);
                }
                Some(Heard::Greeting(sender, method))
            }
            Request::List { sender, is_first } => {
                let tools = self.peers.listed(&sender.peer, result, is_first, now);
                Some(Heard::List(sender, tools))
            }
        }
    }

    fn note_server(&mut self, info: Value<'_>) {
        if info.is_set() {
            self.server = ["name", "version"].map(|key| info.get(key).text().map(String::from));
        }
    }

    fn replied<'a>(&mut self, call: Call, route: &Route, reply: Reply<'a>, now: Time) -> Option<Heard<'a>> {
        let task = |task: Value<'_>| task.get("taskId").text().map(|id| Key::Task(route.session.clone(), id.into()));
        let waits_for = match reply {
            Reply::Error(error) if error.get("code") == Value::Int(URL_ELICITATION_REQUIRED) => {
                Some(input_key(&call, false))
            }
            Reply::Result(result, _) => match result.get("resultType").text() {
                Some("input_required") => Some(input_key(&call, true)),
                Some("task") => task(result),
                _ => task(result.get("task")),
            },
            _ => None,
        };
        let Some(key) = waits_for else { return Some(self.finish(call, reply, now)) };
        let open = Open { request: Request::Call(call), since: now, stalled: Some(NoReply::Paused) };
        self.open.entry(key).or_default().push(open);
        None
    }

    /// `pointer` leads to the task's result in the message.
    fn task_changed<'a>(
        &mut self,
        task: &Key,
        state: Value<'a>,
        pointer: &'static str,
        now: Time,
    ) -> Option<Heard<'a>> {
        let reply = match state.get("status").text()? {
            _ if state.get("result").is_set() => Reply::Result(state.get("result"), pointer),
            _ if state.get("error").is_set() => Reply::Error(state.get("error")),
            "cancelled" => Reply::Missing(NoReply::Cancelled),
            status => {
                let open = self.open.get_mut(task)?.first_mut()?;
                let ended = NoReply::Unfetched { failed: status == "failed" };
                let has_ended = matches!(status, "completed" | "failed");
                (open.since, open.stalled) = (now, Some(if has_ended { ended } else { NoReply::Paused }));
                return None;
            }
        };
        let call = self.take_call(task)?;
        Some(self.finish(call, reply, now))
    }

    fn finish<'a>(&mut self, call: Call, reply: Reply<'a>, end: Time) -> Heard<'a> {
        self.peers.answered(&call.sender.peer, end);
        Heard::Call(Finished { call, reply, end })
    }

    fn end_unanswered(&mut self, call: Call, cause: NoReply, end: Time) {
        self.unanswered.push(Finished { call, reply: Reply::Missing(cause), end });
    }

    /// Takes in the URL that a stream of the HTTP+SSE transport starts with.
    pub fn endpoint(&mut self, route: &Route, url: &str) {
        let session = url.split_once('?').and_then(|(_, query)| session_in_query(query));
        self.streams.extend(session.map(|session| (route.exchange, session.into())));
    }

    /// An HTTP exchange is over. `cause` says why any of its requests has had no reply.
    pub fn exchange_ended(&mut self, route: &Route, cause: NoReply, now: Time) {
        // In a session, a reply may still come on another stream.
        let may_resume = route.session.is_some()
            && !matches!(cause, NoReply::Status(_) | NoReply::Redirected | NoReply::Unreachable);
        for key in self.exchanges.remove(&route.exchange).into_iter().flatten() {
            if may_resume {
                let open = self.open.get_mut(&key).and_then(|open| open.first_mut());
                let cause = if cause == NoReply::Unread { NoReply::Cut } else { cause };
                if let Some(open) = open.filter(|open| open.stalled.is_none() && !route.replies_elsewhere) {
                    (open.since, open.stalled) = (now, Some(cause));
                }
            } else if let Some(Open { request: Request::Call(call), .. }) = self.take(&key) {
                self.peers.answered(&call.sender.peer, now);
                self.end_unanswered(call, cause, now);
            }
        }
        if let Some(session) = self.streams.remove(&route.exchange) {
            self.session_ended(session, NoReply::Cancelled, now);
        }
    }

    pub fn session_ended(&mut self, session: Arc<str>, cause: NoReply, now: Time) {
        let peer = Peer::Session(session.clone());
        let is_of_session = |key: &Key, _: &Open| match key {
            Key::Reply(scope, _) => scope.as_ref() == Ok(&session),
            Key::Input { peer: of, .. } => *of == peer,
            Key::Task(of, _) => of.as_ref() == Some(&session),
        };
        self.give_up(is_of_session, cause, now);
        self.peers.forget(&peer);
    }

    /// A server's message passed unread, and may have been the reply to a request on this route.
    pub fn missed(&mut self, route: &Route, now: Time) {
        let of_exchange = self.exchanges.get(&route.exchange);
        for (key, open) in &mut self.open {
            let is_of_route = match (of_exchange, key) {
                (Some(keys), _) => keys.contains(key),
                (None, Key::Reply(scope, _)) => scope.as_ref().ok() == route.session.as_ref(),
                _ => false,
            };
            for open in open.iter_mut().filter(|_| is_of_route) {
                (open.since, open.stalled) = (now, Some(NoReply::Unread));
            }
        }
    }

    /// Ends the calls that have been stalled for too long.
    pub fn expire(&mut self, now: Time) {
        self.give_up(|_, open| open.stalled.is_some() && open.since.plus(PATIENCE) < now, NoReply::Unread, now);
    }

    /// Ends all calls, since the proxy stops.
    pub fn stop(&mut self, now: Time) {
        self.give_up(|_, _| true, NoReply::Cancelled, now);
    }

    /// Ends the requests that `picks` picks. `cause` is for those that had not stalled.
    fn give_up(&mut self, picks: impl Fn(&Key, &Open) -> bool, cause: NoReply, now: Time) {
        let mut ended = Vec::new();
        self.open.retain(|key, open| {
            ended.extend(open.extract_if(.., |open| picks(key, open)));
            !open.is_empty()
        });
        for Open { request, since, stalled } in ended {
            if let Request::Call(call) = request {
                self.end_unanswered(call, stalled.unwrap_or(cause), if stalled.is_some() { since } else { now });
            }
        }
    }

    fn reply_key(&self, route: &Route, id: Value<'_>) -> Key {
        let session = route.session.as_ref().or_else(|| self.streams.get(&route.exchange));
        Key::Reply(session.cloned().ok_or(route.exchange), to_text(id))
    }

    fn take(&mut self, key: &Key) -> Option<Open> {
        let (key, mut open) = self.open.remove_entry(key)?;
        let first = open.remove(0);
        self.open.extend((!open.is_empty()).then_some((key, open)));
        Some(first)
    }

    fn take_call(&mut self, key: &Key) -> Option<Call> {
        if let Request::Call(call) = self.take(key)?.request { Some(call) } else { None }
    }
}

fn input_key(call: &Call, is_carried: bool) -> Key {
    Key::Input {
        peer: call.sender.peer.clone(),
        tool: call.tool.clone(),
        arguments: call.arguments.clone(),
        is_carried,
    }
}
