//! Keeping enough of the disk back to drain a store once the disk is full.

use std::io;
use std::sync::{Arc, Mutex};

use super::{Disk, DiskFile};
use crate::model::{Error, ErrorKind, Result, ensure, lock};

const MIN_RESERVE_BYTES: u64 = 2 << 20;
const MAX_RESERVE_BYTES: u64 = 32 << 20;
/// The free space is looked up once for this many bytes committed, or more where there is plenty.
const CHECK_EVERY_BYTES: u64 = 1 << 20;
const LONGEST_CHECK_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub(super) struct Space {
    disk: Arc<dyn Disk>,
    /// A file with nothing in it, whose blocks are given up when a write finds the disk full.
    reserve: Arc<dyn DiskFile>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    reserved: u64,
    /// What may be committed before the next look at the free space.
    allowance: u64,
}

impl Space {
    pub fn new(disk: Arc<dyn Disk>, reserve: Arc<dyn DiskFile>) -> Result<Arc<Self>> {
        let state = State { reserved: reserve.size()?, allowance: 0 };
        Ok(Arc::new(Self { disk, reserve, state: Mutex::new(state) }))
    }

    /// Refuses a commit that adds data unless the reserve is whole and the coming checkpoints fit beside it.
    pub fn admit(&self, size: u64, unsaved: u64, journal_capacity: u64) -> Result<()> {
        let mut state = lock(&self.state);
        if size < state.allowance {
            state.allowance -= size;
            return Ok(());
        }
        let reserve = (MIN_RESERVE_BYTES + journal_capacity).min(MAX_RESERVE_BYTES);
        let missing = reserve.saturating_sub(state.reserved);
        // Pages may end up half empty, so a checkpoint can take twice what it is given.
        let needed = missing + size + 2 * (unsaved + 2 * CHECK_EVERY_BYTES);
        let available = self.disk.available()?;
        state.allowance = 0;
        ensure!(
            available >= needed,
            Limit,
            "the disk is full: {available} bytes are free and {needed} are needed; receiving and purging still work"
        );
        if missing > 0 {
            self.reserve.allocate(reserve)?;
            state.reserved = reserve;
        }
        state.allowance = ((available - needed) / 1024).clamp(CHECK_EVERY_BYTES, LONGEST_CHECK_BYTES);
        Ok(())
    }

    pub fn available(&self) -> io::Result<u64> {
        self.disk.available()
    }

    /// The bytes that there are to fall back on.
    pub fn reserved(&self) -> u64 {
        lock(&self.state).reserved
    }

    /// Gives up the reserve if `error` says that the disk is full. Returns whether the write is worth another try.
    pub fn release_for(&self, error: &io::Error) -> bool {
        if Error::from(io::Error::from(error.kind())).kind() != ErrorKind::Limit {
            return false;
        }
        *lock(&self.state) = State::default();
        self.reserve.resize(0).is_ok()
    }
}
