//! What a collector knows of definitions between requests. Every part of it is bounded.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bumpalo::Bump;
use callgauge_model::{Catalog, Entry, Hash, Redacted, Time, UsageRecord};
use callgauge_store::ENTRY_LEASE;
use foldhash::HashMap;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::shapes::Listed;
use super::{RawDefinition, Tool, ToolList, ToolListFile};
use crate::privacy::Privacy;
use crate::value::Value;

/// How many distinct schemas of one tool are remembered for a service, and may each check a call.
pub(crate) const MAX_RECENT: usize = 4;
/// The most bytes in each of the three caches of definitions. They mostly share what they hold.
const MAX_BYTES: u64 = 64 << 20;
const MAX_STORED_MARKS: usize = 200_000;

/// The deployment that definitions are remembered for. The default stands for the user's own catalogue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Service {
    pub environment: Option<Redacted>,
    pub name: Option<Redacted>,
    pub version: Option<Redacted>,
}

/// Catalogue entries that are noted as stored. The key is the hash of a definition or tool list, with the service if
/// the entry is a usage record.
pub(crate) type Marks = HashMap<(Hash, Option<u64>), Time>;

/// The note that a catalogue entry was stored.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// For a service's use of a definition, when that use began.
    since: Time,
    /// When this process last stored the entry. It is the epoch for an entry that was read from the store.
    written: Time,
}

/// The versions of one tool, newest first. One that was read from the store comes with the time it was first seen.
type Recent = Vec<(Arc<Tool>, Option<Time>)>;

pub(crate) struct SchemaCache {
    seed: foldhash::quality::RandomState,
    caches: Mutex<Caches>,
}

struct Caches {
    /// The tool lists and the single tools that have been read, keyed by the fingerprint of what was sent.
    lists: Cache<u64, Arc<ToolList>, BySize>,
    tools: Cache<u64, Arc<Tool>, BySize>,
    recent: Cache<(u64, Redacted), Recent, BySize>,
    /// The entries that are known to be stored. Losing a mark only means that its entry is stored again.
    stored: Cache<(Hash, Option<u64>), Mark>,
}

impl Default for SchemaCache {
    fn default() -> Self {
        let caches = Caches {
            lists: Cache::with_weighter(MAX_BYTES, BySize),
            tools: Cache::with_weighter(MAX_BYTES, BySize),
            recent: Cache::with_weighter(MAX_BYTES, BySize),
            stored: Cache::new(MAX_STORED_MARKS),
        };
        Self { seed: Default::default(), caches: Mutex::new(caches) }
    }
}

impl SchemaCache {
    fn caches(&self) -> MutexGuard<'_, Caches> {
        self.caches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Recognises values without parsing the text in them. It is seeded at random, and never leaves the process.
    pub fn fingerprint(&self, values: &[Value]) -> u64 {
        self.seed.hash_one(values)
    }

    pub fn service_key(&self, service: &Service) -> u64 {
        self.seed.hash_one(service)
    }

    /// The tool list with this fingerprint. A new one is made by `read`.
    pub fn list(&self, fingerprint: u64, read: impl FnOnce() -> Option<ToolList>) -> Option<Arc<ToolList>> {
        if let Some(known) = self.caches().lists.get(&fingerprint) {
            return Some(known.clone());
        }
        let list = Arc::new(read()?);
        self.caches().lists.insert(fingerprint, list.clone());
        Some(list)
    }

    /// Reads a tool list, unless it has no tool in it. `lossy` says that the SDK may have dropped some of it.
    pub fn read_list<'a>(&self, list: Value<'a>, lossy: bool, privacy: &Privacy, arena: &'a Bump) -> Option<ToolList> {
        let Listed { tools, incomplete } = Listed::of(list, arena);
        let member = |raw: &RawDefinition<'a>| {
            (privacy.tool_name(raw.name), (!raw.is_only_a_name()).then(|| self.tool(raw, privacy, arena)))
        };
        (!tools.is_empty()).then(|| ToolList::of_list(tools.iter().map(member).collect(), incomplete || lossy, privacy))
    }

    pub fn read_one<'a>(&self, raw: &RawDefinition<'a>, privacy: &Privacy, arena: &'a Bump) -> ToolList {
        ToolList::of_one(self.tool(raw, privacy, arena))
    }

    pub fn read_files(&self, lists: &[ToolListFile], privacy: &Privacy) -> Option<ToolList> {
        let arena = Bump::new();
        let lists: Vec<_> = lists.iter().map(|list| list.value(&arena)).collect();
        self.read_list(Value::List(&lists), false, privacy, &arena)
    }

    /// Reads one definition. Lists that have the same tool share one copy, and so its compiled schema.
    fn tool<'a>(&self, raw: &RawDefinition<'a>, privacy: &Privacy, arena: &'a Bump) -> Arc<Tool> {
        let hints = raw.hints();
        let (name, description) = (Value::Text(raw.name), Value::Text(raw.description.unwrap_or_default()));
        let fingerprint = self.fingerprint(&[name, description, raw.input, raw.output, Value::List(&hints)]);
        if let Some(known) = self.caches().tools.get(&fingerprint) {
            return known.clone();
        }
        let tool = Arc::new(Tool::new(raw, privacy, arena));
        self.caches().tools.insert(fingerprint, tool.clone());
        tool
    }

    /// Makes the definitions in a list the service's newest.
    pub fn note(&self, service: u64, list: &ToolList) {
        let recent = &mut self.caches().recent;
        for (name, tool) in &list.tools {
            let key = (service, name.clone());
            let known = recent.get(&key);
            let is_newest = |tool| known.and_then(|it| it.first()).is_some_and(|(first, _)| Arc::ptr_eq(first, tool));
            if tool.as_ref().map_or(known.is_none(), |tool| !is_newest(tool)) {
                let versions = tool.iter().map(|tool| (tool.clone(), None)).chain(known.into_iter().flatten().cloned());
                let versions = distinct(versions.collect());
                recent.insert(key, versions);
            }
        }
    }

    /// The service's versions of a tool, newest first; `None` where it was never offered.
    pub fn recent(&self, service: u64, tool: &Redacted) -> Option<Vec<Arc<Tool>>> {
        let caches = self.caches();
        Some(caches.recent.get(&(service, tool.clone()))?.iter().map(|(tool, _)| tool.clone()).collect())
    }

    /// Takes in what the store held at `read_at`, and forgets the definitions that it had pruned by then.
    pub fn remember(&self, catalog: &Catalog, read_at: Time) {
        let caches = &mut *self.caches();
        let is_pruned = |hash: &Hash, mark: &Mark| mark.written < read_at && !catalog.definitions.contains_key(hash);
        let is_gone = |(tool, _): &(Arc<Tool>, _)| {
            let hash = tool.definition.hash;
            caches.stored.peek(&(hash, None)).is_some_and(|mark| is_pruned(&hash, mark))
        };
        let outdated = caches.recent.iter().filter(|(_, versions)| versions.iter().any(is_gone));
        let left = |versions: &Recent| versions.iter().filter(|version| !is_gone(version)).cloned().collect();
        for (key, versions) in Vec::from_iter(outdated.map(|(key, versions)| (key.clone(), left(versions)))) {
            caches.recent.insert(key, versions);
        }
        caches.stored.retain(|(hash, _), mark| !is_pruned(hash, mark) || catalog.toolsets.contains_key(hash));

        for UsageRecord { definition, environment, service, version, first_seen } in catalog.usage.values() {
            let Some(definition) = catalog.definitions.get(definition) else { continue };
            let service = Service { environment: environment.clone(), name: service.clone(), version: version.clone() };
            let key = (self.service_key(&service), definition.tool.clone());
            if !caches.stored.contains_key(&(definition.hash, None)) {
                caches.stored.insert((definition.hash, None), Mark::default());
            }
            let mut versions = caches.recent.peek(&key).cloned().unwrap_or_default();
            let is_new = versions.iter().all(|(tool, _)| tool.definition.hash != definition.hash);
            let at = versions.partition_point(|(_, seen)| seen.is_none_or(|seen| seen > *first_seen));
            let is_shadowed = at > MAX_RECENT
                || versions[..at].iter().any(|(newer, _)| newer.definition.schema_hash == definition.schema_hash);
            // A catalogue that the user supplied once must not outlast the file.
            if is_new && !is_shadowed && service != Service::default() {
                versions.insert(at, (Arc::new(Tool::restored(definition)), Some(*first_seen)));
                caches.recent.insert(key, distinct(versions));
            }
        }
    }

    /// Adds the catalogue entries for a service's use of a tool list since `time`, if the store may lack them `now`. It
    /// also marks them in `pending`.
    pub fn unstored(
        &self,
        list: &ToolList,
        service: &Service,
        (time, now): (Time, Time),
        pending: &mut Marks,
        out: &mut Vec<Entry>,
    ) {
        let (caches, user) = (self.caches(), Some(self.service_key(service)));
        let is_supplied = *service == Service::default();
        let mut is_news = |key: (Hash, Option<u64>)| {
            let time = if key.1.is_some() { time } else { Time::default() };
            // The store never prunes what it knows that the user supplied.
            let holds = |mark: &&Mark| (is_supplied && key.1.is_some()) || now < mark.written.plus(ENTRY_LEASE);
            let stored = caches.stored.get(&key).filter(holds).map(|mark| &mark.since);
            let is_news = [stored, pending.get(&key)].iter().flatten().all(|known| **known > time);
            pending.extend(is_news.then_some((key, time)));
            is_news
        };
        if let Some(toolset) = &list.toolset {
            if !is_news((toolset.hash, user)) {
                return;
            }
            out.extend((!is_supplied && is_news((toolset.hash, None))).then(|| Entry::Toolset(toolset.clone())));
        }
        for definition in list.defined().map(|tool| &tool.definition) {
            if is_news((definition.hash, user)) {
                out.extend(is_news((definition.hash, None)).then(|| Entry::Definition(definition.clone())));
                let Service { environment, name: service, version } = service.clone();
                let definition = definition.hash;
                out.push(Entry::UsageRecord(UsageRecord {
                    definition,
                    environment,
                    service,
                    version,
                    first_seen: time,
                }));
            }
        }
    }

    /// Adds the definitions that were never stored: a call may be judged by one whose own batch was lost or is yet to
    /// come. One that the store has pruned does not come back this way.
    pub fn unstored_definitions<'t>(
        &self,
        tools: impl Iterator<Item = &'t Arc<Tool>>,
        pending: &mut Marks,
        out: &mut Vec<Entry>,
    ) {
        let caches = self.caches();
        for definition in tools.map(|tool| &tool.definition) {
            let key = (definition.hash, None);
            if caches.stored.get(&key).is_none() && pending.insert(key, Time::default()).is_none() {
                out.push(Entry::Definition(definition.clone()));
            }
        }
    }

    pub fn mark_stored(&self, marks: Marks) {
        if !marks.is_empty() {
            let (stored, written) = (&mut self.caches().stored, Time::now());
            marks.into_iter().for_each(|(key, since)| stored.insert(key, Mark { since, written }));
        }
    }
}

/// Keeps the first version with each schema. A version with no schema does not count towards the limit.
fn distinct(mut versions: Recent) -> Recent {
    let mut seen = Vec::new();
    versions.retain(|(tool, _)| {
        let schema = tool.definition.schema_hash;
        let is_new = !seen.contains(&schema) && (schema.is_none() || seen.iter().flatten().count() < MAX_RECENT);
        seen.extend(is_new.then_some(schema));
        is_new
    });
    versions
}

#[derive(Clone)]
struct BySize;

impl Weighter<u64, Arc<ToolList>> for BySize {
    fn weight(&self, _: &u64, list: &Arc<ToolList>) -> u64 {
        128 * (1 + list.tools.len() as u64) + list.defined().map(|tool| tool.weight()).sum::<u64>()
    }
}

impl Weighter<u64, Arc<Tool>> for BySize {
    fn weight(&self, _: &u64, tool: &Arc<Tool>) -> u64 {
        tool.weight()
    }
}

impl Weighter<(u64, Redacted), Recent> for BySize {
    fn weight(&self, _: &(u64, Redacted), versions: &Recent) -> u64 {
        128 + versions.iter().map(|(tool, _)| tool.weight()).sum::<u64>()
    }
}
