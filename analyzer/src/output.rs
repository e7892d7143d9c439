//! A query's result as a file, a batch at a time.

use std::collections::HashSet;
use std::io::Write;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::json::writer::{JsonArray, JsonFormat, LineDelimited};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::{Answer, Error, Result, Streamed, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// With a header. Text that a spreadsheet would run gets a leading apostrophe.
    Csv,
    /// An array of objects.
    Json,
    /// An object a line.
    Ndjson,
    Parquet,
}

/// Encoders write to memory, so that a failure of the real output keeps its kind.
trait Encoder: Send {
    /// The bytes that are ready after this batch.
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError>;

    fn end(self: Box<Self>) -> Result<Vec<u8>, ArrowError>;
}

impl Encoding {
    fn encoder(self, schema: &SchemaRef) -> Result<Box<dyn Encoder>, ArrowError> {
        let json = arrow::json::WriterBuilder::new().with_explicit_nulls(true);
        Ok(match self {
            Self::Csv => {
                Box::new(Csv { header: Some(schema.fields().iter().map(|field| field.name().clone()).collect()) })
            }
            Self::Json => Box::new(json.build::<_, JsonArray>(Vec::new())),
            Self::Ndjson => Box::new(json.build::<_, LineDelimited>(Vec::new())),
            Self::Parquet => {
                let version = KeyValue::new("callgauge.version".into(), env!("CARGO_PKG_VERSION").to_owned());
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()))
                    .set_max_row_group_row_count(Some(128 << 10))
                    .set_key_value_metadata(Some(vec![version]));
                // Arrow's own schema would tell other readers of view types that they may not know.
                let options =
                    ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
                Box::new(ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?)
            }
        })
    }
}

impl Streamed {
    /// Waits for the first batch, so that an error up to there comes before anything is written.
    pub async fn started(mut self) -> Result<Self> {
        let first = self.batches.try_next().await?;
        Ok(Self { schema: self.schema, batches: stream::iter(first.map(Ok)).chain(self.batches.fuse()).boxed() })
    }

    /// Returns the number of rows written.
    pub async fn write(mut self, encoding: Encoding, out: &mut impl Write) -> Result<usize> {
        let schema = if encoding == Encoding::Csv { self.schema } else { with_distinct_names(&self.schema) };
        let (mut encoder, mut rows) = (encoding.encoder(&schema)?, 0);
        while let Some(batch) = self.batches.try_next().await? {
            rows += batch.num_rows();
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let batch = RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)?;
            out.write_all(&encoder.encode(&batch)?).map_err(Error::Output)?;
        }
        let mut last = encoder.end()?;
        last.extend((encoding == Encoding::Json).then_some(b'\n'));
        out.write_all(&last).and_then(|()| out.flush()).map_err(Error::Output)?;
        Ok(rows)
    }

    /// The first `rows` rows, and whether there are more.
    pub async fn head(mut self, mut rows: usize) -> Result<(Answer, bool)> {
        let mut answer = Answer { schema: self.schema, batches: Vec::new() };
        while let Some(batch) = self.batches.try_next().await? {
            answer.batches.push(batch.slice(0, batch.num_rows().min(rows)));
            let Some(left) = rows.checked_sub(batch.num_rows()) else { return Ok((answer, true)) };
            rows = left;
        }
        Ok((answer, false))
    }
}

/// Readers of JSON and Parquet keep one column of each name, so a second `tool` becomes `tool_1`.
fn with_distinct_names(schema: &Schema) -> SchemaRef {
    let mut taken: HashSet<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let rename = |field: &FieldRef| {
        let name = field.name();
        let mut numbered = (1..).map(|number| format!("{name}_{number}"));
        let free = if seen.insert(name.clone()) { None } else { numbered.find(|name| taken.insert(name.clone())) };
        field.as_ref().clone().with_name(free.unwrap_or_else(|| name.clone()))
    };
    Schema::new(schema.fields().iter().map(rename).collect_vec()).into()
}

impl Answer {
    /// An array of objects, with nulls written out.
    pub(crate) fn json(&self) -> Result<Vec<u8>> {
        let mut encoder = Encoding::Json.encoder(&self.schema)?;
        let parts: Vec<_> = self.batches.iter().map(|batch| encoder.encode(batch)).try_collect()?;
        Ok([parts.concat(), encoder.end()?].concat())
    }

    /// Each column's name, and whether it holds numbers.
    pub fn columns(&self) -> impl Iterator<Item = (&str, bool)> {
        self.schema.fields().iter().map(|field| (field.name().as_str(), field.data_type().is_numeric()))
    }

    /// The rows as text, with nothing for a null.
    pub fn cells(&self) -> Result<Vec<Vec<String>>> {
        Ok(self.batches.iter().map(cells).flatten_ok().try_collect()?)
    }
}

fn cells(batch: &RecordBatch) -> Result<Vec<Vec<String>>, ArrowError> {
    let options = FormatOptions::new();
    let columns: Vec<_> =
        batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options)).try_collect()?;
    (0..batch.num_rows()).map(|row| columns.iter().map(|column| column.value(row).try_to_string()).collect()).collect()
}

struct Csv {
    /// Until it has been written.
    header: Option<Vec<String>>,
}

impl Csv {
    fn write(&mut self, rows: Vec<Vec<String>>, types: &[&DataType]) -> csv::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        if let Some(header) = self.header.take() {
            writer.write_record(header.iter().map(|name| text::spreadsheet(name).into_owned()))?;
        }
        for row in rows {
            let safe = |(cell, kind): (String, &&DataType)| {
                if kind.is_numeric() { cell } else { text::spreadsheet(&cell).into() }
            };
            writer.write_record(row.into_iter().zip(types).map(safe))?;
        }
        Ok(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }
}

impl Encoder for Csv {
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        let types = batch.columns().iter().map(|column| column.data_type()).collect_vec();
        self.write(cells(batch)?, &types).map_err(|error| ArrowError::CsvError(error.to_string()))
    }

    fn end(mut self: Box<Self>) -> Result<Vec<u8>, ArrowError> {
        self.write(Vec::new(), &[]).map_err(|error| ArrowError::CsvError(error.to_string()))
    }
}

impl<F: JsonFormat + Send> Encoder for arrow::json::Writer<Vec<u8>, F> {
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        self.write(batch)?;
        Ok(std::mem::take(self.get_mut()))
    }

    fn end(mut self: Box<Self>) -> Result<Vec<u8>, ArrowError> {
        self.finish()?;
        Ok(self.into_inner())
    }
}

impl Encoder for ArrowWriter<Vec<u8>> {
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        self.write(batch)?;
        Ok(std::mem::take(self.inner_mut()))
    }

    fn end(self: Box<Self>) -> Result<Vec<u8>, ArrowError> {
        Ok(self.into_inner()?)
    }
}
