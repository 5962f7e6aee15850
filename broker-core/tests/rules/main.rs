//! The broker's rules, each stated through the public API on a real disk.

mod activation;
mod backups;
mod batches;
mod catalog;
mod databases;
mod dialogs;
mod ending;
mod events;
mod futures;
mod groups;
mod locks;
mod peers;
mod poison;
mod posts;
mod stores;
mod tables;
mod time;
mod validation;

use std::ops::Deref;
use std::time::Duration;

use broker_core::*;

const SECOND: Duration = Duration::from_secs(1);
/// For a wait that is expected to end early.
const LONG: Duration = Duration::from_secs(30);

/// A store with the services Shop and Billing, and a manual clock.
struct Fixture {
    broker: Broker,
    options: Options,
    folder: tempfile::TempDir,
}

impl Deref for Fixture {
    type Target = Broker;

    fn deref(&self) -> &Broker {
        &self.broker
    }
}

fn shop() -> Fixture {
    Fixture::new(Options::new().manual_clock(Timestamp(1_900_000_000_000_000)))
}

/// The same on the system's clock.
fn live_shop() -> Fixture {
    Fixture::new(Options::new())
}

impl Fixture {
    fn new(options: Options) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let broker = options.open(folder.path().join("store")).unwrap();
        broker.create_service("Shop").unwrap();
        broker.create_service("Billing").unwrap();
        Self { broker, options, folder }
    }

    fn restart(&mut self) {
        self.broker.close().unwrap();
        self.broker = self.options.open(self.folder.path().join("store")).unwrap();
    }

    fn tx<T>(&self, work: impl FnMut(&Transaction) -> Result<T>) -> T {
        self.run(work).unwrap()
    }

    fn begin(&self, spec: DialogSpec, bodies: &[&str]) -> Uuid {
        self.tx(|tx| {
            let dialog = tx.begin_dialog(spec.clone())?;
            tx.send_many(dialog, bodies.iter().copied()).map(|()| dialog)
        })
    }

    /// A dialog from Shop to Billing with these messages sent.
    fn order(&self, bodies: &[&str]) -> Uuid {
        self.begin(to_billing(), bodies)
    }

    /// Both handles of a dialog whose first message has been received.
    fn conversation(&self) -> (Uuid, Uuid) {
        (self.order(&["hello"]), self.take("Billing")[0].dialog().unwrap())
    }

    /// Receives one group.
    fn take(&self, queue: &str) -> Vec<Message> {
        self.tx(|tx| tx.receive(queue, all()))
    }

    /// Receives everything.
    fn drain(&self, queue: &str) -> Vec<String> {
        std::iter::repeat_with(|| texts(&self.take(queue))).take_while(|batch| !batch.is_empty()).flatten().collect()
    }

    fn error_code(&self, queue: &str) -> i32 {
        self.take(queue)[0].error().unwrap().code
    }

    fn state(&self, dialog: Uuid) -> DialogState {
        self.tx(|tx| tx.dialog(dialog)).state
    }

    fn column(&self, view: View, column: &str) -> Vec<Value> {
        self.view(view).map(|row| row.unwrap().get(column).unwrap().clone()).collect()
    }

    fn dead(&self) -> Vec<String> {
        self.dead_letters().map(|letter| letter.unwrap().message.text().unwrap().into()).collect()
    }

    fn parked_because(&self, cause: &str) -> usize {
        let statuses = self.column(View::TransmissionQueue, "transmission_status");
        assert!(
            statuses.iter().all(|status| matches!(status, Value::Text(text) if text.contains(cause))),
            "{statuses:?}"
        );
        statuses.len()
    }

    fn assert_nothing_is_left(&self) {
        self.advance(Duration::ZERO).unwrap();
        let report = self.check().unwrap();
        assert_eq!((report.endpoints, report.messages), (0, 0));
    }
}

/// Every test also shows that it leaves the store consistent.
impl Drop for Fixture {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.now().is_ok() {
            self.check().unwrap();
        }
    }
}

fn to_billing() -> DialogSpec {
    DialogSpec::between("Shop", "Billing")
}

fn all() -> Receive {
    Receive::up_to(usize::MAX)
}

/// The text of each application message, and the kind of any other.
fn texts(messages: &[Message]) -> Vec<String> {
    let text = |message: &Message| match message.kind() {
        Kind::Application => message.text().unwrap().into(),
        kind => format!("<{kind}>"),
    };
    messages.iter().map(text).collect()
}

#[track_caller]
fn fails<T>(result: Result<T>, kind: ErrorKind, number: impl Into<Option<i32>>) -> String {
    let error = result.err().expect("the call should fail");
    assert_eq!((error.kind(), error.number()), (kind, number.into()), "{error}");
    error.to_string()
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed() < LONG, "it never came about");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn wait_for_waiters(shop: &Fixture, count: i64) {
    eventually(|| shop.column(View::QueueMonitors, "tasks_waiting").contains(&count.into()));
}
