//! How a failure reaches C: a status, and a message that the thread can ask for.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use broker_core::{Error, ErrorKind, Result, contain_panic};

use crate::arguments::c_string;

/// The outcome of a function. The numbers never change. A transaction stays usable unless its status says otherwise.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
#[allow(clippy::enum_variant_names)]
pub enum Status {
    /// It worked.
    DialogbrokerOk = 0,
    /// It goes on, and the call's completion will be told the outcome.
    DialogbrokerPending = 1,
    /// The call was cancelled, and had no effect on its transaction.
    DialogbrokerCancelled = 2,
    /// There is no such object, dialog, group, message or store.
    DialogbrokerNotFound = 10,
    /// The name is taken by a different definition.
    DialogbrokerAlreadyExists = 11,
    /// The contract does not allow the message, or is itself unusable.
    DialogbrokerContract = 12,
    /// The body does not satisfy its message type.
    DialogbrokerValidation = 13,
    /// The state of the dialog or its group forbids the call.
    DialogbrokerDialogState = 14,
    /// The queue is switched off.
    DialogbrokerQueueDisabled = 15,
    /// Another transaction held a lock for longer than the lock time-out.
    DialogbrokerLockTimeout = 16,
    /// The transaction was rolled back, and is safe to run again.
    DialogbrokerTransactionAborted = 17,
    /// The commit may or may not have reached the disk. Either way it is whole.
    DialogbrokerCommitUnknown = 18,
    /// A stated limit, a queue's limit or the disk's capacity was reached.
    DialogbrokerLimit = 19,
    /// The store is damaged, is no store, or is from a newer release.
    DialogbrokerCorruptStore = 20,
    /// An argument is NULL, out of range or malformed.
    DialogbrokerInvalidArgument = 21,
    /// The object cannot be dropped while another names it.
    DialogbrokerInUse = 22,
    /// The broker is closed, or the transaction has finished.
    DialogbrokerClosed = 23,
    /// The operating system refused an operation on the store.
    DialogbrokerStorage = 24,
    /// The process that owns the store does not answer. The transaction is rolled back.
    DialogbrokerUnavailable = 25,
    /// A handler failed under dialogbroker_run() or dialogbroker_run_until_idle().
    DialogbrokerHandlerFailed = 26,
    /// A fault in the broker itself.
    DialogbrokerInternal = 27,
    /// A T-SQL script has a mistake, or raised an error that it did not catch.
    DialogbrokerSql = 28,
    /// The token is unknown or does not allow the call, or the server is not the one that was expected.
    DialogbrokerDenied = 29,
}

thread_local! {
    static LAST_ERROR: RefCell<(CString, i32)> = RefCell::default();
}

fn remember(message: &str, number: i32) {
    // A thread that is exiting has nowhere left to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace((c_string(message), number)));
}

impl Status {
    pub fn cancelled() -> Self {
        remember("the call was cancelled", 0);
        Self::DialogbrokerCancelled
    }

    pub fn of(error: &Error) -> Self {
        remember(&error.to_string(), error.number().unwrap_or(0));
        match error.kind() {
            ErrorKind::NotFound => Self::DialogbrokerNotFound,
            ErrorKind::AlreadyExists => Self::DialogbrokerAlreadyExists,
            ErrorKind::Contract => Self::DialogbrokerContract,
            ErrorKind::Validation => Self::DialogbrokerValidation,
            ErrorKind::DialogState => Self::DialogbrokerDialogState,
            ErrorKind::QueueDisabled => Self::DialogbrokerQueueDisabled,
            ErrorKind::LockTimeout => Self::DialogbrokerLockTimeout,
            ErrorKind::TransactionAborted => Self::DialogbrokerTransactionAborted,
            ErrorKind::CommitUnknown => Self::DialogbrokerCommitUnknown,
            ErrorKind::Limit => Self::DialogbrokerLimit,
            ErrorKind::CorruptStore => Self::DialogbrokerCorruptStore,
            ErrorKind::InvalidArgument => Self::DialogbrokerInvalidArgument,
            ErrorKind::InUse => Self::DialogbrokerInUse,
            ErrorKind::Closed => Self::DialogbrokerClosed,
            ErrorKind::Storage => Self::DialogbrokerStorage,
            ErrorKind::Unavailable => Self::DialogbrokerUnavailable,
            ErrorKind::HandlerFailed => Self::DialogbrokerHandlerFailed,
            ErrorKind::Sql => Self::DialogbrokerSql,
            ErrorKind::Denied => Self::DialogbrokerDenied,
            ErrorKind::Internal => Self::DialogbrokerInternal,
        }
    }
}

/// Keeps a panic from reaching C.
pub fn guard(work: impl FnOnce() -> Result<Status>) -> Status {
    contain_panic(ErrorKind::Internal, "the broker failed", work).unwrap_or_else(|error| Status::of(&error))
}

/// Why this thread's latest failed function failed. It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn dialogbroker_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().0.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Service Broker's number for that failure, or 0 if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn dialogbroker_last_error_number() -> i32 {
    LAST_ERROR.try_with(|last| last.borrow().1).unwrap_or(0)
}

/// The release of the library, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn dialogbroker_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
