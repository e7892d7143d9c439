//! The parts of a transparent HTTP relay: a [`Listener`], an [`Upstream`], and a [`tee`] for the bodies between them.

mod body;
mod connector;
mod copy;
mod headers;
mod listener;
mod upstream;

pub use body::{Body, End, Tap, Whole, full, lend, read_whole, tee};
pub use copy::{BodyCopy, Encoding, LARGEST_BODY, Unreadable, events};
pub use headers::is_event_stream;
pub use listener::{Listener, refusal};
pub use upstream::{Address, AddressError, HangUp, Upstream};
