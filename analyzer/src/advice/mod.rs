//! Which change should be made next.
//!
//! 1. When a run is derived, each pattern notes its `signals`: sparse rows that hold all that depends on order.
//! 2. A `survey` counts them, in a few passes that all patterns share.
//! 3. Each of the `patterns` proposes candidates from those counts.
//! 4. One more shared pass reads each candidate's `matched` rows. They give its figures and its `cost`, and show whether
//!    it is `resolved`.
//! 5. Symptoms give way to their `causes`.
//! 6. Where something has an `onset`, these steps are taken again for the time since.
//! 7. Each finding is written as a `ticket`, and all are ranked by the harm that they are `scored` with.
//!
//! No step depends on chance or on the clock: the same data gives the same advice.

mod ages;
pub mod audit;
mod candidate;
mod catalog;
mod causes;
mod cohorts;
mod cost;
mod duplicates;
mod early;
mod examples;
mod finding;
mod matched;
mod mend;
mod onset;
mod pattern;
mod patterns;
mod problem;
mod resolved;
mod scan;
mod scored;
mod select;
mod settings;
mod subject;
mod survey;
mod threshold;
mod ticket;
mod tool;
mod wording;

use std::cmp::Reverse;

use callgauge_model::Time;
pub use catalog::{UnknownPattern, reference};
pub use early::EarlyFailure;
pub use finding::{Advice, Example, Finding, Status};
use foldhash::HashMap;
use itertools::Itertools;
pub use pattern::Pattern;
pub use problem::Problem;
pub use settings::{Mute, Settings};

use self::examples::Examples;
use self::matched::MatchedRun;
use self::onset::Onset;
use self::scored::Scored;
use self::survey::Survey;
use crate::{Engine, Filter, Result};

/// A rate from fewer runs says little, and neither does the lack of a finding.
const MIN_RUNS: u64 = 30;
/// Safety findings and gaps in the telemetry are facts rather than rates, and need fewer.
const MIN_RUNS_FOR_FACTS: u64 = 10;
/// Of each pattern, the candidates with the most signals. The next ones come up as these are fixed.
const MAX_CANDIDATES: usize = 25;
const EXAMPLES: usize = 3;
/// A finding is new if it is this many times as common since an onset as in the whole slice.
const NEW: f64 = 1.5;

/// A finding with what it is ranked by.
struct Ranked {
    finding: Finding,
    leads: bool,
    standing: bool,
    /// Without verdicts, the runs that it ends come before all else that it costs.
    ends: f64,
    harm: f64,
    examples: Vec<MatchedRun>,
}

/// `trace_url` is the setting of that name.
///
/// A filter on tools picks findings, and not the data that they are made from: what is wrong with one tool often shows
/// only beside the others. Findings that cover no tool stay.
///
/// Each team is advised apart, since one team's runs say nothing of another's faults.
pub async fn advise(engine: &Engine, filter: &Filter, settings: &Settings, trace_url: Option<&str>) -> Result<Advice> {
    let (teams, mut ranked) = (engine.each_team()?, Vec::new());
    let tools = filter.tools().map(|tool| (tool.to_owned(), false)).collect();
    let mut advice = Advice { runs_needed: MIN_RUNS, tools, ..Advice::default() };
    for (team, engine) in &teams {
        let mut own = Box::pin(rank(engine, filter, settings, trace_url, &mut advice)).await?;
        for Ranked { finding, .. } in &mut own {
            finding.team = team.clone();
            if let Some(team) = team.as_ref().filter(|team| teams.len() > 1 && *team != callgauge_store::NO_TEAM) {
                finding.headline = format!("{} (team {team})", finding.headline);
            }
        }
        ranked.extend(own);
    }
    if advice.runs_needed > 0 && advice.runs > 0 {
        advice.early_failures = early::failures(engine, filter).await?;
    }
    ranked.sort_by(|one, other| {
        let by_kind = (!one.leads, one.standing).cmp(&(!other.leads, other.standing));
        let by_cost = other.ends.total_cmp(&one.ends).then(other.harm.total_cmp(&one.harm));
        let by_reach = other.finding.runs_affected.cmp(&one.finding.runs_affected);
        by_kind.then(by_cost).then(by_reach).then_with(|| one.finding.id.cmp(&other.finding.id))
    });
    for Ranked { finding, .. } in ranked {
        match finding.status {
            Status::Open => advice.findings.push(finding),
            Status::Resolved => advice.resolved.push(finding),
            Status::Muted => advice.muted.push(finding),
        }
    }
    Ok(advice)
}

/// The findings of one store, with their examples. Its runs are counted into `advice`.
async fn rank(
    engine: &Engine,
    filter: &Filter,
    settings: &Settings,
    trace_url: Option<&str>,
    advice: &mut Advice,
) -> Result<Vec<Ranked>> {
    let slice = filter.with_any_tool();
    let survey = Survey::take(engine, &slice).await?;
    let (mut lasting, onsets) =
        futures::try_join!(causes(engine, &survey, survey.runs.count), onset::onsets(engine, &survey))?;
    let mut ranked: Vec<Ranked> = Vec::new();
    for onset in onsets {
        let since = Filter { since: Some(Time(onset.since.saturating_mul(1000))), ..slice.clone() };
        let recent = Survey::take(engine, &since).await?;
        for new in causes(engine, &recent, survey.runs.count).await? {
            if is_new(&new, &onset, &recent, &survey) {
                lasting.retain(|old| !is_replaced(old, &new, &onset));
                ranked.push(Ranked::new(&new, &recent, Some((&onset, &survey)), settings));
            }
        }
    }
    ranked.extend(lasting.iter().map(|scored| Ranked::new(scored, &survey, None, settings)));
    let mut ranked = ranked.into_iter().unique_by(|one| one.finding.id.clone()).collect_vec();

    // Remarks on the definitions would be filler beside what does cost runs, and `audit` has them.
    let has_costly = ranked.iter().any(|one| !one.standing && one.finding.status == Status::Open);
    ranked.retain(|one| !(has_costly && one.standing && one.finding.pattern != patterns::INSTRUMENT_FIRST));
    ranked.retain(|one| one.finding.tools.is_empty() || one.finding.tools.iter().any(|tool| filter.admits_tool(tool)));

    advice.runs += survey.runs.count;
    advice.runs_needed = advice.runs_needed.min(MIN_RUNS.saturating_sub(survey.runs.count));
    advice.ranked_by_verdicts |= survey.strata.has_verdicts();
    advice.tools.iter_mut().for_each(|(tool, is_called)| *is_called |= survey.tools.contains_key(tool.as_str()));
    let rows = ranked.iter().flat_map(|one| &one.examples).copied().collect_vec();
    let known = Examples::read(engine, &rows, trace_url).await?;
    for Ranked { finding, examples, .. } in &mut ranked {
        finding.examples = examples.iter().filter_map(|row| known.of(row)).collect();
    }
    Ok(ranked)
}

/// For each finding, how many runs of each task show it, in any slice: also one where it would not be a finding.
pub(crate) async fn runs_by_task(
    engine: &Engine,
    filter: &Filter,
    findings: &[Finding],
) -> Result<Vec<HashMap<Option<String>, u64>>> {
    let calling_the_tool = || format!("run_key IN (SELECT run_key FROM runs WHERE {})", filter.on_runs());
    let slice = if filter.tool.is_empty() { filter.clone() } else { filter.with_any_tool().and(&calling_the_tool()) };
    let matched = scan::read(engine, &slice, &findings.iter().map(|finding| &finding.select).collect_vec()).await?;
    let by_task = |matched: &matched::MatchedRows| {
        let runs = matched.by_cohort().map(|row| (matched.cohorts.names(row.cohort)[3], row.runs));
        runs.into_grouping_map().sum().into_iter().map(|(task, runs)| (task.map(str::to_owned), runs)).collect()
    };
    Ok(matched.iter().map(by_task).collect())
}

/// The candidates that their own rows bear out, without their symptoms. The whole slice has `all_runs`.
async fn causes(engine: &Engine, survey: &Survey<'_>, all_runs: u64) -> Result<Vec<Scored>> {
    let has_enough = |pattern: &&&Pattern| {
        let states_facts = pattern.safety || pattern.id == patterns::INSTRUMENT_FIRST;
        all_runs >= if states_facts { MIN_RUNS_FOR_FACTS } else { MIN_RUNS }
    };
    let candidates = Pattern::all().iter().filter(has_enough).flat_map(|&pattern| {
        let candidates = (pattern.find)(survey).into_iter().sorted_by_key(|candidate| Reverse(candidate.count));
        candidates.take(MAX_CANDIDATES).map(move |candidate| (pattern, candidate))
    });
    let candidates = candidates.collect_vec();
    let selects = candidates.iter().map(|(_, candidate)| &candidate.select).collect_vec();
    let matched = scan::read(engine, &survey.filter, &selects).await?;
    let scored = candidates.into_iter().zip(matched);
    let scored = scored.filter_map(|((pattern, candidate), matched)| Scored::new(survey, pattern, candidate, matched));
    Ok(causes::root_causes(scored.collect(), survey.runs.count))
}

/// Whether a finding of the time since an onset is about what began then.
fn is_new(scored: &Scored, onset: &Onset, recent: &Survey<'_>, whole: &Survey<'_>) -> bool {
    let select = &scored.candidate.select;
    let rate = |survey: &Survey<'_>| survey.count(select) as f64 / survey.runs_calling(select).max(1) as f64;
    let has_risen = |tool: &Option<String>| match tool {
        Some(tool) => scored.matched.tools.of(tool) > 0,
        None => scored.matched.all.iter().any(|row| row.fatal),
    };
    !scored.resolved
        && !scored.candidate.standing
        && onset.tools.iter().any(has_risen)
        && rate(recent) > NEW * rate(whole)
}

/// Whether a finding of the whole slice is only a diluted view of a new one.
fn is_replaced(old: &Scored, new: &Scored, onset: &Onset) -> bool {
    let recent: u64 = old.matched.all.iter().map(|row| old.matched.cohorts.runs_since(row.cohort, onset.since)).sum();
    let shares_a_tool = new.tools().iter().any(|tool| old.matched.tools.of(tool) > 0);
    shares_a_tool && recent * 2 > old.matched.rows() && (new.candidate.leads || !old.candidate.leads)
}

impl Ranked {
    /// `within` is set for a new finding, which is ranked as if it had gone on through the whole slice.
    fn new(scored: &Scored, survey: &Survey<'_>, within: Option<(&Onset, &Survey<'_>)>, settings: &Settings) -> Self {
        let mut finding = ticket::finding(scored, survey, within.map(|(onset, _)| onset.since));
        if settings.mute.iter().any(|mute| mute.covers(scored)) {
            finding.status = Status::Muted;
        }
        let whole = within.map_or(survey, |(_, whole)| whole);
        let scale = whole.runs.count as f64 / survey.runs.count.max(1) as f64;
        let ends = match within {
            _ if whole.strata.has_verdicts() => 0,
            Some(_) => finding.runs_ended.max(finding.runs_unrecovered),
            // One stray death among its runs does not make a finding deadly.
            None if finding.runs_ended * 4 < finding.runs_affected => 0,
            None => finding.runs_ended,
        };
        Self {
            leads: scored.candidate.leads,
            standing: scored.candidate.standing,
            ends: ends as f64 * scale,
            harm: scored.harm(survey) * scale,
            examples: scored.matched.worst_runs(EXAMPLES),
            finding,
        }
    }
}
