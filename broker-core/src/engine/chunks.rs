//! Small rows, cut from larger pieces of memory. Allocating each one is much of what a short-lived lane costs.

use bytes::{Bytes, BytesMut};
use serde::Serialize;

use super::keys;

/// A row keeps its whole chunk in memory. Only overlays keep these, and the journal bounds what they hold.
const CHUNK_BYTES: usize = 8 << 10;
const SMALL_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Chunks(BytesMut);

impl Chunks {
    #[inline]
    pub fn encode(&mut self, value: &impl Serialize) -> Bytes {
        if self.0.len() < SMALL_BYTES {
            self.0 = BytesMut::zeroed(CHUNK_BYTES);
        }
        match postcard::to_slice(value, &mut self.0).map(|row| row.len()) {
            Ok(length) => self.0.split_to(length).freeze(),
            Err(_) => keys::encode(value),
        }
    }
}
