use super::prelude::*;

const OF_CALLS: Bar = Bar::share(0.06);

pub static PATTERN: Pattern = Pattern {
    id: "state-business-rules",
    safety: false,
    finds: "`business_rule` refusals that gather on one tool.",
    matters: "The model learns the rule only by breaking it, often after it has promised the user the result.",
    silent_on: "Rare refusals.",
    change: "Put the rule in the tool's description, and add a `check_*` tool or a dry run.",
    metric: "`business_rule` failures of the tool",
    signals: &[FIRST_FAILURE],
    thresholds: || format!("{OF_CALLS} of the tool's calls are first failures of the class `business_rule`."),
    note: None,
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    for_each_tool(survey, &Select::of(FIRST_FAILURE).classes(&[ErrorClass::BusinessRule]), |tool, refused| {
        let change = format!(
            "State the rule in the description of {tool}, and let the model test a call before it commits: add a \
             `check_{tool}` tool, or a dry run."
        );
        let dry_run = json!({"properties": {"dry_run": {
            "type": "boolean",
            "default": false,
            "description": "Check the rules and report what would happen, without changing anything.",
        }}});
        let draft = Draft::new(survey, refused, survey.all_calls(Some(tool)), OF_CALLS)?;
        let draft = draft.says("are refused by a business rule, not counting retries");
        Some(draft.change(change).schema(dry_run).depth(Depth::Source))
    })
}
