//! Writes a checksummed file that may be too large to hold in memory.

use bytes::Bytes;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};

use crate::backend::{Backend, PART_BYTES};
use crate::checksummed::{ChecksummedFile, Checksums};
use crate::{Error, Result};

/// A file that is being written. Its writer appends to a buffer of its own, and passes that to [`send`](Self::send).
pub(crate) struct StreamedFile {
    parts: mpsc::Sender<Bytes>,
    pub checksums: Checksums,
}

impl StreamedFile {
    /// Stores what `write` sends, and then the bytes that it gives back. If it fails, a part of the file may stay until
    /// the next sweep.
    pub async fn store(
        backend: &dyn Backend,
        name: String,
        write: impl AsyncFnOnce(&mut Self) -> Result<Vec<u8>>,
    ) -> Result<ChecksummedFile> {
        let (parts, received) = mpsc::channel(0);
        let writing = async {
            let mut file = Self { parts, checksums: Checksums::default() };
            let mut rest = Bytes::from(write(&mut file).await?);
            let stored = file.checksums.describe(name.clone(), &rest);
            while !rest.is_empty() {
                file.parts.send(rest.split_to(PART_BYTES.min(rest.len()))).await.map_err(Error::internal)?;
            }
            Ok(stored)
        };
        let (written, stored) = futures::join!(writing, backend.create_in_parts(&name, received.boxed()));
        stored.and(written)
    }

    /// Takes the whole parts out of `buffer`, and sends them.
    pub async fn send(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        while buffer.len() >= PART_BYTES {
            let rest = buffer.split_off(PART_BYTES);
            let part = std::mem::replace(buffer, rest);
            self.checksums.add(&part);
            self.parts.send(part.into()).await.map_err(Error::internal)?;
        }
        Ok(())
    }
}
