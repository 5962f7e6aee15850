//! The views in the schema sys: the engine's own, and those that list T-SQL's objects.

use broker_core::{Name, Row, Value, View, row};

use crate::failure::Result;
use crate::run::{Connection, SYSTEM_DATABASES};
use crate::syntax::ObjectName;

impl Connection {
    /// `None` if there is no such view.
    pub(crate) fn system_view(&mut self, database: Option<&Name>, name: &str) -> Result<Option<Vec<Row>>> {
        let types: &[&str] = match name {
            "objects" | "all_objects" | "sysobjects" => &["SQ", "U", "P", "TR"],
            "tables" => &["U"],
            "procedures" => &["P"],
            "triggers" => &["TR"],
            "schemas" => return Ok(Some(vec![row! { name: "dbo", schema_id: 1, principal_id: 1 }])),
            // Scripts look here before they make a master key or a user, which means nothing.
            "symmetric_keys"
            | "database_principals"
            | "server_principals"
            | "remote_service_bindings"
            | "dm_broker_forwarded_messages" => return Ok(Some(Vec::new())),
            "server_event_notifications" => return self.system_view(database, "event_notifications"),
            "endpoints" => return self.system_view(database, "service_broker_endpoints"),
            "certificates" => {
                return Ok(Some(self.certificate_names()?.into_iter().map(|name| row! { name: name }).collect()));
            }
            "sysdatabases" => return self.system_view(database, "databases"),
            _ => return name.parse().ok().map(|view| self.engine_view(database, view)).transpose(),
        };
        let mut objects = Vec::new();
        for queue in self.engine_view(database, View::ServiceQueues)? {
            let cell = |column| queue.get(column).cloned().unwrap_or(Value::Null);
            objects.extend(if let Value::Text(name) = cell("name") {
                Some((name, "SQ", cell("object_id"), cell("create_date")))
            } else {
                None
            });
        }
        objects.extend(
            self.stored_objects(database)?
                .into_iter()
                .map(|it| (it.name.clone(), it.kind.code(), it.id.into(), it.created.into())),
        );
        let listed = objects.into_iter().filter(|object| types.contains(&object.1)).map(|(name, code, id, created)| {
            let descriptions =
                [("SQ", "SERVICE_QUEUE"), ("U", "USER_TABLE"), ("P", "SQL_STORED_PROCEDURE"), ("TR", "SQL_TRIGGER")];
            row! {
                name: ObjectName { database: None, name: name.clone() }.unqualified(),
                is_ms_shipped: matches!(id, Value::Int(..=3)),
                object_id: id,
                schema_id: 1,
                r#type: code,
                type_desc: descriptions.into_iter().find(|it| it.0 == code).map(|it| it.1),
                create_date: created,
                qualified_name: name,
            }
        });
        Ok(Some(listed.collect()))
    }

    pub(crate) fn engine_view(&mut self, database: Option<&Name>, view: View) -> Result<Vec<Row>> {
        if view == View::Databases {
            SYSTEM_DATABASES.iter().try_for_each(|name| self.provide(name))?;
        }
        let listing = self.tx(database).view(view).all();
        self.wait(listing)
    }
}
