//! Getting the intact rows out of a damaged store, without writing to it.

use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::base::{Base, Snapshot};
use super::overlay::Overlay;
use super::pages::Pages;
use super::{Disk, DiskFile, Key, Layers, folder, recovery};
use crate::model::Result;

const COPY_BYTES: u64 = 1 << 20;
/// After this many bad rows on end, it is the tree that is broken and not the rows.
const MOST_BAD_ROWS: u32 = 1000;

/// The rows that passed their checksums. They need not agree with one another.
pub(crate) struct Remains {
    pub rows: Layers,
    _file: Base,
}

fn copy(from: &dyn DiskFile, to: &dyn DiskFile) -> io::Result<()> {
    let size = from.size()?;
    (0..size).step_by(COPY_BYTES as usize).try_for_each(|offset| {
        let mut bytes = vec![0; COPY_BYTES.min(size - offset) as usize];
        from.read_at(offset, &mut bytes)?;
        to.write_at(offset, &bytes)
    })
}

/// Ever longer jumps past a key.
fn jumps(key: Key) -> impl Iterator<Item = Key> {
    let places = (0..key.len()).rev().flat_map(|place| (1..=u8::MAX).map(move |step| (place, step)));
    places.filter_map(move |(place, step)| Some(Key::new(&key[..place]).and([key[place].checked_add(step)?])))
}

/// Visits the intact rows in order, and gives `lose` the last key before each stretch that is not.
fn scan(rows: &Snapshot, mut visit: impl FnMut(&Key, Bytes) -> Result<()>, mut lose: impl FnMut(&Key)) -> Result<()> {
    let mut last = Key::new(&[]);
    let mut starts = jumps(Key::new(&[0; 2]));
    let mut from = Some(last.clone());
    while let Some(start) = from {
        let (mut cursor, mut bad_rows) = (rows.cursor(&start), 0);
        while let (Ok(open), true) = (&mut cursor, bad_rows < MOST_BAD_ROWS) {
            match (open.key(), open.value()) {
                (None, _) => return Ok(()),
                (Some(key), Ok(Some(value))) if *key > last => {
                    if usize::from(key[0]) < Key::SPACES {
                        visit(key, value)?;
                    }
                    (last, starts, bad_rows) = (key.clone(), jumps(key.clone()), 0);
                }
                _ => {
                    lose(&last);
                    bad_rows += 1;
                }
            }
            if let Err(error) = open.advance() {
                cursor = Err(error);
            }
        }
        lose(&last);
        from = starts.next();
    }
    Ok(())
}

/// `workspace` is an empty folder. Returns the rows, and the last key before each gap in them.
pub(crate) fn gather(
    damaged: &dyn Disk,
    workspace: &dyn Disk,
    losses: &mut Vec<String>,
) -> Result<(Remains, Vec<Key>)> {
    // Even opening a file makes redb write to it.
    let data: Arc<dyn DiskFile> = workspace.open(folder::DATA)?;
    copy(&*folder::required(damaged, folder::DATA, 1)?, &*data)?;
    let mut old = Base::over(data.clone(), Pages::new(data, None).unchecked())?;
    if old.read_mark().is_err() {
        losses.push("any commits since the last checkpoint, if the store was not closed".into());
        old.mark.closed = true;
    }
    let mut journal = Overlay::default();
    if !old.mark.closed {
        let [even, odd] = folder::JOURNALS.map(|name| {
            folder::required(damaged, name, 0).or_else(|error| {
                losses.push(error.to_string());
                workspace.open(name)
            })
        });
        (journal, _) = recovery::replay(damaged, &[even?, odd?], old.mark, |first, last| {
            losses
                .push(format!("commits {first} to {last}: what they sent is missing, and what they received is back"));
            Ok(())
        })?;
    }
    let (snapshot, mut gaps) = (old.snapshot()?, Vec::new());
    let mut file = Base::new(workspace.open(folder::COMPACTED_DATA)?, None)?;
    let note = |key: &Key| {
        if gaps.last() != Some(key) {
            gaps.push(key.clone());
        }
    };
    file.commit(old.mark, |writer| scan(&snapshot, |key, value| writer.write(Key::new(key), Some(value)), note))?;
    drop(snapshot);
    // The copy is thrown away, so it does not matter if its damage stops it from closing.
    drop(old.close());
    Ok((Remains { rows: Layers { active: journal, frozen: None, base: file.snapshot()? }, _file: file }, gaps))
}
