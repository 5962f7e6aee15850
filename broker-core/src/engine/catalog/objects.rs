//! Objects as they are stored. They name each other by id.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Catalog, Entry, Id};
use crate::engine::xml::{self, Schemas};
use crate::model::{Encoding, Name, Poison, Result, SentBy, Timestamp, Validation, ensure, error};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Database {
    pub broker_id: Uuid,
    pub enabled: bool,
    pub honor_priority: bool,
    pub dead_letter_retention: Duration,
    /// Keys the hash that gives a post's key its group, so that nobody can make two keys collide.
    pub secret: (u64, u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::engine) struct SchemaCollection(pub Schemas);

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::engine) struct MessageType {
    pub validation: Validation,
    pub schemas: Option<Schemas>,
    pub collection: Option<Id>,
}

impl Entry<MessageType> {
    pub fn takes_anything(&self) -> bool {
        self.validation == Validation::None
    }

    pub fn validate(&self, catalog: &Catalog, body: &[u8], encoding: Option<Encoding>) -> Result<()> {
        if self.takes_anything() || body.is_empty() {
            return Ok(());
        }
        let name = &self.name;
        ensure!(self.validation != Validation::Empty, Validation 8430, "message type {name:?} takes no body");
        let collection = self.collection.and_then(|id| catalog.get::<SchemaCollection>(id));
        xml::validate(body, encoding, self.schemas.as_ref().or(collection.map(|collection| &collection.0)))
            .map_err(|reason| error!(Validation 9615, "the body is not valid for message type {name:?}: {reason}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Contract {
    /// In order of id.
    pub types: Vec<(Id, SentBy)>,
}

impl Entry<Contract> {
    fn sender_of(&self, message_type: Id) -> Option<SentBy> {
        self.types.binary_search_by_key(&message_type, |usage| usage.0).ok().map(|index| self.types[index].1)
    }

    pub fn lets_initiator_send(&self, message_type: Id) -> bool {
        self.sender_of(message_type).is_some_and(|sender| sender != SentBy::Target)
    }

    pub fn check(&self, message_type: &Entry<MessageType>, by_initiator: bool) -> Result<()> {
        let (contract, name) = (&self.name, &message_type.name);
        match (self.sender_of(message_type.id), by_initiator) {
            (None, _) => Err(error!(Contract 8431, "contract {contract:?} does not have the message type {name:?}")),
            (Some(SentBy::Target), true) => {
                Err(error!(Contract 8432, "contract {contract:?} does not let the initiator send {name:?}"))
            }
            (Some(SentBy::Initiator), false) => {
                Err(error!(Contract 8434, "contract {contract:?} does not let the target send {name:?}"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::engine) struct Queue {
    pub enabled: bool,
    pub retention: bool,
    pub poison: Poison,
    pub max_attempts: u32,
    pub max_messages: u64,
    pub max_bytes: u64,
    pub procedure: Option<Name>,
    pub is_activated: bool,
    pub max_readers: u32,
    pub services: Vec<Id>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            enabled: true,
            retention: false,
            poison: Poison::Quarantine,
            max_attempts: 5,
            max_messages: 0,
            max_bytes: 0,
            procedure: None,
            is_activated: false,
            max_readers: 0,
            services: Vec::new(),
        }
    }
}

impl Queue {
    pub fn is_limited(&self) -> bool {
        self.max_messages > 0 || self.max_bytes > 0
    }
}

impl Entry<Queue> {
    /// Refuses to let the queue hold this much.
    pub fn check_room(&self, messages: u64, bytes: u64) -> Result<()> {
        for (wanted, limit, unit) in [(messages, self.max_messages, "messages"), (bytes, self.max_bytes, "bytes")] {
            ensure!(limit == 0 || wanted <= limit, Limit, "queue {:?} is full: its limit is {limit} {unit}", self.name);
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Service {
    pub queue: Id,
    /// In order.
    pub contracts: Vec<Id>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Priority {
    pub level: u8,
    pub contract: Option<Id>,
    pub local_service: Option<Id>,
    pub remote_service: Option<Name>,
}

impl Priority {
    pub const HIGHEST_LEVEL: u8 = 10;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::engine) struct Route {
    pub address: Name,
    pub mirror_address: Option<Name>,
    pub service: Option<Name>,
    pub broker_id: Option<Name>,
    pub lifetime: Option<Duration>,
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::engine) struct Topic {
    /// Services here, or wherever a route leads.
    pub subscribers: Vec<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct EventNotification {
    pub service: Name,
    pub broker_id: Name,
    /// In upper case and in order.
    pub events: Vec<Name>,
    pub queue: Option<Id>,
    pub all_databases: bool,
    /// The broker's handle of the one dialog that carries every event.
    pub dialog: Uuid,
}

impl EventNotification {
    pub fn activates(&self, queue: Id) -> bool {
        self.queue == Some(queue) && self.events.iter().any(|event| event == crate::engine::change::QUEUE_ACTIVATION)
    }
}
