//! Strikes against messages that are rolled back, quarantine, and the ways out of it.

use uuid::Uuid;

use super::{Change, QUEUE_DISABLED, aborted};
use crate::engine::catalog::{Entry, Id, PostTarget, Queue};
use crate::engine::fifo::Fifo;
use crate::engine::held::Taken;
use crate::engine::keys;
use crate::engine::lane::Hold;
use crate::model::limits::MAX_DESCRIPTION_CHARS;
use crate::model::{Failure, Poison, Result};

impl Change<'_> {
    /// `is_suspect` is false for a batch whose messages will be tried singly, so that none is blamed for another.
    pub fn strike(&mut self, taken: Taken, failure: &Failure, is_suspect: bool) -> Result<()> {
        let Some(mut lane) = self.open(taken.lane)? else { return Ok(()) };
        let struck =
            (0..).zip(&mut lane.inbox).find_map(|(part, fifo)| Some((part, fifo.strike(taken.stream, taken.end)?)));
        if let (Some((part, strikes)), Some(queue), false) =
            (struck, self.catalog.queue_of(lane.service), lane.is_quarantined())
        {
            if is_suspect && queue.poison == Poison::Quarantine && strikes >= queue.max_attempts {
                let first = lane.inbox[part].reader(None).next(self.store.rows())?;
                let message = first.ok_or_else(|| keys::damaged("a message"))?.header.id;
                let reason = match &failure.reason {
                    Some(reason) => reason.chars().take(MAX_DESCRIPTION_CHARS).collect(),
                    None => format!("it was rolled back {strikes} times"),
                };
                let warning = format!("message {message} in queue {:?} is quarantined: {reason}", queue.name);
                self.effects.warnings.push(warning);
                lane.hold = Some(Box::new(Hold::Quarantine { message, part, reason, since: self.now }));
            } else if let Some(pause) = failure.retry_after.filter(|pause| !pause.is_zero()) {
                lane.hold = Some(Box::new(Hold::Until(self.now + pause)));
            }
        }
        self.save(lane);
        Ok(())
    }

    pub fn disable_queue(&mut self, queue: &Entry<Queue>) -> Result<()> {
        let warning = format!("queue {:?} is disabled after {} rollbacks in a row", queue.name, queue.max_attempts);
        self.effects.warnings.push(warning);
        self.edit(self.editor(queue.database), None, |editor| {
            editor.update::<Queue>(queue.id, |queue| queue.enabled = false);
            Ok(())
        })?;
        self.notify_queue(queue, QUEUE_DISABLED)
    }

    /// Retries or discards a quarantined message or a dead letter. A dead letter is retried by posting it.
    pub fn resolve(&mut self, database: Id, message: Uuid, retry: bool) -> Result<()> {
        let gone = || aborted("a message that it retried or discarded was removed");
        if let Some((letter, mut record)) = self.exhume(keys::dead_letter(database, message))? {
            if !retry {
                record.destroy(self.store);
                return Ok(());
            }
            (record.header.sequence, record.header.due) = (0, None);
            // The dead letters of one dialog keep their order.
            let key = record.header.content.unpack().map_or(letter.envelope.key.clone(), |post| post.key);
            let key = key.or(letter.envelope.dialog.map(|dialog| dialog.to_string().into()));
            return match self
                .catalog
                .post_target(database, &letter.envelope.service, || self.now)
                .map_err(|_| gone())?
            {
                PostTarget::Local(service) => self.post(service.id, key.as_deref(), [record]),
                PostTarget::Far => {
                    record.header.content.pack(key, None);
                    self.post_far(database, &letter.envelope.service, vec![record])
                }
            };
        }
        let id = keys::load(self.store.rows(), &keys::quarantine(database, message))?.ok_or_else(gone)?;
        let mut lane = self.open(id)?.ok_or_else(gone)?;
        let Some(Hold::Quarantine { part, .. }) = lane.hold.take().map(|hold| *hold) else { return Err(gone()) };
        if !retry {
            lane.inbox[part].pop_first(self.store, 1)?.into_iter().for_each(|record| record.destroy(self.store));
        }
        lane.inbox.iter_mut().for_each(Fifo::forgive);
        self.save(lane);
        Ok(())
    }
}
