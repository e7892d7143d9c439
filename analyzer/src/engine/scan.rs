//! Scans a table from the files that a snapshot names. No folder is listed, and deleted rows are skipped.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use async_trait::async_trait;
use callgauge_store::{EVIDENCE, JointSnapshot, TableFile};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, ScalarValue, Statistics};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::{CachedParquetFileReaderFactory, ParquetRowSelection};
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};
use parquet::arrow::arrow_reader::RowSelection;
use url::Url;

use super::prune;
use super::teams::{self, KEY_OFFSET, RUN_KEYS};

const STORE_URL: &str = "callgauge://snapshot";

pub struct Scan {
    snapshot: JointSnapshot,
    table: &'static str,
    /// The columns that are read from the files.
    stored: SchemaRef,
    /// Those, and perhaps `team` after them.
    schema: SchemaRef,
}

impl Scan {
    /// Makes the scan of one table. `schema` may leave out columns that the files have.
    pub fn new(snapshot: JointSnapshot, table: &'static str, schema: &Schema, text: &DataType, has_team: bool) -> Self {
        let read_as = |field: &FieldRef| match field.data_type() {
            DataType::Utf8 => Field::clone(field).with_data_type(text.clone()),
            DataType::Binary => Field::clone(field).with_data_type(DataType::BinaryView),
            _ => Field::clone(field),
        };
        let stored = Arc::new(Schema::new(schema.fields().iter().map(read_as).collect::<Fields>()));
        let all = stored.fields().iter().cloned().chain(has_team.then(|| teams::team_field(text)));
        Self { snapshot, table, schema: Arc::new(Schema::new(all.collect::<Fields>())), stored }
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
        let by_time =
            filters.iter().flat_map(Expr::column_refs).any(|column| matches!(&*column.name, "time" | "run_time"));
        let mut options = TableParquetOptions::default();
        options.global.pruning = by_time;
        options.global.enable_page_index = self.table == EVIDENCE;
        options.global.bloom_filter_on_read = false;

        // The team and the offset of the run keys are constants of each file. They are added only where they are needed.
        let mut columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let has_keys = columns.iter().any(|&at| RUN_KEYS.contains(&self.schema.field(at).name().as_str()));
        let moves_keys = has_keys && files.iter().any(|file| teams::key_offset(file) != 0);
        let team = self.schema.fields().get(self.stored.fields().len());
        let team = team.filter(|_| columns.contains(&self.stored.fields().len()));
        let offset = moves_keys.then(|| Arc::new(Field::new(KEY_OFFSET, DataType::Int64, false)));
        let constants = team.cloned().into_iter().chain(offset).collect::<Fields>();
        let schema = TableSchema::builder(self.stored.clone()).with_table_partition_cols(constants).build();
        columns.extend(moves_keys.then(|| schema.table_schema().fields().len() - 1));
        let with_constants = |file: &TableFile| {
            let team =
                team.map(|team| ScalarValue::from(file.team.as_deref()).cast_to(team.data_type())).transpose()?;
            let offset = moves_keys.then(|| ScalarValue::from(teams::key_offset(file)));
            Ok(PartitionedFile { partition_values: team.into_iter().chain(offset).collect(), ..partitioned(file) })
        };

        let statistics = Statistics::new_unknown(schema.table_schema()).with_num_rows(Precision::Exact(rows));
        let source = ParquetSource::new(schema)
            .with_table_parquet_options(options)
            .with_parquet_file_reader_factory(readers(&self.snapshot, state));
        let scan = FileScanConfigBuilder::new(ObjectStoreUrl::parse(STORE_URL)?, Arc::new(source))
            .with_file_group(files.iter().map(with_constants).collect::<Result<_>>()?)
            .with_statistics(statistics)
            .with_projection_indices(Some(columns))?
            .with_limit(limit);
        let scan = DataSourceExec::from_data_source(scan.build());
        if moves_keys { teams::with_keys_apart(scan) } else { Ok(scan) }
    }
}

/// The factory of Parquet readers. They share the footers that they have parsed.
pub fn readers(snapshot: &JointSnapshot, state: &dyn Session) -> Arc<dyn ParquetFileReaderFactory> {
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
