//! Slowing a writer that outruns checkpoints a little at each commit, where it would be stopped for long at a few.

use std::time::{Duration, Instant};

use crate::store::Backlog;

/// The pause is never longer than this many times what the commit will cost a checkpoint.
const STEEPEST: f64 = 8.0;
/// It takes longer than this to sleep and be woken.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
/// The last checkpoint may have been slow only because the process was stopped.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Pace {
    /// When the checkpoint in progress started, and its size, if it is one of large rows.
    current: Option<(Instant, u64)>,
    /// As the last such checkpoint went.
    seconds_per_byte: f64,
}

impl Pace {
    pub fn start(&mut self, backlog: Option<Backlog>) {
        self.current = backlog.map(|backlog| (Instant::now(), backlog.frozen));
    }

    pub fn finish(&mut self) {
        if let Some((started, bytes)) = self.current.take() {
            self.seconds_per_byte = started.elapsed().as_secs_f64() / bytes as f64;
        }
    }

    pub fn is_checkpointing(&self) -> bool {
        self.current.is_some()
    }

    /// How long to hold back whoever has taken the backlog from `before` to `after`.
    pub fn pause(&self, before: Backlog, after: Backlog) -> Option<Duration> {
        let (started, _) = self.current?;
        // A very large commit is slow enough as it is, and its rows may be gone before the next checkpoint.
        let added = after.active.checked_sub(before.active).filter(|&added| added <= after.usual / 8)?;
        let saved = (started.elapsed().as_secs_f64() / self.seconds_per_byte).min(after.frozen as f64);
        // From 0 with one checkpoint's worth unsaved to 1 with two, where commits are stopped.
        let excess = ((after.active + after.frozen) as f64 - saved) / after.usual as f64 - 1.0;
        let factor = excess / (1.0 - excess).max(excess / STEEPEST);
        let pause = Duration::try_from_secs_f64(added as f64 * self.seconds_per_byte * factor);
        pause.ok().filter(|&pause| pause >= SHORTEST_PAUSE).map(|pause| pause.min(LONGEST_PAUSE))
    }
}
