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

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use uuid::Uuid;

pub(super) use chores::{Chore, Sweep};
pub(super) use dead_letters::DeadLetter;
pub(super) use delivery::{Setback, broker_error};
pub(super) use events::{QUEUE_ACTIVATION, QUEUE_DISABLED, check_events};

use super::catalog::{Catalog, Editor, Id, Queue};
use super::fifo::{Counters, Fifo, Record};
use super::footprint::{Footprint, Pointer, footprint};
use super::keys::{self, Space};
use super::lane::{Lane, Tally};
use super::window::{Rank, Ready};
use crate::model::ids::{self, IdSource};
use crate::model::{Body, Content, Error, Header, Headers, Result, Timestamp, error};
use crate::store::{Key, Store};

/// How much of an open-ended job one commit does, in messages, lanes or 4 KiB of bodies.
const BUDGET: i64 = 2048;

/// A lane that is being changed. It has to be saved or removed.
pub(super) struct Open {
    lane: Lane,
    /// Its index rows in the store, if it is there.
    stored: Option<Footprint>,
    /// Its shares of the tallies.
    counted: [Tally; 2],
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
        &mut self.lane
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
    pub tallies: BTreeMap<Id, Tally>,
    pub ready: Vec<(Id, Rank, Option<Ready>)>,
    pub arrivals: Vec<Arrival>,
    /// A service, one of its queue's meters, and a count of messages.
    pub traffic: Vec<(Id, usize, u64)>,
    pub earliest_deadline: Option<Key>,
    pub has_chores: bool,
    pub has_sweeps: bool,
    /// Whether the transport may have something new to send.
    pub has_outbound: bool,
    pub warnings: Vec<String>,
}

pub(super) struct Change<'a> {
    pub store: &'a mut Store,
    pub catalog: Arc<Catalog>,
    pub counters: Counters,
    pub now: Timestamp,
    pub effects: Effects,
    ids: &'a mut IdSource,
    tallies: &'a HashMap<Id, Tally>,
    /// Saved, and written once at the end however often they change.
    lanes: BTreeMap<u128, Box<Open>>,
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
        now: Timestamp,
    ) -> Self {
        let (effects, lanes) = Default::default();
        Self { store, catalog, counters, now, effects, ids, tallies, lanes, budget: BUDGET }
    }

    pub fn open(&mut self, id: Uuid) -> Result<Option<Box<Open>>> {
        match self.lanes.entry(id.as_u128()) {
            Slot::Occupied(saved) => Ok((!saved.get().removed).then(|| saved.remove())),
            Slot::Vacant(_) => Ok(Lane::load(self.store.rows(), id)?.map(|lane| {
                let (stored, counted) = (Some(footprint(&lane)), lane.shares().map(|share| share.1));
                Box::new(Open { lane, stored, counted, removed: false, arrived: false })
            })),
        }
    }

    /// Opens a lane that does not exist.
    pub fn create(&mut self, lane: Lane) -> Box<Open> {
        let stored = self.lanes.remove(&lane.id.as_u128()).and_then(|removed| removed.stored);
        Box::new(Open { lane, stored, counted: Default::default(), removed: false, arrived: false })
    }

    /// A lane of posts lasts only as long as it has any.
    pub fn save(&mut self, mut lane: Box<Open>) {
        lane.removed |= lane.endpoint.is_none() && lane.fifos().all(Fifo::is_empty);
        let shares = if lane.removed { lane.shares().map(|(id, _)| (id, Tally::default())) } else { lane.shares() };
        for ((id, share), counted) in
            shares.into_iter().zip(&mut lane.counted).filter(|(share, counted)| share.1 != **counted)
        {
            self.recount(id, std::mem::replace(counted, share), share);
        }
        self.lanes.insert(lane.id.as_u128(), lane);
    }

    /// Removes a lane and destroys whatever is still in it.
    fn remove(&mut self, mut lane: Box<Open>) -> Result<()> {
        self.remember_endpoint(&lane);
        let Lane { inbox, delayed, outbox, retained, hold, .. } = &mut lane.lane;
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
        for lane in std::mem::take(&mut self.lanes).into_values() {
            match (lane.removed, lane.stored.is_some()) {
                (true, true) => self.store.delete(keys::lane(lane.id)),
                (true, false) => continue,
                (false, true) => self.store.put(keys::lane(lane.id), keys::encode(&lane.lane)),
                (false, false) => self.store.insert(keys::lane(lane.id), keys::encode(&lane.lane)),
            }
            let (old, new) = (lane.stored.unwrap_or_default(), if lane.removed { [None; _] } else { footprint(&lane) });
            let (id, database, service) = (lane.id, lane.database, lane.service);
            for (old, new) in old.iter().zip(&new).filter(|(old, new)| old != new) {
                if let Some(old) = *old {
                    self.store.delete(old.key(id, database, service));
                    if let Pointer::Ready(rank, _) = old {
                        self.effects.ready.push((service, rank, None));
                    }
                }
                if let Some(new) = *new {
                    let key = new.key(id, database, service);
                    match new {
                        Pointer::Ready(rank, ready) => self.effects.ready.push((service, rank, Some(ready))),
                        Pointer::Deadline(_) => self.note_deadline(&key),
                        _ => {}
                    }
                    self.store.insert(key, new.value(id, service));
                }
            }
            self.effects.has_outbound |= matches!(new, [.., Some(Pointer::Outbound(..))]);
            if let Some(Pointer::Ready(_, ready)) = new[0].filter(|_| lane.arrived || old[0] != new[0]) {
                self.effects.arrivals.push(Arrival { database, service, ready, is_new: old[0] != new[0] });
            }
        }
    }

    /// Writes all that is left to write.
    pub fn finish(&mut self, counters_before: Counters) {
        self.flush();
        for (&service, tally) in &self.effects.tallies {
            let (key, had_row) = (Space::Tally.of(service), self.tallies.contains_key(&service));
            match (*tally == Tally::default(), had_row) {
                (true, true) => self.store.delete(key),
                (true, false) => {}
                (false, true) => self.store.put(key, keys::encode(tally)),
                (false, false) => self.store.insert(key, keys::encode(tally)),
            }
        }
        if self.counters != counters_before {
            self.store.put(Space::Counters.key(), keys::encode(&self.counters));
        }
    }

    fn recount(&mut self, id: Id, part: Tally, with: Tally) {
        self.effects.tallies.insert(id, self.tally(id).replace(part, with));
    }

    fn count_traffic(&mut self, service: Id, meter: usize, count: u64) {
        match self.effects.traffic.last_mut() {
            Some(last) if (last.0, last.1) == (service, meter) => last.2 += count,
            _ => self.effects.traffic.push((service, meter, count)),
        }
    }

    fn tally(&self, service: Id) -> Tally {
        self.effects.tallies.get(&service).or(self.tallies.get(&service)).copied().unwrap_or_default()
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

    fn push(&mut self, fifo: &mut Fifo, records: Vec<Record>) {
        fifo.push(records, self.store, &mut self.counters);
    }

    pub fn random(&mut self) -> u64 {
        self.ids.random()
    }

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
