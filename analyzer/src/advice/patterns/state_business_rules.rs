use super::prelude::*;
use callgauge_derive::signals::state_business_rules::*;

const OF_CALLS: Threshold = Threshold::share(0.06);

pub static PATTERN: Pattern = Pattern {
    id: "state-business-rules",
    safety: false,
    finds: "`business_rule` refusals that gather on one tool.",
    matters: "The model learns the rule only by breaking it, often after it has promised the user the result.",
    silent_on: "Rare refusals.",
    change: "Put the rule in the tool's description, and add a `check_*` tool or a dry run.",
    metric: "`business_rule` failures of the tool",
    signals: &[REFUSED],
    thresholds: || {
        format!(
            "{OF_CALLS} of the tool's calls are first failures of the class `business_rule`. On a tool that changes \
             something, so are errors that give a reason of no known class, unless the same call then works."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let elsewhere = survey.elsewhere(Select::of(REFUSED));
    for_each_tool(survey, &Select::of(REFUSED), |tool, all| {
        // Rules are worded in each business's own terms, and guard what changes something.
        let known = all.classes(&[ErrorClass::BusinessRule]);
        let refused = if survey.mutates(tool) { all } else { &known };
        let guessed = survey.count(refused) - survey.count(&known);
        let guessed = (guessed > 0).then(|| {
            format!("{guessed} give a reason of no known class, taken for a rule since the tool changes something.")
        });
        let change = format!(
            "State the rule in the description of {tool}, and let the model test a call before it commits: add a \
             `check_{tool}` tool, or a dry run."
        );
        let dry_run = json!({"properties": {"dry_run": {
            "type": "boolean",
            "default": false,
            "description": "Check the rules and report what would happen, without changing anything.",
        }}});
        let candidate =
            Candidate::new(survey, refused, survey.all_calls(Some(tool)), OF_CALLS.beside(elsewhere(tool)))?;
        let candidate = candidate.says("are refused by a business rule, not counting retries").fact(guessed);
        Some(candidate.change(change).schema(dry_run).depth(Depth::Source))
    })
}
