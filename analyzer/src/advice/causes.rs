//! One root cause gives one finding: a draft whose failures a deeper one has already accounted for is its symptom.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::draft::ratio;
use super::finding::Weighed;

/// The share of a draft's rows that deeper findings must account for.
const EXPLAINED: f64 = 0.6;

/// Leaves out the symptoms, and names each in the finding that explains most of it.
pub fn root_causes(mut drafts: Vec<Weighed>) -> Vec<Weighed> {
    drafts.sort_by_key(|weighed| (weighed.draft.depth, Reverse(weighed.hits.all.len())));
    let mut causes: Vec<Weighed> = Vec::new();
    // By run and episode, where episode 0 is the whole run. What has been resolved explains nothing that goes on.
    let [mut open, mut resolved] = [(); 2].map(|()| HashMap::<(i64, u32), usize>::default());
    for weighed in drafts {
        if weighed.draft.depth.is_none() {
            causes.push(weighed);
            continue;
        }
        let owner = |key| open.get(&key).or_else(|| resolved.get(&key).filter(|_| weighed.resolved)).copied();
        let owners = weighed.hits.all.iter().filter_map(|hit| owner((hit.run, hit.episode))).counts();
        let explained = ratio(owners.values().sum::<usize>() as u64, weighed.hits.all.len() as u64);
        match owners.into_iter().max_by_key(|&(cause, rows)| (rows, Reverse(cause))) {
            Some((cause, _)) if explained >= EXPLAINED && (causes[cause].pattern.safety || !weighed.pattern.safety) => {
                causes[cause].symptoms.push(weighed.id());
            }
            _ => {
                let claims = if weighed.resolved { &mut resolved } else { &mut open };
                for key in weighed.hits.all.iter().flat_map(|hit| [(hit.run, hit.episode), (hit.run, 0)]) {
                    claims.entry(key).or_insert(causes.len());
                }
                causes.push(weighed);
            }
        }
    }
    causes
}
