//! Gives the groups of one file's rows: from a stored roll-up as far as one answers, and from the table for the rest.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray};
use arrow::compute::{filter_record_batch, max, min};
use arrow::datatypes::{Field, Fields, Int64Type, Schema, SchemaRef};
use callgauge_store::TableFile;
use datafusion::common::Result;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use futures::TryStreamExt;
use itertools::Itertools;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask, parquet_to_arrow_schema};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::statistics::Statistics;

use super::times::{ALWAYS, Times};
use super::{prune, scan, teams};
use crate::roll_ups::{self, FIRST, Fold, LAST, PERIOD, Stored, WholeRuns, conform, integers};

const BATCH_ROWS: usize = 1 << 17;
const CACHE_BYTES: u64 = 128 << 20;

/// A function from a time in microseconds to its period. It must be monotonic.
pub type Periods = Arc<dyn Fn(i64) -> i64 + Send + Sync>;

/// A cache of the groups that several queries start from.
pub struct Cache(quick_cache::sync::Cache<Key, Vec<RecordBatch>, BySize>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// A stored roll-up, by its location.
    Stored(Path),
    /// The part of one of its buckets that a query's range covers, folded to the roll-up's columns.
    Trimmed(Path, Times),
    /// A whole table, by its location and its deleted rows, folded to some columns.
    Folded(Path, Vec<Range<u64>>, SchemaRef),
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<Key, Vec<RecordBatch>> for BySize {
    fn weight(&self, key: &Key, batches: &Vec<RecordBatch>) -> u64 {
        let deleted = if let Key::Folded(_, deleted, _) = key { size_of_val(&deleted[..]) } else { 0 };
        (512 + deleted + batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>()) as u64
    }
}

impl Default for Cache {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::with_weighter(1024, CACHE_BYTES, BySize))
    }
}

/// What one scan wants of each file.
pub struct Job {
    pub schema: SchemaRef,
    pub fold: Fold,
    pub times: Times,
    /// `None` where the query does not ask for the period.
    pub periods: Option<Periods>,
    pub readers: Arc<dyn ParquetFileReaderFactory>,
    pub objects: Arc<dyn ObjectStore>,
    pub cache: Arc<Cache>,
}

impl Job {
    pub async fn groups(self: Arc<Self>, file: TableFile) -> Result<Vec<RecordBatch>> {
        let times = prune::times_of(self.fold.table.name, &file);
        let is_whole = self.takes_as_one(&times);
        let groups = match self.stored(&file, is_whole) {
            Some((stored, own)) => self.settle(&file, stored, &own, is_whole).await?,
            None if is_whole => self.fold_or_recall(&file).await?,
            None => self.fold_by_period(&file, &self.times).await?,
        };
        // The groups of a file that lies in one period come without it.
        let period = self.periods.as_ref().map_or(0, |period| period(times.start));
        groups.iter().filter(|groups| groups.num_rows() > 0).map(|groups| self.present(&file, period, groups)).collect()
    }

    /// Gives groups the query's columns and types, with what all the rows of their file share.
    fn present(&self, file: &TableFile, period: i64, groups: &RecordBatch) -> Result<RecordBatch> {
        let (rows, offset) = (groups.num_rows(), teams::key_offset(file));
        let groups = conform(groups, &self.schema, |field| match field.name().as_str() {
            PERIOD => Arc::new(Int64Array::from_value(period, rows)),
            teams::KEY_OFFSET => Arc::new(Int64Array::from_value(offset, rows)),
            _ => Arc::new(StringViewArray::from(vec![file.team.as_deref(); rows])),
        })?;
        if offset == 0 || groups.num_columns() == 0 {
            return Ok(groups);
        }
        let apart = |(field, column): (&Arc<Field>, &ArrayRef)| match teams::RUN_KEYS.contains(&field.name().as_str()) {
            true => Arc::new(column.as_primitive::<Int64Type>().unary::<_, Int64Type>(|key| key + offset)) as ArrayRef,
            false => column.clone(),
        };
        let columns = self.schema.fields().iter().zip(groups.columns()).map(apart).collect();
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    /// Whether all of these times are wanted, and lie in one period.
    fn takes_as_one(&self, times: &Range<i64>) -> bool {
        self.times.covers(times) && self.is_one_period(times)
    }

    fn is_one_period(&self, times: &Range<i64>) -> bool {
        self.periods.as_ref().is_none_or(|of| of(times.start) == of(times.end - 1))
    }

    fn periods_of(&self, times: &Int64Array) -> Option<Int64Array> {
        let period = self.periods.as_ref()?;
        let of_runs = times.values().chunk_by(|one, next| one == next);
        Some(Int64Array::from_iter_values(of_runs.flat_map(|run| std::iter::repeat_n(period(run[0]), run.len()))))
    }

    /// A stored roll-up that has all the columns, with its own file. A file that is cut gets the one of the finest grain.
    fn stored(&self, file: &TableFile, is_whole: bool) -> Option<(&'static Stored, TableFile)> {
        let of_table = roll_ups::stored().iter().filter(|stored| stored.fold.table.name == self.fold.table.name);
        let fitting = of_table.filter(|stored| self.fold.follows_from(&stored.fold));
        let mut best_first = fitting.sorted_by_key(|stored| if is_whole { 0 } else { stored.grain });
        // One without rows says that the table was too varied.
        best_first
            .find_map(|stored| Some((stored, file.roll_up(stored.name, stored.version).filter(|own| own.rows > 0)?)))
    }

    async fn read(&self, stored: &Stored, file: &TableFile) -> Result<Vec<RecordBatch>> {
        let bytes = self.objects.get_range(&file.location, 0..file.size).await?;
        let footer = typed(Arc::new(ParquetMetaDataReader::new().parse_and_finish(&bytes)?), &stored.read_as())?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer).with_batch_size(BATCH_ROWS);
        Ok(reader.build()?.try_collect()?)
    }

    /// Keeps the stored groups of the buckets that are wanted as one, and folds the buckets that are cut anew.
    ///
    /// A report or a dashboard asks many questions of one range of time. So a bucket that only an end of that range cuts
    /// is folded once, to all the roll-up's columns.
    async fn settle(
        &self,
        file: &TableFile,
        stored: &Stored,
        own: &TableFile,
        is_whole: bool,
    ) -> Result<Vec<RecordBatch>> {
        let cache = &self.cache.0;
        let whole = cache.get_or_insert_async(&Key::Stored(own.location.clone()), self.read(stored, own)).await?;
        if is_whole {
            return whole.into_iter().map(|groups| self.refold(groups, None)).collect();
        }
        let (mut kept, mut split, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for bucket in buckets(&whole, stored.grain)? {
            let wanted = Times::new([bucket.clone()]).and(&self.times);
            match wanted.extent() {
                None => {}
                Some(_) if self.takes_as_one(&bucket) => kept.push(bucket),
                Some(times) if self.is_one_period(&times) => {
                    let trim = self.fold_table(file, &stored.fold, Some(&wanted), |_| None);
                    let key = Key::Trimmed(own.location.clone(), wanted.clone());
                    parts.extend(cache.get_or_insert_async(&key, trim).await?);
                }
                Some(_) => split.push(bucket),
            }
        }
        let (kept, split) = (Times::new(kept), Times::new(split).and(&self.times));
        for groups in whole.iter().filter(|_| !kept.is_empty()) {
            parts.push(within(groups, &integers(groups, FIRST)?, &kept)?);
        }
        let mut all = if split.is_empty() { Vec::new() } else { self.fold_by_period(file, &split).await? };
        for groups in parts {
            let periods = self.periods_of(&integers(&groups, FIRST)?);
            all.push(self.refold(groups, periods)?);
        }
        Ok(all)
    }

    fn refold(&self, groups: RecordBatch, periods: Option<Int64Array>) -> Result<RecordBatch> {
        Ok(if self.fold.has_sets() && periods.is_none() { groups } else { self.fold.groups(&groups, periods)? })
    }

    async fn fold_or_recall(&self, file: &TableFile) -> Result<Vec<RecordBatch>> {
        let key = Key::Folded(file.location.clone(), file.deleted.clone(), Arc::new(self.fold.schema()));
        if let Some(groups) = self.cache.0.get(&key) {
            return Ok(groups);
        }
        let groups = self.fold_table(file, &self.fold, None, |_| None).await?;
        // A file that hardly shrinks is not cached, since it would only push others out.
        if groups.iter().map(RecordBatch::num_rows).sum::<usize>() as u64 <= file.rows / 2 {
            self.cache.0.insert(key, groups.clone());
        }
        Ok(groups)
    }

    async fn fold_by_period(&self, file: &TableFile, times: &Times) -> Result<Vec<RecordBatch>> {
        self.fold_table(file, &self.fold, Some(times), |times| self.periods_of(times)).await
    }

    /// Folds the file's rows of some times, each in its period, or else all of them as one period.
    async fn fold_table(
        &self,
        file: &TableFile,
        fold: &Fold,
        times: Option<&Times>,
        periods_of: impl Fn(&Int64Array) -> Option<Int64Array>,
    ) -> Result<Vec<RecordBatch>> {
        let table = fold.table;
        let mut reader: Box<dyn AsyncFileReader> =
            self.readers.create_reader(0, scan::whole(file), None, &Default::default())?;
        let footer = typed(reader.get_metadata(Some(&ArrowReaderOptions::new())).await?, &table.read_as)?;
        let is_read = |field: &Arc<Field>| fold.reads(field.name()) || times.is_some() && field.name() == table.clock.0;
        let columns =
            ProjectionMask::roots(footer.parquet_schema(), footer.schema().fields().iter().positions(is_read));
        let is_wanted =
            |row_group: &RowGroupMetaData| times.is_none_or(|times| times.meets(&span(row_group, table.clock)));
        let row_groups = footer.metadata().row_groups();
        let (wanted, live) = (row_groups.iter().positions(is_wanted).collect_vec(), scan::live_rows(file));
        let live = live.map(|mut live| {
            let parts = row_groups.iter().map(|row_group| (row_group, live.split_off(row_group.num_rows() as usize)));
            parts
                .filter(|(row_group, _)| is_wanted(row_group))
                .flat_map(|(_, part)| Vec::from(part))
                .collect::<RowSelection>()
        });
        let mut builder = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer).with_row_groups(wanted);
        if let Some(live) = live {
            builder = builder.with_row_selection(live);
        }
        let mut batches = builder.with_projection(columns).with_batch_size(BATCH_ROWS).build()?;
        let (mut runs, mut groups) = (WholeRuns::default(), Vec::new());
        loop {
            let batch = batches.try_next().await?;
            let is_last = batch.is_none();
            for batch in runs.next(batch)? {
                groups.push(match times {
                    None => fold.rows(&batch, None)?,
                    Some(times) => {
                        let batch = within(&batch, &table.times(&batch)?, times)?;
                        fold.rows(&batch, periods_of(&table.times(&batch)?))?
                    }
                });
            }
            if is_last {
                return Ok(groups);
            }
        }
    }
}

/// The times that the groups of each bucket of a stored roll-up reach over.
fn buckets(stored: &[RecordBatch], grain: i64) -> Result<Vec<Range<i64>>> {
    let mut buckets = BTreeMap::<i64, Range<i64>>::new();
    for groups in stored {
        for (&first, &last) in integers(groups, FIRST)?.values().iter().zip(integers(groups, LAST)?.values()) {
            let times = buckets.entry(first.div_euclid(grain)).or_insert(first..last);
            *times = times.start.min(first)..times.end.max(last.saturating_add(1));
        }
    }
    Ok(buckets.into_values().collect())
}

/// The rows whose time in `at` is one of `times`.
fn within(batch: &RecordBatch, at: &Int64Array, times: &Times) -> Result<RecordBatch> {
    let ends = min(at).zip(max(at));
    if ends.is_some_and(|(first, last)| times.covers(&(first..last.saturating_add(1)))) {
        return Ok(batch.clone());
    }
    Ok(filter_record_batch(batch, &BooleanArray::from_unary(at, |time| times.contains(time)))?)
}

/// A file's footer, with its columns typed as in `wanted`. A file of a later version may have further columns.
fn typed(footer: Arc<ParquetMetaData>, wanted: &Schema) -> Result<ArrowReaderMetadata> {
    let own = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None)?;
    let field = |own: &Arc<Field>| match wanted.fields().find(own.name()) {
        Some((_, field)) => Field::clone(own).with_data_type(field.data_type().clone()),
        None => Field::clone(own),
    };
    let schema = Arc::new(Schema::new(own.fields().iter().map(field).collect::<Fields>()));
    Ok(ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new().with_schema(schema))?)
}

/// The times that a row group may hold, by the statistics of the table's clock.
fn span(row_group: &RowGroupMetaData, (clock, units): (&str, i64)) -> Range<i64> {
    let column = row_group.columns().iter().find(|column| column.column_descr().name() == clock);
    let Some(Statistics::Int64(times)) = column.and_then(|column| column.statistics()) else { return ALWAYS };
    let ends = times.min_opt().zip(times.max_opt());
    ends.map_or(ALWAYS, |(first, last)| first.div_euclid(units)..last.div_euclid(units).saturating_add(1))
}
