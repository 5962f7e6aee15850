//! Transactions: explicit and nested, a statement's own, or one that belongs to the calling program.

use broker_core::limits::LOCK_TIMEOUT;
use broker_core::{Async, Broker, Failure, Name, Savepoint, Transaction};

use super::Connection;
use super::tables::Temporary;
use crate::failure::{Reach, Result, SqlError, ensure, error};
use crate::syntax::{Control, Expr};

/// Where a connection's transactions come from.
pub enum Source {
    Broker(Broker<Async>),
    /// One that the calling program will finish.
    Borrowed(Transaction<Async>),
}

impl Source {
    pub fn database(&self) -> &str {
        match self {
            Self::Broker(broker) => broker.database(),
            Self::Borrowed(tx) => tx.database(),
        }
    }
}

/// A point to roll back to, in the store and in the temporary tables.
#[derive(Clone)]
struct Mark(Savepoint, Temporary);

#[derive(Default)]
pub struct Work {
    /// Made when it is first needed.
    tx: Option<Transaction<Async>>,
    pub depth: usize,
    /// Whether it can only be rolled back.
    pub is_doomed: bool,
    pub(super) has_received: bool,
    name: Option<Name>,
    at_start: Temporary,
    savepoints: Vec<(Name, Mark)>,
    /// Where the script came in, if the transaction is the calling program's.
    borrowed_at: Option<Mark>,
}

impl Connection {
    /// The transaction, working in `database` or else the current one.
    pub(crate) fn tx(&mut self, database: Option<&Name>) -> Transaction<Async> {
        let tx = self.work.tx.get_or_insert_with(|| match &self.source {
            Source::Broker(broker) => broker.transaction_with(self.settings.lock_timeout.unwrap_or(LOCK_TIMEOUT)),
            Source::Borrowed(tx) => tx.clone(),
        });
        tx.in_database(database.unwrap_or(&self.database).clone())
    }

    /// Notes how far a borrowed transaction had got.
    pub(crate) fn come_in(&mut self) -> Result<()> {
        if matches!(self.source, Source::Borrowed(_)) {
            let mark = self.mark().inspect_err(|_| self.work.tx = None)?;
            (self.work.depth, self.work.borrowed_at) = (1, Some(mark));
        }
        Ok(())
    }

    fn mark(&mut self) -> Result<Mark> {
        Ok(Mark(self.call(None, Transaction::savepoint)?, self.temporary.clone()))
    }

    fn return_to(&mut self, Mark(savepoint, temporary): Mark) -> Result<()> {
        self.temporary = temporary;
        Ok(self.work.tx.as_ref().filter(|tx| tx.is_open()).map_or(Ok(()), |tx| tx.rollback_to(savepoint).wait())?)
    }

    pub(super) fn check_not_doomed(&self) -> Result<()> {
        ensure!(!self.work.is_doomed, 3930, "the transaction cannot be committed or write anything: roll it back");
        Ok(())
    }

    /// Runs a statement that writes in several steps, so that it leaves nothing if it fails.
    pub(super) fn undoable<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let temporary = self.temporary.clone();
        let savepoint = (self.work.depth > 0).then(|| self.call(None, Transaction::savepoint)).transpose()?;
        work(self).inspect_err(|_| match savepoint {
            // If this fails the transaction has gone, and its commit will say so.
            Some(savepoint) if self.work.depth > 0 => drop(self.return_to(Mark(savepoint, temporary))),
            Some(_) => {}
            None => self.temporary = temporary,
        })
    }

    /// Ends a transaction that only one statement had.
    pub(super) fn settle<T>(&mut self, outcome: Result<T>) -> Result<T> {
        match (self.work.tx.take_if(|_| self.work.depth == 0), &outcome) {
            (Some(tx), Ok(_)) => tx.commit().wait()?,
            (Some(tx), Err(error)) => undo(tx, Some(error))?,
            (None, _) => {}
        }
        outcome
    }

    fn roll_back(&mut self, cause: Option<&SqlError>) -> Result<()> {
        if let Some(mark) = self.work.borrowed_at.clone() {
            return self.return_to(mark);
        }
        let Work { tx, depth, at_start, .. } = std::mem::take(&mut self.work);
        if depth > 0 {
            self.temporary = at_start;
        }
        tx.map_or(Ok(()), |tx| undo(tx, cause))
    }

    /// Rolls back, when an error is all that there is to report.
    pub(crate) fn abandon(&mut self, cause: &SqlError) {
        if let Err(error) = self.roll_back(Some(cause)) {
            tracing::warn!("a rollback failed: {error}");
        }
    }

    /// What an error does to the open transaction.
    pub(super) fn suffer(&mut self, error: &SqlError) {
        let is_lost = self.work.tx.as_ref().is_some_and(|tx| !tx.is_open());
        match error.reach {
            Reach::Transaction if self.attempts > 0 && !is_lost => self.work.is_doomed = self.work.depth > 0,
            Reach::Transaction | Reach::Connection => self.abandon(error),
            _ => {}
        }
    }

    pub(super) fn end_batch(&mut self) -> Result<()> {
        if !self.work.is_doomed {
            return Ok(());
        }
        let error = error!(3998, "the transaction could not be committed, and was rolled back at the end of the batch");
        self.roll_back(Some(&error)).and(Err(error))
    }

    /// Whether a script has begun a transaction and not ended it.
    pub(crate) fn has_unfinished_work(&self) -> bool {
        self.work.depth > usize::from(self.work.borrowed_at.is_some())
    }

    pub(super) fn begin(&mut self, name: Option<Name>) {
        if self.work.depth == 0 {
            (self.work.name, self.work.at_start) = (name, self.temporary.clone());
        }
        self.work.depth += 1;
    }

    pub(super) fn control(&mut self, control: Control, name: Option<&Expr>) -> Result<()> {
        let name = name.map(|name| self.value(name)?.text()).transpose()?;
        let (is_open, is_borrowed) = (self.work.depth > 0, self.work.borrowed_at.is_some());
        let savepoint = self.work.savepoints.iter().rposition(|(saved, _)| Some(saved) == name.as_ref());
        match (control, savepoint) {
            (Control::Begin, _) => self.begin(name),
            (Control::Commit, _) => {
                ensure!(
                    self.has_unfinished_work(),
                    3902,
                    "COMMIT has no BEGIN TRANSACTION of this script's to go with it"
                );
                self.check_not_doomed()?;
                self.work.depth -= 1;
                // The end of the statement commits it.
                if self.work.depth == 0 {
                    self.work = Work { tx: self.work.tx.take(), ..Work::default() };
                }
            }
            (Control::Save, _) => {
                ensure!(is_open, 628, "SAVE TRANSACTION needs an open transaction");
                let mark = self.mark()?;
                self.work.savepoints.push((name.unwrap_or_default(), mark));
            }
            (Control::Rollback, Some(index)) => {
                ensure!(!self.work.is_doomed, 3931, "the transaction can only be rolled back whole");
                self.work.savepoints.truncate(index + 1);
                self.return_to(self.work.savepoints[index].1.clone())?;
            }
            (Control::Rollback, None) => {
                ensure!(is_open, 3903, "ROLLBACK has no BEGIN TRANSACTION to go with it");
                ensure!(
                    name.is_none() || name == self.work.name,
                    6401,
                    "there is no transaction or savepoint {}",
                    name.unwrap_or_default()
                );
                if is_borrowed {
                    let text = "the script rolled back: what it did is undone, and the program's transaction goes on";
                    return Err(error!(3609, "{text}").reaching(Reach::Connection));
                }
                self.roll_back(self.caught.last().cloned().as_ref())?;
            }
        }
        Ok(())
    }
}

/// An interrupt is no fault of the messages.
fn undo(tx: Transaction<Async>, cause: Option<&SqlError>) -> Result<()> {
    if cause.is_some_and(SqlError::is_interrupt) {
        tx.cancel();
        return Ok(());
    }
    Ok(tx.rollback_with(Failure { reason: cause.map(ToString::to_string), retry_after: None }).wait()?)
}
