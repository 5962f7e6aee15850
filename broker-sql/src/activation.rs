//! Running the procedures that queues name, while their messages wait.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Poll;
use std::time::{Duration, Instant};

use broker_core::{Async, Broker, ErrorKind, Mode, Name, Result, View, lock, unblock};

use crate::failure::error;
use crate::run::{Connection, Event, Interrupt, Watcher, spawn};
use crate::syntax::Expr;

/// After a procedure has failed, or has returned without receiving.
const PAUSE: Duration = Duration::from_secs(1);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(5);

/// A database, and a queue in it.
type QueueName = (Name, Name);

#[derive(Default)]
struct Queue {
    /// `None` while its activation is off.
    procedure: Option<Name>,
    max_readers: usize,
    readers: usize,
    /// Whether a reader is waiting for a group, or has found one and not received yet. One at a time does.
    has_lookout: bool,
    is_stuck: bool,
}

#[derive(Default)]
struct State {
    queues: HashMap<QueueName, Queue>,
    threads: usize,
    busy: usize,
    /// Grows whenever a procedure does anything with a queue.
    activity: u64,
}

struct Shared {
    broker: Broker<Async>,
    interrupt: Interrupt,
    state: Mutex<State>,
    changed: Condvar,
}

/// One reader, as its connection sees it.
struct Reader {
    shared: Arc<Shared>,
    queue: QueueName,
    is_lookout: Cell<bool>,
    is_busy: Cell<bool>,
    /// Whether its latest RECEIVE found anything, once it has run one.
    found: Cell<Option<bool>>,
}

impl Reader {
    fn set_busy(&self, is_busy: bool) {
        let mut state = self.shared.lock();
        state.busy = state.busy + usize::from(is_busy) - usize::from(self.is_busy.replace(is_busy));
        state.activity += 1;
    }

    fn update<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        change(self.shared.lock().queues.entry(self.queue.clone()).or_default())
    }

    /// Waits until there is a group that nobody holds. Returns the procedure, unless this reader is not needed.
    fn look_out(&self, connection: &Connection) -> Option<Name> {
        if !self.is_lookout.replace(true) && self.update(|queue| std::mem::replace(&mut queue.has_lookout, true)) {
            self.is_lookout.set(false);
            return None;
        }
        loop {
            self.update(|queue| queue.procedure.clone())?;
            let tx = self.shared.broker.in_database(self.queue.0.clone()).transaction();
            let found = connection.wait(tx.get_conversation_group(self.queue.1.clone(), Duration::MAX));
            self.set_busy(found.is_ok());
            tx.cancel();
            match found {
                Ok(_) => return self.update(|queue| queue.procedure.clone()),
                Err(error) if error.kind == ErrorKind::Closed => return None,
                Err(_) => connection.sleep(STOP_CHECK_INTERVAL).ok()?,
            }
        }
    }

    fn run(self: Rc<Self>) {
        let (queue, has_failed) = (self.queue.1.clone(), Rc::new(Cell::new(false)));
        let failed = has_failed.clone();
        let mut connection =
            Connection::new(&self.shared.broker.in_database(self.queue.0.clone()), move |event| match event {
                Event::Print(text) => tracing::info!("{text}"),
                Event::Error(error) if !error.is_interrupt() => {
                    failed.set(true);
                    tracing::error!("the activation of queue {queue:?} failed: {error}");
                }
                _ => {}
            });
        connection.interrupt = self.shared.interrupt.clone();
        connection.watcher = Some(self.clone());
        loop {
            let is_at_work = self.found.take() == Some(true);
            let next =
                if is_at_work { self.update(|queue| queue.procedure.clone()) } else { self.look_out(&connection) };
            let Some(procedure) = next.filter(|_| connection.check_interrupt().is_ok()) else { return };
            let name = Expr::Literal(crate::values::Value::national(format!("[{}]", procedure.replace(']', "]]"))));
            connection.guarded(|connection| {
                connection.execute(&name, &[], None)?;
                let unfinished = || error!(8415, "the procedure {procedure} returned with its transaction open");
                if connection.has_unfinished_work() { Err(unfinished()) } else { Ok(()) }
            });
            if self.found.get().is_none() && !has_failed.get() && connection.check_interrupt().is_ok() {
                tracing::warn!("the procedure {procedure} returned without receiving from queue {:?}", self.queue.1);
            }
            // A message that fails is soon set aside by its queue's poison policy, so only a fruitless run waits.
            let is_stuck = self.found.get().is_none() || (has_failed.take() && self.found.get() == Some(false));
            self.update(|queue| queue.is_stuck = is_stuck);
            self.set_busy(self.found.get() == Some(true));
            if is_stuck && connection.sleep(PAUSE).is_err() {
                return;
            }
        }
    }
}

impl Watcher for Reader {
    fn waiting(&self) {
        self.set_busy(false);
    }

    fn received(&self, count: usize) {
        self.found.set(Some(count > 0));
        self.set_busy(true);
        if self.is_lookout.take() {
            self.update(|queue| queue.has_lookout = false);
        }
        if count > 0 {
            self.shared.add_reader(&self.queue);
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.set_busy(false);
        self.update(|queue| {
            queue.readers -= 1;
            queue.has_lookout &= !self.is_lookout.get();
        });
        self.shared.thread_ended();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn thread_ended(&self) {
        self.lock().threads -= 1;
        self.changed.notify_all();
    }

    fn is_stopping(&self) -> bool {
        self.interrupt.0.load(std::sync::atomic::Ordering::Acquire)
    }

    fn add_reader(self: &Arc<Self>, name: &QueueName) {
        let mut state = self.lock();
        let has_room =
            |queue: &&mut Queue| queue.procedure.is_some() && !queue.has_lookout && queue.readers < queue.max_readers;
        let Some(queue) = state.queues.get_mut(name).filter(has_room).filter(|_| !self.is_stopping()) else { return };
        let (shared, name) = (self.clone(), name.clone());
        let (is_busy, found) = Default::default();
        match spawn(move || Rc::new(Reader { shared, queue: name, is_lookout: true.into(), is_busy, found }).run()) {
            Ok(_) => {
                (queue.has_lookout, queue.readers) = (true, queue.readers + 1);
                state.threads += 1;
            }
            Err(error) => tracing::error!("could not start a reader: {error}"),
        }
    }

    /// Brings the readers in line with the catalog.
    fn refresh(self: &Arc<Self>) -> Result<()> {
        let mut wanted = HashMap::<QueueName, _>::new();
        for database in
            self.broker.view(View::Databases).all().wait()?.iter().filter(|row| row.flag("is_broker_enabled"))
        {
            let queues = self.broker.in_database(database.text("name")).view(View::ServiceQueues).all().wait();
            let queues = queues
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) })?;
            for row in queues.iter().filter(|row| row.flag("is_activation_enabled") && row.flag("is_receive_enabled")) {
                let readers = row.int("max_readers") as usize;
                let procedure =
                    (readers > 0).then(|| crate::parser::object_name(row.text("activation_procedure")).name);
                wanted.insert((database.text("name").into(), row.text("name").into()), (procedure, readers));
            }
        }
        let mut state = self.lock();
        wanted.keys().for_each(|name| _ = state.queues.entry(name.clone()).or_default());
        for (name, queue) in &mut state.queues {
            (queue.procedure, queue.max_readers) = wanted.get(name).cloned().unwrap_or_default();
        }
        drop(state);
        wanted.keys().for_each(|name| self.add_reader(name));
        Ok(())
    }

    /// Until the procedures are stopped or the broker is closed. The store's owner may be away for a while.
    fn follow_catalog(self: &Arc<Self>) {
        let (mut change, mut has_failed) = (self.broker.catalog_change(None), false);
        while !self.is_stopping() {
            let Poll::Ready(version) = change.wait_for(STOP_CHECK_INTERVAL) else { continue };
            let outcome = version.and_then(|version| self.refresh().map(|()| version));
            match &outcome {
                Err(error) if error.kind() == ErrorKind::Closed => return,
                Err(error) if !has_failed => tracing::error!("activation procedures are held up: {error}"),
                Err(_) => std::thread::sleep(STOP_CHECK_INTERVAL),
                Ok(_) => {}
            }
            (has_failed, change) = (outcome.is_err(), self.broker.catalog_change(outcome.ok()));
        }
    }

    /// Messages that another process holds would never be taken, so a second with no activity also counts as idle.
    fn until_idle(self: &Arc<Self>) -> Result<()> {
        let (mut seen, mut since) = (0, Instant::now());
        while !self.is_stopping() {
            self.refresh()?;
            let state = self.lock();
            let served = state.queues.iter().filter(|(_, queue)| queue.procedure.is_some() && !queue.is_stuck);
            let (queues, activity): (Vec<QueueName>, _) =
                (served.map(|(name, _)| name.clone()).collect(), state.activity);
            drop(state);
            let stats = queues
                .into_iter()
                .filter_map(|(database, queue)| self.broker.in_database(database).stats(queue).wait().ok());
            let waiting: u64 = stats.map(|stats| stats.ready + stats.in_flight).sum();
            let state = self.lock();
            if std::mem::replace(&mut seen, state.activity) != state.activity || state.busy > 0 {
                since = Instant::now();
            } else if state.activity == activity && (waiting == 0 || since.elapsed() > PAUSE / 2) {
                break;
            }
            drop(state);
            std::thread::sleep(IDLE_CHECK_INTERVAL);
        }
        Ok(())
    }

    fn stop(&self) {
        self.interrupt.raise();
        drop(self.changed.wait_while(self.lock(), |state| state.threads > 0));
    }
}

/// The activation procedures of a store, running. They go on until they are stopped or the broker is closed.
pub struct Procedures<M: Mode>(Arc<Shared>, std::marker::PhantomData<M>);

impl<M: Mode> Procedures<M> {
    /// Waits until the procedures have done the work that is ready. They go on afterwards.
    pub fn until_idle(&self) -> M::Output<()> {
        let shared = self.0.clone();
        M::run(unblock(move || shared.until_idle()))
    }

    /// Interrupts the procedures, and waits for them to end. What they have not committed goes back, with no strike.
    pub fn stop(&self) -> M::Output<()> {
        self.0.interrupt.raise();
        let shared = self.0.clone();
        M::run(unblock(move || {
            shared.stop();
            Ok(())
        }))
    }
}

/// Internal activation.
pub trait ActivateProcedures<M: Mode> {
    /// Runs the procedure of each queue that has `ACTIVATION (STATUS = ON)`, in every database, on threads of this process.
    fn activate_procedures(&self) -> M::Output<Procedures<M>>;
}

impl<M: Mode> ActivateProcedures<M> for Broker<M> {
    fn activate_procedures(&self) -> M::Output<Procedures<M>> {
        let (interrupt, state, changed) = Default::default();
        let shared = Arc::new(Shared { broker: self.clone().into_mode(), interrupt, state, changed });
        M::run(unblock(move || {
            shared.refresh()?;
            shared.lock().threads += 1;
            let follower = shared.clone();
            spawn(move || {
                follower.follow_catalog();
                follower.interrupt.raise();
                follower.thread_ended();
            })?;
            Ok(Procedures(shared, std::marker::PhantomData))
        }))
    }
}
