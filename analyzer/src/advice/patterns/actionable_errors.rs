use callgauge_store::BodyState;

use super::prelude::*;

/// A first failure whose error names neither cause nor remedy. Its detail says whether the next attempt fixed it.
const OPAQUE: &str = "opaque_error";
const UNRECOVERED: &str = "unrecovered";
const OF_OPAQUE_ERRORS: Bar = Bar::share(0.35);
const OF_CALLS: Bar = Bar::share(0.03);

pub static PATTERN: Pattern = Pattern {
    id: "actionable-errors",
    safety: false,
    finds: "Errors that name no cause or remedy, with poor recovery.",
    matters: "Told only that it failed, a model can but guess, repeat itself or give up.",
    silent_on: "Terse errors that are recovered from, and errors whose text was not recorded.",
    change: "Say what went wrong, whether to retry, and what to change.",
    metric: "Recovery rate",
    signals: &[OPAQUE],
    thresholds: || {
        format!(
            "{OF_OPAQUE_ERRORS} of such first failures are not recovered, and those are {OF_CALLS} of the tool's calls."
        )
    },
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, _) in story.first_failures().filter(|(call, _)| call.reaction != Some(Reaction::Aborted)) {
        let (Some(failure), Some(recovered)) = (told(call), call.recovered) else { continue };
        let recorded = failure.template.is_some() || call.reply.is_some_and(|reply| reply.state == BodyState::Present);
        // Of the other classes, the class alone tells a model what to do.
        let needs_words = matches!(failure.class, ErrorClass::InvalidArguments | ErrorClass::BusinessRule)
            || !failure.class.names_a_cause();
        if recorded && needs_words && !failure.names_cause && !failure.names_remedy {
            notes.on(call, OPAQUE).detail(if recovered { "recovered" } else { UNRECOVERED });
        }
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    let opaque = Select::of(OPAQUE);
    let unrecovered = opaque.details(&[UNRECOVERED]);
    let draft = |tool: Option<&str>, unrecovered: &Select| {
        let base = survey.among(&opaque.tool(tool), "errors that name no cause or remedy");
        let (draft, calls) = (Draft::new(survey, unrecovered, base, OF_OPAQUE_ERRORS)?, survey.totals(tool).calls);
        let how_often = format!("{} of calls get such an error.", percent(ratio(draft.base.total, calls)));
        let error = json!({"error": {
            "message": "<what was wrong, and with which parameter>",
            "retryable": true,
            "fix": "<what to change, or what to do instead>",
        }});
        // Where the failures themselves can be prevented, that comes first.
        OF_CALLS.admits(draft.count, calls).then(|| {
            let change = "Return errors that say what went wrong, whether to retry, and what to change.";
            draft.says("are not recovered from").fact(how_often).change(change).schema(error).depth(Depth::Aftermath)
        })
    };
    // Each tool words its own errors, so the agent as a whole is named only where no tool has enough of them.
    let by_tool = for_each_tool(survey, &unrecovered, |tool, select| draft(Some(tool), select));
    if by_tool.is_empty() { Vec::from_iter(draft(None, &unrecovered)) } else { by_tool }
}
