//! `execute`, on a broker or inside a transaction.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread::JoinHandle;

use broker_core::{Broker, Error, ErrorKind, Mode, Name, Result, Transaction, Value};

use crate::failure::error;
use crate::run::{Connection, Event, Interrupt, ResultSet, Source};

/// A script, with its parameters. Text converts to this.
pub struct Sql {
    text: String,
    parameters: Vec<(Name, Value)>,
    on_print: Box<dyn FnMut(&str) + Send>,
}

impl Sql {
    /// A script with no parameters, whose PRINT goes to the log.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), parameters: Vec::new(), on_print: Box::new(|text| tracing::info!("{text}")) }
    }

    /// Gives the script the variable `@name`. It is never read as SQL.
    #[must_use]
    pub fn bind(mut self, name: impl Into<Name>, value: impl Into<Value>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// Sends PRINT to a function, which is called on another thread.
    #[must_use]
    pub fn on_print(self, on_print: impl FnMut(&str) + Send + 'static) -> Self {
        Self { on_print: Box::new(on_print), ..self }
    }

    fn run(self, source: Source, interrupt: Interrupt) -> Result<Vec<ResultSet>> {
        let Self { text, parameters, mut on_print } = self;
        let outcome = Rc::new(RefCell::new(Ok(Vec::new())));
        let gathered = outcome.clone();
        let mut connection = Connection::on(source, move |event| match event {
            Event::Print(text) => on_print(&text),
            Event::Rows(rows) => drop(gathered.borrow_mut().as_mut().map(|sets| sets.push(rows))),
            Event::Error(error) => *gathered.borrow_mut() = Err(error.into()),
        });
        connection.interrupt = interrupt;
        connection.stop_on_error();
        connection.guarded(|connection| {
            connection.come_in()?;
            if connection.run(&text, &parameters) && connection.has_unfinished_work() {
                return Err(error!(266, "the script left a transaction open, so that was rolled back")
                    .at(text.lines().count() as u32));
            }
            Ok(())
        });
        outcome.replace(Ok(Vec::new()))
    }
}

impl<T: Into<String>> From<T> for Sql {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// Stops a script whose caller has gone, and waits until it has let go of the transaction.
struct Running(Interrupt, Option<JoinHandle<()>>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(thread) = self.1.take() {
            self.0.raise();
            let _ = thread.join();
        }
    }
}

async fn on_thread(sql: Sql, source: Source) -> Result<Vec<ResultSet>> {
    let ((sender, outcome), interrupt) = (futures_channel::oneshot::channel(), Interrupt::default());
    let watched = interrupt.clone();
    let thread = crate::run::spawn(move || drop(sender.send(sql.run(source, watched))))?;
    let mut running = Running(interrupt, Some(thread));
    let outcome =
        outcome.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "the script's thread was lost")));
    running.1 = None;
    outcome
}

/// Runs T-SQL. Each call is a new connection.
pub trait Execute<M: Mode> {
    /// Returns the script's result sets, or stops at its first uncaught error.
    ///
    /// On a broker, what the script has committed by then stays. In a transaction, a script that fails leaves nothing.
    fn execute(&self, sql: impl Into<Sql>) -> M::Output<Vec<ResultSet>>;
}

impl<M: Mode> Execute<M> for Broker<M> {
    fn execute(&self, sql: impl Into<Sql>) -> M::Output<Vec<ResultSet>> {
        M::run(on_thread(sql.into(), Source::Broker(self.clone().into_mode())))
    }
}

impl<M: Mode> Execute<M> for Transaction<M> {
    fn execute(&self, sql: impl Into<Sql>) -> M::Output<Vec<ResultSet>> {
        M::run(on_thread(sql.into(), Source::Borrowed(self.clone().into_mode())))
    }
}
