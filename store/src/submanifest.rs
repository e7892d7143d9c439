//! A submanifest is a part of the manifest that lies in a file of its own, and is written only when it changes.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::layout::{FORMAT, PARTITIONS, checksum, new_stem, with_copy};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Submanifest<T: Default> {
    pub stem: String,
    checksum: u64,
    /// It is empty until [`load`](Self::load) has run.
    #[serde(skip)]
    pub content: Arc<T>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    content: T,
}

impl<T: Default + Serialize + DeserializeOwned> Submanifest<T> {
    /// Makes one for the manifest `number` to publish, and adds its file and its copy to `files`.
    pub fn new(number: u32, content: Arc<T>, files: &mut Vec<(String, Bytes)>) -> Result<Self> {
        let bytes = serde_json::to_vec(&Envelope { format: FORMAT, content: &*content }).map_err(Error::internal)?;
        let (new, bytes) =
            (Self { stem: new_stem(PARTITIONS, number)?, checksum: checksum(&bytes), content }, bytes.into());
        files.extend(with_copy(&new.stem).map(|name| (name, Bytes::clone(&bytes))));
        Ok(new)
    }

    /// Reads the content, unless `known` is the same file.
    pub async fn load(&mut self, backend: &dyn Backend, known: Option<&Self>) -> Result<()> {
        if let Some(known) = known.filter(|known| known.stem == self.stem) {
            self.content = known.content.clone();
            return Ok(());
        }
        let [name, copy] = with_copy(&self.stem);
        self.content = Arc::new(match self.read(backend, &name).await {
            Err(error @ Error::Manifest { .. }) => self.read(backend, &copy).await.map_err(|_| error)?,
            result => result?,
        });
        Ok(())
    }

    async fn read(&self, backend: &dyn Backend, name: &str) -> Result<T> {
        let lost = |state| Error::Manifest { file: backend.locate(name), state };
        match backend.read(name).await {
            Ok(bytes) if checksum(&bytes) == self.checksum => {
                serde_json::from_slice::<Envelope<T>>(&bytes).map(|read| read.content).map_err(|_| lost("damaged"))
            }
            Ok(_) => Err(lost("damaged")),
            Err(Error::Missing { .. }) => Err(lost("missing")),
            Err(error) => Err(error),
        }
    }
}
