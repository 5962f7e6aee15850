//! Random transactions, side by side, among faults, clock jumps and changes to the catalog, against a plain model.

mod actions;
mod expected;
mod mishaps;

use std::collections::BTreeSet;
use std::time::Duration;

use broker_core::*;
use fastrand::Rng;

use crate::disk::SimulatedDisk;
use expected::{Effect, Model, number, number_for};

const SERVICES: [&str; 2] = ["a", "b"];
const TOPIC: &str = "news";
/// A contract on which only the initiator may send. Service "b" does not accept it.
const STRICT: &str = "strict";
const XML: &str = "xml";
const AUDIT: &str = "audit";
const ROUTE: &str = "AutoCreatedLocal";
const START: Timestamp = Timestamp(1 << 50);

struct Open {
    tx: Transaction,
    effects: Vec<Effect>,
    savepoint: Option<(Savepoint, usize)>,
    /// Everything that it has received, even if it has since rolled back to a savepoint.
    seen: BTreeSet<u64>,
    groups: BTreeSet<Uuid>,
}

struct Run {
    random: Rng,
    disk: SimulatedDisk,
    options: Options,
    /// Whether commits return before their flush, and so are safe from a kill but not from power loss.
    is_delayed: bool,
    broker: Broker,
    model: Model,
    open: Vec<Open>,
    handles: Vec<Uuid>,
    last_number: u64,
}

impl Run {
    fn new(seed: u64) -> Self {
        let options = Options::new().manual_clock(START).seed(seed).checkpoint_bytes(1 << (10 + seed % 8));
        let (disk, is_delayed) = (SimulatedDisk::default(), seed.is_multiple_of(5));
        let options = if is_delayed { options.durability(Durability::Delayed) } else { options };
        let broker = options.open_on(disk.shared()).unwrap();
        broker.create_topic(TOPIC).unwrap();
        for name in SERVICES {
            broker.create_service(name).and_then(|()| broker.subscribe(TOPIC, name)).unwrap();
            broker.alter_queue(QueueSpec::new(name).max_attempts(3)).unwrap();
        }
        broker.create_priority(PrioritySpec::new("p").level(8).remote_service("a")).unwrap();
        broker.create_message_type(MessageTypeSpec::new(XML).validation(Validation::WellFormedXml)).unwrap();
        broker.create_contract(STRICT, [("DEFAULT", SentBy::Initiator), (XML, SentBy::Initiator)]).unwrap();
        broker.alter_service(ServiceSpec::new("a").contracts(["DEFAULT", STRICT])).unwrap();
        broker.create_service(ServiceSpec::new(AUDIT).contracts([system::POST_EVENT_NOTIFICATION])).unwrap();
        broker
            .create_event_notification(EventNotificationSpec::new("n").events(["DROP_SERVICE"]).service(AUDIT))
            .unwrap();
        let (model, open, handles) = Default::default();
        Self { random: Rng::with_seed(seed), disk, options, is_delayed, broker, model, open, handles, last_number: 0 }
    }

    fn service(&mut self) -> &'static str {
        SERVICES[self.random.usize(..2)]
    }

    fn seconds(&mut self, one_in: u8) -> Option<Duration> {
        (self.random.u8(..one_in) == 0).then(|| Duration::from_secs(self.random.u64(1..60)))
    }

    fn finish(&mut self, open: Open) {
        if self.random.u8(..4) == 0 {
            open.tx.rollback_with(Failure { reason: None, retry_after: self.seconds(3) }).unwrap();
            return open.seen.into_iter().for_each(|number| *self.model.strikes.entry(number).or_default() += 1);
        }
        match open.tx.commit() {
            Ok(()) => self.model.commit(open.effects, self.broker.now().unwrap()),
            Err(error) => assert!([ErrorKind::TransactionAborted, ErrorKind::Limit].contains(&error.kind()), "{error}"),
        }
    }

    fn step(&mut self) {
        match self.random.u8(..200) {
            0 => self.restart(),
            1 if !self.open.is_empty() => {
                let open = self.open.swap_remove(0);
                self.commit_on_a_failing_disk(open);
            }
            2..8 => self.advance(),
            8..12 => {
                let limit = if self.random.u8(..5) == 0 { self.random.u64(1..30) } else { 0 };
                let spec = QueueSpec::new(self.service()).enabled(self.random.u8(..4) > 0).max_messages(limit);
                self.broker.alter_queue(spec.retention(self.random.bool())).unwrap();
            }
            12..14 => {
                let has_route = self.random.u8(..4) > 0;
                self.set_route(has_route);
            }
            14 => self.purge(),
            15..19 => self.resolve_failures(),
            19..23 => self.account(),
            23 => self.create_or_drop_a_service(),
            24..64 if !self.open.is_empty() => {
                let open = self.open.swap_remove(self.random.usize(..self.open.len()));
                self.finish(open);
            }
            _ => {
                let index = self.random.usize(..3);
                let mut open = if index < self.open.len() { self.open.swap_remove(index) } else { self.begin() };
                use ErrorKind::{
                    Contract, DialogState, InvalidArgument, Limit, LockTimeout, NotFound, QueueDisabled, Validation,
                };
                if let Err(error) = self.act(&mut open) {
                    assert!(
                        [
                            NotFound,
                            DialogState,
                            LockTimeout,
                            QueueDisabled,
                            InvalidArgument,
                            Limit,
                            Contract,
                            Validation
                        ]
                        .contains(&error.kind()),
                        "{error}"
                    );
                }
                self.open.push(open);
            }
        }
    }

    /// Once in a run it may outlast the dedupe ids. Twice would outlast the dead letters.
    fn advance(&mut self) {
        let is_long = self.random.u8(..20) == 0 && self.broker.now().unwrap() < START + limits::DEDUPE_WINDOW;
        let seconds = Duration::from_secs(self.random.u64(..30));
        self.broker.advance(if is_long { limits::DEDUPE_WINDOW } else { seconds }).unwrap();
    }

    /// Without it, the first messages of a dialog wait.
    fn set_route(&self, exists: bool) {
        if exists {
            self.broker.create_route(RouteSpec::new(ROUTE).address("LOCAL")).unwrap();
        } else if let Err(error) = self.broker.drop_route(ROUTE) {
            assert_eq!(error.kind(), ErrorKind::NotFound);
        }
        // The messages that it lets through move in the background.
        self.broker.advance(Duration::ZERO).unwrap();
    }

    fn create_or_drop_a_service(&mut self) {
        std::mem::take(&mut self.open).into_iter().for_each(|open| self.finish(open));
        let rows = |view| self.broker.view(view).map(Result::unwrap);
        let Some(service) = rows(View::Services).find(|row| row.text("name") == "nobody") else {
            return self.broker.create_service(ServiceSpec::new("nobody").queue("a")).unwrap();
        };
        for row in rows(View::ConversationEndpoints).filter(|row| row.get("service_id") == service.get("service_id")) {
            let Some(&Value::Uuid(conversation)) = row.get("conversation_id") else { unreachable!() };
            self.model.erased.insert(conversation);
        }
        self.broker.drop_service("nobody").unwrap();
        self.model.drops += 1;
    }

    fn queued(&self, queue: &str) -> Vec<u64> {
        let messages = self.broker.peek(queue, usize::MAX, false).unwrap();
        messages.iter().filter(|it| it.kind() == Kind::Application).map(number).collect()
    }

    fn purge(&mut self) {
        let queue = self.service();
        self.broker.advance(Duration::ZERO).unwrap();
        let doomed = self.queued(queue);
        assert_eq!(self.broker.purge(Purge::Queue(queue.into())).unwrap(), doomed.len() as u64);
        doomed.into_iter().for_each(|number| self.model.remove(number));
    }

    fn begin(&self) -> Open {
        let (effects, savepoint, seen, groups) = Default::default();
        Open { tx: self.broker.transaction_with(Duration::ZERO), effects, savepoint, seen, groups }
    }

    fn resolve_failures(&mut self) {
        self.broker.advance(Duration::ZERO).unwrap();
        let quarantined = SERVICES.into_iter().flat_map(|queue| self.broker.quarantined(queue));
        for failed in quarantined.chain(self.broker.dead_letters()).map(Result::unwrap).collect::<Vec<_>>() {
            let message = &failed.message;
            let number = (message.kind() == Kind::Application).then(|| number(message));
            let is_dead = message.status() == Status::Dead;
            assert!(!is_dead || self.model.of_dialogs.contains(&number.unwrap()), "a post became a dead letter");
            assert!(is_dead || number.is_none_or(|number| self.model.strikes[&number] >= 3), "quarantined too soon");
            if self.random.bool() || message.service() == "nobody" {
                self.broker.discard([message.id()]).unwrap();
                number.into_iter().for_each(|number| self.model.remove(number));
            } else if let Err(error) = self.broker.retry([message.id()]) {
                assert!(is_dead && error.kind() == ErrorKind::Limit, "{error}");
            } else if let Some(number) = number.filter(|_| is_dead) {
                self.model.remove(number);
                self.model.outstanding.insert(number, (None, Timestamp(0)));
            }
        }
    }

    /// Every message that is owed is in exactly one place.
    fn account(&mut self) {
        self.broker.advance(Duration::ZERO).unwrap();
        let dead = self.broker.dead_letters().map(|letter| number(&letter.unwrap().message));
        let mut found: Vec<u64> = SERVICES.into_iter().flat_map(|queue| self.queued(queue)).chain(dead).collect();
        for row in self.broker.view(View::TransmissionQueue).map(Result::unwrap) {
            if let (Some(Value::Bytes(body)), Some(Value::Text(service)), true) = (
                row.get("message_body"),
                row.get("to_service_name"),
                row.get("message_type_name") == Some(&"DEFAULT".into()),
            ) {
                found.push(number_for(service, body));
            }
        }
        found.sort_unstable();
        let may_be_gone = self.model.streams.iter().filter(|(stream, _)| self.model.is_erased(stream));
        let gone = Vec::from_iter(may_be_gone.flat_map(|it| it.1).copied().filter(|number| !found.contains(number)));
        gone.into_iter().for_each(|number| self.model.remove(number));
        assert_eq!(found, self.model.outstanding.keys().copied().collect::<Vec<_>>());
        self.broker.check().unwrap();
    }

    /// Receives, resolves and ends everything, as a program that keeps the rules would.
    fn wind_down(&mut self) {
        std::mem::take(&mut self.open).into_iter().for_each(|open| self.finish(open));
        for name in SERVICES {
            self.broker.alter_queue(QueueSpec::new(name).enabled(true).max_messages(0)).unwrap();
        }
        self.set_route(true);
        self.broker.create_service(ServiceSpec::new("nobody").queue("a")).unwrap();
        assert_eq!(self.broker.stats(AUDIT).unwrap().ready, self.model.drops);
        self.broker.drop_event_notification("n").and_then(|()| self.broker.purge(Purge::Queue(AUDIT.into()))).unwrap();
        for _ in 0..100 {
            self.broker.advance(Duration::from_secs(100)).unwrap();
            self.resolve_failures();
            let mut open = self.begin();
            for queue in SERVICES {
                while let [message] = &open.tx.receive(queue, Receive::one()).unwrap()[..] {
                    self.judge(&mut open, message);
                }
            }
            for row in self.broker.view(View::ConversationEndpoints).map(Result::unwrap) {
                if let Some(&Value::Uuid(handle)) =
                    row.get("conversation_handle").filter(|_| row.get("state") != Some(&"DO".into()))
                {
                    open.tx.end_conversation(handle).unwrap();
                }
            }
            open.tx.commit().unwrap();
            self.model.commit(open.effects, Timestamp(0));
            self.account();
            let left = self.broker.check().unwrap();
            if (left.endpoints, left.messages) == (0, 0) {
                self.broker.advance(limits::DEDUPE_WINDOW).unwrap();
                // The database with its route, three queues, four services, a message type, a contract, a topic, a priority
                // and two counters.
                return assert_eq!(self.broker.check().unwrap().rows as usize, 15 + self.model.table.len());
            }
        }
        panic!("{:?} is stuck", self.broker.check());
    }
}

#[test]
fn every_message_is_accounted_for_and_no_rows_are_left() {
    let (seeds, threads) = (crate::seeds(300), std::thread::available_parallelism().unwrap().get());
    let run = |seed| {
        let outcome = std::panic::catch_unwind(|| {
            let mut run = Run::new(seed);
            (0..600).for_each(|_| run.step());
            run.wind_down();
        });
        assert!(outcome.is_ok(), "run it again with DIALOGBROKER_SEEDS={seed}..{}", seed + 1);
    };
    std::thread::scope(|scope| {
        for share in (0..threads).map(|first| seeds.clone().skip(first).step_by(threads)) {
            scope.spawn(|| share.for_each(run));
        }
    });
}
