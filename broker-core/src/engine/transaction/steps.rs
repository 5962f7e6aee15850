//! Running one step of a transaction. A step that fails or has to wait leaves nothing behind but locks.

use std::sync::Arc;
use std::task::Waker;

use uuid::Uuid;

use super::{Intent, Transaction, Undo};
use crate::engine::catalog::{Catalog, Editor, Id};
use crate::engine::fifo::Span;
use crate::engine::locks::Resource;
use crate::engine::recent::Stored;
use crate::engine::waiters::Interest;
use crate::engine::{Answer, Engine, Stall, TxId};
use crate::model::request::{Cleared, Reply, Step};
use crate::model::{Ddl, Error, ErrorKind, Name, Result, Savepoint, Timestamp, error};
use crate::store::Lsn;

/// Why a step stops short.
pub(super) enum Halt {
    Failed(Error),
    Messages(Interest),
    Lock(Resource),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Stepped<T> = Result<T, Halt>;

/// A step in progress.
pub(super) struct Stepper<'a> {
    pub engine: &'a mut Engine,
    pub tx: &'a mut Transaction,
    /// The catalog as this transaction sees it.
    pub catalog: &'a Catalog,
    pub database: Id,
    pub clock: &'a dyn Fn() -> Timestamp,
    /// The latest commit that the answer gives away.
    pub shows: Lsn,
}

impl Engine {
    pub(in crate::engine) fn step(
        &mut self,
        mut tx: Box<Transaction>,
        database: &Name,
        step: &mut Step,
        clock: &dyn Fn() -> Timestamp,
        waker: &Waker,
    ) -> Result<Answer, Stall> {
        if !self.waiters.is_empty() {
            self.waiters.remove(tx.id);
        }
        let catalog = tx.catalog.as_ref().unwrap_or(&self.catalog).clone();
        tx.catalog_version.get_or_insert(self.catalog.version);
        tx.before_last_step = tx.mark();
        let database = match catalog.database(database) {
            Ok(database) => Ok(database.id),
            Err(_) if concerns_no_database(step) => Ok(0),
            Err(missing) => Err(Halt::Failed(missing)),
        };
        let outcome = database.and_then(|database| {
            let mut stepper = Stepper { engine: self, tx: &mut tx, catalog: &catalog, database, clock, shows: 0 };
            stepper.run(step).map(|reply| Answer { reply, shows: stepper.shows })
        });
        tx.holds_since = tx.holds_since.or_else(|| (!tx.locks.is_empty()).then(clock));
        let outcome = outcome.map_err(|halt| {
            tx.roll_back_to(tx.before_last_step, &mut self.in_flight);
            self.stall(&mut tx, halt, waker)
        });
        if matches!(&outcome, Err(Stall::Failed(error)) if error.kind() == ErrorKind::TransactionAborted) {
            self.release(tx);
        } else {
            self.transactions.insert(tx.id, tx);
        }
        outcome
    }

    fn stall(&mut self, tx: &mut Transaction, halt: Halt, waker: &Waker) -> Stall {
        match halt {
            Halt::Failed(error) => {
                self.forget_wait(tx);
                Stall::Failed(error)
            }
            Halt::Messages(interest) => {
                tx.waited_on = if let Interest::Queue(queue) = interest { Some(queue) } else { None };
                self.waiters.add(tx.id, interest, waker);
                Stall::Messages
            }
            Halt::Lock(resource) if self.locks.wait_for(&resource, tx.id) => {
                self.waiters.add(tx.id, Interest::Lock, waker);
                Stall::Lock(
                    error!(LockTimeout 1222, "timed out waiting for {resource}, which another transaction holds"),
                )
            }
            Halt::Lock(resource) => Stall::Failed(error!(
                TransactionAborted 1205,
                "the transaction was rolled back to end a deadlock over {resource}; run it again"
            )),
        }
    }

    /// Takes a transaction off every waiting list, and passes on a wake-up that it will not use.
    pub(in crate::engine) fn forget_wait(&mut self, tx: &mut Transaction) {
        self.locks.stop_waiting(tx.id);
        let was_woken = self.waiters.remove(tx.id).is_none();
        if let Some(queue) = tx.waited_on.take().filter(|_| was_woken) {
            self.waiters.wake_one(Interest::Queue(queue));
        }
    }

    /// Ends the wait of a step that has run out of time, or whose caller has gone.
    pub fn stop_waiting(&mut self, id: TxId) {
        if let Some(mut tx) = self.transactions.remove(&id) {
            self.forget_wait(&mut tx);
            self.transactions.insert(id, tx);
        }
    }

    /// Takes back the latest step as if it had never run. Its messages were never seen, so they cannot be struck.
    pub(in crate::engine) fn retract(&mut self, id: TxId, step: u64) {
        self.stop_waiting(id);
        let Some(tx) = self.transactions.get_mut(&id).filter(|tx| !tx.is_committed && tx.last_step == step) else {
            return;
        };
        for intent in &tx.intents[tx.before_last_step.intents.min(tx.intents.len())..] {
            if let Intent::Take { span: Span { from, .. }, .. } = intent {
                tx.reaches.entry(from.stream).and_modify(|reach| reach.taken.end = from.position);
            }
        }
        tx.roll_back_to(tx.before_last_step, &mut self.in_flight);
    }
}

fn concerns_no_database(step: &Step) -> bool {
    match step {
        Step::Define(ddl, _) => match &**ddl {
            Ddl::Create(object) | Ddl::CreateNew(object) | Ddl::Alter(object) => object.identity().0.is_store_wide(),
            Ddl::Drop(kind, _) => kind.is_store_wide(),
            _ => false,
        },
        _ => matches!(step, Step::AwaitChange { .. }),
    }
}

impl Stepper<'_> {
    fn run(&mut self, step: &mut Step) -> Stepped<Reply> {
        self.tx.may_follow = false;
        if !matches!(step, Step::Send { .. }) {
            self.tx.clearance = None;
        }
        Ok(match step {
            Step::Define(ddl, statement) => Reply::Done(self.define(ddl, statement)?),
            Step::AwaitChange { of_outbound, version, .. } => Reply::Number(self.await_change(*of_outbound, *version)?),
            Step::TakeNumbers { table, key, count } => Reply::Number(self.take_numbers(table, key, *count)?),
            Step::Begin(spec) => Reply::Handle(self.begin(spec)?),
            Step::Send { dialog, message } => self.send(*dialog, message).map(|()| self.reply_to_message(true))?,
            Step::SendAll { dialogs, messages } => Reply::Done(self.send_all(dialogs, messages)?),
            Step::Post { service, post } => self.post(service, post).map(|is_new| self.reply_to_message(is_new))?,
            Step::Publish { topic, post } => Reply::Count(self.publish(topic, post)?),
            Step::Receive { queue, options, activated } => Reply::Messages(self.receive(queue, options, *activated)?),
            Step::GetGroup { queue, .. } => Reply::Group(Some(self.get_group(queue)?)),
            Step::Move { dialog, group } => Reply::Done(self.move_dialog(*dialog, *group)?),
            Step::Timer { dialog, timeout } => Reply::Done(self.set_timer(*dialog, *timeout)?),
            Step::End { dialog, ending } => Reply::Done(self.end(*dialog, ending)?),
            Step::Get { table, key } => Reply::Value(self.get(table, key)?),
            Step::Put { table, key, value } => Reply::Done(self.put(table, key, value)?),
            Step::Resolve { ids, retry } => Reply::Done(self.resolve(ids, *retry)?),
            Step::Savepoint => {
                let token = self.engine.ids.random();
                self.tx.savepoints.push((token, self.tx.mark()));
                Reply::Savepoint(Savepoint(token))
            }
            Step::RollbackTo(savepoint) => Reply::Done(self.roll_back_to(*savepoint)?),
        })
    }

    fn reply_to_message(&self, is_new: bool) -> Reply {
        if self.tx.may_follow { Reply::Cleared(Cleared) } else { Reply::Flag(is_new) }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// As this transaction sees it.
    pub fn lane(&mut self, id: Uuid) -> Result<Stored> {
        self.tx.lane(id, || self.engine.space.recent.get(self.engine.store.rows(), id))
    }

    #[inline]
    pub fn try_lock(&mut self, resource: Resource) -> bool {
        let holder = self.engine.locks.attempt(resource.clone(), self.tx.id);
        self.tx.locks.extend(holder.is_none().then_some(resource));
        holder.is_none_or(|holder| holder == self.tx.id)
    }

    pub fn lock(&mut self, resource: Resource) -> Stepped<()> {
        if self.try_lock(resource.clone()) { Ok(()) } else { Err(Halt::Lock(resource)) }
    }

    fn await_change(&mut self, of_outbound: bool, known: Option<u64>) -> Stepped<u64> {
        let (version, interest) = if of_outbound {
            (self.engine.network.version, Interest::Outbound)
        } else {
            (self.engine.catalog_lsn, Interest::Catalog)
        };
        if known == Some(version) {
            return Err(Halt::Messages(interest));
        }
        self.shows = self.engine.catalog_lsn;
        Ok(version)
    }

    /// Declaring what already exists takes no lock and writes nothing.
    fn define(&mut self, ddl: &Ddl, statement: &Option<Name>) -> Stepped<()> {
        let (database, at, seed) = (self.database, self.now(), self.engine.ids.random());
        let mut editor = Editor::new(self.catalog, database, at, seed);
        editor.apply(ddl)?;
        if !editor.has_changes() {
            self.shows = self.engine.catalog_lsn;
            return Ok(());
        }
        self.lock(Resource::Catalog)?;
        let bytes = editor.writes.iter().map(|(_, value)| value.as_ref().map_or(0, |value| value.len())).sum();
        self.tx.intend(
            Intent::Define { ddl: Box::new(ddl.clone()), statement: statement.clone(), database, at, seed },
            bytes,
        )?;
        let before = self.tx.catalog.replace(Arc::new(editor.catalog));
        self.tx.undo.push(Undo::Catalog(before));
        Ok(())
    }

    fn roll_back_to(&mut self, savepoint: Savepoint) -> Result<()> {
        let index = self.tx.savepoints.iter().rposition(|(token, _)| *token == savepoint.0);
        let index = index.ok_or_else(|| error!(NotFound 6401, "the transaction has no such savepoint"))?;
        self.tx.savepoints.truncate(index + 1);
        self.tx.before_last_step = self.tx.savepoints[index].1;
        self.tx.roll_back_to(self.tx.before_last_step, &mut self.engine.in_flight);
        Ok(())
    }
}
