//! The stored ids and tools that labels are compared with.

use std::collections::HashSet;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use callgauge_model::{IdKind, IdVisitor, Redacted, RunIndex, RunPlace, SpanId, TraceId};
use futures::TryStreamExt;

use crate::timeline::nearest_id;
use crate::{Engine, Error, Result};

impl RunIndex for Engine {
    type Error = Error;

    async fn tools(&self) -> Result<HashSet<String>> {
        let catalog = self.snapshot().catalog();
        let called = self.texts("SELECT DISTINCT tool AS value FROM calls").await?;
        let offered = catalog.toolsets.values().flat_map(|set| &set.tools).map(|(name, _)| name);
        let defined = catalog.definitions.values().map(|definition| &definition.tool);
        Ok(offered.chain(defined).map(Redacted::to_string).chain(called).collect())
    }

    async fn scan(&self, kind: IdKind, visit: &mut IdVisitor<'_>) -> Result<()> {
        let sql = match kind {
            IdKind::Run => "SELECT run_id, _labelled_record, time FROM internal.runs",
            IdKind::Task => "SELECT task_id FROM runs",
            IdKind::Trace => "SELECT trace_id FROM runs UNION ALL SELECT trace_id FROM calls",
        };
        let mut batches = self.stream(sql).await?.batches;
        while let Some(batch) = batches.try_next().await? {
            let types = [DataType::Utf8View, DataType::Utf8View, DataType::Int64];
            let columns = batch.columns().iter().zip(&types).map(|(column, to)| cast(column, to));
            let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
            let place = |row| match &columns[..] {
                [_, records, starts] => RunPlace {
                    start: starts.as_primitive::<Int64Type>().value(row),
                    record: records.is_valid(row).then(|| record(records.as_string_view().value(row))).flatten(),
                },
                _ => RunPlace::default(),
            };
            for (row, id) in columns[0].as_string_view().iter().enumerate() {
                id.into_iter().for_each(|id| visit(id, &|| place(row)));
            }
        }
        Ok(())
    }

    async fn did_you_mean(&self, kind: IdKind, id: &str) -> Result<String> {
        nearest_id(self, &kind.to_string(), id).await
    }
}

/// Reads the ids of a trace and a span, which are written one after the other.
fn record(ids: &str) -> Option<([u8; 16], [u8; 8])> {
    let (trace, span) = ids.split_at_checked(32)?;
    Some((trace.parse::<TraceId>().ok()?.0, span.parse::<SpanId>().ok()?.0))
}
