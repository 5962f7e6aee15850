//! The bytes of a message, a key or a value.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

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
    pub fn utf16_with_mark(text: &str) -> Self {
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
