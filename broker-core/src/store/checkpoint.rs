//! The slow work on redb, which runs beside commits: checkpoints, compaction and backups.

use std::sync::Arc;

use super::base::{Base, Mark, Snapshot};
use super::overlay::Overlay;
use super::space::Space;
use super::{Disk, Key, Layers, Lsn, Store, folder};
use crate::model::{Result, ensure};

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
fn copy(rows: &Layers, to: &mut Base, mark: Mark, keep_going: impl Fn() -> bool) -> Result<bool> {
    to.commit(mark, |writer| {
        rows.scan_all(|key, value| writer.write(Key::new(key), Some(value)).map(|()| keep_going()))
    })
}

/// Makes a new store on `disk` that holds `rows` as of commit `lsn`, and an empty row that marks it as a backup. It
/// comes to be only with whatever `complete` adds to its folder.
pub(crate) fn back_up(
    rows: &Layers,
    lsn: Lsn,
    marker: &Key,
    disk: &dyn Disk,
    complete: impl FnOnce() -> Result<()>,
) -> Result<()> {
    ensure!(!folder::inspect(disk)?, AlreadyExists, "there is a store there already");
    let mut rows = rows.clone();
    rows.active.write(marker, Some(Default::default()), true, 0);
    folder::create(disk, |base, mark| copy(&rows, base, Mark { lsn, ..mark }, || true).and_then(|_| complete()))
}

impl Checkpointer {
    pub(super) fn new(disk: Arc<dyn Disk>, space: Arc<Space>, base: Base) -> Self {
        Self { disk, space, base }
    }

    pub fn run(&mut self, checkpoint: &Checkpoint) -> Result<Checkpointed> {
        let mark = Mark { lsn: checkpoint.lsn, epoch: checkpoint.next_epoch, ..self.base.mark };
        save(&mut self.base, &checkpoint.overlay, mark)?;
        Ok(Checkpointed { snapshot: self.base.snapshot()?, includes_frozen: true })
    }

    /// If most of the data file is free, copies its rows to a new one. Unlike redb's own compaction, this lets reads
    /// and commits go on, and gives way when `keep_going` says that a checkpoint is waiting.
    pub fn compact(&mut self, keep_going: impl Fn() -> bool) -> Result<Option<Checkpointed>> {
        let (live, available) =
            (self.base.mark.live_bytes, self.disk.available()?.saturating_add(self.space.reserved()));
        // On a disk that is nearly full even a small file matters, or draining it would never let sends in again.
        let slack = if available < NEARLY_FULL_BYTES { EMPTY_FILE_BYTES } else { SMALL_FILE_BYTES };
        if self.base.file_bytes()? <= slack + SPARSE_RATIO * live || available <= slack / 2 + 3 * live {
            return Ok(None);
        }
        let rows = Layers { active: Overlay::default(), frozen: None, base: self.base.snapshot()? };
        let mut compacted = Base::new(folder::emptied(&*self.disk, folder::COMPACTED_DATA)?, Some(self.space.clone()))?;
        if !copy(&rows, &mut compacted, self.base.mark, keep_going)? {
            compacted.close()?;
            self.disk.remove(folder::COMPACTED_DATA)?;
            return Ok(None);
        }
        self.disk.flush()?;
        self.disk.rename(folder::COMPACTED_DATA, folder::DATA)?;
        self.disk.flush()?;
        let snapshot = compacted.snapshot()?;
        std::mem::replace(&mut self.base, compacted).retire();
        Ok(Some(Checkpointed { snapshot, includes_frozen: false }))
    }

    /// Saves everything that `store` still holds in memory, and marks its journal as empty.
    pub fn close(mut self, mut store: Store) -> Result<()> {
        if let Some(checkpoint) = store.take_checkpoint() {
            self.run(&checkpoint)?;
        }
        let mark = Mark { lsn: store.lsn, closed: true, ..self.base.mark };
        save(&mut self.base, &store.layers.active, mark)?;
        drop(store);
        self.compact(|| true)?;
        self.base.close()
    }
}
