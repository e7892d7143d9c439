use std::collections::BTreeMap;

use super::prelude::*;
use crate::advice::path::{self, PATH, position_sql};

/// The share of a tool's first calls that must come after the other's, and the other way round.
const CHAINED: f64 = 0.5;
const LEADS_ON: f64 = 0.7;
const OUT_OF_ORDER_FAILS: Bar = Bar::share(0.4);
/// How many times likelier a failure must be out of order than in order.
const CONTRAST: f64 = 3.0;
const OF_CALLS: Bar = Bar::share(0.03);

pub static PATTERN: Pattern = Pattern {
    id: "merge-tools",
    safety: false,
    finds: "Tools that are nearly always called as a fixed chain, and fail when out of order.",
    matters: "The model is made to carry out a procedure that has one right order, and code would never get it wrong.",
    silent_on: "A chain that never goes wrong.",
    change: "Offer one tool for the whole intent, which makes the calls in order.",
    metric: "Failures and calls a run",
    signals: &[PATH, FIRST_FAILURE],
    thresholds: || {
        format!(
            "One tool comes before another in {} of the runs that call the second, and in {} of its own runs the \
             second is called too. Without the first before it, the second fails {OUT_OF_ORDER_FAILS} of the time, \
             {CONTRAST} times as often as with it, and in {OF_CALLS} of its calls.",
            percent(CHAINED),
            percent(LEADS_ON)
        )
    },
    note: None,
    find,
};

/// Runs, and those of them in which a tool's first call failed.
#[derive(Clone, Copy, Default)]
struct Outcomes {
    runs: u64,
    failed: u64,
}

#[derive(Default)]
struct Order<'a> {
    alone: BTreeMap<&'a str, Outcomes>,
    /// Of the first tool, in the runs where the second came before it.
    after: BTreeMap<(&'a str, &'a str), Outcomes>,
}

impl<'a> Order<'a> {
    fn of(survey: &'a Survey<'_>) -> Self {
        let mut order = Self::default();
        for tally in &survey.paths {
            let firsts = path::steps(&tally.path).unique_by(|step| step.tool).collect_vec();
            for (at, step) in firsts.iter().enumerate() {
                let add = |outcomes: &mut Outcomes| {
                    outcomes.runs += tally.runs;
                    outcomes.failed += if step.failed { tally.runs } else { 0 };
                };
                add(order.alone.entry(step.tool).or_default());
                firsts[..at].iter().for_each(|earlier| add(order.after.entry((step.tool, earlier.tool)).or_default()));
            }
        }
        order
    }

    fn runs_after(&self, tool: &'a str, earlier: &'a str) -> u64 {
        self.after.get(&(tool, earlier)).map_or(0, |outcomes| outcomes.runs)
    }

    fn is_chained(&self, earlier: &'a str, tool: &'a str) -> bool {
        let together = self.runs_after(tool, earlier) + self.runs_after(earlier, tool);
        ratio(self.runs_after(tool, earlier), self.alone[tool].runs) >= CHAINED
            && ratio(together, self.alone[earlier].runs) >= LEADS_ON
    }

    /// Each tool that needs another before it, with that one and how it fares without it; most failures first.
    fn needs(&self) -> Vec<(&'a str, &'a str, Outcomes)> {
        let needs = self.after.iter().filter_map(|(&(tool, earlier), with)| {
            let all = self.alone[tool];
            let without = Outcomes { runs: all.runs - with.runs, failed: all.failed - with.failed };
            let stands_out = ratio(without.failed, without.runs) >= CONTRAST * ratio(with.failed, with.runs);
            (self.is_chained(earlier, tool) && stands_out && OUT_OF_ORDER_FAILS.admits(without.failed, without.runs))
                .then_some((tool, earlier, without))
        });
        needs.sorted_by_key(|(_, _, without)| (std::cmp::Reverse(without.failed), without.runs)).collect()
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    let order = Order::of(survey);
    let needs = order.needs();
    let (mut drafts, mut merged) = (Vec::new(), Vec::new());
    for &(tool, earlier, without) in &needs {
        if merged.contains(&tool) || merged.contains(&earlier) {
            continue;
        }
        let mut chain = vec![earlier, tool];
        while let Some(&(one, other, _)) = needs.iter().find(|need| chain.contains(&need.0) != chain.contains(&need.1))
        {
            chain.push(if chain.contains(&one) { other } else { one });
        }
        let place =
            |tool| chain.iter().filter(|other| order.runs_after(tool, other) > order.runs_after(other, tool)).count();
        let chain = chain.iter().copied().sorted_by_key(|&tool| place(tool)).collect_vec();
        let out_of_order = format!("{} NOT BETWEEN 1 AND {}", position_sql(earlier), position_sql(tool));
        let in_such_a_run =
            format!("run_key IN (SELECT run_key FROM signals WHERE signal = '{PATH}' AND {out_of_order})");
        let select = Select::of(FIRST_FAILURE).tool(Some(tool)).classes(REFUSALS).and(in_such_a_run);
        let Some(draft) = Draft::new(survey, &select, survey.all_calls(Some(tool)), OF_CALLS) else { continue };
        let with = order.after[&(tool, earlier)];
        let contrast = format!(
            "Its first call fails {} of the time without {earlier} before it, and {} with it.",
            percent(ratio(without.failed, without.runs)),
            percent(ratio(with.failed, with.runs))
        );
        let change = format!(
            "Replace {} with one tool for the whole intent, which makes these calls in order.",
            path::joined(chain.iter().copied())
        );
        let draft = draft.says(format!("fail in a run that did not call {earlier} first")).fact(contrast);
        drafts.push(draft.change(change).depth(Depth::Design));
        merged.extend(chain);
    }
    drafts
}
