//! The threads that keep time and write to redb. Both sleep until there is something to do.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::flushing::Progress;
use super::{Clock, Host, Phase, State};
use crate::engine::Engine;
use crate::model::{Result, Timestamp, lock};
use crate::store::{Checkpointed, Checkpointer};

/// Leaves half of the 50 ms that delayed durability promises for the flush itself.
const FLUSH_DELAY: Duration = Duration::from_millis(25);
/// A store that has gone quiet is checkpointed too, so that its space is given back.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(5);
/// The wall clock can be set, so it is read again after this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// Lets requests in between the steps of a long job.
const PAUSE_BETWEEN_TICKS: Duration = Duration::from_micros(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Schedule {
    alarms: BTreeMap<(Instant, u64), Waker>,
    last_alarm: u64,
    flush_at: Option<Instant>,
    checkpoint_at: Option<Instant>,
    no_tick_before: Option<Instant>,
    /// What the ticker knew when it went to sleep.
    wakes_at: Option<Instant>,
    known_due: Option<Timestamp>,
    is_stale: bool,
}

impl Schedule {
    /// Sets an alarm, or gives an existing one a new waker.
    pub fn set_alarm(&mut self, at: Instant, id: Option<u64>, waker: &Waker) -> u64 {
        self.last_alarm += 1;
        let id = id.unwrap_or(self.last_alarm);
        self.alarms.insert((at, id), waker.clone());
        self.is_stale |= self.wakes_at.is_none_or(|planned| at < planned);
        id
    }

    pub fn cancel_alarm(&mut self, at: Instant, id: u64) {
        self.alarms.remove(&(at, id));
    }

    pub fn needs_ticker(&mut self, engine: &Engine, journal: &Progress) -> bool {
        let timers = [
            (journal.has_unflushed(), &mut self.flush_at, FLUSH_DELAY),
            (engine.store.is_dirty(), &mut self.checkpoint_at, CHECKPOINT_DELAY),
        ];
        for (is_needed, at, delay) in timers {
            if is_needed && at.is_none() {
                *at = Some(Instant::now() + delay);
                self.is_stale = true;
            }
        }
        if let Some(due) = engine.next_due().filter(|&due| self.known_due.is_none_or(|known| due < known)) {
            (self.known_due, self.is_stale) = (Some(due), true);
        }
        std::mem::take(&mut self.is_stale)
    }
}

impl Host {
    /// Returns why it stopped.
    pub(super) fn run_ticker(&self) -> Phase {
        loop {
            self.do_what_is_due(&mut self.lock());
            let mut state = lock(&self.state);
            if state.running().is_none() {
                return state.phase;
            }
            let sleep = self.plan(&mut state).map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            drop(self.ticker.wait_timeout(state, sleep).unwrap_or_else(PoisonError::into_inner));
        }
    }

    fn do_what_is_due(&self, state: &mut State) {
        let now = Instant::now();
        while let Some(alarm) = state.schedule.alarms.first_entry().filter(|alarm| alarm.key().0 <= now) {
            state.woken.push(alarm.remove());
        }
        let Some(engine) = state.engine.as_mut() else { return };
        if state.schedule.flush_at.take_if(|at| *at <= now).is_some() {
            state.journal.want_flush(engine.store.lsn());
        }
        if state.schedule.checkpoint_at.take_if(|at| *at <= now).is_some() {
            engine.store.freeze();
        }
        if state.schedule.no_tick_before.is_none_or(|at| at <= now) {
            let pause = match self.tick(state) {
                Ok(_) => PAUSE_BETWEEN_TICKS,
                Err(error) => {
                    tracing::error!("timers and clean-up are held up: {error}");
                    PAUSE_AFTER_FAILURE
                }
            };
            state.schedule.no_tick_before = Some(Instant::now() + pause);
        }
    }

    /// Does one step of the engine's due work. Returns whether there was any.
    pub(super) fn tick(&self, state: &mut State) -> Result<bool> {
        let now = self.clock.now();
        let ticked = self.run(state, |engine| {
            let is_due = engine.next_due().is_some_and(|due| due <= now);
            if is_due && !engine.store.is_behind() { engine.tick(now).map(|()| true) } else { Ok(is_due) }
        });
        if !matches!(ticked, Some(Ok(false))) {
            state.woken.append(&mut state.stalled);
        }
        ticked.unwrap_or(Ok(false))
    }

    fn plan(&self, state: &mut State) -> Option<Instant> {
        let (schedule, now) = (&mut state.schedule, self.clock.now());
        schedule.known_due = state.engine.as_ref().and_then(Engine::next_due);
        let wait = schedule.known_due.map(|due| due.since(now).min(LONGEST_SLEEP));
        let wait = wait.filter(|wait| wait.is_zero() || matches!(self.clock, Clock::System));
        let tick_at = wait.and_then(|wait| Some(Instant::now() + wait).max(schedule.no_tick_before));
        let alarm_at = schedule.alarms.first_key_value().map(|(key, _)| key.0);
        schedule.wakes_at = [tick_at, alarm_at, schedule.flush_at, schedule.checkpoint_at].into_iter().flatten().min();
        schedule.wakes_at
    }

    pub(super) fn run_checkpointer(&self, mut redb: Checkpointer) {
        let is_idle = |state: &mut State| state.running().is_some_and(|engine| !engine.store.has_checkpoint());
        while let Some(checkpoint) = {
            let mut state = self.sleep_while(&self.checkpointer, is_idle);
            let backlog = state.running().and_then(|engine| engine.store.backlog());
            state.pace.start(backlog);
            state.running().and_then(|engine| engine.store.take_checkpoint())
        } {
            if redb.is_short_of_room(&checkpoint) {
                self.long_reads.recall();
            }
            self.install(redb.run(&checkpoint).map(Some));
            drop(checkpoint);
            let rows_copied = std::cell::Cell::new(0u32);
            let keep_going = || {
                rows_copied.set(rows_copied.get().wrapping_add(1));
                !rows_copied.get().is_multiple_of(64)
                    || lock(&self.state).running().is_some_and(|engine| !engine.store.is_pressed())
            };
            if lock(&self.state).running().is_some() {
                self.install(redb.compact(keep_going));
            }
        }
        *lock(&self.redb) = Some(redb);
    }

    fn install(&self, outcome: Result<Option<Checkpointed>>) {
        let mut state = self.lock();
        state.pace.finish();
        let old = match (outcome, &mut state.engine) {
            (Ok(Some(done)), Some(engine)) => engine.install(done),
            (Ok(_), _) => return,
            (Err(error), _) => return self.fail(&mut state, &error),
        };
        let State { woken, stalled, .. } = &mut *state;
        woken.append(stalled);
        drop(state);
        drop(old);
    }
}
