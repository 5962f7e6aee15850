//! Time-ordered ids whose last three bits say what they name.
//!
//! A dialog's two handles and two first groups are its conversation id with other roles, so each leads to the
//! others without an index.

use uuid::Uuid;

use super::Timestamp;

const ROLE_BITS: u128 = 0b111;
const COUNTER_BITS: u32 = 26;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// A conversation, a message, a broker, or the lane of a single post.
    Plain = 0,
    InitiatorHandle = 1,
    InitiatorGroup = 2,
    TargetHandle = 3,
    TargetGroup = 4,
    /// The lane of the posts that share a service and a key.
    Key = 5,
}

pub(crate) fn with_role(id: Uuid, role: Role) -> Uuid {
    Uuid::from_u128(id.as_u128() & !ROLE_BITS | role as u128)
}

fn has_role(id: Uuid, role: Role) -> bool {
    id.as_u128() & ROLE_BITS == role as u128
}

pub(crate) fn is_initiator(handle: Uuid) -> bool {
    has_role(handle, Role::InitiatorHandle)
}

pub(crate) fn is_of_key(lane: Uuid) -> bool {
    has_role(lane, Role::Key)
}

pub(crate) fn peer_of(handle: Uuid) -> Uuid {
    with_role(handle, if is_initiator(handle) { Role::TargetHandle } else { Role::InitiatorHandle })
}

/// The lane that a group holds for as long as it has only the one it was made for.
pub(crate) fn founder_of(group: Uuid) -> Uuid {
    if has_role(group, Role::InitiatorGroup) {
        with_role(group, Role::InitiatorHandle)
    } else if has_role(group, Role::TargetGroup) {
        with_role(group, Role::TargetHandle)
    } else {
        group
    }
}

/// Makes version 7 UUIDs that only grow, even if the clock steps back.
pub(crate) struct IdSource {
    random: fastrand::Rng,
    /// Milliseconds, then a counter.
    last: u128,
}

impl IdSource {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), last: 0 }
    }

    pub fn random(&mut self) -> u64 {
        self.random.u64(..)
    }

    pub fn next(&mut self, now: Timestamp) -> Uuid {
        let milliseconds = u128::from(now.0.unsigned_abs() / 1000);
        self.last = (self.last + 1).max(milliseconds << COUNTER_BITS);
        compose(self.last, u128::from(self.random() >> 16) & !ROLE_BITS)
    }

    /// Leaves out so many of the ids that come after the latest.
    pub fn skip(&mut self, count: usize) {
        self.last += count as u128;
    }
}

#[inline]
fn compose(number: u128, random: u128) -> Uuid {
    let (time, high, low) = (number >> COUNTER_BITS, number >> 14 & 0xfff, number & 0x3fff);
    Uuid::from_u128(time << 80 | 7 << 76 | high << 64 | 0b10 << 62 | low << 48 | random)
}

/// Counts on from an id.
#[inline]
pub(crate) fn after(id: Uuid, count: u32) -> Uuid {
    let id = id.as_u128();
    let number = (id >> 80) << COUNTER_BITS | (id >> 64 & 0xfff) << 14 | id >> 48 & 0x3fff;
    if count == 0 { Uuid::from_u128(id) } else { compose(number + u128::from(count), id & ((1 << 48) - 1)) }
}

/// When an id was made, to the millisecond.
pub(crate) fn time_of(id: Uuid) -> Timestamp {
    Timestamp((id.as_u128() >> 80) as i64 * 1000)
}
