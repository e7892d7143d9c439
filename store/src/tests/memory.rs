//! Files in memory, behind a gate that can fail an operation or let another process act first.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;

use crate::backend::{Backend, Listed, Logs, Requests};
use crate::{Error, Result, lock};

pub type Disk = Arc<Mutex<BTreeMap<String, Bytes>>>;

pub enum Event {
    /// The operation fails, and so does every later one, as if the process had died.
    Crash,
    /// This operation alone fails.
    Fail,
    Interruption(Box<dyn FnOnce() + Send>),
}

/// One process's way to the disk. Each operation passes the gate twice: before it takes effect, and after.
pub struct Memory {
    pub disk: Disk,
    /// What happens after this many more passes.
    pub script: Mutex<Option<(u32, Event)>>,
    pub requests: Mutex<Requests>,
    /// How many bytes the disk can hold.
    pub capacity: Mutex<usize>,
    has_logs: bool,
}

impl Memory {
    pub fn new(disk: Disk) -> Arc<Self> {
        Self::with_logs(disk, true)
    }

    /// Like a bucket, this writes only whole files.
    pub fn bucket(disk: Disk) -> Arc<Self> {
        Self::with_logs(disk, false)
    }

    fn with_logs(disk: Disk, has_logs: bool) -> Arc<Self> {
        let (script, requests) = Default::default();
        Arc::new(Self { disk, script, requests, capacity: Mutex::new(usize::MAX), has_logs })
    }

    pub fn used(&self) -> usize {
        lock(&self.disk).values().map(Bytes::len).sum()
    }

    fn gate(&self) -> Result<()> {
        let script = lock(&self.script).take();
        let fault = Err(Error::Io { action: "reach", file: "the disk".into(), reason: "an injected fault".into() });
        match script {
            None => {}
            Some((0, Event::Fail)) => return fault,
            Some((0, Event::Crash)) => {
                *lock(&self.script) = script;
                return fault;
            }
            // On a thread of its own, since it starts a runtime.
            Some((0, Event::Interruption(other))) => std::thread::spawn(other).join().unwrap(),
            Some((passes, event)) => *lock(&self.script) = Some((passes - 1, event)),
        }
        Ok(())
    }

    fn operate<T>(&self, operation: impl FnOnce(&mut BTreeMap<String, Bytes>) -> T) -> Result<T> {
        self.gate()?;
        let result = operation(&mut lock(&self.disk));
        self.gate().map(|()| result)
    }
}

#[async_trait]
impl Backend for Memory {
    fn locate(&self, name: &str) -> String {
        name.into()
    }

    async fn create(&self, name: &str, content: Bytes) -> Result<bool> {
        lock(&self.requests).writes += 1;
        if self.used() + content.len() > *lock(&self.capacity) {
            return Err(Error::Full { file: name.into() });
        }
        self.operate(|disk| !disk.contains_key(name) && disk.insert(name.into(), content).is_none())
    }

    async fn read(&self, name: &str) -> Result<Bytes> {
        lock(&self.requests).reads += 1;
        self.operate(|disk| disk.get(name).cloned())?.ok_or_else(|| Error::Missing { file: name.into() })
    }

    async fn read_ranges(&self, name: &str, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let content = self.read(name).await?;
        if ranges.iter().any(|range| range.end > content.len() as u64) {
            return Err(Error::Damaged { file: name.into(), reason: "it is cut short".into() });
        }
        Ok(ranges.iter().map(|range| content.slice(range.start as usize..range.end as usize)).collect())
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        lock(&self.requests).listings += 1;
        let listed = |(name, content): (&String, &Bytes)| Listed {
            name: name.clone(),
            size: content.len() as u64,
            modified: std::time::UNIX_EPOCH,
        };
        self.operate(|disk| disk.iter().rev().filter(|(name, _)| name.starts_with(folder)).map(listed).collect())
    }

    async fn delete(&self, names: Vec<String>) -> Result<()> {
        lock(&self.requests).deletions += 1;
        names.iter().try_for_each(|name| self.operate(|disk| drop(disk.remove(name))))
    }

    fn logs(&self) -> Option<&dyn Logs> {
        if self.has_logs { Some(self) } else { None }
    }

    fn requests(&self) -> Option<Requests> {
        Some(*lock(&self.requests))
    }
}

fn open_marker(log: &str) -> String {
    format!("open/{log}")
}

#[async_trait]
impl Logs for Memory {
    async fn start(&self, name: &str, content: Bytes) -> Result<()> {
        lock(&self.requests).writes += 1;
        if self.used() + content.len() > *lock(&self.capacity) {
            return Err(Error::Full { file: name.into() });
        }
        self.operate(|disk| disk.extend([(open_marker(name), Bytes::new()), (name.into(), content)]))
    }

    /// The frame arrives in steps, so a fault leaves it torn, or whole with the old header. A fault also turns the
    /// missing half of every other frame into zeros, as a power cut may.
    async fn append(&self, name: &str, at: u64, frame: Bytes, header: Bytes) -> Result<bool> {
        lock(&self.requests).writes += 1;
        let write = |at: usize, bytes: &[u8]| {
            if let Some(log) = lock(&self.disk).get_mut(name) {
                *log = [&log[..at], bytes, log.get(at + bytes.len()..).unwrap_or_default()].concat().into();
            }
        };
        let is_open = || self.gate().map(|()| lock(&self.disk).contains_key(&open_marker(name)));
        if !is_open()? {
            return Ok(false);
        }
        let (at, half, room) = (at as usize, frame.len() / 2, lock(&self.capacity).saturating_sub(self.used()));
        if frame.len() > room {
            write(at, &frame[..room]);
            return Err(Error::Full { file: name.into() });
        }
        self.gate()?;
        write(at, &frame[..half]);
        self.gate().inspect_err(|_| write(at + half, &vec![0; half * (frame.len() % 2) + frame.len() % 2]))?;
        write(at, &frame);
        self.gate()?;
        write(0, &header);
        let was_open = is_open()?;
        self.gate().map(|()| was_open)
    }

    async fn close(&self, names: Vec<String>) -> Result<()> {
        names.iter().try_for_each(|name| self.operate(|disk| drop(disk.remove(&open_marker(name)))))
    }
}
