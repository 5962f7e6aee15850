use std::fmt::Display;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use uuid::Uuid;

use super::link::Handle;
use super::{Async, Blocking, Call, Listing, Mode, Options, Transaction, activation};
use crate::host::unblock;
use crate::model::limits::LOCK_TIMEOUT;
use crate::model::request::{Action, Page, PurgeProgress, Query, Reply, Request, Step};
use crate::model::*;

/// One database of a store. It is cheap to clone and safe to share between threads.
///
/// The store is closed by [`close`](Self::close), or when the last clone, transaction and activation are gone.
#[derive(Clone)]
pub struct Broker<M: Mode = Blocking> {
    pub(super) handle: Arc<Handle>,
    pub(super) database: Name,
    mode: PhantomData<M>,
}

impl Broker {
    /// Opens the store in this folder with the default [`Options`], creating it if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(path)
    }

    /// A throwaway store with a manual clock, which is deleted when it is closed.
    pub fn for_testing() -> Result<Self> {
        Options::new().manual_clock(SystemTime::now().into()).durability(Durability::Delayed).open_throwaway()
    }

    /// Runs `work` in a transaction and commits it, or rolls it back on an error. If the transaction is aborted, by a
    /// deadlock or a takeover, `work` is run again.
    pub fn run<T, E: From<Error> + Display>(&self, mut work: impl FnMut(&Transaction) -> Result<T, E>) -> Result<T, E> {
        loop {
            let tx = self.transaction();
            let outcome = work(&tx);
            if tx.conclude(failure_of(&outcome))? {
                return outcome;
            }
        }
    }
}

impl Broker<Async> {
    /// Runs `work` in a transaction and commits it, or rolls it back on an error. If the transaction is aborted, by a
    /// deadlock or a takeover, `work` is run again. Dropping the future is no strike against any message.
    pub async fn run<T, E: From<Error> + Display>(
        &self,
        mut work: impl AsyncFnMut(Transaction<Async>) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            let tx = activation::CancelOnDrop(self.transaction());
            let outcome = work(tx.0.clone()).await;
            if tx.0.clone().conclude(failure_of(&outcome)).await? {
                return outcome;
            }
        }
    }
}

fn failure_of<T>(outcome: &Result<T, impl Display>) -> Option<Failure> {
    outcome.as_ref().err().map(|error| Failure::default().reason(error.to_string()))
}

impl<M: Mode> Broker<M> {
    pub(super) fn new(handle: Arc<Handle>, database: Name) -> Self {
        Self { handle, database, mode: PhantomData }
    }

    /// The same broker, in another mode.
    pub fn into_mode<N: Mode>(self) -> Broker<N> {
        Broker::new(self.handle, self.database)
    }

    /// Another database of the same store, which has to exist by the time that it is used.
    #[must_use]
    pub fn in_database(&self, database: impl Into<Name>) -> Self {
        Self::new(self.handle.clone(), database.into())
    }

    /// The name of its database.
    pub fn database(&self) -> &str {
        &self.database
    }

    /// The store's folder, unless it is on another machine.
    pub fn folder(&self) -> Option<std::path::PathBuf> {
        self.handle.link().folder().map(Into::into)
    }

    /// Serves a remote client on this thread until it goes, allowing what the token with this hash allows.
    pub fn serve_client(&self, pipe: Box<dyn crate::Pipe>, token: [u8; 32]) -> Result<()> {
        let (link, folder) = (
            self.handle.link(),
            self.folder().ok_or_else(|| error!(InvalidArgument, "only a store on this machine can be served"))?,
        );
        // Asking first finds the present owner.
        self.clone().into_mode::<Blocking>().view(View::Tokens).next_page()?;
        crate::host::block_on(link.connection(None))?.serve_client(&folder, pipe, token);
        Ok(())
    }

    /// Starts a transaction that waits up to 30 seconds for a lock. That costs nothing until it is used.
    pub fn transaction(&self) -> Transaction<M> {
        self.transaction_with(LOCK_TIMEOUT)
    }

    /// Starts a transaction with another lock time-out.
    pub fn transaction_with(&self, lock_timeout: Duration) -> Transaction<M> {
        Transaction::new(self.handle.link(), self.database.clone(), lock_timeout)
    }

    pub(super) fn ask<T: TryFrom<Reply, Error = Error>>(
        &self,
        action: Action,
    ) -> impl Future<Output = Result<T>> + use<T, M> {
        let (link, request) = (self.handle.link(), Request { database: self.database.clone(), action });
        async move { link.ask(request).await }
    }

    pub(super) fn look<T: TryFrom<Reply, Error = Error> + 'static>(&self, query: Query) -> M::Output<T> {
        M::run(self.ask(Action::Look { tx: None, query }))
    }

    fn list<T: Send + 'static>(&self, query: impl Fn(Bytes) -> Query + Send + Sync + 'static) -> Listing<T, M>
    where
        Page<T>: TryFrom<Reply, Error = Error>,
    {
        let broker = self.clone();
        Listing::new(move |from| Call::new(broker.ask(Action::Look { tx: None, query: query(from) })))
    }

    /// Runs one step in a transaction of its own.
    pub(super) fn commit_step(&self, step: impl Fn() -> Step + Send + 'static) -> M::Output<()> {
        let broker = self.clone().into_mode::<Async>();
        M::run(async move {
            loop {
                let tx = broker.transaction();
                let outcome = tx.step::<()>(step()).await;
                if tx.conclude(failure_of(&outcome)).await? {
                    return outcome;
                }
            }
        })
    }

    /// Reads a committed value of an application table. Takes no lock.
    pub fn get(&self, table: impl Into<Name>, key: impl Into<Body>) -> M::Output<Option<Bytes>> {
        self.look(Query::Get { table: table.into(), key: key.into().bytes })
    }

    /// Up to `limit` messages of a queue: those that are ready or in flight, then those that wait, then with
    /// `retained` those that it retains. Takes no lock, and removes nothing.
    pub fn peek(&self, queue: impl Into<Name>, limit: usize, retained: bool) -> M::Output<Vec<Message>> {
        self.look(Query::Peek { queue: queue.into(), limit, retained })
    }

    /// Counts a queue's messages, in a time that does not grow with them.
    pub fn stats(&self, queue: impl Into<Name>) -> M::Output<Stats> {
        self.look(Query::Stats(queue.into()))
    }

    /// The rows of a catalog view.
    pub fn view(&self, view: View) -> Listing<Row, M> {
        self.list(move |from| Query::View { view, from })
    }

    /// The messages of a queue that are in quarantine.
    pub fn quarantined(&self, queue: impl Into<Name>) -> Listing<FailedMessage, M> {
        let queue = queue.into();
        self.list(move |from| Query::Quarantined { queue: queue.clone(), from })
    }

    /// The messages that could never be received, oldest first.
    pub fn dead_letters(&self) -> Listing<FailedMessage, M> {
        self.list(|from| Query::DeadLetters { from })
    }

    /// Puts quarantined messages back in their places, and posts dead letters to the services that they were meant
    /// for. Does so for all of the ids or for none.
    pub fn retry(&self, ids: impl Into<Vec<Uuid>>) -> M::Output<()> {
        let ids = ids.into();
        self.commit_step(move || Step::Resolve { ids: ids.clone(), retry: true })
    }

    /// Destroys quarantined messages or dead letters. What waited behind them goes on.
    pub fn discard(&self, ids: impl Into<Vec<Uuid>>) -> M::Output<()> {
        let ids = ids.into();
        self.commit_step(move || Step::Resolve { ids: ids.clone(), retry: false })
    }

    /// Destroys messages in bounded steps, beside other work, and returns how many. Those that arrive meanwhile stay.
    pub fn purge(&self, what: Purge) -> M::Output<u64> {
        let broker = self.clone();
        M::run(async move {
            let mut progress = PurgeProgress::default();
            while !progress.finished {
                progress = broker.ask(Action::Purge { what: what.clone(), progress }).await?;
            }
            Ok(progress.removed)
        })
    }

    /// Reads the whole store while traffic goes on, and fails with [`CorruptStore`](ErrorKind::CorruptStore) at the
    /// first bad checksum or broken invariant.
    pub fn check(&self) -> M::Output<CheckReport> {
        M::run(self.ask(Action::Check))
    }

    /// Waits until any object of the store has changed since `version`, and returns the new version. With `None` it
    /// returns the present one. It may return when nothing has changed, after a takeover.
    pub fn catalog_change(&self, version: Option<u64>) -> M::Output<u64> {
        let tx = self.transaction().into_mode::<Async>();
        M::run(async move { tx.step(Step::AwaitChange { of_outbound: false, version, timeout: Duration::MAX }).await })
    }

    /// The broker's time.
    pub fn now(&self) -> M::Output<Timestamp> {
        self.look(Query::Now)
    }

    /// Moves a manual clock forward, and returns once everything that has fallen due is done.
    pub fn advance(&self, time: Duration) -> M::Output<()> {
        M::run(self.ask(Action::AdvanceClock(time)))
    }

    /// Stops this handle's transports and activations, giving their handlers 5 seconds to finish, and rolls back its transactions
    /// with no strikes. Calls in other threads, and all later ones, fail with [`Closed`](ErrorKind::Closed).
    pub fn close(&self) -> M::Output<()> {
        let (link, is_in_handler) = (self.handle.link(), activation::is_in_handler());
        M::run(unblock(move || {
            activation::stop_all(&link, !is_in_handler);
            let tasks = std::mem::take(&mut *lock(&link.before_close));
            tasks.into_iter().for_each(|task| task());
            link.close()
        }))
    }
}
