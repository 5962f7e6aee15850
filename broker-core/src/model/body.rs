//! The bytes of a message, a key or a value.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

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
