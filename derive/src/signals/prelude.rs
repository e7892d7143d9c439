//! What every pattern's signals are written with.

pub use callgauge_model::*;
pub use itertools::Itertools;

pub use super::story::*;
pub use crate::assemble::{Call, Layer, Outcome, Reaction};
pub use crate::ending::Ending;
pub use crate::purpose;
pub use crate::tokens::Spent;
