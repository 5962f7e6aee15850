//! Making a backup, and a new store from a backup or from a damaged one.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use tempfile::TempDir;

use super::link::closed;
use super::options::CHECKPOINT_BYTES;
use super::{Broker, Mode, Options};
use crate::engine;
use crate::host::{Fault, unblock};
use crate::model::request::Action;
use crate::model::{BrokerOption, DatabaseSpec, Ddl, Definition, Name, Result, ensure, error};
use crate::sharing::Connection;
use crate::store::{self, Disk, FolderLock, RealDisk};

const WORKSPACE: &str = ".unfinished";

impl<M: Mode> Broker<M> {
    /// Copies the whole store, as of one moment, to a new store at `path`, while traffic goes on.
    pub fn backup(&self, path: impl AsRef<Path>) -> M::Output<()> {
        self.back_up_to(path.as_ref(), true)
    }

    fn back_up_to(&self, path: &Path, with_identity: bool) -> M::Output<()> {
        let (broker, to) =
            (self.clone(), std::path::absolute(path).map_err(|error| error!(InvalidArgument, "{error}")));
        M::run(async move { broker.ask(Action::Backup { to: to?, with_identity }).await })
    }

    /// The same to a disk of the caller's, with no identity. Only the process that owns the store can do this.
    pub fn backup_on(&self, disk: Arc<dyn Disk>) -> M::Output<()> {
        let link = self.handle.link();
        M::run(async move {
            let Connection::Local(owner, _) = &*link.connection(None).await? else {
                return Err(error!(InvalidArgument, "another process owns the store"));
            };
            owner
                .host
                .back_up_on(disk)
                .await
                .map_err(|fault| if let Fault::Error(error) = fault { error } else { closed() })
        })
    }

    /// Makes a new store at `path` from a backup, and applies `option` to each of its databases. The backup is only read.
    ///
    /// Traffic with other stores is held until an option is set, here or later.
    /// Use [`BrokerOption::Enable`] if nothing was lost, [`BrokerOption::ErrorConversations`] after going back in
    /// time, and [`BrokerOption::New`] for a copy.
    pub fn restore(backup: impl AsRef<Path>, path: impl AsRef<Path>, option: Option<BrokerOption>) -> M::Output<()> {
        let (backup, path) = (backup.as_ref().to_owned(), path.as_ref().to_owned());
        M::run(unblock(move || {
            restore(&backup, &path, option).map_err(|error| error.about(format_args!("cannot restore {backup:?}")))
        }))
    }

    /// Copies what is intact in the store at `damaged` to a new one at `path`, and returns what is not, in words.
    ///
    /// The damaged store must not be open, and is not changed. Like a backup, the new store holds its traffic with
    /// other stores until a [`BrokerOption`] is set.
    pub fn salvage(damaged: impl AsRef<Path>, path: impl AsRef<Path>) -> M::Output<Vec<String>> {
        let (damaged, path) = (damaged.as_ref().to_owned(), path.as_ref().to_owned());
        M::run(unblock(move || {
            salvage(&damaged, &path).map_err(|error| error.about(format_args!("cannot salvage {damaged:?}")))
        }))
    }
}

/// A store that is being copied to a new one.
struct Copying {
    source: RealDisk,
    target: RealDisk,
    /// Hidden inside the target.
    workspace: TempDir,
    _locks: [FolderLock; 2],
}

impl Copying {
    fn start(from: &Path, to: &Path) -> Result<Self> {
        let (source, target) = (RealDisk::find(from)?, RealDisk::create(to)?);
        let is_taken = || error!(AlreadyExists, "a store is in use or being made at {to:?}");
        let target_lock = target.try_lock()?.ok_or_else(is_taken)?;
        // An attempt that was killed has left a whole copy there.
        if target.0.join(WORKSPACE).exists() {
            std::fs::remove_dir_all(target.0.join(WORKSPACE))?;
        }
        ensure!(!store::inspect(&target)?, AlreadyExists, "there is a store at {to:?} already");
        let is_open = || error!(InvalidArgument, "it is open: stop the programs that use it");
        let source_lock = source.try_lock_shared()?.ok_or_else(is_open)?;
        let workspace = tempfile::Builder::new().prefix(WORKSPACE).rand_bytes(0).tempdir_in(&target.0)?;
        Ok(Self { _locks: [source_lock, target_lock], source, target, workspace })
    }

    fn folder(&self, name: &str) -> Result<RealDisk> {
        RealDisk::create(&self.workspace.path().join(name))
    }
}

fn restore(from: &Path, to: &Path, option: Option<BrokerOption>) -> Result<()> {
    let copying = Copying::start(from, to)?;
    // Opening a store writes to it, and runs its timers.
    let copy = copying.folder("backup")?;
    copy.copy_store(&copying.source)?;
    let (source, databases) = Options::open_whole(&copy.0)?;
    let staged = copying.folder("restored")?;
    // A copy must not be taken for the store that it was made from.
    source.back_up_to(&staged.0, option != Some(BrokerOption::New))?;
    drop(source);
    std::fs::remove_dir_all(&copy.0)?;
    let (restored, _) = Options::open_whole(&staged.0)?;
    let alter = |name: &Name| {
        Ddl::Alter(Definition::Database(DatabaseSpec { broker: option, ..DatabaseSpec::new(name.clone()) }))
    };
    restored.run(|tx| databases.iter().filter(|_| option.is_some()).try_for_each(|name| tx.define(alter(name))))?;
    restored.close()?;
    store::move_store(&staged, &copying.target)
}

fn salvage(from: &Path, to: &Path) -> Result<Vec<String>> {
    let copying = Copying::start(from, to)?;
    let mut losses = Vec::new();
    let (remains, gaps) = store::gather(&copying.source, &copying.folder("remains")?, &mut losses)?;
    losses.extend(gaps.iter().filter_map(engine::describe_gap));
    losses.dedup();
    let (mut rebuilt, mut checkpointer) = store::open(Arc::new(copying.folder("rebuilt")?), 0, CHECKPOINT_BYTES)?;
    engine::rebuild(&remains.rows, &mut rebuilt, &mut checkpointer, SystemTime::now().into(), &mut losses)?;
    let (target, go_on) = (&copying.target, || Ok(()));
    engine::check(rebuilt.rows(), &go_on)?;
    store::back_up(rebuilt.rows(), rebuilt.lsn(), &engine::held_key(), target, &go_on, || target.copy_identity(from))
        .map(|()| losses)
}
