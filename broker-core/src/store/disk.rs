//! The seam between a store and its folder, where a test puts a disk that fails.

use std::fmt::Debug;
use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::DerefMut;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocks::BLOCK_BYTES;
use super::folder::{IDENTITY_FILE, LASTING};
use crate::model::{Error, Result, ensure, error};
use crate::platform::{self, Private};

/// Memory whose contents outlive a killed process, but need not outlive the machine.
pub type Scratch = Box<dyn DerefMut<Target = [u8]> + Send>;

/// A folder of files. Changes to its names are durable only after [`flush`](Disk::flush).
pub trait Disk: Debug + Send + Sync {
    /// The names in the folder.
    fn names(&self) -> io::Result<Vec<String>>;
    /// Opens a file, creating it if there is none.
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Opens a file that exists, to write whole blocks of 4 KiB from aligned memory, past any cache.
    fn open_direct(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.open(name)
    }
    /// Renames a file, replacing any other of that name in one step.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes the names durable.
    fn flush(&self) -> io::Result<()>;
    /// The bytes that are free.
    fn available(&self) -> io::Result<u64>;
    /// A file of `size` bytes, as memory.
    fn scratch(&self, name: &str, size: usize) -> io::Result<Scratch>;
}

/// A file. Writes are durable only after [`flush`](DiskFile::flush), and until then may be lost, torn or reordered.
pub trait DiskFile: Debug + Send + Sync {
    /// Its length.
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer` from `offset` on.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Writes `bytes` and makes them durable, but no earlier write, if it has a quicker way to than a write and a flush.
    /// That may keep the processor busy. After `false`, any part of them may have been written.
    fn try_write_durably(&self, _offset: u64, _bytes: &[u8]) -> io::Result<bool> {
        Ok(false)
    }
    /// Cuts it short, or extends it with zeros that may take no space.
    fn resize(&self, size: u64) -> io::Result<()>;
    /// Extends it with zeros that do take space.
    fn allocate(&self, size: u64) -> io::Result<()>;
    /// Starts on what the next flush has to write, once what it last started is through. That makes nothing durable, but
    /// a failure is as bad as a flush's.
    fn start_flush(&self) -> io::Result<()> {
        Ok(())
    }
    /// Makes its contents and length durable.
    fn flush(&self) -> io::Result<()>;
}

#[derive(Debug)]
pub(crate) struct RealDisk(pub PathBuf);

/// The right to change a store's files. The system takes it back when the process dies.
pub(crate) struct FolderLock(Private<File>);

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the file.
        let _ = self.0.unlock();
    }
}

impl RealDisk {
    /// A folder that exists.
    pub fn find(path: &Path) -> Result<Self> {
        let path = fs::canonicalize(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => error!(NotFound, "there is no such store"),
            _ => error.into(),
        })?;
        ensure!(path.is_dir(), CorruptStore, "it is a file, and a store is a folder");
        Ok(Self(path))
    }

    /// Makes the folder, and those above it, durably.
    pub fn create(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| error!(InvalidArgument, "{error}"))?;
        let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
        for &folder in missing.iter().rev() {
            let made = if folder == path { platform::create_private_folder(folder) } else { fs::create_dir(folder) };
            made.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })?;
            folder.parent().map_or(Ok(()), platform::flush_folder)?;
        }
        Self::find(&path)
    }

    /// The copy keeps the permissions of the original, if there is one.
    pub fn copy_identity(&self, from: &Path) -> Result<()> {
        let (from, to) = (from.join(IDENTITY_FILE), self.0.join(IDENTITY_FILE));
        if from.try_exists()? {
            let copied = fs::copy(&from, &to).and_then(|_| File::options().write(true).open(&to)?.sync_all());
            copied.map_err(|error| Error::from(error).about("cannot copy the store's identity"))?;
        }
        Ok(())
    }

    /// Copies the files of a store that is not open, which need not be writable. The copy is not flushed.
    pub fn copy_store(&self, from: &Self) -> Result<()> {
        for name in from.names()?.iter().filter(|name| LASTING.contains(&name.as_str())) {
            io::copy(&mut File::open(from.0.join(name))?, &mut &*platform::open_file(&self.0, name)?)?;
        }
        Ok(())
    }

    pub fn try_lock(&self) -> Result<Option<FolderLock>> {
        self.lock_with(File::try_lock)
    }

    /// Keeps an owner out, but not other readers.
    pub fn try_lock_shared(&self) -> Result<Option<FolderLock>> {
        self.lock_with(File::try_lock_shared)
    }

    fn lock_with(&self, attempt: fn(&File) -> Result<(), TryLockError>) -> Result<Option<FolderLock>> {
        let file = platform::open_lock(&self.0)?;
        match attempt(&file) {
            Ok(()) => Ok(Some(FolderLock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Disk for RealDisk {
    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.0)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(RealFile { file: platform::open_file(&self.0, name)?, is_watched: false }))
    }

    fn open_direct(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut block = memmap2::MmapMut::map_anon(BLOCK_BYTES)?;
        // A file system may have no direct access, or want larger blocks for it.
        let direct = platform::open_direct(&self.0.join(name))
            .ok()
            .filter(|file| platform::read_at(file, 0, &mut block).is_ok());
        let is_direct = direct.is_some();
        let file = direct.map_or_else(|| platform::open_file(&self.0, name), Ok)?;
        Ok(Arc::new(RealFile { is_watched: platform::prepare_to_watch(&file)? && is_direct, file }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    fn flush(&self) -> io::Result<()> {
        platform::flush_folder(&self.0)
    }

    fn available(&self) -> io::Result<u64> {
        fs4::available_space(&self.0)
    }

    fn scratch(&self, name: &str, size: usize) -> io::Result<Scratch> {
        let file = platform::open_file(&self.0, name)?;
        // Storing to a page that has no block behind it would kill the process on a full disk.
        fs4::FileExt::allocate(&*file, size as u64)?;
        Ok(Box::new(platform::map(&file, size)?))
    }
}

#[derive(Debug)]
struct RealFile {
    file: Private<File>,
    is_watched: bool,
}

impl DiskFile for RealFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        platform::read_at(&self.file, offset, buffer)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        platform::write_at(&self.file, offset, bytes)
    }

    fn try_write_durably(&self, offset: u64, bytes: &[u8]) -> io::Result<bool> {
        Ok(self.is_watched && platform::try_write_durably(&self.file, offset, bytes)?)
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.file.set_len(size)
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        fs4::FileExt::allocate(&*self.file, size)
    }

    fn start_flush(&self) -> io::Result<()> {
        platform::start_flush(&self.file).inspect_err(|_| platform::forget_cached_pages(&self.file))
    }

    fn flush(&self) -> io::Result<()> {
        self.file.sync_data().inspect_err(|_| platform::forget_cached_pages(&self.file))
    }
}
