//! The C library. It converts types and errors; its documentation is the header that cbindgen makes from it.

// The whole crate is the C boundary. Each exported function trusts its pointers as far as the conventions at the top
// of the header say, which is the one reason for every unsafe operation in it that gives no other.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod activation;
mod arguments;
mod batch;
mod broker;
mod calls;
mod courier;
mod ids;
mod logging;
mod network;
mod objects;
mod results;
mod rows;
mod sql;
mod status;
mod transaction;
