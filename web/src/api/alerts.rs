//! What alert rules watch. The judging is done here, so that a rule is only a threshold on one column.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use callgauge_model::Time;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Api, Filters, Page, Paged, Problem, Rows};
use callgauge_analyzer::compare::Change;
use callgauge_analyzer::metrics::{self, Dimension, Keys, Numbers, Rate};
use callgauge_analyzer::{Error, Filter, parse_duration};

const APART: [Dimension; 2] = [Dimension::Environment, Dimension::Service];
const WINDOW: Duration = Duration::from_hours(1);
const MIN_TOTAL: u32 = 30;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Baseline {
    /// How much of the time before `from` shows what is normal; `7d` unless told.
    baseline: Option<String>,
    /// A rate over fewer trials than this, in the range or in the baseline, has no fall; 30 unless told.
    min_total: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Watch {
    environment: Option<String>,
    service: Option<String>,
    /// The runs in the range.
    runs: u64,
    /// The least fall that the change's 95% interval allows, as a share; 0 if it allows none, or on a small sample.
    argument_validity_fall: f64,
    /// The same for recovery.
    recovery_fall: f64,
    /// Calls that a guardrail or a person refused.
    red_lines: u64,
    /// Where the range has no run, how many it would have at the baseline's pace; else 0.
    missing_runs: f64,
}

/// A range against the time before it, with a row for each environment and service that has runs in either.
///
/// The range is the hour up to `to` unless `from` is given.
#[utoipa::path(get, path = "/api/v1/alerts", params(Filters, Baseline, Page), responses(Rows<Watch>))]
pub(super) async fn alerts(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Baseline>,
) -> Result<Rows<Watch>, Problem> {
    let baseline = parse_duration(own.baseline.as_deref().unwrap_or("7d"));
    let baseline = baseline.ok_or_else(|| Error::parameter("baseline", "expected a time such as 24h or 7d"))?;
    let min_total = own.min_total.unwrap_or(MIN_TOTAL).into();
    let until = filter.until.unwrap_or_else(Time::now);
    let since = filter.since.unwrap_or(until.minus(WINDOW));
    let pace = since.millis_until(until).unwrap_or_default() / 1000.0 / baseline.as_secs_f64();
    let before = Filter { since: Some(since.minus(baseline).max(Time(0))), until: Some(since), ..filter.clone() };
    let now = Filter { since: Some(since), ..filter };
    api.ask(async move |engine| {
        let (before, now, failures) = tokio::try_join!(
            metrics::grouped(&engine, &before, &APART, None),
            metrics::grouped(&engine, &now, &APART, None),
            metrics::failures(&engine, &now, &["environment", "service", "recoverability"]),
        )?;
        let red_lines = failures.iter().filter(|share| share.key("recoverability") == Some("red_line"));
        let red_lines: HashMap<_, _> = red_lines.map(|share| (place(&share.keys), share.count)).collect();
        let mut places = BTreeMap::<_, [Numbers; 2]>::new();
        for (slice, rows) in [before, now].into_iter().enumerate() {
            rows.into_iter().for_each(|row| places.entry(place(&row.keys)).or_default()[slice] = row.numbers);
        }
        page.of(places.into_iter().map(|(place, [before, now])| {
            let (red_lines, [environment, service]) = (red_lines.get(&place).copied().unwrap_or_default(), place);
            Watch {
                environment,
                service,
                runs: now.runs,
                argument_validity_fall: fall(before.argument_validity, now.argument_validity, min_total),
                recovery_fall: fall(before.recovery, now.recovery, min_total),
                red_lines,
                missing_runs: if now.runs == 0 { before.runs as f64 * pace } else { 0.0 },
            }
        }))
    })
    .await
}

fn place(keys: &Keys) -> [Option<String>; 2] {
    APART.map(|dimension| keys.get(dimension.name()).cloned().flatten())
}

fn fall(before: Rate, now: Rate, min_total: u64) -> f64 {
    let at_best = Change::of_independent(before, now).high.filter(|_| before.total.min(now.total) >= min_total);
    at_best.map_or(0.0, |change| (-change).max(0.0))
}
