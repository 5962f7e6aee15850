use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Kind, Name, Result, Status, Timestamp, error, system};

/// Text that travels beside a body.
pub type Headers = BTreeMap<String, String>;

/// How a body that was sent as text is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    /// UTF-8.
    Utf8,
    /// UTF-16, little-endian, with or without a byte order mark.
    Utf16,
}

/// Bytes, which remember their encoding if they were given as text. Bodies, keys and table values all convert to this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Body {
    /// The content.
    pub bytes: Bytes,
    /// `None` for plain bytes.
    pub encoding: Option<Encoding>,
}

impl Body {
    /// Text in the form that Service Broker gives its own XML: UTF-16 after a byte order mark.
    pub(crate) fn utf16_with_mark(text: &str) -> Self {
        let units = std::iter::once(0xfeff).chain(text.encode_utf16());
        Self { bytes: units.flat_map(u16::to_le_bytes).collect(), encoding: Some(Encoding::Utf16) }
    }
}

macro_rules! body_from {
    ($($source:ty => $encoding:expr, $bytes:expr;)+) => {$(
        impl From<$source> for Body {
            fn from(source: $source) -> Self {
                Self { bytes: $bytes(source), encoding: $encoding }
            }
        }
    )+};
}

body_from! {
    Bytes => None, std::convert::identity;
    Vec<u8> => None, Bytes::from;
    &[u8] => None, Bytes::copy_from_slice;
    &Vec<u8> => None, Bytes::copy_from_slice;
    Uuid => None, |id: Uuid| Bytes::from(id.to_string());
    String => Some(Encoding::Utf8), Bytes::from;
    &String => Some(Encoding::Utf8), |text: &String| Bytes::copy_from_slice(text.as_bytes());
    &str => Some(Encoding::Utf8), |text: &str| Bytes::copy_from_slice(text.as_bytes());
}

impl<const N: usize> From<&[u8; N]> for Body {
    fn from(bytes: &[u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

/// Why a dialog failed. A positive code is an application's; a negative one is the broker's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DialogError {
    /// The code.
    pub code: i32,
    /// The cause, in words.
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    Application(Name),
    EndDialog,
    Error(Box<DialogError>),
    Timer,
    /// A post on its way to another store.
    Post(Box<FarPost>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FarPost {
    pub message_type: Name,
    pub key: Option<Bytes>,
    pub dedupe_id: Option<Bytes>,
}

impl Content {
    pub fn message_type(&self) -> &str {
        match self {
            Self::Application(name) => name,
            Self::Post(post) => &post.message_type,
            Self::EndDialog => system::END_DIALOG,
            Self::Error(_) => system::ERROR,
            Self::Timer => system::DIALOG_TIMER,
        }
    }

    pub fn is_application(&self) -> bool {
        matches!(self, Self::Application(_) | Self::Post(_))
    }

    /// Readies an application message to travel as a post.
    pub fn pack(&mut self, key: Option<Bytes>, dedupe_id: Option<Bytes>) {
        *self = Self::Post(Box::new(FarPost { message_type: self.message_type().into(), key, dedupe_id }));
    }

    /// Makes a post that has travelled an ordinary message, and returns what it carried.
    pub fn unpack(&mut self) -> Option<FarPost> {
        let Self::Post(post) = self.clone() else { return None };
        *self = Self::Application(post.message_type.clone());
        Some(*post)
    }
}

/// What is particular to one message, apart from its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub id: Uuid,
    pub content: Content,
    pub sequence: i64,
    /// Arrival counter of the whole store.
    pub order: u64,
    pub sent_at: Timestamp,
    pub enqueued_at: Timestamp,
    pub due: Option<Timestamp>,
    pub encoding: Option<Encoding>,
    pub headers: Headers,
    /// The trusted store that it came from.
    pub peer: Option<Arc<str>>,
}

/// What the messages of one dialog or key have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub dialog: Option<Uuid>,
    pub group: Uuid,
    pub service: Name,
    pub far_service: Option<Name>,
    pub contract: Option<Name>,
    pub priority: u8,
    pub key: Option<Bytes>,
}

/// A message, as its receiver sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub(crate) envelope: Arc<Envelope>,
    pub(crate) header: Header,
    pub(crate) body: Bytes,
    pub(crate) attempts: u32,
    pub(crate) status: Status,
}

impl Message {
    /// The same across redelivery and retry: the key for making an outside effect happen once.
    pub fn id(&self) -> Uuid {
        self.header.id
    }

    /// The receiver's handle of the dialog, or `None` for a post.
    pub fn dialog(&self) -> Option<Uuid> {
        self.envelope.dialog
    }

    /// The receiver's conversation group.
    pub fn group(&self) -> Uuid {
        self.envelope.group
    }

    /// Whether a program or the broker sent it.
    pub fn kind(&self) -> Kind {
        match self.header.content {
            Content::Application(_) | Content::Post(_) => Kind::Application,
            Content::EndDialog => Kind::EndDialog,
            Content::Error(_) => Kind::Error,
            Content::Timer => Kind::Timer,
        }
    }

    /// The name of its type.
    pub fn message_type(&self) -> &str {
        self.header.content.message_type()
    }

    /// The body as it was sent.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The encoding of a body that was sent as text.
    pub fn encoding(&self) -> Option<Encoding> {
        self.header.encoding
    }

    /// The body as text, in its recorded encoding or else UTF-8.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        let (encoding, bytes) = match self.header.encoding {
            Some(Encoding::Utf16) => (encoding_rs::UTF_16LE, self.body.strip_prefix(b"\xff\xfe").unwrap_or(&self.body)),
            _ => (encoding_rs::UTF_8, &*self.body),
        };
        encoding
            .decode_without_bom_handling_and_without_replacement(bytes)
            .ok_or_else(|| error!(Validation, "the body of message {} is not {} text", self.id(), encoding.name()))
    }

    /// The code and description of an Error message.
    pub fn error(&self) -> Option<&DialogError> {
        match &self.header.content {
            Content::Error(error) => Some(error),
            _ => None,
        }
    }

    /// Its place in its direction of the dialog, from 0. An Error has -1, a timer -2 and a post 0.
    pub fn sequence(&self) -> i64 {
        self.header.sequence
    }

    /// A number that grows with each arrival.
    pub fn queuing_order(&self) -> u64 {
        self.header.order
    }

    /// The service that it was sent to.
    pub fn service(&self) -> &str {
        &self.envelope.service
    }

    /// The service on the other side of the dialog.
    pub fn far_service(&self) -> Option<&str> {
        self.envelope.far_service.as_deref()
    }

    /// The other store that it came from, or `None` if it was sent in this one.
    pub fn peer(&self) -> Option<&str> {
        self.header.peer.as_deref()
    }

    /// The contract of the dialog.
    pub fn contract(&self) -> Option<&str> {
        self.envelope.contract.as_deref()
    }

    /// From 1 (lowest) to 10.
    pub fn priority(&self) -> u8 {
        self.envelope.priority
    }

    /// When its sender committed.
    pub fn sent_at(&self) -> Timestamp {
        self.header.sent_at
    }

    /// When it reached the queue.
    pub fn enqueued_at(&self) -> Timestamp {
        self.header.enqueued_at
    }

    /// The key of a post.
    pub fn key(&self) -> Option<&[u8]> {
        if let Content::Post(post) = &self.header.content { &post.key } else { &self.envelope.key }.as_deref()
    }

    /// Its headers.
    pub fn headers(&self) -> &Headers {
        &self.header.headers
    }

    /// 1 the first time that it is received, and one more after each strike.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Where it stood when it was read.
    pub fn status(&self) -> Status {
        self.status
    }
}

/// Encodes messages with no envelope for those that share the one before them, as most of a batch do.
pub(super) mod sharing_envelopes {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(messages: &[Message], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(messages.iter().enumerate().map(|(index, message)| {
            let Message { envelope, header, body, attempts, status } = message;
            let is_shared = messages[..index].last().is_some_and(|before| Arc::ptr_eq(&before.envelope, envelope));
            ((!is_shared).then_some(envelope), header, body, attempts, status)
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Message>, D::Error> {
        let mut latest = None;
        let message = |(own, header, body, attempts, status): (Option<Arc<Envelope>>, _, _, _, _)| {
            latest = own.or(latest.take());
            let envelope = latest.clone().ok_or_else(|| D::Error::missing_field("envelope"))?;
            Ok(Message { envelope, header, body, attempts, status })
        };
        Vec::deserialize(deserializer)?.into_iter().map(message).collect()
    }
}
