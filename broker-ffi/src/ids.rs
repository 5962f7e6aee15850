//! Ids as text.

use std::ffi::c_char;

use broker_core::Uuid;

use crate::arguments::{Id, Text, invalid};
use crate::calls::answer;
use crate::status::Status;

/// Writes an id as every language prints it, in the 37 bytes at `text`, and returns `text`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_id_format(id: Id, text: *mut c_char) -> *mut c_char {
    if !text.is_null() {
        text.copy_from_nonoverlapping(format!("{}\0", id.get()).as_ptr().cast(), 37);
    }
    text
}

/// Reads an id that was printed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_id_parse(text: Text, out: *mut Id) -> Status {
    answer(out, || Uuid::try_parse(text.get("text")?).map_err(|error| invalid(format!("that is no id: {error}"))))
}
