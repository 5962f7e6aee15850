//! The engine's events, passed to Python's `logging`.
//!
//! They are raised under the engine's mutex, where waiting for the interpreter could deadlock, so they are queued.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crossbeam_queue::SegQueue;
use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

use crate::python;

static EVENTS: SegQueue<(Level, String)> = SegQueue::new();
static UNCARRIED: AtomicUsize = AtomicUsize::new(0);
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

struct Forwarder;

impl Log for Forwarder {
    /// A handler's exception is logged here instead, with its traceback.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("broker_") && metadata.target() != "broker_core::handler"
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) && !IS_STOPPED.load(Ordering::SeqCst) {
            EVENTS.push((record.level(), record.args().to_string()));
            if UNCARRIED.fetch_add(1, Ordering::SeqCst) == 0 && std::thread::Builder::new().spawn(carry).is_err() {
                UNCARRIED.store(0, Ordering::SeqCst);
            }
        }
    }

    fn flush(&self) {}
}

/// Delivers the events that no call is about to.
fn carry() {
    let mut seen = UNCARRIED.load(Ordering::SeqCst);
    loop {
        Python::try_attach(deliver);
        match UNCARRIED.compare_exchange(seen, 0, Ordering::SeqCst, Ordering::SeqCst) {
            Ok(_) => return,
            Err(now) => seen = now,
        }
    }
}

pub fn start() {
    if log::set_logger(&Forwarder).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

pub fn deliver(py: Python<'_>) {
    while let Some((level, text)) = if EVENTS.is_empty() { None } else { EVENTS.pop() } {
        let level = 50 - 10 * level as i32;
        let logged =
            python!(py, "dialogbroker._glue", "logger").and_then(|it| it.call_method1("log", (level, "%s", text)));
        if let Err(error) = logged {
            error.write_unraisable(py, None);
        }
    }
}

/// Delivers what is left, before the interpreter shuts down.
#[pyfunction]
pub fn stop_logging(py: Python<'_>) {
    IS_STOPPED.store(true, Ordering::SeqCst);
    deliver(py);
    // The wait is bounded, because a forked child inherits the count but not the thread.
    for _ in (0..100).take_while(|_| UNCARRIED.load(Ordering::SeqCst) > 0) {
        py.detach(|| std::thread::sleep(std::time::Duration::from_millis(1)));
    }
}
