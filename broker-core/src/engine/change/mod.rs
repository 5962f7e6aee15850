//! One commit in the making: the rules applied to the latest state, with nothing visible until it is all done.

mod chores;
mod dead_letters;
mod deadlines;
mod delivery;
mod ending;
mod events;
mod poison;
mod posts;
mod purge;
mod workspace;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use smallvec::SmallVec;
use uuid::Uuid;

pub(super) use chores::{Chore, Sweep};
pub(super) use dead_letters::DeadLetter;
pub(super) use delivery::{Setback, broker_error};
pub(super) use events::{QUEUE_ACTIVATION, QUEUE_DISABLED, check_events};
pub(super) use workspace::Workspace;

use super::catalog::{Catalog, Editor, Id, Queue};
use super::fifo::{Counters, Fifo};
use super::footprint::{Footprint, Pointer, footprint};
use super::keys::{self, Space};
use super::lane::{Lane, Tally};
use super::recent::Stored;
use super::record::Record;
use super::window::{Rank, Ready};
use crate::model::followers::Followers;
use crate::model::ids::{self, IdSource};
use crate::model::{Body, Content, Error, Header, Headers, Result, Timestamp, error};
use crate::store::{Key, Store};

/// How much of an open-ended job one commit does, in messages, lanes or 4 KiB of bodies.
const BUDGET: i64 = 2048;

/// A lane that is being changed. It has to be saved or removed.
pub(super) struct Open {
    lane: Arc<Lane>,
    /// Its index in the workspace.
    place: usize,
    removed: bool,
    /// Whether it has been given something to receive.
    arrived: bool,
}

impl Deref for Open {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        &self.lane
    }
}

impl DerefMut for Open {
    fn deref_mut(&mut self) -> &mut Lane {
        Arc::make_mut(&mut self.lane)
    }
}

/// A lane with something new to receive.
pub(super) struct Arrival {
    pub database: Id,
    pub service: Id,
    pub ready: Ready,
    /// Whether it has a new entry in the ready index.
    pub is_new: bool,
}

/// What a change does to the engine's memory, if it commits.
#[derive(Default)]
pub(super) struct Effects {
    /// In order of id.
    pub tallies: SmallVec<(Id, Tally), 1>,
    pub lanes: SmallVec<(Uuid, Stored), 2>,
    pub ready: SmallVec<(Id, Rank, Option<Ready>), 1>,
    pub arrivals: SmallVec<Arrival, 1>,
    /// A service, one of its queue's meters, and a count of messages.
    pub traffic: SmallVec<(Id, usize, u64), 1>,
    pub earliest_deadline: Option<Key>,
    pub has_chores: bool,
    pub has_sweeps: bool,
    /// Whether the transport may have something new to send.
    pub has_outbound: bool,
    pub warnings: Vec<String>,
}

impl Effects {
    /// Swaps `part` of a tally for `with`.
    #[inline]
    fn recount(&mut self, committed: &HashMap<Id, Tally>, id: Id, part: Tally, with: Tally) {
        let index = self.tallies.binary_search_by_key(&id, |changed| changed.0).unwrap_or_else(|index| {
            self.tallies.insert(index, (id, committed.get(&id).copied().unwrap_or_default()));
            index
        });
        let tally = &mut self.tallies[index].1;
        *tally = tally.replace(part, with);
    }
}

pub(super) struct Change<'a> {
    pub store: &'a mut Store,
    pub catalog: Arc<Catalog>,
    pub counters: Counters,
    pub now: Timestamp,
    pub effects: Effects,
    ids: &'a mut IdSource,
    tallies: &'a HashMap<Id, Tally>,
    space: &'a mut Workspace,
    budget: i64,
}

/// Something that the transaction relied on is gone.
pub(super) fn aborted(what: &str) -> Error {
    error!(TransactionAborted, "the transaction was rolled back, because {what} meanwhile")
}

impl<'a> Change<'a> {
    pub fn new(
        store: &'a mut Store,
        catalog: Arc<Catalog>,
        counters: Counters,
        ids: &'a mut IdSource,
        tallies: &'a HashMap<Id, Tally>,
        space: &'a mut Workspace,
        now: Timestamp,
    ) -> Self {
        space.clear();
        Self { store, catalog, counters, now, effects: Effects::default(), ids, tallies, space, budget: BUDGET }
    }

    pub fn open(&mut self, id: Uuid) -> Result<Option<Open>> {
        let index = self.space.place_of(id);
        let place = &mut self.space.places[index];
        if place.saved.is_some() {
            return Ok(place.saved.take_if(|saved| !saved.removed));
        }
        let load = || Lane::shared(self.store.rows(), id);
        Ok(self.space.recent.take(id).map_or_else(load, Ok)?.map(|lane| {
            (place.stored, place.counted) = (Some(footprint(&lane)), lane.shares().map(|share| share.1));
            Open { lane, place: index, removed: false, arrived: false }
        }))
    }

    /// Opens a lane that does not exist.
    pub fn create(&mut self, lane: impl Into<Arc<Lane>>) -> Open {
        let lane = lane.into();
        self.space.recent.take(lane.id);
        let index = self.space.place_of(lane.id);
        let place = &mut self.space.places[index];
        // One that this change has removed is still in the store.
        if place.saved.take().is_none() {
            (place.stored, place.counted) = Default::default();
        }
        Open { lane, place: index, removed: false, arrived: false }
    }

    /// A lane of posts lasts only as long as it has any.
    pub fn save(&mut self, mut lane: Open) {
        lane.removed |= lane.endpoint.is_none() && lane.fifos().all(Fifo::is_empty);
        let place = &mut self.space.places[lane.place];
        for ((id, share), counted) in lane.shares().iter().zip(&mut place.counted) {
            let share = if lane.removed { &Tally::default() } else { share };
            if share != counted {
                self.effects.recount(self.tallies, *id, std::mem::replace(counted, *share), *share);
            }
        }
        self.space.unwritten.push(lane.place);
        place.saved = Some(lane);
    }

    /// Removes a lane and destroys whatever is still in it.
    fn remove(&mut self, mut lane: Open) -> Result<()> {
        self.remember_endpoint(&lane);
        let Lane { inbox, delayed, outbox, retained, hold, .. } = &mut *lane;
        *hold = None;
        for fifo in inbox.iter_mut().chain([delayed, outbox]).chain(retained).filter(|fifo| !fifo.is_empty()) {
            self.start(Chore::Destroy(std::mem::take(fifo)))?;
        }
        lane.removed = true;
        self.save(lane);
        Ok(())
    }

    /// Writes the saved lanes and brings their index rows up to date.
    pub fn flush(&mut self) {
        let mut unwritten = std::mem::take(&mut self.space.unwritten);
        self.effects.lanes.reserve(unwritten.len());
        self.effects.ready.reserve(unwritten.len());
        for index in unwritten.drain(..) {
            let place = &mut self.space.places[index];
            let Some(Open { lane, removed, arrived, .. }) = place.saved.take() else { continue };
            let stored = place.stored.take();
            match (removed, stored.is_some()) {
                (true, true) => self.store.delete(keys::lane(lane.id)),
                (true, false) => continue,
                (false, true) => self.store.put(keys::lane(lane.id), self.space.chunks.encode(&*lane)),
                (false, false) => self.store.insert(keys::lane(lane.id), self.space.chunks.encode(&*lane)),
            }
            let (old, new) = (stored.unwrap_or_default(), if removed { Footprint::new() } else { footprint(&lane) });
            self.reindex(&lane, &old, &new);
            if let Some(&Pointer::Ready(_, ready)) = new.first() {
                let (database, service, is_new) = (lane.database, lane.service, old.first() != new.first());
                self.effects.arrivals.extend((arrived || is_new).then_some(Arrival {
                    database,
                    service,
                    ready,
                    is_new,
                }));
            }
            self.effects.lanes.push((lane.id, (!removed).then_some(lane)));
        }
        self.space.unwritten = unwritten;
    }

    fn reindex(&mut self, lane: &Lane, old: &[Pointer], new: &[Pointer]) {
        let (id, database, service) = (lane.id, lane.database, lane.service);
        for &old in old.iter().filter(|old| !new.contains(old)) {
            self.store.delete(old.key(id, database, service));
            if let Pointer::Ready(rank, _) = old {
                self.effects.ready.push((service, rank, None));
            }
        }
        for &new in new.iter().filter(|new| !old.contains(new)) {
            let key = new.key(id, database, service);
            if let Pointer::Deadline(_) = new {
                self.note_deadline(&key);
            }
            if let Pointer::Ready(rank, ready) = new {
                self.effects.ready.push((service, rank, Some(ready)));
            }
            self.store.insert(key, new.value(id, service, &mut self.space.chunks));
        }
        self.effects.has_outbound |= matches!(new, [.., Pointer::Outbound(..)]);
    }

    /// Writes all that is left to write.
    pub fn finish(&mut self, counters_before: Counters) {
        self.flush();
        for &(service, ref tally) in &self.effects.tallies {
            let (key, had_row) = (Space::Tally.of(service), self.tallies.contains_key(&service));
            match (*tally == Tally::default(), had_row) {
                (true, true) => self.store.delete(key),
                (true, false) => {}
                (false, true) => self.store.put(key, self.space.chunks.encode(tally)),
                (false, false) => self.store.insert(key, self.space.chunks.encode(tally)),
            }
        }
        if self.counters != counters_before {
            self.store.put(Space::Counters.key(), self.space.chunks.encode(&self.counters));
        }
    }

    fn count_traffic(&mut self, service: Id, meter: usize, count: u64) {
        match self.effects.traffic.last_mut() {
            Some(last) if (last.0, last.1) == (service, meter) => last.2 += count,
            _ => self.effects.traffic.push((service, meter, count)),
        }
    }

    fn tally(&self, service: Id) -> Tally {
        match self.effects.tallies.binary_search_by_key(&service, |changed| changed.0) {
            Ok(index) => self.effects.tallies[index].1,
            Err(_) => self.tallies.get(&service).copied().unwrap_or_default(),
        }
    }

    pub fn queue_tally(&self, queue: &Queue) -> Tally {
        queue.services.iter().map(|&service| self.tally(service)).sum()
    }

    fn note_deadline(&mut self, key: &Key) {
        if self.effects.earliest_deadline.as_ref().is_none_or(|earliest| key < earliest) {
            self.effects.earliest_deadline = Some(key.clone());
        }
    }

    /// Counts a record against the budget. Returns whether there was any left.
    fn spend(budget: &mut i64, record: &Record) -> bool {
        let had_some = *budget > 0;
        *budget -= 1 + (record.inline.len() >> 12) as i64;
        had_some
    }

    fn pop_some(&mut self, fifo: &mut Fifo, wanted: impl Fn(&Record) -> bool) -> Result<Vec<Record>> {
        fifo.pop(self.store, |record| wanted(record) && Self::spend(&mut self.budget, record))
    }

    fn push(&mut self, fifo: &mut Fifo, mut records: impl AsMut<[Record]>) {
        fifo.push(records.as_mut(), self.store, &mut self.counters, &mut self.space.chunks);
    }

    pub fn random(&mut self) -> u64 {
        self.ids.random()
    }

    #[inline(always)]
    pub fn new_record(&mut self, content: Content, body: Body) -> Record {
        let header = Header {
            id: self.ids.next(self.now),
            content,
            sequence: 0,
            order: 0,
            sent_at: self.now,
            enqueued_at: self.now,
            due: None,
            encoding: body.encoding,
            headers: Headers::new(),
            peer: None,
        };
        Record::new(header, body.bytes)
    }

    /// `record` must be the latest that was made, as its followers get the ids after its own.
    pub fn lead(&mut self, record: Record, followers: Followers) -> Record {
        self.ids.skip(followers.len());
        record.followed_by(followers)
    }

    /// Puts a lane in a group. The lane that the group was made for becomes a member like any other.
    pub fn join(&mut self, lane: &mut Open, group: Uuid) -> Result<()> {
        lane.shared_group = Some(group);
        if ids::founder_of(group) != lane.id
            && let Some(mut founder) = self.open(ids::founder_of(group))?
        {
            if founder.group() == group && founder.database == lane.database && founder.endpoint.is_some() {
                founder.shared_group = Some(group);
            }
            self.save(founder);
        }
        Ok(())
    }

    /// Changes the catalog, and sees to all that follows from it.
    pub fn edit(
        &mut self,
        mut editor: Editor,
        statement: Option<&str>,
        edit: impl FnOnce(&mut Editor) -> Result<()>,
    ) -> Result<()> {
        edit(&mut editor)?;
        if !editor.has_changes() {
            return Ok(());
        }
        let before = self.adopt(editor.catalog, editor.writes);
        editor.events.iter().try_for_each(|event| self.notify_ddl(&before, event, statement))?;
        editor.sweeps.into_iter().try_for_each(|sweep| self.start_sweep(sweep))?;
        self.start(Chore::RetryParked { from: Bytes::new() })
    }

    /// Returns the catalog as it was.
    fn adopt(&mut self, catalog: Catalog, writes: Vec<(Key, Option<Bytes>)>) -> Arc<Catalog> {
        writes.into_iter().for_each(|(key, value)| self.write(key, value));
        std::mem::replace(&mut self.catalog, Arc::new(catalog))
    }

    pub fn write(&mut self, key: Key, value: Option<Bytes>) {
        match value {
            Some(value) => self.store.put(key, value),
            None => self.store.delete(key),
        }
    }

    /// An editor for a change that the broker makes by itself.
    pub fn editor(&self, database: Id) -> Editor {
        Editor::new(&self.catalog, database, self.now, 0)
    }
}
