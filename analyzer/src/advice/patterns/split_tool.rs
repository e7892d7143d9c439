use super::prelude::*;
use callgauge_derive::signals::split_tool::*;

const OF_CALLS: Threshold = Threshold::share(0.06);

pub static PATTERN: Pattern = Pattern {
    id: "split-tool",
    problem: None,
    safety: false,
    finds: "One tool with an action parameter, whose actions fail or get mixed up.",
    matters: "One schema cannot say which fields each action needs, and permission for a harmless action also allows \
        a harmful one.",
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
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let (wrong, refused) = (Select::of(WRONG_ACTION), Select::of(FIRST_FAILURE).classes(MISUSES));
    let tools = survey.tools_with(&wrong).into_iter().chain(survey.tools_with(&refused)).unique();
    let candidate = |name: &str| {
        // Without recorded arguments, or under another name, only the definition shows an action.
        let wrong = wrong.tool(Some(name));
        let select = if survey.count(&wrong) > 0 { wrong } else { refused.tool(Some(name)) };
        let candidate = Candidate::new(survey, &select, survey.calls(&select), OF_CALLS)?;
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
            [MIXED_UP] => format!("The agent picks the wrong {parameter} of {name}"),
            ref details if details.contains(&MIXED_UP) => format!("{name} is refused or given the wrong {parameter}"),
            _ => format!("{name}, which has several actions, refuses what it is sent"),
        };
        let is_mixed_up = survey.details(&select).first() == Some(&MIXED_UP);
        let candidate = if is_mixed_up { candidate.problem(Problem::WrongTool) } else { candidate };
        Some(candidate.about(Some(name), Some(parameter)).says(says).change(change).depth(Depth::Design))
    };
    tools.filter_map(candidate).collect()
}
