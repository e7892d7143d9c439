//! A collector's settings, and what it remembers between requests.

use std::sync::{Mutex, MutexGuard, PoisonError};

use callgauge_model::{Catalog, Failure, Redacted, Returned, Time};
use callgauge_store::HashKey;
use quick_cache::unsync::Cache;

use super::ids::KnownUsers;
use super::links::Links;
use super::names::IdleMemos;
use super::plausibility::{Plausibility, PlausibilityError, PlausibilityRule};
use super::settings::{Evaluators, RunSettings};
use crate::dialects::{Dialects, Mapping};
use crate::failure::{Detector, FailureRule, RuleError};
use crate::memo::Memo;
use crate::privacy::{self, Privacy};
use crate::schema::{SchemaCache, ToolList, ToolListFile};

/// How many names of executed tools are remembered.
const MAX_EXECUTED: usize = 20_000;

pub struct Setup<'a> {
    pub privacy: &'a privacy::Settings,
    pub runs: &'a RunSettings,
    pub evaluators: &'a Evaluators,
    pub plausibility: &'a [PlausibilityRule],
    pub failure: &'a [FailureRule],
    pub mapping: &'a [Mapping],
    pub key: &'a HashKey,
    pub catalog: &'a Catalog,
    /// The user's catalogue of tools, if any.
    pub tools: &'a [ToolListFile],
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Failure(#[from] RuleError),
    #[error(transparent)]
    Plausibility(#[from] PlausibilityError),
}

/// Stored forms of failures. Reading one takes several times as long as the rest of its span, and many come again.
#[derive(Default)]
pub(super) struct KnownFailures {
    pub results: Memo<Returned>,
    pub errors: Memo<Option<Box<Failure>>>,
    /// The parts of a failure that is new as a whole: the template of its message, and its type or code.
    pub templates: Memo<Redacted>,
    pub names: Memo<Redacted>,
}

/// Turns requests into batches. One is shared by all threads.
pub struct Collector {
    pub(super) dialects: Dialects,
    pub(super) detector: Detector,
    pub(super) privacy: Privacy,
    pub(super) plausibility: Plausibility,
    pub(super) runs: RunSettings,
    pub(super) evaluators: Evaluators,
    pub(super) schemas: SchemaCache,
    pub(super) memos: IdleMemos,
    pub(super) failures: KnownFailures,
    pub(super) users: KnownUsers,
    pub(super) links: Links,
    /// The names of the tools that this process has seen run. Plain identifiers are left out, since they stay in clear
    /// anyway.
    executed: Mutex<Cache<Redacted, ()>>,
    /// The tools of the user's own catalogue.
    pub(super) supplied: Option<ToolList>,
}

impl Collector {
    pub fn new(setup: Setup) -> Result<Self, SetupError> {
        let mut collector = Self {
            dialects: Dialects::new(setup.mapping),
            detector: Detector::new(setup.failure)?,
            privacy: Privacy::new(setup.privacy, setup.key),
            plausibility: Plausibility::new(setup.plausibility)?,
            runs: setup.runs.clone(),
            evaluators: setup.evaluators.clone(),
            ..Self::with_defaults(setup.key)
        };
        collector.supplied = collector.schemas.read_files(setup.tools, &collector.privacy);
        collector.remember(setup.catalog, Time::default());
        Ok(collector)
    }

    /// Makes a collector with default settings and no definitions.
    pub fn with_defaults(key: &HashKey) -> Self {
        Self {
            dialects: Dialects::new(&[]),
            detector: Detector::default(),
            privacy: Privacy::new(&privacy::Settings::default(), key),
            plausibility: Plausibility::default(),
            runs: RunSettings::default(),
            evaluators: Evaluators::default(),
            schemas: SchemaCache::default(),
            memos: IdleMemos::default(),
            failures: KnownFailures::default(),
            users: KnownUsers::default(),
            links: Links::default(),
            executed: Mutex::new(Cache::new(MAX_EXECUTED)),
            supplied: None,
        }
    }

    pub fn privacy(&self) -> &Privacy {
        &self.privacy
    }

    /// Takes in the definitions that the store held at `read_at`, which other collectors may have seen.
    pub fn remember(&self, catalog: &Catalog, read_at: Time) {
        self.schemas.remember(catalog, read_at);
    }

    pub(super) fn executed(&self) -> MutexGuard<'_, Cache<Redacted, ()>> {
        self.executed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
