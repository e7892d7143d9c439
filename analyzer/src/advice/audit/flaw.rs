//! What a check of definitions is, and what it finds.

use callgauge_derive::tiers::Tiers;
use serde::Serialize;
use serde_json::Value;

use crate::advice::tool::Tool;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// It can do harm.
    High,
    /// It makes calls fail.
    Medium,
    Low,
}

/// One kind of flaw.
pub struct Check {
    pub id: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub change: &'static str,
    /// The pattern that shows it in traffic.
    pub pattern: &'static str,
    pub(super) find: fn(&Catalogue<'_>) -> Vec<Flaw>,
}

#[derive(Debug, Serialize)]
pub struct Flaw {
    pub tool: String,
    pub parameter: Option<String>,
    pub detail: String,
    /// The piece of schema to put in, where the definition itself says what that is.
    pub schema: Option<Value>,
    /// Orders the flaws of one check.
    #[serde(skip)]
    pub(super) weight: usize,
}

pub(super) struct Catalogue<'a> {
    pub(super) tools: Vec<Tool<'a>>,
    pub(super) tiers: &'a Tiers,
}
