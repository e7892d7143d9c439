//! A finding in words: what happens, how often, and what it costs.

use itertools::Itertools;

use super::cost::Cost;
use super::finding::{Finding, Status};
use super::matched::Counts;
use super::problem::Problem;
use super::scored::Scored;
use super::survey::Survey;
use super::threshold::percent;
use super::wording::{list, quoted, readable};
use crate::text::{count, counted};

/// How many errors or values the evidence quotes.
const QUOTED: usize = 3;
/// A headline mentions tokens where they are this share of all.
const COSTLY: f64 = 0.005;

/// It has no examples yet. `since` is the onset, where the survey covers only the time since one.
pub fn finding(scored: &Scored, survey: &Survey<'_>, since: Option<i64>) -> Finding {
    let Scored { pattern, candidate, matched, .. } = scored;
    let cost = scored.cost(survey);
    let names = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    let mut finding = Finding {
        team: None,
        id: scored.id(),
        status: if scored.resolved { Status::Resolved } else { Status::Open },
        problem: candidate
            .problem
            .or(pattern.problem)
            .unwrap_or_else(|| Problem::of_class(survey.class(&candidate.select))),
        pattern: pattern.id,
        safety: pattern.safety && !candidate.harmless,
        tool: candidate.tool.clone(),
        tools: names(scored.tools()),
        parameter: candidate.parameter.clone(),
        models: names(scored.models(survey)),
        headline: String::new(),
        evidence: Vec::new(),
        count: candidate.count,
        total: candidate.base.total,
        runs_affected: matched.runs(),
        runs_lost: cost.map(|cost| tenths(cost.runs_lost())),
        runs_lost_low: cost.map(|cost| tenths(cost.interval().0)),
        runs_lost_high: cost.map(|cost| tenths(cost.interval().1)),
        runs_ended: matched.runs_where(|row| row.fatal && !candidate.standing),
        runs_unrecovered: matched.runs_where(|row| row.unrecovered && !candidate.standing),
        wasted_calls: matched.wasted_calls,
        waste: matched.waste.sum(),
        change: candidate.change.clone(),
        schema: candidate.schema.clone(),
        metric: pattern.metric,
        symptoms: scored.symptoms.clone(),
        examples: Vec::new(),
        since: since.map(in_seconds),
        last_seen: in_seconds(matched.latest.time),
        sql: sql(scored, survey),
        select: candidate.select.clone(),
    };
    finding.headline = headline(&finding, scored, survey);
    finding.evidence = evidence(&finding, scored, survey, cost);
    finding
}

fn in_seconds(micros: i64) -> String {
    callgauge_model::Time(micros.saturating_mul(1000)).utc().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

fn sql(Scored { candidate, .. }: &Scored, survey: &Survey<'_>) -> String {
    let counted_as = if candidate.base.is_runs() { "DISTINCT run_key" } else { "*" };
    let slice = |sql: String| sql.trim_end_matches(" AND true").trim_end_matches(" WHERE true").to_owned();
    format!(
        "SELECT count({counted_as}) AS count, (SELECT count(*) FROM {}) AS total, count(DISTINCT run_key) AS runs_affected\n\
         FROM signals\nWHERE {}",
        slice(candidate.base.rows.clone()),
        slice(format!("{} AND {}", candidate.select.sql(), survey.on_calls)),
    )
}

/// `3 of 40 calls`, `all 40 calls` or `1 call`.
fn part(some: u64, all: u64, noun: &str) -> String {
    match all {
        1 => counted(1, noun),
        _ if some == all => format!("all {}", counted(all, noun)),
        _ => format!("{} of {}", count(some), counted(all, noun)),
    }
}

fn headline(finding: &Finding, scored: &Scored, survey: &Survey<'_>) -> String {
    let Scored { candidate, matched, .. } = scored;
    let has_words = |template| readable(template).contains(char::is_alphabetic);
    let error = matched.templates.ranked().find(|&(template, _)| candidate.quotes && has_words(template));
    let such_as = |times: u64| if times * 4 < matched.templates.total() * 3 { " errors such as" } else { "" };
    let error =
        error.map(|(template, times)| format!(" with{} {}", such_as(times), quoted(template))).unwrap_or_default();
    let often = match candidate.base.noun.strip_suffix('s') {
        Some(noun @ ("run" | "call")) => part(finding.count, finding.total, noun),
        _ => counted(finding.runs_affected, "run"),
    };
    let since = finding.since.as_ref().and_then(|time| time.get(..16)).map(|time| time.replace('T', " at "));
    let since = since.map(|time| format!(" since {time} UTC")).unwrap_or_default();
    let cost = cost_in_brief(finding, scored, survey).map(|cost| format!(", {cost}")).unwrap_or_default();
    format!("{}{error} in {often}{since}{cost}", candidate.says)
}

/// The one figure that says best what it costs.
fn cost_in_brief(finding: &Finding, scored: &Scored, survey: &Survey<'_>) -> Option<String> {
    let runs = finding.runs_affected;
    let is_death = finding.problem == Problem::RunDied;
    let is_costly = survey.share_of_tokens(finding.waste.wasted_tokens) >= COSTLY;
    match finding.runs_lost.filter(|_| finding.runs_lost_low >= Some(1.0)) {
        _ if scored.candidate.standing || scored.candidate.leads => None,
        Some(lost) if !is_death => Some(format!("which loses about {}", counted(lost.round() as u64, "run"))),
        _ if !is_death && finding.runs_ended * 4 >= runs => {
            Some(format!("which ends {}", counted(finding.runs_ended, "run")))
        }
        _ if !is_death && finding.runs_unrecovered == runs => Some("and the agent does not recover".to_owned()),
        _ if !is_death && finding.runs_unrecovered * 2 >= runs => {
            Some(format!("and the agent does not recover in {}", counted(finding.runs_unrecovered, "run")))
        }
        _ => finding.waste.in_words().filter(|_| is_costly).map(|tokens| format!("which wastes {tokens}")),
    }
}

fn evidence(finding: &Finding, scored: &Scored, survey: &Survey<'_>, cost: Option<Cost>) -> Vec<String> {
    let Scored { candidate, matched, .. } = scored;
    let runs = finding.runs_affected;
    let in_runs = if candidate.base.is_runs() { String::new() } else { format!(", in {}", counted(runs, "run")) };
    let tasks = matched.tasks().map(|tasks| format!(" of {}", counted(tasks, "task"))).unwrap_or_default();
    let size = format!(
        "It shows in {} of {} {}{in_runs}{tasks}.",
        count(finding.count),
        count(finding.total),
        candidate.base.noun
    );
    let release = finding.since.as_ref().map(|_| match &matched.latest.version {
        Some(version) => {
            format!("It is new, and was last seen in version {version}. Only the runs since it began count.")
        }
        None => "It is new. Only the runs since it began count.".to_owned(),
    });
    let own = [(finding.runs_ended, "ends"), (finding.runs_unrecovered, "is not fixed by the next attempt in")];
    let own = own.iter().filter(|(runs, _)| *runs > 0 && finding.problem != Problem::RunDied);
    let own = own.map(|(runs, what)| format!("{what} {}", counted(*runs, "run")));
    let waste = finding.waste.in_words().map(|tokens| {
        format!("wastes {tokens}, or {} of all", percent(survey.share_of_tokens(finding.waste.wasted_tokens)))
    });
    let harm = Some(own.chain(waste).join(", and ")).filter(|harm| !harm.is_empty()).map(|harm| format!("It {harm}."));
    let is_mostly_errors = matched.templates.total() * 2 > matched.rows();
    let sentences = [
        Some(size),
        release,
        verdicts(scored, cost).filter(|_| !candidate.standing && !candidate.leads),
        harm,
        (!finding.models.is_empty())
            .then(|| format!("It shows only with {}.", list(finding.models.iter().map(String::as_str)))),
    ];
    let quotes = [
        commonest("Tools", &matched.tools, 5, str::to_owned).filter(|_| finding.tools.len() > 1),
        commonest("Values", &matched.values, QUOTED, |value| format!("\"{value}\"")),
        commonest("Errors", &matched.templates, QUOTED, |error| format!("\"{}\"", readable(error)))
            .filter(|_| is_mostly_errors),
    ];
    sentences.into_iter().flatten().chain(candidate.facts.iter().cloned()).chain(quotes.into_iter().flatten()).collect()
}

/// How its runs fared, where they have verdicts.
fn verdicts(scored: &Scored, cost: Option<Cost>) -> Option<String> {
    let Some(cost) = cost else {
        let judged = scored.matched.runs_where(|row| row.success.is_some());
        let failed = scored.matched.runs_where(|row| row.success == Some(false));
        let failed = (judged > 0).then(|| part(failed, judged, "run"))?;
        return Some(format!("The task fails in {failed}, and too few runs are comparable to say how many it loses."));
    };
    let (low, high) = cost.interval();
    // The headline rounds the same tenths, so that the two agree.
    let (lost, low, high) =
        (tenths(cost.runs_lost()).round() as u64, count(low.floor() as u64), count(high.ceil() as u64));
    let lost = match lost {
        0 => format!("few runs if any ({high} at most)"),
        _ => format!("about {} ({low} to {high})", counted(lost, "run")),
    };
    Some(format!(
        "Those runs fail {} of the time, and comparable runs without it {}, so it loses {lost}.",
        percent(cost.failed),
        percent(cost.controls_failed),
    ))
}

fn tenths(runs: f64) -> f64 {
    (runs * 10.0).round() / 10.0
}

fn commonest(title: &str, counts: &Counts, most: usize, shown: fn(&str) -> String) -> Option<String> {
    let texts =
        counts.ranked().take(most).map(|(text, times)| format!("{} ({})", shown(text), count(times))).join("; ");
    let more =
        counts.ranked().count().checked_sub(most).filter(|&more| more > 0).map(|more| format!("; and {more} more"));
    (!texts.is_empty()).then(|| format!("{title}: {texts}{}.", more.unwrap_or_default()))
}
