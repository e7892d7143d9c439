//! Which change to the tools should be made next.
//!
//! 1. When a run is derived, each pattern notes its `signals`: sparse rows that hold all that depends on order.
//! 2. A `survey` counts them, in a few passes that all patterns share.
//! 3. Each of the `patterns` proposes candidates from those counts.
//! 4. One more shared pass reads each candidate's `matched` rows. They give its figures and its `cost`, and show whether
//!    it is `resolved`.
//! 5. Symptoms give way to their `causes`, and the rest are ranked.
//!
//! No step depends on chance or on the clock: the same data gives the same advice.

mod ages;
pub mod audit;
mod candidate;
mod catalog;
mod causes;
mod cost;
mod duplicates;
mod finding;
mod matched;
mod pattern;
mod patterns;
mod resolved;
mod scan;
mod select;
mod survey;
mod threshold;
mod tool;

use std::cmp::Reverse;

pub use catalog::{UnknownPattern, reference};
pub use finding::{Advice, Example, Finding, Status};
use foldhash::HashMap;
use itertools::Itertools;
pub use pattern::Pattern;
use serde::Deserialize;

use self::finding::Scored;
use self::matched::MatchedRow;
use self::survey::Survey;
use crate::sql::{instant, one_of};
use crate::{Engine, Filter, Result};

/// A rate from fewer runs says little, and neither does the lack of a finding.
const MIN_RUNS: u64 = 30;
/// Safety findings and gaps in the telemetry are facts rather than rates, and need fewer.
const MIN_RUNS_FOR_FACTS: u64 = 10;
/// Of each pattern, the candidates with the most signals. The next ones come up as these are fixed.
const MAX_CANDIDATES: usize = 25;

/// The section `[advice]` of the configuration.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The findings to leave out, each by its id or the start of one.
    pub mute: Vec<Mute>,
}

/// A finding's id, or the start of one: `PATTERN`, `PATTERN/KIND` or `PATTERN:TOOL`.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Mute {
    pattern: String,
    kind: Option<String>,
    subject: Option<String>,
}

impl TryFrom<String> for Mute {
    type Error = UnknownPattern;

    fn try_from(text: String) -> Result<Self, UnknownPattern> {
        let (head, subject) = text.split_once(':').map_or((&*text, None), |(head, subject)| (head, Some(subject)));
        let kind = head.split_once('/').map(|(_, kind)| kind.trim().to_owned());
        Ok(Self {
            pattern: Pattern::named(head)?.id.into(),
            kind,
            subject: subject.map(|subject| subject.trim().to_owned()),
        })
    }
}

impl Mute {
    /// Whether the finding with this id is one of those meant.
    pub(crate) fn names(&self, id: &str) -> bool {
        let Ok(Self { pattern, kind, subject }) = Self::try_from(id.to_owned()) else { return false };
        let holds = |wanted: &String| {
            let rest = subject.as_ref().and_then(|subject| subject.strip_prefix(wanted));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.pattern == pattern && (self.kind.is_none() || self.kind == kind) && self.subject.iter().all(holds)
    }

    fn covers(&self, scored: &Scored) -> bool {
        self.pattern == scored.pattern.id
            && (self.kind.is_none() || self.kind.as_deref() == scored.candidate.kind)
            && (self.subject.is_none() || self.subject == scored.candidate.tool || self.subject == scored.subject())
    }
}

/// `trace_url` is the setting of that name.
///
/// A filter on tools picks findings, and not the data that they are made from: what is wrong with one tool often shows
/// only beside the others. Findings about the whole agent stay.
pub async fn advise(engine: &Engine, filter: &Filter, settings: &Settings, trace_url: Option<&str>) -> Result<Advice> {
    let survey = Survey::take(engine, &filter.with_any_tool()).await?;
    let mut causes = causes::root_causes(score(engine, &survey).await?);
    causes.retain(|scored| scored.candidate.tool.as_ref().is_none_or(|tool| filter.admits_tool(tool)));

    let runs = causes.iter().map(Scored::examples).collect_vec();
    let examples = examples(engine, &runs.concat(), trace_url).await?;
    let findings = causes.iter().zip(runs).map(|(scored, runs)| {
        let mut finding =
            scored.finding(&survey, runs.iter().filter_map(|row| examples.get(&row.run).cloned()).collect());
        if settings.mute.iter().any(|mute| mute.covers(scored)) {
            finding.status = Status::Muted;
        }
        (scored.candidate.standing, finding)
    });
    let ranked = findings.sorted_by_cached_key(|(standing, finding)| {
        let lost = (finding.runs_lost.unwrap_or_default() * 10.0) as u64;
        let cost = (lost, finding.runs_unrecovered, finding.wasted_calls, finding.runs_affected);
        (!finding.safety, *standing, Reverse(cost), finding.id.clone())
    });
    let mut advice = Advice {
        runs: survey.runs.count,
        runs_needed: MIN_RUNS.saturating_sub(survey.runs.count),
        ranked_by_verdicts: survey.strata.has_verdicts(),
        tools: filter.tools().map(|tool| (tool.to_owned(), survey.tools.contains_key(tool))).collect(),
        ..Advice::default()
    };
    for (_, finding) in ranked {
        match finding.status {
            Status::Open => advice.findings.push(finding),
            Status::Resolved => advice.resolved.push(finding),
            Status::Muted => advice.muted.push(finding),
        }
    }
    Ok(advice)
}

/// The candidates that still meet their thresholds once their own rows are counted.
async fn score(engine: &Engine, survey: &Survey<'_>) -> Result<Vec<Scored>> {
    let has_enough = |pattern: &&&Pattern| {
        let states_facts = pattern.safety || pattern.id == patterns::INSTRUMENT_FIRST;
        survey.runs.count >= if states_facts { MIN_RUNS_FOR_FACTS } else { MIN_RUNS }
    };
    let candidates = Pattern::all().iter().filter(has_enough).flat_map(|&pattern| {
        let candidates = (pattern.find)(survey).into_iter().sorted_by_key(|candidate| Reverse(candidate.count));
        candidates.take(MAX_CANDIDATES).map(move |candidate| (pattern, candidate))
    });
    let candidates = candidates.collect_vec();
    let matched = scan::read(engine, survey, &candidates.iter().map(|(_, candidate)| candidate).collect_vec()).await?;
    let scored = candidates.into_iter().zip(matched).filter_map(|((pattern, mut candidate), matched)| {
        let runs = matched.runs().count() as u64;
        candidate.count = if candidate.base.is_runs() { runs } else { matched.all.len() as u64 };
        let resolved =
            survey.timeline.has_stopped(&candidate, &matched, &survey.totals(candidate.tool.as_deref()).by_age);
        let stands = candidate.threshold.is_met(candidate.count, candidate.base.total, runs);
        stands.then_some(Scored { pattern, candidate, matched, resolved, symptoms: Vec::new() })
    });
    Ok(scored.collect())
}

async fn examples(engine: &Engine, runs: &[MatchedRow], trace_url: Option<&str>) -> Result<HashMap<i64, Example>> {
    #[derive(Deserialize)]
    struct Row {
        run_key: i64,
        run_id: String,
        trace_id: Option<String>,
    }
    if runs.is_empty() {
        return Ok(HashMap::default());
    }
    // The times spare the scan all other files.
    let times = one_of("run_time", runs.iter().map(|row| instant(row.time)).collect_vec().iter().map(String::as_str));
    let keys = runs.iter().map(|row| row.run).join(", ");
    let sql = format!("SELECT run_key, run_id, trace_id FROM runs WHERE run_key IN ({keys}) AND {times}");
    let example = |Row { run_key, run_id, trace_id }| {
        let url = crate::timeline::trace_link(trace_url, trace_id.as_deref());
        (run_key, Example { run_id, trace_id, url })
    };
    Ok(engine.rows(&sql).await?.into_iter().map(example).collect())
}

impl Finding {
    /// A query for how many `runs` of each `task_id` show it, in any slice: also one where it would not be a finding.
    pub(crate) fn runs_by_task_sql(&self, filter: &Filter) -> String {
        let (condition, signals) = (&self.condition, filter.with_any_tool().on_calls());
        let calling_the_tool = match filter.tool.is_empty() {
            true => String::new(),
            false => format!("AND run_key IN (SELECT run_key FROM runs WHERE {})", filter.on_runs()),
        };
        format!(
            "SELECT task_id, count(DISTINCT run_key) AS runs FROM signals
             WHERE {condition} AND {signals} {calling_the_tool} GROUP BY task_id"
        )
    }
}
