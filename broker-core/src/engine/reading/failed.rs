//! Listing quarantined messages and dead letters.

use super::Reader;
use crate::engine::catalog::Queue;
use crate::engine::change::DeadLetter;
use crate::engine::keys::{self, Space};
use crate::engine::lane::{Hold, Lane};
use crate::model::request::Page;
use crate::model::{FailedMessage, Name, Result, Series, Status};

impl Reader<'_> {
    pub(super) fn quarantined(&self, queue: &Name, from: &[u8]) -> Result<Page<FailedMessage>> {
        let queue = self.catalog.named::<Queue>(self.database, queue)?;
        self.page(&Space::Quarantine.of(self.database), from, |_, row, failed| {
            let lane = Lane::indexed(self.rows, keys::decode(&row)?)?;
            let Some(Hold::Quarantine { part, reason, since, .. }) = lane.hold.as_deref() else { return Ok(0) };
            if !queue.services.contains(&lane.service) {
                return Ok(0);
            }
            let mut source = self.source(&lane, &lane.inbox[*part], Status::Quarantined);
            let mut message = self.next(&mut source)?.ok_or_else(|| keys::damaged("a quarantined message"))?;
            // It shows the attempts that it has had, as there is no next one.
            message.attempts -= 1;
            let bytes = message.bytes.len();
            failed.push(FailedMessage {
                message: message.into(),
                queue: Some(queue.name.clone()),
                reason: reason.clone(),
                failed_at: *since,
            });
            Ok(bytes)
        })
    }

    pub(super) fn dead_letters(&self, from: &[u8]) -> Result<Page<FailedMessage>> {
        self.page(&Space::DeadLetter.of(self.database), from, |_, row, failed| {
            let (DeadLetter { envelope, queue, reason, failed_at, .. }, record) = DeadLetter::decode(&row)?;
            let (header, body) = record.into_parts(self.rows)?;
            let bytes = body.len();
            let message = Series { envelope, header, bytes: body, attempts: 1, status: Status::Dead }.into();
            failed.push(FailedMessage { message, queue, reason, failed_at });
            Ok(bytes)
        })
    }
}
