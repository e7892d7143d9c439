//! A store on a local disk. A file is synced under a hidden name, renamed without replacing, and its folder synced.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use super::{Backend, Listed, Logs};
use crate::error::off_thread;
use crate::layout::{FOLDERS, MANIFESTS};
use crate::{Error, Result};

const UNFINISHED: &str = ".unfinished-";

pub(crate) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Creates a durable file with these permissions, and the folders above it. Gives `false` where it exists.
    pub fn create_file(path: &Path, content: &[u8], mode: u32) -> io::Result<bool> {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        let attempt = || {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
            let mut file = builder.prefix(UNFINISHED).tempfile_in(folder)?;
            file.as_file_mut().write_all(content)?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
                renamed => Ok(renamed.map(|_| true)?),
            }
        };
        let created = attempt().or_else(|error: io::Error| match error.kind() {
            // The folder is new, or `clear_unfinished` took the hidden file.
            ErrorKind::NotFound => create_folder(folder).and_then(|()| attempt()),
            _ => Err(error),
        })?;
        sync(folder)?;
        Ok(created)
    }

    async fn on<T: Send + 'static>(
        &self,
        action: &'static str,
        name: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.root.join(name);
        off_thread(move || work(&path).map_err(|error| explain(action, &path, error))).await
    }
}

fn explain(action: &'static str, path: &Path, error: io::Error) -> Error {
    let file = path.display().to_string();
    match error.kind() {
        ErrorKind::NotFound if action == "read" => Error::Missing { file },
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded if action == "write" => Error::Full { file },
        ErrorKind::UnexpectedEof => Error::Damaged { file, reason: "it is cut short".into() },
        _ => Error::Io { action, file, reason: error.to_string() },
    }
}

#[async_trait]
impl Backend for Folder {
    fn locate(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }

    async fn create(&self, name: &str, content: Bytes) -> Result<bool> {
        self.on("write", name, move |path| Self::create_file(path, &content, 0o666)).await
    }

    async fn create_in_parts(&self, name: &str, parts: BoxStream<'static, Bytes>) -> Result<()> {
        self.on("write", name, move |path| {
            let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
            if !folder.exists() {
                create_folder(folder)?;
            }
            let mut file = File::create_new(path)?;
            futures::executor::block_on_stream(parts).try_for_each(|part| file.write_all(&part))?;
            file.sync_all().and_then(|()| sync(folder))
        })
        .await
    }

    /// Both kinds of read run on the caller's thread. A query makes thousands, and handing one over would cost more than
    /// the read.
    async fn read(&self, name: &str) -> Result<Bytes> {
        let path = self.root.join(name);
        fs::read(&path).map(Bytes::from).map_err(|error| explain("read", &path, error))
    }

    async fn read_ranges(&self, name: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let path = self.root.join(name);
        let read_all = |mut file: File| {
            let read = |range: Range<u64>| {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.seek(SeekFrom::Start(range.start))?;
                file.read_exact(&mut bytes).map(|()| bytes.into())
            };
            ranges.into_iter().map(read).collect()
        };
        File::open(&path).and_then(read_all).map_err(|error| explain("read", &path, error))
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let prefix = folder.to_owned();
        self.on("list", folder, move |path| {
            let listed = |(name, metadata): (String, fs::Metadata)| {
                let (size, modified) = (metadata.len(), metadata.modified().unwrap_or(UNIX_EPOCH));
                (!name.starts_with('.')).then(|| Listed { name: format!("{prefix}/{name}"), size, modified })
            };
            Ok(entries(path)?.into_iter().filter_map(listed).collect())
        })
        .await
    }

    async fn folders(&self, folder: &str) -> Result<Vec<String>> {
        self.on("list", folder, |path| {
            let names = entries(path)?.into_iter().map(|(name, _)| name);
            Ok(names.filter(|name| !name.starts_with('.') && path.join(name).is_dir()).collect())
        })
        .await
    }

    async fn delete(&self, names: Vec<String>) -> Result<()> {
        self.on("delete files in", "", move |root| {
            // The manifest that allows this deletion must be durable first. Another process may have renamed it and not
            // yet synced it.
            if_present(sync(&root.join(MANIFESTS)))?;
            names.iter().try_for_each(|name| if_present(fs::remove_file(root.join(name))).map(drop))
        })
        .await
    }

    async fn clear_unfinished(&self, age: Duration) -> Result<()> {
        self.on("delete files in", "", move |root| {
            for folder in FOLDERS.map(|folder| root.join(folder)) {
                for (name, metadata) in entries(&folder)? {
                    if name.starts_with(UNFINISHED) && metadata.modified()?.elapsed().unwrap_or_default() >= age {
                        if_present(fs::remove_file(folder.join(name)))?;
                    }
                }
            }
            Ok(())
        })
        .await
    }

    fn logs(&self) -> Option<&dyn Logs> {
        Some(self)
    }
}

/// The empty, hidden file that says that a log is open. Closing deletes it, whereas renaming the log could hide it from
/// a listing. It is named as an unfinished file, so one that has no log is cleared with those.
fn open_marker(log: &Path) -> PathBuf {
    log.with_file_name(format!("{UNFINISHED}{}", log.file_stem().unwrap_or_default().display()))
}

#[async_trait]
impl Logs for Folder {
    async fn start(&self, name: &str, content: Bytes) -> Result<()> {
        self.on("write", name, move |path| {
            // The marker comes first. Made later, it could open a log again that has been closed.
            let marker = open_marker(path);
            if if_present(File::create(&marker))?.is_none() {
                create_folder(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
                File::create(&marker)?;
            }
            let created = Self::create_file(path, &content, 0o666).inspect_err(|_| drop(fs::remove_file(&marker)))?;
            if created { Ok(()) } else { Err(ErrorKind::AlreadyExists.into()) }
        })
        .await
    }

    async fn append(&self, name: &str, at: u64, frame: Bytes, header: Bytes) -> Result<bool> {
        self.on("write", name, move |path| {
            // The log is opened for each write. Held open, it would keep its room and its content after its deletion.
            let marker = open_marker(path);
            let Some(log) = if_present(File::options().write(true).open(path))? else { return Ok(false) };
            if !fs::exists(&marker)? {
                return Ok(false);
            }
            log.write_all_at(&frame, at)?;
            log.sync_data()?;
            log.write_all_at(&header, 0)?;
            fs::exists(&marker)
        })
        .await
    }

    async fn close(&self, names: Vec<String>) -> Result<()> {
        self.on("delete files in", "", move |root| {
            names.iter().try_for_each(|name| if_present(fs::remove_file(open_marker(&root.join(name)))).map(drop))
        })
        .await
    }
}

fn entries(folder: &Path) -> io::Result<Vec<(String, fs::Metadata)>> {
    let mut found = Vec::new();
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        if let (Ok(name), Some(metadata)) = (entry.file_name().into_string(), if_present(entry.metadata())?) {
            found.push((name, metadata));
        }
    }
    Ok(found)
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let new = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(new.max(1)).try_for_each(sync)
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
