//! What a pattern proposes from the survey. A draft becomes a finding once its own rows have been read and weighed.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::select::Select;
use super::survey::Survey;
use crate::metrics::wilson;

/// Every tool is tested for every pattern, so a 95% interval would let noise through. Wilson's 99% interval is the 95%
/// one of a sample this much smaller.
const TO_99: f64 = (1.96 / 2.576) * (1.96 / 2.576);

/// What a rate is a share of.
#[derive(Clone)]
pub struct Base {
    pub noun: &'static str,
    pub total: u64,
    /// What follows `SELECT count(*) FROM`.
    pub rows: String,
}

impl Base {
    pub const RUNS: &str = "runs";

    /// A run then counts once, however many signals it has.
    pub fn is_runs(&self) -> bool {
        self.noun == Self::RUNS
    }
}

/// What it takes to fire.
#[derive(Clone, Copy)]
pub struct Bar {
    /// The rate must reach this.
    pub share: f64,
    /// The lower bound of the rate must reach this.
    pub sure: f64,
    /// The least number of affected runs.
    pub runs: u64,
}

impl Bar {
    pub const fn share(share: f64) -> Self {
        Self { share, sure: share, runs: 5 }
    }

    /// For what is wrong however seldom it happens.
    pub const fn runs(runs: u64) -> Self {
        Self { share: 0.0, sure: 0.0, runs }
    }

    /// Where the same thing is surely rarer elsewhere, at `count` of `total`, a small sample need only stand clear of
    /// that, and of half the share.
    pub fn beside(self, (count, total): (u64, u64)) -> Self {
        let noise = wilson(ratio(count, total), total.max(1) as f64).1;
        Self { sure: noise.clamp(self.share / 2.0, self.share), ..self }
    }

    /// `count` events of `total` fell in `runs` runs. Events of one run are not independent, so they count as one.
    pub fn is_met(self, count: u64, total: u64, runs: u64) -> bool {
        let size = total as f64 * runs as f64 / count.max(1) as f64;
        let rate = ratio(count, total);
        runs >= self.runs && (self.share == 0.0 || rate >= self.share && wilson(rate, size * TO_99).0 >= self.sure)
    }

    /// For a second condition beside a draft's own, where the runs are not known.
    pub fn admits(self, count: u64, total: u64) -> bool {
        self.is_met(count, total, count)
    }
}

impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.share > 0.0, self.runs) {
            (true, _) => write!(f, "{}", percent(self.share)),
            (false, 1) => write!(f, "1 run"),
            (false, runs) => write!(f, "{runs} runs"),
        }
    }
}

pub fn ratio(count: u64, total: u64) -> f64 {
    (count as f64 / total.max(1) as f64).min(1.0)
}

/// With a decimal where it is small.
pub fn percent(share: f64) -> String {
    crate::text::percent(share, usize::from(share > 0.0 && share < 0.0095))
}

/// Where several drafts rest on the same failures, the first in this order is the finding and the rest are its symptoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The tool did not check its arguments.
    Unchecked,
    /// Retries that do not wait cause the failures that follow.
    Haste,
    /// A long loop inflates every other count, whatever error it began with.
    Loop,
    /// The wrong tool was called.
    Choice,
    /// Nearly every such failure is repeated.
    Repetition,
    /// A procedure of several steps was carried out in the wrong order.
    Procedure,
    /// The id was made up.
    Invention,
    /// The tool is cut wrongly.
    Design,
    /// Nearly every such failure is handled badly, which makes the handling the defect.
    Handling,
    /// Where the failures come from.
    Source,
    /// Some of the failures are handled badly.
    Aftermath,
    /// How whole runs go.
    Run,
}

impl Depth {
    /// For bad handling that follows `share` of its failures, where `typical` would make it the defect.
    pub fn of_handling(share: f64, typical: f64) -> Self {
        if share >= typical { Self::Handling } else { Self::Aftermath }
    }
}

#[derive(Clone)]
pub struct Draft {
    pub select: Select,
    pub base: Base,
    pub bar: Bar,
    /// The survey's count, until its own rows have been read.
    pub count: u64,
    pub tool: Option<String>,
    pub parameter: Option<String>,
    /// Tells apart the findings that one pattern can make about one tool.
    pub kind: Option<&'static str>,
    /// Completes "41% of calls ...".
    pub says: String,
    pub facts: Vec<String>,
    pub change: String,
    pub schema: Option<Value>,
    /// `None` for a draft that neither explains nor is explained by another.
    pub depth: Option<Depth>,
    /// It describes the set-up, and no run is the worse for it in particular.
    pub standing: bool,
    /// How long it must have been absent to count as resolved.
    pub lull: Duration,
}

impl Draft {
    /// `None` where the signals fall short of the bar.
    pub fn new(survey: &Survey<'_>, select: &Select, base: Base, bar: Bar) -> Option<Self> {
        Self::counted(survey.count(select), select, base, bar)
    }

    /// For signals that the survey has no tally of.
    pub fn counted(count: u64, select: &Select, base: Base, bar: Bar) -> Option<Self> {
        bar.admits(count, base.total).then(|| Self {
            select: select.clone(),
            base,
            bar,
            count,
            tool: select.tool.clone(),
            parameter: select.parameter.clone().flatten(),
            kind: None,
            says: String::new(),
            facts: Vec::new(),
            change: String::new(),
            schema: None,
            depth: None,
            standing: false,
            lull: Duration::ZERO,
        })
    }

    pub fn share(&self) -> f64 {
        ratio(self.count, self.base.total)
    }

    pub fn about(self, tool: Option<&str>, parameter: Option<&str>) -> Self {
        Self { tool: tool.map(str::to_owned), parameter: parameter.map(str::to_owned), ..self }
    }

    pub fn kind(self, kind: &'static str) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub fn says(self, says: impl Into<String>) -> Self {
        Self { says: says.into(), ..self }
    }

    pub fn fact(mut self, fact: impl Into<Option<String>>) -> Self {
        self.facts.extend(fact.into());
        self
    }

    pub fn change(self, change: impl Into<String>) -> Self {
        Self { change: change.into(), ..self }
    }

    pub fn schema(self, schema: impl Into<Option<Value>>) -> Self {
        Self { schema: schema.into(), ..self }
    }

    pub fn depth(self, depth: Depth) -> Self {
        Self { depth: Some(depth), ..self }
    }

    pub fn standing(self) -> Self {
        Self { standing: true, ..self }
    }
}

/// Tries each tool that has any of the signals.
pub fn for_each_tool(
    survey: &Survey<'_>,
    select: &Select,
    draft: impl Fn(&str, &Select) -> Option<Draft>,
) -> Vec<Draft> {
    survey.tools_with(select).into_iter().filter_map(|tool| draft(tool, &select.tool(Some(tool)))).collect()
}

/// For a defect that may lie in the agent's loop: where it shows on many tools alike, it is one finding with no tool.
pub fn for_tools_or_agent(
    survey: &Survey<'_>,
    select: &Select,
    draft: impl Fn(Option<&str>, &Select) -> Option<Draft>,
) -> Vec<Draft> {
    let by_tool = for_each_tool(survey, select, |tool, select| draft(Some(tool), select));
    let together: u64 = by_tool.iter().map(|draft| draft.count).sum();
    if by_tool.first().is_some_and(|most| most.count * 3 >= together * 2) {
        return by_tool;
    }
    let tools = format!("Most often on {}.", list(survey.tools_with(select)));
    draft(None, select).map_or(by_tool, |draft| vec![draft.fact(tools)])
}

/// `a, b, c and 4 more`.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 4;
    match names.into_iter().collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => (*only).to_owned(),
        [first @ .., last] if first.len() <= SHOWN => format!("{} and {last}", first.join(", ")),
        names => format!("{} and {} more", names[..SHOWN].join(", "), names.len() - SHOWN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_met_by_a_sure_rate_and_not_by_a_lucky_one() {
        let bar = Bar::share(0.05);
        assert!(bar.admits(20, 100));
        assert!(!bar.admits(7, 100));
        assert!(!bar.admits(4_500, 100_000));
        assert!(!bar.admits(4, 4), "too few runs");
        assert!(!bar.is_met(50, 500, 5), "five loops are five events");
    }

    #[test]
    fn a_quiet_background_lets_a_small_sample_meet_a_bar_but_never_lowers_its_share() {
        let [quiet, noisy] = [2, 20].map(|slips| Bar::share(0.05).beside((slips, 400)));
        assert!(quiet.admits(8, 100) && !noisy.admits(8, 100));
        assert!(!quiet.admits(4_500, 100_000));
    }
}
