//! Seals segments: writes them one after the other into one large segment.
//!
//! Their row groups are copied as they are, one at a time. Nothing is decoded or derived again, and deleted rows stay
//! deleted.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use itertools::Itertools;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;

use super::index::Index;
use super::index_writer::IndexWriter;
use super::metadata::{Bounds, Day, Seam, Segment, Table};
use super::reader::Reader;
use crate::checksummed::{Files, joined};
use crate::index_key::IndexKey;
use crate::layout::{FORMAT, parquet_properties};
use crate::streamed::StreamedFile;
use crate::{Error, Result};

/// About how many entries of the indexes are held at once.
const ENTRIES_AT_ONCE: u64 = if cfg!(test) { 64 } else { 1 << 18 };
const GROUPS_AT_ONCE: usize = 1 << 14;

/// Stores the files of the sealed segment. The `sources` must have the same tables, in the same versions.
pub(crate) async fn concatenate(files: &Arc<Files>, sources: &[&Segment], stem: String, day: Day) -> Result<Segment> {
    let (mut starts, mut end) = (Vec::new(), sources[0].start());
    for source in sources {
        let next = end.plus(&source.end());
        starts.push(std::mem::replace(&mut end, next));
    }
    let mut tables = Vec::new();
    for (number, first) in sources[0].tables.iter().enumerate() {
        let parts = sources.iter().map(|source| &source.tables[number]);
        let deleted = parts.clone().zip(&starts).flat_map(|(part, start)| {
            part.deleted.iter().map(move |range| start.rows[number] + range.start..start.rows[number] + range.end)
        });
        let readers = parts.filter_map(|part| Some(Reader { files: files.clone(), file: part.file.clone()? }));
        let (readers, name) = (readers.collect_vec(), format!("{stem}.{}.parquet", first.name));
        let file = match readers.is_empty() {
            true => None,
            false => Some(StreamedFile::store(&*files.backend, name, async |file| copy(&readers, file).await).await?),
        };
        tables.push(Table { file, rows: end.rows[number], deleted: joined(deleted), ..first.clone() });
    }
    let seams = sources.iter().zip(&starts).flat_map(|(source, start)| {
        [start.clone()].into_iter().chain(source.seams.iter().map(|seam| start.plus(seam)))
    });
    let widest = |bounds: fn(&Segment) -> Option<Bounds>| {
        sources.iter().filter_map(|source| bounds(source)).reduce(Bounds::union)
    };
    let days = sources.iter().flat_map(|source| source.days.iter().copied()).into_grouping_map().sum();
    Ok(Segment {
        format: FORMAT,
        index: join_indexes(files, sources, &starts, format!("{stem}.index")).await?,
        seams: seams.skip(1).collect(),
        stem,
        tables,
        partition: Some(day),
        days: days.into_iter().sorted().collect(),
        run_times: widest(|source| source.run_times),
        span_times: widest(|source| source.span_times),
        sent_times: widest(|source| source.sent_times),
        last_active: widest(|source| source.last_active),
        changed: sources.iter().map(|source| source.changed).max().unwrap_or_default(),
        roll_ups: None,
        due: Vec::new(),
        stale: false,
        pending_purge: false,
    })
}

async fn footer(reader: &Reader) -> Result<ParquetMetaData> {
    let with_indexes = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
    with_indexes.load_and_finish(&mut reader.clone(), reader.file.size).await.map_err(|error| reader.explain(error))
}

/// Copies the row groups of Parquet files into `file`, and gives the bytes that are left to send.
async fn copy(sources: &[Reader], file: &mut StreamedFile) -> Result<Vec<u8>> {
    let schema = footer(&sources[0]).await?.file_metadata().schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(parquet_properties().build()))
        .map_err(Error::internal)?;
    for source in sources {
        let footer = footer(source).await?;
        for (number, row_group) in footer.row_groups().iter().enumerate() {
            let ranges = row_group.columns().iter().map(|column| column.byte_range());
            let ranges = ranges.map(|(start, length)| start..start + length).collect_vec();
            let chunks = source.files.read_ranges(&source.file, &ranges).await?;
            let mut output = writer.next_row_group().map_err(Error::internal)?;
            for (at, (column, bytes)) in row_group.columns().iter().zip(chunks).enumerate() {
                let written = ColumnCloseResult {
                    bytes_written: bytes.len() as u64,
                    rows_written: row_group.num_rows() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: footer.column_index().and_then(|index| index.get(number)?.get(at).cloned()),
                    offset_index: footer.offset_index().and_then(|index| index.get(number)?.get(at).cloned()),
                };
                output.append_column(&Chunk { start: ranges[at].start, bytes }, written).map_err(Error::internal)?;
            }
            output.close().map_err(Error::internal)?;
            writer.flush().map_err(Error::internal)?;
            file.send(writer.inner_mut()).await?;
        }
    }
    writer.write_all(&file.checksums.end_body(writer.inner())).map_err(Error::internal)?;
    writer.into_inner().map_err(Error::internal)
}

/// One column chunk, at its place in its file.
struct Chunk {
    start: u64,
    bytes: Bytes,
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Chunk {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.bytes.slice((start - self.start) as usize..).reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.bytes.get_bytes(start - self.start, length)
    }
}

/// Merges the indexes, one range of keys at a time. Keys are hashes, so equal ranges hold about equally many.
async fn join_indexes(files: &Files, sources: &[&Segment], starts: &[Seam], name: String) -> Result<Index> {
    let contents = || sources.iter().map(|source| &source.index.contents);
    let slices = u128::from(contents().map(|index| index.keys).sum::<u64>() / ENTRIES_AT_ONCE + 1);
    let mut writer = IndexWriter::new(sources[0].tables.len(), Some(contents().map(|index| index.distinct_keys).sum()));
    let mut joined = None;
    let write = async |file: &mut StreamedFile| {
        for slice in 0..slices {
            let (least, greatest) = ((slice << 64) / slices, ((slice + 1) << 64) / slices - 1);
            let (range, mut keys) = (IndexKey::from_bits(least as u64)..=IndexKey::from_bits(greatest as u64), vec![]);
            for (source, start) in sources.iter().zip(starts) {
                let own = source.index.within(files, &range).await?;
                keys.extend(own.into_iter().map(|(key, group)| (key, start.group + group)));
            }
            writer.add_keys(keys);
            writer.send(file).await?;
        }
        let mut parts = Vec::new();
        for (source, start) in sources.iter().zip(starts) {
            for groups in (0..source.index.contents.groups).collect_vec().chunks(GROUPS_AT_ONCE) {
                for range in source.ranges(files, groups.to_vec()).await? {
                    writer.add_group(range.rows.iter().map(|rows| rows.end - rows.start));
                }
                writer.send(file).await?;
            }
            parts.extend(source.index.parts(files).await?.into_iter().map(|(group, part)| (start.group + group, part)));
        }
        let (rest, contents) = writer.finish(&parts, &mut file.checksums);
        joined = Some(contents);
        Ok(rest)
    };
    let file = StreamedFile::store(&*files.backend, name, write).await?;
    Ok(Index { file, contents: joined.unwrap_or_default() })
}
