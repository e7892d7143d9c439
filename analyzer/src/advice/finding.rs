//! Advice as plain data. The terminal, the report and the HTTP API all show this.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::early::EarlyFailure;
use super::problem::Problem;
use super::select::Select;
use crate::metrics::Waste;
use crate::text::counted;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Advice {
    /// The runs that were looked at.
    pub runs: u64,
    /// How many more it takes before the absence of findings means anything.
    pub runs_needed: u64,
    /// Whether the order rests on task verdicts, rather than on endings, unrecovered failures and wasted tokens alone.
    pub ranked_by_verdicts: bool,
    /// What to fix, the most harmful first.
    pub findings: Vec<Finding>,
    /// Those that have stopped occurring.
    pub resolved: Vec<Finding>,
    pub muted: Vec<Finding>,
    /// While there are too few runs for findings, the failures that were seen, the worst first.
    pub early_failures: Vec<EarlyFailure>,
    /// The tools that were asked about, each with whether it was called.
    #[serde(skip)]
    pub(super) tools: Vec<(String, bool)>,
}

impl Advice {
    /// Open findings, then resolved and muted ones.
    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.resolved).chain(&self.muted)
    }

    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.all().find(|finding| finding.id == id)
    }

    /// What to say of the list as a whole.
    pub fn summary(&self) -> String {
        let runs = counted(self.runs, "run");
        let called = self.tools.iter().filter(|(_, called)| *called).map(|(tool, _)| tool).join(", ");
        let scope = if called.is_empty() { format!("in {runs}") } else { format!("for {called}") };
        match (self.runs_needed, self.findings.is_empty(), self.ranked_by_verdicts) {
            (0, true, _) if called.is_empty() && !self.tools.is_empty() => format!("No such tool was called {scope}."),
            (0, true, _) if !self.muted.is_empty() => format!("Nothing to fix {scope} but what is muted."),
            (0, true, _) if self.resolved.is_empty() => format!("Nothing to fix {scope}."),
            (0, true, _) => {
                format!("Nothing left to fix {scope}: {} resolved.", counted(self.resolved.len() as u64, "finding"))
            }
            (0, false, true) => "Ranked by the runs and tokens that each costs: an association, not proof.".into(),
            (0, false, false) => {
                "Findings that cut runs short come first. The rest are ranked by unrecovered failures and wasted tokens. \
                With labels, all would be ranked by how many runs they cause to fail."
                    .into()
            }
            (needed, ..) => {
                format!("Too little data to advise: this covers {runs}, and it takes at least {}.", self.runs + needed)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Resolved,
    Muted,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Finding {
    /// `PATTERN[/KIND][:TOOL[.PARAMETER]]`: the same for the same defect, in any slice.
    pub id: String,
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    pub status: Status,
    /// What is wrong.
    pub problem: Problem,
    /// The cure.
    #[schema(value_type = String)]
    pub pattern: &'static str,
    pub safety: bool,
    /// Null where the fault is the harness's or the model's, or lies in several tools.
    pub tool: Option<String>,
    /// All that it covers.
    pub tools: Vec<String>,
    pub parameter: Option<String>,
    /// The models that show it, where others do not; else empty.
    pub models: Vec<String>,
    /// A ticket's title.
    pub headline: String,
    /// Sentences with the numbers behind it.
    pub evidence: Vec<String>,
    /// How often it happened.
    pub count: u64,
    /// What `count` is a share of.
    pub total: u64,
    pub runs_affected: u64,
    /// The failures among its runs beyond those of comparable runs; null where those are too few.
    pub runs_lost: Option<f64>,
    /// The 95% interval of `runs_lost`.
    pub runs_lost_low: Option<f64>,
    pub runs_lost_high: Option<f64>,
    /// Its runs that died of it.
    pub runs_ended: u64,
    /// Its runs in which the next attempt did not fix a failure of its own.
    pub runs_unrecovered: u64,
    pub wasted_calls: u64,
    #[serde(flatten)]
    pub waste: Waste,
    pub change: String,
    /// The piece of schema, or the shape of the result or error, to put in. Angle brackets mark what to fill in.
    pub schema: Option<Value>,
    /// What should move once the change is made.
    #[schema(value_type = String)]
    pub metric: &'static str,
    /// The ids of the findings that this one explains, and that are left out for it.
    pub symptoms: Vec<String>,
    pub examples: Vec<Example>,
    /// When it began, if it is new. Its figures then count only the runs since.
    pub since: Option<String>,
    /// The start of the newest affected run, in RFC 3339.
    pub last_seen: String,
    /// Gives `count`, `total` and `runs_affected`, under the filters of the question.
    pub sql: String,
    /// What picks its rows of `signals`, in any slice.
    #[serde(skip)]
    pub(super) select: Select,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Example {
    pub run_id: String,
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    pub trace_id: Option<String>,
    /// From the setting `trace_url`.
    pub url: Option<String>,
}
