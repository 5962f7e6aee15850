//! Keeping frames on their way to a store: as many as the window allows, and again if no answer comes.

use std::collections::BTreeMap;
use std::time::Duration;

use broker_core::transmission::{Collect, Destination, Frame, Progress, StoreId};
use broker_core::{Bytes, ErrorKind, Result, Uuid};

use super::finding::Obstacle;
use super::wire::{Letter, PIECE_BYTES};
use super::{LONGEST_PAUSE, LinkId, Node, Retry};

const FRAME_BYTES: usize = 384 << 10;
const WINDOW_BYTES: usize = 16 << 20;
const WINDOW_FRAMES: usize = 256;
const WINDOW_LANES: usize = 16_384;
/// An answer is given time for what is in flight to cross at this rate.
const SLOWEST_BYTES_A_SECOND: f64 = (512 << 10) as f64;
/// NATS keeps what it has accepted, so silence there mostly means that the other store is away.
const NATS_PATIENCE: Duration = Duration::from_secs(30);
const REMINDER_INTERVAL: Duration = Duration::from_millis(500);
/// Every so many frames, the least urgent lanes get a turn.
const FAIR_EVERY: u64 = 4;

#[derive(Default)]
pub struct Arrived {
    pub frames: Vec<Frame>,
    /// The numbers of those frames, and of the ones of ours that they answer.
    pub to_answer: Vec<u64>,
    pub answered: Vec<u64>,
}

struct Flight {
    lanes: Vec<Uuid>,
    bytes: usize,
    has_reminders: bool,
    sent_at: Duration,
}

#[derive(Default)]
pub struct Window {
    flights: BTreeMap<u64, Flight>,
    /// How far each lane has been sent, and in which frame last.
    lanes: BTreeMap<Uuid, (Progress, u64)>,
    frames: u64,
    resume: Bytes,
    reminds_at: Duration,
    /// Times in a row that an answer has not come.
    silences: u32,
}

impl Window {
    fn bytes(&self) -> usize {
        self.flights.values().map(|flight| flight.bytes).sum()
    }

    fn has_bulk(&self) -> bool {
        self.flights.values().any(|flight| flight.bytes > PIECE_BYTES)
    }

    /// Large messages take none of the room of small ones.
    fn has_room(&self) -> bool {
        let small: usize = self.flights.values().map(|flight| flight.bytes).filter(|&bytes| bytes <= PIECE_BYTES).sum();
        small < WINDOW_BYTES && self.flights.len() < WINDOW_FRAMES && self.lanes.len() < WINDOW_LANES
    }

    fn land(&mut self, number: u64) {
        let Some(flight) = self.flights.remove(&number) else { return };
        self.silences = 0;
        for lane in flight.lanes {
            if self.lanes.get(&lane).is_some_and(|sent| sent.1 == number) {
                self.lanes.remove(&lane);
            }
        }
    }

    fn deadline(&self, is_over_nats: bool) -> Option<Duration> {
        let patience = if is_over_nats {
            NATS_PATIENCE
        } else {
            (Duration::from_secs(1) * (1 << self.silences.min(3))).min(LONGEST_PAUSE)
        };
        let (_, oldest) = self.flights.first_key_value()?;
        Some(oldest.sent_at + patience + Duration::from_secs_f64(self.bytes() as f64 / SLOWEST_BYTES_A_SECOND))
    }
}

impl Node {
    pub(super) fn deliver(
        &mut self,
        peer: StoreId,
        Arrived { frames, to_answer: answers, answered }: Arrived,
    ) -> Result<()> {
        let delivered = match self.store.deliver(peer, frames) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::InvalidArgument | ErrorKind::Limit | ErrorKind::Denied | ErrorKind::Unavailable
                ) =>
            {
                tracing::warn!(
                    "what store {:?} sent was not taken, and will come again: {error}",
                    self.name_of(peer).cloned().unwrap_or_default()
                );
                return Ok(());
            }
            outcome => outcome?,
        };
        let window = self.windows.entry(peer).or_default();
        answered.into_iter().for_each(|number| window.land(number));
        delivered.rewound.iter().for_each(|lane| drop(window.lanes.remove(lane)));
        let mut frame = delivered.answer;
        if window.has_bulk() {
            frame.withhold_forgetting();
        }
        if let Some(&(link, _)) = self.paths.get(&peer).filter(|_| !answers.is_empty()) {
            self.post(link, peer, &Letter::Frame { number: None, answers, frame });
        }
        Ok(())
    }

    /// Sends a store what waits for it.
    pub(super) fn serve(&mut self, destination: &Destination) -> Result<Option<Obstacle>> {
        let link = match self.path_to(destination) {
            Ok(link) => link,
            Err(obstacle) => return Ok(Some(obstacle)),
        };
        let (peer, is_over_nats) = (destination.id, self.links.get(&link).is_some_and(|link| link.neighbour.is_none()));
        let mut window = self.windows.remove(&peer).unwrap_or_default();
        if window.deadline(is_over_nats).is_some_and(|deadline| deadline <= self.now) {
            window = Window { silences: window.silences + 1, ..Window::default() };
        }
        let outcome = self.fill(&mut window, link, destination);
        let (deadline, is_silent) = (window.deadline(is_over_nats).unwrap_or(Duration::MAX), window.silences > 0);
        let awaits_reminder = destination.has_reminders
            && !window.flights.values().any(|flight| flight.has_reminders)
            && window.has_room();
        self.wake_by(if awaits_reminder { deadline.min(window.reminds_at) } else { deadline });
        self.windows.insert(peer, window);
        let silence = || format!("store {:?} has not answered", self.name_of(peer).cloned().unwrap_or_default());
        outcome.map(|()| is_silent.then(|| (silence(), Retry { at: deadline, ..Retry::default() })))
    }

    fn fill(&mut self, window: &mut Window, link: LinkId, destination: &Destination) -> Result<()> {
        let is_reminding = window.flights.values().any(|flight| flight.has_reminders);
        let mut reminds = destination.has_reminders && !is_reminding && window.reminds_at <= self.now;
        let mut from =
            if window.frames.is_multiple_of(FAIR_EVERY) { std::mem::take(&mut window.resume) } else { Bytes::new() };
        let mut is_from_start = from.is_empty();
        while window.has_room() && (destination.has_messages || reminds) {
            let in_flight = window.lanes.iter().map(|(lane, sent)| (*lane, sent.0.clone())).collect();
            let takes_large = window.bytes() < WINDOW_BYTES;
            let collected = self.store.collect(Collect {
                peer: destination.id,
                in_flight,
                from,
                bytes: FRAME_BYTES,
                takes_large,
                reminds,
            })?;
            if std::mem::take(&mut reminds) {
                window.reminds_at =
                    self.now + if collected.has_more_reminders { Duration::ZERO } else { REMINDER_INTERVAL };
            }
            let has_sent = !collected.frame.is_empty();
            if has_sent {
                let (number, has_reminders) = (self.number(), collected.frame.has_receipts());
                let bytes = self.post(
                    link,
                    destination.id,
                    &Letter::Frame { number: Some(number), answers: Vec::new(), frame: collected.frame },
                );
                let lanes = collected.lanes.iter().map(|(lane, _)| *lane).collect();
                window.flights.insert(number, Flight { lanes, bytes, has_reminders, sent_at: self.now });
                window.lanes.extend(collected.lanes.into_iter().map(|(lane, progress)| (lane, (progress, number))));
                window.frames += 1;
            }
            match collected.resume {
                Some(resume) => (window.resume, from) = (resume.clone(), resume),
                None if is_from_start && !collected.has_more => break,
                None => (from, is_from_start) = (Bytes::new(), true),
            }
        }
        Ok(())
    }
}
