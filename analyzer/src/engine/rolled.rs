//! The schema `rolled`, in which each table's rows come in groups that agree in every key which the query names.
//!
//! A query counts with `sum(_rows)`, and must still group, since equal groups of different files stay apart.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use callgauge_store::{JointSnapshot, TableFile};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::file_format::parquet::transform_schema_to_view;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};

use super::groups::{Cache, Job, Periods};
use super::times::Times;
use super::{prune, scan, teams};
use crate::roll_ups::{Fold, PERIOD, Table};

pub struct Rolled {
    snapshot: JointSnapshot,
    table: &'static Table,
    schema: SchemaRef,
    periods: Periods,
    cache: Arc<Cache>,
}

impl Rolled {
    pub fn new(snapshot: JointSnapshot, table: &'static Table, periods: Periods, cache: Arc<Cache>) -> Self {
        let mut fields = transform_schema_to_view(&table.schema()).fields().to_vec();
        fields.extend([PERIOD, teams::KEY_OFFSET].map(|name| Arc::new(Field::new(name, DataType::Int64, true))));
        fields.push(teams::team_field(&DataType::Utf8View));
        Self { snapshot, table, schema: Arc::new(Schema::new(fields)), periods, cache }
    }
}

impl fmt::Debug for Rolled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.table.name)
    }
}

#[async_trait]
impl TableProvider for Rolled {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Takes on the filters on `run_time`. Otherwise that column would be a key, and would keep every run's rows apart.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Unsupported};
        Ok(filters.iter().map(|filter| Times::passing(filter).map_or(Unsupported, |_| Exact)).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = projection.map_or(Ok(self.schema()), |columns| self.schema.project(columns).map(Arc::new))?;
        let is_wanted = |name: &str| schema.fields().find(name).is_some();
        let job = Arc::new(Job {
            fold: Fold::new(self.table, is_wanted),
            times: Times::passing_all(filters),
            periods: is_wanted(PERIOD).then(|| self.periods.clone()),
            readers: scan::readers(&self.snapshot, state),
            objects: self.snapshot.object_store(),
            cache: self.cache.clone(),
            schema: schema.clone(),
        });
        let mut files = self.snapshot.files(self.table.name);
        files.retain(|file| job.times.meets(&prune::times_of(self.table.name, file)));
        let at_once = 2 * datafusion::common::utils::get_available_parallelism();
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(Part { job, files, at_once })],
            None,
            [],
            false,
            None,
        )?))
    }
}

/// The scan's one partition. Each of its files is read by a task of its own.
struct Part {
    job: Arc<Job>,
    files: Vec<TableFile>,
    at_once: usize,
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
        let files = stream::iter(self.files.clone()).map(move |file| {
            let task = SpawnedTask::spawn(job.clone().groups(file));
            async move { task.await.map_err(|error| DataFusionError::ExecutionJoin(error.into()))? }
        });
        let batches = files.buffered(self.at_once).map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.job.schema.clone(), batches))
    }
}
