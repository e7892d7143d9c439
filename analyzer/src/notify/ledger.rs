//! The stored record of what one webhook has been told, and of what it has yet to be sent.

use std::collections::VecDeque;

use callgauge_store::Store;
use serde::{Deserialize, Serialize};

use super::notice::{Event, Notice, Status};
use crate::{Error, Result};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// How many events it has ever had. A look that began before the last of them is out of date.
    pub events: u64,
    /// What has begun and not ended, each with when it was announced, in epoch milliseconds.
    open: Vec<(Notice, i64)>,
    /// The oldest first.
    pub unsent: VecDeque<Event>,
    pub claim: Option<Claim>,
}

/// One server's right to send the next message. It lapses, in case that server dies.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub holder: u64,
    /// In epoch milliseconds.
    pub until: i64,
}

impl Ledger {
    /// Queues an event for each of `current` that is new. `end` says how another open notice ended, if it has.
    pub fn reconcile(&mut self, current: &[Notice], end: impl Fn(&Notice) -> Option<Status>, now: i64) {
        let mut events = Vec::new();
        for notice in current {
            // A regression that has risen again since it was announced is a new one.
            self.open.retain(|(told, at)| told.topic != notice.topic || notice.since.is_none_or(|since| since <= *at));
            if !self.open.iter().any(|(told, _)| told.topic == notice.topic) {
                self.open.push((notice.clone(), now.max(notice.since.unwrap_or(now))));
                events.push((Status::Began, notice.clone()));
            }
        }
        self.open.retain(|(told, _)| {
            let status = if current.iter().any(|notice| notice.topic == told.topic) { None } else { end(told) };
            events.extend(status.map(|status| (status, told.clone())));
            status.is_none()
        });
        for (status, notice) in events {
            self.events += 1;
            self.unsent.push_back(Event { id: format!("{now}-{}", self.events), status, notice });
        }
    }
}

/// Where a ledger is kept.
#[derive(Clone)]
pub struct LedgerFile {
    store: Store,
    name: String,
}

impl LedgerFile {
    pub fn new(store: Store, id: &str) -> Self {
        Self { store, name: format!("notifications/{id}") }
    }

    /// The ledger with its revision.
    pub async fn read(&self) -> Result<(Ledger, u64)> {
        let Some((revision, content)) = self.store.read_document(&self.name).await? else { return Ok(<_>::default()) };
        let ledger = serde_json::from_slice(&content).unwrap_or_else(|_| {
            tracing::warn!("the record in {} is damaged, so what is still wrong will be announced again", self.name);
            Ledger::default()
        });
        Ok((ledger, revision))
    }

    /// Applies `change` to the newest ledger, and again if another process replaces that meanwhile. Where `change` gives
    /// `None`, nothing is written.
    pub async fn update<T>(&self, change: impl Fn(&mut Ledger) -> Option<T>) -> Result<Option<T>> {
        loop {
            let (mut ledger, revision) = self.read().await?;
            let Some(result) = change(&mut ledger) else { return Ok(None) };
            let content = serde_json::to_vec(&ledger).map_err(Error::failed)?;
            if self.store.replace_document(&self.name, revision, content.into()).await? {
                return Ok(Some(result));
            }
        }
    }
}
