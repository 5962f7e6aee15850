//! An open transaction: a list of intentions, the locks that protect them, and its own view of their effects.

mod apply;
mod dialogs;
mod receiving;
mod rows;
mod sending;
mod spares;
mod steps;

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;
use uuid::Uuid;

pub(super) use rows::table_key;
pub(super) use spares::Spares;

use super::TxId;
use super::catalog::{Catalog, Id};
use super::fifo::Span;
use super::held::Taken;
use super::lane::Lane;
use super::locks::Resource;
use super::reader::Cursor;
use super::recent::Stored;
use super::window::Rank;
use crate::model::followers::Followers;
use crate::model::limits::MAX_TRANSACTION_BYTES;
use crate::model::request::INTENT_OVERHEAD;
use crate::model::{Ddl, DialogState, Ending, Name, Outgoing, Post, Result, Timestamp, ensure};
use crate::store::Key;

#[derive(Clone)]
pub(super) enum Intent {
    Define { ddl: Box<Ddl>, statement: Option<Name>, database: Id, at: Timestamp, seed: u64 },
    Begin(Arc<Lane>),
    Message { to: Recipient, key: Option<Bytes>, message: Outgoing, followers: Followers },
    PostFar { database: Id, service: Name, post: Box<Post> },
    Take { lane: Uuid, part: usize, span: Span },
    Move { dialog: Uuid, group: Uuid },
    Timer { dialog: Uuid, due: Option<Timestamp> },
    End { dialog: Uuid, ending: Ending },
    Write { key: Key, value: Option<Bytes> },
    Expire { key: Key, due: Timestamp },
    Resolve { database: Id, message: Uuid, retry: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recipient {
    Dialog(Uuid),
    Service(Id),
}

/// What the transaction has done to a lane.
#[derive(Clone, Default)]
struct Pending {
    begun: Option<Arc<Lane>>,
    group: Option<Uuid>,
    has_sent: bool,
    has_ended: bool,
    cursors: [Option<Cursor>; 3],
}

/// What the transaction adds to a queue, or takes from it if negative.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub messages: i64,
    pub bytes: i64,
}

enum Undo {
    Lane(Uuid, Option<Box<Pending>>),
    Row(Key, Option<Option<Bytes>>),
    Group(Id, Uuid),
    Catalog(Option<Arc<Catalog>>),
    Load(Id, Load),
    InFlight { service: Id, lane: Uuid, count: u64 },
}

/// A point to roll back to.
#[derive(Clone, Copy, Default)]
struct Mark {
    intents: usize,
    undo: usize,
    bytes: usize,
}

/// The furthest that it has read a stream, even if it has since put the messages back.
struct Reach {
    taken: Taken,
    queue: Id,
    slot: Option<usize>,
}

#[derive(Default)]
pub(super) struct Transaction {
    pub id: TxId,
    is_local: bool,
    pub process: u32,
    pub holds_since: Option<Timestamp>,
    pub is_committed: bool,
    pub last_step: u64,
    /// The catalog that its first step saw, or one that never was if it has sent a body unchecked.
    pub catalog_version: Option<u64>,
    pub locks: Vec<Resource>,
    /// Ready entries of the groups that it holds.
    pub claims: Vec<(Id, Rank)>,
    /// The queue whose activation it is a reader of.
    pub activated_for: Option<Id>,
    pub is_batch_of_a_reader: bool,

    pub intents: Vec<Intent>,
    undo: Vec<Undo>,
    bytes: usize,
    savepoints: Vec<(u64, Mark)>,
    before_last_step: Mark,

    catalog: Option<Arc<Catalog>>,
    lanes: HashMap<Uuid, Pending>,
    /// The service of each group that it has made.
    groups: HashMap<(Id, Uuid), Id>,
    rows: BTreeMap<Key, Option<Bytes>>,
    pub loads: BTreeMap<Id, Load>,
    reaches: IndexMap<u64, Reach, RandomState>,
    /// Lanes of its own groups that may have more to receive, by service and by a rank no later than their true one.
    candidates: BTreeSet<(Id, Rank, Uuid)>,
    clearance: Option<sending::Clearance>,
    /// Whether its latest step added a message that others may follow.
    may_follow: bool,
    pub followers: usize,
    /// The queue that it last waited on, which may have spent a wake-up on it.
    waited_on: Option<Id>,
}

impl Transaction {
    pub fn has_work(&self) -> bool {
        !self.intents.is_empty()
    }

    /// Its own write to a row.
    pub fn row(&self, key: &Key) -> Option<&Option<Bytes>> {
        self.rows.get(key)
    }

    /// Whether it adds data, and so is refused on a full disk.
    pub fn grows(&self) -> bool {
        self.intents.iter().any(|intent| {
            matches!(
                intent,
                Intent::Begin(_)
                    | Intent::Message { .. }
                    | Intent::PostFar { .. }
                    | Intent::Write { value: Some(_), .. }
            )
        })
    }

    /// Ends its claim on the messages in flight, and gives up its intentions.
    pub fn drop_work(&mut self, in_flight: &mut HashMap<Id, u64>) {
        for undo in self.undo.drain(..) {
            if let Undo::InFlight { service, count, .. } = undo {
                in_flight.entry(service).and_modify(|total| *total -= count);
            }
        }
        self.lanes.clear();
        self.intents.clear();
    }

    pub fn received(&self) -> impl Iterator<Item = Taken> {
        self.reaches.values().map(|reach| reach.taken)
    }

    pub fn held_slots(&self) -> impl Iterator<Item = usize> {
        self.reaches.values().filter_map(|reach| reach.slot)
    }

    pub fn queues_received_from(&self) -> SmallVec<Id, 4> {
        let mut queues = SmallVec::new();
        for Reach { queue, .. } in self.reaches.values() {
            if let Err(place) = queues.binary_search(queue) {
                queues.insert(place, *queue);
            }
        }
        queues
    }

    /// Where it would go on reading each part of a lane's inbox.
    fn cursors(&self, lane: Uuid) -> [Option<Cursor>; 3] {
        self.lanes.get(&lane).map_or_default(|pending| pending.cursors)
    }

    /// Has the next receive look at a lane of one of its groups again.
    pub fn reconsider(&mut self, service: Id, lane: Uuid) {
        self.candidates.insert((service, Rank::default(), lane));
    }

    pub fn catalog(&self) -> Option<&Arc<Catalog>> {
        self.catalog.as_ref()
    }

    /// Its own writes to the rows that start with `prefix`.
    pub fn rows<'a>(&'a self, prefix: &'a Key) -> impl Iterator<Item = (&'a Key, &'a Option<Bytes>)> {
        self.rows.range::<Key, _>(prefix..).take_while(move |(key, _)| key.starts_with(prefix))
    }

    /// The dialogs that it has begun or moved.
    pub fn regrouped(&self) -> impl Iterator<Item = Uuid> {
        self.lanes.iter().filter(|(_, pending)| pending.begun.is_some() || pending.group.is_some()).map(|(id, _)| *id)
    }

    /// A lane as it would be after this transaction, but for its messages.
    pub fn lane(&self, id: Uuid, stored: impl FnOnce() -> Result<Stored>) -> Result<Stored> {
        let Some(pending) = self.lanes.get(&id) else { return stored() };
        let mut lane = match &pending.begun {
            _ if pending.has_ended => None,
            Some(begun) => Some(begun.clone()),
            None => stored()?,
        };
        let edited = lane.as_mut().filter(|_| pending.group.is_some() || pending.has_sent).map(Arc::make_mut);
        if let Some(Lane { shared_group, endpoint: Some(endpoint), .. }) = edited {
            *shared_group = pending.group.or(*shared_group);
            if pending.has_sent && endpoint.state == DialogState::StartedOutbound {
                endpoint.state = DialogState::Conversing;
            }
        }
        Ok(lane)
    }

    fn intend(&mut self, intent: Intent, bytes: usize) -> Result<()> {
        let bytes = self.bytes + INTENT_OVERHEAD + bytes;
        ensure!(
            bytes <= MAX_TRANSACTION_BYTES,
            Limit,
            "the transaction is over the limit of {MAX_TRANSACTION_BYTES} bytes"
        );
        self.bytes = bytes;
        self.intents.push(intent);
        Ok(())
    }

    fn edit_lane(&mut self, id: Uuid) -> &mut Pending {
        let entry = self.lanes.entry(id);
        let before = match &entry {
            Slot::Occupied(pending) => Some(Box::new(pending.get().clone())),
            Slot::Vacant(_) => None,
        };
        self.undo.push(Undo::Lane(id, before));
        entry.or_default()
    }

    fn set_row(&mut self, key: Key, value: Option<Bytes>) {
        let before = self.rows.insert(key.clone(), value);
        self.undo.push(Undo::Row(key, before));
    }

    fn add_load(&mut self, queue: Id, messages: i64, bytes: i64) -> Load {
        let load = self.loads.entry(queue).or_default();
        self.undo.push(Undo::Load(queue, *load));
        *load = Load { messages: load.messages + messages, bytes: load.bytes + bytes };
        *load
    }

    fn mark(&self) -> Mark {
        Mark { intents: self.intents.len(), undo: self.undo.len(), bytes: self.bytes }
    }

    /// Locks are kept.
    fn roll_back_to(&mut self, mark: Mark, in_flight: &mut HashMap<Id, u64>) {
        self.intents.truncate(mark.intents);
        self.bytes = mark.bytes;
        (self.clearance, self.may_follow) = (None, false);
        for undo in self.undo.split_off(mark.undo.min(self.undo.len())).into_iter().rev() {
            match undo {
                Undo::Lane(id, Some(before)) => drop(self.lanes.insert(id, *before)),
                Undo::Lane(id, None) => drop(self.lanes.remove(&id)),
                Undo::Row(key, Some(before)) => drop(self.rows.insert(key, before)),
                Undo::Row(key, None) => drop(self.rows.remove(&key)),
                Undo::Group(database, group) => drop(self.groups.remove(&(database, group))),
                Undo::Catalog(before) => self.catalog = before,
                Undo::Load(queue, before) => drop(self.loads.insert(queue, before)),
                Undo::InFlight { service, lane, count } => {
                    in_flight.entry(service).and_modify(|total| *total -= count);
                    self.reconsider(service, lane);
                }
            }
        }
    }
}
