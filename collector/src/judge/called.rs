//! The tool that a call names, and whether that name may be stored.
//!
//! A model can write anything in place of a tool's name. So a name stays if it is a plain identifier, or if a
//! definition or an execution shows that the tool exists.

use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use callgauge_model::{ErrorClass, Redacted};
use quick_cache::unsync::Cache;

use super::body;
use super::facts::{Judge, Observed};
use super::offers::Known;
use crate::privacy::{holds_a_value, is_one_term, is_sentence};

/// How many names [`ExecutedTools`] remembers.
const CAPACITY: usize = 20_000;

#[derive(Default)]
pub(super) struct Called<'a> {
    /// The name as it was sent, which is what the user's rules match.
    pub name: Option<&'a str>,
    /// The name as it is stored.
    pub kept: Option<Redacted>,
    pub known: Rc<Known>,
}

/// The names that are no plain identifiers, of the tools that this process has seen run.
pub(super) struct ExecutedTools(Mutex<Cache<Redacted, ()>>);

impl Default for ExecutedTools {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(CAPACITY)))
    }
}

impl ExecutedTools {
    fn lock(&self) -> MutexGuard<'_, Cache<Redacted, ()>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Judge<'_, 'a> {
    pub(super) fn called(&mut self, name: Option<&'a str>, at: &Observed) -> Called<'a> {
        let Some((clear, is_plain)) = self.names.tool(name) else { return Called { name, ..Called::default() } };
        let known = self.offers.known(&clear, at);
        let is_made_up = at.own.listed.as_ref().is_some_and(|list| !list.tools.contains_key(&clear));
        let stays = known.exists
            || (is_plain && !(is_made_up && holds_a_value(&clear)))
            || self.collector.executed.lock().get(&clear).is_some();
        let kept = if stays { clear } else { self.collector.privacy.hashed(name.unwrap_or_default().trim()) };
        Called { name, kept: Some(kept), known }
    }

    /// Remembers the tool of a record that shows it to exist. Some frameworks give a made-up tool a span too.
    pub(super) fn note_execution(&mut self, at: &Observed<'_, 'a>) {
        let Some(execution) = &at.observation.execution else { return };
        let (Some(name), Some((clear, false))) = (execution.tool, self.names.tool(execution.tool)) else { return };
        // A span's name may hold the call's arguments too.
        if at.is_from_span_name(name) && !is_one_term(name) {
            return;
        }
        let (tool, error) = (Called { name: Some(name), ..Called::default() }, &at.observation.error);
        let raised = error.any().then(|| self.error(error, &tool)).flatten();
        let exists = |class| match class {
            ErrorClass::UnknownTool => false,
            // An error that quotes the name may be about the name.
            ErrorClass::NotFound | ErrorClass::Internal | ErrorClass::Other => {
                let result = body::text_of(execution.result);
                let mut said = [error.message, error.exception_message, Some(&*result)].into_iter().flatten();
                !is_sentence(name) && !said.any(|text| text.contains(name))
            }
            _ => true,
        };
        let returned = self.returned(execution.result, false, &tool).failure;
        if raised.iter().chain(&returned).all(|failure| exists(failure.class)) {
            self.collector.executed.lock().insert(clear, ());
        }
    }
}
