use super::prelude::*;
use callgauge_derive::signals::fix_recurring_errors::FAILED;
use callgauge_derive::signals::state_business_rules::*;

const OF_CALLS: Threshold = Threshold::share(0.06);

pub static PATTERN: Pattern = Pattern {
    id: "state-business-rules",
    problem: Some(Problem::BusinessRefusal),
    safety: false,
    finds: "`business_rule` refusals that concentrate on one tool.",
    matters: "The model learns the rule only by breaking it, often after it has promised the user the result.",
    silent_on: "Rare refusals, and the refusals of a tool that runs the model's own code.",
    change: "Put the rule in the tool's description, and add a dry run.",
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
    let cause = |refused: &Select| survey.common_error(refused, &[ErrorClass::BusinessRule, ErrorClass::Other]);
    for_each_cause(survey, &survey.without_code_tools(&Select::of(REFUSED)), cause, |all| {
        // Rules are worded in each business's own terms, and guard what changes something.
        let (known, mutates) =
            (all.classes(&[ErrorClass::BusinessRule]), all.tools.iter().all(|tool| survey.mutates(tool)));
        let refused = if mutates { all } else { &known };
        let guessed = survey.count(refused) - survey.count(&known);
        let guessed = (guessed > 0).then(|| {
            format!("{guessed} give a reason of no known class, taken for a rule since the tool changes something.")
        });
        let has_dry_run = |tool: &String| {
            let tool = survey.definition(tool).map(Tool::new);
            tool.iter().flat_map(Tool::parameters).any(|parameter| parameter.name.to_lowercase().starts_with("dry"))
        };
        let dry_run = (mutates && !all.tools.iter().any(has_dry_run)).then(|| {
            json!({"properties": {"dry_run": {
                "type": "boolean",
                "default": false,
                "description": "Check the rules and report what would happen, without changing anything.",
            }}})
        });
        let also = match dry_run {
            Some(_) => "let the model test a call before it commits, with a dry run",
            None => "have the error say what is allowed instead",
        };
        let change = format!("State the rule in the description of {}, and {also}.", named(all));
        let candidate = Candidate::new(survey, refused, survey.calls(all), OF_CALLS.beside(elsewhere(all)))?;
        let with_retries = survey.count(&all.signal(FAILED).classes(&[ErrorClass::BusinessRule]));
        let retries = (with_retries > candidate.count)
            .then(|| format!("With the attempts that follow a first refusal, it refuses {with_retries} calls."));
        let candidate = candidate.says(clause(all, "refuses the call")).quoting().fact(guessed).fact(retries);
        Some(candidate.change(change).schema(dry_run).depth(Depth::Source))
    })
}
