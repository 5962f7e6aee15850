//! What the page asks for, as JSON.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use broker_core::{Async, Broker, Error, ErrorKind, Listing, Row, Subject, Uuid, Value, View};
use serde::Deserialize;
use serde_json::{Value as Data, json};
use tokio::sync::Mutex;

use super::Console;
use crate::output::{Format, failed_row, json, message_row};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);
const SAMPLES: usize = 300;
const PAGE_ROWS: usize = 50;
/// A page is found by reading up to it, so they do not go on for ever.
const LAST_PAGE: usize = 199;
const SHOWN_CHARS: usize = 2000;

/// For each database: the time, the depth of its queues, and the messages a second in and out.
pub type History = Mutex<BTreeMap<String, VecDeque<[f64; 4]>>>;

pub struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Denied => StatusCode::FORBIDDEN,
            _ => StatusCode::CONFLICT,
        };
        (status, self.0.to_string()).into_response()
    }
}

#[derive(Deserialize)]
pub struct Selection {
    database: Option<String>,
    #[serde(default)]
    queue: String,
    #[serde(default)]
    page: usize,
}

impl Console {
    fn broker_for(&self, selection: &Selection) -> Broker<Async> {
        self.broker.in_database(selection.database.as_deref().unwrap_or(self.broker.database()))
    }

    async fn sample(&self) -> broker_core::Result<()> {
        let (now, mut history) = (self.broker.now().await?.0 as f64 / 1000.0, self.history.lock().await);
        for database in self.broker.view(View::Databases).all().await? {
            let queues = self.broker.in_database(database.text("name")).view(View::QueueStatus).all().await?;
            let total = |read: fn(&Row) -> f64| queues.iter().map(read).sum();
            let depth = |queue: &Row| {
                ["ready", "in_flight", "delayed", "quarantined", "blocked"].map(|it| queue.int(it) as f64).iter().sum()
            };
            let samples = history.entry(database.text("name").into()).or_default();
            samples.push_back([
                now,
                total(depth),
                total(|it| it.float("arrival_rate")),
                total(|it| it.float("receive_rate")),
            ]);
            samples.drain(..samples.len().saturating_sub(SAMPLES));
        }
        Ok(())
    }
}

pub async fn keep_history(console: Arc<Console>) {
    while console.sample().await.err().is_none_or(|error| error.kind() != ErrorKind::Closed) {
        tokio::time::sleep(SAMPLE_INTERVAL).await;
    }
}

/// A long body or reason is cut short.
fn shown(mut row: Row) -> Data {
    for (_, value) in &mut row.0 {
        match value {
            Value::Text(text) if text.len() > SHOWN_CHARS => {
                *text = text.chars().take(SHOWN_CHARS).chain(['…']).collect()
            }
            Value::Bytes(bytes) => bytes.truncate(SHOWN_CHARS / 2),
            _ => {}
        }
    }
    json(&row)
}

async fn all(broker: &Broker<Async>, view: View) -> broker_core::Result<Vec<Data>> {
    Ok(broker.view(view).all().await?.into_iter().map(shown).collect())
}

fn page<T>(items: Vec<T>, first: usize, row: impl Fn(T) -> Row) -> Data {
    let has_more = items.len() > first + PAGE_ROWS && first < LAST_PAGE * PAGE_ROWS;
    json!({ "has_more": has_more, "rows": items.into_iter().skip(first).take(PAGE_ROWS).map(row).map(shown).collect::<Vec<_>>() })
}

async fn paged<T: Send + 'static>(
    listing: Listing<T, Async>,
    first: usize,
    row: impl Fn(T) -> Row,
) -> broker_core::Result<Data> {
    Ok(page(listing.first(first + PAGE_ROWS + 1).await?, first, row))
}

pub async fn read(
    State(console): State<Arc<Console>>,
    Path(name): Path<String>,
    Query(selection): Query<Selection>,
) -> Result<Json<Data>, Failure> {
    let (broker, first, queue) =
        (console.broker_for(&selection), selection.page.min(LAST_PAGE) * PAGE_ROWS, &*selection.queue);
    let failed = |failed| failed_row(&failed, Format::Json);
    Ok(Json(match &*name {
        "status" => json!({
            "database": broker.database(),
            "databases": all(&broker, View::Databases).await?,
            "queues": all(&broker, View::QueueStatus).await?,
            "store": all(&broker, View::StoreStatus).await?.pop(),
            "history": console.history.lock().await.iter().find(|it| it.0.eq_ignore_ascii_case(broker.database())).map(|it| it.1.clone()),
        }),
        "findings" => {
            broker.diagnose(Subject::Everything).await?.into_iter().map(|finding| shown(finding.into())).collect()
        }
        "topology" => json!({
            "services": all(&broker, View::Services).await?,
            "contracts": all(&broker, View::ServiceContracts).await?,
            "usages": all(&broker, View::ServiceContractUsages).await?,
            "queues": all(&broker, View::ServiceQueues).await?,
            "routes": all(&broker, View::Routes).await?,
        }),
        "messages" => page(broker.peek(queue, first + PAGE_ROWS + 1, true).await?, first, |message| {
            message_row(&message, Format::Json)
        }),
        "dialogs" => paged(broker.view(View::ConversationEndpoints), first, |row| row).await?,
        "transmission" => paged(broker.view(View::TransmissionSummary), first, |row| row).await?,
        "quarantined" => paged(broker.quarantined(queue), first, failed).await?,
        "dead-letters" => paged(broker.dead_letters(), first, failed).await?,
        _ => return Err(Error::new(ErrorKind::NotFound, "there is no such page").into()),
    }))
}

pub async fn resolve(
    State(console): State<Arc<Console>>,
    Path((action, id)): Path<(String, Uuid)>,
    Query(selection): Query<Selection>,
) -> Result<Json<()>, Failure> {
    let broker = console.broker_for(&selection);
    match &*action {
        "retry" => broker.retry([id]).await?,
        "discard" => broker.discard([id]).await?,
        _ => return Err(Error::new(ErrorKind::NotFound, "there is no such action").into()),
    }
    Ok(Json(()))
}
