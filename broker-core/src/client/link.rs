//! A handle's tie to the engine, which outlasts takeovers, recoveries and forks.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use tempfile::TempDir;

use super::activation::Readers;
use crate::host::{Clock, Fault, unblock};
use crate::model::request::{Reply, Request};
use crate::model::{Error, Result, ensure, error, lock};
use crate::platform::{accustom_allocator, fork_generation};
use crate::sharing::{Access, Connection, Place};

/// More than this are no takeovers, and trying again would never end.
const MOST_RECONNECTIONS_A_SECOND: usize = 50;

#[derive(Clone)]
pub(super) struct Origin {
    pub place: Place,
    pub access: Access,
}

/// What the clones of a broker share.
pub(super) struct Handle(ArcSwap<Link>);

impl Handle {
    pub fn connect(origin: Origin, throwaway: Option<TempDir>) -> Result<Arc<Self>> {
        accustom_allocator();
        let connection = Connection::establish(&origin.place, &origin.access, true)?;
        let link = Link::new(origin, false);
        link.connection.store(Some(Arc::new(connection)));
        *lock(&link.throwaway) = throwaway;
        Ok(Arc::new(Self(ArcSwap::new(link))))
    }

    /// The link of this process. A forked child makes its own, and never touches its parent's.
    pub fn link(&self) -> Arc<Link> {
        let link = self.0.load_full();
        if !link.is_inherited() {
            return link;
        }
        self.0.compare_and_swap(&link, Link::new(link.origin.clone(), link.is_closed()));
        self.0.load_full()
    }
}

pub(super) struct Link {
    origin: Origin,
    generation: u64,
    connection: ArcSwapOption<Connection>,
    /// Held while connecting or closing. It has the times of the last second's reconnections.
    changing: Mutex<Vec<Instant>>,
    /// Lets one task at a time reconnect, so that a thousand waiting ones do not start a thread each.
    reconnecting: futures_util::lock::Mutex<()>,
    is_closed: AtomicBool,
    last_transaction: AtomicU64,
    pub activations: Mutex<Vec<Arc<Readers>>>,
    pub before_close: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    throwaway: Mutex<Option<TempDir>>,
    this: Weak<Self>,
}

pub(super) fn closed() -> Error {
    error!(Closed, "the broker is closed")
}

impl Link {
    fn new(origin: Origin, is_closed: bool) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            origin,
            generation: fork_generation(),
            connection: ArcSwapOption::empty(),
            changing: Mutex::default(),
            reconnecting: Default::default(),
            is_closed: is_closed.into(),
            last_transaction: 0.into(),
            activations: Mutex::default(),
            before_close: Mutex::default(),
            throwaway: Mutex::default(),
            this: this.clone(),
        })
    }

    pub fn is_inherited(&self) -> bool {
        self.generation != fork_generation()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    pub fn is_for_testing(&self) -> bool {
        matches!(self.origin.access.settings.clock, Clock::Manual(_))
    }

    pub fn folder(&self) -> Option<&std::path::Path> {
        if let Place::Folder(disk) = &self.origin.place { Some(&disk.0) } else { None }
    }

    pub fn next_transaction(&self) -> u64 {
        self.last_transaction.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The current connection, or a new one if that is the one that was `lost`.
    pub async fn connection(&self, lost: Option<&Arc<Connection>>) -> Result<Arc<Connection>> {
        let usable =
            || self.connection.load_full().filter(|current| !lost.is_some_and(|lost| Arc::ptr_eq(lost, current)));
        if let Some(current) = usable() {
            return Ok(current);
        }
        Box::pin(async {
            let _turn = self.reconnecting.lock().await;
            if let Some(current) = usable() {
                return Ok(current);
            }
            let (link, lost) =
                (self.this.upgrade().filter(|link| !link.is_closed()).ok_or_else(closed)?, lost.cloned());
            unblock(move || link.reconnect(lost)).await
        })
        .await
    }

    fn reconnect(&self, lost: Option<Arc<Connection>>) -> Result<Arc<Connection>> {
        let mut recent = lock(&self.changing);
        ensure!(!self.is_closed(), Closed, "the broker is closed");
        match self.connection.load_full() {
            Some(current) if !lost.is_some_and(|lost| Arc::ptr_eq(&lost, &current)) => return Ok(current),
            Some(current) => drop(current.close()),
            None => {}
        }
        self.connection.store(None);
        recent.retain(|at| at.elapsed() < Duration::from_secs(1));
        recent.push(Instant::now());
        ensure!(recent.len() <= MOST_RECONNECTIONS_A_SECOND, Unavailable, "the store's owner keeps hanging up");
        let connection = Connection::establish(&self.origin.place, &self.origin.access, false);
        let connection = Arc::new(connection.map_err(|error| error.about("cannot reach the store"))?);
        self.connection.store(Some(connection.clone()));
        Ok(connection)
    }

    /// Makes a request that belongs to no transaction, and so can be repeated after a takeover.
    pub async fn ask<T: TryFrom<Reply, Error = Error>>(&self, mut request: Request) -> Result<T> {
        let mut lost = None;
        loop {
            let connection = self.connection(lost.as_ref()).await?;
            match connection.call(&mut request).await {
                Ok(reply) => return reply.try_into(),
                Err(Fault::Error(error)) => return Err(error),
                Err(Fault::Lost | Fault::LostInDoubt) => lost = Some(connection),
            }
        }
    }

    pub fn close(&self) -> Result<()> {
        self.is_closed.store(true, Ordering::Release);
        let _changing = lock(&self.changing);
        let closed = self.connection.swap(None).map_or(Ok(()), |connection| connection.close());
        lock(&self.throwaway).take();
        closed
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Its threads do not exist here, its mutexes may be held, and its files are the parent's.
            std::mem::forget((self.connection.swap(None), std::mem::take(&mut self.activations)));
            std::mem::forget(std::mem::take(&mut self.throwaway));
        } else if let Err(error) = self.close() {
            tracing::warn!("the store was not closed cleanly, and will recover when it is next opened: {error}");
        }
    }
}
