use callgauge_store::Tier;

use super::prelude::*;
use crate::advice::tool::{names_an_action, verb_tier};

/// A call with an action that was refused, or that turned out to be the wrong one. Its detail says which.
const WRONG_ACTION: &str = "wrong_action";
const MIXED_UP: &str = "mixed_up";
const OF_CALLS: Bar = Bar::share(0.06);
/// A look-up that finds nothing, or a refused permission, would fail in a tool of its own too.
const MISUSES: &[ErrorClass] =
    &[ErrorClass::InvalidArguments, ErrorClass::BusinessRule, ErrorClass::Internal, ErrorClass::Other];

pub static PATTERN: Pattern = Pattern {
    id: "split-tool",
    safety: false,
    finds: "One tool with an action parameter, whose actions fail or get mixed up.",
    matters: "One schema cannot say which fields each action needs, and a harmless action shares a door with a harmful one.",
    silent_on: "An enum that is only a filter, and an action parameter that gives no trouble.",
    change: "Offer one tool for each verb.",
    metric: "Argument validity and selection accuracy",
    signals: &[WRONG_ACTION, FIRST_FAILURE],
    thresholds: || {
        format!(
            "{OF_CALLS} of the tool's calls are refused, are done again with only the action changed, or have another \
             action than their label's `expected_calls`."
        )
    },
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let parameters = |call: &Call<'a>| call.arguments.map_or(&[][..], |arguments| &arguments.parameters);
    let expected = story.run.label.as_ref().map_or(&[][..], |label| &label.expected_calls);
    for (at, call) in story.calls().iter().enumerate() {
        let Some(action) = parameters(call).iter().find(|parameter| names_an_action(&parameter.name)) else { continue };
        let reads = || call.arguments.and_then(|sent| verb_tier(sent.action.as_ref()?)) == Some(Tier::Read);
        let redone = story.calls().get(at + 1).is_some_and(|next| {
            let differs = |parameter: &&callgauge_store::Parameter| {
                !parameters(call).iter().any(|sent| sent.name == parameter.name && sent.hash == parameter.hash)
            };
            let same_target = next.tool == call.tool && next.turn > call.turn && parameters(next).len() > 1;
            let changed = || parameters(next).iter().filter(differs).map(|parameter| &parameter.name);
            let next_reads = || next.arguments.and_then(|sent| verb_tier(sent.action.as_ref()?)) == Some(Tier::Read);
            same_target && changed().eq([&action.name]) && !next_reads()
        });
        let of_tool = expected.iter().filter(|expected| Some(expected.tool.as_str()) == call.tool);
        let wanted =
            || of_tool.clone().flat_map(|expected| &expected.arguments).filter(|(name, _)| *name == action.name);
        let unexpected = wanted().next().is_some() && wanted().all(|(_, hash)| *hash != action.hash);
        if call.first_failure && failed_as(call, MISUSES) {
            notes.on(call, WRONG_ACTION).parameter(Some(&action.name)).detail("refused");
        } else if call.outcome.is_success() && (redone || unexpected) && !reads() {
            notes.on(call, WRONG_ACTION).parameter(Some(&action.name)).detail(MIXED_UP).wasted(1);
        }
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    let (wrong, refused) = (Select::of(WRONG_ACTION), Select::of(FIRST_FAILURE).classes(MISUSES));
    let tools = survey.tools_with(&wrong).into_iter().chain(survey.tools_with(&refused)).unique();
    let draft = |name: &str| {
        // Without recorded arguments, or under another name, only the definition shows an action.
        let wrong = wrong.tool(Some(name));
        let select = if survey.count(&wrong) > 0 { wrong } else { refused.tool(Some(name)) };
        let draft = Draft::new(survey, &select, survey.all_calls(Some(name)), OF_CALLS)?;
        let tool = survey.definition(name).map(Tool::new);
        let (parameter, actions) = match &tool {
            Some(tool) => tool.action_parameter().map(|parameter| (parameter.name, parameter.values()))?,
            None => (survey.parameters(&select).first()?.0?, Vec::new()),
        };
        let each = if actions.is_empty() { String::new() } else { format!(" ({})", actions.join(", ")) };
        let change = format!(
            "Replace {name} with one tool for each `{parameter}`{each}, each requiring only its own parameters and \
             carrying its own annotations."
        );
        let says = match survey.details(&select)[..] {
            [MIXED_UP] => "take the wrong action",
            ref details if details.contains(&MIXED_UP) => "are refused or take the wrong action",
            _ => "to this tool of several actions are refused",
        };
        Some(draft.about(Some(name), Some(parameter)).says(says).change(change).depth(Depth::Design))
    };
    tools.filter_map(draft).collect()
}
