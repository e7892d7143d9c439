//! Turns a record's fields into an observation, the same way for every dialect.

use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::{Role, Status};

use super::fields::{Field, Fields};
use super::messages::Histories;
use super::plumbing::{self, BadCall};
use super::{model_turn, shell};
use crate::observation::{ErrorSignals, Execution};
use crate::value::Value;

/// Completes the observation that `fields` hold.
pub fn observe<'a>(fields: &mut Fields<'a>, histories: &mut Histories<'a>) {
    let role = fields.role.unwrap_or_default();
    fields.observation.role = role;
    match role {
        Role::Tool => read_execution(fields),
        Role::Model => model_turn::read(fields, histories),
        Role::Agent => model_turn::read_loop(fields),
        _ => {}
    }
    if fields.observation.model.is_none() && fields[Field::InputTokens].is_set() {
        fields.observation.model = Some(model_turn::facts(fields));
    }
    let (session, fault) = (fields.text(Field::Session), fields.text(Field::FaultKind));
    let (success, injected) = (fields[Field::RunSuccess], fields[Field::FaultInjected]);
    fields.observation.run_id = fields.text(Field::RunId);
    fields.observation.session = session;
    fields.observation.conversation = fields.text(Field::Conversation).or(session.filter(|_| is_agents(role)));
    fields.observation.task_id = fields.text(Field::TaskId);
    fields.observation.agent = fields.text(Field::Agent);
    fields.observation.agent_id = fields.text(Field::AgentId);
    fields.observation.node = fields.text(Field::Node);
    fields.observation.user = fields.text(Field::User);
    fields.observation.success = success.flag().or(success.number().map(|score| score >= 1.0));
    fields.observation.fault_injected = fault.is_some() || (injected.is_set() && injected.flag() != Some(false));
    fields.observation.fault_kind = fault.and_then(|kind| kind.parse().ok());
    fields.observation.fault_tool_ran = fields[Field::FaultToolRan].flag() == Some(true);
    fields.observation.duration_ms = fields[Field::DurationMs].number();
    fields.observation.error = error_signals(fields);
    fields.observation.offered = fields[Field::Offered];
    let unread = std::mem::replace(&mut fields.unread, ArenaVec::new_in(fields.arena));
    fields.observation.attributes = unread.into_bump_slice();
}

fn is_agents(role: Role) -> bool {
    matches!(role, Role::Agent | Role::Model | Role::Step)
}

fn error_signals<'a>(fields: &Fields<'a>) -> ErrorSignals<'a> {
    let event = fields.record.events.iter().rfind(|event| event.name == "exception");
    let exception =
        |key, field| event.and_then(|event| Value::Map(event.attributes).get(key).text()).or(fields.text(field));
    let status_message = Some(fields.record.status_message).filter(|message| !message.is_empty());
    let flagged = fields.record.status == Status::Error || fields[Field::Succeeded].flag() == Some(false);
    let message = fields.text(Field::ErrorMessage);
    ErrorSignals {
        flagged: flagged || fields.observation.error.flagged || message.is_some(),
        error_type: fields.text(Field::ErrorType),
        code: fields.text(Field::ErrorCode),
        exception_type: exception("exception.type", Field::ExceptionType),
        exception_message: exception("exception.message", Field::ExceptionMessage),
        stacktrace: exception("exception.stacktrace", Field::Stacktrace),
        message: message.or(status_message),
    }
}

fn read_execution(fields: &mut Fields<'_>) {
    // A placeholder such as `<not specified>` is no id, or parallel calls would be merged into one.
    let call_id = fields.text(Field::CallId).filter(|id| !id.starts_with('<'));
    let tool = fields.text(Field::Tool);
    if plumbing::is_plumbing(tool) {
        fields.observation.role = Role::Other;
        return;
    } else if fields.decision_only {
        return;
    }
    fields.observation.unreadable |= tool.or(call_id).is_none() && !fields.named_by_parent;
    let arguments = plumbing::unwrap_raw(fields[Field::Arguments].or(fields[Field::Input]), fields.arena);
    let result = (fields.unwrap_result)(fields[Field::Result].or(fields[Field::Output]), fields.arena);
    fields.observation.execution = Some(match BadCall::behind(tool, arguments, fields.arena) {
        Some(bad) => {
            fields[Field::ErrorMessage] = Value::Text(bad.error);
            Execution { call_id, tool: Some(bad.tool), ..Execution::default() }
        }
        None => Execution {
            call_id,
            tool,
            arguments,
            arguments_lossy: fields.arguments_lossy,
            result,
            result_bytes: fields[Field::ResultBytes].number().map(|bytes| bytes as u32),
            succeeded: shell::succeeded(result) || fields[Field::Outcome] == Value::Text("ok"),
            unfinished: fields[Field::Outcome] == Value::Text("unknown"),
            nested: fields.nested,
            server: fields.text(Field::Server),
            server_version: fields.text(Field::ServerVersion),
            description: fields.text(Field::Description),
            schema: fields[Field::Schema],
        },
    });
}
