//! The client's side of one transaction: which engine has it, and what to do when a call is cut off.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::{Duration, Instant};

use futures_util::lock::{Mutex, MutexGuard};
use try_lock::{Locked, TryLock};

use super::leader::{Address, Leader};
use super::link::{Link, closed};
use crate::host::Fault;
use crate::model::limits::{RECEIPT_RETENTION, check_duration};
use crate::model::request::{Action, Query, Reply, Request, Step};
use crate::model::{Error, ErrorKind, Failure, Name, Plain, Post, Result, Sendable, ensure, error, lock};
use crate::sharing::Connection;

const OPEN: u8 = 0;
const FINISHED: u8 = 1;
const COMMITTED: u8 = 2;
const ABORTED: u8 = 3;
/// Rolled back because the owner stopped answering. Running it again at once would only wait again.
const CUT_OFF: u8 = 4;

#[derive(Default)]
struct Progress {
    steps: u64,
    /// The engine that it has begun in.
    connection: Option<Arc<Connection>>,
    /// Whether it has done or seen anything. Until it has, it can start again elsewhere unnoticed.
    has_history: bool,
    followers_sent: usize,
}

impl Progress {
    /// They go ahead of whatever is asked next. If they are lost, so is the transaction.
    fn hand_over_followers(&mut self, tx: u64, leader: Option<Leader>) {
        let followers = leader.map(|leader| leader.packer.finish()).filter(|followers| !followers.is_empty());
        if let (Some(messages), Some(connection)) = (followers, &self.connection) {
            self.followers_sent += messages.len();
            connection.tell(Request { database: Name::default(), action: Action::Follow { tx, messages } });
        }
    }
}

pub(super) struct Session {
    pub link: Arc<Link>,
    id: u64,
    lock_timeout: Duration,
    status: AtomicU8,
    /// Calls take turns.
    progress: Mutex<Progress>,
    /// Set and taken by the call whose turn it is. Its lock costs a loop of sends half of what a mutex would.
    leader: TryLock<Option<Leader>>,
    /// The same connection, for a rollback that must not wait its turn.
    connection: std::sync::Mutex<Option<Arc<Connection>>>,
    /// Set if its latest call was dropped unfinished, which makes dropping the transaction a cancellation too.
    was_cancelled: AtomicBool,
}

/// Tells the engine if a call is dropped before its answer is seen: to take back the step with this number, or else to
/// roll back.
struct OnCancel<'a>(Option<(&'a Connection, Option<u64>)>, &'a Session);

impl Drop for OnCancel<'_> {
    fn drop(&mut self) {
        if let Some((connection, step)) = self.0.take().filter(|_| !self.1.link.is_inherited()) {
            self.1.was_cancelled.store(true, Ordering::Relaxed);
            let tx = self.1.id;
            let action = step.map_or(Action::Rollback { tx, failure: None }, |number| Action::Retract { tx, number });
            connection.tell(Request { database: Name::default(), action });
        }
    }
}

impl Session {
    pub fn new(link: Arc<Link>, lock_timeout: Duration) -> Self {
        let (id, status) = (link.next_transaction(), OPEN.into());
        let (progress, leader, connection, was_cancelled) = Default::default();
        Self { link, id, lock_timeout, status, progress, leader, connection, was_cancelled }
    }

    pub fn is_open(&self) -> bool {
        self.status.load(Ordering::Acquire) == OPEN
    }

    pub fn is_committed(&self) -> bool {
        self.status.load(Ordering::Acquire) == COMMITTED
    }

    pub fn was_aborted(&self) -> bool {
        self.status.load(Ordering::Acquire) == ABORTED
    }

    pub fn was_cut_off(&self) -> bool {
        self.status.load(Ordering::Acquire) == CUT_OFF
    }

    fn check_open(&self) -> Result<()> {
        ensure!(
            !self.link.is_inherited(),
            Closed,
            "the transaction belongs to the process that this one was forked from"
        );
        match self.status.load(Ordering::Acquire) {
            OPEN => Ok(()),
            ABORTED => Err(error!(TransactionAborted, "the transaction has been rolled back; run it again")),
            CUT_OFF => {
                Err(error!(Unavailable, "the transaction was rolled back when the store's owner did not answer"))
            }
            _ => Err(error!(Closed, "the transaction has finished")),
        }
    }

    /// Returns whether it was open until now.
    fn finish(&self, status: u8) -> bool {
        self.status.compare_exchange(OPEN, status, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    fn current(&self) -> Option<Arc<Connection>> {
        lock(&self.connection).clone()
    }

    fn lost(&self) -> Error {
        if self.link.is_closed() {
            return closed();
        }
        error!(TransactionAborted, "the transaction was rolled back when the store changed hands; run it again")
    }

    /// Notes what an error means for the transaction.
    fn failed(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::TransactionAborted if !self.finish(ABORTED) => return self.check_open().err().unwrap_or(error),
            // Nobody knows whether the step ran, so the transaction cannot go on.
            ErrorKind::Unavailable if self.is_open() => {
                self.abandon(None);
                self.status.store(CUT_OFF, Ordering::Release);
            }
            _ => {}
        }
        error
    }

    /// The request for a step. It gets its number when its turn comes.
    pub fn request(&self, database: Name, step: Step) -> Request {
        let (tx, lock_timeout) = (self.id, self.lock_timeout);
        Request { database, action: Action::Step { tx, number: 0, first: false, lock_timeout, step } }
    }

    /// Waits for the calls before it.
    async fn take_turn(&self) -> Result<MutexGuard<'_, Progress>> {
        self.check_open()?;
        let mut progress = self.progress.lock().await;
        self.check_open()?;
        let leader = self.leader().take();
        progress.hand_over_followers(self.id, leader);
        Ok(progress)
    }

    /// Another thread holds it only while it copies one small message.
    fn leader(&self) -> Locked<'_, Option<Leader>> {
        loop {
            match self.leader.try_lock() {
                Some(leader) => return leader,
                None => std::thread::yield_now(),
            }
        }
    }

    /// Takes a message without asking the engine, if it can follow the last.
    #[inline]
    pub fn follow(&self, database: &Name, address: &Address, message: &Plain, key: Option<&[u8]>) -> bool {
        let is_usable = self.is_open() && !self.link.is_inherited() && !self.link.is_closed();
        is_usable
            && self.leader.try_lock().is_some_and(|mut leader| {
                leader.as_mut().is_some_and(|leader| leader.admit(database, address, message, key))
            })
    }

    /// The same for one that may not be plain.
    #[inline]
    pub fn follow_post(&self, database: &Name, address: &Address, post: &Post) -> bool {
        let (plain, key) = (post.message.as_plain(), post.key.as_ref().map(|key| &*key.bytes));
        post.dedupe_id.is_none() && plain.is_some_and(|plain| self.follow(database, address, &plain, key))
    }

    /// Sends or posts. Returns whether the message is new.
    pub fn lead(&self, database: Name, address: Address, post: Post) -> impl Future<Output = Result<bool>> {
        // Outside the future, which stays small enough for the allocator's fast path.
        let leader = Leader::new(&database, &address, &post);
        let step = match address {
            Address::Dialog(dialog) => Step::Send { dialog, message: post.message },
            Address::Service(service) => Step::Post { service, post },
        };
        let mut request = self.request(database, step);
        async move {
            let mut progress = self.take_turn().await?;
            match self.step_in_turn(&mut progress, &mut request).await? {
                Reply::Cleared(_) => {
                    *self.leader() = Some(leader);
                    Ok(true)
                }
                reply => reply.try_into(),
            }
        }
    }

    pub async fn step(&self, request: &mut Request) -> Result<Reply> {
        self.step_in_turn(&mut *self.take_turn().await?, request).await
    }

    async fn step_in_turn(&self, progress: &mut Progress, request: &mut Request) -> Result<Reply> {
        progress.steps += 1;
        self.was_cancelled.store(false, Ordering::Relaxed);
        let number = progress.steps;
        let mut lost = None;
        loop {
            let Action::Step { first, step, number: numbered, .. } = &mut request.action else {
                unreachable!("it is a step")
            };
            let waits_since = step
                .timeout_mut()
                .filter(|timeout| ![Duration::ZERO, Duration::MAX].contains(timeout))
                .map(|_| Instant::now());
            let is_repeatable = step.timeout_mut().is_some();
            (*first, *numbered) = (progress.connection.is_none(), number);
            let Progress { connection, has_history, .. } = &mut *progress;
            let current = match connection {
                Some(current) => current,
                None => {
                    let current = self.link.connection(lost.as_ref()).await?;
                    *lock(&self.connection) = Some(current.clone());
                    connection.insert(current)
                }
            };
            let mut on_cancel = OnCancel(Some((current, Some(number))), self);
            let outcome = current.call(request).await;
            on_cancel.0 = None;
            drop(on_cancel);
            if !self.is_open() {
                // A rollback from another thread may have overtaken the step that began the transaction.
                current.tell(self.rollback_request(None));
                self.check_open()?;
            }
            // A local engine takes the messages out of a step that it has run.
            let is_intact = is_repeatable
                || !matches!(**current, Connection::Local(..))
                || !matches!(outcome, Err(Fault::LostInDoubt));
            match outcome {
                Ok(reply) => {
                    *has_history |= !reply.found_nothing();
                    return Ok(reply);
                }
                Err(Fault::Error(error)) => return Err(self.failed(error)),
                Err(_) if *has_history || !is_intact => return Err(self.failed(self.lost())),
                Err(_) => lost = connection.take(),
            }
            if let (Action::Step { step, .. }, Some(since)) = (&mut request.action, waits_since) {
                step.timeout_mut().into_iter().for_each(|timeout| *timeout = timeout.saturating_sub(since.elapsed()));
            }
        }
    }

    pub async fn look<T: TryFrom<Reply, Error = Error>>(&self, database: Name, query: Query) -> Result<T> {
        let progress = self.take_turn().await?;
        let mut request = Request { database, action: Action::Look { tx: Some(self.id), query } };
        let Some(connection) = progress.connection.as_ref().filter(|_| progress.has_history) else {
            return self.link.ask(request).await;
        };
        match connection.call(&mut request).await {
            Ok(reply) => reply.try_into(),
            Err(Fault::Error(error)) => Err(self.failed(error)),
            Err(_) => Err(self.failed(self.lost())),
        }
    }

    pub async fn commit(&self) -> Result<()> {
        let progress = self.take_turn().await?;
        if !self.finish(FINISHED) {
            return self.check_open();
        }
        let outcome = match &progress.connection {
            Some(connection) if progress.has_history => self.commit_on(connection, progress.followers_sent).await,
            Some(connection) => {
                connection.tell(self.rollback_request(None));
                Ok(())
            }
            None => Ok(()),
        };
        match &outcome {
            Ok(()) => self.status.store(COMMITTED, Ordering::Release),
            Err(error) if error.kind() == ErrorKind::TransactionAborted => {
                self.status.store(ABORTED, Ordering::Release)
            }
            Err(_) => {}
        }
        outcome
    }

    async fn commit_on(&self, connection: &Arc<Connection>, followers: usize) -> Result<()> {
        let unknown = |cause: &dyn std::fmt::Display| {
            error!(CommitUnknown, "the commit may or may not have reached the disk: {cause}")
        };
        let (tx, receipt) = (self.id, connection.reserve_receipt());
        let started = receipt.map(|_| Instant::now());
        let action = Action::Commit { tx, followers, receipt: receipt.map(|(_, slot)| slot) };
        // If it is dropped while it waits for room in the journal, it has not happened and never will.
        let mut on_cancel = OnCancel(Some((connection, None)), self);
        let outcome = connection.call(&mut Request { database: Name::default(), action }).await;
        on_cancel.0 = None;
        let (session, slot) = match (outcome, receipt) {
            (Ok(_), _) => return Ok(()),
            (Err(Fault::Error(error)), _) if error.kind() == ErrorKind::Unavailable => return Err(unknown(&error)),
            (Err(Fault::Error(error)), _) => return Err(error),
            (Err(Fault::Lost), _) => return Err(self.lost()),
            (Err(Fault::LostInDoubt), None) => return Err(unknown(&"the store failed while it was being flushed")),
            (Err(Fault::LostInDoubt), Some(receipt)) => receipt,
        };
        let question = Request { database: Name::default(), action: Action::Receipt { session, slot, tx } };
        match Box::pin(self.link.ask(question)).await {
            Ok(true) => Ok(()),
            Ok(false) if started.is_some_and(|at| at.elapsed() < RECEIPT_RETENTION) => Err(self.lost()),
            Ok(false) => Err(unknown(&"its receipt has expired")),
            Err(error) => Err(unknown(&error)),
        }
    }

    fn rollback_request(&self, failure: Option<Failure>) -> Request {
        Request { database: Name::default(), action: Action::Rollback { tx: self.id, failure } }
    }

    /// Does nothing if the transaction has finished.
    pub async fn roll_back(&self, failure: Option<Failure>) -> Result<()> {
        check_duration("retry_after", failure.as_ref().and_then(|failure| failure.retry_after).unwrap_or_default())?;
        let is_ours = !self.link.is_inherited() && self.finish(FINISHED);
        let Some(connection) = is_ours.then(|| self.current()).flatten() else { return Ok(()) };
        let mut on_cancel = OnCancel(Some((&connection, None)), self);
        let outcome = connection.call(&mut self.rollback_request(failure)).await;
        on_cancel.0 = None;
        if let Err(Fault::Error(error)) = outcome { Err(error) } else { Ok(()) }
    }

    /// Rolls back without waiting.
    pub fn abandon(&self, failure: Option<Failure>) {
        if !self.link.is_inherited()
            && self.finish(FINISHED)
            && let Some(connection) = self.current()
        {
            connection.tell(self.rollback_request(failure));
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.link.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.connection));
        } else if self.is_open() {
            let failure = Failure::default().reason("its transaction was dropped without a commit");
            self.abandon((!self.was_cancelled.load(Ordering::Relaxed)).then_some(failure));
        }
    }
}
