//! The engine's answers as C values.

use broker_core::{Bytes, Result, Timestamp, Uuid};

use crate::arguments::{Id, Slice};
use crate::status::{Status, guard};

pub trait ToC: Send + 'static {
    type C;

    fn to_c(self) -> Self::C;
}

/// Where C wants a result.
pub struct Output<T: ToC>(*mut T::C);

// SAFETY: the header has the caller keep the place valid, and leave it alone, until the call has finished.
unsafe impl<T: ToC> Send for Output<T> {}

impl<T: ToC> Output<T> {
    pub const UNWANTED: Self = Self(std::ptr::null_mut());

    pub unsafe fn new(place: *mut T::C) -> Self {
        Self(place)
    }

    pub fn write(self, value: T) -> Result<Status> {
        if !self.0.is_null() {
            // SAFETY: as above.
            unsafe { self.0.write(value.to_c()) }
        }
        Ok(Status::DialogbrokerOk)
    }
}

/// Hands a value to C, until [`free`].
pub fn own<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

pub unsafe fn free<T>(handle: *mut T) {
    guard(|| {
        drop((!handle.is_null()).then(|| Box::from_raw(handle)));
        Ok(Status::DialogbrokerOk)
    });
}

macro_rules! to_c {
    ($($type:ty => $c:ty = $convert:expr;)+) => {$(
        impl $crate::results::ToC for $type {
            type C = $c;

            fn to_c(self) -> $c {
                let convert: fn(Self) -> $c = $convert;
                convert(self)
            }
        }
    )+};
}
pub(crate) use to_c;

to_c! {
    () => () = |()| ();
    bool => bool = |flag| flag;
    usize => usize = |count| count;
    u64 => u64 = |count| count;
    Timestamp => i64 = |time| time.0;
    Uuid => Id = Id::from;
    Option<Uuid> => Id = |id| id.unwrap_or_default().into();
    Option<Bytes> => *mut Buffer = |value| value.map_or(std::ptr::null_mut(), |value| own(Buffer(value)));
    String => *mut Buffer = |text| {
        let size = text.len();
        own(Buffer(Bytes::from(text + "\0").slice(..size)))
    };
    broker_core::Stats => Stats = |stats| Stats {
        ready: stats.ready,
        in_flight: stats.in_flight,
        delayed: stats.delayed,
        quarantined: stats.quarantined,
        blocked: stats.blocked,
        bytes: stats.bytes,
        oldest_age: stats.oldest_age.map_or(-1.0, |age| age.as_secs_f64()),
        enabled: stats.enabled,
        reserved: [0; 4],
    };
    broker_core::CheckReport => CheckReport = |report| {
        CheckReport { rows: report.rows, endpoints: report.endpoints, messages: report.messages, reserved: [0; 4] }
    };
}

/// The state of a queue. Each message in it is in exactly one of the first five counts.
#[repr(C)]
pub struct Stats {
    /// Can be received.
    ready: u64,
    /// Received by transactions that are still open.
    in_flight: u64,
    /// Waiting for a delay or a retry.
    delayed: u64,
    /// In quarantine.
    quarantined: u64,
    /// Waiting behind a quarantined message.
    blocked: u64,
    /// In the bodies of all of them.
    bytes: u64,
    /// Seconds that the oldest ready or in-flight message has waited, or -1 if there is none.
    oldest_age: f64,
    /// Whether the queue is switched on.
    enabled: bool,
    /// For later releases.
    reserved: [u64; 4],
}

/// What a successful check went through.
#[repr(C)]
pub struct CheckReport {
    /// Stored rows of every kind.
    rows: u64,
    /// Sides of dialogs.
    endpoints: u64,
    /// Messages, wherever they wait.
    messages: u64,
    /// For later releases.
    reserved: [u64; 4],
}

/// Bytes from the library. If they are text, a NUL follows them.
pub struct Buffer(Bytes);

/// The bytes of a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_buffer_get(buffer: Option<&Buffer>) -> Slice {
    buffer.map_or(Slice::NONE, |buffer| Slice::lend(&buffer.0))
}

/// Frees a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_buffer_free(buffer: *mut Buffer) {
    free(buffer);
}
