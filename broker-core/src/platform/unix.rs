use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use socket2::{Domain, SockAddr, SockRef, Socket, Type};

use super::Private;

pub(crate) type Stream = UnixStream;
pub(crate) type Listener = UnixListener;

/// The shortest limit on a socket's path among the systems that we run on.
const MAX_SOCKET_PATH_BYTES: usize = 100;

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Whoever may read or write the folder may do the same with what is in it.
fn permissions_within(folder: &Path) -> io::Result<Permissions> {
    Ok(Permissions::from_mode(fs::metadata(folder)?.permissions().mode() & 0o666))
}

pub(crate) fn open_file(folder: &Path, name: &str) -> io::Result<Private<File>> {
    let open = |options: &mut OpenOptions| Private::new(|| options.read(true).write(true).open(folder.join(name)));
    match open(&mut OpenOptions::new()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let file = open(OpenOptions::new().create_new(true).mode(0o600))?;
            file.set_permissions(permissions_within(folder)?)?;
            Ok(file)
        }
        opened => opened,
    }
}

pub(crate) fn open_direct(path: &Path) -> io::Result<Private<File>> {
    let flags = cfg_select! {
        target_os = "linux" => { libc::O_DIRECT }
        _ => { 0 }
    };
    Private::new(|| OpenOptions::new().read(true).write(true).custom_flags(flags).open(path))
}

/// What the owner of a store locks. The folder itself cannot be deleted from under a store that is in use.
pub(crate) fn open_lock(folder: &Path) -> io::Result<Private<File>> {
    Private::new(|| File::open(folder))
}

pub(crate) fn flush_folder(folder: &Path) -> io::Result<()> {
    open_lock(folder)?.sync_all()
}

pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// A failed write that this reports is not reported again by the next flush.
pub(crate) fn start_flush(file: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
        // SAFETY: the descriptor is open, and the call touches no memory of ours.
        if unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } != 0 {
            let error = io::Error::last_os_error();
            // A sandbox may not offer the call.
            return if matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EPERM)) { Ok(()) } else { Err(error) };
        }
    }
    let _ = file;
    Ok(())
}

/// After a failed flush Linux keeps the unwritten pages as clean, and recovery would take them for the disk's.
pub(crate) fn forget_cached_pages(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and advice touches no memory of ours.
    unsafe {
        libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED);
    }
    let _ = file;
}

/// Runs `reach` with a path to `name` in `folder` that is short enough for a socket.
fn with_short_path<T>(folder: &Path, name: &str, reach: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let path = folder.join(name);
    if path.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
        reach(path)
    } else if cfg!(target_os = "linux") {
        let folder = open_lock(folder)?;
        reach(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into())
    } else {
        let detour = tempfile::tempdir_in("/tmp")?;
        std::os::unix::fs::symlink(folder, detour.path().join("store"))?;
        reach(detour.path().join("store").join(name))
    }
}

fn new_socket<T: From<Socket> + AsRawFd>() -> io::Result<Private<T>> {
    Private::new(|| Socket::new(Domain::UNIX, Type::STREAM, None).map(T::from))
}

pub(crate) fn listen(folder: &Path, name: &str) -> io::Result<Private<Listener>> {
    let socket = new_socket::<Listener>()?;
    with_short_path(folder, name, |path| SockRef::from(&*socket).bind(&SockAddr::unix(path)?))?;
    // Nobody can connect until it listens, by when only the right users may.
    fs::set_permissions(folder.join(name), permissions_within(folder)?)?;
    SockRef::from(&*socket).listen(libc::SOMAXCONN)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

pub(crate) fn connect(folder: &Path, name: &str) -> io::Result<Private<Stream>> {
    let stream = new_socket::<Stream>()?;
    // A stopped owner's backlog can fill up, and must not hold us.
    stream.set_nonblocking(true)?;
    with_short_path(folder, name, |path| SockRef::from(&*stream).connect(&SockAddr::unix(path)?))?;
    stream.set_nonblocking(false)?;
    Ok(stream)
}

/// Returns `false` if nothing has come in so many milliseconds. With -1 it waits for ever.
fn await_input(socket: &impl AsRawFd, milliseconds: i32) -> bool {
    let mut wanted = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one valid entry.
    unsafe { libc::poll(&raw mut wanted, 1, milliseconds) != 0 }
}

pub(crate) fn is_quiet(stream: &Stream) -> bool {
    !await_input(stream, 0)
}

/// Waits for a connection, or for [`stop_listening`].
pub(crate) fn accept(listener: &Listener) -> io::Result<Private<Stream>> {
    // The wait is apart from the accept because forks must not wait for it.
    await_input(listener, -1);
    let stream = Private::new(|| Ok(listener.accept()?.0))?;
    stream.set_nonblocking(false)?;
    Ok(stream)
}

pub(crate) fn stop_listening(listener: &Listener, folder: &Path, name: &str) {
    // Linux wakes a listener that is shut down. Elsewhere it takes a connection.
    if SockRef::from(listener).shutdown(std::net::Shutdown::Both).is_err() {
        let _ = connect(folder, name);
    }
}

/// Sends what the socket takes without blocking.
pub fn try_send(stream: &impl std::os::fd::AsFd, bytes: &[u8]) -> io::Result<usize> {
    SockRef::from(stream).send_with_flags(bytes, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL)
}
