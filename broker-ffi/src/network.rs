//! Other stores, and remote clients.

use std::ffi::{CString, c_char};

use broker_core::{Async, Rights};
use broker_net::{Listen, Network};

use crate::arguments::{self, Text, c_string, required};
use crate::broker::{BrokerHandle, OpenOptions, of, open_options};
use crate::calls::{CallHandle, perform, run};
use crate::results::{Buffer, free, own, to_c};
use crate::status::Status;

/// A running transport.
pub struct Transport {
    running: broker_net::Transport<Async>,
    address: Option<CString>,
}

to_c! {
    broker_net::Transport<Async> => *mut Transport = |running| {
        own(Transport { address: running.address().map(|address| c_string(&address.to_string())), running })
    };
}

/// Uses the store that a transport serves at host:port. `certificate` is the text of that store's identity. Of the
/// options, the database, the durability and the time-out apply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_connect(
    address: Text,
    token: Text,
    certificate: Text,
    options: *const OpenOptions,
    out: *mut *mut BrokerHandle,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let (address, token, certificate) =
            (address.get("address")?, token.get("token")?, certificate.get("certificate")?);
        Ok(broker_net::connect_async(address, token, certificate, &open_options(options)?))
    })
}

/// The store's public certificate, as PEM. Other stores trust it, and clients pin it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_identity(
    broker: Option<&BrokerHandle>,
    out: *mut *mut Buffer,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.identity()))
}

/// Accepts the store with this certificate, and lets it send to `services`, or with NULL to all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_trust(
    broker: Option<&BrokerHandle>,
    name: Text,
    certificate: Text,
    services: *const Text,
    count: usize,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || {
        let services = arguments::names("services", services, count)?;
        Ok(of(broker)?.trust(name.get("name")?, certificate.get("certificate")?, services))
    })
}

/// Stops accepting a store, at once. Messages for it wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_untrust(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.untrust(name.get("name")?)))
}

/// Makes a token for remote clients, and gives its secret. `rights` is "read_only", "full", or "limited" to the queues,
/// services, topics and tables in `names`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_token(
    broker: Option<&BrokerHandle>,
    name: Text,
    rights: Text,
    names: *const Text,
    count: usize,
    out: *mut *mut Buffer,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let (broker, names) = (of(broker)?, arguments::names("names", names, count)?);
        Ok(broker.create_token(name.get("name")?, Rights::of(rights.get("rights")?, broker.database(), names)?))
    })
}

/// Refuses a token from its next request on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_revoke_token(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.revoke_token(name.get("name")?)))
}

/// Carries messages to and from other stores. `listen` is NULL, host:port, or nats://host:port. With `forward` it passes
/// on messages for services that it has only a route to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_start_transport(
    broker: Option<&BrokerHandle>,
    listen: Text,
    forward: bool,
    out: *mut *mut Transport,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let address = listen.optional("listen")?.map(String::from);
        Ok(of(broker)?.start_transport(Listen { address, forwards: forward }))
    })
}

/// The host and port where a transport listens for TCP, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_transport_address(transport: Option<&Transport>) -> *const c_char {
    transport.and_then(|transport| transport.address.as_deref()).map_or(std::ptr::null(), |address| address.as_ptr())
}

/// Hangs up on every store and client. What is not acknowledged stays in the transmission queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_transport_stop(
    transport: Option<&Transport>,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(required("transport", transport)?.running.stop()))
}

/// Frees a handle. A transport that was not stopped goes on until its broker is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_transport_free(transport: *mut Transport) {
    free(transport);
}
