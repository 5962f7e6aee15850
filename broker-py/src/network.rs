//! A running transport.

use broker_core::Async;
use pyo3::prelude::*;

use crate::calls::{Style, stoppable};
use crate::docstring;
use crate::results::Object;

#[doc = docstring!(Transport)]
#[pyclass(frozen, module = "dialogbroker")]
pub struct Transport(pub broker_net::Transport<Async>, pub Style);

stoppable! {
    Transport,

    #[doc = docstring!(Transport.stop)]
    fn stop(&self, py: Python<'_>) -> Object {
        self.1.finish_slow(py, self.0.stop())
    }

    #[doc = docstring!(Transport.address)]
    #[getter]
    fn address(&self) -> Option<String> {
        self.0.address().map(|address| address.to_string())
    }
}
