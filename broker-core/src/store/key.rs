use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

const SHORT_BYTES: usize = 32;

/// The key of a row. Its first byte picks one of [`Key::SPACES`] spaces, and no scan leaves its space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    /// Padded with zeros, so that two of them compare as a few integers. Finding rows is mostly that.
    Short([u8; SHORT_BYTES], usize),
    Long(Vec<u8>),
}

impl Key {
    pub const SPACES: usize = 16;

    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        Self::Short([0; _], 0).and(bytes)
    }

    #[must_use]
    #[inline]
    pub fn and(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        match &mut self {
            Self::Short(padded, length) if *length + bytes.len() <= SHORT_BYTES => {
                padded[*length..][..bytes.len()].copy_from_slice(bytes);
                *length += bytes.len();
                self
            }
            _ => Self::Long([&self, bytes].concat()),
        }
    }

    /// The least key that is greater than this one.
    #[must_use]
    pub fn successor(self) -> Self {
        self.and([0])
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(padded, length) => &padded[..*length],
            Self::Long(bytes) => bytes,
        }
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    /// The order of the bytes.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let (Self::Short(left, left_length), Self::Short(right, right_length)) = (self, other) else {
            return (**self).cmp(other);
        };
        match left.as_chunks().0.iter().zip(right.as_chunks().0).find(|(left, right)| left != right) {
            Some((&left, &right)) => u64::from_be_bytes(left).cmp(&u64::from_be_bytes(right)),
            None => left_length.cmp(right_length),
        }
    }
}
