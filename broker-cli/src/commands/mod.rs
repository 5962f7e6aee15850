//! Opening the store, and handing each command to its code.

mod activate;
mod looking;
mod maintenance;
mod messages;
mod network;
mod sql;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use broker_core::{Broker, Options, QueueSpec};
use clap::CommandFactory;
use encoding_rs::Encoding;

use crate::arguments::{Arguments, Command, Place, Token};
use crate::output::{Format, failed_row, message_row};

/// A byte order mark outweighs `encoding`.
fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    let (text, used, is_malformed) = encoding.decode(bytes);
    ensure!(!is_malformed && !text.contains('\0'), "it is not {} text", used.name());
    Ok(text.into())
}

fn read_text(path: &Path) -> Result<String> {
    std::fs::read(path)
        .map_err(Into::into)
        .and_then(|bytes| decode(&bytes, encoding_rs::UTF_8))
        .with_context(|| format!("cannot read {path:?}"))
}

impl Place {
    fn path(&self) -> Result<&Path> {
        ensure!(self.connect.is_none(), "this command works only on the store's own machine");
        self.store.as_deref().context("name a store, with --store PATH or DIALOGBROKER_STORE")
    }

    fn open(&self, creates: bool) -> Result<Broker> {
        let options = Options::new().database(&*self.database).create(creates);
        let Some(address) = &self.connect else { return Ok(options.open(self.path()?)?) };
        let token = self.token.as_ref().context("--connect needs --token, or DIALOGBROKER_TOKEN")?;
        let certificate =
            read_text(self.certificate.as_ref().context("--connect needs --certificate, with the store's identity")?)?;
        Ok(broker_net::connect(address, token, &certificate, &options)?)
    }
}

/// Returns whether all was well.
pub fn run(Arguments { place, json, command }: Arguments) -> Result<bool> {
    let format = if json { Format::Json } else { Format::Table };
    match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "dialogbroker", &mut script);
            crate::output::say(String::from_utf8_lossy(&script)).map(|()| true)
        }
        Command::Restore { backup, option } => {
            maintenance::restore(&backup, place.path()?, option, format).map(|()| true)
        }
        Command::Salvage { to } => maintenance::salvage(place.path()?, &to, format),
        Command::Sql(arguments) => sql::run(arguments, || place.open(true), format),
        command => {
            let is_trusting = matches!(&command, Command::Trust(trust) if trust.file.is_some());
            let broker = place.open(
                is_trusting
                    || matches!(command, Command::Identity | Command::Serve(_) | Command::Token(Token::Create { .. })),
            )?;
            let outcome = on_store(&broker, command, format);
            broker.close()?;
            outcome
        }
    }
}

fn on_store(broker: &Broker, command: Command, format: Format) -> Result<bool> {
    match command {
        Command::Post(arguments) => messages::post(broker, arguments, format)?,
        Command::Receive(arguments) => messages::receive(broker, arguments, format)?,
        Command::Peek { queue, limit, retained } => {
            let messages = broker.peek(queue, limit.saturating_add(1), retained)?;
            format.print_rows(messages.iter().take(limit).map(|it| message_row(it, format)))?;
            if messages.len() > limit {
                eprintln!("there are more: raise --limit");
            }
        }
        Command::Activate(arguments) => return activate::run(broker, arguments),
        Command::Status { watch } => looking::status(broker, watch, format)?,
        Command::Diagnose(arguments) => return looking::diagnose(broker, arguments, format),
        Command::Quarantined { queue } => {
            format.print(None, broker.quarantined(queue).map(|it| Ok(failed_row(&it?, format))))?
        }
        Command::DeadLetters => format.print(None, broker.dead_letters().map(|it| Ok(failed_row(&it?, format))))?,
        Command::Retry(failed) => maintenance::resolve(broker, failed, None, format)?,
        Command::Discard { failed, yes } => maintenance::resolve(broker, failed, Some(yes), format)?,
        Command::Enable { queue } => broker.alter_queue(QueueSpec::new(queue).enabled(true))?,
        Command::Disable { queue } => broker.alter_queue(QueueSpec::new(queue).enabled(false))?,
        Command::Purge { queue, yes, .. } => maintenance::purge(broker, queue, yes, format)?,
        Command::Backup { to } => maintenance::backup(broker, &to, format)?,
        Command::Check => maintenance::check(broker, format)?,
        Command::Identity => network::identity(broker, format)?,
        Command::Trust(arguments) => network::trust(broker, arguments, format)?,
        Command::Token(arguments) => network::token(broker, arguments, format)?,
        Command::Serve(arguments) => network::serve(broker, arguments, format)?,
        Command::Sql(_) | Command::Restore { .. } | Command::Salvage { .. } | Command::Completions { .. } => {}
    }
    Ok(true)
}
