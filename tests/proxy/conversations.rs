//! From requests to runs and their calls.

use serde_json::json;

use super::agent::{APIS, Agent, Api, SECRET, order};
use super::rig::{Proxy, Upstream, calls_by_run, read_message, rows};
use crate::support::Scratch;

const NOT_FOUND: &str = "Error: order not found";

#[test]
fn every_api_gives_the_same_calls_plain_and_streamed_and_no_content_is_kept() {
    let scratch = Scratch::new();
    let proxy = Proxy::run(&scratch, &["--service", "shop", "--version", "1.4", "--environment", "test"]);
    for (api, is_streamed) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let mut agent = Agent::new(&proxy, api, "Find an order");
        (agent.is_streamed, agent.headers) = (is_streamed, vec!["Authorization: Bearer Zuleika"]);
        agent.call("get_order", json!({"id": 1}), "Error: invalid arguments");
        agent.call("get_order", order(), SECRET);
        agent.answer();
        agent.prompt("And another");
        agent.call("lookup", order(), "Error: no such tool");
        agent.answer();
    }
    proxy.exit_command(3);
    let (code, said) = proxy.wait();
    assert!(code == Some(3) && said.contains("Argument validity") && !said.contains("WARN"), "{said}");

    let calls = "get_order invalid_arguments invalid true, get_order - valid -, lookup unknown_tool unknown false";
    assert_eq!(calls_by_run(&scratch, "tool, error_class, validity, recovered"), [calls; 10]);
    let runs = rows(&scratch, "SELECT service, version, environment, model, model_calls, input_tokens, open FROM runs");
    assert_eq!(runs, ["shop 1.4 test m 5 50 false"; 10]);
    let tables =
        ["calls", "runs", "spans", "rejections"].map(|table| json!(scratch.sql(&format!("SELECT * FROM {table}"))));
    assert!(!format!("{said}{}", json!(tables)).to_lowercase().contains("zuleika"));
}

#[test]
fn conversations_at_once_stay_apart_and_identical_ones_are_reported() {
    for api in [Api::Chat, Api::Gemini] {
        let scratch = Scratch::new();
        let proxy = Proxy::start(&scratch, &[]);
        let mut agents = ["Same", "Same", "Other"].map(|prompt| Agent::new(&proxy, api, prompt));
        for (tool, results) in [("get_order", [NOT_FOUND, "fine", "fine"]), ("refund_order", ["done", "", NOT_FOUND])] {
            agents.iter_mut().zip(results).for_each(|(agent, result)| agent.call(tool, order(), result));
        }
        agents.iter_mut().for_each(Agent::answer);
        assert!(proxy.stop().contains("could not be told apart: 1 "));
        let mut runs = calls_by_run(&scratch, "error_class");
        runs.sort();
        assert_eq!(runs, ["-, -", "-, not_found", "not_found, -"]);
    }
}

#[test]
fn equal_prompts_are_told_apart_by_their_calls_where_the_client_makes_up_the_ids() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    let mut agents = [(); 2].map(|()| Agent::new(&proxy, Api::Gemini, "Same"));
    for (agent, (number, result)) in
        agents.iter_mut().zip([(json!(1), "Error: invalid arguments"), (json!("2"), "fine")])
    {
        agent.call("get_order", json!({"id": number}), result);
        let id = json!(format!("own_x7Kq2mPa9ZrT4b{}", result.len()));
        agent.history[1]["parts"][0]["functionCall"]["id"] = id.clone();
        agent.history[2]["parts"][0]["functionResponse"]["id"] = id;
    }
    agents.iter_mut().for_each(Agent::answer);
    assert!(!proxy.stop().contains("WARN"));
    assert_eq!(calls_by_run(&scratch, "validity, outcome"), ["invalid error", "valid ok"]);
}

#[test]
fn a_history_that_the_client_shortens_or_rewrites_goes_on_in_its_run() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    for api in [Api::Chat, Api::Messages, Api::Gemini] {
        let mut agent = Agent::new(&proxy, api, "Find an order");
        agent.call("get_order", order(), NOT_FOUND);
        agent.history.insert(0, json!({"role": "system", "content": "It is noon."}));
        agent.call("get_order", order(), "fine");
        if api != Api::Gemini {
            agent.history.drain(1..4);
        }
        agent.answer();
    }
    assert!(!proxy.stop().contains("WARN"));
    assert_eq!(calls_by_run(&scratch, "outcome"), ["error, ok"; 3]);
}

#[test]
fn a_session_holds_its_sub_agents_and_side_requests_and_headers_override_it() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    let session = "x-claude-code-session-id: 0af76519-16cd-43dd-8448-eb211c80319c";
    let title = json!({"model": "small", "messages": [{"role": "user", "content": "A title?"}]}).to_string();
    for headers in [&[session][..], &[]] {
        proxy.exchange(
            "/v1/messages",
            headers,
            title.as_bytes(),
            200,
            r#"{"content": [{"type": "text", "text": "T"}]}"#,
        );
    }
    let [mut main, mut helper, mut named] = ["Lead", "Help", "Named"].map(|it| Agent::new(&proxy, Api::Messages, it));
    (main.headers, helper.headers) = (vec![session], vec![session]);
    named.headers = vec![session, "x-callgauge-run: trial-7", "x-callgauge-task: refund"];
    main.call("get_order", order(), NOT_FOUND);
    helper.call("get_order", order(), "fine");
    [&mut helper, &mut main, &mut named].into_iter().for_each(Agent::answer);
    assert!(proxy.stop().contains("left out of the runs: 1 "));

    let runs = rows(&scratch, "SELECT run_id, task_id, model, model_calls FROM runs ORDER BY time");
    assert_eq!(runs, ["0af76519-16cd-43dd-8448-eb211c80319c - m 5", "trial-7 refund m 1"]);
    assert_eq!(calls_by_run(&scratch, "outcome, recovered"), ["error false, ok -"]);
}

#[test]
fn a_refused_or_cut_request_ends_its_run_unless_the_run_goes_on() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    let refusal = |message| json!({"error": {"message": message}}).to_string();
    let [mut retried, mut full, mut cut, mut gone] = ["1", "2", "3", "4"].map(|it| Agent::new(&proxy, Api::Chat, it));
    retried.ask(429, &refusal("Slow down"));
    retried.call("get_order", order(), "fine");
    retried.ask(500, "");
    retried.answer();
    full.call("get_order", order(), "fine");
    full.ask(400, &refusal("This model's maximum context length is 8192 tokens"));
    cut.ask(200, "data: {\"choices\": [{\"delta\": {\"content\": \"Hm\"}}]}\n\n");
    gone.call("get_order", order(), "never sent");
    proxy.stop();
    let runs = rows(&scratch, "SELECT calls, ending FROM runs ORDER BY time");
    assert_eq!(runs, ["1 answered", "1 context_overflow", "0 model_error", "1 unanswered_call"]);
}

#[test]
fn a_lone_request_with_no_tools_is_a_run_where_no_agent_has_tools() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    let answer = json!({"status": "completed", "output": [{"role": "assistant", "content": "Hello"}]}).to_string();
    proxy.exchange("/v1/responses", &[], br#"{"model": "m", "input": "Hello"}"#, 200, &answer);
    proxy.stop();
    assert_eq!(rows(&scratch, "SELECT model, model_calls, open FROM runs"), ["m 1 false"]);
}

#[test]
fn a_shells_exit_code_decides_its_outcome() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    let mut agent = Agent::new(&proxy, Api::Responses, "Read the log");
    agent.call("get_order", order(), "Wall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nnothing");
    agent.call("get_order", order(), "Wall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nError: old line");
    agent.answer();
    let mut agent = Agent::new(&proxy, Api::Messages, "Read the log");
    agent.headers.push("x-claude-code-session-id: 7");
    agent.call("get_order", order(), "Error: old line");
    agent.call("Bash", order(), "Error: old line");
    agent.answer();
    proxy.stop();
    assert_eq!(calls_by_run(&scratch, "outcome"), ["error, ok"; 2]);
}

#[test]
fn an_upstream_that_is_down_is_the_ending_of_the_run() {
    let scratch = Scratch::new();
    let mut proxy = Proxy::start(&scratch, &[]);
    let mut agent = Agent::new(&proxy, Api::Messages, "Find an order");
    agent.call("get_order", order(), "shipped");
    agent.answer();
    proxy.upstream = Upstream::new();
    let request = br#"{"messages": [{"role": "user", "content": "Another"}], "tools": [{"name": "get_order"}]}"#;
    assert!(read_message(&mut proxy.send("POST /v1/messages", &[], request)).0.is_empty());
    assert!(!proxy.stop().contains("could not be parsed"));
    assert_eq!(rows(&scratch, "SELECT ending FROM runs ORDER BY time"), ["answered", "model_error"]);
}
