//! Runs the user's command, passes signals to it, and leaves none of its processes behind.
//!
//! A *keeper* stands between the proxy and the command: a second copy of this program, which outlives the proxy just
//! long enough to end the command's processes. All stay in the proxy's process group, so a terminal treats the command
//! as it would without them.

mod keeper;
mod process;
mod search_path;
mod signals;

pub use keeper::keep;
pub use process::{Child, Ended, KEEPER_COMMAND, exit_as};
pub use signals::Signals;
