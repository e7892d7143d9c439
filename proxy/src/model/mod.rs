//! The model proxy, for OpenAI's Chat Completions and Responses, Anthropic's Messages and Gemini's `generateContent`.
//!
//! The [`relay`] copies each [`exchange`]. The [`reader`] takes it apart into its [`request`] and its [`answer`], has
//! [`conversations`] find what it continues, and writes spans for its run. Only where faults are asked for is a request
//! read before it is relayed, by the [`injector`].

mod answer;
mod conversations;
mod exchange;
mod gist;
mod injector;
mod json;
mod reader;
mod recent;
mod relay;
mod request;
mod results;
mod runs;
#[cfg(test)]
mod tests;

pub use exchange::{Event, Trial};
pub use reader::Reader;
pub use relay::{Relay, Route};
