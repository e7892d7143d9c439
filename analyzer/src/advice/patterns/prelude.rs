//! What every pattern is written with.

pub use callgauge_model::ErrorClass;
pub use itertools::Itertools;
pub use serde_json::json;

pub use crate::advice::candidate::*;
pub use crate::advice::pattern::Pattern;
pub use crate::advice::problem::Problem;
pub use crate::advice::select::Select;
pub use crate::advice::subject::*;
pub use crate::advice::survey::Survey;
pub use crate::advice::threshold::*;
pub use crate::advice::tool::Tool;
pub use crate::advice::wording::*;
pub use callgauge_derive::assemble::Reaction;
pub use callgauge_derive::signals::{FIRST_FAILURE, REFUSALS};
pub use callgauge_derive::tables::name;
