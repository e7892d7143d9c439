//! What a tool is for, as far as the words of its name and its parameters tell.

use callgauge_model::words::{is_one_of, split};

const INTERPRETERS: &[&str] =
    &["shell", "bash", "zsh", "powershell", "terminal", "python", "ipython", "repl", "interpreter", "sql"];
const RUNNING: &[&str] = &["run", "exec", "execute", "eval", "evaluate"];
const CODE: &[&str] = &["command", "cmd", "code", "script", "query", "cell", "javascript", "js", "typescript"];
/// `code` and `query` are missing because they are as often a coupon's code and a search's words.
const CODE_PARAMETERS: &[&str] = &["command", "cmd", "script", "sql", "python", "javascript", "typescript"];

fn has_word(tool: &str, words: &[&str]) -> bool {
    split(tool).any(|word| is_one_of(word, words))
}

/// Whether the tool runs commands or code that the model writes.
pub fn runs_code<'a>(tool: &str, parameters: impl IntoIterator<Item = &'a str>) -> bool {
    has_word(tool, INTERPRETERS)
        || has_word(tool, RUNNING) && has_word(tool, CODE)
        || parameters.into_iter().any(|parameter| holds_code(tool, parameter))
}

/// An editor's `command` only chooses among its actions.
pub fn holds_code(tool: &str, parameter: &str) -> bool {
    is_one_of(parameter, CODE_PARAMETERS) && !has_word(tool, &["edit", "editor", "memory"])
        || is_one_of(parameter, CODE) && has_word(tool, RUNNING)
}

/// Whether the model calls the tool to hand in its answer, or to hand the task on.
pub fn ends_the_run(tool: &str) -> bool {
    const ENDS: &[&str] = &[
        "finish",
        "finished",
        "final",
        "done",
        "submit",
        "answer",
        "complete",
        "completion",
        "terminate",
        "exit",
        "stop",
        "end",
        "respond",
        "handoff",
        "escalate",
        "human",
    ];
    has_word(tool, ENDS)
}

/// Whether the tool takes its time on purpose, as one does that waits for a person or for another agent.
pub fn waits(tool: &str) -> bool {
    let keeps_records = has_word(tool, &["get", "list", "search", "find", "create", "update", "delete"]);
    has_word(tool, &["wait", "sleep", "ask", "human", "approval", "subagent", "delegate"])
        || has_word(tool, &["agent", "task"]) && !keeps_records
}

/// Whether the tool exists to give out a token.
pub fn signs_in(tool: &str) -> bool {
    has_word(tool, &["login", "logon", "signin", "auth", "oauth", "authenticate", "authorize", "token"])
        || has_word(tool, &["log", "sign"]) && has_word(tool, &["in"])
}

/// Whether the tool fetches pages from the web.
pub fn reads_the_web<'a>(tool: &str, mut parameters: impl Iterator<Item = &'a str>) -> bool {
    has_word(tool, &["web", "browser", "scrape", "crawl"])
        || has_word(tool, &["fetch"]) && parameters.any(|name| name == "url")
}

/// Whether the tool makes something new, for which the model may choose an id or a name.
pub fn creates(tool: &str) -> bool {
    has_word(tool, &["create", "add", "new", "insert", "register", "write", "save", "put", "upsert", "upload"])
}

/// Whether the tool puts something into a given state, so that a second call changes nothing more.
pub fn sets_a_state(tool: &str) -> bool {
    const SETS: &[&str] = &[
        "update",
        "set",
        "write",
        "save",
        "put",
        "edit",
        "editor",
        "modify",
        "change",
        "replace",
        "upsert",
        "patch",
        "enable",
        "disable",
        "mark",
        "close",
        "rename",
        "move",
        "assign",
        "apply",
        "directory",
        "folder",
    ];
    has_word(tool, SETS)
}

/// Whether the tool takes back what another made.
pub fn undoes(tool: &str) -> bool {
    has_word(tool, &["delete", "remove", "drop", "undo", "revert", "rollback", "clear"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_hands_out_a_task_waits_and_one_that_lists_tasks_does_not() {
        assert_eq!(["Task", "run_agent", "get_task_list"].map(waits), [true, true, false]);
    }

    #[test]
    fn a_tool_runs_code_by_its_name_or_by_a_parameter() {
        for (tool, parameter, expected) in [
            ("Bash", "text", true),
            ("db.runQuery", "text", true),
            ("sandbox", "script", true),
            ("execute", "code", true),
            ("redeem_voucher", "code", false),
            ("search_code", "query", false),
            ("text_editor", "command", false),
            ("run_payroll", "month", false),
        ] {
            assert_eq!(runs_code(tool, [parameter]), expected, "{tool}");
        }
    }
}
