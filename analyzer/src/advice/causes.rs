//! One root cause gives one finding: a candidate whose failures a deeper one has already accounted for is its symptom.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::candidate::Depth;
use super::scored::Scored;
use super::threshold::ratio;

/// The share of a candidate's rows that deeper findings must account for.
const EXPLAINED: f64 = 0.6;
/// To explain deaths, a finding's own runs must die this often, and this many times as often as other runs.
const DEADLY: f64 = 0.3;
const CONTRAST: f64 = 3.0;

/// The finding that accounts for each episode of each cohort. Episode 0 is the whole run.
type Claims = HashMap<(usize, u32), usize>;

/// Leaves out the symptoms, and names each in the finding that explains most of it. The slice has `all_runs`.
pub fn root_causes(mut candidates: Vec<Scored>, all_runs: u64) -> Vec<Scored> {
    candidates.sort_by_cached_key(|scored| (scored.candidate.depth, Reverse(scored.matched.rows())));
    let mut causes: Vec<Scored> = Vec::new();
    // What has been resolved explains nothing that goes on.
    let (mut open, mut resolved) = (Claims::default(), Claims::default());
    for scored in candidates {
        let cause = match scored.candidate.depth {
            None | Some(Depth::Unexplained) => None,
            Some(Depth::Death) => cause_of_deaths(&scored, &mut causes, all_runs),
            Some(_) => cause_of_failures(&scored, &open, &resolved),
        };
        let may_hide = |cause: &Scored| {
            cause.candidate.leads || !scored.candidate.leads || cause.candidate.depth == Some(Depth::Habit)
        };
        if let Some(cause) = cause.filter(|&cause| may_hide(&causes[cause])) {
            causes[cause].symptoms.push(scored.id());
            continue;
        }
        let claims = if scored.resolved { &mut resolved } else { &mut open };
        for row in scored.matched.all.iter().filter(|_| scored.candidate.depth.is_some()) {
            claims.entry((row.cohort, row.episode)).or_insert(causes.len());
            claims.entry((row.cohort, 0)).or_insert(causes.len());
        }
        causes.push(scored);
    }
    causes
}

fn cause_of_failures(scored: &Scored, open: &Claims, resolved: &Claims) -> Option<usize> {
    let owner = |key| open.get(&key).or_else(|| resolved.get(&key).filter(|_| scored.resolved)).copied();
    let owners = scored.matched.all.iter().filter_map(|row| Some((owner((row.cohort, row.episode))?, row.runs)));
    let owners = owners.into_grouping_map().sum();
    let explained = ratio(owners.values().sum(), scored.matched.rows());
    let (cause, _) = owners.into_iter().max_by_key(|&(cause, rows)| (rows, Reverse(cause)))?;
    (explained >= EXPLAINED).then_some(cause)
}

/// A finding that merely shows in the runs that died does not explain them. One that does is charged with them.
fn cause_of_deaths(deaths: &Scored, causes: &mut [Scored], all_runs: u64) -> Option<usize> {
    let died: HashSet<usize> = deaths.matched.all.iter().map(|row| row.cohort).collect();
    let dead = deaths.matched.runs();
    let explains = |cause: &Scored| {
        let runs = cause.matched.runs();
        let shared = cause.matched.runs_where(|row| died.contains(&row.cohort));
        let elsewhere = ratio(dead - shared, all_runs.saturating_sub(runs));
        cause.candidate.depth.is_some_and(|depth| depth < Depth::Death)
            && (deaths.resolved || !cause.resolved)
            && ratio(shared, dead) >= EXPLAINED
            && ratio(shared, runs) >= DEADLY.max(CONTRAST * elsewhere)
    };
    let cause = causes.iter().position(explains)?;
    causes[cause].matched.all.iter_mut().for_each(|row| row.fatal |= died.contains(&row.cohort));
    Some(cause)
}
