//! Makes one write durable in the inbox: as a frame of a log on a disk, and as a file of its own in a bucket.

use bytes::Bytes;
use callgauge_model::{Entry, Time};

use crate::backend::Logs;
use crate::error::off_thread;
use crate::frames::{self, Codec, Extent, Frame};
use crate::inbox_file::{InboxFile, Kind};
use crate::storage::Storage;
use crate::{Batch, EncodedEvidence, Result, lock, records};

/// The sizes at which a log takes no further frame. A compaction takes whole logs, so each is a small part of a chunk.
const LOG_ROWS: usize = 8 << 10;
const LOG_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(crate) struct InboxWriter {
    /// The name and the extent of the log that the next frame may go to.
    log: Option<(String, Extent)>,
    has_written: bool,
}

impl InboxWriter {
    pub async fn write(&mut self, storage: &Storage, arrival: Time, batches: Vec<Batch>) -> Result<()> {
        // The first write to an empty store is Parquet, so a store that holds anything has a file that other tools open.
        let is_first = !self.has_written && storage.last_seen_manifest().segments.is_empty();
        match storage.backend().logs().filter(|_| !is_first) {
            Some(logs) => {
                let (evidence, entries) = parts_of(&batches);
                let frame = Frame::encode(&evidence, &entries, Codec::Plain)?;
                drop(batches);
                self.append(storage, logs, arrival, frame).await?;
            }
            None => {
                let (file, content) = off_thread(move || whole_file(arrival, &batches, is_first)).await?;
                storage.backend().publish_unique(&file.name(), content.clone()).await?;
                // A Parquet file is not handed over, since there is only the one.
                if !is_first {
                    lock(&storage.seen.inbox).keep(&file.name(), 0, content);
                }
            }
        }
        self.has_written = true;
        Ok(())
    }

    /// Appends to the open log. Where that is full or was closed, or a write to it has failed, the frame starts a new
    /// one. It may then lie in both, which is no different from a resend.
    async fn append(&mut self, storage: &Storage, logs: &dyn Logs, arrival: Time, frame: Frame) -> Result<()> {
        let mut appended = None;
        if let Some((name, extent)) = self.log.take().filter(|(_, it)| it.rows < LOG_ROWS && it.end < LOG_BYTES)
            && logs.append(&name, extent.end, frame.bytes.clone(), extent.with(&frame).header()).await?
        {
            appended = Some((name, extent));
        }
        let (name, before) = match appended {
            Some(appended) => appended,
            None => {
                let name = InboxFile::new_log(arrival)?.name();
                logs.start(&name, frames::file_of(std::slice::from_ref(&frame)).1).await?;
                (name, Extent::EMPTY)
            }
        };
        lock(&storage.seen.inbox).keep(&name, before.end, frame.bytes.clone());
        self.log = Some((name, before.with(&frame)));
        Ok(())
    }
}

fn parts_of(batches: &[Batch]) -> (Vec<&EncodedEvidence>, Vec<&Entry>) {
    (batches.iter().map(|batch| &batch.evidence).collect(), batches.iter().flat_map(|batch| &batch.entries).collect())
}

fn whole_file(arrival: Time, batches: &[Batch], as_parquet: bool) -> Result<(InboxFile, Bytes)> {
    let (evidence, entries) = parts_of(batches);
    let counts = (evidence.iter().map(|part| part.len()).sum(), entries.len());
    let (kind, content): (fn(u64) -> Kind, Bytes) = match as_parquet {
        true => (Kind::Parquet, records::encode(&evidence, &entries)?.into()),
        false => (Kind::Frames, frames::file_of(&[Frame::encode(&evidence, &entries, Codec::Zstd)?]).1),
    };
    Ok((InboxFile::whole(arrival, counts, kind, &content), content))
}
