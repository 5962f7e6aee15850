//! Watching queues: rollbacks in a row, and when to tell an outside activator that a reader is wanted.

use std::time::Duration;

use super::Engine;
use super::catalog::{Database, EventNotification, Id, Queue, Service};
use super::change::QUEUE_ACTIVATION;
use super::waiters::Interest;
use crate::model::{Result, Timestamp};

/// One more reader is asked for at most this often.
const READER_INTERVAL: Duration = Duration::from_secs(5);
/// A notification that brought no reader is repeated after this long.
const REPEAT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Inactive,
    Notified,
    ReceivesOccurring,
}

#[derive(Default)]
pub(super) struct Monitor {
    pub rollbacks: u32,
    pub last_failure: Option<String>,
    /// Whether it has a QUEUE_ACTIVATION notification.
    pub notifies: bool,
    pub state: State,
    pub last_empty: Option<Timestamp>,
    pub last_activated: Option<Timestamp>,
    look_at: Option<Timestamp>,
}

impl Monitor {
    pub fn due(&self) -> Option<Timestamp> {
        self.look_at
    }

    pub fn note_receive(&mut self, was_empty: bool, clock: &dyn Fn() -> Timestamp) {
        self.last_empty = was_empty.then(clock).or(self.last_empty);
        if self.state == State::Notified {
            self.state = State::ReceivesOccurring;
            self.look_at = self.notifies.then(clock);
        }
    }

    fn reader_wanted_at(&self) -> Timestamp {
        match self.state {
            State::Inactive => Timestamp::default(),
            State::Notified => self.last_activated.unwrap_or_default() + REPEAT_INTERVAL,
            State::ReceivesOccurring => self.last_activated.max(self.last_empty).unwrap_or_default() + READER_INTERVAL,
        }
    }
}

impl Engine {
    /// Brings what is kept for each queue and service in line with the catalog.
    pub(super) fn watch_queues(&mut self) {
        let catalog = &self.catalog;
        self.traffic.retain(|&queue, _| catalog.get::<Queue>(queue).is_some());
        self.windows.retain(|&service, _| catalog.get::<Service>(service).is_some());
        self.monitors.retain(|&queue, _| catalog.get::<Queue>(queue).is_some_and(|queue| queue.enabled));
        self.monitors.values_mut().for_each(|monitor| (monitor.notifies, monitor.look_at) = (false, None));
        for notification in catalog.every::<EventNotification>() {
            if let Some(queue) = notification.queue.filter(|&queue| notification.activates(queue)) {
                self.monitors.entry(queue).or_default().notifies = true;
            }
        }
        self.prompt_monitors();
    }

    /// Has the next tick look at each watched queue that has just got its first message, or lost its last.
    pub(super) fn prompt_monitors(&mut self) {
        for (&queue, monitor) in self.monitors.iter_mut().filter(|(_, monitor)| monitor.notifies) {
            let services = self.catalog.get::<Queue>(queue).map_or(&[][..], |queue| &queue.services);
            if services.iter().any(|service| self.tallies.get(service).is_some_and(|tally| tally.ready > 0)) {
                monitor.look_at.get_or_insert_default();
            } else {
                (monitor.state, monitor.look_at) = (State::Inactive, None);
            }
        }
    }

    pub(super) fn run_monitors(&mut self, now: Timestamp) -> Result<()> {
        let is_due = |monitor: &Monitor| monitor.look_at.is_some_and(|due| due <= now);
        let due: Vec<Id> = self.monitors.iter().filter(|(_, monitor)| is_due(monitor)).map(|(&id, _)| id).collect();
        for id in due {
            let Some(queue) = self.catalog.get::<Queue>(id).cloned() else { continue };
            let wants_reader = queue.enabled
                && self.catalog.get::<Database>(queue.database).is_some_and(|database| database.enabled)
                && self.counts(&queue).ready > 0
                && self.waiters.count(Interest::Queue(id)) == 0;
            let monitor = self.monitors.entry(id).or_default();
            let wanted_at = monitor.reader_wanted_at();
            if wants_reader && wanted_at <= now {
                (monitor.state, monitor.last_activated) = (State::Notified, Some(now));
                monitor.look_at = Some(monitor.reader_wanted_at());
                self.change(now, false, |change| change.notify_queue(&queue, QUEUE_ACTIVATION))?;
            } else {
                monitor.look_at = Some(if wanted_at > now { wanted_at } else { now + READER_INTERVAL });
            }
        }
        Ok(())
    }
}
