use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use smallvec::SmallVec;

/// The key of a row. Its first byte picks one of [`Key::SPACES`] spaces, and no scan leaves its space.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Key(SmallVec<[u8; 32]>);

impl Key {
    pub const SPACES: usize = 16;

    pub fn new(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    #[must_use]
    #[inline]
    pub fn and(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    /// The least key that is greater than this one.
    #[must_use]
    pub fn successor(self) -> Self {
        self.and([0])
    }
}

// The derived version copies byte by byte.
impl Clone for Key {
    fn clone(&self) -> Self {
        Self::new(self)
    }
}

impl Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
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
    /// The order of the bytes. Comparing eight at a time in line is faster on short keys than calling `memcmp`.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let (mut left, mut right) = (&**self, &**other);
        while let (Some((a, left_rest)), Some((b, right_rest))) = (left.split_first_chunk(), right.split_first_chunk())
        {
            if a != b {
                return u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b));
            }
            (left, right) = (left_rest, right_rest);
        }
        left.iter().cmp(right)
    }
}
