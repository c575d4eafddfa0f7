//! Why a command did not succeed, and the exit status that says so.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use campanile::store::StoreError;

use crate::terminal::{ERROR, safe_lines};

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Error {
    /// The work could not be done. Exit status 1.
    Failed(String),
    /// No such thing is stored, though something like it may be. Exit status 1.
    NotFound(Box<campanile::Error>),
    /// Wrong usage or invalid input. Exit status 2.
    Invalid(String),
    /// Mistakes in the input, already drawn with their carets and safe to print. Exit status 2.
    Drawn(String),
    /// The results themselves say what is wrong, as those of `status` do. Exit status 1.
    Reported,
    /// Whoever read the results has seen enough, as `head` does. Exit status 0.
    ClosedPipe,
}

impl Error {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    /// Says what went wrong on standard error, and returns the exit status.
    pub(crate) fn report(self) -> ExitCode {
        let headed = |message: &str| format!("{ERROR}error{ERROR:#}: {}", safe_lines(message));
        let (text, status) = match &self {
            Self::Failed(message) => (headed(message), 1),
            Self::NotFound(error) => (headed(&error.to_string()), 1),
            Self::Invalid(message) => (headed(message), 2),
            Self::Drawn(drawing) => (drawing.clone(), 2),
            Self::Reported => return ExitCode::FAILURE,
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        // With standard error closed too, the status is all that is left to tell.
        let _ = writeln!(anstream::stderr(), "{text}");
        ExitCode::from(status)
    }
}

/// For writing results. An error about a file should name the file instead.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::failed(error),
        }
    }
}

/// For writing results.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        io::Error::from(error).into()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::failed(error)
    }
}

impl From<campanile::Error> for Error {
    fn from(error: campanile::Error) -> Self {
        match error {
            campanile::Error::Invalid(_) => Self::invalid(error),
            campanile::Error::NotFound { .. } => Self::NotFound(error.into()),
            _ => Self::Failed(with_remedy(&error)),
        }
    }
}

/// The library's words, and the way out where only the daemon knows it.
pub(crate) fn with_remedy(error: &campanile::Error) -> String {
    match error {
        campanile::Error::ZonesDiffer { .. } => {
            format!("{error}: name one zone with CRON_TZ at the top of the crontab")
        }
        _ => error.to_string(),
    }
}
