//! A snapshot's files as a read-only object store, which is how a query engine wants them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use foldhash::HashMap;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::path::Path;
use object_store::{
    Attributes, CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::checksummed::{ChecksummedFile, Files};
use crate::scope::TEAMS;

pub(crate) enum View {
    /// Some files of one store, by name.
    Own(Arc<Files>, HashMap<String, ChecksummedFile>),
    /// The views of several stores, each under its team's prefix.
    Joint(HashMap<Option<Arc<str>>, Arc<View>>),
}

impl View {
    pub fn new<'a>(files: Arc<Files>, served: impl Iterator<Item = &'a ChecksummedFile>) -> Self {
        Self::Own(files, served.map(|file| (file.name.clone(), file.clone())).collect())
    }

    fn find(&self, name: &str) -> Option<(&Arc<Files>, &ChecksummedFile)> {
        match self {
            Self::Own(files, by_name) => Some((files, by_name.get(name)?)),
            Self::Joint(views) => {
                let of_team = name.strip_prefix(TEAMS).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
                let (team, name) = of_team.map_or((None, name), |(team, name)| (Some(team.into()), name));
                views.get(&team)?.find(name)
            }
        }
    }

    fn file(&self, location: &Path) -> Result<(&Arc<Files>, &ChecksummedFile)> {
        let absent = || Error::NotFound { path: location.to_string(), source: "it is not in this snapshot".into() };
        self.find(location.as_ref()).ok_or_else(absent)
    }
}

fn failed(source: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Generic { store: "store", source: Box::new(source) }
}

fn unsupported<T>() -> Result<T> {
    Err(Error::NotSupported { source: "a snapshot's files can only be read, by name".into() })
}

#[async_trait]
impl ObjectStore for View {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (files, file) = self.file(location)?;
        let range = match options.range {
            _ if options.head => 0..0,
            Some(range) => range.as_range(file.size).map_err(failed)?,
            None => 0..file.size,
        };
        let bytes = files.read(file, range.clone()).await.map_err(failed)?;
        let (location, last_modified) = (location.clone(), chrono::DateTime::UNIX_EPOCH);
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed()),
            meta: ObjectMeta { location, last_modified, size: file.size, e_tag: None, version: None },
            range,
            attributes: Attributes::new(),
        })
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (files, file) = self.file(location)?;
        files.read_ranges(file, ranges).await.map_err(failed)
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        unsupported()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unsupported()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unsupported()
    }

    fn delete_stream(&self, _: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        stream::iter([unsupported()]).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([unsupported()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unsupported()
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a callgauge snapshot")
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
