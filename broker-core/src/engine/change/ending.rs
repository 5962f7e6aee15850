//! How dialogs end: by choice, or by failing.

use uuid::Uuid;

use super::delivery::broker_error;
use super::{Change, Open};
use crate::engine::catalog::EVENT_SERVICE;
use crate::engine::lane::{ERRORS, MESSAGES, Parking};
use crate::engine::xml::escape;
use crate::model::{Body, Content, DialogError, DialogState, Ending, Result, system};

fn error_message(error: DialogError) -> (Content, Body) {
    let text = format!(
        r#"<?xml version="1.0"?><Error xmlns="{}"><Code>{}</Code><Description>{}</Description></Error>"#,
        system::ERROR,
        error.code,
        escape(&error.description)
    );
    (Content::Error(Box::new(error)), Body::utf16_with_mark(&text))
}

impl Change<'_> {
    pub fn end(&mut self, handle: Uuid, ending: Ending) -> Result<()> {
        let mut lane = self.open_dialog(handle)?;
        let (content, body) = match ending {
            Ending::Cleanup => return self.remove(lane),
            Ending::Plain => (Content::EndDialog, Body::default()),
            Ending::Error(error) => error_message(error),
        };
        self.enforce_lifetime(&mut lane);
        self.clear_queue(&mut lane)?;
        let is_error = content != Content::EndDialog;
        // What has been given to another store may have arrived, so there the Error follows it.
        if is_error && lane.peer().is_none() && lane.state() == Some(DialogState::Conversing) {
            self.bury_outbox(&mut lane, "its sender ended the dialog with an error before it was delivered")?;
        }
        let has_begun = !lane.outbox.is_empty() || lane.peer().is_some();
        let Some(endpoint) = &mut lane.endpoint else { return self.remove(lane) };
        if endpoint.state != DialogState::Conversing || !(endpoint.far_database.is_some() || has_begun) {
            return self.close(lane);
        }
        endpoint.state = DialogState::DisconnectedOutbound;
        endpoint.timer = None;
        let mut record = self.new_record(content, body);
        record.header.sequence = endpoint.send_sequence;
        endpoint.send_sequence += 1;
        self.dispatch(&mut lane, vec![record], true)?;
        self.settle(lane)
    }

    /// Empties a lane's side of its queue. Unread application messages become dead letters.
    fn clear_queue(&mut self, lane: &mut Open) -> Result<()> {
        lane.hold = None;
        for unread in [std::mem::take(&mut lane.inbox[MESSAGES]), std::mem::take(&mut lane.delayed)] {
            if !unread.is_empty() {
                let reason = "its receiver ended the dialog without receiving it";
                self.bury_fifo(lane, lane.envelope(&self.catalog), reason, unread)?;
            }
        }
        let lane = &mut **lane;
        for fifo in lane.inbox.iter_mut().chain(&mut lane.retained).filter(|fifo| !fifo.is_empty()) {
            self.start(super::Chore::Destroy(std::mem::take(fifo)))?;
        }
        Ok(())
    }

    pub fn bury_outbox(&mut self, lane: &mut Open, reason: &str) -> Result<()> {
        let (outbox, parking) = (std::mem::take(&mut lane.outbox), lane.parking.take());
        if outbox.is_empty() {
            return Ok(());
        }
        let cause = parking.map(|parking| parking.text).filter(|text| !text.is_empty());
        let reason = cause.map_or_else(|| reason.into(), |cause| format!("{reason}: {cause}"));
        self.bury_fifo(lane, lane.outbound_envelope(&self.catalog), &reason, outbox)
    }

    fn close(&mut self, mut lane: Open) -> Result<()> {
        self.bury_outbox(&mut lane, "it could not be delivered")?;
        self.remove(lane)
    }

    /// Saves a lane, unless it has ended and has nothing left that can be delivered.
    pub fn settle(&mut self, lane: Open) -> Result<()> {
        let is_stuck = lane.parking.as_ref().is_some_and(|parking| parking.is_final());
        match lane.state() {
            Some(DialogState::DisconnectedOutbound) if is_stuck || lane.outbox.is_empty() => self.close(lane),
            // Nobody reads the broker's own side of a notification's dialog.
            Some(DialogState::DisconnectedInbound | DialogState::Error) if lane.service == EVENT_SERVICE => {
                let dialog = lane.id;
                self.close(lane)?;
                self.drop_broken_notification(dialog);
                Ok(())
            }
            _ => {
                self.save(lane);
                Ok(())
            }
        }
    }

    /// Gives this side an Error from the broker, unless it has had one or has ended.
    pub fn fail(&mut self, lane: &mut Open, error: DialogError) {
        if !lane.outbox.is_empty() && !lane.parking.as_ref().is_some_and(|parking| parking.is_final()) {
            let cause = lane.parking.as_ref().filter(|parking| !parking.text.is_empty());
            let text =
                cause.map_or(error.description.clone(), |cause| format!("{} ({})", error.description, cause.text));
            let doubt = if lane.peer().is_some() { "; it may have reached the other store" } else { "" };
            lane.parking = Some(Box::new(Parking::new(Parking::FAILED, text + doubt)));
        }
        if let Some(endpoint) = &mut lane.endpoint
            && !matches!(endpoint.state, DialogState::Error | DialogState::DisconnectedOutbound)
        {
            endpoint.state = DialogState::Error;
            let (content, body) = error_message(error);
            let record = self.new_record(content, body);
            self.enqueue_urgent(lane, ERRORS, record);
        }
    }

    pub fn enforce_lifetime(&mut self, lane: &mut Open) {
        if lane.endpoint.as_ref().and_then(|endpoint| endpoint.expires).is_some_and(|expires| expires <= self.now) {
            self.fail(lane, broker_error(8489, "the dialog's lifetime has expired"));
        }
    }
}
