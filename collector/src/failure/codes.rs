//! The causes that exception types and error codes stand for.

use callgauge_model::ErrorClass::{self, *};

use super::text::{Pattern, spell_out};
use super::wording::{self, Cause};

/// Codes and type names inside a message.
static IN_TEXT: Pattern = Pattern::any(&[
    r"(?:^|[\s.(\[:])(?-i:([A-Z]\w*(?:Error|Exception|[a-z]Timeout)))\b",
    r"\b(?:errors|exceptions)\.(?-i:([A-Z]\w+))",
    r"\b(?-i:(E[A-Z_]{3,12}|ERR_[A-Z_]+))\b",
    r"(-32\d\d\d)\b",
    r"\bsqlstate\W{0,3}([0-9A-Z]{5})\b|(?:\A|\berror )\d+ \(([0-9A-Z]{5})\)",
    r"(?:\bcode = |\bstatuscode\.)([a-z_]+)|\b\d\d? (?-i:([A-Z_]{7,})):",
    r"\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|code|error|returned|responded with|response)\W{1,4}([45]\d\d)\b",
    r"(?:\A|: |\(|>)([45]\d\d)(?:[:)]|\s*\z| -| (?-i:[A-Z]))",
]);

/// Types that are raised to hand over control, and not because something went wrong.
static PAUSE: Pattern = Pattern::any(&[
    r"\A(?:graph |node |human |agent |tool )?interrupt(?: exception| signal)?\z",
    r"\A(?:graph bubble up|parent command|call deferred|waiting for event| 32042)\z",
    r"\b(?:approval|confirmation|elicitation|user input|human input|\Ainput) (?:required|requested|pending|needed)\b",
    r"\b(?:requires|needs|awaiting|pending) (?:approval|confirmation)\b",
    r"\A(?:agent )?hand ?off(?: exception| request(?:ed)?| signal)?\z|\A(?:workflow|run|execution) (?:suspended|paused)\b",
]);

/// A type's name without its module.
fn unqualified(name: &str) -> &str {
    name.rsplit(['.', ':']).next().unwrap_or(name)
}

pub fn is_pause(name: &str) -> bool {
    PAUSE.is_in(&spell_out(unqualified(name)))
}

pub fn in_text(text: &str) -> impl Iterator<Item = &str> {
    // Any word in capitals looks like an errno.
    let is_code =
        |name: &&str| !name.bytes().all(|byte| byte.is_ascii_uppercase()) || errno(name).or(grpc(name)).is_some();
    IN_TEXT.groups(text).map(|[name, _]| name).filter(is_code)
}

/// Whether a name is a number or a constant, and not a type.
pub fn is_code(name: &str) -> bool {
    let name = unqualified(name);
    !(name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.contains(|letter: char| letter.is_ascii_lowercase()))
}

pub fn cause(name: &str) -> Option<Cause> {
    let name = unqualified(name.trim());
    if let Some(cause) = sqlstate(name) {
        return Some(cause);
    }
    if let Ok(number) = name.parse() {
        return numbered(number);
    }
    let firm = |rule| move |class| Cause::firm(class, rule);
    errno(name).map(firm("errno")).or_else(|| grpc(name).map(firm("grpc_status"))).or_else(|| named(name))
}

pub fn of_exit(code: &str) -> Option<Cause> {
    let class = match code {
        "124" => Timeout,
        "126" => PermissionDenied,
        "127" => NotFound,
        "134" | "137" | "139" => Internal,
        _ => return None,
    };
    Some(Cause::loose(class, "exit_code"))
}

fn numbered(code: i32) -> Option<Cause> {
    let (firm, loose) = (Cause::firm, Cause::loose);
    Some(match code {
        401 | 403 | 407 => firm(PermissionDenied, "http_status"),
        404 | 410 => firm(NotFound, "http_status"),
        408 | 504 | 524 => firm(Timeout, "http_status"),
        429 => firm(RateLimited, "http_status"),
        451 => firm(PolicyViolation, "http_status"),
        502 | 503 | 520..=523 | 529 => firm(Unavailable, "http_status"),
        402 | 409 | 412 | 423 | 428 => loose(BusinessRule, "http_status"),
        400 | 405 | 406 | 411 | 413..=416 | 422 | 431 => loose(InvalidArguments, "http_status"),
        500 | 501 => loose(Internal, "http_status"),
        -32601 => loose(UnknownTool, "json_rpc_code"),
        -32700 | -32600 | -32602 => loose(InvalidArguments, "json_rpc_code"),
        -32603 => loose(Internal, "json_rpc_code"),
        -32001 => loose(Timeout, "json_rpc_code"),
        -32002 => loose(NotFound, "json_rpc_code"),
        _ => return None,
    })
}

fn sqlstate(code: &str) -> Option<Cause> {
    let class = match code.as_bytes() {
        b"42501" | b"25006" | [b'2', b'8', b'0' | b'P', b'0', _] => PermissionDenied,
        b"42P01" | b"42703" | b"42883" | b"42704" | b"42S02" | b"42S22" | b"3D000" | b"3F000" => NotFound,
        b"42P07" | b"42710" | b"42701" | b"42S01" | b"P0001" | b"2BP01" | [b'2', b'3', b'0' | b'5', _, _] => {
            BusinessRule
        }
        b"57014" | b"55P03" => Timeout,
        b"40001" | b"40P01" | b"53300" | [b'0', b'8', b'0' | b'S', b'0', _] | [b'5', b'7', b'P', _, _] => Unavailable,
        [b'4', b'2', b'0' | b'6' | b'7' | b'8' | b'P', _, _] | [b'2', b'2', b'0' | b'P', _, _] => InvalidArguments,
        _ => return None,
    };
    Some(Cause::loose(class, "sqlstate"))
}

fn errno(name: &str) -> Option<ErrorClass> {
    Some(match name {
        "ENOENT" => NotFound,
        "EACCES" | "EPERM" | "EROFS" => PermissionDenied,
        "EEXIST" | "ENOTEMPTY" => BusinessRule,
        "EISDIR" | "ENOTDIR" | "EINVAL" | "ENAMETOOLONG" => InvalidArguments,
        "ETIMEDOUT" | "ESOCKETTIMEDOUT" => Timeout,
        "ECONNREFUSED" | "ECONNRESET" | "ECONNABORTED" | "ENOTFOUND" | "EAI_AGAIN" | "EHOSTUNREACH" | "ENETUNREACH"
        | "EPIPE" | "EBUSY" | "EAGAIN" => Unavailable,
        "ENOSPC" | "ENOMEM" | "EMFILE" | "EIO" | "ENXIO" => Internal,
        _ => return None,
    })
}

/// The gRPC statuses that their words alone do not explain.
fn grpc(name: &str) -> Option<ErrorClass> {
    Some(match name {
        "UNAVAILABLE" => Unavailable,
        "UNAUTHENTICATED" => PermissionDenied,
        "ABORTED" => BusinessRule,
        "INTERNAL" | "DATA_LOSS" => Internal,
        _ => return None,
    })
}

/// The types of standard libraries, then any name by its words: `OrderNotFoundError`, `rate_limited`.
fn named(name: &str) -> Option<Cause> {
    let rule = if is_code(name) { "error_code" } else { "exception_type" };
    let firm = |class| Some(Cause::firm(class, rule));
    let loose = |class| Some(Cause::loose(class, rule));
    match name {
        "Error" | "Exception" | "ValueError" | "RuntimeError" | "ToolError" | "ToolException" | "tool_error"
        | "TOOL_ERROR" | "error" | "_OTHER" | "unknown" => None,
        // An agent's own budget, and no service's.
        "UsageLimitExceeded" => None,
        "TypeError"
        | "AttributeError"
        | "NameError"
        | "KeyError"
        | "IndexError"
        | "ZeroDivisionError"
        | "AssertionError"
        | "UnboundLocalError"
        | "RecursionError"
        | "MemoryError"
        | "ImportError"
        | "ReferenceError"
        | "NullPointerException"
        | "NullReferenceException"
        | "ClassCastException"
        | "NotImplementedError"
        | "UnicodeDecodeError"
        | "OverflowError"
        | "ModuleNotFoundError" => firm(Internal),
        "ValidationError" | "ZodError" | "JSONDecodeError" => firm(InvalidArguments),
        "SyntaxError"
        | "IndentationError"
        | "IllegalArgumentException"
        | "ArgumentException"
        | "IsADirectoryError"
        | "NotADirectoryError"
        | "bad_request"
        | "BadRequestError"
        | "validation_error"
        | "invalid_request"
        | "invalid_request_error" => loose(InvalidArguments),
        "LookupError" => loose(NotFound),
        "PermissionError" | "SecurityException" => firm(PermissionDenied),
        "FileExistsError" | "IntegrityError" | "IllegalStateException" | "InvalidOperationException" => {
            loose(BusinessRule)
        }
        "ConnectError" | "BrokenPipeError" | "SocketException" | "UnknownHostException" | "gaierror" => {
            firm(Unavailable)
        }
        _ => {
            // In a type's name, a loose word such as "exceeded" says too little.
            let says_enough =
                |cause: &Cause| cause.firm || is_code(name) || matches!(cause.class, InvalidArguments | Internal);
            let cause = wording::cause_in(&spell_out(name)).filter(says_enough)?;
            Some(Cause { rule, firm: cause.firm && cause.class.names_a_cause(), ..cause })
        }
    }
}
