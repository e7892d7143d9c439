//! Finds the tool that a call names, and decides whether that name may be stored in clear.
//!
//! A model can write anything in place of a tool's name. So a name stays if it is a plain identifier, or if a
//! definition or an execution shows that the tool exists.

use callgauge_model::{ErrorClass, spellings};

use super::body;
use super::context::{Called, Judge, Observed};
use crate::privacy::{holds_a_value, is_one_term, is_sentence};

impl<'a> Judge<'_, 'a> {
    pub(super) fn called(&mut self, name: Option<&'a str>, at: &Observed) -> Called<'a> {
        let Some((clear, is_plain)) = self.names.tool(name) else { return Called { name, ..Called::default() } };
        let known = self.lists.known(&clear, &at.own, &at.identity, at.sender);
        let is_made_up = at.own.listed.as_ref().is_some_and(|list| !list.tools.contains_key(&clear));
        let stays = known.exists
            || (is_plain && !(is_made_up && holds_a_value(&clear)))
            || self.collector.executed().get(&clear).is_some();
        let kept = if stays { clear } else { self.collector.privacy.hashed(name.unwrap_or_default().trim()) };
        let shorter = spellings::shorter(name.filter(|_| known.versions.is_empty()).unwrap_or_default());
        let mut others = shorter.filter_map(|name| {
            Some(self.lists.known(&self.names.tool(Some(name))?.0, &at.own, &at.identity, at.sender))
        });
        let known = others.find(|other| !other.versions.is_empty() || (other.exists && !known.exists)).unwrap_or(known);
        Called { name, kept: Some(kept), uncatalogued: known.uncatalogued && !at.observation.has_built_in_tools, known }
    }

    /// Remembers that a tool exists, if this record shows so. A span alone does not, because some frameworks give a
    /// made-up tool a span too.
    pub(super) fn note_execution(&mut self, at: &Observed<'_, 'a>) {
        let Some(execution) = &at.observation.execution else { return };
        let (Some(name), Some((clear, false))) = (execution.tool, self.names.tool(execution.tool)) else { return };
        // A span's name may hold the call's arguments too. A description shows that it does not.
        if at.is_from_span_name(name) && execution.description.is_none() && !is_one_term(name) {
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
            self.collector.executed().insert(clear, ());
        }
    }
}
