//! Writing without going to sleep. On a fast disk, being woken again is a good part of the wait.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use io_uring::{IoUring, opcode, types};

use super::{fork_generation, write_at};

/// A write is watched for this long at most. Any longer, and it is late.
const WATCH: Duration = Duration::from_micros(100);
/// Between two offers of the processor. The system may need it, since it finishes a write on a thread of its own.
const YIELD_GAP: Duration = Duration::from_micros(3);
/// About what watching saves on a write. Lateness is paid off at this rate.
const SAVING: Duration = Duration::from_micros(5);
/// With more lateness than this outstanding, the disk is slow or the processors are busy, and nothing is watched.
const TOLERATED: Duration = Duration::from_micros(500);
const MOST_LATENESS: Duration = Duration::from_millis(5);

/// One for the process, so that only one of its threads ever spins. It starts behind, so that a few commits set nothing up.
static WATCHER: Mutex<Watcher> = Mutex::new(Watcher { lateness: Duration::from_micros(750), ring: None });

struct Watcher {
    lateness: Duration,
    ring: Option<Ring>,
}

struct Ring {
    /// `None` if the system offers none, as in most containers.
    queues: Option<IoUring>,
    fork_generation: u64,
}

/// Like [`write_at`], for a file that is open for direct access.
pub(crate) fn write_watched(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let Ok(mut watcher) = WATCHER.try_lock() else { return write_at(file, offset, bytes) };
    let late_at = Instant::now() + WATCH;
    // A plain write of the same bytes makes up for whatever the ring did not do, or else tells why it cannot.
    if !(watcher.lateness < TOLERATED && watcher.ring().write(file, offset, bytes, late_at)) {
        write_at(file, offset, bytes)?;
    }
    watcher.lateness = (watcher.lateness + late_at.elapsed()).saturating_sub(SAVING).min(MOST_LATENESS);
    Ok(())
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
    /// Returns whether all was written. Either way, nothing is in flight afterwards.
    fn write(&mut self, file: &File, offset: u64, bytes: &[u8], late_at: Instant) -> bool {
        let (Some(queues), Ok(length)) = (&mut self.queues, bytes.len().try_into()) else { return false };
        // Without this flag, a write that cannot start at once is handed to another thread, which is slower still.
        let write = opcode::Write::new(types::Fd(file.as_raw_fd()), bytes.as_ptr(), length).rw_flags(libc::RWF_NOWAIT);
        // SAFETY: the file and the bytes outlive this call, which either sees the write complete or drops it unsubmitted.
        let is_queued = unsafe { queues.submission().push(&write.offset(offset).build()) }.is_ok();
        if !is_queued || !matches!(queues.submit(), Ok(1)) {
            self.queues = None;
            return false;
        }
        let mut yielded_at = Instant::now();
        loop {
            if let Some(completion) = queues.completion().next() {
                return u32::try_from(completion.result()) == Ok(length);
            }
            let now = Instant::now();
            if now >= late_at {
                // If a signal cuts this short, it is tried again.
                let _ = queues.submit_and_wait(1);
            } else if now >= yielded_at + YIELD_GAP {
                std::thread::yield_now();
                yielded_at = now;
            } else {
                std::hint::spin_loop();
            }
        }
    }
}
