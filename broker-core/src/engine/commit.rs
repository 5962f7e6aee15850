//! How transactions finish.

use std::time::Duration;

use uuid::Uuid;

use super::catalog::{Id, Queue, Service, Shared};
use super::change::Change;
use super::keys::{self, Space};
use super::locks::Resource;
use super::transaction::Transaction;
use super::waiters::Interest;
use super::{Answer, Engine, Session, TxId, death, unknown_transaction};
use crate::model::limits::{MAX_DESCRIPTION_CHARS, RECEIPT_RETENTION};
use crate::model::request::Reply;
use crate::model::{Durability, Failure, Poison, Result, Timestamp};
use crate::store::{Key, Lsn};

/// Has receipts removed once their sessions can no longer ask about them.
pub(super) fn expire_receipts(change: &mut Change, prefix: &Key) -> Result<()> {
    for (key, row) in change.store.rows().first(prefix, &[], usize::MAX)? {
        let (committed, _): (Timestamp, u64) = keys::decode(&row)?;
        change.expire_at(committed + RECEIPT_RETENTION + Duration::from_secs(60), &key);
    }
    Ok(())
}

impl Engine {
    pub(super) fn commit(
        &mut self,
        id: TxId,
        session: &Session,
        receipt: Option<u32>,
        now: Timestamp,
    ) -> Result<Answer> {
        let mut tx = self.take_open(id)?.ok_or_else(unknown_transaction)?;
        let (before, grows, version) = (self.store.lsn(), tx.grows(), tx.catalog_version);
        let outcome = if tx.intents.is_empty() {
            Ok(())
        } else {
            self.change(now, grows, |change| {
                change.apply(tx.intents.drain(..), &tx.loads, version)?;
                if let Some(slot) = receipt {
                    change.store.put(keys::receipt(session.id, slot), keys::encode(&(now, id.1)));
                }
                Ok(())
            })
        };
        // Its messages are no longer in flight, though its locks are held until the commit is durable.
        tx.drop_work(&mut self.in_flight);
        if outcome.is_ok() {
            for queue in tx.queues_received_from() {
                self.monitors.entry(queue).and_modify(|monitor| monitor.rollbacks = 0);
            }
        }
        let shows = self.commit_since(before);
        match self.unsettled.back_mut().filter(|_| shows > 0) {
            Some(commit) => {
                (commit.tx, commit.durability, tx.is_committed) = (Some(id), session.durability, true);
                self.transactions.insert(id, tx);
            }
            None => self.release(tx),
        }
        outcome.map(|()| Answer { reply: Reply::DONE, shows })
    }

    pub(super) fn has_receipt(&self, session: Uuid, slot: u32, tx: u64) -> Result<bool> {
        let receipt: Option<(Timestamp, u64)> = keys::load(self.store.rows(), &keys::receipt(session, slot))?;
        Ok(receipt.is_some_and(|(_, committed)| committed == tx))
    }

    /// Only a rollback with a failure counts against the messages. One that is committed already is left alone.
    pub(super) fn roll_back(&mut self, id: TxId, failure: Option<&Failure>, now: Timestamp) -> Result<()> {
        if self.transactions.get(&id).is_none_or(|tx| tx.is_committed) {
            return Ok(());
        }
        let Some(tx) = self.transactions.remove(&id) else { return Ok(()) };
        self.waiters.wake(id);
        let outcome = failure.map_or(Ok(()), |failure| self.strike(&tx, failure, now));
        self.release(tx);
        outcome
    }

    fn strike(&mut self, tx: &Transaction, failure: &Failure, now: Timestamp) -> Result<()> {
        let mut poisoned = Vec::new();
        for id in tx.queues_received_from() {
            let (monitor, reason) =
                (self.monitors.entry(id).or_default(), failure.reason.as_deref().unwrap_or("a rollback"));
            monitor.rollbacks = monitor.rollbacks.saturating_add(1);
            monitor.last_failure = Some(reason.chars().take(MAX_DESCRIPTION_CHARS).collect());
            let disables = |queue: &&Shared<Queue>| {
                queue.poison == Poison::Disable && queue.enabled && monitor.rollbacks >= queue.max_attempts
            };
            poisoned.extend(self.catalog.get::<Queue>(id).filter(disables).cloned());
        }
        self.change(now, false, |change| {
            tx.received().try_for_each(|taken| change.strike(taken, failure, !tx.is_batch_of_a_reader))?;
            poisoned.iter().try_for_each(|queue| change.disable_queue(queue))
        })
    }

    /// Lets go of everything that a finished transaction holds.
    pub(super) fn release(&mut self, mut tx: Box<Transaction>) {
        self.forget_wait(&mut tx);
        tx.drop_work(&mut self.in_flight);
        tx.held_slots().for_each(|slot| self.held.clear(slot));
        for resource in tx.locks.drain(..) {
            if let (Resource::Group(database, group), false) = (&resource, self.waiters.is_empty()) {
                self.waiters.wake_all(Interest::Group(*database, *group));
            }
            if let Some((next, resource)) = self.locks.release(resource) {
                self.transactions.entry(next).and_modify(|next| next.locks.push(resource));
                self.waiters.wake(next);
            }
        }
        for (service, rank) in tx.claims.drain(..) {
            if self.windows.get_mut(&service).is_some_and(|window| window.unclaim(rank)) {
                self.wake_a_reader(service);
            }
        }
        self.spares.keep(tx);
    }

    fn wake_a_reader(&mut self, service: Id) {
        if let Some(service) = self.catalog.get::<Service>(service).filter(|_| !self.waiters.is_empty()) {
            self.waiters.wake_one(Interest::Queue(service.queue));
        }
    }

    /// Finishes the commits that are now as durable as they asked to be: frees their locks and announces their messages.
    pub fn settle(&mut self, written: Lsn, flushed: Lsn) {
        for _ in 0..self.unsettled.len() {
            let Some(commit) = self.unsettled.pop_front() else { break };
            if commit.lsn > if commit.durability == Durability::Full { flushed } else { written } {
                self.unsettled.push_back(commit);
                continue;
            }
            if let Some(tx) = commit.tx.and_then(|id| self.transactions.remove(&id)) {
                self.release(tx);
            }
            for arrival in commit.arrivals {
                let (database, group) = (arrival.database, arrival.ready.group);
                if let Some(holder) = self.locks.holder(&Resource::Group(database, group)) {
                    self.transactions.entry(holder).and_modify(|tx| tx.reconsider(arrival.service, arrival.ready.lane));
                    self.waiters.wake(holder);
                }
                if !self.waiters.is_empty() {
                    self.waiters.wake_all(Interest::Group(database, group));
                }
                if arrival.is_new {
                    self.wake_a_reader(arrival.service);
                }
            }
        }
    }

    /// Whether any transaction has work that closing the store would throw away.
    pub fn has_work_in_progress(&self) -> bool {
        self.transactions.values().any(|tx| tx.has_work())
    }

    /// Rolls back what a session has left open. Only a death is a strike.
    pub fn end_session(&mut self, session: &Session, died: bool, now: Timestamp) -> Result<()> {
        self.network.transport.take_if(|transport| transport.0 == session.number);
        let failure = died.then(death);
        let mut outcome = Ok(());
        let open: Vec<TxId> = self.transactions.keys().copied().filter(|id| id.0 == session.number).collect();
        for id in open {
            outcome = outcome.and(self.roll_back(id, failure.as_ref(), now));
        }
        let prefix = Space::Receipt.key().and(session.id);
        let forgotten = self.change(now, false, |change| {
            if died {
                return expire_receipts(change, &prefix);
            }
            let receipts = change.store.rows().first(&prefix, &[], usize::MAX)?;
            receipts.into_iter().for_each(|(key, _)| change.store.delete(key));
            Ok(())
        });
        outcome.and(forgotten)
    }

    /// Rolls back everything, with no strikes, and leaves receipts for the next owner to answer from.
    pub fn shut_down(&mut self) {
        self.waiters.wake_everyone();
        for (_, tx) in self.transactions.drain() {
            tx.held_slots().for_each(|slot| self.held.clear(slot));
        }
    }
}
