//! An attached process's side of the socket.
//!
//! A blocking caller reads its own answer if that comes at once. Whatever takes longer is left to a reading thread,
//! which also notices an owner that has stopped answering.

use std::future::poll_fn;
use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use foldhash::HashMap;
use uuid::Uuid;

use super::watch::Watch;
use super::wire::{self, FromOwner, Inbox, MAX_REQUEST_BYTES, Socket, ToOwner};
use super::{Access, Pipe};
use crate::host::{Fault, Patience, spawn};
use crate::model::limits::check_bytes;
use crate::model::request::{Action, Reply, Request};
use crate::model::{Error, Result, ensure, error, lock};
use crate::platform;
use crate::store::SOCKET;

const OWN_READ_TIME: Duration = Duration::from_millis(4);
/// The owner is pinged this many times before it counts as stopped.
const PINGS: u32 = 4;

enum Slot {
    Waiting(Option<Waker>),
    Done(Result<Reply, Fault>),
}

/// The right to read from the socket.
#[derive(Default)]
struct Reading {
    inbox: Inbox,
    timeout: Duration,
    /// For commits, which may take far longer, and for all else.
    watches: [Watch; 2],
    has_cores_to_spare: bool,
}

#[derive(Default)]
struct State {
    calls: HashMap<u64, Slot>,
    unanswered: usize,
    last_call: u64,
    reading: Option<Reading>,
    /// Whether a caller has left its answer to the reading thread.
    is_delegated: bool,
    is_broken: bool,
    free_receipts: Vec<u32>,
    receipts: u32,
}

pub(crate) struct Channel {
    socket: Arc<Socket>,
    session: Uuid,
    timeout: Duration,
    state: Mutex<State>,
    reader: Condvar,
}

fn no_answer(timeout: Duration) -> Error {
    error!(Unavailable, "the process that owns the store has not answered for {timeout:?}; it may be stopped")
}

impl Channel {
    /// Returns `None` if no owner is listening, or the one that was has just gone.
    pub(super) fn connect(folder: &Path, access: &Access) -> Result<Option<Arc<Self>>> {
        match platform::connect(folder, SOCKET) {
            Ok(stream) => Self::over(Box::new(stream), access),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error.into()),
            Err(_) => Ok(None),
        }
    }

    pub(super) fn over(pipe: Box<dyn Pipe>, access: &Access) -> Result<Option<Arc<Self>>> {
        let socket = Socket::new(pipe);
        let (session, timeout) = (Uuid::new_v4(), access.owner_timeout.max(Duration::from_millis(PINGS.into())));
        let mut reading = Reading::default();
        let mut handshake = || {
            let hello = wire::frame(&ToOwner::<()>::Hello {
                session,
                durability: access.durability,
                process: std::process::id(),
            })?;
            socket.send([wire::greeting(), hello].concat());
            socket.stream.set_read_timeout(Some(timeout))?;
            let version = wire::read_greeting(&*socket.stream)?;
            while version == wire::VERSION && reading.inbox.next::<FromOwner>(usize::MAX)?.is_none() {
                reading.inbox.fill(&*socket.stream)?;
            }
            io::Result::Ok(version)
        };
        let version = match handshake() {
            Ok(version) => version,
            Err(error) if wire::is_timeout(&error) && error.kind() != io::ErrorKind::Interrupted => {
                return Err(no_answer(timeout));
            }
            Err(_) => return Ok(None),
        };
        ensure!(
            version == wire::VERSION,
            Unavailable,
            "the process that owns it speaks protocol {version} and this one {}: run the same release in both",
            wire::VERSION
        );
        let state = Mutex::new(State { reading: Some(reading), ..State::default() });
        let channel = Arc::new(Self { socket, session, timeout, state, reader: Condvar::new() });
        let reader = channel.clone();
        spawn("attached", move || reader.run_reader())?;
        Ok(Some(channel))
    }

    pub(super) async fn call(&self, request: &Request) -> Result<Reply, Fault> {
        /// Forgets the call if its caller gives up.
        struct Call<'a>(&'a Channel, u64);
        impl Drop for Call<'_> {
            fn drop(&mut self) {
                let mut state = lock(&self.0.state);
                state.unanswered -= usize::from(matches!(state.calls.remove(&self.1), Some(Slot::Waiting(_))));
            }
        }
        let call = {
            let mut state = lock(&self.state);
            if state.is_broken {
                return Err(Fault::Lost);
            }
            (state.last_call, state.unanswered) = (state.last_call + 1, state.unanswered + 1);
            let id = state.last_call;
            state.calls.insert(id, Slot::Waiting(None));
            Call(self, id)
        };
        let frame = wire::frame(&ToOwner::Call(call.1, request)).map_err(|error| error!(InvalidArgument, "{error}"))?;
        check_bytes("a request", frame.len(), MAX_REQUEST_BYTES)?;
        self.socket.send(frame);
        let (is_quick, mut has_read) = (!matches!(request.action, Action::Commit { .. }), false);
        let reply = poll_fn(|cx| self.poll(call.1, is_quick, &mut has_read, cx.waker())).await;
        // A slot whose commit may still be on its way is never used again.
        if let (Action::Commit { receipt: Some(slot), .. }, false) =
            (&request.action, matches!(&reply, Err(Fault::Error(error)) if *error == no_answer(self.timeout)))
        {
            lock(&self.state).free_receipts.push(*slot);
        }
        reply
    }

    fn poll(&self, id: u64, is_quick: bool, has_read: &mut bool, waker: &Waker) -> Poll<Result<Reply, Fault>> {
        let patience = Patience::current();
        loop {
            let mut state = lock(&self.state);
            if let Some(Slot::Done(reply)) = state.calls.remove(&id) {
                self.delegate_the_rest(&mut state);
                return Poll::Ready(reply);
            }
            let reading = if patience == Patience::Blocking && !*has_read { state.reading.take() } else { None };
            state.calls.insert(id, Slot::Waiting(reading.is_none().then(|| waker.clone())));
            let Some(mut reading) = reading else {
                if patience != Patience::Trying {
                    self.delegate_the_rest(&mut state);
                }
                return Poll::Pending;
            };
            drop(state);
            if reading.has_cores_to_spare {
                reading.watches[usize::from(is_quick)].for_a_moment(&*self.socket.stream);
            }
            *has_read = !self.read(&mut reading, OWN_READ_TIME);
            lock(&self.state).reading = Some(reading);
        }
    }

    fn delegate_the_rest(&self, state: &mut State) {
        if state.unanswered > 0 && state.reading.is_some() && !std::mem::replace(&mut state.is_delegated, true) {
            self.reader.notify_one();
        }
    }

    /// Reads once, and hands out the answers that are complete. Returns whether anything happened in time.
    fn read(&self, reading: &mut Reading, timeout: Duration) -> bool {
        let mut read = || {
            if std::mem::replace(&mut reading.timeout, timeout) != timeout {
                self.socket.stream.set_read_timeout(Some(timeout))?;
            }
            reading.inbox.fill(&*self.socket.stream)?;
            while let Some(frame) = reading.inbox.next(usize::MAX)? {
                if let FromOwner::Answer { call, reply, has_cores_to_spare } = frame {
                    reading.has_cores_to_spare = has_cores_to_spare;
                    let waker = lock(&self.state).finish(call, reply.map_err(Fault::Error));
                    waker.into_iter().for_each(Waker::wake);
                }
            }
            io::Result::Ok(())
        };
        match read() {
            Ok(()) => {}
            Err(error) if wire::is_timeout(&error) => return false,
            Err(_) => self.break_off(),
        }
        true
    }

    fn fail_all(&self, fault: impl Fn() -> Fault) {
        let mut state = lock(&self.state);
        let ids: Vec<u64> = state.calls.keys().copied().collect();
        let wakers: Vec<Waker> = ids.into_iter().filter_map(|id| state.finish(id, Err(fault()))).collect();
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }

    fn break_off(&self) {
        lock(&self.state).is_broken = true;
        self.socket.shut_down();
        self.fail_all(|| Fault::LostInDoubt);
        self.reader.notify_one();
    }

    fn run_reader(&self) {
        loop {
            let is_idle = |state: &mut State| !state.is_broken && !state.is_delegated;
            let mut state = self.reader.wait_while(lock(&self.state), is_idle).unwrap_or_else(PoisonError::into_inner);
            state.is_delegated = false;
            if state.is_broken {
                return;
            }
            let Some(mut reading) = state.reading.take() else { continue };
            // Silence is counted in reads rather than by the clock, in case it is this process that was stopped.
            let mut silences = 0;
            while state.unanswered > 0 {
                drop(state);
                silences = if self.read(&mut reading, self.timeout / PINGS) { 0 } else { silences + 1 };
                match silences {
                    0 => {}
                    1..PINGS => self.send(&ToOwner::Ping),
                    _ => self.fail_all(|| no_answer(self.timeout).into()),
                }
                silences %= PINGS;
                state = lock(&self.state);
            }
            state.reading = Some(reading);
        }
    }

    fn send(&self, frame: &ToOwner<&Request>) {
        wire::frame(frame).map_or_else(|_| self.socket.shut_down(), |frame| self.socket.send(frame));
    }

    pub(super) fn tell(&self, request: &Request) {
        self.send(&ToOwner::Call(0, request));
    }

    pub(super) fn reserve_receipt(&self) -> (Uuid, u32) {
        let mut state = lock(&self.state);
        let slot = state.free_receipts.pop().unwrap_or_else(|| {
            state.receipts += 1;
            state.receipts
        });
        (self.session, slot)
    }

    /// Waits until the owner has rolled back what was open, which it shows by hanging up.
    pub(super) fn close(&self) {
        self.send(&ToOwner::Goodbye);
        let ping = Request { database: Default::default(), action: Action::Retract { tx: 0, number: 0 } };
        let _ = crate::host::block_on(self.call(&ping));
        self.break_off();
    }
}

impl State {
    fn finish(&mut self, id: u64, reply: Result<Reply, Fault>) -> Option<Waker> {
        let slot = self.calls.get_mut(&id)?;
        let Slot::Waiting(waker) = slot else { return None };
        let waker = waker.take();
        *slot = Slot::Done(reply);
        self.unanswered -= 1;
        waker
    }
}
