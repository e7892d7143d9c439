use callgauge_model::Rule;

use super::prelude::*;
use crate::advice::mend::{Seen, mend};
use callgauge_derive::signals::tighten_schema::*;

const OF_CALLS: Threshold = Threshold::share(0.05);
/// Below this, a parameter must also stand out from the slips on other tools.
const PLAIN: f64 = 0.15;
const MANY_TOOLS: usize = 3;

const STRICT: &str =
    "Turn on the provider's strict mode for this model, and check that it is sent each tool's whole schema.";
const NOT_JSON: &str = "Turn on the provider's strict mode, flatten the arguments, and check that the limit on output \
    tokens does not cut them short.";
/// The faults that are the model's own where many tools get them, each with what it does and its remedy.
const HABITS: [(Rule, &str, &str); 4] = [
    (
        Rule::Type,
        "sends values of the wrong type to",
        "Fix this once, in the harness: convert values to the types that the schema asks for before they are checked, or \
         turn on the provider's strict mode.",
    ),
    (Rule::MalformedJson, "sends arguments that are not JSON to", NOT_JSON),
    (Rule::UnknownParameter, "sends parameters of its own making to", STRICT),
    (Rule::Required, "leaves out required parameters of", STRICT),
];

pub static PATTERN: Pattern = Pattern {
    id: "tighten-schema",
    problem: Some(Problem::BadArguments),
    safety: false,
    finds: "Invalid arguments that concentrate on one parameter, and a model that sends many tools the wrong types.",
    matters: "The schema is all that the model knows of a parameter. Each miss costs a turn, and some cost the run.",
    silent_on: "Rare slips, scattered over tools and parameters.",
    change: "Give that parameter an enum, a format, units and a description, and require fewer fields.",
    metric: "Argument validity",
    signals: &[INVALID, WITHIN_SCHEMA],
    thresholds: || {
        format!(
            "{OF_CALLS} of the tool's calls get the parameter wrong. Under {}, that must also be twice the rate of \
             faults on the other tools. Wrong types, or arguments that are not JSON, on {MANY_TOOLS} tools or more \
             are one finding, and so are unknown or missing parameters that only some models show.",
            percent(PLAIN)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let invalid = Select::of(INVALID);
    let elsewhere = survey.elsewhere(invalid.clone());
    let mut candidates =
        Vec::from_iter(HABITS.iter().filter_map(|&(rule, does, change)| habit(survey, rule, does, change)));
    for (parameter, _) in survey.parameters(&invalid) {
        // What a tool finds wrong inside the model's code is no fault of its schema.
        let of_any_tool = invalid.parameter(parameter);
        let select = if parameter.is_some() { of_any_tool } else { survey.without_code_tools(&of_any_tool) };
        let cause = |select: &Select| parameter.and(survey.details(select).first().copied());
        candidates.extend(for_each_cause(survey, &select, cause, |select| {
            let candidate = Candidate::new(survey, select, survey.calls(select), OF_CALLS)?;
            let (faults, calls) = elsewhere(select);
            (candidate.share() >= PLAIN.min(2.0 * ratio(faults, calls)))
                .then(|| describe(survey, parameter, candidate))?
        }));
    }
    candidates
}

/// One kind of fault in many tools, whatever their parameters.
fn habit(survey: &Survey<'_>, rule: Rule, does: &str, change: &str) -> Option<Candidate> {
    let all = Select::of(INVALID).details(&[rule.name()]).and("amount = 1".to_owned());
    let share = |tool: &str| ratio(survey.count(&all.tool(Some(tool))), survey.totals(Some(tool)).calls);
    let tools = survey.tools_with(&all).into_iter().filter(|tool| share(tool) >= OF_CALLS.share).collect_vec();
    let select = all.tools(&tools);
    // Where one tool has most of them, the fault is that tool's.
    if tools.len() < MANY_TOOLS || survey.count(&all.tools(&tools[..1])) * 3 >= survey.count(&select) * 2 {
        return None;
    }
    let candidate =
        Candidate::new(survey, &select, survey.calls(&select), OF_CALLS)?.kind(rule.name().replace('_', "-"));
    let check = match rule {
        Rule::Type | Rule::MalformedJson => Check::OftenOrSomeModels(PLAIN),
        // One parameter of many tools has a finding that names it.
        _ if survey.parameters(&select).first()?.1 * 3 >= candidate.count * 2 => return None,
        // Each schema may be at fault in its own way, unless other models get them right.
        _ => Check::SomeModels,
    };
    let candidate = candidate.says(format!("The model {does} {} tools", tools.len())).change(change);
    Some(candidate.check(check).depth(Depth::Habit))
}

fn describe(survey: &Survey<'_>, path: Option<&str>, candidate: Candidate) -> Option<Candidate> {
    let select = &candidate.select;
    let rule = survey.details(select).first().and_then(|rule| rule.parse().ok()).unwrap_or(Rule::Other);
    let (tools, first) = (named(select), select.tools.first()?);
    if survey.runs_code(first) && !matches!(rule, Rule::Required | Rule::UnknownParameter | Rule::Type | Rule::Enum) {
        return None;
    }
    let says = fault_in_words(rule, path, &tools);
    let tool = survey.definition(first).map(Tool::new);
    let (change, schema) = match (path, rule) {
        (None, Rule::MalformedJson) => (NOT_JSON.to_owned(), None),
        (None, _) => (
            format!(
                "Put what {tools} checks into its schema as enums, formats and ranges, and name the parameter at fault in \
                 its errors."
            ),
            None,
        ),
        (Some(path), _) => {
            let of_rule = |signal| survey.count(&select.signal(signal).parameter(Some(path)));
            let required = survey.parameters(&select.signal(INVALID).details(&[Rule::Required.name()]));
            let seen = Seen {
                within_schema: of_rule(WITHIN_SCHEMA) * 2 > candidate.count,
                left_out: required
                    .iter()
                    .filter(|(_, count)| count * 2 >= candidate.count)
                    .filter_map(|(name, _)| *name)
                    .collect(),
            };
            mend(tool.as_ref(), path, rule, &seen)
        }
    };
    let is_unnamed = path.is_none() && rule != Rule::MalformedJson;
    let candidate = if is_unnamed { candidate.quoting() } else { candidate };
    Some(candidate.says(says).change(change).schema(schema).depth(Depth::Source))
}

fn fault_in_words(rule: Rule, path: Option<&str>, tools: &str) -> String {
    let (path, what) = match (rule, path) {
        (Rule::MalformedJson, _) => return format!("The model sends {tools} arguments that are not JSON"),
        (_, None) => return format!("The model's arguments to {tools} are refused"),
        (Rule::Required, Some(path)) => return format!("The model calls {tools} without the required {path}"),
        (Rule::UnknownParameter, Some(path)) => return format!("The model sends {tools} the unknown parameter {path}"),
        (Rule::Type, Some(path)) => (path, "of the wrong type"),
        (Rule::Enum, Some(path)) => (path, "that is not on the list"),
        (Rule::Format | Rule::Pattern, Some(path)) => (path, "in the wrong format"),
        (Rule::Range, Some(path)) => (path, "that is out of range"),
        (Rule::Length, Some(path)) => (path, "of the wrong length"),
        (Rule::BusinessRule | Rule::Other, Some(path)) => (path, "that is refused"),
    };
    format!("The model sends {tools} a value for {path} {what}")
}
