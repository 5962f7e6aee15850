//! `status` and `diagnose`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use broker_core::{Broker, Level, Row, Subject, View, row};
use indicatif::{HumanBytes, HumanCount};

use crate::arguments::Diagnose;
use crate::output::{Format, say};
use crate::terminal::{on_interrupt, printable};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

fn readable(queue: &Row) -> Row {
    let count = |column| HumanCount(queue.int(column) as u64).to_string();
    let rate = |column| HumanCount(queue.float(column).round() as u64).to_string();
    row! {
        queue: queue.text("queue"),
        state: if queue.flag("enabled") { "on" } else { "OFF" },
        ready: count("ready"),
        in_flight: count("in_flight"),
        delayed: count("delayed"),
        quarantined: count("quarantined"),
        blocked: count("blocked"),
        size: HumanBytes(queue.int("bytes") as u64).to_string(),
        oldest: if queue.int("ready") + queue.int("in_flight") > 0 { format!("{:.1} s", queue.float("oldest_age")) } else { "-".into() },
        in_per_s: rate("arrival_rate"),
        out_per_s: rate("receive_rate"),
        readers: queue.int("readers"),
    }
}

fn show_status(broker: &Broker, format: Format) -> Result<()> {
    let (queues, store) = (broker.view(View::QueueStatus).all()?, broker.view(View::StoreStatus).all()?);
    if format == Format::Json {
        return format.print_rows(queues.into_iter().chain(store));
    }
    format.print_rows(queues.iter().map(readable))?;
    store.iter().try_for_each(|store| {
        let [outbound, dead] = ["outbound", "dead_letters"].map(|column| HumanCount(store.int(column) as u64));
        let [size, free] = ["store_bytes", "free_bytes"].map(|column| HumanBytes(store.int(column) as u64));
        say(format_args!("\noutbound {outbound}, dead letters {dead}, store {size} ({free} free)"))
    })
}

pub fn status(broker: &Broker, watches: bool, format: Format) -> Result<()> {
    let interrupts = watches.then(|| on_interrupt(|| ())).transpose()?;
    loop {
        if watches && format == Format::Table && io::stdout().is_terminal() {
            write!(io::stdout(), "{CLEAR_SCREEN}")?;
        }
        show_status(broker, format)?;
        if interrupts.as_ref().is_none_or(|interrupts| interrupts.recv_timeout(Duration::from_secs(1)).is_ok()) {
            return Ok(());
        }
    }
}

pub fn diagnose(broker: &Broker, arguments: Diagnose, format: Format) -> Result<bool> {
    let [from, to, contract] = [arguments.from, arguments.to, arguments.contract].map(|name| name.map(Into::into));
    let findings = broker.diagnose(Subject::of(from, to, contract, arguments.dialog)?)?;
    let is_well = findings.iter().all(|finding| finding.level == Level::Info);
    if format == Format::Json {
        return format.print_rows(findings.into_iter().map(Row::from)).map(|()| is_well);
    }
    for finding in &findings {
        say(format_args!("{}: {}", finding.level, printable(&finding.cause, "")))?;
        finding.fix.iter().try_for_each(|fix| say(format_args!("    {}", printable(fix, ""))))?;
    }
    if findings.is_empty() { say("nothing is wrong") } else { Ok(()) }.map(|()| is_well)
}
