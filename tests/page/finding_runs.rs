//! From an id to its run, and from a run to its failures and their content.

use serde_json::json;

use super::html::{in_order, link_named, link_with, links, page, text};
use super::{CONFIG, one_call};
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{Record, agent, event, json_lines, tool};

const LATER_TRACE: &str = "9f3c51d2aa0e4b7788c1d06e5f4a2b10";

/// The run `ticket-1`, whose call fails in its second trace.
fn two_traces() -> String {
    let named = |record: Record| record.with(json!({"callgauge.run.id": "ticket-1"}));
    let [root, call] = one_call(2, "refund").map(named);
    let records = [one_call(1, "search").map(|it| named(it).trace(0xa1b2_c3d4)), [root, call.failing("timed out")]];
    json_lines(&records.concat()).replace(&format!("{:032x}", 2), LATER_TRACE)
}

#[test]
fn a_run_is_found_by_any_id_that_its_sender_knows() {
    let scratch = Scratch::new();
    let config = scratch.write("hashing.toml", "[privacy]\nhash_ids = true");
    scratch.run(&["import", &scratch.write("run.jsonl", two_traces()), "--config", &config]);
    let (server, stored) = (Server::start(&scratch), scratch.sql("SELECT run_id FROM runs")[0]["run_id"].take());
    let traceparent = format!("00-{LATER_TRACE}-0000000000000001-01");
    for id in ["ticket-1", "00000000a1b2c3d4", "a1b2c3", "9F3C51", &LATER_TRACE[16..], &traceparent] {
        assert_eq!(scratch.json(&["show", id])["run_id"], stored, "{id}");
        assert_eq!(server.get(&format!("/api/v1/runs/{id}")).reply().json()[0]["run_id"], stored, "{id}");
        in_order(&page(&server, &format!("run?id={id}")), &[&format!("Run {}", stored.as_str().unwrap())]);
    }
}

#[test]
fn an_id_that_fits_several_runs_gives_links_to_them() {
    let scratch =
        Scratch::holding(&[0xabcd_0001, 0xabcd_0002].map(|id| one_call(1, "get").map(|it| it.trace(id))).concat());
    let server = Server::start(&scratch);
    let reply = server.get("/run?id=abcd").reply();
    reply.assert_refused(404, "value=\"abcd\"");
    in_order(&page(&server, &link_named(&reply.text(), "00000000abcd0002")), &["Run 00000000abcd0002"]);
    assert_eq!(
        server.get("/api/v1/runs/abcd").reply().json()["candidates"][1]["run_id"],
        format!("{:032x}", 0xabcd_0002_u32)
    );
}

#[test]
fn the_content_of_a_run_is_that_of_its_failing_call() {
    let scratch = super::holding(two_traces());
    let (server, failing) = (Server::with_config(&scratch, CONFIG), format!("https://traces.example/{LATER_TRACE}"));
    let run = page(&server, "run?id=ticket-1");
    assert_eq!(link_named(&run, "Open the trace"), failing);
    assert_eq!(links(&run).iter().filter(|link| link.ends_with("a1b2c3d4")).count(), 1);
    in_order(&run, &["Calls 2 Failed 1", "Failures call 2 refund timeout"]);
    assert!(run.contains(&format!("id=\"{}\"", &link_with(&run, "#")[1..])));
    assert_eq!(server.get("/api/v1/runs").reply().json()[0]["url"], failing);
    assert_eq!(scratch.json(&["show", "ticket-1", "--config", &scratch.write("c.toml", CONFIG)])["url"], failing);
}

#[test]
fn a_run_with_no_trace_says_so() {
    let result = json!({"event.name": "tool_result", "tool_name": "Read", "success": "true", "session.id": "s-1"});
    let scratch = Scratch::holding(&[event(1, "claude_code.tool_result").with(result)]);
    let shown = text(&page(&Server::with_config(&scratch, CONFIG), "run?id=s-1"));
    assert!(shown.contains("recorded without a trace") && !shown.contains("trace_url"), "{shown}");
}

#[test]
fn sub_agents_that_ran_side_by_side_are_each_shown_whole_under_their_call() {
    let delegation = |id: u64, name: &str, offset: f64| {
        let inner = |place: u64, start: f64| {
            tool(id + place, &format!("{name}_{place}")).under(id + 1).during(start, start + 0.1)
        };
        let outer = [tool(id, &format!("ask_{name}")), agent(id + 1, name).under(id)];
        [outer.map(|record| record.during(2.0 + offset, 9.0)), [inner(2, 3.0 + offset), inner(3, 5.0 + offset)]]
            .concat()
    };
    let root = vec![agent(1, "lead").during(1.0, 10.0)];
    let scratch = Scratch::holding(&[root, delegation(10, "reader", 0.0), delegation(20, "writer", 0.5)].concat());
    let id = format!("{:032x}", 1);
    let reader = ["ask_reader", "Sub-agent reader · 2 calls", "reader_2", "reader_3"];
    let writer = ["ask_writer", "Sub-agent writer · 2 calls", "writer_2", "writer_3"];
    in_order(&page(&Server::start(&scratch), &format!("run?id={id}")), &[reader, writer].concat());
    assert!(scratch.run(&["show", &id]).contains("> reader_2"));
}
