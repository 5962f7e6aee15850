//! Counting the messages that pass through each queue, since the store was opened.

use crate::model::Timestamp;

/// How quickly a rate forgets.
const SECONDS: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Meter {
    pub total: u64,
    pub latest: Option<Timestamp>,
    rate: f64,
}

impl Meter {
    pub fn add(&mut self, count: u64, now: Timestamp) {
        *self = Self { total: self.total + count, latest: Some(now), rate: self.rate(now) + count as f64 / SECONDS };
    }

    /// Messages a second, lately.
    pub fn rate(&self, now: Timestamp) -> f64 {
        self.latest.map_or(0.0, |latest| self.rate * (-now.since(latest).as_secs_f64() / SECONDS).exp())
    }
}

/// The places of a queue's two meters.
pub(super) const ARRIVED: usize = 0;
pub(super) const RECEIVED: usize = 1;
