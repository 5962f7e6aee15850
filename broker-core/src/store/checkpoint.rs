//! The slow work on redb, which runs beside commits: checkpoints, compaction and backups.

use std::sync::Arc;

use super::base::{Base, Mark, Snapshot};
use super::overlay::Overlay;
use super::space::Space;
use super::{Disk, Key, Layers, Lsn, Store, folder};
use crate::model::{ErrorKind, Result, ensure};

/// A data file of this size is not worth compacting, however empty.
const SMALL_FILE_BYTES: u64 = 24 << 20;
const EMPTY_FILE_BYTES: u64 = 2 << 20;
const NEARLY_FULL_BYTES: u64 = 256 << 20;
/// Half-empty pages in a file that has just doubled make it four times its rows, with nothing to gain.
const SPARSE_RATIO: u64 = 6;

/// A frozen overlay, and where it ends in the journal.
pub(crate) struct Checkpoint {
    pub(super) overlay: Arc<Overlay>,
    pub(super) lsn: Lsn,
    pub(super) next_epoch: u64,
    /// The most that its commits wrote at once, which those that run beside it are likely to as well.
    pub(super) largest_write: u64,
}

/// A snapshot for the store to read from.
pub(crate) struct Checkpointed {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) includes_frozen: bool,
}

pub(crate) struct Checkpointer {
    disk: Arc<dyn Disk>,
    space: Arc<Space>,
    base: Base,
}

pub(super) fn save(base: &mut Base, overlay: &Overlay, mark: Mark) -> Result<()> {
    base.commit(mark, |writer| {
        overlay.iter().try_for_each(|(key, entry)| writer.write(key.clone(), entry.value.clone()))
    })
}

/// Returns whether it got through before `keep_going` said no.
fn copy(rows: &Layers, to: &mut Base, mark: Mark, keep_going: impl Fn() -> Result<bool>) -> Result<bool> {
    to.commit(mark, |writer| {
        rows.scan_all(|key, value| writer.write(Key::new(key), Some(value)).and_then(|()| keep_going()))
    })
}

/// Makes a new store on `disk` that holds `rows` as of commit `lsn`, and an empty row that marks it as a backup. It
/// comes to be only with whatever `complete` adds to its folder. An error from `go_on` ends it.
pub(crate) fn back_up(
    rows: &Layers,
    lsn: Lsn,
    marker: &Key,
    disk: &dyn Disk,
    go_on: &dyn Fn() -> Result<()>,
    complete: impl FnOnce() -> Result<()>,
) -> Result<()> {
    ensure!(!folder::inspect(disk)?, AlreadyExists, "there is a store there already");
    let mut rows = rows.clone();
    rows.active.write(marker, Some(Default::default()), true, 0);
    folder::create(disk, |base, mark| {
        copy(&rows, base, Mark { lsn, ..mark }, || go_on().map(|()| true)).and_then(|_| complete())
    })
}

impl Checkpointer {
    pub(super) fn new(disk: Arc<dyn Disk>, space: Arc<Space>, base: Base) -> Self {
        Self { disk, space, base }
    }

    /// Whether the disk is so full that checkpoints have to reuse the pages that they free, which a snapshot prevents.
    pub fn is_short_of_room(&self, checkpoint: &Checkpoint) -> bool {
        self.disk.available().is_ok_and(|available| available < EMPTY_FILE_BYTES + 2 * checkpoint.overlay.bytes())
    }

    pub fn run(&mut self, checkpoint: &Checkpoint) -> Result<Checkpointed> {
        let mark = Mark { lsn: checkpoint.lsn, epoch: checkpoint.next_epoch, ..self.base.mark };
        let pieces = self.base.pieces.clone();
        pieces.beside(checkpoint.largest_write, || save(&mut self.base, &checkpoint.overlay, mark))?;
        Ok(Checkpointed { snapshot: self.base.snapshot()?, includes_frozen: true })
    }

    /// If most of the data file is free, copies its rows to a new one. Unlike redb's own compaction, this lets reads
    /// and commits go on, and gives way when `keep_going` says no.
    pub fn compact(&mut self, keep_going: impl Fn() -> bool) -> Result<Option<Checkpointed>> {
        let (live, available) =
            (self.base.mark.live_bytes, self.disk.available()?.saturating_add(self.space.reserved()));
        // On a disk that is nearly full even a small file matters, or draining it would never let sends in again.
        let slack = if available < NEARLY_FULL_BYTES { EMPTY_FILE_BYTES } else { SMALL_FILE_BYTES };
        let rows = Layers { active: Overlay::default(), frozen: None, base: self.base.snapshot()? };
        if rows.base.file_bytes()? <= slack + SPARSE_RATIO * live || available <= slack / 2 + 3 * live {
            return Ok(None);
        }
        let copied = match self.copy_to_new_file(&rows, keep_going) {
            // The data file is as it was, so only damage to that is a reason to stop the store.
            Err(error) if error.kind() != ErrorKind::CorruptStore => {
                tracing::warn!("could not compact the store, and will try again: {error}");
                None
            }
            copied => copied?,
        };
        let Some(compacted) = copied else {
            // If it stays, the next compaction or the next open sees to it.
            let _ = self.disk.remove(folder::COMPACTED_DATA);
            return Ok(None);
        };
        self.disk.rename(folder::COMPACTED_DATA, folder::DATA)?;
        self.disk.flush()?;
        let snapshot = compacted.snapshot()?;
        drop(rows);
        std::mem::replace(&mut self.base, compacted).retire();
        Ok(Some(Checkpointed { snapshot, includes_frozen: false }))
    }

    fn copy_to_new_file(&self, rows: &Layers, keep_going: impl Fn() -> bool) -> Result<Option<Base>> {
        let mut new = Base::new(folder::emptied(&*self.disk, folder::COMPACTED_DATA)?, Some(self.space.clone()))?;
        let is_whole = copy(rows, &mut new, self.base.mark, || Ok(keep_going()))?;
        self.disk.flush()?;
        Ok(is_whole.then_some(new))
    }

    /// Saves everything that `store` still holds in memory, marks its journal as empty, and [compacts](Self::compact).
    pub fn close(mut self, mut store: Store, keep_going: impl Fn() -> bool) -> Result<()> {
        if let Some(checkpoint) = store.take_checkpoint() {
            self.run(&checkpoint)?;
        }
        let mark = Mark { lsn: store.lsn, closed: true, ..self.base.mark };
        save(&mut self.base, &store.layers.active, mark)?;
        drop(store);
        self.compact(keep_going)?;
        self.base.close()
    }
}
