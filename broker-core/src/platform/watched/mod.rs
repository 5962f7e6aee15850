//! Waiting for a durable write without going to sleep. On a fast disk, being woken is a good part of the wait.

mod trials;

use std::fs::{File, TryLockError};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use io_uring::{IoUring, opcode, types};

use super::fork_generation;
use trials::Trials;

/// A write is watched for this long at most. Any longer, and it is late.
const WATCH: Duration = Duration::from_micros(200);
/// Between two offers of the processor. The system may need it, since it sees a write through on threads of its own.
const YIELD_GAP: Duration = Duration::from_micros(3);
/// One write in so many is slept through. Waking is when the system moves a thread to where the disk answers soonest.
const SLEEP_EVERY: u64 = 15;
/// Each write pays off this much lateness, so watching on a slow disk or a busy processor costs no more than that.
const REPAYMENT: Duration = Duration::from_micros(5);
/// Nothing is watched while this much is outstanding.
const TOLERATED: Duration = Duration::from_millis(1);
const MOST_LATENESS: Duration = Duration::from_millis(10);
/// How long a write that a killed process has left behind may take.
const LONGEST_LANDING: Duration = Duration::from_secs(5);

/// One for the process, so that only one of its threads ever spins.
static WATCHER: Mutex<Watcher> =
    Mutex::new(Watcher { writes: 0, trials: Trials::new(), lateness: Duration::ZERO, ring: None });

struct Watcher {
    writes: u64,
    trials: Trials,
    lateness: Duration,
    ring: Option<Ring>,
}

struct Ring {
    /// `None` if the system offers none.
    queues: Option<IoUring>,
    fork_generation: u64,
}

/// Returns whether writes to the file may be watched. It must come before any write, watched or not.
pub(crate) fn prepare_to_watch(file: &File) -> io::Result<bool> {
    let mut about = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the descriptor is open, and the call fills in `about` if it succeeds.
    let kind =
        unsafe { (libc::fstatfs(file.as_raw_fd(), about.as_mut_ptr()) == 0).then(|| about.assume_init().f_type) };
    // Some releases of btrfs complete such a write without making it durable, so only these two are trusted.
    if ![libc::EXT4_SUPER_MAGIC as _, libc::XFS_SUPER_MAGIC as _].contains(&kind.ok_or_else(io::Error::last_os_error)?)
    {
        return Ok(false);
    }
    // A watched write can outlive a killed process. It keeps that one's file open, and so this lock, until it lands.
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(_) if started.elapsed() < LONGEST_LANDING => std::thread::sleep(Duration::from_millis(1)),
            Err(_) => return Err(io::Error::other("another program has a lock on the journal")),
        }
    }
}

/// A system call filter may kill the process for io_uring rather than refuse it, and can be put on at any time.
fn is_filtered() -> bool {
    // SAFETY: this only asks.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) != 0 }
}

/// Returns whether all of `bytes` are durable, in a file that is [prepared](prepare_to_watch).
pub(crate) fn try_write_durably(file: &File, offset: u64, bytes: &[u8]) -> io::Result<bool> {
    let Ok(mut watcher) = WATCHER.try_lock() else { return Ok(false) };
    watcher.writes += 1;
    watcher.lateness = watcher.lateness.saturating_sub(REPAYMENT);
    let now = Instant::now();
    if !watcher.trials.should_watch(now)
        || watcher.writes % SLEEP_EVERY == 0
        || watcher.lateness >= TOLERATED
        || is_filtered()
    {
        return Ok(false);
    }
    let late_at = now + WATCH;
    let result = watcher.ring().write(file, offset, bytes, late_at);
    watcher.lateness = (watcher.lateness + late_at.elapsed()).min(MOST_LATENESS);
    match result {
        None => Ok(false),
        // It could not start at once, or the file system or the kernel has no such write.
        Some(result) if [libc::EAGAIN, libc::EOPNOTSUPP, libc::EINVAL].contains(&-result) => Ok(false),
        Some(result @ ..0) => Err(io::Error::from_raw_os_error(-result)),
        Some(written) => Ok(written as usize == bytes.len()),
    }
}

impl Watcher {
    fn ring(&mut self) -> &mut Ring {
        let fork_generation = fork_generation();
        // A parent's ring is not mapped in its child, and its descriptor may have been closed and reused.
        std::mem::forget(self.ring.take_if(|ring| ring.fork_generation != fork_generation));
        self.ring.get_or_insert_with(|| Ring { queues: IoUring::builder().dontfork().build(1).ok(), fork_generation })
    }
}

impl Ring {
    /// Returns the bytes written or a negated error number, unless it submitted nothing.
    fn write(&mut self, file: &File, offset: u64, bytes: &[u8], late_at: Instant) -> Option<i32> {
        let queues = self.queues.as_mut()?;
        let write = opcode::Write::new(types::Fd(file.as_raw_fd()), bytes.as_ptr(), bytes.len().try_into().ok()?);
        // One that cannot start at once would otherwise be handed to another thread, which is slower than sleeping.
        let write = write.offset(offset).rw_flags(libc::RWF_DSYNC | libc::RWF_NOWAIT).build();
        // SAFETY: the file and the bytes outlive this call, which either sees the write complete or drops it unsubmitted.
        let is_queued = unsafe { queues.submission().push(&write) }.is_ok();
        if !is_queued || !matches!(queues.submit(), Ok(1)) {
            // The program may have closed its descriptor, and be using that number for something else.
            std::mem::forget(self.queues.take());
            return None;
        }
        let mut yielded_at = Instant::now();
        loop {
            if let Some(completion) = queues.completion().next() {
                return Some(completion.result());
            }
            let now = Instant::now();
            if now >= late_at {
                // If a signal cuts this short, it is tried again.
                let _ = queues.submit_and_wait(1);
            } else if now >= yielded_at + YIELD_GAP {
                std::thread::yield_now();
                yielded_at = Instant::now();
            } else {
                std::hint::spin_loop();
            }
        }
    }
}
