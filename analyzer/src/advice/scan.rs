//! The second shared pass: the rows behind each candidate. Every figure of a finding comes from these, so its SQL, which
//! selects the same rows, gives the same figures.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use itertools::Itertools;

use super::candidate::Candidate;
use super::cost::stratum;
use super::matched::{Latest, MatchedRow, MatchedRows, key};
use super::select::Select;
use super::survey::Survey;
use crate::metrics::WastedTokens;
use crate::prices::Prices;
use crate::sql::one_of;
use crate::{Engine, Result};

/// Each candidate of a scan costs a comparison on every row that has the signal of any of them.
const CANDIDATES_PER_SCAN: usize = 32;

/// The columns that are read, in the order in which [`gather`] names them.
const NUMBERS: [&str; 11] = [
    "run_key",
    "episode",
    "run_time",
    "run_calls",
    "run_success",
    "unrecovered",
    "fatal",
    "wasted",
    "wasted_tokens",
    "wasted_output_tokens",
    "tokens_estimated",
];
const TEXTS: [&str; 8] = ["service", "version", "run_model", "task_id", "error_template", "tool", "model", "value"];

/// In the order of `candidates`.
pub async fn read(engine: &Engine, survey: &Survey<'_>, candidates: &[&Candidate]) -> Result<Vec<MatchedRows>> {
    let mut run_keys = RunKeys::default();
    let queries = candidates
        .iter()
        .filter_map(|candidate| Some(candidate.select.runs.as_ref()?.query.as_str()))
        .unique()
        .collect_vec();
    for query in queries {
        let batches = engine.query(query).await?.batches;
        let keys = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
        run_keys.insert(query, keys.copied().collect());
    }
    let mut matched = Vec::new();
    for candidates in candidates.chunks(CANDIDATES_PER_SCAN) {
        matched.extend(
            scan(engine, survey, &candidates.iter().map(|candidate| &candidate.select).collect_vec(), &run_keys)
                .await?,
        );
    }
    Ok(matched)
}

/// What each query for runs gives. DataFusion takes a subquery only as a whole condition, which would cost a scan each.
type RunKeys<'a> = HashMap<&'a str, HashSet<i64>>;

async fn scan(
    engine: &Engine,
    survey: &Survey<'_>,
    selects: &[&Select],
    run_keys: &RunKeys<'_>,
) -> Result<Vec<MatchedRows>> {
    let rows = one_of("signal", selects.iter().map(|select| select.signal).unique());
    let picks = selects.iter().enumerate().map(|(at, select)| format!("({}) AS pick_{at}", select.sql_for_any_run()));
    let columns =
        NUMBERS.iter().chain(&TEXTS).chain(&["wasted_cost"]).map(|&name| name.to_owned()).chain(picks).join(", ");
    let sql = format!("SELECT {columns} FROM signals WHERE {rows} AND {}", survey.on_calls);
    let mut matched: Vec<MatchedRows> = selects.iter().map(|_| MatchedRows::default()).collect();
    let keys = selects
        .iter()
        .map(|select| select.runs.as_ref().map(|runs| (&run_keys[&*runs.query], runs.wanted)))
        .collect_vec();
    let admits = |at: usize, run: i64| keys[at].is_none_or(|(keys, wanted)| keys.contains(&run) == wanted);
    let mut batches = engine.stream(&sql).await?.batches;
    while let Some(batch) = batches.try_next().await? {
        gather(&batch, engine.prices(), admits, &mut matched)?;
    }
    matched.iter_mut().for_each(|matched| matched.all.sort_by_key(|row| (row.run, row.episode)));
    Ok(matched)
}

/// A null picks nothing.
fn picked(pick: &BooleanArray) -> BooleanBuffer {
    pick.nulls().map_or_else(|| pick.values().clone(), |nulls| pick.values() & nulls.inner())
}

/// `admits` says whether the candidate at a place takes a run.
fn gather(
    batch: &RecordBatch,
    prices: &Prices,
    admits: impl Fn(usize, i64) -> bool,
    matched: &mut [MatchedRows],
) -> Result<()> {
    let (numbers, rest) = batch.columns().split_at(NUMBERS.len());
    let (texts, rest) = rest.split_at(TEXTS.len());
    let (costs, picks) = (rest[0].as_primitive::<Float64Type>(), &rest[1..]);
    let number =
        |column: &ArrayRef| cast(column, &DataType::Int64).map(|cast| cast.as_primitive::<Int64Type>().clone());
    let text = |column: &ArrayRef| cast(column, &DataType::Utf8View).map(|cast| cast.as_string_view().clone());
    let numbers: Vec<Int64Array> = numbers.iter().map(number).try_collect()?;
    let texts: Vec<StringViewArray> = texts.iter().map(text).try_collect()?;
    for (place, (matched, pick)) in matched.iter_mut().zip(picks).enumerate() {
        for row in picked(pick.as_boolean()).set_indices().filter(|&row| admits(place, numbers[0].value(row))) {
            let [run, episode, time, calls, success, unrecovered, fatal, wasted, tokens, output_tokens, estimated] =
                std::array::from_fn(|at| numbers[at].is_valid(row).then(|| numbers[at].value(row)));
            let [service, version, run_model, task, template, tool, model, value] =
                std::array::from_fn(|at| texts[at].is_valid(row).then(|| texts[at].value(row)));
            let [calls, wasted, tokens, output_tokens] =
                [calls, wasted, tokens, output_tokens].map(|number| number.unwrap_or_default() as u64);
            let found = MatchedRow {
                run: run.unwrap_or_default(),
                episode: episode.unwrap_or_default() as u32,
                time: time.unwrap_or_default(),
                stratum: success.map_or(0, |_| stratum([service, version, run_model, task], calls)),
                task: task.map(key),
                success: success.map(|success| success == 1),
                unrecovered: unrecovered == Some(1),
                fatal: fatal == Some(1),
            };
            if matched.all.is_empty() || found.time > matched.latest.time {
                let (service, version) = (service.map(str::to_owned), version.map(str::to_owned));
                matched.latest = Latest { time: found.time, service, version };
            }
            matched.all.push(found);
            matched.templates.add(template, 1);
            matched.tools.add(tool, 1);
            matched.models.add(model, 1);
            matched.values.add(value, 1);
            matched.wasted_calls += wasted;
            let cost = costs.is_valid(row).then(|| costs.value(row));
            matched.waste.add(
                &WastedTokens { tokens, output_tokens, cost, estimated: estimated == Some(1) },
                model,
                prices,
            );
        }
    }
    Ok(())
}
