//! The memory that one change after another works in, so that a batch of many lanes allocates little for each.

use foldhash::HashMap;
use uuid::Uuid;

use super::Open;
use crate::engine::chunks::Chunks;
use crate::engine::recent::Recent;

/// What a larger change needed is given back.
const KEPT_LANES: usize = 512;

#[derive(Default)]
pub(in crate::engine) struct Workspace {
    pub recent: Recent,
    pub(super) saved: Saved,
    pub(super) rows: Chunks,
}

/// The lanes that a change has saved. Each is written once at the end, however often it changes.
#[derive(Default)]
pub(super) struct Saved {
    /// With a gap for each that has been opened again.
    lanes: Vec<Option<Open>>,
    places: HashMap<Uuid, usize>,
}

impl Saved {
    #[inline]
    pub fn slot(&mut self, id: Uuid) -> Option<&mut Option<Open>> {
        self.lanes.get_mut(*self.places.get(&id)?)
    }

    #[inline]
    pub fn insert(&mut self, lane: Open) {
        let place = *self.places.entry(lane.id).or_insert(self.lanes.len());
        match self.lanes.get_mut(place) {
            Some(slot) => *slot = Some(lane),
            None => self.lanes.push(Some(lane)),
        }
    }

    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = Option<Open>> {
        self.places.clear();
        self.lanes.drain(..)
    }

    pub fn clear(&mut self) {
        drop(self.drain());
        self.places.shrink_to(KEPT_LANES);
        self.lanes.shrink_to(KEPT_LANES);
    }
}
