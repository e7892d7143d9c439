//! Leaves out a rise that comes from running hard tasks more often, where each task goes as it did before.

use itertools::Itertools;
use serde::Deserialize;

use super::counts::{Counts, Place};
use super::measure::Measure;
use super::row::Regression;
use super::series::STILL_WORSE;
use super::totals::Totals;
use super::{read, steps};
use crate::metrics::Dimension;
use crate::{Engine, Filter, Result};

/// The mix is judged only where this share of the trials since the rise are of tasks that also ran before it.
const LEAST_SHARED: f64 = 0.8;

/// The `rows` that the mix of tasks does not explain. `filter` picks the runs that they were found in.
pub async fn unexplained(engine: &Engine, filter: &Filter, mut rows: Vec<Regression>) -> Result<Vec<Regression>> {
    let places: Vec<Place> = rows.iter().map(|row| row.place.clone()).unique().collect();
    for place in places {
        let filter = place.narrow(filter);
        if !repeats_tasks(engine, &filter).await? {
            continue;
        }
        let starts = step_starts(&rows, &place);
        let stepping = engine.with_periods(move |micros| steps::start_of(&starts, micros.div_euclid(1000)))?;
        let tasks = read::counts(&stepping, &filter, &[Dimension::Task]).await?;
        rows.retain(|row| {
            let sides = tasks.values().map(|counts| sides(counts, row)).collect_vec();
            row.place != place || !is_explained(row.subject.measure, &sides)
        });
    }
    Ok(rows)
}

/// Whether there are several tasks, and they are run again and again. Otherwise they are not worth reading one by one.
async fn repeats_tasks(engine: &Engine, filter: &Filter) -> Result<bool> {
    #[derive(Deserialize)]
    struct Row {
        tasks: u64,
        runs: u64,
    }
    let sql = format!(
        "SELECT count(DISTINCT task_id) AS tasks, coalesce(sum(_rows), 0) AS runs FROM rolled.runs
         WHERE task_id IS NOT NULL AND {}",
        filter.on_runs()
    );
    Ok(engine.rows::<Row>(&sql).await?.pop().is_some_and(|row| row.tasks > 1 && row.runs >= 2 * row.tasks))
}

/// The times at which the baseline or the rise of one of a place's rows starts.
fn step_starts(rows: &[Regression], place: &Place) -> Vec<i64> {
    let own = rows.iter().filter(|row| row.place == *place);
    own.flat_map(|row| [row.baseline_start, row.since]).flatten().chain([0]).sorted().dedup().collect()
}

/// One task's sums in a row's baseline, and since its rise.
fn sides(counts: &Counts, row: &Regression) -> [Totals; 2] {
    let mut sides = [Totals::default(); 2];
    for (start, totals) in counts.series(&row.subject) {
        if Some(start) >= row.baseline_start {
            sides[usize::from(Some(start) >= row.since)] += totals;
        }
    }
    sides
}

/// Whether the baseline, weighted to today's mix of tasks, gives most of the rise, and the rest of it may be chance.
fn is_explained(measure: Measure, tasks: &[[Totals; 2]]) -> bool {
    let (mut before, mut since, mut expected, mut shared) =
        (Totals::default(), Totals::default(), Totals::default(), Totals::default());
    for [earlier, later] in tasks {
        before += *earlier;
        since += *later;
        if earlier.trials.total() > 0.0 && later.trials.total() > 0.0 {
            expected += earlier.weighted(later.trials.total() / earlier.trials.total());
            shared += *later;
        }
    }
    let rise = |totals: &Totals| measure.level(totals) - measure.level(&before);
    shared.trials.total() > LEAST_SHARED * since.trials.total()
        && rise(&expected) >= rise(&since) / 2.0
        && !(measure.is_worse(&expected, &shared, 1.0) && measure.evidence(&expected, &shared) >= STILL_WORSE)
}
