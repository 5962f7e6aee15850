//! What a sender does with the receiver's answers, and what a receiver remembers of streams that have finished.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::catalog::Service;
use crate::engine::change::{Change, Open, broker_error};
use crate::engine::keys;
use crate::engine::lane::{Lane, Parking};
use crate::model::transmission::{Position, Receipt, StoreId, Verdict};
use crate::model::{DialogState, Result, ids};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
pub const REMINDERS_PER_FRAME: usize = 2048;
pub const WENT_BACK: &str =
    "one of the two stores was restored from an old copy, so messages may or may not have arrived";

/// The last word on a stream, kept until its sender confirms that it has heard it.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    pub receipt: Receipt,
    /// Whether the sender is told the verdict only if it sends more.
    pub is_silent: bool,
}

impl Change<'_> {
    pub(super) fn remember(&mut self, peer: StoreId, memory: &Memory) {
        self.store.put(keys::memories().and(peer).and(memory.receipt.stream), keys::encode(memory));
        self.effects.has_outbound = true;
    }

    /// A side of a dialog with another store is about to be removed.
    pub(in crate::engine) fn remember_endpoint(&mut self, lane: &Lane) {
        let (Some(peer), Some(state)) = (lane.peer(), lane.state()) else { return };
        let (verdict, is_silent) = match state {
            _ if self.catalog.get::<Service>(lane.service).is_none() => {
                (Verdict::Failed(broker_error(8470, "the service on the other side was dropped")), false)
            }
            DialogState::DisconnectedInbound | DialogState::DisconnectedOutbound => (Verdict::Ended, true),
            _ => (
                Verdict::Failed(broker_error(8462, "the other side of the dialog has failed or is gone")),
                state != DialogState::Error,
            ),
        };
        let stream = ids::peer_of(lane.id);
        self.remember(
            peer,
            &Memory {
                receipt: Receipt { lane: stream, stream, received: lane.received(), verdict, is_reminder: false },
                is_silent,
            },
        );
    }

    pub(super) fn reminders(&self, peer: StoreId) -> Result<Vec<Receipt>> {
        let rows = self.store.rows().first(&keys::memories().and(peer), &[], REMINDERS_PER_FRAME)?;
        let remind = |Memory { receipt, is_silent }| Receipt {
            is_reminder: true,
            verdict: if is_silent { Verdict::Taken } else { receipt.verdict },
            ..receipt
        };
        rows.iter().map(|(_, row)| keys::decode(row).map(remind)).collect()
    }

    /// Gives up a lane whose sequence the other store does not share.
    pub(in crate::engine) fn disown(&mut self, mut lane: Open) -> Result<()> {
        if lane.endpoint.is_none() {
            self.bury_outbox(&mut lane, WENT_BACK)?;
        }
        lane.parking = (!lane.outbox.is_empty()).then(|| Box::new(Parking::new(Parking::FAILED, WENT_BACK.into())));
        self.fail(&mut lane, broker_error(9719, WENT_BACK));
        self.settle(lane)
    }

    /// Removes the messages that the other store has. Returns `false` if it has some that this lane never sent.
    pub(super) fn acknowledge(&mut self, lane: &mut Lane, received: Position) -> Result<bool> {
        let Some(remote) = &mut lane.remote else { return Ok(false) };
        let Ok(count @ 1..) = u64::try_from(received.next.saturating_sub(remote.acknowledged.next)) else {
            return Ok(true);
        };
        let Some((span, last)) = lane.outbox.front(self.store.rows(), count)? else { return Ok(false) };
        if last != received.last {
            return Ok(false);
        }
        lane.outbox.discard(self.store, span)?;
        (remote.acknowledged, remote.pause) = (received, Duration::ZERO);
        if lane.outbox.is_empty() {
            lane.parking = None;
        } else if let Some(parking) = lane.parking.as_mut().filter(|parking| parking.number == Parking::IN_TRANSIT) {
            parking.text.clear();
        }
        Ok(true)
    }

    /// Returns whether the stream is still in use, so that the other store must go on remembering it.
    pub(super) fn take_receipt(&mut self, peer: StoreId, receipt: Receipt) -> Result<bool> {
        let Some(mut lane) = self.open(receipt.lane)? else { return Ok(false) };
        if lane.peer() != Some(peer) || lane.stream() != receipt.stream {
            self.save(lane);
            return Ok(false);
        }
        if !self.acknowledge(&mut lane, receipt.received)? {
            return self.disown(lane).map(|()| false);
        }
        let is_in_transit = lane.parking.as_ref().is_some_and(|parking| parking.number == Parking::IN_TRANSIT);
        let park = |lane: &mut Lane, parking| lane.parking = (!lane.outbox.is_empty()).then(|| Box::new(parking));
        match receipt.verdict {
            Verdict::Waits(text) if is_in_transit => {
                let pause = lane.remote.as_mut().map(|remote| {
                    remote.pause = (2 * remote.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                    remote.pause
                });
                park(&mut lane, Parking { retry_at: pause.map(|pause| self.now + pause), ..Parking::new(9749, text) });
            }
            Verdict::Ended if lane.endpoint.is_some() => {
                park(&mut lane, Parking::new(Parking::PEER_ENDED, "the other side has ended the dialog".into()))
            }
            Verdict::Failed(_) if lane.endpoint.is_none() => return self.disown(lane).map(|()| false),
            Verdict::Failed(error) if lane.state() != Some(DialogState::DisconnectedInbound) => {
                park(&mut lane, Parking::new(Parking::FAILED, error.description.clone()));
                self.fail(&mut lane, error);
            }
            _ => {}
        }
        let is_in_use = lane.endpoint.is_none() && !lane.outbox.is_empty();
        self.settle(lane).map(|()| is_in_use)
    }
}
