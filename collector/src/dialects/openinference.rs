//! OpenInference, the conventions of Arize Phoenix. Lists are flattened into numbered keys.

use bumpalo::Bump;
use callgauge_model::{Role, spellings};

use super::dialect::Dialect;
use super::fields::{Field, Fields, unflatten};
use super::langchain;
use crate::observation::Evaluation;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "openinference",
    keys: &[
        ("openinference.span.kind", Field::Marker),
        ("llm.input_messages.", Field::InputMessages),
        ("llm.output_messages.", Field::OutputMessages),
        ("llm.tools.", Field::Offered),
        ("llm.model_name", Field::Model),
        ("llm.finish_reason", Field::FinishReason),
        ("llm.token_count.prompt", Field::InputTokens),
        ("llm.token_count.completion", Field::OutputTokens),
        ("llm.cost.total", Field::Cost),
        ("llm.prompt_template.version", Field::PromptVersion),
        ("llm.invocation_parameters", Field::Body),
        ("llm.prompts.", Field::Body),
        ("retrieval.documents.", Field::Body),
        ("embedding.embeddings.", Field::Body),
    ],
    claims: Some(|fields| kind(fields).is_some()),
    plain_keys: &[
        ("input.value", Field::Input),
        ("output.value", Field::Output),
        ("metadata", Field::Metadata),
        ("agent.name", Field::Agent),
        ("graph.node.id", Field::Node),
        ("tool.name", Field::Tool),
        ("tool.id", Field::CallId),
        ("tool_call.id", Field::CallId),
        ("tool.description", Field::Description),
        ("tool.json_schema", Field::Schema),
        ("tool.parameters", Field::Schema),
    ],
    read,
};

/// The span's OpenInference kind. It may be missing from a long chat, which overruns the SDK's limit on attributes.
fn kind<'a>(fields: &Fields<'a>) -> Option<&'a str> {
    fields.attribute("openinference.span.kind").text().or_else(|| {
        let is_message = |key: &str| key.starts_with("llm.output_messages.") || key.starts_with("llm.input_messages.");
        let is_listed = |field| matches!(fields[field], Value::List(_));
        let has_messages = is_listed(Field::InputMessages) || is_listed(Field::OutputMessages);
        (has_messages && fields.record.attributes.iter().any(|(key, _)| is_message(key))).then_some("LLM")
    })
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    read_evaluations(fields);
    match kind(fields)?.to_ascii_uppercase().as_str() {
        // The OpenAI Agents SDK's hand-off span has no tool's name, and its request shows the call.
        "TOOL" if fields[Field::Tool].is_absent() && fields.name().starts_with("handoff") => Some(Role::Other),
        "TOOL" => {
            fields.default_to(Field::Tool, Value::Text(spellings::without_method(fields.name())));
            langchain::unwrap_arguments(fields, Field::Input);
            Some(Role::Tool)
        }
        // LlamaIndex marks every method of a model's client as `LLM`, even the one that only builds the request.
        "LLM" if fields.name().contains("._prepare_") => Some(Role::Other),
        "LLM" => {
            if let Value::List(tools) = fields[Field::Offered] {
                let schemas = tools.iter().map(|tool| definition(tool.get("tool").or(*tool), fields.arena));
                fields[Field::Offered] = Value::List(fields.arena.alloc_slice_fill_iter(schemas));
            }
            Some(Role::Model)
        }
        "AGENT" => {
            langchain::read_metadata(fields);
            // CrewAI's span is named for the agent and then for its task, which is content.
            let node = fields.text(Field::Node).filter(|node| fields.name().starts_with(node));
            fields.default_to(Field::Agent, node.map_or(Value::Absent, Value::Text));
            fields.name_agent_after_span();
            Some(Role::Agent)
        }
        "CHAIN" => Some(Role::Step),
        _ => Some(Role::Other),
    }
}

/// Reads a tool's definition. Its `json_schema` is either the whole definition, or only the input schema of a tool that
/// is named beside it.
fn definition<'a>(tool: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let schema = tool.get("json_schema");
    let is_bare = tool.get("name").is_set() && !schema.parsed(arena).first_of(&["function", "name"]).is_set();
    if is_bare { tool } else { schema.or(tool) }
}

fn read_evaluations(fields: &mut Fields<'_>) {
    for (list, item) in [("evaluations.", "evaluation"), ("annotations.", "annotation")] {
        let within = |key: &'_ str| key.trim_start_matches("trace.").trim_start_matches("session.").starts_with(list);
        let found = fields.unread.drain_filter(|(key, _)| within(key));
        let mut entries: Vec<_> = found.filter_map(|(key, value)| Some((key.split_once(list)?.1, value))).collect();
        for evaluation in unflatten(&mut entries, fields.arena, 0).items().iter().map(|entry| entry.get(item)) {
            fields.observation.evaluations.extend(evaluation.get("name").text().map(|name| Evaluation {
                name,
                score: evaluation.get("score").number(),
                label: evaluation.get("label").text(),
                response_id: None,
                source: evaluation.get("annotator_kind").text(),
            }));
        }
    }
}
