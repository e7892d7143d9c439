//! Finds damage in the inbox, and saves the frames that it has spared.

use bytes::Bytes;

use crate::frames::{self, Extent, Frame};
use crate::inbox_file::{InboxFile, Kind};
use crate::records::Records;
use crate::storage::Storage;
use crate::{Error, Result};

impl Storage {
    /// Reads a whole inbox file from the disk or the bucket. Where it is damaged, this gives the error, and how many of
    /// its rows cannot be saved.
    pub async fn verify_inbox(&self, file: &InboxFile) -> (u64, Result<()>) {
        let content = match self.backend().read(&file.name()).await {
            Ok(content) => content,
            // A compaction has taken this file in since the listing.
            Err(Error::Missing { .. }) => return (0, Ok(())),
            Err(error) => return (0, Err(error)),
        };
        let end = match (file.kind, Extent::from_header(&content)) {
            (Kind::Log, Some((_, durable))) => durable.end as usize,
            _ => content.len(),
        };
        let result = match end <= content.len() {
            true => self.add_inbox_bytes(file, true, content.slice(..end), &mut Records::default()),
            false => Err(self.backend().damaged(&file.name(), "it is cut short")),
        };
        let saved = result.as_ref().map_or_else(|_| whole_frames(file, content), |()| Vec::new());
        (file.rows.saturating_sub(saved.iter().map(|frame| frame.rows).sum()) as u64, result)
    }

    /// Copies the whole frames of the inbox files with these names into new files. The old ones may then be deleted.
    pub async fn salvage_inbox(&self, is_damaged: impl Fn(&str) -> bool) -> Result<()> {
        let (mut inbox, _) = self.look().await?;
        inbox.retain(|file| is_damaged(&file.name()));
        for file in self.close_inbox(&inbox).await? {
            let frames = whole_frames(&file, self.backend().read(&file.name()).await?);
            if !frames.is_empty() {
                let (extent, content) = frames::file_of(&frames);
                // The arrival differs, so that the copy cannot get the name of the damaged file.
                let arrival = callgauge_model::Time(file.arrival.0.saturating_add(1));
                let saved = InboxFile::whole(arrival, (extent.rows, extent.entries), Kind::Frames, &content);
                self.backend().publish_unique(&saved.name(), content).await?;
            }
        }
        Ok(())
    }
}

fn whole_frames(file: &InboxFile, content: Bytes) -> Vec<Frame> {
    if matches!(file.kind, Kind::Parquet(_)) { Vec::new() } else { Frame::salvage(content) }
}
