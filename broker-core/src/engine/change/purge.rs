//! Destroying messages on request, one bounded step at a time.

use super::Change;
use crate::engine::catalog::{Id, Queue};
use crate::engine::fifo::Fifo;
use crate::engine::keys::{self, Space};
use crate::engine::lane::{Hold, Lane, MESSAGES};
use crate::engine::record::Record;
use crate::model::request::PurgeProgress;
use crate::model::{Purge, Result};

impl Change<'_> {
    pub fn purge(&mut self, database: Id, what: &Purge, progress: PurgeProgress) -> Result<PurgeProgress> {
        let PurgeProgress { before, mut from, mut removed, .. } = progress;
        let before = before.unwrap_or(self.counters.order);
        let finished = match what {
            Purge::DeadLetters => self.visit(&Space::DeadLetter.of(database), &mut from, |change, key, _| {
                removed += 1;
                change.destroy_dead_letter(key).map(|()| true)
            })?,
            Purge::Queue(name) => {
                let queue = self.catalog.named::<Queue>(database, name)?.clone();
                self.visit(&Space::Lane.key(), &mut from, |change, key, row| {
                    let stored = Lane::decode(keys::trailing_id(&key)?, &row)?;
                    if stored.tally().messages() > 0 && queue.services.contains(&stored.service) {
                        removed += change.purge_lane(&stored, before)?;
                    }
                    Ok(change.budget > 0)
                })?
            }
        };
        Ok(PurgeProgress { before: Some(before), from, removed, finished })
    }

    /// The broker's own messages stay, so that dialogs can still be ended.
    fn purge_lane(&mut self, stored: &Lane, before: u64) -> Result<u64> {
        let Some(mut lane) = self.open(stored.id)? else { return Ok(0) };
        let is_doomed = |record: &Record| record.header.content.is_application() && record.header.order < before;
        let mut records = self.pop_some(&mut lane.inbox[MESSAGES], is_doomed)?;
        let held_by_one = matches!(lane.hold.as_deref(), Some(Hold::Quarantine { part: MESSAGES, .. }));
        if (held_by_one && !records.is_empty()) || lane.inbox.iter().all(Fifo::is_empty) {
            lane.hold = None;
        }
        records.extend(self.pop_some(&mut lane.delayed, is_doomed)?);
        self.save(lane);
        Ok(records.into_iter().map(|record| record.destroy(self.store)).count() as u64)
    }
}
