//! Turns labels, as they were written, into rows of the store.

use bumpalo::Bump;
use callgauge_model::{
    Anchor, AnchorKind, Entry, Evidence, ExpectedCall, Facts, Hash, Label, Redacted, Source, SpanId, Time, TraceId,
};
use callgauge_store::Batch;
use serde::{Deserialize, Serialize};

use super::join::Match;
use super::stated::{Stated, StatedCall};
use crate::privacy::{Privacy, is_opaque};
use crate::value::Value;

/// A label, with the run and the task that it names where the store has them.
#[derive(Serialize, Deserialize)]
pub struct Matched {
    pub stated: Stated,
    /// When it counts as given.
    pub nanos: i64,
    pub run: Option<Match>,
    pub task: Option<Match>,
}

impl Matched {
    /// Takes the label through the privacy step.
    pub fn screen(&self, privacy: &Privacy) -> Label {
        let (stated, time) = (&self.stated, Time(self.nanos));
        let tools = |names: &[String]| names.iter().map(|name| privacy.tool_name(name)).collect::<Vec<_>>();
        let stored = |found: &Option<Match>| found.as_ref().map(|found| privacy.stored_id(&found.id));
        // A trace id is never hashed.
        let new_run_id = |text: &str| text.parse::<TraceId>().map_or_else(|_| privacy.id(text), Redacted::from);
        Label {
            run_id: stored(&self.run).or_else(|| stated.run_id.as_deref().map(new_run_id)),
            task_id: stored(&self.task).or_else(|| stated.task_id.as_deref().map(|text| privacy.id(text))),
            success: stated.success,
            expected_tools: stated.expected_tools.as_deref().map(tools),
            allowed_tools: tools(&stated.allowed_tools),
            forbidden_tools: tools(&stated.forbidden_tools),
            expected_calls: stated.expected_calls.iter().map(|call| expected_call(call, privacy)).collect(),
            sampled: stated.sampled,
            time,
            field_times: stated.given.iter().map(|given| if *given { time } else { Time(0) }).collect(),
        }
    }

    /// A run's label becomes evidence, filed where that run is or will be. A task's goes into the catalogue.
    ///
    /// The label hangs from a record of its run where there is one, and so follows the run if that is renamed.
    pub fn add_to(&self, batch: &mut Batch, privacy: &Privacy) {
        let label = self.screen(privacy);
        let Some(run_id) = label.run_id.clone() else { return batch.entries.push(Entry::TaskLabel(label)) };
        // A run that has not arrived yet may be stored under its id or under the hash of that, so both get the label.
        let may_be_hashed = self.run.is_none() && run_id.parse::<Hash>().is_err() && !is_opaque(&run_id);
        let hashed = may_be_hashed.then(|| privacy.hashed(&run_id));
        let hash = hashed.as_ref().and_then(|id| id.parse().ok());
        let copy = hashed.map(|id| evidence(None, id.clone(), Label { run_id: Some(id), ..label.clone() }, None));
        let record = self.run.as_ref().and_then(|run| run.place.record);
        let record = record.map(|(trace_id, span_id)| (TraceId(trace_id), SpanId(span_id)));
        batch.evidence.extend(copy.into_iter().chain([evidence(record, run_id, label, hash)]));
    }
}

fn expected_call(call: &StatedCall, privacy: &Privacy) -> ExpectedCall {
    let arena = Bump::new();
    let hashed =
        |(name, json): &(String, String)| (privacy.name(name), privacy.hash_value(Value::Text(json).parsed(&arena)));
    let arguments = call.arguments.iter().map(hashed).collect();
    ExpectedCall { tool: privacy.tool_name(&call.tool), arguments, key_id: Some(privacy.key_id()) }
}

fn evidence(record: Option<(TraceId, SpanId)>, run_id: Redacted, label: Label, run_id_hash: Option<Hash>) -> Evidence {
    let as_trace = run_id.parse::<TraceId>().ok().filter(|trace_id| trace_id.hex().as_str() == run_id.as_str());
    let (trace_id, anchor) = match record.map(|(trace_id, _)| trace_id).or(as_trace) {
        Some(trace_id) => (trace_id, Anchor::default()),
        // A session is the weakest kind of anchor with an id, so the run's own records overrule it.
        None => (TraceId(digest(&[run_id.as_bytes()])), Anchor { kind: AnchorKind::Session, id: Some(run_id.clone()) }),
    };
    Evidence {
        trace_id,
        // Each label is a row of its own, and assembly merges them.
        span_id: SpanId(digest(&[run_id.as_bytes(), &label.time.0.to_le_bytes()])),
        parent_span_id: record.map(|(_, span_id)| span_id),
        source: Source::Label,
        arrival: label.time,
        anchor,
        facts: Facts { label: Some(Box::new(label)), run_id_hash, ..Facts::default() },
        ..Evidence::default()
    }
}

/// Hashes `pieces` into an id. The hash has no key, so that it outlasts a change of key. That is safe, because the
/// pieces are stored beside it.
fn digest<const BYTES: usize>(pieces: &[&[u8]]) -> [u8; BYTES] {
    let mut digest = [0; BYTES];
    blake3::Hasher::new().update(&pieces.concat()).finalize_xof().fill(&mut digest);
    digest
}
