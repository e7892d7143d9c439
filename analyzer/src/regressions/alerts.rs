//! What alert rules watch in each service. The judging is done here, so that a rule is only a threshold on one column.

use std::collections::BTreeMap;
use std::time::Duration;

use callgauge_model::Time;
use callgauge_store::NO_TEAM;
use serde::Serialize;

use super::counts::Place;
use super::measure::Measure;
use super::recent::Recent;
use crate::metrics::{self, Dimension, Keys};
use crate::{Engine, Filter, Result};

const APART: [Dimension; 3] = [Dimension::Team, Dimension::Environment, Dimension::Service];
const RANGE: Duration = Duration::from_hours(1);

#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct Alerts {
    #[serde(flatten)]
    place: Place,
    /// The runs in the range.
    runs: u64,
    /// How many regressions began in the range or the baseline, and still hold.
    regressions: u64,
    /// The most harmful of them, in a sentence.
    worst_regression: Option<String>,
    /// The largest fall among those of argument validity, as a share; else 0.
    argument_validity_fall: f64,
    /// The same for recovery.
    recovery_fall: f64,
    /// Calls in the range that a guardrail or a person refused.
    red_lines: u64,
    /// Where the range has no run, how many it would have at the baseline's pace; else 0.
    missing_runs: f64,
}

impl Alerts {
    /// A row for each place that has runs in the filter's range, or in the `baseline` before it. The range is the last
    /// hour unless told. A regression with a smaller `total` than `min_total` gives no fall.
    pub async fn of(
        engine: &Engine,
        filter: &Filter,
        baseline: Duration,
        min_total: u64,
        now: Time,
    ) -> Result<Vec<Self>> {
        let until = filter.until.unwrap_or(now);
        let since = filter.since.unwrap_or(until.minus(RANGE));
        let pace = since.millis_until(until).unwrap_or_default() / 1000.0 / baseline.as_secs_f64();
        let both = Filter { since: Some(since.minus(baseline).max(Time(0))), ..filter.clone() };
        let (earlier, range) =
            (Filter { until: Some(since), ..both.clone() }, Filter { since: Some(since), ..both.clone() });
        let (earlier, current, failures, recent) = tokio::try_join!(
            metrics::grouped(engine, &earlier, &APART, None),
            metrics::grouped(engine, &range, &APART, None),
            metrics::failures(engine, &range, &["team", "environment", "service", "recoverability"]),
            Box::pin(Recent::find(engine, &both)),
        )?;

        let place = |keys| place(keys, engine.has_teams());
        let mut rows = BTreeMap::<Place, Self>::new();
        for row in &earlier {
            rows.entry(place(&row.keys)).or_default().missing_runs = row.numbers.runs as f64 * pace;
        }
        for row in &current {
            rows.insert(place(&row.keys), Self { runs: row.numbers.runs, ..Self::default() });
        }
        for share in failures.iter().filter(|share| share.key("recoverability") == Some("red_line")) {
            rows.entry(place(&share.keys)).or_default().red_lines = share.count;
        }
        for regression in recent.regressions {
            let (row, fall) = (rows.entry(regression.place).or_default(), regression.before - regression.after);
            row.regressions += 1;
            row.worst_regression.get_or_insert(regression.text);
            match regression.subject.measure {
                _ if regression.total < min_total => {}
                Measure::ArgumentValidity => row.argument_validity_fall = row.argument_validity_fall.max(fall),
                Measure::Recovery => row.recovery_fall = row.recovery_fall.max(fall),
                _ => {}
            }
        }
        Ok(rows.into_iter().map(|(place, row)| Self { place, ..row }).collect())
    }
}

fn place(keys: &Keys, has_teams: bool) -> Place {
    let [team, environment, service] = APART.map(|dimension| keys.get(dimension.name()).cloned().flatten());
    Place { team: team.or(has_teams.then(|| NO_TEAM.into())), service, environment }
}
