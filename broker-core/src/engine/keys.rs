//! Where each kind of row lives, and how values are encoded.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::catalog::Id;
use super::window::Rank;
use crate::model::{Error, Result, Timestamp, error};
use crate::store::{Key, Layers};

#[derive(Clone, Copy, Debug)]
pub(super) enum Space {
    Counters,
    Catalog,
    Tally,
    Lane,
    Run,
    Blob,
    Ready,
    Group,
    Deadline,
    Flag,
    Quarantine,
    DeadLetter,
    Chore,
    Table,
    Dedupe,
    Receipt,
}

impl Space {
    #[inline]
    pub fn key(self) -> Key {
        Key::new(&[self as u8])
    }

    #[inline]
    pub fn of(self, id: Id) -> Key {
        self.key().and(id.to_be_bytes())
    }
}

pub(super) fn lane(id: Uuid) -> Key {
    Space::Lane.key().and(id)
}

pub(super) fn run(stream: u64, number: u64) -> Key {
    Space::Run.key().and(stream.to_be_bytes()).and(number.to_be_bytes())
}

pub(super) fn blob(id: u64) -> Key {
    Space::Blob.key().and(id.to_be_bytes())
}

pub(super) fn ready(service: Id, rank: Rank) -> Key {
    Space::Ready.of(service).and(rank.to_bytes())
}

/// Followed by a lane's id.
pub(super) fn group_members(database: Id, group: Uuid) -> Key {
    Space::Group.of(database).and(group).and([0])
}

/// Followed by a lane's rank.
pub(super) fn group_ready(database: Id, group: Uuid) -> Key {
    Space::Group.of(database).and(group).and([1])
}

/// A deadline is named by the key of the row that falls due.
pub(super) fn deadline(due: Timestamp, row: &Key) -> Key {
    Space::Deadline.key().and(due.0.max(0).to_be_bytes()).and(&**row)
}

pub(super) fn split_deadline(key: &[u8]) -> Result<(Timestamp, Key)> {
    let (due, row) = key.get(1..).and_then(<[u8]>::split_first_chunk).ok_or_else(|| damaged("a deadline"))?;
    Ok((Timestamp(i64::from_be_bytes(*due)), Key::new(row)))
}

/// Lanes with messages in the transmission queue. Followed by a database and a lane's id.
pub(super) fn parked() -> Key {
    Space::Flag.key().and([0])
}

/// Lanes with messages that are in the queue but not ready. Followed by a lane's id.
pub(super) fn resting(service: Id) -> Key {
    Space::Flag.key().and([1]).and(service.to_be_bytes())
}

/// Lanes with messages for a transport to send. Followed by a destination, a rank and a lane's id.
pub(super) fn outbound() -> Key {
    Space::Flag.key().and([2])
}

/// Followed by a store's id.
pub(super) fn dealings() -> Key {
    Space::Flag.key().and([3])
}

/// Followed by a store's id and a stream's.
pub(super) fn memories() -> Key {
    Space::Flag.key().and([4])
}

/// There in a backup, until its operator sets a broker option.
pub(crate) fn held() -> Key {
    Space::Flag.key().and([5])
}

/// The ids that are on their way to another store go under the service 0.
pub(super) fn dedupe(service: Id, id: &[u8]) -> Key {
    Space::Dedupe.of(service).and(id)
}

pub(super) fn quarantine(database: Id, message: Uuid) -> Key {
    Space::Quarantine.of(database).and(message)
}

pub(super) fn dead_letter(database: Id, message: Uuid) -> Key {
    Space::DeadLetter.of(database).and(message)
}

/// Followed by the application's key.
pub(super) fn table(database: Id, name: &str) -> Key {
    Space::Table.of(database).and((name.len() as u16).to_be_bytes()).and(name)
}

pub(super) fn receipt(session: Uuid, slot: u32) -> Key {
    Space::Receipt.key().and(session).and(slot.to_be_bytes())
}

pub(super) fn trailing_id(key: &[u8]) -> Result<Uuid> {
    key.last_chunk().map(|bytes| Uuid::from_bytes(*bytes)).ok_or_else(|| damaged("a key"))
}

pub(super) fn damaged(what: &str) -> Error {
    error!(CorruptStore, "the store is damaged: {what} is missing or malformed")
}

pub(super) fn append(buffer: &mut Vec<u8>, value: &impl Serialize) {
    with_encoded::<128, _>(value, |encoded| buffer.extend_from_slice(encoded));
}

pub(super) fn encode(value: &impl Serialize) -> Bytes {
    with_encoded::<1024, _>(value, Bytes::copy_from_slice)
}

/// Encoding into the stack is much the faster, and takes a value of up to `USUAL` bytes.
#[inline]
fn with_encoded<const USUAL: usize, T>(value: &impl Serialize, then: impl FnOnce(&[u8]) -> T) -> T {
    match postcard::to_slice(value, &mut [0; USUAL]) {
        Ok(encoded) => then(encoded),
        Err(_) => then(&postcard::to_vec(value).expect("our types always encode")),
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| damaged(std::any::type_name::<T>()))
}

pub(super) fn load<T: DeserializeOwned>(rows: &Layers, key: &Key) -> Result<Option<T>> {
    rows.get(key)?.map(|bytes| decode(&bytes)).transpose()
}

/// A locked row, as its user knows it.
pub(super) fn describe(key: &[u8]) -> String {
    let rest = key.get(5..).unwrap_or_default();
    let in_table =
        rest.split_first_chunk().and_then(|(length, rest)| rest.split_at_checked(u16::from_be_bytes(*length).into()));
    match in_table.filter(|_| key[0] == Space::Table as u8) {
        Some((table, key)) => format!("\"{}\" of table {:?}", key.escape_ascii(), String::from_utf8_lossy(table)),
        None => format!("\"{}\"", rest.escape_ascii()),
    }
}

pub(super) fn database_of_table(key: &[u8]) -> Option<Id> {
    key.strip_prefix(&[Space::Table as u8])?.first_chunk().map(|id| Id::from_be_bytes(*id))
}
