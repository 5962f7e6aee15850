//! Turning a transaction's intentions into a change.

use std::collections::BTreeMap;
use std::vec::Drain;

use super::{Intent, Load};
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
                Intent::Send { dialog, message } => {
                    let is_alike = |next: &Intent| matches!(next, Intent::Send { dialog: to, .. } if *to == dialog);
                    let mut records = Vec::new();
                    self.gather(&mut records, message, &mut intents, is_alike);
                    self.send(dialog, records, checked_against == Some(self.catalog.version))?;
                }
                Intent::Post { service, mut key, mut message } => {
                    let (mailbox, mut records) = (self.mailbox(service)?, Vec::new());
                    let is_here = |next: &Intent| matches!(next, Intent::Post { service: to, .. } if *to == service);
                    loop {
                        self.gather(&mut records, message, &mut intents, |next| {
                            is_here(next) && matches!(next, Intent::Post { key: with, .. } if *with == key)
                        });
                        self.post_to(&mailbox, key.as_deref(), &mut records)?;
                        records.clear();
                        let next = intents.as_slice().first().is_some_and(is_here).then(|| intents.next());
                        let Some(Some(Intent::Post { key: next_key, message: next, .. })) = next else { break };
                        (key, message) = (next_key, next);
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

    /// Adds the record of `first`, and those of the sends or posts that come next and are like it.
    #[inline]
    fn gather(
        &mut self,
        records: &mut Vec<Record>,
        first: Outgoing,
        rest: &mut Drain<Intent>,
        is_alike: impl Fn(&Intent) -> bool,
    ) {
        let count = rest.as_slice().iter().take_while(|next| is_alike(next)).count();
        records.reserve_exact(1 + count);
        records.push(self.record(first));
        for intent in rest.take(count) {
            if let Intent::Send { message, .. } | Intent::Post { message, .. } = intent {
                records.push(self.record(message));
            }
        }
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
