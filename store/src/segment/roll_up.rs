//! Makes a sealed segment's roll-ups from the live rows of its tables.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::error::ArrowError;
use callgauge_model::Time;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::ParquetError;

use super::build::Output;
use super::evidence::evidence_schema;
use super::metadata::{RollUps, Segment, Table};
use super::reader::Reader;
use crate::checksummed::Files;
use crate::{Batches, DerivedTable, Deriver, Error, Result, RollUp};

const BATCH_ROWS: usize = 1 << 13;

/// Stores the files of the roll-ups. The segment's tables must be of the deriver's own versions.
pub(crate) async fn roll_up(
    files: &Arc<Files>,
    segment: &Segment,
    deriver: &dyn Deriver,
    stem: String,
    now: Time,
) -> Result<RollUps> {
    let (derived, mut tables) = (deriver.tables(), Vec::new());
    for RollUp { name, version, schema, table, reads, roll } in deriver.roll_ups() {
        let source = segment.tables.iter().find(|own| own.name == table);
        let source = source.ok_or_else(|| Error::internal(format!("{name} is made from an unknown table")))?;
        let tune = Box::new(std::convert::identity);
        let mut output = Output::new(DerivedTable { name, version, readable_from: version, schema, tune })?;
        if let Some(file) = source.file.clone() {
            let reader = Reader { files: files.clone(), file };
            let stored = derived.iter().find(|own| own.name == table);
            let stored = stored.map_or_else(evidence_schema, |own| own.schema.clone());
            let rows = live_rows(reader.clone(), source, &stored, &reads).await;
            let mut rolled = roll(rows.map_err(|error| reader.explain(error))?);
            while let Some(batch) = rolled.try_next().await.map_err(|error| reader.explain(error))? {
                output.write(&batch)?;
            }
        }
        // A roll-up with no rows has a file too, since a reader would take its absence for work that is left to do.
        let mut table = output.finish_file(&stem)?;
        if let Some((content, name)) = table.file.as_mut().and_then(|file| Some((file.held.take()?, &file.name))) {
            files.backend.publish_unique(name, content).await?;
        }
        tables.push(table);
    }
    Ok(RollUps { stem, tables, live_rows: segment.evidence().live_rows(), written: now.0 })
}

async fn live_rows(
    mut reader: Reader,
    table: &Table,
    stored: &Schema,
    reads: &SchemaRef,
) -> Result<Batches, ParquetError> {
    let read_as = stored.fields().iter().map(|field| reads.fields().find(field.name()).map_or(field, |(_, read)| read));
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(read_as.cloned().collect::<Fields>())));
    let footer = ArrowReaderMetadata::load_async(&mut reader, options).await?;
    let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer);
    let columns = stored.fields().iter().positions(|field| reads.fields().find(field.name()).is_some());
    let columns = ProjectionMask::roots(builder.parquet_schema(), columns);
    let builder = builder.with_projection(columns).with_row_selection(table.selection(&table.live()));
    Ok(builder.with_batch_size(BATCH_ROWS).build()?.map_err(|error| ArrowError::ExternalError(error.into())).boxed())
}
