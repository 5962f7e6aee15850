//! Backups and checks, which read the whole store on a thread of their own while commits go on.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, PoisonError, RwLock};

use super::{Fault, Host, block_on, unblock};
use crate::engine;
use crate::model::{CheckReport, ErrorKind, Result, ensure, error};
use crate::store::{self, Disk, Layers, Lsn};

#[derive(Default)]
pub(super) struct LongReads {
    /// Each has a share of it while it runs.
    running: RwLock<()>,
    recalls: AtomicU64,
}

impl LongReads {
    /// Ends those that are running, at their next row.
    pub fn recall(&self) {
        self.recalls.fetch_add(1, SeqCst);
    }

    pub fn wait_for_all(&self) {
        drop(self.running.write());
    }
}

impl Host {
    pub(super) async fn check(self: &Arc<Self>) -> Result<CheckReport, Fault> {
        self.read_at_length(|rows, _, go_on| engine::check(rows, go_on)).await
    }

    pub(super) async fn back_up(self: &Arc<Self>, to: PathBuf, with_identity: bool) -> Result<(), Fault> {
        let identity_from = self.folder.clone().filter(|_| with_identity);
        self.read_at_length(move |rows, lsn, go_on| {
            back_up(rows, lsn, &to, identity_from.as_deref(), go_on)
                .map_err(|error| error.about(format_args!("cannot copy the store to {to:?}")))
        })
        .await
    }

    pub async fn back_up_on(self: &Arc<Self>, disk: Arc<dyn Disk>) -> Result<(), Fault> {
        self.read_at_length(move |rows, lsn, go_on| {
            store::back_up(rows, lsn, &engine::held_key(), &*disk, go_on, || Ok(()))
        })
        .await
    }

    /// Gives `read` the rows as they are now, and a function to ask at each of them whether it may go on.
    async fn read_at_length<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Layers, Lsn, &dyn Fn() -> Result<()>) -> Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let host = self.clone();
        let attempt = move || {
            let LongReads { running, recalls } = &host.long_reads;
            let (_share, earlier) = (running.read().unwrap_or_else(PoisonError::into_inner), recalls.load(SeqCst));
            let (rows, lsn) = block_on(host.durable_state(Layers::clone))?;
            let go_on = || {
                let cause = "no space can be reused while it is being read, and receiving needs that";
                ensure!(recalls.load(SeqCst) == earlier, Limit, "the store's disk is full: {cause}");
                Ok(())
            };
            read(&rows, lsn, &go_on).map_err(|error| {
                let may_be_cut_short = matches!(error.kind(), ErrorKind::Limit | ErrorKind::Storage);
                if may_be_cut_short && host.lock().running().is_none() { Fault::Lost } else { error.into() }
            })
        };
        unblock(|| Ok(attempt())).await?
    }
}

fn back_up(
    rows: &Layers,
    lsn: Lsn,
    path: &Path,
    identity_from: Option<&Path>,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let disk = store::RealDisk::create(path)?;
    let _lock = disk.try_lock()?.ok_or_else(|| error!(AlreadyExists, "there is a store in use there"))?;
    let copy_identity = || identity_from.map_or(Ok(()), |from| disk.copy_identity(from));
    store::back_up(rows, lsn, &engine::held_key(), &disk, go_on, copy_identity)
}
