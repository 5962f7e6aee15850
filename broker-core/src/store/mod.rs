//! An ordered byte map that commits through a journal and checkpoints into redb. It knows nothing of dialogs.

mod base;
mod blocks;
mod checkpoint;
mod disk;
mod folder;
mod journal;
mod key;
mod layers;
mod overlay;
mod pages;
mod pieces;
mod recovery;
mod salvage;
mod space;
mod witness;
mod writes;

use std::sync::Arc;

use bytes::Bytes;

pub(crate) use checkpoint::{Checkpoint, Checkpointed, Checkpointer, back_up};
pub use disk::{Disk, DiskFile, Scratch};
pub(crate) use disk::{FolderLock, RealDisk};
pub use folder::IDENTITY_FILE;
pub(crate) use folder::{HELD, SOCKET, inspect, move_store};
pub(crate) use journal::Unwritten;
pub(crate) use key::Key;
pub(crate) use layers::Layers;
pub(crate) use recovery::open;
pub(crate) use salvage::gather;

use crate::model::Result;
use journal::Journal;
use overlay::Entry;
use space::Space;
use witness::Witness;

/// The number of a commit. They run without gaps for the life of a store.
pub(crate) type Lsn = u64;

/// From this size on, a row costs a checkpoint in proportion to its bytes.
const LARGE_ROW_BYTES: u64 = 4 << 10;

/// The bytes that have yet to reach redb, while a checkpoint of large rows is in progress.
#[derive(Clone, Copy)]
pub(crate) struct Backlog {
    pub frozen: u64,
    pub active: u64,
    /// The size at which a checkpoint starts.
    pub usual: u64,
}

/// The one writer of a store. Writes show in its reads at once, and stand or fall together.
pub(crate) struct Store {
    layers: Layers,
    /// Each write since the last commit, with the entry that it replaced.
    batch: Vec<(Key, Option<Entry>)>,
    lsn: Lsn,
    journal: Journal,
    witness: Witness,
    space: Arc<Space>,
    /// The journal size at which a checkpoint starts. So does an overlay that takes this much memory.
    checkpoint_bytes: u64,
    /// A checkpoint that nobody has picked up yet.
    checkpoint: Option<Checkpoint>,
}

impl Store {
    pub fn rows(&self) -> &Layers {
        &self.layers
    }

    /// The bytes in its files, and those that are free on their disk.
    pub fn disk_usage(&self) -> Result<(u64, u64)> {
        Ok((self.journal.capacity() + self.layers.base.file_bytes()? + self.space.reserved(), self.space.available()?))
    }

    pub fn lsn(&self) -> Lsn {
        self.lsn
    }

    /// Writes a row that the caller knows to be absent. If it is deleted before a checkpoint, redb never hears of it.
    pub fn insert(&mut self, key: Key, value: Bytes) {
        self.write(key, Some(value), false);
    }

    pub fn put(&mut self, key: Key, value: Bytes) {
        self.write(key, Some(value), true);
    }

    pub fn delete(&mut self, key: Key) {
        self.write(key, None, true);
    }

    fn write(&mut self, key: Key, value: Option<Bytes>, may_exist: bool) {
        self.journal.add(self.lsn + 1, &key, value.as_ref());
        let replaced = self.layers.active.write(&key, value, may_exist, self.lsn + 1);
        self.batch.push((key, replaced));
    }

    /// Takes back every write since the last commit.
    pub fn undo(&mut self) {
        self.journal.undo();
        for (key, replaced) in self.batch.drain(..).rev() {
            self.layers.active.restore(&key, replaced);
        }
    }

    /// Queues the writes for the journal, or undoes them if there is no room. Only a commit that does not `grow` the
    /// store may use the reserve.
    pub fn commit(&mut self, grows: bool) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        if let Err(error) = self.make_room(grows) {
            self.undo();
            // A checkpoint frees a journal file for reuse.
            self.freeze();
            return Err(error);
        }
        // One large message is often received next, and then no checkpoint need write it. A full disk cannot wait.
        let may_wait = self.journal.added() > 2 * self.journal.used() && self.space.reserved() > 0;
        self.lsn += 1;
        self.journal.accept(self.lsn);
        self.batch.clear();
        self.batch.shrink_to(4096);
        if self.fullness() >= if may_wait { 4 } else { 1 } {
            self.freeze();
        }
        Ok(())
    }

    fn make_room(&mut self, grows: bool) -> Result<()> {
        if grows {
            self.space.admit(self.journal.added(), self.layers.unsaved_bytes(), self.journal.capacity())?;
        }
        self.journal.reserve().or_else(|error| {
            if self.space.release_for(&error) && !grows { self.journal.reserve() } else { Err(error) }
        })?;
        Ok(())
    }

    fn fullness(&self) -> u64 {
        // With no reserve left the journal may be unable to grow, so it has to make do with the files that it has.
        let room = self.journal.room() / 3;
        let is_confined = self.journal.used() > room && self.space.reserved() == 0;
        let limit = if is_confined { room.clamp(1, self.checkpoint_bytes) } else { self.checkpoint_bytes };
        self.journal.used().max(self.layers.active.bytes()) / limit
    }

    /// Whether commits will soon have to wait for the checkpoint in progress.
    pub fn is_pressed(&self) -> bool {
        self.layers.frozen.is_some() && self.fullness() >= 1
    }

    /// Whether commits should wait for the checkpoint in progress, to keep memory bounded.
    pub fn is_behind(&self) -> bool {
        self.layers.frozen.is_some() && self.fullness() >= 2
    }

    /// `None` with small rows, too. They cost less each the more a checkpoint has, so nothing holds them back early.
    pub fn backlog(&self) -> Option<Backlog> {
        let (frozen, usual) = (self.layers.frozen.as_ref()?, self.checkpoint_bytes);
        let is_bulky = frozen.bytes() >= (usual / 2).max(frozen.len() * LARGE_ROW_BYTES);
        is_bulky.then(|| Backlog { frozen: frozen.bytes(), active: self.layers.active.bytes(), usual })
    }

    /// Whether there are commits that no checkpoint covers or is about to.
    pub fn is_dirty(&self) -> bool {
        self.journal.used() > 0
    }

    /// Hands the active overlay and its journal file to a checkpoint, unless one is in progress.
    pub fn freeze(&mut self) {
        if self.layers.frozen.is_none() && self.is_dirty() {
            let overlay = Arc::new(std::mem::take(&mut self.layers.active));
            self.layers.frozen = Some(overlay.clone());
            let (lsn, largest_write) = (self.lsn, self.journal.largest_write());
            self.checkpoint = Some(Checkpoint { overlay, lsn, largest_write, next_epoch: self.journal.switch_file() });
        }
    }

    pub fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub fn take_checkpoint(&mut self) -> Option<Checkpoint> {
        self.checkpoint.take()
    }

    /// Reads from the new snapshot from now on. Returns the old one, so that it can be freed outside any lock.
    pub fn install(&mut self, mut done: Checkpointed) -> Checkpointed {
        std::mem::swap(&mut self.layers.base, &mut done.snapshot);
        if done.includes_frozen {
            // While large rows pour in, a file runs over each time that it is used.
            let overrun = self.backlog().map_or(0, |backlog| backlog.usual / 2);
            self.journal.trim_idle_file(self.checkpoint_bytes + overrun);
            self.layers.frozen = None;
            if self.fullness() >= 1 {
                self.freeze();
            }
        }
        done
    }

    /// The records that have yet to be written. Only one set may be on its way to the disk at a time.
    pub fn take_unwritten(&mut self, flush: bool) -> Unwritten {
        let overlay = &self.layers.active;
        // When nearly all has come and gone, writing the rest again costs less than a checkpoint or a longer file.
        if flush && self.journal.needed() >= (self.checkpoint_bytes / 256).max(16 * overlay.bytes()) {
            self.journal.summarize(overlay);
        }
        self.journal.take_unwritten(flush)
    }

    /// `flushed` is the last commit that is now on disk.
    pub fn finish_writing(&mut self, written: Unwritten, flushed: Lsn) {
        self.witness.note(flushed);
        self.journal.recycle(written);
    }
}
