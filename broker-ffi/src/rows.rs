//! Tables of values: views, dialogs and scans.

use std::ffi::{CString, c_char};

use broker_core::{Bytes, Call, DialogInfo, Finding, Name, Row};

use crate::arguments::{Id, Slice, Text, c_string, required};
use crate::calls::{CallHandle, run};
use crate::results::{free, own, to_c};
use crate::status::Status;

/// Which field of a value is set.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(clippy::enum_variant_names)]
pub enum ValueType {
    /// None.
    DialogbrokerTypeNull = 0,
    /// `integer`, to 0 or 1.
    DialogbrokerTypeBool = 1,
    /// `integer`.
    DialogbrokerTypeInteger = 2,
    /// `bytes`, to UTF-8. A NUL follows text that comes from the library.
    DialogbrokerTypeText = 3,
    /// `bytes`.
    DialogbrokerTypeBytes = 4,
    /// `id`.
    DialogbrokerTypeId = 5,
    /// `integer`, to microseconds since 1970.
    DialogbrokerTypeTime = 6,
    /// `real`.
    DialogbrokerTypeFloat = 7,
    /// `bytes`, to the digits of an exact number.
    DialogbrokerTypeDecimal = 8,
}

/// A cell of a table.
#[repr(C)]
pub struct Value {
    /// Says which of the rest to read.
    pub kind: ValueType,
    /// A number, flag or time.
    pub integer: i64,
    /// Text or bytes.
    pub bytes: Slice,
    /// An id.
    pub id: Id,
    /// A floating-point number.
    pub real: f64,
}

/// A table.
#[derive(Default)]
pub struct Rows {
    columns: Vec<CString>,
    cells: Vec<Value>,
    /// What the cells point into.
    kept: Vec<Bytes>,
}

// SAFETY: its pointers lead only to heap memory that it owns and never changes.
unsafe impl Send for Rows {}

impl Rows {
    pub fn new(columns: &[Name], cells: impl IntoIterator<Item = broker_core::Value>) -> Self {
        let mut rows = Self { columns: columns.iter().map(|name| c_string(name)).collect(), ..Self::default() };
        cells.into_iter().for_each(|cell| rows.push(cell));
        rows
    }

    pub fn of(rows: Vec<Row>) -> Self {
        let columns: Vec<_> = rows.iter().take(1).flat_map(|row| &row.0).map(|cell| cell.0.clone()).collect();
        Self::new(&columns, rows.into_iter().flat_map(|row| row.0).map(|cell| cell.1))
    }

    fn push(&mut self, value: broker_core::Value) {
        use ValueType::*;
        use broker_core::Value as From;
        let null = Value { kind: DialogbrokerTypeNull, integer: 0, bytes: Slice::NONE, id: Id::default(), real: 0.0 };
        let mut keep = |text: &str| Slice::lend(&self.kept.push_mut(format!("{text}\0").into())[..text.len()]);
        let cell = match value {
            From::Null => null,
            From::Bool(flag) => Value { kind: DialogbrokerTypeBool, integer: flag.into(), ..null },
            From::Int(integer) => Value { kind: DialogbrokerTypeInteger, integer, ..null },
            From::Float(real) => Value { kind: DialogbrokerTypeFloat, real, ..null },
            From::Decimal(digits) => Value { kind: DialogbrokerTypeDecimal, bytes: keep(&digits), ..null },
            From::Text(text) => Value { kind: DialogbrokerTypeText, bytes: keep(&text), ..null },
            From::Bytes(bytes) => {
                Value { kind: DialogbrokerTypeBytes, bytes: Slice::lend(self.kept.push_mut(bytes)), ..null }
            }
            From::Uuid(id) => Value { kind: DialogbrokerTypeId, id: id.into(), ..null },
            From::Time(time) => Value { kind: DialogbrokerTypeTime, integer: time.0, ..null },
        };
        self.cells.push(cell);
    }
}

to_c! {
    Option<Rows> => *mut Rows = |rows| rows.map_or(std::ptr::null_mut(), own);
    Cursor => *mut Cursor = own;
    DialogInfo => *mut Rows = |info| own(Rows::of(vec![info.into()]));
    Vec<DialogInfo> => *mut Rows = |infos| own(Rows::of(infos.into_iter().map(Row::from).collect()));
    Vec<Finding> => *mut Rows = |findings| own(Rows::of(findings.into_iter().map(Row::from).collect()));
    Vec<String> => *mut Rows = |losses| own(Rows::new(&["lost".into()], losses.into_iter().map(Into::into)));
    Vec<(Bytes, Bytes)> => *mut Rows = |entries| {
        let cells = entries.into_iter().flat_map(|(key, value)| [key.into(), value.into()]);
        own(Rows::new(&["key".into(), "value".into()], cells))
    };
}

/// How many rows a table has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_rows_count(rows: Option<&Rows>) -> usize {
    rows.and_then(|rows| rows.cells.len().checked_div(rows.columns.len())).unwrap_or(0)
}

/// The name of a column, or NULL past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_rows_column(rows: Option<&Rows>, column: usize) -> *const c_char {
    rows.and_then(|rows| rows.columns.get(column)).map_or(std::ptr::null(), |name| name.as_ptr())
}

/// A cell, or NULL if there is no such row or column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_rows_at(rows: Option<&Rows>, row: usize, column: usize) -> *const Value {
    let row = rows.and_then(|rows| rows.cells.chunks(rows.columns.len().max(1)).nth(row));
    row.and_then(|row| row.get(column)).map_or(std::ptr::null(), |cell| cell)
}

/// The same, by the name of the column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_rows_get(rows: Option<&Rows>, row: usize, column: Text) -> *const Value {
    let wanted = column.get("column").ok();
    let column = rows.and_then(|rows| rows.columns.iter().position(|name| name.to_str().ok() == wanted));
    dialogbroker_rows_at(rows, row, column.unwrap_or(usize::MAX))
}

/// Frees a table with its values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_rows_free(rows: *mut Rows) {
    free(rows);
}

/// Tables that come one after another.
pub struct Cursor(pub Box<dyn Fn() -> Call<Option<Rows>> + Send + Sync>);

/// The next table, or NULL after the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_cursor_next(
    cursor: Option<&Cursor>,
    out: *mut *mut Rows,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(required("cursor", cursor)?.0()))
}

/// Frees a cursor. The tables that it gave stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_cursor_free(cursor: *mut Cursor) {
    free(cursor);
}
