//! The report, as plain data. The terminal, Markdown, JSON and the web page all show this.

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

use crate::advice::{self, Advice};
use crate::metrics::percentiles::{self, Latency};
use crate::metrics::{self, Confusion, Dimension, EndingShare, FaultNumbers, Numbers, Row, Share, Waste};
use crate::text::{count, counted};
use crate::{Engine, Filter, Result};

/// `callgauge rejections` and the API's lists have the rest.
const TOP: usize = 20;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Report {
    #[serde(flatten)]
    pub numbers: Numbers,
    /// Of the calls that ran. Null where none has a duration.
    pub latency_ms: Option<Latency>,
    /// Null where the telemetry counts none.
    pub tokens: Option<metrics::Tokens>,
    /// When the first run started, in RFC 3339.
    pub first_run: Option<String>,
    pub last_run: Option<String>,
    /// What the reader must know before trusting the numbers.
    pub warnings: Vec<String>,
    /// How the runs ended, the commonest first.
    pub endings: Vec<EndingShare>,
    /// What the turns that went on failed calls cost.
    pub failed_calls: Waste,
    pub by: Vec<Dimension>,
    /// The numbers for each value of `by`: days in order, others with the most calls first.
    pub groups: Vec<Row>,
    /// The commonest, by tool, parameter, rule and what was expected.
    pub rejections: Vec<Share>,
    /// Failed calls, by whether trying again could help.
    pub by_recoverability: Vec<Share>,
    /// Failed calls, by what the model did next.
    pub by_reaction: Vec<Share>,
    /// The commonest.
    pub confusions: Vec<Confusion>,
    /// Injected faults, by kind and tool.
    pub faults: Vec<FaultNumbers>,
    /// What to fix next.
    pub advice: Advice,
}

impl Report {
    /// `settings` and `trace_url` are for the advice.
    pub async fn new(
        engine: &Engine,
        filter: &Filter,
        by: &[Dimension],
        settings: &advice::Settings,
        trace_url: Option<&str>,
    ) -> Result<Self> {
        let advice = advice::advise(engine, filter, settings, trace_url);
        let (advice, report) = tokio::try_join!(advice, Self::without_advice(engine, filter, by))?;
        Ok(Self { advice, ..report })
    }

    /// All but the advice, which is left empty.
    pub async fn without_advice(engine: &Engine, filter: &Filter, by: &[Dimension]) -> Result<Self> {
        let (numbers, mut groups, mut rejections, splits, mut confusions, endings, failed_calls, others) = tokio::try_join!(
            metrics::summary(engine, filter),
            metrics::grouped(engine, filter, by, None),
            metrics::rejections(engine, filter, &["tool", "parameter", "rule", "expected"]),
            metrics::failures_by_each(engine, filter, ["recoverability", "reaction"]),
            metrics::confusions(engine, filter),
            metrics::endings(engine, filter),
            metrics::wasted_on_failures(engine, filter),
            futures::future::try_join3(
                metrics::extent(engine, filter),
                percentiles::latency(engine, filter, by),
                metrics::tokens(engine, filter),
            ),
        )?;
        let (extent, (latency_ms, of_groups), tokens) = others;
        groups.iter_mut().for_each(|group| group.latency_ms = of_groups.get(&group.keys).copied());
        if !by.contains(&Dimension::Day) {
            groups.sort_by_key(|group| Reverse(group.numbers.calls));
        }
        let faults = if numbers.injected_faults > 0 { metrics::faults(engine, filter).await? } else { Vec::new() };
        rejections.truncate(TOP);
        confusions.truncate(TOP);
        let [first_run, last_run] = [extent.first, extent.last].map(|micros| micros.map(crate::sql::instant));
        let mut warnings = filter.misses(engine, numbers.runs > 0).await?;
        if numbers.runs == 0 && *filter == Filter::default() && !engine.is_empty() {
            warnings.push("The store holds records, but no tool call, agent span or model span among them.".into());
        }
        warnings.extend(crate::misses::missing_attributes(engine, by, &groups).await?);
        warnings.extend(cautions(&numbers));
        let (by, [by_recoverability, by_reaction]) = (by.to_vec(), splits);
        Ok(Self {
            numbers,
            latency_ms,
            tokens,
            first_run,
            last_run,
            warnings,
            endings,
            failed_calls,
            by,
            groups,
            rejections,
            by_recoverability,
            by_reaction,
            confusions,
            faults,
            advice: Advice::default(),
        })
    }
}

/// What makes these numbers less than they seem.
pub fn cautions(numbers: &Numbers) -> Vec<String> {
    let of_runs = |part| format!("{} of {}", count(part), counted(numbers.runs, "run"));
    let picked = numbers.labelled_runs - numbers.randomly_labelled_runs;
    let cautions = [
        (numbers.sampled_runs > 0).then(|| {
            let sampled = of_runs(numbers.sampled_runs);
            format!(
                "Traces are sampled in {sampled}: counts are too low, and rates are off if the sampler favours errors."
            )
        }),
        (numbers.runs_with_gaps > 0).then(|| {
            format!("Spans or attributes are missing from {}, so calls may be too.", of_runs(numbers.runs_with_gaps))
        }),
        (picked > 0 && numbers.labelled_runs < numbers.runs).then(|| {
            format!("Labels on {} were not drawn at random, so they give no estimate for the rest.", of_runs(picked))
        }),
        (numbers.runs_with_faults > 0).then(|| {
            let (faults, runs) =
                (counted(numbers.injected_faults, "injected fault"), of_runs(numbers.runs_with_faults));
            format!("The rates leave out {faults}. Selection and task success leave out {runs}, which had one.")
        }),
    ];
    cautions.into_iter().flatten().collect()
}
