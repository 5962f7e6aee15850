//! Looking at a queue's messages without receiving them.

use super::Reader;
use crate::engine::catalog::Queue;
use crate::engine::fifo::Fifo;
use crate::engine::keys::{self, Space};
use crate::engine::lane::Lane;
use crate::engine::reader;
use crate::engine::window::{Rank, Ready};
use crate::model::{Envelope, Message, Name, Result, Series, Status};
use std::collections::BTreeMap;

/// The unread part of a fifo.
pub(super) struct Source {
    fifo: Fifo,
    reader: reader::Reader,
    envelope: Envelope,
    status: Status,
}

impl Reader<'_> {
    pub(super) fn source(&self, lane: &Lane, fifo: &Fifo, status: Status) -> Source {
        let envelope =
            if status == Status::Sent { Lane::outbound_envelope } else { Lane::envelope }(lane, self.catalog);
        Source { fifo: fifo.clone(), reader: fifo.reader(None), envelope, status }
    }

    pub(super) fn next(&self, source: &mut Source) -> Result<Option<Series>> {
        let attempts = source.fifo.strikes_at(source.reader.cursor.position).saturating_add(1);
        let Some(record) = source.reader.next(self.rows)? else { return Ok(None) };
        let (header, bytes) = record.into_parts(self.rows)?;
        Ok(Some(Series { envelope: source.envelope.clone(), header, bytes, attempts, status: source.status }))
    }

    /// Ready messages by priority and arrival, then those that wait, then those that are retained.
    pub(super) fn peek(&self, queue: &Name, limit: usize, retained: bool) -> Result<Vec<Message>> {
        let queue = self.catalog.named::<Queue>(self.database, queue)?;
        let mut messages = self.ready(queue, limit)?;
        for &service in &queue.services {
            self.rows.scan(&keys::resting(service), &[], |key, _| {
                let lane = Lane::indexed(self.rows, keys::trailing_id(key)?)?;
                let status = if lane.is_quarantined() { Status::Quarantined } else { Status::Delayed };
                let held = lane.inbox.iter().filter(|_| lane.hold.is_some()).map(|fifo| (fifo, status));
                let kept = lane.retained.iter().zip([Status::Received, Status::Sent]).filter(|_| retained);
                for (fifo, status) in held.chain([(&lane.delayed, Status::Delayed)]).chain(kept) {
                    let mut source = self.source(&lane, fifo, status);
                    while messages.len() < limit
                        && let Some(message) = self.next(&mut source)?
                    {
                        messages.push(message.into());
                    }
                }
                Ok(messages.len() < limit)
            })?;
        }
        messages.sort_by_key(|message| match message.status() {
            Status::Ready => (0, 0),
            Status::Received | Status::Sent => (2, message.queuing_order()),
            _ => (1, message.queuing_order()),
        });
        Ok(messages)
    }

    fn ready(&self, queue: &Queue, limit: usize) -> Result<Vec<Message>> {
        // Each source is filed under the rank of its next message.
        let mut sources = BTreeMap::new();
        for &service in &queue.services {
            for (_, row) in self.rows.first(&Space::Ready.of(service), &[], limit)? {
                let lane = Lane::indexed(self.rows, keys::decode::<Ready>(&row)?.lane)?;
                for (fifo, head) in lane.inbox.iter().filter_map(|fifo| Some((fifo, fifo.head()?))) {
                    sources.insert(lane.rank(head.order), self.source(&lane, fifo, Status::Ready));
                }
            }
        }
        let mut messages = Vec::new();
        while messages.len() < limit
            && let Some((_, mut source)) = sources.pop_first()
        {
            messages.extend(self.next(&mut source)?.map(Message::from));
            if let Some(next) = source.reader.clone().next(self.rows)? {
                sources.insert(Rank::new(source.envelope.priority, next.header.order), source);
            }
        }
        Ok(messages)
    }
}
