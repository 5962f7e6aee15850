//! T-SQL from Python.

use std::sync::mpsc;

use broker_core::{Async, Call, Result, Row, Timestamp, Value};
use broker_sql::{Execute, ResultSet, Sql};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};

use crate::arguments::{self, Data, Text};
use crate::calls::{Style, stoppable};
use crate::errors::{OrRaise, invalid};
use crate::results::{Object, ToPython};
use crate::{docstring, python};

fn parameter(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = value.py();
    Ok(match () {
        () if value.is_none() => Value::Null,
        () if value.is_instance_of::<PyBool>() => Value::Bool(value.extract()?),
        () if value.is_instance_of::<PyInt>() => value
            .extract()
            .map(Value::Int)
            .or_else(|_| value.str().map(|digits| Value::Decimal(digits.to_string().into())))?,
        () if value.is_instance_of::<PyFloat>() => Value::Float(value.extract()?),
        () if value.is_instance_of::<PyString>() => Value::Text(value.extract::<Text>()?.0),
        () if arguments::is_id(value)? => Value::Uuid(arguments::id(value)?),
        () if value.is_instance(python!(py, "decimal", "Decimal")?)? => {
            Value::Decimal(value.call_method1("__format__", ("f",))?.extract::<Text>()?.0)
        }
        () if value.is_instance(python!(py, "datetime", "datetime")?)? => {
            if value.call_method0("utcoffset")?.is_none() {
                return Err(invalid(py, "a datetime needs a time zone"));
            }
            Value::Time(Timestamp(python!(py, "dialogbroker._glue", "microseconds")?.call1((value,))?.extract()?))
        }
        () => Value::Bytes(value.extract::<Data>()?.0.bytes),
    })
}

/// What a script printed is handed over on the caller's thread, since the script's own must never wait for Python.
struct Outcome {
    sets: Result<Vec<ResultSet>>,
    printed: Option<(Py<PyAny>, mpsc::Receiver<String>)>,
}

impl ToPython for Outcome {
    fn to_python(self, py: Python<'_>) -> Object {
        if let Some((on_print, lines)) = self.printed {
            lines.try_iter().try_for_each(|line| on_print.call1(py, (line,)).map(drop))?;
        }
        self.sets.or_raise(py)?.to_python(py)
    }
}

impl ToPython for ResultSet {
    fn to_python(self, py: Python<'_>) -> Object {
        let named = |cells| Row(self.columns.iter().cloned().zip(cells).collect());
        self.rows.into_iter().map(named).collect::<Vec<_>>().to_python(py)
    }
}

pub fn execute(
    py: Python<'_>,
    style: Style,
    target: &impl Execute<Async>,
    text: String,
    parameters: Option<&Bound<'_, PyAny>>,
    on_print: Option<Py<PyAny>>,
) -> Object {
    let mut sql = Sql::new(text);
    for item in parameters.map(|given| given.call_method0("items")?.try_iter()).transpose()?.into_iter().flatten() {
        let (name, value): (Text, Bound<'_, PyAny>) = item?.extract()?;
        sql = sql.bind(name, parameter(&value)?);
    }
    let (printer, lines) = mpsc::channel();
    if on_print.is_some() {
        sql = sql.on_print(move |line| drop(printer.send(line.into())));
    }
    let (running, printed) = (target.execute(sql), on_print.map(|on_print| (on_print, lines)));
    style.finish_slow(py, Call::new(async move { Ok(Outcome { sets: running.await, printed }) }))
}

#[doc = docstring!(Procedures)]
#[pyclass(frozen, module = "dialogbroker")]
pub struct Procedures(pub broker_sql::Procedures<Async>, pub Style);

stoppable! {
    Procedures,

    #[doc = docstring!(Procedures.stop)]
    fn stop(&self, py: Python<'_>) -> Object {
        self.1.finish_slow(py, self.0.stop())
    }

    #[doc = docstring!(Procedures.until_idle)]
    fn until_idle(&self, py: Python<'_>) -> Object {
        self.1.finish_slow(py, self.0.until_idle())
    }
}
