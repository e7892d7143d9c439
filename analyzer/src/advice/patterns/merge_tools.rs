use std::collections::BTreeMap;

use super::prelude::*;
use crate::advice::select::position_sql;
use crate::sql::one_of;
use callgauge_derive::signals::path::{self, PATH};

/// The share of a tool's first calls that must come after the other's, and the other way round.
const CHAINED: f64 = 0.5;
const LEADS_ON: f64 = 0.8;
const OUT_OF_ORDER_FAILS: Threshold = Threshold::share(0.4);
/// How many times likelier a failure must be out of order than in order.
const CONTRAST: f64 = 3.0;
const OF_RUNS: Threshold = Threshold::share(0.03);

pub static PATTERN: Pattern = Pattern {
    id: "merge-tools",
    problem: None,
    safety: false,
    finds: "Tools that are nearly always called as a fixed chain, and fail when out of order.",
    matters: "The model is made to carry out a procedure that has one right order, and code would never get it wrong.",
    silent_on: "A chain that never goes wrong.",
    change: "Offer one tool for the whole intent, which makes the calls in order.",
    metric: "Failures and calls a run",
    signals: &[PATH, FIRST_FAILURE],
    thresholds: || {
        format!(
            "Tool A comes before tool B in {} of the runs that call B, and B follows A in {} of A's runs with no \
             failure. Without A before it, B fails {OUT_OF_ORDER_FAILS} of the time, and {CONTRAST} times as often \
             as with A. Those failures affect {OF_RUNS} of all runs.",
            percent(CHAINED),
            percent(LEADS_ON)
        )
    },
    find,
};

/// Runs, and those of them in which a tool's first call failed.
#[derive(Clone, Copy, Default)]
struct Outcomes {
    runs: u64,
    failed: u64,
    /// Runs in which no step failed.
    clean: u64,
}

impl Outcomes {
    fn failure_rate(self) -> f64 {
        ratio(self.failed, self.runs)
    }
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
            let clean = !tally.path.contains('!');
            for (at, step) in firsts.iter().enumerate() {
                let add = |outcomes: &mut Outcomes| {
                    outcomes.runs += tally.runs;
                    outcomes.failed += if step.failed { tally.runs } else { 0 };
                    outcomes.clean += if clean { tally.runs } else { 0 };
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
        // A run with a failure may have been cut short, or may be one that broke the chain.
        let clean = self.after.get(&(tool, earlier)).map_or(0, |outcomes| outcomes.clean);
        ratio(self.runs_after(tool, earlier), self.alone[tool].runs) >= CHAINED
            && ratio(clean, self.alone[earlier].clean) >= LEADS_ON
    }

    /// Most failures first.
    fn links(&self) -> Vec<Link<'a>> {
        let links = self.after.iter().filter_map(|(&(tool, earlier), &with)| {
            let all = self.alone[tool];
            let without = Outcomes { runs: all.runs - with.runs, failed: all.failed - with.failed, clean: 0 };
            let stands_out = without.failure_rate() >= CONTRAST * with.failure_rate();
            (self.is_chained(earlier, tool) && stands_out && OUT_OF_ORDER_FAILS.admits(without.failed, without.runs))
                .then_some(Link { earlier, tool, with, without })
        });
        links.sorted_by_key(|link| (std::cmp::Reverse(link.without.failed), link.without.runs)).collect()
    }
}

/// A tool that needs another before it, and how it fares with and without.
#[derive(Clone, Copy)]
struct Link<'a> {
    earlier: &'a str,
    tool: &'a str,
    with: Outcomes,
    without: Outcomes,
}

impl<'a> Link<'a> {
    fn tools(&self) -> [&'a str; 2] {
        [self.earlier, self.tool]
    }
}

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let order = Order::of(survey);
    let (mut links, mut candidates) = (order.links(), Vec::new());
    while !links.is_empty() {
        let mut chain = vec![links.remove(0)];
        let joins = |link: &Link<'_>, chain: &[Link<'_>]| {
            chain.iter().flat_map(Link::tools).any(|tool| link.tools().contains(&tool))
        };
        while let Some(at) = links.iter().position(|link| joins(link, &chain)) {
            chain.push(links.remove(at));
        }
        candidates.extend(candidate(survey, &order, &chain));
    }
    candidates
}

fn candidate(survey: &Survey<'_>, order: &Order<'_>, chain: &[Link<'_>]) -> Option<Candidate> {
    let Link { earlier, tool, with, without } = *chain.first()?;
    let tools = chain.iter().flat_map(Link::tools).unique().collect_vec();
    let place =
        |tool| tools.iter().filter(|other| order.runs_after(tool, other) > order.runs_after(other, tool)).count();
    let in_order = path::joined(tools.iter().copied().sorted_by_key(|&tool| place(tool)));

    let broken = |link: &Link<'_>| {
        let (earlier, tool) = (position_sql(link.earlier), position_sql(link.tool));
        format!("{tool} > 0 AND {earlier} NOT BETWEEN 1 AND {tool}")
    };
    let (links, broken) = (chain.iter().map(|link| link.tool).unique(), chain.iter().map(broken).join(" OR "));
    let select = Select::of(FIRST_FAILURE).classes(REFUSALS).and(one_of("tool", links));
    let select = select.in_runs(format!("SELECT run_key FROM signals WHERE signal = '{PATH}' AND ({broken})"));
    let failed = chain.iter().unique_by(|link| link.tool).map(|link| link.without.failed).sum();
    let candidate = Candidate::counted(failed, &select, survey.all_runs(), OF_RUNS)?.about(Some(tool), None);
    let contrast = format!(
        "The first call to {tool} fails {} of the time without {earlier} before it, and {} with it.",
        percent(without.failure_rate()),
        percent(with.failure_rate())
    );
    let change = format!("Replace {in_order} with one tool for the whole intent, which makes these calls in order.");
    // A single link may be no more than a look-up that was skipped.
    let has_middle = chain.iter().any(|link| chain.iter().any(|other| other.earlier == link.tool));
    let candidate =
        candidate.says(format!("{tool} fails because the agent breaks the order {in_order}")).fact(contrast);
    let is_of_code = tools.iter().any(|tool| survey.runs_code(tool));
    (!is_of_code).then(|| candidate.change(change).depth(if has_middle { Depth::Procedure } else { Depth::Design }))
}
