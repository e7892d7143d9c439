//! The second shared pass: the rows behind each draft. Every figure of a finding comes from these, so its SQL, which
//! selects the same rows, gives the same figures.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::cost::Release;
use super::draft::Draft;
use super::select::Select;
use super::survey::Survey;
use crate::sql::one_of;
use crate::{Engine, Result};

/// Each draft of a scan costs a comparison on every row that has the signal of any of them.
const DRAFTS_PER_SCAN: usize = 32;
const SCANS_AT_ONCE: usize = 4;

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
    // DataFusion takes a subquery only as a whole condition, so such drafts are read alone.
    let (alone, shared): (Vec<_>, Vec<_>) = (0..drafts.len()).partition(|&at| drafts[at].select.extra.is_some());
    let scans = shared.chunks(DRAFTS_PER_SCAN).chain(alone.chunks(1)).map(<[usize]>::to_vec).collect_vec();
    let scans = futures::stream::iter(scans).map(|places| async move {
        let selects = places.iter().map(|&at| &drafts[at].select).collect_vec();
        Ok::<_, crate::Error>((places, scan(engine, survey, &selects).await?))
    });
    let scans: Vec<_> = scans.buffered(SCANS_AT_ONCE).try_collect().await?;
    let placed = scans.into_iter().flat_map(|(places, hits)| places.into_iter().zip(hits));
    Ok(placed.sorted_by_key(|(at, _)| *at).map(|(_, hits)| hits).collect())
}

async fn scan(engine: &Engine, survey: &Survey<'_>, selects: &[&Select]) -> Result<Vec<Hits>> {
    let (rows, picks) = match selects {
        [only] => (only.sql(), "true".to_owned()),
        _ => (
            one_of("signal", selects.iter().map(|select| select.signal).unique()),
            selects.iter().enumerate().map(|(at, select)| format!("({}) AS pick_{at}", select.sql())).join(", "),
        ),
    };
    let sql = format!(
        "SELECT run_key, episode, run_time, run_calls, run_success, run_unrecovered, wasted,
           task_id, error_template, service, version, {picks}
         FROM signals WHERE {rows} AND {}",
        survey.on_calls,
    );
    let mut hits: Vec<Hits> = selects.iter().map(|_| Hits::default()).collect();
    let mut batches = engine.stream(&sql).await?.batches;
    while let Some(batch) = batches.try_next().await? {
        gather(&batch, survey, &mut hits)?;
    }
    hits.iter_mut().for_each(|hits| hits.all.sort_by_key(|hit| (hit.run, hit.episode)));
    Ok(hits)
}

/// A null picks nothing.
fn picked(pick: &BooleanArray) -> BooleanBuffer {
    pick.nulls().map_or_else(|| pick.values().clone(), |nulls| pick.values() & nulls.inner())
}

fn gather(batch: &RecordBatch, survey: &Survey<'_>, hits: &mut [Hits]) -> Result<()> {
    let (numbers, rest) = batch.columns().split_at(7);
    let (texts, picks) = rest.split_at(4);
    let number =
        |column: &ArrayRef| cast(column, &DataType::Int64).map(|cast| cast.as_primitive::<Int64Type>().clone());
    let text = |column: &ArrayRef| cast(column, &DataType::Utf8View).map(|cast| cast.as_string_view().clone());
    let numbers: Vec<Int64Array> = numbers.iter().map(number).try_collect()?;
    let texts: Vec<StringViewArray> = texts.iter().map(text).try_collect()?;
    let mut last_release = None;
    for (hits, pick) in hits.iter_mut().zip(picks) {
        for row in picked(pick.as_boolean()).set_indices() {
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
