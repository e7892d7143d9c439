//! The agent's six tools. Both versions do the same work; they differ in their definitions and in what they say.

mod v1;
mod v2;

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use crate::shop::{Shop, Trouble};

/// A failed call: `kind` goes to the trace as `error.type`, and `text` to the model.
pub struct Failure {
    pub kind: &'static str,
    pub text: String,
}

pub type Reply = Result<Value, Failure>;

/// A `service.version`. Its major number, 1 or 2, picks the tools.
#[derive(Clone)]
pub struct Release {
    pub(crate) version: String,
    pub(crate) tools: &'static Toolbox,
    /// Its client sends a request again when the provider is overloaded.
    pub(crate) retries_the_model: bool,
}

impl FromStr for Release {
    type Err = &'static str;

    fn from_str(version: &str) -> Result<Self, Self::Err> {
        static V1: LazyLock<Toolbox> =
            LazyLock::new(|| Toolbox::new(include_str!("v1.json"), v1::run, v1::reject).expect("v1.json is valid"));
        static V2: LazyLock<Toolbox> =
            LazyLock::new(|| Toolbox::new(include_str!("v2.json"), v2::run, v2::reject).expect("v2.json is valid"));
        let (tools, retries_the_model) = match version.split('.').next() {
            Some("1") => (&*V1, false),
            Some("2") => (&*V2, true),
            _ => return Err("a version is 1.x (badly designed tools) or 2.x (after the advice)"),
        };
        Ok(Self { version: version.to_owned(), tools, retries_the_model })
    }
}

impl Release {
    /// Gives the same tools other definitions, which live as long as the process.
    pub(crate) fn redefine(&mut self, definitions: &str) -> anyhow::Result<()> {
        let redefined = Toolbox::new(definitions, self.tools.run, self.tools.reject)?;
        for (tool, _) in &self.tools.tools {
            let name = &tool["name"];
            ensure!(redefined.tools.iter().any(|(other, _)| other["name"] == *name), "the tool {name} is missing");
        }
        self.tools = Box::leak(Box::new(redefined));
        Ok(())
    }
}

type Run = fn(&str, &Value, &mut Shop) -> Reply;
type Reject = fn(&ValidationError) -> Failure;

pub struct Toolbox {
    tools: Vec<(Value, Validator)>,
    /// The definitions as they were written.
    pub source: String,
    /// The value of `gen_ai.tool.definitions`.
    pub definitions: Arc<str>,
    pub run: Run,
    reject: Reject,
}

impl Toolbox {
    fn new(source: &str, run: Run, reject: Reject) -> anyhow::Result<Self> {
        let tools: Vec<Value> = serde_json::from_str(source)?;
        let definitions = json!(tools).to_string().into();
        let compile = |tool: Value| {
            let validator = jsonschema::validator_for(&tool["parameters"]).map_err(|error| anyhow::anyhow!("{error}"));
            let validator =
                validator.with_context(|| format!("the parameters of {} are no JSON Schema", tool["name"]))?;
            Ok((tool, validator))
        };
        let tools = tools.into_iter().map(compile).collect::<anyhow::Result<_>>()?;
        Ok(Self { tools, source: source.to_owned(), definitions, run, reject })
    }

    pub fn definition(&self, name: &str) -> &Value {
        &self.tool(name).0
    }

    /// The check that a framework makes before it runs a tool.
    pub fn check(&self, name: &str, arguments: &Value) -> Result<(), Failure> {
        self.tool(name).1.validate(arguments).map_err(|fault| (self.reject)(&fault))
    }

    fn tool(&self, name: &str) -> &(Value, Validator) {
        self.tools.iter().find(|(tool, _)| tool["name"] == name).expect("the script calls only these tools")
    }
}

/// The arguments have passed their schema.
fn execute(tool: &str, arguments: &Value, shop: &mut Shop) -> Result<Value, Trouble> {
    let text = |parameter: &str| arguments[parameter].as_str().unwrap_or_default();
    let order_id = text("order_id");
    let done = |status: &str| json!({"order_id": order_id, "status": status});
    match tool {
        "find_customer" => shop.customer(text("email")).map(|customer| json!(customer)),
        "list_orders" => {
            let orders = shop.orders_of(text("customer_id"))?;
            Ok(orders.iter().map(|order| json!({"order_id": order.order_id, "item": order.item})).collect())
        }
        "get_order" => shop.order(order_id).map(|order| json!(order)),
        "refund_order" => {
            let amount = arguments["amount"].as_u64().unwrap_or_default();
            shop.refund(order_id, amount, arguments["idempotency_key"].as_str()).map(|()| done("refunded"))
        }
        "cancel_order" => shop.cancel(order_id).map(|()| done("cancelled")),
        "change_address" => shop.redirect(order_id, text("street"), text("country")).map(|()| done("redirected")),
        _ => unreachable!("{tool} has a definition and no code"),
    }
}
