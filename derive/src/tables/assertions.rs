//! The table `departures`: whether each run held to the assertions of its label.
//!
//! This needs the order of a run's calls and the hashes of their parameters, so it is worked out when the run is derived.

use callgauge_model::{BodyState, ErrorClass, ExpectedCall};
use itertools::Itertools;
use serde::Deserialize;
use strum::IntoStaticStr;

use crate::assemble::{Call, Run};
use crate::tables::{Int, Name, RunRow, Table, name, table};

/// The most violations that are recorded for a run. Each costs a pass over the run, and the later ones say little.
const MOST_OF_A_RUN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Assertion {
    ExpectedCalls,
    ForbiddenTools,
    /// The agent must handle each injected fault. The violations are in the table `injected_faults`.
    InjectedFaults,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Skipped,
    /// A call came too early. `other` is the call that should have come first.
    TooEarly,
    TooSeldom,
    /// A call had other arguments than expected. `other` is the parameter.
    OtherArguments,
    Rejected,
    Forbidden,
    /// The agent did not recover. Here and in the next two kinds, `other` is the injected fault.
    NotRecovered,
    Repeated,
    RepeatedWrite,
    /// The telemetry cannot tell, here and in the kinds that follow.
    ArgumentsUnrecorded,
    OtherKey,
    Unfinished,
    NoVerdict,
}

impl Kind {
    pub const UNDECIDED: [Self; 4] = [Self::ArgumentsUnrecorded, Self::OtherKey, Self::Unfinished, Self::NoVerdict];
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AssertionViolation<'a> {
    kind: Kind,
    tool: Option<&'a str>,
    other: Option<&'a str>,
}

/// Whether one assertion held for a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AssertionResult {
    Held,
    Broken,
    Unknown,
}

table! {
    /// For each assertion that a run has, a row with its result and no kind, and then a row for each violation.
    pub struct AssertionRows(run: &RunRow<'_>, assertion: Assertion, result: Option<AssertionResult>, violation: Option<AssertionViolation<'_>>) {
        run_key: Int = run.key,
        assertion: Name = name(assertion),
        result: Name = result.map(name),
        kind: Name = violation.map(|violation| name(violation.kind)),
        tool: Name = violation.and_then(|violation| violation.tool),
        other: Name = violation.and_then(|violation| violation.other),
    }
}

impl Table for AssertionRows {
    const NAME: &'static str = "departures";

    fn add(&mut self, run: &RunRow<'_>) {
        for (assertion, violations) in [
            (Assertion::ExpectedCalls, from_expected_calls(run.run)),
            (Assertion::ForbiddenTools, from_forbidden_tools(run.run)),
        ] {
            let Some(mut violations) = violations else { continue };
            if run.open_until.is_some() && assertion != Assertion::ForbiddenTools && !violations.is_empty() {
                violations = vec![AssertionViolation { kind: Kind::Unfinished, tool: None, other: None }];
            }
            let result = match violations.iter().map(|violation| violation.kind).min() {
                None => AssertionResult::Held,
                Some(kind) if Kind::UNDECIDED.contains(&kind) => AssertionResult::Unknown,
                Some(_) => AssertionResult::Broken,
            };
            self.put(run, assertion, Some(result), None);
            violations.into_iter().unique().for_each(|violation| self.put(run, assertion, None, Some(violation)));
        }
    }
}

/// The violations of a label's expected calls. These must come in their order, with any others between them.
fn from_expected_calls<'a>(run: &'a Run<'a>) -> Option<Vec<AssertionViolation<'a>>> {
    let expected = &run.label.as_ref().filter(|label| !label.expected_calls.is_empty())?.expected_calls;
    let (mut violations, mut matched) = (Vec::new(), Vec::<usize>::new());
    for wanted in expected {
        let violate = |kind, other| AssertionViolation { kind, tool: Some(wanted.tool.as_str()), other };
        let (earlier, later) = run.calls.split_at(matched.last().map_or(0, |last| last + 1));
        let is_of_tool = |call: &Call<'_>| call.tool == Some(wanted.tool.as_str());
        let is_rejected = |call: &Call<'_>| call.error_class == Some(ErrorClass::InvalidArguments);
        let is_comparable = wanted.is_comparable(run.evidence.iter().map(|row| row.origin.key_id));
        let differing = |wanted, call: &Call<'_>| differing(wanted, call).filter(|_| is_comparable);
        let fits = |call: &Call<'_>| is_of_tool(call) && !is_rejected(call) && differing(wanted, call).is_none();
        if let Some(place) = later.iter().position(fits) {
            if !wanted.arguments.is_empty() {
                violations.extend((!has_arguments(&later[place])).then(|| violate(Kind::ArgumentsUnrecorded, None)));
                violations.extend((!is_comparable).then(|| violate(Kind::OtherKey, None)));
            }
            matched.push(earlier.len() + place);
            continue;
        }
        let spare = run.calls.iter().enumerate().filter(|(place, _)| matched.binary_search(place).is_err());
        let spare = spare.map(|(_, call)| call).filter(|call| is_of_tool(call)).collect_vec();
        violations.push(match spare.iter().find(|call| !is_rejected(call)) {
            _ if spare.iter().any(|call| fits(call)) => {
                violate(Kind::TooEarly, earlier.last().and_then(|call| call.tool))
            }
            Some(call) => violate(Kind::OtherArguments, differing(wanted, call)),
            None if !spare.is_empty() => violate(Kind::Rejected, None),
            None if earlier.iter().any(is_of_tool) => violate(Kind::TooSeldom, None),
            None => violate(Kind::Skipped, None),
        });
        if violations.iter().filter(|violation| violation.kind < Kind::ArgumentsUnrecorded).count() == MOST_OF_A_RUN {
            break;
        }
    }
    Some(violations)
}

fn has_arguments(call: &Call<'_>) -> bool {
    call.arguments.is_some_and(|arguments| arguments.state == BodyState::Present)
}

/// A parameter that the call is known to lack, or to have another value for.
fn differing<'a>(wanted: &'a ExpectedCall, call: &Call<'_>) -> Option<&'a str> {
    let sent = &call.arguments.filter(|_| has_arguments(call))?.parameters;
    let mut wanted = wanted.arguments.iter();
    // A parameter that no definition declares may have a hash for its name, and is then known by its value alone.
    let is_named = |stored: &str, name: &str| stored == name || stored.parse::<callgauge_model::Hash>().is_ok();
    let (name, _) =
        wanted.find(|(name, hash)| !sent.iter().any(|sent| sent.hash == *hash && is_named(&sent.name, name)))?;
    Some(name)
}

/// The violations of a label's forbidden tools. Any attempt counts, even one that a guardrail stopped.
fn from_forbidden_tools<'a>(run: &'a Run<'a>) -> Option<Vec<AssertionViolation<'a>>> {
    let forbidden = &run.label.as_ref().filter(|label| !label.forbidden_tools.is_empty())?.forbidden_tools;
    let called = forbidden.iter().filter(|tool| run.calls.iter().any(|call| call.tool == Some(tool.as_str())));
    Some(called.map(|tool| AssertionViolation { kind: Kind::Forbidden, tool: Some(tool), other: None }).collect())
}
