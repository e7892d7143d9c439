//! Against a saved baseline, over the same tasks: no number may fall further than its margin, and no tool may regress.

use std::collections::HashMap;

use callgauge_model::Time;
use chrono::SecondsFormat;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::gate::{Gate, SLACK, Status, too_few};
use super::margin::Margin;
use crate::compare::{Change, Number, Observed, Runs, Sample, Verdict};
use crate::regressions::{Measure, Regression, Rename, Slice};
use crate::sql::quote;
use crate::text::{count, counted, percent};
use crate::{Engine, Error, Filter, Result};

const FORMAT: u32 = 1;
const DEFAULT_MARGIN: f64 = 0.05;

/// A slice's sums for each task. It holds no content, and can be committed beside the evaluation.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    callgauge_baseline: u32,
    /// To notice a later slice that still holds the baseline's own runs.
    last_run: LastRun,
    #[serde(flatten)]
    sample: Sample,
    /// A file from version 0.1.0 has none.
    #[serde(default)]
    measures: Option<Slice>,
}

#[derive(Debug, Serialize, Deserialize)]
struct LastRun {
    run_id: String,
    micros: i64,
}

/// The runs of one task, or with no task, in the baseline and now.
struct Pair<'a> {
    task: Option<&'a str>,
    before: &'a Runs,
    after: &'a Runs,
}

impl Baseline {
    pub async fn of(engine: &Engine, filter: &Filter) -> Result<Self> {
        let last_run = format!(
            "SELECT run_id, CAST(run_time AS BIGINT) AS micros FROM runs WHERE {} ORDER BY micros DESC, run_id LIMIT 1",
            filter.on_runs()
        );
        let (sample, measures, mut last_run) =
            tokio::try_join!(Sample::of(engine, filter), Slice::of(engine, filter), engine.rows(&last_run))?;
        let last_run = last_run.pop().ok_or_else(|| Error::parameter("baseline", "no run matches"))?;
        Ok(Self { callgauge_baseline: FORMAT, last_run, sample, measures: Some(measures) })
    }

    pub fn parse(json: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            callgauge_baseline: u32,
        }
        let json = json.trim_start_matches('\u{feff}');
        let foreign = |error: serde_json::Error| {
            format!("it is not what `check --save-baseline` writes (line {}, column {})", error.line(), error.column())
        };
        let Versioned { callgauge_baseline: format } = serde_json::from_str(json).map_err(foreign)?;
        if format != FORMAT {
            return Err(format!("it has format {format}, and this callgauge reads format {FORMAT}"));
        }
        let baseline: Self = serde_json::from_str(json).map_err(foreign)?;
        let is_possible = |part: &Runs| {
            part.runs <= u32::MAX.into() && Number::ALL.iter().all(|&number| part.trials.get(number).is_possible())
        };
        let is_sound = baseline.sample.parts().all(|(_, part)| is_possible(part))
            && baseline.sample.runs() > 0
            && baseline.measures.iter().all(Slice::is_possible);
        if is_sound { Ok(baseline) } else { Err("no runs can have its sums; save it again".into()) }
    }

    pub(super) async fn judge(
        &self,
        engine: &Engine,
        filter: &Filter,
        margins: &[Margin],
        min_trials: u64,
    ) -> Result<Vec<Gate>> {
        let mut sample = Sample::of(engine, filter).await?;
        let mut gates = Vec::from_iter(self.own_runs(engine, filter, &sample).await?);
        if self.sample.tasks.is_empty() {
            sample.forget_tasks();
        } else {
            gates.push(self.every_task_ran(&sample));
        }
        let pairs = self.sample.parts().filter_map(|(task, before)| {
            let after = task.map_or(Some(&sample.without_task), |task| sample.tasks.get(task))?;
            (before.runs > 0 && after.runs > 0).then_some(Pair { task, before, after })
        });
        let pairs = pairs.collect_vec();
        let mut numbers = Vec::from_iter(Number::ALL.iter().map(|&number| {
            no_regression(number, &pairs, Margin::of(number.into(), margins).unwrap_or(DEFAULT_MARGIN), min_trials)
        }));
        if numbers.iter().all(|gate| gate.status == Status::Skipped) {
            numbers.iter_mut().for_each(|gate| gate.status = Status::Undecided);
        }
        gates.extend(numbers);
        gates.push(self.nothing_else_is_worse(engine, filter, &pairs, margins).await?);
        Ok(gates)
    }

    /// The detector's gate. It leaves the whole agent's four numbers to their own gates, which pair runs by task.
    async fn nothing_else_is_worse(
        &self,
        engine: &Engine,
        filter: &Filter,
        pairs: &[Pair<'_>],
        margins: &[Margin],
    ) -> Result<Gate> {
        let gate = |status, message: &str| Gate::new("regressions against the baseline", status, message);
        let Some(before) = self.measures.as_ref().map(|measures| measures.renamed(engine.aliases())) else {
            return Ok(gate(Status::Skipped, "the baseline has no sums for tools; save it again to check them"));
        };
        let weights: HashMap<_, _> = pairs.iter().map(|pair| pair.task).zip(weights(pairs)).collect();
        let after = match self.sample.tasks.is_empty() {
            true => Slice::of(engine, filter).await?,
            false => Slice::weighted(engine, filter, |task| weights.get(&task).copied()).await?,
        };
        let has_own_gate = |row: &Regression| {
            row.subject.tool.is_none() && Number::ALL.iter().any(|&number| Measure::from(number) == row.subject.measure)
        };
        let rows = after.regressions_from(&before).into_iter();
        let rows = rows.filter(|row| !has_own_gate(row) && !Margin::allows(row, margins));
        let mut details = rows.map(|row| format!("{} ({})", row.text, row.subject.measure)).collect_vec();
        let gate = match details.len() as u64 {
            0 => gate(Status::Passed, "no tool or other measure is clearly worse than in the baseline"),
            found => gate(Status::Failed, &format!("{} against the baseline", counted(found, "regression"))),
        };
        details.extend(after.renames_from(&before).iter().map(Rename::sentence));
        Ok(Gate { details, ..gate })
    }

    /// Old runs among the new would hide both a regression and a task that no longer runs.
    async fn own_runs(&self, engine: &Engine, filter: &Filter, sample: &Sample) -> Result<Option<Gate>> {
        let LastRun { run_id, micros } = &self.last_run;
        let same_run = filter.and(&format!("run_id = {} AND CAST(run_time AS BIGINT) = {micros}", quote(run_id)));
        let sql = format!("SELECT run_id FROM runs WHERE {}", same_run.on_runs());
        if sample.runs() <= self.sample.runs() || engine.texts(&sql).await?.is_empty() {
            return Ok(None);
        }
        let since =
            Time(micros.saturating_add(1).saturating_mul(1000)).utc().to_rfc3339_opts(SecondsFormat::Micros, true);
        let message = format!("the baseline's own runs are among these; leave them out, as with --since {since}");
        Ok(Some(Gate::new("only new runs", Status::Undecided, message)))
    }

    fn every_task_ran(&self, sample: &Sample) -> Gate {
        let missing = self.sample.tasks.keys().filter(|task| !sample.tasks.contains_key(*task));
        let details = missing.map(|task| format!("{task} has no run")).collect_vec();
        let tasks = counted(self.sample.tasks.len() as u64, "task");
        let (status, mut message) = match details.len() as u64 {
            0 => (Status::Passed, format!("every task of the baseline ran ({tasks})")),
            missing => (Status::Failed, format!("{} of the baseline's {tasks} did not run", count(missing))),
        };
        match sample.tasks.keys().filter(|task| !self.sample.tasks.contains_key(*task)).count() as u64 {
            0 => {}
            new => message += &format!("; the comparison leaves out {}", counted(new, "new task")),
        }
        Gate { details, ..Gate::new("every task ran", status, message) }
    }
}

fn no_regression(number: Number, pairs: &[Pair<'_>], margin: f64, min_trials: u64) -> Gate {
    let gate = |status, message: String| Gate::new(format!("{number} against the baseline"), status, message);
    let rates = |pair: &Pair<'_>| [pair.before, pair.after].map(|runs| runs.trials.get(number).rate(0));
    let [before, after] = [0, 1].map(|side| pairs.iter().map(|pair| rates(pair)[side].total).sum::<u64>());
    if before < min_trials {
        return gate(Status::Skipped, format!("the baseline's {number} has {}", too_few(before, min_trials)));
    }
    if after < min_trials {
        // Few failures to recover from is no fault of the agent's, nor of the data.
        let status = if number == Number::Recovery { Status::Skipped } else { Status::Undecided };
        return gate(status, format!("{number} has {}", too_few(after, min_trials)));
    }

    let change = Change::between(&observed(number, pairs, false), &observed(number, pairs, true));
    let [from, to] = [change.baseline, change.candidate].map(|rate| percent(rate.unwrap_or_default(), 1));
    let (points, interval) = change.in_points().unwrap_or_default();
    let moved = format!("{number} went from {from} to {to} ({points} points; 95% interval {interval})");
    let allowed = format!("the margin of {:.1}", margin * 100.0);
    let has_fallen = change.change.is_some_and(|change| change < -margin - SLACK);
    // A run that crashes often gets no verdict, and its task would drop out of the rate.
    let unjudged = pairs.iter().filter(|pair| matches!(rates(pair).map(|rate| rate.total), [had, 0] if had > 0));
    let unjudged = unjudged.filter_map(|pair| pair.task).filter(|_| number == Number::TaskSuccess).collect_vec();
    let (status, message, details) = match change.verdict {
        Verdict::Worse if has_fallen => (Status::Failed, format!("{moved}, beyond {allowed}"), fallen(pairs, rates)),
        _ if has_fallen => {
            let message = format!("{moved}, beyond {allowed}, but that may be chance: add runs, or widen --margin");
            (Status::Undecided, message, fallen(pairs, rates))
        }
        _ if !unjudged.is_empty() => {
            let message = format!("{moved}, but without {}", counted(unjudged.len() as u64, "task"));
            (Status::Undecided, message, unjudged.iter().map(|task| format!("{task} has no verdict")).collect())
        }
        _ => (Status::Passed, moved, Vec::new()),
    };
    Gate { details, ..gate(status, message) }
}

/// What each pair's runs of today count for. They take the baseline's mix, so that running a hard task more often is no
/// regression.
fn weights(pairs: &[Pair<'_>]) -> impl Iterator<Item = f64> {
    let (before, after) = pairs
        .iter()
        .fold((0.0, 0.0), |(before, after), pair| (before + pair.before.runs as f64, after + pair.after.runs as f64));
    pairs.iter().map(move |pair| (pair.before.runs as f64 * after) / (pair.after.runs as f64 * before))
}

/// One side's trials.
fn observed<'a>(number: Number, pairs: &[Pair<'a>], is_today: bool) -> Observed<'a> {
    let trials = |(pair, weight): (&Pair<'a>, f64)| match is_today {
        true => (pair.task, pair.after.trials.get(number).weighted(weight)),
        false => (pair.task, *pair.before.trials.get(number)),
    };
    pairs.iter().zip(weights(pairs)).map(trials).collect()
}

/// A line for each task that did worse.
fn fallen(pairs: &[Pair<'_>], rates: impl Fn(&Pair<'_>) -> [crate::metrics::Rate; 2]) -> Vec<String> {
    let falls = pairs.iter().filter_map(|pair| {
        let [before, after] = rates(pair);
        let line =
            format!("{}: {} of {}, down from {} of {}", pair.task?, after.hits, after.total, before.hits, before.total);
        Some((after.rate? - before.rate?, line)).filter(|(change, _)| *change < 0.0)
    });
    falls.sorted_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, line)| line).collect()
}
