//! Running a handler for a queue's messages, on as many readers as there are groups to work on.

use std::cell::Cell;
use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use event_listener::Event;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};

use super::link::Link;
use super::{Async, Blocking, Broker, Mode, Transaction};
use crate::host::{CLOSING_GRACE, block_on, block_until, spawn, unblock};
use crate::model::limits::{LOCK_TIMEOUT, MAX_READERS, check_duration};
use crate::model::request::Step;
use crate::model::{ErrorKind, Failure, Message, Name, Receive, Result, ensure, error, lock, panic_text};

const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A reader that has had nothing to do for this long goes away, unless it is the last one waiting.
const IDLE_TIME: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

thread_local! {
    static IS_IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running a handler, and so must not wait for handlers to finish.
pub(super) fn is_in_handler() -> bool {
    IS_IN_HANDLER.get()
}

/// How an activation reads.
#[derive(Clone, Copy, Debug)]
pub struct Activate {
    /// The most handlers that run at once: 1 by default.
    pub max_readers: usize,
    /// The most messages that a handler is given, all of one group: 1 by default.
    pub top: usize,
    /// The wait after a message's first failure, which doubles with each further one up to a minute: 250 ms by default.
    pub backoff: Duration,
}

impl Default for Activate {
    fn default() -> Self {
        Self { max_readers: 1, top: 1, backoff: Duration::from_millis(250) }
    }
}

/// Why a handler did not finish its work. Anything that can be displayed converts to this.
#[derive(Debug)]
pub struct HandlerFailure(Option<String>);

impl HandlerFailure {
    /// The handler was interrupted, so its messages go back without a strike.
    pub const CANCELLED: Self = Self(None);
}

impl<E: Display> From<E> for HandlerFailure {
    fn from(reason: E) -> Self {
        Self(Some(reason.to_string()))
    }
}

/// One reader of an asynchronous activation, for the caller's executor to run to its end.
pub type Reader = BoxFuture<'static, ()>;

type Handler = dyn Fn(Transaction<Async>, Vec<Message>) -> BoxFuture<'static, Result<(), HandlerFailure>> + Send + Sync;

/// A transaction whose future may be dropped, which is no fault of its messages.
pub(super) struct CancelOnDrop(pub Transaction<Async>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.session.abandon(None);
    }
}

#[derive(Default)]
struct Headcount {
    running: usize,
    idle: usize,
}

pub(super) struct Readers {
    link: Arc<Link>,
    database: Name,
    queue: Name,
    options: Activate,
    handler: Box<Handler>,
    spawn: Box<dyn Fn(Reader) + Send + Sync>,
    headcount: Mutex<Headcount>,
    is_stopping: AtomicBool,
    stopping: Event,
    reader_left: Event,
}

/// A reader's place in the headcount, which it gives up however it ends.
struct Seat {
    readers: Arc<Readers>,
    is_idle: bool,
}

impl Seat {
    fn set_idle(&mut self, is_idle: bool) {
        let mut headcount = lock(&self.readers.headcount);
        headcount.idle = headcount.idle + usize::from(is_idle) - usize::from(self.is_idle);
        self.is_idle = is_idle;
    }

    /// Returns whether another reader is left waiting, in which case this one no longer counts as such.
    fn retire(&mut self) -> bool {
        let mut headcount = lock(&self.readers.headcount);
        self.is_idle = headcount.idle == 1;
        headcount.idle -= usize::from(!self.is_idle);
        !self.is_idle
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.set_idle(false);
        lock(&self.readers.headcount).running -= 1;
        self.readers.reader_left.notify(usize::MAX);
    }
}

impl Readers {
    /// Keeps one reader waiting, so that the next group is taken as soon as there is one.
    fn add_reader_if_needed(self: &Arc<Self>) {
        let mut headcount = lock(&self.headcount);
        if headcount.idle == 0 && headcount.running < self.options.max_readers && !self.is_stopping() {
            *headcount = Headcount { running: headcount.running + 1, idle: 1 };
            drop(headcount);
            (self.spawn)(Box::pin(Self::read(Seat { readers: self.clone(), is_idle: true })));
        }
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let stopped = async {
            let listener = self.stopping.listen();
            if !self.is_stopping() {
                listener.await;
            }
        };
        match select(pin!(work), pin!(stopped)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    async fn receive(&self, timeout: Duration) -> Result<(CancelOnDrop, Vec<Message>)> {
        let tx = CancelOnDrop(Transaction::new(self.link.clone(), self.database.clone(), LOCK_TIMEOUT));
        let options = Receive::up_to(self.options.top).wait(timeout);
        let messages = tx.0.step(Step::Receive { queue: self.queue.clone(), options, activated: true }).await?;
        Ok((tx, messages))
    }

    async fn read(mut seat: Seat) {
        let this = seat.readers.clone();
        while !this.is_stopping() {
            let timeout = if lock(&this.headcount).running > 1 { IDLE_TIME } else { Duration::MAX };
            let outcome = match this.unless_stopped(this.receive(timeout)).await {
                None => return,
                Some(Ok((_, messages))) if messages.is_empty() && seat.retire() => return,
                Some(Ok((_, messages))) if messages.is_empty() => continue,
                Some(Ok((tx, messages))) => {
                    seat.set_idle(false);
                    this.add_reader_if_needed();
                    let outcome = this.handle(tx, messages).await;
                    seat.set_idle(true);
                    outcome.map(drop)
                }
                Some(Err(error)) => Err(error),
            };
            match outcome.map_err(|error| (error.kind(), error)) {
                Ok(()) | Err((ErrorKind::TransactionAborted, _)) => {}
                Err((ErrorKind::Closed, _)) => return,
                Err((ErrorKind::NotFound, error)) => return tracing::warn!("a reader has stopped: {error}"),
                Err((_, error)) => {
                    tracing::error!("the activation of queue {:?} will try again: {error}", this.queue);
                    this.unless_stopped(unblock(|| {
                        std::thread::sleep(PAUSE_AFTER_ERROR);
                        Ok(())
                    }))
                    .await;
                }
            }
        }
    }

    /// Runs the handler and ends its transaction. Returns the reason if the handler failed.
    async fn handle(&self, tx: CancelOnDrop, messages: Vec<Message>) -> Result<Option<String>> {
        let doublings = messages.first().map_or(0, |message| message.attempts() - 1).min(30);
        let pause = self.options.backoff.saturating_mul(1 << doublings).min(MAX_BACKOFF.max(self.options.backoff));
        let mut handling = pin!(async { (self.handler)(tx.0.clone(), messages).await });
        let marked = std::future::poll_fn(|context| {
            let outer = IS_IN_HANDLER.replace(true);
            let polled = AssertUnwindSafe(handling.as_mut()).catch_unwind().poll_unpin(context);
            IS_IN_HANDLER.set(outer);
            polled
        });
        let reason = match marked.await {
            Ok(Ok(())) => None,
            Ok(Err(HandlerFailure(None))) => return Ok(None),
            Ok(Err(HandlerFailure(reason))) => reason,
            Err(panic) => Some(format!("the handler panicked: {}", panic_text(&*panic))),
        };
        let failure = reason.as_ref().map(|reason| Failure::default().reason(reason).retry_after(pause));
        let stands = tx.0.clone().conclude(failure).await?;
        let reason = reason.filter(|_| stands);
        if let Some(reason) = &reason {
            tracing::warn!(target: "broker_core::handler", "a handler of queue {:?} failed: {reason}", self.queue);
        }
        Ok(reason)
    }

    fn begin_stopping(self: &Arc<Self>) {
        self.is_stopping.store(true, Ordering::SeqCst);
        self.stopping.notify(usize::MAX);
        lock(&self.link.activations).retain(|other| !Arc::ptr_eq(other, self));
    }

    async fn until_stopped(&self) {
        loop {
            let listener = self.reader_left.listen();
            if lock(&self.headcount).running == 0 {
                return;
            }
            listener.await;
        }
    }
}

pub(super) fn stop_all(link: &Link, waits: bool) {
    let (activations, deadline) = (lock(&link.activations).clone(), Instant::now() + CLOSING_GRACE);
    activations.iter().for_each(Readers::begin_stopping);
    for readers in activations.iter().filter(|_| waits) {
        let _ = block_until(pin!(readers.until_stopped()), Some(deadline));
    }
}

/// A running activation. It goes on until it is stopped or its broker is closed, even if this is dropped.
pub struct Activation<M: Mode = Blocking>(Arc<Readers>, PhantomData<M>);

impl<M: Mode> Activation<M> {
    /// Takes no more messages. Handlers that are running go on.
    pub fn request_stop(&self) {
        if !self.0.link.is_inherited() {
            self.0.begin_stopping();
        }
    }

    /// Takes no more messages, and waits for the handlers that are running, unless it is called from one.
    pub fn stop(&self) -> M::Output<()> {
        self.request_stop();
        let (readers, waits) = (self.0.clone(), !is_in_handler() && !self.0.link.is_inherited());
        M::run(async move {
            if waits {
                readers.until_stopped().await;
            }
            Ok(())
        })
    }
}

impl<M: Mode> Broker<M> {
    /// Runs `handler` on threads of its own for the messages of a queue. Each call is one transaction, which commits
    /// if the handler returns `Ok`. After a failure the messages are tried again singly, with a growing wait.
    ///
    /// ```
    /// # use broker_core::{Activate, Broker};
    /// # let broker = Broker::for_testing()?;
    /// broker.create_service("Counter")?;
    /// let counting = broker.activate("Counter", Activate { max_readers: 4, ..Activate::default() }, |tx, messages| {
    ///     for message in messages {
    ///         tx.put("seen", message.body().clone(), "yes")?;
    ///     }
    ///     Ok(())
    /// })?;
    /// broker.run(|tx| tx.post("Counter", "one"))?;
    /// # broker.run_until_idle()?;
    /// # assert!(broker.get("seen", "one")?.is_some());
    /// counting.stop()?;
    /// # Ok::<(), broker_core::Error>(())
    /// ```
    pub fn activate(
        &self,
        queue: impl Into<Name>,
        options: Activate,
        handler: impl Fn(&Transaction, Vec<Message>) -> Result<(), HandlerFailure> + Send + Sync + 'static,
    ) -> M::Output<Activation<M>> {
        let on_thread = |reader| {
            if let Err(error) = spawn("reader", move || block_on(reader)) {
                tracing::error!("could not start a reader: {error}");
            }
        };
        self.activate_async(queue, options, on_thread, move |tx, messages| {
            std::future::ready(handler(&tx.into_mode(), messages))
        })
    }

    /// The same for an asynchronous handler. `spawn` hands each reader to the caller's executor.
    pub fn activate_async<F: Future<Output = Result<(), HandlerFailure>> + Send + 'static>(
        &self,
        queue: impl Into<Name>,
        options: Activate,
        spawn: impl Fn(Reader) + Send + Sync + 'static,
        handler: impl Fn(Transaction<Async>, Vec<Message>) -> F + Send + Sync + 'static,
    ) -> M::Output<Activation<M>> {
        let readers = Arc::new(Readers {
            link: self.handle.link(),
            database: self.database.clone(),
            queue: queue.into(),
            options,
            handler: Box::new(move |tx, messages| Box::pin(handler(tx, messages))),
            spawn: Box::new(spawn),
            headcount: Mutex::default(),
            is_stopping: false.into(),
            stopping: Event::new(),
            reader_left: Event::new(),
        });
        let queue_exists = self.clone().into_mode::<Async>().stats(readers.queue.clone());
        M::run(async move {
            let in_range = (1..=MAX_READERS).contains(&options.max_readers);
            ensure!(in_range, InvalidArgument 187, "max_readers runs from 1 to {MAX_READERS}, not {}", options.max_readers);
            ensure!(options.top > 0, InvalidArgument, "a handler must be given at least one message: top cannot be 0");
            check_duration("backoff", options.backoff)?;
            queue_exists.await?;
            lock(&readers.link.activations).push(readers.clone());
            if !readers.link.is_for_testing() {
                readers.add_reader_if_needed();
            }
            Ok(Activation(readers, PhantomData))
        })
    }

    /// With a manual clock: runs the activated handlers, on the caller's thread, until no message is ready for any of
    /// them. Returns how many times they ran, or [`HandlerFailed`](ErrorKind::HandlerFailed) at the first failure.
    pub fn run_until_idle(&self) -> M::Output<usize> {
        let (link, broker) = (self.handle.link(), self.clone().into_mode::<Async>());
        M::run(async move {
            let mut runs = 0;
            loop {
                broker.advance(Duration::ZERO).await?;
                let (activations, runs_before) = (lock(&link.activations).clone(), runs);
                for readers in activations {
                    let (tx, messages) = readers.receive(Duration::ZERO).await?;
                    if !messages.is_empty() {
                        runs += 1;
                        readers
                            .handle(tx, messages)
                            .await?
                            .map_or(Ok(()), |reason| Err(error!(HandlerFailed, "{reason}")))?;
                    }
                }
                if runs == runs_before {
                    return Ok(runs);
                }
            }
        })
    }
}
