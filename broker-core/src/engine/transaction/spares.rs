//! Finished transactions, kept for their memory. Growing their collections costs as much as filling them.

use super::Transaction;
use crate::engine::{Session, TxId};

/// The first spare may have room for this many items in each collection, the second for half as many, and so on.
const KEPT_ITEMS: usize = 1024;

#[derive(Default)]
#[allow(clippy::vec_box)]
pub(in crate::engine) struct Spares(Vec<Box<Transaction>>);

impl Spares {
    pub fn begin(&mut self, id: TxId, session: &Session) -> Box<Transaction> {
        let mut tx = self.0.pop().unwrap_or_default();
        (tx.id, tx.is_local, tx.process) = (id, session.is_local, session.process);
        tx
    }

    /// It must have dropped its work, and let go of its locks and claims.
    pub fn keep(&mut self, mut tx: Box<Transaction>) {
        let Transaction { locks, claims, intents, undo, lanes, mut reaches, .. } = std::mem::take(&mut *tx);
        let capacities = [
            locks.capacity(),
            claims.capacity(),
            intents.capacity(),
            undo.capacity(),
            lanes.capacity(),
            reaches.capacity(),
        ];
        if capacities.into_iter().all(|capacity| capacity.max(1) <= KEPT_ITEMS / (self.0.len() + 1)) {
            reaches.clear();
            (tx.locks, tx.claims, tx.intents) = (locks, claims, intents);
            (tx.undo, tx.lanes, tx.reaches) = (undo, lanes, reaches);
            self.0.push(tx);
        }
    }
}
