//! Stands between an agent and its model or its tools, and records the tool calls that pass.
//!
//! [`http`] relays bytes and keeps a copy. The copy waits in the [`recorder`]'s queue, where another thread turns it
//! into the spans that an instrumented agent would have sent. [`faults`] decides which calls are made to fail, and
//! [`child`] runs the user's command, which [`launch`] points at the [`model`] proxy.

pub mod child;
pub mod faults;
pub mod http;
pub mod launch;
pub mod mcp;
pub mod model;
pub mod recorder;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic on one connection must not stop the traffic of the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
