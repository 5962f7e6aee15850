//! The writes since a checkpoint, in memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::ops::Bound;

use bytes::Bytes;

use super::{Key, Lsn};

/// What an entry costs in memory beyond its key and value.
const ENTRY_OVERHEAD: usize = 160;

#[derive(Clone)]
pub(super) struct Entry {
    /// `None` hides the row in the layers below.
    pub value: Option<Bytes>,
    pub lsn: Lsn,
    /// Whether a layer below may hold the key.
    shadows: bool,
}

impl Entry {
    fn cost(&self, key: &Key) -> u64 {
        (ENTRY_OVERHEAD + key.len() + self.value.as_ref().map_or(0, Bytes::len)) as u64
    }
}

#[derive(Clone, Default)]
pub(super) struct Overlay {
    spaces: [BTreeMap<Key, Entry>; Key::SPACES],
    bytes: u64,
}

fn space_of(key: &[u8]) -> usize {
    key.first().map_or(0, |&space| usize::from(space) % Key::SPACES)
}

impl Overlay {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.spaces[space_of(key)].get(key)
    }

    /// The entries from `from` to the end of its space.
    pub fn range(&self, from: &Key) -> impl Iterator<Item = (&Key, &Entry)> + use<'_> {
        self.spaces[space_of(from)].range::<Key, _>((Bound::Included(from), Bound::Unbounded))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        self.spaces.iter().flatten()
    }

    /// Returns the entry that was there.
    pub fn write(&mut self, key: &Key, value: Option<Bytes>, may_exist: bool, lsn: Lsn) -> Option<Entry> {
        let mut entry = Entry { value, lsn, shadows: may_exist };
        let replaced = match self.spaces[space_of(key)].entry(key.clone()) {
            Slot::Occupied(slot) if entry.value.is_none() && !slot.get().shadows => Some(slot.remove()),
            Slot::Occupied(mut slot) => {
                entry.shadows = slot.get().shadows;
                self.bytes += entry.cost(key);
                Some(slot.insert(entry))
            }
            Slot::Vacant(slot) => {
                self.bytes += slot.insert(entry).cost(key);
                None
            }
        };
        self.bytes -= replaced.as_ref().map_or(0, |entry| entry.cost(key));
        replaced
    }

    /// Undoes a write, given what it returned.
    pub fn restore(&mut self, key: Key, entry: Option<Entry>) {
        let space = &mut self.spaces[space_of(&key)];
        self.bytes -= space.remove(&key).map_or(0, |entry| entry.cost(&key));
        if let Some(entry) = entry {
            self.bytes += entry.cost(&key);
            space.insert(key, entry);
        }
    }
}
