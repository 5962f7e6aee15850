//! Work of any size, done in bounded steps. What one commit cannot finish is stored, and goes on in the background.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::delivery::broker_error;
use super::{Change, DeadLetter, Open};
use crate::engine::catalog::Id;
use crate::engine::fifo::Fifo;
use crate::engine::keys::{self, Space};
use crate::engine::lane::Lane;
use crate::engine::network::is_held;
use crate::model::{DialogError, DialogState, Ending, Result, ids};
use crate::store::Key;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::engine) enum Chore {
    Destroy(Fifo),
    Bury(Fifo, DeadLetter),
    /// Visits the lanes from `from` on. Endpoints born at `before` or later are left alone.
    Sweep {
        sweep: Sweep,
        before: u64,
        from: Bytes,
    },
    RetryParked {
        from: Bytes,
    },
    /// Removes a dropped database's tables and dead letters.
    Erase {
        prefix: Bytes,
        from: Bytes,
    },
}

/// What DDL does to the dialogs that exist.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::engine) enum Sweep {
    ServiceDropped(Id),
    DatabaseDropped(Id),
    ContractDropped(Id),
    ContractWithdrawn {
        service: Id,
        contract: Id,
    },
    NewBroker(Id),
    ErrorConversations(Id),
    NotificationDropped(Uuid),
    /// This store or that one has been restored from an old copy.
    WentBack(Uuid),
    /// Traffic with other stores may flow, after a restore.
    Released,
}

impl Sweep {
    fn concerns(self, lane: &Lane, before: u64) -> bool {
        let endpoint = lane.endpoint.as_ref().filter(|endpoint| endpoint.born < before);
        let contract = endpoint.map(|endpoint| endpoint.contract);
        match self {
            Self::ServiceDropped(service) => lane.service == service,
            Self::DatabaseDropped(database) => lane.database == database,
            Self::ContractDropped(dropped) => contract == Some(dropped),
            Self::ContractWithdrawn { service, contract: withdrawn } => {
                lane.service == service && contract == Some(withdrawn) && !lane.is_initiator()
            }
            Self::NewBroker(database) | Self::ErrorConversations(database) => {
                let has_far_posts =
                    lane.far_posts().is_some() && lane.remote.as_ref().is_some_and(|remote| remote.born < before);
                lane.database == database && (endpoint.is_some() || has_far_posts)
            }
            Self::WentBack(peer) => lane.peer() == Some(peer) && endpoint.is_some(),
            Self::NotificationDropped(_) | Self::Released => false,
        }
    }
}

impl Change<'_> {
    pub fn start(&mut self, mut chore: Chore) -> Result<()> {
        if !self.advance(&mut chore)? {
            // A caller waits for what its DDL set off, so that goes first.
            let is_cleanup = matches!(chore, Chore::Destroy(_) | Chore::Bury(..) | Chore::Erase { .. });
            self.effects.has_chores = true;
            self.effects.has_sweeps |= !is_cleanup;
            let key = Space::Chore.key().and([u8::from(is_cleanup)]).and(self.counters.next_row().to_be_bytes());
            self.store.insert(key, keys::encode(&chore));
        }
        Ok(())
    }

    pub fn start_sweep(&mut self, sweep: Sweep) -> Result<()> {
        if let Sweep::Released = sweep {
            self.store.delete(keys::held());
            self.effects.has_outbound = true;
            return Ok(());
        }
        if let Sweep::NotificationDropped(dialog) = sweep {
            let Some(lane) = self.open(dialog)? else { return Ok(()) };
            self.save(lane);
            return self.end(dialog, Ending::Plain);
        }
        if let Sweep::DatabaseDropped(database) = sweep {
            for space in [Space::Table, Space::DeadLetter] {
                self.start(Chore::Erase { prefix: Bytes::copy_from_slice(&space.of(database)), from: Bytes::new() })?;
            }
        }
        let before = self.counters.next_order() + 1;
        self.start(Chore::Sweep { sweep, before, from: Bytes::new() })?;
        if matches!(sweep, Sweep::ErrorConversations(_)) && is_held(self.store.rows())? {
            self.admit_going_back()?;
        }
        Ok(())
    }

    /// Goes on with the stored chores, and notes whether any are left.
    pub fn do_chores(&mut self) -> Result<()> {
        let limit = self.budget.max(0) as usize + 1;
        for (key, row) in self.store.rows().first(&Space::Chore.key(), &[], limit)? {
            let mut chore = keys::decode(&row)?;
            if self.budget <= 0 || !self.advance(&mut chore)? {
                self.effects.has_chores = true;
                self.effects.has_sweeps |= key.get(1) == Some(&0);
                self.store.put(key, keys::encode(&chore));
                break;
            }
            self.budget -= 1;
            self.store.delete(key);
        }
        Ok(())
    }

    /// Returns whether the chore is finished.
    fn advance(&mut self, chore: &mut Chore) -> Result<bool> {
        match chore {
            Chore::Destroy(fifo) => {
                self.pop_some(fifo, |_| true)?.into_iter().for_each(|record| record.destroy(self.store));
                Ok(fifo.is_empty())
            }
            Chore::Bury(fifo, label) => {
                let records = self.pop_some(fifo, |_| true)?;
                self.write_dead_letters(label, records);
                Ok(fifo.is_empty())
            }
            Chore::Sweep { sweep, before, from } => self.visit(&Space::Lane.key(), from, |change, key, row| {
                let id = keys::trailing_id(&key)?;
                let lane = if sweep.concerns(&Lane::decode(id, &row)?, *before) { change.open(id)? } else { None };
                lane.map_or(Ok(()), |lane| change.sweep(*sweep, lane)).map(|()| true)
            }),
            Chore::RetryParked { from } => self.visit(&keys::parked(), from, |change, key, _| {
                let Some(mut lane) = change.open(keys::trailing_id(&key)?)? else { return Ok(true) };
                change.flow(&mut lane)?;
                change.settle(lane).map(|()| true)
            }),
            Chore::Erase { prefix, from } => self.visit(&Key::new(prefix), from, |change, key, _| {
                if key.starts_with(&Space::DeadLetter.key()) {
                    change.destroy_dead_letter(key)?;
                } else {
                    change.store.delete(key);
                }
                Ok(true)
            }),
        }
    }

    /// Visits rows until the budget runs out, moving `from` past each that `visit` has finished with. Returns whether
    /// it reached the end.
    pub(super) fn visit(
        &mut self,
        prefix: &Key,
        from: &mut Bytes,
        mut visit: impl FnMut(&mut Self, Key, Bytes) -> Result<bool>,
    ) -> Result<bool> {
        self.flush();
        let (mut rows, mut room) = (Vec::new(), self.budget);
        let mut is_whole = true;
        self.store.rows().scan(prefix, from, |key, row| {
            is_whole = room > 0;
            room -= 1 + (row.len() >> 12) as i64;
            rows.extend(is_whole.then(|| (Key::new(key), row)));
            Ok(is_whole)
        })?;
        for (key, row) in rows {
            if self.budget <= 0 || !visit(self, key.clone(), row)? {
                return Ok(false);
            }
            self.budget -= 1;
            *from = Bytes::copy_from_slice(&key.successor());
        }
        Ok(is_whole)
    }

    fn sweep(&mut self, sweep: Sweep, mut lane: Open) -> Result<()> {
        let (here, there, text) = match sweep {
            Sweep::ServiceDropped(_) | Sweep::DatabaseDropped(_) => return self.remove_orphan(lane),
            Sweep::NewBroker(_) | Sweep::NotificationDropped(_) | Sweep::Released => return self.remove(lane),
            Sweep::WentBack(_) => return self.disown(lane),
            Sweep::ErrorConversations(_) if lane.endpoint.is_none() => return self.disown(lane),
            Sweep::ContractDropped(_) => (8487, 8487, "the dialog's contract was dropped"),
            Sweep::ContractWithdrawn { .. } => {
                (8468, 8469, "the target service no longer accepts the dialog's contract")
            }
            Sweep::ErrorConversations(_) => (9719, 9720, "the broker's conversations were failed on purpose"),
        };
        self.fail(&mut lane, broker_error(here, text));
        let (id, shares_fate) = (lane.id, lane.endpoint.as_ref().and_then(|e| e.far_database) == Some(lane.database));
        self.settle(lane)?;
        let code = if shares_fate && matches!(sweep, Sweep::ErrorConversations(_)) { here } else { there };
        self.fail_peer(id, broker_error(code, text))
    }

    /// Removes a lane whose service was dropped.
    pub(super) fn remove_orphan(&mut self, lane: Open) -> Result<()> {
        let dialog = lane.endpoint.as_ref().map(|_| lane.id);
        self.remove(lane)?;
        dialog.map_or(Ok(()), |id| self.fail_peer(id, broker_error(8470, "the service on the other side was dropped")))
    }

    fn fail_peer(&mut self, handle: Uuid, error: DialogError) -> Result<()> {
        let Some(mut peer) = self.open(ids::peer_of(handle))? else { return Ok(()) };
        if peer.state() != Some(DialogState::DisconnectedInbound) {
            self.fail(&mut peer, error);
        }
        self.settle(peer)
    }
}
