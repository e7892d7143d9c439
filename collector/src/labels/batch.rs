//! From labels as they were written to rows of the store.

use bumpalo::Bump;
use callgauge_model::{
    Anchor, AnchorKind, Entry, Evidence, ExpectedCall, Facts, Hash, Label, Redacted, Source, SpanId, Time, TraceId,
};
use callgauge_store::Batch;

use super::{Stated, StatedCall};
use crate::privacy::{Privacy, is_opaque};
use crate::value::Value;

/// Takes a label through the privacy step.
///
/// `stored_id` gives the form in which the store has a run's id, or a task's if its second argument is true.
pub fn screen(
    stated: &Stated,
    privacy: &Privacy,
    stored_id: impl Fn(&str, bool) -> Option<String>,
    now: Time,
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
        time: now,
    }
}

fn expected_call(call: &StatedCall, privacy: &Privacy) -> ExpectedCall {
    let arena = Bump::new();
    let hashed =
        |(name, json): &(String, String)| (privacy.name(name), privacy.hash_value(Value::Text(json).parsed(&arena)));
    let arguments = call.arguments.iter().map(hashed).collect();
    ExpectedCall { tool: privacy.tool_name(&call.tool), arguments, key_id: Some(privacy.key_id()) }
}

/// A copy of a label for a run that is yet to come, and whose id may then be stored as a hash.
pub fn under_hashed_id(label: &Label, privacy: &Privacy) -> Option<Label> {
    let id = label.run_id.as_ref().filter(|id| id.parse::<Hash>().is_err() && !is_opaque(id))?;
    Some(Label { run_id: Some(privacy.hashed(id)), ..label.clone() })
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
        let conversation = conversation_of(run_id).map(|conversation| privacy.stored_id(conversation));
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
