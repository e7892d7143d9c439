//! Many runs over a stretch of time, made a batch at a time so that memory stays flat.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::trace::SpanData;
use rand::{Rng, SeedableRng};

use crate::agent::Agent;
use crate::model::MODELS;
use crate::task::Task;
use crate::{Detail, Dice, Label, Release, telemetry};

#[derive(Clone)]
pub struct Plan {
    pub seed: u64,
    /// Live one after another, each for an equal share of the runs.
    pub releases: Vec<Release>,
    pub runs: u32,
    /// Runs start evenly over the `period` before `end`.
    pub end: SystemTime,
    pub period: Duration,
    pub detail: Detail,
    /// A batch ends with the run that brings it to this many spans.
    pub batch_spans: usize,
}

/// Whole runs of one release.
pub struct Batch {
    /// In a fixed order, which the SDK's `Resource` does not keep.
    pub resource: Vec<KeyValue>,
    pub spans: Vec<SpanData>,
    pub labels: Vec<Label>,
    pub calls: u64,
}

impl Plan {
    pub fn batches(&self) -> impl Iterator<Item = Batch> {
        let mut dice = Dice::seed_from_u64(self.seed);
        let (tracer, ended) = telemetry::tracer(Dice::from_rng(&mut dice));
        let tasks = Task::all();
        let mut runs = (0..self.runs).peekable();
        std::iter::from_fn(move || {
            let live = self.release_of(*runs.peek()?);
            let release = self.releases.get(live)?;
            let mut batch = Batch::new(release);
            while let Some(run) = runs.next_if(|&run| self.release_of(run) == live) {
                let model = &MODELS[dice.random_range(0..MODELS.len())];
                let agent = Agent { tracer: &tracer, release, model, detail: self.detail };
                let start = self.end - self.period / self.runs * (self.runs - run);
                let (label, calls) = agent.run(&tasks[run as usize % tasks.len()], start, &mut dice);
                batch.spans.extend(ended.try_iter());
                batch.labels.push(label);
                batch.calls += calls;
                if batch.spans.len() >= self.batch_spans {
                    break;
                }
            }
            Some(batch)
        })
    }

    fn release_of(&self, run: u32) -> usize {
        run as usize * self.releases.len() / self.runs as usize
    }
}

impl Batch {
    fn new(release: &Release) -> Self {
        let resource = vec![
            KeyValue::new("service.name", "shop-support"),
            KeyValue::new("service.version", release.version.clone()),
            KeyValue::new("deployment.environment.name", "example"),
        ];
        Self { resource, spans: Vec::new(), labels: Vec::new(), calls: 0 }
    }

    /// As JSON Lines.
    pub fn write_labels(&self, out: &mut impl Write) -> io::Result<()> {
        self.labels.iter().try_for_each(|label| {
            serde_json::to_writer(&mut *out, label)?;
            out.write_all(b"\n")
        })
    }

    pub fn into_request(self) -> ExportTraceServiceRequest {
        let resource = ResourceAttributesWithSchema { attributes: self.resource.into(), schema_url: None };
        ExportTraceServiceRequest { resource_spans: group_spans_by_resource_and_scope(self.spans, &resource) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle;

    fn plan(version: &str, detail: Detail) -> Plan {
        Plan { releases: vec![version.parse().unwrap()], runs: 300, detail, ..bundle::plan() }
    }

    fn successes(plan: &Plan) -> Vec<bool> {
        plan.batches().flat_map(|batch| batch.labels).map(|label| label.success).collect()
    }

    /// The calls that were made, and those that have a tool span.
    fn calls_and_tool_spans(plan: &Plan) -> (u64, u64) {
        plan.batches().fold((0, 0), |(calls, spans), batch| {
            let traced = batch.spans.iter().filter(|span| span.name.starts_with("execute_tool")).count();
            (calls + batch.calls, spans + traced as u64)
        })
    }

    #[test]
    fn better_tools_make_the_same_script_succeed_more_often_but_not_always() {
        let succeeded = |version| successes(&plan(version, Detail::Lean)).iter().filter(|&&ok| ok).count();
        assert!((120..220).contains(&succeeded("1.0.0")));
        assert!((270..300).contains(&succeeded("2.0.0")));
    }

    #[test]
    fn a_lean_run_does_what_a_full_one_does() {
        assert_eq!(successes(&plan("1.0.0", Detail::Lean)), successes(&plan("1.0.0", Detail::Full)));
    }

    #[test]
    fn rejected_calls_get_a_tool_span_only_where_no_message_shows_them() {
        let (calls, traced) = calls_and_tool_spans(&plan("1.0.0", Detail::Full));
        assert!(traced < calls);
        assert_eq!(calls_and_tool_spans(&plan("1.0.0", Detail::Lean)), (calls, calls));
    }

    #[test]
    fn another_seed_gives_other_runs() {
        let first_run = |seed| Plan { seed, ..bundle::plan() }.batches().next().unwrap().labels.remove(0).run_id;
        assert_ne!(first_run(1), first_run(2));
    }
}
