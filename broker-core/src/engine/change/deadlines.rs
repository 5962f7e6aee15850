//! What happens when a time comes: timers, lifetimes, delays, retries, and rows that expire.

use bytes::Bytes;
use uuid::Uuid;

use super::{Change, Open};
use crate::engine::catalog::Service;
use crate::engine::keys::{self, Space};
use crate::engine::lane::{Hold, MESSAGES, TIMERS};
use crate::model::ids::{self, Role};
use crate::model::{Body, Content, Result, Timestamp};
use crate::store::Key;

const EXPIRY_WARNING: &str = "dead letters have reached the end of their retention, and are destroyed";

impl Change<'_> {
    pub fn set_timer(&mut self, handle: Uuid, due: Option<Timestamp>) -> Result<()> {
        let mut lane = self.open_dialog(handle)?;
        if let Some(endpoint) = &mut lane.endpoint {
            endpoint.timer = due;
        }
        self.save(lane);
        Ok(())
    }

    /// Has a row removed when it falls due.
    pub fn expire_at(&mut self, due: Timestamp, row: &Key) {
        let key = keys::deadline(due, row);
        self.note_deadline(&key);
        self.store.put(key, Bytes::new());
    }

    /// Handles the deadlines from `from` on that have passed, within the budget. Returns the first that is left.
    pub fn meet_deadlines(&mut self, from: &Key) -> Result<Option<Key>> {
        let mut due = Vec::new();
        let mut next = None;
        self.store.rows().scan(&Space::Deadline.key(), from, |key, _| {
            let is_due = keys::split_deadline(key)?.0 <= self.now && (due.len() as i64) < self.budget;
            if is_due {
                due.push(Key::new(key))
            } else {
                next = Some(Key::new(key))
            }
            Ok(is_due)
        })?;
        for key in due {
            if self.budget <= 0 {
                return Ok(Some(key));
            }
            self.meet(key)?;
            self.budget -= 1;
        }
        Ok(next)
    }

    fn meet(&mut self, deadline: Key) -> Result<()> {
        let (_, row) = keys::split_deadline(&deadline)?;
        if row.starts_with(&Space::Lane.key()) {
            // Its deadline may not move, if it has more to do than the budget allows.
            self.note_deadline(&deadline);
            return self.open(keys::trailing_id(&row)?)?.map_or(Ok(()), |lane| self.attend(lane));
        }
        self.store.delete(deadline);
        if row.starts_with(&Space::DeadLetter.key()) {
            if !self.effects.warnings.iter().any(|warning| warning == EXPIRY_WARNING) {
                self.effects.warnings.push(EXPIRY_WARNING.into());
            }
            return self.destroy_dead_letter(row);
        }
        // The other rows that expire start with their time, which may have been put off.
        if keys::load::<Timestamp>(self.store.rows(), &row)?.is_some_and(|expires| expires <= self.now) {
            self.store.delete(row);
        }
        Ok(())
    }

    fn attend(&mut self, mut lane: Open) -> Result<()> {
        if self.catalog.get::<Service>(lane.service).is_none() {
            return self.remove_orphan(lane);
        }
        let now = self.now;
        lane.hold.take_if(|hold| matches!(**hold, Hold::Until(due) if due <= now));
        if lane.endpoint.as_mut().and_then(|endpoint| endpoint.timer.take_if(|due| *due <= now)).is_some() {
            let timer = self.new_record(Content::Timer, Body::default());
            self.enqueue_urgent(&mut lane, TIMERS, timer);
        }
        self.enforce_lifetime(&mut lane);
        if lane.parking.as_ref().and_then(|parking| parking.retry_at).is_some_and(|due| due <= now) {
            self.flow(&mut lane)?;
        }
        let mut due = self.pop_some(&mut lane.delayed, |record| record.header.due.is_none_or(|due| due <= now))?;
        if let Some(key) = lane.key.clone().filter(|_| lane.id == ids::with_role(lane.id, Role::Plain)) {
            let service = lane.service;
            self.save(lane);
            return self.post(service, Some(&key), due);
        }
        for record in &mut due {
            (record.header.order, record.header.enqueued_at) = (self.counters.next_order(), now);
        }
        lane.arrived |= !due.is_empty();
        self.push(&mut lane.inbox[MESSAGES], due);
        self.settle(lane)
    }
}
