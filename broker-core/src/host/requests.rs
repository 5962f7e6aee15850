//! Seeing a request through: repeating it when it is woken, timing it out, and holding its answer until it is durable.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Clock, Host, Patience, Phase, State, deadline_after};
use crate::engine::{Answer, Session, Stall, TxId};
use crate::model::limits::check_duration;
use crate::model::request::{Action, Reply, Request};
use crate::model::{Durability, Error, Result, error};
use crate::store::{Layers, Lsn};

/// Why a request has no reply.
#[derive(Debug)]
pub(crate) enum Fault {
    Error(Error),
    /// The engine has gone, with every open transaction.
    Lost,
    /// The same, but the request may have been carried out first.
    LostInDoubt,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// An answer, and what it waits for once it is durable.
struct Answered {
    answer: Answer,
    /// The request left DDL at work on the dialogs.
    is_sweeping: bool,
    pause: Option<Duration>,
}

/// The time-out of a request that waits. Dropping it takes the alarm off the schedule.
struct Timeout<'a> {
    host: &'a Host,
    /// Whether it is for a lock, and when it passes.
    deadline: Option<(bool, Option<Instant>)>,
    alarm: Option<(Instant, u64)>,
}

impl Timeout<'_> {
    /// Returns `false` if the time has run out.
    fn extend(&mut self, state: &mut State, for_lock: bool, duration: Duration, waker: &Waker) -> bool {
        if self.deadline.is_none_or(|deadline| deadline.0 != for_lock) {
            self.cancel(state);
            self.deadline = Some((for_lock, deadline_after(duration)));
        }
        let Some((_, Some(at))) = self.deadline else { return true };
        let has_time = at > Instant::now();
        if has_time {
            self.alarm = Some((at, state.schedule.set_alarm(at, self.alarm.map(|alarm| alarm.1), waker)));
        }
        has_time
    }

    fn cancel(&mut self, state: &mut State) {
        if let Some((at, id)) = self.alarm.take() {
            state.schedule.cancel_alarm(at, id);
        }
    }
}

impl Drop for Timeout<'_> {
    fn drop(&mut self) {
        if self.alarm.is_some() {
            self.cancel(&mut self.host.lock());
        }
    }
}

impl Host {
    pub async fn call(self: &Arc<Self>, session: &Session, request: &mut Request) -> Result<Reply, Fault> {
        if matches!(request.action, Action::Backup { .. } | Action::Check | Action::AdvanceClock(_)) {
            self.lock().running().ok_or(Fault::Lost)?.permit(session, request)?;
            return Box::pin(self.maintain(&request.action)).await;
        }
        // Nothing goes to another machine before it is flushed.
        let durability =
            if matches!(request.action, Action::Transmit(_)) { Durability::Full } else { session.durability };
        let mut timeout = Timeout { host: self, deadline: None, alarm: None };
        let Answered { answer, is_sweeping, pause } =
            poll_fn(|cx| self.poll_request(session, request, &mut timeout, cx.waker())).await?;
        if !poll_fn(|cx| self.poll_durable(answer.shows, durability, cx.waker())).await {
            return Err(Fault::LostInDoubt);
        }
        if is_sweeping {
            poll_fn(|cx| self.poll_swept(cx.waker())).await;
        }
        if let Some(pause) = pause {
            timeout.deadline = None;
            poll_fn(|cx| self.poll_paused(&mut timeout, pause, cx.waker())).await;
        }
        Ok(answer.reply)
    }

    fn poll_request(
        &self,
        session: &Session,
        request: &mut Request,
        timeout: &mut Timeout,
        waker: &Waker,
    ) -> Poll<Result<Answered, Fault>> {
        let Some(mut state) =
            (if Patience::current() == Patience::Trying { self.lock_soon() } else { Some(self.lock()) })
        else {
            return Poll::Pending;
        };
        let is_behind = state.running().is_some_and(|engine| engine.store.is_behind());
        match request.action {
            _ if !state.sessions.contains_key(&session.number) => return Poll::Ready(Err(Fault::Lost)),
            Action::Step { first: true, .. } if state.phase == Phase::Closing => return state.stall(waker),
            Action::Commit { .. } | Action::Purge { .. } | Action::Transmit(_) if is_behind => {
                return state.stall(waker);
            }
            // The old session must be unable to commit before anyone is told that it did not.
            Action::Receipt { session: old, .. } => {
                if let Some(old) = state.sessions.values().find(|session| session.id == old).copied() {
                    self.end_session_locked(&mut state, &old, true);
                }
            }
            _ => {}
        }
        let outcome = self.run(&mut state, |engine| {
            let (sweeps_before, backlog) = (engine.sweeps_started(), engine.store.backlog());
            match engine.execute(session, request, &|| self.clock.now(), waker) {
                Ok(answer) => {
                    Ok(Ok((answer, engine.sweeps_started() > sweeps_before, backlog.zip(engine.store.backlog()))))
                }
                Err(Stall::Failed(error)) => Err(error),
                Err(Stall::Messages) => Ok(Err(None)),
                Err(Stall::Lock(timed_out)) => Ok(Err(Some(timed_out))),
            }
        });
        let outcome = match (outcome, &mut request.action) {
            (None, _) => Err(Fault::Lost),
            (Some(Err(error)), _) => Err(error.into()),
            (Some(Ok(Ok((answer, is_sweeping, backlogs)))), _) => {
                let pause = backlogs.and_then(|(before, after)| state.pace.pause(before, after));
                Ok(Answered { answer, is_sweeping, pause })
            }
            (Some(Ok(Err(timed_out))), Action::Step { tx, lock_timeout, step, .. }) => {
                let duration = step.timeout_mut().filter(|_| timed_out.is_none()).unwrap_or(lock_timeout);
                if timeout.extend(&mut state, timed_out.is_some(), *duration, waker) {
                    return Poll::Pending;
                }
                state.running().into_iter().for_each(|engine| engine.stop_waiting(TxId(session.number, *tx)));
                let answer = Answer { reply: step.empty_reply(), shows: 0 };
                timed_out.map_or(Ok(Answered { answer, is_sweeping: false, pause: None }), |error| Err(error.into()))
            }
            (Some(Ok(Err(_))), _) => Err(error!(Internal, "only a step can wait").into()),
        };
        timeout.cancel(&mut state);
        state.will_flush = outcome.as_ref().is_ok_and(|done| !self.is_durable(done.answer.shows, session.durability));
        Poll::Ready(outcome)
    }

    fn poll_swept(&self, waker: &Waker) -> Poll<()> {
        let mut state = self.lock();
        if state.running().is_some_and(|engine| engine.is_sweeping()) { state.stall(waker) } else { Poll::Ready(()) }
    }

    fn poll_paused(&self, timeout: &mut Timeout, pause: Duration, waker: &Waker) -> Poll<()> {
        let mut state = self.lock();
        if state.running().is_some() && state.pace.is_checkpointing() && timeout.extend(&mut state, false, pause, waker)
        {
            return state.stall(waker);
        }
        timeout.cancel(&mut state);
        Poll::Ready(())
    }

    async fn maintain(self: &Arc<Self>, action: &Action) -> Result<Reply, Fault> {
        match *action {
            Action::AdvanceClock(duration) => self.advance_clock(duration).await.map(Reply::Done),
            Action::Backup { ref to, with_identity } => self.back_up(to.clone(), with_identity).await.map(Reply::Done),
            _ => self.check().await.map(Reply::Checked),
        }
    }

    async fn advance_clock(&self, duration: Duration) -> Result<(), Fault> {
        let Clock::Manual(clock) = &self.clock else {
            return Err(error!(InvalidArgument, "only the clock of a broker for testing can be advanced").into());
        };
        check_duration("a step of the clock", duration)?;
        clock.fetch_add(duration.as_micros() as i64, Ordering::Relaxed);
        poll_fn(|cx| self.poll_caught_up(cx.waker())).await?;
        self.durable_state(|_| ()).await.map(drop)
    }

    fn poll_caught_up(&self, waker: &Waker) -> Poll<Result<()>> {
        loop {
            let mut state = self.lock();
            if state.running().is_some_and(|engine| engine.store.is_behind()) {
                return state.stall(waker);
            }
            if !self.tick(&mut state)? {
                return Poll::Ready(Ok(()));
            }
        }
    }

    /// Something read from the store, and the latest commit that it shows, once that is on disk.
    pub(super) async fn durable_state<T>(&self, read: impl FnOnce(&Layers) -> T) -> Result<(T, Lsn), Fault> {
        let current = self.lock().running().map(|engine| (read(engine.store.rows()), engine.store.lsn()));
        let (value, lsn) = current.ok_or(Fault::Lost)?;
        poll_fn(|cx| self.poll_durable(lsn, Durability::Full, cx.waker()))
            .await
            .then_some((value, lsn))
            .ok_or(Fault::Lost)
    }
}

impl State {
    fn stall<T>(&mut self, waker: &Waker) -> Poll<T> {
        self.stalled.push(waker.clone());
        Poll::Pending
    }
}
