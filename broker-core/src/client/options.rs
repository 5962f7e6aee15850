use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::link::{Handle, Origin};
use super::{Async, Blocking, Broker, Call};
use crate::host::{Clock, Settings, unblock};
use crate::model::{Durability, Name, Result, Timestamp, View, ensure, system};
use crate::sharing::{Access, Dial, Place};
use crate::store::{self, Disk, RealDisk};

pub(super) const CHECKPOINT_BYTES: u64 = 16 << 20;
const OWNER_TIMEOUT: Duration = Duration::from_secs(10);

/// How to open a store.
///
/// ```
/// use broker_core::{Durability, Options};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path();
/// let broker = Options::new().database("sales").durability(Durability::Delayed).open(path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    database: Name,
    creates: bool,
    access: Access,
}

impl Default for Options {
    fn default() -> Self {
        let settings = Settings { clock: Clock::System, seed: None, checkpoint_bytes: CHECKPOINT_BYTES };
        let access =
            Access { settings, durability: Durability::Full, attach_only: false, owner_timeout: OWNER_TIMEOUT };
        Self { database: system::MAIN_DATABASE.into(), creates: true, access }
    }
}

impl Options {
    /// The database `main`, with full durability, creating whatever is missing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The database to use.
    #[must_use]
    pub fn database(self, name: impl Into<Name>) -> Self {
        Self { database: name.into(), ..self }
    }

    /// Whether a missing store or database is made, or is an error.
    #[must_use]
    pub fn create(self, creates: bool) -> Self {
        Self { creates, ..self }
    }

    /// When this handle's commits return.
    #[must_use]
    pub fn durability(mut self, durability: Durability) -> Self {
        self.access.durability = durability;
        self
    }

    /// Never own the store: use it only while another process has it open.
    #[must_use]
    pub fn attach_only(mut self, attach_only: bool) -> Self {
        self.access.attach_only = attach_only;
        self
    }

    /// How long another process that owns the store may stay silent before calls fail: 10 seconds by default.
    #[must_use]
    pub fn owner_timeout(mut self, timeout: Duration) -> Self {
        self.access.owner_timeout = timeout;
        self
    }

    /// How much journal there is between checkpoints: 16 MiB by default. Memory in use grows with it.
    #[must_use]
    pub fn checkpoint_bytes(mut self, bytes: u64) -> Self {
        self.access.settings.checkpoint_bytes = bytes.max(1);
        self
    }

    /// For tests: time starts at `now` and moves only by [`Broker::advance`], and handlers run only in
    /// [`Broker::run_until_idle`].
    #[must_use]
    pub fn manual_clock(mut self, now: Timestamp) -> Self {
        self.access.settings.clock = Clock::Manual(Arc::new(now.0.into()));
        self
    }

    /// For tests: with a manual clock, the same seed gives the same ids.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.access.settings.seed = Some(seed);
        self
    }

    /// Opens the store in this folder, as its owner or attached to the process that is.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Broker> {
        let path = path.as_ref();
        self.find(path)
            .and_then(|disk| self.connect(Place::Folder(Arc::new(disk)), None))
            .map_err(|error| error.about(format_args!("cannot open {path:?}")))
    }

    /// The same, without blocking.
    pub fn open_async(&self, path: impl AsRef<Path>) -> Call<Broker<Async>> {
        let (options, path) = (self.clone(), path.as_ref().to_owned());
        Call::new(unblock(move || options.open(path).map(Broker::into_mode)))
    }

    /// Opens a store on a disk of the caller's, which nothing else may be using.
    pub fn open_on(&self, disk: Arc<dyn Disk>) -> Result<Broker> {
        self.connect(Place::Custom(disk), None)
    }

    /// Uses a store on another machine. Programs call `connect` in `broker-net` instead.
    pub fn open_through(&self, dial: Arc<dyn Dial>) -> Result<Broker> {
        self.clone().create(false).connect(Place::Remote(dial), None)
    }

    pub(super) fn open_throwaway(self) -> Result<Broker> {
        let folder = tempfile::Builder::new().prefix("dialogbroker-").tempdir()?;
        let disk = RealDisk::create(&folder.path().join("store"))?;
        self.connect(Place::Folder(Arc::new(disk)), Some(folder))
    }

    fn find(&self, path: &Path) -> Result<RealDisk> {
        if self.creates && !self.access.attach_only {
            return RealDisk::create(path);
        }
        let disk = RealDisk::find(path)?;
        ensure!(store::inspect(&disk)?, NotFound, "there is no such store");
        Ok(disk)
    }

    fn connect(&self, place: Place, throwaway: Option<tempfile::TempDir>) -> Result<Broker> {
        let handle = Handle::connect(Origin { place, access: self.access.clone() }, throwaway)?;
        let broker = Broker::<Blocking>::new(handle, self.database.clone());
        if self.creates { broker.create_database(&*self.database) } else { broker.now().map(drop) }?;
        Ok(broker)
    }

    /// A store, whatever its databases are called, and their names.
    pub(super) fn open_whole(path: &Path) -> Result<(Broker, Vec<Name>)> {
        let options = Options::new().create(false);
        let origin = Origin { place: Place::Folder(Arc::new(options.find(path)?)), access: options.access };
        let broker = Broker::<Blocking>::new(Handle::connect(origin, None)?, Name::default());
        let names = broker.view(View::Databases).all()?.iter().map(|row| row.text("name").into()).collect();
        Ok((broker, names))
    }
}
