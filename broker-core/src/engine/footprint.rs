//! The index rows that a lane implies. They are derived, never edited, so they cannot drift from it.

use bytes::Bytes;
use uuid::Uuid;

use super::catalog::Id;
use super::keys;
use super::lane::{Hold, Lane, Parking};
use super::window::{Rank, Ready};
use crate::model::Timestamp;
use crate::store::Key;

/// One index row, apart from the lane that it points to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pointer {
    Ready(Rank, Ready),
    Member(Uuid),
    ReadyMember(Uuid, Rank),
    Deadline(Timestamp),
    Parked,
    Resting,
    Quarantined(Uuid),
    /// A destination and a priority.
    Outbound(Uuid, u8),
}

/// Each index has its own place, so that two footprints compare place by place.
pub(super) type Footprint = [Option<Pointer>; 8];

pub(super) fn footprint(lane: &Lane) -> Footprint {
    let ready = lane.ready_head().map(|head| (lane.rank(head.order), head.enqueued_at));
    let is_in_transit =
        !lane.outbox.is_empty() && lane.parking.as_ref().is_some_and(|it| it.number == Parking::IN_TRANSIT);
    let is_resting =
        lane.hold.is_some() || !lane.delayed.is_empty() || lane.retained.iter().any(|fifo| !fifo.is_empty());
    [
        ready.map(|(rank, since)| Pointer::Ready(rank, Ready { lane: lane.id, group: lane.group(), since })),
        lane.shared_group.map(Pointer::Member),
        lane.shared_group.zip(ready).map(|(group, (rank, _))| Pointer::ReadyMember(group, rank)),
        lane.deadline().map(Pointer::Deadline),
        (!lane.outbox.is_empty()).then_some(Pointer::Parked),
        is_resting.then_some(Pointer::Resting),
        match lane.hold.as_deref() {
            Some(Hold::Quarantine { message, .. }) => Some(Pointer::Quarantined(*message)),
            _ => None,
        },
        is_in_transit
            .then(|| lane.destination().zip(lane.remote.as_ref()))
            .flatten()
            .map(|(to, remote)| Pointer::Outbound(to, remote.level)),
    ]
}

impl Pointer {
    pub fn key(self, lane: Uuid, database: Id, service: Id) -> Key {
        match self {
            Self::Ready(rank, _) => keys::ready(service, rank),
            Self::Member(group) => keys::group_members(database, group).and(lane),
            Self::ReadyMember(group, rank) => keys::group_ready(database, group).and(rank.to_bytes()),
            Self::Deadline(due) => keys::deadline(due, &keys::lane(lane)),
            Self::Parked => keys::parked().and(database.to_be_bytes()).and(lane),
            Self::Resting => keys::resting(service).and(lane),
            Self::Outbound(destination, level) => keys::outbound().and(destination).and([!level]).and(lane),
            Self::Quarantined(message) => keys::quarantine(database, message),
        }
    }

    pub fn value(self, lane: Uuid, service: Id) -> Bytes {
        match self {
            Self::Ready(_, ready) => keys::encode(&ready),
            Self::Member(_) => keys::encode(&service),
            Self::ReadyMember(..) | Self::Quarantined(_) => keys::encode(&lane),
            Self::Deadline(_) | Self::Parked | Self::Resting | Self::Outbound(..) => Bytes::new(),
        }
    }
}
