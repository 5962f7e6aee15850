//! Finishing a call: by waiting with the interpreter released, or as a coroutine.

use std::io::Write;
use std::net::TcpStream;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use broker_core::{Call, Result, lock};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::results::{Object, ToPython};
use crate::{logging, python, turns};

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Blocking,
    Asyncio,
}

impl Style {
    pub fn of(is_async: bool) -> Self {
        if is_async { Self::Asyncio } else { Self::Blocking }
    }

    /// Most calls need no waiting, and finish without the cost of releasing the interpreter.
    pub fn finish<T: ToPython>(self, py: Python<'_>, mut call: Call<T>) -> Object {
        match self {
            Self::Asyncio => coroutine(py, call, false),
            Self::Blocking => match call.try_now() {
                Poll::Ready(outcome) => deliver(py, outcome),
                Poll::Pending => self.finish_slow(py, call),
            },
        }
    }

    /// For a call that is known to take time.
    pub fn finish_slow<T: ToPython>(self, py: Python<'_>, mut call: Call<T>) -> Object {
        if self == Self::Asyncio {
            return coroutine(py, call, false);
        }
        let mut interval = SIGNAL_CHECK_INTERVAL;
        loop {
            if let Poll::Ready(outcome) = py.detach(|| call.wait_for(interval)) {
                return deliver(py, outcome);
            }
            py.check_signals()?;
            if !python!(py, "dialogbroker._glue", "handles_signals")?.call0()?.is_truthy()? {
                interval = Duration::MAX;
            }
        }
    }

    /// For a call whose outcome the caller must learn, so that neither Ctrl-C nor cancellation cuts it short.
    pub fn finish_whole<T: ToPython>(self, py: Python<'_>, call: Call<T>) -> Object {
        match self {
            Self::Asyncio => coroutine(py, call, true),
            Self::Blocking => deliver(py, turns::detach(py, || call.wait())),
        }
    }

    /// `with` and `async with` each suit one style. Gives what `__enter__` or `__aenter__` returns.
    pub fn enter(self, used: Self, object: &Bound<'_, PyAny>) -> Object {
        match (self, used) {
            (Self::Blocking, Self::Blocking) => Ok(object.clone().unbind()),
            (Self::Asyncio, Self::Asyncio) => {
                Ok(python!(object.py(), "dialogbroker._asyncio", "ready")?.call1((object,))?.unbind())
            }
            (Self::Blocking, _) => {
                Err(PyTypeError::new_err("use `with` here, or open the broker with dialogbroker.aio"))
            }
            (Self::Asyncio, _) => Err(PyTypeError::new_err("use `async with` on what comes from dialogbroker.aio")),
        }
    }

    /// Finishes a call whose result is a context manager.
    pub fn start<T: ToPython>(
        self,
        py: Python<'_>,
        starting: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Object {
        self.enterable(py, self.finish_slow(py, Call::new(starting))?)
    }

    /// Lets a coroutine's result be used in `async with` without an `await` first.
    pub fn enterable(self, py: Python<'_>, result: Py<PyAny>) -> Object {
        match self {
            Self::Blocking => Ok(result),
            Self::Asyncio => Ok(python!(py, "dialogbroker._asyncio", "Entering")?.call1((result,))?.unbind()),
        }
    }
}

/// A class's methods, and a `with` block that calls the `stop` among them. Its second field is its style.
macro_rules! stoppable {
    ($class:ident, $($others:tt)*) => {
        impl $crate::results::ToPython for $class {
            fn to_python(self, py: Python<'_>) -> Object {
                pyo3::IntoPyObjectExt::into_py_any(self, py)
            }
        }

        #[pymethods]
        impl $class {
            fn __enter__(this: &Bound<'_, Self>) -> Object {
                this.get().1.enter(Style::Blocking, this)
            }

            fn __aenter__(this: &Bound<'_, Self>) -> Object {
                this.get().1.enter(Style::Asyncio, this)
            }

            #[pyo3(signature = (*_exception))]
            fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyAny>) -> Object {
                self.stop(py)
            }

            #[pyo3(signature = (*_exception))]
            fn __aexit__(&self, py: Python<'_>, _exception: &Bound<'_, PyAny>) -> Object {
                self.stop(py)
            }

            $($others)*
        }
    };
}
pub(crate) use stoppable;

fn deliver<T: ToPython>(py: Python<'_>, outcome: Result<T>) -> Object {
    logging::deliver(py);
    outcome.or_raise(py)?.to_python(py)
}

fn coroutine<T: ToPython>(py: Python<'_>, mut call: Call<T>, is_whole: bool) -> Object {
    let poll = move |py: Python<'_>, waker: Option<Waker>| {
        let polled = match waker {
            Some(waker) => Pin::new(&mut call).poll(&mut Context::from_waker(&waker)),
            None => call.try_now(),
        };
        polled.map(|outcome| deliver(py, outcome))
    };
    let pending = Pending(Mutex::new(Some(Box::new(poll))));
    python!(py, "dialogbroker._asyncio", "finish")?.call1((pending, is_whole))?.into_py_any(py)
}

type Poller = dyn FnMut(Python<'_>, Option<Waker>) -> Poll<Object> + Send;

/// A call that an event loop is finishing.
#[pyclass(frozen, module = "dialogbroker._native")]
struct Pending(Mutex<Option<Box<Poller>>>);

#[pymethods]
impl Pending {
    /// Returns the result, or this object if there is none yet. Then `signal` reports `token` when to poll again.
    /// With no signal, it has to be polled again at once.
    #[pyo3(signature = (signal=None, token=0))]
    fn poll(this: Bound<'_, Self>, signal: Option<&Signal>, token: usize) -> Object {
        let taken = lock(&this.get().0).take();
        let mut poll = taken.ok_or_else(|| PyTypeError::new_err("the call has finished"))?;
        match poll(this.py(), signal.map(|signal| Arc::new(Token(signal.0.clone(), token)).into())) {
            Poll::Ready(result) => result,
            Poll::Pending => {
                *lock(&this.get().0) = Some(poll);
                Ok(this.into_any().unbind())
            }
        }
    }

    fn cancel(&self) {
        let call = lock(&self.0).take();
        drop(call);
    }
}

struct Doorbell {
    /// Only written to, which works on any stream socket.
    socket: TcpStream,
    tokens: Mutex<Vec<usize>>,
}

struct Token(Arc<Doorbell>, usize);

impl Wake for Token {
    fn wake(self: Arc<Self>) {
        let mut tokens = lock(&self.0.tokens);
        tokens.push(self.1);
        if tokens.len() == 1 {
            let _ = (&self.0.socket).write(&[0]);
        }
    }
}

/// Wakes an event loop from the broker's threads, which must never wait for the interpreter.
#[pyclass(frozen, module = "dialogbroker._native")]
pub struct Signal(Arc<Doorbell>);

#[pymethods]
impl Signal {
    #[new]
    #[allow(unsafe_code)]
    fn new(socket: &Bound<'_, PyAny>) -> PyResult<Self> {
        let raw = socket.call_method0("detach")?.extract()?;
        // SAFETY: `detach` has just handed over the only ownership of an open socket.
        let socket = unsafe {
            cfg_select! {
                unix => { std::os::fd::FromRawFd::from_raw_fd(raw) }
                _ => { std::os::windows::io::FromRawSocket::from_raw_socket(raw) }
            }
        };
        Ok(Self(Arc::new(Doorbell { socket, tokens: Mutex::default() })))
    }

    fn take_tokens(&self) -> Vec<usize> {
        std::mem::take(&mut lock(&self.0.tokens))
    }
}
