//! The steps that choose a group and take its messages.

use uuid::Uuid;

use super::steps::{Halt, Stepped, Stepper};
use super::{Intent, Reach, Undo};
use crate::engine::catalog::{Entry, Id, Queue, Shared};
use crate::engine::fifo::Span;
use crate::engine::held::Taken;
use crate::engine::keys;
use crate::engine::lane::{Lane, MESSAGES};
use crate::engine::locks::Resource;
use crate::engine::recent::Stored;
use crate::engine::waiters::Interest;
use crate::engine::window::{Rank, Ready};
use crate::model::limits::MAX_BODY_BYTES;
use crate::model::{Message, Name, Receive, Result, Series, Status, ensure, error, ids};

const MEMBERS_PER_READ: usize = 64;
const RESERVED_MESSAGES: usize = 1024;

struct Batch {
    messages: Vec<Message>,
    /// How many more it takes.
    room: usize,
    bytes: usize,
    /// Whether a message that has failed before goes alone.
    isolates: bool,
}

impl<'a> Stepper<'a> {
    fn enabled_queue(&self, name: &Name) -> Result<&'a Shared<Queue>> {
        let queue = self.catalog.named::<Queue>(self.database, name)?;
        ensure!(queue.enabled, QueueDisabled 9617, "queue {:?} is disabled", queue.name);
        Ok(queue)
    }

    pub fn get_group(&mut self, queue: &Name) -> Stepped<Uuid> {
        let queue = self.enabled_queue(queue)?;
        let lane = self.choose(queue)?;
        self.note_receive(queue.id, lane.is_none());
        let lane = lane.ok_or(Halt::Messages(Interest::Queue(queue.id)))?;
        self.tx.reconsider(lane.service, lane.id);
        self.shows = self.engine.store.lsn();
        Ok(lane.group())
    }

    pub fn receive(&mut self, queue: &Name, options: &Receive, activated: bool) -> Stepped<Vec<Message>> {
        if activated {
            let queue = self.catalog.named::<Queue>(self.database, queue)?;
            self.tx.activated_for = Some(queue.id);
            // A reader sleeps through the time that its queue or broker is off.
            if self.catalog.disabled_broker(self.database, 0).is_some() || !queue.enabled {
                return Err(Halt::Messages(Interest::Queue(queue.id)));
            }
        }
        let queue = self.enabled_queue(queue)?;
        let mut batch = Batch { messages: Vec::new(), room: options.top, bytes: 0, isolates: activated };
        let interest = match (options.dialog, options.group) {
            (Some(_), Some(_)) => Err(error!(InvalidArgument, "receive from a dialog or from a group, not both"))?,
            _ if options.top == 0 => return Ok(Vec::new()),
            (Some(dialog), None) => {
                let lane = self.dialog(dialog)?;
                self.take_from(queue, &lane, &mut batch)?;
                Interest::Group(self.database, lane.group())
            }
            (None, Some(group)) => {
                self.take_from_group(queue, group, &mut batch)?;
                Interest::Group(self.database, group)
            }
            (None, None) => {
                if let Some(lane) = self.choose(queue)? {
                    if self.take_from(queue, &lane, &mut batch)? {
                        self.tx.reconsider(lane.service, lane.id);
                    }
                    if let Some(group) = lane.shared_group.or((!self.tx.groups.is_empty()).then(|| lane.group())) {
                        self.take_from_group(queue, group, &mut batch)?;
                    }
                }
                Interest::Queue(queue.id)
            }
        };
        self.note_receive(queue.id, batch.messages.is_empty());
        self.tx.is_batch_of_a_reader |= activated && batch.messages.len() > 1;
        if batch.messages.is_empty() { Err(Halt::Messages(interest)) } else { Ok(batch.messages) }
    }

    fn note_receive(&mut self, queue: Id, was_empty: bool) {
        if let Some(monitor) = self.engine.monitors.get_mut(&queue) {
            monitor.note_receive(was_empty, self.clock);
        }
    }

    /// The best lane of a group that is free or already this transaction's. Its group is locked.
    fn choose(&mut self, queue: &Entry<Queue>) -> Result<Stored> {
        loop {
            let mut open: Option<(Id, Rank, Ready)> = None;
            let mut own: Option<(Id, Rank, Uuid)> = None;
            for &service in &queue.services {
                if self.engine.tallies.get(&service).is_none_or(|tally| tally.ready == 0) {
                    continue;
                }
                let first = self.engine.windows.entry(service).or_default().first(self.engine.store.rows(), service)?;
                open = open.into_iter().chain(first.map(|(rank, ready)| (service, rank, ready))).min_by_key(|it| it.1);
                let first = self.tx.candidates.range((service, Rank::default(), Uuid::nil())..).next();
                own = own.into_iter().chain(first.copied().filter(|it| it.0 == service)).min_by_key(|it| it.1);
            }
            match (open, own) {
                (None, None) => return Ok(None),
                (Some((service, rank, ready)), own) if own.is_none_or(|own| rank < own.1) => {
                    if self.claim(service, rank, ready) {
                        self.tx.waited_on = None;
                        let lane = self.engine.space.recent.get(self.engine.store.rows(), ready.lane)?;
                        return lane.ok_or_else(|| keys::damaged("a dialog or key that is ready")).map(Some);
                    }
                }
                (_, own) => {
                    let Some((service, rank, id)) = own.and_then(|own| self.tx.candidates.take(&own)) else { continue };
                    let Some(lane) = self.lane(id)? else { continue };
                    match self.own_rank(&lane)? {
                        Some(actual) if actual != rank => drop(self.tx.candidates.insert((service, actual, id))),
                        Some(_) if self.try_lock(Resource::Group(lane.database, lane.group())) => {
                            self.engine.forget_wait(self.tx);
                            return Ok(Some(lane));
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    /// Hands a ready entry to whoever holds its group, locking the group if it is free. Returns whether it was.
    fn claim(&mut self, service: Id, rank: Rank, ready: Ready) -> bool {
        self.engine.windows.entry(service).or_default().claim_first();
        let group = Resource::Group(self.database, ready.group);
        let holder = self.engine.locks.attempt(group.clone(), self.tx.id);
        let was_free = holder.is_none();
        self.tx.locks.extend(was_free.then_some(group));
        let holder = holder.and_then(|id| self.engine.transactions.get_mut(&id)).map_or(&mut *self.tx, |tx| tx);
        holder.claims.push((service, rank));
        if !was_free {
            holder.candidates.insert((service, rank, ready.lane));
        }
        was_free
    }

    /// A lane's rank without the messages that this transaction has taken, if it has others.
    fn own_rank(&self, lane: &Lane) -> Result<Option<Rank>> {
        let cursors = self.tx.cursors(lane.id);
        let mut earliest = None;
        for (fifo, cursor) in lane.inbox.iter().zip(cursors).filter(|_| lane.hold.is_none()) {
            let order = match cursor {
                None => fifo.head().map(|head| head.order),
                Some(_) => fifo.reader(cursor).next(self.engine.store.rows())?.map(|record| record.header.order),
            };
            earliest = earliest.into_iter().chain(order).min();
        }
        Ok(earliest.map(|order| lane.rank(order)))
    }

    /// Takes from the lanes of a group, best first.
    fn take_from_group(&mut self, queue: &Entry<Queue>, group: Uuid, batch: &mut Batch) -> Result<()> {
        // These are not in the group's index yet, or never will be.
        let mut unindexed = Vec::new();
        let has_moved = self.tx.groups.contains_key(&(self.database, group));
        let moved = if has_moved { self.tx.regrouped().collect() } else { Vec::new() };
        for id in moved.into_iter().chain([ids::founder_of(group)]) {
            if let Some(lane) = self.lane(id)?.filter(|lane| lane.group() == group) {
                unindexed.extend(lane.ready_head().map(|head| (lane.rank(head.order), id)));
            }
        }
        let prefix = keys::group_ready(self.database, group);
        let mut from = Some(prefix.clone());
        while let Some(start) = from.take().filter(|_| batch.room > 0) {
            let page = self.engine.store.rows().first(&prefix, &start, MEMBERS_PER_READ)?;
            let mut members = Vec::new();
            for (key, id) in &page {
                members.push((Rank::ending(key)?, keys::decode(id)?));
            }
            from = page.get(MEMBERS_PER_READ - 1).map(|(key, _)| key.clone().successor());
            let last = members.last().map(|member| member.0).filter(|_| from.is_some());
            members.extend(unindexed.extract_if(.., |member| last.is_none_or(|last| member.0 <= last)));
            members.sort_unstable();
            members.dedup();
            for (_, id) in members {
                if batch.room > 0
                    && let Some(lane) = self.lane(id)?.filter(|lane| lane.group() == group)
                {
                    self.take_from(queue, &lane, batch)?;
                }
            }
        }
        Ok(())
    }

    /// Takes what fits in the batch, if the lane is this queue's and its group can be locked. Returns whether the lane
    /// has more.
    fn take_from(&mut self, queue: &Entry<Queue>, lane: &Lane, batch: &mut Batch) -> Result<bool> {
        let cursors = self.tx.cursors(lane.id);
        let has_any = lane.inbox.iter().zip(cursors).any(|(fifo, cursor)| fifo.left_from(cursor) > 0);
        if !has_any
            || lane.hold.is_some()
            || !queue.services.contains(&lane.service)
            || !self.try_lock(Resource::Group(lane.database, lane.group()))
        {
            return Ok(false);
        }
        let (first, mut has_more) = (batch.messages.len(), false);
        for (part, fifo) in lane.inbox.iter().enumerate().filter(|(_, fifo)| !fifo.is_empty()) {
            let mut reader = fifo.reader(cursors[part]);
            let (from, bytes_before, mut has_blobs) = (reader.cursor, batch.bytes, false);
            batch.messages.reserve(batch.room.min(RESERVED_MESSAGES).min(fifo.left_from(cursors[part]) as usize));
            while batch.room > 0 && !reader.is_finished() {
                let strikes = fifo.strikes_at(reader.cursor.position);
                let goes_alone = batch.isolates && strikes > 0;
                if (goes_alone || batch.bytes >= MAX_BODY_BYTES) && !batch.messages.is_empty() {
                    batch.room = 0;
                    break;
                }
                let envelope = (batch.messages.get(first))
                    .map_or_else(|| lane.envelope(self.catalog), |sibling| sibling.series.envelope.clone());
                let (attempts, before) = (strikes.saturating_add(1), batch.messages.len());
                let series = |header, bytes| Series { envelope, header, bytes, attempts, status: Status::Ready };
                let most = if strikes > 0 { 1 } else { batch.room };
                has_blobs |= reader.next_series(self.engine.store.rows(), most, series, &mut batch.messages)?;
                let taken = &batch.messages[before..];
                batch.room = if goes_alone { 0 } else { batch.room - taken.len() };
                batch.bytes += taken.iter().map(|message| message.place.body().len()).sum::<usize>();
                // Strikes are kept in the lane's own row, not in the run.
                reader.lsn = if strikes > 0 || part != MESSAGES { self.engine.store.lsn() } else { reader.lsn };
            }
            has_more |= !reader.is_finished();
            let span = Span { from, to: reader.cursor, bytes: (batch.bytes - bytes_before) as u64, has_blobs };
            let count = span.count();
            if count > 0 {
                // A stored number must not make it wait for a commit that has not happened.
                self.shows = self.shows.max(reader.lsn.min(self.engine.store.lsn()));
                self.tx.intend(Intent::Take { lane: lane.id, part, span }, 0)?;
                self.tx.edit_lane(lane.id).cursors[part] = Some(reader.cursor);
                if queue.is_limited() {
                    self.tx.add_load(queue.id, -(count as i64), -(span.bytes as i64));
                }
                self.note_taken(
                    queue.id,
                    lane,
                    Taken { lane: lane.id, stream: from.stream, end: reader.cursor.position },
                    count,
                );
            }
        }
        Ok(has_more)
    }

    fn note_taken(&mut self, queue: Id, lane: &Lane, taken: Taken, count: u64) {
        *self.engine.in_flight.entry(lane.service).or_default() += count;
        self.tx.undo.push(Undo::InFlight { service: lane.service, lane: lane.id, count });
        let reach = self.tx.reaches.entry(taken.stream).or_insert(Reach { taken, queue, slot: None });
        reach.taken.end = reach.taken.end.max(taken.end);
        if self.tx.is_local {
            reach.slot = self.engine.held.note(reach.slot, reach.taken);
        }
    }
}
