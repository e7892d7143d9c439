//! Task success and tool selection, from labels, attributes and evaluations.

use callgauge_model::{Catalog, Evidence, Label, Redacted};
use itertools::Itertools;

use super::{Run, Selection};

pub fn apply<'a>(run: &mut Run<'a>, labels: &[&'a Evidence], catalog: &'a Catalog) {
    let labels = labels.iter().filter_map(|row| row.facts.label.as_deref());
    let own = labels.filter(|label| label.run_id.as_deref() == Some(&run.id)).max_by_key(|label| label.time);
    run.task_id = own.and_then(|label| label.task_id.as_deref()).or(run.task_id);
    let of_task = run.task_id.and_then(|task| catalog.task_labels.get(task));
    let labels = || own.into_iter().chain(of_task);
    let verdicts = |name: &'static str| {
        let evaluations = run.evidence.iter().flat_map(|row| &row.facts.evaluations);
        evaluations
            .filter(move |evaluation| evaluation.name.as_str() == name)
            .filter_map(|evaluation| evaluation.passed)
    };

    run.success = labels()
        .find_map(|label| label.success)
        .or_else(|| run.evidence.iter().rev().find_map(|row| row.facts.success))
        .or_else(|| verdicts("task_success").next_back());

    let expectation = labels().find(|label| label.expected_tools.is_some() || !label.expected_calls.is_empty());
    run.selection = match expectation {
        Some(label) => Some(select(run, label, &labels().collect_vec())),
        None => verdicts("tool_selection").fold(None, |so_far: Option<Selection>, passed| {
            let Selection { right, decisions, .. } = so_far.unwrap_or_default();
            Some(Selection { right: right + u32::from(passed), decisions: decisions + 1, ..Selection::default() })
        }),
    };
    run.label = labels().cloned().reduce(|own, of_task| Label {
        success: own.success.or(of_task.success),
        expected_tools: own.expected_tools.or(of_task.expected_tools),
        allowed_tools: [own.allowed_tools, of_task.allowed_tools].concat(),
        forbidden_tools: [own.forbidden_tools, of_task.forbidden_tools].concat(),
        expected_calls: if own.expected_calls.is_empty() { of_task.expected_calls } else { own.expected_calls },
        ..own
    });
}

fn select<'a>(run: &Run<'a>, expectation: &'a Label, labels: &[&Label]) -> Selection<'a> {
    let listed = |list: fn(&Label) -> &[Redacted], tool: &str| {
        labels.iter().flat_map(|label| list(label)).any(|name| name.as_str() == tool)
    };
    let is_forbidden = |tool: &str| listed(|label| &label.forbidden_tools, tool);
    let expected = match &expectation.expected_tools {
        Some(tools) => tools.iter().collect_vec(),
        None => expectation.expected_calls.iter().map(|call| &call.tool).collect(),
    };
    let expected =
        expected.into_iter().map(Redacted::as_str).filter(|tool| !is_forbidden(tool)).sorted().dedup().collect_vec();
    let called = run.calls.iter().filter_map(|call| call.tool).sorted().dedup().collect_vec();
    let is_harmless = |tool: &&str| {
        expected.binary_search(tool).is_ok() || (listed(|label| &label.allowed_tools, tool) && !is_forbidden(tool))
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
