//! Stands between an agent and an MCP server, or in the server's place.
//!
//! A transport ([`stdio`] or [`http`]) passes bytes on, and shows each message to the [`Relay`]. That queues a copy for
//! the [`CallObserver`], which makes a span of each call. Messages are parsed on the traffic's path only for faults, a
//! [`Mock`] or a [`Recording`].

mod call;
mod damage;
mod framing;
pub mod http;
mod interceptor;
mod message;
mod mock;
mod observer;
mod peers;
mod relay;
mod route;
pub mod stdio;
#[cfg(test)]
mod tests;
mod tracker;

pub use mock::{Mock, MockError, Recording};
pub use observer::{CallObserver, Event};
pub use relay::Relay;
