//! A store behind an S3 API, configured by the `AWS_*` variables.

use std::future::ready;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::sync::OnceCell;

use super::{Backend, Listed, Requests};
use crate::layout::PROBE;
use crate::{Error, Result, lock};

/// The slowest transfer that is waited for. A request gets one more second for each such number of bytes.
const SLOWEST_BYTES_A_SECOND: usize = 256 << 10;
/// Ranges that lie closer than this are fetched in one request.
const GAP: u64 = 1 << 20;
/// How many names S3 lists or deletes in one request.
const PAGE: usize = 1000;
/// Deleting a file is given as much time as transferring this many bytes.
const DELETION_BYTES: usize = 8 << 10;
const RETRIES: usize = 2;
/// The pauses between the tries of a write that conflicts with another write to the same name.
const CONFLICT_PAUSES: [Duration; 4] =
    [Duration::from_millis(50), Duration::from_millis(200), Duration::from_millis(800), Duration::from_secs(2)];

/// Words to look for in the bucket's error, each list with the explanation that the user gets.
const CAUSES: [(&[&str], &str); 7] = [
    (&["NoSuchBucket"], "the bucket does not exist"),
    (
        &["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"],
        "the credentials were refused; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN",
    ),
    (
        &["AccessDenied"],
        "access was denied; readers need the rights to list and read, and writers also to write and delete",
    ),
    (
        &["latest/api/token", "latest/meta-data"],
        "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    ),
    (&["AuthorizationHeaderMalformed", "redirect"], "the bucket is in another region; set AWS_REGION"),
    (&["NotImplemented"], "the server lacks create-only writes (If-None-Match), which callgauge needs"),
    (&["error sending request"], "its server cannot be reached; check the network, AWS_ENDPOINT_URL and AWS_REGION"),
];

pub(crate) struct Bucket {
    client: AmazonS3,
    url: String,
    prefix: Path,
    timeout: Duration,
    probed: OnceCell<()>,
    requests: Mutex<Requests>,
}

impl Bucket {
    /// Opens a bucket. `path` is what follows `s3://`.
    pub fn new(path: &str, timeout: Duration) -> Result<Self> {
        let url = format!("s3://{}", path.trim_end_matches('/'));
        let refuse = |reason: String| Error::Location { location: format!("s3://{path}"), reason };
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(refuse("expected s3://BUCKET/PREFIX".into()));
        }
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
        if let Some(endpoint) = endpoint.iter().find_map(|key| builder.get_config_value(key)) {
            let scheme = url::Url::parse(&endpoint).map(|url| url.scheme().to_owned()).unwrap_or_default();
            if !["http", "https"].contains(&scheme.as_str()) {
                return Err(refuse("AWS_ENDPOINT_URL must be a URL that starts with http:// or https://".into()));
            }
            builder = builder.with_allow_http(scheme == "http");
        }
        // The client gives up early, because senders keep their spans and retry by themselves.
        let retry = RetryConfig { max_retries: RETRIES, retry_timeout: timeout, ..RetryConfig::default() };
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "2min");
        }
        Ok(Self {
            client: builder.with_retry(retry).build().map_err(|error| refuse(error.to_string()))?,
            prefix: Path::parse(prefix).map_err(|error| refuse(error.to_string()))?,
            url,
            timeout,
            probed: OnceCell::new(),
            requests: Mutex::default(),
        })
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(name.split('/').map(Into::into)).collect()
    }

    fn explain(&self, action: &'static str, name: &str, error: &object_store::Error) -> Error {
        let text = error.to_string();
        let file = self.locate(name);
        match CAUSES.iter().find(|(words, _)| words.iter().any(|word| text.contains(word))) {
            Some((_, cause)) => Error::Io { action, file, reason: (*cause).into() },
            None if action == "read" && matches!(error, object_store::Error::NotFound { .. }) => {
                Error::Missing { file }
            }
            None if is_conflict(error) => {
                Error::Io { action, file, reason: "the bucket kept answering 409 Conflict; try again".into() }
            }
            None => Error::Io { action, file, reason: text },
        }
    }

    /// Runs a request with a timeout, which grows with the `bytes` that it moves.
    async fn within<T>(
        &self,
        (action, name): (&'static str, &str),
        bytes: usize,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        let limit = self.timeout.saturating_add(Duration::from_secs((bytes / SLOWEST_BYTES_A_SECOND) as u64));
        let late = |_| {
            let reason = format!("the bucket did not answer in {} s", limit.as_secs());
            Error::Io { action, file: self.locate(name), reason }
        };
        tokio::time::timeout(limit, request).await.map_err(late)?.map_err(|error| self.explain(action, name, &error))
    }

    async fn put(&self, name: &str, content: Bytes) -> Result<bool> {
        let (path, bytes) = (self.path(name), content.len());
        let put = || {
            lock(&self.requests).writes += 1;
            self.client.put_opts(&path, content.clone().into(), PutMode::Create.into()).map(|reply| match reply {
                Err(error @ object_store::Error::AlreadyExists { .. }) if !is_conflict(&error) => Ok(false),
                reply => reply.map(|_| true),
            })
        };
        let past_conflicts = async {
            for pause in CONFLICT_PAUSES {
                match repeated(put).await {
                    Err(error) if is_conflict(&error) => tokio::time::sleep(pause).await,
                    reply => return reply,
                }
            }
            repeated(put).await
        };
        self.within(("write", name), bytes, past_conflicts).await
    }

    /// Checks that the server refuses to replace a file. If it did not, two compactions could both believe that they
    /// had won.
    async fn probe(&self) -> Result<()> {
        let content = Bytes::from_static(b"callgauge checks here that a write cannot replace a file.\n");
        if self.put(PROBE, content.clone()).await? && self.put(PROBE, content).await? {
            let reason = "its server does not honour create-only writes (If-None-Match), so data could be lost".into();
            return Err(Error::Location { location: self.url.clone(), reason });
        }
        Ok(())
    }
}

/// Whether the reply was 409, which says that another write was under way and not that the name is taken. The client
/// gives `AlreadyExists` for both, but for a taken name its source is the client's own error about the condition.
fn is_conflict(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::AlreadyExists { source, .. } if !source.is::<object_store::Error>())
}

/// Repeats a request whose connection broke, as MinIO's does after each refused write. The client does not repeat
/// writes by itself, but ours are safe to repeat.
async fn repeated<T, Reply>(request: impl Fn() -> Reply) -> object_store::Result<T>
where
    Reply: Future<Output = object_store::Result<T>>,
{
    for _ in 0..RETRIES {
        match request().await {
            Err(object_store::Error::Generic { .. }) => {}
            reply => return reply,
        }
    }
    request().await
}

#[async_trait]
impl Backend for Bucket {
    fn locate(&self, name: &str) -> String {
        format!("{}/{name}", self.url)
    }

    async fn create(&self, name: &str, content: Bytes) -> Result<bool> {
        self.probed.get_or_try_init(|| self.probe()).await?;
        self.put(name, content).await
    }

    async fn create_in_parts(&self, name: &str, mut parts: BoxStream<'static, Bytes>) -> Result<()> {
        let first = parts.next().await.unwrap_or_default();
        let Some(second) = parts.next().await else { return self.create(name, first).await.map(drop) };
        lock(&self.requests).writes += 2;
        let mut upload = self.within(("write", name), 0, self.client.put_multipart(&self.path(name))).await?;
        let (mut parts, mut size) = (stream::iter([first, second]).chain(parts), 0);
        let uploaded = async {
            while let Some(part) = parts.next().await {
                lock(&self.requests).writes += 1;
                size += part.len();
                self.within(("write", name), part.len(), upload.put_part(part.into())).await?;
            }
            self.within(("write", name), size, upload.complete()).await.map(drop)
        };
        let result = uploaded.await;
        if result.is_err() {
            let _ = self.within(("write", name), 0, upload.abort()).await;
        }
        result
    }

    async fn read(&self, name: &str) -> Result<Bytes> {
        lock(&self.requests).reads += 1;
        let reply = self.within(("read", name), 0, self.client.get(&self.path(name))).await?;
        self.within(("read", name), reply.meta.size as usize, reply.bytes()).await
    }

    async fn read_ranges(&self, name: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let path = self.path(name);
        let fetch = |range: Range<u64>| {
            lock(&self.requests).reads += 1;
            self.within(("read", name), (range.end - range.start) as usize, self.client.get_range(&path, range))
        };
        object_store::coalesce_ranges(&ranges, fetch, GAP).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let mut listing = self.client.list(Some(&self.path(folder)));
        let mut found = Vec::new();
        while let Some(object) = self.within(("list", folder), 0, listing.try_next()).await? {
            let name = format!("{folder}/{}", object.location.filename().unwrap_or_default());
            if self.path(&name) == object.location {
                found.push(Listed { name, size: object.size, modified: object.last_modified.into() });
            }
        }
        lock(&self.requests).listings += 1 + (found.len() / PAGE) as u64;
        Ok(found)
    }

    async fn folders(&self, folder: &str) -> Result<Vec<String>> {
        lock(&self.requests).listings += 1;
        let listing =
            self.within(("list", folder), 0, self.client.list_with_delimiter(Some(&self.path(folder)))).await?;
        Ok(listing.common_prefixes.iter().filter_map(|prefix| prefix.filename().map(str::to_owned)).collect())
    }

    async fn delete(&self, names: Vec<String>) -> Result<()> {
        for page in names.chunks(PAGE) {
            let delete = || {
                lock(&self.requests).deletions += 1;
                let paths = page.iter().map(|name| Ok(self.path(name))).collect_vec();
                let failed = |reply: &_| ready(!matches!(reply, Ok(_) | Err(object_store::Error::NotFound { .. })));
                self.client.delete_stream(stream::iter(paths).boxed()).filter(failed).try_collect::<Vec<_>>()
            };
            self.within(("delete files in", ""), page.len() * DELETION_BYTES, repeated(delete)).await?;
        }
        Ok(())
    }

    fn requests(&self) -> Option<Requests> {
        Some(*lock(&self.requests))
    }
}
