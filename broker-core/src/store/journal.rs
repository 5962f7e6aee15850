//! Two pre-written files, used in turn, that hold the commits since the last checkpoint.
//!
//! A record is a header and the puts and deletes of the commits that share one write. A summary is a record that
//! covers every commit of its file so far. Once it is flushed, the records before it may be written over.

use std::io;
use std::iter::once;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use smallvec::SmallVec;

use super::blocks::{BLOCK_BYTES, Blocks};
use super::overlay::Overlay;
use super::writes::Writes;
use super::{Disk, DiskFile, Lsn, folder};
use crate::model::lock;

/// Salt, first commit, last commit, last commit known to be flushed, length, checksum.
const HEADER_BYTES: usize = 5 * 8 + 4;
/// No store ever gets this far, so counting on from a stored number cannot overflow.
const LSN_LIMIT: Lsn = 1 << 62;
/// The least size, and enough for a queue that is kept drained. Written at once, it lies in one piece on the disk.
pub(super) const FIRST_BYTES: u64 = 256 << 10;
/// Files grow by multiples of this.
const GROWTH_BYTES: u64 = 64 << 10;
const MAX_GROWTH_BYTES: u64 = 1 << 20;
/// A larger record takes too long to be worth watching, and may take several writes.
const WATCHED_BYTES: u64 = 128 << 10;

/// Differs for every use of a file, so that a record from an earlier use is never taken for a new one.
pub(super) fn salt(nonce: u64, epoch: u64) -> u64 {
    siphasher::sip::SipHasher13::new_with_keys(nonce, epoch).hash(&[])
}

/// Writes real zeros, so that a later flush of that range has no metadata to update.
pub(super) fn write_zeros(file: &dyn DiskFile, from: u64, to: u64) -> io::Result<()> {
    let zeros = memmap2::MmapMut::map_anon(MAX_GROWTH_BYTES as usize)?;
    let write = |offset| file.write_at(offset, &zeros[..(to - offset).min(MAX_GROWTH_BYTES) as usize]);
    (from..to).step_by(zeros.len()).try_for_each(write)
}

fn checksum<'a>(header: &[u8], writes: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..HEADER_BYTES - 4]);
    writes.into_iter().for_each(|piece| hasher.update(piece));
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
            let is_possible = flushed < last && (1..=last).contains(&first) && last < LSN_LIMIT;
            match after.split_at_checked(length.try_into().unwrap_or(usize::MAX)) {
                Some((writes, after)) if is_possible && checksum(header, [writes]) == fields.get_u32_le() => {
                    rest = after;
                    return Some(Record { first, last, flushed, writes });
                }
                _ => rest = &rest[1..],
            }
        }
    })
}

struct Pending {
    epoch: u64,
    offset: u64,
    salt: u64,
    first: Lsn,
    last: Lsn,
    writes: Writes,
}

impl Pending {
    fn end(&self) -> u64 {
        self.offset + HEADER_BYTES as u64 + self.writes.len()
    }

    fn header(&self, flushed: Lsn) -> [u8; HEADER_BYTES] {
        let (mut header, fields) = ([0; _], [self.salt, self.first, self.last, flushed, self.writes.len()]);
        header[..HEADER_BYTES - 4].copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
        let sum = checksum(&header, self.writes.pieces());
        header[HEADER_BYTES - 4..].copy_from_slice(&sum.to_le_bytes());
        header
    }
}

/// Records on their way to the disk.
pub(crate) struct Unwritten {
    records: SmallVec<Pending, 1>,
    writer: Arc<Writer>,
    /// Whether each file is to be flushed.
    flushes: [bool; 2],
    /// Whether that has earlier writes to cover too.
    follows_unflushed: bool,
}

impl Unwritten {
    /// `flushed` is the last commit known to be on disk. Each record vouches for it. A commit that `is_alone` takes the
    /// processor from no other by watching its write.
    pub fn write(&self, flushed: Lsn, is_alone: bool) -> io::Result<()> {
        let Writer { cached, direct, blocks } = &*self.writer;
        let (mut blocks, mut flushes) = (lock(blocks), self.flushes);
        let is_one_write = matches!(&self.records[..], [record] if record.writes.len() <= WATCHED_BYTES);
        let may_watch = is_alone && is_one_write && !self.follows_unflushed;
        for record in &self.records {
            let (header, turn) = (record.header(flushed), turn(record.epoch));
            blocks.append(record.offset, once(&header[..]).chain(record.writes.pieces()), |offset, bytes| {
                if !flushes[turn] {
                    cached[turn].write_at(offset, bytes)
                } else if may_watch && direct[turn].try_write_durably(offset, bytes)? {
                    flushes[turn] = false;
                    Ok(())
                } else {
                    direct[turn].write_at(offset, bytes)
                }
            })?;
        }
        cached.iter().zip(flushes).filter(|(_, is_due)| *is_due).try_for_each(|(file, _)| file.flush())
    }
}

/// The two files, each opened twice. What is flushed at once gains nothing from the system's cache, and pays for it.
struct Writer {
    cached: [Arc<dyn DiskFile>; 2],
    direct: [Arc<dyn DiskFile>; 2],
    blocks: Mutex<Blocks>,
}

/// The file that an epoch uses.
pub(super) fn turn(epoch: u64) -> usize {
    (epoch % 2) as usize
}

struct File {
    capacity: u64,
    unflushed: bool,
}

pub(super) struct Journal {
    writer: Arc<Writer>,
    files: [File; 2],
    nonce: u64,
    epoch: u64,
    /// Where the next commit goes in this epoch's file.
    used: u64,
    /// Where this epoch's latest summary starts, or else 0.
    needed_from: u64,
    /// This epoch's first commit.
    first: Lsn,
    /// The bytes of this epoch's largest record.
    largest_write: u64,
    pending: SmallVec<Pending, 1>,
    spare: Writes,
}

impl Journal {
    pub fn new(disk: &dyn Disk, cached: [Arc<dyn DiskFile>; 2], nonce: u64, epoch: u64) -> io::Result<Self> {
        // A crash may have left part of the last growth step, which is written again, or a length that is not flushed.
        let [even, odd] = cached
            .each_ref()
            .map(|file| file.size().map(|size| File { capacity: size - size % GROWTH_BYTES, unflushed: true }));
        let direct = [disk.open_direct(folder::JOURNALS[0])?, disk.open_direct(folder::JOURNALS[1])?];
        let writer = Arc::new(Writer { cached, direct, blocks: Blocks::new()?.into() });
        let (used, needed_from, first, largest_write, pending, spare) = Default::default();
        Ok(Self { writer, files: [even?, odd?], nonce, epoch, used, needed_from, first, largest_write, pending, spare })
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    /// The bytes of this epoch's file that a recovery would replay.
    pub fn needed(&self) -> u64 {
        self.used - self.needed_from
    }

    pub fn largest_write(&self) -> u64 {
        self.largest_write
    }

    pub fn capacity(&self) -> u64 {
        self.files.iter().map(|file| file.capacity).sum()
    }

    /// The size of the file in use.
    pub fn room(&self) -> u64 {
        self.files[turn(self.epoch)].capacity
    }

    /// Adds a put or a delete to commit `lsn`, which is then either [accepted](Self::accept) or [undone](Self::undo).
    pub fn add(&mut self, lsn: Lsn, key: &[u8], value: Option<&Bytes>) {
        if self.pending.last().is_none_or(|record| record.epoch != self.epoch) {
            let (epoch, offset, writes) = (self.epoch, self.used, std::mem::take(&mut self.spare));
            self.pending.push(Pending { epoch, offset, salt: salt(self.nonce, epoch), first: lsn, last: lsn, writes });
        }
        self.pending.last_mut().into_iter().for_each(|record| record.writes.push(key, value));
    }

    /// The bytes that have been added since the last commit.
    pub fn added(&self) -> u64 {
        let record = self.pending.last().filter(|record| record.epoch == self.epoch);
        record.map_or(0, |record| record.end() - self.used)
    }

    /// Makes sure that the disk has room for them, so that a full disk is met before the commit is accepted.
    pub fn reserve(&mut self) -> io::Result<()> {
        let needed = self.used + self.added();
        let (file, File { capacity, unflushed }) =
            (&*self.writer.direct[turn(self.epoch)], &mut self.files[turn(self.epoch)]);
        if needed > *capacity {
            *unflushed = true;
            let wanted = needed.next_multiple_of(GROWTH_BYTES).max(*capacity + MAX_GROWTH_BYTES.min(*capacity));
            if let Err(error) = write_zeros(file, *capacity, wanted) {
                file.resize(*capacity)?;
                return Err(error);
            }
            *capacity = wanted;
        }
        Ok(())
    }

    pub fn accept(&mut self, lsn: Lsn) {
        if self.used == 0 {
            self.first = lsn;
        }
        self.used += self.added();
        if let Some(record) = self.pending.last_mut() {
            (record.last, self.largest_write) = (lsn, self.largest_write.max(record.writes.len()));
        }
    }

    pub fn undo(&mut self) {
        let Some(record) = self.pending.last_mut().filter(|record| record.epoch == self.epoch) else { return };
        match self.used.checked_sub(record.offset + HEADER_BYTES as u64) {
            Some(accepted) => record.writes.truncate(accepted),
            None => drop(self.pending.pop()),
        }
    }

    /// Starts the next epoch in the other file, whose own commits must be checkpointed by now.
    pub fn switch_file(&mut self) -> u64 {
        self.epoch += 1;
        (self.used, self.needed_from, self.largest_write) = (0, 0, 0);
        self.epoch
    }

    /// Turns the unwritten record into a summary, given this epoch's overlay. It must be flushed before another is written.
    pub fn summarize(&mut self, overlay: &Overlay) {
        let Some(record) = self.pending.last_mut().filter(|record| record.epoch == self.epoch) else { return };
        // A row takes more in memory than here, and a write runs to the end of its block.
        let most = (HEADER_BYTES + BLOCK_BYTES) as u64 + overlay.bytes();
        if most <= self.needed_from {
            record.offset = 0;
        } else if record.offset + most > self.files[turn(self.epoch)].capacity {
            return;
        }
        record.first = self.first;
        record.writes.truncate(0);
        overlay.iter().for_each(|(key, entry)| record.writes.push(key, entry.value.as_ref()));
        (self.needed_from, self.used) = (record.offset, record.end());
    }

    /// Gives back what a large commit added to the file that is not in use.
    pub fn trim_idle_file(&mut self, usual: u64) {
        let usual = usual.next_multiple_of(GROWTH_BYTES) + MAX_GROWTH_BYTES;
        let idle = turn(self.epoch + 1);
        if self.files[idle].capacity > usual {
            self.files[idle].capacity = usual;
            if let Err(error) = self.writer.cached[idle].resize(usual) {
                tracing::warn!("could not shrink the journal: {error}");
            }
        }
    }

    pub fn take_unwritten(&mut self, flush: bool) -> Unwritten {
        let (records, follows_unflushed) =
            (std::mem::take(&mut self.pending), self.files.iter().any(|file| file.unflushed));
        for record in &records {
            self.files[turn(record.epoch)].unflushed = true;
        }
        let flushes = self.files.each_mut().map(|file| flush && std::mem::take(&mut file.unflushed));
        Unwritten { records, writer: self.writer.clone(), flushes, follows_unflushed }
    }

    pub fn recycle(&mut self, mut written: Unwritten) {
        if let Some(record) = written.records.pop().filter(|record| record.writes.capacity() <= 4 << 20) {
            self.spare = record.writes;
            self.spare.truncate(0);
        }
    }
}
