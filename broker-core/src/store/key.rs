use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

const FRONT_BYTES: usize = 31;

/// The key of a row. Its first byte picks one of [`Key::SPACES`] spaces, and no scan leaves its space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    /// Padded with zeros, so that most keys are told apart by comparing two integers. Finding rows is mostly that.
    front: [u8; FRONT_BYTES],
    front_length: u8,
    /// All of it, if that is more than the front. The box keeps the usual key small.
    #[allow(clippy::box_collection)]
    whole: Option<Box<Vec<u8>>>,
}

impl Key {
    pub const SPACES: usize = 16;

    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Self {
        Self { front: [0; _], front_length: 0, whole: None }.and(bytes)
    }

    #[must_use]
    #[inline(always)]
    pub fn and(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        let Some(room) = self.front[self.front_length.into()..].get_mut(..bytes.len()) else {
            return self.and_long(bytes);
        };
        room.copy_from_slice(bytes);
        self.front_length += bytes.len() as u8;
        self
    }

    #[cold]
    fn and_long(self, bytes: &[u8]) -> Self {
        let whole = [&self, bytes].concat();
        let front = *whole.first_chunk().expect("it did not fit in the front");
        Self { front, front_length: FRONT_BYTES as u8, whole: Some(Box::new(whole)) }
    }

    /// The least key that is greater than this one.
    #[must_use]
    pub fn successor(self) -> Self {
        self.and([0])
    }

    #[inline]
    fn number_at<const START: usize>(&self) -> u128 {
        self.front[START..].first_chunk().map_or(0, |bytes| u128::from_be_bytes(*bytes))
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.whole.as_deref().map_or_else(|| &self.front[..self.front_length.into()], Vec::as_slice)
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.number_at::<0>() ^ u128::from(self.front_length) << 120);
        state.write_u128(self.number_at::<{ FRONT_BYTES - 16 }>());
        self.whole.iter().for_each(|whole| state.write(whole));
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
        (self.number_at::<0>().cmp(&other.number_at::<0>()))
            .then_with(|| self.number_at::<{ FRONT_BYTES - 16 }>().cmp(&other.number_at::<{ FRONT_BYTES - 16 }>()))
            .then_with(|| (self.front_length, &self.whole).cmp(&(other.front_length, &other.whole)))
    }
}
