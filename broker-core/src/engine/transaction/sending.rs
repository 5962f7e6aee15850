//! The steps that send, post and publish. They check all that can be known at the call.

use std::collections::HashSet;

use bytes::Bytes;
use uuid::Uuid;

use super::steps::{Stepped, Stepper};
use super::{Intent, Load, Recipient, Transaction};
use crate::engine::catalog::{
    Contract, Destination, Entry, Id, MessageType, PostTarget, Queue, Service, Shared, Topic,
};
use crate::engine::keys;
use crate::engine::lane::{Endpoint, Lane, Tally};
use crate::engine::locks::Resource;
use crate::model::followers::{FOLLOWER_BYTES, Followers, Packed, can_lead};
use crate::model::limits::{
    DEDUPE_WINDOW, MAX_BODY_BYTES, MAX_HEADER_BYTES, MAX_KEY_BYTES, MAX_TRANSACTION_BYTES, check_bytes, check_duration,
};
use crate::model::{Body, DialogState, Name, Outgoing, Post, Result, Timestamp, ensure, error, ids, system};
use crate::store::{Key, Lsn};

static DEFAULT: Name = Name::new_static(system::DEFAULT);

/// A dialog and a type that were found fit to send on. It holds until another commit or another kind of step.
pub(super) struct Clearance {
    lsn: Lsn,
    database: Id,
    dialog: Uuid,
    message_type: Shared<MessageType>,
    limited_queue: Option<Shared<Queue>>,
}

impl Load {
    pub fn check(self, queue: &Entry<Queue>, tally: Tally) -> Result<()> {
        queue.check_room(
            tally.messages().saturating_add_signed(self.messages),
            tally.bytes.saturating_add_signed(self.bytes),
        )
    }
}

impl Transaction {
    fn add_message(&mut self, to: Recipient, key: Option<Bytes>, message: Outgoing, bytes: usize) -> Result<()> {
        self.may_follow = can_lead(&message);
        self.intend(Intent::Message { to, key, message, followers: Followers::default() }, bytes)
    }

    fn allow_followers(&mut self, message_type: &Entry<MessageType>, is_limited: bool) {
        let has_room = self.bytes + FOLLOWER_BYTES <= MAX_TRANSACTION_BYTES;
        self.may_follow &= has_room && !is_limited && message_type.takes_anything();
    }

    /// Adds messages like its latest. Returns `false` if the client had no leave to.
    pub fn follow(&mut self, messages: Followers) -> bool {
        self.followers += messages.len();
        self.add_followers(messages).is_ok()
    }

    /// Gives them back if each has to be checked.
    fn add_followers(&mut self, messages: Followers) -> Result<(), Followers> {
        let leader = self.intents.last_mut().filter(|_| std::mem::take(&mut self.may_follow));
        let Some(Intent::Message { followers, .. }) = leader else { return Err(messages) };
        self.bytes += messages.cost();
        *followers = messages;
        Ok(())
    }
}

impl Stepper<'_> {
    pub fn send(&mut self, dialog: Uuid, message: &mut Outgoing) -> Stepped<()> {
        let name = message.message_type.as_ref().unwrap_or(&DEFAULT);
        let wanted = (self.engine.store.lsn(), self.database, dialog, name);
        let clearance = match self.tx.clearance.take() {
            Some(held) if (held.lsn, held.database, held.dialog, &held.message_type.name) == wanted => held,
            _ => self.clear(dialog, name)?,
        };
        let bytes = self.check(&clearance.message_type, message, true)?;
        if message.is_validated_on_delivery && !clearance.message_type.takes_anything() {
            self.tx.catalog_version = Some(u64::MAX);
        }
        self.make_room(clearance.limited_queue.as_ref(), message.body.bytes.len())?;
        self.tx.add_message(Recipient::Dialog(dialog), None, std::mem::take(message), bytes)?;
        self.tx.allow_followers(&clearance.message_type, clearance.limited_queue.is_some());
        self.tx.clearance = Some(clearance);
        Ok(())
    }

    pub fn send_all(&mut self, dialogs: &[Uuid], messages: &mut Packed) -> Stepped<()> {
        let Some((&last, others)) = dialogs.split_last() else {
            return Err(error!(InvalidArgument 8418, "there is no dialog to send on").into());
        };
        let mut seen = HashSet::new();
        // All the locks come first, because a step that waits is run again and needs its messages.
        for &dialog in dialogs {
            ensure!(seen.insert(dialog), InvalidArgument, "dialog {dialog} is listed twice");
            self.locked_dialog(dialog)?;
        }
        others.iter().try_for_each(|&dialog| self.send_packed(dialog, &mut messages.clone()))?;
        self.send_packed(last, messages)
    }

    fn send_packed(&mut self, dialog: Uuid, Packed(messages): &mut Packed) -> Stepped<()> {
        for (leader, followers) in messages {
            if followers.is_empty() {
                self.send(dialog, leader)?;
                continue;
            }
            let first = leader.clone();
            self.send(dialog, leader)?;
            let Err(unchecked) = self.tx.add_followers(std::mem::take(followers)) else { continue };
            for (bytes, _) in unchecked {
                self.send(dialog, &mut Outgoing { body: Body { bytes, ..first.body }, ..first.clone() })?;
            }
        }
        Ok(())
    }

    fn clear(&mut self, dialog: Uuid, message_type: &Name) -> Stepped<Clearance> {
        let lane = self.locked_dialog(dialog)?;
        let endpoint = lane.endpoint.as_ref().ok_or_else(|| keys::damaged("an endpoint"))?;
        let state = endpoint.state;
        let why = if state == DialogState::DisconnectedInbound { ": the other side has ended it" } else { "" };
        ensure!(endpoint.can_send(), DialogState 8429, "cannot send on dialog {dialog} in state {state} ({}){why}", state.code());
        let peer_has_ended = self.tx.lanes.get(&ids::peer_of(dialog)).is_some_and(|peer| peer.has_ended);
        ensure!(!peer_has_ended, DialogState 8429, "cannot send on dialog {dialog}: this transaction ended its other side");

        let message_type = self.catalog.named::<MessageType>(self.database, message_type)?.clone();
        let contract = self.catalog.get::<Contract>(endpoint.contract);
        let contract = contract.ok_or_else(|| error!(NotFound 8425, "the contract of dialog {dialog} was dropped"))?;
        contract.check(&message_type, lane.is_initiator())?;
        if let Some(queue) = self.catalog.queue_of(lane.service).filter(|queue| queue.retention && !queue.enabled) {
            Err(error!(QueueDisabled 9618, "queue {:?} is disabled, so it cannot retain what is sent", queue.name))?;
        }
        if endpoint.state == DialogState::StartedOutbound {
            self.tx.edit_lane(dialog).has_sent = true;
        }
        let limited_queue = if self.catalog.has_limits { self.limited_target(&lane, endpoint) } else { None };
        Ok(Clearance { lsn: self.engine.store.lsn(), database: self.database, dialog, message_type, limited_queue })
    }

    /// The queue of this store that a dialog delivers to, if it has a limit.
    fn limited_target(&self, lane: &Lane, endpoint: &Endpoint) -> Option<Shared<Queue>> {
        let service = match endpoint.far_database {
            Some(database) => self.catalog.find::<Service>(database, &endpoint.far_service).cloned(),
            None => {
                match self.catalog.route(
                    lane.database,
                    &endpoint.far_service,
                    endpoint.far_broker.as_deref(),
                    self.now(),
                ) {
                    Destination::Local(service) => Some(service),
                    _ => None,
                }
            }
        };
        self.catalog.get::<Queue>(service?.queue).filter(|queue| queue.is_limited()).cloned()
    }

    /// Returns the size of the message.
    fn check(&self, message_type: &Entry<MessageType>, message: &Outgoing, may_defer: bool) -> Result<usize> {
        let body = &message.body;
        check_bytes("a body", body.bytes.len(), MAX_BODY_BYTES).map_err(|error| error.numbered(8459))?;
        let header_bytes = message.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        check_bytes("a set of headers", header_bytes, MAX_HEADER_BYTES)?;
        check_duration("a delay", message.delay.unwrap_or_default())?;
        if !(may_defer && message.is_validated_on_delivery) {
            message_type.validate(self.catalog, &body.bytes, body.encoding)?;
        }
        Ok(body.bytes.len() + header_bytes)
    }

    pub fn make_room(&mut self, queue: Option<&Shared<Queue>>, bytes: usize) -> Result<()> {
        let Some(queue) = queue.filter(|queue| queue.is_limited()) else { return Ok(()) };
        self.tx.add_load(queue.id, 1, bytes as i64).check(queue, self.engine.tally(queue))
    }

    pub fn publish(&mut self, topic: &Name, post: &Post) -> Stepped<usize> {
        let mut reached = 0;
        for subscriber in &self.catalog.named::<Topic>(self.database, topic)?.subscribers {
            reached += usize::from(self.post(subscriber, &mut post.clone())?);
        }
        self.tx.may_follow = false;
        Ok(reached)
    }

    /// Returns whether the post is new.
    pub fn post(&mut self, name: &Name, post: &mut Post) -> Stepped<bool> {
        let service = match self.catalog.post_target(self.database, name, self.clock)? {
            PostTarget::Local(service) => Some(service),
            PostTarget::Far => None,
        };
        let database = service.as_ref().map_or(self.database, |service| service.database);
        let message_type =
            self.catalog.named::<MessageType>(database, post.message.message_type.as_ref().unwrap_or(&DEFAULT))?;
        service.iter().try_for_each(|service| self.catalog.check_post(service, message_type))?;
        let key_bytes = post.key.as_ref().map_or(0, |key| key.bytes.len());
        check_bytes("a key", key_bytes, MAX_KEY_BYTES)?;
        let bytes = key_bytes + self.check(message_type, &post.message, false)?;
        if let Some(Body { bytes: id, .. }) = &post.dedupe_id {
            check_bytes("a dedupe id", id.len(), MAX_KEY_BYTES)?;
            let far = || keys::dedupe(0, &keys::encode(&(database, name, id)));
            if !self.remember(service.as_ref().map_or_else(far, |service| keys::dedupe(service.id, id)))? {
                return Ok(false);
            }
        }
        let Some(service) = service else {
            self.tx.intend(
                Intent::PostFar { database, service: name.clone(), post: Box::new(std::mem::take(post)) },
                bytes,
            )?;
            return Ok(true);
        };
        let queue = self.catalog.has_limits.then(|| self.catalog.get::<Queue>(service.queue)).flatten();
        self.make_room(queue, post.message.body.bytes.len())?;
        let Post { message, key, .. } = std::mem::take(post);
        self.tx.add_message(Recipient::Service(service.id), key.map(|key| key.bytes), message, bytes)?;
        self.tx.allow_followers(message_type, queue.is_some_and(|queue| queue.is_limited()));
        Ok(true)
    }

    /// Returns whether the id is new to the service. A second transaction with the same id waits for this one.
    fn remember(&mut self, key: Key) -> Stepped<bool> {
        self.lock(Resource::Row(key.clone().into()))?;
        let expires = self.read_row(&key)?.map(|row| keys::decode::<Timestamp>(&row)).transpose()?;
        if expires.is_some_and(|expires| expires > self.now()) {
            return Ok(false);
        }
        let due = self.now() + DEDUPE_WINDOW;
        self.tx.intend(Intent::Expire { key: key.clone(), due }, key.len())?;
        self.write_row(key, Some(keys::encode(&due)))?;
        Ok(true)
    }
}
