//! A note of the messages that the owning process has in hand, so that its death counts as a strike against them.
//!
//! The note is plain mapped memory: it costs no system call, outlives a killed process, and is only ever a hint.

use uuid::Uuid;

use crate::store::Scratch;

const SLOT_BYTES: usize = 32;
/// Room for this many lanes. Any more go unnoted.
const SLOTS: usize = 4096;
pub(crate) const HELD_BYTES: usize = SLOT_BYTES * SLOTS;

/// The messages of a lane's stream that come before `end`.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    pub lane: Uuid,
    pub stream: u64,
    pub end: u64,
}

pub(super) struct Held {
    memory: Scratch,
    free: Vec<usize>,
}

impl Held {
    /// Also returns what the last owner left behind.
    pub fn new(mut memory: Scratch) -> (Self, Vec<Taken>) {
        let mut left = Vec::new();
        for slot in memory.as_chunks_mut::<SLOT_BYTES>().0.iter_mut().filter(|slot| **slot != [0; SLOT_BYTES]) {
            let [high, low, stream, end] = std::array::from_fn(|index| u64::from_le_bytes(slot.as_chunks().0[index]));
            left.push(Taken { lane: Uuid::from_u64_pair(high, low), stream, end });
            slot.fill(0);
        }
        (Self { memory, free: (0..SLOTS).rev().collect() }, left)
    }

    /// Writes to `slot`, or to a free one. Returns the slot.
    pub fn note(&mut self, slot: Option<usize>, taken: Taken) -> Option<usize> {
        let slot = slot.or_else(|| self.free.pop())?;
        let (high, low) = taken.lane.as_u64_pair();
        self.slot(slot).copy_from_slice([high, low, taken.stream, taken.end].map(u64::to_le_bytes).as_flattened());
        Some(slot)
    }

    pub fn clear(&mut self, slot: usize) {
        self.slot(slot).fill(0);
        self.free.push(slot);
    }

    fn slot(&mut self, slot: usize) -> &mut [u8] {
        &mut self.memory[slot * SLOT_BYTES..][..SLOT_BYTES]
    }
}
