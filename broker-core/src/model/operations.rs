//! The arguments of the calls that a transaction offers.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Body, DialogError, Headers, Name, setters};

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

/// A message to send. Anything that converts to a [`Body`] converts to this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outgoing {
    /// The body.
    pub body: Body,
    /// Its type, else `DEFAULT`.
    pub message_type: Option<Name>,
    /// How long after the commit it becomes ready.
    pub delay: Option<Duration>,
    /// Its headers.
    pub headers: Headers,
    /// Whether a body that breaks its type fails the dialog when it is delivered, as in SQL Server, rather than the send.
    pub is_validated_on_delivery: bool,
}

impl Outgoing {
    /// A message of the type `DEFAULT`.
    pub fn new(body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }
}

setters!(Outgoing {
    /// Sets the type.
    message_type: impl Into<Name>,
    /// Holds the message for this long.
    delay: Duration,
});

impl<T: Into<Body>> From<T> for Outgoing {
    fn from(body: T) -> Self {
        Self::new(body)
    }
}

/// A one-way message. Anything that converts to an [`Outgoing`] converts to this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Post {
    /// The message.
    pub message: Outgoing,
    /// Posts that share a service and a key form one group, in commit order.
    pub key: Option<Body>,
    /// A second post to the service with this id is dropped.
    pub dedupe_id: Option<Body>,
}

impl Post {
    /// A post that is a group of its own.
    pub fn new(message: impl Into<Outgoing>) -> Self {
        Self { message: message.into(), key: None, dedupe_id: None }
    }
}

setters!(Post {
    /// Orders it after the earlier posts with this key.
    key: impl Into<Body>,
    /// Drops it if the service has seen this id lately.
    dedupe_id: impl Into<Body>,
});

impl<T: Into<Outgoing>> From<T> for Post {
    fn from(message: T) -> Self {
        Self::new(message)
    }
}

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
