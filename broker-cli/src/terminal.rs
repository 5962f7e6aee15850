//! Talking to the person at the terminal: safe text, questions, progress and Ctrl-C.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver};
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use broker_core::Call;
use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// Text with whatever a terminal would act on spelt out, except the characters in `kept`.
pub fn printable(text: &str, kept: &str) -> String {
    let is_active = |it: char| {
        (it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')) && !kept.contains(it)
    };
    text.chars()
        .flat_map(|it| {
            is_active(it).then(|| it.escape_default()).into_iter().flatten().chain((!is_active(it)).then_some(it))
        })
        .collect()
}

/// Writes a line to standard error, and does not mind if nobody is there.
pub fn complain(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string().replace("\r\n", "\n"), "\n\t"));
}

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        complain(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn show_log() {
    use tracing_subscriber::prelude::*;
    let ours = tracing_subscriber::filter::Targets::new().with_target("broker_", tracing::Level::INFO);
    let _ =
        tracing_subscriber::fmt().with_writer(|| Log).with_target(false).without_time().finish().with(ours).try_init();
}

/// Has Ctrl-C, or a request to terminate, call `react` and then send on the channel.
pub fn on_interrupt(react: impl Fn() + Send + 'static) -> Result<Receiver<()>> {
    let (sender, interrupts) = mpsc::channel();
    ctrlc::set_handler(move || {
        react();
        let _ = sender.send(());
    })?;
    Ok(interrupts)
}

/// Says what is about to be destroyed, and asks.
pub fn confirm(what: &str, is_agreed: bool) -> Result<()> {
    if is_agreed {
        return Ok(());
    }
    ensure!(io::stdin().is_terminal(), "this would destroy {what}; add --yes to go ahead");
    write!(io::stderr(), "This will destroy {}. Go ahead? [y/N] ", printable(what, ""))?;
    match io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => bail!("nothing was destroyed"),
    }
}

/// Waits for a long call, showing at a terminal how far it has got.
pub fn with_progress<T>(mut call: Call<T>, progress: impl Fn() -> String) -> Result<T> {
    let spinner = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {elapsed} {msg}")?);
    loop {
        if let Poll::Ready(outcome) = call.wait_for(TICK) {
            spinner.finish_and_clear();
            return Ok(outcome?);
        }
        spinner.set_message(progress());
        spinner.tick();
    }
}
