//! What can go wrong with a statement, in the terms that decide what happens next.

use std::time::Duration;

use campanile::store::StoreError;
use sqlx::error::DatabaseError;

pub(crate) type Outcome<T> = Result<T, Fault>;

/// How long a statement may go unanswered. The server's own limits are shorter.
pub(crate) const STATEMENT_DEADLINE: Duration = Duration::from_secs(10);
/// How long to wait for an answer that costs the server no work: twice the slowest round trip that
/// nodes are meant to bear.
pub(crate) const ECHO_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub enum Fault {
    /// Another transaction got in the way. The connection is sound.
    Conflict,
    /// The server did not run the statement, and another connection may have more luck.
    Declined(String),
    /// The connection ended; the statement may have run.
    Lost(String),
    /// No answer came in time; the statement may yet run.
    Silent(Duration),
    /// The statement failed, and would fail again.
    Refused(String),
    /// The store's file is no longer the one that was opened. Nothing was committed.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Gone(String),
}

impl Fault {
    /// Sorts a driver's error; `classify` knows the server's own codes.
    pub(crate) fn of(error: sqlx::Error, classify: fn(&dyn DatabaseError) -> Self) -> Self {
        use sqlx::Error;
        match error {
            Error::Database(error) => classify(&*error),
            Error::Io(error) => match error.kind() {
                std::io::ErrorKind::UnexpectedEof => Self::Lost("the connection was closed".into()),
                _ => Self::Lost(error.to_string()),
            },
            Error::Configuration(_)
            | Error::Tls(_)
            | Error::Encode(_)
            | Error::ColumnDecode { .. } => Self::Refused(error.to_string()),
            _ => Self::Lost(error.to_string()),
        }
    }

    /// Whether the other connections to that server are likely to be useless too.
    pub(crate) fn taints_pool(&self) -> bool {
        matches!(self, Self::Declined(_) | Self::Lost(_) | Self::Silent(_))
    }

    /// The error of a statement that commits nothing.
    pub(crate) fn at(self, location: &str) -> StoreError {
        let line = |cause: &str| format!("{location}: {}", cause.replace(char::is_control, " "));
        match self {
            Self::Conflict => StoreError::Conflict,
            Self::Declined(cause) | Self::Lost(cause) => StoreError::Unavailable(line(&cause)),
            Self::Silent(wait) => StoreError::Unavailable(line(&format!("no answer in {wait:?}"))),
            Self::Refused(cause) => StoreError::Refused(line(&cause)),
            Self::Gone(cause) => StoreError::Gone(line(&cause)),
        }
    }

    /// The error of a statement that commits.
    pub(crate) fn at_commit(self, location: &str) -> StoreError {
        match self {
            Self::Lost(_) | Self::Silent(_) => StoreError::InDoubt(self.at(location).to_string()),
            _ => self.at(location),
        }
    }
}

/// Gives `work` a deadline. Its connection must be dropped if that passes.
pub(crate) async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    tokio::time::timeout(deadline, work).await.unwrap_or(Err(Fault::Silent(deadline)))
}
