//! One response of a model, as far as its records have been put together.

use callgauge_model::{BodyState, ModelTurn, Role, Source, Toolset};

use super::model::Response;
use super::requests::{self, Asked};
use super::tree::Node;

pub struct Turn<'a> {
    pub response: Response<'a>,
    /// The place of its first record in the tree.
    pub node: usize,
    pub requests: Vec<Asked<'a>>,
    /// Whether both a span and a log record report the response.
    pub is_span_and_log: bool,
}

impl<'a> Turn<'a> {
    pub fn new(at: usize, node: &Node<'a>) -> Self {
        let facts = node.record.facts.model.as_deref();
        let response = Response {
            record: node.record,
            scope: 0,
            facts: facts.cloned().unwrap_or_default(),
            model: facts.and_then(|facts| facts.model.as_deref()),
            offered: node.offered,
            made_calls: false,
        };
        let requests = node.record.facts.requests.iter().map(Asked::new).collect();
        Self { response, node: at, requests, is_span_and_log: false }
    }

    /// Whether the telemetry says which calls the response made.
    pub fn shows_requests(&self) -> bool {
        let facts = &self.response.facts;
        // A response with neither text nor calls has lost something on the way.
        !self.requests.is_empty() || (facts.output == BodyState::Present && facts.answered != Some(false))
    }

    /// Adds what another record says of this response.
    pub fn absorb(&mut self, Node { record, offered, .. }: &Node<'a>) {
        let schemas =
            |toolset: Option<&Toolset>| toolset.map(|set| set.tools.iter().filter(|tool| tool.1.is_some()).count());
        if record.facts.offered.is_some() && schemas(*offered) >= schemas(self.response.offered) {
            self.response.offered = *offered;
        }
        if let Some(other) = record.facts.model.as_deref().filter(|_| record.facts.role == Role::Model) {
            self.response.model = self.response.model.or(other.model.as_deref());
            fill(&mut self.response.facts, other);
            let reports_response = record.source == Source::Span || !is_history(other);
            self.is_span_and_log |= reports_response && record.source != self.response.record.source;
        }
        requests::merge(&mut self.requests, &record.facts.requests);
    }
}

/// Whether a log record holds only a model's input, or one message of it.
pub fn is_history(turn: &ModelTurn) -> bool {
    turn.input != BodyState::Absent && turn.output == BodyState::Absent
}

fn fill(known: &mut ModelTurn, other: &ModelTurn) {
    macro_rules! fill {
        ($($field:ident),*) => {$(
            if known.$field.is_none() {
                known.$field = other.$field.to_owned();
            }
        )*};
    }
    fill!(model, prompt_hash, prompt_name, prompt_version, tool_choice, finish_reason, answered);
    fill!(input_tokens, output_tokens, cost, response_id);
    for (state, other) in [(&mut known.input, other.input), (&mut known.output, other.output)] {
        if *state == BodyState::Absent || other == BodyState::Present {
            *state = other;
        }
    }
}
