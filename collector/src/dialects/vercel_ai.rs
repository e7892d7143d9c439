//! The Vercel AI SDK's `ai.*` spans, up to version 6. Later versions follow the GenAI conventions.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};

pub const DIALECT: Dialect = Dialect {
    name: "vercel-ai",
    keys: &[
        ("ai.operationId", Field::Marker),
        ("ai.telemetry.functionId", Field::Agent),
        ("ai.telemetry.metadata.sessionId", Field::Conversation),
        ("ai.telemetry.metadata.userId", Field::User),
        ("ai.telemetry.metadata.callgauge.run.id", Field::RunId),
        ("ai.telemetry.metadata.callgauge.task.id", Field::TaskId),
        ("ai.toolCall.name", Field::Tool),
        ("ai.toolCall.id", Field::CallId),
        ("ai.toolCall.args", Field::Arguments),
        ("ai.toolCall.input", Field::Arguments),
        ("ai.toolCall.result", Field::Result),
        ("ai.toolCall.output", Field::Result),
        ("ai.model.id", Field::Model),
        ("ai.prompt.messages", Field::InputMessages),
        ("ai.prompt.tools", Field::Offered),
        ("ai.prompt.toolChoice", Field::ToolChoice),
        ("ai.response.finishReason", Field::FinishReason),
        ("ai.response.id", Field::ResponseId),
        ("ai.usage.inputTokens", Field::InputTokens),
        ("ai.usage.promptTokens", Field::InputTokens),
        ("ai.usage.outputTokens", Field::OutputTokens),
        ("ai.usage.completionTokens", Field::OutputTokens),
        ("ai.prompt", Field::Body),
        ("ai.response.", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    match fields.attribute("ai.operationId").text().unwrap_or(fields.name()) {
        "ai.toolCall" => Some(Role::Tool),
        "ai.generateText" | "ai.streamText" | "ai.generateObject" | "ai.streamObject" => Some(Role::Agent),
        operation if operation.ends_with(".doGenerate") || operation.ends_with(".doStream") => {
            let (calls, text) = (fields.attribute("ai.response.toolCalls"), fields.attribute("ai.response.text"));
            if calls.or(text).is_set() {
                fields[Field::OutputMessages] = fields.map(&[("toolCalls", calls), ("text", text)]);
            }
            Some(Role::Model)
        }
        _ => None,
    }
}
