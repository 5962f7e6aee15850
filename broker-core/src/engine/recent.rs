//! The lanes that were used lately, decoded. Most are read again within the next commit or two.

use std::sync::Arc;

use uuid::Uuid;

use super::lane::Lane;
use crate::model::Result;
use crate::store::Layers;

const SLOT_BITS: u32 = 12;

/// What the store holds under an id.
pub(super) type Stored = Option<Arc<Lane>>;

/// Each id has one slot, which it takes from whichever had it before. A slot holds only what is committed.
pub(super) struct Recent(Vec<Option<(Uuid, Stored)>>);

impl Default for Recent {
    fn default() -> Self {
        Self(vec![None; 1 << SLOT_BITS])
    }
}

impl Recent {
    fn slot(&mut self, id: Uuid) -> &mut Option<(Uuid, Stored)> {
        // Multiplying by the golden ratio parts the two sides of a dialog, which differ only in their last bits.
        &mut self.0[(id.as_u64_pair().1.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize]
    }

    /// `rows` must hold no write that could still be undone.
    pub fn get(&mut self, rows: &Layers, id: Uuid) -> Result<Stored> {
        match self.slot(id) {
            Some((held, lane)) if *held == id => Ok(lane.clone()),
            slot => Ok(slot.insert((id, Lane::load(rows, id)?.map(Arc::new))).1.clone()),
        }
    }

    /// For a lane that is about to change.
    pub fn take(&mut self, id: Uuid) -> Option<Stored> {
        self.slot(id).take_if(|(held, _)| *held == id).map(|(_, lane)| lane)
    }

    pub fn put(&mut self, id: Uuid, lane: Stored) {
        *self.slot(id) = Some((id, lane));
    }
}
