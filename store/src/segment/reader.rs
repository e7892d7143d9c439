//! Lets Parquet's reader read a checksummed file.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};

use crate::Error;
use crate::checksummed::{ChecksummedFile, Files};

#[derive(Clone)]
pub(super) struct Reader {
    pub files: Arc<Files>,
    pub file: ChecksummedFile,
}

impl Reader {
    /// The store's own error that caused `error`. If there is none, the file is damaged.
    pub fn explain(&self, error: impl std::error::Error + 'static) -> Error {
        let mut causes = std::iter::successors(error.source(), |cause| cause.source());
        let own = causes.find_map(|cause| cause.downcast_ref::<Error>()).cloned();
        own.unwrap_or_else(|| self.files.backend.damaged(&self.file.name, &error))
    }
}

fn external(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        async move { self.files.read(&self.file, range).await.map_err(external) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        async move { self.files.read_ranges(&self.file, &ranges).await.map_err(external) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        let (reader, size) = (ParquetMetaDataReader::new(), self.file.size);
        let reader = reader.with_offset_index_policy(PageIndexPolicy::Optional);
        async move { reader.load_and_finish(self, size).await.map(Arc::new) }.boxed()
    }
}
