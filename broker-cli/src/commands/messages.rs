//! `post` and `receive`.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use broker_core::limits::MAX_BODY_BYTES;
use broker_core::{Body, Broker, DialogState, Kind, Message, Outgoing, Transaction, row};

use crate::arguments::{Post, Receive};
use crate::output::{Format, message_row, say};

/// What is read, and so committed, at a time.
const INPUT_BYTES: usize = 256 << 10;
const MESSAGES_PER_COMMIT: usize = 1000;
/// One past the limit, so that the engine refuses what is too long and no more of it is held.
const MOST_READ: u64 = MAX_BODY_BYTES as u64 + 1;

pub fn post(broker: &Broker, arguments: Post, format: Format) -> Result<()> {
    let (message_type, headers) = (arguments.message_type.map(Into::into), arguments.headers.into_iter().collect());
    let message = Outgoing { message_type, delay: arguments.delay, headers, ..Outgoing::default() };
    let model = broker_core::Post {
        message,
        key: arguments.key.map(Body::from),
        dedupe_id: arguments.dedupe_id.map(Body::from),
    };
    let commit = |bodies: &[Body]| {
        broker.run(|tx| {
            let posts = bodies.iter().map(|body| broker_core::Post {
                message: Outgoing { body: body.clone(), ..model.message.clone() },
                ..model.clone()
            });
            posts
                .map(|post| {
                    if arguments.topic {
                        tx.publish(&*arguments.service, post)
                    } else {
                        tx.post(&*arguments.service, post).map(usize::from)
                    }
                })
                .sum::<broker_core::Result<usize>>()
        })
    };
    let mut input = BufReader::with_capacity(INPUT_BYTES, io::stdin().lock());
    let posted = match arguments.body {
        Some(body) => commit(&[body.into()])?,
        None if arguments.lines => post_lines(&mut input, commit)?,
        None => {
            let mut body = Vec::new();
            input.take(MOST_READ).read_to_end(&mut body)?;
            commit(&[body.into()])?
        }
    };
    format.report(format_args!("posted {posted} message(s)"), row! { posted: posted as u64 })
}

/// Commits whenever the input pauses, so that a slow pipe's lines are not held back.
fn post_lines(
    input: &mut BufReader<impl Read>,
    commit: impl Fn(&[Body]) -> broker_core::Result<usize>,
) -> Result<usize> {
    let (mut bodies, mut posted, mut first) = (Vec::new(), 0, 1);
    for number in 1.. {
        let (mut line, stopped) = (Vec::new(), || format!("nothing from line {first} on was posted"));
        let is_at_end = input.take(MOST_READ + 2).read_until(b'\n', &mut line)? == 0;
        let line =
            String::from_utf8(line).with_context(|| format!("line {number} is not UTF-8")).with_context(stopped)?;
        let line =
            line.strip_prefix('\u{feff}').filter(|_| number == 1).unwrap_or(&line).trim_end_matches(['\r', '\n']);
        bodies.extend((!line.is_empty()).then(|| Body::from(line)));
        if !input.buffer().contains(&b'\n') {
            posted += commit(&std::mem::take(&mut bodies)).with_context(stopped)?;
            first = number + 1;
        }
        if is_at_end {
            break;
        }
    }
    Ok(posted)
}

fn print_raw(messages: &[Message]) -> Result<()> {
    messages.iter().for_each(warn_of_error);
    let mut output = io::BufWriter::new(io::stdout().lock());
    for message in messages.iter().filter(|message| message.kind() == Kind::Application) {
        let text = message.text().ok();
        let bytes = text.as_deref().map_or(message.body(), str::as_bytes);
        if io::stdout().is_terminal() {
            say(String::from_utf8_lossy(bytes))?
        } else {
            output.write_all(&[bytes, b"\n"].concat())?
        }
    }
    Ok(output.flush()?)
}

/// Ends the dialog of a message, as nobody else will, if it is over and has nothing more to receive.
pub fn end_if_over(tx: &Transaction, queue: &str, message: &Message) -> broker_core::Result<()> {
    let Some(dialog) = message.dialog() else { return Ok(()) };
    let mut is_over = message.kind() == Kind::EndDialog;
    // An Error overtakes the messages before it.
    if !is_over && tx.dialog(dialog)?.state == DialogState::Error {
        let savepoint = tx.savepoint()?;
        is_over = tx.receive(queue, broker_core::Receive::one().dialog(dialog))?.is_empty();
        tx.rollback_to(savepoint)?;
    }
    if is_over { tx.end_conversation(dialog) } else { Ok(()) }
}

/// For where only bodies are shown.
pub fn warn_of_error(message: &Message) {
    if let (Some(error), Some(dialog)) = (message.error(), message.dialog()) {
        tracing::warn!("dialog {dialog} failed with {}: {}", error.code, error.description);
    }
}

pub fn receive(broker: &Broker, arguments: Receive, format: Format) -> Result<()> {
    let (mut left, mut wait) = (arguments.top, arguments.wait);
    loop {
        let (tx, mut messages) = (broker.transaction(), Vec::new());
        loop {
            let room = left.min(MESSAGES_PER_COMMIT) - messages.len();
            let more = tx.receive(
                &*arguments.queue,
                broker_core::Receive::up_to(room).wait(std::mem::replace(&mut wait, Duration::ZERO)),
            )?;
            if more.is_empty() {
                break;
            }
            messages.extend(more);
        }
        let printed = if arguments.raw {
            print_raw(&messages)
        } else {
            format.print_rows(messages.iter().map(|it| message_row(it, format)))
        };
        printed.inspect_err(|_| tx.clone().cancel())?;
        let mut dialogs = HashSet::new();
        let mut last_of_each = messages.iter().rev().filter(|message| dialogs.insert(message.dialog()));
        last_of_each.try_for_each(|message| end_if_over(&tx, &arguments.queue, message))?;
        tx.commit().context("the last messages that were printed may be received again")?;
        left -= messages.len();
        if messages.len() < MESSAGES_PER_COMMIT {
            return Ok(());
        }
    }
}
