use std::cmp::Reverse;

use super::prelude::*;
use callgauge_derive::signals::TRANSIENT;
use callgauge_derive::signals::fix_recurring_errors::*;

/// Of the runs that call the tool.
pub const OF_RUNS: Threshold = Threshold { sure: 0.04, ..Threshold::share(0.1) };
/// A smaller share is enough for an error that comes this many times in each of its runs.
const PERSISTENT: Threshold = Threshold { sure: 0.02, ..Threshold::share(0.05) };
const TIMES_A_RUN: u64 = 3;
/// Once one tool has an error that often, the finding covers the others that have it in this share of their runs.
const ALSO: f64 = 0.05;
/// A look-up that finds nothing has answered, unless it does so this often.
const MISSES: Threshold = Threshold::share(0.2);
/// A slip that the next attempt fixes is noise below this share of calls.
const SLIPS: f64 = 0.05;
/// In this many runs, a smaller share of calls is enough.
const MANY_RUNS: u64 = 15;
const MANY_SLIPS: f64 = 0.02;

pub static PATTERN: Pattern = Pattern {
    id: "fix-recurring-errors",
    problem: Some(Problem::RecurringError),
    safety: false,
    finds: "One error that comes back across many tasks, also inside a tool that runs commands or code.",
    matters: "If unrelated tasks get the same error, the cause is in the tool or its environment, and one fix ends \
        it.",
    silent_on: "Scattered mistakes in the model's own code, a look-up that finds nothing now and then, and an error that \
        the same call gets past.",
    change: "Remove the cause, or tell the model of it before it calls.",
    metric: "Failures with that error",
    signals: &[FAILED],
    thresholds: || {
        format!(
            "{} of the runs that call a tool get the same error, across three tasks or more. {PERSISTENT} is enough \
             if each run gets it {TIMES_A_RUN} times. A look-up must find nothing in {MISSES} of its calls. If the \
             next attempt mostly fixes the error, it must affect {} of calls, or {} of calls and {MANY_RUNS} runs. \
             It must then also be twice as common as its class is on other tools.",
            percent(OF_RUNS.share),
            percent(SLIPS),
            percent(MANY_SLIPS)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let failed = Select::of(FAILED);
    let errors = survey.tallies(&failed).into_iter().filter_map(|tally| Some((tally.detail.as_deref()?, tally)));
    let errors = errors.sorted_by_key(|(signature, _)| *signature).collect_vec();
    let mut rest = errors.as_slice();
    let families = std::iter::from_fn(|| {
        let (first, _) = rest.first()?;
        rest.split_off(..rest.iter().take_while(|(signature, _)| is_of_family(signature, first)).count())
    });
    let candidates = families.filter_map(|family| {
        let error = failed.details(&family.iter().map(|(signature, _)| *signature).dedup().collect_vec());
        let runs = family.iter().filter_map(|(_, tally)| Some((tally.tool.as_deref()?, tally.amount? as u64)));
        let runs = runs.into_grouping_map().sum().into_iter().sorted_by_key(|&(tool, runs)| (Reverse(runs), tool));
        let calling = |tool: &str| survey.totals(Some(tool)).runs;
        let covered = runs.filter(|&(tool, runs)| ratio(runs, calling(tool)) >= ALSO).collect_vec();
        let recurs = |&(tool, runs): &(&str, u64)| {
            let own = error.tool(Some(tool));
            let threshold = if survey.count(&own) >= TIMES_A_RUN * runs { PERSISTENT } else { OF_RUNS };
            threshold.admits(runs, calling(tool)) && is_a_fault(survey, &own, runs)
        };
        // An outage strikes several tools at once, so they count together.
        let is_an_outage = || {
            let struck = covered.iter().filter(|(_, runs)| *runs > 1).map(|&(tool, runs)| (runs, calling(tool)));
            let (runs, among) = struck.fold((0, 0), |sum, tool| (sum.0 + tool.0, sum.1 + tool.1));
            OF_RUNS.admits(runs, among) && survey.class(&error).is_some_and(|class| TRANSIENT.contains(&class))
        };
        (covered.iter().any(recurs) || is_an_outage()).then_some(())?;
        candidate(survey, &error.tools(&covered.iter().map(|(tool, _)| *tool).collect_vec()), family[0].0)
    });
    candidates.collect()
}

/// A signature that only adds to one of three words or more names a case of that one.
fn is_of_family(signature: &str, first: &str) -> bool {
    let adds = |rest: &str| rest.starts_with(' ') && first.split(' ').count() > 2;
    signature.strip_prefix(first).is_some_and(|rest| rest.is_empty() || adds(rest))
}

/// Whether one tool's error, seen in `runs`, is more than an answer or ordinary noise.
fn is_a_fault(survey: &Survey<'_>, error: &Select, runs: u64) -> bool {
    let (tool, count, calls) = (error.only_tool().unwrap_or_default(), survey.count(error), survey.calls(error).total);
    let unrecovered: u64 =
        survey.tallies(error).iter().filter(|tally| tally.unrecovered).map(|tally| tally.count).sum();
    match survey.class(error) {
        _ if survey.runs_code(tool) => true,
        Some(ErrorClass::NotFound) if survey.only_reads(tool) => MISSES.is_met(count, calls, runs),
        // A gate on a write is doing its job.
        Some(ErrorClass::PolicyViolation) if survey.mutates(tool) => false,
        Some(ErrorClass::InvalidArguments) if unrecovered * 2 < count => {
            let (slips, others) = survey.elsewhere(Select::of(FAILED).classes(&[ErrorClass::InvalidArguments]))(error);
            let least = if runs >= MANY_RUNS { MANY_SLIPS } else { SLIPS };
            Threshold::share(least.max(2.0 * ratio(slips, others))).is_met(count, calls, runs)
        }
        _ => true,
    }
}

fn candidate(survey: &Survey<'_>, error: &Select, signature: &str) -> Option<Candidate> {
    let candidate = Candidate::new(survey, error, survey.calls(error), Threshold::runs(OF_RUNS.runs))?;
    let runs_code = error.tools.iter().all(|tool| survey.runs_code(tool));
    let change = remedy(&named(error), survey.class(error), signature, runs_code);
    let candidate =
        candidate.kind(signature.replace(|letter: char| !letter.is_alphanumeric(), "-")).check(Check::ManyTasks);
    let candidate = match signature {
        TIMED_OUT => candidate.says(clause(error, "times out")),
        _ => candidate.says(clause(error, "fails")).quoting(),
    };
    Some(candidate.change(change).depth(Depth::Recurrence))
}

fn remedy(tools: &str, class: Option<ErrorClass>, signature: &str, runs_code: bool) -> String {
    let says = |words: &[&str]| words.iter().any(|word| signature.contains(word));
    // Some shells say no more than that of a program that is not there.
    let is_missing = signature == "not found" || says(&["module", "package", "command not found", "not installed"]);
    match class {
        Some(ErrorClass::Timeout) if runs_code => format!(
            "State the time limit in the description of {tools}, and let the model raise it or run long work in the \
             background. Have the error say so, and end at once a command that waits for input."
        ),
        Some(ErrorClass::Unavailable) if runs_code => format!(
            "Check what can be reached from where {tools} runs. Open the way to what the tasks need, or say in the \
             description that it is closed and what to use instead."
        ),
        Some(class) if TRANSIENT.contains(&class) => format!(
            "Find out why {tools} cannot answer in time. Retry inside the tool with backoff, and where a large request is \
             the cause, say in the error how to ask for less."
        ),
        _ if runs_code && is_missing => format!(
            "Install what the model keeps reaching for where {tools} runs, or list in the description what is installed \
             and how to add more."
        ),
        Some(ErrorClass::BusinessRule | ErrorClass::PermissionDenied | ErrorClass::PolicyViolation) => format!(
            "Check in the example runs that this refusal is meant. If it is, state the rule in the description of \
             {tools}, and have the error say what is allowed instead."
        ),
        _ if runs_code && (class == Some(ErrorClass::NotFound) || says(&["not defined", "undefined name"])) => format!(
            "The model guesses at names. Say in the description of {tools} what exists and what lasts from one call to \
             the next, and have the error list the nearest names that do exist."
        ),
        _ if runs_code => format!(
            "The model's code keeps meeting the same obstacle. Remove it, or put the rule and a working example in the \
             description of {tools}, and have the error say what to write instead."
        ),
        Some(ErrorClass::NotFound) => format!(
            "The model asks for what is not there. Say in the description of {tools} where the value comes from, and have \
             the error list the nearest values that exist."
        ),
        Some(ErrorClass::InvalidArguments) => format!(
            "Put what {tools} checks here into the schema, with an example of a right call in the description, and have \
             the error say what to send instead."
        ),
        _ => format!(
            "Reproduce it from an example run, and fix its cause in {tools}. If the refusal is meant, state the rule in \
             the description, and have the error say what to do instead."
        ),
    }
}
