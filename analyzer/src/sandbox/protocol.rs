//! What a sandbox and its worker say to each other, a line of JSON at a time.
//!
//! The worker reads a [`Setup`], and then one query a line. It answers each with a line of rows and a [`Reply`]. Where
//! the reply has a failure, the rows may be incomplete. A worker that passes a limit exits with that limit's code.

use std::time::Duration;

use callgauge_derive::tiers::Tiers;
use serde::{Deserialize, Serialize};

use crate::{Aliases, Error};

pub const OUT_OF_MEMORY: i32 = 71;
pub const SLOW_PLANNING: i32 = 72;

/// What a worker needs to know of the server's configuration.
#[derive(Clone, Deserialize, Serialize)]
pub struct Setup {
    /// The store's folder or bucket.
    pub location: String,
    /// The teams that it reads.
    pub scope: callgauge_store::Scope,
    /// The time that a request to a bucket may take.
    pub timeout: Duration,
    pub tiers: Tiers,
    pub aliases: Aliases,
    pub limits: Limits,
}

/// The limits on one query. The caller must limit its total time.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Limits {
    pub planning_time: Duration,
    /// The memory for the work, and again for the answer.
    pub memory_bytes: usize,
    pub rows: usize,
}

#[derive(Deserialize, Serialize)]
pub struct Reply {
    pub failure: Option<Failure>,
    /// Whether the worker is still small enough to keep.
    pub reusable: bool,
}

/// An [`Error`] on its way between the processes.
#[derive(Deserialize, Serialize)]
pub enum Failure {
    Query(String),
    Server(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            error if error.is_callers_fault() => Self::Query(error.to_string()),
            Error::Failed(cause) => Self::Server(cause),
            error => Self::Server(error.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Query(message) => Self::Sql(message),
            Failure::Server(cause) => Self::Failed(cause),
        }
    }
}
