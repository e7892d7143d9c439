//! What a structured result says of itself. Only its own fields count, since rows that it lists may describe any failure.

use bumpalo::Bump;
use callgauge_model::Completeness;

use super::keys::{Field, State, holds_something, is_issue, is_record};
use super::prefix::{self, Prefix};
use super::reading::{Extent, Reading};
use super::text::{is_named_for, shows_content};
use super::{codes, prose, wording};
use crate::value::{Value, parse_json_prefix};

/// The keys under which a check gives its answer.
const ANSWERS: [&str; 8] = ["valid", "is_valid", "isValid", "available", "eligible", "allowed", "exists", "healthy"];
/// An item with more members than this is a row of data, and not the outcome of a request.
const MOST_OUTCOME_MEMBERS: usize = 8;

/// Reads a list, which may give an outcome for each item of a request.
pub fn read_list<'a>(tool: Option<&str>, list: Value<'a>) -> Reading<'a> {
    match list.items() {
        [] => Reading::Success(Extent::NO_DATA),
        [first, ..] if is_issue(*first) => Reading::Failed(list),
        [Value::Text(only)] if is_lone_failure(tool, only) => Reading::Failed(Value::Text(only)),
        [only] if is_numbered_error(tool, *only) => Reading::Failed(*only),
        items => batch(items.iter().copied()),
    }
}

/// Whether a map holds nothing but an API's own code and a message that reports a failure.
fn is_numbered_error(tool: Option<&str>, map: Value) -> bool {
    map.entries().len() == 2
        && map.get("code").number().is_some()
        && map.get("message").text().is_some_and(|message| is_lone_failure(tool, message))
}

/// The first of several JSON objects in a row, if each is an error.
pub fn glued_errors<'a>(tool: Option<&str>, text: &'a str, arena: &'a Bump) -> Option<Value<'a>> {
    let mut rest = Some(text.trim_ascii()).filter(|text| text.starts_with('{') && !shows_content(tool))?;
    let mut first = None;
    while !rest.is_empty() {
        let (item, end) = parse_json_prefix(rest, arena).ok().filter(|(item, _)| is_failed_outcome(*item))?;
        first.get_or_insert(item);
        rest = rest[end..].trim_ascii_start();
    }
    first
}

fn is_failed_outcome(item: Value) -> bool {
    item.entries().len() <= MOST_OUTCOME_MEMBERS && Signs::of(item).is_failed_item()
}

/// Reads a map that may give an outcome under each item's name.
pub fn read_each(map: Value<'_>) -> Reading<'_> {
    let members = map.entries().iter().map(|(_, member)| *member);
    if members.clone().all(|member| matches!(member, Value::Map(_))) { batch(members) } else { Reading::WHOLE }
}

/// A batch failed if all of its items did, and is partial if some did.
fn batch<'a>(items: impl Iterator<Item = Value<'a>>) -> Reading<'a> {
    let (mut failed, mut others) = (None, false);
    for item in items {
        if is_failed_outcome(item) {
            failed.get_or_insert(item);
        } else {
            others = true;
        }
    }
    match failed {
        Some(_) if others => Reading::Success(Extent::of(Completeness::Partial)),
        Some(item) => Reading::Failed(item),
        None => Reading::WHOLE,
    }
}

/// Whether a result's only value, which stands where data should, is an error message.
fn is_lone_failure(tool: Option<&str>, text: &str) -> bool {
    text.len() <= 200 && text.contains(' ') && prose::starts_with_failure(tool, text) && !shows_content(tool)
}

fn only_reads(tool: Option<&str>) -> bool {
    const VERBS: [&str; 11] =
        ["get", "list", "read", "fetch", "describe", "show", "check", "status", "poll", "lookup", "retrieve"];
    is_named_for(tool, &VERBS)
}

/// What the fields of one map say.
#[derive(Default)]
pub struct Signs<'a> {
    map: Value<'a>,
    error: bool,
    named_error: bool,
    errors: bool,
    success: Option<bool>,
    pub exit_code: Option<f64>,
    noted_exit_code: Option<f64>,
    /// The map has an HTTP status that stands for a failure.
    bad_status: bool,
    /// A `code` may stand for a failure, or be a product's.
    code: Value<'a>,
    state: Option<State>,
    message: Option<Value<'a>>,
    truncated: bool,
    paged: bool,
}

impl<'a> Signs<'a> {
    pub fn of(map: Value<'a>) -> Self {
        let mut signs = Self { map, ..Self::default() };
        for &(key, value) in map.entries() {
            if let Some(field) = Field::of(key) {
                signs.add(field, key, value);
            }
        }
        signs.error |= signs.named_error && !is_record(map);
        // Beside a program's output, `code` is its exit code, and so is one in `metadata`.
        if signs.code.is_set() && map.first_of(&["stdout", "stderr"]).is_set() {
            signs.exit_code = signs.exit_code.or(std::mem::take(&mut signs.code).number());
        }
        signs.exit_code = signs.exit_code.or(signs.noted_exit_code.filter(|_| map.get("output").is_set()));
        signs
    }

    fn add(&mut self, field: Field, key: &str, value: Value<'a>) {
        let word = value.text().unwrap_or_default();
        let is_true = value.flag() == Some(true);
        let state = match field {
            Field::Status => State::of(word),
            Field::Type => word.eq_ignore_ascii_case("error").then_some(State::Error),
            Field::Partial if is_true => Some(State::Partial),
            Field::Stale if is_true => Some(State::Stale),
            Field::Interrupt if key == "__interrupt__" && holds_something(value) => Some(State::Waiting),
            _ => None,
        };
        self.state = self.state.or(state);
        match field {
            // A number under `error` is a measurement or a count.
            Field::Error => {
                self.error |= holds_something(value) && (value.number().is_none() || is_http_failure(value))
            }
            Field::NamedError => self.named_error |= word.contains(' ') && holds_something(value),
            Field::ErrorCode => self.error |= holds_something(value) && value.number() != Some(200.0),
            Field::Errors => self.errors |= holds_something(value) && value.number().is_none(),
            Field::ExitCode => self.exit_code = value.number().filter(|code| *code != 200.0),
            Field::Code => self.code = value,
            Field::Success => self.success = value.flag().or(self.success),
            Field::Status if key != "result" => {
                self.bad_status |= is_http_failure(value);
                if ["ok", "success"].iter().any(|fine| word.eq_ignore_ascii_case(fine)) {
                    self.success.get_or_insert(true);
                }
            }
            Field::Message if holds_something(value) => self.message = self.message.or(Some(value)),
            Field::Truncated => self.truncated |= is_true,
            Field::NextPage => self.paged |= holds_something(value) && (key != "next" || word.contains("://")),
            Field::Paging => {
                let notes = Self::of(value);
                (self.truncated, self.paged) = (self.truncated || notes.truncated, self.paged || notes.paged);
                self.noted_exit_code = self.noted_exit_code.or(notes.exit_code);
            }
            _ => {}
        }
    }

    fn has_reason(&self) -> bool {
        self.error || self.message.is_some()
    }

    /// Whether the map is a job or the like that the tool only fetched. What went wrong with it is no failure of the call.
    pub fn is_fetched_job(&self, tool: Option<&str>) -> bool {
        (self.state == Some(State::Failed) || self.map.get("state").text().is_some()) && self.is_looked_up(tool)
    }

    fn is_looked_up(&self, tool: Option<&str>) -> bool {
        is_record(self.map) && only_reads(tool)
    }

    pub fn reading(&self, tool: Option<&str>) -> Reading<'a> {
        let map = self.map;
        let mut extent = Extent { paged: self.paged, ..if self.truncated { Extent::TRUNCATED } else { Extent::WHOLE } };
        let incomplete = |completeness| Reading::Success(Extent { completeness, ..extent });
        let exits_badly = self.exit_code.is_some_and(|code| code != 0.0);
        let failed = match self.state {
            Some(State::Waiting) if !only_reads(tool) => return Reading::Paused,
            Some(State::Partial) => return incomplete(Completeness::Partial),
            Some(State::Stale) => return incomplete(Completeness::Stale),
            _ if self.success == Some(false) => true,
            _ if self.bad_status || self.state == Some(State::Error) => self.has_reason() || !self.is_looked_up(tool),
            _ if self.is_fetched_job(tool) => false,
            _ if exits_badly => self.has_reason() || !self.is_looked_up(tool),
            Some(State::Refused) if self.has_reason() && !is_record(map) => true,
            Some(State::Failed) => self.success.is_none() && (self.has_reason() || !only_reads(tool)),
            _ if self.exit_code.is_some() => false,
            // A check that answers "no", and says why, has done its job.
            _ if !self.error && map.first_of(&ANSWERS).flag().is_some() => false,
            _ if self.errors && !self.error && (self.success == Some(true) || has_data(map)) => {
                return incomplete(Completeness::Partial);
            }
            _ if self.success == Some(true) || map.get("status").text() == Some("healthy") => false,
            _ if self.error || self.errors || self.has_failing_code() => true,
            _ => {
                let says = self.own_message().and_then(|message| prefix::classify(tool, message).0);
                extent.no_data = says == Some(Prefix::NoData);
                says.is_some_and(Prefix::is_failure) || self.has_failure_for_data(tool)
            }
        };
        if failed { Reading::Failed(map) } else { Reading::Success(extent) }
    }

    /// The message of a map that holds little else. A record's or a log entry's message is content.
    fn own_message(&self) -> Option<&'a str> {
        self.message?.text().filter(|_| self.map.entries().len() <= 4 && !is_record(self.map))
    }

    /// Whether a message comes with a code or a flag that marks it as an error's.
    fn has_failing_code(&self) -> bool {
        let Some(message) = self.message.filter(|_| self.map.get("level").is_absent()) else { return false };
        let code_fails = match (self.code.number(), self.code.text()) {
            (None, Some(name)) => codes::cause(name).is_some(),
            (Some(code), _) if code < 0.0 || is_http_failure(self.code) => true,
            // An API's own code may as well mean success, so the message must name a cause.
            (Some(code), _) if code >= 600.0 => self.own_message().and_then(wording::cause).is_some(),
            _ => false,
        };
        code_fails
            || self.map.get("status") == Value::Bool(false)
            || message.items().first().is_some_and(|it| is_issue(*it))
    }

    /// Whether an error stands in place of the data, as in `{"price": "Symbol not found"}`, or a program crashed.
    fn has_failure_for_data(&self, tool: Option<&str>) -> bool {
        const CONTENT: [&str; 9] =
            ["content", "line", "lines", "text", "title", "summary", "translation", "answer", "status"];
        match self.map.entries() {
            [(key, Value::Text(only))] if is_lone_failure(tool, only) => !is_named_for(Some(key), &CONTENT),
            _ => self.map.get("stderr").text().is_some_and(|stderr| prose::ends_in_failure(tool, stderr.trim_end())),
        }
    }

    /// Whether an item of a list is a failed request's outcome, and not a row that describes some failure.
    fn is_failed_item(&self) -> bool {
        const PLACES: [&str; 7] = ["field", "fields", "path", "locations", "extensions", "source", "title"];
        let members = self.map.entries();
        let is_marked = self.success == Some(false) || self.state == Some(State::Error);
        let only_describes_an_error = || {
            (self.error || self.bad_status || (self.code.is_set() && self.has_failing_code()))
                && self.has_reason()
                && members.iter().all(|(key, _)| Field::of(key).is_some() || PLACES.contains(key))
        };
        let is_outcome = (is_marked && self.has_reason())
            || (self.state.is_none() && ((self.error && members.len() <= 2) || only_describes_an_error()));
        is_outcome && !is_record(self.map)
    }

    /// Whether a map that failed is plainly an API's error, even under a key that could hold anything.
    pub fn is_api_error(&self, envelope: &Self) -> bool {
        // A gateway's empty error field says only that it reached the API.
        let is_relayed = self.errors && self.map.entries().len() == 1 && !envelope.map.get("error").is_absent();
        let is_emphatic = self.bad_status || self.success == Some(false) || is_relayed;
        (self.has_reason() || self.errors)
            && (is_emphatic
                || (envelope.success.is_none() && self.exit_code.is_none() && self.state != Some(State::Failed)))
            && !is_record(self.map)
    }
}

fn is_http_failure(code: Value) -> bool {
    code.number().is_some_and(|code| (400.0..600.0).contains(&code) && code.fract() == 0.0)
}

/// Whether there is an answer beside the errors, as in GraphQL or a bulk operation.
fn has_data(map: Value) -> bool {
    fn has_value(value: Value) -> bool {
        if let Value::Map(members) = value {
            members.iter().any(|(_, member)| has_value(*member))
        } else {
            value.is_set()
        }
    }
    map.entries().iter().any(|&(key, value)| match value {
        _ if Field::of(key).is_some_and(|field| field != Field::Count) || matches!(key, "extensions" | "warnings") => {
            false
        }
        Value::Map(_) => has_value(value),
        Value::List(items) => !items.is_empty(),
        Value::Int(count) => count > 0,
        _ => false,
    })
}
