//! A table as the files that a snapshot names: nothing is listed, and rows that were derived again are skipped.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use callgauge_store::{Snapshot, TableFile, Time};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, ScalarValue, Statistics};
use datafusion::datasource::file_format::parquet::transform_schema_to_view;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::{CachedParquetFileReaderFactory, ParquetRowSelection};
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};
use parquet::arrow::arrow_reader::RowSelection;
use url::Url;

pub const ALL_TIME: Range<Time> = Time(i64::MIN)..Time(i64::MAX);
const STORE_URL: &str = "callgauge://snapshot";
/// Enough to get most footers with one read.
const FOOTER_BYTES: usize = 64 << 10;

pub struct Scan {
    snapshot: Snapshot,
    table: &'static str,
    schema: SchemaRef,
}

impl Scan {
    /// `schema` may leave out columns that the files have.
    pub fn new(snapshot: Snapshot, table: &'static str, schema: &Schema) -> Self {
        Self { snapshot, table, schema: Arc::new(transform_schema_to_view(schema)) }
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.table)
    }
}

#[async_trait]
impl TableProvider for Scan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let files = self.snapshot.files(self.table, filters.iter().fold(ALL_TIME, narrow));
        let rows = files.iter().flat_map(live_ranges).map(|rows| rows.len()).sum();
        let footers = state.runtime_env().cache_manager.get_file_metadata_cache();
        let readers = CachedParquetFileReaderFactory::new(self.snapshot.object_store(), footers);
        let source = ParquetSource::new(self.schema())
            .with_parquet_file_reader_factory(Arc::new(readers))
            .with_metadata_size_hint(FOOTER_BYTES);
        let scan = FileScanConfigBuilder::new(ObjectStoreUrl::parse(STORE_URL)?, Arc::new(source))
            .with_file_group(files.iter().map(partitioned).collect())
            .with_statistics(Statistics::new_unknown(&self.schema).with_num_rows(Precision::Exact(rows)))
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(scan.build()))
    }
}

/// Narrows `times` by a filter that compares `run_time` with a constant. The filter is still applied to each row.
fn narrow(times: Range<Time>, filter: &Expr) -> Range<Time> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return times };
    let (Expr::Column(column), Expr::Literal(ScalarValue::TimestampMicrosecond(Some(micros), _), _)) =
        (&**left, &**right)
    else {
        return times;
    };
    let time = |micros: i64| Time(micros.saturating_mul(1000));
    match (column.name.as_str(), op) {
        ("run_time", Operator::Gt | Operator::GtEq) => times.start.max(time(*micros))..times.end,
        ("run_time", Operator::Lt | Operator::LtEq) => times.start..times.end.min(time(micros.saturating_add(1))),
        _ => times,
    }
}

fn live_ranges(file: &TableFile) -> impl Iterator<Item = Range<usize>> {
    let starts = [0].into_iter().chain(file.dead.iter().map(|dead| dead.end));
    let ends = file.dead.iter().map(|dead| dead.start).chain([file.rows]);
    starts.zip(ends).map(|(start, end)| start as usize..end as usize)
}

fn partitioned(file: &TableFile) -> PartitionedFile {
    let (location, size) = (file.location.clone(), file.size);
    let meta = ObjectMeta { location, size, last_modified: Default::default(), e_tag: None, version: None };
    let whole = PartitionedFile::new_from_meta(meta);
    if file.dead.is_empty() {
        return whole;
    }
    let live = RowSelection::from_consecutive_ranges(live_ranges(file), file.rows as usize);
    whole.with_extension(ParquetRowSelection::new(live))
}

/// Takes the place of DataFusion's registry, which knows the local file system.
#[derive(Debug)]
pub struct OnlyStore(pub Arc<dyn ObjectStore>);

impl ObjectStoreRegistry for OnlyStore {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        match url.as_str().starts_with(STORE_URL) {
            true => Ok(self.0.clone()),
            false => datafusion::common::plan_err!("callgauge's SQL opens no file or URL"),
        }
    }
}
