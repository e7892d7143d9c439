//! The collector: from OTLP bytes to evidence that holds no content.
//!
//! A request goes one way through these modules:
//! [`receive`] or [`files`] → [`otlp`] or [`transcripts`] → [`dialects`] → [`judge`] (with [`schema`], [`failure`] and [`privacy`]).

pub mod dialects;
pub mod failure;
pub mod files;
pub mod judge;
pub mod labels;
mod memo;
pub mod observation;
pub mod otlp;
pub mod privacy;
pub mod receive;
pub mod record;
pub mod schema;
pub mod transcripts;
pub mod value;
mod wildcard;
