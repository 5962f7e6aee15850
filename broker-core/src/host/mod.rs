//! Running the engine: one mutex around it, group commit, time-outs and background work. It holds no broker rule.

mod background;
mod flushing;
mod maintenance;
mod pace;
mod patience;
mod requests;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use uuid::Uuid;

pub use patience::unblock;
pub(crate) use patience::{Patience, block_on, block_until, spawn};
pub(crate) use requests::Fault;

use crate::engine::{Engine, HELD_BYTES, Session};
use crate::model::{Error, ErrorKind, Result, Timestamp, contain_panic, error, lock};
use crate::store::{self, Checkpointer, Disk, Lsn};

/// How long a closing owner lets the transactions of other processes go on.
pub(crate) const CLOSING_GRACE: Duration = Duration::from_secs(5);
/// A last compaction is given up after this long, since other processes may be waiting to take over.
const CLOSING_COMPACTION: Duration = Duration::from_secs(2);
const LOCK_TRIES: usize = 200;

#[derive(Clone, Debug)]
pub(crate) enum Clock {
    System,
    Manual(Arc<AtomicI64>),
}

impl Clock {
    fn now(&self) -> Timestamp {
        match self {
            Self::System => SystemTime::now().into(),
            Self::Manual(now) => Timestamp(now.load(Ordering::Relaxed)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub clock: Clock,
    pub seed: Option<u64>,
    pub checkpoint_bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    /// Open transactions may finish, and no new one starts.
    Closing,
    Closed,
    /// Nothing more is written. The store recovers when it is next opened.
    Failed,
}

struct State {
    phase: Phase,
    /// `None` once it has been shut down.
    engine: Option<Engine>,
    sessions: BTreeMap<u64, Session>,
    last_session: u64,
    journal: flushing::Progress,
    schedule: background::Schedule,
    pace: pace::Pace,
    /// Commits that wait for a checkpoint or a sweep.
    stalled: Vec<Waker>,
    woken: Vec<Waker>,
}

impl State {
    fn running(&mut self) -> Option<&mut Engine> {
        self.engine.as_mut().filter(|_| matches!(self.phase, Phase::Serving | Phase::Closing))
    }
}

pub(crate) struct Host {
    state: Mutex<State>,
    clock: Clock,
    folder: Option<PathBuf>,
    /// Copies of the journal's progress, to look at without the mutex.
    written: AtomicU64,
    flushed: AtomicU64,
    /// About the latest commit that a caller has found durable.
    noticed: AtomicU64,
    /// Those whose commits are durable, and whom the first of them is to wake.
    relayed: Mutex<Vec<Waker>>,
    flusher: Condvar,
    checkpointer: Condvar,
    ticker: Condvar,
    /// Told of every change while the host is closing.
    closer: Condvar,
    threads: Mutex<Vec<JoinHandle<()>>>,
    long_reads: maintenance::LongReads,
    /// Left here by its thread on the way out.
    redb: Mutex<Option<Checkpointer>>,
}

/// The host's mutex. Letting go of it wakes whoever has been given something to do.
struct Locked<'a> {
    host: &'a Host,
    guard: Option<MutexGuard<'a, State>>,
    /// Whether this thread is about to see to the journal itself.
    will_flush: bool,
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard.as_ref().expect("it is held until it is dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("it is held until it is dropped")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let (host, will_flush, state) = (self.host, self.will_flush, &mut **self);
        let mut woken = std::mem::take(&mut state.woken);
        let mut signals = [(state.phase != Phase::Serving, &host.closer); 4];
        if let Some(engine) = &mut state.engine {
            woken.append(&mut engine.take_woken());
            signals[1] = (!will_flush && state.journal.needs_flusher(engine.store.lsn()), &host.flusher);
            signals[2] = (engine.store.has_checkpoint(), &host.checkpointer);
            signals[3] = (state.schedule.needs_ticker(engine, &state.journal), &host.ticker);
        }
        self.guard = None;
        signals.into_iter().filter(|signal| signal.0).for_each(|signal| signal.1.notify_all());
        woken.into_iter().for_each(Waker::wake);
    }
}

impl Host {
    /// The caller must be the disk's only user. `on_failure` runs, on a thread of the host's, if the store fails.
    pub fn open(
        disk: Arc<dyn Disk>,
        folder: Option<PathBuf>,
        settings: &Settings,
        on_failure: impl FnOnce() + Send + 'static,
    ) -> Result<Arc<Self>> {
        let fresh = || Uuid::new_v4().as_u64_pair().1;
        let (store, redb) = store::open(disk.clone(), fresh(), settings.checkpoint_bytes)?;
        let lsn = store.lsn();
        let held = disk.scratch(store::HELD, HELD_BYTES)?;
        // Mixing in the commit number keeps a seeded store from repeating its ids when it is opened again.
        let seed = settings.seed.map_or_else(fresh, |seed| seed ^ lsn.rotate_left(32));
        let engine = Engine::open(store, held, seed, settings.clock.now())?;
        let host = Arc::new(Self {
            state: Mutex::new(State {
                phase: Phase::Serving,
                engine: Some(engine),
                sessions: BTreeMap::new(),
                last_session: 0,
                journal: flushing::Progress::at(lsn),
                schedule: background::Schedule::default(),
                pace: pace::Pace::default(),
                stalled: Vec::new(),
                woken: Vec::new(),
            }),
            clock: settings.clock.clone(),
            folder,
            written: lsn.into(),
            flushed: lsn.into(),
            noticed: lsn.into(),
            relayed: Mutex::default(),
            flusher: Condvar::new(),
            checkpointer: Condvar::new(),
            ticker: Condvar::new(),
            closer: Condvar::new(),
            threads: Mutex::default(),
            long_reads: Default::default(),
            redb: Mutex::default(),
        });
        host.start_threads(redb, on_failure).inspect_err(|error| host.fail(&mut host.lock(), error))?;
        Ok(host)
    }

    fn start_threads(self: &Arc<Self>, redb: Checkpointer, on_failure: impl FnOnce() + Send + 'static) -> Result<()> {
        let [flusher, checkpointer, ticker] = [(); 3].map(|()| self.clone());
        let mut threads = lock(&self.threads);
        threads.push(spawn("flush", move || flusher.run_flusher())?);
        threads.push(spawn("redb", move || checkpointer.run_checkpointer(redb))?);
        spawn("tick", move || {
            if ticker.run_ticker() == Phase::Failed {
                on_failure();
            }
        })?;
        Ok(())
    }

    fn lock(&self) -> Locked<'_> {
        self.lock_soon().unwrap_or_else(|| Locked { host: self, guard: Some(lock(&self.state)), will_flush: false })
    }

    /// Spins for a moment. The mutex is mostly held for less time than it takes to sleep and be woken.
    #[inline]
    fn lock_soon(&self) -> Option<Locked<'_>> {
        let guard = (0..LOCK_TRIES).find_map(|_| match self.state.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => {
                (0..4).for_each(|_| std::hint::spin_loop());
                None
            }
        });
        guard.map(|guard| Locked { host: self, guard: Some(guard), will_flush: false })
    }

    /// Sleeps on a signal for as long as `is_idle` holds.
    fn sleep_while(&self, signal: &Condvar, is_idle: impl FnMut(&mut State) -> bool) -> Locked<'_> {
        let guard = signal.wait_while(lock(&self.state), is_idle).unwrap_or_else(PoisonError::into_inner);
        Locked { host: self, guard: Some(guard), will_flush: false }
    }

    /// Runs engine code. A panic or a failed disk there may have left it in any state, so the host stops.
    fn run<T>(&self, state: &mut State, work: impl FnOnce(&mut Engine) -> Result<T>) -> Option<Result<T>> {
        let engine = state.running()?;
        let outcome = contain_panic(ErrorKind::Internal, "the broker failed", || work(engine));
        if let Err(error) = &outcome
            && matches!(error.kind(), ErrorKind::Internal | ErrorKind::Storage)
        {
            self.fail(state, error);
        }
        Some(outcome)
    }

    fn fail(&self, state: &mut State, error: &Error) {
        if state.phase != Phase::Failed {
            tracing::error!("the store has stopped, and will recover as after a crash: {error}");
            self.stop(state, Phase::Failed);
        }
    }

    fn stop(&self, state: &mut State, phase: Phase) {
        state.phase = phase;
        self.long_reads.recall();
        state.engine.iter_mut().for_each(Engine::shut_down);
        state.woken.append(&mut state.stalled);
        state.woken.extend(state.journal.take_waiters());
        [&self.flusher, &self.checkpointer, &self.ticker].into_iter().for_each(Condvar::notify_all);
    }

    /// Numbers the session. Returns `None` if the host no longer serves.
    pub fn begin_session(&self, session: Session) -> Option<Session> {
        let mut state = self.lock();
        state.last_session += 1;
        let session = Session { number: state.last_session, ..session };
        (state.phase == Phase::Serving).then(|| state.sessions.insert(session.number, session)).map(|_| session)
    }

    /// Returns whether the host is now to be closed, because it has failed or no handle in this process is left.
    pub fn end_session(&self, session: &Session, died: bool) -> bool {
        let mut state = self.lock();
        self.end_session_locked(&mut state, session, died);
        if state.phase == Phase::Serving && !state.sessions.values().any(|session| session.is_local) {
            state.phase = Phase::Closing;
        }
        state.phase != Phase::Serving
    }

    fn end_session_locked(&self, state: &mut State, session: &Session, died: bool) {
        if state.sessions.remove(&session.number).is_some()
            && let Some(Err(error)) = self.run(state, |engine| engine.end_session(session, died, self.clock.now()))
        {
            tracing::warn!("could not record the end of a session: {error}");
        }
    }

    /// Lets open transactions finish, then checkpoints and lets go of every file.
    pub fn close(&self) -> Result<()> {
        let is_busy = |state: &mut State| state.running().is_some_and(|engine| engine.has_work_in_progress());
        drop(self.closer.wait_timeout_while(lock(&self.state), CLOSING_GRACE, is_busy));
        let mut state = self.sleep_while(&self.closer, |state| state.journal.is_writing);
        // Commits that arrive during this flush are in the final checkpoint, and their senders learn so from receipts.
        if state.running().is_some() {
            state.journal.want_flush(Lsn::MAX);
            state = self.write_journal(state);
        }
        if state.phase != Phase::Failed {
            self.stop(&mut state, Phase::Closed);
        }
        drop(state);
        // The next owner may be asked for the same backup.
        self.long_reads.wait_for_all();
        std::mem::take(&mut *lock(&self.threads)).into_iter().for_each(|thread| drop(thread.join()));

        let mut state = self.sleep_while(&self.closer, |state| state.journal.is_writing);
        let (engine, phase, has_unflushed) = (state.engine.take(), state.phase, state.journal.has_unflushed());
        drop(state);
        let compacting = LazyCell::new(Instant::now);
        match (engine, lock(&self.redb).take()) {
            (Some(engine), Some(redb)) if phase == Phase::Closed => {
                redb.close(engine.store, || compacting.elapsed() < CLOSING_COMPACTION)
            }
            _ if phase == Phase::Failed && has_unflushed => Err(error!(
                Storage,
                "the store failed before its last flush: any delayed commits since the one before may be lost"
            )),
            _ => Ok(()),
        }
    }
}

fn deadline_after(duration: Duration) -> Option<Instant> {
    Instant::now().checked_add(duration)
}
