use super::fix_recurring_errors::OF_RUNS;
use super::prelude::*;
use callgauge_derive::signals::fix_recurring_errors::FAILED;
use callgauge_derive::signals::repair_the_tool::*;
use callgauge_derive::signals::use_ids_from_results::{ALTERED, INVENTED};

const BROKEN: Threshold = Threshold { share: 0.75, sure: 0.3, runs: 3 };
/// Fewer failures may be a few dead links or a short outage.
const LEAST_FAILURES: u64 = 5;
/// These are the model's doing, or a gate's.
const NOT_THE_TOOLS: &[ErrorClass] =
    &[ErrorClass::InvalidArguments, ErrorClass::UnknownTool, ErrorClass::PolicyViolation];

pub static PATTERN: Pattern = Pattern {
    id: "repair-the-tool",
    problem: Some(Problem::ToolBroken),
    safety: false,
    finds: "A tool that nearly never works, whatever its errors say, and a tool whose own code throws.",
    matters: "No better call can help, and the model spends turns on finding that out.",
    silent_on: "A tool that refuses bad arguments, and exceptions in code that the model wrote.",
    change: "Fix the tool, and stop offering it until it works.",
    metric: "The tool's failure rate",
    signals: &[NEVER_WORKED, CRASH, FAILED],
    thresholds: || {
        format!(
            "{BROKEN} of the tool's calls fail, and at least {LEAST_FAILURES}. It also never works in {BROKEN} of \
             the runs that call it, and in at least {}. A tool that throws in {OF_RUNS} of those runs is reported \
             too.",
            BROKEN.runs
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let broken = for_each_cause(
        survey,
        &Select::of(FAILED),
        |select| survey.common_error(select, &[]),
        |failed| {
            let candidate = Candidate::new(survey, failed, survey.calls(failed), BROKEN)?;
            let misuses = [failed.classes(NOT_THE_TOOLS), failed.signal(INVENTED), failed.signal(ALTERED)];
            let is_misused = misuses.iter().map(|select| survey.count(select)).sum::<u64>() * 2 > candidate.count;
            let never_works = BROKEN.admits(survey.count(&failed.signal(NEVER_WORKED)), survey.runs_calling(failed));
            let change = format!(
                "Repair {} or what it depends on, starting from the errors in the evidence. Until it works, do not offer it to \
             the model.",
                named(failed)
            );
            let candidate = if survey.common_error(failed, &[]).is_some() { candidate.quoting() } else { candidate };
            let candidate = candidate.says(clause(failed, "fails")).change(change).depth(Depth::Broken);
            (never_works && !is_misused && candidate.count >= LEAST_FAILURES).then_some(candidate)
        },
    );
    let crashes = survey.without_code_tools(&Select::of(CRASH));
    let cause = |select: &Select| survey.common_error(select, &[ErrorClass::Internal]);
    let crashing = for_each_cause(survey, &crashes, cause, |crashes| {
        let candidate = Candidate::new(survey, crashes, survey.calls(crashes), Threshold::runs(OF_RUNS.runs))?;
        let change = format!(
            "Reproduce the exception from an example run, and fix it in {}. Catch what remains, and return an error that \
             says what the model can do instead.",
            named(crashes)
        );
        let candidate = candidate.kind("crash").check(Check::OfRuns(OF_RUNS, survey.runs_calling(crashes)));
        Some(candidate.says(clause(crashes, "crashes")).quoting().change(change).depth(Depth::Crash))
    });
    [broken, crashing].concat()
}
