//! The arguments of the calls that a transaction offers.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{DialogError, Name, setters};

/// A dialog to begin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DialogSpec {
    /// The local service that begins it.
    pub from_service: Name,
    /// The service that it is for, which need not exist yet.
    pub to_service: Name,
    /// Its contract, else `DEFAULT`.
    pub contract: Option<Name>,
    /// A dialog whose group it joins.
    pub related: Option<Uuid>,
    /// A group to join, which is made if it does not exist.
    pub group: Option<Uuid>,
    /// How long until it fails on both sides.
    pub lifetime: Option<Duration>,
    /// The broker id of the target's database, or `current database`.
    pub broker_id: Option<Name>,
    /// Whether it must be encrypted between stores. It is unless this is `false`.
    pub encryption: Option<bool>,
}

impl DialogSpec {
    /// A dialog on the contract `DEFAULT`, in a group of its own, with no lifetime.
    pub fn between(from_service: impl Into<Name>, to_service: impl Into<Name>) -> Self {
        Self { from_service: from_service.into(), to_service: to_service.into(), ..Self::default() }
    }
}

setters!(DialogSpec {
    /// Sets the contract.
    contract: impl Into<Name>,
    /// Joins the group of another dialog.
    related: Uuid,
    /// Joins a group, making it if need be.
    group: Uuid,
    /// Fails the dialog after this long.
    lifetime: Duration,
    /// Names the target's database.
    broker_id: impl Into<Name>,
    /// Demands or waives encryption between stores.
    encryption: bool,
});

/// What to receive, and how long to wait for it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Receive {
    /// The most messages to return.
    pub top: usize,
    /// How long to wait for the first. [`Duration::MAX`] waits for ever.
    pub timeout: Duration,
    /// Only this dialog.
    pub dialog: Option<Uuid>,
    /// Only this group.
    pub group: Option<Uuid>,
}

impl Receive {
    /// One message, without waiting.
    pub fn one() -> Self {
        Self::up_to(1)
    }

    /// At most `top` messages of one group, without waiting.
    pub fn up_to(top: usize) -> Self {
        Self { top, timeout: Duration::ZERO, dialog: None, group: None }
    }

    /// Waits this long for a message.
    #[must_use]
    pub fn wait(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

setters!(Receive {
    /// Receives from this dialog alone.
    dialog: Uuid,
    /// Receives from this group alone.
    group: Uuid,
});

/// How a side ends its dialog.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// The other side gets EndDialog, after everything sent before.
    Plain,
    /// The other side gets an Error, ahead of anything it has not read.
    Error(DialogError),
    /// Destroys this side and its messages, and tells the other side nothing.
    Cleanup,
}

/// Why a transaction is rolled back, and when to try its messages again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    /// Kept with a message that ends in quarantine.
    pub reason: Option<String>,
    /// Holds each dialog or key that was received from for this long.
    pub retry_after: Option<Duration>,
}

setters!(Failure {
    /// Sets the reason.
    reason: impl Into<String>,
    /// Holds the messages for this long.
    retry_after: Duration,
});

/// A point in a transaction that it can roll back to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Savepoint(pub(crate) u64);

/// What to purge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Purge {
    /// Every application message that waits in this queue: ready, delayed or quarantined.
    Queue(Name),
    /// Every dead letter of the database.
    DeadLetters,
}
