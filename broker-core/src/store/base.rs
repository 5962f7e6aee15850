//! The redb file, which holds every row as of the last checkpoint.
//!
//! Each value ends in a checksum that covers its key, which tells a salvage what is intact in a damaged page. redb
//! rounds a large value up to a power of two, so all but the start of one is kept in chunks just under 64 KiB.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use redb::{Durability, ReadOnlyTable, ReadableDatabase, ReadableTable, Table, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::pages::{Health, IS_READING, Pages};
use super::pieces::Pieces;
use super::space::Space;
use super::{DiskFile, Key, Lsn};
use crate::model::{Error, ErrorKind, Result, contain_panic, ensure, error};

type Raw = &'static [u8];

const ROWS: TableDefinition<Raw, Raw> = TableDefinition::new("rows");
const CHUNKS: TableDefinition<Raw, Raw> = TableDefinition::new("chunks");
/// Sorts after every space, so no scan meets it.
const MARK_KEY: &[u8] = &[0xff];
/// A count of chunks, then the checksum.
const TRAILER_BYTES: usize = 2 + 4;
const ROW_OVERHEAD: usize = 24;
const CACHE_BYTES: usize = 24 << 20;
/// Half of the cache is for writing, and a stage may take twice its size in pages, or a page for each row.
const STAGE_BYTES: usize = CACHE_BYTES / 8;
const STAGE_ROWS: usize = 1536;

/// Where the journal takes over from redb.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Mark {
    pub lsn: Lsn,
    /// The first journal epoch whose commits are not in redb.
    pub epoch: u64,
    /// Renewed at every open, and part of each journal record's salt.
    pub nonce: u64,
    /// The journal is empty, because the store was closed.
    pub closed: bool,
    /// About how much of the file is in use.
    pub live_bytes: u64,
}

fn chunk_bytes(key: &[u8]) -> usize {
    (64 << 10) - 128 - key.len()
}

fn chunk_key(key: &[u8], index: u16) -> Key {
    Key::new(key).and(index.to_be_bytes())
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(key.len() as u32);
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}

/// The start of a value, the number of its chunks, and its checksum.
fn split(stored: &[u8]) -> Result<(&[u8], u16, [u8; 4])> {
    let (start, &[a, b, sum @ ..]) = stored
        .split_last_chunk::<TRAILER_BYTES>()
        .ok_or_else(|| error!(CorruptStore, "the store is damaged: a row is cut short"))?;
    Ok((start, u16::from_le_bytes([a, b]), sum))
}

fn failure(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        redb::Error::Io(error) => error.into(),
        redb::Error::PreviousIo | redb::Error::DatabaseClosed => error!(Storage, "the store's data file is closed"),
        other => error!(CorruptStore, "the store is damaged: {other}"),
    }
}

/// redb may panic on a damaged header. After one bad page it refuses to read more, without saying why.
fn guarded<T>(health: &Health, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = contain_panic(ErrorKind::CorruptStore, "the store is damaged", work);
    outcome.map_err(|error| {
        health.damage.get().map_or(error, |cause| error!(CorruptStore, "the store is damaged: {cause}"))
    })
}

/// Where the snapshots of a file that has been replaced keep it open, since redb ends their reads as it closes.
type Retired = Arc<OnceLock<redb::Database>>;

pub(super) struct Base {
    database: redb::Database,
    file: Arc<dyn DiskFile>,
    health: Arc<Health>,
    retired: Retired,
    pub pieces: Arc<Pieces>,
    pub mark: Mark,
}

impl Base {
    /// Opens the file, or sets it up if it is empty. The mark is not read yet.
    pub fn new(file: Arc<dyn DiskFile>, space: Option<Arc<Space>>) -> Result<Self> {
        Self::over(file.clone(), Pages::new(file, space))
    }

    pub fn over(file: Arc<dyn DiskFile>, backend: Pages) -> Result<Self> {
        let (health, pieces) = (backend.health(), backend.pieces());
        let database = guarded(&health, || {
            redb::Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(backend).map_err(failure)
        })?;
        Ok(Self { database, file, health, retired: Retired::default(), pieces, mark: Mark::default() })
    }

    pub fn read_mark(&mut self) -> Result<()> {
        let mark = self.snapshot()?.get(MARK_KEY)?.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        self.mark = mark.ok_or_else(|| error!(CorruptStore, "the store is damaged: it records no checkpoint"))?;
        Ok(())
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        guarded(&self.health, || {
            let transaction = self.database.begin_read().map_err(failure)?;
            let open = |table| transaction.open_table(table).map_err(failure);
            let (file, health, _retired) = (self.file.clone(), self.health.clone(), self.retired.clone());
            Ok(Arc::new(Snapshot { rows: open(ROWS)?, chunks: open(CHUNKS)?, file, health, _retired }))
        })
    }

    /// Commits what `fill` writes together with `mark`, durably. After a failure the file takes no more.
    pub fn commit<T>(&mut self, mark: Mark, fill: impl FnOnce(&mut Writer<'_>) -> Result<T>) -> Result<T> {
        let committed = guarded(&self.health, || {
            let live_bytes = self.mark.live_bytes;
            let mut writer = Writer { database: &self.database, stage: Vec::new(), stage_bytes: 0, live_bytes };
            let filled = fill(&mut writer)?;
            self.mark = writer.finish(mark)?;
            Ok(filled)
        });
        committed.inspect_err(|_| self.health.is_sealed.store(true, Relaxed))
    }

    /// For a file that has lost its name. It is closed with the last of its snapshots, such as a backup's.
    pub fn retire(self) {
        self.retired.get_or_init(|| self.database);
    }

    pub fn close(self) -> Result<()> {
        guarded(&self.health, || self.database.close().map_err(failure))
    }
}

/// One commit, made in stages that are durable only with the last.
///
/// redb gives pages their checksums as a transaction ends. Those that have outgrown its cache by then are written, read
/// back and written again, so no transaction gets that large.
pub(super) struct Writer<'a> {
    database: &'a redb::Database,
    stage: Vec<(Key, Option<Bytes>)>,
    /// About how much of redb's cache the stage will take.
    stage_bytes: usize,
    live_bytes: u64,
}

impl Writer<'_> {
    pub fn write(&mut self, key: Key, value: Option<Bytes>) -> Result<()> {
        self.stage_bytes += STAGE_BYTES / STAGE_ROWS + value.as_ref().map_or(0, Bytes::len);
        self.stage.push((key, value));
        if self.stage_bytes < STAGE_BYTES {
            return Ok(());
        }
        let mut transaction = self.database.begin_write().map_err(failure)?;
        transaction.set_durability(Durability::None).map_err(failure)?;
        self.save_stage(&transaction)?;
        transaction.commit().map_err(failure)
    }

    fn save_stage<'t>(&mut self, transaction: &'t WriteTransaction) -> Result<Tables<'t>> {
        let open = |table| transaction.open_table(table).map_err(failure);
        let mut tables =
            Tables { rows: open(ROWS)?, chunks: open(CHUNKS)?, live_bytes: self.live_bytes, buffer: Vec::new() };
        self.stage.drain(..).try_for_each(|(key, value)| tables.write(&key, value.as_deref()))?;
        (self.stage_bytes, self.live_bytes) = (0, tables.live_bytes);
        Ok(tables)
    }

    fn finish(mut self, mark: Mark) -> Result<Mark> {
        let mut transaction = self.database.begin_write().map_err(failure)?;
        // Without this, damage to the latest commit silently rolls it back, and opening after a crash reads it all.
        transaction.set_quick_repair(true);
        let mut tables = self.save_stage(&transaction)?;
        let mark = Mark { live_bytes: self.live_bytes, ..mark };
        tables.write(MARK_KEY, Some(&postcard::to_vec(&mark).map_err(|error| error!(Internal, "{error}"))?))?;
        drop(tables);
        transaction.commit().map_err(failure)?;
        Ok(mark)
    }
}

struct Tables<'a> {
    rows: Table<'a, Raw, Raw>,
    chunks: Table<'a, Raw, Raw>,
    live_bytes: u64,
    buffer: Vec<u8>,
}

impl Tables<'_> {
    fn write(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let chunk = chunk_bytes(key);
        let mut count = 0;
        let replaced = match value {
            None => self.rows.remove(key),
            Some(value) => {
                let (start, rest) = value.split_at(value.len() % chunk);
                for part in rest.chunks(chunk) {
                    self.chunks.insert(&*chunk_key(key, count), part).map_err(failure)?;
                    count += 1;
                }
                self.buffer.clear();
                self.buffer.extend_from_slice(start);
                self.buffer.extend_from_slice(&count.to_le_bytes());
                self.buffer.extend_from_slice(&checksum(key, value));
                self.live_bytes += (ROW_OVERHEAD + key.len() + value.len()) as u64;
                self.rows.insert(key, self.buffer.as_slice())
            }
        };
        if let Some(replaced) = replaced.map_err(failure)? {
            let (start, old_count, _) = split(replaced.value())?;
            let size = ROW_OVERHEAD + key.len() + start.len() + usize::from(old_count) * chunk;
            self.live_bytes = self.live_bytes.saturating_sub(size as u64);
            for index in count..old_count {
                self.chunks.remove(&*chunk_key(key, index)).map_err(failure)?;
            }
        }
        Ok(())
    }
}

pub(super) struct Snapshot {
    rows: ReadOnlyTable<Raw, Raw>,
    chunks: ReadOnlyTable<Raw, Raw>,
    file: Arc<dyn DiskFile>,
    health: Arc<Health>,
    _retired: Retired,
}

impl Snapshot {
    fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        IS_READING.set(true);
        let outcome = guarded(&self.health, work);
        IS_READING.set(false);
        outcome
    }

    pub fn file_bytes(&self) -> Result<u64> {
        Ok(self.file.size()?)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.read(|| self.rows.get(key).map_err(failure)?.map(|stored| self.assemble(key, stored.value())).transpose())
    }

    pub fn cursor(&self, from: &[u8]) -> Result<Cursor<'_>> {
        let range = self.read(|| self.rows.range(from..).map_err(failure))?;
        let mut cursor = Cursor { snapshot: self, range, current: None };
        cursor.advance()?;
        Ok(cursor)
    }

    fn assemble(&self, key: &[u8], stored: &[u8]) -> Result<Bytes> {
        let (start, count, sum) = split(stored)?;
        let mut value = Vec::with_capacity(start.len() + usize::from(count.min(4500)) * chunk_bytes(key));
        value.extend_from_slice(start);
        for index in 0..count {
            let Some(chunk) = self.chunks.get(&*chunk_key(key, index)).map_err(failure)? else { break };
            value.extend_from_slice(chunk.value());
        }
        ensure!(checksum(key, &value) == sum, CorruptStore, "the store is damaged: row {key:02x?} fails its checksum");
        Ok(value.into())
    }
}

pub(super) struct Cursor<'a> {
    snapshot: &'a Snapshot,
    range: redb::Range<'a, Raw, Raw>,
    current: Option<(Key, redb::AccessGuard<'a, Raw>)>,
}

impl Cursor<'_> {
    pub fn key(&self) -> Option<&Key> {
        self.current.as_ref().map(|(key, _)| key)
    }

    pub fn value(&self) -> Result<Option<Bytes>> {
        self.snapshot
            .read(|| self.current.as_ref().map(|(key, stored)| self.snapshot.assemble(key, stored.value())).transpose())
    }

    pub fn advance(&mut self) -> Result<()> {
        self.snapshot.read(|| {
            let next = self.range.next().transpose().map_err(failure)?;
            self.current = next.map(|(key, stored)| (Key::new(key.value()), stored));
            Ok(())
        })
    }
}
