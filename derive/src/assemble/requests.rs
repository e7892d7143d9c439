//! The calls that one response asks for. Where the response was recorded twice, each fact comes from its fullest copy.

use callgauge_model::{Arguments, BodyState, Hash, Request, Returned};

/// The most items that are searched for a match, so that no work grows with the square of a run's length.
pub const LOOK_BACK: usize = 256;

/// One call as the model asked for it.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub call_id: Option<Hash>,
    pub tool: Option<&'a str>,
    pub arguments: &'a Arguments,
    pub round: u32,
    pub by_provider: bool,
    pub reply: Option<&'a Returned>,
}

impl<'a> Asked<'a> {
    pub fn new(request: &'a Request) -> Self {
        let Request { call_id, round, by_provider, .. } = *request;
        let (tool, reply) = (request.tool.as_deref(), request.reply.as_deref());
        Self { call_id, tool, arguments: &request.arguments, round, by_provider, reply }
    }

    pub fn is_unparsable(&self) -> bool {
        self.arguments.state == BodyState::Unparsable
    }

    fn is_copy(&self, other: &Self) -> bool {
        match (self.call_id, other.call_id) {
            (Some(id), Some(other)) => id == other,
            _ => self.tool == other.tool || self.tool.is_none() || other.tool.is_none(),
        }
    }

    /// Takes what this request lacks from another copy. Malformed arguments win, as the original that another layer
    /// tidied up. But if the copies disagree on the number of calls, they are several calls glued together.
    fn fill(&mut self, other: Self, counts_agree: bool) {
        let detail = |arguments: &Arguments| {
            (
                counts_agree && arguments.state == BodyState::Unparsable,
                !arguments.parameters.is_empty(),
                arguments.state == BodyState::Present,
                !arguments.checks.is_empty(),
            )
        };
        if detail(other.arguments) > detail(self.arguments) {
            self.arguments = other.arguments;
        }
        (self.call_id, self.tool) = (self.call_id.or(other.call_id), self.tool.or(other.tool));
        (self.round, self.reply) = (self.round.max(other.round), self.reply.or(other.reply));
        self.by_provider |= other.by_provider;
    }
}

/// Adds another record's copy of a response's requests to those that are `known`.
pub fn merge<'a>(known: &mut Vec<Asked<'a>>, copies: &'a [Request]) {
    let count = known.len();
    for (place, copy) in copies.iter().map(Asked::new).enumerate() {
        // A copy is likeliest to be at the same place.
        let mut places = [place].into_iter().filter(|&at| at < count).chain((0..count).take(LOOK_BACK));
        match places.find(|&at| known[at].is_copy(&copy)) {
            Some(at) => known[at].fill(copy, count == copies.len()),
            None => known.push(copy),
        }
    }
}
