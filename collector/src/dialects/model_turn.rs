//! From the fields of a model's record to its turn, its requests and the replies that it read.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use callgauge_model::{BodyState, Source};

use super::fields::{Field, Fields, as_name};
use super::messages::{Histories, Input, Output};
use super::plumbing::is_plumbing;
use super::shell;
use crate::observation::{ModelTurn, Request};
use crate::value::Value;

/// The signs of a tool that the provider ran. Instrumentations leave its results out when they list the messages.
static PROVIDERS_TOOL: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let signs = [
        "_tool_use\"",
        "\"mcp_call\"",
        "_search_call\"",
        "_interpreter_call\"",
        "_generation_call\"",
        "\"code_execution_result\"",
        "\"codeExecutionResult\"",
    ];
    AhoCorasick::new(signs).expect("a few short patterns")
});

/// What a record says of a model's turn outside its messages.
pub fn facts<'a>(fields: &Fields<'a>) -> ModelTurn<'a> {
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

pub fn read<'a>(fields: &mut Fields<'a>, histories: &mut Histories<'a>) {
    let mut turn = facts(fields);
    let mut output = fullest_output(fields);
    let is_malformed = |reason: &str| reason.eq_ignore_ascii_case("malformed_function_call");
    if output.requests.is_empty() && turn.finish_reason.into_iter().chain(output.finish_reason).any(is_malformed) {
        output.requests.push(Request { malformed: true, ..Request::default() });
    }
    let requested = output.requests.len();
    output.requests.retain(|request| !is_plumbing(request.tool));
    (turn.output, turn.finish_reason) = (output.state, turn.finish_reason.or(output.finish_reason));
    turn.answered =
        (output.state == BodyState::Present).then_some(output.has_text || output.requests.len() < requested);

    let (mut input, is_whole) = fullest_input(fields, histories);
    (turn.input, turn.system_prompt) = (input.state, turn.system_prompt.or(input.system_prompt));
    if is_whole && fields[Field::PartialInput].is_absent() && input.has_messages() && !output.requests.is_empty() {
        fields.observation.context = Some(input.context(turn.system_prompt, fields.arena));
    }
    if fields.record.source == Source::Span && fields.record.parent_span_id.is_empty() {
        fields.observation.first_call_id = input.first_call_id(fields.arena);
    }
    input.replies.retain(|reply| !is_plumbing(reply.tool));
    histories.drop_repeated_arguments(fields.record.trace_id, &mut input.replies, &output.requests);
    for reply in &mut input.replies {
        reply.result = (fields.unwrap_result)(reply.result, fields.arena);
        if !reply.flagged && reply.tool.is_some_and(|tool| fields[Field::ShellTool] == Value::Text(tool)) {
            reply.result = shell::result(0, reply.result, fields.arena);
        }
    }
    if fields.record.dropped > 0 && input.tools.is_set() {
        fields[Field::Offered] = input.tools;
    }
    fields.default_to(Field::Offered, input.tools);
    fields.observation.requests = output.requests;
    input.replies.splice(..0, fields.observation.replies.drain(..));
    fields.observation.replies = input.replies;
    fields.observation.unreadable |= [turn.input, turn.output].contains(&BodyState::Unparsable);
    fields.observation.model = Some(turn);
}

/// Reads an agent's span whose output holds its whole loop. Only the requests that it also answers are taken.
pub fn read_loop(fields: &mut Fields<'_>) {
    let body = fields[Field::OutputMessages];
    if body.is_set() && body.text().is_none_or(|text| text.contains("tool_call_response")) {
        let requests = Output::read(body, fields.arena).requests.into_iter();
        fields.observation.requests.extend(requests.filter(|it| it.reply.is_some() && !is_plumbing(it.tool)));
    }
}

/// A record may hold both a list of messages and the provider's raw response. The raw one is read where it can add.
fn fullest_output<'a>(fields: &mut Fields<'a>) -> Output<'a> {
    let (listed, raw) = (fields[Field::OutputMessages], fields[Field::Output]);
    let mut output = Output::read(listed.or(raw), fields.arena);
    let has_providers_tool = || raw.text().is_some_and(|text| PROVIDERS_TOOL.is_match(text));
    if listed.is_set() && raw.is_set() && (fields.record.dropped > 0 || output.has_gaps() || has_providers_tool()) {
        output.fill_from(Output::read(raw, fields.arena));
    }
    if !fields.observation.requests.is_empty() {
        let requests = std::mem::take(&mut fields.observation.requests);
        output.fill_from(Output { requests, ..Output::default() });
    }
    output
}

/// Gives the fullest copy of the input, and whether it is whole. Past the SDK's limit on attributes, only the raw
/// request is whole.
fn fullest_input<'a>(fields: &Fields<'a>, histories: &mut Histories<'a>) -> (Input<'a>, bool) {
    let (listed, raw) = (fields[Field::InputMessages], fields[Field::Input]);
    let (trace_id, arena) = (fields.record.trace_id, fields.arena);
    let mut read = |body: Value<'a>| Input::read(body, histories.split(trace_id, body, arena), arena);
    let input = read(listed.or(raw));
    let is_whole = fields.record.dropped == 0;
    if (!is_whole || input.state == BodyState::Cut)
        && raw.is_set()
        && let Some(raw) = Some(read(raw)).filter(Input::has_messages)
    {
        return (raw, true);
    }
    (input, is_whole)
}
