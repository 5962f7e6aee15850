//! A connection, and running statements on it.

mod changes;
mod control;
mod cursors;
mod dialogs;
mod objects;
mod routines;
mod schema;
mod security;
mod tables;
mod transactions;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use broker_core::{Async, Broker, Call, ErrorKind, Mode, Name, Transaction};

pub(crate) use objects::SYSTEM_DATABASES;
pub(crate) use tables::Table;
pub(crate) use transactions::Source;

use crate::failure::{Reach, Result, SqlError};
use crate::parser;
use crate::script::{self, Part};
use crate::syntax::{Body, Routine, Shape};
use crate::values::{Type, Value};

/// Enough for the deepest nesting that the parser and the limit on calls allow. It is touched only as it is needed.
const STACK_BYTES: usize = 256 << 20;
const INTERRUPT_CHECK_INTERVAL: Duration = Duration::from_millis(40);

/// A thread that has that stack from the start.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> broker_core::Result<std::thread::JoinHandle<()>> {
    let spawned = std::thread::Builder::new().name("broker-sql".into()).stack_size(STACK_BYTES).spawn(work);
    spawned.map_err(|error| broker_core::Error::new(ErrorKind::Limit, format!("could not start a thread: {error}")))
}

/// The rows of one SELECT or RECEIVE.
#[derive(Clone, Debug, PartialEq)]
pub struct ResultSet {
    /// The names of its columns, all different: one with no name is `column1` and so on, and a repeat gets `_2`.
    pub columns: Vec<Name>,
    /// Its rows.
    pub rows: Vec<Vec<broker_core::Value>>,
}

/// What a script gives out as it runs.
#[derive(Debug)]
pub enum Event {
    /// A result set.
    Rows(ResultSet),
    /// The text of PRINT, or of RAISERROR at a low severity.
    Print(String),
    /// An error that nothing caught.
    Error(SqlError),
}

/// Stops a script from another thread, in a way that no CATCH block sees. Its transaction is rolled back, with no strike.
#[derive(Clone, Default)]
pub struct Interrupt(pub(crate) Arc<AtomicBool>);

impl Interrupt {
    /// Stops the script that is running, or else the next one.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Release);
    }

    /// Lets scripts run again.
    pub fn clear(&self) {
        self.0.store(false, Ordering::Release);
    }
}

/// What a batch, a procedure or a trigger has to itself.
#[derive(Default)]
pub(crate) struct Frame {
    pub variables: Vec<(Type, Value)>,
    tables: HashMap<Name, tables::Local>,
    cursors: HashMap<Name, cursors::Cursor>,
    /// Its name and id.
    pub routine: Option<(Name, u64)>,
    pub depth: usize,
    pub last_identity: Option<i64>,
}

impl Frame {
    fn of(body: &Body) -> Self {
        let tables =
            body.tables.iter().map(|(name, shape)| (name.clone(), tables::Local::new(shape.clone()))).collect();
        Self { variables: body.variables.iter().map(|&kind| (kind, Value::Null)).collect(), tables, ..Self::default() }
    }
}

/// What SET changes, until the procedure that set it returns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    aborts_on_error: bool,
    pub locks_reads: bool,
    inserts_identity: bool,
    skips_statements: bool,
    lock_timeout: Option<Duration>,
}

/// Told what a connection does with queues, for activation to know when a procedure is idle.
pub(crate) trait Watcher {
    /// It is about to wait for messages, with nothing else to finish.
    fn waiting(&self);
    fn received(&self, count: usize);
}

/// A T-SQL connection: its database, temporary tables, settings and open transaction last from one script to the next.
/// Dropping it rolls that transaction back.
pub struct Connection {
    source: Source,
    pub(crate) database: Name,
    pub(crate) id: i32,
    listener: Box<dyn FnMut(Event)>,
    pub(crate) watcher: Option<Rc<dyn Watcher>>,
    pub(crate) interrupt: Interrupt,
    /// Whether the calling program, and whether the script, wants the first error to end it.
    caller_stops_on_error: bool,
    stops_on_error: bool,
    script_variables: HashMap<String, String>,

    pub(crate) frame: Frame,
    pub(crate) settings: Settings,
    pub(crate) work: transactions::Work,
    temporary: tables::Temporary,
    cursors: HashMap<Name, cursors::Cursor>,
    batches: u64,
    /// How many TRY blocks are open, and the error of each CATCH block that is.
    attempts: usize,
    pub(crate) caught: Vec<SqlError>,
    pub(crate) row_count: usize,
    pub(crate) last_error: i32,
    pub(crate) last_identity: Option<i64>,
    pub(crate) fetch_status: i32,

    /// Stored objects as they were parsed, by their text.
    routines: HashMap<Name, Rc<Routine>>,
    shapes: HashMap<Name, Rc<Shape>>,
}

impl Connection {
    /// A connection to the broker's database, which tells `listener` of results, messages and errors as they come.
    pub fn new<M: Mode>(broker: &Broker<M>, listener: impl FnMut(Event) + 'static) -> Self {
        Self::on(Source::Broker(broker.clone().into_mode()), listener)
    }

    pub(crate) fn on(source: Source, listener: impl FnMut(Event) + 'static) -> Self {
        static LAST_ID: AtomicI32 = AtomicI32::new(51);
        Self {
            database: source.database().into(),
            source,
            id: LAST_ID.fetch_add(1, Ordering::Relaxed),
            listener: Box::new(listener),
            watcher: None,
            interrupt: Interrupt::default(),
            caller_stops_on_error: false,
            stops_on_error: false,
            script_variables: HashMap::new(),
            frame: Frame::default(),
            settings: Settings::default(),
            work: Default::default(),
            temporary: Default::default(),
            cursors: HashMap::new(),
            batches: 0,
            attempts: 0,
            caught: Vec::new(),
            row_count: 0,
            last_error: 0,
            last_identity: None,
            fetch_status: -1,
            routines: HashMap::new(),
            shapes: HashMap::new(),
        }
    }

    /// Has the first uncaught error end a script. Otherwise it goes on as it would in SQL Server.
    pub fn stop_on_error(&mut self) {
        self.caller_stops_on_error = true;
    }

    /// Does what `:setvar` does.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.script_variables.insert(name.to_lowercase(), value.into());
    }

    /// The way to stop its scripts.
    pub fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }

    /// The database that it is using.
    pub fn database(&self) -> &str {
        &self.database
    }

    /// Whether a script has left a transaction open.
    pub fn is_in_transaction(&self) -> bool {
        self.work.depth > 0
    }

    /// Runs a script, with `parameters` as variables of each batch. Returns whether it got to the end; errors go to the
    /// listener either way.
    pub fn run(&mut self, script: &str, parameters: &[(Name, broker_core::Value)]) -> bool {
        let names: Vec<Name> =
            parameters.iter().map(|(name, _)| format!("@{}", name.trim_start_matches('@')).into()).collect();
        self.guarded(|this| {
            for part in script::split(script, &mut this.script_variables)? {
                let (first_line, text, repeats) = match part {
                    Part::Batch { first_line, text, repeats } => (first_line, text, repeats),
                    Part::StopOnError(stops) => {
                        this.stops_on_error = stops;
                        continue;
                    }
                };
                match parser::batch(&text, first_line, &names) {
                    Ok(body) => (0..repeats).try_for_each(|_| this.run_batch(&body, parameters))?,
                    Err(error) => this.survive(error)?,
                }
            }
            Ok(())
        })
    }

    /// Gives `work` the stack that it may need, and reports the error that ends it.
    pub(crate) fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        let outcome = broker_core::contain_panic(ErrorKind::Internal, "T-SQL failed", || {
            Ok(stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || work(self)))
        });
        let Err(error) = outcome.unwrap_or_else(|panic| Err(panic.into())) else { return true };
        (self.attempts, self.caught) = Default::default();
        self.abandon(&error);
        (self.listener)(Event::Error(*error));
        false
    }

    fn run_batch(&mut self, body: &Body, parameters: &[(Name, broker_core::Value)]) -> Result<()> {
        self.check_interrupt()?;
        self.batches += 1;
        self.frame = Frame { last_identity: self.frame.last_identity, ..Frame::of(body) };
        for (variable, (name, value)) in self.frame.variables.iter_mut().zip(parameters) {
            variable.1 = Value::of_parameter(name, value)?;
        }
        self.block(&body.statements).map(drop).or_else(|error| self.survive(error))?;
        self.end_batch().or_else(|error| self.survive(error))
    }

    /// Reports an error and goes on, if the script may.
    fn survive(&mut self, error: Box<SqlError>) -> Result<()> {
        if self.caller_stops_on_error || self.stops_on_error || error.reach == Reach::Connection {
            return Err(error);
        }
        (self.listener)(Event::Error(*error));
        Ok(())
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.0.load(Ordering::Acquire) { Err(SqlError::interrupted()) } else { Ok(()) }
    }

    fn finish<T>(&self, mut call: Call<T>) -> Result<broker_core::Result<T>> {
        loop {
            if let Poll::Ready(outcome) = call.wait_for(INTERRUPT_CHECK_INTERVAL) {
                return Ok(outcome);
            }
            self.check_interrupt()?;
        }
    }

    pub(crate) fn wait<T>(&self, call: Call<T>) -> Result<T> {
        Ok(self.finish(call)??)
    }

    /// The same, with `None` for one kind of failure.
    pub(crate) fn wait_unless<T>(&self, call: Call<T>, kind: ErrorKind) -> Result<Option<T>> {
        self.finish(call)?.map(Some).or_else(|error| if error.kind() == kind { Ok(None) } else { Err(error.into()) })
    }

    /// Makes a call in the statement's transaction.
    fn call<T>(&mut self, database: Option<&Name>, start: impl FnOnce(&Transaction<Async>) -> Call<T>) -> Result<T> {
        let call = start(&self.tx(database));
        self.wait(call)
    }

    pub(crate) fn sleep(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            self.check_interrupt()?;
            std::thread::sleep(left.min(INTERRUPT_CHECK_INTERVAL));
        }
        Ok(())
    }

    pub(crate) fn assign(&mut self, slot: usize, value: Value) -> Result<()> {
        let (kind, held) = &mut self.frame.variables[slot];
        *held = value.cast(*kind)?;
        Ok(())
    }
}
