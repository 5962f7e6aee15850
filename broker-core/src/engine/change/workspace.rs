//! The memory that one change after another works in, so that a batch of many lanes allocates and moves little.

use foldhash::HashMap;
use uuid::Uuid;

use super::Open;
use crate::engine::chunks::Chunks;
use crate::engine::footprint::Footprint;
use crate::engine::lane::Tally;
use crate::engine::recent::Recent;

/// What a larger change needed is given back.
const KEPT_LANES: usize = 512;

/// What a change knows about a lane that it has opened.
#[derive(Default)]
pub(super) struct Place {
    /// The lane, from when it is saved until it is written or opened again.
    pub saved: Option<Open>,
    /// Its index rows in the store, if it is there.
    pub stored: Option<Footprint>,
    /// Its shares of the tallies.
    pub counted: [Tally; 2],
}

#[derive(Default)]
pub(in crate::engine) struct Workspace {
    pub recent: Recent,
    pub(super) places: Vec<Place>,
    indexes: HashMap<Uuid, usize>,
    /// The places that have been saved to. Each lane is written once, however often it changes.
    pub(super) unwritten: Vec<usize>,
    pub chunks: Chunks,
}

impl Workspace {
    /// The index of a lane's place, which is made if it has none.
    #[inline]
    pub(super) fn place_of(&mut self, lane: Uuid) -> usize {
        let index = *self.indexes.entry(lane).or_insert(self.places.len());
        self.places.resize_with(self.indexes.len(), Place::default);
        index
    }

    pub(super) fn clear(&mut self) {
        self.places.clear();
        self.places.shrink_to(KEPT_LANES);
        self.indexes.clear();
        self.indexes.shrink_to(KEPT_LANES);
        self.unwritten.clear();
        self.unwritten.shrink_to(KEPT_LANES);
    }
}
