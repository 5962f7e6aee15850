//! DDL for the broker's objects, as the engine's descriptions of them.

use std::time::Duration;

use broker_core::{
    DatabaseSpec, Ddl, Definition as Object, EndpointSpec, EventNotificationSpec, MessageTypeSpec, Name, Names,
    ObjectKind, Poison, PrioritySpec, QueueSpec, RouteSpec, ServiceSpec, View,
};

use super::Connection;
use super::schema::Kind;
use crate::failure::{Reach, Result, ensure, error};
use crate::parser;
use crate::syntax::*;
use crate::values::Value;

/// Made when a script first looks for them.
pub const SYSTEM_DATABASES: [&str; 3] = ["master", "tempdb", "msdb"];

/// Settings with their values.
pub struct Given(Vec<(&'static str, Value)>);

impl Given {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().rev().find(|setting| setting.0 == name).map(|setting| &setting.1)
    }

    pub fn text(&self, name: &str) -> Result<Option<Name>> {
        self.get(name).filter(|value| !value.is_null()).map(Value::text).transpose()
    }

    pub fn switch(&self, name: &str) -> Result<Option<bool>> {
        let word = self.text(name)?;
        ensure!(word.as_ref().is_none_or(|word| word == "ON" || word == "OFF"), 102, "{name} is ON or OFF");
        Ok(word.map(|word| word == "ON"))
    }

    /// One that is out of range is refused with `number`.
    pub fn seconds(&self, name: &str, number: i32) -> Result<Option<Duration>> {
        let seconds = self
            .get(name)
            .map(|value| value.integer().ok().and_then(|it| u64::try_from(it).ok()).map(Duration::from_secs));
        seconds
            .map(|seconds| seconds.ok_or_else(|| error!(number, "{name} must be a number of seconds above 0")))
            .transpose()
    }

    fn all(&self, name: &str) -> Result<Vec<Name>> {
        self.0.iter().filter(|setting| setting.0 == name).map(|setting| setting.1.text()).collect()
    }
}

impl Connection {
    pub(super) fn given(&mut self, settings: &Settings) -> Result<Given> {
        settings.iter().map(|(name, expr)| Ok((*name, self.value(expr)?))).collect::<Result<_>>().map(Given)
    }

    /// Makes a system database if it is missing.
    pub(crate) fn provide(&mut self, database: &str) -> Result<()> {
        let Some(name) = SYSTEM_DATABASES.into_iter().find(|name| name.eq_ignore_ascii_case(database)) else {
            return Ok(());
        };
        self.call(None, |tx| tx.define(Ddl::Create(Object::Database(name.into()))))
    }

    pub(super) fn use_database(&mut self, database: &Name) -> Result<()> {
        self.provide(database)?;
        // Going on in the wrong database could do harm, so this ends the batch.
        let found = self.stored(&ObjectName { database: Some(database.clone()), name: Name::default() });
        found.map_err(|error| if error.number == 911 { error.reaching(Reach::Batch) } else { error })?;
        self.database = database.clone();
        Ok(())
    }

    pub(super) fn define(&mut self, definition: &Definition, statement: &Name) -> Result<()> {
        self.check_not_doomed()?;
        let apply = |this: &mut Self, database: Option<&Name>, ddl| {
            this.call(database, |tx| tx.define_as(ddl, statement.clone()))
        };
        match definition {
            Definition::Table(name, shape) => self.create_table(name, shape, statement),
            Definition::Routine { verb, name, routine } => self.define_routine(*verb, name, routine, statement),
            Definition::Drop { kind, names, if_exists } => {
                names.iter().try_for_each(|name| self.drop_stored(kind, name, *if_exists, statement))
            }
            Definition::Security(statement) => self.secure(statement),
            Definition::Truncate(name) => self.truncate(name),
            Definition::Contract(name, types) => {
                apply(self, None, Ddl::CreateNew(Object::Contract(name.clone(), types.clone())))
            }
            Definition::Broker { verb, kind, name, settings } => {
                let (given, creates) = (self.given(settings)?, *verb == Verb::Create);
                let object = self.describe(*kind, name, &given, creates)?;
                apply(self, name.database.as_ref(), if creates { Ddl::CreateNew(object) } else { Ddl::Alter(object) })
            }
            Definition::DropBroker { kind, names, if_exists } => {
                names.iter().try_for_each(|ObjectName { database, name }| {
                    let is_in_use = *kind == ObjectKind::Database && folded(name) == folded(&self.database);
                    ensure!(
                        !is_in_use,
                        3702,
                        "the database {name} cannot be dropped while it is in use: USE master first"
                    );
                    match apply(self, database.as_ref(), Ddl::Drop(*kind, name.clone())) {
                        Err(error) if *if_exists && error.number == 15151 => Ok(()),
                        outcome => outcome,
                    }
                })
            }
        }
    }

    fn describe(&mut self, kind: ObjectKind, object: &ObjectName, given: &Given, creates: bool) -> Result<Object> {
        let name = object.name.clone();
        Ok(match kind {
            ObjectKind::Database => Object::Database(DatabaseSpec {
                broker: given.text("BROKER")?.map(|option| option.parse()).transpose()?,
                honor_priority: given.switch("HONOR_BROKER_PRIORITY")?,
                ..DatabaseSpec::new(if name.eq_ignore_ascii_case("CURRENT") { self.database.clone() } else { name })
            }),
            ObjectKind::SchemaCollection => {
                Object::SchemaCollection(name, given.text("SCHEMA")?.unwrap_or_default().into())
            }
            ObjectKind::MessageType => Object::MessageType(MessageTypeSpec {
                validation: given.text("VALIDATION")?.map(|validation| validation.parse()).transpose()?,
                schema_collection: given.text("COLLECTION")?,
                ..MessageTypeSpec::new(name)
            }),
            ObjectKind::Queue => Object::Queue(self.describe_queue(object, given, creates)?),
            ObjectKind::Service => Object::Service(self.describe_service(name, given, creates)?),
            ObjectKind::Priority => Object::Priority(PrioritySpec {
                name,
                level: given
                    .get("PRIORITY_LEVEL")
                    .map(|level| {
                        if level.text()? == "DEFAULT" {
                            Ok(broker_core::system::DEFAULT_PRIORITY.into())
                        } else {
                            level.integer()
                        }
                    })
                    .transpose()?,
                contract: given.text("CONTRACT_NAME")?,
                local_service: given.text("LOCAL_SERVICE_NAME")?,
                remote_service: given.text("REMOTE_SERVICE_NAME")?,
            }),
            ObjectKind::NetworkEndpoint => {
                let host = given.text("LISTENER_IP")?.filter(|host| host != "ALL").unwrap_or("0.0.0.0".into());
                let host = if host.contains(':') { format!("[{host}]").into() } else { host };
                Object::Endpoint(EndpointSpec {
                    name,
                    listen: given.text("LISTENER_PORT")?.map(|port| format!("{host}:{port}").into()),
                    started: given.text("STATE")?.map(|state| state == "STARTED"),
                    forwards: given.text("MESSAGE_FORWARDING")?.map(|state| state == "ENABLED"),
                })
            }
            ObjectKind::Route => Object::Route(RouteSpec {
                name,
                address: given.text("ADDRESS")?,
                service: given.text("SERVICE_NAME")?,
                broker_id: given.text("BROKER_INSTANCE")?,
                lifetime: given.seconds("LIFETIME", 9746)?,
                mirror_address: given.text("MIRROR_ADDRESS")?,
            }),
            _ => Object::EventNotification(EventNotificationSpec {
                name,
                service: given.text("SERVICE")?,
                events: Some(Names(given.all("EVENT")?)),
                queue: given.text("QUEUE")?,
                all_databases: given.switch("SERVER")?,
                broker_id: given.text("BROKER_INSTANCE")?,
            }),
        })
    }

    fn describe_queue(&mut self, queue: &ObjectName, given: &Given, creates: bool) -> Result<QueueSpec> {
        ensure!(!creates || self.stored(queue)?.is_none(), 2714, "there is already an object named {}", queue.name);
        let procedure = given.text("PROCEDURE_NAME")?;
        if let Some(name) = procedure.clone().filter(|name| !name.is_empty()) {
            let stored = self
                .stored(&ObjectName { name: name.clone(), ..queue.clone() })?
                .filter(|it| it.kind == Kind::Procedure);
            let stored = stored.ok_or_else(|| error!(2812, "there is no procedure {name} to activate"))?;
            let takes_none = self.parsed(&stored.text, || parser::routine(&stored.text))?.parameters.is_empty();
            ensure!(takes_none, 9653, "the procedure {name} has parameters, so it cannot be activated");
        }
        let handles_poison = given.switch("POISON_MESSAGE_HANDLING")?.or(creates.then_some(true));
        Ok(QueueSpec {
            enabled: given.switch("STATUS")?,
            retention: given.switch("RETENTION")?,
            poison: handles_poison.map(|handles| if handles { Poison::Disable } else { Poison::Off }),
            activation: given.switch("ACTIVATION")?.or((creates && procedure.is_some()).then_some(true)),
            max_readers: given.get("MAX_QUEUE_READERS").map(Value::integer).transpose()?,
            procedure,
            ..QueueSpec::new(queue.name.clone())
        })
    }

    fn describe_service(&mut self, name: Name, given: &Given, creates: bool) -> Result<ServiceSpec> {
        let (queue, added, dropped) = (given.text("QUEUE")?, given.all("ADD CONTRACT")?, given.all("DROP CONTRACT")?);
        ensure!(!creates || queue.is_some(), 102, "CREATE SERVICE needs ON QUEUE");
        ensure!(
            queue.is_some() || !added.is_empty() || !dropped.is_empty(),
            8493,
            "ALTER SERVICE must change its queue or its contracts"
        );
        let mut contracts = if creates { Vec::new() } else { self.contracts_of(&name)? };
        for contract in dropped {
            let index = contracts.iter().position(|listed| *listed == contract);
            contracts.remove(
                index.ok_or_else(|| error!(15151, "the service {name} does not list the contract {contract}"))?,
            );
        }
        Ok(ServiceSpec { name, queue, contracts: Some(Names([contracts, added].concat())) })
    }

    fn contracts_of(&mut self, service: &Name) -> Result<Vec<Name>> {
        let mut select = |view, key, keys: &[broker_core::Value], column| -> Result<Vec<_>> {
            let rows = self.engine_view(None, view)?;
            Ok(rows
                .iter()
                .filter(|row| row.get(key).is_some_and(|it| keys.contains(it)))
                .filter_map(|row| row.get(column).cloned())
                .collect())
        };
        let services = select(View::Services, "name", &[service.clone().into()], "service_id")?;
        let contracts = select(View::ServiceContractUsages, "service_id", &services, "service_contract_id")?;
        select(View::ServiceContracts, "service_contract_id", &contracts, "name")?
            .into_iter()
            .map(|name| Value::from(name).text())
            .collect()
    }
}
