//! Python functions as handlers.

use std::sync::{Arc, Mutex};

use broker_core::{Activate, Async, Call, HandlerFailure, Message, Name, Reader, lock};
use futures_channel::oneshot;
use pyo3::prelude::*;

use crate::broker::Broker;
use crate::calls::{Style, stoppable};
use crate::errors::reason;
use crate::results::{Object, ToPython};
use crate::transaction::Transaction;
use crate::{docstring, python};

type Outcome = Result<(), HandlerFailure>;
type Inner = broker_core::Transaction<Async>;

#[doc = docstring!(Activation)]
#[pyclass(frozen, module = "dialogbroker")]
pub struct Activation(broker_core::Activation<Async>, Style);

stoppable! {
    Activation,

    #[doc = docstring!(Activation.stop)]
    fn stop(&self, py: Python<'_>) -> Object {
        // An asyncio handler is a task of its own, which the engine cannot tell from any other.
        if self.1 == Style::Asyncio && python!(py, "dialogbroker._asyncio", "is_in_handler")?.call0()?.is_truthy()? {
            self.0.request_stop();
            return self.1.finish(py, Call::new(async { Ok(()) }));
        }
        self.1.finish_slow(py, self.0.stop())
    }
}

struct Handler {
    function: Py<PyAny>,
    queue: Name,
    /// Kept alive so that it is closed at exit, while its handlers can still run.
    broker: Py<Broker>,
}

impl Handler {
    /// Starts the function. `done` is told what it raised, or `None`.
    fn call(self: &Arc<Self>, py: Python<'_>, tx: Inner, messages: Vec<Message>) -> oneshot::Receiver<Outcome> {
        let (sender, outcome) = oneshot::channel();
        let done = Done { handler: self.clone(), tx: tx.clone(), sender: Mutex::new(Some(sender)) };
        let style = self.broker.get().style;
        let starter = match style {
            Style::Blocking => python!(py, "dialogbroker._glue", "handle"),
            Style::Asyncio => python!(py, "dialogbroker._asyncio", "handle"),
        };
        let started = starter.and_then(|starter| {
            starter.call1((&self.function, Transaction::new(tx, style), messages.to_python(py)?, done))
        });
        if let Err(error) = started {
            error.write_unraisable(py, None);
        }
        outcome
    }
}

#[pyclass(frozen, module = "dialogbroker._native")]
struct Done {
    handler: Arc<Handler>,
    tx: Inner,
    sender: Mutex<Option<oneshot::Sender<Outcome>>>,
}

#[pymethods]
impl Done {
    fn __call__(&self, exception: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let sender = lock(&self.sender).take();
        if let Some(exception) = exception.filter(|_| !self.tx.was_aborted()) {
            match &self.handler.broker.get().failure {
                Some(failure) => {
                    *lock(failure) = Some(PyErr::from_value(exception.clone()));
                }
                None if sender.as_ref().is_some_and(|sender| !sender.is_canceled()) => {
                    python!(exception.py(), "dialogbroker._glue", "log_failure")?
                        .call1((&*self.handler.queue, exception))?;
                }
                None => {}
            }
        }
        let _ = sender.map(|sender| sender.send(exception.map_or(Ok(()), |exception| Err(reason(exception).into()))));
        Ok(())
    }
}

fn as_call(reader: Reader) -> Call<()> {
    Call::new(async {
        reader.await;
        Ok(())
    })
}

/// A blocking reader gets a Python thread, so that thread-local state lasts from one message to the next.
#[pyclass(frozen, module = "dialogbroker._native")]
struct ThreadBody(Mutex<Option<Call<()>>>);

#[pymethods]
impl ThreadBody {
    fn __call__(&self, py: Python<'_>) -> Object {
        let reader = lock(&self.0).take();
        reader.map_or_else(|| Ok(py.None()), |reader| Style::Blocking.finish_whole(py, reader))
    }
}

fn spawn(py: Python<'_>, style: Style, reader: Reader) -> PyResult<()> {
    match style {
        Style::Blocking => {
            python!(py, "dialogbroker._glue", "start_thread")?.call1((ThreadBody(Mutex::new(Some(as_call(reader)))),))
        }
        Style::Asyncio => {
            python!(py, "dialogbroker._asyncio", "start_task")?.call1((style.finish(py, as_call(reader))?,))
        }
    }
    .map(drop)
}

pub fn start(broker: &Bound<'_, Broker>, queue: Name, function: Bound<'_, PyAny>, options: Activate) -> Object {
    let (py, style) = (broker.py(), broker.get().style);
    python!(py, "dialogbroker._glue", "check_handler")?.call1((&function, style == Style::Asyncio))?;
    let handler =
        Arc::new(Handler { function: function.unbind(), queue: queue.clone(), broker: broker.clone().unbind() });
    let starting = broker.get().inner.activate_async(
        queue,
        options,
        move |reader| {
            _ = Python::try_attach(|py| spawn(py, style, reader).map_err(|error| error.write_unraisable(py, None)))
        },
        move |tx, messages| {
            let outcome = Python::try_attach(|py| handler.call(py, tx, messages));
            async {
                let Some(outcome) = outcome else { return Err(HandlerFailure::CANCELLED) };
                outcome.await.unwrap_or_else(|_| Err("the handler could not be run".into()))
            }
        },
    );
    style.start(py, async move { Ok(Activation(starting.await?, style)) })
}

/// The number of handlers that ran, or the exception of the one that failed.
struct Idle(broker_core::Result<usize>, Py<Broker>);

impl ToPython for Idle {
    fn to_python(self, py: Python<'_>) -> Object {
        let raised = self.1.get().failure.as_ref().and_then(|it| lock(it).take());
        match (self.0, raised) {
            (Ok(runs), _) => runs.to_python(py),
            (Err(error), raised) => Err(raised.unwrap_or_else(|| crate::errors::to_python(py, &error))),
        }
    }
}

pub fn run_until_idle(broker: &Bound<'_, Broker>) -> Object {
    let (running, owner) = (broker.get().inner.run_until_idle(), broker.clone().unbind());
    broker.get().style.finish_slow(broker.py(), Call::new(async move { Ok(Idle(running.await, owner)) }))
}
