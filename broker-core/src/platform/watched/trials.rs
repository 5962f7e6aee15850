//! Finding out whether watching writes pays. On some machines a core that spins slows the disk's own work.

use std::time::{Duration, Instant};

/// So many writes in a row are made in one way, so that the system settles into it.
const RUN: u64 = 16;
/// Of each cycle of writes, the first few runs try the two ways in turn.
const TRIED: u64 = 8 * RUN;
const CYCLE: u64 = 8 * TRIED;
/// A longer gap between two writes says nothing about the way that the first was made.
const LONGEST_GAP: Duration = Duration::from_millis(1);

pub(super) struct Trials {
    writes: u64,
    /// When the last write began and whether it was watched, if it was on trial.
    last: Option<(Instant, bool)>,
    /// The time from write to write, sleeping and then watching. Older trials count for less.
    spent: [Duration; 2],
}

impl Trials {
    pub const fn new() -> Self {
        Self { writes: 0, last: None, spent: [Duration::ZERO; 2] }
    }

    /// Whether to watch a write that begins `now`. The first run sleeps, so a process with few commits sets nothing up.
    pub fn should_watch(&mut self, now: Instant) -> bool {
        if let Some((began, was_watched)) = self.last.take() {
            self.spent[usize::from(was_watched)] += (now - began).min(LONGEST_GAP);
        }
        let turn = self.writes % CYCLE;
        self.writes += 1;
        if turn >= TRIED {
            let [sleeping, watching] = self.spent;
            return watching < sleeping;
        }
        if turn == 0 {
            self.spent = self.spent.map(|spent| spent * 3 / 4);
        }
        self.last.insert((now, turn / RUN % 2 == 1)).1
    }
}
