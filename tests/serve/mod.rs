//! `callgauge serve`, over real sockets.

mod access;
mod durability;
mod limits;
mod protocol;
mod senders;
mod server;

pub use server::{ANY_PORTS, Ask, Server, eventually};
