//! `sql`: scripts, or a prompt.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Context, Result};
use broker_core::{Async, Broker, ErrorKind, Row};
use broker_sql::{ActivateProcedures, Connection, Event, ResultSet};
use encoding_rs::Encoding;
use rustyline::error::ReadlineError;

use crate::arguments::Sql;
use crate::output::{Format, say};
use crate::terminal::{complain, on_interrupt, printable};

const INTERRUPT_CHECK_INTERVAL: Duration = Duration::from_millis(50);

fn read(path: &Path, encoding: &'static Encoding) -> Result<(String, String)> {
    let (name, bytes) = match path.to_str() {
        Some("-") => ("standard input".into(), io::stdin().lock().bytes().collect()),
        _ => (path.display().to_string(), std::fs::read(path)),
    };
    let bytes: Vec<u8> = bytes.with_context(|| format!("cannot read {name}"))?;
    let text = super::decode(&bytes, encoding)
        .with_context(|| format!("cannot read {name} without its --encoding, such as windows-1252"))?;
    Ok((name, text))
}

/// What the scripts have come to so far.
#[derive(Default)]
struct Progress {
    script: RefCell<String>,
    has_failed: Cell<bool>,
    has_printed_table: Cell<bool>,
    broken_output: Cell<Option<anyhow::Error>>,
}

impl Progress {
    fn show(&self, event: Event, format: Format) -> Result<()> {
        match event {
            Event::Print(text) if format == Format::Json => complain(text),
            Event::Print(text) => say(text)?,
            Event::Rows(ResultSet { columns, rows }) => {
                if self.has_printed_table.replace(format == Format::Table) {
                    say("")?;
                }
                format.print(
                    Some(&columns),
                    rows.into_iter().map(|row| Ok(Row(columns.iter().cloned().zip(row).collect()))),
                )?;
            }
            Event::Error(error) => {
                self.has_failed.set(true);
                complain(format_args!("{}{error}", self.script.borrow()));
            }
        }
        Ok(())
    }
}

pub fn run(arguments: Sql, open: impl FnOnce() -> Result<Broker>, format: Format) -> Result<bool> {
    let encoding = Encoding::for_label(arguments.encoding.as_bytes())
        .with_context(|| format!("there is no encoding {:?}", arguments.encoding))?;
    let has_script = !arguments.files.is_empty() || arguments.text.is_some();
    let piped = (!has_script && !io::stdin().is_terminal()).then(|| PathBuf::from("-"));
    let mut scripts =
        arguments.files.iter().chain(&piped).map(|path| read(path, encoding)).collect::<Result<Vec<_>>>()?;
    scripts.extend(arguments.text.map(|text| ("-c".into(), text)));

    let (broker, progress) = (open()?, Rc::new(Progress::default()));
    // A token that may not see the queues' settings can still run scripts.
    let procedures = broker.clone().into_mode::<Async>().activate_procedures().wait().map(Some);
    let procedures =
        procedures.or_else(|error| if error.kind() == ErrorKind::Denied { Ok(None) } else { Err(error) })?;
    let (shown, stop) = (progress.clone(), Rc::new(Cell::new(None::<broker_sql::Interrupt>)));
    let stopper = stop.clone();
    let mut connection = Connection::new(&broker, move |event| {
        if let Err(error) = shown.show(event, format) {
            shown.broken_output.set(Some(error));
            stopper.take().iter().for_each(broker_sql::Interrupt::raise);
        }
    });
    stop.set(Some(connection.interrupt()));
    arguments.variables.iter().for_each(|(name, value)| connection.set_variable(name, value));
    if arguments.bail {
        connection.stop_on_error();
    }
    let interrupt = connection.interrupt();
    let interrupts = on_interrupt(move || interrupt.raise())?;

    let mut is_whole = true;
    for (name, text) in &scripts {
        progress.script.replace(format!("{name}: "));
        is_whole = is_whole && connection.run(text, &[]);
    }
    if scripts.is_empty() {
        prompt(&mut connection, &interrupts)?;
        progress.has_failed.set(false);
    }
    if connection.is_in_transaction() {
        progress.has_failed.set(true);
        complain("a transaction was left open, so it was rolled back");
    }
    drop(connection);
    if let Some(procedures) = procedures {
        let mut idle = procedures.until_idle();
        while interrupts.try_recv().is_err() && idle.wait_for(INTERRUPT_CHECK_INTERVAL)?.is_pending() {}
        procedures.stop().wait()?;
    }
    broker.close()?;
    progress.broken_output.take().map_or(Ok(!progress.has_failed.get()), Err)
}

fn prompt(connection: &mut Connection, interrupts: &Receiver<()>) -> Result<()> {
    let history = std::env::home_dir().map(|home| home.join(".dialogbroker_history"));
    let (mut editor, mut batch) = (rustyline::DefaultEditor::new()?, String::new());
    history.iter().for_each(|path| drop(editor.load_history(path)));
    say("GO, on a line of its own, runs what you have typed. Ctrl-D leaves.")?;
    loop {
        let mark = if connection.is_in_transaction() { "*" } else { "" };
        let line = match editor.readline(&format!(
            "{}{mark} {}> ",
            printable(connection.database(), ""),
            batch.lines().count() + 1
        )) {
            Ok(line) if batch.is_empty() && ["exit", "quit"].contains(&&*line.trim().to_lowercase()) => return Ok(()),
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                batch.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&line)?;
        history.iter().for_each(|path| drop(editor.append_history(path)));
        batch += &(line + "\n");
        if broker_sql::ends_batch(&batch) {
            connection.run(&std::mem::take(&mut batch), &[]);
            connection.interrupt().clear();
            interrupts.try_iter().for_each(drop);
        }
    }
}
