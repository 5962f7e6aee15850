//! The rules between stores: what is sent, what is taken, and what each side remembers so that nothing comes twice.

mod inbound;
mod outbound;
mod permissions;
mod receipts;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::catalog::{Database, Id, Peer, SHARED};
use super::change::Change;
use super::keys;
use super::lane::{Lane, Parking};
use super::{Answer, Engine, Session};
use crate::model::request::Reply;
use crate::model::transmission::{Frame, Report, StoreId, Target, Transmit};
use crate::model::{Name, Result, Timestamp, ensure};
use crate::store::Layers;

/// What a store keeps about each store that it has dealt with.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dealings {
    stamp: u64,
    seen: u64,
    /// A frame with a lower stamp is from before something was forgotten, so it may start nothing.
    floor: u64,
    /// Lanes born before this queuing order belong to a past that the two stores no longer share.
    pub distrusted_before: u64,
    pub went_back: Option<Timestamp>,
    pub peer_went_back: Option<Timestamp>,
    /// The route that it was last found by.
    way: Option<(Id, Target)>,
}

impl Dealings {
    pub fn load(rows: &Layers, peer: StoreId) -> Result<Self> {
        Ok(keys::load(rows, &keys::dealings().and(peer))?.unwrap_or_default())
    }

    fn save(&self, change: &mut Change, peer: StoreId) {
        change.store.put(keys::dealings().and(peer), keys::encode(self));
    }

    fn frame(&self) -> Frame {
        Frame { stamp: self.stamp, seen: self.seen, went_back: self.went_back, ..Frame::default() }
    }
}

/// What the engine knows of its transport.
#[derive(Default)]
pub(super) struct Network {
    /// The session that runs it, what it last said, and when.
    pub transport: Option<(u64, Report, Timestamp)>,
    /// Grows whenever there may be something new for it to do.
    pub version: u64,
}

impl Network {
    /// Why a lane's outbox waits, which is empty if it is simply on its way.
    pub fn status(&self, rows: &Layers, lane: &Lane) -> Result<String> {
        let Some(parking) = &lane.parking else { return Ok(String::new()) };
        let retrying = |text: &str, at: Timestamp| format!("{text}; the next try is at {at} UTC");
        let (Some(destination), Parking::IN_TRANSIT) = (lane.destination(), parking.number) else {
            let retry_at = parking.retry_at.filter(|_| !parking.text.is_empty());
            return Ok(retry_at.map_or_else(|| parking.text.clone(), |at| retrying(&parking.text, at)));
        };
        if is_held(rows)? {
            return Ok(
                "the store is a backup or was restored from one, so it holds its traffic with other stores until \
                       a broker option is set"
                    .into(),
            );
        }
        let Some((_, report, reported_at)) = &self.transport else {
            return Ok(no_transport(&lane.far_service()));
        };
        let obstacle = report.obstacles.iter().find(|obstacle| obstacle.0 == destination);
        Ok(obstacle.map_or_else(
            || parking.text.clone(),
            |(_, text, pause)| if pause.is_zero() { text.clone() } else { retrying(text, *reported_at + *pause) },
        ))
    }
}

pub(super) fn no_transport(service: &str) -> String {
    format!("no transport is running to reach service {service:?}; it is tried as soon as one starts")
}

pub(super) fn is_held(rows: &Layers) -> Result<bool> {
    Ok(rows.get(&keys::held())?.is_some())
}

impl Engine {
    pub(super) fn transmit(
        &mut self,
        session: &Session,
        database: &Name,
        request: &mut Transmit,
        now: Timestamp,
    ) -> Result<Answer> {
        let unhurried = |reply| Ok(Answer { reply, shows: 0 });
        let reply = match request {
            Transmit::Report(report) => {
                self.network.transport = report.take().map(|report| (session.number, report, now));
                return unhurried(Reply::DONE);
            }
            Transmit::Destinations if is_held(self.store.rows())? => return unhurried(Reply::Destinations(Vec::new())),
            Transmit::Destinations => return unhurried(Reply::Destinations(self.destinations(now)?)),
            Transmit::Locate(target) => {
                let forwards_by =
                    self.catalog.database(&"msdb".into()).into_iter().chain(self.catalog.database(database));
                let databases: Vec<Id> = forwards_by.map(|database| database.id).collect();
                return unhurried(Reply::Location(self.catalog.locate(&databases, target, now)));
            }
            Transmit::Pin { destination, copies } => {
                Reply::Done(self.change(now, false, |change| change.pin(*destination, copies))?)
            }
            Transmit::Collect(request) => {
                Reply::Collected(self.change(now, false, |change| change.collect(request))?.into())
            }
            Transmit::Deliver(peer, frames) => {
                ensure!(
                    !is_held(self.store.rows())?,
                    Unavailable,
                    "the store was restored, and holds its traffic until a broker option is set"
                );
                let peer = self.catalog.peer(*peer)?.clone();
                let grows = frames.iter().any(|frame| !frame.packets.is_empty());
                Reply::Delivered(
                    self.change(now, grows, |change| change.deliver(&peer, std::mem::take(frames)))?.into(),
                )
            }
        };
        Ok(Answer { reply, shows: self.store.lsn() })
    }
}

impl super::catalog::Catalog {
    pub(super) fn peer(&self, id: Uuid) -> Result<&super::catalog::Shared<Peer>> {
        self.all::<Peer>(SHARED)
            .find(|peer| peer.store == id)
            .ok_or_else(|| crate::model::error!(Denied, "store {id} is not trusted"))
    }

    fn honors_priority(&self, database: Id) -> bool {
        self.get::<Database>(database).is_some_and(|database| database.honor_priority)
    }
}
