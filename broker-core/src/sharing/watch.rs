//! Watching a pipe for a moment before sleeping on it. Being woken takes longer than most answers do.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::Pipe;

const WATCH_TIME: Duration = Duration::from_micros(300);
const MOST_SKIPS: u32 = 1024;
const LARGEST_GAP: u32 = 64;

/// The requests that this process has served.
static REQUESTS: AtomicU32 = AtomicU32::new(0);

/// It gives up for longer after each time that nothing came, so a busy machine or a slow disk costs it little.
#[derive(Default)]
pub(super) struct Watch {
    skips_left: u32,
    skips: u32,
}

impl Watch {
    pub fn for_a_moment(&mut self, pipe: &dyn Pipe) {
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return;
        }
        let started = Instant::now();
        while pipe.is_quiet() {
            if started.elapsed() > WATCH_TIME {
                (self.skips_left, self.skips) = (self.skips, (2 * self.skips + 1).min(MOST_SKIPS));
                return;
            }
        }
        self.skips -= self.skips.div_ceil(8);
    }
}

/// How many clients are at work, judging by the requests that come between those of one.
pub(super) struct Crowd {
    cores: usize,
    clients: f32,
    last_request: u32,
}

impl Crowd {
    pub fn new() -> Self {
        Self { cores: std::thread::available_parallelism().map_or(1, usize::from), clients: 1.0, last_request: 0 }
    }

    pub fn note_request(&mut self) {
        let number = REQUESTS.fetch_add(1, Ordering::Relaxed);
        let gap = number.wrapping_sub(std::mem::replace(&mut self.last_request, number)).min(LARGEST_GAP);
        self.clients += (gap as f32 - self.clients) / 16.0;
    }

    /// Whether both ends of each connection can have a core to watch with.
    pub fn has_cores_to_spare(&self) -> bool {
        2 * self.clients.round() as usize <= self.cores
    }
}
