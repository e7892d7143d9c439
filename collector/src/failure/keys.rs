//! What the keys and status words of a structured result mean, however they are spelt.

use super::text::Normalized;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    /// It holds the error, or `true`.
    Error,
    /// A key such as `login_error`. It holds an error if it holds a sentence.
    NamedError,
    Errors,
    /// It is zero or empty unless there was an error.
    ErrorCode,
    ExitCode,
    Success,
    Status,
    Type,
    Code,
    Message,
    /// It holds what a program printed.
    Output,
    Hint,
    Retryable,
    /// It says when to retry. The number is how many milliseconds the field's unit has.
    RetryAfter(f64),
    Partial,
    Stale,
    Truncated,
    /// It says that there is another page, or where that is.
    NextPage,
    /// It holds a map of fields about the page.
    Paging,
    /// It says how many things were found.
    Count,
    Interrupt,
}

impl Field {
    pub fn of(key: &str) -> Option<Self> {
        Some(match Normalized::new(key).bytes() {
            b"error" | b"err" | b"iserror" | b"haserror" | b"errormessage" | b"errormsg" | b"errmsg" | b"errortext"
            | b"errordescription" | b"errordetails" | b"errordetail" | b"errorinfo" | b"errorreason" | b"exception"
            | b"traceback" | b"faultstring" | b"erro" | b"erreur" | b"fehler" => Self::Error,
            b"errors" | b"errormessages" | b"validationerrors" | b"usererrors" | b"nonfielderrors" => Self::Errors,
            b"errorcode" | b"errcode" | b"errno" | b"errortype" | b"sqlstate" => Self::ErrorCode,
            b"exitcode" | b"exitstatus" | b"returncode" | b"rc" => Self::ExitCode,
            b"success" | b"ok" | b"succeeded" | b"successful" | b"issuccess" => Self::Success,
            b"status" | b"statuscode" | b"httpstatus" | b"httpcode" | b"httpstatuscode" | b"result" | b"outcome"
            | b"resulttype" => Self::Status,
            b"type" | b"object" => Self::Type,
            b"code" => Self::Code,
            b"message" | b"messages" | b"msg" | b"detail" | b"details" | b"reason" | b"statustext"
            | b"statusmessage" | b"statusmsg" | b"info" => Self::Message,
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
            b"hasmore"
            | b"hasnext"
            | b"hasnextpage"
            | b"next"
            | b"nextcursor"
            | b"nextpage"
            | b"nextpagetoken"
            | b"nexttoken"
            | b"nextoffset"
            | b"nextlink"
            | b"continuationtoken"
            | b"nextcontinuationtoken" => Self::NextPage,
            b"pageinfo" | b"pagination" | b"paging" | b"links" | b"meta" | b"metadata" | b"responsemetadata" => {
                Self::Paging
            }
            b"count" | b"total" | b"totalcount" | b"totalresults" | b"totalsize" | b"rowcount" | b"resultcount" => {
                Self::Count
            }
            b"interrupt" => Self::Interrupt,
            key if key.ends_with(b"truncated") => Self::Truncated,
            key if (key.ends_with(b"error") || key.ends_with(b"failure")) && !is_history(key) => Self::NamedError,
            _ => return None,
        })
    }
}

/// Whether a normalized key holds what happened at another time, such as `last_error`.
pub fn is_history(key: &[u8]) -> bool {
    [&b"last"[..], b"latest", b"prev", b"recent", b"expected", b"example"].iter().any(|start| key.starts_with(start))
}

/// What a status word means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// It is said of the call itself.
    Error,
    /// It is said of the call, or of the job or payment that the call looked up.
    Failed,
    /// It is said of the call if a reason comes with it. Otherwise it is what the tool was asked to do.
    Refused,
    Partial,
    Stale,
    Waiting,
}

impl State {
    pub fn of(word: &str) -> Option<Self> {
        Some(match Normalized::new(word).bytes() {
            b"err" | b"notfound" | b"unauthorized" | b"unauthenticated" | b"forbidden" | b"ratelimited"
            | b"badrequest" | b"invalidrequest" | b"invalidargument" | b"invalidinput" | b"overquerylimit"
            | b"requestdenied" | b"permissiondenied" | b"accessdenied" | b"resourceexhausted" | b"notok" => Self::Error,
            key if key.ends_with(b"error") && key != b"noerror" && !word.contains(' ') => Self::Error,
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

/// Whether a value is set, and is none of the many ways of writing "no error".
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

/// Whether a map describes a thing with an identity or a history, such as a job or a log entry.
pub fn is_record(map: Value) -> bool {
    map.entries().iter().any(|(key, _)| match Normalized::new(key).bytes() {
        b"createdat" | b"startedat" | b"updatedat" | b"finishedat" | b"level" | b"job" => true,
        b"valid" | b"invalid" => false,
        key => key.ends_with(b"id") && !is_call_id(key),
    })
}

/// Whether a normalized key holds an id of the call, and not of a thing that the call returned.
pub fn is_call_id(key: &[u8]) -> bool {
    matches!(
        key,
        b"requestid"
            | b"traceid"
            | b"correlationid"
            | b"errorid"
            | b"logid"
            | b"callid"
            | b"toolcallid"
            | b"invocationid"
    )
}

/// Whether a map is one issue that Pydantic, Zod or ajv found in the arguments.
pub fn is_issue(map: Value) -> bool {
    let has = |key| map.get(key).text().is_some();
    let has_path = |key| matches!(map.get(key), Value::List(_));
    (has_path("loc") && has("msg"))
        || (has_path("path") && has("code") && has("message"))
        || (has("instancePath") && has("keyword"))
}
