//! Findings about the store and its queues.

use super::Diagnosis;
use super::fixes::bracketed;
use crate::model::Level::{Error, Info, Warning};
use crate::model::{Result, Row, Value, View};

/// How long a backlog may go unread, and a group be held, before that is worth telling.
const LONG_SECONDS: f64 = 30.0;
const FAILURES_IN_A_ROW: i64 = 3;
const HALF_ENDED_DIALOGS: i64 = 100;
const LITTLE_SPACE: i64 = 512 << 20;

impl Diagnosis {
    pub fn enable_broker(&self, database: &str) -> String {
        self.sql(&format!("ALTER DATABASE {} SET ENABLE_BROKER", bracketed(database)))
    }

    pub fn release_traffic(&self) -> String {
        self.enable_broker(self.broker.database()) + "  # or ERROR_BROKER_CONVERSATIONS, if the copy is out of date"
    }

    pub async fn examine_store(&mut self) -> Result<()> {
        for database in self.rows(View::Databases).await?.iter().filter(|database| !database.flag("is_broker_enabled"))
        {
            let name = database.text("name");
            self.find(
                Error,
                "disabled_broker",
                format!("the broker of database {name:?} is disabled, so it delivers nothing"),
                self.enable_broker(name),
            );
        }
        for store in self.rows(View::StoreStatus).await? {
            if let count @ 1.. = store.int("dead_letters") {
                self.find(
                    Warning,
                    "dead_letters",
                    format!("{count} message(s) could never be received, and are kept as dead letters"),
                    self.command(&["dead-letters"]),
                );
            }
            if let free @ ..LITTLE_SPACE = store.int("free_bytes") {
                let cause = format!(
                    "the disk has only {} MiB free, and sends fail once it is full; free some, or drain or purge a queue",
                    free >> 20
                );
                self.find(Warning, "disk_nearly_full", cause, self.command(&["status"]));
            }
            if store.flag("is_held") {
                let cause = "the store is a backup or was restored from one, so it holds its traffic with other stores";
                self.find(Warning, "restored", cause.into(), self.release_traffic());
            }
        }
        for peer in self.rows(View::Peers).await? {
            for (column, which) in [("restore_detected_here", "this store"), ("restore_detected_there", "that store")] {
                if let Some(Value::Time(at)) = peer.get(column) {
                    let cause = format!(
                        "at {at} UTC the dialogs with {:?} were failed, because {which} had been restored from an old copy",
                        peer.text("name")
                    );
                    self.find(Info, "went_back", cause, None);
                }
            }
        }
        Ok(())
    }

    pub async fn examine_queues(&mut self) -> Result<()> {
        let now = self.broker.now().await?;
        for queue in self.rows(View::QueueStatus).await? {
            let (name, ready) = (queue.text("queue"), queue.int("ready"));
            let is_read = queue.int("readers") > 0
                || matches!(queue.get("last_received_time"), Some(&Value::Time(at)) if now.since(at).as_secs_f64() < LONG_SECONDS);
            if !queue.flag("enabled") {
                self.find(
                    Error,
                    "disabled_queue",
                    format!("queue {name:?} is disabled"),
                    self.command(&["enable", "--", name]),
                );
            } else if !is_read && queue.float("oldest_age") >= LONG_SECONDS {
                let cause = format!(
                    "queue {name:?} has {ready} message(s) and no reader; the oldest has waited {:.0} s",
                    queue.float("oldest_age")
                );
                self.find(Warning, "no_reader", cause, self.command(&["activate", name, "--", "YOUR-PROGRAM"]));
            }
            if let count @ FAILURES_IN_A_ROW.. = queue.int("failures_in_a_row") {
                let cause = format!(
                    "the readers of queue {name:?} have failed {count} times in a row, last with: {}",
                    queue.text("last_failure")
                );
                self.find(Error, "failing_handler", cause, self.command(&["peek", "--", name]));
            }
            if let count @ 1.. = queue.int("quarantined") {
                let cause = format!(
                    "queue {name:?} has {count} message(s) in quarantine, with {} waiting behind them",
                    queue.int("blocked")
                );
                self.find(Error, "quarantine", cause, self.command(&["quarantined", "--", name]));
            }
            // One whose EndDialog or Error has not been received yet is only waiting its turn.
            if let count @ HALF_ENDED_DIALOGS.. = queue.int("half_ended_dialogs") - ready {
                let cause = format!(
                    "{count} dialogs of queue {name:?} have ended or failed on the other side; its readers have to end them too"
                );
                let fix = self.sql("SELECT conversation_handle, far_service FROM sys.conversation_endpoints WHERE state IN ('DI', 'ER')");
                self.find(Warning, "half_ended_dialogs", cause, fix);
            }
        }
        self.examine_holders(|_| true, LONG_SECONDS).await
    }

    pub async fn examine_holders(&mut self, matters: impl Fn(&Row) -> bool, least_seconds: f64) -> Result<()> {
        for holder in self
            .rows(View::GroupHolders)
            .await?
            .iter()
            .filter(|it| matters(it) && it.float("held_for") >= least_seconds)
        {
            let (seconds, process) = (holder.float("held_for"), holder.int("process_id"));
            let who = if process == 0 { "a remote client".into() } else { format!("process {process}") };
            let group = if let Some(Value::Uuid(group)) = holder.get("conversation_group_id") {
                group.to_string()
            } else {
                String::new()
            };
            let cause = format!(
                "{who} has held group {group} for {seconds:.0} s in one transaction; its messages go back if that process ends"
            );
            let level = if seconds >= LONG_SECONDS { Warning } else { Info };
            self.find(
                level,
                "held_group",
                cause,
                (process != 0 && level == Warning).then(|| format!("kill {process}")),
            );
        }
        Ok(())
    }
}
