use std::time::Duration;

use broker_core::{Async, Body, Call, DialogError, DialogSpec, Ending, Failure, Headers, Outgoing, Post, Receive};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::arguments::{Count, Data, Id, Ids, Label, LastId, Lent, Seconds, Text, given, list, patience};
use crate::calls::Style;
use crate::docstring;
use crate::errors::{invalid, reason};
use crate::results::{Object, ToPython};

#[doc = docstring!(Transaction)]
#[pyclass(frozen, module = "dialogbroker")]
pub struct Transaction {
    pub inner: broker_core::Transaction<Async>,
    pub style: Style,
    last_dialog: LastId,
}

fn outgoing(body: Data, message_type: Option<Text>, delay: Option<Seconds>, headers: Option<Headers>) -> Outgoing {
    Outgoing {
        body: body.0,
        message_type: given(message_type),
        delay: given(delay),
        headers: headers.unwrap_or_default(),
        ..Outgoing::default()
    }
}

const NO_WAIT: Option<Seconds> = Some(Seconds(Duration::ZERO));

impl Transaction {
    pub fn new(inner: broker_core::Transaction<Async>, style: Style) -> Self {
        Self { inner, style, last_dialog: LastId::default() }
    }

    fn finish<T: ToPython>(&self, py: Python<'_>, call: Call<T>) -> Object {
        self.style.finish(py, call)
    }

    /// Ends an attempt that raised `exception`, or did not. Yields `false` if it is to be run again.
    fn conclusion(&self, exception: &Bound<'_, PyAny>) -> Call<bool> {
        if !exception.is_none() && !exception.is_instance_of::<PyException>() {
            // Ctrl-C, cancellation and exit are no fault of the messages.
            self.inner.clone().cancel();
            return Call::new(async { Ok(true) });
        }
        self.inner.clone().conclude((!exception.is_none()).then(|| Failure::default().reason(reason(exception))))
    }
}

#[pymethods]
impl Transaction {
    #[doc = docstring!(Transaction.begin_dialog)]
    #[pyo3(signature = (from_service, to_service, contract=None, related=None, group=None, lifetime=None, broker_id=None, encryption=None))]
    fn begin_dialog(
        &self,
        py: Python<'_>,
        from_service: Text,
        to_service: Text,
        contract: Option<Text>,
        related: Option<Id>,
        group: Option<Id>,
        lifetime: Option<Seconds>,
        broker_id: Option<Label>,
        encryption: Option<bool>,
    ) -> Object {
        let spec = DialogSpec {
            contract: given(contract),
            related: given(related),
            group: given(group),
            lifetime: given(lifetime),
            broker_id: given(broker_id),
            encryption,
            ..DialogSpec::between(from_service, to_service)
        };
        self.finish(py, self.inner.begin_dialog(spec))
    }

    #[doc = docstring!(Transaction.send)]
    #[pyo3(signature = (dialog, body=Lent::EMPTY, message_type=None, delay=None, headers=None))]
    fn send(
        &self,
        py: Python<'_>,
        dialog: &Bound<'_, PyAny>,
        body: Lent,
        message_type: Option<Text>,
        delay: Option<Seconds>,
        headers: Option<Headers>,
    ) -> Object {
        let single = self.last_dialog.convert(dialog)?;
        if let (Style::Blocking, Some(dialog), None, None) = (self.style, single, &delay, &headers)
            && self.inner.try_send(dialog, &body.plain(message_type.as_ref())?)
        {
            return Ok(py.None());
        }
        let message = outgoing(body.into_data()?, message_type, delay, headers);
        match single {
            Some(dialog) => self.finish(py, self.inner.send(dialog, message)),
            None => self.finish(py, self.inner.multicast(dialog.extract::<Ids>()?, message)),
        }
    }

    #[doc = docstring!(Transaction.send_many)]
    #[pyo3(signature = (dialog, bodies, message_type=None))]
    fn send_many(&self, py: Python<'_>, dialog: Id, bodies: &Bound<'_, PyAny>, message_type: Option<Text>) -> Object {
        let message_type = given(message_type);
        let mut failure = None;
        // Each is packed as it is converted. Nothing is sent unless the call is finished.
        let bodies = list(bodies)?
            .map_while(|body| body.and_then(|body| body.extract::<Data>()).map_err(|error| failure = Some(error)).ok());
        let call = self
            .inner
            .send_many(dialog.0, bodies.map(|body| Outgoing { message_type: message_type.clone(), ..body.0.into() }));
        failure.map_or_else(|| self.finish(py, call), Err)
    }

    #[doc = docstring!(Transaction.post)]
    #[pyo3(signature = (service, body=Lent::EMPTY, key=None, message_type=None, delay=None, headers=None, dedupe_id=None))]
    fn post(
        &self,
        py: Python<'_>,
        service: Text,
        body: Lent,
        key: Option<Lent>,
        message_type: Option<Text>,
        delay: Option<Seconds>,
        headers: Option<Headers>,
        dedupe_id: Option<Data>,
    ) -> Object {
        if let (Style::Blocking, None, None, None) = (self.style, &delay, &headers, &dedupe_id) {
            let key = key.as_ref().map(|key| key.plain(None)).transpose()?;
            if self.inner.try_post(&service.0, key.map(|key| key.body), &body.plain(message_type.as_ref())?) {
                return true.into_py_any(py);
            }
        }
        let message = outgoing(body.into_data()?, message_type, delay, headers);
        let key = given(key.map(Lent::into_data).transpose()?);
        self.finish(py, self.inner.post(service, Post { message, key, dedupe_id: given(dedupe_id) }))
    }

    #[doc = docstring!(Transaction.publish)]
    #[pyo3(signature = (topic, body=Data(Body::default()), key=None, message_type=None, delay=None, headers=None, dedupe_id=None))]
    fn publish(
        &self,
        py: Python<'_>,
        topic: Text,
        body: Data,
        key: Option<Data>,
        message_type: Option<Text>,
        delay: Option<Seconds>,
        headers: Option<Headers>,
        dedupe_id: Option<Data>,
    ) -> Object {
        let message = outgoing(body, message_type, delay, headers);
        self.finish(py, self.inner.publish(topic, Post { message, key: given(key), dedupe_id: given(dedupe_id) }))
    }

    #[doc = docstring!(Transaction.receive)]
    #[pyo3(signature = (queue, top=Count(1), timeout=NO_WAIT, dialog=None, group=None))]
    fn receive(
        &self,
        py: Python<'_>,
        queue: Text,
        top: Count,
        timeout: Option<Seconds>,
        dialog: Option<Id>,
        group: Option<Id>,
    ) -> Object {
        let options = Receive { top: top.0, timeout: patience(timeout), dialog: given(dialog), group: given(group) };
        self.finish(py, self.inner.receive(queue, options))
    }

    #[doc = docstring!(Transaction.get_conversation_group)]
    #[pyo3(signature = (queue, timeout=NO_WAIT))]
    fn get_conversation_group(&self, py: Python<'_>, queue: Text, timeout: Option<Seconds>) -> Object {
        self.finish(py, self.inner.get_conversation_group(queue, patience(timeout)))
    }

    #[doc = docstring!(Transaction.move_conversation)]
    fn move_conversation(&self, py: Python<'_>, dialog: Id, group: Id) -> Object {
        self.finish(py, self.inner.move_conversation(dialog.0, group.0))
    }

    #[doc = docstring!(Transaction.begin_timer)]
    fn begin_timer(&self, py: Python<'_>, dialog: Id, timeout: Seconds) -> Object {
        self.finish(py, self.inner.begin_timer(dialog.0, timeout.0))
    }

    fn cancel_timer(&self, py: Python<'_>, dialog: Id) -> Object {
        self.finish(py, self.inner.cancel_timer(dialog.0))
    }

    fn dialog(&self, py: Python<'_>, handle: Id) -> Object {
        self.finish(py, self.inner.dialog(handle.0))
    }

    fn dialogs(&self, py: Python<'_>, group: Id) -> Object {
        self.finish(py, self.inner.dialogs(group.0))
    }

    #[doc = docstring!(Transaction.end_conversation)]
    #[pyo3(signature = (dialog, error=None, cleanup=false))]
    fn end_conversation(&self, py: Python<'_>, dialog: Id, error: Option<(i64, String)>, cleanup: bool) -> Object {
        let ending = match (error, cleanup) {
            (None, false) => Ending::Plain,
            (None, true) => Ending::Cleanup,
            (Some((code, description)), false) => {
                let code =
                    code.try_into().map_err(|_| invalid(py, format!("the error code {code} does not fit 32 bits")))?;
                Ending::Error(DialogError { code, description })
            }
            (Some(_), true) => return Err(invalid(py, "a cleanup tells the other side nothing, so it takes no error")),
        };
        self.finish(py, self.inner.end_conversation_with(dialog.0, ending))
    }

    #[doc = docstring!(Transaction.get)]
    fn get(&self, py: Python<'_>, table: Text, key: Data) -> Object {
        self.finish(py, self.inner.get(table, key))
    }

    fn put(&self, py: Python<'_>, table: Text, key: Data, value: Data) -> Object {
        self.finish(py, self.inner.put(table, key, value))
    }

    fn delete(&self, py: Python<'_>, table: Text, key: Data) -> Object {
        self.finish(py, self.inner.delete(table, key))
    }

    #[doc = docstring!(Transaction.scan)]
    #[pyo3(signature = (table, prefix=Data(Body::default())))]
    fn scan(&self, py: Python<'_>, table: Text, prefix: Data) -> Object {
        self.style.finish_slow(py, self.inner.scan(table, prefix))
    }

    #[doc = docstring!(Transaction.in_database)]
    fn in_database(&self, database: Text) -> Self {
        Self::new(self.inner.in_database(database), self.style)
    }

    fn savepoint(&self, py: Python<'_>) -> Object {
        let (tx, style) = (self.inner.clone(), self.style);
        let call = Call::new(async move { Ok(Savepoint { point: tx.savepoint().await?, tx, style }) });
        style.enterable(py, self.finish(py, call)?)
    }

    #[doc = docstring!(Transaction.execute)]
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

    fn commit(&self, py: Python<'_>) -> Object {
        self.style.finish_whole(py, self.inner.clone().commit())
    }

    #[doc = docstring!(Transaction.rollback)]
    #[pyo3(signature = (retry_after=None, reason=None))]
    fn rollback(&self, py: Python<'_>, retry_after: Option<Seconds>, reason: Option<String>) -> Object {
        self.style
            .finish_whole(py, self.inner.clone().rollback_with(Failure { reason, retry_after: given(retry_after) }))
    }

    #[doc = docstring!(Transaction.cancel)]
    fn cancel(&self) {
        self.inner.clone().cancel();
    }

    #[doc = docstring!(Transaction.committed)]
    #[getter]
    fn committed(&self) -> bool {
        self.inner.is_committed()
    }

    fn _conclude(&self, exception: &Bound<'_, PyAny>) -> Object {
        self.style.finish_whole(exception.py(), self.conclusion(exception))
    }

    fn __enter__(this: &Bound<'_, Self>) -> Object {
        this.get().style.enter(Style::Blocking, this)
    }

    fn __aenter__(this: &Bound<'_, Self>) -> Object {
        this.get().style.enter(Style::Asyncio, this)
    }

    fn __exit__(
        &self,
        _class: &Bound<'_, PyAny>,
        exception: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> Object {
        let (tx, is_clean) = (self.inner.clone(), exception.is_none());
        // Committing one that was aborted says so, which a block that ended cleanly has to hear.
        let call = if is_clean && (tx.is_open() || tx.was_aborted()) {
            tx.commit()
        } else {
            let conclusion = self.conclusion(exception);
            Call::new(async move { conclusion.await.map(drop) })
        };
        self.style.finish_whole(exception.py(), call)
    }

    fn __aexit__(
        &self,
        class: &Bound<'_, PyAny>,
        exception: &Bound<'_, PyAny>,
        traceback: &Bound<'_, PyAny>,
    ) -> Object {
        self.__exit__(class, exception, traceback)
    }
}

#[doc = docstring!(Savepoint)]
#[pyclass(frozen, module = "dialogbroker")]
pub struct Savepoint {
    tx: broker_core::Transaction<Async>,
    point: broker_core::Savepoint,
    style: Style,
}

impl ToPython for Savepoint {
    fn to_python(self, py: Python<'_>) -> Object {
        self.into_py_any(py)
    }
}

#[pymethods]
impl Savepoint {
    #[doc = docstring!(Savepoint.rollback)]
    fn rollback(&self, py: Python<'_>) -> Object {
        self.style.finish_whole(py, self.tx.rollback_to(self.point))
    }

    fn __enter__(this: &Bound<'_, Self>) -> Object {
        this.get().style.enter(Style::Blocking, this)
    }

    fn __aenter__(this: &Bound<'_, Self>) -> Object {
        this.get().style.enter(Style::Asyncio, this)
    }

    fn __exit__(
        &self,
        _class: &Bound<'_, PyAny>,
        exception: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> Object {
        if exception.is_none() || !self.tx.is_open() {
            return self.style.finish(exception.py(), Call::new(async { Ok(()) }));
        }
        self.rollback(exception.py())
    }

    fn __aexit__(
        &self,
        class: &Bound<'_, PyAny>,
        exception: &Bound<'_, PyAny>,
        traceback: &Bound<'_, PyAny>,
    ) -> Object {
        self.__exit__(class, exception, traceback)
    }
}
