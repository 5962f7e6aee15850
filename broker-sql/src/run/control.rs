//! Control flow, and what an error does to it.

use std::collections::HashSet;
use std::time::Duration;

use broker_core::Name;

use super::{Connection, Event, ResultSet};
use crate::failure::{Reach, Result, SqlError, UNNUMBERED, ensure, error};
use crate::functions::format_message;
use crate::queries::{Relation, Scope};
use crate::syntax::*;
use crate::values::{TimeType, Type, Value, time};

/// Up to this severity, RAISERROR only prints.
const INFORMATIONAL: i64 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return(i32),
}

impl Connection {
    pub(super) fn block(&mut self, statements: &[Statement]) -> Result<Flow> {
        for statement in statements {
            match self.statement(statement)? {
                Flow::Next => {}
                other => return Ok(other),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Statement) -> Result<Flow> {
        if self.settings.skips_statements && !matches!(statement.action, Action::SetOption(..)) {
            return Ok(Flow::Next);
        }
        let outcome = self.check_interrupt().and_then(|()| self.steer(&statement.action));
        outcome.or_else(|error| self.fail(error, statement.line))
    }

    fn fail(&mut self, mut error: Box<SqlError>, line: u32) -> Result<Flow> {
        if error.line == 0 {
            (error.line, error.procedure) = (line, self.frame.routine.as_ref().map(|routine| routine.0.clone()));
            if self.settings.aborts_on_error && error.reach > Reach::Raised && error.reach < Reach::Transaction {
                error.reach = Reach::Transaction;
            }
            self.suffer(&error);
        }
        (self.last_error, self.row_count) = (error.number, 0);
        if self.attempts > 0 || error.reach > Reach::Statement {
            Err(error)
        } else {
            self.survive(error).map(|()| Flow::Next)
        }
    }

    /// Runs a statement that has no others inside it. Outside a transaction it commits by itself.
    pub(super) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // Nobody is left to take what an interrupted statement has received.
        let outcome = work(self).and_then(|value| self.check_interrupt().map(|()| value));
        let value = self.settle(outcome)?;
        self.last_error = 0;
        Ok(value)
    }

    fn test(&mut self, condition: &Expr) -> Result<bool> {
        self.atomically(|this| this.holds(condition, &Scope::default())).inspect(|_| self.row_count = 0)
    }

    fn steer(&mut self, action: &Action) -> Result<Flow> {
        match action {
            Action::Block(statements) => self.block(statements),
            Action::If(condition, then, _) if self.test(condition)? => self.statement(then),
            Action::If(_, _, otherwise) => {
                otherwise.as_ref().map_or(Ok(Flow::Next), |otherwise| self.statement(otherwise))
            }
            Action::While(condition, body) => {
                while self.test(condition)? {
                    match self.statement(body)? {
                        Flow::Break => break,
                        done @ Flow::Return(_) => return Ok(done),
                        Flow::Next | Flow::Continue => self.check_interrupt()?,
                    }
                }
                Ok(Flow::Next)
            }
            Action::Try(attempt, handler) => {
                self.attempts += 1;
                let outcome = self.block(attempt);
                self.attempts -= 1;
                outcome.or_else(|error| self.catch(error, handler))
            }
            Action::Break => Ok(Flow::Break),
            Action::Continue => Ok(Flow::Continue),
            Action::Return(None) => Ok(Flow::Return(0)),
            Action::Return(Some(status)) => match self.atomically(|this| this.value(status)?.cast(Type::Int))? {
                Value::Int(status) => Ok(Flow::Return(status)),
                _ => Ok(Flow::Return(0)),
            },
            Action::Execute { procedure, arguments, status } => {
                self.execute(procedure, arguments, *status).map(|()| Flow::Next)
            }
            Action::ExecuteText(text) => self.execute_text(text).map(|()| Flow::Next),
            // A bare DECLARE is no statement at all.
            Action::Set(assignments) if assignments.is_empty() => Ok(Flow::Next),
            simple => {
                self.row_count = self.atomically(|this| this.perform(simple))?;
                Ok(Flow::Next)
            }
        }
    }

    fn catch(&mut self, error: Box<SqlError>, handler: &[Statement]) -> Result<Flow> {
        if error.reach == Reach::Connection {
            return Err(error);
        }
        self.caught.push(*error);
        let outcome = self.block(handler);
        self.caught.pop();
        outcome
    }

    /// Returns the count for @@ROWCOUNT.
    fn perform(&mut self, action: &Action) -> Result<usize> {
        match action {
            Action::Set(assignments) => {
                assignments
                    .iter()
                    .try_for_each(|(slot, expr)| self.value(expr).and_then(|value| self.assign(*slot, value)))?;
                return Ok(1);
            }
            Action::Select(query) => return self.select(query),
            Action::Change(change) => return self.undoable(|this| this.change(change)),
            Action::Dialog(action) => return self.converse(action),
            Action::Cursor(name, action) => return self.cursor(name, action),
            Action::Define(definition, text) => self.undoable(|this| this.define(definition, text))?,
            Action::Transaction(control, name) => self.control(*control, name.as_ref())?,
            Action::SetOption(option, value) => self.set_option(option, value)?,
            Action::Print(text) => self.value(text)?.text().map(|text| (self.listener)(Event::Print(text.into())))?,
            Action::Raise(arguments) => {
                self.evaluate_all(arguments, &Scope::default()).and_then(|it| self.raise(&it))?
            }
            Action::Throw(arguments) => {
                return Err(self.evaluate_all(arguments, &Scope::default()).and_then(|it| self.thrown(&it))?);
            }
            Action::Use(database) => self.use_database(database)?,
            Action::Delay { time, is_of_day } => self.delay(time, *is_of_day)?,
            _ => {}
        }
        Ok(0)
    }

    fn select(&mut self, query: &Query) -> Result<usize> {
        let relation = self.query(query, &Scope::default())?;
        let first = std::iter::successors(Some(&query.rows), |rows| {
            if let Rows::Combined(left, ..) = rows { Some(left) } else { None }
        });
        let count = relation.rows.len();
        match first.last() {
            Some(Rows::Select(select)) if matches!(select.items[0], Item::Assign(..)) => {}
            Some(Rows::Select(select)) if let Some(table) = &select.into => {
                self.undoable(|this| this.select_into(table, relation))?
            }
            _ => self.emit(relation),
        }
        Ok(count)
    }

    pub(super) fn emit(&mut self, relation: Relation) {
        let mut taken = HashSet::new();
        let columns = (1..).zip(&relation.columns).map(|(place, column)| {
            let name = if column.name.is_empty() { format!("column{place}").into() } else { column.name.clone() };
            let mut names =
                [name.clone()].into_iter().chain((2..).map(|repeat| Name::from(format!("{name}_{repeat}"))));
            names.find(|name| taken.insert(name.clone())).unwrap_or_default()
        });
        let rows = relation.rows.into_iter().map(|row| row.into_iter().map(Into::into).collect());
        (self.listener)(Event::Rows(ResultSet { columns: columns.collect(), rows: rows.collect() }));
    }

    fn set_option(&mut self, option: &str, value: &Value) -> Result<()> {
        match option {
            "XACT_ABORT" => self.settings.aborts_on_error = value.is_true(),
            "LOCKING_READS" => self.settings.locks_reads = value.is_true(),
            "IDENTITY_INSERT" => self.settings.inserts_identity = value.is_true(),
            "NOEXEC" => self.settings.skips_statements = value.is_true(),
            _ => {
                self.settings.lock_timeout =
                    Some(u64::try_from(value.integer()?).map_or(Duration::MAX, Duration::from_millis))
            }
        }
        Ok(())
    }

    fn raise(&mut self, arguments: &[Value]) -> Result<()> {
        ensure!(
            !matches!(arguments[0], Value::Int(_)),
            18054,
            "RAISERROR needs the text of its message, since none are stored"
        );
        let message = format_message(&arguments[0].text()?, &arguments[3..])?;
        let number = |index: usize| arguments[index].clone().given().map_or(Ok(1), |it| it.integer());
        let (severity, state) = (number(1)?, number(2)?);
        if severity <= INFORMATIONAL {
            (self.listener)(Event::Print(message));
            return Ok(());
        }
        let mut error =
            SqlError::new(UNNUMBERED, message).reaching(if severity >= 20 { Reach::Connection } else { Reach::Raised });
        (error.severity, error.state) = (severity.min(25) as u8, state.clamp(0, 255) as u8);
        Err(error)
    }

    fn thrown(&mut self, arguments: &[Value]) -> Result<Box<SqlError>> {
        let [number, message, state] = arguments else {
            let error =
                Box::new(self.caught.last().cloned().ok_or_else(|| error!(10704, "a bare THROW needs a CATCH block"))?);
            let error = error.reaching(if self.settings.aborts_on_error { Reach::Transaction } else { Reach::Batch });
            self.suffer(&error);
            return Ok(error);
        };
        let number = i32::try_from(number.integer()?).ok().filter(|&number| number >= UNNUMBERED);
        let mut error = SqlError::new(
            number.ok_or_else(|| error!(35100, "THROW takes a number from 50000 up"))?,
            message.text()?.into(),
        );
        error.state = state.integer()?.clamp(0, 255) as u8;
        Ok(error.reaching(Reach::Batch))
    }

    fn delay(&mut self, time: &Expr, is_of_day: bool) -> Result<()> {
        let Value::Time(ticks, _) = self.value(time)?.cast(Type::Time(TimeType::Time(7)))? else { return Ok(()) };
        let ticks = (ticks - if is_of_day { time::now() } else { 0 }).rem_euclid(time::DAY);
        self.sleep(Duration::from_nanos(100 * ticks.unsigned_abs()))
    }
}
