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

/// The finding that accounts for each episode of each run. Episode 0 is the whole run.
type Claims = HashMap<(i64, u32), usize>;

/// Leaves out the symptoms, and names each in the finding that explains most of it. The slice has `all_runs`.
pub fn root_causes(mut candidates: Vec<Scored>, all_runs: u64) -> Vec<Scored> {
    candidates.sort_by_key(|scored| (scored.candidate.depth, Reverse(scored.matched.all.len())));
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
            claims.entry((row.run, row.episode)).or_insert(causes.len());
            claims.entry((row.run, 0)).or_insert(causes.len());
        }
        causes.push(scored);
    }
    causes
}

fn cause_of_failures(scored: &Scored, open: &Claims, resolved: &Claims) -> Option<usize> {
    let owner = |key| open.get(&key).or_else(|| resolved.get(&key).filter(|_| scored.resolved)).copied();
    let owners = scored.matched.all.iter().filter_map(|row| owner((row.run, row.episode))).counts();
    let explained = ratio(owners.values().sum::<usize>() as u64, scored.matched.all.len() as u64);
    let (cause, _) = owners.into_iter().max_by_key(|&(cause, rows)| (rows, Reverse(cause)))?;
    (explained >= EXPLAINED).then_some(cause)
}

/// A finding that merely shows in the runs that died does not explain them. One that does is charged with them.
fn cause_of_deaths(deaths: &Scored, causes: &mut [Scored], all_runs: u64) -> Option<usize> {
    let died: HashSet<i64> = deaths.matched.all.iter().map(|row| row.run).collect();
    let explains = |cause: &Scored| {
        let runs = cause.matched.runs().count() as u64;
        let shared = cause.matched.runs().filter(|row| died.contains(&row.run)).count() as u64;
        let elsewhere = ratio(died.len() as u64 - shared, all_runs.saturating_sub(runs));
        cause.candidate.depth.is_some_and(|depth| depth < Depth::Death)
            && (deaths.resolved || !cause.resolved)
            && ratio(shared, died.len() as u64) >= EXPLAINED
            && ratio(shared, runs) >= DEADLY.max(CONTRAST * elsewhere)
    };
    let cause = causes.iter().position(explains)?;
    causes[cause].matched.all.iter_mut().for_each(|row| row.fatal |= died.contains(&row.run));
    Some(cause)
}
