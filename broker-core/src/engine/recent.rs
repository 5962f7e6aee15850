//! The lanes that were used lately, decoded. Most are read again within the next commit or two.

use std::sync::Arc;

use foldhash::HashMap;
use uuid::Uuid;

use super::lane::Lane;
use crate::model::{Result, ids};
use crate::store::Layers;

/// At this many it starts afresh.
const MAX_LANES: usize = 7000;

/// What the store holds under an id.
pub(super) type Stored = Option<Arc<Lane>>;

/// It holds only what is committed. A lane that is changing leaves a gap, which is quicker to fill than a new entry.
#[derive(Default)]
pub(super) struct Recent(HashMap<Uuid, Option<Stored>>);

impl Recent {
    /// `rows` must hold no write that could still be undone.
    pub fn get(&mut self, rows: &Layers, id: Uuid) -> Result<Stored> {
        if let Some(Some(lane)) = self.0.get(&id) {
            return Ok(lane.clone());
        }
        let lane = Lane::shared(rows, id)?;
        self.put(id, lane.clone());
        Ok(lane)
    }

    /// For a lane that is about to change.
    pub fn take(&mut self, id: Uuid) -> Option<Stored> {
        self.0.get_mut(&id)?.take()
    }

    /// Small allocations that outlived an overlay would split the heap's free space into pieces too small for runs.
    pub fn free_lanes(&mut self) {
        self.0.retain(|_, lane| matches!(lane, Some(None)));
    }

    pub fn put(&mut self, id: Uuid, lane: Stored) {
        if self.0.len() >= MAX_LANES {
            self.0.clear();
        }
        // Only the lane of a key ever comes back.
        if lane.is_some() || ids::is_of_key(id) {
            self.0.insert(id, Some(lane))
        } else {
            self.0.remove(&id)
        };
    }
}
