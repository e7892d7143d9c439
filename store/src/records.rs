//! The format of inbox files and of the catalogue file: Parquet with one column of CBOR arrays.
//!
//! Most of these files are small and live for seconds, and each further column would cost more than their rows do.
//!
//! ```text
//! [0, origin]                 numbered from 0, in the order of the file
//! [1, trace_id, span_id, parent_span_id, source, name, start, end, arrival, status, anchor kind, anchor id,
//!     origin number, facts]
//! [2, catalogue entry]
//! ```

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{BinaryArray, RecordBatch};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use callgauge_model::{Anchor, Entry, Evidence, Origin};
use foldhash::HashMap;
use minicbor::Decoder;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::properties::EnabledStatistics;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::batch::{EVIDENCE_TAG, Output};
use crate::layout::{FORMAT_KEY, check_format, parquet_properties};
use crate::row::{Origins, Row, StoredOrigin};
use crate::{EncodedEvidence, Error, Result};

const ORIGIN_TAG: u8 = 0;
const ENTRY_TAG: u8 = 2;

type Failure = Box<dyn std::error::Error>;

static SCHEMA: LazyLock<SchemaRef> =
    LazyLock::new(|| Arc::new(Schema::new(vec![Field::new("record", DataType::Binary, false)])));

/// Encodes a whole file.
pub(crate) fn encode<'a>(
    evidence: impl IntoIterator<Item = &'a EncodedEvidence>,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> Result<Vec<u8>> {
    let write = || -> Result<_, Failure> {
        let records = join(evidence, entries)?;
        let properties = parquet_properties()
            .set_dictionary_enabled(false)
            .set_encoding(Encoding::PLAIN)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), SCHEMA.clone(), options)?;
        writer.write(&RecordBatch::try_new(SCHEMA.clone(), vec![Arc::new(records)])?)?;
        Ok(writer.into_inner()?)
    };
    write().map_err(Error::internal)
}

/// Builds a file's one column.
fn join<'a>(
    evidence: impl IntoIterator<Item = &'a EncodedEvidence>,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> Result<BinaryArray, Failure> {
    let (mut column, mut ends) = (Vec::new(), vec![0]);
    let mut origins: HashMap<*const Origin, usize> = HashMap::default();
    for entry in entries {
        minicbor::encode((ENTRY_TAG, entry), Output(&mut column))?;
        ends.push(column.len().try_into()?);
    }
    for EncodedEvidence { bytes, rows } in evidence {
        column.reserve(bytes.len() + 4 * rows.len());
        for row in rows {
            let next = origins.len();
            let origin = *origins.entry(Arc::as_ptr(&row.origin)).or_insert(next);
            if origin == next {
                minicbor::encode((ORIGIN_TAG, &*row.origin), Output(&mut column))?;
                ends.push(column.len().try_into()?);
            }
            column.extend_from_slice(&bytes[row.head.clone()]);
            minicbor::encode(origin, Output(&mut column))?;
            column.extend_from_slice(&bytes[row.facts.clone()]);
            ends.push(column.len().try_into()?);
        }
    }
    Ok(BinaryArray::try_new(OffsetBuffer::new(ends.into()), column.into(), None)?)
}

impl EncodedEvidence {
    /// The rows as they would be read from the store.
    pub fn decode(&self) -> Result<Vec<Evidence>> {
        let mut records = Records::default();
        records.add_file("a batch".into(), encode([self], [])?.into())?;
        records.rows.iter().map(|row| row.decode()).collect()
    }
}

/// The rows and the catalogue entries that were read from some files.
#[derive(Default)]
pub(crate) struct Records {
    pub rows: Vec<Row>,
    pub entries: Vec<Entry>,
    origins: Origins,
}

impl Records {
    /// Adds a file's records. `file` is its path, for messages.
    pub fn add_file(&mut self, file: String, content: Bytes) -> Result<()> {
        let damaged = |reason: &dyn ToString| Error::Damaged { file: file.clone(), reason: reason.to_string() };
        let reader = SerializedFileReader::new(content).map_err(|error| damaged(&error))?;
        let mut footer = reader.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let format = footer.find(|pair| pair.key == FORMAT_KEY).and_then(|pair| pair.value.as_ref()?.parse().ok());
        check_format(file.clone(), format.ok_or_else(|| damaged(&"it has no format version"))?)?;
        self.add_pages(&reader).map_err(|error| damaged(&error))
    }

    /// Adds the records of each page. Rows point into the decompressed pages, whereas Arrow's reader would copy every
    /// record.
    fn add_pages(&mut self, reader: &impl FileReader) -> Result<(), Failure> {
        let mut origins = Vec::new();
        for group in 0..reader.num_row_groups() {
            for page in reader.get_row_group(group)?.get_column_page_reader(0)? {
                let Page::DataPage { buf, encoding: Encoding::PLAIN, .. } = page? else {
                    return Err("a page is of an unknown kind".into());
                };
                let page = Buffer::from(buf);
                let mut rest = page.as_slice();
                while let Some((length, after)) = rest.split_first_chunk() {
                    let (start, length) = (page.len() - after.len(), u32::from_le_bytes(*length) as usize);
                    rest = after.get(length..).ok_or("a record is cut short")?;
                    self.add_record(&page, start..start + length, &mut origins)?;
                }
            }
        }
        Ok(())
    }

    fn add_record(
        &mut self,
        page: &Buffer,
        range: Range<usize>,
        origins: &mut Vec<Arc<StoredOrigin>>,
    ) -> Result<(), Failure> {
        let record = &page[range.clone()];
        let mut decoder = Decoder::new(record);
        decoder.array()?;
        match decoder.u8()? {
            ORIGIN_TAG => origins.push(self.origins.get(&record[decoder.position()..])?),
            ENTRY_TAG => self.entries.push(decoder.decode()?),
            EVIDENCE_TAG => self.rows.push(Row {
                trace_id: decoder.decode()?,
                span_id: decoder.decode()?,
                parent_span_id: decoder.decode()?,
                source: decoder.decode()?,
                name: decoder.decode()?,
                start: decoder.decode()?,
                end: decoder.decode()?,
                arrival: decoder.decode()?,
                status: decoder.decode()?,
                anchor: Anchor { kind: decoder.decode()?, id: decoder.decode()? },
                origin: origins.get(decoder.u32()? as usize).ok_or("a row has no origin")?.clone(),
                facts: page.slice_with_length(range.start + decoder.position(), record.len() - decoder.position()),
                filing: None,
                is_new: true,
            }),
            _ => return Err("a record is of an unknown kind".into()),
        }
        Ok(())
    }
}
