//! The parameters that a failure names, and the rule that each broke.

use bumpalo::Bump;
use callgauge_model::{ErrorClass, Rule};

use super::Fault;
use super::report::Report;
use super::text::Pattern;
use crate::value::Value;

const MAX_FAULTS: usize = 16;

/// Tried in order, on a validator's name for a fault and then on its sentence.
static RULES: [(Rule, Pattern); 9] = [
    (
        Rule::MalformedJson,
        Pattern::any(&[
            r"json_invalid|\bjson ?(?:pars|decode|could not be parsed)|\b(?:invalid|malformed|not valid) json\b|\bin json at position|jsonparse",
        ]),
    ),
    (
        Rule::UnknownParameter,
        Pattern::any(&[
            r"extra_forbidden|unexpected_keyword|unrecognized_keys|\badditional ?propert|\bextra (?:inputs|fields)|\bshould be not present",
            r"\b(?:unknown|unexpected|unrecogni[sz]ed) (?:keyword )?(?:param|arg|field|key|propert)",
        ]),
    ),
    (
        Rule::Required,
        Pattern::any(&[
            r"\bmissing|\brequired\b|\bmandatory\b|\breceived undefined|\b(?:must|should) be (?:provided|specified|defined)",
        ]),
    ),
    (
        Rule::Enum,
        Pattern::any(&[
            r"\benum\b|invalid_enum|literal_error|invalid_literal|invalid_value|\bone of\b|\binvalid option|\ballowed values|\bshould be '",
        ]),
    ),
    (Rule::Pattern, Pattern::any(&[r"pattern|\bregex|\bdoes not match '"])),
    (
        Rule::Length,
        Pattern::any(&[
            r"too[_ ](?:short|long)|(?:min|max)(?:length|items)|\b\d+ (?:characters?|items?|elements?)|\b(?:be|non-?) ?empty",
        ]),
    ),
    (
        Rule::Range,
        Pattern::any(&[
            r"(?:greater|less)[_ ]than|too[_ ](?:small|big|large)|minimum|maximum|multiple_?of|\bat (?:least|most)\b|\bbetween\b|\bout of range",
            r"\b(?:positive|negative)\b|\bbe [<>]",
        ]),
    ),
    (
        Rule::Format,
        Pattern::any(&[
            r"format|invalid_string|\b(?:date|time|datetime|url|uuid)_\w*parsing|\biso[ -]?8601|yyyy",
            r"\b(?:valid|invalid|not a|be an?) '?(?:iso )?(?:date|time|datetime|email|uuid|url|uri)\b",
        ]),
    ),
    (
        Rule::Type,
        Pattern::any(&[
            r"_type\b|_parsing\b|int_from_float|\btype\b|\bexpected \w+,? (?:but )?(?:received|got)",
            r"\bbe (?:an? )?(?:valid )?(?:string|str|number|integer|int|float|boolean|bool|array|list|object|dictionary)\b",
        ]),
    ),
];

/// Pydantic's text: the path on a line of its own, and the complaint indented below it.
static PYDANTIC: Pattern = Pattern::any(&[r"^([\w.\[\]-]+)\n  +[^\n]*\[type=(\w+)", r"^([\w.\[\]-]+)\n  +([^\n]+)"]);

/// A complaint, then the names that it is about.
static COMPLAINT_FIRST: Pattern = Pattern::any(&[
    r#"\b(missing (?:\d+ )?(?:required )?(?:positional |keyword-only )?(?:param(?:eter)?|arg(?:ument)?|field|property|key)(?:s|\(s\))?|required property|mandatory input parameters are not present)(?::\s*| )\[?((?:['"`]?[\w.]*\w['"`]?(?:, and |, | and )?)+)"#,
    r#"\b((?:unknown|unexpected|unrecogni[sz]ed) (?:keyword )?(?:param(?:eter)?|arg(?:ument)?|field|key|property))(?:s|\(s\))?(?: in object)?:? ((?:['"`]?[\w.]*\w['"`]?(?:, )?)+)"#,
    r"\b(additional properties) are not allowed \(((?:'\w+'(?:, )?)+)",
    r"\b((?:invalid|required|expected|too (?:small|big))[^\n]*) at ([a-z_][\w.\[\]]*)$",
    r#"\b(invalid (?:value|type|format)) for (?:param(?:eter)? |argument |field )?['"`]?([\w.\[\]]*\w)"#,
]);

/// A name, then the complaint about it.
static NAME_FIRST: Pattern = Pattern::any(&[
    r"(?:^[ *-]*|[:;,] )(?-i:([a-z_][\w.\[\]]*))(?:: | \()((?:field required|required|input should|invalid|expected|string|number|value|extra inputs|too |must|missing|is |the )[^\n;)]*)",
    r#"(?:^[ *-]*|[:;,.] |\b(?:parameter|argument|field|property) )['"`]?(?-i:([a-z_][\w./\[\]]*))['"`]? (?:parameter |argument |field )?((?:is (?:a )?required|is missing|must|should|cannot be empty|exceeds)[^\n;]*)"#,
]);

/// Whether a map is one finding of Pydantic, Zod or ajv.
pub fn is_issue(map: Value) -> bool {
    let has = |key| map.get(key).text().is_some();
    let has_path = |key| matches!(map.get(key), Value::List(_));
    (has_path("loc") && has("msg"))
        || (has_path("path") && has("code") && has("message"))
        || (has("instancePath") && has("keyword"))
}

pub fn named<'a>(report: &Report<'a>, class: ErrorClass, arena: &'a Bump) -> Vec<Fault<'a>> {
    let mut faults = match class {
        ErrorClass::InvalidArguments if !report.issues.is_empty() => {
            report.issues.iter().flat_map(|issue| of_issue(*issue, arena)).collect()
        }
        ErrorClass::InvalidArguments => of_text(report.text, arena),
        ErrorClass::BusinessRule => {
            let parameter = NAME_FIRST.groups(report.text).next().and_then(|[name, _]| path_of(name, arena));
            return Vec::from_iter(parameter.map(|_| Fault { parameter, rule: Rule::BusinessRule }));
        }
        _ => return Vec::new(),
    };
    if faults.is_empty() {
        let rule =
            rule_in(report.text).or_else(|| report.names.contains(&"JSONDecodeError").then_some(Rule::MalformedJson));
        faults.extend(rule.map(|rule| Fault { parameter: None, rule }));
    }
    // The branches of a union each complain of the same parameter.
    itertools::Itertools::unique_by(faults.into_iter(), |fault| fault.parameter).take(MAX_FAULTS).collect()
}

fn rule_in(complaint: &str) -> Option<Rule> {
    RULES.iter().find(|(_, pattern)| pattern.is_in(complaint)).map(|(rule, _)| *rule)
}

fn of_text<'a>(text: &'a str, arena: &'a Bump) -> Vec<Fault<'a>> {
    let fault =
        |name, complaint| Fault { parameter: path_of(name, arena), rule: rule_in(complaint).unwrap_or_default() };
    if matches!(&RULES[0], (Rule::MalformedJson, pattern) if pattern.is_in(text)) {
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
