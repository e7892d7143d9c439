//! Turns labels, as they were written, into rows of the store.

use bumpalo::Bump;
use callgauge_model::{
    Anchor, AnchorKind, Entry, Evidence, ExpectedCall, Facts, Hash, Label, Redacted, RunIndex, Source, SpanId, Time,
    TraceId,
};
use callgauge_store::Batch;

use super::stated::{Stated, StatedCall};
use crate::privacy::{Privacy, is_opaque};
use crate::value::Value;

/// Takes a file's labels through the privacy step, and gives each with its line.
pub fn screen_all(stated: Vec<Stated>, privacy: &Privacy, runs: &impl RunIndex, now: Time) -> Vec<(usize, Label)> {
    let stored_id = |id: &str, of_task| runs.stored_id(id, of_task);
    // Each label is a nanosecond later than the one above it, so that the lower line wins.
    let screened =
        (now.0..).zip(stated).map(|(time, label)| (label.line, screen(&label, privacy, stored_id, Time(time))));
    screened.collect()
}

/// Makes the rows to store. It keeps the labels that match no run, since their runs may still come.
pub fn batch_of(labels: Vec<(usize, Label)>, privacy: &Privacy, runs: &impl RunIndex) -> Batch {
    let labels = labels.into_iter().flat_map(|(_, label)| {
        let is_early = label.run_id.as_ref().is_some_and(|id| runs.stored_id(id, false).is_none());
        let hashed = is_early.then(|| under_hashed_id(&label, privacy)).flatten();
        let hash = hashed.as_ref().and_then(|copy| copy.run_id.as_ref()?.parse().ok());
        hashed.map(|copy| (copy, None)).into_iter().chain([(label, hash)])
    });
    to_batch(labels, |id| runs.record_of(id))
}

/// Takes a label through the privacy step.
///
/// `stored_id` gives the form in which the store has a run's id, or a task's if its second argument is true.
pub(super) fn screen(
    stated: &Stated,
    privacy: &Privacy,
    stored_id: impl Fn(&str, bool) -> Option<String>,
    time: Time,
) -> Label {
    let tools = |names: &[String]| names.iter().map(|name| privacy.tool_name(name)).collect::<Vec<_>>();
    let stored = |text: &str, of_task| stored_id(text, of_task).map(|id| privacy.stored_id(&id));
    // A trace id is never hashed.
    let as_trace_id = |text: &str| text.parse::<TraceId>().ok().map(Redacted::from);
    let run_id = |text: &str| stored(text, false).or_else(|| as_trace_id(text)).unwrap_or_else(|| privacy.id(text));
    Label {
        run_id: stated.run_id.as_deref().map(run_id),
        task_id: stated.task_id.as_deref().map(|text| stored(text, true).unwrap_or_else(|| privacy.id(text))),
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

fn expected_call(call: &StatedCall, privacy: &Privacy) -> ExpectedCall {
    let arena = Bump::new();
    let hashed =
        |(name, json): &(String, String)| (privacy.name(name), privacy.hash_value(Value::Text(json).parsed(&arena)));
    let arguments = call.arguments.iter().map(hashed).collect();
    ExpectedCall { tool: privacy.tool_name(&call.tool), arguments, key_id: Some(privacy.key_id()) }
}

/// Copies a label under the hash of its run's id. A run that has not arrived yet may be stored under either form.
fn under_hashed_id(label: &Label, privacy: &Privacy) -> Option<Label> {
    let id = label.run_id.as_ref().filter(|id| id.parse::<Hash>().is_err() && !is_opaque(id))?;
    Some(Label { run_id: Some(privacy.hashed(id)), ..label.clone() })
}

/// A run's label becomes evidence, filed where that run is or will be. A task's goes into the catalogue.
///
/// Where `record_of` gives a record of the run, the label hangs from it, and so follows it if the run is renamed.
/// A label that has a copy under the hash of its run's id comes with that hash.
pub(super) fn to_batch(
    labels: impl IntoIterator<Item = (Label, Option<Hash>)>,
    record_of: impl Fn(&str) -> Option<(TraceId, SpanId)>,
) -> Batch {
    let mut batch = Batch::default();
    for (label, hash) in labels {
        match label.run_id.clone() {
            Some(run_id) => batch.evidence.extend([evidence(record_of(&run_id), run_id, label, hash)]),
            None => batch.entries.push(Entry::TaskLabel(label)),
        }
    }
    batch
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
