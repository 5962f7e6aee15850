//! A message on its way in.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Body, Encoding, Headers, Name, setters};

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

/// A message with no delay or headers, whose body is only lent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plain<'a> {
    /// The body.
    pub body: &'a [u8],
    /// `None` for plain bytes.
    pub encoding: Option<Encoding>,
    /// Its type, else `DEFAULT`.
    pub message_type: Option<&'a str>,
    /// As in [`Outgoing`].
    pub is_validated_on_delivery: bool,
}

impl From<Plain<'_>> for Outgoing {
    fn from(Plain { body, encoding, message_type, is_validated_on_delivery }: Plain) -> Self {
        let (body, message_type) = (Body { encoding, ..body.into() }, message_type.map(Name::from));
        Self { body, message_type, is_validated_on_delivery, ..Self::default() }
    }
}

/// What can be sent: an [`Outgoing`], a [`Plain`], a [`Body`], bytes, text or an id.
pub trait Sendable: Into<Outgoing> {
    /// The same message, if it is plain. Then it may be copied straight into its batch.
    fn as_plain(&self) -> Option<Plain<'_>> {
        None
    }
}

impl Sendable for Plain<'_> {
    #[inline]
    fn as_plain(&self) -> Option<Plain<'_>> {
        Some(*self)
    }
}

impl Sendable for Outgoing {
    #[inline]
    fn as_plain(&self) -> Option<Plain<'_>> {
        let (message_type, is_validated_on_delivery) = (self.message_type.as_deref(), self.is_validated_on_delivery);
        let body = self.body.as_plain().filter(|_| self.delay.is_none() && self.headers.is_empty())?;
        Some(Plain { message_type, is_validated_on_delivery, ..body })
    }
}

impl Sendable for Body {
    #[inline]
    fn as_plain(&self) -> Option<Plain<'_>> {
        Some(Plain { body: &self.bytes, encoding: self.encoding, ..Plain::default() })
    }
}

/// The types that are bytes or text: the encoding of each, and how to own it.
macro_rules! bodies {
    ($($([$($generics:tt)+])? ($source:ty) => $encoding:expr, $own:expr;)+) => {$(
        impl$(<$($generics)+>)? From<$source> for Body {
            fn from(source: $source) -> Self {
                Self { bytes: $own(source), encoding: $encoding }
            }
        }

        impl$(<$($generics)+>)? Sendable for $source {
            #[inline]
            fn as_plain(&self) -> Option<Plain<'_>> {
                Some(Plain { body: self.as_ref(), encoding: $encoding, ..Plain::default() })
            }
        }
    )+};
}

fn copy(source: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(source.as_ref())
}

bodies! {
    (Bytes) => None, Bytes::from;
    (Vec<u8>) => None, Bytes::from;
    (&Vec<u8>) => None, copy;
    (&[u8]) => None, copy;
    [const N: usize] (&[u8; N]) => None, copy;
    (String) => Some(Encoding::Utf8), Bytes::from;
    (&String) => Some(Encoding::Utf8), copy;
    (&str) => Some(Encoding::Utf8), copy;
}

impl From<Uuid> for Body {
    fn from(id: Uuid) -> Self {
        Self { bytes: id.to_string().into(), encoding: None }
    }
}

impl Sendable for Uuid {}
