//! Metrics in Prometheus's text format.

use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use broker_core::{Row, View};

use super::Console;
use super::api::Failure;

/// The name of each metric, the column that it comes from, and its meaning. One that ends in `_total` is a counter.
const QUEUE_METRICS: &[(&str, &str, &str)] = &[
    ("queue_ready_messages", "ready", "Messages that can be received."),
    ("queue_in_flight_messages", "in_flight", "Messages that open transactions have received."),
    ("queue_delayed_messages", "delayed", "Messages that wait for a delay or a retry."),
    ("queue_quarantined_messages", "quarantined", "Messages in quarantine."),
    ("queue_blocked_messages", "blocked", "Messages that wait behind those in quarantine."),
    ("queue_bytes", "bytes", "Bytes in the bodies of all of them."),
    ("queue_oldest_age_seconds", "oldest_age", "How long the oldest ready message has waited."),
    ("queue_enabled", "enabled", "Whether the queue is switched on."),
    ("queue_readers", "readers", "Transactions that are receiving or waiting to."),
    ("queue_arrived_total", "arrived_total", "Messages that have arrived since the store was opened."),
    ("queue_received_total", "received_total", "Messages that have been received since then."),
];
const DATABASE_METRICS: &[(&str, &str, &str)] = &[
    ("outbound_messages", "outbound", "Messages in the transmission queue."),
    ("dead_letters", "dead_letters", "Messages that could never be received."),
];
const STORE_METRICS: &[(&str, &str, &str)] = &[
    ("store_bytes", "store_bytes", "The size of the store's files."),
    ("disk_free_bytes", "free_bytes", "What is free on their disk."),
];

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub async fn serve(State(console): State<Arc<Console>>) -> Result<impl IntoResponse, Failure> {
    let (mut queues, mut databases) = (Vec::new(), Vec::<(String, Row)>::new());
    for database in console.broker.view(View::Databases).all().await? {
        let (broker, labels) =
            (console.broker.in_database(database.text("name")), label("database", database.text("name")));
        let rows = broker.view(View::QueueStatus).all().await?;
        queues.extend(rows.into_iter().map(|row| (format!("{{{labels},{}}}", label("queue", row.text("queue"))), row)));
        databases
            .extend(broker.view(View::StoreStatus).all().await?.into_iter().map(|row| (format!("{{{labels}}}"), row)));
    }
    let store: Vec<_> = databases.iter().take(1).map(|(_, row)| (String::new(), row.clone())).collect();
    let mut text = String::new();
    for (metrics, rows) in [(QUEUE_METRICS, &queues), (DATABASE_METRICS, &databases), (STORE_METRICS, &store)] {
        for (name, column, meaning) in metrics {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(text, "# HELP dialogbroker_{name} {meaning}\n# TYPE dialogbroker_{name} {kind}");
            for (labels, row) in rows {
                let _ = writeln!(
                    text,
                    "dialogbroker_{name}{labels} {}",
                    row.int(column) as f64 + row.float(column) + f64::from(row.flag(column))
                );
            }
        }
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
