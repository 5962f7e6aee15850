//! Watching a pipe for a moment before sleeping on it. Being woken takes longer than most answers do.

use std::time::{Duration, Instant};

use super::Pipe;

const WATCH_TIME: Duration = Duration::from_micros(300);
const MOST_SKIPS: u32 = 1024;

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
