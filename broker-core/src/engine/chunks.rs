//! Small values, cut from larger pieces of memory. Allocating each one is much of what a short-lived lane costs.

use bytes::{Bytes, BytesMut};
use serde::Serialize;

use super::keys;

/// A value keeps its whole chunk in memory, as a message keeps its run. The engine lets go of them at each checkpoint.
const CHUNK_BYTES: usize = 8 << 10;
const SMALL_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Chunks {
    free: BytesMut,
    /// Where a run is put together. It stays here for the next one if it turns out small.
    pub draft: Vec<u8>,
}

impl Chunks {
    #[inline]
    fn room(&mut self) -> &mut [u8] {
        if self.free.len() < SMALL_BYTES {
            self.free = BytesMut::zeroed(CHUNK_BYTES);
        }
        &mut self.free
    }

    #[inline]
    pub fn encode(&mut self, value: &impl Serialize) -> Bytes {
        match postcard::to_slice(value, self.room()).map(|row| row.len()) {
            Ok(length) => self.free.split_to(length).freeze(),
            Err(_) => keys::encode(value),
        }
    }

    #[inline]
    pub fn copy(&mut self, bytes: &[u8]) -> Bytes {
        let Some(room) = self.room().get_mut(..bytes.len()) else { return Bytes::copy_from_slice(bytes) };
        room.copy_from_slice(bytes);
        self.free.split_to(bytes.len()).freeze()
    }
}
