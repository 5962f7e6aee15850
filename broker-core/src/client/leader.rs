//! The latest message of a transaction, while like ones may follow it without asking the engine.

use uuid::Uuid;

use crate::model::followers::Packer;
use crate::model::{Name, Plain, Post};

/// Where a message goes.
#[derive(Clone, PartialEq)]
pub(super) enum Address {
    Dialog(Uuid),
    Service(Name),
}

pub(super) struct Leader {
    database: Name,
    address: Address,
    pub packer: Packer,
}

impl Leader {
    pub fn new(database: &Name, address: &Address, post: &Post) -> Self {
        let packer = Packer::after(&post.message, post.key.is_some());
        Self { database: database.clone(), address: address.clone(), packer }
    }

    /// Copies the message, if it can follow.
    #[inline]
    pub fn admit(&mut self, database: &Name, address: &Address, message: &Plain, key: Option<&[u8]>) -> bool {
        (&self.address, &self.database) == (address, database) && self.packer.push(message, key)
    }
}
