//! The second shared pass: the rows behind each candidate. Every figure of a finding comes from these, so its SQL, which
//! selects the same rows, gives the same figures.
//!
//! The rows are never read one by one. Each kind of signal says where it stands in which shapes, and each shape has its
//! [`Cohorts`] of runs.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Float64Type, Int64Type};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use futures::future::try_join_all;
use itertools::Itertools;

use super::cohorts::Cohorts;
use super::matched::{Latest, MatchedRow, MatchedRows};
use super::select::{Runs, Select};
use crate::metrics::WastedTokens;
use crate::prices::Prices;
use crate::roll_ups::shapes::Place;
use crate::sql::one_of;
use crate::{Engine, Filter, Result};

/// Each candidate of a scan costs a comparison on every row that has the signal of any of them.
const CANDIDATES_PER_SCAN: usize = 32;

/// The columns that are read, in the order in which [`gather`] names them.
const SUMS: [&str; 4] = ["_wasted", "_wasted_tokens", "_wasted_output_tokens", "_wasted_billionths"];
const FLAGS: [&str; 4] = ["unrecovered", "fatal", "tokens_estimated", "_has_cost"];
const TEXTS: [&str; 4] = ["error_template", "tool", "model", "value"];

/// A selection, with the keys that its query for runs gave and whether it wants those runs or the others.
type Wanted<'a> = (&'a Select, Option<(&'a HashSet<i64>, bool)>);

/// What a selection matches, before it is known which runs have each shape.
#[derive(Default)]
struct Found {
    sums: MatchedRows,
    /// Each place, with whether the signal there is unrecovered and fatal.
    places: HashMap<Place, (bool, bool)>,
}

/// The rows of the slice that each selection matches.
pub async fn read(engine: &Engine, filter: &Filter, selects: &[&Select]) -> Result<Vec<MatchedRows>> {
    if selects.is_empty() {
        return Ok(Vec::new());
    }
    let cohorts = Cohorts::sql(filter);
    let run_keys = run_keys(engine, selects).await?;
    let wanted = selects.iter().map(|&select| {
        let runs = select.runs.as_ref().map(|runs| (&run_keys[&*runs.query], runs.wanted));
        (select, runs.filter(|(keys, wanted)| *wanted || !keys.is_empty()))
    });
    let wanted: Vec<Wanted<'_>> = wanted.collect();
    let (found, cohorts) = futures::try_join!(find(engine, filter, &wanted), engine.query(&cohorts))?;

    let sets = wanted.iter().filter_map(|(_, runs)| runs.map(|(keys, _)| keys)).collect_vec();
    let split = |run: i64| sets.iter().map(|keys| keys.contains(&run)).collect();
    let shapes = found.iter().flat_map(|found| found.places.keys()).map(|place| place.shape);
    let cohorts = Arc::new(Cohorts::new(&cohorts.batches, shapes, (!sets.is_empty()).then_some(split)));
    Ok(found.into_iter().zip(&wanted).map(|(found, wanted)| found.in_cohorts(&cohorts, wanted)).collect())
}

/// What each query for runs gives. DataFusion takes a subquery only as a whole condition, which would cost a scan each.
async fn run_keys<'a>(engine: &Engine, selects: &[&'a Select]) -> Result<HashMap<&'a str, HashSet<i64>>> {
    let queries = selects.iter().filter_map(|select| select.runs.as_ref()).unique_by(|runs| &runs.query).collect_vec();
    let mut run_keys = HashMap::default();
    for Runs { query, probe, .. } in queries {
        let may_have_any = match probe {
            Some(probe) => engine.query(probe).await?.batches.iter().any(|batch| batch.num_rows() > 0),
            None => true,
        };
        let batches = if may_have_any { engine.query(query).await?.batches } else { Vec::new() };
        let keys = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
        run_keys.insert(query.as_str(), keys.copied().collect());
    }
    Ok(run_keys)
}

fn admits((_, runs): &Wanted<'_>, run: i64) -> bool {
    runs.is_none_or(|(keys, wanted)| keys.contains(&run) == wanted)
}

/// The selections that take only some runs are scanned apart, since no stored roll-up serves them.
async fn find(engine: &Engine, filter: &Filter, wanted: &[Wanted<'_>]) -> Result<Vec<Found>> {
    let (narrow, wide): (Vec<usize>, Vec<usize>) = (0..wanted.len()).partition(|&at| wanted[at].1.is_some());
    let mut found = Vec::new();
    for places in [&wide, &narrow] {
        let chunks = places.chunks(CANDIDATES_PER_SCAN).map(|chunk| chunk.iter().map(|&at| wanted[at]).collect_vec());
        let scans = chunks.map(|chunk| scan(engine, filter, chunk)).collect_vec();
        found.extend(places.iter().copied().zip(try_join_all(scans).await?.into_iter().flatten()));
    }
    Ok(found.into_iter().sorted_by_key(|(at, _)| *at).map(|(_, found)| found).collect())
}

async fn scan(engine: &Engine, filter: &Filter, wanted: Vec<Wanted<'_>>) -> Result<Vec<Found>> {
    let rows = one_of("signal", wanted.iter().map(|(select, _)| select.signal).unique());
    let picks =
        wanted.iter().enumerate().map(|(at, (select, _))| format!("({}) AS pick_{at}", select.sql_for_any_run()));
    let run = if wanted.iter().any(|(_, runs)| runs.is_some()) { "run_key" } else { "0" };
    let own = [SUMS, FLAGS, TEXTS].into_iter().flatten().chain(["_rows", run, "_places"]);
    let columns = own.map(str::to_owned).chain(picks).join(", ");
    let sql = format!("SELECT {columns} FROM rolled.signals WHERE {rows} AND {}", filter.on_calls());
    let mut found: Vec<Found> = wanted.iter().map(|_| Found::default()).collect();
    let mut batches = engine.stream(&sql).await?.batches;
    while let Some(batch) = batches.try_next().await? {
        gather(&batch, engine.prices(), &wanted, &mut found);
    }
    Ok(found)
}

/// A null picks nothing.
fn picked(pick: &BooleanArray) -> BooleanBuffer {
    pick.nulls().map_or_else(|| pick.values().clone(), |nulls| pick.values() & nulls.inner())
}

fn gather(batch: &RecordBatch, prices: &Prices, wanted: &[Wanted<'_>], found: &mut [Found]) {
    let (sums, rest) = batch.columns().split_at(SUMS.len());
    let (flags, rest) = rest.split_at(FLAGS.len());
    let (texts, rest) = rest.split_at(TEXTS.len());
    let [counts, runs] = [0, 1].map(|at| rest[at].as_primitive::<Int64Type>());
    let (packed, picks) = (rest[2].as_binary_view(), &rest[3..]);
    let sums = sums.iter().map(|column| column.as_primitive::<Float64Type>()).collect_vec();
    let flags = flags.iter().map(|column| picked(column.as_boolean())).collect_vec();
    let texts = texts.iter().map(|column| column.as_string_view()).collect_vec();
    for ((Found { sums: matched, places }, wanted), pick) in found.iter_mut().zip(wanted).zip(picks) {
        for row in picked(pick.as_boolean()).set_indices().filter(|&row| admits(wanted, runs.value(row))) {
            let [wasted, tokens, output_tokens, billionths] = std::array::from_fn(|at| sums[at].value(row));
            let [unrecovered, fatal, estimated, has_cost] = std::array::from_fn(|at| flags[at].value(row));
            let [template, tool, model, value] =
                std::array::from_fn(|at| texts[at].is_valid(row).then(|| texts[at].value(row)));
            let count = counts.value(row) as u64;
            places.extend(Place::unpack(packed.value(row)).map(|place| (place, (unrecovered, fatal))));
            matched.templates.add(template, count);
            matched.tools.add(tool, count);
            matched.models.add(model, count);
            matched.values.add(value, count);
            matched.wasted_calls += wasted as u64;
            let (tokens, output_tokens) = (tokens as u64, output_tokens as u64);
            let cost = has_cost.then_some(billionths / 1e9);
            matched.waste.add(&WastedTokens { tokens, output_tokens, cost, estimated }, model, prices);
        }
    }
}

impl Found {
    fn in_cohorts(self, cohorts: &Arc<Cohorts>, wanted: &Wanted<'_>) -> MatchedRows {
        let mut all = Vec::new();
        for (place, (unrecovered, fatal)) in self.places {
            let own = cohorts.of_shape(place.shape).iter().map(|&at| (at, &cohorts.all[at]));
            all.extend(own.filter(|(_, cohort)| admits(wanted, cohort.any_run)).map(|(at, cohort)| MatchedRow {
                cohort: at,
                runs: cohort.runs,
                episode: place.episode,
                time: cohort.last,
                stratum: cohort.stratum,
                task: cohort.task,
                success: cohort.success,
                unrecovered,
                fatal,
            }));
        }
        all.sort_unstable_by_key(|row| (row.cohort, row.episode));
        let newest = all.iter().max_set_by_key(|row| row.time).into_iter();
        let latest =
            newest.map(|row| (row.time, cohorts.names(row.cohort))).max_by_key(|(_, [_, version, ..])| *version);
        let latest = latest.map_or_else(Latest::default, |(time, [service, version, ..])| Latest {
            time,
            service: service.map(str::to_owned),
            version: version.map(str::to_owned),
        });
        MatchedRows { all, latest, cohorts: cohorts.clone(), ..self.sums }
    }
}
