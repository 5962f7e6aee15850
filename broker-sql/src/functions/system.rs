//! Functions that tell about the connection and the catalog.

use broker_core::ErrorKind;

use super::functions;
use crate::failure::{Result, SqlError};
use crate::parser::object_name;
use crate::run::Connection;
use crate::syntax::ObjectName;
use crate::values::{Comparison, Type, Value};

functions! {
    "@@rowcount rowcount_big" (0..=0) => |this, _| Value::number(this.row_count);
    "@@error" (0..=0) => |this, _| Value::Int(this.last_error);
    "@@trancount" (0..=0) => |this, _| Value::number(this.work.depth);
    "@@fetch_status" (0..=0) => |this, _| Value::Int(this.fetch_status);
    "@@spid" (0..=0) => |this, _| Value::Int(this.id);
    "@@nestlevel" (0..=0) => |this, _| Value::number(this.frame.depth);
    "@@procid" (0..=0) => |this, _| this.frame.routine.as_ref().map(|routine| Value::number(routine.1)).into();
    "@@identity" (0..=0) => |this, _| this.last_identity.map(Value::number).into();
    "scope_identity" (0..=0) => |this, _| this.frame.last_identity.map(Value::number).into();
    "@@servername host_name app_name" (0..=0) => |_, _| Value::national("dialogbroker");
    "@@version" (0..=0) => |_, _| Value::national(concat!("dialogbroker ", env!("CARGO_PKG_VERSION")));
    "user_name suser_name suser_sname original_login schema_name" (0..=1) => |_, _| Value::national("dbo");
    "user current_user session_user system_user" (0..=0) => |_, _| Value::national("dbo");
    "schema_id" (0..=1) => |_, _| Value::Int(1);
    "xact_state" (0..=0) => |this, _| Value::Int(if this.work.is_doomed { -1 } else { (this.work.depth > 0).into() });
    "error_number" (0..=0) => |this, _| caught(this, |error| Value::Int(error.number));
    "error_severity" (0..=0) => |this, _| caught(this, |error| Value::number(error.severity));
    "error_state" (0..=0) => |this, _| caught(this, |error| Value::number(error.state));
    "error_line" (0..=0) => |this, _| caught(this, |error| Value::number(error.line));
    "error_message" (0..=0) => |this, _| caught(this, |error| Value::national(&error.message));
    "error_procedure" (0..=0) => |this, _| caught(this, |error| error.procedure.clone().map(Value::national).into());
    "db_id" (0..=1) => |this, it| {
        let name = it.first().cloned().unwrap_or_else(|| Value::national(this.database.clone()));
        look_up(this, None, "databases", &[("name", name)], "database_id")?
    };
    "db_name" (0..=1) => |this, it| match it.first() {
        Some(id) => look_up(this, None, "databases", &[("database_id", id.clone())], "name")?,
        None => Value::national(this.database.clone()),
    };
    "object_id" (1..=2) => |this, it| object_id(this, object_name(&it[0].text()?), it.get(1))?;
    "object_name" (1..=1) => |this, it| look_up(this, None, "objects", &[("object_id", it[0].clone())], "name")?;
    "get_transmission_status" (1..=1) => |this, it| {
        let Value::Guid(handle) = it[0].clone().cast(Type::Guid)? else { return Ok(Value::Null) };
        let dialog = this.tx(None).dialog(handle);
        let status = this.wait_unless(dialog, ErrorKind::NotFound)?.and_then(|info| info.transmission_status);
        Value::national(status.unwrap_or_default())
    };
}

fn caught(connection: &Connection, read: impl Fn(&SqlError) -> Value) -> Value {
    connection.caught.last().map(read).into()
}

/// A column of the first row of a system view that has these values.
fn look_up(
    connection: &mut Connection,
    database: Option<broker_core::Name>,
    view: &str,
    wanted: &[(&str, Value)],
    column: &str,
) -> Result<Value> {
    let cell = |row: &broker_core::Row, name| Value::from(row.get(name).cloned());
    let rows = connection.system_view(database.as_ref(), view)?.unwrap_or_default();
    let matches = |row: &&_| {
        wanted
            .iter()
            .all(|(name, value)| Comparison::EQUAL.apply(&cell(row, *name), value).is_ok_and(|it| it.is_true()))
    };
    Ok(rows.iter().find(matches).map(|row| cell(row, column)).into())
}

fn object_id(connection: &mut Connection, name: ObjectName, kind: Option<&Value>) -> Result<Value> {
    if name.name.starts_with('#') {
        return Ok(connection.has_temporary(&name.name).then_some(Value::Int(-1)).into());
    }
    let mut wanted = vec![("qualified_name", Value::national(name.name.clone()))];
    wanted.extend(kind.map(|kind| ("type", kind.clone())));
    look_up(connection, name.database, "objects", &wanted, "object_id")
        .or_else(|error| if error.number == 911 { Ok(Value::Null) } else { Err(error) })
}
