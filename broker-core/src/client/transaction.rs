use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use super::leader::Address;
use super::link::Link;
use super::session::Session;
use super::{Async, Blocking, Listing, Mode};
use crate::model::request::{Query, Reply, Step};
use crate::model::*;

/// Work that reaches the disk whole or not at all. It holds the groups and keys that it touches, and nothing else.
///
/// A call that fails has no effect and leaves the transaction usable, unless its error is
/// [`TransactionAborted`](ErrorKind::TransactionAborted). Clones share one transaction. Dropping the last of them
/// rolls it back, as [`rollback`](Self::rollback) does.
#[derive(Clone)]
pub struct Transaction<M: Mode = Blocking> {
    pub(super) session: Arc<Session>,
    database: Name,
    mode: PhantomData<M>,
}

impl<M: Mode> Transaction<M> {
    pub(super) fn new(link: Arc<Link>, database: Name, lock_timeout: Duration) -> Self {
        Self { session: Arc::new(Session::new(link, lock_timeout)), database, mode: PhantomData }
    }

    /// The same transaction, in another mode.
    pub fn into_mode<N: Mode>(self) -> Transaction<N> {
        Transaction { session: self.session, database: self.database, mode: PhantomData }
    }

    /// The same transaction, working in another database of the store.
    #[must_use]
    pub fn in_database(&self, database: impl Into<Name>) -> Self {
        Self { database: database.into(), ..self.clone() }
    }

    pub(super) fn step<T: TryFrom<Reply, Error = Error>>(&self, step: Step) -> M::Output<T> {
        let (session, mut request) = (self.session.clone(), self.session.request(self.database.clone(), step));
        M::run(async move { session.step(&mut request).await?.try_into() })
    }

    /// Sends or posts. `answer` is told whether the message is new.
    #[inline(always)]
    fn carry<T: 'static>(&self, address: Address, post: Post, answer: fn(bool) -> T) -> M::Output<T> {
        let (session, database) = (self.session.clone(), self.database.clone());
        M::run(async move {
            let follows = session.follow_post(&database, &address, &post);
            Ok(answer(follows || Box::pin(session.lead(database, address, post)).await?))
        })
    }

    fn look<T: TryFrom<Reply, Error = Error>>(&self, query: Query) -> M::Output<T> {
        let (session, database) = (self.session.clone(), self.database.clone());
        M::run(async move { session.look(database, query).await })
    }

    /// Begins a dialog and returns this side's handle. Nothing is sent, and the target is not looked for yet.
    pub fn begin_dialog(&self, spec: DialogSpec) -> M::Output<Uuid> {
        self.step(Step::Begin(Box::new(spec)))
    }

    /// Sends a message, which is delivered when the transaction commits.
    pub fn send(&self, dialog: Uuid, message: impl Sendable) -> M::Output<()> {
        M::short_cut(|| self.try_send(dialog, &message.as_plain()?).then_some(()))
            .unwrap_or_else(|| self.carry(Address::Dialog(dialog), Post::new(message), drop))
    }

    /// Sends a message at once if that takes only a copy, as it does for most in a loop. If it returns `false` it has
    /// done nothing, and [`send`](Self::send) is the way.
    #[inline]
    pub fn try_send(&self, dialog: Uuid, message: &Plain) -> bool {
        self.session.follow(&self.database, &Address::Dialog(dialog), message, None)
    }

    /// Sends several messages on one dialog, or none of them.
    pub fn send_many(&self, dialog: Uuid, messages: impl IntoIterator<Item: Sendable>) -> M::Output<()> {
        self.step(Step::SendAll { dialogs: vec![dialog], messages: messages.into_iter().collect() })
    }

    /// Sends one message on several dialogs, or on none of them.
    pub fn multicast(&self, dialogs: impl Into<Vec<Uuid>>, message: impl Sendable) -> M::Output<()> {
        self.step(Step::SendAll { dialogs: dialogs.into(), messages: [message].into_iter().collect() })
    }

    /// Sends a one-way message, with nothing to begin or end. Returns `false` if its dedupe id has been seen.
    ///
    /// ```
    /// # use broker_core::{Broker, Post, Receive};
    /// # let broker = Broker::for_testing()?;
    /// broker.create_service("Mail")?;
    /// let post = Post::new("welcome").key("ada").dedupe_id("signup 1");
    /// assert!(broker.run(|tx| tx.post("Mail", post.clone()))?);
    /// assert!(!broker.run(|tx| tx.post("Mail", post.clone()))?);
    /// # Ok::<(), broker_core::Error>(())
    /// ```
    pub fn post(&self, service: impl Into<Name>, post: impl Into<Post>) -> M::Output<bool> {
        let (address, post) = (Address::Service(service.into()), post.into());
        M::short_cut(|| self.session.follow_post(&self.database, &address, &post).then_some(true))
            .unwrap_or_else(|| self.carry(address, post, |is_new| is_new))
    }

    /// What [`try_send`](Self::try_send) is to `send`, for a post with no dedupe id.
    #[inline]
    pub fn try_post(&self, service: &str, key: Option<&[u8]>, message: &Plain) -> bool {
        self.session.follow(&self.database, &Address::Service(service.into()), message, key)
    }

    /// Posts to every subscriber of a topic, or to none. Returns the number to which it was new.
    pub fn publish(&self, topic: impl Into<Name>, post: impl Into<Post>) -> M::Output<usize> {
        self.step(Step::Publish { topic: topic.into(), post: post.into() })
    }

    /// Takes messages of one conversation group, which stays locked until the transaction ends.
    pub fn receive(&self, queue: impl Into<Name>, options: Receive) -> M::Output<Vec<Message>> {
        self.step(Step::Receive { queue: queue.into(), options, activated: false })
    }

    /// Locks the group that `receive` would choose, and takes nothing from it.
    pub fn get_conversation_group(&self, queue: impl Into<Name>, timeout: Duration) -> M::Output<Option<Uuid>> {
        self.step(Step::GetGroup { queue: queue.into(), timeout })
    }

    /// Moves a dialog, with its messages, into another group of the same service.
    pub fn move_conversation(&self, dialog: Uuid, group: Uuid) -> M::Output<()> {
        self.step(Step::Move { dialog, group })
    }

    /// Has a timer message put in this side's own queue after `timeout`, replacing any timer that is running.
    pub fn begin_timer(&self, dialog: Uuid, timeout: Duration) -> M::Output<()> {
        self.step(Step::Timer { dialog, timeout: Some(timeout) })
    }

    /// Stops the dialog's timer. A timer message that is in the queue already stays there.
    pub fn cancel_timer(&self, dialog: Uuid) -> M::Output<()> {
        self.step(Step::Timer { dialog, timeout: None })
    }

    /// Ends this side of a dialog. Application messages that it has not received become dead letters.
    pub fn end_conversation(&self, dialog: Uuid) -> M::Output<()> {
        self.end_conversation_with(dialog, Ending::Plain)
    }

    /// Ends this side of a dialog with an error, or cleans it up.
    pub fn end_conversation_with(&self, dialog: Uuid, ending: Ending) -> M::Output<()> {
        self.step(Step::End { dialog, ending })
    }

    /// Describes one side of a dialog. Takes no lock.
    pub fn dialog(&self, handle: Uuid) -> M::Output<DialogInfo> {
        self.look(Query::Dialog(handle))
    }

    /// Describes the dialogs of a group. Takes no lock.
    pub fn dialogs(&self, group: Uuid) -> M::Output<Vec<DialogInfo>> {
        self.look(Query::Dialogs(group))
    }

    /// Reads a value of an application table, and locks its key.
    pub fn get(&self, table: impl Into<Name>, key: impl Into<Body>) -> M::Output<Option<Bytes>> {
        self.step(Step::Get { table: table.into(), key: key.into().bytes })
    }

    /// Writes a value, and locks its key. A table exists as soon as it has a key.
    pub fn put(&self, table: impl Into<Name>, key: impl Into<Body>, value: impl Into<Body>) -> M::Output<()> {
        self.step(Step::Put { table: table.into(), key: key.into().bytes, value: Some(value.into().bytes) })
    }

    /// Removes a value if there is one, and locks its key.
    pub fn delete(&self, table: impl Into<Name>, key: impl Into<Body>) -> M::Output<()> {
        self.step(Step::Put { table: table.into(), key: key.into().bytes, value: None })
    }

    /// The keys that start with `prefix` and their values, in order, as of one moment. Takes no lock.
    pub fn scan(&self, table: impl Into<Name>, prefix: impl Into<Body>) -> M::Output<Vec<(Bytes, Bytes)>> {
        self.look(Query::Scan { table: table.into(), prefix: prefix.into().bytes })
    }

    /// Creates, alters or drops an object as part of this transaction.
    pub fn define(&self, ddl: Ddl) -> M::Output<()> {
        self.step(Step::Define(Box::new(ddl), None))
    }

    /// The same, with the text of the statement for event notifications.
    pub fn define_as(&self, ddl: Ddl, statement: impl Into<Name>) -> M::Output<()> {
        self.step(Step::Define(Box::new(ddl), Some(statement.into())))
    }

    /// Like [`get`](Self::get), but takes no lock, so another transaction may change the value meanwhile.
    pub fn get_unlocked(&self, table: impl Into<Name>, key: impl Into<Body>) -> M::Output<Option<Bytes>> {
        self.look(Query::Get { table: table.into(), key: key.into().bytes })
    }

    /// Takes the next `count` numbers from a counter that starts at 0, and returns the first. It takes no lock, and a
    /// rollback does not give them back.
    pub fn take_numbers(&self, table: impl Into<Name>, key: impl Into<Body>, count: u64) -> M::Output<u64> {
        self.step(Step::TakeNumbers { table: table.into(), key: key.into().bytes, count })
    }

    /// Like [`Broker::peek`](super::Broker::peek), as it would be if this transaction had committed.
    pub fn peek(&self, queue: impl Into<Name>, limit: usize, retained: bool) -> M::Output<Vec<Message>> {
        self.look(Query::Peek { queue: queue.into(), limit, retained })
    }

    /// Like [`Broker::view`](super::Broker::view), as it would be if this transaction had committed.
    pub fn view(&self, view: View) -> Listing<Row, M> {
        let tx = self.clone().into_mode::<Async>();
        Listing::new(move |from| tx.look(Query::View { view, from }))
    }

    /// The name of the database that it works in.
    pub fn database(&self) -> &str {
        &self.database
    }

    /// Marks a point to roll back to.
    pub fn savepoint(&self) -> M::Output<Savepoint> {
        self.step(Step::Savepoint)
    }

    /// Undoes everything since a savepoint. Messages go back without a strike, and locks are kept.
    pub fn rollback_to(&self, savepoint: Savepoint) -> M::Output<()> {
        self.step(Step::RollbackTo(savepoint))
    }

    /// Makes the work durable. After an error nothing has happened, unless it is
    /// [`CommitUnknown`](ErrorKind::CommitUnknown).
    pub fn commit(self) -> M::Output<()> {
        M::run(async move { self.session.commit().await })
    }

    /// Undoes the work. That is a strike against each message that it puts back.
    pub fn rollback(self) -> M::Output<()> {
        self.rollback_with(Failure::default())
    }

    /// The same, with a reason or a time to wait before the next attempt.
    pub fn rollback_with(self, failure: Failure) -> M::Output<()> {
        M::run(async move { self.session.roll_back(Some(failure)).await })
    }

    /// Undoes the work with no strike, for when the messages are not to blame. It never waits.
    pub fn cancel(self) {
        self.session.abandon(None);
    }

    /// Ends one attempt at some work: commits it, or rolls it back if it failed, unless the work has done either
    /// itself. Returns `false` if the transaction was aborted, so that the work is to be run again.
    pub fn conclude(self, failure: Option<Failure>) -> M::Output<bool> {
        M::run(async move {
            let outcome = match failure {
                None if self.session.is_open() || self.session.was_cut_off() => self.session.commit().await,
                failure => self.session.roll_back(failure).await,
            };
            if self.session.was_aborted() { Ok(false) } else { outcome.map(|()| true) }
        })
    }

    /// Whether it has been neither committed nor rolled back.
    pub fn is_open(&self) -> bool {
        self.session.is_open()
    }

    /// Whether it is known to have committed.
    pub fn is_committed(&self) -> bool {
        self.session.is_committed()
    }

    /// Whether the broker rolled it back, so that it is safe to run again.
    pub fn was_aborted(&self) -> bool {
        self.session.was_aborted()
    }
}
