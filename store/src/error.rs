//! What can go wrong, sorted by what the user should do about it.

use callgauge_model::Hash;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the store. It holds text and no source error, because every request that shared a failed write gets a
/// copy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{location} cannot be used as a store: {reason}")]
    Location { location: String, reason: String },

    /// The disk or the bucket failed. The same call may succeed later.
    #[error("could not {action} {file}: {reason}")]
    Io { action: &'static str, file: String, reason: String },

    #[error("could not write {file}: the disk is full; free some room, or set a shorter `retention` under [store]")]
    Full { file: String },

    #[error("{file} is missing; if running this again does not help, run `callgauge compact --repair`")]
    Missing { file: String },

    #[error("{file} is damaged ({reason}); run `callgauge compact --repair`")]
    Damaged { file: String, reason: String },

    #[error(
        "{file}, which lists the store's files, is {state}; restore it from a backup, or import the traces into a new store"
    )]
    Manifest { file: String, state: &'static str },

    #[error("{file} has format version {found}, and this callgauge reads up to version {supported}; upgrade callgauge")]
    NewerFormat { file: String, found: u32, supported: u32 },

    #[error(
        "the hash key in CALLGAUGE_HASH_KEY (id {supplied}) is not this store's (id {expected}); set the variable to the \
         store's key, or change to the new one with `callgauge rotate-key`"
    )]
    WrongKey { supplied: Hash, expected: Hash },

    /// A team that is unknown, or that cannot be one.
    #[error("{0}")]
    Team(String),

    #[error("no hash key: {0}")]
    NoKey(String),

    #[error("other processes kept committing to the store first; try again")]
    Superseded,

    #[error("internal error in the store: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }
}

/// Runs `work` away from the threads that serve the network.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
