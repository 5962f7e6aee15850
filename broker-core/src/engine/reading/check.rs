//! Reading a whole store to see that its checksums hold and that its rows agree with one another.

use std::collections::BTreeMap;

use crate::engine::catalog::{Catalog, Id};
use crate::engine::change::{Chore, DeadLetter};
use crate::engine::chunks::Chunks;
use crate::engine::fifo::{Counters, Fifo};
use crate::engine::footprint::footprint;
use crate::engine::keys::{self, Space};
use crate::engine::lane::{Lane, Tally};
use crate::engine::record::Record;
use crate::model::{CheckReport, Result, ensure};
use crate::store::{Key, Layers};

struct Checker<'a> {
    rows: &'a Layers,
    counters: Counters,
    report: CheckReport,
    /// For each space, the rows that are there and the rows that others refer to.
    found: [u64; Key::SPACES],
    referred: [u64; Key::SPACES],
    tallies: BTreeMap<Id, Tally>,
    chunks: Chunks,
}

/// An error from `go_on` ends it.
pub(crate) fn check(rows: &Layers, go_on: &dyn Fn() -> Result<()>) -> Result<CheckReport> {
    Catalog::load(rows)?;
    let counters = keys::load(rows, &Space::Counters.key())?.unwrap_or_default();
    let (report, found, referred, tallies, chunks) = Default::default();
    let mut checker = Checker { rows, counters, report, found, referred, tallies, chunks };
    rows.scan_all(|key, row| checker.row(key, &row).and_then(|()| go_on()).map(|()| true))?;

    for (service, tally) in std::mem::take(&mut checker.tallies) {
        if tally != Tally::default() {
            checker.expect(&Space::Tally.of(service), Some(&keys::encode(&tally)))?;
        }
    }
    use Space::{Blob, Deadline, Flag, Group, Quarantine, Ready, Run};
    for space in [Space::Tally, Run, Blob, Ready, Group, Deadline, Flag, Quarantine] {
        let (found, referred) = (checker.found[space as usize], checker.referred[space as usize]);
        ensure!(
            found == referred,
            CorruptStore,
            "the store is damaged: {found} {space:?} rows, where {referred} belong"
        );
    }
    Ok(checker.report)
}

impl Checker<'_> {
    fn row(&mut self, key: &[u8], row: &bytes::Bytes) -> Result<()> {
        let is_in = |space: Space| key[0] == space as u8;
        self.report.rows += 1;
        self.found[usize::from(key[0])] += 1;
        if is_in(Space::Lane) {
            self.lane(&Lane::decode(keys::trailing_id(key)?, row)?)?;
        } else if is_in(Space::DeadLetter) {
            let (letter, record) = DeadLetter::decode(row)?;
            self.count(Tally::of_database(letter.database), Tally { dead_letters: 1, ..Tally::default() });
            self.record(&record)?;
            self.expect(&keys::deadline(letter.expires, &Key::new(key)), None)?;
        } else if is_in(Space::Chore) {
            if let Chore::Destroy(fifo) | Chore::Bury(fifo, _) = keys::decode(row)? {
                self.fifo(&fifo)?;
            }
        } else if [keys::dealings(), keys::memories(), keys::held()].iter().any(|prefix| key.starts_with(prefix)) {
            self.referred[Space::Flag as usize] += 1;
        } else if is_in(Space::Deadline) {
            // These may outlive their rows, and then do nothing.
            let (_, due) = keys::split_deadline(key)?;
            let is_loose = [Space::Dedupe, Space::Receipt].iter().any(|space| due.starts_with(&space.key()));
            self.referred[Space::Deadline as usize] += u64::from(is_loose);
        }
        Ok(())
    }

    fn count(&mut self, id: Id, share: Tally) {
        let tally = self.tallies.entry(id).or_default();
        *tally = tally.replace(Tally::default(), share);
    }

    fn expect(&mut self, key: &Key, value: Option<&[u8]>) -> Result<()> {
        let agrees = self.rows.get(key)?.is_some_and(|row| value.is_none_or(|value| row == value));
        ensure!(agrees, CorruptStore, "the store is damaged: row {:02x?} is missing or wrong", &**key);
        self.referred[usize::from(key[0])] += 1;
        Ok(())
    }

    fn lane(&mut self, lane: &Lane) -> Result<()> {
        self.report.endpoints += u64::from(lane.endpoint.is_some());
        let is_needed = lane.endpoint.is_some() || !lane.fifos().all(Fifo::is_empty);
        ensure!(is_needed, CorruptStore, "the store is damaged: the empty group {} was kept", lane.id);
        let is_explained = lane.outbox.is_empty() || lane.parking.is_some();
        ensure!(is_explained, CorruptStore, "the store is damaged: {} has messages waiting for no reason", lane.id);
        for pointer in footprint(lane) {
            let value = pointer.value(lane.id, lane.service, &mut self.chunks);
            self.expect(&pointer.key(lane.id, lane.database, lane.service), Some(&value))?;
        }
        lane.shares().into_iter().for_each(|(id, share)| self.count(id, share));
        lane.fifos().try_for_each(|fifo| self.fifo(fifo))
    }

    fn fifo(&mut self, fifo: &Fifo) -> Result<()> {
        let (mut reader, mut bytes, mut first) = (fifo.reader(None), 0, None);
        while let Some(record) = reader.next(self.rows)? {
            bytes += record.length as u64;
            first.get_or_insert(record.header.order);
            self.record(&record)?;
        }
        let agrees = bytes == fifo.bytes() && first == fifo.head().map(|head| head.order);
        ensure!(
            agrees,
            CorruptStore,
            "the store is damaged: stream {} does not match its summary",
            reader.cursor.stream
        );
        self.referred[Space::Run as usize] += fifo.runs();
        Ok(())
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        self.report.messages += 1;
        self.referred[Space::Blob as usize] += u64::from(record.blob.is_some());
        let agrees = record.body(self.rows)?.len() == record.length && record.header.order <= self.counters.order;
        ensure!(agrees, CorruptStore, "the store is damaged: message {} does not match its header", record.header.id);
        Ok(())
    }
}
