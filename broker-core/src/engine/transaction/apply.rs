//! Turning a transaction's intentions into a change.

use std::collections::BTreeMap;

use super::{Intent, Load};
use crate::engine::catalog::{Database, Editor, Id, Queue};
use crate::engine::change::{Change, aborted};
use crate::engine::fifo::Record;
use crate::engine::keys;
use crate::model::{Content, Error, Name, Outgoing, Post, Result, system};

impl Change<'_> {
    /// `checked_against` is the version of the catalog that the messages were checked against.
    pub fn apply(
        &mut self,
        intents: Vec<Intent>,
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
        let mut intents = intents.into_iter().peekable();
        while let Some(intent) = intents.next() {
            match intent {
                Intent::Send { dialog, message } => {
                    let mut records = vec![self.record(message)];
                    while let Some(Intent::Send { message, .. }) =
                        intents.next_if(|next| matches!(next, Intent::Send { dialog: next, .. } if *next == dialog))
                    {
                        records.push(self.record(message));
                    }
                    self.send(dialog, records, checked_against == Some(self.catalog.version))?;
                }
                Intent::Post { service, key, message } => {
                    let mut records = vec![self.record(message)];
                    while let Some(Intent::Post { message, .. }) = intents.next_if(|next| {
                        matches!(next, Intent::Post { service: to, key: with, .. } if (*to, with) == (service, &key))
                    }) {
                        records.push(self.record(message));
                    }
                    self.post(service, key.as_ref(), records)?;
                }
                Intent::Define { ddl, statement, database, at, seed } => {
                    self.edit(Editor::new(&self.catalog, database, at, seed), statement.as_deref(), |editor| {
                        editor.apply(&ddl).map_err(|error| aborted(&format!("the catalog changed ({error})")))
                    })?;
                }
                Intent::Begin(lane) => self.begin(std::sync::Arc::unwrap_or_clone(lane))?,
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
                    let mut records = vec![self.far_record(*post)];
                    while let Some(Intent::PostFar { post, .. }) = intents.next_if(|next| {
                        matches!(next, Intent::PostFar { database: from, service: to, .. } if (*from, to) == (database, &service))
                    }) {
                        records.push(self.far_record(*post));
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

    fn far_record(&mut self, Post { message, key, dedupe_id }: Post) -> Record {
        let mut record = self.record(message);
        record.header.content.pack(key.map(|key| key.bytes), dedupe_id.map(|id| id.bytes));
        record
    }

    fn record(&mut self, message: Outgoing) -> Record {
        let name = message.message_type.unwrap_or(const { Name::new_static(system::DEFAULT) });
        let mut record = self.new_record(Content::Application(name), message.body);
        record.header.due = message.delay.map(|delay| self.now + delay);
        record.header.headers = message.headers;
        record
    }
}
