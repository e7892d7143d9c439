//! Small transcripts of each family. Whatever is content has the word `wombats` in it.

use std::io::Write;

use serde_json::{Value, json};

pub const SESSION: &str = "11111111-1111-4111-8111-111111111111";
pub const FORK: &str = "00000000-2222-4222-8222-222222222222";
pub const NOT_FOUND: &str = "Error: order wombats-7 not found";

/// An id that looks as random as a provider's.
pub fn id(prefix: &str, number: u64) -> String {
    format!("{prefix}_x7Kq2mPa9ZrT4bWn{number:08}")
}

pub fn time(second: u64) -> String {
    format!("2026-09-21T{:02}:{:02}:{:02}.000Z", 14 + second / 3600, second / 60 % 60, second % 60)
}

pub fn lines(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document}\n")).collect()
}

/// The members of both objects.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub fn definitions() -> Value {
    let parameters = json!({"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]});
    json!([{"type": "function", "function": {"name": "get_order", "parameters": parameters}}])
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn asks(call: &str, order: Value) -> Value {
    let function = json!({"name": "get_order", "arguments": json!({"order": order}).to_string()});
    json!({"role": "assistant", "content": null, "tool_calls": [{"id": call, "type": "function", "function": function}]})
}

pub fn told(call: &str, content: &str) -> Value {
    json!({"role": "tool", "tool_call_id": call, "content": content})
}

/// A call that fails, its retry, and an answer.
pub fn chat(first: &str, second: &str) -> Vec<Value> {
    vec![
        user("wombats question"),
        asks(first, json!("wombats-7")),
        told(first, NOT_FOUND),
        asks(second, json!("wombats-8")),
        told(second, "wombats order"),
        json!({"role": "assistant", "content": "wombats answer"}),
    ]
}

/// A request for each of the model's messages, with that message as its response.
pub fn pairs(messages: &[Value], first_id: u64) -> Vec<Value> {
    let responses = messages.iter().enumerate().filter(|(_, message)| message["role"] == "assistant");
    let pair = |(at, message): (usize, &Value)| {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
        let response =
            json!({"id": id("chat", first_id + at as u64), "choices": [{"message": message}], "usage": usage});
        json!({"request": {"model": "m", "messages": messages[..at], "tools": definitions()}, "response": response})
    };
    responses.map(pair).collect()
}

/// A response of Claude Code's in two lines, and its call's result.
pub fn claude_turn(session: &str, number: u64, tool: &str, result: Value) -> Vec<Value> {
    let line = |place: u64, kind: &str, message: Value| {
        json!({"parentUuid": null, "cwd": "/wombats", "gitBranch": "wombats", "sessionId": session, "version": "2.1.0",
            "type": kind, "message": message, "uuid": id("line", number * 3 + place), "timestamp": time(number * 3 + place)})
    };
    let response = |block: Value, tokens: u64| {
        let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 99, "output_tokens": tokens});
        json!({"id": id("msg", number), "role": "assistant", "model": "m", "content": [block], "usage": usage})
    };
    let call = json!({"type": "tool_use", "id": id("toolu", number), "name": tool, "input": {"path": "wombats"}});
    let result = with(json!({"type": "tool_result", "tool_use_id": id("toolu", number)}), result);
    vec![
        line(0, "assistant", response(json!({"type": "text", "text": "wombats"}), 1)),
        line(1, "assistant", response(call, 10)),
        line(2, "user", json!({"role": "user", "content": [result]})),
    ]
}

pub fn claude_code(session: &str, turns: std::ops::Range<u64>) -> Vec<Value> {
    let summary = json!({"type": "summary", "summary": "wombats", "leafUuid": "a"});
    let turns = turns.flat_map(|number| claude_turn(session, number, "Read", json!({"content": "wombats text"})));
    [summary].into_iter().chain(turns).collect()
}

pub fn codex_line(second: u64, kind: &str, payload: Value) -> Value {
    json!({"timestamp": time(second), "type": kind, "payload": payload})
}

/// A rollout with a command for each output, from `first_second` on.
pub fn codex(meta: Value, first_second: u64, first_call: u64, outputs: &[&str]) -> Vec<Value> {
    let meta = with(json!({"cwd": "/wombats", "cli_version": "0.1.0"}), meta);
    let mut items = vec![("session_meta", meta), ("turn_context", json!({"model": "m"}))];
    for (output, number) in outputs.iter().zip(first_call..) {
        let call = id("call", number);
        let usage = json!({"total_token_usage": {"input_tokens": number}, "last_token_usage": {"input_tokens": 100}});
        let tokens = ("event_msg", json!({"type": "token_count", "info": usage}));
        items.extend([
            ("response_item", json!({"type": "reasoning", "summary": []})),
            ("response_item", json!({"type": "function_call", "call_id": call, "name": "shell", "arguments": "{}"})),
            tokens.clone(),
            ("response_item", json!({"type": "function_call_output", "call_id": call, "output": output})),
            tokens,
        ]);
    }
    items.into_iter().zip(first_second..).map(|((kind, payload), second)| codex_line(second, kind, payload)).collect()
}

pub fn atif_step(calls: &[(&str, &str)], results: Value) -> Value {
    let call =
        |(id, tool): &(&str, &str)| json!({"tool_call_id": id, "function_name": tool, "arguments": {"a": "wombats"}});
    let calls: Vec<_> = calls.iter().map(call).collect();
    json!({"source": "agent", "message": "wombats", "tool_calls": calls, "observation": {"results": results}})
}

pub fn atif(session: &str, steps: Value) -> Value {
    let agent = json!({"name": "terminus", "version": "2", "model_name": "m"});
    json!({"schema_version": "ATIF-v1.6", "session_id": session, "agent": agent, "steps": steps})
}

pub fn inspect_header() -> Value {
    json!({"version": 2, "eval": {"eval_id": "e1", "task": "orders", "model": "m"}})
}

/// A sample whose one call has this error, or none.
pub fn inspect_sample(epoch: u64, score: Value, error: Value) -> Value {
    let call = json!({"id": "c", "function": "get_order", "arguments": {"order": "attachment://h"}});
    let output = json!({"choices": [{"message": {"role": "assistant", "content": "", "tool_calls": [call]}}]});
    let model =
        json!({"event": "model", "timestamp": time(1), "model": "m", "input": [user("wombats")], "output": output});
    let tool =
        json!({"event": "tool", "timestamp": time(2), "completed": time(4), "result": "wombats", "error": error});
    let scorer = json!({"event": "span_begin", "id": "s", "type": "scorer"});
    json!({"id": 7, "epoch": epoch, "target": "wombats", "messages": [], "scores": {"match": {"value": score}},
        "events": [model, with(call, tool), scorer, with(model.clone(), json!({"span_id": "s"}))],
        "attachments": {"h": "wombats-7"}})
}

/// A zip archive up to where its directory starts, with zstd members and sizes in zip64 fields.
pub fn archive(members: &[(&str, Value)]) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, document) in members {
        let content = document.to_string().into_bytes();
        let (packed, mut checksum) = (zstd::encode_all(&content[..], 1).unwrap(), flate2::Crc::new());
        checksum.update(&content);
        archive.extend(
            b"PK\x03\x04\x3f\0\0\0\x5d\0\0\0\0\0".iter().chain(&checksum.sum().to_le_bytes()).chain(&[0xff; 8]),
        );
        archive.extend([name.len() as u16, 20].map(u16::to_le_bytes).concat());
        archive.extend([name.as_bytes(), b"\x01\0\x10\0"].concat());
        archive.extend([content.len(), packed.len()].map(|size| (size as u64).to_le_bytes()).concat());
        archive.write_all(&packed).unwrap();
    }
    [&archive[..], b"PK\x01\x02"].concat()
}

/// The observations of a trace in which a tool ran as a plain span, and failed.
pub fn langfuse() -> Value {
    let observation = |id: &str, kind: &str, name: &str, second: u64| json!({"id": id, "traceId": SESSION, "type": kind, "name": name, "startTime": time(second), "endTime": time(second + 1)});
    let input = json!({"messages": [user("wombats")], "tools": definitions()}).to_string();
    let generation =
        with(observation("g", "GENERATION", "chat", 1), json!({"input": input, "output": asks("c", json!("wombats"))}));
    let tool = with(observation("t", "SPAN", "get_order", 3), json!({"level": "ERROR", "statusMessage": NOT_FOUND}));
    let score =
        json!({"traceId": SESSION, "name": "task_success", "value": 1, "dataType": "BOOLEAN", "timestamp": time(900)});
    let trace = json!({"id": SESSION, "release": "r1", "scores": [score], "observations": [observation("g", "GENERATION", "chat", 1)]});
    json!({"trace": trace, "observations": [tool, generation]})
}

/// A chain with its model's and its tool's run nested in it. `tool` says how that ended.
pub fn langsmith(tool: Value) -> Value {
    let run = |id: &str, kind: &str, name: &str, second: u64| {
        json!({"id": id, "trace_id": SESSION, "run_type": kind, "name": name,
            "start_time": time(second).trim_end_matches('Z'), "end_time": time(second + 1)})
    };
    let outputs = json!({"choices": [{"message": asks("c", json!("wombats"))}]});
    let children =
        [with(run("m", "llm", "chat", 1), json!({"outputs": outputs})), with(run("t", "tool", "get_order", 3), tool)];
    with(
        run(SESSION, "chain", "agent", 0),
        json!({"child_runs": children, "feedback_stats": {"task_success": {"avg": 0.0}}}),
    )
}

/// A file of each form, by name.
pub fn all() -> Vec<(&'static str, Vec<u8>)> {
    let conversation = chat(&id("call", 1), &id("call", 2));
    let sample = |epoch| inspect_sample(epoch, json!("C"), json!({"type": "unknown", "message": NOT_FOUND}));
    let step = atif_step(&[("c", "get_order")], json!([{"source_call_id": "c", "content": NOT_FOUND}]));
    let mut streamed = pairs(&chat(&id("call", 5), &id("call", 6)), 20);
    streamed[0]["response"] = json!({"body_raw": stream(&id("call", 5))});
    let texts = [
        ("list", json!({"task_id": 1, "reward": 1, "traj": conversation, "tools": definitions()}).to_string()),
        ("pairs", lines(&pairs(&chat(&id("call", 3), &id("call", 4)), 10))),
        ("streams", lines(&streamed)),
        ("claude", lines(&claude_code(FORK, 0..3))),
        (
            "codex",
            lines(&codex(
                json!({"id": id("thread", 1)}),
                0,
                7,
                &["Exit code: 1\nWall time: 1 seconds\nOutput:\nwombats"],
            )),
        ),
        ("atif", atif("session", json!([step])).to_string()),
        ("inspect", with(inspect_header(), json!({"samples": [sample(1)]})).to_string()),
        ("langfuse", langfuse().to_string()),
        ("langsmith", langsmith(json!({"error": NOT_FOUND})).to_string().replace(SESSION, &FORK.replace('0', "3"))),
    ];
    let zipped = archive(&[("_journal/start.json", inspect_header()), ("samples/7_epoch_2.json", sample(2))]);
    texts.into_iter().map(|(name, text)| (name, text.into_bytes())).chain([("eval", zipped)]).collect()
}

/// Anthropic's events for a response with one call, whose arguments come in two pieces.
pub fn stream(call: &str) -> String {
    let piece = |json: &str| json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": json}});
    let events = [
        json!({"type": "message_start", "message": {"id": id("msg", 99), "usage": {"input_tokens": 100, "output_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": call, "name": "get_order"}}),
        piece("{\"order\": "),
        piece("\"wombats-7\"}"),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}}),
    ];
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"])).collect()
}
