//! One run of the agent, traced in the OpenTelemetry GenAI conventions.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::SdkTracer;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::Dice;
use crate::model::Model;
use crate::shop::Shop;
use crate::task::{Label, Task};
use crate::tools::{Release, Reply, Toolbox};

const AGENT: &str = "support";
const INSTRUCTIONS: &str =
    r#"[{"type":"text","content":"You help a shop's customers. Read an order before you change it."}]"#;
const BYTES_PER_TOKEN: usize = 4;
/// The chance that the provider refuses a request, and what it then says.
const OVERLOADS: f64 = 0.02;
const OVERLOADED: &str = "503 The model is overloaded. Try again later.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// Model spans hold the messages and the definitions. A call that its schema rejects gets no tool span.
    Full,
    /// No messages, and the definitions once a run. Every call gets a tool span, as nothing else would show it.
    Lean,
}

pub struct Agent<'a> {
    pub tracer: &'a SdkTracer,
    pub release: &'a Release,
    pub model: &'a Model,
    pub detail: Detail,
}

impl Agent<'_> {
    /// Gives the run's label and the number of calls that it made.
    pub fn run(&self, task: &Task, start: SystemTime, dice: &mut Dice) -> (Label, u64) {
        let tools = self.release.tools;
        let mut attributes = vec![
            KeyValue::new("gen_ai.agent.name", AGENT),
            KeyValue::new("callgauge.task.id", task.id.clone()),
            KeyValue::new("user.id", task.customer.customer_id.clone()),
        ];
        if self.detail == Detail::Lean {
            attributes.push(KeyValue::new("gen_ai.tool.definitions", tools.definitions.clone()));
        }
        let root = span("invoke_agent", AGENT, start, attributes).start_with_context(self.tracer, &Context::new());
        let (shop, own_dice) = (task.shop(Dice::from_rng(dice)), Dice::from_rng(dice));
        let mut conversation = Conversation {
            agent: self,
            tools,
            root: Context::new().with_span(root),
            shop,
            provider: Dice::from_rng(&mut own_dice.clone()),
            dice: own_dice,
            died: false,
            now: start,
            history: Vec::new(),
            context_bytes: INSTRUCTIONS.len() + tools.definitions.len(),
            calls: 0,
        };
        let prompt = task.request.text();
        conversation.remember("user", prompt.len(), || json!({"type": "text", "content": prompt}));
        let answer = self.model.serve(&task.request, &mut conversation, dice);
        conversation.model_turn("stop", answer.len(), || json!({"type": "text", "content": answer}));

        let root = conversation.root.span();
        if conversation.died {
            root.set_status(Status::error(OVERLOADED));
        }
        root.end_with_timestamp(conversation.now);
        let label = task.label(root.span_context().trace_id().to_string(), &conversation.shop);
        (Label { success: label.success && !conversation.died, ..label }, conversation.calls)
    }
}

/// The framework's part: it passes the model's calls to the tools, and records both.
pub struct Conversation<'a> {
    agent: &'a Agent<'a>,
    pub tools: &'static Toolbox,
    root: Context,
    shop: Shop,
    dice: Dice,
    provider: Dice,
    /// A request to the model has failed. The script plays on to its end, but nothing more is recorded.
    died: bool,
    now: SystemTime,
    /// Each message as JSON. Empty in a lean run.
    history: Vec<String>,
    context_bytes: usize,
    calls: u64,
}

impl Conversation<'_> {
    /// One turn with one call. An error is the text that the model is shown.
    pub fn call(&mut self, tool: &'static str, arguments: &Value) -> Result<Value, String> {
        let id = format!("call_{:08x}", self.dice.random::<u32>());
        let written = arguments.to_string();
        let request = || json!({"type": "tool_call", "id": id, "name": tool, "arguments": arguments});
        self.model_turn("tool_call", tool.len() + written.len(), request);
        self.calls += u64::from(!self.died);

        let checked = self.tools.check(tool, arguments);
        let traced = checked.is_ok() || self.agent.detail == Detail::Lean;
        let reply = checked.and_then(|()| (self.tools.run)(tool, arguments, &mut self.shop));
        let shown = reply.as_ref().map_or_else(|failure| failure.text.clone(), Value::to_string);
        self.remember("tool", shown.len(), || json!({"type": "tool_call_response", "id": id, "response": shown}));
        if traced && !self.died {
            self.trace_tool(tool, id, written, &reply, shown);
        }
        reply.map_err(|failure| failure.text)
    }

    fn trace_tool(&mut self, tool: &'static str, id: String, arguments: String, reply: &Reply, shown: String) {
        let attributes = vec![
            KeyValue::new("gen_ai.tool.name", tool),
            KeyValue::new("gen_ai.tool.call.id", id),
            KeyValue::new("gen_ai.tool.call.arguments", arguments),
        ];
        let mut span =
            span("execute_tool", tool, self.now, attributes).start_with_context(self.agent.tracer, &self.root);
        match reply {
            Ok(_) => span.set_attribute(KeyValue::new("gen_ai.tool.call.result", shown)),
            Err(failure) => {
                span.set_attribute(KeyValue::new("error.type", failure.kind));
                span.set_status(Status::error(shown));
            }
        }
        self.now += Duration::from_millis(1 + self.shop.take_waited_ms());
        span.end_with_timestamp(self.now);
    }

    fn model_turn(&mut self, finish_reason: &str, bytes: usize, part: impl Fn() -> Value) {
        let Agent { tracer, release, model, detail } = *self.agent;
        if self.died {
            return;
        }
        if self.provider.random_bool(OVERLOADS) && !release.retries_the_model {
            let attributes = vec![KeyValue::new("gen_ai.request.model", model.name)];
            let mut chat = span("chat", model.name, self.now, attributes).start_with_context(tracer, &self.root);
            (self.died, self.now) = (true, self.now + Duration::from_millis(80));
            chat.set_status(Status::error(OVERLOADED));
            return chat.end_with_timestamp(self.now);
        }
        let output_tokens = bytes.div_ceil(BYTES_PER_TOKEN);
        let mut attributes = vec![
            KeyValue::new("gen_ai.provider.name", "scripted"),
            KeyValue::new("gen_ai.request.model", model.name),
            KeyValue::new("gen_ai.usage.input_tokens", (self.context_bytes / BYTES_PER_TOKEN) as i64),
            KeyValue::new("gen_ai.usage.output_tokens", output_tokens as i64),
        ];
        if detail == Detail::Full {
            let output = json!([{"role": "assistant", "parts": [part()], "finish_reason": finish_reason}]);
            attributes.extend([
                KeyValue::new("gen_ai.system_instructions", INSTRUCTIONS),
                KeyValue::new("gen_ai.tool.definitions", self.tools.definitions.clone()),
                KeyValue::new("gen_ai.input.messages", format!("[{}]", self.history.join(","))),
                KeyValue::new("gen_ai.output.messages", output.to_string()),
            ]);
        }
        let chat = span("chat", model.name, self.now, attributes).with_kind(SpanKind::Client);
        self.now += Duration::from_millis(self.dice.random_range(200..700) + model.ms_per_token * output_tokens as u64);
        chat.start_with_context(tracer, &self.root).end_with_timestamp(self.now);
        self.remember("assistant", bytes, part);
    }

    fn remember(&mut self, role: &str, bytes: usize, part: impl Fn() -> Value) {
        self.context_bytes += bytes;
        if self.agent.detail == Detail::Full {
            self.history.push(json!({"role": role, "parts": [part()]}).to_string());
        }
    }
}

fn span(operation: &'static str, target: &str, start: SystemTime, mut attributes: Vec<KeyValue>) -> SpanBuilder {
    attributes.insert(0, KeyValue::new("gen_ai.operation.name", operation));
    SpanBuilder::from_name(format!("{operation} {target}")).with_start_time(start).with_attributes(attributes)
}
