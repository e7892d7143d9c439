//! The few operations on files that the store needs of a folder or a bucket.

mod bucket;
mod folder;

use std::ops::Range;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
pub(crate) use bucket::Bucket;
use bytes::Bytes;
pub(crate) use folder::Folder;
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::{Error, Result};

/// The size of each part of a large file but the last. It is the least that S3 takes.
pub(crate) const PART_BYTES: usize = if cfg!(test) { 80 << 10 } else { 5 << 20 };

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub name: String,
    pub size: u64,
    pub modified: SystemTime,
}

/// How many requests a process has made of a bucket, not counting the client's own retries.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Requests {
    pub writes: u64,
    pub reads: u64,
    pub listings: u64,
    pub deletions: u64,
}

/// A folder or a bucket. Names have the form `folder/file`, and reading a file that is not there gives
/// [`Error::Missing`].
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// The file's path or URL, for messages.
    fn locate(&self, name: &str) -> String;

    /// Makes the file appear whole and durable. Gives `false`, and changes nothing, where the name is taken.
    async fn create(&self, name: &str, content: Bytes) -> Result<bool>;

    /// Writes a durable file under a name that nothing else can have. Until this returns, it may be there in part.
    async fn create_in_parts(&self, name: &str, parts: BoxStream<'static, Bytes>) -> Result<()> {
        self.create(name, parts.collect::<Vec<_>>().await.concat().into()).await.map(drop)
    }

    async fn read(&self, name: &str) -> Result<Bytes>;

    async fn read_ranges(&self, name: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>>;

    /// Lists a folder's files, in no order. A folder that does not exist is empty.
    async fn list(&self, folder: &str) -> Result<Vec<Listed>>;

    /// The names of the folders in a folder, in no order.
    async fn folders(&self, _folder: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Deletes files. One that is already gone is no error.
    async fn delete(&self, names: Vec<String>) -> Result<()>;

    /// Removes the temporary files of unfinished writes that are at least this old. A write that is still running
    /// starts again.
    async fn clear_unfinished(&self, _age: Duration) -> Result<()> {
        Ok(())
    }

    /// The way to append to files, or `None` where they can only be written whole.
    fn logs(&self) -> Option<&dyn Logs> {
        None
    }

    /// The requests made so far, or `None` where requests cost nothing.
    fn requests(&self) -> Option<Requests> {
        None
    }
}

/// Files that one writer appends to, and that any process may close. No operation waits for another process, so one
/// that is stopped holds nobody up.
#[async_trait]
pub(crate) trait Logs: Send + Sync {
    /// Makes an open log appear, whole and durable, under a name that was never used.
    async fn start(&self, name: &str, content: Bytes) -> Result<()>;

    /// Makes `frame` durable at the log's end, which is `at`, and then writes `header` over the log's start.
    ///
    /// It gives `true` only if the log was still open after that, so whoever closes it will find the frame. After
    /// `false` or an error, any part of the frame may be there, and the log must not be written again.
    async fn append(&self, name: &str, at: u64, frame: Bytes, header: Bytes) -> Result<bool>;

    /// Closes logs. This takes no room, and one that is closed or gone is no error.
    async fn close(&self, names: Vec<String>) -> Result<()>;
}

impl dyn Backend {
    /// Creates a file, and says whether the name now holds `content`. If the name is taken, that may be our own write
    /// whose reply was lost.
    pub async fn publish(&self, name: &str, content: Bytes) -> Result<bool> {
        Ok(self.create(name, content.clone()).await? || self.read(name).await? == content)
    }

    /// Creates a file under a name that no other content can have.
    pub async fn publish_unique(&self, name: &str, content: Bytes) -> Result<()> {
        self.publish(name, content).await?.then_some(()).ok_or_else(|| self.damaged(name, "it has other content"))
    }

    pub fn damaged(&self, name: &str, reason: impl ToString) -> Error {
        Error::Damaged { file: self.locate(name), reason: reason.to_string() }
    }
}
