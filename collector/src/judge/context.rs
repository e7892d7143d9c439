//! The state that is shared while one request is judged.

use std::collections::VecDeque;
use std::rc::Rc;

use bumpalo::Bump;
use callgauge_model::{Arguments, Redacted, Returned};
use foldhash::HashMap;

use super::collector::Collector;
use super::identity::Identity;
use super::names::Names;
use super::sender::Sender;
use super::tool_lists::{KnownTool, OwnLists, ToolLists};
use crate::observation::Observation;
use crate::record::Record;
use crate::value::Value;

/// A record with what the first pass read from it.
pub(super) struct Observed<'r, 'a> {
    pub record: &'r Record<'a>,
    pub observation: Observation<'a>,
    pub identity: Identity,
    pub sender: &'r Sender,
    pub own: OwnLists,
    /// The ids of the record's user, with the best first.
    pub users: Vec<&'a str>,
}

impl Observed<'_, '_> {
    /// Whether a dialect cut `text` from the span's name. An attribute that only equals the name does not count.
    pub fn is_from_span_name(&self, text: &str) -> bool {
        self.record.name.as_bytes().as_ptr_range().contains(&text.as_ptr())
    }
}

/// The second pass over one request.
pub(super) struct Judge<'c, 'a> {
    pub collector: &'c Collector,
    pub arena: &'a Bump,
    pub names: Names<'c, 'a>,
    pub lists: ToolLists<'c>,
    pub results: ResultMemo<'a>,
    /// The request has replies, so even short results are likely to come twice.
    pub has_replies: bool,
    /// The model's latest calls, whose executions usually follow with the same arguments.
    pub requested: VecDeque<Requested<'a>>,
}

/// The verdicts on results, by their text, error flag, tool and definition. Most results come twice: on the tool's span,
/// and as a reply in the model's next input. A verdict holds on to what was known of its tool, so that the address stays
/// that tool's.
pub(super) type ResultMemo<'a> =
    HashMap<(&'a str, bool, Option<&'a str>, Option<Redacted>, *const KnownTool), (Returned, Rc<KnownTool>)>;

/// Arguments that a model wrote, and the verdict on them before their ids were looked for.
pub(super) struct Requested<'a> {
    pub tool: Option<&'a str>,
    pub known: Rc<KnownTool>,
    pub value: Value<'a>,
    pub verdict: Arguments,
}

/// The tool that a call names.
#[derive(Default)]
pub(super) struct Called<'a> {
    /// The name as it was sent, which is what the user's rules match.
    pub name: Option<&'a str>,
    /// The name as it is stored.
    pub kept: Option<Redacted>,
    pub known: Rc<KnownTool>,
    /// Whether the user's catalogue should have this tool, and lacks it.
    pub uncatalogued: bool,
}

impl Called<'_> {
    /// All that the verdict on a failure takes from its tool.
    pub fn traits(&self) -> impl std::hash::Hash + Copy {
        let definition = self.known.likeliest().map(|tool| tool.definition.hash);
        (self.name, self.kept.as_deref(), definition, self.known.versions.is_empty())
    }
}
