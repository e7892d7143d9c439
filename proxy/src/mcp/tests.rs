use std::time::Duration;

use bumpalo::Bump;
use callgauge_collector::value::Value;
use callgauge_model::Time;
use serde_json::{Value as Json, json};

use super::call::{Finished, NoReply, Reply};
use super::message::to_text;
use super::peers::Run;
use super::route::Route;
use super::tracker::{Heard, Tracker};

/// A tracker, with a clock that moves a second with each message.
#[derive(Default)]
struct Wire {
    tracker: Tracker,
    now: Time,
    /// The tool and the reply of each call that has ended.
    calls: Vec<String>,
    runs: Vec<Run>,
}

impl Wire {
    fn wait(&mut self, seconds: u64) -> Time {
        self.now = self.now.plus(Duration::from_secs(seconds));
        self.now
    }

    fn send(&mut self, route: &Route, id: Json, method: &str, params: Json) {
        let (text, now) = (json!({"id": id, "method": method, "params": params}).to_string(), self.wait(1));
        self.tracker.sent(route, Value::Text(&text).parsed(&Bump::new()), now);
    }

    fn call(&mut self, route: &Route, id: impl Into<Json>, tool: &str) {
        self.send(route, id.into(), "tools/call", json!({"name": tool}));
    }

    fn receive(&mut self, route: &Route, message: Json) {
        let (text, arena, now) = (message.to_string(), Bump::new(), self.wait(1));
        if let Some(Heard::Call(finished)) = self.tracker.received(route, Value::Text(&text).parsed(&arena), now) {
            self.note(finished);
        }
    }

    fn reply(&mut self, route: &Route, id: impl Into<Json>, result: Json) {
        self.receive(route, json!({"id": id.into(), "result": result}));
    }

    fn note(&mut self, Finished { call, reply, .. }: Finished<'_>) {
        let reply = match reply {
            Reply::Result(value, _) | Reply::Error(value) => to_text(value),
            Reply::Missing(cause) => format!("{cause:?}"),
        };
        self.calls.push(format!("{} {reply}", call.tool));
        self.runs.push(call.sender.run);
    }

    fn stop(mut self) -> Vec<String> {
        self.tracker.stop(self.now);
        std::mem::take(&mut self.tracker.unanswered).into_iter().for_each(|call| self.note(call));
        self.calls
    }
}

fn exchange(exchange: u64, session: Option<&str>) -> Route {
    Route { exchange, session: session.map(Into::into), ..Route::default() }
}

#[test]
fn a_reply_is_matched_by_its_direction_and_the_type_of_its_id() {
    let (mut wire, route) = (Wire::default(), Route::of_stdio());
    wire.call(&route, "4", "text");
    wire.call(&route, 4, "number");
    wire.receive(&route, json!({"id": 4, "method": "elicitation/create"}));
    wire.reply(&route, 4, json!(1));
    wire.reply(&route, "4", json!(2));
    assert_eq!(wire.stop(), ["number 1", "text 2"]);
}

#[test]
fn a_call_that_asks_for_input_is_one_call() {
    let mut wire = Wire::default();
    let asks = [json!({"result": {"resultType": "input_required"}}), json!({"error": {"code": -32042}})];
    for (mut reply, number) in asks.into_iter().chain([json!({"result": "booked"})]).zip(1..) {
        let route = exchange(number, None);
        let state = (number == 2).then_some("opaque");
        wire.send(&route, number.into(), "tools/call", json!({"name": "book", "requestState": state}));
        reply["id"] = number.into();
        wire.receive(&route, reply);
        wire.tracker.exchange_ended(&route, NoReply::Unread, wire.now);
    }
    wire.call(&exchange(4, None), 4, "book");
    wire.reply(&exchange(4, None), 4, json!({"resultType": "input_required"}));
    wire.call(&exchange(5, None), 5, "book");
    wire.reply(&exchange(5, None), 5, json!("anew"));
    assert_eq!(wire.stop(), [r#"book "booked""#, r#"book "anew""#, "book Paused"]);
}

#[test]
fn a_task_is_one_call_in_either_revision() {
    let (mut wire, route) = (Wire::default(), Route::of_stdio());
    let handles = [json!({"task": {"taskId": "a"}}), json!({"resultType": "task", "taskId": "b"})];
    for (handle, tool) in handles.into_iter().chain([json!({"task": {"taskId": "c"}})]).zip(["old", "new", "unfetched"])
    {
        wire.call(&route, 1, tool);
        wire.reply(&route, 1, handle);
    }
    for (method, task, reply) in [
        ("tasks/get", "a", json!({"status": "completed"})),
        ("tasks/get", "b", json!({"status": "working"})),
        ("tasks/get", "c", json!({"status": "failed"})),
        ("tasks/result", "a", json!(1)),
        ("tasks/get", "b", json!({"status": "completed", "result": 2})),
        ("tasks/get", "b", json!({"status": "completed", "result": 2})),
    ] {
        wire.send(&route, json!(2), method, json!({"taskId": task}));
        wire.reply(&route, 2, reply);
    }
    assert_eq!(wire.stop(), ["old 1", "new 2", "unfetched Unfetched { failed: true }"]);
}

#[test]
fn a_broken_stream_ends_a_call_only_where_there_is_no_session_to_resume() {
    let mut wire = Wire::default();
    for (route, tool) in [(exchange(1, Some("s")), "resumed"), (exchange(2, None), "lost")] {
        wire.call(&route, 1, tool);
        wire.tracker.exchange_ended(&route, NoReply::Cut, wire.now);
    }
    wire.reply(&exchange(3, Some("another")), 1, json!(0));
    wire.reply(&exchange(4, Some("s")), 1, json!(1));
    assert_eq!(wire.stop(), ["resumed 1", "lost Cut"]);
}

#[test]
fn a_cancelled_call_ends_at_once_and_an_unread_reply_is_no_failure() {
    let (mut wire, route) = (Wire::default(), Route::of_stdio());
    wire.call(&route, 1, "slow");
    wire.send(&route, Json::Null, "notifications/cancelled", json!({"requestId": 1, "reason": "Request timed out"}));
    wire.reply(&route, 1, json!("late"));
    wire.call(&route, 2, "large");
    wire.tracker.missed(&route, wire.now);
    assert_eq!(wire.stop(), ["slow TimedOut", "large Unread"]);
}

#[test]
fn replies_of_the_older_transport_come_on_the_stream_that_named_the_session() {
    let (mut wire, stream) = (Wire::default(), exchange(1, None));
    wire.tracker.endpoint(&stream, "/messages/?session_id=s");
    let post = Route { replies_elsewhere: true, ..exchange(2, Some("s")) };
    wire.call(&post, 1, "get");
    wire.tracker.exchange_ended(&post, NoReply::Unread, wire.now);
    wire.reply(&stream, 1, json!(1));
    assert_eq!(wire.stop(), ["get 1"]);
}

#[test]
fn a_run_is_a_session_else_a_trace_else_one_clients_calls_between_gaps() {
    let mut wire = Wire::default();
    let traced = json!({"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"});
    let calls = [
        (0, Some("s"), 1, &traced),
        (0, None, 1, &traced),
        (0, None, 1, &Json::Null),
        (0, None, 2, &Json::Null),
        (0, None, 2, &traced),
        (30, None, 1, &Json::Null),
        (90, None, 1, &Json::Null),
    ];
    for ((pause, session, client, meta), number) in calls.into_iter().zip(1..) {
        let route = Route { client, ..exchange(number, session) };
        wire.wait(pause);
        wire.send(&route, json!(1), "tools/call", json!({"name": "get", "_meta": meta}));
        wire.reply(&route, 1, json!({}));
    }
    let firsts = wire.runs.iter().map(|run| wire.runs.iter().position(|other| other == run).unwrap());
    assert_eq!(Vec::from_iter(firsts), [0, 1, 2, 3, 1, 2, 6]);
}
