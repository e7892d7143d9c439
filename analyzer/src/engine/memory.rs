//! The memory that a query's operators may hold.

use std::fmt;

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryLimit, MemoryPool, MemoryReservation};

/// The size at which the first stage of a grouping passes on what it has.
const PARTIAL_BYTES: usize = 4 << 20;

/// A pool that keeps the first stage of each grouping small enough for the CPU's cache.
///
/// That stage would otherwise hold every group, as the second does. It answers a refusal by starting afresh, and loses
/// little by that, since the rows of a run lie together.
#[derive(Debug)]
pub struct Pool {
    limit: Option<usize>,
    inner: GreedyMemoryPool,
}

impl Pool {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, inner: GreedyMemoryPool::new(limit.unwrap_or(usize::MAX)) }
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.inner.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.inner.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        if reservation.size() > PARTIAL_BYTES && reservation.consumer().name().starts_with("PartialHashAggregate") {
            return resources_err!("the first stage of a grouping is full");
        }
        self.inner.try_grow(reservation, additional)
    }

    fn reserved(&self) -> usize {
        self.inner.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.limit.map_or(MemoryLimit::Infinite, MemoryLimit::Finite)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::AsArray;
    use arrow::datatypes::Int64Type;
    use datafusion::execution::runtime_env::RuntimeEnvBuilder;
    use datafusion::prelude::{SessionConfig, SessionContext};

    use super::*;

    #[tokio::test]
    async fn a_first_stage_that_starts_afresh_loses_no_row() {
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(Pool::new(None))).build_arc().unwrap();
        let session = SessionContext::new_with_config_rt(SessionConfig::new().with_target_partitions(2), runtime);
        let sql = "SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM range(1600000) GROUP BY value / 4)";
        let batches = session.sql(sql).await.unwrap().collect().await.unwrap();
        assert_eq!([0, 1].map(|at| batches[0].column(at).as_primitive::<Int64Type>().value(0)), [400_000, 1_600_000]);
    }
}
