//! `callgauge serve`, over real sockets.

mod access;
mod api;
mod durability;
mod limits;
mod notifications;
mod operation;
mod protocol;
pub mod senders;
mod server;

pub use server::{ANY_PORTS, Ask, Server, eventually};
