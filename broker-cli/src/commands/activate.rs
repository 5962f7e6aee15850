//! `activate`: a program as a handler.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use broker_core::{Broker, ErrorKind, HandlerFailure, Kind, Message, Transaction};

use super::messages::{end_if_over, warn_of_error};
use crate::arguments::Activate;
use crate::terminal::on_interrupt;

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

struct Activator {
    arguments: Activate,
    is_stopping: AtomicBool,
    /// Why the program cannot be started, which is no fault of any message.
    fault: OnceLock<std::io::Error>,
}

impl Activator {
    fn handle(&self, tx: &Transaction, message: &Message) -> Result<(), HandlerFailure> {
        warn_of_error(message);
        if matches!(message.kind(), Kind::Application | Kind::Timer) {
            self.run_program(tx, message)?;
        }
        Ok(end_if_over(tx, &self.arguments.queue, message)?)
    }

    fn run_program(&self, tx: &Transaction, message: &Message) -> Result<(), HandlerFailure> {
        let reply_to = message.dialog().filter(|_| self.arguments.reply);
        let started = Command::new(&self.arguments.program[0])
            .args(&self.arguments.program[1..])
            .env("DIALOGBROKER_MESSAGE_ID", message.id().to_string())
            .env("DIALOGBROKER_MESSAGE_TYPE", message.message_type().replace('\0', ""))
            .env("DIALOGBROKER_MESSAGE_KIND", message.kind().as_str())
            .env("DIALOGBROKER_MESSAGE_ATTEMPTS", message.attempts().to_string())
            .stdin(Stdio::piped())
            .stdout(if reply_to.is_some() { Stdio::piped() } else { Stdio::inherit() })
            .spawn();
        let mut child = started.map_err(|error| {
            self.fault.get_or_init(|| error);
            HandlerFailure::CANCELLED
        })?;
        let (input, text) = (child.stdin.take(), message.text().ok());
        let body = text.as_deref().map_or(message.body(), str::as_bytes);
        let output = std::thread::scope(|scope| {
            // A program need not read its input.
            scope.spawn(|| input.map(|mut input| input.write_all(body)));
            child.wait_with_output()
        })?;
        if !output.status.success() {
            // Ctrl-C reaches the program too, and perhaps first.
            std::thread::sleep(if output.status.code().is_none_or(|code| code > 128) {
                CHECK_INTERVAL
            } else {
                Duration::ZERO
            });
            let is_stopping = self.is_stopping.load(Ordering::SeqCst);
            return Err(if is_stopping {
                HandlerFailure::CANCELLED
            } else {
                format!("the program ended with {}", output.status).into()
            });
        }
        match reply_to.map_or(Ok(()), |dialog| tx.send(dialog, &output.stdout)) {
            // The asker has not waited, which is no reason to run the program again.
            Err(error) if error.kind() == ErrorKind::DialogState => {
                let mut stdout = std::io::stdout().lock();
                Ok(stdout.write_all(&output.stdout).and_then(|()| stdout.flush())?)
            }
            sent => Ok(sent?),
        }
    }
}

pub fn run(broker: &Broker, arguments: Activate) -> Result<bool> {
    let activator = Arc::new(Activator { arguments, is_stopping: false.into(), fault: OnceLock::new() });
    let (Activate { queue, readers, until_empty, program, .. }, [stopper, handler]) =
        (&activator.arguments, [(); 2].map(|()| activator.clone()));
    let interrupts = on_interrupt(move || stopper.is_stopping.store(true, Ordering::SeqCst))?;
    let options = broker_core::Activate { max_readers: *readers, ..Default::default() };
    let activation = broker.activate(&**queue, options, move |tx, messages| handler.handle(tx, &messages[0]))?;
    let is_over = || broker.stats(&**queue).map(|it| !it.enabled || it.ready + it.in_flight + it.delayed == 0);
    while interrupts.recv_timeout(CHECK_INTERVAL).is_err()
        && activator.fault.get().is_none()
        && !(is_over()? && *until_empty)
    {}
    activation.stop()?;
    if let Some(error) = activator.fault.get() {
        bail!("cannot run {:?}: {error}", program[0]);
    }
    let stats = broker.stats(&**queue)?;
    ensure!(stats.enabled || !*until_empty, "queue {queue:?} is disabled");
    Ok(!*until_empty || stats.quarantined == 0)
}
