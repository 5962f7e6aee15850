//! The statements on dialogs. The rules are the engine's; here are only T-SQL's NULLs, units and numbers.

use std::time::Duration;

use broker_core::{DialogError, DialogSpec, Ending, Name, Outgoing, Receive, Sendable, Uuid};

use super::Connection;
use crate::failure::{Result, SqlError, ensure, error};
use crate::queries::{QUEUE_IDS, Scope};
use crate::syntax::*;
use crate::values::{Length, Type, Value};

const NULL_HANDLE: (i32, &str) = (8418, "the conversation handle");
const NULL_GROUP: (i32, &str) = (8420, "the conversation group");

fn required(value: Value, (number, what): (i32, &str)) -> Result<Value> {
    value.given().ok_or_else(|| error!(number, "{what} is NULL"))
}

fn id_of(value: Value, if_null: (i32, &str)) -> Result<Uuid> {
    match required(value, if_null)?.cast(Type::Guid) {
        Ok(Value::Guid(id)) => Ok(id),
        _ => Err(error!(8402, "{} must be a uniqueidentifier", if_null.1)),
    }
}

/// A missing object that is named outright is error 208.
fn naming(names: &[Option<&Expr>], mut error: Box<SqlError>) -> Box<SqlError> {
    if matches!(error.number, 8423 | 8425 | 8428) && names.iter().flatten().all(|name| matches!(name, Expr::Literal(_)))
    {
        error.number = 208;
    }
    error
}

impl Connection {
    fn id(&mut self, expr: &Expr, if_null: (i32, &str)) -> Result<Uuid> {
        id_of(self.value(expr)?, if_null)
    }

    fn text(&mut self, expr: &Expr, if_null: (i32, &str)) -> Result<Name> {
        required(self.value(expr)?, if_null)?.text()
    }

    /// Returns the count for @@ROWCOUNT.
    pub(super) fn converse(&mut self, action: &DialogAction) -> Result<usize> {
        self.check_not_doomed()?;
        match action {
            DialogAction::Begin { handle, from, to, settings } => {
                let spec = self.dialog_spec(from, to, settings)?;
                let names =
                    [Some(from), settings.iter().find(|setting| setting.0 == "CONTRACT").map(|setting| &setting.1)];
                let dialog = self.call(None, |tx| tx.begin_dialog(spec)).map_err(|error| naming(&names, error))?;
                self.assign(*handle, Value::Guid(dialog))?;
            }
            DialogAction::Send { dialogs, message_type, body } => {
                self.send(dialogs, message_type.as_ref(), body.as_ref())
                    .map_err(|error| naming(&[message_type.as_ref()], error))?;
            }
            DialogAction::Receive { queue, select, dialog, group, timeout } => {
                let options = Receive {
                    top: self.count(select.top.as_ref(), &Scope::default())?.unwrap_or(usize::MAX),
                    timeout: self.timeout(timeout.as_ref())?,
                    dialog: dialog.as_ref().map(|dialog| self.id(dialog, NULL_HANDLE)).transpose()?,
                    group: group.as_ref().map(|group| self.id(group, NULL_GROUP)).transpose()?,
                };
                return self.undoable(|this| this.receive(queue, select, options));
            }
            DialogAction::GetGroup { group, queue, timeout } => {
                let timeout = self.timeout(timeout.as_ref())?;
                let found = self.watched(
                    timeout,
                    |this| {
                        this.call(queue.database.as_ref(), |tx| tx.get_conversation_group(queue.name.clone(), timeout))
                    },
                    |found| found.iter().len(),
                )?;
                return self.assign(*group, found.map(Value::Guid).into()).map(|()| found.iter().len());
            }
            DialogAction::End { dialog, error, cleanup } => {
                let (dialog, ending) = (self.id(dialog, NULL_HANDLE)?, self.ending(error.as_ref(), *cleanup)?);
                self.call(None, |tx| tx.end_conversation_with(dialog, ending))?;
            }
            DialogAction::Move { dialog, group } => {
                let (dialog, group) = (self.id(dialog, NULL_HANDLE)?, self.id(group, NULL_GROUP)?);
                self.call(None, |tx| tx.move_conversation(dialog, group))?;
            }
            DialogAction::Timer { dialog, timeout } => {
                let (dialog, seconds) =
                    (self.id(dialog, NULL_HANDLE)?, required(self.value(timeout)?, (8165, "the time-out"))?.integer()?);
                self.call(None, |tx| tx.begin_timer(dialog, Duration::from_secs(seconds.try_into().unwrap_or(0))))?;
            }
        }
        Ok(0)
    }

    fn dialog_spec(&mut self, from: &Expr, to: &Expr, settings: &Settings) -> Result<DialogSpec> {
        let given = self.given(settings)?;
        let required = |name, if_null| given.get(name).map(|value| required(value.clone(), if_null)).transpose();
        required("LIFETIME", (8406, "the lifetime"))?;
        Ok(DialogSpec {
            from_service: self.text(from, (8421, "the name of the service"))?,
            to_service: self.text(to, (8421, "the name of the target service"))?,
            contract: required("CONTRACT", (8417, "the name of the contract"))?.map(|name| name.text()).transpose()?,
            related: given.get("RELATED_CONVERSATION").map(|handle| id_of(handle.clone(), NULL_HANDLE)).transpose()?,
            group: given.get("RELATED_CONVERSATION_GROUP").map(|group| id_of(group.clone(), NULL_GROUP)).transpose()?,
            lifetime: given.seconds("LIFETIME", 8411)?,
            broker_id: given.text("BROKER_INSTANCE")?,
            encryption: given.switch("ENCRYPTION")?,
        })
    }

    fn send(&mut self, dialogs: &[Expr], message_type: Option<&Expr>, body: Option<&Expr>) -> Result<()> {
        let dialogs = dialogs.iter().map(|dialog| self.id(dialog, NULL_HANDLE)).collect::<Result<Vec<_>>>()?;
        let body =
            body.map(|body| required(self.value(body)?, (8433, "the message body"))?.fitted_bytes(Length::Max, None));
        let message = Outgoing {
            body: body.transpose()?.unwrap_or_default(),
            message_type: message_type.map(|name| self.text(name, (8428, "the message type"))).transpose()?,
            is_validated_on_delivery: true,
            ..Outgoing::default()
        };
        match dialogs[..] {
            [dialog] if message.as_plain().is_some_and(|plain| self.tx(None).try_send(dialog, &plain)) => Ok(()),
            [dialog] => self.call(None, |tx| tx.send(dialog, message)),
            _ => self.call(None, |tx| tx.multicast(dialogs, message)),
        }
    }

    fn ending(&mut self, error: Option<&(Expr, Expr)>, cleanup: bool) -> Result<Ending> {
        let Some((code, description)) = error else { return Ok(if cleanup { Ending::Cleanup } else { Ending::Plain }) };
        let code = required(self.value(code)?, (8419, "the error code"))?.cast(Type::Int)?.integer()? as i32;
        Ok(Ending::Error(DialogError {
            code,
            description: self.text(description, (8422, "the description of the error"))?.into(),
        }))
    }

    fn timeout(&mut self, milliseconds: Option<&Expr>) -> Result<Duration> {
        let milliseconds = milliseconds.map_or(Ok(0), |it| self.value(it)?.integer())?;
        ensure!(milliseconds >= -1, 8165, "a time-out is -1, for none, or a number of milliseconds");
        Ok(milliseconds.try_into().map_or(Duration::MAX, Duration::from_millis))
    }

    /// A wait that will time out with messages in hand is still work in progress.
    fn watched<T>(
        &mut self,
        timeout: Duration,
        take: impl FnOnce(&mut Self) -> Result<T>,
        count: impl Fn(&T) -> usize,
    ) -> Result<T> {
        let Some(watcher) = self.watcher.clone() else { return take(self) };
        if !timeout.is_zero() && (timeout == Duration::MAX || !self.work.has_received) {
            watcher.waiting();
        }
        let taken = take(self);
        watcher.received(taken.as_ref().map_or(0, count));
        taken
    }

    fn receive(&mut self, queue: &ObjectName, select: &Select, options: Receive) -> Result<usize> {
        let into = select.into.as_ref().map(|table| self.table(table)).transpose()?;
        let messages = self.watched(
            options.timeout,
            |this| this.call(queue.database.as_ref(), |tx| tx.receive(queue.name.clone(), options)),
            Vec::len,
        )?;
        self.work.has_received |= self.work.depth > 0 && !messages.is_empty();
        let wants_ids = select.items.iter().any(|item| match item {
            Item::All(_) => true,
            Item::Column(_, expr) | Item::Assign(_, expr) => {
                expr.any(&mut |part| matches!(part, Expr::Column(name) if QUEUE_IDS.contains(&&*name.key)))
            }
        });
        let rows = self.queue_rows(queue, &messages, wants_ids)?;
        match (self.project(rows, select, None, &Scope::default())?, into) {
            (relation, Some(table)) => drop(self.insert_relation(&table, &[], relation)?),
            (_, None) if matches!(select.items[0], Item::Assign(..)) => {}
            (relation, None) => self.emit(relation),
        }
        Ok(messages.len())
    }
}
