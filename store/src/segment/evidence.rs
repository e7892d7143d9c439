//! A segment's evidence file: a column for what rows are found and joined by, and CBOR for the rest.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, RecordBatch, StringBuilder, TimestampNanosecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit, TimestampNanosecondType};
use arrow::error::ArrowError;
use callgauge_model::{Anchor, Evidence, Redacted, Screened, SpanId, Time, TraceId};
use futures::TryStreamExt;
use parquet::arrow::ParquetRecordBatchStreamBuilder;
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};

use super::Segment;
use super::reader::Reader;
use crate::batch::Output;
use crate::checksummed::Files;
use crate::filing::Filing;
use crate::row::{Origins, Row};
use crate::{Error, Result};

const TIME_ZONE: &str = "UTC";
/// The rows in a Parquet page. Pages are small, because reading one group costs a page of each column.
const PAGE_ROWS: usize = 2048;

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let time = DataType::Timestamp(TimeUnit::Nanosecond, Some(TIME_ZONE.into()));
    Arc::new(Schema::new(vec![
        Field::new("trace_id", DataType::Binary, false),
        Field::new("span_id", DataType::Binary, false),
        Field::new("parent_span_id", DataType::Binary, true),
        Field::new("source", DataType::Utf8, false),
        Field::new("name", DataType::Utf8, false),
        Field::new("time", time.clone(), false),
        Field::new("end_time", time.clone(), false),
        Field::new("arrival", time, false),
        Field::new("status", DataType::Utf8, false),
        Field::new("service", DataType::Utf8, true),
        Field::new("anchor_kind", DataType::Utf8, false),
        Field::new("anchor_id", DataType::Utf8, true),
        Field::new("origin", DataType::Binary, false),
        Field::new("facts", DataType::Binary, false),
        Field::new("filing", DataType::Binary, true),
    ]))
});

/// The columns of the table [`EVIDENCE`](super::EVIDENCE).
pub fn evidence_schema() -> SchemaRef {
    SCHEMA.clone()
}

/// Reads a batch that has all the columns of [`evidence_schema`].
pub fn decode_evidence(batch: &RecordBatch) -> Result<Vec<Evidence>> {
    let mut rows = Vec::with_capacity(batch.num_rows());
    from_batch(batch, &mut Origins::default(), &mut rows).map_err(Error::internal)?;
    rows.iter().map(Row::decode).collect()
}

pub(super) fn tune(properties: WriterPropertiesBuilder) -> WriterPropertiesBuilder {
    let encodings = [
        ("trace_id", Encoding::DELTA_BYTE_ARRAY),
        ("span_id", Encoding::DELTA_LENGTH_BYTE_ARRAY),
        ("parent_span_id", Encoding::DELTA_LENGTH_BYTE_ARRAY),
        ("anchor_id", Encoding::DELTA_BYTE_ARRAY),
        ("time", Encoding::DELTA_BINARY_PACKED),
        ("end_time", Encoding::DELTA_BINARY_PACKED),
        ("facts", Encoding::PLAIN),
    ];
    let properties = properties
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_max_row_group_row_count(Some(32 * PAGE_ROWS))
        .set_write_batch_size(PAGE_ROWS)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("time".into(), EnabledStatistics::Page);
    encodings.into_iter().fold(properties, |properties, (column, encoding)| {
        properties.set_column_dictionary_enabled(column.into(), false).set_column_encoding(column.into(), encoding)
    })
}

pub(super) fn to_batch(rows: &[&Row]) -> Result<RecordBatch, ArrowError> {
    fn binary<'a>(rows: &[&'a Row], value: impl Fn(&'a Row) -> Option<&'a [u8]>) -> BinaryArray {
        let bytes = rows.iter().map(|row| value(row).map_or(0, <[u8]>::len)).sum();
        let mut column = BinaryBuilder::with_capacity(rows.len(), bytes);
        rows.iter().for_each(|row| column.append_option(value(row)));
        column.finish()
    }
    fn text<'a>(rows: &[&'a Row], value: impl Fn(&'a Row) -> Option<&'a str>) -> ArrayRef {
        let bytes = rows.iter().map(|row| value(row).map_or(0, str::len)).sum();
        let mut column = StringBuilder::with_capacity(rows.len(), bytes);
        rows.iter().for_each(|row| column.append_option(value(row)));
        Arc::new(column.finish())
    }
    fn time(rows: &[&Row], value: impl Fn(&Row) -> Time) -> ArrayRef {
        let column = TimestampNanosecondArray::from_iter_values(rows.iter().map(|row| value(row).0));
        Arc::new(column.with_timezone(TIME_ZONE))
    }
    let mut filings = BinaryBuilder::new();
    for alike in rows.chunk_by(|a, b| a.filing == b.filing) {
        let mut cbor = Vec::new();
        if let Some(filing) = alike[0].filing.as_deref() {
            minicbor::encode(filing, Output(&mut cbor)).expect("memory takes any value");
        }
        alike.iter().for_each(|row| filings.append_option(row.filing.is_some().then_some(&cbor)));
    }
    let columns: Vec<ArrayRef> = vec![
        Arc::new(binary(rows, |row| Some(&row.trace_id.0))),
        Arc::new(binary(rows, |row| Some(&row.span_id.0))),
        Arc::new(binary(rows, |row| Some(&row.parent_span_id.as_ref()?.0))),
        text(rows, |row| Some(row.source.name())),
        text(rows, |row| Some(&row.name)),
        time(rows, |row| row.start),
        time(rows, |row| row.end),
        time(rows, |row| row.arrival),
        text(rows, |row| Some(row.status.name())),
        text(rows, |row| row.origin.decoded.service.as_deref()),
        text(rows, |row| Some(row.anchor.kind.name())),
        text(rows, |row| row.anchor.id.as_deref()),
        Arc::new(binary(rows, |row| Some(&row.origin.cbor))),
        Arc::new(binary(rows, |row| Some(&row.facts))),
        Arc::new(filings.finish()),
    ];
    RecordBatch::try_new(evidence_schema(), columns)
}

fn from_batch(
    batch: &RecordBatch,
    origins: &mut Origins,
    rows: &mut Vec<Row>,
) -> Result<(), Box<dyn std::error::Error>> {
    // A query engine may hand back views and dictionaries, so each column is cast to its stored type.
    let column =
        |name: &str| cast(batch.column(batch.schema().index_of(name)?), SCHEMA.field_with_name(name)?.data_type());
    let binary = |name| column(name).map(|array| array.as_binary::<i32>().clone());
    let text = |name| column(name).map(|array| array.as_string::<i32>().clone());
    let time = |name| column(name).map(|array| array.as_primitive::<TimestampNanosecondType>().clone());
    let (trace_ids, span_ids, parents) = (binary("trace_id")?, binary("span_id")?, binary("parent_span_id")?);
    let (sources, names, statuses) = (text("source")?, text("name")?, text("status")?);
    let (starts, ends, arrivals) = (time("time")?, time("end_time")?, time("arrival")?);
    let (anchor_kinds, anchor_ids) = (text("anchor_kind")?, text("anchor_id")?);
    let (origin_column, facts) = (binary("origin")?, binary("facts")?);
    let filings = batch.column_by_name("filing").map(|_| binary("filing")).transpose()?;
    let mut last: (Option<&[u8]>, Option<Arc<Filing>>) = (None, None);
    for at in 0..batch.num_rows() {
        let filing = filings.as_ref().filter(|filings| filings.is_valid(at)).map(|filings| filings.value(at));
        if filing != last.0 {
            last = (filing, filing.map(minicbor::decode).transpose()?.map(Arc::new));
        }
        rows.push(Row {
            trace_id: TraceId(trace_ids.value(at).try_into()?),
            span_id: SpanId(span_ids.value(at).try_into()?),
            parent_span_id: parents.is_valid(at).then(|| parents.value(at).try_into().map(SpanId)).transpose()?,
            source: sources.value(at).parse()?,
            name: Redacted::new(Stored(names.value(at))),
            start: Time(starts.value(at)),
            end: Time(ends.value(at)),
            arrival: Time(arrivals.value(at)),
            status: statuses.value(at).parse()?,
            anchor: Anchor {
                kind: anchor_kinds.value(at).parse()?,
                id: anchor_ids.is_valid(at).then(|| Redacted::new(Stored(anchor_ids.value(at)))),
            },
            origin: origins.get(origin_column.value(at))?,
            facts: facts.values().slice_with_length(facts.value_offsets()[at] as usize, facts.value(at).len()),
            filing: last.1.clone(),
            is_new: filings.is_none(),
        });
    }
    Ok(())
}

impl Segment {
    /// Appends these sorted ranges of its evidence to `rows`, reading only the pages that hold them.
    pub async fn read_evidence(&self, files: &Arc<Files>, ranges: Vec<Range<u64>>, rows: &mut Vec<Row>) -> Result<()> {
        let Some(file) = self.evidence().file.as_ref().filter(|_| !ranges.is_empty()) else { return Ok(()) };
        let reader = Reader { files: files.clone(), file: file.clone() };
        let (explain, selection) = (|error| reader.explain(error), self.evidence().selection(&ranges));
        let builder = ParquetRecordBatchStreamBuilder::new(reader.clone()).await.map_err(explain)?;
        let mut batches = builder.with_row_selection(selection).with_batch_size(PAGE_ROWS).build().map_err(explain)?;
        let mut origins = Origins::default();
        while let Some(batch) = batches.try_next().await.map_err(explain)? {
            from_batch(&batch, &mut origins, rows).map_err(|error| files.backend.damaged(&file.name, error))?;
        }
        Ok(())
    }
}

/// Text from a file of the store, which was screened before it was written.
struct Stored<'a>(&'a str);

impl Screened for Stored<'_> {
    fn text(&self) -> &str {
        self.0
    }
}
