//! Points a command at the model proxy: the SDKs by their variables, and coding agents by their own switches.

mod codex;
mod ports;
mod setup;
#[cfg(test)]
mod tests;

pub use setup::{Environment, Launch};
