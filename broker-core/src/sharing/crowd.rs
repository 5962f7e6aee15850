//! How many clients are at work, judging by the requests that come between those of one.

use std::sync::atomic::{AtomicU32, Ordering};

const LARGEST_GAP: u32 = 64;

/// The requests that this process has served.
static REQUESTS: AtomicU32 = AtomicU32::new(0);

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
