//! Owning a store: its lock, its host and its socket, shared by every handle in the process.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use arc_swap::ArcSwapOption;
use uuid::Uuid;

use super::server::Server;
use super::{Access, Connection, Pipe};
use crate::engine::Session;
use crate::host::Host;
use crate::model::{Result, error, lock};
use crate::platform::fork_generation;
use crate::store::{Disk, FolderLock};

/// The stores that this process owns. It takes no lock, which a fork could leave held.
static OWNED: ArcSwapOption<Vec<(u64, PathBuf, Weak<Owner>)>> = ArcSwapOption::const_empty();

pub(crate) struct Owner {
    pub host: Arc<Host>,
    /// Held while closing, so that a second closer returns no sooner than the first.
    shared: Mutex<Option<(Arc<Server>, FolderLock)>>,
}

impl Owner {
    pub(super) fn start(
        disk: Arc<dyn Disk>,
        folder: Option<(PathBuf, FolderLock)>,
        access: &Access,
    ) -> Result<Connection> {
        // A failed store is let go at once, so that whichever process needs it next can recover it.
        let (started, owner) = std::sync::mpsc::channel::<Weak<Self>>();
        let on_failure = move || drop(owner.recv().ok().and_then(|owner| owner.upgrade()).map(|owner| owner.close()));
        let host = Host::open(disk, folder.as_ref().map(|folder| folder.0.clone()), &access.settings, on_failure)?;
        let owner = Arc::new(Self { host, shared: Mutex::default() });
        let connection = owner.join(access).ok_or_else(|| error!(Storage, "the store failed as soon as it was opened"));
        if let (Some((path, folder_lock)), Ok(connection)) = (folder, &connection) {
            let server = Server::start(owner.host.clone(), path.clone()).inspect_err(|_| drop(connection.close()))?;
            *lock(&owner.shared) = Some((server, folder_lock));
            OWNED.rcu(|owned| {
                let live = owned.iter().flat_map(|owned| owned.iter()).filter(|entry| entry.2.strong_count() > 0);
                let own = (fork_generation(), path.clone(), Arc::downgrade(&owner));
                Some(Arc::new(live.cloned().chain([own]).collect()))
            });
        }
        let _ = started.send(Arc::downgrade(&owner));
        connection.inspect_err(|_| drop(owner.close()))
    }

    pub(super) fn join_running(path: &Path, access: &Access) -> Option<Connection> {
        let owned = OWNED.load_full()?;
        let mut here = owned.iter().filter(|entry| entry.0 == fork_generation() && entry.1 == path);
        here.find_map(|entry| entry.2.upgrade()?.join(access))
    }

    fn join(self: &Arc<Self>, access: &Access) -> Option<Connection> {
        let session = self.host.begin_session(Session {
            number: 0,
            id: Uuid::new_v4(),
            durability: access.durability,
            is_local: true,
            process: std::process::id(),
            token: None,
        })?;
        Some(Connection::Local(self.clone(), session))
    }

    pub(super) fn serve_client(&self, pipe: Box<dyn Pipe>, token: [u8; 32]) {
        let server = lock(&self.shared).as_ref().map(|shared| shared.0.clone());
        if let Some(server) = server {
            server.serve_client(&self.host, pipe, token);
        }
    }

    pub(super) fn close(&self) -> Result<()> {
        let mut shared = lock(&self.shared);
        let closed = self.host.close();
        if let Some((server, folder_lock)) = shared.take() {
            server.stop();
            drop(folder_lock);
        }
        closed
    }
}
