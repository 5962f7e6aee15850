use std::borrow::Cow;

use broker_core::Headers;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::results::{Object, ToPython};
use crate::{docstring, python};

#[doc = docstring!(Message)]
#[pyclass(frozen, module = "dialogbroker")]
pub struct Message(pub broker_core::Message);

/// One block of getters, each of which converts the value of an expression.
macro_rules! getters {
    ($this:ident, $py:ident; $($name:ident: $type:ty = $value:expr;)+) => {
        #[pymethods]
        impl Message {
            $(
                #[doc = docstring!(Message.$name)]
                #[getter]
                #[allow(unused_variables)]
                fn $name(&self, $py: Python<'_>) -> $type {
                    let $this = &self.0;
                    $value
                }
            )+

            fn __repr__(&self) -> String {
                let (message, body) = (&self.0, self.0.body());
                let (start, more) = (body[..body.len().min(40)].escape_ascii(), if body.len() > 40 { "..." } else { "" });
                format!("<Message {} {} for {:?}: b\"{start}{more}\">", message.id(), message.kind(), message.service())
            }
        }
    };
}

getters! { message, py;
    id: Object = message.id().to_python(py);
    dialog: Object = message.dialog().to_python(py);
    group: Object = message.group().to_python(py);
    kind: &'static str = message.kind().as_str();
    message_type: &str = message.message_type();
    body: &[u8] = message.body();
    text: PyResult<Cow<'_, str>> = message.text().or_raise(py);
    error: PyResult<Option<Py<PyAny>>> = message
        .error()
        .map(|error| Ok(python!(py, "dialogbroker._records", "DialogError")?.call1((error.code, &error.description))?.unbind()))
        .transpose();
    sequence: i64 = message.sequence();
    queuing_order: u64 = message.queuing_order();
    service: &str = message.service();
    far_service: Option<&str> = message.far_service();
    peer: Option<&str> = message.peer();
    contract: Option<&str> = message.contract();
    priority: u8 = message.priority();
    sent_at: Object = message.sent_at().to_python(py);
    enqueued_at: Object = message.enqueued_at().to_python(py);
    key: Option<&[u8]> = message.key();
    headers: &Headers = message.headers();
    attempts: u32 = message.attempts();
    status: &'static str = message.status().as_str();
}
