//! Says what a validator's errors mean: which parameter, which rule, and what the schema expected.

use callgauge_model::Rule;
use itertools::Itertools;
use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::paths::LocationSegment;

use crate::value::Value;

/// The distinct faults that are kept of one value, and the errors that are looked at to find them.
const MAX_FAULTS: usize = 32;
const MAX_ERRORS: usize = 1000;

/// One step of the path to a fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Declared(String),
    /// A name that the schema does not allow. The model made it up.
    Extra(String),
    MapKey,
    Item,
}

#[derive(Clone, Debug)]
pub(crate) struct Fault<'a> {
    pub path: Vec<Step>,
    pub rule: Rule,
    /// Alternatives, in the schema's own terms.
    pub expected: Vec<String>,
    /// What was sent there. It is content: only its type may be stored.
    pub got: Value<'a>,
}

/// Turns a validator's errors into faults. It is `None` if a pattern ran out of steps, so that nothing is known.
pub(super) fn of<'a, 'e>(errors: impl Iterator<Item = ValidationError<'e>>, root: Value<'a>) -> Option<Vec<Fault<'a>>> {
    let faults = all(&errors.take(MAX_ERRORS).collect_vec(), root)?;
    Some(faults.into_iter().unique_by(|fault| (fault.path.clone(), fault.rule)).take(MAX_FAULTS).collect())
}

fn all<'a>(errors: &[ValidationError], root: Value<'a>) -> Option<Vec<Fault<'a>>> {
    errors.iter().take(MAX_ERRORS).map(|error| read(error, root)).collect::<Option<Vec<_>>>().map(|all| all.concat())
}

fn read<'a>(error: &ValidationError, root: Value<'a>) -> Option<Vec<Fault<'a>>> {
    let (path, got) = locate(error, root);
    let below = |step, rule, got| Fault { path: [&path[..], &[step]].concat(), rule, expected: Vec::new(), got };
    let extra = |name: &str| below(Step::Extra(name.into()), Rule::UnknownParameter, got.get(name));
    let (rule, expected) = match error.kind() {
        Kind::BacktrackLimitExceeded { .. } | Kind::Referencing(_) => return None,
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if !context.is_empty() => {
            let branches = context.iter().map(|errors| all(errors, root)).collect::<Option<_>>()?;
            return Some(closest(branches, path.len()));
        }
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            return Some(vec![below(Step::Declared(name.into()), Rule::Required, Value::Absent)]);
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            return Some(unexpected.iter().take(MAX_FAULTS).map(|name| extra(name)).collect());
        }
        Kind::FalseSchema if error.schema_path().as_str().ends_with("/additionalProperties") => {
            return Some(got.entries().iter().take(MAX_FAULTS).map(|(name, _)| extra(name)).collect());
        }
        Kind::Type { kind: TypeKind::Single(name) } => (Rule::Type, vec![name.to_string()]),
        Kind::Type { kind: TypeKind::Multiple(names) } => (Rule::Type, names.iter().map(|it| it.to_string()).collect()),
        Kind::Enum { options } => (Rule::Enum, options.as_array().into_iter().flatten().map(shown).collect()),
        Kind::Constant { expected_value } => (Rule::Enum, vec![shown(expected_value)]),
        Kind::Format { format } => (Rule::Format, vec![format.clone()]),
        Kind::Pattern { pattern } => (Rule::Pattern, vec![pattern.clone()]),
        Kind::Minimum { limit } => (Rule::Range, vec![format!(">= {limit}")]),
        Kind::Maximum { limit } => (Rule::Range, vec![format!("<= {limit}")]),
        Kind::ExclusiveMinimum { limit } => (Rule::Range, vec![format!("> {limit}")]),
        Kind::ExclusiveMaximum { limit } => (Rule::Range, vec![format!("< {limit}")]),
        Kind::MultipleOf { multiple_of } => (Rule::Range, vec![format!("a multiple of {multiple_of}")]),
        Kind::MinLength { limit } | Kind::MinItems { limit } | Kind::MinProperties { limit } => {
            (Rule::Length, vec![format!("length >= {limit}")])
        }
        Kind::MaxLength { limit } | Kind::MaxItems { limit } | Kind::MaxProperties { limit } => {
            (Rule::Length, vec![format!("length <= {limit}")])
        }
        Kind::AdditionalItems { limit } => (Rule::Length, vec![format!("length <= {limit}")]),
        other => (Rule::Other, vec![other.keyword().into()]),
    };
    Some(vec![Fault { path, rule, expected, got }])
}

fn shown(option: &serde_json::Value) -> String {
    option.as_str().map_or_else(|| option.to_string(), String::from)
}

/// The path of an error and the value there. A key counts as declared where the validator came by way of it.
fn locate<'a>(error: &ValidationError, root: Value<'a>) -> (Vec<Step>, Value<'a>) {
    let keywords = error.evaluation_path().segments().map(|segment| segment.to_string()).tuple_windows();
    let declared = keywords.filter_map(|(keyword, name)| (keyword == "properties").then_some(name)).collect_vec();
    let (mut path, mut value) = (Vec::new(), root);
    for segment in error.instance_path().segments() {
        if let (LocationSegment::Index(at), Value::List(items)) = (&segment, value) {
            value = items.get(*at).copied().unwrap_or_default();
            path.push(Step::Item);
        } else {
            let name = segment.to_string();
            value = value.get(&name);
            path.push(if declared.contains(&name) { Step::Declared(name) } else { Step::MapKey });
        }
    }
    (path, value)
}

/// The faults of the branch that the value came nearest to: one of its own type, then one whose tag it has, then the
/// one with the fewest faults. Branches that fail alike are merged, as in `integer | null`.
fn closest<'a>(branches: Vec<Vec<Fault<'a>>>, depth: usize) -> Vec<Fault<'a>> {
    let distance = |faults: &Vec<Fault>| {
        let has = |rule, depth| faults.iter().any(|fault| fault.rule == rule && fault.path.len() == depth);
        let is_tag = |fault: &Fault| fault.rule == Rule::Enum && fault.expected.len() == 1;
        let wrong_tag = faults.iter().any(|fault| is_tag(fault) && fault.path.len() == depth + 1);
        (has(Rule::Other, depth), has(Rule::Type, depth), wrong_tag)
    };
    let mut nearest = branches.into_iter().min_set_by_key(distance).into_iter().sorted_by_key(Vec::len);
    let mut faults = nearest.next().unwrap_or_default();
    for other in nearest.flatten() {
        if let Some(same) = faults.iter_mut().find(|fault| (&fault.path, fault.rule) == (&other.path, other.rule)) {
            same.expected.extend(other.expected);
        }
    }
    faults
}
