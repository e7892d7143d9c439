//! The responses of a run's models and the inputs that led to them, each once, however many records describe it.

use callgauge_model::{Reply, Role, Source};
use foldhash::{HashMap, HashSet};

use super::copies::Originals;
use super::requests::Asked;
use super::tree::{Node, Tree};
use super::turn::{Turn, is_history};

/// The replies that one input of a model held.
pub struct Input<'a> {
    /// The place in the tree of the response that followed it.
    pub node: usize,
    pub replies: Vec<&'a Reply>,
}

/// The first and the last turn within each node of the tree.
type TurnsWithin = [Option<(usize, usize)>];

/// Gives the run's turns and inputs, both in time order. An agent that was replayed becomes one agent in the tree.
pub fn gather<'a>(tree: &mut Tree<'a>) -> (Vec<Turn<'a>>, Vec<Input<'a>>) {
    let mut turns: Vec<Turn<'a>> = Vec::new();
    let mut within = vec![None; tree.nodes.len()];
    let mut originals = Originals::default();
    let mut replayed_owners = HashMap::default();
    for (at, node) in tree.nodes.iter().enumerate().filter(|(_, node)| is_response(node)) {
        let place = originals.find(tree, &turns, node).unwrap_or(turns.len());
        match turns.get_mut(place) {
            Some(turn) => {
                turn.absorb(node);
                let first = &tree.nodes[turn.node];
                if first.record.end <= node.record.start && first.owner != node.owner {
                    let original = replayed_owners.get(&first.owner).copied().unwrap_or(first.owner);
                    replayed_owners.insert(node.owner, original);
                }
            }
            None => turns.push(Turn::new(at, node)),
        }
        originals.add(node.record, place);
        let models_around = std::iter::successors(node.model, |&model| tree.nodes[model].model).take(8);
        for around in [Some(at), node.step].into_iter().flatten().chain(models_around) {
            let (first, last) = within[around].unwrap_or((place, place));
            within[around] = Some((place.min(first), place.max(last)));
        }
    }
    for node in &mut tree.nodes {
        node.owner = replayed_owners.get(&node.owner).copied().unwrap_or(node.owner);
    }
    add_descriptions(tree, &mut turns, &within);
    for turn in &mut turns {
        if turn.requests.extract_if(.., |request| tree.ends_the_run(request.tool)).count() > 0 {
            turn.response.facts.answered = Some(true);
        }
        turn.response.made_calls = !turn.requests.is_empty();
        turn.response.scope = tree.nodes[turn.node].scope();
    }
    let inputs = inputs(tree, &turns, &within);
    (turns, inputs)
}

fn is_response(node: &Node) -> bool {
    let Node { record, model, holds, wraps_model, .. } = *node;
    match (record.facts.role, record.source) {
        (Role::Model, Source::Span) => !wraps_model,
        (Role::Model, _) => model.is_none() && !record.facts.model.as_deref().is_some_and(is_history),
        (Role::Step | Role::Agent, _) => holds.responses == 0 && !record.facts.requests.is_empty(),
        _ => false,
    }
}

/// Adds what the steps and model spans around a response, and the log records inside it, say of it.
fn add_descriptions<'a>(tree: &Tree<'a>, turns: &mut [Turn<'a>], within: &TurnsWithin) {
    // Each request is known by its id, and by its tool together with whether it has an id.
    let mut known: Option<(HashSet<_>, HashSet<_>)> = None;
    // Spans come before log records, so that requests keep the order of the model's own output.
    for source in [Source::Span, Source::Log] {
        for (at, node) in tree.nodes.iter().enumerate().filter(|(_, node)| node.record.source == source) {
            let facts = &node.record.facts;
            if !(facts.role == Role::Model || (facts.role == Role::Step && !facts.requests.is_empty())) {
                continue;
            }
            let holder = if source == Source::Log { node.model } else { Some(at).filter(|_| !is_response(node)) };
            match holder.and_then(|holder| within[holder]) {
                Some((first, last)) if first == last => turns[last].absorb(node),
                Some((_, last)) => {
                    let (ids, tools) = known.get_or_insert_with(|| {
                        let requests = turns.iter().flat_map(|turn| &turn.requests);
                        requests.map(|asked| (asked.call_id, (asked.tool, asked.call_id.is_some()))).unzip()
                    });
                    let is_new = |asked: &Asked<'a>| {
                        !tools.contains(&(asked.tool, false))
                            && match asked.call_id {
                                Some(_) => ids.insert(asked.call_id),
                                None => !tools.contains(&(asked.tool, true)),
                            }
                    };
                    turns[last].requests.extend(facts.requests.iter().map(Asked::new).filter(is_new));
                }
                None => {}
            }
        }
    }
}

/// Collects the inputs of the run's models. The log records of one span make one input, and a copy's input takes the
/// place of its original's.
fn inputs<'a>(tree: &Tree<'a>, turns: &[Turn], within: &TurnsWithin) -> Vec<Input<'a>> {
    let mut inputs: Vec<Input<'a>> = Vec::new();
    let mut of_span = HashMap::default();
    for (at, node) in tree.nodes.iter().enumerate().filter(|(_, node)| !node.record.facts.replies.is_empty()) {
        let is_log = node.record.source == Source::Log;
        let span = node.model.filter(|_| is_log);
        let place = span.map_or(inputs.len(), |span| *of_span.entry(span).or_insert(inputs.len()));
        if place == inputs.len() {
            let holder = span.unwrap_or(at);
            // A request that is logged outside any span belongs to the response that is under way.
            let under_way = || {
                let latest = turns[..turns.partition_point(|turn| turn.node < at)].last()?;
                let is_its_own = is_log && tree.nodes[latest.node].owner == node.owner;
                (is_its_own && node.record.start < latest.response.record.end).then_some(latest.node)
            };
            let response = within[holder].map(|(first, _)| turns[first].node).or_else(under_way);
            inputs.push(Input { node: response.map_or(holder, |node| node.min(holder)), replies: Vec::new() });
        }
        let replies = node.record.facts.replies.iter();
        inputs[place].replies.extend(replies.filter(|reply| !tree.ends_the_run(reply.tool.as_deref())));
    }
    inputs.sort_by_key(|input| input.node);
    inputs
}
