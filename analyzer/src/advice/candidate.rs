//! What a pattern proposes from the survey. A candidate becomes a finding once its own rows have been read and scored.

use std::time::Duration;

use serde_json::Value;

use super::problem::Problem;
use super::select::Select;
use super::survey::Survey;
use super::threshold::{Base, Threshold, ratio};

/// Where several candidates rest on the same failures, the first in this order is the finding and the rest are its symptoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The model makes the same mistake with many tools.
    Habit,
    /// The tool did not check its arguments.
    Unchecked,
    /// The tool nearly never works, whatever its errors say.
    Broken,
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
    /// The tool's own code throws.
    Crash,
    /// The tool is cut wrongly.
    Design,
    /// Nearly every such failure is handled badly, which makes the handling the defect.
    Handling,
    /// Where the failures come from.
    Source,
    /// The error recurs, and no closer cause is known.
    Recurrence,
    /// Some of the failures are handled badly.
    Aftermath,
    /// The run strays from the usual path.
    Path,
    /// The run died, perhaps of one of the causes above.
    Death,
    /// No tool's failure explains it, as with a large result or an error of the model's provider.
    Unexplained,
    /// How whole runs go.
    Run,
}

impl Depth {
    /// For bad handling that follows `share` of its failures, where `typical` would make it the defect.
    pub fn of_handling(share: f64, typical: f64) -> Self {
        if share >= typical { Self::Handling } else { Self::Aftermath }
    }
}

/// A further condition, which only a candidate's own rows can show.
#[derive(Clone, Copy)]
pub enum Check {
    /// Its runs are a share of this many.
    OfRuns(Threshold, u64),
    /// It is no quirk of one task.
    ManyTasks,
    /// Most of its runs fail, and more than of the others.
    MostlyFail,
    /// Only some models show it.
    SomeModels,
    /// It has at least this share, or only some models show it.
    OftenOrSomeModels(f64),
}

#[derive(Clone)]
pub struct Candidate {
    pub select: Select,
    pub base: Base,
    pub threshold: Threshold,
    pub checks: Vec<Check>,
    /// The survey's count, until its own rows have been read.
    pub count: u64,
    pub tool: Option<String>,
    pub parameter: Option<String>,
    /// Tells apart the findings that one pattern can make about one tool.
    pub kind: Option<String>,
    /// Set where it differs from the pattern's.
    pub problem: Option<Problem>,
    /// A clause that says what happens. The headline goes on with "in 41 of 100 calls".
    pub says: String,
    /// The headline quotes its commonest error.
    pub quotes: bool,
    pub facts: Vec<String>,
    pub change: String,
    pub schema: Option<Value>,
    /// `None` for a candidate that neither explains nor is explained by another.
    pub depth: Option<Depth>,
    /// It describes the set-up, and no run is the worse for it in particular.
    pub standing: bool,
    /// It is about a live secret or a real side effect, and so comes before all others.
    pub leads: bool,
    /// Its pattern is about safety, but its tools only read.
    pub harmless: bool,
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
            checks: Vec::new(),
            tool: select.only_tool().map(str::to_owned),
            parameter: select.parameter.clone().flatten(),
            kind: None,
            problem: None,
            says: String::new(),
            quotes: false,
            facts: Vec::new(),
            change: String::new(),
            schema: None,
            depth: None,
            standing: false,
            leads: false,
            harmless: false,
            lull: Duration::ZERO,
        })
    }

    pub fn share(&self) -> f64 {
        ratio(self.count, self.base.total)
    }

    pub fn about(self, tool: Option<&str>, parameter: Option<&str>) -> Self {
        Self { tool: tool.map(str::to_owned), parameter: parameter.map(str::to_owned), ..self }
    }

    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    pub fn problem(self, problem: Problem) -> Self {
        Self { problem: Some(problem), ..self }
    }

    pub fn check(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

    pub fn quoting(self) -> Self {
        Self { quotes: true, ..self }
    }

    /// For a safety pattern: says whether real harm may have been done.
    pub fn unsafe_if(self, leads: bool) -> Self {
        Self { leads, harmless: !leads, ..self }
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
