//! Two pre-written files, used in turn, that hold the commits since the last checkpoint.
//!
//! A record is a header and the puts and deletes of the commits that share one write.

use std::io;
use std::sync::Arc;

use bytes::Buf;

use super::{DiskFile, Lsn};

/// Salt, first commit, last commit, last commit known to be flushed, length, checksum.
const HEADER_BYTES: usize = 5 * 8 + 4;
const DELETE: u32 = u32::MAX;
/// Files are this size at first, and grow by multiples of it.
pub(super) const GROWTH_BYTES: u64 = 64 << 10;
const MAX_GROWTH_BYTES: u64 = 1 << 20;
static ZEROS: [u8; GROWTH_BYTES as usize] = [0; _];

/// Differs for every use of a file, so that a record from an earlier use is never taken for a new one.
pub(super) fn salt(nonce: u64, epoch: u64) -> u64 {
    siphasher::sip::SipHasher13::new_with_keys(nonce, epoch).hash(&[])
}

pub(super) fn encoded_size(key: &[u8], value: Option<&[u8]>) -> usize {
    2 + 4 + key.len() + value.map_or(0, <[u8]>::len)
}

pub(super) fn encode(record: &mut Vec<u8>, key: &[u8], value: Option<&[u8]>) {
    record.extend_from_slice(&(key.len() as u16).to_le_bytes());
    record.extend_from_slice(&value.map_or(DELETE, |value| value.len() as u32).to_le_bytes());
    record.extend_from_slice(key);
    record.extend_from_slice(value.unwrap_or_default());
}

/// Takes the next put or delete off the front of a record's `writes`.
pub(super) fn decode<'a>(writes: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let (key_length, value_length) = (writes.try_get_u16_le().ok()?, writes.try_get_u32_le().ok()?);
    let key = writes.split_off(..usize::from(key_length))?;
    let value = if value_length == DELETE { None } else { Some(writes.split_off(..value_length as usize)?) };
    Some((key, value))
}

/// Writes real zeros, so that a later flush of that range has no metadata to update.
pub(super) fn write_zeros(file: &dyn DiskFile, from: u64, to: u64) -> io::Result<()> {
    (from..to).step_by(ZEROS.len()).try_for_each(|offset| file.write_at(offset, &ZEROS))
}

fn checksum(header: &[u8], writes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..HEADER_BYTES - 4]);
    hasher.update(writes);
    hasher.finalize()
}

pub(super) struct Record<'a> {
    pub first: Lsn,
    pub last: Lsn,
    pub flushed: Lsn,
    pub writes: &'a [u8],
}

/// Every intact record with this salt, including those that come after damage.
pub(super) fn records(file: &[u8], salt: u64) -> impl Iterator<Item = Record<'_>> {
    let mut rest = file;
    std::iter::from_fn(move || {
        loop {
            rest = &rest[memchr::memmem::find(rest, &salt.to_le_bytes())?..];
            let (header, after) = rest.split_at_checked(HEADER_BYTES)?;
            let mut fields = &header[8..];
            let [first, last, flushed, length] = [(); 4].map(|()| fields.get_u64_le());
            match after.split_at_checked(length.try_into().unwrap_or(usize::MAX)) {
                Some((writes, after)) if checksum(header, writes) == fields.get_u32_le() => {
                    rest = after;
                    return Some(Record { first, last, flushed, writes });
                }
                _ => rest = &rest[1..],
            }
        }
    })
}

struct Pending {
    file: Arc<dyn DiskFile>,
    epoch: u64,
    offset: u64,
    salt: u64,
    first: Lsn,
    last: Lsn,
    bytes: Vec<u8>,
}

/// Records on their way to the disk.
pub(crate) struct Unwritten {
    records: Vec<Pending>,
    to_flush: [Option<Arc<dyn DiskFile>>; 2],
}

impl Unwritten {
    /// `flushed` is the last commit known to be on disk. Each record vouches for it.
    pub fn write(&mut self, flushed: Lsn) -> io::Result<()> {
        for record in &mut self.records {
            let (header, writes) = record.bytes.split_at_mut(HEADER_BYTES);
            let fields = [record.salt, record.first, record.last, flushed, writes.len() as u64];
            header[..HEADER_BYTES - 4].copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
            let sum = checksum(header, writes);
            header[HEADER_BYTES - 4..].copy_from_slice(&sum.to_le_bytes());
            record.file.write_at(record.offset, &record.bytes)?;
        }
        self.to_flush.iter().flatten().try_for_each(|file| file.flush())
    }
}

struct File {
    file: Arc<dyn DiskFile>,
    capacity: u64,
    unflushed: bool,
}

pub(super) struct Journal {
    files: [File; 2],
    nonce: u64,
    epoch: u64,
    /// Where the next byte goes in this epoch's file.
    used: u64,
    pending: Vec<Pending>,
    spare: Vec<u8>,
}

impl Journal {
    pub fn new(files: [Arc<dyn DiskFile>; 2], nonce: u64, epoch: u64) -> io::Result<Self> {
        // A crash may have left part of the last growth step, which is written again.
        let [even, odd] = files
            .map(|file| file.size().map(|size| File { file, capacity: size - size % GROWTH_BYTES, unflushed: false }));
        Ok(Self { files: [even?, odd?], nonce, epoch, used: 0, pending: Vec::new(), spare: Vec::new() })
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn capacity(&self) -> u64 {
        self.files.iter().map(|file| file.capacity).sum()
    }

    /// The size of the file in use.
    pub fn room(&self) -> u64 {
        self.files[(self.epoch % 2) as usize].capacity
    }

    fn file(&mut self, epoch: u64) -> &mut File {
        &mut self.files[(epoch % 2) as usize]
    }

    /// Makes sure that the disk has room for a commit, so that a full disk is met before the commit is accepted.
    pub fn reserve(&mut self, size: usize) -> io::Result<()> {
        let needed = self.used + (HEADER_BYTES + size) as u64;
        let file = self.file(self.epoch);
        if needed > file.capacity {
            let wanted = needed.next_multiple_of(GROWTH_BYTES).max(file.capacity + file.capacity.min(MAX_GROWTH_BYTES));
            if let Err(error) = write_zeros(&*file.file, file.capacity, wanted) {
                file.file.resize(file.capacity)?;
                return Err(error);
            }
            file.capacity = wanted;
        }
        Ok(())
    }

    /// The buffer to which commit `lsn` adds its `size` bytes.
    pub fn append(&mut self, lsn: Lsn, size: usize) -> &mut Vec<u8> {
        let record = self.pending.pop_if(|record| record.epoch == self.epoch).unwrap_or_else(|| {
            let mut bytes = std::mem::take(&mut self.spare);
            bytes.resize(HEADER_BYTES, 0);
            let (epoch, offset, file) = (self.epoch, self.used, self.file(self.epoch).file.clone());
            Pending { file, epoch, offset, salt: salt(self.nonce, epoch), first: lsn, last: lsn, bytes }
        });
        self.used = record.offset + (record.bytes.len() + size) as u64;
        let record = self.pending.push_mut(Pending { last: lsn, ..record });
        record.bytes.reserve(size);
        &mut record.bytes
    }

    /// Starts the next epoch in the other file, whose own commits must be checkpointed by now.
    pub fn switch_file(&mut self) -> u64 {
        self.epoch += 1;
        self.used = 0;
        self.epoch
    }

    /// Gives back what a large commit added to the file that is not in use.
    pub fn trim_idle_file(&mut self, usual: u64) {
        let usual = usual.next_multiple_of(GROWTH_BYTES) + MAX_GROWTH_BYTES;
        let file = self.file(self.epoch + 1);
        if file.capacity > usual {
            file.capacity = usual;
            if let Err(error) = file.file.resize(usual) {
                tracing::warn!("could not shrink the journal: {error}");
            }
        }
    }

    pub fn take_unwritten(&mut self, flush: bool) -> Unwritten {
        let records = std::mem::take(&mut self.pending);
        for record in &records {
            self.file(record.epoch).unflushed = true;
        }
        let to_flush =
            self.files.each_mut().map(|file| (flush && std::mem::take(&mut file.unflushed)).then(|| file.file.clone()));
        Unwritten { records, to_flush }
    }

    pub fn recycle(&mut self, mut written: Unwritten) {
        if let Some(record) = written.records.pop().filter(|record| record.bytes.capacity() <= 4 << 20) {
            self.spare = record.bytes;
            self.spare.clear();
        }
    }
}
