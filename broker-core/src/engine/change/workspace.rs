//! The memory that one change after another works in, so that a batch of many lanes allocates little for each.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use uuid::Uuid;

use super::Open;
use crate::engine::chunks::Chunks;
use crate::engine::recent::Recent;

/// What a larger change needed is given back.
const KEPT_LANES: usize = 512;

#[derive(Default)]
pub(in crate::engine) struct Workspace {
    pub recent: Recent,
    /// The lanes that a change has saved, with a gap for each that is open again. Each is written once, at the end.
    pub(super) saved: IndexMap<Uuid, Option<Open>, RandomState>,
    pub(super) chunks: Chunks,
}

impl Workspace {
    pub(super) fn clear(&mut self) {
        self.saved.clear();
        self.saved.shrink_to(KEPT_LANES);
    }
}
