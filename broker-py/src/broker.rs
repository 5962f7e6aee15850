use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use broker_core::limits::LOCK_TIMEOUT;
use broker_core::{Activate, Async, BrokerOption, Call, Durability, Options, Purge, Rights, Row, Subject, View};
use broker_net::{Listen, Network};
use broker_sql::ActivateProcedures;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arguments::{Count, Data, Id, Ids, Seconds, Text, Texts, Word, given, patience, word};
use crate::calls::Style;
use crate::errors::{OrRaise, invalid};
use crate::network::Transport;
use crate::objects::Objects;
use crate::results::{Object, ToPython};
use crate::sql::Procedures;
use crate::transaction::Transaction;
use crate::{activation, docstring, python};

#[doc = docstring!(Broker)]
#[pyclass(frozen, extends = Objects, module = "dialogbroker")]
pub struct Broker {
    pub objects: Objects,
    /// Where the handlers of a broker for testing leave their exceptions.
    pub failure: Option<Arc<Mutex<Option<PyErr>>>>,
}

impl ToPython for Broker {
    fn to_python(self, py: Python<'_>) -> Object {
        let broker = Py::new(py, PyClassInitializer::from(self.objects.clone()).add_subclass(self))?;
        python!(py, "dialogbroker._glue", "open_brokers")?.call_method1("add", (&broker,))?;
        broker.into_py_any(py)
    }
}

#[pyfunction]
pub fn open(
    py: Python<'_>,
    is_async: bool,
    path: PathBuf,
    database: Text,
    durability: Word<Durability>,
    attach_only: bool,
    create: bool,
    owner_timeout: Option<Seconds>,
) -> Object {
    let mut options =
        Options::new().database(database).durability(durability.0).attach_only(attach_only).create(create);
    if let Some(timeout) = given(owner_timeout) {
        options = options.owner_timeout(timeout);
    }
    opened(py, Style::of(is_async), options.open_async(path))
}

#[pyfunction]
pub fn connect(
    py: Python<'_>,
    is_async: bool,
    address: &str,
    token: &str,
    certificate: &str,
    database: Text,
    durability: Word<Durability>,
    timeout: Option<Seconds>,
) -> Object {
    let options = given(timeout)
        .into_iter()
        .fold(Options::new().database(database).durability(durability.0), Options::owner_timeout);
    opened(py, Style::of(is_async), broker_net::connect_async(address, token, certificate, &options))
}

fn opened(py: Python<'_>, style: Style, opening: Call<broker_core::Broker<Async>>) -> Object {
    style.start(py, async move { Ok(Broker { objects: Objects { inner: opening.await?, style }, failure: None }) })
}

#[pyfunction]
pub fn open_for_testing(py: Python<'_>, is_async: bool) -> Object {
    let inner = py.detach(broker_core::Broker::for_testing).or_raise(py)?.into_mode();
    Broker { objects: Objects { inner, style: Style::of(is_async) }, failure: Some(Arc::default()) }.to_python(py)
}

#[pyfunction]
pub fn restore(
    py: Python<'_>,
    is_async: bool,
    backup: PathBuf,
    path: PathBuf,
    option: Option<Word<BrokerOption>>,
) -> Object {
    Style::of(is_async).finish_slow(py, broker_core::Broker::<Async>::restore(backup, path, word(option)))
}

#[pyfunction]
pub fn salvage(py: Python<'_>, is_async: bool, damaged: PathBuf, path: PathBuf) -> Object {
    Style::of(is_async).finish_slow(py, broker_core::Broker::<Async>::salvage(damaged, path))
}

impl std::ops::Deref for Broker {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

#[pymethods]
impl Broker {
    #[pyo3(signature = (lock_timeout=Some(Seconds(LOCK_TIMEOUT))))]
    fn transaction(&self, lock_timeout: Option<Seconds>) -> Transaction {
        Transaction::new(self.inner.transaction_with(patience(lock_timeout)), self.style)
    }

    #[doc = docstring!(Broker.run)]
    fn run<'py>(this: &Bound<'py, Self>, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match this.get().style {
            Style::Blocking => python!(this.py(), "dialogbroker._glue", "run"),
            Style::Asyncio => python!(this.py(), "dialogbroker._asyncio", "run"),
        }?
        .call1((this, function))
    }

    #[doc = docstring!(Broker.activate)]
    #[pyo3(signature = (queue, handler, max_readers=None, top=None, backoff=None))]
    fn activate(
        this: &Bound<'_, Self>,
        queue: Text,
        handler: Bound<'_, PyAny>,
        max_readers: Option<Count>,
        top: Option<Count>,
        backoff: Option<Seconds>,
    ) -> Object {
        let usual = Activate::default();
        let options = Activate {
            max_readers: given(max_readers).unwrap_or(usual.max_readers),
            top: given(top).unwrap_or(usual.top),
            backoff: given(backoff).unwrap_or(usual.backoff),
        };
        activation::start(this, queue.0, handler, options)
    }

    #[doc = docstring!(Broker.get)]
    fn get(&self, py: Python<'_>, table: Text, key: Data) -> Object {
        self.style.finish(py, self.inner.get(table, key))
    }

    #[doc = docstring!(Broker.peek)]
    #[pyo3(signature = (queue, limit=Count(100), retained=false))]
    fn peek(&self, py: Python<'_>, queue: Text, limit: Count, retained: bool) -> Object {
        self.style.finish_slow(py, self.inner.peek(queue, limit.0, retained))
    }

    fn stats(&self, py: Python<'_>, queue: Text) -> Object {
        self.style.finish(py, self.inner.stats(queue))
    }

    #[doc = docstring!(Broker.view)]
    fn view<'py>(&self, py: Python<'py>, name: Word<View>) -> PyResult<Bound<'py, PyAny>> {
        match self.style {
            Style::Blocking => python!(py, "dialogbroker._glue", "rows"),
            Style::Asyncio => python!(py, "dialogbroker._asyncio", "rows"),
        }?
        .call1((Pages(self.inner.view(name.0), self.style),))
    }

    #[pyo3(signature = (queue, limit=None))]
    fn quarantined(&self, py: Python<'_>, queue: Text, limit: Option<Count>) -> Object {
        self.style.finish_slow(py, self.inner.quarantined(queue).first(given(limit).unwrap_or(usize::MAX)))
    }

    #[pyo3(signature = (limit=None))]
    fn dead_letters(&self, py: Python<'_>, limit: Option<Count>) -> Object {
        self.style.finish_slow(py, self.inner.dead_letters().first(given(limit).unwrap_or(usize::MAX)))
    }

    #[doc = docstring!(Broker.retry)]
    fn retry(&self, py: Python<'_>, id: Ids) -> Object {
        self.style.finish_slow(py, self.inner.retry(id))
    }

    #[doc = docstring!(Broker.discard)]
    fn discard(&self, py: Python<'_>, id: Ids) -> Object {
        self.style.finish_slow(py, self.inner.discard(id))
    }

    #[doc = docstring!(Broker.purge)]
    #[pyo3(signature = (queue=None, *, dead_letters=false))]
    fn purge(&self, py: Python<'_>, queue: Option<Text>, dead_letters: bool) -> Object {
        let what = match (queue, dead_letters) {
            (Some(queue), false) => Purge::Queue(queue.0),
            (None, true) => Purge::DeadLetters,
            _ => return Err(invalid(py, "purge either a queue or dead_letters=True")),
        };
        self.style.finish_slow(py, self.inner.purge(what))
    }

    #[doc = docstring!(Broker.backup)]
    fn backup(&self, py: Python<'_>, path: PathBuf) -> Object {
        self.style.finish_slow(py, self.inner.backup(path))
    }

    #[doc = docstring!(Broker.check)]
    fn check(&self, py: Python<'_>) -> Object {
        self.style.finish_slow(py, self.inner.check())
    }

    #[doc = docstring!(Broker.execute)]
    #[pyo3(signature = (sql, parameters=None, on_print=None))]
    fn execute(
        &self,
        py: Python<'_>,
        sql: String,
        parameters: Option<&Bound<'_, PyAny>>,
        on_print: Option<Py<PyAny>>,
    ) -> Object {
        crate::sql::execute(py, self.style, &self.inner, sql, parameters, on_print)
    }

    #[doc = docstring!(Broker.activate_procedures)]
    fn activate_procedures(&self, py: Python<'_>) -> Object {
        let (starting, style) = (self.inner.activate_procedures(), self.style);
        style.start(py, async move { Ok(Procedures(starting.await?, style)) })
    }

    #[doc = docstring!(Broker.diagnose)]
    #[pyo3(signature = (from_service=None, to_service=None, contract=None, *, dialog=None))]
    fn diagnose(
        &self,
        py: Python<'_>,
        from_service: Option<Text>,
        to_service: Option<Text>,
        contract: Option<Text>,
        dialog: Option<Id>,
    ) -> Object {
        let subject = Subject::of(given(from_service), given(to_service), given(contract), given(dialog));
        self.style.finish_slow(py, self.inner.diagnose(subject.or_raise(py)?))
    }

    #[doc = docstring!(Broker.identity)]
    fn identity(&self, py: Python<'_>) -> Object {
        self.style.finish_slow(py, self.inner.identity())
    }

    #[doc = docstring!(Broker.trust)]
    #[pyo3(signature = (name, certificate, services=None))]
    fn trust(&self, py: Python<'_>, name: Text, certificate: &str, services: Option<Texts>) -> Object {
        self.style.finish_slow(py, self.inner.trust(name, certificate, given(services)))
    }

    #[doc = docstring!(Broker.untrust)]
    fn untrust(&self, py: Python<'_>, name: Text) -> Object {
        self.style.finish_slow(py, self.inner.untrust(name))
    }

    #[doc = docstring!(Broker.create_token)]
    #[pyo3(signature = (name, rights, names=None))]
    fn create_token(&self, py: Python<'_>, name: Text, rights: &str, names: Option<Texts>) -> Object {
        let rights = Rights::of(rights, self.inner.database(), given(names)).or_raise(py)?;
        self.style.finish_slow(py, self.inner.create_token(name, rights))
    }

    fn revoke_token(&self, py: Python<'_>, name: Text) -> Object {
        self.style.finish_slow(py, self.inner.revoke_token(name))
    }

    #[doc = docstring!(Broker.start_transport)]
    #[pyo3(signature = (listen=None, forward=false))]
    fn start_transport(&self, py: Python<'_>, listen: Option<String>, forward: bool) -> Object {
        let (starting, style) = (self.inner.start_transport(Listen { address: listen, forwards: forward }), self.style);
        style.start(py, async move { Ok(Transport(starting.await?, style)) })
    }

    #[getter]
    fn database(&self) -> &str {
        self.inner.database()
    }

    #[doc = docstring!(Broker.in_database)]
    fn in_database(&self, py: Python<'_>, database: Text) -> Object {
        let objects = Objects { inner: self.inner.in_database(database), style: self.style };
        Self { objects, failure: self.failure.clone() }.to_python(py)
    }

    #[doc = docstring!(Broker.now)]
    fn now(&self, py: Python<'_>) -> Object {
        self.style.finish(py, self.inner.now())
    }

    #[doc = docstring!(Broker.advance)]
    fn advance(&self, py: Python<'_>, time: Seconds) -> Object {
        self.style.finish_slow(py, self.inner.advance(time.0))
    }

    #[doc = docstring!(Broker.run_until_idle)]
    fn run_until_idle(this: &Bound<'_, Self>) -> Object {
        activation::run_until_idle(this)
    }

    #[doc = docstring!(Broker.close)]
    fn close(&self, py: Python<'_>) -> Object {
        self.style.finish_whole(py, self.inner.close())
    }

    fn _close_at_exit(&self, py: Python<'_>) -> Object {
        Style::Blocking.finish_whole(py, self.inner.close())
    }

    fn __enter__(this: &Bound<'_, Self>) -> Object {
        this.get().style.enter(Style::Blocking, this)
    }

    fn __aenter__(this: &Bound<'_, Self>) -> Object {
        this.get().style.enter(Style::Asyncio, this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyAny>) -> Object {
        self.close(py)
    }

    #[pyo3(signature = (*_exception))]
    fn __aexit__(&self, py: Python<'_>, _exception: &Bound<'_, PyAny>) -> Object {
        self.close(py)
    }
}

#[pyclass(frozen, module = "dialogbroker._native")]
struct Pages(broker_core::Listing<Row, Async>, Style);

#[pymethods]
impl Pages {
    fn next_page(&self, py: Python<'_>) -> Object {
        self.1.finish_slow(py, self.0.next_page())
    }
}
