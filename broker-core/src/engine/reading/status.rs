//! The views that say how things are going. None takes longer as messages pile up.

use bytes::Bytes;

use super::{Reader, row};
use crate::engine::catalog::{Catalog, Contract, Destination, Id, Queue, Service};
use crate::engine::lane::{Lane, Parking, Tally};
use crate::engine::locks::Resource;
use crate::engine::waiters::Interest;
use crate::engine::{Engine, keys, network};
use crate::model::request::Page;
use crate::model::{DialogSpec, Result, Row, Timestamp, system};

impl Engine {
    pub(super) fn queue_status(&mut self, catalog: &Catalog, database: Id, now: Timestamp) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for queue in catalog.every::<Queue>().filter(|queue| queue.database == database) {
            let (stats, monitor) = (self.stats(queue, now)?, self.monitors.get(&queue.id));
            let [arrived, received] = self.traffic.get(&queue.id).copied().unwrap_or_default();
            let working = self.transactions.values().filter(|tx| tx.queues_received_from().contains(&queue.id)).count();
            rows.push(row! {
                queue: queue.name.clone(),
                enabled: stats.enabled,
                ready: stats.ready,
                in_flight: stats.in_flight,
                delayed: stats.delayed,
                quarantined: stats.quarantined,
                blocked: stats.blocked,
                bytes: stats.bytes,
                oldest_age: stats.oldest_age.map(|age| age.as_secs_f64()),
                arrival_rate: arrived.rate(now),
                receive_rate: received.rate(now),
                readers: (working + self.waiters.count(Interest::Queue(queue.id))) as u64,
                arrived_total: arrived.total,
                received_total: received.total,
                last_received_time: received.latest,
                half_ended_dialogs: self.tally(queue).half_ended,
                failures_in_a_row: monitor.map_or(0, |monitor| monitor.rollbacks),
                last_failure: monitor.and_then(|monitor| monitor.last_failure.clone()),
            });
        }
        Ok(rows)
    }

    pub(super) fn store_status(&self, database: Id) -> Result<Row> {
        let (store_bytes, free_bytes) = self.store.disk_usage()?;
        let tally = self.tallies.get(&Tally::of_database(database)).copied().unwrap_or_default();
        Ok(row! {
            outbound: tally.outbound,
            dead_letters: tally.dead_letters,
            store_bytes: store_bytes,
            free_bytes: free_bytes,
            is_transport_running: self.network.transport.is_some(),
            is_held: network::is_held(self.store.rows())?,
        })
    }

    pub(super) fn group_holders(&self, database: Id, now: Timestamp) -> Vec<Row> {
        let holders = self.transactions.values().filter_map(|tx| {
            let mut groups = tx.locks.iter().filter_map(|lock| match lock {
                Resource::Group(of, group) if *of == database => Some(*group),
                _ => None,
            });
            let (first, seconds) = (groups.next()?, now.since(tx.holds_since?).as_secs_f64());
            Some(row! { conversation_group_id: first, groups: 1 + groups.count() as u64, process_id: tx.process, held_for: seconds })
        });
        holders.collect()
    }
}

impl Reader<'_> {
    /// A row for each dialog or stream of posts in the transmission queue.
    pub(super) fn parked_lanes(&self, from: &Bytes) -> Result<Page<Row>> {
        self.page(&keys::parked().and(self.database.to_be_bytes()), from, |key, _, rows| {
            let lane = Lane::indexed(self.rows, keys::trailing_id(key)?)?;
            let envelope = lane.outbound_envelope(self.catalog);
            rows.push(row! {
                conversation_handle: envelope.dialog,
                from_service_name: envelope.far_service.clone(),
                to_service_name: envelope.service.clone(),
                service_contract_name: envelope.contract.clone(),
                messages: lane.outbox.len(),
                number: lane.parking.as_ref().map(|parking| parking.number),
                transmission_status: self.network.status(self.rows, &lane)?,
            });
            Ok(0)
        })
    }

    /// What would become of the first message of a dialog, in the columns of a parked lane. `number` is 0 if it would arrive.
    pub(super) fn path(&self, spec: &DialogSpec, now: Timestamp) -> Result<Row> {
        let (catalog, contract) = (self.catalog, spec.contract.clone().unwrap_or(system::DEFAULT.into()));
        catalog.named::<Service>(self.database, &spec.from_service)?;
        catalog.named::<Contract>(self.database, &contract)?;
        let destination = catalog.route(self.database, &spec.to_service, spec.broker_id.as_deref(), now);
        let parking = catalog.disabled_broker(self.database, 9791).or(match destination {
            Destination::Waits(parking) => Some(parking),
            Destination::Refused(error) => Some(Parking::new(Parking::FAILED, error.description)),
            Destination::Far => {
                let status = self.network.transport.is_none().then(|| network::no_transport(&spec.to_service));
                Some(Parking::new(Parking::IN_TRANSIT, status.unwrap_or_default()))
            }
            Destination::Local(service) => {
                let refusal = catalog.accepted_contract(&service, &contract).err();
                refusal
                    .map(|error| Parking::new(Parking::FAILED, error.description))
                    .or(catalog.obstacle(self.database, service.id))
            }
        });
        Ok(row! {
            to_service_name: spec.to_service.clone(),
            service_contract_name: contract,
            number: parking.as_ref().map_or(0, |parking| parking.number),
            transmission_status: parking.map(|parking| parking.text),
        })
    }
}
