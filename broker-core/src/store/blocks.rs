//! Appending to a file in whole, aligned blocks, which is what a write that goes past the system's cache takes.

use std::io;

use memmap2::MmapMut;

use crate::platform;

pub(super) const BLOCK_BYTES: usize = 4096;
const WRITE_BYTES: usize = 1 << 20;

/// Aligned memory that starts with the unfinished block of the last append.
pub(super) struct Blocks(MmapMut);

impl Blocks {
    pub fn new() -> io::Result<Self> {
        platform::contiguous_memory(2 * WRITE_BYTES).map(Self)
    }

    /// `offset` is 0, or where the last append ended. The rest of the last block becomes zeros.
    pub fn append<'a>(
        &mut self,
        offset: u64,
        pieces: impl Iterator<Item = &'a [u8]>,
        mut write: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut filled = (offset % BLOCK_BYTES as u64) as usize;
        let mut start = offset - filled as u64;
        for mut piece in pieces {
            while let Some(fitting) = piece.split_off(..WRITE_BYTES - filled) {
                self.0[filled..WRITE_BYTES].copy_from_slice(fitting);
                write(start, &self.0[..WRITE_BYTES])?;
                (start, filled) = (start + WRITE_BYTES as u64, 0);
            }
            self.0[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        }
        let padded = &mut self.0[..filled.next_multiple_of(BLOCK_BYTES)];
        padded[filled..].fill(0);
        if filled > 0 {
            write(start, padded)?;
        }
        if filled >= BLOCK_BYTES {
            padded.copy_within(filled - filled % BLOCK_BYTES..filled, 0);
        }
        Ok(())
    }
}
