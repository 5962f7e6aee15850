//! One-way messages, which travel in lanes that exist only while they hold any.

use siphasher::sip128::SipHasher13;
use uuid::Uuid;

use super::{Change, Open, aborted};
use crate::engine::catalog::{BROKER_SERVICE, Database, Destination, Id, Service};
use crate::engine::lane::{Lane, Parking, Remote};
use crate::engine::record::Record;
use crate::model::ids::{self, Role};
use crate::model::system::DEFAULT_PRIORITY;
use crate::model::{Name, Result};

pub(in crate::engine) struct Mailbox {
    database: Id,
    service: Id,
    priority: u8,
    hasher: SipHasher13,
    obstacle: Option<Box<Parking>>,
}

fn key_lane(hasher: &SipHasher13, key: &[u8]) -> Uuid {
    ids::with_role(uuid::Builder::from_custom_bytes(hasher.hash(key).as_bytes()).into_uuid(), Role::Key)
}

impl Change<'_> {
    /// What every post to a service has in common.
    pub fn mailbox(&self, service: Id) -> Result<Mailbox> {
        let found = self.catalog.get::<Service>(service);
        let database = found.ok_or_else(|| aborted("a service that it posted to was dropped"))?.database;
        Ok(Mailbox {
            database,
            service,
            priority: self.catalog.priority(database, None, service, None),
            hasher: self.hasher(database, service),
            obstacle: self.catalog.obstacle(database, service).map(Box::new),
        })
    }

    pub fn post(&mut self, service: Id, key: Option<&[u8]>, mut records: impl AsMut<[Record]>) -> Result<()> {
        self.post_to(&self.mailbox(service)?, key, records.as_mut())
    }

    pub fn post_to(&mut self, mailbox: &Mailbox, key: Option<&[u8]>, records: &mut [Record]) -> Result<()> {
        // A delayed post waits alone, so that it holds up nothing with its key.
        let now = self.now;
        let key_of = |record: &Record| key.filter(|_| record.header.due.is_none_or(|due| due <= now));
        for records in records.chunk_by_mut(|one, next| key_of(one).is_some() && key_of(next).is_some()) {
            let (id, found) = match key_of(&records[0]).map(|key| key_lane(&mailbox.hasher, key)) {
                Some(id) => (id, self.open(id)?),
                None => (ids::with_role(records[0].header.id, Role::Plain), None),
            };
            let lane = found.unwrap_or_else(|| {
                let &Mailbox { database, service, priority, .. } = mailbox;
                let key = key.map(|key| self.space.chunks.copy(key));
                self.create(Lane { id, database, service, priority, key, ..Lane::default() })
            });
            self.admit(mailbox, lane, records);
        }
        Ok(())
    }

    /// Every post from a database to one service of another store travels in one lane, which keeps each key in order.
    pub fn post_far(&mut self, database: Id, service: &Name, mut records: Vec<Record>) -> Result<()> {
        if self.catalog.get::<Database>(database).is_none() {
            return Err(aborted("its database was dropped"));
        }
        let id = key_lane(&self.hasher(database, BROKER_SERVICE), service.as_bytes());
        let mut lane = match self.open(id)? {
            Some(lane) => lane,
            None => {
                let posts = Some((service.clone(), self.ids.next(self.now)));
                let remote = Some(Box::new(Remote { born: self.counters.next_order(), posts, ..Remote::default() }));
                self.create(Lane {
                    id,
                    database,
                    service: BROKER_SERVICE,
                    priority: DEFAULT_PRIORITY,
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

    fn hasher(&self, database: Id, service: Id) -> SipHasher13 {
        let (first, second) = self.catalog.get::<Database>(database).map_or((0, 0), |database| database.secret);
        SipHasher13::new_with_keys(first, second ^ u64::from(service))
    }

    /// Lets posts into the queue, or parks them while it is off.
    #[inline]
    fn admit(&mut self, mailbox: &Mailbox, mut lane: Open, records: &mut [Record]) {
        let is_early = records.iter().any(|record| record.header.due.is_some_and(|due| due > self.now));
        if lane.outbox.is_empty() {
            lane.parking = mailbox.obstacle.clone().filter(|_| !is_early);
        }
        if lane.parking.is_some() {
            self.push(&mut lane.outbox, records)
        } else {
            self.enqueue(&mut lane, records)
        }
        self.save(lane);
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
