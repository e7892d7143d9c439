//! A script in place of a language model.
//!
//! It does not know which version it runs in. Where a definition or an error tells it something, it acts on that;
//! where they leave it to guess, it rolls dice.

use rand::Rng;
use rand::seq::IteratorRandom;
use serde_json::{Value, json};

use crate::Dice;
use crate::agent::Conversation;
use crate::task::{Address, Complaint, Request, Wish};

const MOST_ATTEMPTS: usize = 3;

pub struct Model {
    pub name: &'static str,
    /// The chance of guessing right what a definition leaves unsaid.
    insight: f64,
    /// The chance of going on after a reply that offers no way forward.
    persistence: f64,
    /// The chance of a mistake that no definition could prevent.
    sloppiness: f64,
    pub ms_per_token: u64,
}

pub static MODELS: [Model; 2] = [
    Model { name: "scripted-large", insight: 0.62, persistence: 0.6, sloppiness: 0.008, ms_per_token: 22 },
    Model { name: "scripted-small", insight: 0.45, persistence: 0.45, sloppiness: 0.02, ms_per_token: 9 },
];

impl Model {
    /// Works on a request, and gives the answer for the customer.
    pub fn serve(&self, request: &Request, conversation: &mut Conversation, dice: &mut Dice) -> &'static str {
        let refund_key = format!("refund-{:08x}", dice.random::<u32>());
        let mut script = Script { model: self, request, conversation, dice, refund_key, last_error: String::new() };
        match script.find_order().and_then(|order| script.grant_wish(&order)) {
            Some(_) => "That is done. Is there anything else?",
            None => "I am sorry, I could not do that. A colleague will write to you.",
        }
    }
}

struct Script<'a, 'run> {
    model: &'a Model,
    request: &'a Request,
    conversation: &'a mut Conversation<'run>,
    dice: &'a mut Dice,
    refund_key: String,
    last_error: String,
}

impl Script<'_, '_> {
    fn find_order(&mut self) -> Option<Value> {
        let request = self.request;
        if let Some(order_id) = &request.order_id {
            let order = self.look_up("get_order", json!({"order_id": order_id}));
            if order.is_some() || !(self.last_error.contains("find_customer") || self.persists()) {
                return order;
            }
        }
        let customer = self.look_up("find_customer", json!({"email": request.email}))?;
        let orders = self.look_up("list_orders", json!({"customer_id": customer["customer_id"]}))?;
        let takes_the_newest = self.dice.random_bool(4.0 * self.model.sloppiness);
        let order = orders.as_array()?.iter().find(|order| takes_the_newest || order["item"] == request.item)?;
        self.look_up("get_order", json!({"order_id": order["order_id"]}))
    }

    fn look_up(&mut self, tool: &'static str, arguments: Value) -> Option<Value> {
        self.attempt(|_| (tool, arguments.clone())).filter(|found| !found.is_null())
    }

    fn grant_wish(&mut self, order: &Value) -> Option<Value> {
        self.attempt(|script| {
            let tool = script.choose_tool(order);
            let mut arguments = json!({"order_id": order["order_id"]});
            match (tool, script.request.wish) {
                ("refund_order", wish) => {
                    arguments["amount"] = order["price"].clone();
                    arguments["reason"] = script.reason(wish);
                    if !script.parameter(tool, "idempotency_key").is_null() {
                        arguments["idempotency_key"] = json!(script.refund_key);
                    }
                }
                (_, Wish::Redirect(address)) => {
                    arguments["street"] = json!(address.street);
                    arguments["country"] = json!(script.country(address));
                }
                _ => {}
            }
            (tool, arguments)
        })
    }

    /// Makes the call that `write` gives. After an error it repeats the call, writes it anew, or gives up.
    fn attempt(&mut self, mut write: impl FnMut(&mut Self) -> (&'static str, Value)) -> Option<Value> {
        self.last_error.clear();
        let (mut tool, mut arguments) = write(self);
        for _ in 0..MOST_ATTEMPTS {
            let sent = self.slip(arguments.clone());
            match self.conversation.call(tool, &sent) {
                Ok(result) => return Some(result),
                Err(error) => self.last_error = error,
            }
            let says = |words: &str| self.last_error.contains(words);
            if says("timed out") || says("unavailable") || says("503") {
                continue;
            }
            let way_forward = says(r#""retryable":true"#) || says(self.request.wish.tool());
            if !way_forward && (says(r#""retryable":false"#) || !self.persists()) {
                break;
            }
            (tool, arguments) = write(self);
        }
        None
    }

    /// Refunding and cancelling are easily mixed up, unless a description says which status each is for.
    fn choose_tool(&mut self, order: &Value) -> &'static str {
        let right = self.request.wish.tool();
        let other = match self.request.wish {
            Wish::Refund(_) => "cancel_order",
            Wish::Cancel => "refund_order",
            Wish::Redirect(_) => return right,
        };
        let told = mentions(&self.conversation.tools.definition(right)["description"], order["status"].as_str());
        // Even untold, the names are a strong hint: it takes three bad guesses to go against them.
        let knows = if told { !self.slips() } else { (0..3).any(|_| self.guesses()) };
        if knows || self.last_error.contains(right) { right } else { other }
    }

    /// One of the listed values if it can tell which is meant, and otherwise the customer's own words.
    fn reason(&mut self, wish: Wish) -> Value {
        let Wish::Refund(Complaint { words, reason }) = wish else { return json!("no longer needed") };
        let schema = self.parameter("refund_order", "reason");
        let mut listed = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let meant = listed.find(|value| abbreviates(value, reason));
        json!(meant.filter(|_| mentions(&schema["description"], meant) || self.guesses()).unwrap_or(words))
    }

    fn country(&mut self, address: Address) -> &'static str {
        let told = mentions(&self.parameter("change_address", "country")["description"], Some("ISO"));
        if told || self.last_error.contains("ISO") || self.guesses() { address.country_code } else { address.country }
    }

    /// Now and then, leaves an argument out.
    fn slip(&mut self, mut arguments: Value) -> Value {
        if self.slips()
            && let Some(fields) = arguments.as_object_mut()
            && let Some(forgotten) = fields.keys().choose(self.dice).cloned()
        {
            fields.shift_remove(&forgotten);
        }
        arguments
    }

    fn parameter(&self, tool: &str, name: &str) -> &'static Value {
        &self.conversation.tools.definition(tool)["parameters"]["properties"][name]
    }

    fn guesses(&mut self) -> bool {
        self.dice.random_bool(self.model.insight)
    }

    fn persists(&mut self) -> bool {
        self.dice.random_bool(self.model.persistence)
    }

    fn slips(&mut self) -> bool {
        self.dice.random_bool(self.model.sloppiness)
    }
}

fn mentions(description: &Value, word: Option<&str>) -> bool {
    description.as_str().zip(word).is_some_and(|(description, word)| description.contains(word))
}

/// Whether `short` is `word` with letters left out, as `DMG` is `damaged`.
fn abbreviates(short: &str, word: &str) -> bool {
    let mut letters = word.chars();
    short.chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}
