//! The puts and deletes in a journal record: each is the length of its key and of its value, and then both.

use bytes::{Buf, Bytes};

const DELETE: u32 = u32::MAX;
/// From this size on a value is not copied until it is written, which is outside the engine's lock.
const SHARED_BYTES: usize = 2 << 10;

/// Takes the next put or delete off the front of a record's `writes`.
pub(super) fn decode<'a>(writes: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let (key_length, value_length) = (writes.try_get_u16_le().ok()?, writes.try_get_u32_le().ok()?);
    let key = writes.split_off(..usize::from(key_length))?;
    let value = if value_length == DELETE { None } else { Some(writes.split_off(..value_length as usize)?) };
    Some((key, value))
}

#[derive(Default)]
pub(super) struct Writes {
    copied: Vec<u8>,
    /// Each large value, after the length that `copied` had when it came.
    shared: Vec<(usize, Bytes)>,
    shared_bytes: usize,
}

impl Writes {
    pub fn len(&self) -> u64 {
        (self.copied.len() + self.shared_bytes) as u64
    }

    /// The memory that it keeps when it is emptied.
    pub fn capacity(&self) -> usize {
        self.copied.capacity()
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: Option<&Bytes>) {
        let lengths = key.len() as u64 | u64::from(value.map_or(DELETE, |value| value.len() as u32)) << 16;
        self.copied.extend_from_slice(&lengths.to_le_bytes()[..6]);
        self.copied.extend_from_slice(key);
        match value {
            Some(value) if value.len() >= SHARED_BYTES => {
                self.shared.push((self.copied.len(), value.clone()));
                self.shared_bytes += value.len();
            }
            Some(value) => self.copied.extend_from_slice(value),
            None => {}
        }
    }

    /// Goes back to a length that it once had.
    pub fn truncate(&mut self, length: u64) {
        while let Some((_, value)) = self.shared.pop_if(|last| (last.0 + self.shared_bytes) as u64 > length) {
            self.shared_bytes -= value.len();
        }
        self.copied.truncate(length as usize - self.shared_bytes);
    }

    /// Its bytes, in order.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let before_last = self
            .shared
            .iter()
            .scan(0, |from, (place, value)| Some([&self.copied[std::mem::replace(from, *place)..*place], value]));
        before_last.flatten().chain([&self.copied[self.shared.last().map_or(0, |last| last.0)..]])
    }
}
