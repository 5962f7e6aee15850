//! Whether the thread that polls a request may be put to work on it.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::model::{ErrorKind, Result, contain_panic, error};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    /// An executor's thread. Flushes and socket reads go to a background thread.
    None,
    /// It has nothing else to do, so it flushes and reads for itself.
    Blocking,
    /// It may not even wait for the engine, but polls again at once as `Blocking`.
    Trying,
    /// It gathers several commits, and then flushes them itself.
    Gathering,
}

thread_local! {
    static PATIENCE: Cell<Patience> = const { Cell::new(Patience::None) };
    static WAKER: Waker = Arc::new(Unpark(thread::current())).into();
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Patience {
    pub fn current() -> Self {
        PATIENCE.get()
    }

    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Patience);
        impl Drop for Restore {
            fn drop(&mut self) {
                PATIENCE.set(self.0);
            }
        }
        let _restore = Restore(PATIENCE.replace(self));
        work()
    }

    /// Polls with a waker that unparks this thread.
    pub fn poll<F: Future + ?Sized>(self, mut future: Pin<&mut F>) -> Poll<F::Output> {
        let mut poll = |waker: &Waker| self.during(|| future.as_mut().poll(&mut Context::from_waker(waker)));
        // A thread that is exiting may have dropped its waker already.
        WAKER.try_with(&mut poll).unwrap_or_else(|_| poll(&Arc::new(Unpark(thread::current())).into()))
    }
}

/// Runs a future on this thread, until `deadline` at most.
pub(crate) fn block_until<F: Future + ?Sized>(mut future: Pin<&mut F>, deadline: Option<Instant>) -> Poll<F::Output> {
    loop {
        if let Poll::Ready(output) = Patience::Blocking.poll(future.as_mut()) {
            return Poll::Ready(output);
        }
        match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
            None => thread::park(),
            Some(Some(left)) => thread::park_timeout(left),
            Some(None) => return Poll::Pending,
        }
    }
}

// In line, so that the future is made where it stays.
#[inline(always)]
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = block_until(future.as_mut(), None) {
            return output;
        }
    }
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<thread::JoinHandle<()>> {
    let spawned = thread::Builder::new().name(format!("broker-{name}")).spawn(work);
    spawned.map_err(|error| error!(Limit, "could not start a thread: {error}"))
}

/// Runs slow work on a thread of its own, so that the caller can wait in any way it likes, or give up.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = futures_channel::oneshot::channel();
    spawn("task", move || drop(sender.send(contain_panic(ErrorKind::Internal, "the broker failed", work))))?;
    receiver.await.unwrap_or_else(|_| Err(error!(Internal, "a background task was lost")))
}
