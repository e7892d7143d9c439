//! Version 2: each error gives its cause, a remedy and whether to retry, and network faults are retried in the tool.

use jsonschema::ValidationError;
use serde_json::{Value, json};

use super::{Failure, Reply, execute};
use crate::shop::{Shop, Trouble};

const RETRIES: usize = 2;

pub fn run(tool: &str, arguments: &Value, shop: &mut Shop) -> Reply {
    for _ in 0..RETRIES {
        match execute(tool, arguments, shop) {
            // Safe for a refund too, as it carries an idempotency key.
            Err(Trouble::Unavailable | Trouble::TimedOut) => {}
            settled => return settled.map_err(explain),
        }
    }
    execute(tool, arguments, shop).map_err(explain)
}

pub fn reject(fault: &ValidationError) -> Failure {
    let message = format!("Invalid arguments{}: {fault}. Correct this and call again.", fault.instance_path());
    error("invalid_arguments", true, &message)
}

fn explain(trouble: Trouble) -> Failure {
    let (code, retryable, message) = match trouble {
        Trouble::NoSuchCustomer => ("not_found", false, "Customer not found. Ask for another email address."),
        Trouble::NoSuchOrder => ("not_found", false, "Order not found. Use find_customer and list_orders instead."),
        Trouble::NotDelivered => ("business_rule", false, "Cannot refund before delivery. Use cancel_order instead."),
        Trouble::AlreadySent => ("business_rule", false, "Cannot change a delivered order. Use refund_order instead."),
        Trouble::UnknownCountry => ("invalid_arguments", true, "country must be an ISO 3166 code, such as DE."),
        Trouble::Unavailable => ("unavailable", true, "The shop is unavailable. Try again."),
        Trouble::TimedOut => ("timeout", true, "The payment timed out. Try again with the same idempotency_key."),
    };
    error(code, retryable, message)
}

fn error(code: &'static str, retryable: bool, message: &str) -> Failure {
    Failure {
        kind: code,
        text: json!({"error": {"code": code, "message": message, "retryable": retryable}}).to_string(),
    }
}
