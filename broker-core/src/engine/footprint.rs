//! The index rows that a lane implies. They are derived, never edited, so they cannot drift from it.

use bytes::Bytes;
use smallvec::SmallVec;
use uuid::Uuid;

use super::catalog::Id;
use super::chunks::Chunks;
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

/// Most lanes are in one index at most. The ready index comes first.
pub(super) type Footprint = SmallVec<Pointer, 1>;

pub(super) fn footprint(lane: &Lane) -> Footprint {
    let mut pointers = Footprint::new();
    if let Some(head) = lane.ready_head() {
        let rank = lane.rank(head.order);
        pointers.push(Pointer::Ready(rank, Ready { lane: lane.id, group: lane.group(), since: head.enqueued_at }));
        if let Some(group) = lane.shared_group {
            pointers.push(Pointer::ReadyMember(group, rank));
        }
    }
    if let Some(group) = lane.shared_group {
        pointers.push(Pointer::Member(group));
    }
    if let Some(due) = lane.deadline() {
        pointers.push(Pointer::Deadline(due));
    }
    if lane.hold.is_some() || !lane.delayed.is_empty() || lane.retained.iter().any(|fifo| !fifo.is_empty()) {
        pointers.push(Pointer::Resting);
    }
    if let Some(Hold::Quarantine { message, .. }) = lane.hold.as_deref() {
        pointers.push(Pointer::Quarantined(*message));
    }
    if !lane.outbox.is_empty() {
        pointers.push(Pointer::Parked);
        if lane.parking.as_ref().is_some_and(|parking| parking.number == Parking::IN_TRANSIT) {
            pointers
                .extend(lane.destination().zip(lane.remote.as_ref()).map(|(to, far)| Pointer::Outbound(to, far.level)));
        }
    }
    pointers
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

    pub fn value(self, lane: Uuid, service: Id, chunks: &mut Chunks) -> Bytes {
        match self {
            Self::Ready(_, ready) => chunks.encode(&ready),
            Self::Member(_) => chunks.encode(&service),
            Self::ReadyMember(..) | Self::Quarantined(_) => chunks.encode(&lane),
            Self::Deadline(_) | Self::Parked | Self::Resting | Self::Outbound(..) => Bytes::new(),
        }
    }
}
