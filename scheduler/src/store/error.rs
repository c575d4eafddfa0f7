/// The result of a call to a store.
pub type StoreResult<T> = Result<T, StoreError>;

/// Why a call to a store failed. No message holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another transaction got in the way: a changed version, a taken key, a deadlock, or a lock
    /// held too long. Nothing was written, and the whole transaction may be tried again.
    #[error("another transaction changed or held the same records")]
    Conflict,
    /// The store could not be reached or cannot write now. Nothing was written.
    #[error("{0}")]
    Unavailable(String),
    /// A commit was sent and no answer came: it may have been written, or may yet be.
    #[error("the store did not answer a commit: {0}")]
    InDoubt(String),
    /// Inserting would take the records flagged [`PENDING`](super::Flags::PENDING) past the
    /// store's capacity. Nothing was written.
    #[error("the store is at its capacity of {capacity} enqueued jobs")]
    Full {
        /// How many it holds at most.
        capacity: usize,
    },
    /// Trying again will not help: a wrong setting, a missing store, a server or schema that is
    /// not supported. Nothing was written.
    #[error("{0}")]
    Refused(String),
    /// What the store was opened on is no more, such as a file that has been deleted or replaced.
    /// Nothing was written, and a node stops if it meets this at a check-in, or when it asks whether
    /// it [attends](super::Presence::attends) itself.
    #[error("{0}")]
    Gone(String),
}
