//! Version 1: null for "not found", errors that name no cause, and network faults passed on to the model.

use jsonschema::ValidationError;
use serde_json::Value;

use super::{Failure, Reply, execute};
use crate::shop::{Shop, Trouble};

pub fn run(tool: &str, arguments: &Value, shop: &mut Shop) -> Reply {
    execute(tool, arguments, shop).or_else(|trouble| match trouble {
        Trouble::NoSuchCustomer | Trouble::NoSuchOrder => Ok(Value::Null),
        Trouble::NotDelivered | Trouble::AlreadySent | Trouble::UnknownCountry => Err(error("_OTHER", "failed")),
        Trouble::Unavailable => Err(error("unavailable", "503 Service Unavailable")),
        Trouble::TimedOut => Err(error("timeout", "timed out")),
    })
}

/// Frameworks pass on what their validator says.
pub fn reject(fault: &ValidationError) -> Failure {
    error("invalid_arguments", &format!("invalid arguments{}: {fault}", fault.instance_path()))
}

fn error(kind: &'static str, text: &str) -> Failure {
    Failure { kind, text: format!("Error: {text}") }
}
