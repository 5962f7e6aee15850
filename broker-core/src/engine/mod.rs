//! The broker's rules. The engine reads no clock, never waits and starts no thread: it is told the time, and says
//! when a request has to wait.

mod catalog;
mod change;
mod chunks;
mod commit;
mod fifo;
mod footprint;
mod held;
mod keys;
mod lane;
mod locks;
mod monitor;
mod network;
mod reader;
mod reading;
mod recent;
mod record;
mod salvage;
mod traffic;
mod transaction;
mod waiters;
mod window;
mod xml;

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use foldhash::HashMap;
use smallvec::SmallVec;
use uuid::Uuid;

pub(crate) use held::HELD_BYTES;
pub(crate) use keys::held as held_key;
pub(crate) use reading::check;
pub(crate) use salvage::{describe_gap, rebuild};

use crate::model::ids::IdSource;
use crate::model::request::{Action, Reply, Request};
use crate::model::{Durability, Error, Failure, Result, Timestamp, ensure, error};
use crate::store::{Checkpointed, Key, Lsn, Scratch, Store};
use catalog::{Catalog, Id};
use change::{Arrival, Change, Workspace};
use fifo::Counters;
use held::Held;
use keys::Space;
use lane::Tally;
use locks::Locks;
use monitor::Monitor;
use transaction::{Spares, Transaction};
use waiters::Waiters;
use window::Window;

/// One open handle on the store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Session {
    /// Unique while this engine runs.
    pub number: u64,
    /// Unique for ever, and chosen by the client.
    pub id: Uuid,
    pub durability: Durability,
    /// Whether it dies with the engine.
    pub is_local: bool,
    /// Its process, or 0 for a remote client.
    pub process: u32,
    /// For a remote client, the hash of its token.
    pub token: Option<[u8; 32]>,
}

/// A session's number, and its own number for the transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TxId(pub u64, pub u64);

/// Why a request has no answer yet. The request is repeated once its waker has been woken.
pub(crate) enum Stall {
    Failed(Error),
    Messages,
    /// Carries the error to give when the lock time-out passes.
    Lock(Error),
}

impl From<Error> for Stall {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) struct Answer {
    pub reply: Reply,
    /// The commit that has to be durable before anyone sees the reply.
    pub shows: Lsn,
}

/// A commit that is not durable yet.
struct Unsettled {
    lsn: Lsn,
    durability: Durability,
    /// Keeps its locks until then.
    tx: Option<TxId>,
    arrivals: SmallVec<Arrival, 1>,
}

pub(crate) struct Engine {
    pub store: Store,
    catalog: Arc<Catalog>,
    /// No later commit has changed the catalog.
    catalog_lsn: Lsn,
    ids: IdSource,
    counters: Counters,
    tallies: HashMap<Id, Tally>,
    space: Workspace,
    spares: Spares,
    in_flight: HashMap<Id, u64>,
    traffic: HashMap<Id, [traffic::Meter; 2]>,
    windows: HashMap<Id, Window>,
    monitors: BTreeMap<Id, Monitor>,
    transactions: HashMap<TxId, Box<Transaction>>,
    locks: Locks,
    waiters: Waiters,
    held: Held,
    network: network::Network,
    unsettled: VecDeque<Unsettled>,
    /// No deadline row comes before this key.
    first_deadline: Option<Key>,
    has_chores: bool,
    has_sweeps: bool,
    sweeps_started: u64,
}

impl Engine {
    pub fn open(store: Store, held: Scratch, seed: u64, now: Timestamp) -> Result<Self> {
        let rows = store.rows();
        let mut tallies = HashMap::default();
        for (key, row) in rows.first(&Space::Tally.key(), &[], usize::MAX)? {
            let service = key.last_chunk().ok_or_else(|| keys::damaged("a tally"))?;
            tallies.insert(Id::from_be_bytes(*service), keys::decode(&row)?);
        }
        let (held, was_held) = Held::new(held);
        let mut engine = Self {
            catalog: Arc::new(Catalog::load(rows)?),
            catalog_lsn: store.lsn(),
            ids: IdSource::new(seed),
            counters: keys::load(rows, &Space::Counters.key())?.unwrap_or_default(),
            tallies,
            space: Workspace::default(),
            spares: Spares::default(),
            in_flight: HashMap::default(),
            traffic: HashMap::default(),
            windows: HashMap::default(),
            monitors: BTreeMap::new(),
            transactions: HashMap::default(),
            locks: Locks::default(),
            waiters: Waiters::default(),
            held,
            // A version from before a takeover must not be mistaken for this engine's.
            network: network::Network { transport: None, version: seed >> 1 },
            unsettled: VecDeque::new(),
            first_deadline: rows.first(&Space::Deadline.key(), &[], 1)?.pop().map(|(key, _)| key),
            has_chores: !rows.first(&Space::Chore.key(), &[], 1)?.is_empty(),
            has_sweeps: false,
            sweeps_started: 0,
            store,
        };
        engine.change(now, false, |change| {
            was_held.into_iter().try_for_each(|taken| change.strike(taken, &death(), true))?;
            commit::expire_receipts(change, &Space::Receipt.key())
        })?;
        engine.watch_queues();
        Ok(engine)
    }

    /// Most steps do not need the time, which costs as much to read as they take.
    pub fn execute(
        &mut self,
        session: &Session,
        request: &mut Request,
        clock: &dyn Fn() -> Timestamp,
        waker: &Waker,
    ) -> Result<Answer, Stall> {
        let id = |tx: &u64| TxId(session.number, *tx);
        let permitted = self.permit(session, request);
        if let Action::Commit { tx, followers, .. } = &request.action
            && (permitted.is_err() || self.transactions.get(&id(tx)).is_some_and(|tx| tx.followers != *followers))
        {
            self.roll_back(id(tx), None, clock())?;
        }
        permitted?;
        let reply = match &mut request.action {
            Action::Step { tx, number, first, step, .. } => {
                let id = id(tx);
                let mut transaction = match self.take_open(id)? {
                    Some(transaction) => transaction,
                    None if *first => self.spares.begin(id, session),
                    None => return Err(unknown_transaction().into()),
                };
                (*first, transaction.last_step) = (false, *number);
                return self.step(transaction, &request.database, step, clock, waker);
            }
            Action::Look { tx, query } => {
                return Ok(self.look(tx.as_ref().map(id), &request.database, query, clock())?);
            }
            Action::Commit { tx, receipt, .. } => return Ok(self.commit(id(tx), session, *receipt, clock())?),
            Action::Rollback { tx, failure } => {
                let before = self.store.lsn();
                self.roll_back(id(tx), failure.as_ref(), clock())?;
                return Ok(Answer { reply: Reply::DONE, shows: self.commit_since(before) });
            }
            Action::Follow { tx, messages } => {
                if !self.transactions.get_mut(&id(tx)).is_some_and(|tx| tx.follow(std::mem::take(messages))) {
                    self.roll_back(id(tx), None, clock())?;
                }
                return Ok(Answer { reply: Reply::DONE, shows: 0 });
            }
            Action::Retract { tx, number } => {
                self.retract(id(tx), *number);
                return Ok(Answer { reply: Reply::DONE, shows: 0 });
            }
            Action::Receipt { session, slot, tx } => Reply::Flag(self.has_receipt(*session, *slot, *tx)?),
            Action::Purge { what, progress } => {
                let database = self.catalog.database(&request.database)?.id;
                Reply::Purged(
                    self.change(clock(), false, |change| change.purge(database, what, progress.clone()))?.into(),
                )
            }
            Action::Transmit(transmit) => return Ok(self.transmit(session, &request.database, transmit, clock())?),
            Action::AdvanceClock(_) | Action::Backup { .. } | Action::Check => {
                return Err(error!(Internal, "the engine was given a request that is the host's").into());
            }
        };
        Ok(Answer { reply, shows: self.store.lsn() })
    }

    /// Takes a transaction out of the table, where one that has committed stays until it is durable.
    fn take_open(&mut self, id: TxId) -> Result<Option<Box<Transaction>>> {
        let Slot::Occupied(slot) = self.transactions.entry(id) else { return Ok(None) };
        ensure!(!slot.get().is_committed, Closed, "the transaction has finished");
        Ok(Some(slot.remove()))
    }

    /// The latest commit, or 0 if there has been none after `before`.
    fn commit_since(&self, before: Lsn) -> Lsn {
        if self.store.lsn() > before { self.store.lsn() } else { 0 }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn next_due(&self) -> Option<Timestamp> {
        if self.has_chores {
            return Some(Timestamp::default());
        }
        let deadline = self.first_deadline.as_ref().map(|key| keys::split_deadline(key).map_or(Timestamp(0), |d| d.0));
        self.monitors.values().filter_map(Monitor::due).chain(deadline).min()
    }

    /// Does a bounded amount of the work that is due.
    pub fn tick(&mut self, now: Timestamp) -> Result<()> {
        if let Some(from) = self.first_deadline.take_if(|key| !keys::split_deadline(key).is_ok_and(|due| due.0 > now)) {
            let next = self.change(now, false, |change| change.meet_deadlines(&from));
            let left = next.clone().unwrap_or(Some(from));
            self.first_deadline = self.first_deadline.take().into_iter().chain(left).min();
            next?;
        }
        if std::mem::take(&mut self.has_chores) {
            self.has_sweeps = false;
            self.change(now, false, |change| change.do_chores()).inspect_err(|_| self.has_chores = true)?;
        }
        self.run_monitors(now)
    }

    /// Like [`Store::install`].
    pub fn install(&mut self, done: Checkpointed) -> Checkpointed {
        self.space.recent.free_lanes();
        self.store.install(done)
    }

    /// Whether DDL is still working its way through the dialogs.
    pub fn is_sweeping(&self) -> bool {
        self.has_sweeps
    }

    /// Grows with each commit that leaves it so.
    pub fn sweeps_started(&self) -> u64 {
        self.sweeps_started
    }

    /// The wakers of requests that are worth repeating.
    pub fn take_woken(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.waiters.woken)
    }

    fn begin_change(&mut self, now: Timestamp) -> Change<'_> {
        Change::new(
            &mut self.store,
            self.catalog.clone(),
            self.counters,
            &mut self.ids,
            &self.tallies,
            &mut self.space,
            now,
        )
    }

    /// Commits what `work` does, or nothing. Only a change that does not `grow` the store works on a full disk.
    fn change<T>(&mut self, now: Timestamp, grows: bool, work: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let (counters_before, lsn_before) = (self.counters, self.store.lsn());
        let mut change = self.begin_change(now);
        let outcome = work(&mut change).and_then(|value| {
            change.finish(counters_before);
            change.store.commit(grows).map(|()| value)
        });
        let Change { catalog, counters, effects, .. } = change;
        let value = outcome.inspect_err(|_| self.store.undo())?;

        self.counters = counters;
        effects.lanes.into_iter().for_each(|(id, lane)| self.space.recent.put(id, lane));
        for (service, tally) in effects.tallies {
            if tally == Tally::default() {
                self.tallies.remove(&service)
            } else {
                self.tallies.insert(service, tally)
            };
        }
        for (service, meter, count) in effects.traffic {
            if let Some(service) = catalog.get::<catalog::Service>(service) {
                self.traffic.entry(service.queue).or_default()[meter].add(count, now);
            }
        }
        for (service, rank, ready) in effects.ready {
            match (self.windows.get_mut(&service), ready) {
                (Some(window), Some(ready)) => window.insert(rank, ready),
                (Some(window), None) => window.remove(rank),
                (None, _) => {}
            }
        }
        if effects.earliest_deadline.is_some() {
            self.first_deadline = self.first_deadline.take().into_iter().chain(effects.earliest_deadline).min();
        }
        self.has_chores |= effects.has_chores;
        self.has_sweeps |= effects.has_sweeps;
        self.sweeps_started += u64::from(effects.has_sweeps);
        if !Arc::ptr_eq(&catalog, &self.catalog) {
            (self.catalog, self.catalog_lsn) = (catalog, self.store.lsn());
            self.watch_queues();
            self.waiters.wake_everyone();
            self.network.version += 1;
        } else if effects.has_outbound {
            self.network.version += 1;
            self.waiters.wake_all(waiters::Interest::Outbound);
        }
        for warning in effects.warnings {
            tracing::warn!("{warning}");
        }
        if self.store.lsn() > lsn_before {
            self.prompt_monitors();
            let (lsn, arrivals) = (self.store.lsn(), effects.arrivals);
            self.unsettled.push_back(Unsettled { lsn, durability: Durability::Full, tx: None, arrivals });
        }
        Ok(value)
    }
}

fn unknown_transaction() -> Error {
    error!(TransactionAborted, "the transaction has been rolled back")
}

fn death() -> Failure {
    Failure::default().reason("the process that held it died")
}
