//! Encodes batches as one Parquet file in memory, with few column writers alive at a time.
//!
//! A column writer has zstd contexts, a dictionary or a megabyte for deltas, and a segment has hundreds of columns. So
//! a column gets its writer only when its values would take more room than that. The others are encoded at the end of
//! the row group, one after the other, and each finds the memory that the one before has freed.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use itertools::Itertools;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;

/// The most bytes that wait in a column of numbers or flags, and in any other.
const WAITING_NUMBER_BYTES: usize = 1 << 20;
const WAITING_TEXT_BYTES: usize = 128 << 10;
/// A column is not compressed if it has under so many bytes, or is text with at most so many values. Setting up zstd for
/// it would cost a query more than reading it.
const SMALL_BYTES: usize = 64 << 10;
const FEW_VALUES: usize = 32;

pub(super) struct Encoder {
    file: SerializedFileWriter<Vec<u8>>,
    properties: Properties,
    columns: Vec<Column>,
    /// The rows of the present row group.
    rows: usize,
}

struct Properties {
    compressed: WriterPropertiesPtr,
    uncompressed: WriterPropertiesPtr,
}

/// One column of the present row group.
struct Column {
    field: FieldRef,
    /// What no writer has seen yet: first some nulls, and then some arrays with their size.
    nulls: usize,
    waiting: Vec<ArrayRef>,
    waiting_bytes: usize,
    /// A writer for each leaf, once they are needed.
    writers: Vec<ArrowColumnWriter>,
}

impl Encoder {
    /// Arrow's schema is left out of the file. Parquet's own types suffice, and every query would parse the other again
    /// for each file.
    pub fn new(schema: &SchemaRef, properties: WriterProperties) -> Result<Self> {
        let columns = schema.fields().iter().cloned().map(Column::new).collect();
        let uncompressed =
            Arc::new(properties.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build());
        let properties = Properties { compressed: Arc::new(properties), uncompressed };
        Ok(Self { file: file_writer(Vec::new(), schema, properties.compressed.clone())?, properties, columns, rows: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (most, mut written) = (self.file.properties().max_row_group_row_count().unwrap_or(usize::MAX), 0);
        while written < batch.num_rows() {
            let rows = (batch.num_rows() - written).min(most - self.rows);
            for (column, array) in self.columns.iter_mut().zip(batch.columns()) {
                column.add(array.slice(written, rows), &self.properties)?;
            }
            (written, self.rows) = (written + rows, self.rows + rows);
            if self.rows == most {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    fn end_row_group(&mut self) -> Result<()> {
        let mut chunks = Vec::new();
        for column in &mut self.columns {
            column.encode(&self.properties)?;
            for writer in column.writers.drain(..) {
                chunks.push(writer.close()?);
            }
        }
        // The extra room is for the file's tail, so that it is not copied for that.
        let bytes = chunks.iter().map(|chunk| chunk.close().bytes_written as usize).sum::<usize>();
        self.file.inner_mut().reserve(bytes + bytes / 4);
        let mut row_group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut row_group))?;
        self.rows = 0;
        row_group.close().map(drop)
    }

    /// Gives the file, which lacks only its footer.
    pub fn finish(mut self) -> Result<SerializedFileWriter<Vec<u8>>> {
        if self.rows > 0 {
            self.end_row_group()?;
        }
        Ok(self.file)
    }
}

impl Column {
    fn new(field: FieldRef) -> Self {
        Self { field, nulls: 0, waiting: Vec::new(), waiting_bytes: 0, writers: Vec::new() }
    }

    fn add(&mut self, array: ArrayRef, properties: &Properties) -> Result<()> {
        if array.null_count() == array.len() && self.waiting.is_empty() {
            self.nulls += array.len();
            return Ok(());
        }
        let is_number = array.data_type().is_primitive() || *array.data_type() == DataType::Boolean;
        self.waiting_bytes += array.to_data().get_slice_memory_size()?;
        self.waiting.push(array);
        let most = if is_number { WAITING_NUMBER_BYTES } else { WAITING_TEXT_BYTES };
        if self.writers.is_empty() && self.waiting_bytes <= most { Ok(()) } else { self.encode(properties) }
    }

    /// Whether it will be small once it is encoded, going by the values that wait.
    fn is_small(&self, properties: &WriterProperties) -> bool {
        let is_coded = *self.field.data_type() == DataType::Utf8
            && properties.dictionary_enabled(&self.field.name().as_str().into());
        let sample = self.waiting.iter().flat_map(|array| array.as_string::<i32>().iter().step_by(7));
        self.waiting_bytes < SMALL_BYTES || is_coded && sample.unique().nth(FEW_VALUES).is_none()
    }

    fn encode(&mut self, properties: &Properties) -> Result<()> {
        if self.writers.is_empty() {
            let Properties { compressed, uncompressed } = properties;
            let properties = if self.is_small(compressed) { uncompressed } else { compressed };
            // The library makes the writers of all a file's columns at once, so it is shown a file with only this one.
            let schema = Arc::new(Schema::new([self.field.clone()]));
            let file = file_writer(std::io::sink(), &schema, properties.clone())?;
            self.writers = ArrowRowGroupWriterFactory::new(&file, schema).create_column_writers(0)?;
        }
        let nulls = (self.nulls > 0).then(|| new_null_array(self.field.data_type(), self.nulls));
        for array in nulls.into_iter().chain(self.waiting.drain(..)) {
            let leaves = compute_leaves(&self.field, &array)?;
            self.writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
        }
        (self.nulls, self.waiting_bytes) = (0, 0);
        Ok(())
    }
}

fn file_writer<W>(output: W, schema: &Schema, properties: WriterPropertiesPtr) -> Result<SerializedFileWriter<W>>
where
    W: std::io::Write + Send,
{
    SerializedFileWriter::new(output, ArrowSchemaConverter::new().convert(schema)?.root_schema_ptr(), properties)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, ListArray, StringArray};
    use arrow::compute::concat_batches;
    use arrow::datatypes::Int64Type;
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

    use super::*;

    #[test]
    fn values_keep_their_order_whenever_their_columns_get_a_writer() {
        let batch = |number: i64| {
            let values = || (0..3000).map(|row| (number % 3 == 1).then_some(number * 3000 + row));
            let text = |width| values().map(|it| Some(format!("{:width$}", it?))).collect::<StringArray>();
            let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(values().map(|it| Some([Some(it?), None])));
            let columns: [(_, ArrayRef, _); 6] = [
                ("number", Arc::new(values().collect::<Int64Array>()), true),
                ("short", Arc::new(text(1)), true),
                ("long", Arc::new(text(100)), true),
                ("list", Arc::new(lists), true),
                ("null", new_null_array(&DataType::Utf8, 3000), true),
                ("few", Arc::new(StringArray::from(["a long name", "another"].repeat(1500))), true),
            ];
            RecordBatch::try_from_iter_with_nullable(columns).unwrap()
        };
        let (batches, schema) = ((0..8).map(batch).collect::<Vec<_>>(), batch(0).schema());
        let properties = crate::layout::parquet_properties().set_max_row_group_row_count(Some(14_000)).build();
        let mut encoder = Encoder::new(&schema, properties).unwrap();
        batches.iter().for_each(|batch| encoder.write(batch).unwrap());

        let file = bytes::Bytes::from(encoder.finish().unwrap().into_inner().unwrap());
        let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
        assert_eq!(reader.metadata().num_row_groups(), 2);
        let is_compressed = |at| reader.metadata().row_group(0).column(at).compression() != Compression::UNCOMPRESSED;
        assert_eq!([2, 4, 5].map(is_compressed), [true, false, false]);
        let read = reader.build().unwrap().map(Result::unwrap).collect::<Vec<_>>();
        assert_eq!(concat_batches(&schema, &read).unwrap(), concat_batches(&schema, &batches).unwrap());
    }
}
