//! Queues and views, as rows.

use std::collections::HashMap;

use broker_core::{Body, ErrorKind, Message, Name, Status, Timestamp};

use super::{ANY_COLUMN, Column, Relation, columns};
use crate::failure::{Result, error};
use crate::run::Connection;
use crate::syntax::{ObjectName, folded};
use crate::values::{TimeType, Value};

/// The columns of a queue that take a look at the catalog.
pub const QUEUE_IDS: [&str; 4] = ["service_id", "service_contract_id", "message_type_id", "validation"];
const QUEUE_COLUMNS: [&str; 15] = [
    "status",
    "priority",
    "queuing_order",
    "conversation_group_id",
    "conversation_handle",
    "message_sequence_number",
    "service_name",
    "service_id",
    "service_contract_name",
    "service_contract_id",
    "message_type_name",
    "message_type_id",
    "validation",
    "message_body",
    "message_enqueue_time",
];

impl Connection {
    pub(super) fn queue_or_view(&mut self, name: &ObjectName) -> Result<Relation> {
        let (missing, database) =
            (|| error!(208, "there is no table, queue or view {}", name.name), name.database.as_ref());
        if let Some(view) = folded(&name.name).strip_prefix("sys.") {
            let rows = self.system_view(database, view)?.ok_or_else(missing)?;
            let names = rows.first().map_or(vec![ANY_COLUMN], |row| row.0.iter().map(|cell| &*cell.0).collect());
            let columns = columns(&Name::default(), names);
            return Ok(Relation {
                columns,
                rows: rows.into_iter().map(|row| row.0.into_iter().map(|cell| viewed(cell.1)).collect()).collect(),
            });
        }
        let peeking = self.tx(database).peek(name.name.clone(), usize::MAX, true);
        let mut messages = self.wait_unless(peeking, ErrorKind::NotFound)?.ok_or_else(missing)?;
        messages.sort_by_key(Message::queuing_order);
        self.queue_rows(name, &messages, true)
    }

    /// Messages in the columns of a queue. The ids are NULL unless they are wanted.
    pub(crate) fn queue_rows(&mut self, queue: &ObjectName, messages: &[Message], wants_ids: bool) -> Result<Relation> {
        let mut catalog = HashMap::new();
        for view in ["services", "service_contracts", "service_message_types"]
            .into_iter()
            .filter(|_| wants_ids && !messages.is_empty())
        {
            for row in self.system_view(queue.database.as_ref(), view)?.unwrap_or_default() {
                let name = Value::from(row.0[0].1.clone()).text()?;
                catalog.extend(row.0.into_iter().filter_map(|(column, value)| {
                    Some(((*QUEUE_IDS.iter().find(|id| **id == column)?, name.to_string()), Value::from(value)))
                }));
            }
        }
        let id = |index: usize, name: Option<&str>| {
            Value::from(
                name.filter(|_| wants_ids).and_then(|name| catalog.get(&(QUEUE_IDS[index], name.into())).cloned()),
            )
        };
        let row = |message: &Message| {
            let body = Body { bytes: message.to_bytes(), encoding: message.encoding() };
            vec![
                Value::Int(match message.status() {
                    Status::Received => 0,
                    Status::Ready => 1,
                    Status::Sent => 3,
                    Status::Delayed | Status::Quarantined | Status::Dead => 2,
                }),
                Value::Int(message.priority().into()),
                Value::BigInt(message.queuing_order() as i64),
                Value::Guid(message.group()),
                message.dialog().map(Value::Guid).into(),
                Value::BigInt(message.sequence()),
                Value::national(message.service()),
                id(0, Some(message.service())),
                message.contract().map(Value::national).into(),
                id(1, message.contract()),
                Value::national(message.message_type()),
                id(2, Some(message.message_type())),
                id(3, Some(message.message_type())),
                (!body.bytes.is_empty()).then_some(Value::Bytes(body)).into(),
                viewed(message.enqueued_at().into()),
            ]
        };
        let table = Name::from(queue.unqualified());
        let template = Column::new(&table, &Name::default());
        let columns =
            QUEUE_COLUMNS.map(Name::new_static).map(|name| Column { key: name.clone(), name, ..template.clone() });
        Ok(Relation { columns: columns.into(), rows: messages.iter().map(row).collect() })
    }
}

/// The views have datetime for times, and NULL for an empty body.
fn viewed(value: broker_core::Value) -> Value {
    match value {
        broker_core::Value::Time(Timestamp(micros)) => {
            TimeType::DateTime.fit(micros.saturating_mul(10)).unwrap_or_default()
        }
        broker_core::Value::Bytes(bytes) if bytes.is_empty() => Value::Null,
        other => other.into(),
    }
}
