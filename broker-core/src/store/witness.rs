//! A note of the last commit that was flushed, which tells a journal that has lost its end from one that a crash tore.
//!
//! It is never flushed itself. After a kill it is exact, and after power loss it may be old or gone, but never ahead.

use std::io;

use super::{Disk, Lsn, Scratch, folder, journal};

/// The commit's number, and a hash that ties it to one opening of the store.
const BYTES: usize = 2 * 8;

pub(super) struct Witness {
    memory: Scratch,
    nonce: u64,
}

impl Witness {
    pub fn new(disk: &dyn Disk, nonce: u64) -> io::Result<Self> {
        Ok(Self { memory: disk.scratch(folder::FLUSHED, BYTES)?, nonce })
    }

    pub fn note(&mut self, flushed: Lsn) {
        self.memory.copy_from_slice([flushed, journal::salt(self.nonce, flushed)].map(u64::to_le_bytes).as_flattened());
    }
}

/// What the opening with this nonce noted last, if that is there and intact.
pub(super) fn last_flushed(disk: &dyn Disk, nonce: u64) -> Option<Lsn> {
    let mut fields = [[0; 8]; 2];
    folder::required(disk, folder::FLUSHED, BYTES as u64).ok()?.read_at(0, fields.as_flattened_mut()).ok()?;
    let [flushed, hash] = fields.map(u64::from_le_bytes);
    (hash == journal::salt(nonce, flushed)).then_some(flushed)
}
