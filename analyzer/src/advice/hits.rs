//! The second shared pass: the rows behind each draft. Every figure of a finding comes from these, so its SQL, which
//! selects the same rows, gives the same figures.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use itertools::Itertools;

use super::cost::Release;
use super::draft::Draft;
use super::select::Select;
use super::survey::Survey;
use crate::sql::one_of;
use crate::{Engine, Result};

/// Each draft of a scan costs a comparison on every row that has the signal of any of them.
const DRAFTS_PER_SCAN: usize = 32;

/// One signal.
#[derive(Clone, Copy, Default)]
pub struct Hit {
    pub run: i64,
    /// 0 for a signal about the whole run.
    pub episode: u32,
    /// The run's start, in microseconds.
    pub time: i64,
    pub release: Release,
    pub task: Option<u32>,
    pub calls: u64,
    pub success: Option<bool>,
    pub unrecovered: bool,
    pub wasted: u32,
}

#[derive(Default)]
pub struct Hits {
    /// By run.
    pub all: Vec<Hit>,
    /// How often each error's template comes.
    pub templates: BTreeMap<String, u64>,
    pub latest: Latest,
}

#[derive(Default)]
pub struct Latest {
    pub time: i64,
    pub service: Option<String>,
    pub version: Option<String>,
}

impl Hits {
    /// One hit for each run.
    pub fn runs(&self) -> impl Iterator<Item = &Hit> {
        self.all.iter().dedup_by(|one, next| one.run == next.run)
    }
}

/// In the order of `drafts`.
pub async fn read(engine: &Engine, survey: &Survey<'_>, drafts: &[&Draft]) -> Result<Vec<Hits>> {
    let mut run_keys = RunKeys::default();
    let queries =
        drafts.iter().filter_map(|draft| Some(draft.select.runs.as_ref()?.query.as_str())).unique().collect_vec();
    for query in queries {
        let batches = engine.query(query).await?.batches;
        let keys = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
        run_keys.insert(query, keys.copied().collect());
    }
    let mut hits = Vec::new();
    for drafts in drafts.chunks(DRAFTS_PER_SCAN) {
        hits.extend(scan(engine, survey, &drafts.iter().map(|draft| &draft.select).collect_vec(), &run_keys).await?);
    }
    Ok(hits)
}

/// What each query for runs gives. DataFusion takes a subquery only as a whole condition, which would cost a scan each.
type RunKeys<'a> = HashMap<&'a str, HashSet<i64>>;

async fn scan(engine: &Engine, survey: &Survey<'_>, selects: &[&Select], run_keys: &RunKeys<'_>) -> Result<Vec<Hits>> {
    let rows = one_of("signal", selects.iter().map(|select| select.signal).unique());
    let picks = selects
        .iter()
        .enumerate()
        .map(|(at, select)| format!("({}) AS pick_{at}", select.sql_for_any_run()))
        .join(", ");
    let sql = format!(
        "SELECT run_key, episode, run_time, run_calls, run_success, run_unrecovered, wasted,
           task_id, error_template, service, version, {picks}
         FROM signals WHERE {rows} AND {}",
        survey.on_calls,
    );
    let mut hits: Vec<Hits> = selects.iter().map(|_| Hits::default()).collect();
    let keys = selects
        .iter()
        .map(|select| select.runs.as_ref().map(|runs| (&run_keys[&*runs.query], runs.wanted)))
        .collect_vec();
    let admits = |at: usize, run: i64| keys[at].is_none_or(|(keys, wanted)| keys.contains(&run) == wanted);
    let mut batches = engine.stream(&sql).await?.batches;
    while let Some(batch) = batches.try_next().await? {
        gather(&batch, survey, admits, &mut hits)?;
    }
    hits.iter_mut().for_each(|hits| hits.all.sort_by_key(|hit| (hit.run, hit.episode)));
    Ok(hits)
}

/// A null picks nothing.
fn picked(pick: &BooleanArray) -> BooleanBuffer {
    pick.nulls().map_or_else(|| pick.values().clone(), |nulls| pick.values() & nulls.inner())
}

/// `admits` says whether the draft at a place takes a run.
fn gather(
    batch: &RecordBatch,
    survey: &Survey<'_>,
    admits: impl Fn(usize, i64) -> bool,
    hits: &mut [Hits],
) -> Result<()> {
    let (numbers, rest) = batch.columns().split_at(7);
    let (texts, picks) = rest.split_at(4);
    let number =
        |column: &ArrayRef| cast(column, &DataType::Int64).map(|cast| cast.as_primitive::<Int64Type>().clone());
    let text = |column: &ArrayRef| cast(column, &DataType::Utf8View).map(|cast| cast.as_string_view().clone());
    let numbers: Vec<Int64Array> = numbers.iter().map(number).try_collect()?;
    let texts: Vec<StringViewArray> = texts.iter().map(text).try_collect()?;
    let mut last_release = None;
    for (place, (hits, pick)) in hits.iter_mut().zip(picks).enumerate() {
        for row in picked(pick.as_boolean()).set_indices().filter(|&row| admits(place, numbers[0].value(row))) {
            let [run, episode, time, calls, success, unrecovered, wasted] =
                std::array::from_fn(|at| numbers[at].is_valid(row).then(|| numbers[at].value(row)));
            let [task, template, service, version] =
                std::array::from_fn(|at| texts[at].is_valid(row).then(|| texts[at].value(row)));
            last_release.take_if(|(names, _)| *names != (service, version));
            let hit = Hit {
                release: last_release
                    .get_or_insert_with(|| ((service, version), survey.strata.release(service, version)))
                    .1,
                run: run.unwrap_or_default(),
                episode: episode.unwrap_or_default() as u32,
                time: time.unwrap_or_default(),
                task: task.and_then(|task| survey.strata.task(task)),
                calls: calls.unwrap_or_default() as u64,
                success: success.map(|success| success == 1),
                unrecovered: unrecovered == Some(1),
                wasted: wasted.unwrap_or_default() as u32,
            };
            if hits.all.is_empty() || hit.time > hits.latest.time {
                let (service, version) = (service.map(str::to_owned), version.map(str::to_owned));
                hits.latest = Latest { time: hit.time, service, version };
            }
            match template.map(|template| (template, hits.templates.get_mut(template))) {
                Some((_, Some(count))) => *count += 1,
                Some((template, None)) => drop(hits.templates.insert(template.to_owned(), 1)),
                None => {}
            }
            hits.all.push(hit);
        }
    }
    Ok(())
}
