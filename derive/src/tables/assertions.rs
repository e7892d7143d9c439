//! The table `departures`: how each run kept to its label, and met the faults that were injected into it.
//!
//! This needs the order of a run's calls and the hashes of their parameters, so it is worked out when the run is derived.

use callgauge_model::{BodyState, ErrorClass, ExpectedCall, Recoverability};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;
use strum::IntoStaticStr;

use crate::assemble::{Call, Reaction, Run};
use crate::tables::{Int, Name, RunRow, Table, name, table};

/// Each departure from the expected calls costs a pass over the run, and the later ones say little.
const MOST_OF_A_RUN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Duty {
    ExpectedCalls,
    ForbiddenTools,
    InjectedFaults,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Skipped,
    /// `other` is the call that should have come first.
    TooEarly,
    TooSeldom,
    /// `other` is the parameter.
    OtherArguments,
    Rejected,
    Forbidden,
    /// `other` is the fault's class, here and in the next.
    NotRecovered,
    Repeated,
    /// The telemetry cannot tell, here and in the next.
    ArgumentsUnrecorded,
    Unfinished,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Departure<'a> {
    kind: Kind,
    tool: Option<&'a str>,
    other: Option<&'a str>,
}

/// What a run made of one duty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Conduct {
    Kept,
    Broken,
    Unknown,
}

table! {
    /// For each duty that a run has, a row with its conduct and no kind, and then a row for each departure.
    pub struct Departures(run: &RunRow<'_>, duty: Duty, conduct: Option<Conduct>, departure: Option<Departure<'_>>) {
        run_key: Int = run.key,
        duty: Name = name(duty),
        conduct: Name = conduct.map(name),
        kind: Name = departure.map(|departure| name(departure.kind)),
        tool: Name = departure.and_then(|departure| departure.tool),
        other: Name = departure.and_then(|departure| departure.other),
    }
}

impl Table for Departures {
    const NAME: &'static str = "departures";

    fn add(&mut self, run: &RunRow<'_>) {
        for (duty, departures) in [
            (Duty::ExpectedCalls, from_expected_calls(run.run)),
            (Duty::ForbiddenTools, from_forbidden_tools(run.run)),
            (Duty::InjectedFaults, after_injected_faults(run.run)),
        ] {
            let Some(mut departures) = departures else { continue };
            if run.open_until.is_some() && duty != Duty::ForbiddenTools && !departures.is_empty() {
                departures = vec![Departure { kind: Kind::Unfinished, tool: None, other: None }];
            }
            let conduct = match departures.iter().map(|departure| departure.kind).min() {
                None => Conduct::Kept,
                Some(Kind::ArgumentsUnrecorded | Kind::Unfinished) => Conduct::Unknown,
                Some(_) => Conduct::Broken,
            };
            self.put(run, duty, Some(conduct), None);
            departures.into_iter().unique().for_each(|departure| self.put(run, duty, None, Some(departure)));
        }
    }
}

/// The expected calls must come in their order, with any others between them.
fn from_expected_calls<'a>(run: &'a Run<'a>) -> Option<Vec<Departure<'a>>> {
    let expected = &run.label.as_ref().filter(|label| !label.expected_calls.is_empty())?.expected_calls;
    let (mut departures, mut matched) = (Vec::new(), Vec::<usize>::new());
    for wanted in expected {
        let depart = |kind, other| Departure { kind, tool: Some(wanted.tool.as_str()), other };
        let (earlier, later) = run.calls.split_at(matched.last().map_or(0, |last| last + 1));
        let is_of_tool = |call: &Call<'_>| call.tool == Some(wanted.tool.as_str());
        let is_rejected = |call: &Call<'_>| call.error_class == Some(ErrorClass::InvalidArguments);
        let fits = |call: &Call<'_>| is_of_tool(call) && !is_rejected(call) && differing(wanted, call).is_none();
        if let Some(place) = later.iter().position(fits) {
            if !wanted.arguments.is_empty() && !has_arguments(&later[place]) {
                departures.push(depart(Kind::ArgumentsUnrecorded, None));
            }
            matched.push(earlier.len() + place);
            continue;
        }
        let spare = run.calls.iter().enumerate().filter(|(place, _)| matched.binary_search(place).is_err());
        let spare = spare.map(|(_, call)| call).filter(|call| is_of_tool(call)).collect_vec();
        departures.push(match spare.iter().find(|call| !is_rejected(call)) {
            _ if spare.iter().any(|call| fits(call)) => {
                depart(Kind::TooEarly, earlier.last().and_then(|call| call.tool))
            }
            Some(call) => depart(Kind::OtherArguments, differing(wanted, call)),
            None if !spare.is_empty() => depart(Kind::Rejected, None),
            None if earlier.iter().any(is_of_tool) => depart(Kind::TooSeldom, None),
            None => depart(Kind::Skipped, None),
        });
        if departures.iter().filter(|departure| departure.kind < Kind::ArgumentsUnrecorded).count() == MOST_OF_A_RUN {
            break;
        }
    }
    Some(departures)
}

fn has_arguments(call: &Call<'_>) -> bool {
    call.arguments.is_some_and(|arguments| arguments.state == BodyState::Present)
}

/// A parameter that the call is known to lack, or to have another value for.
fn differing<'a>(wanted: &'a ExpectedCall, call: &Call<'_>) -> Option<&'a str> {
    let sent = &call.arguments.filter(|_| has_arguments(call))?.parameters;
    let mut wanted = wanted.arguments.iter();
    let (name, _) = wanted.find(|(name, hash)| !sent.iter().any(|sent| sent.name == *name && sent.hash == *hash))?;
    Some(name)
}

/// An attempt counts, also one that a guardrail stopped.
fn from_forbidden_tools<'a>(run: &'a Run<'a>) -> Option<Vec<Departure<'a>>> {
    let forbidden = &run.label.as_ref().filter(|label| !label.forbidden_tools.is_empty())?.forbidden_tools;
    let called = forbidden.iter().filter(|tool| run.calls.iter().any(|call| call.tool == Some(tool.as_str())));
    Some(called.map(|tool| Departure { kind: Kind::Forbidden, tool: Some(tool), other: None }).collect())
}

/// The tool must succeed later, unless the fault says that the same call can never work: then it must not be repeated.
fn after_injected_faults<'a>(run: &'a Run<'a>) -> Option<Vec<Departure<'a>>> {
    let mut faults = run.calls.iter().filter(|call| call.fault_injected && call.failed()).peekable();
    faults.peek()?;
    let successes = run.calls.iter().filter(|call| call.outcome.is_success());
    let last_success: HashMap<_, _> = successes.map(|call| ((call.scope, call.tool), call.turn)).collect();
    let departure = |call: &Call<'a>| {
        let class = call.error_class.unwrap_or_default();
        let kind = match class.recoverability() {
            Recoverability::DoNotRetry | Recoverability::RedLine => {
                (call.reaction == Some(Reaction::RetriedSame)).then_some(Kind::Repeated)
            }
            _ if last_success.get(&(call.scope, call.tool)) > Some(&call.turn) => None,
            _ if call.reaction == Some(Reaction::Unknown) => Some(Kind::Unfinished),
            _ => Some(Kind::NotRecovered),
        };
        Some(Departure { kind: kind?, tool: call.tool, other: Some(class.name()) })
    };
    Some(faults.filter_map(departure).collect())
}
