//! What a transaction does.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use broker_core::{
    Async, Blocking, Body, DialogError, DialogSpec, Encoding, Ending, Error, ErrorKind, Failure, Plain, Post, Receive,
    Result, Transaction, seconds,
};

use crate::arguments::{self, Id, Slice, Switch, Text, array, count, duration, ids, required};
use crate::batch::{Batch, Header};
use crate::broker::{self, BrokerHandle};
use crate::calls::{CallHandle, answer, finish, perform, perform_whole, run};
use crate::results::{Buffer, Output, free, own, to_c};
use crate::rows::Rows;
use crate::status::{Status, guard};

/// Work that reaches the disk whole or not at all.
pub struct Tx(pub Transaction<Async>);

/// A point in a transaction.
pub struct Savepoint(broker_core::Savepoint);

to_c! {
    Transaction<Async> => *mut Tx = |tx| own(Tx(tx));
    broker_core::Savepoint => *mut Savepoint = |point| own(Savepoint(point));
}

pub fn of(tx: Option<&Tx>) -> Result<&Transaction<Async>> {
    Ok(&required("tx", tx)?.0)
}

/// How to begin a dialog.
#[repr(C)]
pub struct DialogOptions {
    /// sizeof the struct.
    size: usize,
    /// "DEFAULT" by default.
    contract: Text,
    /// A dialog whose group it joins.
    related: Id,
    /// A group to join, which is made if need be.
    group: Id,
    /// How long until it fails on both sides.
    lifetime: f64,
    /// The broker id of the target's database.
    broker_id: Text,
    /// Whether it must be encrypted between stores. On by default.
    encryption: Switch,
}

/// How to send or post a body.
#[repr(C)]
pub struct Outgoing {
    /// sizeof the struct.
    size: usize,
    /// "DEFAULT" by default.
    message_type: Text,
    /// Whether the body is UTF-8 text, which then reads as the same text in every language.
    is_text: bool,
    /// How long after the commit it becomes ready.
    delay: f64,
    /// Its headers.
    headers: *const Header,
    /// How many.
    header_count: usize,
    /// For a post: those that share a service and a key form one group, in commit order.
    key: Slice,
    /// For a post: it is dropped if the service has seen this id within 7 days.
    dedupe_id: Slice,
}

/// What to receive, and how long to wait for it.
#[repr(C)]
pub struct ReceiveOptions {
    /// sizeof the struct.
    size: usize,
    /// The most messages to return: 1 by default.
    top: u64,
    /// How long to wait for the first: not at all, by default.
    timeout: f64,
    /// Only this dialog.
    dialog: Id,
    /// Only this group.
    group: Id,
}

impl Outgoing {
    fn is_plain(&self) -> bool {
        self.delay.to_bits() == 0 && self.header_count == 0
    }

    /// The message without its delay and headers.
    #[inline(always)]
    fn plain<'a>(&'a self, body: &'a Slice) -> Result<Plain<'a>> {
        Ok(Plain {
            body: if self.is_text { body.text("a body")?.as_bytes() } else { body.get("a body")? },
            encoding: self.is_text.then_some(Encoding::Utf8),
            message_type: self.message_type.optional("message_type")?,
            ..Plain::default()
        })
    }

    unsafe fn message(&self, body: Slice) -> Result<broker_core::Outgoing> {
        let read = |header: &Header| Ok((header.name.text("a header")?.into(), header.value.text("a header")?.into()));
        Ok(broker_core::Outgoing {
            delay: duration("delay", self.delay)?,
            headers: array("headers", self.headers, self.header_count)?.iter().map(read).collect::<Result<_>>()?,
            ..self.plain(&body)?.into()
        })
    }

    unsafe fn post(&self, body: Slice) -> Result<Post> {
        let (key, dedupe_id) = (self.key.optional("key")?, self.dedupe_id.optional("dedupe_id")?);
        Ok(Post { message: self.message(body)?, key: key.map(Body::from), dedupe_id: dedupe_id.map(Body::from) })
    }
}

/// Starts a transaction that waits up to 30 seconds for a lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_begin(broker: Option<&BrokerHandle>, out: *mut *mut Tx) -> Status {
    answer(out, || Ok(broker::of(broker)?.transaction()))
}

/// The same with another lock time-out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_begin_with(
    broker: Option<&BrokerHandle>,
    lock_timeout: f64,
    out: *mut *mut Tx,
) -> Status {
    answer(out, || Ok(broker::of(broker)?.transaction_with(seconds("lock_timeout", lock_timeout)?)))
}

/// Runs `work` in a transaction. It returns NULL to commit, or the reason to roll back, which makes this fail with
/// DIALOGBROKER_HANDLER_FAILED. If the transaction is aborted, by a deadlock or a takeover, `work` is run again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_run(
    broker: Option<&BrokerHandle>,
    work: Option<unsafe extern "C" fn(context: *mut c_void, tx: *const Tx) -> Text>,
    context: *mut c_void,
) -> Status {
    guard(|| {
        broker::of(broker)?.clone().into_mode::<Blocking>().run(|tx| {
            match required("work", work)?(context, &Tx(tx.clone().into_mode())).optional("the reason for a failure")? {
                None => Ok(Status::DialogbrokerOk),
                Some(reason) => Err(Error::new(ErrorKind::HandlerFailed, reason)),
            }
        })
    })
}

/// Frees a handle. Freeing the last one of a transaction that is still open rolls it back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_free(tx: *mut Tx) {
    free(tx);
}

/// Another handle on the same transaction, which works in `database`, or with NULL in the same one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_in_database(tx: Option<&Tx>, database: Text, out: *mut *mut Tx) -> Status {
    answer(out, || {
        let tx = of(tx)?;
        Ok(database.name("database")?.map_or_else(|| tx.clone(), |name| tx.in_database(name)))
    })
}

/// Begins a dialog and gives this side's handle. Nothing is sent, and the target is not looked for yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_begin_dialog(
    tx: Option<&Tx>,
    from_service: Text,
    to_service: Text,
    options: *const DialogOptions,
    out: *mut Id,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let options = arguments::options(options)?;
        Ok(of(tx)?.begin_dialog(DialogSpec {
            contract: options.contract.name("contract")?,
            related: options.related.optional(),
            group: options.group.optional(),
            lifetime: duration("lifetime", options.lifetime)?,
            broker_id: options.broker_id.name("broker_id")?,
            encryption: options.encryption.get(),
            ..DialogSpec::between(from_service.get("from_service")?, to_service.get("to_service")?)
        }))
    })
}

/// Sends a message, which is delivered when the transaction commits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_send(
    tx: Option<&Tx>,
    dialog: Id,
    body: Slice,
    options: *const Outgoing,
    call: Option<&CallHandle>,
) -> Status {
    guard(|| {
        let mut padded = MaybeUninit::uninit();
        let (tx, options) = (of(tx)?, arguments::options_in_place(options, &mut padded)?);
        if call.is_none() && options.is_plain() && tx.try_send(dialog.get(), &options.plain(&body)?) {
            return Ok(Status::DialogbrokerOk);
        }
        Ok(perform(call, || Ok(tx.send(dialog.get(), options.message(body)?))))
    })
}

/// Sends several messages on one dialog, or none of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_send_many(
    tx: Option<&Tx>,
    dialog: Id,
    bodies: *const Slice,
    count: usize,
    options: *const Outgoing,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || {
        let (tx, options, bodies) = (of(tx)?, arguments::options(options)?, array("bodies", bodies, count)?.iter());
        Ok(if options.is_plain() {
            tx.send_many(dialog.get(), bodies.map(|body| options.plain(body)).collect::<Result<Vec<_>>>()?)
        } else {
            tx.send_many(dialog.get(), bodies.map(|&body| options.message(body)).collect::<Result<Vec<_>>>()?)
        })
    })
}

/// Sends one message on several dialogs, or on none of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_multicast(
    tx: Option<&Tx>,
    dialogs: *const Id,
    count: usize,
    body: Slice,
    options: *const Outgoing,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.multicast(ids(dialogs, count)?, arguments::options(options)?.message(body)?)))
}

/// Sends a one-way message, with nothing to begin or end. Gives false if its dedupe id has been seen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_post(
    tx: Option<&Tx>,
    service: Text,
    body: Slice,
    options: *const Outgoing,
    out: *mut bool,
    call: Option<&CallHandle>,
) -> Status {
    guard(|| {
        let (tx, service, mut padded) = (of(tx)?, service.get("service")?, MaybeUninit::uninit());
        let options = arguments::options_in_place(options, &mut padded)?;
        let may_follow = call.is_none() && options.is_plain() && options.dedupe_id.optional("dedupe_id")?.is_none();
        if may_follow && tx.try_post(service, options.key.optional("key")?, &options.plain(&body)?) {
            return Ok(answer(out, || Ok(true)));
        }
        Ok(run(out, call, || Ok(tx.post(service, options.post(body)?))))
    })
}

/// Posts to every subscriber of a topic, and gives the number to which it was new.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_publish(
    tx: Option<&Tx>,
    topic: Text,
    body: Slice,
    options: *const Outgoing,
    out: *mut usize,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.publish(topic.get("topic")?, arguments::options(options)?.post(body)?)))
}

/// Takes messages of one group, which stays locked until the transaction ends. An empty batch is a success.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_receive(
    tx: Option<&Tx>,
    queue: Text,
    options: *const ReceiveOptions,
    out: *mut *mut Batch,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || {
        let options = arguments::options(options)?;
        let receive = Receive {
            top: count(options.top).map_or(Receive::one().top, |top| top.try_into().unwrap_or(usize::MAX)),
            timeout: seconds("timeout", options.timeout)?,
            dialog: options.dialog.optional(),
            group: options.group.optional(),
        };
        required("out", (!out.is_null()).then_some(()))?;
        Ok(of(tx)?.receive(queue.get("queue")?, receive))
    })
}

/// Locks the group that a receive would choose, and takes nothing from it. Gives zeros if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_get_conversation_group(
    tx: Option<&Tx>,
    queue: Text,
    timeout: f64,
    out: *mut Id,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.get_conversation_group(queue.get("queue")?, seconds("timeout", timeout)?)))
}

/// Moves a dialog, with its messages, into another group of the same service.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_move_conversation(
    tx: Option<&Tx>,
    dialog: Id,
    group: Id,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.move_conversation(dialog.get(), group.get())))
}

/// Has a timer message put in this side's own queue, replacing any timer that is running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_begin_timer(
    tx: Option<&Tx>,
    dialog: Id,
    timeout: f64,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.begin_timer(dialog.get(), seconds("timeout", timeout)?)))
}

/// Stops the dialog's timer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_cancel_timer(
    tx: Option<&Tx>,
    dialog: Id,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.cancel_timer(dialog.get())))
}

/// Ends this side of a dialog. Application messages that it has not received become dead letters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_end_conversation(
    tx: Option<&Tx>,
    dialog: Id,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.end_conversation(dialog.get())))
}

/// The same, and the other side gets an Error with this positive code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_end_conversation_with_error(
    tx: Option<&Tx>,
    dialog: Id,
    code: i32,
    description: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || {
        let error = DialogError { code, description: description.get("description")?.into() };
        Ok(of(tx)?.end_conversation_with(dialog.get(), Ending::Error(error)))
    })
}

/// Destroys this side of a dialog with its messages, and tells the other side nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_end_conversation_with_cleanup(
    tx: Option<&Tx>,
    dialog: Id,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.end_conversation_with(dialog.get(), Ending::Cleanup)))
}

/// Describes one side of a dialog, in a row of handle, conversation_id, group, state, is_initiator, service,
/// far_service, contract, priority and transmission_status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_dialog(
    tx: Option<&Tx>,
    handle: Id,
    out: *mut *mut Rows,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.dialog(handle.get())))
}

/// The same for each dialog of a group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_dialogs(
    tx: Option<&Tx>,
    group: Id,
    out: *mut *mut Rows,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.dialogs(group.get())))
}

/// Reads a value of an application table, or NULL, and locks its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_get(
    tx: Option<&Tx>,
    table: Text,
    key: Slice,
    out: *mut *mut Buffer,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.get(table.get("table")?, key.get("key")?)))
}

/// Writes a value, and locks its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_put(
    tx: Option<&Tx>,
    table: Text,
    key: Slice,
    value: Slice,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.put(table.get("table")?, key.get("key")?, value.get("value")?)))
}

/// Removes a value if there is one, and locks its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_delete(
    tx: Option<&Tx>,
    table: Text,
    key: Slice,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(tx)?.delete(table.get("table")?, key.get("key")?)))
}

/// Each key that starts with `prefix` and its value, in order. Takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_scan(
    tx: Option<&Tx>,
    table: Text,
    prefix: Slice,
    out: *mut *mut Rows,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.scan(table.get("table")?, prefix.get("prefix")?)))
}

/// Marks a point to roll back to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_savepoint(
    tx: Option<&Tx>,
    out: *mut *mut Savepoint,
    call: Option<&CallHandle>,
) -> Status {
    run(out, call, || Ok(of(tx)?.savepoint()))
}

/// Undoes everything since a savepoint. Messages go back without a strike, and locks are kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_rollback_to(
    tx: Option<&Tx>,
    savepoint: Option<&Savepoint>,
    call: Option<&CallHandle>,
) -> Status {
    perform_whole(call, || Ok(of(tx)?.rollback_to(required("savepoint", savepoint)?.0)))
}

/// Frees a savepoint, and undoes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_savepoint_free(savepoint: *mut Savepoint) {
    free(savepoint);
}

/// Makes the work durable. After a failure nothing has happened, unless it is DIALOGBROKER_COMMIT_UNKNOWN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_commit(tx: Option<&Tx>, call: Option<&CallHandle>) -> Status {
    perform_whole(call, || Ok(of(tx)?.clone().commit()))
}

/// Undoes the work, which is a strike against each message that it puts back. `reason` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_rollback(
    tx: Option<&Tx>,
    retry_after: f64,
    reason: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform_whole(call, || {
        let reason = reason.optional("reason")?.map(String::from);
        Ok(of(tx)?.clone().rollback_with(Failure { reason, retry_after: duration("retry_after", retry_after)? }))
    })
}

/// Undoes the work with no strike. It never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_cancel(tx: Option<&Tx>) -> Status {
    guard(|| {
        of(tx)?.clone().cancel();
        Ok(Status::DialogbrokerOk)
    })
}

/// Ends one attempt at some work: commits it, or rolls it back if there is a `failure`, unless the work has done
/// either itself. Gives false if the transaction was aborted, so that the work is to be run again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_conclude(
    tx: Option<&Tx>,
    failure: Text,
    out: *mut bool,
    call: Option<&CallHandle>,
) -> Status {
    finish(Output::new(out), call, false, || {
        Ok(of(tx)?.clone().conclude(failure.optional("failure")?.map(|reason| Failure::default().reason(reason))))
    })
}

/// Whether the transaction is known to have committed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_tx_committed(tx: Option<&Tx>) -> bool {
    tx.is_some_and(|tx| tx.0.is_committed())
}
