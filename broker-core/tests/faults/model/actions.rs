//! What a transaction does, and what it must see.

use broker_core::*;

use super::expected::{Effect, count, number};
use super::{Open, Run, SERVICES, STRICT, TOPIC, XML};

fn sent(dialog: &DialogInfo, message: &Outgoing, number: u64) -> Effect {
    assert!(dialog.is_initiator || dialog.contract != STRICT, "a send that breaks its contract got through");
    let stream = Some(format!("{} {}", dialog.conversation_id, dialog.is_initiator));
    Effect::Sent { number, stream, delay: message.delay.unwrap_or_default(), is_of_dialog: true }
}

impl Run {
    /// A message, and its number at each service.
    fn message(&mut self, is_published: bool) -> (Outgoing, [u64; 2]) {
        self.last_number += 2;
        let numbers = [self.last_number, self.last_number + u64::from(is_published)];
        let mut body = numbers.map(u64::to_be_bytes).concat();
        body.resize(if self.random.u8(..30) == 0 { 20_000 } else { self.random.usize(16..400) }, 0);
        (Outgoing { delay: self.seconds(8), ..Outgoing::new(body) }, numbers)
    }

    /// Mostly 1. The rest follow the first without asking.
    fn burst(&mut self) -> usize {
        if self.random.u8(..4) == 0 { self.random.usize(2..5) } else { 1 }
    }

    pub fn act(&mut self, open: &mut Open) -> Result<()> {
        let tx = open.tx.clone();
        let [dialog, other] =
            [(); 2].map(|()| self.random.choice(self.handles.iter().rev().take(8).copied()).unwrap_or_default());
        match self.random.u8(..23) {
            0..2 => {
                let spec = DialogSpec::between(
                    self.service(),
                    if self.random.u8(..9) == 0 { "nobody" } else { self.service() },
                );
                let (related, lifetime) = ((self.random.u8(..3) == 0).then_some(other), self.seconds(4));
                let spec = if self.random.u8(..4) == 0 { spec.contract(STRICT) } else { spec };
                self.handles.push(tx.begin_dialog(DialogSpec { related, lifetime, ..spec })?);
            }
            2..7 => self.send(open, &tx.dialog(dialog)?)?,
            7..9 => {
                let service = self.service();
                (0..self.burst()).try_for_each(|_| self.post(open, Some(service)))?;
            }
            9 => self.post(open, None)?,
            10..15 => {
                let options = Receive {
                    dialog: (self.random.u8(..5) == 0).then_some(dialog),
                    ..Receive::up_to(self.random.usize(1..5))
                };
                tx.receive(self.service(), options)?.iter().for_each(|message| self.judge(open, message));
            }
            15 if self.random.u8(..5) == 0 => {
                let conversation = tx.dialog(dialog)?.conversation_id;
                tx.end_conversation_with(dialog, Ending::Cleanup)?;
                open.effects.push(Effect::Erased(conversation));
            }
            15 => {
                let error = Ending::Error(DialogError { code: 1, description: String::new() });
                tx.end_conversation_with(dialog, if self.random.bool() { Ending::Plain } else { error })?;
            }
            16 => tx.begin_timer(dialog, self.seconds(1).unwrap())?,
            17 => tx.move_conversation(dialog, tx.dialog(other)?.group)?,
            18 => {
                let key = self.random.u8(..3);
                self.count_up(open, key)?;
            }
            19 => self.multicast(open, [tx.dialog(dialog)?, tx.dialog(other)?])?,
            20 => {
                let refusal = tx.send(dialog, Outgoing::new("<unclosed>").message_type(XML));
                return Err(refusal.expect_err("an invalid message got through"));
            }
            _ => match open.savepoint.take() {
                None => open.savepoint = Some((tx.savepoint()?, open.effects.len())),
                Some((savepoint, length)) => tx.rollback_to(savepoint).map(|()| open.effects.truncate(length))?,
            },
        }
        Ok(())
    }

    fn send(&mut self, open: &mut Open, dialog: &DialogInfo) -> Result<()> {
        let messages = Vec::from_iter((0..self.burst()).map(|_| self.message(false)));
        if self.random.u8(..3) == 0 {
            open.tx.send_many(dialog.handle, messages.iter().map(|(message, _)| message.clone()))?;
            open.effects.extend(messages.iter().map(|(message, [number, _])| sent(dialog, message, *number)));
            return Ok(());
        }
        for (message, [number, _]) in messages {
            open.tx.send(dialog.handle, message.clone())?;
            open.effects.push(sent(dialog, &message, number));
        }
        Ok(())
    }

    /// Its copies can be told apart only if one goes to each service.
    fn multicast(&mut self, open: &mut Open, dialogs: [DialogInfo; 2]) -> Result<()> {
        if dialogs.each_ref().map(|dialog| dialog.far_service == "b") == [false, true] {
            let (message, numbers) = self.message(true);
            open.tx.multicast(dialogs.each_ref().map(|dialog| dialog.handle), message.clone())?;
            open.effects.extend(dialogs.iter().zip(numbers).map(|(dialog, number)| sent(dialog, &message, number)));
        }
        Ok(())
    }

    /// Posts to a service, or else publishes to both.
    fn post(&mut self, open: &mut Open, service: Option<&'static str>) -> Result<()> {
        let ((message, numbers), now) = (self.message(service.is_none()), self.broker.now()?);
        let (key, id) =
            (self.random.bool().then(|| self.random.u8(..3)), Some(self.random.u8(..24)).filter(|&id| id < 6));
        let [key_body, dedupe_id] = [key, id].map(|byte| byte.map(|byte| Body::from(&[byte])));
        let (delay, post) = (message.delay, Post { message, key: key_body, dedupe_id });
        let mut reached = match service {
            Some(service) => open.tx.post(service, post)?.into(),
            None => open.tx.publish(TOPIC, post)?,
        };
        for (to, number) in SERVICES.into_iter().zip(numbers).filter(|(to, _)| service.is_none_or(|it| it == *to)) {
            if !id.is_some_and(|id| self.model.remembers(&open.effects, (to, id), now)) {
                reached = reached.checked_sub(1).expect("a new post was dropped");
                // A delayed post joins its key when it is due, so it has no place in the order until then.
                let stream = key.filter(|_| delay.is_none()).map(|key| format!("{to} {key}"));
                open.effects.push(Effect::Sent {
                    number,
                    stream,
                    delay: delay.unwrap_or_default(),
                    is_of_dialog: false,
                });
                open.effects.extend(id.map(|id| Effect::Remembered((to, id), now + limits::DEDUPE_WINDOW)));
            }
        }
        assert_eq!(reached, 0, "a duplicate got through");
        Ok(())
    }

    pub fn count_up(&mut self, open: &mut Open, key: u8) -> Result<()> {
        let value = open.tx.get("t", &[key])?.map(count);
        assert_eq!(value, self.model.value(&open.effects, key));
        open.tx.put("t", &[key], &(value.unwrap_or(0) + 1).to_be_bytes())?;
        open.effects.push(Effect::Put(key, value.unwrap_or(0) + 1));
        Ok(())
    }

    /// A message must be due, next in its stream, and of a group that nobody else has in hand.
    pub fn judge(&mut self, open: &mut Open, message: &Message) {
        self.handles.extend(message.dialog());
        assert!(self.open.iter().all(|other| !other.groups.contains(&message.group())), "two workers share a group");
        open.groups.insert(message.group());
        if message.kind() != Kind::Application {
            return;
        }
        let number = number(message);
        let is_taken =
            |number| open.effects.iter().any(|effect| matches!(effect, Effect::Received(it) if *it == number));
        let (stream, due) = self.model.outstanding.get(&number).filter(|_| !is_taken(number)).expect("it came twice");
        assert!(*due <= self.broker.now().unwrap(), "it came early");
        let next = stream
            .as_ref()
            .filter(|stream| !self.model.is_erased(stream))
            .and_then(|stream| self.model.streams[stream].iter().copied().find(|&it| !is_taken(it)));
        assert!(next.is_none_or(|next| next == number), "{number} overtook {next:?}");
        assert!(message.attempts() <= 1 + self.model.strikes.get(&number).unwrap_or(&0), "it has an undeserved strike");
        open.effects.push(Effect::Received(number));
        open.seen.insert(number);
    }
}
