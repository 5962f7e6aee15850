//! The steps on single rows: application tables, and failed messages.

use bytes::Bytes;
use uuid::Uuid;

use super::Intent;
use super::steps::{Stepped, Stepper};
use crate::engine::catalog::{Id, MessageType, PostTarget};
use crate::engine::change::DeadLetter;
use crate::engine::keys;
use crate::engine::locks::Resource;
use crate::model::limits::{MAX_BODY_BYTES, MAX_KEY_BYTES, MAX_NAME_CHARS, check_bytes, check_name};
use crate::model::{Name, Result, ensure, error};
use crate::store::Key;

pub(in crate::engine) fn table_key(database: Id, table: &str, key: &[u8]) -> Result<Key> {
    check_name("table", table, MAX_NAME_CHARS)?;
    check_bytes("a key", key.len(), MAX_KEY_BYTES)?;
    Ok(keys::table(database, table).and(key))
}

impl Stepper<'_> {
    pub fn read_row(&mut self, key: &Key) -> Result<Option<Bytes>> {
        if let Some(own) = self.tx.rows.get(key) {
            return Ok(own.clone());
        }
        let (value, lsn) = self.engine.store.rows().get_with_lsn(key)?.unzip();
        self.shows = self.shows.max(lsn.unwrap_or_default());
        Ok(value)
    }

    pub fn write_row(&mut self, key: Key, value: Option<Bytes>) -> Result<()> {
        let bytes = key.len() + value.as_ref().map_or(0, Bytes::len);
        self.tx.intend(Intent::Write { key: key.clone(), value: value.clone() }, bytes)?;
        self.tx.set_row(key, value);
        Ok(())
    }

    fn locked_key(&mut self, table: &str, key: &[u8]) -> Stepped<Key> {
        let key = table_key(self.database, table, key)?;
        self.lock(Resource::Row(key.clone().into()))?;
        Ok(key)
    }

    pub fn get(&mut self, table: &str, key: &[u8]) -> Stepped<Option<Bytes>> {
        let key = self.locked_key(table, key)?;
        Ok(self.read_row(&key)?)
    }

    pub fn put(&mut self, table: &str, key: &[u8], value: &mut Option<Bytes>) -> Stepped<()> {
        check_bytes("a value", value.as_ref().map_or(0, Bytes::len), MAX_BODY_BYTES)?;
        let key = self.locked_key(table, key)?;
        Ok(self.write_row(key, value.take())?)
    }

    /// The counter is committed at once, and so reaches the disk no later than anything that uses its numbers.
    pub fn take_numbers(&mut self, table: &str, key: &[u8], count: u64) -> Result<u64> {
        let key = table_key(self.database, table, key)?;
        let stored = self.engine.store.rows().get(&key)?;
        let first = stored.map_or(Some(0), |stored| str::from_utf8(&stored).ok()?.parse::<u64>().ok());
        let next = first.and_then(|first| first.checked_add(count));
        let next = next.ok_or_else(|| {
            error!(InvalidArgument, "the key {} holds no counter with room for {count}", keys::describe(&key))
        })?;
        self.engine.change(self.now(), true, |change| {
            change.write(key, Some(next.to_string().into()));
            Ok(next - count)
        })
    }

    pub fn resolve(&mut self, messages: &[Uuid], retry: bool) -> Stepped<()> {
        let mut seen = std::collections::HashSet::new();
        for &message in messages.iter().filter(|&&message| seen.insert(message)) {
            let (dead, quarantined) =
                (keys::dead_letter(self.database, message), keys::quarantine(self.database, message));
            self.lock(Resource::Row(dead.clone().into()))?;
            let letter = self.read_row(&dead)?;
            let exists = letter.is_some() || self.read_row(&quarantined)?.is_some();
            ensure!(exists, NotFound, "message {message} is neither quarantined nor a dead letter");
            letter.filter(|_| retry).map_or(Ok(()), |letter| self.check_retry(&letter))?;
            self.tx.intend(Intent::Resolve { database: self.database, message, retry }, 0)?;
            self.tx.set_row(dead, None);
            self.tx.set_row(quarantined, None);
        }
        Ok(())
    }

    /// Whether the service that a dead letter was meant for would take it now.
    fn check_retry(&mut self, row: &Bytes) -> Result<()> {
        let (letter, record) = DeadLetter::decode(row)?;
        let PostTarget::Local(service) =
            self.catalog.post_target(self.database, &letter.envelope.service, self.clock)?
        else {
            return Ok(());
        };
        let name = Name::from(record.header.content.message_type());
        let message_type = self.catalog.named::<MessageType>(service.database, &name)?;
        if !message_type.takes_anything() {
            message_type.validate(self.catalog, &record.body(self.engine.store.rows())?, record.header.encoding)?;
        }
        self.make_room(self.catalog.get(service.queue), record.length)
    }
}
