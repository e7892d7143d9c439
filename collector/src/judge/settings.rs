//! The `[runs]` and `[evaluators]` sections.

use std::num::NonZeroU16;

use serde::Deserialize;

use crate::observation::Evaluation;
use crate::wildcard;

const DEFAULT_IDLE_MINUTES: u16 = 30;

const PASSING: &[&str] = &["pass", "passed", "true", "yes", "correct", "success", "succeeded", "successful", "ok"];
const FAILING: &[&str] = &["fail", "failed", "false", "no", "incorrect", "failure", "unsuccessful", "wrong"];

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunSettings {
    /// The services whose runs are conversations, not traces. `*` stands for any text.
    pub by_conversation: Vec<String>,
    /// The silence that ends such a run.
    #[schemars(extend("default" = DEFAULT_IDLE_MINUTES))]
    pub idle_minutes: Option<NonZeroU16>,
}

impl RunSettings {
    /// The silence in seconds that ends a run of this service, or `None` if its runs are not conversations.
    pub(super) fn conversation_gap(&self, service: &str) -> Option<u32> {
        let minutes = self.idle_minutes.map_or(DEFAULT_IDLE_MINUTES, NonZeroU16::get);
        self.by_conversation.iter().any(|pattern| wildcard::matches(pattern, service)).then(|| u32::from(minutes) * 60)
    }
}

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Evaluators {
    /// The names of evaluations that count as `task_success`.
    pub task_success: Vec<String>,
    /// The names of evaluations that count as `tool_selection`.
    pub tool_selection: Vec<String>,
    /// The least score that passes. Without it only 0 and 1 are verdicts.
    pub pass_score: Option<f64>,
}

impl Evaluators {
    pub(super) fn name<'a>(&self, name: &'a str) -> &'a str {
        let mapped = [("task_success", &self.task_success), ("tool_selection", &self.tool_selection)];
        let maps = |patterns: &[String]| patterns.iter().any(|pattern| wildcard::matches(pattern, name));
        mapped.into_iter().find(|(_, patterns)| maps(patterns)).map_or(name, |(standard, _)| standard)
    }

    pub(super) fn passed(&self, evaluation: &Evaluation) -> Option<bool> {
        let label = evaluation.label.unwrap_or_default().trim();
        let says = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(label));
        match (evaluation.score, self.pass_score) {
            _ if says(PASSING) => Some(true),
            _ if says(FAILING) => Some(false),
            (Some(score), Some(least)) => Some(score >= least),
            (Some(score), None) if score == 0.0 || score == 1.0 => Some(score == 1.0),
            _ => None,
        }
    }
}
