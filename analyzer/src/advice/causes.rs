//! One root cause gives one finding: a candidate whose failures a deeper one has already accounted for is its symptom.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::finding::Scored;
use super::threshold::ratio;

/// The share of a candidate's rows that deeper findings must account for.
const EXPLAINED: f64 = 0.6;

/// Leaves out the symptoms, and names each in the finding that explains most of it.
pub fn root_causes(mut candidates: Vec<Scored>) -> Vec<Scored> {
    candidates.sort_by_key(|scored| (scored.candidate.depth, Reverse(scored.matched.all.len())));
    let mut causes: Vec<Scored> = Vec::new();
    // By run and episode, where episode 0 is the whole run. What has been resolved explains nothing that goes on.
    let [mut open, mut resolved] = [(); 2].map(|()| HashMap::<(i64, u32), usize>::default());
    for scored in candidates {
        if scored.candidate.depth.is_none() {
            causes.push(scored);
            continue;
        }
        let owner = |key| open.get(&key).or_else(|| resolved.get(&key).filter(|_| scored.resolved)).copied();
        let owners = scored.matched.all.iter().filter_map(|row| owner((row.run, row.episode))).counts();
        let explained = ratio(owners.values().sum::<usize>() as u64, scored.matched.all.len() as u64);
        match owners.into_iter().max_by_key(|&(cause, rows)| (rows, Reverse(cause))) {
            Some((cause, _)) if explained >= EXPLAINED && (causes[cause].pattern.safety || !scored.pattern.safety) => {
                causes[cause].symptoms.push(scored.id());
            }
            _ => {
                let claims = if scored.resolved { &mut resolved } else { &mut open };
                for key in scored.matched.all.iter().flat_map(|row| [(row.run, row.episode), (row.run, 0)]) {
                    claims.entry(key).or_insert(causes.len());
                }
                causes.push(scored);
            }
        }
    }
    causes
}
