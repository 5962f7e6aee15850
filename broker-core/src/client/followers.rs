//! Plain messages that follow a like one, which the engine has said it need not see one at a time.

use uuid::Uuid;

use crate::model::request::{FOLLOWER_BYTES, Follower};
use crate::model::{Name, Outgoing, Post};

/// Where a message goes.
#[derive(Clone, PartialEq)]
pub(super) enum Address {
    Dialog(Uuid),
    Service(Name),
}

pub(super) struct Followers {
    database: Name,
    address: Address,
    message_type: Option<Name>,
    pub messages: Vec<Follower>,
    room: usize,
}

impl Followers {
    pub fn of(database: &Name, address: &Address, leader: &Outgoing) -> Self {
        let (database, address, message_type) = (database.clone(), address.clone(), leader.message_type.clone());
        Self { database, address, message_type, messages: Vec::new(), room: FOLLOWER_BYTES }
    }

    /// Takes the body and the key, if the message can follow.
    #[inline]
    pub fn admit(&mut self, database: &Name, address: &Address, Post { message, key, dedupe_id }: &mut Post) -> bool {
        let is_alike =
            (&self.address, &self.database, &self.message_type) == (address, database, &message.message_type);
        let is_plain = message.delay.is_none() && message.headers.is_empty() && dedupe_id.is_none();
        let room = Follower::cost(&message.body, key.as_ref().map(|key| &*key.bytes))
            .and_then(|cost| self.room.checked_sub(cost));
        let Some(room) = room.filter(|_| is_alike && is_plain) else { return false };
        self.room = room;
        self.messages.push(Follower { body: std::mem::take(&mut message.body), key: key.take().map(|key| key.bytes) });
        true
    }
}
