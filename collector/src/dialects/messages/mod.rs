//! Finds requests and replies in a model's input and output, in any provider's or framework's form.

mod body;
mod history;
mod input;
mod message;
mod output;
mod parts;

pub use body::visit;
pub use history::Histories;
pub use input::Input;
pub use message::{Message, Speaker, unwrapped};
pub use output::Output;
