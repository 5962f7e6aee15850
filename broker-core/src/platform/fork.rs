//! Keeping a store's descriptors out of forked children.
//!
//! A child that kept them would hold the store's lock after its parent died, hide the parent's death from the other
//! end of a socket, and write to the store when it dropped what it inherited.

use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, Once};

static DESCRIPTORS: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HELD_OVER_FORK: Cell<Option<MutexGuard<'static, Vec<RawFd>>>> = const { Cell::new(None) };
}

fn descriptors() -> MutexGuard<'static, Vec<RawFd>> {
    crate::model::lock(&DESCRIPTORS)
}

/// Differs in a forked child from what it was in the parent.
pub(crate) fn fork_generation() -> u64 {
    GENERATION.load(Ordering::Relaxed)
}

extern "C" fn before_fork() {
    HELD_OVER_FORK.set(Some(descriptors()));
}

extern "C" fn in_parent() {
    HELD_OVER_FORK.take();
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    let Some(mut descriptors) = HELD_OVER_FORK.take() else { return };
    // SAFETY: these calls are async-signal-safe, and touch only our own descriptors. Each stays open, on the null
    // device, so that its number is not reused while an inherited object still names it.
    unsafe {
        let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        for descriptor in descriptors.drain(..) {
            if libc::dup2(null, descriptor) < 0 {
                libc::close(descriptor);
            }
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        libc::close(null);
    }
}

/// A file or socket that no forked child gets.
#[derive(Debug)]
pub struct Private<T: AsRawFd>(ManuallyDrop<T>);

impl<T: AsRawFd> Private<T> {
    /// No fork happens while `open` runs, so it must not block.
    pub fn new(open: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        static HANDLERS: Once = Once::new();
        // SAFETY: the handlers are plain functions that live as long as this library.
        HANDLERS.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) });
        let mut descriptors = descriptors();
        let opened = open()?;
        descriptors.push(opened.as_raw_fd());
        Ok(Self(ManuallyDrop::new(opened)))
    }
}

impl<T: AsRawFd> Deref for Private<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsRawFd> Drop for Private<T> {
    fn drop(&mut self) {
        let mut descriptors = descriptors();
        descriptors.retain(|&descriptor| descriptor != self.0.as_raw_fd());
        // SAFETY: this is its only drop. It is done by hand so that no fork comes between the list and the close.
        unsafe { ManuallyDrop::drop(&mut self.0) };
    }
}
