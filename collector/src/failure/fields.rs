//! What a structured result says of itself. Only its own fields count: rows that it lists may describe any failure.

use callgauge_model::Completeness;

use super::text::{Folded, is_named_for};
use super::{Finding, codes, faults, opening};
use crate::value::Value;

/// What a key means, however it is spelt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// Holds the error, or `true`.
    Error,
    Errors,
    /// Zero or empty unless there was an error.
    ErrorCode,
    ExitCode,
    Success,
    Status,
    Type,
    Code,
    Message,
    /// What a program printed.
    Output,
    Hint,
    Retryable,
    /// With the milliseconds in its unit.
    RetryAfter(f64),
    Partial,
    Stale,
    Interrupt,
    /// Where a validator found a fault, or a wrapper's content: either is a reason to parse.
    Nested,
}

impl Field {
    pub fn of(key: &[u8]) -> Option<Self> {
        Some(match Folded::new(key).bytes() {
            b"error" | b"err" | b"iserror" | b"haserror" | b"errormessage" | b"errormsg" | b"errmsg" | b"errortext"
            | b"errordescription" | b"errordetails" | b"exception" | b"traceback" => Self::Error,
            b"errors" | b"errormessages" | b"validationerrors" => Self::Errors,
            b"errorcode" | b"errcode" | b"errno" | b"errortype" | b"sqlstate" => Self::ErrorCode,
            b"exitcode" | b"exitstatus" | b"returncode" => Self::ExitCode,
            b"success" | b"ok" | b"succeeded" | b"successful" | b"issuccess" => Self::Success,
            b"status" | b"statuscode" | b"httpstatus" | b"httpcode" | b"httpstatuscode" | b"result" | b"outcome"
            | b"resulttype" => Self::Status,
            b"type" | b"object" => Self::Type,
            b"code" => Self::Code,
            b"message" | b"msg" | b"detail" | b"details" | b"reason" | b"statustext" | b"statusmessage" => {
                Self::Message
            }
            b"stderr" | b"stdout" | b"output" | b"body" => Self::Output,
            b"hint" | b"suggestion" | b"suggestions" | b"remedy" | b"fix" | b"resolution" | b"nextstep"
            | b"nextsteps" | b"allowedvalues" | b"validvalues" | b"didyoumean" => Self::Hint,
            b"retryable" | b"retriable" | b"isretryable" | b"canretry" | b"shouldretry" => Self::Retryable,
            b"retryafter" | b"retryafters" | b"retryafterseconds" | b"retryaftersec" => Self::RetryAfter(1000.0),
            b"retryafterms" => Self::RetryAfter(1.0),
            b"partial" | b"ispartial" | b"partialresults" | b"incomplete" | b"incompleteresults" | b"degraded" => {
                Self::Partial
            }
            b"stale" | b"isstale" => Self::Stale,
            b"interrupt" => Self::Interrupt,
            b"loc" | b"instancepath" | b"content" => Self::Nested,
            _ => return None,
        })
    }
}

/// What a status word means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// Said of the call itself.
    Error,
    /// Said of the call, or of the job or payment that it looked up.
    Failed,
    /// Said of the call if a reason comes with it; else it is what the tool was asked to do.
    Refused,
    Partial,
    Stale,
    Waiting,
}

impl State {
    pub fn of(word: &[u8]) -> Option<Self> {
        Some(match Folded::new(word).bytes() {
            b"err" | b"notfound" | b"unauthorized" | b"unauthenticated" | b"forbidden" | b"ratelimited"
            | b"badrequest" | b"invalidrequest" | b"invalidargument" | b"invalidinput" | b"overquerylimit"
            | b"requestdenied" | b"permissiondenied" | b"accessdenied" | b"resourceexhausted" | b"notok" => Self::Error,
            folded if folded.ends_with(b"error") && folded != b"noerror" && !word.contains(&b' ') => Self::Error,
            b"fail" | b"failed" | b"failure" | b"timeout" | b"timedout" => Self::Failed,
            b"denied" | b"rejected" | b"refused" | b"blocked" => Self::Refused,
            b"partial" | b"partialsuccess" | b"partialfailure" | b"partiallycompleted" | b"degraded" => Self::Partial,
            b"stale" => Self::Stale,
            b"inputrequired"
            | b"approvalrequired"
            | b"pendingapproval"
            | b"awaitingapproval"
            | b"requiresapproval"
            | b"needsapproval"
            | b"confirmationrequired"
            | b"awaitingconfirmation" => Self::Waiting,
            _ => return None,
        })
    }
}

const ANSWERS: [&str; 8] = ["valid", "is_valid", "isValid", "available", "eligible", "allowed", "exists", "healthy"];

pub fn read<'a>(tool: Option<&str>, value: Value<'a>) -> Finding<'a> {
    match value {
        Value::List([first, ..]) if faults::is_issue(*first) => Finding::Failed(value),
        Value::List(items) => batch(items.iter().copied()),
        Value::Map(_) => Signs::of(value).finding(value, tool),
        _ => Finding::WHOLE,
    }
}

/// For a map that may give an outcome under each item's name.
pub fn read_each(map: Value<'_>) -> Finding<'_> {
    let members = map.entries().iter().map(|(_, member)| *member);
    if members.clone().all(|member| matches!(member, Value::Map(_))) { batch(members) } else { Finding::WHOLE }
}

/// An outcome for each item of a request: it failed if all of them did, and is partial if some did.
fn batch<'a>(items: impl Iterator<Item = Value<'a>>) -> Finding<'a> {
    let (mut failed, mut others) = (None, false);
    for item in items {
        let signs = Signs::of(item);
        let is_marked = signs.success == Some(false) || signs.state == Some(State::Error);
        let is_outcome = (is_marked && (signs.error || signs.message.is_some()))
            || (signs.error && signs.state.is_none() && item.entries().len() <= 2);
        if is_outcome && !is_record(item) {
            failed.get_or_insert(item);
        } else {
            others = true;
        }
    }
    match failed {
        Some(_) if others => Finding::Success(Completeness::Partial),
        Some(item) => Finding::Failed(item),
        None => Finding::WHOLE,
    }
}

/// Whether a map describes a thing with an identity or a history, such as a job or a log entry.
fn is_record(map: Value) -> bool {
    map.entries().iter().any(|(key, _)| {
        let key = Folded::new(key.as_bytes());
        match key.bytes() {
            b"requestid" | b"traceid" | b"correlationid" | b"errorid" | b"valid" | b"invalid" => false,
            b"createdat" | b"startedat" | b"updatedat" | b"finishedat" | b"level" | b"job" => true,
            key => key.ends_with(b"id"),
        }
    })
}

fn only_reads(tool: Option<&str>) -> bool {
    const VERBS: [&str; 11] =
        ["get", "list", "read", "fetch", "describe", "show", "check", "status", "poll", "lookup", "retrieve"];
    is_named_for(tool, &VERBS)
}

/// What the fields of one map say.
#[derive(Default)]
struct Signs<'a> {
    error: bool,
    errors: bool,
    success: Option<bool>,
    /// An exit or status code that stands for a failure.
    bad_status: bool,
    /// A `code` that may stand for one, or may be a product's.
    code: Value<'a>,
    state: Option<State>,
    message: Option<Value<'a>>,
}

impl<'a> Signs<'a> {
    fn of(map: Value<'a>) -> Self {
        let mut signs = Self::default();
        for &(key, value) in map.entries() {
            let Some(field) = Field::of(key.as_bytes()) else { continue };
            let word = value.text().unwrap_or_default();
            let state = match field {
                Field::Status => State::of(word.as_bytes()),
                Field::Type => word.eq_ignore_ascii_case("error").then_some(State::Error),
                Field::Partial if value.flag() == Some(true) => Some(State::Partial),
                Field::Stale if value.flag() == Some(true) => Some(State::Stale),
                Field::Interrupt if key == "__interrupt__" && holds_something(value) => Some(State::Waiting),
                _ => None,
            };
            signs.state = signs.state.or(state);
            match field {
                // A number under `error` is a measurement or a count.
                Field::Error => {
                    signs.error |= holds_something(value) && (value.number().is_none() || is_http_failure(value))
                }
                Field::ErrorCode => signs.error |= holds_something(value) && value.number() != Some(200.0),
                Field::Errors => signs.errors |= holds_something(value) && value.number().is_none(),
                Field::ExitCode => signs.bad_status |= value.number().is_some_and(|code| code != 0.0),
                Field::Success => signs.success = value.flag().or(signs.success),
                Field::Status if key != "result" => {
                    signs.bad_status |= is_http_failure(value);
                    if ["ok", "success"].iter().any(|fine| word.eq_ignore_ascii_case(fine)) {
                        signs.success.get_or_insert(true);
                    }
                }
                Field::Code => signs.code = value,
                Field::Message if holds_something(value) => signs.message = signs.message.or(Some(value)),
                _ => {}
            }
        }
        // A shell's answer as `{"output": ..., "metadata": {"exit_code": 1}}`.
        let exit_code = map.get("metadata").get("exit_code").number();
        signs.bad_status |= exit_code.is_some_and(|code| code != 0.0) && map.get("output").is_set();
        signs
    }

    fn finding(&self, map: Value<'a>, tool: Option<&str>) -> Finding<'a> {
        // What went wrong with a job is no failure of the call that fetched it.
        let is_looked_up = || is_record(map) && only_reads(tool);
        let has_reason = self.error || self.message.is_some();
        let failed = match self.state {
            Some(State::Waiting) if !only_reads(tool) => return Finding::Paused,
            Some(State::Partial) => return Finding::Success(Completeness::Partial),
            Some(State::Stale) => return Finding::Success(Completeness::Stale),
            _ if self.success == Some(false) => true,
            _ if self.bad_status || self.state == Some(State::Error) => has_reason || !is_looked_up(),
            Some(State::Refused) if has_reason && !is_record(map) => true,
            _ if map.get("state").text().is_some() && is_looked_up() => false,
            Some(State::Failed) => self.success.is_none() && !(only_reads(tool) && (is_record(map) || !has_reason)),
            // A check that answers "no", and says why, has done its job.
            _ if !self.error && map.first_of(&ANSWERS).flag().is_some() => false,
            _ if self.errors && !self.error && (self.success == Some(true) || has_data(map)) => {
                return Finding::Success(Completeness::Partial);
            }
            _ if self.success == Some(true) || map.get("status").text() == Some("healthy") => false,
            _ => self.error || self.errors || self.message_reports_failure(map, tool),
        };
        if failed { Finding::Failed(map) } else { Finding::WHOLE }
    }

    fn message_reports_failure(&self, map: Value, tool: Option<&str>) -> bool {
        let Some(message) = self.message.filter(|_| map.get("level").is_absent()) else { return false };
        let code_fails = match self.code {
            Value::Text(code) if self.code.number().is_none() => codes::cause(code).is_some(),
            code => is_http_failure(code) || code.number().is_some_and(|code| code < 0.0),
        };
        code_fails
            || map.get("status") == Value::Bool(false)
            || message.items().first().is_some_and(|first| faults::is_issue(*first))
            || (map.entries().len() <= 4
                && !is_record(map)
                && message.text().is_some_and(|text| opening::announces_failure(tool, text)))
    }
}

fn is_http_failure(code: Value) -> bool {
    code.number().is_some_and(|code| (400.0..600.0).contains(&code) && code.fract() == 0.0)
}

/// Whether there is an answer beside the errors, as in GraphQL or a bulk operation.
fn has_data(map: Value) -> bool {
    map.entries().iter().any(|&(key, value)| match value {
        _ if Field::of(key.as_bytes()).is_some() || matches!(key, "extensions" | "meta" | "warnings") => false,
        Value::Map(members) => members.iter().any(|(_, member)| member.is_set()),
        Value::List(items) => !items.is_empty(),
        Value::Int(count) => count > 0,
        _ => false,
    })
}

/// False for the many ways of writing "no error".
pub fn holds_something(value: Value) -> bool {
    match value {
        Value::Absent | Value::Null | Value::Bool(false) | Value::Int(0) | Value::List([]) => false,
        Value::Map(members) => {
            members.iter().any(|(_, member)| holds_something(*member)) && value.get("code").text() != Some("ok")
        }
        Value::Text(text) => {
            let text = text.trim();
            let nothing = ["", "0", "ok", "none", "null", "nil", "false", "success", "no error", "no errors", "n/a"];
            !nothing.iter().any(|word| text.eq_ignore_ascii_case(word))
        }
        _ => true,
    }
}
