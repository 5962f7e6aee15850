//! The engine's events, passed to a callback.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Mutex;

use broker_core::lock;
use log::{LevelFilter, Log, Metadata, Record};

use crate::arguments::{Context, c_string};
use crate::courier::Task;

/// Told of an event, on a thread of the library's. Its level is 1 for an error, 2 for a warning and 3 for information.
pub type Logger = Option<unsafe extern "C" fn(context: *mut c_void, level: c_int, message: *const c_char)>;

static LOGGER: Mutex<(Logger, Context)> = Mutex::new((None, Context(std::ptr::null_mut(), None)));

struct Forwarder;

impl Log for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("broker_")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let (level, message) = (record.level() as c_int, c_string(&record.args().to_string()));
            Task::spawn(async move {
                if let (Some(logger), context) = &*lock(&LOGGER) {
                    // SAFETY: C gave this function for this context, and cannot replace them while they are locked.
                    unsafe { logger(context.get(), level, message.as_ptr()) }
                }
            });
        }
    }

    fn flush(&self) {}
}

/// Sets the logger of the whole process, or with NULL removes it. The old one is not called once this returns, so a
/// logger must not call this itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_set_logger(logger: Logger, context: *mut c_void) {
    *lock(&LOGGER) = (logger, Context(context, None));
    let _ = log::set_logger(&Forwarder);
    log::set_max_level(if logger.is_some() { LevelFilter::Info } else { LevelFilter::Off });
}
