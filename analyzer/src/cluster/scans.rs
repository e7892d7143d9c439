//! Takes a plan's scans from the process that asks to an executor.
//!
//! A ticket travels as the file's last partition value. No partition column stands for it, so nothing reads it on the
//! way, and each task gets only the tickets of its own files.

use std::sync::Arc;

use callgauge_store::{JointSnapshot, Stores, Ticket};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DataFusionError, Result, ScalarValue, internal_datafusion_err, internal_err, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::CachedParquetFileReaderFactory;
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::runtime_env::RuntimeEnv;

use super::Plan;
use crate::engine::scan::partitioned;

/// Nearly all of it is what has not been compacted yet.
const TICKET_BYTES: usize = 256 << 20;

/// `None` where the plan reads no file, and so has nothing to share out.
pub fn pack(plan: Plan, snapshot: &JointSnapshot) -> Result<Option<Plan>> {
    let (tickets, mut total) = (snapshot.tickets(), 0);
    let plan = change_scans(plan, |scan, _| {
        change_files(scan, |mut file| {
            let ticket = tickets.get(file.path()).ok_or_else(|| internal_datafusion_err!("a file has no ticket"))?;
            let ticket = ticket.to_bytes().map_err(external)?;
            total += ticket.len();
            if total > TICKET_BYTES {
                return plan_err!("too much is not compacted yet to send it to a cluster; run `callgauge compact`");
            }
            file.partition_values.push(ScalarValue::Binary(Some(ticket)));
            Ok(file)
        })
    })?;
    Ok((total > 0).then_some(plan))
}

pub fn unpack(plan: Plan, stores: &Stores, runtime: &RuntimeEnv) -> Result<Plan> {
    change_scans(plan, |scan, source| {
        let mut tickets = Vec::new();
        change_files(scan, |file| {
            let [constants @ .., ScalarValue::Binary(Some(ticket))] = &file.partition_values[..] else {
                return internal_err!("a file has no ticket");
            };
            let ticket = Ticket::from_bytes(ticket).map_err(external)?;
            let restored = PartitionedFile {
                range: file.range,
                partition_values: constants.to_vec(),
                ..partitioned(&ticket.file())
            };
            tickets.push(ticket);
            Ok(restored)
        })?;
        let footers = runtime.cache_manager.get_file_metadata_cache();
        let readers =
            CachedParquetFileReaderFactory::new(stores.object_store_for(&tickets).map_err(external)?, footers);
        scan.file_source = Arc::new(source.clone().with_parquet_file_reader_factory(Arc::new(readers)));
        Ok(())
    })
}

fn change_scans(plan: Plan, mut change: impl FnMut(&mut FileScanConfig, &ParquetSource) -> Result<()>) -> Result<Plan> {
    let changed = plan.transform_up(|node| {
        let exec = node.downcast_ref::<DataSourceExec>();
        let Some((scan, source)) = exec.and_then(|exec| exec.downcast_to_file_source::<ParquetSource>()) else {
            return Ok(Transformed::no(node));
        };
        let mut scan = scan.clone();
        change(&mut scan, source)?;
        Ok(Transformed::yes(DataSourceExec::from_data_source(scan) as Plan))
    });
    changed.data()
}

fn change_files(
    scan: &mut FileScanConfig,
    mut change: impl FnMut(PartitionedFile) -> Result<PartitionedFile>,
) -> Result<()> {
    for group in &mut scan.file_groups {
        *group = group.iter().cloned().map(&mut change).collect::<Result<_>>()?;
    }
    Ok(())
}

fn external(error: callgauge_store::Error) -> DataFusionError {
    DataFusionError::Execution(error.to_string())
}
