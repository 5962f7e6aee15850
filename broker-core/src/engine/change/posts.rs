//! One-way messages, which travel in lanes that exist only while they hold any.

use bytes::Bytes;
use siphasher::sip128::SipHasher13;
use uuid::Uuid;

use super::{Change, Open, aborted};
use crate::engine::catalog::{Database, Entry, Id, Service};
use crate::engine::fifo::Record;
use crate::engine::lane::Lane;
use crate::model::Result;
use crate::model::ids::{self, Role};

impl Change<'_> {
    pub fn post(&mut self, service: Id, key: Option<&Bytes>, mut records: Vec<Record>) -> Result<()> {
        let service = self.catalog.get::<Service>(service).cloned();
        let service = service.ok_or_else(|| aborted("a service that it posted to was dropped"))?;
        // A delayed post waits alone, so that it holds up nothing with its key.
        let now = self.now;
        for record in records.extract_if(.., |record| key.is_none() || record.header.due.is_some_and(|due| due > now)) {
            let mut lane = self.new_lane(&service, ids::with_role(record.header.id, Role::Plain), key);
            self.admit(&mut lane, vec![record]);
            self.save(lane);
        }
        if let Some(key) = key.filter(|_| !records.is_empty()) {
            let id = self.key_lane(&service, key);
            let mut lane = match self.open(id)? {
                Some(lane) => lane,
                None => self.new_lane(&service, id, Some(key)),
            };
            self.admit(&mut lane, records);
            self.save(lane);
        }
        Ok(())
    }

    fn key_lane(&self, service: &Entry<Service>, key: &[u8]) -> Uuid {
        let (first, second) = self.catalog.get::<Database>(service.database).map_or((0, 0), |database| database.secret);
        let hash = SipHasher13::new_with_keys(first, second ^ u64::from(service.id)).hash(key);
        ids::with_role(uuid::Builder::from_custom_bytes(hash.as_bytes()).into_uuid(), Role::Key)
    }

    fn new_lane(&mut self, service: &Entry<Service>, id: Uuid, key: Option<&Bytes>) -> Box<Open> {
        let (database, service) = (service.database, service.id);
        let priority = self.catalog.priority(database, None, service, None);
        self.create(Lane { id, database, service, priority, key: key.cloned(), ..Lane::default() })
    }

    /// Lets posts into the queue, or parks them while it is off.
    fn admit(&mut self, lane: &mut Open, records: Vec<Record>) {
        let is_early = records.iter().any(|record| record.header.due.is_some_and(|due| due > self.now));
        if lane.outbox.is_empty() {
            lane.parking = self.catalog.obstacle(lane.database, lane.service).filter(|_| !is_early).map(Box::new);
        }
        if lane.parking.is_some() { self.push(&mut lane.outbox, records) } else { self.enqueue(lane, records) }
    }

    pub(super) fn flow_posts(&mut self, lane: &mut Open) -> Result<()> {
        let (Some(queue), None) =
            (self.catalog.queue_of(lane.service), self.catalog.obstacle(lane.database, lane.service))
        else {
            lane.parking = self.catalog.obstacle(lane.database, lane.service).map(Box::new);
            return Ok(());
        };
        let tally = self.queue_tally(queue);
        let (mut messages, mut bytes, mut full) = (tally.messages(), tally.bytes, None);
        self.budget = self.budget.max(1);
        let records = lane.outbox.pop(self.store, |record| {
            (messages, bytes) = (messages + 1, bytes + record.length as u64);
            full = queue.check_room(messages, bytes).err();
            full.is_none() && Self::spend(&mut self.budget, record)
        })?;
        self.enqueue(lane, records);
        self.keep_flowing(lane);
        if let Some(full) = full {
            lane.parking = Some(Box::new(self.wait_for_room(&full)));
        }
        Ok(())
    }
}
