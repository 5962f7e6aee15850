//! Rows as a table, or as JSON.

use std::io::{self, Write};

use broker_core::{FailedMessage, Message, Name, Row, Value, row};
use serde_json::{Map, Value as Json};
use tabwriter::TabWriter;

use crate::terminal::printable;

/// A long table is lined up this many rows at a time, so that it need not all be held.
const ALIGNED_ROWS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Json,
}

pub fn json(row: &Row) -> Json {
    let cell = |value: &Value| match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Time(time) => format!("{time}Z").into(),
        other => other.to_string().into(),
    };
    row.0.iter().map(|(name, value)| (name.to_string(), cell(value))).collect::<Map<_, _>>().into()
}

/// A body that is not text is shown in hexadecimal. JSON gets every field, and a table those that fit a screen.
pub fn message_row(message: &Message, format: Format) -> Row {
    let as_text = message.text().ok().map(|text| Value::from(&*text));
    let key =
        message.key().map(|key| str::from_utf8(key).map_or_else(|_| Value::Bytes(key.to_vec().into()), Value::from));
    let is_text = as_text.is_some();
    let body = as_text.unwrap_or_else(|| message.to_bytes().into());
    if format == Format::Table {
        let kind = if message.kind() == broker_core::Kind::Application {
            message.message_type()
        } else {
            message.kind().as_str()
        };
        let stream = message.dialog().map(Value::from).or(key).unwrap_or("".into());
        return row! { id: message.id(), dialog_or_key: stream, r#type: kind, attempts: message.attempts(), body: body };
    }
    row! {
        id: message.id(),
        dialog: message.dialog(),
        group: message.group(),
        key: key,
        kind: message.kind().as_str(),
        message_type: message.message_type(),
        status: message.status().as_str(),
        sequence: message.sequence(),
        attempts: message.attempts(),
        service: message.service(),
        far_service: message.far_service(),
        peer: message.peer(),
        enqueued_at: message.enqueued_at(),
        headers: serde_json::to_string(message.headers()).unwrap_or_default(),
        is_text: is_text,
        body: body,
    }
}

pub fn failed_row(failed: &FailedMessage, format: Format) -> Row {
    let Row(why) = row! { queue: failed.queue.clone(), failed_at: failed.failed_at, reason: failed.reason.as_str() };
    Row([message_row(&failed.message, format).0, why].concat())
}

impl Format {
    /// Prints rows as they come. With `columns`, a table has its heading even if it has no rows.
    pub fn print(
        self,
        columns: Option<&[Name]>,
        rows: impl IntoIterator<Item = broker_core::Result<Row>>,
    ) -> anyhow::Result<()> {
        let mut output = io::BufWriter::new(io::stdout().lock());
        let mut table = TabWriter::new(&mut output);
        let line = |cells: &mut dyn Iterator<Item = String>| {
            cells.map(|cell| printable(&cell, "")).collect::<Vec<_>>().join("\t")
        };
        let heading = |names: &mut dyn Iterator<Item = &Name>| line(&mut names.map(Name::to_string));
        if let (Self::Table, Some(columns)) = (self, columns) {
            writeln!(table, "{}", heading(&mut columns.iter()))?;
        }
        for (number, row) in (1..).zip(rows) {
            let row = row?;
            if self == Self::Json {
                // JSON itself escapes only the first 32 control characters.
                let escaped = |it: char| {
                    if printable(&it.to_string(), "").starts_with("\\u{") {
                        format!("\\u{:04x}", u32::from(it))
                    } else {
                        it.into()
                    }
                };
                let text = json(&row).to_string();
                writeln!(
                    table,
                    "{}",
                    if text.bytes().all(|byte| byte < 0x7f) { text } else { text.chars().map(escaped).collect() }
                )?;
                continue;
            }
            if number == 1 && columns.is_none() {
                writeln!(table, "{}", heading(&mut row.0.iter().map(|cell| &cell.0)))?;
            }
            writeln!(table, "{}", line(&mut row.0.iter().map(|cell| cell.1.to_string())))?;
            if number % ALIGNED_ROWS == 0 {
                table.flush()?;
            }
        }
        table.flush()?;
        drop(table);
        Ok(output.flush()?)
    }

    pub fn print_rows(self, rows: impl IntoIterator<Item = Row>) -> anyhow::Result<()> {
        self.print(None, rows.into_iter().map(Ok))
    }

    /// A sentence for a person, or the same as a row for a program.
    pub fn report(self, sentence: impl std::fmt::Display, row: Row) -> anyhow::Result<()> {
        if self == Self::Json { self.print_rows([row]) } else { say(sentence) }
    }
}

/// Prints text that may have several lines.
pub fn say(text: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(&text.to_string().replace("\r\n", "\n"), "\n\t"))?)
}
