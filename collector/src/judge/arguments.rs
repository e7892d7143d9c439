//! Reads and checks a call's arguments before they are dropped.

use std::rc::Rc;

use bumpalo::Bump;
use callgauge_model::{Arguments, BodyState, Parameter, Rule, SchemaCheck, Violation};
use itertools::Itertools;

use super::body;
use super::context::{Called, Judge, Requested};
use super::provenance::Reader;
use crate::schema::{Fault, Step};
use crate::value::{SyntaxError, Value, parse_json, parse_literal};

/// The most top-level parameters that are recorded for one call.
const MAX_PARAMETERS: usize = 64;
/// How many of the model's calls are remembered until they are run.
const MAX_REQUESTED: usize = 8;
/// The most layers of JSON encoding that are taken off arguments.
const MAX_ENCODINGS: usize = 3;

/// The names of parameters that hold an idempotency key, in lower case and without `_` or `-`.
const IDEMPOTENCY_KEYS: &[&str] =
    &["idempotencykey", "idempotencytoken", "idempotencyid", "clienttoken", "clientrequesttoken", "dedupekey"];

/// How arguments came to be recorded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sent {
    /// They are as the model wrote them.
    ByModel,
    /// The model wrote them, and the framework could not parse them.
    Malformed,
    /// They are as the tool received them.
    ToTool,
    /// The tool received them, and the record of them loses something.
    Lossy,
}

/// Arguments as far as they can be read.
enum Read<'a> {
    Exact(Value<'a>),
    /// The value can be compared with others, but not checked against a schema.
    Approximate(Value<'a>),
    Text(BodyState, &'a str),
    Nothing(BodyState),
}

impl<'a> Judge<'_, 'a> {
    pub(super) fn arguments(
        &mut self,
        raw: Value<'a>,
        sent: Sent,
        tool: &Called<'a>,
        reader: &mut Reader,
    ) -> Arguments {
        let unread = || Arguments { uncatalogued: tool.uncatalogued, ..Arguments::default() };
        let (value, exact) = match read(raw, sent, self.arena) {
            Read::Nothing(state) => return Arguments { state, ..unread() },
            Read::Text(state, text) => {
                let hash = Some(self.collector.privacy.hash_value(Value::Text(text)));
                return Arguments { state, hash, bytes: body::size_of(raw), ..unread() };
            }
            Read::Exact(value) => (value, sent != Sent::Lossy),
            Read::Approximate(value) => (value, false),
        };
        let bytes = body::size_of(raw);
        let is_same = |it: &Requested| {
            it.verdict.bytes == bytes
                && Rc::ptr_eq(&it.known, &tool.known)
                && it.tool == tool.name
                && is_copy(it.value, value)
        };
        let requested = (exact && sent == Sent::ToTool).then(|| self.requested.iter().position(is_same)).flatten();
        let mut arguments = match requested.and_then(|at| self.requested.remove(at)) {
            Some(requested) => requested.verdict,
            None => self.verdict(value, bytes, exact, tool),
        };
        if exact && sent == Sent::ByModel {
            self.requested.truncate(MAX_REQUESTED - 1);
            let (known, verdict) = (tool.known.clone(), arguments.clone());
            self.requested.push_front(Requested { tool: tool.name, known, value, verdict });
        }
        arguments.uncatalogued = tool.uncatalogued;
        if reader.has_input() {
            let key = value.entries().iter().position(|(name, _)| is_idempotency_key(name));
            let parameters = arguments.parameters.iter_mut().zip(value.entries()).enumerate();
            for (_, (parameter, (name, value))) in parameters.filter(|(at, _)| key != Some(*at)) {
                parameter.provenance = reader.provenance(name, *value);
            }
        }
        arguments
    }

    /// Judges arguments by themselves. Only `exact` ones are checked against a schema.
    fn verdict(&mut self, value: Value<'a>, bytes: u32, exact: bool, tool: &Called) -> Arguments {
        let privacy = &self.collector.privacy;
        let mut arguments = Arguments { state: BodyState::Present, bytes, ..Arguments::default() };
        let key = value.entries().iter().position(|(name, _)| is_idempotency_key(name));
        arguments.hash = Some(match key {
            None => privacy.hash_value(value),
            Some(at) => {
                let mut others = value.entries().to_vec();
                let (_, key) = others.remove(at);
                arguments.idempotency_key = (key.is_set() && key != Value::Text("")).then(|| privacy.hash_value(key));
                privacy.hash_value(Value::Map(&others))
            }
        });

        let declared = tool.known.declared();
        let parameter = |&(name, value): &(&'a str, Value<'a>)| Parameter {
            name: self.names.parameter(name, declared.is_some_and(|words| words.nearly_names(name))),
            kind: value.json_type(),
            hash: privacy.hash_value(value),
            value: privacy.parameter_value(tool.name.unwrap_or_default(), name, value),
            provenance: Default::default(),
        };
        arguments.parameters = value.entries().iter().take(MAX_PARAMETERS).map(parameter).collect();

        let mut schemas = tool.known.versions.iter().filter_map(|version| version.input.as_ref());
        arguments.action = schemas.find_map(|schema| schema.action(value)).map(|action| privacy.action(action));
        if exact {
            // Checking stops at the first version that gives no verdict, so that an older one cannot pass for it.
            let checks = tool.known.versions.iter().map_while(|version| {
                let violations =
                    self.violations(version.input.as_ref()?.check(value, arguments.bytes as usize)?, tool)?;
                Some(SchemaCheck { definition: version.definition.hash, violations })
            });
            arguments.checks = checks.collect();
        }
        arguments.implausible = self.collector.plausibility.of_arguments(tool.name, value, privacy);
        arguments
    }

    /// The faults as they are stored. It is `None` if all of them lie in values that an exporter masked or cut.
    pub(super) fn violations(&self, faults: Vec<Fault>, tool: &Called) -> Option<Vec<Violation>> {
        let is_real = |fault: &&Fault| {
            fault.rule == Rule::UnknownParameter
                || !(body::is_withheld(fault.got) || fault.got.text().is_some_and(body::says_it_was_cut))
        };
        let violations = faults.iter().filter(is_real).map(|fault| self.violation(fault, tool)).collect_vec();
        (faults.is_empty() || !violations.is_empty()).then_some(violations)
    }

    fn violation(&self, fault: &Fault, tool: &Called) -> Violation {
        let privacy = &self.collector.privacy;
        let is_slip = |name| tool.known.declared().is_some_and(|words| words.nearly_names(name));
        let mut path = String::new();
        for step in &fault.path {
            if !path.is_empty() && *step != Step::Item {
                path.push('.');
            }
            match step {
                Step::Declared(name) => path.push_str(name),
                Step::Extra(name) => path.push_str(&privacy.parameter(name, is_slip(name))),
                Step::MapKey => path.push('*'),
                Step::Item => path.push_str("[]"),
            }
        }
        Violation {
            parameter: (!path.is_empty()).then(|| privacy.path(&path)),
            rule: fault.rule,
            expected: privacy.expected(&path, &fault.expected.iter().unique().join(" | "), fault.rule == Rule::Enum),
            got: (!fault.got.is_absent()).then(|| fault.got.json_type()),
        }
    }
}

fn read<'a>(raw: Value<'a>, sent: Sent, arena: &'a Bump) -> Read<'a> {
    if sent == Sent::Malformed {
        return raw.text().map_or(Read::Nothing(BodyState::Unparsable), |text| Read::Text(BodyState::Unparsable, text));
    }
    let mut value =
        if let Value::Bytes(bytes) = raw { Value::Text(arena.alloc_str(&String::from_utf8_lossy(bytes))) } else { raw };
    for encodings in 0..=MAX_ENCODINGS {
        value = match value {
            _ if body::is_withheld(value) => return Read::Nothing(BodyState::Withheld),
            // Exporters write null for what they did not capture.
            Value::Absent | Value::Null => return Read::Nothing(BodyState::Absent),
            Value::Text(text) if text.trim().is_empty() => Value::Map(&[]),
            Value::Text(text) if encodings == 0 || text.trim_start().starts_with(['{', '[', '"']) => {
                match parse_json(text, arena) {
                    Ok(inner) => inner,
                    Err(error) => return read_other_text(text, error, sent, arena),
                }
            }
            _ => break,
        };
    }
    Read::Exact(value)
}

fn read_other_text<'a>(text: &'a str, error: SyntaxError, sent: Sent, arena: &'a Bump) -> Read<'a> {
    // A tool span may hold the Python repr of good arguments. A model that writes one has made a mistake.
    let may_be_repr = sent != Sent::ByModel && !text.trim_start_matches(['{', ' ', '\n']).starts_with('"');
    match may_be_repr.then(|| parse_literal(text, arena)) {
        // An object's repr, such as `datetime.date(2027, 1, 1)`, no longer says what the model sent.
        Some(Ok(value @ Value::Map(_))) if text.contains(['(', '<']) => Read::Approximate(value),
        Some(Ok(value @ Value::Map(_))) => Read::Exact(value),
        _ if body::ends_in_a_cut(text) || (error == SyntaxError::Cut && body::fills_a_limit(text)) => {
            Read::Text(BodyState::Cut, text)
        }
        _ if sent == Sent::Lossy || matches!(error, SyntaxError::TooDeep { .. }) => {
            Read::Approximate(Value::Text(text))
        }
        _ => Read::Text(BodyState::Unparsable, text),
    }
}

/// Whether two values were written alike. `==` would take `-0.0` for `0.0`.
fn is_copy(one: Value, other: Value) -> bool {
    match (one, other) {
        (Value::Float(one), Value::Float(other)) => one.to_bits() == other.to_bits(),
        (Value::List(one), Value::List(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_copy(*one, *other))
        }
        (Value::Map(one), Value::Map(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| one.0 == other.0 && is_copy(one.1, other.1))
        }
        _ => one == other,
    }
}

fn is_idempotency_key(name: &str) -> bool {
    let letters = || name.bytes().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
    IDEMPOTENCY_KEYS.iter().any(|key| name.len() >= key.len() && letters().eq(key.bytes()))
}
