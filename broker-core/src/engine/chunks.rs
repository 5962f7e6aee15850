//! Small rows, cut from larger pieces of memory. Allocating each one is much of what a short-lived lane costs.

use bytes::{Bytes, BytesMut};
use serde::Serialize;

use super::keys;

/// A row keeps its whole chunk in memory. Every row is in the journal too, which bounds what an overlay can keep.
const CHUNK_BYTES: usize = 8 << 10;
const SMALL_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Chunks(BytesMut);

impl Chunks {
    #[inline]
    fn room(&mut self) -> &mut [u8] {
        if self.0.len() < SMALL_BYTES {
            self.0 = BytesMut::zeroed(CHUNK_BYTES);
        }
        &mut self.0
    }

    #[inline]
    pub fn encode(&mut self, value: &impl Serialize) -> Bytes {
        match postcard::to_slice(value, self.room()).map(|row| row.len()) {
            Ok(length) => self.0.split_to(length).freeze(),
            Err(_) => keys::encode(value),
        }
    }

    #[inline]
    pub fn copy(&mut self, bytes: &[u8]) -> Bytes {
        let Some(room) = self.room().get_mut(..bytes.len()) else { return Bytes::copy_from_slice(bytes) };
        room.copy_from_slice(bytes);
        self.0.split_to(bytes.len()).freeze()
    }
}
