//! What a run shows of its tools: which were offered, with which definitions, and which have executions.

use std::cell::OnceCell;

use callgauge_model::{Arguments, BodyState, Catalog, Definition, Hash, SchemaCheck, Toolset, Violation, spellings};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::assemble::executions::Executed;
use crate::assemble::parts::Parts;

pub struct Tools<'t, 'a> {
    catalog: &'a Catalog,
    toolsets: &'t [&'a Toolset],
    calls: &'t [Parts<'a>],
    /// Each tool of any list, with its fullest definition. Most runs never need it.
    offered: OnceCell<HashMap<&'a str, Option<&'a Definition>>>,
    executed: OnceCell<HashSet<Option<&'a str>>>,
}

impl<'t, 'a> Tools<'t, 'a> {
    pub fn new(catalog: &'a Catalog, toolsets: &'t [&'a Toolset], calls: &'t [Parts<'a>]) -> Self {
        Self { catalog, toolsets, calls, offered: OnceCell::new(), executed: OnceCell::new() }
    }

    pub fn has_executions(&self, tool: Option<&'a str>) -> bool {
        let executed = || self.calls.iter().filter(|call| call.executed.is_some()).map(|call| call.tool).collect();
        self.executed.get_or_init(executed).contains(&tool)
    }

    /// Gives `None` where no list of the run has the tool, and otherwise its definition if there is one.
    pub fn offered_anywhere(&self, tool: &str) -> Option<Option<&'a Definition>> {
        let offered = self.offered.get_or_init(|| {
            let mut offered: HashMap<_, Option<&Definition>> = HashMap::default();
            for (name, hash) in self.toolsets.iter().flat_map(|toolset| &toolset.tools) {
                let known = offered.entry(name.as_str()).or_default();
                if known.is_none_or(|known| known.schema_hash.is_none()) {
                    *known = fullest(known.iter().copied().chain(self.definition(*hash)));
                }
            }
            offered
        });
        spellings::all(tool).find_map(|name| offered.get(name).copied())
    }

    fn definition(&self, hash: Option<Hash>) -> Option<&'a Definition> {
        self.catalog.definitions.get(&hash?)
    }

    /// Gives a call's definition, and how its `arguments` break the schema if they could be checked.
    ///
    /// The collector checks arguments against each recent version of a schema. Only the one that this run offered counts.
    pub fn check(
        &self,
        call: &Parts<'a>,
        arguments: Option<&'a Arguments>,
        in_turn: Option<&'a Toolset>,
    ) -> (Option<&'a Definition>, Option<&'a [Violation]>) {
        let Some(tool) = call.tool else { return (None, None) };
        let on_span = call.executed.iter().flat_map(Executed::parts).map(|part| part.definition);
        let nearest = in_turn.map(|toolset| offer(toolset, tool).flatten()).into_iter().chain(on_span);
        let elsewhere = std::iter::once_with(|| self.offered_anywhere(tool).flatten()).flatten();
        let own = fullest(nearest.filter_map(|hash| self.definition(hash)).chain(elsewhere));

        // Another copy's verdict says nothing of arguments that the model left unparsable.
        let Some(arguments) = arguments.filter(|it| it.state != BodyState::Unparsable) else { return (own, None) };
        let mut checked = call.copies().skip_while(|copy| !std::ptr::eq(*copy, arguments)).map(|copy| &copy.checks);
        if let Some(schema) = own.and_then(|own| own.schema_hash) {
            let is_own = |check: &&SchemaCheck| self.catalog.schema_of(check.definition) == Some(schema);
            return (own, checked.flatten().find(is_own).map(|check| &check.violations[..]));
        }
        let agree = |checks: &&Vec<SchemaCheck>| checks.iter().map(|check| check.violations.is_empty()).all_equal();
        match checked.find(|checks| !checks.is_empty()).filter(agree) {
            Some(checks) => (self.definition(Some(checks[0].definition)), Some(&checks[0].violations)),
            None => (own, None),
        }
    }
}

/// What a list says of a tool under any of its spellings, or `None` where the list lacks it.
pub fn offer(toolset: &Toolset, tool: &str) -> Option<Option<Hash>> {
    spellings::all(tool).find_map(|name| toolset.offer_of(name))
}

fn fullest<'a>(mut definitions: impl Iterator<Item = &'a Definition>) -> Option<&'a Definition> {
    definitions.by_ref().find_or_first(|definition| definition.schema_hash.is_some())
}
