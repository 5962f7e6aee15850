//! Messages as C reads them. Their bodies are not copied.

use std::ffi::{CString, c_char};

use broker_core::{FailedMessage, Timestamp};

use crate::arguments::{Id, Slice, c_string, invalid, required};
use crate::calls::answer;
use crate::results::{Buffer, free, own, to_c};
use crate::status::Status;

/// Text that travels beside a body.
#[repr(C)]
pub struct Header {
    /// UTF-8.
    pub name: Slice,
    /// UTF-8.
    pub value: Slice,
}

/// What a message is.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(clippy::enum_variant_names)]
pub enum Kind {
    /// Sent by a program.
    DialogbrokerKindApplication = 0,
    /// The other side has ended the dialog.
    DialogbrokerKindEndDialog = 1,
    /// The dialog has failed.
    DialogbrokerKindError = 2,
    /// This side's timer has run out.
    DialogbrokerKindTimer = 3,
}

/// How a body was sent.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(clippy::enum_variant_names)]
pub enum Encoding {
    /// As bytes.
    DialogbrokerEncodingNone = 0,
    /// As UTF-8 text.
    DialogbrokerEncodingUtf8 = 1,
    /// As little-endian UTF-16 text, perhaps after a byte order mark.
    DialogbrokerEncodingUtf16 = 2,
}

/// A message, as its receiver sees it. What it does not have is NULL or zero. Later releases add fields at the end.
#[repr(C)]
pub struct Message {
    /// The same across redelivery and retry: the key for making an outside effect happen once.
    id: Id,
    /// The receiver's handle of the dialog. A post has none.
    dialog: Id,
    /// The receiver's conversation group.
    group: Id,
    /// Whether a program or the broker sent it.
    kind: Kind,
    /// How its body is encoded, if that was sent as text.
    encoding: Encoding,
    /// The name of its type.
    message_type: *const c_char,
    /// The body as it was sent.
    body: Slice,
    /// Why the dialog failed.
    error_description: *const c_char,
    /// Positive from an application, and negative from the broker.
    error_code: i32,
    /// 1 the first time that it is received, and one more after each strike.
    attempts: u32,
    /// Its place in its direction of the dialog, from 0. An Error has -1, a timer -2 and a post 0.
    sequence: i64,
    /// Grows with each arrival.
    queuing_order: u64,
    /// The service that it was sent to.
    service: *const c_char,
    /// The service on the other side of the dialog.
    far_service: *const c_char,
    /// The trusted store that it came from.
    peer: *const c_char,
    /// The contract of the dialog.
    contract: *const c_char,
    /// From 1 (lowest) to 10.
    priority: u32,
    /// When its sender committed.
    sent_at: i64,
    /// When it reached the queue.
    enqueued_at: i64,
    /// The key of a post.
    key: Slice,
    /// Its headers.
    headers: *const Header,
    /// How many.
    header_count: usize,
    /// "ready", "delayed", "quarantined", "received", "sent" or "dead".
    status: *const c_char,
    /// For a quarantined message or dead letter: the queue that it was in or meant for.
    queue: *const c_char,
    /// Why it failed.
    reason: *const c_char,
    /// When it failed.
    failed_at: i64,
}

/// Some messages.
#[derive(Default)]
pub struct Batch {
    views: Vec<Message>,
    /// What the views point into.
    messages: Vec<broker_core::Message>,
    headers: Vec<Vec<Header>>,
    texts: [Texts; 9],
}

/// The values of one field. The messages of a batch mostly share them, so the latest is used again.
#[derive(Default)]
struct Texts(Vec<CString>);

impl Texts {
    #[inline]
    fn lend(&mut self, text: Option<&str>) -> *const c_char {
        let Some(text) = text else { return std::ptr::null() };
        match self.0.last().filter(|kept| kept.as_bytes() == text.as_bytes()) {
            Some(kept) => kept.as_ptr(),
            None => self.0.push_mut(c_string(text)).as_ptr(),
        }
    }
}

// SAFETY: its pointers lead only to heap memory that it owns and never changes.
unsafe impl Send for Batch {}

impl Batch {
    pub fn new(messages: Vec<broker_core::Message>) -> Self {
        let mut batch = Self { views: Vec::with_capacity(messages.len()), ..Self::default() };
        for series in messages.chunk_by(broker_core::Message::is_in_series_with) {
            let first = batch.view(&series[0]);
            batch.views.extend(series.iter().map(|message| Message {
                id: message.id().into(),
                body: Slice::lend(message.body()),
                sequence: message.sequence(),
                queuing_order: message.queuing_order(),
                ..first
            }));
        }
        Self { messages, ..batch }
    }

    fn of_failed(failed: Vec<FailedMessage>) -> Self {
        let mut batch = Self::new(failed.iter().map(|failed| failed.message.clone()).collect());
        for (index, FailedMessage { queue, reason, failed_at: Timestamp(at), .. }) in failed.into_iter().enumerate() {
            let ([.., queues, reasons], view) = (&mut batch.texts, &mut batch.views[index]);
            (view.queue, view.reason, view.failed_at) =
                (queues.lend(queue.as_deref()), reasons.lend(Some(&reason)), at);
        }
        batch
    }

    fn view(&mut self, message: &broker_core::Message) -> Message {
        let lend = |text: &String| Slice::lend(text.as_bytes());
        let headers = message.headers().iter().map(|(name, value)| Header { name: lend(name), value: lend(value) });
        let [types, errors, services, far_services, peers, contracts, statuses, ..] = &mut self.texts;
        Message {
            id: message.id().into(),
            dialog: message.dialog().unwrap_or_default().into(),
            group: message.group().into(),
            kind: match message.kind() {
                broker_core::Kind::Application => Kind::DialogbrokerKindApplication,
                broker_core::Kind::EndDialog => Kind::DialogbrokerKindEndDialog,
                broker_core::Kind::Error => Kind::DialogbrokerKindError,
                broker_core::Kind::Timer => Kind::DialogbrokerKindTimer,
            },
            encoding: match message.encoding() {
                None => Encoding::DialogbrokerEncodingNone,
                Some(broker_core::Encoding::Utf8) => Encoding::DialogbrokerEncodingUtf8,
                Some(broker_core::Encoding::Utf16) => Encoding::DialogbrokerEncodingUtf16,
            },
            message_type: types.lend(Some(message.message_type())),
            body: Slice::lend(message.body()),
            error_description: errors.lend(message.error().map(|error| &*error.description)),
            error_code: message.error().map_or(0, |error| error.code),
            attempts: message.attempts(),
            sequence: message.sequence(),
            queuing_order: message.queuing_order(),
            service: services.lend(Some(message.service())),
            far_service: far_services.lend(message.far_service()),
            peer: peers.lend(message.peer()),
            contract: contracts.lend(message.contract()),
            priority: message.priority().into(),
            sent_at: message.sent_at().0,
            enqueued_at: message.enqueued_at().0,
            key: message.key().map_or(Slice::NONE, Slice::lend),
            header_count: headers.len(),
            headers: if headers.len() == 0 {
                std::ptr::null()
            } else {
                self.headers.push_mut(headers.collect()).as_ptr()
            },
            status: statuses.lend(Some(message.status().as_str())),
            queue: std::ptr::null(),
            reason: std::ptr::null(),
            failed_at: 0,
        }
    }
}

to_c! {
    Vec<broker_core::Message> => *mut Batch = |messages| own(Batch::new(messages));
    Vec<FailedMessage> => *mut Batch = |failed| own(Batch::of_failed(failed));
}

/// How many messages a batch has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_batch_count(batch: Option<&Batch>) -> usize {
    batch.map_or(0, |batch| batch.views.len())
}

/// One of them, or NULL past the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_batch_get(batch: Option<&Batch>, index: usize) -> *const Message {
    batch.and_then(|batch| batch.views.get(index)).map_or(std::ptr::null(), |view| view)
}

/// The body of one of them as UTF-8, whatever encoding it was sent in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_batch_text(batch: Option<&Batch>, index: usize, out: *mut *mut Buffer) -> Status {
    answer(out, || {
        let message = required("batch", batch)?.messages.get(index);
        Ok(message.ok_or_else(|| invalid(format!("the batch has no message {index}")))?.text()?.into_owned())
    })
}

/// Frees a batch with its messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_batch_free(batch: *mut Batch) {
    free(batch);
}
