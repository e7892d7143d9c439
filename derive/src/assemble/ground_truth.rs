//! Task success and tool selection, from labels, attributes and evaluations.

use callgauge_model::{Catalog, Evidence, Label, LabelField, Redacted};
use itertools::Itertools;

use super::model::{Run, Selection};

/// Sets the run's label, verdict and tool selection. `labels` are those in the run's group, which is called `name`.
pub fn apply<'a>(run: &mut Run<'a>, name: &str, labels: &[&'a Evidence], catalog: &'a Catalog) {
    // A label that lies in one of the run's traces is the run's, whatever the run is called now.
    let own = labels.iter().filter_map(|row| {
        row.facts.label.as_deref().filter(|label| row.anchor.id.is_none() || label.run_id.as_deref() == Some(name))
    });
    let own = own.collect_vec();
    let latest = |field| own.iter().copied().max_by_key(|label| label.time_of(field));
    run.task_id = latest(LabelField::TaskId).and_then(|label| label.task_id.as_deref()).or(run.task_id);
    let of_task = run.task_id.and_then(|task| catalog.task_labels.get(task));

    let mut merged = Label::default();
    own.iter().for_each(|label| merged.merge(label));
    let both = [merged].into_iter().chain(of_task.cloned()).reduce(|own, of_task| Label {
        success: own.success.or(of_task.success),
        expected_tools: own.expected_tools.or(of_task.expected_tools),
        allowed_tools: [own.allowed_tools, of_task.allowed_tools].concat(),
        forbidden_tools: [own.forbidden_tools, of_task.forbidden_tools].concat(),
        expected_calls: if own.expected_calls.is_empty() { of_task.expected_calls } else { own.expected_calls },
        ..own
    });
    run.label = both.filter(|label| !label.is_blank());

    let verdicts = |name: &'static str| {
        let evaluations = run.evidence.iter().flat_map(|row| &row.facts.evaluations);
        evaluations
            .filter(move |evaluation| evaluation.name.as_str() == name)
            .filter_map(|evaluation| evaluation.passed)
    };
    run.success = (run.label.as_ref().and_then(|label| label.success))
        .or_else(|| run.evidence.iter().rev().find_map(|row| row.facts.success))
        .or_else(|| verdicts("task_success").next_back());

    let expected = expected_tools(latest(LabelField::ExpectedTools), latest(LabelField::ExpectedCalls))
        .or_else(|| expected_tools(of_task, of_task));
    run.selection = match expected.zip(run.label.as_ref()) {
        // An injected fault may be what turned the agent to another tool, or stopped it early.
        _ if run.has_injected_fault() => None,
        Some((expected, label)) => Some(select(run, expected, label)),
        None => verdicts("tool_selection").fold(None, |so_far: Option<Selection>, passed| {
            let Selection { right, decisions, .. } = so_far.unwrap_or_default();
            Some(Selection { right: right + u32::from(passed), decisions: decisions + 1, ..Selection::default() })
        }),
    };
}

/// The `expected_tools` of one label, or else the tools of the `expected_calls` of another.
fn expected_tools<'a>(with_tools: Option<&'a Label>, with_calls: Option<&'a Label>) -> Option<Vec<&'a str>> {
    let tools = with_tools.and_then(|label| label.expected_tools.as_ref());
    let calls = with_calls.map(|label| &label.expected_calls).filter(|calls| !calls.is_empty());
    (tools.map(|tools| tools.iter().map(Redacted::as_str).collect()))
        .or_else(|| calls.map(|calls| calls.iter().map(|call| call.tool.as_str()).collect()))
}

fn select<'a>(run: &Run<'a>, expected: Vec<&'a str>, label: &Label) -> Selection<'a> {
    let listed = |list: &[Redacted], tool: &str| list.iter().any(|name| name.as_str() == tool);
    let is_forbidden = |tool: &str| listed(&label.forbidden_tools, tool);
    let expected = expected.into_iter().filter(|tool| !is_forbidden(tool)).sorted().dedup().collect_vec();
    let called = run.calls.iter().filter_map(|call| call.tool).sorted().dedup().collect_vec();
    let is_harmless = |tool: &&str| {
        expected.binary_search(tool).is_ok() || (listed(&label.allowed_tools, tool) && !is_forbidden(tool))
    };
    let wrong = called.iter().copied().filter(|tool| !is_harmless(tool)).collect_vec();
    let missed = expected.iter().copied().filter(|tool| called.binary_search(tool).is_err()).collect_vec();
    let right = (expected.len() - missed.len()) as u32;
    Selection {
        right,
        decisions: right + wrong.len().max(missed.len()) as u32,
        expected: expected.len() as u32,
        wrong,
        missed,
    }
}
