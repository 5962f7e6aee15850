//! Threads whose commits share a flush all wake at once, and would each sleep again for the interpreter.
//!
//! The one that has it is mostly about to commit again, which takes less time than that sleep. The others yield to it,
//! since spinning would keep it off their core. This is only a hint.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

const LONGEST_WAIT: Duration = Duration::from_micros(40);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub fn detach<T: Send>(py: Python<'_>, wait: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        IS_TAKEN.store(false, Relaxed);
        let outcome = wait();
        let started = Instant::now();
        while IS_TAKEN.swap(true, Relaxed) && started.elapsed() < LONGEST_WAIT {
            std::thread::yield_now();
        }
        outcome
    })
}
