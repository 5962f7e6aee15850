//! Exclusive locks, held until a transaction ends and handed on in the order that they were asked for.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use uuid::Uuid;

use super::TxId;
use super::catalog::Id;
use crate::store::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Resource {
    Group(Id, Uuid),
    Row(Box<Key>),
    Catalog,
}

impl std::fmt::Display for Resource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Group(_, group) => write!(formatter, "conversation group {group}"),
            Self::Row(key) => write!(formatter, "the key {}", super::keys::describe(key)),
            Self::Catalog => formatter.write_str("the catalog"),
        }
    }
}

struct Lock {
    holder: TxId,
    queue: VecDeque<TxId>,
}

#[derive(Default)]
pub(super) struct Locks {
    held: HashMap<Resource, Lock>,
    wanted: HashMap<TxId, Resource>,
}

impl Locks {
    pub fn holder(&self, resource: &Resource) -> Option<TxId> {
        self.held.get(resource).map(|lock| lock.holder)
    }

    /// Takes the lock if it is free, and else returns its holder.
    pub fn attempt(&mut self, resource: Resource, tx: TxId) -> Option<TxId> {
        match self.held.entry(resource) {
            Entry::Occupied(lock) => Some(lock.get().holder),
            Entry::Vacant(free) => {
                free.insert(Lock { holder: tx, queue: VecDeque::new() });
                None
            }
        }
    }

    /// Joins the queue for a busy lock. Returns `false` instead if that would be a deadlock.
    pub fn wait_for(&mut self, resource: &Resource, tx: TxId) -> bool {
        if self.wanted.get(&tx) == Some(resource) {
            return true;
        }
        self.stop_waiting(tx);
        // Each transaction waits for one lock at most, and no cycle is ever let in, so this chain ends.
        let mut chain = std::iter::successors(self.holder(resource), |holder| self.holder(self.wanted.get(holder)?));
        if chain.any(|holder| holder == tx) {
            return false;
        }
        if let Some(lock) = self.held.get_mut(resource) {
            lock.queue.push_back(tx);
            self.wanted.insert(tx, resource.clone());
        }
        true
    }

    pub fn stop_waiting(&mut self, tx: TxId) {
        if let Some(lock) = self.wanted.remove(&tx).and_then(|resource| self.held.get_mut(&resource)) {
            lock.queue.retain(|&waiter| waiter != tx);
        }
    }

    /// Returns the transaction that holds the lock now.
    pub fn release(&mut self, resource: Resource) -> Option<(TxId, Resource)> {
        let Entry::Occupied(mut lock) = self.held.entry(resource) else { return None };
        let Some(next) = lock.get_mut().queue.pop_front() else {
            lock.remove();
            return None;
        };
        lock.get_mut().holder = next;
        self.wanted.remove(&next).map(|resource| (next, resource))
    }
}
