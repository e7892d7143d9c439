use super::prelude::*;
use callgauge_derive::ending::Ending;
use callgauge_derive::signals::finish_every_run::*;

pub const DEATHS: Threshold = Threshold { runs: 3, ..Threshold::share(0.01) };
/// Where most runs stop without an answer, that is how the agent is recorded and no fault.
const AT_MOST: f64 = 0.5;
/// Runs that stop at this many turns or more, and nearly all at the same number, have met a cap.
const LEAST_CAP: u32 = 5;

pub static PATTERN: Pattern = Pattern {
    id: "finish-every-run",
    problem: Some(Problem::RunDied),
    safety: false,
    finds: "Runs that die of a full context, a failed or empty reply of the model, a call that nothing answers, or a crash.",
    matters: "The user gets no answer, and all that the run has spent is lost. No change to a tool's errors can help.",
    silent_on: "Rare deaths, a red line that ends the run, and a run that ends on a tool that hands in the answer.",
    change: "Give each ending its own way out: compact the context, retry the request, or return the error to the model.",
    metric: "Runs that end as `answered`",
    signals: &[DIED, NO_START, NO_ANSWER],
    thresholds: || {
        format!(
            "{DEATHS} of runs, and at least {}, end in the same one of these ways. Runs that stop with no answer and \
             no error count only if they are under {} of all runs. They must also mostly fail, or stop after the \
             same number of turns.",
            DEATHS.runs,
            percent(AT_MOST)
        )
    },
    find,
};

/// An ending, what the headline says of it, and its remedy.
const ENDINGS: [(Ending, &str, &str); 5] = [
    (
        Ending::ModelError,
        "A failed request to the model ends the run",
        "Retry a failed request to the model with backoff, and then turn to a second provider or model. If the provider \
         refuses the request itself, correct what its error names.",
    ),
    (
        Ending::ModelTimeout,
        "A request to the model times out and ends the run",
        "Stream the model's reply, set the client's timeout above its slowest honest reply, and retry once after a timeout.",
    ),
    (
        Ending::EmptyReply,
        "The model ends the run with an empty reply",
        "Treat a reply with no text and no call as a failed request, and ask again. Check that reasoning does not use up \
         the limit on output tokens.",
    ),
    (
        Ending::UnansweredCall,
        "The run ends on a call that nothing answers",
        "Have the loop run every call that the model asks for, and reply to each, with an error if need be, before it stops.",
    ),
    (
        Ending::Crashed,
        "The run crashes",
        "Fix the error that the evidence quotes. Check what a run needs before it starts, and catch exceptions around each \
         step of the loop, so that the run can go on or tell the user.",
    ),
];

/// The runs that died in one way.
pub fn deaths(survey: &Survey<'_>, ending: Ending) -> Option<Candidate> {
    let candidate = Candidate::new(survey, &Select::of(DIED).details(&[name(ending)]), survey.all_runs(), DEATHS)?;
    let is_the_providers = matches!(ending, Ending::ContextOverflow | Ending::ModelError | Ending::ModelTimeout);
    let depth = if is_the_providers { Depth::Unexplained } else { Depth::Death };
    Some(candidate.kind(name(ending).replace('_', "-")).problem(Problem::RunDied).depth(depth))
}

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let plain = ENDINGS.iter().filter_map(|&(ending, says, change)| {
        let candidate = deaths(survey, ending)?.says(says).change(change);
        Some(if ending == Ending::Crashed { candidate.quoting() } else { candidate })
    });
    plain.chain(overflow(survey)).chain(no_start(survey)).chain(no_answer(survey)).collect()
}

fn overflow(survey: &Survey<'_>) -> Option<Candidate> {
    let candidate = deaths(survey, Ending::ContextOverflow)?;
    let fills = |tool: &&str| survey.count(&candidate.select.tool(Some(tool))) * 4 >= candidate.count;
    let fillers = list(survey.tools_with(&candidate.select).into_iter().filter(fills));
    let (says, cap) = match fillers.as_str() {
        "" => ("The context overflows and ends the run".to_owned(), String::new()),
        tools => {
            (format!("Results of {tools} overflow the context and end the run"), format!(", above all from {tools}"))
        }
    };
    let change = format!(
        "Have the harness cap each result before the model reads it{cap}. When a request nears the model's limit or is \
         refused as too long, drop or summarise old results and send it again."
    );
    Some(candidate.says(says).change(change))
}

fn stopped(survey: &Survey<'_>, select: &Select) -> Option<Candidate> {
    let candidate = Candidate::new(survey, select, survey.all_runs(), DEATHS)?;
    (candidate.share() < AT_MOST).then(|| candidate.depth(Depth::Death))
}

fn no_start(survey: &Survey<'_>) -> Option<Candidate> {
    let change = "Find out why the agent does not start, in the logs of the example runs. Record that error on the run's \
        span, and start the run again.";
    let candidate = stopped(survey, &Select::of(NO_START))?.kind("no-start").check(Check::MostlyFail);
    Some(candidate.says("The run ends before its first request to the model, with no error on record,").change(change))
}

fn no_answer(survey: &Survey<'_>) -> Option<Candidate> {
    let all = Select::of(NO_ANSWER);
    // A tool whose calls are mostly the last of their runs is there to end them.
    let ends_runs = |tool: &&str| survey.count(&all.tool(Some(tool))) * 2 > survey.totals(Some(tool)).calls;
    let select = all.except(&survey.tools_with(&all).into_iter().filter(ends_runs).collect_vec());
    let turns = *survey.details(&select).first()?;
    let capped = select.details(&[turns]);
    if survey.count(&capped) * 3 >= survey.count(&select) * 2 && turns.parse::<u32>().ok()? >= LEAST_CAP {
        let change = format!(
            "A cap of {turns} turns seems to stop these runs. Tell the model when few turns are left, ask it for its best \
             answer at the cap, and record the cap as the run's error. Raise it if the runs were making progress."
        );
        let says = format!("The run stops after exactly {turns} turns with no answer");
        return Some(stopped(survey, &capped)?.kind("silent-cap").says(says).change(change));
    }
    let change = "Give the model a turn after each tool's result, and record as the run's error whatever stops the loop \
        before that.";
    let candidate = stopped(survey, &select)?.kind("no-answer").check(Check::MostlyFail);
    Some(candidate.says("The run stops after a tool's result, with no answer and no error,").change(change))
}
