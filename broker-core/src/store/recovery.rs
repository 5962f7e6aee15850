//! Opening a store: replay the journal, checkpoint it, and only then serve.

use std::cmp::Reverse;
use std::sync::Arc;

use bytes::Bytes;

use super::base::{Base, Mark};
use super::checkpoint::{self, Checkpointer};
use super::journal::{self, Journal};
use super::overlay::Overlay;
use super::space::Space;
use super::witness::{self, Witness};
use super::{Disk, DiskFile, Key, Layers, Lsn, Store, folder, writes};
use crate::model::{Result, error};

/// Opens the store on `disk`, creating it if the folder is free. The caller must be its only user.
pub(crate) fn open(disk: Arc<dyn Disk>, nonce: u64, checkpoint_bytes: u64) -> Result<(Store, Checkpointer)> {
    if !folder::inspect(&*disk)? {
        folder::create(&*disk, |base, mark| base.commit(mark, |_| Ok(())))?;
    }
    let [even, odd] = folder::JOURNALS.map(|name| folder::required(&*disk, name, journal::FIRST_BYTES));
    let files = [even?, odd?];
    let data = folder::required(&*disk, folder::DATA, 1)?;
    if disk.names()?.iter().any(|name| name == folder::COMPACTED_DATA) {
        disk.remove(folder::COMPACTED_DATA)?;
    }
    // A killed owner may have renamed a file without flushing the folder, and we are about to build on that file.
    disk.flush()?;
    let space = Space::new(disk.clone(), disk.open(folder::RESERVE)?)?;
    let mut base = Base::new(data, Some(space.clone()))?;
    base.read_mark()?;

    let refuse = |lost, _| Err(error!(CorruptStore, "the store is damaged: its journal has lost commit {lost}"));
    let (overlay, lsn) =
        if base.mark.closed { (Overlay::default(), base.mark.lsn) } else { replay(&*disk, &files, base.mark, refuse)? };
    let mark = Mark { lsn, epoch: base.mark.epoch + 2, nonce, closed: false, ..base.mark };
    checkpoint::save(&mut base, &overlay, mark)?;

    let store = Store {
        layers: Layers { active: Overlay::default(), frozen: None, base: base.snapshot()? },
        batch: Vec::new(),
        lsn,
        journal: Journal::new(&*disk, files, nonce, mark.epoch)?,
        witness: Witness::new(&*disk, nonce)?,
        space: space.clone(),
        checkpoint_bytes,
        checkpoint: None,
    };
    // One that is only ever drained needs a reserve too. If there is no room for that, it opens without.
    let _ = space.admit(0, 0, store.journal.capacity());
    Ok((store, Checkpointer::new(disk, space, base)))
}

/// The commits that follow `mark` without a gap. A gap is a torn last flush, unless something vouches for it.
pub(super) fn replay(
    disk: &dyn Disk,
    files: &[Arc<dyn DiskFile>; 2],
    mark: Mark,
    mut on_loss: impl FnMut(Lsn, Lsn) -> Result<()>,
) -> Result<(Overlay, Lsn)> {
    let mut overlay = Overlay::default();
    let mut lsn = mark.lsn;
    for epoch in [mark.epoch, mark.epoch + 1] {
        let file = &files[journal::turn(epoch)];
        let mut contents = vec![0; file.size()? as usize];
        file.read_at(0, &mut contents)?;
        let mut records = Vec::from_iter(journal::records(&contents, journal::salt(mark.nonce, epoch)));
        // The latest summary comes first, and what it covers is passed over.
        records.sort_unstable_by_key(|record| (record.first, Reverse(record.last)));
        for record in records {
            if record.first > lsn + 1 && record.flushed > lsn {
                on_loss(lsn + 1, record.first - 1)?;
                lsn = record.first - 1;
            }
            if record.first != lsn + 1 {
                continue;
            }
            let mut writes = record.writes;
            while !writes.is_empty() {
                let (key, value) = writes::decode(&mut writes)
                    .ok_or_else(|| error!(CorruptStore, "the store is damaged: commit {} is malformed", lsn + 1))?;
                overlay.write(&Key::new(key), value.map(Bytes::copy_from_slice), true, 0);
            }
            lsn = record.last;
        }
    }
    if let Some(flushed) = witness::last_flushed(disk, mark.nonce).filter(|&flushed| flushed > lsn) {
        on_loss(lsn + 1, flushed)?;
    }
    if lsn > mark.lsn {
        tracing::info!("recovered {} commits from the journal", lsn - mark.lsn);
    }
    Ok((overlay, lsn))
}
