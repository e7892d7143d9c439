//! The audit's checks, in the order that they are shown.

use callgauge_model::Tier;
use itertools::Itertools;
use serde_json::{Value, json};

use super::flaw::{Catalogue, Check, Flaw, Severity};
use crate::advice::duplicates::duplicates;
use crate::advice::tool::{Parameter, Tool, at_path, words};
use crate::advice::wording::list;
use crate::text::count;
use callgauge_derive::tiers::TierBasis;
use callgauge_derive::tiers::verb_tier;

const MANY_REQUIRED: usize = 6;
const LONG_DESCRIPTION: usize = 1_200;

pub static CHECKS: [Check; 11] = [
    Check {
        id: "raw-input",
        severity: Severity::High,
        title: "Raw SQL, shell or code as a parameter",
        change: "Offer named operations with typed parameters; failing that, sandbox it and require approval.",
        pattern: "gate-risky-tools",
        find: |catalogue| each_parameter(catalogue, raw_input),
    },
    Check {
        id: "no-idempotency",
        severity: Severity::High,
        title: "A mutation with no idempotency story",
        change: "Take an `idempotency_key` from the orchestrator. If a repeat is harmless, say in the description \
                 that the tool is idempotent, or set MCP's `idempotentHint`.",
        pattern: "idempotency-keys",
        find: |catalogue| each_tool(catalogue, |tool| no_idempotency(catalogue, tool)),
    },
    Check {
        id: "unmarked-side-effect",
        severity: Severity::High,
        title: "A side effect that no annotation declares",
        change: "In MCP, set `readOnlyHint` and `destructiveHint`, so that clients know when to ask first. Elsewhere, \
                 have your own code ask before it runs the tool.",
        pattern: "gate-risky-tools",
        find: |catalogue| each_tool(catalogue, |tool| unmarked_side_effect(catalogue, tool)),
    },
    Check {
        id: "several-verbs",
        severity: Severity::Medium,
        title: "Several verbs in one tool",
        change: "Offer one tool for each verb, each requiring only its own parameters.",
        pattern: "split-tool",
        find: |catalogue| each_tool(catalogue, several_verbs),
    },
    Check {
        id: "missing-enum",
        severity: Severity::Medium,
        title: "A free string where a closed set is described",
        change: "List the values as an `enum`, so that they can be enforced.",
        pattern: "tighten-schema",
        find: |catalogue| each_parameter(catalogue, missing_enum),
    },
    Check {
        id: "near-duplicate",
        severity: Severity::Medium,
        title: "Near-duplicate tools",
        change: "Keep one, or name each for what sets it apart and say when to use the other.",
        pattern: "distinguish-tools",
        find: near_duplicates,
    },
    Check {
        id: "no-format-or-unit",
        severity: Severity::Medium,
        title: "A date with no format, or a quantity with no unit",
        change: "Add a `format`, or name the unit in the description.",
        pattern: "tighten-schema",
        find: |catalogue| each_parameter(catalogue, no_format_or_unit),
    },
    Check {
        id: "no-description",
        severity: Severity::Medium,
        title: "A tool or parameter with no description",
        change: "Say what each one is, with an example.",
        pattern: "tighten-schema",
        find: |catalogue| each_tool(catalogue, no_description),
    },
    Check {
        id: "many-required",
        severity: Severity::Low,
        title: "Many required parameters",
        change: "Give defaults, and look up what the tool can find out by itself.",
        pattern: "tighten-schema",
        find: |catalogue| {
            each_tool(catalogue, |tool| {
                let required = tool.required().len();
                (required >= MANY_REQUIRED).then(|| flaw(tool, required, format!("requires {required} parameters")))
            })
        },
    },
    Check {
        id: "long-description",
        severity: Severity::Low,
        title: "A description too long to stay clear",
        change: "Keep what it does and when to use it, and move the rest into the parameters and the errors.",
        pattern: "distinguish-tools",
        find: |catalogue| {
            each_tool(catalogue, |tool| {
                let length = tool.description().chars().count();
                (length > LONG_DESCRIPTION).then(|| flaw(tool, length, format!("{} characters", count(length as u64))))
            })
        },
    },
    Check {
        id: "no-output-schema",
        severity: Severity::Low,
        title: "No output schema",
        change: "In MCP, declare an `outputSchema`, so that results can be checked. Elsewhere, check them in your own code.",
        pattern: "validate-results",
        find: |catalogue| {
            each_tool(catalogue, |tool| tool.definition.output_schema.is_none().then(|| flaw(tool, 0, "none declared")))
        },
    },
];

fn flaw(tool: &Tool<'_>, weight: usize, detail: impl Into<String>) -> Flaw {
    Flaw { tool: tool.name().to_owned(), parameter: None, detail: detail.into(), schema: None, weight }
}

fn each_tool(catalogue: &Catalogue<'_>, check: impl Fn(&Tool<'_>) -> Option<Flaw>) -> Vec<Flaw> {
    catalogue.tools.iter().filter_map(check).collect()
}

/// `check` gives a flaw whose schema is the parameter's own.
fn each_parameter(catalogue: &Catalogue<'_>, check: fn(&Tool<'_>, Parameter<'_>) -> Option<Flaw>) -> Vec<Flaw> {
    let of_tool = |tool: &Tool<'_>| {
        let required = tool.required();
        let flaws = tool.parameters().filter_map(|parameter| {
            let flaw = check(tool, parameter)?;
            Some(Flaw {
                parameter: Some(parameter.name.to_owned()),
                schema: flaw.schema.map(|schema| at_path(parameter.name, schema)),
                // Every call has to get a required parameter right.
                weight: flaw.weight * 2 + usize::from(required.contains(&parameter.name)),
                ..flaw
            })
        });
        flaws.collect_vec()
    };
    catalogue.tools.iter().flat_map(of_tool).collect()
}

fn mentions(words: &[String], any: &[&str]) -> bool {
    words.iter().any(|word| any.contains(&word.as_str()))
}

fn raw_input(tool: &Tool<'_>, parameter: Parameter<'_>) -> Option<Flaw> {
    let name = words(parameter.name);
    let about = [words(tool.name()), words(parameter.description), words(tool.description())].concat();
    let runs = mentions(&about, &["execute", "executes", "run", "runs", "evaluate", "eval", "exec"]);
    let (weight, what) = match name.last().filter(|_| parameter.is_free_text())?.as_str() {
        "command" | "cmd" | "commandline" => (2, "any shell command"),
        "sql" => (1, "any SQL"),
        "query" | "statement" if mentions(&about, &["sql", "cypher"]) => (1, "any SQL"),
        "script" | "javascript" | "js" | "python" if runs => (0, "any code"),
        "code" | "source" if runs && (name.len() == 1 || mentions(&name, &["python", "js", "source"])) => {
            (0, "any code")
        }
        _ => return None,
    };
    Some(flaw(tool, weight, format!("takes {what}")))
}

/// Verbs whose effect adds up: these move money or reach people, the next duplicate data, the last may do so.
const COSTLY: &[&str] = &[
    "pay", "charge", "refund", "transfer", "withdraw", "purchase", "buy", "sell", "book", "place", "reserve", "send",
    "post", "publish", "submit",
];
const ADDITIVE: &[&str] = &["add", "insert", "append", "schedule"];
const CREATIVE: &[&str] = &["create", "register", "upload"];

fn no_idempotency(catalogue: &Catalogue<'_>, tool: &Tool<'_>) -> Option<Flaw> {
    let annotations = &tool.definition.annotations;
    catalogue.tiers.of(tool.name(), annotations).filter(|(tier, _)| *tier > Tier::Read)?;
    let name = words(tool.name());
    let parameters = tool.parameters().map(|parameter| parameter.name).join(" ");
    let text = words(&format!("{parameters} {}", tool.description())).concat();
    let has_story = annotations.idempotent == Some(true)
        || ["idempoten", "clienttoken", "dedup", "alreadyexists", "ensure", "staging"]
            .iter()
            .any(|story| text.contains(story));
    let verb = name.iter().find(|word| verb_tier(word).is_some()).filter(|_| !has_story)?;
    let weight = [CREATIVE, ADDITIVE, COSTLY].iter().position(|verbs| verbs.contains(&verb.as_str()))?;
    let key = json!({"type": "string", "description": "Set by the orchestrator."});
    let detail = format!("a retry would {verb} again, going by its name");
    Some(Flaw { schema: Some(at_path("idempotency_key", key)), ..flaw(tool, weight, detail) })
}

fn unmarked_side_effect(catalogue: &Catalogue<'_>, tool: &Tool<'_>) -> Option<Flaw> {
    let annotations = &tool.definition.annotations;
    let (tier, basis) = catalogue.tiers.of(tool.name(), annotations)?;
    let how = if basis == TierBasis::Guess { ", a guess from its name" } else { "" };
    let hints = json!({"annotations": {"readOnlyHint": false, "destructiveHint": tier >= Tier::Irreversible}});
    (tier > Tier::Read && annotations.read_only.is_none() && annotations.destructive.is_none())
        .then(|| Flaw { schema: Some(hints), ..flaw(tool, tier as usize, format!("{tier}{how}")) })
}

fn several_verbs(tool: &Tool<'_>) -> Option<Flaw> {
    let action = tool.action_parameter()?;
    let (values, parameters) = (action.values(), tool.parameters().count() - 1);
    let which = if values.is_empty() { "unlisted actions".to_owned() } else { list(values) };
    let detail = format!("{which} share {parameters} other parameters");
    Some(Flaw { parameter: Some(action.name.to_owned()), ..flaw(tool, parameters, detail) })
}

fn missing_enum(tool: &Tool<'_>, parameter: Parameter<'_>) -> Option<Flaw> {
    let values = Some(parameter.values()).filter(|values| parameter.is_free_text() && !values.is_empty())?;
    let schema = json!({"type": "string", "enum": values});
    Some(Flaw { schema: Some(schema), ..flaw(tool, 0, format!("describes {}", list(values))) })
}

fn near_duplicates(catalogue: &Catalogue<'_>) -> Vec<Flaw> {
    let of_group = |group: Vec<usize>| {
        let others = list(group[1..].iter().map(|&at| catalogue.tools[at].name()));
        flaw(&catalogue.tools[group[0]], group.len(), format!("is much like {others}"))
    };
    duplicates(&catalogue.tools).into_iter().map(of_group).collect()
}

fn no_format_or_unit(tool: &Tool<'_>, parameter: Parameter<'_>) -> Option<Flaw> {
    const QUANTITIES: &[&str] = &[
        "amount",
        "price",
        "cost",
        "fee",
        "timeout",
        "duration",
        "delay",
        "interval",
        "ttl",
        "radius",
        "distance",
        "weight",
        "temperature",
        "speed",
    ];
    const UNITS: &[&str] = &[
        "ms",
        "millisecond",
        "second",
        "sec",
        "minute",
        "hour",
        "day",
        "week",
        "month",
        "year",
        "cent",
        "dollar",
        "usd",
        "eur",
        "currency",
        "meter",
        "metre",
        "km",
        "kilometer",
        "mile",
        "inche",
        "pixel",
        "px",
        "point",
        "gram",
        "kg",
        "celsiu",
        "percent",
        "unit",
        "秒",
        "米",
        "元",
    ];
    let described = words(parameter.description);
    if let Some(format) = parameter.implied_format().filter(|format| format.starts_with("date")) {
        let shown = parameter.description.contains(|letter: char| letter.is_ascii_digit())
            || described.iter().any(|word| word.starts_with("yyyy") || ["iso", "format"].contains(&word.as_str()));
        let schema: Value = json!({"type": "string", "format": format});
        return (parameter.is_free_text() && !shown)
            .then(|| Flaw { schema: Some(schema), ..flaw(tool, 0, "no format") });
    }
    let is_quantity = (parameter.is("number") || parameter.is("integer"))
        && words(parameter.name).last().is_some_and(|word| QUANTITIES.contains(&word.as_str()));
    let is_unit = |word: &String| UNITS.contains(&word.as_str()) || UNITS.contains(&word.trim_end_matches('s'));
    let beside = |other: Parameter<'_>| mentions(&words(other.name), &["currency", "unit", "units"]);
    (is_quantity && !described.iter().any(is_unit) && !tool.parameters().any(beside)).then(|| flaw(tool, 1, "no unit"))
}

fn no_description(tool: &Tool<'_>) -> Option<Flaw> {
    let is_bare = |parameter: &Parameter<'_>| {
        parameter.description.is_empty() && parameter.allowed().is_empty() && parameter.schema["format"].is_null()
    };
    let bare = tool.parameters().filter(is_bare).map(|parameter| parameter.name).collect_vec();
    let weight = bare.len() + if tool.description().is_empty() { 10 } else { 0 };
    let detail = match (tool.description().is_empty(), bare.is_empty()) {
        (true, true) => "none for the tool".to_owned(),
        (true, false) => format!("none for the tool, nor for {}", list(bare)),
        (false, false) => format!("none for {}", list(bare)),
        (false, true) => return None,
    };
    Some(flaw(tool, weight, detail))
}
