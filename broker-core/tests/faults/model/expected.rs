//! What the store should hold, kept in plain collections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use broker_core::{Bytes, Message, Timestamp, Uuid};

/// One direction of a dialog, which starts with its conversation id, or a key of a service.
pub type Stream = String;

/// What has been committed. Each message has a number.
#[derive(Default)]
pub struct Model {
    pub streams: BTreeMap<Stream, VecDeque<u64>>,
    /// The messages that have not been received or discarded, with their streams and the earliest that they may come.
    pub outstanding: BTreeMap<u64, (Option<Stream>, Timestamp)>,
    /// Messages that a dialog carried, which alone may become dead letters.
    pub of_dialogs: BTreeSet<u64>,
    /// Conversations that one side has cleaned up, or whose service was dropped. Any of their messages may be gone.
    pub erased: BTreeSet<Uuid>,
    /// How many times a service has been dropped.
    pub drops: u64,
    pub strikes: BTreeMap<u64, u32>,
    pub table: BTreeMap<u8, u64>,
    /// When each service forgets each dedupe id.
    pub dedupe_ids: BTreeMap<(&'static str, u8), Timestamp>,
}

#[derive(Clone)]
pub enum Effect {
    Sent { number: u64, stream: Option<Stream>, delay: Duration, is_of_dialog: bool },
    Received(u64),
    Erased(Uuid),
    Put(u8, u64),
    Remembered((&'static str, u8), Timestamp),
}

/// A body starts with a number for each service, which differ only if it was published to both.
pub fn number_for(service: &str, body: &[u8]) -> u64 {
    u64::from_be_bytes(body.as_chunks().0[usize::from(service == "b")])
}

pub fn number(message: &Message) -> u64 {
    number_for(message.service(), message.body())
}

/// A value of the table.
pub fn count(value: Bytes) -> u64 {
    u64::from_be_bytes(*value.first_chunk().unwrap())
}

impl Model {
    pub fn remove(&mut self, number: u64) {
        let (stream, _) = self.outstanding.remove(&number).expect("a message came twice, or from nowhere");
        stream.into_iter().for_each(|stream| self.streams.get_mut(&stream).unwrap().retain(|&other| other != number));
    }

    pub fn is_erased(&self, stream: &str) -> bool {
        stream.split(' ').next().unwrap().parse().is_ok_and(|conversation| self.erased.contains(&conversation))
    }

    pub fn commit(&mut self, effects: Vec<Effect>, now: Timestamp) {
        for effect in effects {
            match effect {
                Effect::Sent { number, stream, delay, is_of_dialog } => {
                    stream.iter().for_each(|stream| self.streams.entry(stream.clone()).or_default().push_back(number));
                    self.outstanding.insert(number, (stream, now + delay));
                    self.of_dialogs.extend(is_of_dialog.then_some(number));
                }
                Effect::Received(number) => self.remove(number),
                Effect::Erased(conversation) => _ = self.erased.insert(conversation),
                Effect::Put(key, value) => _ = self.table.insert(key, value),
                Effect::Remembered(id, until) => _ = self.dedupe_ids.insert(id, until),
            }
        }
    }

    /// A value as a transaction with these effects sees it.
    pub fn value(&self, effects: &[Effect], key: u8) -> Option<u64> {
        let own =
            |effect: &Effect| if let Effect::Put(at, value) = *effect { (at == key).then_some(value) } else { None };
        effects.iter().rev().find_map(own).or(self.table.get(&key).copied())
    }

    pub fn remembers(&self, effects: &[Effect], id: (&'static str, u8), now: Timestamp) -> bool {
        self.dedupe_ids.get(&id).is_some_and(|&until| until > now)
            || effects.iter().any(|effect| matches!(*effect, Effect::Remembered(it, until) if it == id && until > now))
    }
}
