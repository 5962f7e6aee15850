//! Group commit. One thread at a time writes the journal, and all who commit meanwhile share the next write.

use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};

use super::{Host, Locked, Patience};
use crate::model::{Durability, ErrorKind, contain_panic};
use crate::store::Lsn;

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
        Poll::Ready(true)
    }

    /// Writes the commits that this thread has gathered, unless another thread is about to.
    pub fn flush_gathered(&self) {
        let mut state = self.lock();
        if state.running().map(|engine| engine.store.lsn()).is_some_and(|latest| state.journal.has_work(latest)) {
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
        drop(state);
        let outcome = contain_panic(ErrorKind::Internal, "the broker failed", || Ok(records.write(flushed, is_alone)?));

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
        let super::State { journal, woken, .. } = &mut *state;
        woken.extend(
            journal.waiters.extract_if(.., |waiter| self.is_durable(waiter.0, waiter.1)).map(|waiter| waiter.2),
        );
        state
    }

    pub(super) fn run_flusher(&self) {
        loop {
            let mut state = self.sleep_while(&self.flusher, |state| {
                let Some(latest) = state.running().map(|engine| engine.store.lsn()) else { return false };
                state.journal.flusher_is_up = state.journal.has_work(latest);
                !state.journal.flusher_is_up
            });
            if state.running().is_none() {
                return;
            }
            self.write_journal(state);
        }
    }
}
