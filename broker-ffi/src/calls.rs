//! Finishing a call: by blocking, or by telling a completion. Either way it can be cancelled.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Waker};

use broker_core::{Call, Result};
use futures_util::FutureExt;
use futures_util::task::AtomicWaker;

use crate::arguments::Context;
use crate::courier::Task;
use crate::results::{Output, ToC, free, own};
use crate::status::{Status, guard};

/// Told the outcome of a function that returned DIALOGBROKER_PENDING, perhaps before that has returned. It runs on a
/// thread of the library's, where it may ask for the last error and start other calls, but should not block.
pub type Completion = Option<unsafe extern "C" fn(context: *mut c_void, status: Status)>;

/// A way to wait.
#[derive(Clone)]
pub struct CallHandle(Arc<Shared>);

struct Shared {
    completion: Completion,
    context: Context,
    is_cancelled: AtomicBool,
    waker: AtomicWaker,
}

/// Makes a call, to pass to one function at a time.
///
/// Without a completion the function blocks, and the call only serves to cancel it. With one it never blocks: if it
/// cannot finish at once it returns DIALOGBROKER_PENDING, and its output must stay valid until the completion runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_call_new(completion: Completion, context: *mut c_void) -> *mut CallHandle {
    let (is_cancelled, waker) = Default::default();
    own(CallHandle(Arc::new(Shared { completion, context: Context(context, None), is_cancelled, waker })))
}

/// Ends the function that has this call, and any that is given it later, with DIALOGBROKER_CANCELLED. A commit, a
/// rollback and a close are seen to their end instead, so that their outcome is known.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_call_cancel(call: Option<&CallHandle>) {
    if let Some(CallHandle(call)) = call {
        call.is_cancelled.store(true, Ordering::SeqCst);
        call.waker.wake();
    }
}

/// Frees a call. A function that is pending goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_call_free(call: *mut CallHandle) {
    free(call);
}

/// Starts a call and sees it through.
pub unsafe fn run<T: ToC>(
    out: *mut T::C,
    call: Option<&CallHandle>,
    start: impl FnOnce() -> Result<Call<T>>,
) -> Status {
    finish(Output::new(out), call, true, start)
}

/// The same for a call with no output.
pub fn perform(call: Option<&CallHandle>, start: impl FnOnce() -> Result<Call<()>>) -> Status {
    finish(Output::UNWANTED, call, true, start)
}

/// The same for a call that cannot be cancelled.
pub fn perform_whole(call: Option<&CallHandle>, start: impl FnOnce() -> Result<Call<()>>) -> Status {
    finish(Output::UNWANTED, call, false, start)
}

/// For a function that never waits.
pub unsafe fn answer<T: ToC>(out: *mut T::C, work: impl FnOnce() -> Result<T>) -> Status {
    guard(|| Output::new(out).write(work()?))
}

pub fn finish<T: ToC>(
    out: Output<T>,
    call: Option<&CallHandle>,
    can_cancel: bool,
    start: impl FnOnce() -> Result<Call<T>>,
) -> Status {
    guard(|| {
        let mut work = start()?;
        let Some(CallHandle(call)) = call.cloned() else { return out.write(work.wait()?) };
        let (completion, watched) = (call.completion, call.clone());
        let mut outcome = std::future::poll_fn(move |context| {
            watched.waker.register(context.waker());
            if can_cancel && watched.is_cancelled.load(Ordering::SeqCst) {
                return Poll::Ready(Ok(None));
            }
            work.poll_unpin(context).map_ok(Some)
        });
        let deliver = move |value: Option<T>| value.map_or_else(|| Ok(Status::cancelled()), |value| out.write(value));
        let Some(completion) = completion else { return deliver(Call::new(outcome).wait()?) };
        if let Poll::Ready(value) = outcome.poll_unpin(&mut task::Context::from_waker(Waker::noop())) {
            return deliver(value?);
        }
        Task::spawn(async move {
            let value = std::panic::AssertUnwindSafe(outcome).catch_unwind().await;
            let status = guard(|| deliver(value.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?));
            call.waker.take();
            // SAFETY: C gave this function for this context.
            unsafe { completion(call.context.get(), status) }
        });
        Ok(Status::DialogbrokerPending)
    })
}
