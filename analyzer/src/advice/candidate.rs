//! What a pattern proposes from the survey. A candidate becomes a finding once its own rows have been read and scored.

use std::time::Duration;

use serde_json::Value;

use super::select::Select;
use super::survey::Survey;
use super::threshold::{Base, Threshold, ratio};

/// Where several candidates rest on the same failures, the first in this order is the finding and the rest are its symptoms.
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
pub struct Candidate {
    pub select: Select,
    pub base: Base,
    pub threshold: Threshold,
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
    /// `None` for a candidate that neither explains nor is explained by another.
    pub depth: Option<Depth>,
    /// It describes the set-up, and no run is the worse for it in particular.
    pub standing: bool,
    /// How long it must have been absent to count as resolved.
    pub lull: Duration,
}

impl Candidate {
    /// `None` where the signals fall short of the threshold.
    pub fn new(survey: &Survey<'_>, select: &Select, base: Base, threshold: Threshold) -> Option<Self> {
        Self::counted(survey.count(select), select, base, threshold)
    }

    /// For signals that the survey has no tally of.
    pub fn counted(count: u64, select: &Select, base: Base, threshold: Threshold) -> Option<Self> {
        threshold.admits(count, base.total).then(|| Self {
            select: select.clone(),
            base,
            threshold,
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
    candidate: impl Fn(&str, &Select) -> Option<Candidate>,
) -> Vec<Candidate> {
    survey.tools_with(select).into_iter().filter_map(|tool| candidate(tool, &select.tool(Some(tool)))).collect()
}

/// For a defect that may lie in the agent's loop: where it shows on many tools alike, it is one finding with no tool.
pub fn for_tools_or_agent(
    survey: &Survey<'_>,
    select: &Select,
    candidate: impl Fn(Option<&str>, &Select) -> Option<Candidate>,
) -> Vec<Candidate> {
    let by_tool = for_each_tool(survey, select, |tool, select| candidate(Some(tool), select));
    let together: u64 = by_tool.iter().map(|candidate| candidate.count).sum();
    if by_tool.first().is_some_and(|most| most.count * 3 >= together * 2) {
        return by_tool;
    }
    let tools = format!("Most often on {}.", list(survey.tools_with(select)));
    candidate(None, select).map_or(by_tool, |candidate| vec![candidate.fact(tools)])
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
