//! Who is waiting for what. Waking takes a waiter off the list; if it finds nothing, it comes back.

use std::collections::VecDeque;
use std::task::Waker;

use foldhash::HashMap;
use uuid::Uuid;

use super::TxId;
use super::catalog::Id;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Interest {
    /// Any group of a queue.
    Queue(Id),
    Group(Id, Uuid),
    Catalog,
    Outbound,
    /// The lock table keeps the order.
    Lock,
}

#[derive(Default)]
pub(super) struct Waiters {
    by_transaction: HashMap<TxId, (Interest, Waker)>,
    by_interest: HashMap<Interest, VecDeque<TxId>>,
    /// The host wakes these once it has let go of the engine.
    pub woken: Vec<Waker>,
}

impl Waiters {
    pub fn is_empty(&self) -> bool {
        self.by_transaction.is_empty()
    }

    pub fn count(&self, interest: Interest) -> usize {
        self.by_interest.get(&interest).map_or(0, VecDeque::len)
    }

    pub fn add(&mut self, tx: TxId, interest: Interest, waker: &Waker) {
        self.by_transaction.insert(tx, (interest, waker.clone()));
        if interest != Interest::Lock {
            self.by_interest.entry(interest).or_default().push_back(tx);
        }
    }

    pub fn remove(&mut self, tx: TxId) -> Option<Waker> {
        let (interest, waker) = self.by_transaction.remove(&tx)?;
        if let Some(line) = self.by_interest.get_mut(&interest) {
            line.iter().position(|&waiter| waiter == tx).map(|index| line.remove(index));
            if line.is_empty() {
                self.by_interest.remove(&interest);
            }
        }
        Some(waker)
    }

    pub fn wake(&mut self, tx: TxId) {
        let waker = self.remove(tx);
        self.woken.extend(waker);
    }

    /// Wakes whoever has waited longest. Returns whether there was anyone.
    pub fn wake_one(&mut self, interest: Interest) -> bool {
        let first = self.by_interest.get(&interest).and_then(|line| line.front().copied());
        first.map(|tx| self.wake(tx)).is_some()
    }

    pub fn wake_all(&mut self, interest: Interest) {
        while self.wake_one(interest) {}
    }

    pub fn wake_everyone(&mut self) {
        self.by_interest.clear();
        self.woken.extend(self.by_transaction.drain().map(|(_, (_, waker))| waker));
    }
}
