//! C values, and the engine's types that they stand for.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::str::FromStr;
use std::time::Duration;

use broker_core::{Error, ErrorKind, Name, Result, Uuid, limits};

/// An actual zero, for a count in an options struct.
pub const DIALOGBROKER_ZERO: u64 = 0xffff_ffff_ffff_ffff;
/// For a switch.
pub const DIALOGBROKER_ON: c_int = 1;
/// For a switch.
pub const DIALOGBROKER_OFF: c_int = -1;

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

pub fn required<T>(what: &str, argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| invalid(format!("{what} cannot be NULL")))
}

/// C would take a NUL for the end, so it is replaced.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// UTF-8 that ends in NUL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn optional(&self, what: &str) -> Result<Option<&str>> {
        // SAFETY: only C makes a `Text`, and it stays valid until the function that was given it returns.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_str());
        text.transpose().map_err(|error| invalid(format!("{what} is not UTF-8: {error}")))
    }

    pub fn get(&self, what: &str) -> Result<&str> {
        required(what, self.optional(what)?)
    }

    pub fn name(self, what: &str) -> Result<Option<Name>> {
        Ok(self.optional(what)?.map(Name::from))
    }

    pub fn word<T: FromStr<Err = Error>>(self, what: &str) -> Result<Option<T>> {
        self.optional(what)?.map(str::parse).transpose()
    }
}

/// Bytes that somebody else owns. `data` may be NULL if `size` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice {
    /// The first byte.
    data: *const c_void,
    /// How many there are.
    size: usize,
}

impl Slice {
    pub const NONE: Self = Self { data: std::ptr::null(), size: 0 };

    /// For C to read while `bytes` lives. It must not be read from Rust.
    pub fn lend(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr().cast(), size: bytes.len() }
    }

    pub fn get(&self, what: &str) -> Result<&[u8]> {
        if self.size > limits::MAX_TRANSACTION_BYTES {
            let text = format!("{what} of {} bytes is over every limit", self.size);
            return Err(Error::new(ErrorKind::Limit, text));
        }
        // SAFETY: a slice from C stays valid until the function that was given it returns.
        unsafe { array(what, self.data.cast(), self.size) }
    }

    pub fn text(&self, what: &str) -> Result<&str> {
        str::from_utf8(self.get(what)?).map_err(|error| invalid(format!("{what} is not UTF-8: {error}")))
    }

    pub fn optional(&self, what: &str) -> Result<Option<&[u8]>> {
        (!self.data.is_null() || self.size > 0).then(|| self.get(what)).transpose()
    }
}

/// The id of a dialog, group or message, with its bytes in the order that they are printed. All zeros means none.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Id {
    /// The bytes.
    pub bytes: [u8; 16],
}

impl Id {
    pub fn get(self) -> Uuid {
        Uuid::from_bytes(self.bytes)
    }

    pub fn optional(self) -> Option<Uuid> {
        Some(self.get()).filter(|id| !id.is_nil())
    }
}

impl From<Uuid> for Id {
    fn from(id: Uuid) -> Self {
        Self { bytes: id.into_bytes() }
    }
}

/// DIALOGBROKER_ON, DIALOGBROKER_OFF, or 0 for unset.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Switch(c_int);

impl Switch {
    pub fn get(self) -> Option<bool> {
        match self.0 {
            ..=DIALOGBROKER_OFF => Some(false),
            0 => None,
            DIALOGBROKER_ON.. => Some(true),
        }
    }
}

pub fn count(field: u64) -> Option<u64> {
    (field != 0).then_some(if field == DIALOGBROKER_ZERO { 0 } else { field })
}

pub fn duration(what: &str, field: f64) -> Result<Option<Duration>> {
    (field.to_bits() != 0).then(|| broker_core::seconds(what, field)).transpose()
}

pub unsafe fn array<'a, T>(what: &str, first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    Ok(std::slice::from_raw_parts(required(what, (!first.is_null()).then_some(first))?, count))
}

pub unsafe fn ids(first: *const Id, count: usize) -> Result<Vec<Uuid>> {
    Ok(array("ids", first, count)?.iter().map(|id| id.get()).collect())
}

/// NULL is no list at all, which is not the same as an empty one.
pub unsafe fn names(what: &str, first: *const Text, count: usize) -> Result<Option<Vec<Name>>> {
    let read = || array(what, first, count)?.iter().map(|name| name.get(what).map(Name::from)).collect();
    (!first.is_null() || count > 0).then(read).transpose()
}

/// Reads an options struct of any release. `T` must start with its size, and be valid when it is all zeros.
pub unsafe fn options<T>(given: *const T) -> Result<T> {
    Ok(std::ptr::read(options_in_place(given, &mut MaybeUninit::uninit())?))
}

/// The same without a copy, unless they are missing or of an earlier release. A loop of sends would notice one.
#[inline(always)]
pub unsafe fn options_in_place<T>(given: *const T, padded: &mut MaybeUninit<T>) -> Result<&T> {
    let size = given.cast::<usize>().as_ref().copied();
    if size == Some(size_of::<T>()) {
        return Ok(&*given);
    }
    *padded = MaybeUninit::zeroed();
    if let Some(size) = size {
        if !(1..size_of::<T>()).contains(&size) || !size.is_multiple_of(size_of::<usize>()) {
            return Err(invalid(format!("the options have a size of {size}: set it to their sizeof, or upgrade")));
        }
        given.cast::<u8>().copy_to_nonoverlapping(padded.as_mut_ptr().cast(), size);
    }
    Ok(padded.assume_init_ref())
}

/// Lets go of a callback's context, once the callback can no longer be called.
pub type Release = Option<unsafe extern "C" fn(context: *mut c_void)>;

/// What C wants handed back to its callbacks.
pub struct Context(pub *mut c_void, pub Release);

// SAFETY: the header says that callbacks come on any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn get(&self) -> *mut c_void {
        self.0
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: C gave this function for this pointer, and it is called once.
        self.1.inspect(|release| unsafe { release(self.0) });
    }
}
