//! Group commit. One thread at a time writes the journal, and all who commit meanwhile share the next write.

use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::{Host, Locked, Patience, State};
use crate::model::{Durability, ErrorKind, contain_panic, lock};
use crate::store::Lsn;

/// With this many to wake between two writes, the writer wakes one, who wakes the rest. The disk would wait otherwise.
const RELAYED_FROM: usize = 5;
/// While this many durable commits have yet to be noticed, their executor is behind and another flush would only slow it.
const UNNOTICED_COMMITS: u64 = 64;
const PAUSE: Duration = Duration::from_micros(100);
const MOST_PAUSES: usize = 8;

pub(super) struct Progress {
    written: Lsn,
    flushed: Lsn,
    /// The latest commit that somebody needs flushed.
    wanted: Lsn,
    pub is_writing: bool,
    /// Whether the flusher is awake, or has been told to wake.
    flusher_is_up: bool,
    waiters: Vec<(Lsn, Durability, Waker)>,
}

impl Progress {
    pub fn at(lsn: Lsn) -> Self {
        Self { written: lsn, flushed: lsn, wanted: lsn, is_writing: false, flusher_is_up: true, waiters: Vec::new() }
    }

    pub fn want_flush(&mut self, lsn: Lsn) {
        self.wanted = self.wanted.max(lsn);
    }

    pub fn has_unflushed(&self) -> bool {
        self.written > self.flushed
    }

    fn has_work(&self, latest: Lsn) -> bool {
        !self.is_writing && (latest > self.written || self.wanted.min(latest) > self.flushed)
    }

    pub fn needs_flusher(&mut self, latest: Lsn) -> bool {
        self.has_work(latest) && !std::mem::replace(&mut self.flusher_is_up, true)
    }

    pub fn take_waiters(&mut self) -> impl Iterator<Item = Waker> {
        self.waiters.drain(..).map(|waiter| waiter.2)
    }
}

impl State {
    fn has_journal_work(&mut self) -> bool {
        self.running().map(|engine| engine.store.lsn()).is_some_and(|latest| self.journal.has_work(latest))
    }
}

impl Host {
    pub(super) fn is_durable(&self, lsn: Lsn, durability: Durability) -> bool {
        lsn <= if durability == Durability::Full { &self.flushed } else { &self.written }.load(Ordering::Acquire)
    }

    /// Ready with `false` if the host stopped first.
    pub(super) fn poll_durable(&self, lsn: Lsn, durability: Durability, waker: &Waker) -> Poll<bool> {
        let patience = Patience::current();
        while !self.is_durable(lsn, durability) {
            if patience == Patience::Trying {
                return Poll::Pending;
            }
            let mut state = self.lock();
            if self.is_durable(lsn, durability) {
                break;
            }
            if state.running().is_none() {
                return Poll::Ready(false);
            }
            if durability == Durability::Full {
                state.journal.want_flush(lsn);
            }
            if patience == Patience::Blocking && !state.journal.is_writing {
                self.write_journal(state);
            } else {
                state.journal.waiters.push((lsn, durability, waker.clone()));
                state.will_flush = patience == Patience::Gathering;
                return Poll::Pending;
            }
        }
        if lsn > self.noticed.load(Ordering::Relaxed) {
            self.noticed.store(lsn, Ordering::Relaxed);
        }
        self.wake_relayed();
        Poll::Ready(true)
    }

    fn wake_relayed(&self) {
        while let Some(waker) = { lock(&self.relayed).pop() } {
            waker.wake();
        }
    }

    /// Writes the commits that this thread has gathered, unless another thread is about to.
    pub fn flush_gathered(&self) {
        let mut state = self.lock();
        if state.has_journal_work() {
            self.write_journal(state);
        }
    }

    /// Writes every commit so far, without the mutex, and then finishes those that are durable.
    pub(super) fn write_journal<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        let (flushed, flushes) = (state.journal.flushed, state.journal.wanted > state.journal.flushed);
        let Some(engine) = state.running() else { return state };
        let (lsn, records) = (engine.store.lsn(), engine.store.take_unwritten(flushes));
        let is_alone = lsn == state.journal.written + 1;
        state.journal.is_writing = true;
        if state.woken.len() >= RELAYED_FROM {
            lock(&self.relayed).extend(state.woken.drain(1..).rev());
        }
        drop(state);
        let outcome = contain_panic(ErrorKind::Internal, "the broker failed", || Ok(records.write(flushed, is_alone)?));
        // The one that was woken may have given up waiting.
        self.wake_relayed();

        let mut state = self.lock();
        state.journal.is_writing = false;
        if let Err(error) = outcome {
            self.fail(&mut state, &error);
            return state;
        }
        let flushed = if flushes { lsn } else { flushed };
        (state.journal.written, state.journal.flushed) = (lsn, flushed);
        self.run(&mut state, |engine| {
            engine.store.finish_writing(records, flushed);
            engine.settle(lsn, flushed);
            Ok(())
        });
        // Only now may a committer go on, so that its next transaction finds the locks free.
        self.written.store(lsn, Ordering::Release);
        self.flushed.store(flushed, Ordering::Release);
        let State { journal, woken, .. } = &mut *state;
        woken.extend(
            journal.waiters.extract_if(.., |waiter| self.is_durable(waiter.0, waiter.1)).map(|waiter| waiter.2),
        );
        state
    }

    pub(super) fn run_flusher(&self) {
        loop {
            let mut state = self.sleep_while(&self.flusher, |state| {
                state.journal.flusher_is_up = state.running().is_none() || state.has_journal_work();
                !state.journal.flusher_is_up
            });
            if state.running().is_none() {
                return;
            }
            while state.has_journal_work() {
                state = self.write_journal(state);
                if self.is_ahead_of_callers() {
                    break;
                }
            }
            drop(state);
            (0..MOST_PAUSES).take_while(|_| self.is_ahead_of_callers()).for_each(|_| std::thread::sleep(PAUSE));
        }
    }

    fn is_ahead_of_callers(&self) -> bool {
        self.flushed.load(Ordering::Relaxed) >= self.noticed.load(Ordering::Relaxed) + UNNOTICED_COMMITS
    }
}
