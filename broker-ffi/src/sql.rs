//! T-SQL from C.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Mutex;

use broker_core::{Async, Bytes, Call, Result, Timestamp, lock};
use broker_sql::{ActivateProcedures, Execute, ResultSet, Sql};

use crate::arguments::{self, Context, Release, Text, array, c_string, invalid, required};
use crate::broker::{BrokerHandle, of};
use crate::calls::{CallHandle, perform, run};
use crate::results::{free, own, to_c};
use crate::rows::{Cursor, Rows, Value, ValueType};
use crate::status::Status;
use crate::transaction::Tx;

/// A variable that a script is given. It is never read as SQL.
#[repr(C)]
pub struct Parameter {
    /// With or without its @.
    name: Text,
    /// Its value.
    value: Value,
}

/// Told each line that a script prints, on the script's own thread. `text` is lent until it returns.
pub type Printer = Option<unsafe extern "C" fn(context: *mut c_void, text: *const c_char)>;

/// What a script is given.
#[repr(C)]
pub struct SqlOptions {
    /// sizeof the struct.
    size: usize,
    /// Its parameters.
    parameters: *const Parameter,
    /// How many there are.
    parameter_count: usize,
    /// Without it, PRINT goes to the log.
    on_print: Printer,
    /// Passed to `on_print`.
    context: *mut c_void,
    /// Called once for `context`, even if the script could not start.
    release: Release,
}

/// The activation procedures of a store, running.
pub struct Procedures(broker_sql::Procedures<Async>);

to_c! {
    broker_sql::Procedures<Async> => *mut Procedures = |procedures| own(Procedures(procedures));
    Vec<ResultSet> => *mut Cursor = |sets| {
        let sets = Mutex::new(sets.into_iter());
        own(Cursor(Box::new(move || {
            let set = lock(&sets).next();
            Call::new(async { Ok(set.map(|set| Rows::new(&set.columns, set.rows.into_iter().flatten()))) })
        })))
    };
}

unsafe fn value(given: *const Value) -> Result<broker_core::Value> {
    use ValueType::*;
    use broker_core::Value as To;
    // C can put any number in an enum, and Rust must not see one that is not listed.
    let number = given.cast::<c_int>().read();
    if !(0..=DialogbrokerTypeDecimal as c_int).contains(&number) {
        return Err(invalid(format!("{number} is not a type of value")));
    }
    let given = &*given;
    Ok(match given.kind {
        DialogbrokerTypeNull => To::Null,
        DialogbrokerTypeBool => To::Bool(given.integer != 0),
        DialogbrokerTypeInteger => To::Int(given.integer),
        DialogbrokerTypeText => To::Text(given.bytes.text("a parameter")?.into()),
        DialogbrokerTypeBytes => To::Bytes(Bytes::copy_from_slice(given.bytes.get("a parameter")?)),
        DialogbrokerTypeId => To::Uuid(given.id.get()),
        DialogbrokerTypeTime => To::Time(Timestamp(given.integer)),
        DialogbrokerTypeFloat => To::Float(given.real),
        DialogbrokerTypeDecimal => To::Decimal(given.bytes.text("a parameter")?.into()),
    })
}

unsafe fn script(text: Text, options: *const SqlOptions) -> Result<Sql> {
    let options = arguments::options(options)?;
    let context = Context(options.context, options.release);
    let mut sql = Sql::new(text.get("sql")?);
    for parameter in
        array("parameters", options.parameters.cast::<std::mem::MaybeUninit<Parameter>>(), options.parameter_count)?
    {
        let parameter = parameter.as_ptr();
        sql = sql.bind((*parameter).name.get("a parameter's name")?, value(&raw const (*parameter).value)?);
    }
    Ok(match options.on_print {
        Some(on_print) => sql.on_print(move |line| on_print(context.get(), c_string(line).as_ptr())),
        None => sql,
    })
}

/// Runs T-SQL, and gives a cursor over its result sets. It fails at the script's first uncaught error, and what the
/// script has committed by then stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_execute(
    broker: Option<&BrokerHandle>,
    sql: Text,
    options: *const SqlOptions,
    out: *mut *mut Cursor,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || script(sql, options).and_then(|sql| Ok(of(broker)?.execute(sql))))
}

/// The same as part of a transaction. A script that fails leaves nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_execute(
    tx: Option<&Tx>,
    sql: Text,
    options: *const SqlOptions,
    out: *mut *mut Cursor,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || script(sql, options).and_then(|sql| Ok(required("tx", tx)?.0.execute(sql))))
}

/// Runs the procedure of each queue that has ACTIVATION (STATUS = ON), on threads of this process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_activate_procedures(
    broker: Option<&BrokerHandle>,
    out: *mut *mut Procedures,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.activate_procedures()))
}

/// Waits until the procedures have done the work that is ready.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_procedures_until_idle(
    procedures: Option<&Procedures>,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(required("procedures", procedures)?.0.until_idle()))
}

/// Interrupts the procedures. What they have not committed goes back, with no strike.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_procedures_stop(
    procedures: Option<&Procedures>,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(required("procedures", procedures)?.0.stop()))
}

/// Frees a handle. Procedures that were not stopped go on until their broker is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_procedures_free(procedures: *mut Procedures) {
    free(procedures);
}
