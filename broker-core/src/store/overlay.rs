//! The writes since a checkpoint, in memory.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry as Slot;
use std::sync::OnceLock;

use bytes::Bytes;
use foldhash::HashMap;

use super::{Key, Lsn};

/// What an entry costs in memory beyond its key and value.
const ENTRY_OVERHEAD: usize = 192;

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

/// The entries of one space. Most come and go without a scan, so their order is kept only from the first scan
/// until they have all gone.
#[derive(Clone, Default)]
struct Entries {
    by_key: HashMap<Key, Entry>,
    order: OnceLock<BTreeSet<Key>>,
}

#[derive(Clone, Default)]
pub(super) struct Overlay {
    spaces: [Entries; Key::SPACES],
    bytes: u64,
}

fn space_of(key: &[u8]) -> usize {
    key.first().map_or(0, |&space| usize::from(space) % Key::SPACES)
}

impl Overlay {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn len(&self) -> u64 {
        self.spaces.iter().map(|space| space.by_key.len() as u64).sum()
    }

    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.spaces[space_of(key)].by_key.get(key)
    }

    /// The entries from `from` to the end of its space.
    pub fn range(&self, from: &Key) -> impl Iterator<Item = (&Key, &Entry)> + use<'_> {
        let Entries { by_key, order } = &self.spaces[space_of(from)];
        order.get_or_init(|| by_key.keys().cloned().collect()).range(from..).map(|key| (key, &by_key[key]))
    }

    /// Every entry, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        self.spaces.iter().flat_map(|space| {
            let mut entries = Vec::from_iter(&space.by_key);
            entries.sort_unstable_by_key(|entry| entry.0);
            entries
        })
    }

    /// Returns the entry that was there.
    #[inline]
    pub fn write(&mut self, key: &Key, value: Option<Bytes>, may_exist: bool, lsn: Lsn) -> Option<Entry> {
        self.set(key, |old| {
            let shadows = old.map_or(may_exist, |old| old.shadows);
            (value.is_some() || shadows).then_some(Entry { value, lsn, shadows })
        })
    }

    /// Undoes a write, given what it returned.
    pub fn restore(&mut self, key: &Key, entry: Option<Entry>) {
        self.set(key, |_| entry);
    }

    #[inline]
    fn set(&mut self, key: &Key, make: impl FnOnce(Option<&Entry>) -> Option<Entry>) -> Option<Entry> {
        let Entries { by_key, order } = &mut self.spaces[space_of(key)];
        let slot = by_key.entry(key.clone());
        let entry = make(if let Slot::Occupied(slot) = &slot { Some(slot.get()) } else { None });
        self.bytes += entry.as_ref().map_or(0, |entry| entry.cost(key));
        let replaced = match (slot, entry) {
            (Slot::Occupied(mut slot), Some(entry)) => Some(slot.insert(entry)),
            (Slot::Occupied(slot), None) => {
                if order.get_mut().is_some_and(|order| order.remove(key) && order.is_empty()) {
                    order.take();
                }
                Some(slot.remove())
            }
            (Slot::Vacant(slot), Some(entry)) => {
                order.get_mut().map(|order| order.insert(key.clone()));
                slot.insert(entry);
                None
            }
            (Slot::Vacant(_), None) => None,
        };
        self.bytes -= replaced.as_ref().map_or(0, |entry| entry.cost(key));
        replaced
    }
}
