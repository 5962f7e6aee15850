//! C functions as handlers.

use std::ffi::c_void;

use broker_core::{Activate, Async, Call, HandlerFailure, Result, Transaction};
use futures_channel::oneshot;

use crate::arguments::{self, Context, Release, Text, count, duration, invalid, required};
use crate::batch::Batch;
use crate::broker::{BrokerHandle, of};
use crate::calls::{CallHandle, perform, run};
use crate::courier::Task;
use crate::results::{free, own, to_c};
use crate::status::Status;
use crate::transaction::Tx;

/// Works on some messages, on a thread of its own. It returns NULL to commit, or the reason to roll back, which must
/// outlive the function. `tx` and `batch` are lent until it returns.
pub type Handler = Option<unsafe extern "C" fn(context: *mut c_void, tx: *const Tx, batch: *const Batch) -> Text>;

/// Starts to work on some messages, and does not block. `tx` and `batch` are lent until it finishes `work`.
pub type AsyncHandler =
    Option<unsafe extern "C" fn(context: *mut c_void, tx: *const Tx, batch: *const Batch, work: *mut Work)>;

/// A running activation.
pub struct Activation(broker_core::Activation<Async>);

/// One run of an asynchronous handler.
pub struct Work {
    tx: Tx,
    batch: Batch,
    done: oneshot::Sender<Result<(), HandlerFailure>>,
}

to_c! {
    broker_core::Activation<Async> => *mut Activation = |activation| own(Activation(activation));
}

/// What an activation runs, and how it reads.
#[repr(C)]
pub struct ActivateOptions {
    /// sizeof the struct.
    size: usize,
    /// Set this or `async_handler`.
    handler: Handler,
    /// For a host with an event loop.
    async_handler: AsyncHandler,
    /// Passed to the handler.
    context: *mut c_void,
    /// Called once for `context`, even if the activation could not start.
    release: Release,
    /// The most handlers that run at once: 1 by default.
    max_readers: u64,
    /// The most messages that a handler is given, all of one group: 1 by default.
    top: u64,
    /// The wait after a message's first failure, which doubles with each further one: 0.25 seconds by default.
    backoff: f64,
}

fn outcome(failure: Text) -> Result<(), HandlerFailure> {
    failure.optional("the reason for a failure")?.map_or(Ok(()), |reason| Err(reason.into()))
}

/// Runs a handler for the messages of a queue, each time in a transaction. After a failure the messages are tried
/// again singly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_activate(
    broker: Option<&BrokerHandle>,
    queue: Text,
    options: *const ActivateOptions,
    out: *mut *mut Activation,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let options = arguments::options(options)?;
        let (context, usual) = (Context(options.context, options.release), Activate::default());
        let (broker, queue) = (of(broker)?, queue.get("queue")?);
        let reading = Activate {
            max_readers: count(options.max_readers).map_or(usual.max_readers, |readers| readers as usize),
            top: count(options.top).map_or(usual.top, |top| top as usize),
            backoff: duration("backoff", options.backoff)?.unwrap_or(usual.backoff),
        };
        match (options.handler, options.async_handler) {
            (Some(handler), None) => Ok(broker.activate(queue, reading, move |tx, messages| {
                outcome(handler(context.get(), &Tx(tx.clone().into_mode()), &Batch::new(messages)))
            })),
            (None, Some(handler)) => {
                Ok(broker.activate_async(queue, reading, Task::spawn, move |tx: Transaction<Async>, messages| {
                    let (done, finished) = oneshot::channel();
                    let work = own(Work { tx: Tx(tx), batch: Batch::new(messages), done });
                    handler(context.get(), &raw const (*work).tx, &raw const (*work).batch, work);
                    async { finished.await.unwrap_or(Err(HandlerFailure::CANCELLED)) }
                }))
            }
            _ => Err(invalid("an activation needs a handler or an async_handler, and not both")),
        }
    })
}

/// Ends and frees one run of an asynchronous handler, from any thread: NULL commits, and a reason rolls back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_work_finish(work: *mut Work, failure: Text) {
    if !work.is_null() {
        let _ = Box::from_raw(work).done.send(outcome(failure));
    }
}

/// Takes no more messages. With `waits`, it also waits for the handlers that are running, unless a blocking handler
/// is the caller. An asynchronous handler must not wait, since it would wait for itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_activation_stop(
    activation: Option<&Activation>,
    waits: bool,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || {
        let activation = &required("activation", activation)?.0;
        activation.request_stop();
        Ok(if waits { activation.stop() } else { Call::new(async { Ok(()) }) })
    })
}

/// Frees a handle. An activation that was not stopped goes on until its broker is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_activation_free(activation: *mut Activation) {
    free(activation);
}
