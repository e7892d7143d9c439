//! The definitions that one request carries, and which of them judge a call.

use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;
use callgauge_model::{Entry, Redacted, Time, TraceId};
use foldhash::HashMap;
use itertools::Itertools;

use super::Collector;
use super::facts::Observed;
use super::sender::Sender;
use crate::observation::{Execution, Observation};
use crate::privacy::Words;
use crate::record::Record;
use crate::schema::{MAX_RECENT, Offer, Service, Stored, Tool, stated_on_span};
use crate::value::Value;

/// Of a trace's distinct offers in one request, how many of the latest are searched for a tool.
const MAX_SEARCHED: usize = 64;

/// The definitions on one record.
#[derive(Default)]
pub(super) struct Own {
    pub listed: Option<Arc<Offer>>,
    /// A tool span's own definition, if that has a schema.
    pub carried: Option<Arc<Offer>>,
}

/// What is known of the tool that a call names.
#[derive(Default)]
pub(super) struct Known {
    /// Its versions that have distinct schemas, the likeliest first.
    pub versions: Vec<Arc<Tool>>,
    /// A definition with no schema.
    pub described: Option<Arc<Tool>>,
    /// A tool list or a definition names the tool.
    pub exists: bool,
    pub uncatalogued: bool,
}

impl Known {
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

    /// The definition's words, where they include its parameters.
    pub fn declared(&self) -> Option<&Words> {
        self.versions.first().map(|tool| tool.words())
    }
}

/// A service's use of an offer in this request.
struct Use {
    offer: Arc<Offer>,
    service: Service,
    since: Time,
}

pub(super) struct Offers<'c> {
    collector: &'c Collector,
    /// By fingerprint and service; `None` for what turned out to define nothing.
    uses: HashMap<(u64, u64), Option<Use>>,
    by_trace: HashMap<TraceId, Vec<Arc<Offer>>>,
    by_service: HashMap<(u64, Redacted), Rc<Known>>,
    /// When the user's catalogue was first wanted.
    supplied_since: Option<Time>,
}

impl<'c> Offers<'c> {
    pub fn new(collector: &'c Collector) -> Self {
        let (uses, by_trace, by_service, supplied_since) = Default::default();
        Self { collector, uses, by_trace, by_service, supplied_since }
    }

    pub fn learn<'a>(
        &mut self,
        record: &Record<'a>,
        observation: &Observation<'a>,
        sender: &Sender,
        time: Time,
        arena: &'a Bump,
    ) -> Own {
        let Collector { memory, privacy, .. } = self.collector;
        let mut own = Own::default();
        if observation.offered.is_set() {
            // A list that came as many attributes may have lost some to the SDK's limit.
            let lossy = record.dropped > 0 && observation.offered.text().is_none();
            let read = || memory.read_list(observation.offered, lossy, privacy, arena);
            own.listed = self.used(&[observation.offered, Value::Bool(lossy)], sender, time, read);
        }
        if let Some(execution) = observation.execution.as_ref().filter(|execution| execution.schema.is_set()) {
            own.carried = self.carried(execution, true, sender, time, arena);
        }
        for offer in own.listed.iter().chain(&own.carried) {
            let Some(trace_id) = TraceId::from_bytes(record.trace_id) else { break };
            let offers = self.by_trace.entry(trace_id).or_default();
            if offers.iter().rev().take(MAX_SEARCHED).all(|known| known.hash != offer.hash) {
                offers.push(offer.clone());
            }
        }
        own
    }

    /// A tool span's definition, where it has a schema or has none, as asked.
    pub fn carried<'a>(
        &mut self,
        execution: &Execution<'a>,
        with_schema: bool,
        sender: &Sender,
        time: Time,
        arena: &'a Bump,
    ) -> Option<Arc<Offer>> {
        let Collector { memory, privacy, .. } = self.collector;
        let execution = &Execution { schema: if with_schema { execution.schema } else { Value::Absent }, ..*execution };
        let description = Value::Text(execution.description.unwrap_or_default());
        self.used(&[Value::Text(execution.tool?), description, execution.schema], sender, time, || {
            let stated = stated_on_span(execution, arena).filter(|stated| stated.input.is_set() == with_schema)?;
            Some(memory.read_one(&stated, privacy, arena))
        })
    }

    fn used(
        &mut self,
        sent: &[Value],
        sender: &Sender,
        time: Time,
        read: impl FnOnce() -> Option<Offer>,
    ) -> Option<Arc<Offer>> {
        let memory = &self.collector.memory;
        let fingerprint = memory.fingerprint(sent);
        let used = self.uses.entry((fingerprint, sender.service_key)).or_insert_with(|| {
            let offer = memory.offer(fingerprint, read)?;
            memory.note(sender.service_key, &offer);
            Some(Use { offer, service: sender.service.clone(), since: time })
        });
        used.as_mut().map(|used| {
            used.since = used.since.min(time);
            used.offer.clone()
        })
    }

    /// The first of these that has a schema for the tool: the record, its trace, its service, the user's catalogue.
    pub fn known(&mut self, tool: &Redacted, at: &Observed) -> Rc<Known> {
        let of_trace = self.by_trace.get(&at.identity.trace_id).map(Vec::as_slice).unwrap_or_default();
        let of_trace = &of_trace[of_trace.len().saturating_sub(MAX_SEARCHED)..];
        for offers in [at.own.listed.as_slice(), at.own.carried.as_slice(), of_trace] {
            let known = Known::of(offers.iter().rev().filter_map(|offer| offer.tools.get(tool)?.as_ref()));
            if !known.versions.is_empty() {
                return Rc::new(known);
            }
        }
        let Collector { memory, supplied, .. } = self.collector;
        let known = self.by_service.entry((at.sender.service_key, tool.clone())).or_insert_with(|| {
            let recent = memory.recent(at.sender.service_key, tool);
            let catalogued = supplied.as_ref().map(|supplied| supplied.tools.get(tool));
            let mut known = Known::of(recent.iter().flatten());
            if known.versions.is_empty() {
                known = Known::of(catalogued.flatten().into_iter().flatten().chain(recent.iter().flatten()));
            }
            known.exists |= recent.is_some() || catalogued.flatten().is_some();
            let is_whole = supplied.iter().flat_map(|it| &it.toolset).all(|toolset| !toolset.incomplete);
            Rc::new(Known { uncatalogued: recent.is_none() && is_whole && matches!(catalogued, Some(None)), ..known })
        });
        self.supplied_since = Some(self.supplied_since.map_or(at.identity.start, |since| since.min(at.identity.start)));
        known.clone()
    }

    /// Adds the catalogue entries that this request needs and the store may lack.
    pub fn unstored(&self, now: Time, pending: &mut Stored, entries: &mut Vec<Entry>) {
        let Collector { memory, supplied, .. } = self.collector;
        for used in self.uses.values().flatten().sorted_by_key(|used| (used.since, used.offer.hash)) {
            memory.unstored(&used.offer, &used.service, (used.since, now), pending, entries);
        }
        if let Some((supplied, since)) = supplied.as_ref().zip(self.supplied_since) {
            memory.unstored(supplied, &Service::default(), (since, now), pending, entries);
        }
        memory.unstored_definitions(self.by_service.values().flat_map(|known| &known.versions), pending, entries);
    }
}
