//! OpenTelemetry's GenAI conventions, on spans and on the log event that carries a model span's content.

use callgauge_model::{Role, Source};

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use crate::observation::Evaluation;
use crate::value::Value;

const EVALUATION: &str = "gen_ai.evaluation.result";

pub const DIALECT: Dialect = Dialect {
    name: "genai",
    keys: &[
        ("gen_ai.operation.name", Field::Operation),
        ("gen_ai.conversation.id", Field::Conversation),
        ("gen_ai.agent.name", Field::Agent),
        ("gen_ai.workflow.name", Field::Agent),
        ("gen_ai.tool.name", Field::Tool),
        ("gen_ai.tool.call.id", Field::CallId),
        ("gen_ai.tool.call_id", Field::CallId),
        ("gen_ai.tool.call.arguments", Field::Arguments),
        ("gen_ai.tool.call.result", Field::Result),
        ("gen_ai.tool.args", Field::Arguments),
        ("gen_ai.tool.input", Field::Arguments),
        ("gen_ai.tool.output", Field::Result),
        ("gen_ai.tool.result", Field::Result),
        ("gen_ai.tool.description", Field::Description),
        ("gen_ai.tool.json_schema", Field::Schema),
        ("gen_ai.tool.definitions", Field::Offered),
        ("gen_ai.input.messages", Field::InputMessages),
        ("gen_ai.output.messages", Field::OutputMessages),
        ("gen_ai.prompt", Field::Input),
        ("gen_ai.completion", Field::Output),
        ("gen_ai.system_instructions", Field::SystemPrompt),
        ("gen_ai.prompt.name", Field::PromptName),
        ("gen_ai.prompt.version", Field::PromptVersion),
        ("gen_ai.request.model", Field::Model),
        ("gen_ai.response.model", Field::Model),
        ("gen_ai.request.tool_choice", Field::ToolChoice),
        ("gen_ai.response.id", Field::ResponseId),
        ("gen_ai.response.finish_reasons", Field::FinishReason),
        ("gen_ai.response.finish_reason", Field::FinishReason),
        ("gen_ai.usage.input_tokens", Field::InputTokens),
        ("gen_ai.usage.prompt_tokens", Field::InputTokens),
        ("gen_ai.usage.output_tokens", Field::OutputTokens),
        ("gen_ai.usage.completion_tokens", Field::OutputTokens),
        ("gen_ai.usage.cost", Field::Cost),
        ("gen_ai.retrieval.documents", Field::Body),
        ("gen_ai.evaluation.", Field::Body),
    ],
    // A span that gets its attributes when the tool returns has none if the tool raised.
    claims: Some(|fields| {
        fields.name().starts_with("execute_tool ") || fields.record.events.iter().any(|event| event.name == EVALUATION)
    }),
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let events = fields.record.events.iter().filter(|event| event.name == EVALUATION).map(|event| event.attributes);
    let own = (fields.name() == EVALUATION).then_some(fields.record.attributes);
    fields.observation.evaluations.extend(events.chain(own).map(Value::Map).filter_map(evaluation));
    if own.is_some() {
        return Some(Role::Other);
    }
    if fields.record.source == Source::Log {
        return (fields.name() == "gen_ai.client.inference.operation.details").then_some(Role::Model);
    }
    // OpenTelemetry's instrumentation of the OpenAI Agents SDK writes this name when it does not know the agent's.
    if fields[Field::Agent] == Value::Text("OpenAI Agent") {
        fields[Field::Agent] = Value::Absent;
    }
    let (verb, target) = fields.name().split_once(' ').unwrap_or((fields.name(), ""));
    let operation = fields.text(Field::Operation);
    let role = match operation.unwrap_or(verb) {
        "execute_tool" => Role::Tool,
        "chat" | "generate_content" | "text_completion" | "chat.completions" | "chat.streaming_completions" => {
            Role::Model
        }
        // Microsoft.Extensions.AI puts `orchestrate_tools` around its loop.
        "invoke_agent" | "invoke_workflow" | "orchestrate_tools" => Role::Agent,
        "agent_step" | "execute_task" | "plan" => Role::Step,
        // Home-made spans call the operation `tool`, `tool_use` or the like.
        _ if operation.is_some_and(|name| name.contains("tool")) && fields[Field::Tool].is_set() => Role::Tool,
        _ if operation.is_some() || fields.role.is_some() => return None,
        // Some instrumentations are older than `gen_ai.operation.name`.
        _ if fields[Field::Tool].is_set() => Role::Tool,
        _ if fields[Field::Model].is_set() && !verb.contains("mbedding") => Role::Model,
        _ => return None,
    };
    if verb == "execute_tool" {
        fields.default_to(Field::Tool, Value::Text(target));
    }
    Some(role)
}

fn evaluation(attributes: Value<'_>) -> Option<Evaluation<'_>> {
    Some(Evaluation {
        name: attributes.get("gen_ai.evaluation.name").text()?,
        score: attributes.get("gen_ai.evaluation.score.value").number(),
        label: attributes.get("gen_ai.evaluation.score.label").text(),
        response_id: attributes.get("gen_ai.response.id").text(),
        source: None,
    })
}
