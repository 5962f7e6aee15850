use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of a broker call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on. A transaction stays usable after an error unless its kind says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// No such object, dialog, group, message or store.
    NotFound,
    /// The name is taken by a different definition.
    AlreadyExists,
    /// The contract does not allow the message, or is itself unusable.
    Contract,
    /// The body does not satisfy its message type.
    Validation,
    /// The state of the dialog or its group forbids the call.
    DialogState,
    /// The queue is switched off.
    QueueDisabled,
    /// Another transaction held a lock for longer than the lock time-out.
    LockTimeout,
    /// The transaction was rolled back, and is safe to run again.
    TransactionAborted,
    /// The commit may or may not have reached the disk. Either way it is whole.
    CommitUnknown,
    /// A stated limit, a queue's limit or the disk's capacity was reached.
    Limit,
    /// The store is damaged, is no store, or is from a newer release.
    CorruptStore,
    /// An argument is out of range or malformed.
    InvalidArgument,
    /// The object cannot be dropped while another names it.
    InUse,
    /// The broker is closed, or the transaction has finished.
    Closed,
    /// The operating system refused an operation on the store.
    Storage,
    /// The process that owns the store does not answer.
    Unavailable,
    /// A handler failed under `run_until_idle`.
    HandlerFailed,
    /// A T-SQL script failed.
    Sql,
    /// The token or certificate is not accepted, or does not allow the call.
    Denied,
    /// A fault in the broker itself. The store recovers as after a crash.
    Internal,
}

/// A failure that names its object and cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    number: Option<i32>,
    message: String,
}

impl Error {
    /// An error with no Service Broker number.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, number: None, message: message.into() }))
    }

    /// Attaches Service Broker's number for the same failure.
    #[must_use]
    pub fn numbered(mut self, number: i32) -> Self {
        self.0.number = Some(number);
        self
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Service Broker's error number, where it has one.
    pub fn number(&self) -> Option<i32> {
        self.0.number
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                error!(Limit, "the disk is full: {error}")
            }
            io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData => {
                error!(CorruptStore, "the store is damaged: {error}")
            }
            _ => error!(Storage, "the store's disk failed: {error}"),
        }
    }
}

/// `error!(Kind, "text")`, or `error!(Kind 8426, "text")` with Service Broker's number.
macro_rules! error {
    ($kind:ident $($number:literal)?, $($text:tt)+) => {
        $crate::model::Error::new($crate::model::ErrorKind::$kind, format!($($text)+))$(.numbered($number))?
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::model::error!($($error)+).into());
        }
    };
}
pub(crate) use {ensure, error};

/// Runs `work`, turning a panic into an error of the given kind.
pub fn contain_panic<T>(kind: ErrorKind, context: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Error::new(kind, format!("{context}: {}", panic_text(&*panic)))))
}

/// Every panic that could break what a mutex guards is contained before it unwinds through the guard.
#[doc(hidden)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("panic")
}
