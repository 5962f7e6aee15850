//! One-way messages, which travel in lanes that exist only while they hold any.

use bytes::Bytes;
use siphasher::sip128::SipHasher13;
use uuid::Uuid;

use super::{Change, Open, aborted};
use crate::engine::catalog::{BROKER_SERVICE, Database, Destination, Entry, Id, Priority, Service};
use crate::engine::fifo::Record;
use crate::engine::lane::{Lane, Parking, Remote};
use crate::model::ids::{self, Role};
use crate::model::{Name, Result};

impl Change<'_> {
    pub fn post(&mut self, service: Id, key: Option<Bytes>, mut records: Vec<Record>) -> Result<()> {
        let service = self.catalog.get::<Service>(service).cloned();
        let service = service.ok_or_else(|| aborted("a service that it posted to was dropped"))?;
        // A delayed post waits alone, so that it holds up nothing with its key.
        let now = self.now;
        for record in records.extract_if(.., |record| key.is_none() || record.header.due.is_some_and(|due| due > now)) {
            let mut lane = self.new_lane(&service, ids::with_role(record.header.id, Role::Plain), key.clone());
            self.admit(&mut lane, vec![record]);
            self.save(lane);
        }
        if let Some(key) = key.filter(|_| !records.is_empty()) {
            let id = self.key_lane(service.database, service.id, &key);
            let mut lane = match self.open(id)? {
                Some(lane) => lane,
                None => self.new_lane(&service, id, Some(key)),
            };
            self.admit(&mut lane, records);
            self.save(lane);
        }
        Ok(())
    }

    /// Every post from a database to one service of another store travels in one lane, which keeps each key in order.
    pub fn post_far(&mut self, database: Id, service: &Name, mut records: Vec<Record>) -> Result<()> {
        if self.catalog.get::<Database>(database).is_none() {
            return Err(aborted("its database was dropped"));
        }
        let id = self.key_lane(database, BROKER_SERVICE, service.as_bytes());
        let mut lane = match self.open(id)? {
            Some(lane) => lane,
            None => {
                let posts = Some((service.clone(), self.ids.next(self.now)));
                let remote = Some(Box::new(Remote { born: self.counters.next_order(), posts, ..Remote::default() }));
                self.create(Lane {
                    id,
                    database,
                    service: BROKER_SERVICE,
                    priority: Priority::DEFAULT_LEVEL,
                    remote,
                    ..Lane::default()
                })
            }
        };
        records.iter_mut().for_each(|record| record.header.sequence = 0);
        self.push(&mut lane.outbox, records);
        if lane.parking.is_none() {
            self.flow_far_posts(&mut lane)?;
        }
        self.save(lane);
        Ok(())
    }

    /// Until they are pinned to a store they follow the routes, which may now lead to a service of this one.
    pub(super) fn flow_far_posts(&mut self, lane: &mut Open) -> Result<()> {
        let destination = match self.catalog.disabled_broker(lane.database, 9791) {
            Some(parking) => Destination::Waits(parking),
            None if lane.peer().is_some() => Destination::Far,
            None => self.catalog.route(lane.database, &lane.far_service(), None, self.now),
        };
        match destination {
            Destination::Far => self.transmit(lane),
            Destination::Waits(parking) => lane.parking = Some(Box::new(parking)),
            Destination::Refused(error) => lane.parking = Some(Box::new(Parking::new(9796, error.description))),
            Destination::Local(service) => {
                self.budget = self.budget.max(1);
                self.pop_some(&mut lane.outbox, |_| true)?
                    .into_iter()
                    .try_for_each(|record| self.take_post(&service, record))?;
                self.keep_flowing(lane);
            }
        }
        Ok(())
    }

    fn key_lane(&self, database: Id, service: Id, key: &[u8]) -> Uuid {
        let (first, second) = self.catalog.get::<Database>(database).map_or((0, 0), |database| database.secret);
        let hash = SipHasher13::new_with_keys(first, second ^ u64::from(service)).hash(key);
        ids::with_role(uuid::Builder::from_custom_bytes(hash.as_bytes()).into_uuid(), Role::Key)
    }

    fn new_lane(&mut self, service: &Entry<Service>, id: Uuid, key: Option<Bytes>) -> Box<Open> {
        let (database, service) = (service.database, service.id);
        let priority = self.catalog.priority(database, None, service, None);
        self.create(Lane { id, database, service, priority, key, ..Lane::default() })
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
