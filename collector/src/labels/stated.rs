//! Labels before the privacy step.

use callgauge_model::LabelField;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// A label as it was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    pub line: usize,
    pub run_id: Option<String>,
    pub task_id: Option<String>,
    pub success: Option<bool>,
    pub expected_tools: Option<Vec<String>>,
    pub allowed_tools: Vec<String>,
    pub forbidden_tools: Vec<String>,
    pub expected_calls: Vec<StatedCall>,
    pub sampled: bool,
    /// Whether each [`LabelField`] was given. One that was given as null has no value above, and is cleared.
    pub given: [bool; LabelField::VARIANTS.len()],
}

impl Stated {
    /// How many tools and arguments it names.
    pub fn names(&self) -> usize {
        let lists = self.expected_tools.iter().chain([&self.allowed_tools, &self.forbidden_tools]).map(Vec::len);
        lists.chain(self.expected_calls.iter().map(|call| 1 + call.arguments.len())).sum()
    }

    /// Every name of a tool in it.
    pub fn tools_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let lists = self.expected_tools.iter_mut().chain([&mut self.allowed_tools, &mut self.forbidden_tools]);
        lists.flatten().chain(self.expected_calls.iter_mut().map(|call| &mut call.tool))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StatedCall {
    pub tool: String,
    /// Each parameter with its value as JSON.
    pub arguments: Vec<(String, String)>,
}
