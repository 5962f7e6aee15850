//! Building a sound store from the rows that are left of a damaged one. Every index and count is derived afresh.

use std::sync::Arc;

use foldhash::HashMap;

use super::catalog::{Catalog, Id, Service};
use super::change::{Change, Chore, DeadLetter, Workspace};
use super::fifo::{Counters, Fifo};
use super::keys::{self, Space};
use super::lane::{Lane, Tally};
use super::record::Record;
use crate::model::ids::IdSource;
use crate::model::{Result, Timestamp};
use crate::store::{Checkpointer, Key, Layers, Store};

struct Rebuilder<'a> {
    remains: &'a Layers,
    store: &'a mut Store,
    checkpointer: &'a mut Checkpointer,
    losses: &'a mut Vec<String>,
    catalog: Arc<Catalog>,
    counters: Counters,
    tallies: HashMap<Id, Tally>,
    space: Workspace,
    ids: IdSource,
    now: Timestamp,
}

/// What a gap that follows this key held, unless it is rebuilt or reported with its dialog.
pub(crate) fn describe_gap(after: &Key) -> Option<String> {
    let is_in = |space: Space| after.starts_with(&space.key());
    // The gap may begin the next space, so each answer allows for that.
    Some(match () {
        () if after.is_empty() || is_in(Space::Counters) || is_in(Space::Catalog) => {
            "perhaps the definitions of some objects".into()
        }
        () if is_in(Space::Tally) || is_in(Space::Lane) => "perhaps some dialogs or keys, with their messages".into(),
        () if is_in(Space::Table) => format!("perhaps some table rows, after {}", keys::describe(after)),
        () if is_in(Space::Run) || is_in(Space::Blob) => return None,
        () => "perhaps some dead letters, table rows, dedupe ids or records of other stores".into(),
    })
}

/// Fills an empty store, which only `checkpointer` writes to the disk.
pub(crate) fn rebuild(
    remains: &Layers,
    store: &mut Store,
    checkpointer: &mut Checkpointer,
    now: Timestamp,
    losses: &mut Vec<String>,
) -> Result<()> {
    let mut counters = Counters::default();
    // Lost commits may have used numbers beyond the ones on record.
    counters.order =
        keys::load::<Counters>(remains, &Space::Counters.key())?.map_or(1 << 48, |old| old.order + (1 << 32));
    let (catalog, tallies, ids) =
        (Arc::new(Catalog::load(remains)?), HashMap::default(), IdSource::new(fastrand::u64(..)));
    store.put(Space::Counters.key(), keys::encode(&counters));
    let mut rebuilder = Rebuilder {
        remains,
        store,
        checkpointer,
        losses,
        catalog,
        counters,
        tallies,
        space: Workspace::default(),
        ids,
        now,
    };
    remains.scan_all(|key, row| rebuilder.row(key, row).and_then(|()| rebuilder.commit()).map(|()| true))?;
    rebuilder.store.put(Space::Counters.key(), keys::encode(&rebuilder.counters));
    rebuilder.commit()
}

impl Rebuilder<'_> {
    fn commit(&mut self) -> Result<()> {
        self.store.commit(false)?;
        drop(self.store.take_unwritten(false));
        if let Some(checkpoint) = self.store.take_checkpoint() {
            self.store.install(self.checkpointer.run(&checkpoint)?);
        }
        Ok(())
    }

    fn change(&mut self, work: impl FnOnce(&mut Change<'_>) -> Result<()>) -> Result<()> {
        let mut change = Change::new(
            self.store,
            self.catalog.clone(),
            self.counters,
            &mut self.ids,
            &self.tallies,
            &mut self.space,
            self.now,
        );
        work(&mut change)?;
        change.finish(self.counters);
        let (counters, tallies) = (change.counters, change.effects.tallies);
        self.counters = counters;
        self.tallies.extend(tallies);
        self.commit()
    }

    fn row(&mut self, key: &[u8], row: bytes::Bytes) -> Result<()> {
        let is_in = |space: Space| key.starts_with(&space.key());
        if is_in(Space::Lane) {
            return self.lane(Lane::decode(keys::trailing_id(key)?, &row)?);
        }
        if is_in(Space::DeadLetter) {
            let (label, record) = DeadLetter::decode(&row)?;
            return match record.copy(self.remains) {
                Ok(record) => self.bury(&label, vec![record]),
                Err(_) => {
                    self.losses.push(format!("dead letter {}", record.header.id));
                    Ok(())
                }
            };
        }
        if is_in(Space::Chore) {
            return match keys::decode(&row)? {
                Chore::Destroy(_) => Ok(()),
                Chore::Bury(fifo, label) => {
                    self.read(&fifo, "the dead letters", |this, records| this.bury(&label, records)).map(drop)
                }
                chore => self.change(|change| change.start(chore)),
            };
        }
        let expires = || keys::split_deadline(key).is_ok_and(|(_, due)| due.starts_with(&Space::Dedupe.key()));
        let is_original = [Space::Catalog, Space::Table, Space::Dedupe].into_iter().any(is_in)
            || [keys::dealings(), keys::memories()].iter().any(|prefix| key.starts_with(prefix))
            || (is_in(Space::Deadline) && expires());
        if is_original {
            self.store.put(Key::new(key), row);
        }
        Ok(())
    }

    fn bury(&mut self, label: &DeadLetter, records: Vec<Record>) -> Result<()> {
        self.change(|change| {
            change.write_dead_letters(label, records);
            Ok(())
        })
    }

    /// Hands over the intact messages a run at a time, and returns whether that was all of them.
    fn read(
        &mut self,
        fifo: &Fifo,
        owner: &str,
        mut keep: impl FnMut(&mut Self, Vec<Record>) -> Result<()>,
    ) -> Result<bool> {
        let mut kept = 0;
        for records in fifo.intact_runs(self.remains) {
            kept += records.len() as u64;
            keep(self, records)?;
        }
        if kept < fifo.len() {
            self.losses.push(format!("{} of {} messages of {owner}", fifo.len() - kept, fifo.len()));
        }
        Ok(kept == fifo.len())
    }

    fn lane(&mut self, mut lane: Lane) -> Result<()> {
        let (label, envelope) = (lane.clone(), lane.envelope(&self.catalog));
        let owner = match (&envelope.dialog, &envelope.key) {
            (Some(dialog), _) => format!("dialog {dialog}, of service {:?}", envelope.service),
            (_, Some(key)) => format!("key \"{}\", of service {:?}", key.escape_ascii(), envelope.service),
            _ => format!("service {:?}", envelope.service),
        };
        let is_orphan = self.catalog.get::<Service>(lane.service).is_none() && lane.far_posts().is_none();
        let Lane { inbox, delayed, outbox, retained, hold, .. } = &mut lane;
        for fifo in inbox.iter_mut().chain([delayed, outbox]).chain(retained) {
            let is_whole = self.read(&std::mem::take(fifo), &owner, |this, mut records| {
                if is_orphan {
                    return this.change(|change| {
                        change.bury(&label, envelope.clone(), "its service was lost to damage", records);
                        Ok(())
                    });
                }
                fifo.push(&mut records, this.store, &mut this.counters, &mut this.space.chunks);
                this.commit()
            })?;
            // The message that it was held for may be among the lost.
            hold.take_if(|_| !is_whole);
        }
        self.change(|change| {
            if !is_orphan {
                let lane = change.create(lane);
                change.save(lane);
            }
            Ok(())
        })
    }
}
