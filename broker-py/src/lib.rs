//! The native module of the `dialogbroker` package. It converts types and errors; the documentation is in the stubs.

// Keyword arguments are how Python spells options.
#![allow(clippy::too_many_arguments)]
// The stub says nothing of a method whose name says it all.
#![allow(clippy::empty_docs)]

mod activation;
mod arguments;
mod broker;
mod calls;
mod errors;
mod logging;
mod message;
mod network;
mod objects;
mod results;
mod sql;
mod transaction;
mod turns;

use pyo3::prelude::*;

/// An attribute of a Python module, looked up once.
macro_rules! python {
    ($py:expr, $module:literal, $name:literal) => {{
        static CELL: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        CELL.import($py, $module, $name)
    }};
}
pub(crate) use python;

/// What the stub says of a class, or of one of its methods.
macro_rules! docstring {
    ($class:ident $(. $method:ident)?) => {
        include_str!(concat!(env!("OUT_DIR"), "/", stringify!($class) $(, ".", stringify!($method))?))
    };
}
pub(crate) use docstring;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        activation::Activation,
        broker::{Broker, connect, open, open_for_testing, restore, salvage},
        calls::Signal,
        logging::stop_logging,
        message::Message,
        network::Transport,
        sql::Procedures,
        transaction::{Savepoint, Transaction},
    };

    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| broker_cli::main(arguments))
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::logging::start();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
