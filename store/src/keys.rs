//! The hash key. The manifest holds only its id, and each earlier key encrypted under the one that followed it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use callgauge_model::Hash;

use crate::backend::Folder;
use crate::manifest::{Manifest, StoredKey};
use crate::storage::Storage;
use crate::sweep::Sweep;
use crate::{Error, Result, Store, lock};

const BUCKET_NEEDS_A_KEY: &str = "a bucket needs CALLGAUGE_HASH_KEY set to a secret text, the same for every writer";

#[derive(Clone, PartialEq)]
pub struct HashKey {
    pub secret: [u8; 32],
    /// The id tells keys apart, and reveals nothing of the secret.
    pub id: Hash,
    /// The secret of the earliest key that this one unlocks. It keys the ids that must stay the same across rotations.
    pub first_secret: [u8; 32],
}

impl HashKey {
    /// Any text makes a key. Space around it does not count, since files and shells add some.
    pub fn from_text(text: &str) -> Self {
        Self::from_secret(blake3::derive_key("callgauge 2027-01 hash key", text.trim().as_bytes()))
    }

    /// The text of a team's key. Each team gets another from the same `text`, and none reveals it.
    pub fn text_for_team(text: &str, team: &str) -> String {
        const_hex::encode(blake3::derive_key(
            "callgauge 2027-01 team key",
            format!("{team} {}", text.trim()).as_bytes(),
        ))
    }

    fn from_secret(secret: [u8; 32]) -> Self {
        let [a, b, c, d, e, f, g, h, ..] = blake3::derive_key("callgauge 2027-01 hash key id", &secret);
        Self { secret, id: Hash([a, b, c, d, e, f, g, h]), first_secret: secret }
    }

    /// Encrypts or decrypts the earlier key that has this id, with a one-time pad. Each id gives a pad of its own.
    fn wrap(&self, earlier: Hash, secret: [u8; 32]) -> [u8; 32] {
        let pad = blake3::derive_key("callgauge 2027-01 earlier hash key", &[&self.secret[..], &earlier.0].concat());
        std::array::from_fn(|at| secret[at] ^ pad[at])
    }

    /// Decrypts the key before this one. It is `None` if that key was not available when it was replaced.
    fn unwrapped(&self, earlier: &StoredKey) -> Option<Self> {
        Some(Self::from_secret(self.wrap(earlier.id, earlier.wrapped?)))
    }

    /// Sets `first_secret`. It is found through the manifest and never a key folder, so that every writer finds the
    /// same one.
    fn with_first_of(self, earlier: &[StoredKey]) -> Self {
        let mut first = self.clone();
        for stored in earlier.iter().rev() {
            let Some(key) = first.unwrapped(stored) else { break };
            first = key;
        }
        Self { first_secret: first.secret, ..self }
    }
}

impl std::fmt::Debug for HashKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HashKey({})", self.id)
    }
}

/// What [`Store::rotate_key`] did.
#[derive(Debug)]
pub struct Rotation {
    pub id: Hash,
    /// Where the new key was saved, unless it was supplied.
    pub file: Option<PathBuf>,
    /// The id of the replaced key, if that key was not available. Its users cannot be forgotten until it is supplied.
    pub unreachable: Option<Hash>,
}

fn supplied_key(text: Option<&str>) -> Option<HashKey> {
    text.filter(|text| !text.trim().is_empty()).map(HashKey::from_text)
}

impl Store {
    /// Gives the key that writers must use. The first call on a store chooses it: the supplied one, or else, for a
    /// folder, a new one that is saved outside it. Later calls refuse any other.
    pub async fn hash_key(&self, supplied: Option<&str>) -> Result<HashKey> {
        let supplied = supplied_key(supplied);
        let mut made = None;
        self.storage
            .retry_off_thread(async move |storage| {
                let latest = storage.latest_manifest().await?;
                if let Some((current, earlier)) = latest.keys.split_last() {
                    return Ok(storage.current_key(current.id, supplied.as_ref())?.with_first_of(earlier));
                }
                let manifest = storage.check_files(&latest, Sweep::Open).await?;
                let key = storage.next_key(supplied.as_ref(), &mut made)?;
                storage.add_key(manifest, &key).await?;
                *lock(&storage.seen.new_key_file) = supplied.is_none().then(|| storage.key_file(key.id)).transpose()?;
                Ok(key)
            })
            .await
    }

    /// Whether a writer has chosen the store's key yet.
    pub async fn has_key(&self) -> Result<bool> {
        self.storage.retry_off_thread(async |storage| Ok(!storage.latest_manifest().await?.keys.is_empty())).await
    }

    /// The file in which [`hash_key`](Self::hash_key) saved a new key, if it made one. Later calls give `None`.
    pub fn take_new_key_file(&self) -> Option<PathBuf> {
        lock(&self.storage.seen.new_key_file).take()
    }

    /// The store's new key, if `in_use` had been replaced when this handle last looked at the store.
    pub fn rotated_key(&self, in_use: Hash, supplied: Option<&str>) -> Result<Option<HashKey>> {
        let manifest = self.storage.last_seen_manifest();
        let Some((current, earlier)) = manifest.keys.split_last().filter(|(current, _)| current.id != in_use) else {
            return Ok(None);
        };
        let key = match supplied_key(supplied).filter(|key| key.id == current.id) {
            None => self.storage.saved_key(current.id)?,
            supplied => supplied,
        };
        let key = key.ok_or_else(|| {
            Error::NoKey(format!(
                "this store's key was changed to another (id {}); restart with that key in CALLGAUGE_HASH_KEY",
                current.id
            ))
        })?;
        Ok(Some(key.with_first_of(earlier)))
    }

    /// Every key of this store that can be had, from the supplied ones and the key folder. It writes nothing.
    pub async fn known_keys(&self, supplied: &[Option<&str>]) -> Result<Vec<HashKey>> {
        let supplied: Vec<_> = supplied.iter().copied().filter_map(supplied_key).collect();
        self.storage
            .retry_off_thread(async move |storage| storage.unlock(&*storage.latest_manifest().await?, &supplied))
            .await
    }

    /// Changes to the key `new`, or else to a new one that is saved like the first. `old` is the key so far, where it
    /// is not in the key folder.
    pub async fn rotate_key(&self, new: Option<&str>, old: Option<&str>) -> Result<Rotation> {
        let (new, old) = (supplied_key(new), supplied_key(old));
        let (mut made, mut tried) = (None, None);
        self.storage.retry_off_thread(async move |storage| {
            let mut manifest = Manifest::clone(&*storage.latest_manifest().await?);
            let known = storage.unlock(&manifest, old.as_slice())?;
            let Some(current) = manifest.keys.last_mut() else {
                return Err(Error::NoKey("nothing has written to this store yet, so there is none to replace".into()));
            };
            let outgoing = known.iter().find(|key| key.id == current.id);
            if tried.is_none() && old.as_ref().is_some_and(|old| old.id != current.id) {
                return Err(Error::NoKey(format!("CALLGAUGE_OLD_HASH_KEY is not this store's key (id {})", current.id)));
            }
            let key = storage.next_key(new.as_ref(), &mut made)?;
            let file = new.is_none().then(|| storage.key_file(key.id)).transpose()?;
            if key.id == current.id {
                let advice = "CALLGAUGE_HASH_KEY holds the store's current key, and a new one is needed; put the new key \
                              there, and the current one in CALLGAUGE_OLD_HASH_KEY";
                let done = tried.map(|unreachable| Rotation { id: key.id, file, unreachable });
                return done.ok_or_else(|| Error::NoKey(advice.into()));
            }
            current.wrapped = outgoing.map(|outgoing| key.wrap(outgoing.id, outgoing.secret));
            let unreachable = *tried.insert(outgoing.is_none().then_some(current.id));
            storage.add_key(manifest, &key).await.map(|()| Rotation { id: key.id, file, unreachable })
        })
        .await
    }
}

impl Storage {
    async fn add_key(&self, mut manifest: Manifest, key: &HashKey) -> Result<()> {
        manifest.number += 1;
        manifest.keys.push(StoredKey { id: key.id, wrapped: None });
        self.commit(&manifest).await.map(drop)
    }

    fn current_key(&self, expected: Hash, supplied: Option<&HashKey>) -> Result<HashKey> {
        match supplied {
            Some(key) if key.id == expected => Ok(key.clone()),
            Some(key) => Err(Error::WrongKey { supplied: key.id, expected }),
            None => self.saved_key(expected)?.ok_or_else(|| {
                if self.folder.is_none() {
                    return Error::NoKey(BUCKET_NEEDS_A_KEY.into());
                }
                let place =
                    self.key_file(expected).map_or("saved here".into(), |file| format!("in {}", file.display()));
                Error::NoKey(format!(
                    "this store's key (id {expected}) is not {place}; set CALLGAUGE_HASH_KEY to it, or start a new one \
                     with `callgauge rotate-key`"
                ))
            }),
        }
    }

    fn unlock(&self, manifest: &Manifest, supplied: &[HashKey]) -> Result<Vec<HashKey>> {
        let (mut known, mut next) = (Vec::new(), None::<HashKey>);
        for stored in manifest.keys.iter().rev() {
            let unwrapped = next.and_then(|next| next.unwrapped(stored));
            next = match supplied.iter().cloned().chain(unwrapped).find(|key| key.id == stored.id) {
                None => self.saved_key(stored.id)?,
                found => found,
            };
            known.extend(next.clone());
        }
        Ok(known)
    }

    /// The supplied key, or else a random one, which is durable before any manifest names it. `made` keeps it for the
    /// next attempt.
    fn next_key(&self, supplied: Option<&HashKey>, made: &mut Option<HashKey>) -> Result<HashKey> {
        if let Some(key) = supplied.or(made.as_ref()) {
            return Ok(key.clone());
        }
        if self.folder.is_none() {
            return Err(Error::NoKey(BUCKET_NEEDS_A_KEY.into()));
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::internal)?;
        let text = const_hex::encode(random) + "\n";
        let key = HashKey::from_text(&text);
        let file = self.key_file(key.id)?;
        if self.folder.as_ref().is_some_and(|data| resolved(&file).starts_with(resolved(data))) {
            return Err(Error::NoKey(format!(
                "{} would lie inside the data folder; set CALLGAUGE_HASH_KEY, or `key_folder` under [store]",
                file.display()
            )));
        }
        Folder::create_file(&file, text.as_bytes(), 0o600).map_err(|error| key_error("write", &file, &error))?;
        Ok(made.insert(key).clone())
    }

    fn saved_key(&self, id: Hash) -> Result<Option<HashKey>> {
        let Ok(file) = self.key_file(id) else { return Ok(None) };
        match std::fs::read_to_string(&file) {
            Ok(text) => Ok(Some(HashKey::from_text(&text)).filter(|key| key.id == id)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(key_error("read", &file, &error)),
        }
    }

    /// The file that a key is saved in. It is named by the key's id, so that a data folder can be moved or copied and
    /// still find it.
    fn key_file(&self, id: Hash) -> Result<PathBuf> {
        let folder = match &self.settings.key_folder {
            // A leading `~` is expanded here, since no shell has seen the settings file.
            Some(folder) => {
                folder.strip_prefix("~").map_or(Some(folder.clone()), |rest| Some(dirs::home_dir()?.join(rest)))
            }
            None => dirs::config_dir().map(|folder| folder.join("callgauge-keys")),
        };
        let advice = "there is no home folder to keep one in; set CALLGAUGE_HASH_KEY, or `key_folder` under [store]";
        let folder = folder.and_then(|folder| std::path::absolute(folder).ok());
        Ok(folder.ok_or_else(|| Error::NoKey(advice.into()))?.join(format!("{id}.key")))
    }
}

/// The path with its links and `..` resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let through = |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.into())
}

fn key_error(action: &str, file: &Path, error: &std::io::Error) -> Error {
    Error::NoKey(format!("could not {action} {}: {error}; CALLGAUGE_HASH_KEY can supply one instead", file.display()))
}
