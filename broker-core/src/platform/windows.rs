use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

pub(crate) use uds_windows::{UnixListener as Listener, UnixStream as Stream};

/// Windows has no fork, so there is nobody to keep it from.
#[derive(Debug)]
pub struct Private<T>(T);

impl<T> Private<T> {
    /// Holds what `open` gives.
    pub fn new(open: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        open().map(Self)
    }
}

impl<T> Deref for Private<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub(crate) fn fork_generation() -> u64 {
    0
}

/// It takes the access rights of its parent.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub(crate) fn open_file(folder: &Path, name: &str) -> io::Result<Private<File>> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).open(folder.join(name)).map(Private)
}

pub(crate) fn open_direct(_: &Path) -> io::Result<Private<File>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn open_lock(folder: &Path) -> io::Result<Private<File>> {
    open_file(folder, "lock")
}

pub(crate) fn flush_folder(folder: &Path) -> io::Result<()> {
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    OpenOptions::new().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder)?.sync_all()
}

pub(crate) fn read_at(file: &File, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
        }
    }
    Ok(())
}

pub(crate) fn write_at(file: &File, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_write(bytes, offset)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => (bytes, offset) = (&bytes[count..], offset + count as u64),
        }
    }
    Ok(())
}

pub(crate) fn start_flush(_: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn forget_cached_pages(_: &File) {}

pub(crate) fn listen(folder: &Path, name: &str) -> io::Result<Private<Listener>> {
    Listener::bind(folder.join(name)).map(Private)
}

pub(crate) fn connect(folder: &Path, name: &str) -> io::Result<Private<Stream>> {
    Stream::connect(folder.join(name)).map(Private)
}

pub(crate) fn is_quiet(_: &Stream) -> bool {
    false
}

pub(crate) fn accept(listener: &Listener) -> io::Result<Private<Stream>> {
    Ok(Private(listener.accept()?.0))
}

pub(crate) fn stop_listening(_: &Listener, folder: &Path, name: &str) {
    let _ = connect(folder, name);
}

/// A blocking socket has no such call here, so everything goes to the sending thread.
pub fn try_send<T>(_: &T, _: &[u8]) -> io::Result<usize> {
    Err(io::ErrorKind::WouldBlock.into())
}
