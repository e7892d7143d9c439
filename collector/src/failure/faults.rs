//! The parameters that a failure names, and the rule that each broke.

use std::sync::LazyLock;

use bumpalo::Bump;
use callgauge_model::{ErrorClass, Rule};

use super::details::Details;
use super::rules::RuleSet;
use super::text::LazyRegex;
use crate::value::Value;

const MAX_FAULTS: usize = 16;

pub static RULES: LazyLock<RuleSet<Rule>> = LazyLock::new(|| RuleSet::new(include_str!("rules/faults.toml")));

/// Something wrong with the arguments, as a message names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault<'a> {
    /// A path such as `legs[].date`.
    pub parameter: Option<&'a str>,
    pub rule: Rule,
}

/// Words which say that any one of the missing parameters would do.
static ALTERNATIVES: LazyRegex = LazyRegex::any(&[
    r"\b(?:fix|send|provide|specify|supply|give|pass|set|at least|exactly|requires|missing) one\b|\beither\b|\A\W*one of\b|\b(?:any|one)of\b",
]);

/// Pydantic's text: the path on a line of its own, and the complaint indented below it.
static PYDANTIC: LazyRegex =
    LazyRegex::any(&[r"^([\w.\[\]-]+)\n  +[^\n]*\[type=(\w+)", r"^([\w.\[\]-]+)\n  +([^\n]+)"]);

/// A complaint, then the names that it is about.
static COMPLAINT_FIRST: LazyRegex = LazyRegex::any(&[
    r#"\b(missing (?:\d+ )?(?:required )?(?:positional |keyword-only )?(?:param(?:eter)?|arg(?:ument)?|field|property|key)(?:s|\(s\))?|required property|mandatory input parameters are not present)(?::\s*| )\[?((?:['"`]?[\w.]*\w['"`]?(?:, and |, | and )?)+)"#,
    r#"\b((?:unknown|unexpected|unrecogni[sz]ed) (?:keyword )?(?:param(?:eter)?|arg(?:ument)?|field|key|property))(?:s|\(s\))?(?: in object)?:? ((?:['"`]?[\w.]*\w['"`]?(?:, )?)+)"#,
    r"\b(additional properties) are not allowed \(((?:'\w+'(?:, )?)+)",
    r"\b((?:invalid|required|expected|too (?:small|big))[^\n]*) at ([a-z_][\w.\[\]]*)$",
    r#"\b(invalid (?:value|type|format)) for (?:param(?:eter)? |argument |field )?['"`]?([\w.\[\]]*\w)"#,
]);

/// A name, then the complaint about it.
static NAME_FIRST: LazyRegex = LazyRegex::any(&[
    r"(?:^[ *-]*|[:;,] )(?-i:([a-z_][\w.\[\]]*))(?:: | \()((?:field required|required|input should|invalid|expected|string|number|value|extra inputs|too |must|missing|is |the )[^\n;)]*)",
    r#"(?:^[ *-]*|[:;,.] |\b(?:parameter|argument|field|property) )['"`]?(?-i:([a-z_][\w./\[\]]*))['"`]? (?:parameter |argument |field )?((?:is (?:a )?required|is missing|must|should|cannot be empty|exceeds)[^\n;]*)"#,
]);

pub fn named<'a>(details: &Details<'_, 'a>, class: ErrorClass, arena: &'a Bump) -> Vec<Fault<'a>> {
    let mut faults = match class {
        ErrorClass::InvalidArguments if !details.issues.is_empty() => {
            details.issues.iter().flat_map(|issue| of_issue(*issue, arena)).collect()
        }
        ErrorClass::InvalidArguments => of_text(details.text, arena),
        ErrorClass::BusinessRule => {
            let parameter = NAME_FIRST.groups(details.text).next().and_then(|[name, _]| path_of(name, arena));
            return Vec::from_iter(parameter.map(|_| Fault { parameter, rule: Rule::BusinessRule }));
        }
        _ => return Vec::new(),
    };
    if faults.len() > 1 && ALTERNATIVES.is_in(details.text) {
        faults = as_one_choice(faults);
    }
    if faults.is_empty() {
        let rule =
            rule_in(details.text).or_else(|| details.names.contains(&"JSONDecodeError").then_some(Rule::MalformedJson));
        faults.extend(rule.map(|rule| Fault { parameter: None, rule }));
    }
    // The branches of a union each complain of the same parameter.
    itertools::Itertools::unique_by(faults.into_iter(), |fault| fault.parameter).take(MAX_FAULTS).collect()
}

/// Merges the complaints that each of several alternatives is missing into one, on the parameter that holds them.
fn as_one_choice(faults: Vec<Fault>) -> Vec<Fault> {
    let (mut missing, others): (Vec<_>, Vec<_>) = faults.into_iter().partition(|fault| fault.rule == Rule::Required);
    if missing.len() > 1 {
        let parameter = missing[0].parameter.and_then(|path| Some(path.rsplit_once('.')?.0));
        // Another fault shows which alternative was meant, and then none is missing.
        missing = Vec::from_iter(others.is_empty().then_some(Fault { parameter, rule: Rule::Required }));
    }
    [missing, others].concat()
}

fn rule_in(complaint: &str) -> Option<Rule> {
    RULES.first(complaint).map(|rule| rule.says)
}

fn of_text<'a>(text: &'a str, arena: &'a Bump) -> Vec<Fault<'a>> {
    let fault =
        |name, complaint| Fault { parameter: path_of(name, arena), rule: rule_in(complaint).unwrap_or_default() };
    if rule_in(text) == Some(Rule::MalformedJson) {
        return Vec::new();
    }
    if text.contains("validation error") {
        let faults: Vec<_> = PYDANTIC.groups(text).map(|[name, complaint]| fault(name, complaint)).collect();
        if !faults.is_empty() {
            return faults;
        }
    }
    let listed = COMPLAINT_FIRST.groups(text).flat_map(|[complaint, names]| {
        let names = names.split([',', ' ']).map(|name| name.trim_matches(['\'', '"', '`']));
        names.filter(|name| !["", "and", "in", "for", "is"].contains(name)).map(move |name| fault(name, complaint))
    });
    let described = NAME_FIRST.groups(text).map(|[name, complaint]| fault(name, complaint));
    listed.chain(described).filter(|fault| fault.parameter.is_some()).collect()
}

fn of_issue<'a>(issue: Value<'a>, arena: &'a Bump) -> Vec<Fault<'a>> {
    let kind = issue.first_of(&["type", "code", "keyword"]).text().unwrap_or_default();
    let sentence = issue.first_of(&["msg", "message"]).text().unwrap_or_default();
    // Zod's codes are broader than its sentences: `invalid_type` is also a missing value, `too_small` also a length.
    let rule = match issue.get("code") {
        Value::Absent => rule_in(kind).or_else(|| rule_in(sentence)),
        _ => rule_in(sentence).or_else(|| rule_in(kind)),
    };
    let steps = issue.first_of(&["loc", "path"]).items().iter().map(|step| step.text().unwrap_or("0"));
    let path = itertools::join(steps.chain(issue.get("instancePath").text()), ".");
    let member = issue.get("params").first_of(&["missingProperty", "additionalProperty"]).text();
    let mut members: Vec<_> = issue.get("keys").items().iter().filter_map(|key| key.text()).chain(member).collect();
    if members.is_empty() {
        members.push("");
    }
    let fault =
        |member| Fault { parameter: path_of(&format!("{path}.{member}"), arena), rule: rule.unwrap_or_default() };
    members.into_iter().take(MAX_FAULTS).map(fault).collect()
}

/// `legs.0.date`, `legs[0].date` and `params/legs/0/date` all give `legs[].date`.
fn path_of<'a>(written: &str, arena: &'a Bump) -> Option<&'a str> {
    /// What validators call the arguments as a whole.
    const ROOTS: [&str; 5] = ["params", "data", "body", "arguments", "args"];
    /// Words that stand where a name could, and Pydantic's names for the branches of a union.
    const NO_NAMES: [&str; 10] = ["error", "it", "you", "there", "input", "str", "int", "float", "bool", "failed"];

    let mut steps = written.split(['.', '/', '[', ']']).filter(|step| !step.is_empty()).peekable();
    if written.contains(['.', '/']) && steps.clone().nth(1).is_some() {
        steps.next_if(|step| ROOTS.contains(step) && (written.contains('/') || *step != "data"));
    }
    let mut path = String::new();
    for step in steps.take_while(|step| !NO_NAMES.contains(step)) {
        if step.bytes().all(|byte| byte.is_ascii_digit()) {
            path.push_str("[]");
        } else {
            path.extend([if path.is_empty() { "" } else { "." }, step]);
        }
    }
    (!path.is_empty() && path != "params").then(|| &*arena.alloc_str(&path))
}
