//! Many processes on one store. Whoever holds the folder's lock owns it, and the others attach through its socket.

mod channel;
mod crowd;
mod owner;
mod pipe;
mod server;
mod task;
mod watch;
mod wire;

use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::engine::Session;
use crate::host::{Fault, Patience, Settings};
use crate::model::request::{Reply, Request};
use crate::model::{Durability, ErrorKind, Result, ensure, error};
use crate::store::{Disk, RealDisk};
use channel::Channel;
use owner::Owner;
pub use pipe::{Dial, Pipe};

const RETRY_PAUSE: Duration = Duration::from_millis(2);
const REDIAL_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) enum Place {
    Folder(Arc<RealDisk>),
    /// Has no socket, so only one handle can use it.
    Custom(Arc<dyn Disk>),
    Remote(Arc<dyn Dial>),
}

/// How to reach a store.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub settings: Settings,
    pub durability: Durability,
    pub attach_only: bool,
    pub owner_timeout: Duration,
}

/// One session with the engine, wherever that runs.
pub(crate) enum Connection {
    Local(Arc<Owner>, Session),
    Attached(Arc<Channel>),
}

impl Connection {
    /// Owns the store or attaches to its owner, waiting through a change of hands. With `is_first`, a handle that may
    /// only attach does not wait for an owner to turn up.
    pub fn establish(place: &Place, access: &Access, is_first: bool) -> Result<Self> {
        let disk = match place {
            Place::Custom(disk) => return Owner::start(disk.clone(), None, access),
            Place::Remote(dial) => return Self::dial(&**dial, access, is_first),
            Place::Folder(disk) => disk,
        };
        let started = Instant::now();
        loop {
            if let Some(local) = Owner::join_running(&disk.0, access) {
                return Ok(local);
            }
            if let Some(channel) = Channel::connect(&disk.0, access)? {
                return Ok(Self::Attached(channel));
            }
            if (!access.attach_only || is_first)
                && let Some(lock) = disk.try_lock()?
            {
                ensure!(!access.attach_only, Unavailable, "no process has it open, and this one may only attach");
                return Owner::start(disk.clone(), Some((disk.0.clone(), lock)), access);
            }
            // An owner that is closing first lets transactions finish.
            let patience = access.owner_timeout.saturating_add(crate::host::CLOSING_GRACE);
            ensure!(started.elapsed() < patience, Unavailable, "no process has served it for {patience:?}");
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// A connection that has broken is made again for as long as the server might be restarting.
    fn dial(dial: &dyn Dial, access: &Access, is_first: bool) -> Result<Self> {
        let started = Instant::now();
        loop {
            let channel = dial.dial().and_then(|pipe| Channel::over(pipe, access));
            match channel.and_then(|channel| channel.ok_or_else(|| error!(Unavailable, "the server hung up"))) {
                Err(error)
                    if error.kind() == ErrorKind::Unavailable
                        && !is_first
                        && started.elapsed() < access.owner_timeout =>
                {
                    std::thread::sleep(REDIAL_PAUSE)
                }
                outcome => return outcome.map(Self::Attached),
            }
        }
    }

    /// Returns when the client has gone.
    pub fn serve_client(&self, folder: &std::path::Path, pipe: Box<dyn Pipe>, token: [u8; 32]) {
        match self {
            Self::Local(owner, _) => owner.serve_client(pipe, token),
            // If the owner has just gone, the client tries again.
            Self::Attached(_) => drop(server::relay(&*pipe, folder, token)),
        }
    }

    pub async fn call(&self, request: &mut Request) -> Result<Reply, Fault> {
        match self {
            Self::Local(owner, session) => owner.host.call(session, request).await,
            Self::Attached(channel) => Box::pin(channel.call(request)).await,
        }
    }

    /// Makes a request that never waits to be carried out, and whose answer nobody needs.
    pub fn tell(&self, mut request: Request) {
        match self {
            Self::Local(..) => drop(Patience::None.poll(std::pin::pin!(self.call(&mut request)))),
            Self::Attached(channel) => channel.tell(&request),
        }
    }

    /// The session whose receipts a lost commit is looked up under, and a slot for one commit.
    pub fn reserve_receipt(&self) -> Option<(Uuid, u32)> {
        if let Self::Attached(channel) = self { Some(channel.reserve_receipt()) } else { None }
    }

    /// Rolls back the session's open transactions. The last handle of an owning process closes the store too.
    pub fn close(&self) -> Result<()> {
        match self {
            Self::Local(owner, session) if owner.host.end_session(session, false) => owner.close(),
            Self::Local(..) => Ok(()),
            Self::Attached(channel) => {
                channel.close();
                Ok(())
            }
        }
    }
}
