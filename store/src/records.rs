//! The records in the inbox and in the catalogue file. Each is a CBOR array.
//!
//! A *page* has records one after the other, each after its length as a little-endian `u32`. A frame of the inbox holds
//! one page. So does a Parquet file with the one column `record`, in its plain encoding.
//!
//! ```text
//! [0, origin]                 numbered from 0, in the order of the frame or the Parquet file
//! [1, trace_id, span_id, parent_span_id, source, name, start, end, arrival, status, anchor kind, anchor id,
//!     origin number, facts]
//! [2, catalogue entry]
//! ```

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{BinaryArray, RecordBatch};
use arrow::buffer::Buffer;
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
const LENGTH_BYTES: usize = 4;

type Failure = Box<dyn std::error::Error>;

static SCHEMA: LazyLock<SchemaRef> =
    LazyLock::new(|| Arc::new(Schema::new(vec![Field::new("record", DataType::Binary, false)])));

/// Encodes a Parquet file.
pub(crate) fn encode(evidence: &[&EncodedEvidence], entries: &[&Entry]) -> Result<Vec<u8>> {
    let mut page = Vec::new();
    write_page(evidence, entries, &mut page)?;
    let write = || -> Result<_, Failure> {
        let ranges = ranges_in(&page).collect::<Result<Vec<_>, _>>()?;
        let records = BinaryArray::from_iter_values(ranges.into_iter().map(|range| &page[range]));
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

/// Appends a page to `page`.
pub(crate) fn write_page(evidence: &[&EncodedEvidence], entries: &[&Entry], page: &mut Vec<u8>) -> Result<()> {
    fn add(page: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<(), Failure>) -> Result<()> {
        page.extend_from_slice(&[0; LENGTH_BYTES]);
        let start = page.len();
        write(page).map_err(Error::internal)?;
        let length = u32::try_from(page.len() - start).map_err(Error::internal)?;
        page[start - LENGTH_BYTES..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }
    page.reserve(evidence.iter().map(|part| part.bytes.len() + 2 * LENGTH_BYTES * part.len()).sum::<usize>() + 512);
    for entry in entries {
        add(page, |page| Ok(minicbor::encode((ENTRY_TAG, entry), Output(page))?))?;
    }
    let mut origins: HashMap<*const Origin, usize> = HashMap::default();
    for EncodedEvidence { bytes, rows } in evidence {
        for row in rows {
            let next = origins.len();
            let origin = *origins.entry(Arc::as_ptr(&row.origin)).or_insert(next);
            if origin == next {
                add(page, |page| Ok(minicbor::encode((ORIGIN_TAG, &*row.origin), Output(page))?))?;
            }
            add(page, |page| {
                page.extend_from_slice(&bytes[row.head.clone()]);
                minicbor::encode(origin, Output(page))?;
                page.extend_from_slice(&bytes[row.facts.clone()]);
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// Where each record of a page lies.
fn ranges_in(page: &[u8]) -> impl Iterator<Item = Result<Range<usize>, &'static str>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(*page.get(end..)?.first_chunk()?) as usize;
        end += LENGTH_BYTES + length;
        Some(if end <= page.len() { Ok(end - length..end) } else { Err("a record is cut short") })
    })
}

impl EncodedEvidence {
    /// The rows as they would be read from the store.
    pub fn decode(&self) -> Result<Vec<Evidence>> {
        let (mut records, mut page) = (Records::default(), Vec::new());
        write_page(&[self], &[], &mut page)?;
        records.add_page(page.into(), &mut Vec::new()).map_err(Error::internal)?;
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
    /// Adds a Parquet file's records. `file` is its path, for messages.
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
                self.add_page(buf, &mut origins)?;
            }
        }
        Ok(())
    }

    /// Adds the records of a page. `origins` has those that earlier pages have numbered.
    pub fn add_page(&mut self, page: Bytes, origins: &mut Vec<Arc<StoredOrigin>>) -> Result<(), Failure> {
        let page = Buffer::from(page);
        ranges_in(&page).try_for_each(|range| self.add_record(&page, range?, origins))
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
