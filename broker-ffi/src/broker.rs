//! Opening a store, and what a broker does outside a transaction.

use broker_core::{Async, Broker, Call, Options, Purge, Result, Subject, seconds};

use crate::arguments::{self, Id, Slice, Switch, Text, duration, ids, required};
use crate::batch::Batch;
use crate::calls::{CallHandle, answer, perform, perform_whole, run};
use crate::results::{Buffer, CheckReport, Stats, free, own, to_c};
use crate::rows::{Cursor, Rows};
use crate::status::Status;

/// One database of a store.
pub struct BrokerHandle(Broker<Async>);

to_c! {
    Broker<Async> => *mut BrokerHandle = |broker| own(BrokerHandle(broker));
}

pub fn of(broker: Option<&BrokerHandle>) -> Result<&Broker<Async>> {
    Ok(&required("broker", broker)?.0)
}

/// How to open a store.
#[repr(C)]
pub struct OpenOptions {
    /// sizeof the struct.
    size: usize,
    /// "main" by default.
    database: Text,
    /// "full" by default. With "delayed" a commit returns once written, and power loss may undo the last 50 ms.
    durability: Text,
    /// Whether this process never becomes the owner. Off by default.
    attach_only: Switch,
    /// Whether a missing store or database is made. On by default.
    create: Switch,
    /// How long the store's owner may stay silent before calls fail: 10 seconds by default.
    owner_timeout: f64,
}

pub unsafe fn open_options(given: *const OpenOptions) -> Result<Options> {
    let given = arguments::options(given)?;
    let mut options = Options::new();
    options = given.database.name("database")?.into_iter().fold(options, Options::database);
    options = given.durability.word("durability")?.into_iter().fold(options, Options::durability);
    options = given.attach_only.get().into_iter().fold(options, Options::attach_only);
    options = given.create.get().into_iter().fold(options, Options::create);
    Ok(duration("owner_timeout", given.owner_timeout)?.into_iter().fold(options, Options::owner_timeout))
}

/// Opens the store in a folder, as its owner or attached to the process that is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_open(
    path: Text,
    options: *const OpenOptions,
    out: *mut *mut BrokerHandle,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(open_options(options)?.open_async(path.get("path")?)))
}

/// Makes a throwaway store. Its time moves only by dialogbroker_advance(), and its handlers run only in
/// dialogbroker_run_until_idle().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_open_for_testing(out: *mut *mut BrokerHandle) -> Status {
    answer(out, || Broker::for_testing().map(Broker::into_mode::<Async>))
}

/// Makes a new store at `path` from a backup. `option` is NULL, or one of a database's broker options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_restore(
    backup: Text,
    path: Text,
    option: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(Broker::<Async>::restore(backup.get("backup")?, path.get("path")?, option.word("option")?)))
}

/// Stops the broker's activations and rolls back its transactions. Calls that are in progress, and all later ones,
/// end with DIALOGBROKER_CLOSED. The handle still has to be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_close(broker: Option<&BrokerHandle>, call: Option<&CallHandle>) -> Status {
    perform_whole(call, || Ok(of(broker)?.close()))
}

/// Frees a handle. A store that was not closed is closed once nothing uses it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_free(broker: *mut BrokerHandle) {
    free(broker);
}

/// A handle on another database of the same store. Closing either closes both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_in_database(
    broker: Option<&BrokerHandle>,
    database: Text,
    out: *mut *mut BrokerHandle,
) -> Status {
    answer(out, || Ok(of(broker)?.in_database(database.get("database")?)))
}

/// The name of the broker's database.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_database(broker: Option<&BrokerHandle>, out: *mut *mut Buffer) -> Status {
    answer(out, || Ok(of(broker)?.database().to_owned()))
}

/// Reads a committed value of an application table, or NULL. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_get(
    broker: Option<&BrokerHandle>,
    table: Text,
    key: Slice,
    out: *mut *mut Buffer,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.get(table.get("table")?, key.get("key")?)))
}

/// Up to `limit` messages of a queue, which stay there. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_peek(
    broker: Option<&BrokerHandle>,
    queue: Text,
    limit: usize,
    retained: bool,
    out: *mut *mut Batch,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.peek(queue.get("queue")?, limit, retained)))
}

/// Counts a queue's messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_get_stats(
    broker: Option<&BrokerHandle>,
    queue: Text,
    out: *mut Stats,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.stats(queue.get("queue")?)))
}

/// A catalog view, such as "conversation_endpoints" or "transmission_queue", a page at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_view(broker: Option<&BrokerHandle>, name: Text, out: *mut *mut Cursor) -> Status {
    answer(out, || {
        let listing = of(broker)?.view(name.get("name")?.parse()?);
        Ok(Cursor(Box::new(move || {
            let page = listing.next_page();
            Call::new(async { Ok(Some(page.await?).filter(|page| !page.is_empty()).map(Rows::of)) })
        })))
    })
}

/// Up to `limit` of a queue's quarantined messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_quarantined(
    broker: Option<&BrokerHandle>,
    queue: Text,
    limit: usize,
    out: *mut *mut Batch,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.quarantined(queue.get("queue")?).first(limit)))
}

/// Up to `limit` dead letters, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_dead_letters(
    broker: Option<&BrokerHandle>,
    limit: usize,
    out: *mut *mut Batch,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.dead_letters().first(limit)))
}

/// Puts quarantined messages back in their places, and posts dead letters to their services: all of them or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_retry(
    broker: Option<&BrokerHandle>,
    messages: *const Id,
    count: usize,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.retry(ids(messages, count)?)))
}

/// Destroys quarantined messages or dead letters. What waited behind them goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_discard(
    broker: Option<&BrokerHandle>,
    messages: *const Id,
    count: usize,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.discard(ids(messages, count)?)))
}

/// Destroys the application messages that wait in a queue, and says how many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_purge(
    broker: Option<&BrokerHandle>,
    queue: Text,
    out: *mut u64,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.purge(Purge::Queue(queue.get("queue")?.into()))))
}

/// Destroys the dead letters, and says how many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_purge_dead_letters(
    broker: Option<&BrokerHandle>,
    out: *mut u64,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.purge(Purge::DeadLetters)))
}

/// Copies the whole store, as of one moment, to a new store while traffic goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_backup(
    broker: Option<&BrokerHandle>,
    path: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.backup(path.get("path")?)))
}

/// Reads the whole store, and fails at the first bad checksum or broken invariant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_check(
    broker: Option<&BrokerHandle>,
    out: *mut CheckReport,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.check()))
}

/// The broker's time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_now(
    broker: Option<&BrokerHandle>,
    out: *mut i64,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.now()))
}

/// Moves the clock of a broker for testing, and does all that falls due.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_advance(
    broker: Option<&BrokerHandle>,
    time: f64,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.advance(seconds("time", time)?)))
}

/// Runs the handlers of a broker for testing until nothing is ready, and says how often they ran.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_run_until_idle(
    broker: Option<&BrokerHandle>,
    out: *mut usize,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(broker)?.run_until_idle()))
}

/// What is wrong, worst first, in the columns level, code, cause and fix. Give two services, with or without a contract,
/// to check the path between them; or a dialog; or neither, for the whole database.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_diagnose(
    broker: Option<&BrokerHandle>,
    from_service: Text,
    to_service: Text,
    contract: Text,
    dialog: Id,
    out: *mut *mut Rows,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let (from, to) = (from_service.name("from_service")?, to_service.name("to_service")?);
        Ok(of(broker)?.diagnose(Subject::of(from, to, contract.name("contract")?, dialog.optional())?))
    })
}

/// Copies what is intact in a damaged store to a new one at `path`, and lists what is not in the column lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_salvage(
    damaged: Text,
    path: Text,
    out: *mut *mut Rows,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(Broker::<Async>::salvage(damaged.get("damaged")?, path.get("path")?)))
}
