//! What a client asks of the engine, and the answers. The same values cross a function call or a socket.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::followers::{Followers, Packed};
use super::transmission::{Collected, Delivered, Destination, Location, Transmit};
use super::*;

/// What a piece of a transaction's work costs in memory and in the journal, beyond its keys and bodies.
pub(crate) const INTENT_OVERHEAD: usize = 128;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub database: Name,
    pub action: Action,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    /// `first` begins the transaction. Without it, an unknown transaction is one that was aborted.
    Step {
        tx: u64,
        number: u64,
        first: bool,
        lock_timeout: Duration,
        step: Step,
    },
    /// More messages like the one that the latest step was [`Cleared`] for. Nothing that happens meanwhile refuses them,
    /// so nobody waits for the answer.
    Follow {
        tx: u64,
        messages: Followers,
    },
    /// With a transaction, the answer shows its own work too.
    Look {
        tx: Option<u64>,
        query: Query,
    },
    /// `receipt` is a slot in which to record that this transaction committed. It aborts unless so many followers came.
    Commit {
        tx: u64,
        followers: usize,
        receipt: Option<u32>,
    },
    /// Only a rollback with a failure strikes the messages that it puts back.
    Rollback {
        tx: u64,
        failure: Option<Failure>,
    },
    /// Takes back the transaction's latest step if it has this number, because nobody saw its answer.
    Retract {
        tx: u64,
        number: u64,
    },
    /// Asks whether a commit of an earlier session took effect.
    Receipt {
        session: Uuid,
        slot: u32,
        tx: u64,
    },
    Purge {
        what: Purge,
        progress: PurgeProgress,
    },
    Transmit(Box<Transmit>),
    AdvanceClock(Duration),
    Backup {
        to: PathBuf,
        with_identity: bool,
    },
    Check,
}

/// The answer to a send or a new post, if any plain message of its type to the same place would be taken too.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Cleared;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    /// With the text of the statement, for event notifications.
    Define(Box<Ddl>, Option<Name>),
    /// Waits until the catalog, or what there is to transmit, is no longer at this version, and gives its version.
    AwaitChange {
        of_outbound: bool,
        version: Option<u64>,
        timeout: Duration,
    },
    TakeNumbers {
        table: Name,
        key: Bytes,
        count: u64,
    },
    Begin(Box<DialogSpec>),
    Send {
        dialog: Uuid,
        message: Outgoing,
    },
    /// Every message goes on every dialog.
    SendAll {
        dialogs: Vec<Uuid>,
        messages: Packed,
    },
    Post {
        service: Name,
        post: Post,
    },
    Publish {
        topic: Name,
        post: Post,
    },
    /// An activated reader gets a message that has failed before on its own.
    Receive {
        queue: Name,
        options: Receive,
        activated: bool,
    },
    GetGroup {
        queue: Name,
        timeout: Duration,
    },
    Move {
        dialog: Uuid,
        group: Uuid,
    },
    Timer {
        dialog: Uuid,
        timeout: Option<Duration>,
    },
    End {
        dialog: Uuid,
        ending: Ending,
    },
    Get {
        table: Name,
        key: Bytes,
    },
    Put {
        table: Name,
        key: Bytes,
        value: Option<Bytes>,
    },
    Resolve {
        ids: Vec<Uuid>,
        retry: bool,
    },
    Savepoint,
    RollbackTo(Savepoint),
}

impl Step {
    /// The time that the step is prepared to wait for messages.
    pub fn timeout_mut(&mut self) -> Option<&mut Duration> {
        match self {
            Self::Receive { options, .. } => Some(&mut options.timeout),
            Self::GetGroup { timeout, .. } | Self::AwaitChange { timeout, .. } => Some(timeout),
            _ => None,
        }
    }

    /// Its answer when that time runs out.
    pub fn empty_reply(&self) -> Reply {
        if matches!(self, Self::GetGroup { .. }) { Reply::Group(None) } else { Reply::Messages(Vec::new()) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Query {
    Get { table: Name, key: Bytes },
    Scan { table: Name, prefix: Bytes },
    Dialog(Uuid),
    Dialogs(Uuid),
    Peek { queue: Name, limit: usize, retained: bool },
    Stats(Name),
    View { view: View, from: Bytes },
    Quarantined { queue: Name, from: Bytes },
    DeadLetters { from: Bytes },
    Path(Box<DialogSpec>),
    Now,
}

/// Part of a listing, and where the next part starts.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<Bytes>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PurgeProgress {
    /// Messages that arrive from this queuing order on are kept.
    pub before: Option<u64>,
    pub from: Bytes,
    pub removed: u64,
    pub finished: bool,
}

macro_rules! replies {
    ($($(#[$attribute:meta])* $variant:ident($type:ty),)+) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub(crate) enum Reply {
            $($(#[$attribute])* $variant($type),)+
        }

        $(impl TryFrom<Reply> for $type {
            type Error = Error;

            fn try_from(reply: Reply) -> Result<Self> {
                match reply {
                    Reply::$variant(value) => Ok(value),
                    other => Err(error!(Internal, "the engine gave an answer of the wrong kind: {other:?}")),
                }
            }
        })+
    };
}

replies! {
    Done(()),
    Flag(bool),
    Cleared(Cleared),
    Count(usize),
    Number(u64),
    Destinations(Vec<Destination>),
    Location(Location),
    Collected(Box<Collected>),
    Delivered(Box<Delivered>),
    Handle(Uuid),
    Group(Option<Uuid>),
    #[serde(with = "by_series")]
    Messages(Vec<Message>),
    Value(Option<Bytes>),
    Entries(Vec<(Bytes, Bytes)>),
    Savepoint(Savepoint),
    Dialog(Box<DialogInfo>),
    Dialogs(Vec<DialogInfo>),
    Stats(Box<Stats>),
    Row(Row),
    Rows(Page<Row>),
    Failed(Page<FailedMessage>),
    Purged(Box<PurgeProgress>),
    Checked(CheckReport),
    Time(Timestamp),
}

/// The larger answers are boxed, because every reply is moved several times.
macro_rules! unboxed {
    ($($type:ty),+) => {$(
        impl TryFrom<Reply> for $type {
            type Error = Error;

            fn try_from(reply: Reply) -> Result<Self> {
                Box::try_from(reply).map(|boxed| *boxed)
            }
        }
    )+};
}

unboxed!(DialogInfo, Stats, PurgeProgress);

impl Reply {
    pub const DONE: Self = Self::Done(());

    /// Whether a step with this answer left its transaction as it was.
    pub fn found_nothing(&self) -> bool {
        matches!(self, Self::Group(None)) || matches!(self, Self::Messages(messages) if messages.is_empty())
    }
}
