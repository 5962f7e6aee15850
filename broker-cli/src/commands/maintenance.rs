//! The commands that repair, destroy or copy.

use std::path::Path;

use anyhow::Result;
use broker_core::{Async, Broker, BrokerOption, Purge, View, row};
use indicatif::HumanBytes;

use crate::arguments::Failed;
use crate::output::Format;
use crate::terminal::{confirm, with_progress};

const IDS_PER_COMMIT: usize = 1000;

fn unhurried(broker: &Broker) -> Broker<Async> {
    broker.clone().into_mode()
}

fn written(folder: &Path) -> String {
    let sizes =
        std::fs::read_dir(folder).into_iter().flatten().filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
    format!("{} written", HumanBytes(sizes.sum()))
}

/// Retries, or discards if there is an `agreement` to ask for.
pub fn resolve(broker: &Broker, failed: Failed, agreement: Option<bool>, format: Format) -> Result<()> {
    let listing = failed
        .quarantined
        .map(|queue| broker.quarantined(queue))
        .or_else(|| failed.dead_letters.then(|| broker.dead_letters()));
    let listed = listing.into_iter().flatten().map(|failed| failed.map(|failed| failed.message.id()));
    let ids = failed.ids.into_iter().map(Ok).chain(listed).collect::<broker_core::Result<Vec<_>>>()?;
    agreement.map_or(Ok(()), |is_agreed| confirm(&format!("{} message(s)", ids.len()), is_agreed))?;
    ids.chunks(IDS_PER_COMMIT)
        .try_for_each(|ids| if agreement.is_some() { broker.discard(ids) } else { broker.retry(ids) })?;
    let verb = if agreement.is_some() { "discarded" } else { "retried" };
    format.report(format_args!("{verb} {} message(s)", ids.len()), row! { messages: ids.len() as u64 })
}

pub fn purge(broker: &Broker, queue: Option<String>, is_agreed: bool, format: Format) -> Result<()> {
    let left = || match &queue {
        Some(queue) => broker.stats(&**queue).map(|it| {
            format!(
                "{} message(s) in queue {queue:?}",
                it.ready + it.in_flight + it.delayed + it.quarantined + it.blocked
            )
        }),
        None => broker
            .view(View::StoreStatus)
            .all()
            .map(|rows| format!("{} dead letter(s)", rows.iter().map(|row| row.int("dead_letters")).sum::<i64>())),
    };
    confirm(&left()?, is_agreed)?;
    let what = queue.as_deref().map_or(Purge::DeadLetters, |queue| Purge::Queue(queue.into()));
    let purged = with_progress(unhurried(broker).purge(what), || left().unwrap_or_default() + " left")?;
    format.report(format_args!("purged {purged} message(s)"), row! { purged: purged })
}

pub fn backup(broker: &Broker, to: &Path, format: Format) -> Result<()> {
    with_progress(unhurried(broker).backup(to), || written(to))?;
    format.report(format_args!("backed up to {}", to.display()), row! { path: to.display().to_string() })
}

pub fn restore(backup: &Path, to: &Path, option: Option<BrokerOption>, format: Format) -> Result<()> {
    with_progress(Broker::<Async>::restore(backup, to, option), || written(to))?;
    format.report(format_args!("restored to {}", to.display()), row! { path: to.display().to_string() })
}

pub fn check(broker: &Broker, format: Format) -> Result<()> {
    let size =
        HumanBytes(broker.view(View::StoreStatus).all()?.iter().map(|store| store.int("store_bytes") as u64).sum());
    let report = with_progress(unhurried(broker).check(), || format!("reading {size}"))?;
    let (rows, endpoints, messages) = (report.rows, report.endpoints, report.messages);
    format.report(
        format_args!("the store is sound: {rows} rows, {endpoints} endpoints, {messages} messages"),
        row! { rows: rows, endpoints: endpoints, messages: messages },
    )
}

/// Returns whether nothing was lost.
pub fn salvage(from: &Path, to: &Path, format: Format) -> Result<bool> {
    // redb panics on some damaged pages. That is caught, and listed as a loss.
    std::panic::set_hook(Box::new(|_| ()));
    let losses = with_progress(Broker::<Async>::salvage(from, to), || written(to))?;
    format.print_rows(losses.iter().map(|loss| row! { lost: loss.as_str() }))?;
    format
        .report(format_args!("salvaged to {}", to.display()), row! { path: to.display().to_string() })
        .map(|()| losses.is_empty())
}
