//! Appending to a file in whole, aligned blocks, which is what a write that goes past the system's cache takes.

use std::io;

use memmap2::MmapMut;

use crate::platform;

pub(super) const BLOCK_BYTES: usize = 4096;
const PIECE_BYTES: usize = 1 << 20;

/// Aligned memory that starts with the unfinished block of the last append.
pub(super) struct Blocks(MmapMut);

impl Blocks {
    pub fn new() -> io::Result<Self> {
        platform::contiguous_memory(2 * PIECE_BYTES).map(Self)
    }

    /// `offset` is 0, or where the last append ended. The rest of the last block becomes zeros.
    pub fn append(&mut self, offset: u64, bytes: &[u8], write: impl Fn(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let kept = (offset % BLOCK_BYTES as u64) as usize;
        for (start, piece) in (offset - kept as u64..).step_by(PIECE_BYTES).zip(bytes.chunks(PIECE_BYTES)) {
            let end = kept + piece.len();
            let padded = &mut self.0[..end.next_multiple_of(BLOCK_BYTES)];
            padded[kept..end].copy_from_slice(piece);
            padded[end..].fill(0);
            write(start, padded)?;
            if end >= BLOCK_BYTES {
                padded.copy_within(end - end % BLOCK_BYTES..end, 0);
            }
        }
        Ok(())
    }
}
