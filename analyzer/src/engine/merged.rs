//! The schema `merged`: each derived table, with rows merged that agree in every column which the query names.
//!
//! Most rows look like many others. Merging them by their Parquet dictionary codes is several times quicker than
//! grouping their text, and what a file merges to is small enough to keep. A query counts with `sum(_rows)`, and must
//! still group: equal rows of different files stay apart.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, StringViewArray, UInt32Array,
};
use arrow::compute::{cast, filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use async_trait::async_trait;
use callgauge_store::{JointSnapshot, TableFile};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::file_format::parquet::transform_schema_to_view;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};

use super::classes::Classes;
use super::prune::{self, RUN_TIME};
use super::{scan, teams};
use crate::tables::TEAM;
use callgauge_derive::tables::Declared;

/// How many rows were merged.
const ROWS: &str = "_rows";
/// The columns with the earliest and the latest `run_time` of the merged rows.
const FIRST: &str = "_first";
const LAST: &str = "_last";
/// The column with the period that [`Periods`] gives their `run_time`.
const PERIOD: &str = "_period";

const BATCH_ROWS: usize = 1 << 17;
const FILES_AT_ONCE: usize = 3;
const CACHE_BYTES: u64 = 128 << 20;

/// A function from a time in microseconds to its period. It must be monotonic.
pub type Periods = Arc<dyn Fn(i64) -> i64 + Send + Sync>;

/// A cache of each file's merged rows. It serves the queries that take all of a file's rows, if those lie in one
/// period.
pub struct Cache(quick_cache::sync::Cache<Key, Vec<RecordBatch>, BySize>);

/// A file's location and deleted rows, the columns, and the period.
type Key = (String, Vec<Range<u64>>, SchemaRef, i64);

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<Key, Vec<RecordBatch>> for BySize {
    fn weight(&self, (_, deleted, ..): &Key, batches: &Vec<RecordBatch>) -> u64 {
        (512 + size_of_val(&deleted[..]) + batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>()) as u64
    }
}

impl Default for Cache {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::with_weighter(1024, CACHE_BYTES, BySize))
    }
}

/// SQL for a table with the same columns, in which nothing is merged.
#[cfg(feature = "cluster")]
pub fn row_by_row(table: &Declared) -> String {
    let (time, name) = (format!("arrow_cast({RUN_TIME}, 'Int64')"), table.name);
    format!("SELECT *, 1 AS {ROWS}, {time} AS {FIRST}, {time} AS {LAST}, 0 AS {PERIOD} FROM internal.{name}")
}

pub struct Merged {
    pub snapshot: JointSnapshot,
    pub table: &'static Declared,
    pub periods: Periods,
    pub cache: Arc<Cache>,
}

impl fmt::Debug for Merged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.table.name)
    }
}

#[async_trait]
impl TableProvider for Merged {
    fn schema(&self) -> SchemaRef {
        let stored = transform_schema_to_view(&self.table.schema);
        let added = [ROWS, FIRST, LAST, PERIOD].map(|name| Arc::new(Field::new(name, DataType::Int64, false)));
        Arc::new(Schema::new(
            stored.fields().iter().cloned().chain([teams::team_field(&DataType::Utf8View)]).chain(added).collect_vec(),
        ))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Takes on the filters on `run_time`. Otherwise that column would have to be read, and would keep every run's rows
    /// apart.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Unsupported};
        Ok(filters.iter().map(|filter| prune::run_times(filter).map_or(Unsupported, |_| Exact)).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = self.schema();
        let schema = projection.map_or(Ok(all.clone()), |columns| all.project(columns).map(Arc::new))?;
        let coded = self.table.schema.fields().iter().map(|field| match field.data_type() {
            values @ (DataType::Utf8 | DataType::Binary) => {
                Field::new_dictionary(field.name(), DataType::Int32, values.clone(), field.is_nullable())
            }
            _ => Field::clone(field),
        });
        let job = Arc::new(Job {
            stored: Arc::new(Schema::new(coded.collect_vec())),
            times: filters.iter().filter_map(prune::run_times).fold(prune::ALWAYS, prune::both),
            periods: if schema.index_of(PERIOD).is_ok() { self.periods.clone() } else { Arc::new(|_| 0) },
            readers: scan::readers(&self.snapshot, state),
            cache: self.cache.clone(),
            schema: schema.clone(),
        });
        let files = prune::files(&self.snapshot, self.table.name, filters).await?;
        let count = state.config().target_partitions().min(files.len()).max(1);
        let part = |first| {
            let files = files.iter().skip(first).step_by(count).cloned().collect();
            Arc::new(Part { job: job.clone(), files }) as _
        };
        Ok(Arc::new(StreamingTableExec::try_new(schema, (0..count).map(part).collect(), None, [], false, None)?))
    }
}

/// The files that one thread merges.
struct Part {
    job: Arc<Job>,
    files: Vec<TableFile>,
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files", self.files.len())
    }
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.job.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let job = self.job.clone();
        let files = stream::iter(self.files.clone()).map(move |file| job.clone().merge_or_recall(file));
        let batches = files.buffered(FILES_AT_ONCE).map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.job.schema.clone(), batches))
    }
}

struct Job {
    /// The files' columns, with text as dictionaries.
    stored: SchemaRef,
    /// The columns to give.
    schema: SchemaRef,
    times: Range<i64>,
    periods: Periods,
    readers: Arc<dyn ParquetFileReaderFactory>,
    cache: Arc<Cache>,
}

impl Job {
    async fn merge_or_recall(self: Arc<Self>, file: TableFile) -> Result<Vec<RecordBatch>> {
        let times = prune::times_of(&file);
        let (first, last) = ((self.periods)(times.start), (self.periods)(times.end - 1));
        if first != last || times.start < self.times.start || times.end > self.times.end {
            return self.merge(&file, None).await;
        }
        let key = (file.location.to_string(), file.deleted.clone(), self.schema.clone(), first);
        if let Some(batches) = self.cache.0.get(&key) {
            return Ok(batches);
        }
        let batches = self.merge(&file, Some(first)).await?;
        // A file that hardly shrinks is not cached, since it would only push others out.
        if batches.iter().map(RecordBatch::num_rows).sum::<usize>() as u64 <= file.rows / 2 {
            self.cache.0.insert(key, batches.clone());
        }
        Ok(batches)
    }

    /// Merges one file's rows. A `period` says that all of them are wanted and lie in that period.
    async fn merge(&self, file: &TableFile, period: Option<i64>) -> Result<Vec<RecordBatch>> {
        let gives = |name: &str| self.schema.fields().find(name).is_some();
        let needs_times = period.is_none() || gives(FIRST) || gives(LAST);
        let is_read = |field: &Arc<Field>| gives(field.name()) || needs_times && field.name() == RUN_TIME;
        let mut reader: Box<dyn AsyncFileReader> =
            self.readers.create_reader(0, scan::whole(file), None, &Default::default())?;
        let options = ArrowReaderOptions::new().with_schema(self.stored.clone());
        let footer = ArrowReaderMetadata::load_async(&mut reader, options).await?;
        let mut builder = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer);
        let columns = ProjectionMask::roots(builder.parquet_schema(), self.stored.fields().iter().positions(is_read));
        if let Some(live) = scan::live_rows(file) {
            builder = builder.with_row_selection(live);
        }
        let mut batches = builder.with_projection(columns).with_batch_size(BATCH_ROWS).build()?.boxed();
        let mut merged = Vec::new();
        while let Some(batch) = batches.next().await {
            merged.push(self.merge_batch(file, batch?, period)?);
        }
        Ok(merged)
    }

    fn merge_batch(&self, file: &TableFile, mut batch: RecordBatch, period: Option<i64>) -> Result<RecordBatch> {
        if period.is_none() {
            let wanted = BooleanArray::from_unary(&run_times(&batch)?, |time| self.times.contains(&time));
            batch = filter_record_batch(&batch, &wanted)?;
        }
        let mut columns =
            self.schema.fields().iter().filter_map(|field| batch.column_by_name(field.name())).cloned().collect_vec();
        if period.is_none() && self.schema.fields().find(PERIOD).is_some() {
            let times = run_times(&batch)?;
            let of_runs = times.values().chunk_by(|one, next| one == next);
            let periods = of_runs.flat_map(|run| std::iter::repeat_n((self.periods)(run[0]), run.len()));
            columns.push(Arc::new(Int64Array::from_iter_values(periods)));
        }
        let classes = Classes::of(&columns, batch.num_rows());
        let firsts = UInt32Array::from(classes.firsts.clone());
        let column = |field: &Arc<Field>| -> Result<ArrayRef> {
            let numbers = match (field.name().as_str(), period) {
                (ROWS, _) => classes.fold(0, |rows, _| rows + 1),
                (PERIOD, Some(period)) => vec![period; firsts.len()],
                (PERIOD, None) => {
                    let times = run_times(&batch)?;
                    classes.firsts.iter().map(|&row| (self.periods)(times.value(row as usize))).collect()
                }
                (FIRST, _) => run_times(&batch).map(|at| classes.fold(i64::MAX, |end, row| end.min(at.value(row))))?,
                (LAST, _) => run_times(&batch).map(|at| classes.fold(i64::MIN, |end, row| end.max(at.value(row))))?,
                (TEAM, _) => return Ok(Arc::new(StringViewArray::from(vec![file.team.as_deref(); firsts.len()]))),
                (name, _) if teams::RUN_KEYS.contains(&name) => {
                    let keys = take(read(&batch, name)?, &firsts, None)?;
                    let offset = teams::key_offset(file);
                    return Ok(Arc::new(keys.as_primitive::<Int64Type>().unary::<_, Int64Type>(|key| key + offset)));
                }
                (name, _) => return Ok(cast(&take(read(&batch, name)?, &firsts, None)?, field.data_type())?),
            };
            Ok(Arc::new(Int64Array::from(numbers)))
        };
        let columns = self.schema.fields().iter().map(column).try_collect()?;
        let options = RecordBatchOptions::new().with_row_count(Some(firsts.len()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn read<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(|| internal_datafusion_err!("{name} was not read"))
}

fn run_times(batch: &RecordBatch) -> Result<Int64Array> {
    Ok(cast(read(batch, RUN_TIME)?, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}
