//! The front of a service's ready index, in memory, so that choosing a group skips neither tombstones nor locks.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::catalog::{Id, Priority};
use super::keys::{self, Space};
use crate::model::{Result, Timestamp};
use crate::store::Layers;

const REFILL_ENTRIES: usize = 256;
const MAX_ENTRIES: usize = 2048;
const ORDER_BITS: u32 = 60;

/// Orders lanes by falling priority, then by the arrival of their earliest message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Rank(u64);

impl Rank {
    const END: Self = Self(u64::MAX);

    pub fn new(priority: u8, order: u64) -> Self {
        Self(u64::from(Priority::HIGHEST_LEVEL.saturating_sub(priority)) << ORDER_BITS | order)
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    pub fn ending(key: &[u8]) -> Result<Self> {
        key.last_chunk().map(|bytes| Self(u64::from_be_bytes(*bytes))).ok_or_else(|| keys::damaged("a ready entry"))
    }
}

/// A lane that can be received from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Ready {
    pub lane: Uuid,
    pub group: Uuid,
    pub since: Timestamp,
}

#[derive(Default)]
pub(super) struct Window {
    /// Every entry before the horizon that is not claimed, in order. Most join at the back and leave at the front.
    open: VecDeque<(Rank, Ready)>,
    /// Entries whose group a transaction was found to hold. It hands them back when it ends.
    claimed: HashMap<Rank, Ready>,
    horizon: Rank,
}

fn read(rows: &Layers, service: Id, from: Rank, limit: usize) -> Result<Vec<(Rank, Ready)>> {
    let found = rows.first(&Space::Ready.of(service), &keys::ready(service, from), limit)?;
    found.iter().map(|(key, value)| Ok((Rank::ending(key)?, keys::decode(value)?))).collect()
}

impl Window {
    /// The best entry that is not claimed.
    pub fn first(&mut self, rows: &Layers, service: Id) -> Result<Option<(Rank, Ready)>> {
        while self.open.is_empty() && self.horizon != Rank::END {
            let mut entries = read(rows, service, self.horizon, REFILL_ENTRIES + 1)?;
            self.horizon = entries.drain(REFILL_ENTRIES.min(entries.len())..).next().map_or(Rank::END, |next| next.0);
            self.open.extend(entries.into_iter().filter(|(rank, _)| !self.claimed.contains_key(rank)));
        }
        Ok(self.open.front().copied())
    }

    pub fn claim_first(&mut self) {
        self.open.pop_front().map(|(rank, ready)| self.claimed.insert(rank, ready));
    }

    /// Returns whether the entry still exists.
    pub fn unclaim(&mut self, rank: Rank) -> bool {
        self.claimed.remove(&rank).map(|ready| self.insert(rank, ready)).is_some()
    }

    pub fn insert(&mut self, rank: Rank, ready: Ready) {
        match self.find(rank) {
            _ if rank >= self.horizon => {}
            Ok(place) => self.open[place].1 = ready,
            Err(place) => self.open.insert(place, (rank, ready)),
        }
        if self.open.len() > MAX_ENTRIES
            && let Some((last, _)) = self.open.pop_back()
        {
            self.horizon = last;
        }
    }

    pub fn remove(&mut self, rank: Rank) {
        if self.claimed.remove(&rank).is_none()
            && let Ok(place) = self.find(rank)
        {
            self.open.remove(place);
        }
    }

    /// Its place among the open entries, or the place that it would take.
    fn find(&self, rank: Rank) -> Result<usize, usize> {
        if self.open.back().is_none_or(|last| last.0 < rank) {
            return Err(self.open.len());
        }
        self.open.binary_search_by_key(&rank, |entry| entry.0)
    }

    /// When the oldest ready message arrived. It heads the index at one of the ten priorities.
    pub fn oldest(&mut self, rows: &Layers, service: Id) -> Result<Option<Timestamp>> {
        self.first(rows, service)?;
        let mut oldest = Vec::from_iter(self.claimed.values().map(|ready| ready.since).min());
        for start in (1..=Priority::HIGHEST_LEVEL).map(|priority| Rank::new(priority, 0)) {
            let known = self.open.get(self.open.partition_point(|entry| entry.0 < start));
            oldest.extend(known.map(|(_, ready)| ready.since));
            if known.is_none() && self.horizon != Rank::END {
                oldest.extend(read(rows, service, start.max(self.horizon), 1)?.iter().map(|(_, ready)| ready.since));
            }
        }
        Ok(oldest.into_iter().min())
    }
}
