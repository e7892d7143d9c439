//! Mock files: reading one, answering from it, and recording one.

mod file;
mod lines;
mod mask;
mod recording;
mod server;
#[cfg(test)]
mod tests;

pub use file::MockError;
pub use lines::UsedLines;
pub use recording::Recording;
pub use server::Mock;
