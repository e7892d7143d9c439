//! The numbers that a service's telemetry keeps from being whole, each with its cause and its remedy.

use callgauge_derive::frameworks::{Framework, SUPPLY_DEFINITIONS, SUPPLY_VERDICTS};
use serde::{Deserialize, Serialize};

use super::records::RecordCounts;

/// How many runs and calls there are, and how many of them show each thing.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Coverage {
    pub calls: u64,
    pub calls_with_arguments: u64,
    pub calls_checked_by_schema: u64,
    /// The tool's result or the model's reply was recorded, or the call failed with a message.
    pub calls_with_result: u64,
    pub calls_with_reply: u64,
    pub calls_with_outcome: u64,
    /// The response that asked for the call is known.
    pub calls_with_model: u64,
    pub failures: u64,
    pub failures_with_sequel: u64,
    pub runs: u64,
    pub runs_with_model_spans: u64,
    pub runs_with_verdict: u64,
    pub runs_with_expected_tools: u64,
    pub runs_sampled: u64,
    pub runs_with_gaps: u64,
}

#[derive(Serialize)]
pub struct BlindSpot {
    /// The numbers that it keeps from being whole.
    pub numbers: &'static str,
    pub cause: &'static str,
    pub switch: &'static str,
}

/// A thing is lacking where less than this share shows it. Unknown tools and malformed calls never have a schema.
const ENOUGH: f64 = 0.8;

const NOT_RECORDED: &str = "No setting hides them: these calls are not instrumented to record them. Set \
    `gen_ai.tool.call.arguments` and `gen_ai.tool.call.result` on the tools' spans.";
const DESCRIBE_SPANS: &str =
    "Turn on your framework's instrumentation, or describe your own tool spans in a `[[mapping]]`.";
const ADD_MAPPING: &str = "Add the mapping below to the configuration file, and send the traces again.";

/// Gives the blind spots with the most fundamental first. `has_mapping` says that a mapping can be proposed, and
/// `has_copies` that a proxy and something else have recorded the same calls.
pub(super) fn find(seen: &Coverage, records: &RecordCounts, has_mapping: bool, has_copies: bool) -> Vec<BlindSpot> {
    let framework = Framework::of(records.main_framework().unwrap_or_default(), None);
    let lacks = |some: u64, all: u64| (some as f64) < ENOUGH * all as f64;
    let has_runs = seen.runs > 0;
    let shows = &records.shows;
    // A switch is named only where the records show that it is in the way.
    let is_hidden = |shown: bool| shows.withheld_body || !(shown || framework.marks_what_it_hides());
    let unless_shown = |shown, switch| if is_hidden(shown) { switch } else { NOT_RECORDED };
    let candidates = [
        (
            shows.lone_model_span && lacks(seen.calls_with_outcome.min(seen.calls_with_model), seen.calls),
            "all",
            "there is no span around each run, so its requests and executions fall apart and a call may count twice",
            "Start a span before the first request to the model and end it after the last, or set `callgauge.run.id`.",
        ),
        (
            has_copies,
            "all",
            "a proxy and another source record the same calls with no id to join them, so each counts twice",
            "Send `traceparent` with each request, or give both the same run id with `x-callgauge-run` and \
             `callgauge.run.id`, or keep only one of them.",
        ),
        (has_mapping, "all", "some spans look like tool calls, and no dialect reads them", ADD_MAPPING),
        (
            !has_runs && records.frameworks.is_empty() && !has_mapping,
            "all",
            "no agent, model or tool span was recognised",
            DESCRIBE_SPANS,
        ),
        (
            has_runs && seen.calls == 0 && !has_mapping,
            "argument validity, recovery",
            "no tool call is recorded",
            if is_hidden(shows.model_output) { framework.content } else { DESCRIBE_SPANS },
        ),
        (
            lacks(seen.calls_with_arguments, seen.calls),
            "argument validity, rejections",
            "arguments are not recorded, so bad ones show only where the tool refuses them",
            unless_shown(shows.arguments, framework.content),
        ),
        (
            lacks(seen.calls_checked_by_schema, seen.calls_with_arguments),
            "argument validity, rejections",
            "there is no schema to check arguments against, so they count as valid wherever the tool took them",
            framework.definitions.unwrap_or(SUPPLY_DEFINITIONS),
        ),
        (
            lacks(seen.calls_with_result.min(seen.calls_with_outcome), seen.calls),
            "recovery, argument validity",
            "results are not recorded, so an error that a tool returns as its result looks like a success",
            unless_shown(shows.result, framework.results()),
        ),
        (
            seen.calls > 0 && lacks(seen.runs_with_model_spans, seen.runs),
            "argument validity, recovery",
            "there are no model spans, so a call that was rejected before any tool ran is missed",
            "Instrument the model's client too, and export its spans in the same trace.",
        ),
        (
            lacks(seen.failures_with_sequel, seen.failures),
            "recovery",
            "failed calls are not tied to what followed them",
            "Export each run's root span, pass `traceparent` to MCP servers in `_meta`, or set `callgauge.run.id`.",
        ),
        (
            has_runs && seen.runs_with_expected_tools == 0,
            "selection accuracy",
            "no run says which tools were expected",
            "Fill in `expected_tools` in `callgauge label --template --sample 50`.",
        ),
        (has_runs && seen.runs_with_verdict == 0, "task success", "no run has a verdict", SUPPLY_VERDICTS),
        (
            seen.runs_sampled > 0,
            "counts, and any rate if failures are kept more often",
            "traces are sampled",
            "Send callgauge the traces before they are sampled.",
        ),
        (
            records.with_dropped > 0,
            "all",
            "the SDK dropped attributes or events",
            "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT to 10000.",
        ),
        (
            records.with_cut_body > 0,
            "argument validity, recovery",
            "an exporter cut bodies short",
            "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
        ),
    ];
    let found = candidates.into_iter().filter(|(applies, ..)| *applies);
    found.map(|(_, numbers, cause, switch)| BlindSpot { numbers, cause, switch }).collect()
}
