//! Random transactions, side by side, with rollbacks, restarts, power loss and clock jumps, against a plain model.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use broker_core::*;
use fastrand::Rng;

use crate::disk::SimulatedDisk;

const SERVICES: [&str; 2] = ["a", "b"];

/// One direction of a dialog, by its sender's handle, or a key of a service.
type Stream = String;

/// What has been committed. Each message's body is its number.
#[derive(Default)]
struct Model {
    streams: BTreeMap<Stream, VecDeque<u64>>,
    /// The messages that have not been received or discarded, with their streams and the earliest that they may come.
    outstanding: BTreeMap<u64, (Option<Stream>, Timestamp)>,
    /// Messages that a dialog carried, which alone may become dead letters.
    of_dialogs: BTreeSet<u64>,
    strikes: BTreeMap<u64, u32>,
    table: BTreeMap<u8, u64>,
}

#[derive(Clone)]
enum Effect {
    Sent(u64, Option<Stream>, Duration, bool),
    Received(u64),
    Put(u8, u64),
}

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
    broker: Broker,
    model: Model,
    open: Vec<Open>,
    handles: Vec<Uuid>,
    last_number: u64,
}

fn number(body: &[u8]) -> u64 {
    u64::from_be_bytes(*body.first_chunk().unwrap())
}

impl Model {
    fn remove(&mut self, number: u64) {
        let (stream, _) = self.outstanding.remove(&number).expect("a message came twice, or from nowhere");
        stream.into_iter().for_each(|stream| self.streams.get_mut(&stream).unwrap().retain(|&other| other != number));
    }

    fn commit(&mut self, effects: Vec<Effect>, now: Timestamp) {
        for effect in effects {
            match effect {
                Effect::Sent(number, stream, delay, is_of_dialog) => {
                    stream.iter().for_each(|stream| self.streams.entry(stream.clone()).or_default().push_back(number));
                    self.outstanding.insert(number, (stream, now + delay));
                    self.of_dialogs.extend(is_of_dialog.then_some(number));
                }
                Effect::Received(number) => self.remove(number),
                Effect::Put(key, value) => _ = self.table.insert(key, value),
            }
        }
    }
}

impl Run {
    fn new(seed: u64) -> Self {
        let options = Options::new().manual_clock(Timestamp(1 << 50)).seed(seed).checkpoint_bytes(1 << (10 + seed % 8));
        let disk = SimulatedDisk::default();
        let broker = options.open_on(disk.shared()).unwrap();
        for name in SERVICES {
            broker
                .create_service(name)
                .and_then(|()| broker.alter_queue(QueueSpec::new(name).max_attempts(3)))
                .unwrap();
        }
        broker.create_priority(PrioritySpec::new("p").level(8).remote_service("a")).unwrap();
        let (model, open, handles) = Default::default();
        Self { random: Rng::with_seed(seed), disk, options, broker, model, open, handles, last_number: 0 }
    }

    fn service(&mut self) -> &'static str {
        SERVICES[self.random.usize(..2)]
    }

    fn seconds(&mut self, one_in: u8) -> Option<Duration> {
        (self.random.u8(..one_in) == 0).then(|| Duration::from_secs(self.random.u64(1..60)))
    }

    fn message(&mut self) -> Outgoing {
        self.last_number += 1;
        let mut body = self.last_number.to_be_bytes().to_vec();
        body.resize(if self.random.u8(..30) == 0 { 20_000 } else { self.random.usize(8..200) }, 0);
        Outgoing { delay: self.seconds(8), ..Outgoing::new(body) }
    }

    fn act(&mut self, open: &mut Open) -> Result<()> {
        let tx = open.tx.clone();
        let [dialog, other] =
            [(); 2].map(|()| self.random.choice(self.handles.iter().rev().take(8).copied()).unwrap_or_default());
        match self.random.u8(..20) {
            0..2 => {
                let spec = DialogSpec::between(
                    self.service(),
                    if self.random.u8(..9) == 0 { "nobody" } else { self.service() },
                );
                let (related, lifetime) = ((self.random.u8(..3) == 0).then_some(other), self.seconds(4));
                self.handles.push(tx.begin_dialog(DialogSpec { related, lifetime, ..spec })?);
            }
            2..7 => {
                let message = self.message();
                let effect =
                    Effect::Sent(self.last_number, Some(dialog.to_string()), message.delay.unwrap_or_default(), true);
                tx.send(dialog, message)?;
                open.effects.push(effect);
            }
            7..9 => {
                let (service, message) = (self.service(), self.message());
                let key = self.random.bool().then(|| format!("{service} {}", self.random.u8(..3)));
                // A delayed post joins its key when it is due, so it has no place in the order until then.
                let stream = key.clone().filter(|_| message.delay.is_none());
                let effect = Effect::Sent(self.last_number, stream, message.delay.unwrap_or_default(), false);
                tx.post(service, Post { key: key.map(Into::into), ..Post::new(message) })?;
                open.effects.push(effect);
            }
            9..14 => {
                let options = Receive {
                    dialog: (self.random.u8(..5) == 0).then_some(dialog),
                    ..Receive::up_to(self.random.usize(1..5))
                };
                tx.receive(self.service(), options)?.iter().for_each(|message| self.judge(open, message));
            }
            14 => {
                let error = Ending::Error(DialogError { code: 1, description: String::new() });
                tx.end_conversation_with(dialog, if self.random.bool() { Ending::Plain } else { error })?;
            }
            15 => tx.begin_timer(dialog, self.seconds(1).unwrap())?,
            16 => tx.move_conversation(dialog, tx.dialog(other)?.group)?,
            17 => {
                let key = self.random.u8(..3);
                let own = open.effects.iter().rev().find_map(|effect| {
                    if let Effect::Put(at, value) = *effect { (at == key).then_some(value) } else { None }
                });
                let value = tx.get("t", &[key])?.map(|value| number(&value));
                assert_eq!(value, own.or(self.model.table.get(&key).copied()));
                tx.put("t", &[key], &(value.unwrap_or(0) + 1).to_be_bytes())?;
                open.effects.push(Effect::Put(key, value.unwrap_or(0) + 1));
            }
            _ => match open.savepoint.take() {
                None => open.savepoint = Some((tx.savepoint()?, open.effects.len())),
                Some((savepoint, length)) => tx.rollback_to(savepoint).map(|()| open.effects.truncate(length))?,
            },
        }
        Ok(())
    }

    /// A message must be due, next in its stream, and of a group that nobody else has in hand.
    fn judge(&mut self, open: &mut Open, message: &Message) {
        self.handles.extend(message.dialog());
        assert!(self.open.iter().all(|other| !other.groups.contains(&message.group())), "two workers share a group");
        open.groups.insert(message.group());
        if message.kind() != Kind::Application {
            return;
        }
        let number = number(message.body());
        let is_taken =
            |number| open.effects.iter().any(|effect| matches!(effect, Effect::Received(it) if *it == number));
        let (stream, due) = self.model.outstanding.get(&number).filter(|_| !is_taken(number)).expect("it came twice");
        assert!(*due <= self.broker.now().unwrap(), "it came early");
        let next =
            stream.as_ref().and_then(|stream| self.model.streams[stream].iter().copied().find(|&it| !is_taken(it)));
        assert!(next.is_none_or(|next| next == number), "{number} overtook {next:?}");
        assert!(message.attempts() <= 1 + self.model.strikes.get(&number).unwrap_or(&0), "it has an undeserved strike");
        open.effects.push(Effect::Received(number));
        open.seen.insert(number);
    }

    fn finish(&mut self, open: Open) {
        if self.random.u8(..4) == 0 {
            open.tx.rollback_with(Failure { reason: None, retry_after: self.seconds(3) }).unwrap();
            return open.seen.into_iter().for_each(|number| *self.model.strikes.entry(number).or_default() += 1);
        }
        match open.tx.commit() {
            Ok(()) => self.model.commit(open.effects, self.broker.now().unwrap()),
            Err(error) => assert_eq!(error.kind(), ErrorKind::TransactionAborted),
        }
    }

    fn step(&mut self) {
        match self.random.u8(..100) {
            0 => {
                let image = self.disk.state().after_power_loss(&mut self.random);
                self.broker.close().unwrap();
                self.open.clear();
                self.disk = if self.random.bool() { image } else { self.disk.clone() };
                self.broker = self.options.open_on(self.disk.shared()).unwrap();
            }
            1..4 => self.broker.advance(Duration::from_secs(self.random.u64(..30))).unwrap(),
            4..6 => {
                let spec =
                    QueueSpec::new(self.service()).enabled(self.random.u8(..4) > 0).retention(self.random.bool());
                self.broker.alter_queue(spec).unwrap();
            }
            6..8 => self.resolve_failures(),
            8..10 => self.account(),
            10..30 if !self.open.is_empty() => {
                let open = self.open.swap_remove(self.random.usize(..self.open.len()));
                self.finish(open);
            }
            _ => {
                let index = self.random.usize(..3);
                let mut open = if index < self.open.len() { self.open.swap_remove(index) } else { self.begin() };
                use ErrorKind::{DialogState, InvalidArgument, LockTimeout, NotFound, QueueDisabled};
                if let Err(error) = self.act(&mut open) {
                    assert!(
                        [NotFound, DialogState, LockTimeout, QueueDisabled, InvalidArgument].contains(&error.kind()),
                        "{error}"
                    );
                }
                self.open.push(open);
            }
        }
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
            let number = (message.kind() == Kind::Application).then(|| number(message.body()));
            let is_dead = message.status() == Status::Dead;
            assert!(!is_dead || self.model.of_dialogs.contains(&number.unwrap()), "a post became a dead letter");
            assert!(is_dead || number.is_none_or(|number| self.model.strikes[&number] >= 3), "quarantined too soon");
            if self.random.bool() || message.service() == "nobody" {
                self.broker.discard([message.id()]).unwrap();
                number.into_iter().for_each(|number| self.model.remove(number));
            } else {
                self.broker.retry([message.id()]).unwrap();
                if let Some(number) = number.filter(|_| is_dead) {
                    self.model.remove(number);
                    self.model.outstanding.insert(number, (None, Timestamp(0)));
                }
            }
        }
    }

    /// Every message that is owed is in exactly one place.
    fn account(&self) {
        self.broker.advance(Duration::ZERO).unwrap();
        let queued = SERVICES.into_iter().flat_map(|queue| self.broker.peek(queue, usize::MAX, false).unwrap());
        let dead = self.broker.dead_letters().map(|letter| letter.unwrap().message);
        let mut found: Vec<u64> =
            queued.chain(dead).filter(|it| it.kind() == Kind::Application).map(|it| number(it.body())).collect();
        for row in self.broker.view(View::TransmissionQueue).map(Result::unwrap) {
            if let (Some(Value::Bytes(body)), true) =
                (row.get("message_body"), row.get("message_type_name") == Some(&"DEFAULT".into()))
            {
                found.push(number(body));
            }
        }
        found.sort_unstable();
        assert_eq!(found, self.model.outstanding.keys().copied().collect::<Vec<_>>());
        self.broker.check().unwrap();
    }

    /// Receives, resolves and ends everything, as a program that keeps the rules would.
    fn wind_down(&mut self) {
        std::mem::take(&mut self.open).into_iter().for_each(|open| self.finish(open));
        SERVICES.into_iter().for_each(|name| self.broker.alter_queue(QueueSpec::new(name).enabled(true)).unwrap());
        self.broker.create_service(ServiceSpec::new("nobody").queue("a")).unwrap();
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
                // The database with its route, two queues, three services, a priority and two counters.
                return assert_eq!(left.rows as usize, 10 + self.model.table.len());
            }
        }
        panic!("{:?} is stuck", self.broker.check());
    }
}

#[test]
fn every_message_is_accounted_for_and_no_rows_are_left() {
    for seed in crate::seeds(300) {
        let outcome = std::panic::catch_unwind(|| {
            let mut run = Run::new(seed);
            (0..600).for_each(|_| run.step());
            run.wind_down();
        });
        assert!(outcome.is_ok(), "run it again with DIALOGBROKER_SEEDS={seed}..{}", seed + 1);
    }
}
