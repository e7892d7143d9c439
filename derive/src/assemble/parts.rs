//! The evidence of one call: its request, its execution and its reply.

use callgauge_model::{Arguments, BodyState, Hash, Reply, Returned};

use super::executions::Executed;
use super::requests::Asked;

pub struct Parts<'a> {
    /// The node whose agent made the call.
    pub node: usize,
    /// The place of its response among the turns.
    pub turn: Option<usize>,
    /// A node and a round of its response. Calls that share this pair were asked for together, and it sorts them in
    /// time.
    pub batch: (usize, u32),
    pub call_id: Option<Hash>,
    pub tool: Option<&'a str>,
    pub request: Option<Asked<'a>>,
    pub executed: Option<Executed<'a>>,
    /// The reply in a later input of the model.
    pub reply: Option<&'a Reply>,
    /// The request was recorded glued to others, so its arguments are not this call's.
    pub was_glued: bool,
}

impl<'a> Parts<'a> {
    pub fn new(node: usize, turn: Option<usize>, call_id: Option<Hash>, tool: Option<&'a str>) -> Self {
        let batch = (node, 0);
        Self { node, turn, batch, call_id, tool, request: None, executed: None, reply: None, was_glued: false }
    }

    /// What the model was told, in its own output or in a later input.
    pub fn told(&self) -> Option<&'a Returned> {
        self.request.and_then(|request| request.reply).or(self.reply.map(|reply| &reply.result))
    }

    pub fn by_provider(&self) -> bool {
        self.request.is_some_and(|request| request.by_provider)
    }

    /// Whether another call made this one, and not the model.
    pub fn is_nested(&self) -> bool {
        self.request.is_none() && self.executed.as_ref().is_some_and(|executed| executed.inside.is_some())
    }

    /// The arguments in the model's own output.
    pub fn written(&self) -> Option<&'a Arguments> {
        self.request.filter(|_| !self.was_glued).map(|request| request.arguments)
    }

    /// Gives each copy of the arguments, starting with the nearest to what the model wrote.
    pub fn copies(&self) -> impl Iterator<Item = &'a Arguments> {
        let executed = self.executed.iter().flat_map(Executed::parts).map(|part| &part.arguments);
        self.written().into_iter().chain(executed).chain(self.reply.and_then(|reply| reply.arguments.as_deref()))
    }

    /// The first copy of the arguments, unless that lost something which a later copy has. `are_blamed` says that the
    /// call's error may be about its arguments, in which case they may have been as poor as they look.
    pub fn fullest_arguments(&self, are_blamed: bool) -> Option<&'a Arguments> {
        let first = self.copies().find(|copy| !matches!(copy.state, BodyState::Absent | BodyState::Withheld))?;
        let Some(whole) = self.copies().find(|copy| copy.is_whole()) else { return Some(first) };
        let lost_something = match first.state {
            BodyState::Cut => true,
            // Streaming may record only the first fragment of the arguments, which is empty.
            BodyState::Present => first.is_blank() && !(are_blamed && whole.checks.len() < first.checks.len()),
            // A framework that repairs malformed JSON changes little. A fragment or a doubled text differs more.
            _ => {
                let (shorter, longer) = (first.bytes.min(whole.bytes), first.bytes.max(whole.bytes));
                let is_valid = whole.checks.iter().all(|check| check.violations.is_empty());
                let holds_the_text = whole.parameters.iter().any(|parameter| Some(parameter.hash) == first.hash);
                first.bytes > 0 && longer / 3 > shorter / 2 && is_valid && !holds_the_text && !are_blamed
            }
        };
        Some(if lost_something { whole } else { first })
    }
}

/// The calls that have an id, sorted by it and then by their place.
pub struct IdIndex(Vec<(Hash, usize)>);

impl IdIndex {
    pub fn new(calls: &[Parts]) -> Self {
        let mut ids: Vec<_> = calls.iter().zip(0..).filter_map(|(call, at)| Some((call.call_id?, at))).collect();
        ids.sort_unstable();
        Self(ids)
    }

    pub fn of(&self, call_id: Option<Hash>) -> &[(Hash, usize)] {
        let start = self.0.partition_point(|(id, _)| Some(*id) < call_id);
        &self.0[start..start + self.0[start..].partition_point(|(id, _)| Some(*id) == call_id)]
    }
}
