//! Which catalogue entries the stored evidence refers to. An entry that nothing refers to is pruned.
//!
//! A segment's index has a key for each entry that its rows refer to, so pruning reads no evidence.

use std::cell::LazyCell;
use std::sync::Arc;

use callgauge_model::{Catalog, Evidence, Facts, Hash, Origin, SchemaCheck, UsageRecord};
use foldhash::{HashMap, HashSet};

use crate::index_key::IndexKey;

/// The references of one segment, gathered group by group.
#[derive(Default)]
pub(crate) struct References {
    /// Each definition and tool list that is used, with the service that uses it.
    used: HashSet<(Hash, IndexKey)>,
    /// The definitions that a call was checked against, but that its run does not use. Only their schema's hash is
    /// needed.
    compared: HashSet<Hash>,
    services: HashMap<*const Origin, IndexKey>,
}

impl References {
    pub fn add(&mut self, group: &[Evidence], catalog: &Catalog) {
        let members = |list: Hash| catalog.toolsets.get(&list).into_iter().flat_map(|list| &list.tools);
        let carried = |row: &Evidence| row.facts.execution.as_ref()?.definition;
        for row in group {
            for hash in row.facts.offered.into_iter().chain(carried(row)) {
                let service = self.service(&row.origin);
                if self.used.insert((hash, service)) {
                    self.used.extend(members(hash).filter_map(|(_, member)| Some(((*member)?, service))));
                }
            }
        }

        // A call is also checked against the definitions of other runs. It uses the likeliest of them only where its
        // own group has no schema for the tool.
        let has_own_schema = LazyCell::new(|| {
            let lists: HashSet<Hash> = group.iter().filter_map(|row| row.facts.offered).collect();
            let listed = lists.into_iter().flat_map(members).filter_map(|(_, member)| *member);
            let own = listed.chain(group.iter().filter_map(carried)).filter_map(|hash| catalog.definitions.get(&hash));
            own.filter(|own| own.schema_hash.is_some()).map(|own| &own.tool).collect::<HashSet<_>>()
        });
        for row in group {
            for (rank, check) in checks(&row.facts).flat_map(|checks| checks.iter().enumerate()) {
                let usage = (check.definition, self.service(&row.origin));
                if self.used.contains(&usage) {
                    continue;
                }
                let definition = catalog.definitions.get(&check.definition);
                if rank == 0 && definition.is_some_and(|definition| !has_own_schema.contains(&definition.tool)) {
                    self.used.insert(usage);
                } else {
                    self.compared.insert(check.definition);
                }
            }
        }
    }

    fn service(&mut self, origin: &Arc<Origin>) -> IndexKey {
        let name = origin.service.as_deref().or(Some(UsageRecord::UNNAMED_SERVICE));
        let key = || IndexKey::service([origin.environment.as_deref(), name, origin.version.as_deref()]);
        *self.services.entry(Arc::as_ptr(origin)).or_insert_with(key)
    }

    pub fn keys(self) -> impl Iterator<Item = IndexKey> {
        let used =
            self.used.into_iter().flat_map(|(hash, service)| [IndexKey::used(hash), IndexKey::usage(hash, service)]);
        used.chain(self.compared.into_iter().map(IndexKey::compared))
    }
}

/// The checks of each copy of a call's arguments in a record.
pub(crate) fn checks(facts: &Facts) -> impl Iterator<Item = &[SchemaCheck]> {
    (facts.requests.iter().map(|request| &request.arguments))
        .chain(facts.execution.iter().map(|execution| &execution.arguments))
        .chain(facts.replies.iter().filter_map(|reply| reply.arguments.as_deref()))
        .map(|arguments| arguments.checks.as_slice())
}
