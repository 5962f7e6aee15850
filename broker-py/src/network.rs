//! Transports and remote brokers.

use broker_core::{Async, Durability, Options};
use pyo3::prelude::*;

use crate::arguments::{Seconds, Text, Word, given};
use crate::broker::opened;
use crate::calls::{Style, stoppable};
use crate::results::Object;

/// A running transport.
#[pyclass(frozen, module = "dialogbroker")]
pub struct Transport(pub broker_net::Transport<Async>, pub Style);

stoppable! {
    Transport,

    fn stop(&self, py: Python<'_>) -> Object {
        self.1.finish_slow(py, self.0.stop())
    }

    #[getter]
    fn address(&self) -> Option<String> {
        self.0.address().map(|address| address.to_string())
    }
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
