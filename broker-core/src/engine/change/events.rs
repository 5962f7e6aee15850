//! Event notifications: the broker's own messages about DDL and queues.

use std::fmt::Write;

use smol_str::StrExt;
use uuid::Uuid;

use super::Change;
use crate::engine::catalog::{Catalog, Database, DdlEvent, EVENT_CONTRACT, EVENT_SERVICE, Entry, EventNotification};
use crate::engine::catalog::{Queue, Shared};
use crate::engine::lane::{Endpoint, Lane};
use crate::engine::xml::escape;
use crate::model::system::DEFAULT_PRIORITY;
use crate::model::{Body, Content, Name, Names, ObjectKind, Result, ensure, system};

pub(in crate::engine) const QUEUE_ACTIVATION: &str = "QUEUE_ACTIVATION";
pub(in crate::engine) const QUEUE_DISABLED: &str = "BROKER_QUEUE_DISABLED";

/// The name of a DDL event, then the groups that it belongs to.
fn ddl_names(verb: &str, object: &str) -> Vec<String> {
    let wider: &[&str] = match object {
        "DATABASE" => &["DDL_SERVER_LEVEL_EVENTS"],
        "TABLE" => &["DDL_TABLE_VIEW_EVENTS", "DDL_DATABASE_LEVEL_EVENTS"],
        "XML_SCHEMA_COLLECTION" | "EVENT_NOTIFICATION" | "PROCEDURE" | "TRIGGER" => &["DDL_DATABASE_LEVEL_EVENTS"],
        _ => &["DDL_SSB_EVENTS", "DDL_DATABASE_LEVEL_EVENTS"],
    };
    let own = [format!("{verb}_{object}"), format!("DDL_{object}_EVENTS"), "DDL_EVENTS".into()];
    own.into_iter().chain(wider.iter().map(|&group| group.into())).collect()
}

/// The events in the form that is stored, if each exists and suits the scope.
pub(in crate::engine) fn check_events(events: Names, on_queue: bool, all_databases: bool) -> Result<Vec<Name>> {
    ensure!(!events.0.is_empty(), InvalidArgument, "an event notification needs an event");
    let mut checked = Vec::new();
    for event in events.0.iter().map(|event| event.to_uppercase_smolstr()) {
        let is_about = |kind: &String| {
            ["CREATE", "ALTER", "DROP"].iter().any(|verb| ddl_names(verb, kind).contains(&event.to_string()))
        };
        let kinds = ObjectKind::ALL.iter().map(|kind| kind.as_str()).chain(["table", "procedure", "trigger"]);
        let kinds: Vec<_> = kinds.map(str::to_ascii_uppercase).filter(is_about).collect();
        let is_queue_event = [QUEUE_ACTIVATION, QUEUE_DISABLED].contains(&&*event);
        ensure!(is_queue_event || !kinds.is_empty(), InvalidArgument 1084, "there is no event {event:?}");
        ensure!(
            is_queue_event == on_queue && (all_databases || kinds != ["DATABASE"]),
            InvalidArgument 1098,
            "{event} does not suit the notification: queue events need a queue, and database events all databases"
        );
        ensure!(!checked.contains(&event), InvalidArgument 1095, "the notification lists {event} twice");
        checked.push(event);
    }
    checked.sort();
    Ok(checked)
}

impl Change<'_> {
    /// A notification hears of neither its own creation nor its own end, so it has to be there before and after.
    pub(super) fn notify_ddl(&mut self, before: &Catalog, event: &DdlEvent, statement: Option<&str>) -> Result<()> {
        let names = ddl_names(&event.verb, &event.kind);
        let listeners = self.listeners(|notification| {
            before.get::<EventNotification>(notification.id).is_some()
                && (notification.all_databases || notification.database == event.database)
                && notification.events.iter().any(|wanted| names.iter().any(|name| name == wanted))
        });
        let database = before.name_of::<Database>(event.database).unwrap_or_else(|| event.name.clone());
        self.notify(&listeners, &names[0], &database, (&event.name, &event.kind), statement)
    }

    pub fn notify_queue(&mut self, queue: &Entry<Queue>, event: &str) -> Result<()> {
        let listeners = self.listeners(|notification| {
            notification.queue == Some(queue.id) && notification.events.iter().any(|wanted| wanted == event)
        });
        let database = self.catalog.name_of::<Database>(queue.database).unwrap_or_default();
        self.notify(&listeners, event, &database, (&queue.name, "QUEUE"), None)
    }

    fn listeners(&self, listens: impl Fn(&Entry<EventNotification>) -> bool) -> Vec<Shared<EventNotification>> {
        self.catalog.every().filter(|notification| listens(notification)).cloned().collect()
    }

    fn notify(
        &mut self,
        listeners: &[Shared<EventNotification>],
        event: &str,
        database: &str,
        (object, kind): (&str, &str),
        statement: Option<&str>,
    ) -> Result<()> {
        if listeners.is_empty() {
            return Ok(());
        }
        let fields = [
            ("EventType", event),
            ("PostTime", &self.now.to_string()),
            ("SPID", "0"),
            ("ServerName", "dialogbroker"),
            ("LoginName", "dbo"),
            ("UserName", "dbo"),
            ("DatabaseName", database),
            ("SchemaName", "dbo"),
            ("ObjectName", object),
            ("ObjectType", &kind.replace('_', " ")),
        ];
        let mut xml = String::from("<EVENT_INSTANCE>");
        for (name, value) in fields {
            let _ = write!(xml, "<{name}>{}</{name}>", escape(value));
        }
        if let Some(statement) = statement {
            let _ = write!(xml, "<TSQLCommand><CommandText>{}</CommandText></TSQLCommand>", escape(statement));
        }
        let body = Body::utf16_with_mark(&(xml + "</EVENT_INSTANCE>"));
        for notification in listeners {
            if self.open_notification_dialog(notification)? {
                let record = self.new_record(Content::Application(system::EVENT_NOTIFICATION.into()), body.clone());
                self.send(notification.dialog, vec![record], true)?;
            }
        }
        Ok(())
    }

    /// Begins the dialog at the first event. Returns `false` if an earlier event of this commit broke the notification.
    fn open_notification_dialog(&mut self, notification: &Entry<EventNotification>) -> Result<bool> {
        if self.catalog.get::<EventNotification>(notification.id).is_none() {
            return Ok(false);
        }
        if let Some(lane) = self.open(notification.dialog)? {
            self.save(lane);
            return Ok(true);
        }
        let far_broker = Some(notification.broker_id.clone());
        self.begin(Lane {
            id: notification.dialog,
            database: notification.database,
            service: EVENT_SERVICE,
            priority: DEFAULT_PRIORITY,
            endpoint: Some(Box::new(Endpoint {
                far_broker,
                ..Endpoint::new(EVENT_CONTRACT, notification.service.clone())
            })),
            ..Lane::default()
        })?;
        Ok(true)
    }

    pub(super) fn drop_broken_notification(&mut self, dialog: Uuid) {
        for notification in self.listeners(|notification| notification.dialog == dialog) {
            let name = &notification.name;
            self.effects.warnings.push(format!("event notification {name:?} is dropped: its dialog ended or failed"));
            let mut editor = self.editor(notification.database);
            editor.remove(&notification);
            self.adopt(editor.catalog, editor.writes);
        }
    }
}
