//! The engine's answers as Python values.

use broker_core::{Bytes, CheckReport, DialogInfo, FailedMessage, Finding, Row, Stats, Timestamp, Uuid, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDelta, PyDict, PyList};
use pyo3::{IntoPyObjectExt, intern};

use crate::message::Message;
use crate::python;

pub type Object = PyResult<Py<PyAny>>;

pub trait ToPython: Send + 'static {
    fn to_python(self, py: Python<'_>) -> Object;
}

macro_rules! results {
    ($($type:ty = |$value:ident, $py:ident| $convert:expr;)+) => {$(
        impl ToPython for $type {
            fn to_python(self, $py: Python<'_>) -> Object {
                let $value = self;
                $convert.into_py_any($py)
            }
        }
    )+};
}

results! {
    () = |_nothing, py| py.None();
    bool = |flag, py| flag;
    usize = |count, py| count;
    u64 = |count, py| count;
    String = |text, py| text;
    Finding = |finding, py| {
        python!(py, "dialogbroker._records", "Finding")?.call1((finding.level.as_str(), finding.code, finding.cause, finding.fix))?
    };
    Bytes = |bytes, py| PyBytes::new(py, &bytes);
    (Bytes, Bytes) = |entry, py| (entry.0.to_python(py)?, entry.1.to_python(py)?);
    Uuid = |id, py| uuid(py, id)?;
    Timestamp = |time, py| datetime(py, time)?;
    broker_core::Message = |message, py| Message(message);
    Stats = |stats, py| python!(py, "dialogbroker._records", "Stats")?.call1((
        stats.ready,
        stats.in_flight,
        stats.delayed,
        stats.quarantined,
        stats.blocked,
        stats.bytes,
        stats.oldest_age.map(|age| age.as_secs_f64()),
        stats.enabled,
    ))?;
    DialogInfo = |info, py| python!(py, "dialogbroker._records", "DialogInfo")?.call1((
        uuid(py, info.handle)?,
        uuid(py, info.conversation_id)?,
        uuid(py, info.group)?,
        info.state.as_str(),
        info.is_initiator,
        &*info.service,
        &*info.far_service,
        &*info.contract,
        info.priority,
        info.transmission_status,
    ))?;
    FailedMessage = |failed, py| python!(py, "dialogbroker._records", "FailedMessage")?.call1((
        uuid(py, failed.message.id())?,
        Message(failed.message),
        failed.queue.as_deref(),
        failed.reason,
        datetime(py, failed.failed_at)?,
    ))?;
    CheckReport = |report, py| {
        python!(py, "dialogbroker._records", "CheckReport")?.call1((report.rows, report.endpoints, report.messages))?
    };
    Row = |row, py| {
        let columns = PyDict::new(py);
        row.0.into_iter().try_for_each(|(name, value)| columns.set_item(&*name, value.to_python(py)?))?;
        columns
    };
    Value = |value, py| match value {
        Value::Null => Ok(py.None()),
        Value::Bool(flag) => flag.into_py_any(py),
        Value::Int(number) => number.into_py_any(py),
        Value::Float(number) => number.into_py_any(py),
        Value::Decimal(digits) => python!(py, "decimal", "Decimal")?.call1((&*digits,))?.into_py_any(py),
        Value::Text(text) => text.into_py_any(py),
        Value::Bytes(bytes) => bytes.to_python(py),
        Value::Uuid(id) => id.to_python(py),
        Value::Time(time) => time.to_python(py),
    }?;
}

impl<T: ToPython> ToPython for Option<T> {
    fn to_python(self, py: Python<'_>) -> Object {
        self.map_or_else(|| Ok(py.None()), |value| value.to_python(py))
    }
}

impl<T: ToPython> ToPython for Vec<T> {
    fn to_python(self, py: Python<'_>) -> Object {
        PyList::new(py, self.into_iter().map(|item| item.to_python(py)).collect::<PyResult<Vec<_>>>()?)?.into_py_any(py)
    }
}

/// Fills in the two attributes as unpickling does, which takes a third of the time of calling the class.
fn uuid(py: Python<'_>, id: Uuid) -> PyResult<Bound<'_, PyAny>> {
    let made = python!(py, "dialogbroker._glue", "new_object")?.call1((python!(py, "uuid", "UUID")?,))?;
    let set = python!(py, "dialogbroker._glue", "set_attribute")?;
    set.call1((&made, intern!(py, "int"), id.as_u128()))?;
    set.call1((&made, intern!(py, "is_safe"), python!(py, "dialogbroker._glue", "UNKNOWN_SAFETY")?))?;
    Ok(made)
}

fn datetime(py: Python<'_>, time: Timestamp) -> PyResult<Bound<'_, PyAny>> {
    const DAY: i64 = 86_400_000_000;
    let (days, micros) = (time.0.div_euclid(DAY), time.0.rem_euclid(DAY));
    let since = PyDelta::new(py, days as i32, (micros / 1_000_000) as i32, (micros % 1_000_000) as i32, false)?;
    python!(py, "dialogbroker._glue", "EPOCH")?.add(since)
}
