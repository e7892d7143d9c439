//! A seeded shop agent that writes GenAI spans. Left alone it is healthy, with the noise of any real agent.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{self, Record};

/// What the telemetry holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Telemetry {
    /// Verdicts, tasks, messages and annotations.
    Full,
    /// Definitions, and tool spans with their arguments and results.
    Bare,
    /// Names and statuses.
    Blind,
}

/// What follows a run's last call.
#[derive(Clone, Copy)]
pub enum End {
    Reply(&'static str),
    ModelError(&'static str),
    RunError(&'static str),
    /// The model asks for this tool, and nothing answers.
    Request(&'static str),
    Silence,
}

pub struct Run {
    rng: StdRng,
    pub number: u64,
    pub telemetry: Telemetry,
    pub tools: Vec<Value>,
    /// The order that the user names in the prompt.
    pub order: String,
    /// Attributes of the root span, and of the next tool span.
    pub root: Value,
    pub next_call: Value,
    pub success: bool,
    pub end: End,
    pub model: &'static str,
    /// How long the next call takes.
    pub seconds: f64,
    clock: f64,
    replies: Vec<Value>,
    records: Vec<Record>,
}

pub fn tool(name: &str, description: &str, properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().unwrap().keys().take(1));
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"type": "function", "name": name, "description": description, "parameters": schema})
}

fn shop_tools() -> Vec<Value> {
    let text = json!({"type": "string"});
    let reason = json!({"type": "string", "enum": ["damaged", "late", "other"]});
    vec![
        tool("search_products", "Search the catalogue by keyword.", json!({"query": text})),
        tool("get_order", "Get one order with its items.", json!({"order_id": text})),
        tool("get_stock", "Count the units in the warehouse.", json!({"item": text})),
        tool("get_delivery", "Say where a parcel is now.", json!({"order_id": text})),
        tool(
            "refund_order",
            "Pay money back.",
            json!({"order_id": text, "amount": {"type": "number"}, "reason": reason}),
        ),
        tool("escalate", "Hand the case to a person.", json!({"summary": text})),
    ]
}

impl Run {
    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    pub fn wait(&mut self, seconds: f64) {
        self.clock += seconds;
    }

    pub fn of_order(&self) -> Value {
        json!({"order_id": self.order})
    }

    pub fn refund(&self, reason: &str) -> Value {
        json!({"order_id": self.order, "amount": 20, "reason": reason})
    }

    /// The exception ends the run, and the model gets no further turn.
    pub fn abort(&mut self) {
        (self.end, self.success) = (End::RunError("the tool threw"), false);
    }

    fn add(&mut self, seconds: f64, record: impl FnOnce(u64) -> Record) {
        let record = record(self.records.len() as u64 + 2);
        self.records.push(record.trace(self.number + 1).under(1).during(self.clock, self.clock + seconds));
        self.wait(seconds + 0.1);
    }

    fn chat(&self) -> impl Fn(u64) -> Record + use<> {
        let attributes = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": self.model});
        move |id| otlp::span(id, "chat").with(attributes.clone())
    }

    fn model_turn(&mut self, part: Value) {
        let prompt =
            json!({"role": "user", "parts": [{"type": "text", "content": format!("About order {}", self.order)}]});
        let messages = match self.telemetry {
            Telemetry::Full => json!({
                "gen_ai.input.messages": ([&[prompt], &self.replies[..]].concat()),
                "gen_ai.output.messages": [{"role": "assistant", "parts": [part]}],
            }),
            _ => json!({}),
        };
        let chat = self.chat();
        self.add(0.4, |id| chat(id).with(messages));
    }

    fn call(&mut self, name: &str, arguments: &Value, outcome: Result<String, &str>) {
        let call_id = format!("call-{}", self.replies.len());
        let request = json!({"type": "tool_call", "id": call_id, "name": name, "arguments": arguments});
        self.model_turn(request.clone());
        let told = outcome.as_ref().map_or_else(|error| format!("Error: {error}"), String::clone);
        self.replies.push(json!({"role": "assistant", "parts": [request]}));
        self.replies
            .push(json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": told}]}));
        let (blind, attributes) =
            (self.telemetry == Telemetry::Blind, std::mem::replace(&mut self.next_call, json!({})));
        let seconds = std::mem::replace(&mut self.seconds, 0.4);
        self.add(seconds, |id| {
            let span = otlp::tool(id, name).call_id(&call_id).with(attributes);
            match outcome {
                Ok(_) if blind => span,
                Err(_) if blind => span.failing(""),
                Ok(_) => span.arguments(arguments.clone()).result(json!(told)),
                Err(error) => span.arguments(arguments.clone()).failing(error),
            }
        });
    }

    pub fn gets(&mut self, name: &str, arguments: &Value, result: Value) {
        self.gets_text(name, arguments, &result.to_string());
    }

    pub fn gets_text(&mut self, name: &str, arguments: &Value, result: &str) {
        self.call(name, arguments, Ok(result.to_owned()));
    }

    pub fn ok(&mut self, name: &str, arguments: &Value) {
        self.gets(name, arguments, json!({"status": "done"}));
    }

    pub fn fails(&mut self, name: &str, arguments: &Value, error: &str) {
        self.call(name, arguments, Err(error));
    }

    /// A failure that costs the run.
    pub fn loses(&mut self, name: &str, arguments: &Value, error: &str) {
        self.fails(name, arguments, error);
        self.success = false;
    }

    /// A call that succeeds, now and then after a slip or a passing outage.
    pub fn usually(&mut self, name: &str, arguments: &Value) {
        if self.chance(0.03) {
            let (mut slip, parameters) = (arguments.clone(), Vec::from_iter(arguments.as_object().unwrap().keys()));
            let parameter = self.pick(&parameters);
            slip[parameter] = json!([]);
            self.fails(name, &slip, &format!("Invalid arguments: {parameter} must be a single value"));
        } else if self.chance(0.03) {
            self.fails(name, arguments, "503 Service Unavailable, retry after 2 seconds");
            self.wait(3.0);
        }
        self.ok(name, arguments);
    }

    /// One of several errands, none of which is a refund.
    pub fn errand(&mut self) {
        let order = self.of_order();
        match self.pick(&[0, 1, 2, 3]) {
            0 => self.usually("search_products", &json!({"query": "kettle"})),
            1 => {
                self.usually("search_products", &json!({"query": "mug"}));
                self.usually("get_stock", &json!({"item": "mug"}));
            }
            2 if self.chance(0.1) => self.fails("get_order", &order, "Order not found"),
            2 => self.usually("get_order", &order),
            _ => {
                for place in 0..self.pick(&[1, 2, 6]) {
                    self.gets("get_delivery", &order, json!({"stop": place}));
                }
            }
        }
    }

    fn finish(mut self) -> Vec<Record> {
        match (self.end, self.chat()) {
            (End::Reply(text), _) => self.model_turn(json!({"type": "text", "content": text})),
            (End::ModelError(error), chat) => self.add(0.4, |id| chat(id).failing(error)),
            (End::Request(name), _) => {
                self.tools.extend((name != "get_stock").then(|| tool(name, "Ends the run.", json!({}))));
                self.model_turn(json!({"type": "tool_call", "id": "last", "name": name, "arguments": {"item": "pan"}}));
            }
            (End::RunError(_) | End::Silence, _) => {}
        }
        let (mut root, unlucky) = (self.root.take(), self.chance(0.05));
        if self.telemetry == Telemetry::Full {
            root["callgauge.run.success"] = json!(self.success && !unlucky);
            root["callgauge.task.id"] = json!(format!("task-{}", self.number % 10));
            for tool in &mut self.tools {
                let reads = ["get_", "search_"].iter().any(|verb| tool["name"].as_str().unwrap().starts_with(verb));
                tool["annotations"] = json!({"readOnlyHint": reads});
            }
        }
        if self.telemetry != Telemetry::Blind {
            root["gen_ai.tool.definitions"] = json!(self.tools);
        }
        let root = otlp::agent(1, "shop").trace(self.number + 1).during(start(self.number), self.clock).with(root);
        self.records.push(match self.end {
            End::ModelError(error) | End::RunError(error) => root.failing(error),
            _ => root,
        });
        self.records
    }
}

fn start(number: u64) -> f64 {
    number as f64 * 600.0
}

/// A store of `runs` runs of `script`, ten minutes apart.
pub fn simulate(seed: u64, runs: u64, telemetry: Telemetry, script: impl Fn(&mut Run)) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&["import", &scratch.write("runs.jsonl", record(seed, runs, telemetry, script))]);
    scratch
}

/// The same runs as lines of OTLP/JSON.
pub fn record(seed: u64, runs: u64, telemetry: Telemetry, script: impl Fn(&mut Run)) -> String {
    let play = |number| {
        let mut run = Run {
            rng: StdRng::seed_from_u64(seed << 32 | number),
            number,
            telemetry,
            tools: shop_tools(),
            order: format!("ORD-{}", 41_000 + number),
            root: json!({}),
            next_call: json!({}),
            success: true,
            end: End::Reply("That is all."),
            model: "a-model",
            seconds: 0.4,
            clock: start(number),
            replies: Vec::new(),
            records: Vec::new(),
        };
        script(&mut run);
        otlp::json_lines(&run.finish())
    };
    (0..runs).map(play).collect()
}

pub fn healthy(run: &mut Run) {
    run.errand();
    if run.chance(0.5) {
        run.usually("refund_order", &run.refund("late"));
    }
}
