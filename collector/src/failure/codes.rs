//! The causes that exception types and error codes stand for.

use std::sync::LazyLock;

use callgauge_model::ErrorClass;

use super::rules::RuleSet;
use super::text::{LazyRegex, spell_out};
use super::wording::{self, Cause, Strength};

pub static RULES: LazyLock<RuleSet<Cause<String>>> = LazyLock::new(|| RuleSet::new(include_str!("rules/codes.toml")));

/// Codes and type names inside a message.
static IN_TEXT: LazyRegex = LazyRegex::any(&[
    r"(?:^|[\s.(\[:])(?-i:([A-Z]\w*(?:Error|Exception|[a-z]Timeout)))\b",
    r"\b(?:errors|exceptions)\.(?-i:([A-Z]\w+))",
    r"\b(?-i:(E[A-Z_]{3,12}|ERR_[A-Z_]+))\b",
    r"(-32\d\d\d)\b",
    r"\bsqlstate\W{0,3}([0-9A-Z]{5})\b|(?:\A|\berror )\d+ \(([0-9A-Z]{5})\)",
    r"(?:\bcode = |\bstatuscode\.)([a-z_]+)|\b\d\d? (?-i:([A-Z_]{7,})):",
    r"\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|code|\w*error|returned|responded with|response|status of)\W{1,4}([45]\d\d)\b",
    r"://\S+: ([45]\d\d) ",
    r"(?:\A|: |\(|>)([45]\d\d)(?:[:)]|\s*\z| -| (?-i:[A-Z]))",
]);

/// Types that are raised to hand over control, and not because something went wrong.
static PAUSE: LazyRegex = LazyRegex::any(&[
    r"\A(?:graph |node |human |agent |tool )?interrupt(?: exception| signal)?\z",
    r"\A(?:graph bubble up|parent command|call deferred|waiting for event|32042)\z",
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
    let is_code = |name: &&str| !name.bytes().all(|byte| byte.is_ascii_uppercase()) || RULES.first(name).is_some();
    IN_TEXT.groups(text).map(|[name, _]| name).filter(is_code)
}

/// Whether a name is a number or a constant, and not a type.
pub fn is_code(name: &str) -> bool {
    let name = unqualified(name);
    !(name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.contains(|letter: char| letter.is_ascii_lowercase()))
}

/// The cause of a known code or type, or else of any name by its words, such as `OrderNotFoundError`.
pub fn cause(name: &str) -> Option<Cause> {
    let name = unqualified(name.trim());
    let rule = if is_code(name) { "error_code" } else { "exception_type" };
    if let Some(known) = RULES.first(name).map(Cause::from) {
        return Some(known).filter(|known| known.class != ErrorClass::Other);
    }
    // In a type's name, a loose word such as "exceeded" says too little.
    let says_enough = |cause: &Cause| {
        cause.is_firm() || is_code(name) || matches!(cause.class, ErrorClass::InvalidArguments | ErrorClass::Internal)
    };
    let cause = wording::cause_in(&spell_out(name)).filter(says_enough)?;
    let strength = if cause.is_firm() && cause.class.names_a_cause() { Strength::Firm } else { Strength::Loose };
    Some(Cause { class: cause.class, rule, strength })
}

pub fn of_exit(code: &str) -> Option<Cause> {
    RULES.first(&format!("exit {code}")).map(Cause::from)
}
