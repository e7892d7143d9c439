//! One response of a model, from however many spans and log records describe it.

use callgauge_model::{BodyState, Evidence, ModelTurn, Reply, Request, Role, Source, Toolset};

use super::Response;
use super::tree::{Node, Tree};

pub struct Turn<'a> {
    pub response: Response<'a>,
    /// The place of its record in the tree.
    pub node: usize,
    pub requests: Vec<&'a Request>,
}

/// The replies that one input of a model held.
pub struct Input<'a> {
    pub node: usize,
    pub replies: Vec<&'a Reply>,
}

/// In the order that they start.
pub fn gather<'a>(tree: &Tree<'a>) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn<'a>> = Vec::new();
    // The first and the last turn within each node.
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; tree.nodes.len()];
    for (at, node) in tree.nodes.iter().enumerate().filter(|(_, node)| is_response(node)) {
        match turns.last_mut().filter(|last| is_twin(tree, last, node)) {
            Some(last) => last.absorb(node.record, node.offered),
            None => turns.push(Turn::new(at, node)),
        }
        let place = turns.len() - 1;
        for around in [Some(at), node.step].into_iter().flatten().chain(models_around(tree, at)) {
            spans[around].get_or_insert((place, place)).1 = place;
        }
    }
    // Spans before log records, so that requests keep the order of the model's own output.
    for source in [Source::Span, Source::Log] {
        for (at, node) in tree.nodes.iter().enumerate().filter(|(_, node)| node.record.source == source) {
            let facts = &node.record.facts;
            if !(facts.role == Role::Model || (facts.role == Role::Step && !facts.requests.is_empty())) {
                continue;
            }
            let holder = if source == Source::Log { node.model } else { Some(at).filter(|_| !is_response(node)) };
            match holder.and_then(|holder| spans[holder]) {
                Some((first, last)) if first == last => turns[last].absorb(node.record, node.offered),
                Some((first, last)) => {
                    let is_new =
                        |request: &&Request| !turns[first..=last].iter().any(|turn| turn.twin_of(request, 0).is_some());
                    let new: Vec<_> = facts.requests.iter().filter(is_new).collect();
                    turns[last].requests.extend(new);
                }
                None => {}
            }
        }
    }
    turns.iter_mut().for_each(|turn| turn.response.made_calls = !turn.requests.is_empty());
    turns
}

fn models_around<'t>(tree: &'t Tree, at: usize) -> impl Iterator<Item = usize> + 't {
    std::iter::successors(tree.nodes[at].model, |&model| tree.nodes[model].model).take(8)
}

fn is_response(node: &Node) -> bool {
    let Node { record, model, holds, wraps_model, .. } = *node;
    match (record.facts.role, record.source) {
        (Role::Model, Source::Span) => !wraps_model,
        // A record that repeats one message of the history is no response.
        (Role::Model, _) => {
            let is_history = |turn: &ModelTurn| turn.input != BodyState::Absent && turn.output == BodyState::Absent;
            model.is_none() && !record.facts.model.as_deref().is_some_and(is_history)
        }
        (Role::Step, _) => holds.responses == 0 && !record.facts.requests.is_empty(),
        _ => false,
    }
}

/// Whether a second instrumentation recorded the same response beside the first.
fn is_twin(tree: &Tree, turn: &Turn, node: &Node) -> bool {
    let (known, facts) = (turn.response.record, &node.record.facts);
    let response_id = facts.model.as_ref().and_then(|model| model.response_id);
    let call_id = |request: &Request| request.call_id;
    let first_call = facts.requests.first().and_then(call_id);
    // A coding agent reports a response as a span and as a log record, and neither has an id.
    let is_logged_too = known.source != node.record.source
        && known.facts.dialect == facts.dialect
        && facts.requests.is_empty()
        && turn.requests.is_empty();
    node.record.start < known.end
        && node.owner == tree.nodes[turn.node].owner
        && (known.origin.scope != node.record.origin.scope
            || known.facts.dialect != facts.dialect
            || known.source != node.record.source)
        && (is_logged_too
            || (response_id.is_some() && response_id == turn.response.facts.response_id)
            || (first_call.is_some() && first_call == turn.requests.first().copied().and_then(call_id)))
}

impl<'a> Turn<'a> {
    fn new(at: usize, node: &Node<'a>) -> Self {
        let facts = node.record.facts.model.as_deref();
        let response = Response {
            record: node.record,
            scope: node.owner.map_or(0, |owner| owner + 1),
            facts: facts.cloned().unwrap_or_default(),
            model: facts.and_then(|facts| facts.model.as_deref()),
            offered: node.offered,
            made_calls: false,
        };
        Self { response, node: at, requests: node.record.facts.requests.iter().collect() }
    }

    /// Adds what another record says of this response.
    fn absorb(&mut self, record: &'a Evidence, offered: Option<&'a Toolset>) {
        let schemas =
            |toolset: Option<&Toolset>| toolset.map(|set| set.tools.iter().filter(|tool| tool.1.is_some()).count());
        if record.facts.offered.is_some() && schemas(offered) >= schemas(self.response.offered) {
            self.response.offered = offered;
        }
        if let Some(other) = record.facts.model.as_deref().filter(|_| record.facts.role == Role::Model) {
            self.response.model = self.response.model.or(other.model.as_deref());
            fill(&mut self.response.facts, other);
        }
        for (place, request) in record.facts.requests.iter().enumerate() {
            match self.twin_of(request, place) {
                Some(twin) if detail(request) > detail(self.requests[twin]) => self.requests[twin] = request,
                Some(_) => {}
                None => self.requests.push(request),
            }
        }
    }

    /// Where this turn has the request already. It is likeliest at the same `place`.
    fn twin_of(&self, request: &Request, place: usize) -> Option<usize> {
        let is_twin = |known: &Request| match (known.call_id, request.call_id) {
            (Some(known), Some(id)) => known == id,
            _ => known.tool == request.tool || known.tool.is_none() || request.tool.is_none(),
        };
        [place]
            .into_iter()
            .chain(0..self.requests.len())
            .find(|&at| self.requests.get(at).is_some_and(|known| is_twin(known)))
    }
}

/// How much a copy of a request tells. A malformed one is the original that another layer tidied up.
fn detail(request: &Request) -> (bool, bool, bool, bool) {
    let arguments = &request.arguments;
    (
        request.tool.is_some(),
        arguments.state == BodyState::Unparsable,
        arguments.state == BodyState::Present,
        !arguments.checks.is_empty(),
    )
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

/// In time order. A log record takes its span's place, and those of one span make one input.
pub fn inputs<'a>(tree: &Tree<'a>) -> Vec<Input<'a>> {
    let mut inputs: Vec<Input<'a>> = Vec::new();
    let mut of_span = foldhash::HashMap::default();
    for (at, node) in tree.nodes.iter().enumerate().filter(|(_, node)| !node.record.facts.replies.is_empty()) {
        let span = node.model.filter(|_| node.record.source == Source::Log);
        let place = span.map_or(inputs.len(), |span| *of_span.entry(span).or_insert(inputs.len()));
        if place == inputs.len() {
            inputs.push(Input { node: span.unwrap_or(at), replies: Vec::new() });
        }
        inputs[place].replies.extend(&node.record.facts.replies);
    }
    inputs.sort_by_key(|input| input.node);
    inputs
}
