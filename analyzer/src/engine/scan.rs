//! Scans a table from the files that a snapshot names. No folder is listed, and deleted rows are skipped.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use async_trait::async_trait;
use callgauge_store::{EVIDENCE, Snapshot, TableFile};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::{CachedParquetFileReaderFactory, ParquetRowSelection};
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};
use parquet::arrow::arrow_reader::RowSelection;
use url::Url;

use super::prune;

const STORE_URL: &str = "callgauge://snapshot";

pub struct Scan {
    snapshot: Snapshot,
    table: &'static str,
    schema: SchemaRef,
}

impl Scan {
    /// Makes the scan of one table. `schema` may leave out columns that the files have.
    pub fn new(snapshot: Snapshot, table: &'static str, schema: &Schema, text: &DataType) -> Self {
        let read_as = |field: &FieldRef| match field.data_type() {
            DataType::Utf8 => Field::clone(field).with_data_type(text.clone()),
            DataType::Binary => Field::clone(field).with_data_type(DataType::BinaryView),
            _ => Field::clone(field),
        };
        Self { snapshot, table, schema: Arc::new(Schema::new(schema.fields().iter().map(read_as).collect::<Fields>())) }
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
        let files = prune::files(&self.snapshot, self.table, filters).await?;
        let rows = files.iter().flat_map(live_ranges).map(|rows| rows.len()).sum();
        // Looking at a file's statistics costs as much as reading a column, and only times are in an order that helps.
        let by_time = filters.iter().flat_map(Expr::column_refs).any(|column| column.name == "time");
        let mut options = TableParquetOptions::default();
        options.global.pruning = by_time;
        options.global.enable_page_index = self.table == EVIDENCE;
        options.global.bloom_filter_on_read = false;
        let source = ParquetSource::new(self.schema())
            .with_table_parquet_options(options)
            .with_parquet_file_reader_factory(readers(&self.snapshot, state));
        let scan = FileScanConfigBuilder::new(ObjectStoreUrl::parse(STORE_URL)?, Arc::new(source))
            .with_file_group(files.iter().map(partitioned).collect())
            .with_statistics(Statistics::new_unknown(&self.schema).with_num_rows(Precision::Exact(rows)))
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(scan.build()))
    }
}

/// The factory of Parquet readers. They share the footers that they have parsed.
pub fn readers(snapshot: &Snapshot, state: &dyn Session) -> Arc<dyn ParquetFileReaderFactory> {
    let footers = state.runtime_env().cache_manager.get_file_metadata_cache();
    Arc::new(CachedParquetFileReaderFactory::new(snapshot.object_store(), footers))
}

fn live_ranges(file: &TableFile) -> impl Iterator<Item = Range<usize>> {
    let starts = [0].into_iter().chain(file.deleted.iter().map(|deleted| deleted.end));
    let ends = file.deleted.iter().map(|deleted| deleted.start).chain([file.rows]);
    starts.zip(ends).map(|(start, end)| start as usize..end as usize)
}

/// The rows of a file that are not deleted, or `None` if that is all of them.
pub fn live_rows(file: &TableFile) -> Option<RowSelection> {
    (!file.deleted.is_empty()).then(|| RowSelection::from_consecutive_ranges(live_ranges(file), file.rows as usize))
}

pub fn whole(file: &TableFile) -> PartitionedFile {
    let (location, size) = (file.location.clone(), file.size);
    let meta = ObjectMeta { location, size, last_modified: Default::default(), e_tag: None, version: None };
    PartitionedFile::new_from_meta(meta)
}

pub fn partitioned(file: &TableFile) -> PartitionedFile {
    match live_rows(file) {
        Some(live) => whole(file).with_extension(ParquetRowSelection::new(live)),
        None => whole(file),
    }
}

/// A registry of object stores that has only the snapshot's. DataFusion's own would also reach the local file system.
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
