//! Collects the tool definitions in one request, and picks those that a call is checked against.

use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;
use callgauge_model::{Entry, Redacted, Time, TraceId};
use foldhash::HashMap;
use itertools::Itertools;

use super::collector::Collector;
use super::identity::Identity;
use super::sender::Sender;
use crate::observation::{Execution, Observation};
use crate::privacy::Words;
use crate::record::Record;
use crate::schema::{MAX_RECENT, Marks, Service, Tool, ToolList, definition_on_span};
use crate::value::Value;

/// The most tool lists that are searched for a tool. They are the latest of its trace in this request.
const MAX_SEARCHED: usize = 64;

/// The definitions on one record.
#[derive(Default)]
pub(super) struct OwnLists {
    pub listed: Option<Arc<ToolList>>,
    /// A tool span's own definition, if that has a schema.
    pub carried: Option<Arc<ToolList>>,
}

/// What is known of the tool that a call names.
#[derive(Default)]
pub(super) struct KnownTool {
    /// Its versions that have distinct schemas, the likeliest first.
    pub versions: Vec<Arc<Tool>>,
    /// A definition with no schema.
    pub described: Option<Arc<Tool>>,
    /// A tool list or a definition names the tool.
    pub exists: bool,
    pub uncatalogued: bool,
}

impl KnownTool {
    fn of<'t>(tools: impl Iterator<Item = &'t Arc<Tool>>) -> Self {
        let mut known = Self::default();
        for tool in tools {
            known.exists = true;
            let schema = tool.definition.schema_hash;
            let is_new = known.versions.iter().all(|version| version.definition.schema_hash != schema);
            if schema.is_none() {
                known.described.get_or_insert_with(|| tool.clone());
            } else if is_new && known.versions.len() < MAX_RECENT {
                known.versions.push(tool.clone());
            }
        }
        known
    }

    pub fn likeliest(&self) -> Option<&Tool> {
        self.versions.first().or(self.described.as_ref()).map(Arc::as_ref)
    }

    /// The words of the likeliest definition that has a schema, and so declares the tool's parameters.
    pub fn declared(&self) -> Option<&Words> {
        self.versions.first().map(|tool| tool.words())
    }
}

/// A service's use of a tool list in this request.
struct Use {
    list: Arc<ToolList>,
    service: Service,
    since: Time,
}

pub(super) struct ToolLists<'c> {
    collector: &'c Collector,
    /// The lists by their fingerprint and service. `None` stands for a value that turned out to define no tool.
    uses: HashMap<(u64, u64), Option<Use>>,
    by_trace: HashMap<TraceId, Vec<Arc<ToolList>>>,
    by_service: HashMap<(u64, Redacted), Rc<KnownTool>>,
    /// What is known of a tool that has one definition, by that definition's address.
    by_definition: HashMap<*const Tool, Rc<KnownTool>>,
    /// When the user's catalogue was first wanted.
    supplied_since: Option<Time>,
}

impl<'c> ToolLists<'c> {
    pub fn new(collector: &'c Collector) -> Self {
        let (uses, by_trace, by_service, by_definition, supplied_since) = Default::default();
        Self { collector, uses, by_trace, by_service, by_definition, supplied_since }
    }

    pub fn learn<'a>(
        &mut self,
        record: &Record<'a>,
        observation: &Observation<'a>,
        sender: &Sender,
        time: Time,
        arena: &'a Bump,
    ) -> OwnLists {
        let Collector { schemas, privacy, .. } = self.collector;
        let mut own = OwnLists::default();
        if observation.offered.is_set() {
            // A list that came as many attributes may have lost some to the SDK's limit.
            let lossy = record.dropped > 0 && observation.offered.text().is_none();
            let read = || schemas.read_list(observation.offered, lossy, privacy, arena);
            own.listed = self.used(&[observation.offered, Value::Bool(lossy)], sender, time, read);
        }
        if let Some(execution) = observation.execution.as_ref().filter(|execution| execution.schema.is_set()) {
            own.carried = self.carried(execution, true, sender, time, arena);
        }
        for list in own.listed.iter().chain(&own.carried) {
            let Some(trace_id) = TraceId::from_bytes(record.trace_id) else { break };
            let lists = self.by_trace.entry(trace_id).or_default();
            if lists.iter().rev().take(MAX_SEARCHED).all(|known| known.hash != list.hash) {
                lists.push(list.clone());
            }
        }
        own
    }

    /// Reads the definition on a tool span, if `with_schema` matches whether it has a schema.
    pub fn carried<'a>(
        &mut self,
        execution: &Execution<'a>,
        with_schema: bool,
        sender: &Sender,
        time: Time,
        arena: &'a Bump,
    ) -> Option<Arc<ToolList>> {
        let Collector { schemas, privacy, .. } = self.collector;
        let execution = &Execution { schema: if with_schema { execution.schema } else { Value::Absent }, ..*execution };
        let description = Value::Text(execution.description.unwrap_or_default());
        self.used(&[Value::Text(execution.tool?), description, execution.schema], sender, time, || {
            let raw = definition_on_span(execution, arena).filter(|raw| raw.input.is_set() == with_schema)?;
            Some(schemas.read_one(&raw, privacy, arena))
        })
    }

    fn used(
        &mut self,
        sent: &[Value],
        sender: &Sender,
        time: Time,
        read: impl FnOnce() -> Option<ToolList>,
    ) -> Option<Arc<ToolList>> {
        let schemas = &self.collector.schemas;
        let fingerprint = schemas.fingerprint(sent);
        let used = self.uses.entry((fingerprint, sender.service_key)).or_insert_with(|| {
            let list = schemas.list(fingerprint, read)?;
            schemas.note(sender.service_key, &list);
            Some(Use { list, service: sender.service.clone(), since: time })
        });
        used.as_mut().map(|used| {
            used.since = used.since.min(time);
            used.list.clone()
        })
    }

    /// Looks for a tool's schema in the record, its trace, its service and the user's catalogue, in that order.
    pub fn known(&mut self, tool: &Redacted, own: &OwnLists, identity: &Identity, sender: &Sender) -> Rc<KnownTool> {
        let of_trace = self.by_trace.get(&identity.trace_id).map(Vec::as_slice).unwrap_or_default();
        let of_trace = &of_trace[of_trace.len().saturating_sub(MAX_SEARCHED)..];
        for lists in [own.listed.as_slice(), own.carried.as_slice(), of_trace] {
            let tools = lists.iter().rev().filter_map(|list| list.tools.get(tool)?.as_ref());
            let known = match tools.at_most_one() {
                Ok(None) => continue,
                Ok(Some(only)) => {
                    let new = || Rc::new(KnownTool::of([only].into_iter()));
                    self.by_definition.entry(Arc::as_ptr(only)).or_insert_with(new).clone()
                }
                Err(several) => Rc::new(KnownTool::of(several)),
            };
            if !known.versions.is_empty() {
                return known;
            }
        }
        let Collector { schemas, supplied, .. } = self.collector;
        let known = self.by_service.entry((sender.service_key, tool.clone())).or_insert_with(|| {
            let recent = schemas.recent(sender.service_key, tool);
            let catalogued = supplied.as_ref().map(|supplied| supplied.tools.get(tool));
            let mut known = KnownTool::of(recent.iter().flatten());
            if known.versions.is_empty() {
                known = KnownTool::of(catalogued.flatten().into_iter().flatten().chain(recent.iter().flatten()));
            }
            known.exists |= recent.is_some() || catalogued.flatten().is_some();
            let is_whole = supplied.iter().flat_map(|it| &it.toolset).all(|toolset| !toolset.incomplete);
            Rc::new(KnownTool {
                uncatalogued: recent.is_none() && is_whole && matches!(catalogued, Some(None)),
                ..known
            })
        });
        self.supplied_since = Some(self.supplied_since.map_or(identity.seen, |since| since.min(identity.seen)));
        known.clone()
    }

    /// Adds the catalogue entries that this request needs and the store may lack.
    pub fn unstored(&self, now: Time, pending: &mut Marks, entries: &mut Vec<Entry>) {
        let Collector { schemas, supplied, .. } = self.collector;
        for used in self.uses.values().flatten().sorted_by_key(|used| (used.since, used.list.hash)) {
            schemas.unstored(&used.list, &used.service, (used.since, now), pending, entries);
        }
        if let Some((supplied, since)) = supplied.as_ref().zip(self.supplied_since) {
            schemas.unstored(supplied, &Service::default(), (since, now), pending, entries);
        }
        schemas.unstored_definitions(self.by_service.values().flat_map(|known| &known.versions), pending, entries);
    }
}
