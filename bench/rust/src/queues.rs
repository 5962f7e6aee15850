//! The same two transactions, on the broker and on the baseline.

use std::time::Duration;

use broker_core::{Broker, DialogSpec, Kind, Post, Receive, Uuid};
use rusqlite::{Connection, TransactionBehavior};

use crate::{Outcome, Work};

pub trait Queue {
    /// Commits one batch.
    fn send(&mut self) -> Outcome;
    /// Takes `count` messages in a commit, and returns the bytes that it read.
    fn receive(&mut self, count: usize) -> Outcome<usize>;
}

pub struct Sqlite<'a> {
    connection: Connection,
    body: Vec<u8>,
    work: &'a Work,
}

impl<'a> Sqlite<'a> {
    pub fn open(path: &str, work: &'a Work) -> Outcome<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(600))?;
        connection.execute_batch(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
             CREATE TABLE IF NOT EXISTS queue (id INTEGER PRIMARY KEY, body BLOB)",
        )?;
        Ok(Self { connection, body: vec![b'x'; work.size], work })
    }
}

impl Queue for Sqlite<'_> {
    fn send(&mut self) -> Outcome {
        let tx = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut insert = tx.prepare_cached("INSERT INTO queue (body) VALUES (?)")?;
        (0..self.work.batch).try_for_each(|_| insert.execute([&self.body]).map(drop))?;
        drop(insert);
        Ok(tx.commit()?)
    }

    fn receive(&mut self, count: usize) -> Outcome<usize> {
        let tx = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut select = tx.prepare_cached("SELECT id, body FROM queue ORDER BY id LIMIT ?")?;
        let (mut rows, mut last, mut bytes) = (select.query([count as i64])?, 0i64, 0);
        while let Some(row) = rows.next()? {
            last = row.get(0)?;
            bytes += row.get_ref(1)?.as_blob()?.len();
        }
        drop(rows);
        drop(select);
        tx.prepare_cached("DELETE FROM queue WHERE id <= ?")?.execute([last])?;
        tx.commit()?;
        Ok(bytes)
    }
}

pub struct Dialogs<'a> {
    broker: Broker,
    dialogs: Vec<Uuid>,
    body: Vec<u8>,
    turn: usize,
    work: &'a Work,
}

impl<'a> Dialogs<'a> {
    pub fn open(broker: Broker, work: &'a Work) -> Outcome<Self> {
        broker.create_service("Shop")?;
        broker.create_service("Billing")?;
        broker.create_topic("Sales")?;
        broker.subscribe("Sales", "Billing")?;
        let dialogs = broker.run(|tx| (0..work.lanes).map(|_| tx.begin_dialog(spec())).collect())?;
        Ok(Self { broker, dialogs, body: vec![b'x'; work.size], turn: 0, work })
    }
}

fn spec() -> DialogSpec {
    DialogSpec::between("Shop", "Billing")
}

impl Queue for Dialogs<'_> {
    fn send(&mut self) -> Outcome {
        let (tx, &Work { batch, lanes, .. }) = (self.broker.transaction(), self.work);
        let (dialog, bodies) = (self.dialogs[self.turn % lanes], std::iter::repeat_n(&self.body, batch));
        if self.work.style == "reply" {
            tx.receive("Shop", Receive::up_to(batch))?;
        }
        match &*self.work.style {
            "send" | "reply" => bodies.into_iter().try_for_each(|body| tx.send(dialog, body))?,
            "send_many" => tx.send_many(dialog, bodies)?,
            "post" => bodies.into_iter().try_for_each(|body| tx.post("Billing", body).map(drop))?,
            "publish" => bodies.into_iter().try_for_each(|body| tx.publish("Sales", body).map(drop))?,
            "keyed" => (self.turn * batch..).zip(bodies).try_for_each(|(number, body)| {
                tx.post("Billing", Post::new(body).key(&(number % lanes).to_le_bytes())).map(drop)
            })?,
            _ => bodies.into_iter().try_for_each(|body| {
                let dialog = tx.begin_dialog(spec())?;
                tx.send(dialog, body)?;
                tx.end_conversation(dialog)
            })?,
        }
        self.turn += 1;
        Ok(tx.commit()?)
    }

    fn receive(&mut self, count: usize) -> Outcome<usize> {
        let (tx, mut left, mut bytes) = (self.broker.transaction(), count, 0);
        let (is_whole, replies) = (self.work.style == "whole", self.work.style == "reply");
        while left > 0 {
            for message in tx.receive("Billing", Receive::up_to(left + usize::from(is_whole)).wait(Duration::MAX))? {
                if let Some(dialog) = message.dialog().filter(|_| replies) {
                    tx.put("paid", &left.to_le_bytes(), message.body())?;
                    tx.send(dialog, "paid")?;
                }
                match (message.kind(), message.dialog()) {
                    (Kind::EndDialog, Some(dialog)) => tx.end_conversation(dialog)?,
                    _ => (left, bytes) = (left - 1, bytes + message.body().len()),
                }
            }
        }
        tx.commit()?;
        Ok(bytes)
    }
}
