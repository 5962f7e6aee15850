//! Turning a transaction's intentions into a change.

use std::collections::BTreeMap;
use std::vec::Drain;

use bytes::Bytes;
use smallvec::SmallVec;

use super::{Intent, Load, Recipient};
use crate::engine::catalog::{Database, Editor, Id, Queue};
use crate::engine::change::{Change, aborted};
use crate::engine::keys;
use crate::engine::record::Record;
use crate::model::{Content, Error, Name, Outgoing, Post, Result, system};

impl Change<'_> {
    /// `checked_against` is the version of the catalog that the messages were checked against.
    pub fn apply(
        &mut self,
        mut intents: Drain<Intent>,
        loads: &BTreeMap<Id, Load>,
        checked_against: Option<u64>,
    ) -> Result<()> {
        for (&queue, load) in loads.iter().filter(|(_, load)| load.messages > 0 || load.bytes > 0) {
            if let Some(queue) = self.catalog.get::<Queue>(queue) {
                load.check(queue, self.queue_tally(queue))
                    .map_err(|full| Error::new(full.kind(), format!("{full}, so the transaction was rolled back")))?;
            }
        }
        // Messages that follow one another to one place travel together, and share rows.
        while let Some(intent) = intents.next() {
            match intent {
                Intent::Message { to: to @ Recipient::Dialog(dialog), .. } => {
                    let records = self.records(to, intent, &mut intents, |record, _, records| records.push(record));
                    self.send(dialog, records, checked_against == Some(self.catalog.version))?;
                }
                Intent::Message { to: to @ Recipient::Service(service), ref followers, .. } => {
                    let (mailbox, mut keys) =
                        (self.mailbox(service)?, SmallVec::<_, 1>::with_capacity(1 + followers.len()));
                    let mut records = self.records(to, intent, &mut intents, |record, key, records| {
                        keys.push(key);
                        record.unpack_into(records, |key| keys.push(key));
                    });
                    records.iter_mut().for_each(|record| record.header.sequence = 0);
                    let mut start = 0;
                    for keys in keys.chunk_by(PartialEq::eq) {
                        self.post_to(&mailbox, keys[0].as_deref(), &mut records[start..][..keys.len()])?;
                        start += keys.len();
                    }
                }
                Intent::Define { ddl, statement, database, at, seed } => {
                    self.edit(Editor::new(&self.catalog, database, at, seed), statement.as_deref(), |editor| {
                        editor.apply(&ddl).map_err(|error| aborted(&format!("the catalog changed ({error})")))
                    })?;
                }
                Intent::Begin(lane) => self.begin(lane)?,
                Intent::Take { lane, part, span } => self.take(lane, part, span)?,
                Intent::Move { dialog, group } => {
                    let mut lane = self.open_dialog(dialog)?;
                    self.join(&mut lane, group)?;
                    self.save(lane);
                }
                Intent::Timer { dialog, due } => self.set_timer(dialog, due)?,
                Intent::End { dialog, ending } => self.end(dialog, ending)?,
                Intent::Write { key, value } => {
                    self.check_database_of(&key)?;
                    self.write(key, value);
                }
                Intent::Expire { key, due } => self.expire_at(due, &key),
                Intent::Resolve { database, message, retry } => self.resolve(database, message, retry)?,
                Intent::PostFar { database, service, post } => {
                    let is_alike = |next: &&Intent| matches!(next, Intent::PostFar { database: from, service: to, .. } if (*from, to) == (database, &service));
                    let mut records = vec![self.far_record(*post)];
                    for _ in 0..intents.as_slice().iter().take_while(is_alike).count() {
                        if let Some(Intent::PostFar { post, .. }) = intents.next() {
                            records.push(self.far_record(*post));
                        }
                    }
                    self.post_far(database, &service, records)?;
                }
            }
        }
        Ok(())
    }

    fn check_database_of(&self, key: &[u8]) -> Result<()> {
        match keys::database_of_table(key) {
            Some(id) if self.catalog.get::<Database>(id).is_none() => Err(aborted("its database was dropped")),
            _ => Ok(()),
        }
    }

    /// The records of `first`, and of the messages that come next and go the same way. `add` gets each with its key.
    fn records(
        &mut self,
        recipient: Recipient,
        first: Intent,
        rest: &mut Drain<Intent>,
        mut add: impl FnMut(Record, Option<Bytes>, &mut Vec<Record>),
    ) -> Vec<Record> {
        let is_alike = |next: &&Intent| matches!(next, Intent::Message { to, .. } if *to == recipient);
        let alike = rest.as_slice().iter().take_while(is_alike).count();
        let mut records = Vec::with_capacity(1 + alike);
        for intent in std::iter::once(first).chain(rest.take(alike)) {
            let Intent::Message { key, message, followers, .. } = intent else { continue };
            let record = self.record(message);
            add(self.lead(record, followers), key, &mut records);
        }
        records
    }

    fn far_record(&mut self, Post { message, key, dedupe_id }: Post) -> Record {
        let mut record = self.record(message);
        record.header.content.pack(key.map(|key| key.bytes), dedupe_id.map(|id| id.bytes));
        record
    }

    #[inline(always)]
    fn record(&mut self, message: Outgoing) -> Record {
        let name = message.message_type.unwrap_or(const { Name::new_static(system::DEFAULT) });
        let mut record = self.new_record(Content::Application(name), message.body);
        record.header.due = message.delay.map(|delay| self.now + delay);
        record.header.headers = message.headers;
        record
    }
}
