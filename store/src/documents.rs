//! Small documents that any process may replace, such as the record of what a webhook has been told.
//!
//! A document is a folder of numbered revisions. Creating the next number succeeds for one process only.

use bytes::Bytes;

use crate::{Error, Result, Store};

/// How many revisions are kept. A process that is further behind finds its number free again, and must notice.
const KEPT: u64 = 16;

fn file(document: &str, revision: u64) -> String {
    format!("{document}/{revision:010}.json")
}

impl Store {
    /// The newest revision's number, from 1, and its content.
    pub async fn read_document(&self, document: &str) -> Result<Option<(u64, Bytes)>> {
        let Some(newest) = self.revisions(document).await?.into_iter().max() else { return Ok(None) };
        Ok(Some((newest, self.storage.backend().read(&file(document, newest)).await?)))
    }

    /// Replaces the revision `read`, which is 0 for a new document. On `true` the content is durable. On `false` another
    /// process came first, and the document must be read again.
    pub async fn replace_document(&self, document: &str, read: u64, content: Bytes) -> Result<bool> {
        let own = read.checked_add(1).ok_or_else(|| Error::internal("a document has no further revision"))?;
        if !self.storage.backend().publish(&file(document, own), content).await? {
            return Ok(false);
        }
        let revisions = self.revisions(document).await?;
        let newest = revisions.iter().copied().max().unwrap_or(own);
        let is_kept = |revision: u64| newest.saturating_sub(revision) < KEPT;
        self.storage.delete(revisions.into_iter().filter(|old| !is_kept(*old)).map(|old| file(document, old))).await?;
        Ok(is_kept(own))
    }

    async fn revisions(&self, document: &str) -> Result<Vec<u64>> {
        let number = |name: &str| name.rsplit_once('/')?.1.strip_suffix(".json")?.parse().ok();
        Ok(self.storage.backend().list(document).await?.iter().filter_map(|listed| number(&listed.name)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    #[tokio::test]
    async fn only_the_process_that_read_the_newest_revision_replaces_it() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().to_str().unwrap(), &Settings::default()).unwrap();
        assert_eq!(store.read_document("notes/a").await.unwrap(), None);
        for read in 0..2 * KEPT {
            assert!(store.replace_document("notes/a", read, "first".into()).await.unwrap());
            assert!(!store.replace_document("notes/a", read, "second".into()).await.unwrap());
        }
        assert!(!store.replace_document("notes/a", 3, "far behind".into()).await.unwrap());
        assert_eq!(store.read_document("notes/a").await.unwrap(), Some((2 * KEPT, "first".into())));
        assert_eq!(store.revisions("notes/a").await.unwrap().len() as u64, KEPT);
    }
}
