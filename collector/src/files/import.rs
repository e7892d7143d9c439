//! What all the files of one import share.

use bumpalo::Bump;

use crate::privacy::Privacy;
use crate::record::Scope;
use crate::transcripts::Links;
use crate::value::Value;

/// The service, version and environment that the user gives to records which name none.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub service: Option<String>,
    pub version: Option<String>,
    pub environment: Option<String>,
}

pub struct Import<'p> {
    pub(super) links: Links<'p>,
    names: Names,
}

impl<'p> Import<'p> {
    pub fn new(privacy: &'p Privacy, names: Names) -> Self {
        Self { links: Links::new(privacy), names }
    }

    /// Ends the first pass over the files. Coding agents' logs give records only after it.
    pub fn settle(&mut self) {
        self.links.settle();
    }

    pub(super) fn name<'a>(&self, scopes: &mut [Scope<'a>], arena: &'a Bump) {
        let Names { service, version, environment } = &self.names;
        let named =
            [("service.name", service), ("service.version", version), ("deployment.environment.name", environment)];
        let given = named.iter().filter_map(|(key, name)| Some((*key, Value::Text(arena.alloc_str(name.as_ref()?)))));
        let given: Vec<_> = given.collect();
        for scope in scopes.iter_mut().filter(|_| !given.is_empty()) {
            scope.defaults = arena.alloc_slice_copy(&[&given, scope.defaults].concat());
        }
    }
}
