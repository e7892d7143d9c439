//! Notices a tool that stopped being called just as another began to be, about as often.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::counts::{ByStep, Counts, Subject};
use super::detect::MISSED_CALLS;
use super::measure::Measure;

/// Where several tools came or went together, only names this alike are paired.
const ALIKE: f64 = 0.3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, utoipa::ToSchema)]
pub struct Rename {
    pub old: String,
    pub new: String,
}

impl Rename {
    /// The suggestion, with the line of settings that takes it.
    pub fn sentence(&self) -> String {
        let [old, new] = [&self.old, &self.new].map(|name| serde_json::Value::from(name.as_str()));
        format!(
            "{} looks renamed to {}. To treat them as one tool, put `{old} = {new}` under `[aliases]` in the settings.",
            self.old, self.new
        )
    }
}

/// The stretch in which a tool was called. Its ends count all the runs before them.
struct Span<'a> {
    tool: &'a str,
    from: f64,
    to: f64,
    runs: f64,
}

impl Span<'_> {
    /// The share of runs that call the tool.
    fn density(&self) -> f64 {
        self.runs / (self.to - self.from)
    }

    fn hands_over_to(&self, next: &Self) -> bool {
        let overlap = (self.to - next.from).abs() * self.density();
        (0.5..=2.0).contains(&(next.density() / self.density()))
            && overlap <= MISSED_CALLS.max(self.runs.min(next.runs) / 2.0)
    }
}

pub fn renames(counts: &Counts) -> Vec<Rename> {
    let (mut ends, mut all) = (BTreeMap::new(), 0.0);
    for (start, totals) in counts.series(&Subject::new(None, Measure::FailureRate)) {
        ends.insert(start, (all, all + totals.runs()));
        all += totals.runs();
    }
    let span = |(tool, steps): (_, &ByStep)| {
        let (from, to) = (ends.get(steps.keys().next()?)?.0, ends.get(steps.keys().next_back()?)?.1);
        let runs = steps.values().map(|totals| totals.runs()).sum();
        (runs >= MISSED_CALLS).then_some(Span { tool, from, to, runs })
    };
    let spans = counts.of_tools(Measure::FailureRate).filter_map(span).collect_vec();
    let gone = spans.iter().filter(|span| (all - span.to) * span.density() >= MISSED_CALLS);
    let new = spans.iter().filter(|span| span.from * span.density() >= MISSED_CALLS);
    let pairs = gone.cartesian_product(new).filter(|(old, new)| old.to < new.to && old.hands_over_to(new));
    let pairs = pairs.map(|(old, new)| (strsim::sorensen_dice(old.tool, new.tool), old.tool, new.tool)).collect_vec();
    let mut found = Vec::<Rename>::new();
    for &(likeness, old, new) in pairs.iter().sorted_by(|one, other| other.0.total_cmp(&one.0)) {
        if (likeness >= ALIKE || pairs.len() == 1) && !found.iter().any(|taken| taken.old == old || taken.new == new) {
            found.push(Rename { old: old.into(), new: new.into() });
        }
    }
    found
}
