//! From fields to an observation, the same way for every dialect.

use callgauge_model::{BodyState, Role, Status};

use super::fields::{Field, Fields, as_name};
use super::messages::{self, Histories};
use crate::observation::{ErrorSignals, Execution, ModelTurn, Observation, Request};
use crate::value::Value;

pub fn observation<'a>(mut fields: Fields<'a>, histories: &mut Histories<'a>) -> Observation<'a> {
    let role = fields.role.unwrap_or_default();
    fields.observation.role = role;
    match role {
        Role::Tool => read_execution(&mut fields),
        Role::Model => read_model_turn(&mut fields, histories),
        _ => {}
    }
    if fields.observation.model.is_none() && fields[Field::InputTokens].is_set() {
        fields.observation.model = Some(model_facts(&fields));
    }
    Observation {
        run_id: fields.text(Field::RunId),
        session: fields.text(Field::Session),
        conversation: fields.text(Field::Conversation).or(fields.text(Field::Session).filter(|_| is_agents(role))),
        task_id: fields.text(Field::TaskId),
        agent: fields.text(Field::Agent),
        node: fields.text(Field::Node),
        user: fields.text(Field::User),
        success: fields[Field::RunSuccess].flag().or(fields[Field::RunSuccess].number().map(|score| score >= 1.0)),
        fault_injected: fields[Field::FaultInjected].is_set() && fields[Field::FaultInjected].flag() != Some(false),
        duration_ms: fields[Field::DurationMs].number(),
        error: error_signals(&fields),
        offered: fields[Field::Offered],
        ..fields.observation
    }
}

fn is_agents(role: Role) -> bool {
    matches!(role, Role::Agent | Role::Model | Role::Step)
}

/// Tools that are a framework's way to end a run or to join results, and no attempt to do anything.
fn is_plumbing(tool: Option<&str>) -> bool {
    tool.is_some_and(|tool| {
        matches!(tool, "final_answer" | "final_result" | "set_model_response" | "(merged tools)" | "(merged)")
            || tool.starts_with("final_result_")
    })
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
    // Parallel calls must not become one through a stand-in such as `<not specified>`.
    let call_id = fields.text(Field::CallId).filter(|id| !id.starts_with('<'));
    let tool = fields.text(Field::Tool);
    if is_plumbing(tool) {
        fields.observation.role = Role::Other;
    } else if !fields.decision_only {
        fields.observation.unreadable |= tool.or(call_id).is_none() && !fields.named_by_parent;
        fields.observation.execution = Some(Execution {
            call_id,
            tool,
            arguments: fields[Field::Arguments].or(fields[Field::Input]),
            arguments_lossy: fields.arguments_lossy,
            result: fields[Field::Result].or(fields[Field::Output]),
            server: fields.text(Field::Server),
            server_version: fields.text(Field::ServerVersion),
            description: fields.text(Field::Description),
            schema: fields[Field::Schema],
        });
    }
}

fn model_facts<'a>(fields: &Fields<'a>) -> ModelTurn<'a> {
    let tokens = |field| fields[field].number().map(|count| count as u64);
    let reasons = fields.json(Field::FinishReason);
    let choice = fields.json(Field::ToolChoice);
    ModelTurn {
        model: fields.text(Field::Model),
        system_prompt: fields[Field::SystemPrompt],
        prompt_name: fields.text(Field::PromptName),
        prompt_version: fields.text(Field::PromptVersion),
        tool_choice: choice.get("type").or(choice).text(),
        finish_reason: as_name(reasons.items().first().copied().unwrap_or(reasons), fields.arena),
        input_tokens: tokens(Field::InputTokens),
        output_tokens: tokens(Field::OutputTokens),
        cost: fields[Field::Cost].number(),
        response_id: fields.text(Field::ResponseId),
        ..ModelTurn::default()
    }
}

fn read_model_turn<'a>(fields: &mut Fields<'a>, histories: &mut Histories<'a>) {
    let mut turn = model_facts(fields);
    let mut output = messages::read_output(fields[Field::OutputMessages].or(fields[Field::Output]), fields.arena);
    turn.output = output.state;
    turn.finish_reason = turn.finish_reason.or(output.finish_reason);
    let requested = output.requests.len();
    output.requests.retain(|request| !is_plumbing(request.tool));
    turn.answered =
        (output.state == BodyState::Present).then_some(output.has_text || output.requests.len() < requested);
    fields.observation.requests.append(&mut output.requests);
    let lost_call = turn.finish_reason.is_some_and(|reason| reason.eq_ignore_ascii_case("malformed_function_call"));
    if lost_call && fields.observation.requests.is_empty() {
        fields.observation.requests.push(Request { malformed: true, ..Request::default() });
    }

    let input = fields[Field::InputMessages].or(fields[Field::Input]);
    let wanted = messages::Wanted {
        context: !fields.observation.requests.is_empty() && fields.record.dropped == 0,
        past_arguments: output.state != BodyState::Present,
    };
    let mut input = messages::read_input(input, histories.split(fields.record.trace_id, input), wanted, fields.arena);
    turn.input = input.state;
    turn.system_prompt = turn.system_prompt.or(input.system_prompt);
    if let Some(context) = &mut input.context {
        context.prompts.push(turn.system_prompt);
    }
    input.replies.retain(|reply| !is_plumbing(reply.tool));
    fields.default_to(Field::Offered, input.tools);
    fields.observation.replies.append(&mut input.replies);
    fields.observation.context = input.context;
    fields.observation.unreadable |= [turn.input, turn.output].contains(&BodyState::Unparsable);
    fields.observation.model = Some(turn);
}
