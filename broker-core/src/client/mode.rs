//! Every call is written once, as a future. The mode says whether the caller gets that future or its result.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use crate::host::{Patience, block_on, block_until};
use crate::model::Result;

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Blocking {}
    impl Sealed for super::Async {}
}

/// [`Blocking`] or [`Async`].
pub trait Mode: sealed::Sealed + Clone + Send + Sync + 'static {
    /// What a call that yields `T` returns: a [`Result<T>`], or a [`Call<T>`] to await.
    type Output<T>;

    #[doc(hidden)]
    fn run<T>(future: impl Future<Output = Result<T>> + Send + 'static) -> Self::Output<T>;

    /// Tries a way round the future, in a mode whose calls need not wait to be polled.
    #[doc(hidden)]
    fn short_cut<T>(_attempt: impl FnOnce() -> Option<T>) -> Option<Self::Output<T>> {
        None
    }
}

/// Calls return when they are done.
#[derive(Clone, Copy, Debug)]
pub struct Blocking;

/// Calls return futures, which need no particular executor and hold no thread while they wait.
///
/// ```
/// use broker_core::{Async, Broker, Post, Receive, Result};
///
/// async fn round_trip(broker: &Broker<Async>) -> Result<Vec<u8>> {
///     broker.create_service("Jobs").await?;
///     broker.run(async |tx| tx.post("Jobs", Post::new("resize").key("customer 7")).await).await?;
///     let jobs = broker.run(async |tx| tx.receive("Jobs", Receive::one()).await).await?;
///     Ok(jobs[0].body().to_vec())
/// }
/// # let broker = Broker::for_testing()?.into_mode();
/// # assert_eq!(broker_core::Call::new(async move { round_trip(&broker).await }).wait()?, b"resize");
/// # Ok::<(), broker_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Async;

impl Mode for Blocking {
    type Output<T> = Result<T>;

    #[inline(always)]
    fn run<T>(future: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        block_on(future)
    }

    #[inline(always)]
    fn short_cut<T>(attempt: impl FnOnce() -> Option<T>) -> Option<Result<T>> {
        attempt().map(Ok)
    }
}

impl Mode for Async {
    type Output<T> = Call<T>;

    #[inline(always)]
    fn run<T>(future: impl Future<Output = Result<T>> + Send + 'static) -> Call<T> {
        Call::new(future)
    }
}

/// A call that does nothing until it is polled.
///
/// Dropping it before it finishes takes back whatever it did, and leaves its transaction usable. The exception is a
/// commit, which once polled goes ahead, whole.
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<T>(BoxFuture<'static, Result<T>>);

impl<T> Call<T> {
    /// Wraps a future that is made of calls.
    #[inline(always)]
    pub fn new(future: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(Box::pin(future))
    }

    /// Blocks until it is done.
    pub fn wait(self) -> Result<T> {
        block_on(self)
    }

    /// Blocks for about this long at most, so that the caller can look for a signal and then wait again.
    pub fn wait_for(&mut self, time: Duration) -> Poll<Result<T>> {
        block_until(self.0.as_mut(), Instant::now().checked_add(time))
    }

    /// Finishes it only if that takes no waiting of any kind. If not, the caller must wait for it next, or drop it.
    pub fn try_now(&mut self) -> Poll<Result<T>> {
        Patience::Trying.poll(self.0.as_mut())
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.as_mut().poll(context)
    }
}
