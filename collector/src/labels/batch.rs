//! From labels as they were written to rows of the store.

use bumpalo::Bump;
use callgauge_model::{
    Anchor, AnchorKind, Entry, Evidence, ExpectedCall, Facts, Hash, Label, Redacted, Source, SpanId, Time, TraceId,
};
use callgauge_store::Batch;

use super::{Stated, StatedCall};
use crate::privacy::Privacy;
use crate::value::Value;

/// Takes a label through the privacy step.
///
/// Where ids are hashed, users see the hashes and may label by them. `is_stored` knows those, so that they are not
/// hashed again.
pub fn screen(stated: &Stated, privacy: &Privacy, is_stored: impl Fn(&str) -> bool, now: Time) -> Label {
    let tools = |names: &[String]| names.iter().map(|name| privacy.tool_name(name)).collect::<Vec<_>>();
    let id = |text: &str| if is_stored(text) { as_shown(text, privacy) } else { privacy.id(text) };
    // A trace id is never hashed, but a run's own id may look like one.
    let as_trace_id = |text: &str| text.parse::<TraceId>().ok().filter(|_| !is_stored(&privacy.id(text)));
    let run_id = |text: &str| as_trace_id(text).map_or_else(|| id(text), Redacted::from);
    Label {
        run_id: stated.run_id.as_deref().map(run_id),
        task_id: stated.task_id.as_deref().map(id),
        success: stated.success,
        expected_tools: stated.expected_tools.as_deref().map(tools),
        allowed_tools: tools(&stated.allowed_tools),
        forbidden_tools: tools(&stated.forbidden_tools),
        expected_calls: stated.expected_calls.iter().map(|call| expected_call(call, privacy)).collect(),
        sampled: stated.sampled,
        time: now,
    }
}

fn expected_call(call: &StatedCall, privacy: &Privacy) -> ExpectedCall {
    let arena = Bump::new();
    let hashed =
        |(name, json): &(String, String)| (privacy.name(name), privacy.hash_value(Value::Text(json).parsed(&arena)));
    ExpectedCall { tool: privacy.tool_name(&call.tool), arguments: call.arguments.iter().map(hashed).collect() }
}

/// An id that has been through the privacy step before.
fn as_shown(id: &str, privacy: &Privacy) -> Redacted {
    let as_hash = |text: &str| text.parse::<Hash>().ok().map(Redacted::from).filter(|hash| hash.as_str() == text);
    match conversation_of(id).and_then(as_hash) {
        Some(_) => privacy.name(id),
        None => as_hash(id).unwrap_or_else(|| privacy.id(id)),
    }
}

/// The later runs of a conversation are named `ID~2`, `ID~3` and so on.
fn conversation_of(run_id: &str) -> Option<&str> {
    run_id.rsplit_once('~').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(conversation, _)| conversation)
}

/// A run's label becomes evidence, filed where that run is or will be. A task's goes into the catalogue.
pub fn to_batch(labels: impl IntoIterator<Item = Label>, privacy: &Privacy) -> Batch {
    let mut batch = Batch::default();
    for label in labels {
        let Some(run_id) = &label.run_id else {
            batch.entries.push(Entry::TaskLabel(label));
            continue;
        };
        let conversation = conversation_of(run_id).map(|conversation| as_shown(conversation, privacy));
        batch.evidence.extend(conversation.iter().chain([run_id]).map(|group| evidence(group, run_id, &label)));
    }
    batch
}

fn evidence(group: &Redacted, run_id: &str, label: &Label) -> Evidence {
    let (trace_id, anchor) = match group.parse::<TraceId>() {
        Ok(trace_id) if trace_id.hex().as_str() == group.as_str() => (trace_id, Anchor::default()),
        // The weakest kind that has an id: a stronger one would change how the group is split into runs.
        _ => (TraceId(digest(&[group.as_bytes()])), Anchor { kind: AnchorKind::Session, id: Some(group.clone()) }),
    };
    Evidence {
        trace_id,
        // Each label is a row of its own, and assembly takes the newest.
        span_id: SpanId(digest(&[run_id.as_bytes(), &label.time.0.to_le_bytes()])),
        source: Source::Label,
        arrival: label.time,
        anchor,
        facts: Facts { label: Some(Box::new(label.clone())), ..Facts::default() },
        ..Evidence::default()
    }
}

/// Not keyed, so that it outlasts a change of key. It is made only of what is stored beside it.
fn digest<const BYTES: usize>(pieces: &[&[u8]]) -> [u8; BYTES] {
    let mut digest = [0; BYTES];
    blake3::Hasher::new().update(&pieces.concat()).finalize_xof().fill(&mut digest);
    digest
}
