//! Reading: the active overlay, then the frozen one, then redb.

use std::sync::Arc;

use bytes::Bytes;

use super::base::Snapshot;
use super::overlay::Overlay;
use super::{Key, Lsn};
use crate::model::Result;

/// Every row of a store. A clone is a consistent copy that later commits do not touch.
#[derive(Clone)]
pub(crate) struct Layers {
    pub(super) active: Overlay,
    pub(super) frozen: Option<Arc<Overlay>>,
    pub(super) base: Arc<Snapshot>,
}

impl Layers {
    pub fn get(&self, key: &Key) -> Result<Option<Bytes>> {
        Ok(self.get_with_lsn(key)?.map(|(value, _)| value))
    }

    /// A row, and a commit no earlier than the one that wrote it unless that one is checkpointed.
    pub fn get_with_lsn(&self, key: &Key) -> Result<Option<(Bytes, Lsn)>> {
        match self.active.get(key).or_else(|| self.frozen.as_ref()?.get(key)) {
            Some(entry) => Ok(entry.value.clone().map(|value| (value, entry.lsn))),
            None => Ok(self.base.get(key)?.map(|value| (value, 0))),
        }
    }

    /// Visits the rows that start with `prefix`, in order from `from` on, until `visit` returns `false`.
    pub fn scan(&self, prefix: &Key, from: &[u8], mut visit: impl FnMut(&[u8], Bytes) -> Result<bool>) -> Result<()> {
        let from = Key::new(from.max(prefix));
        let mut active = self.active.range(&from).peekable();
        let mut frozen = self.frozen.iter().flat_map(|frozen| frozen.range(&from)).peekable();
        let mut base = self.base.cursor(&from)?;
        loop {
            let heads = [active.peek().map(|head| head.0), frozen.peek().map(|head| head.0), base.key()];
            let Some(key) = heads.into_iter().flatten().min().filter(|key| key.starts_with(prefix)).cloned() else {
                return Ok(());
            };
            let older = frozen.next_if(|head| *head.0 == key);
            let value = match active.next_if(|head| *head.0 == key).or(older) {
                Some((_, entry)) => entry.value.clone(),
                None => base.value()?,
            };
            if base.key() == Some(&key) {
                base.advance()?;
            }
            if let Some(value) = value
                && !visit(&key, value)?
            {
                return Ok(());
            }
        }
    }

    /// The first `limit` rows that [`scan`](Self::scan) would visit.
    pub fn first(&self, prefix: &Key, from: &[u8], limit: usize) -> Result<Vec<(Key, Bytes)>> {
        let mut rows = Vec::new();
        if limit > 0 {
            self.scan(prefix, from, |key, value| {
                rows.push((Key::new(key), value));
                Ok(rows.len() < limit)
            })?;
        }
        Ok(rows)
    }

    /// Visits every row of every space until `visit` returns `false`. Returns whether it got through.
    pub fn scan_all(&self, mut visit: impl FnMut(&[u8], Bytes) -> Result<bool>) -> Result<bool> {
        let mut going = true;
        for space in 0..Key::SPACES as u8 {
            if going {
                self.scan(&Key::new(&[space]), &[], |key, value| {
                    going = visit(key, value)?;
                    Ok(going)
                })?;
            }
        }
        Ok(going)
    }

    /// About how much the coming checkpoints have to write.
    pub(super) fn unsaved_bytes(&self) -> u64 {
        self.active.bytes() + self.frozen.as_ref().map_or(0, |frozen| frozen.bytes())
    }
}
