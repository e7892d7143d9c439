//! Advice as plain data. The terminal, the report and the HTTP API all show this.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::candidate::Candidate;
use super::cost::Cost;
use super::matched::{MatchedRow, MatchedRows};
use super::pattern::Pattern;
use super::survey::Survey;
use super::threshold::{percent, ratio};
use crate::text::{count, counted};

const EXAMPLES: usize = 3;
const ERRORS: usize = 3;
/// A percentage of fewer would claim too much.
const FEW: u64 = 10;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Advice {
    /// The runs that were looked at.
    pub runs: u64,
    /// How many more it takes before the absence of findings means anything.
    pub runs_needed: u64,
    /// Whether the order rests on task verdicts, rather than on unrecovered failures and wasted calls.
    pub ranked_by_verdicts: bool,
    /// What to fix: safety findings first, and each list by what it costs.
    pub findings: Vec<Finding>,
    /// Those that have stopped occurring.
    pub resolved: Vec<Finding>,
    pub muted: Vec<Finding>,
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
            (0, false, true) => "Ranked by the runs that each is estimated to cost: an association, not proof.".into(),
            (0, false, false) => {
                "Ranked by runs left with an unrecovered failure, then by wasted calls: an association, \
                not proof. With labels, they would be ranked by the runs that they cost."
                    .into()
            }
            (needed, ..) => format!("Too little data to advise: {runs} so far, and it takes at least {needed} more."),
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
    pub status: Status,
    #[schema(value_type = String)]
    pub pattern: &'static str,
    pub safety: bool,
    /// Null where it concerns the whole agent.
    pub tool: Option<String>,
    pub parameter: Option<String>,
    /// A ticket's title.
    pub headline: String,
    /// Sentences with the numbers behind it.
    pub evidence: Vec<String>,
    /// How often it happened.
    pub count: u64,
    /// What the headline's share is of.
    pub total: u64,
    pub runs_affected: u64,
    /// The failures among its runs beyond those of comparable runs, shrunk for a small sample; null without verdicts.
    pub runs_lost: Option<f64>,
    /// Its runs that hold a first failure which the next attempt did not fix.
    pub runs_unrecovered: u64,
    pub wasted_calls: u64,
    pub change: String,
    /// The piece of schema, or the shape of the result or error, to put in. Angle brackets mark what to fill in.
    pub schema: Option<Value>,
    /// What should move once the change is made.
    #[schema(value_type = String)]
    pub metric: &'static str,
    /// The ids of the findings that this one explains, and that are left out for it.
    pub symptoms: Vec<String>,
    pub examples: Vec<Example>,
    /// The start of the newest affected run, in RFC 3339.
    pub last_seen: String,
    /// Gives `count`, `total` and `runs_affected`, under the filters of the question.
    pub sql: String,
    /// What picks its rows of `signals`, in any slice.
    #[serde(skip)]
    pub(super) condition: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Example {
    pub run_id: String,
    pub trace_id: Option<String>,
    /// From the setting `trace_url`.
    pub url: Option<String>,
}

/// A candidate with its rows.
pub(super) struct Scored {
    pub pattern: &'static Pattern,
    pub candidate: Candidate,
    pub matched: MatchedRows,
    pub resolved: bool,
    pub symptoms: Vec<String>,
}

impl Scored {
    pub fn subject(&self) -> Option<String> {
        let parameter = self.candidate.parameter.as_ref().map(|parameter| format!(".{parameter}")).unwrap_or_default();
        self.candidate.tool.as_ref().map(|tool| format!("{tool}{parameter}"))
    }

    pub fn id(&self) -> String {
        let kind = self.candidate.kind.map(|kind| format!("/{kind}")).unwrap_or_default();
        format!("{}{kind}{}", self.pattern.id, self.subject().map(|subject| format!(":{subject}")).unwrap_or_default())
    }

    /// The newest runs, those that went badly first.
    pub fn examples(&self) -> Vec<MatchedRow> {
        let worst = |row: &&MatchedRow| (row.success == Some(false), row.unrecovered, row.time);
        self.matched.runs().k_largest_by_key(EXAMPLES, worst).copied().collect()
    }

    pub fn finding(&self, survey: &Survey<'_>, examples: Vec<Example>) -> Finding {
        let Self { pattern, candidate, matched, .. } = self;
        let runs: Vec<_> = matched.runs().collect();
        let (events, runs_affected, total) = (candidate.count, runs.len() as u64, candidate.base.total);
        let cost = survey.strata.cost(&runs).filter(|_| !candidate.standing);
        let runs_unrecovered = runs.iter().filter(|run| run.unrecovered && !candidate.standing).count() as u64;
        let wasted_calls = matched.all.iter().map(|row| u64::from(row.wasted)).sum();

        let in_runs =
            if candidate.base.is_runs() { String::new() } else { format!(", in {}", counted(runs_affected, "run")) };
        let size = format!("{} of {} {}{in_runs}.", count(events), count(total), candidate.base.noun);
        let harm = match &cost {
            Some(Cost { runs_lost, .. }) if *runs_lost < 0.5 => (!pattern.safety).then(|| {
                format!("Those runs fail about as often as comparable ones; {} wasted.", counted(wasted_calls, "call"))
            }),
            Some(Cost { failed, peers_failed, runs_lost }) => Some(format!(
                "{} of those runs fail, against {} of comparable ones: about {} lost.",
                percent(*failed),
                percent(*peers_failed),
                counted(runs_lost.round() as u64, "run")
            )),
            None => (runs_unrecovered + wasted_calls > 0).then(|| {
                let (unrecovered, wasted) = (counted(runs_unrecovered, "run"), counted(wasted_calls, "call"));
                format!("{unrecovered} left with an unrecovered failure; {wasted} wasted.")
            }),
        };
        let commonest = matched.templates.iter().filter(|(_, times)| **times > 1 && **times * 10 >= events);
        let commonest = commonest.sorted_by_key(|(_, times)| Reverse(**times)).take(ERRORS);
        let errors = commonest.map(|(template, times)| format!("\"{template}\" ({})", count(*times))).join("; ");
        let mostly_errors = matched.templates.values().sum::<u64>() * 2 > matched.all.len() as u64;
        let error = (mostly_errors && !errors.is_empty()).then(|| format!("Errors: {errors}."));

        let subject = self.subject().map(|subject| format!("{subject}: ")).unwrap_or_default();
        let share = match total {
            ..FEW => format!("{events} of {total}"),
            _ => format!("{} of", percent(ratio(events, total))),
        };
        let condition = candidate.select.sql();
        let counted_as = if candidate.base.is_runs() { "DISTINCT run_id" } else { "*" };
        let slice = |sql: String| sql.trim_end_matches(" AND true").trim_end_matches(" WHERE true").to_owned();
        let sql = format!(
            "SELECT count({counted_as}) AS count, (SELECT count(*) FROM {}) AS total, count(DISTINCT run_id) AS runs_affected\n\
             FROM signals\nWHERE {}",
            slice(candidate.base.rows.clone()),
            slice(format!("{condition} AND {}", survey.on_calls)),
        );
        Finding {
            id: self.id(),
            status: if self.resolved { Status::Resolved } else { Status::Open },
            pattern: pattern.id,
            safety: pattern.safety,
            tool: candidate.tool.clone(),
            parameter: candidate.parameter.clone(),
            headline: format!("{subject}{share} {} {}", candidate.base.noun, candidate.says),
            evidence: [size].into_iter().chain(harm).chain(candidate.facts.iter().cloned()).chain(error).collect(),
            count: events,
            total,
            runs_affected,
            runs_lost: cost.map(|cost| (cost.runs_lost * 10.0).round() / 10.0),
            runs_unrecovered,
            wasted_calls,
            change: candidate.change.clone(),
            schema: candidate.schema.clone(),
            metric: pattern.metric,
            symptoms: self.symptoms.clone(),
            examples,
            last_seen: callgauge_model::Time(matched.latest.time.saturating_mul(1000))
                .utc()
                .to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
            sql,
            condition,
        }
    }
}
