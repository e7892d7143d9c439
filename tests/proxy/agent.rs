//! One conversation in each API's own form.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::rig::Proxy;

pub const SECRET: &str = "Zuleika-Thistlewood";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    /// The Responses API, with the history left to the provider.
    Stored,
    Messages,
    Gemini,
}

pub const APIS: [Api; 5] = [Api::Chat, Api::Responses, Api::Stored, Api::Messages, Api::Gemini];

pub struct Agent<'a> {
    proxy: &'a Proxy,
    api: Api,
    pub is_streamed: bool,
    pub headers: Vec<&'a str>,
    pub history: Vec<Value>,
    previous: Option<String>,
    /// The body that the model last got.
    pub sent: String,
}

impl<'a> Agent<'a> {
    pub fn new(proxy: &'a Proxy, api: Api, prompt: &str) -> Self {
        let (headers, history, previous, sent) = Default::default();
        let mut agent = Self { proxy, api, is_streamed: false, headers, history, previous, sent };
        agent.prompt(prompt);
        agent
    }

    pub fn prompt(&mut self, text: &str) {
        let text = format!("{text} for {SECRET}");
        self.history.push(match self.api {
            Api::Gemini => json!({"role": "user", "parts": [{"text": text}]}),
            _ => json!({"role": "user", "content": text}),
        });
    }

    /// Sends the history, and has the upstream answer in these words.
    pub fn ask(&mut self, status: u16, response: &str) {
        let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
        let tools = ["get_order", "refund_order"].map(|name| match self.api {
            Api::Chat => json!({"type": "function", "function": {"name": name, "parameters": schema}}),
            Api::Responses | Api::Stored => json!({"type": "function", "name": name, "parameters": schema}),
            Api::Messages => json!({"name": name, "input_schema": schema}),
            Api::Gemini => json!({"functionDeclarations": [{"name": name, "parametersJsonSchema": schema}]}),
        });
        let (path, request) = match self.api {
            Api::Chat => ("/v1/chat/completions", json!({"messages": self.history, "model": "m", "tools": tools})),
            Api::Responses | Api::Stored => (
                "/v1/responses",
                json!({"model": "m", "input": self.history, "tools": tools, "previous_response_id": self.previous}),
            ),
            Api::Messages => {
                ("/v1/messages?beta=true", json!({"model": "m", "messages": self.history, "tools": tools}))
            }
            Api::Gemini => ("/v1beta/models/m:generateContent", json!({"contents": self.history, "tools": tools})),
        };
        self.sent = self.proxy.exchange(path, &self.headers, request.to_string().as_bytes(), status, response);
    }

    /// The model asks for a tool, and the agent puts its result in the history.
    pub fn call(&mut self, tool: &str, arguments: Value, result: &str) {
        // Some providers give every call the same id.
        let (id, text) = (if self.api == Api::Chat { "call_0".into() } else { fresh_id() }, arguments.to_string());
        let (said, result) = match self.api {
            Api::Chat => (
                json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": tool, "arguments": text}}]}),
                json!({"role": "tool", "tool_call_id": id, "content": result}),
            ),
            Api::Responses | Api::Stored => (
                json!({"type": "function_call", "call_id": id, "name": tool, "arguments": text}),
                json!({"type": "function_call_output", "call_id": id, "output": result}),
            ),
            Api::Messages => (
                json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": tool, "input": arguments}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}),
            ),
            Api::Gemini => (
                json!({"role": "model", "parts": [{"functionCall": {"name": tool, "args": arguments}}]}),
                json!({"role": "user", "parts": [{"functionResponse": {"name": tool, "response": {"output": result}}}]}),
            ),
        };
        self.hear(said);
        self.history.push(result);
    }

    pub fn answer(&mut self) {
        self.hear(match self.api {
            Api::Chat => json!({"role": "assistant", "content": SECRET}),
            Api::Gemini => json!({"role": "model", "parts": [{"text": SECRET}]}),
            _ => json!({"role": "assistant", "content": [{"type": "text", "text": SECRET}]}),
        });
    }

    fn hear(&mut self, said: Value) {
        let (id, usage) = (fresh_id(), json!({"input_tokens": 10, "output_tokens": 2}));
        let (whole, events) = match self.api {
            Api::Chat => {
                let usage = json!({"prompt_tokens": 10, "completion_tokens": 2});
                let choice =
                    |key: &str| json!({"id": id, "choices": [{key: said, "finish_reason": "stop"}], "usage": usage});
                (choice("message"), vec![choice("delta")])
            }
            Api::Responses | Api::Stored => {
                let whole = json!({"id": id, "status": "completed", "output": [said], "usage": usage, "error": null});
                (whole.clone(), vec![json!({"type": "response.completed", "response": whole})])
            }
            Api::Messages => {
                let block = &said["content"][0];
                let pieces = block.get("input").map(|input| json!({"partial_json": input.to_string()}));
                let events = vec![
                    json!({"type": "message_start", "message": {"id": id, "usage": usage}}),
                    json!({"type": "content_block_start", "index": 0, "content_block": block}),
                    json!({"type": "content_block_delta", "index": 0, "delta": pieces.as_ref().unwrap_or(block)}),
                    json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
                ];
                (json!({"id": id, "content": [block], "stop_reason": "end_turn", "usage": usage}), events)
            }
            Api::Gemini => {
                let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 2});
                let whole = json!({"candidates": [{"content": said, "finishReason": "STOP"}], "usageMetadata": usage});
                (whole.clone(), vec![whole])
            }
        };
        let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        self.ask(200, &if self.is_streamed { stream } else { whole.to_string() });
        if self.api == Api::Stored {
            (self.history, self.previous) = (Vec::new(), Some(id));
        } else {
            self.history.push(said);
        }
    }
}

fn fresh_id() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("id_x7Kq2mPa9ZrT4b{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

pub fn order() -> Value {
    json!({"id": "A-1"})
}
