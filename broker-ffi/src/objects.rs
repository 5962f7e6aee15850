//! Creating, altering and dropping objects. Creating one that exists does nothing if it is the same.

use broker_core::*;

use crate::arguments::{self, Switch, Text, array, count, duration, names};
use crate::broker::{BrokerHandle, of};
use crate::calls::{CallHandle, perform};
use crate::status::Status;

/// The settings of a database.
#[repr(C)]
pub struct DatabaseOptions {
    /// sizeof the struct.
    size: usize,
    /// "enable_broker", "disable_broker", "new_broker" or "error_broker_conversations".
    broker: Text,
    /// Whether priorities order transmission to other stores.
    honor_priority: Switch,
    /// How long dead letters are kept: 14 days at first.
    dead_letter_retention: f64,
}

unsafe fn database(name: Text, options: *const DatabaseOptions) -> Result<DatabaseSpec> {
    let options = arguments::options(options)?;
    Ok(DatabaseSpec {
        name: name.get("name")?.into(),
        broker: options.broker.word("broker")?,
        honor_priority: options.honor_priority.get(),
        dead_letter_retention: duration("dead_letter_retention", options.dead_letter_retention)?,
    })
}

/// Creates a database, or applies the settings that are given to one that exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_database(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const DatabaseOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_database(database(name, options)?)))
}

/// Changes the settings of a database that are given, and keeps the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_database(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const DatabaseOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_database(database(name, options)?)))
}

/// The settings of a message type.
#[repr(C)]
pub struct MessageTypeOptions {
    /// sizeof the struct.
    size: usize,
    /// "none" (the default), "empty", "well_formed_xml" or "valid_xml".
    validation: Text,
    /// XSD text, for "valid_xml".
    schema: Text,
    /// A schema collection to use instead.
    schema_collection: Text,
}

unsafe fn message_type(name: Text, options: *const MessageTypeOptions) -> Result<MessageTypeSpec> {
    let options = arguments::options(options)?;
    Ok(MessageTypeSpec {
        name: name.get("name")?.into(),
        validation: options.validation.word("validation")?,
        schema: options.schema.optional("schema")?.map(String::from),
        schema_collection: options.schema_collection.name("schema_collection")?,
    })
}

/// Creates a message type, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_message_type(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const MessageTypeOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_message_type(message_type(name, options)?)))
}

/// Changes the settings of a message type that are given, and keeps the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_message_type(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const MessageTypeOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_message_type(message_type(name, options)?)))
}

/// The settings of a queue.
#[repr(C)]
pub struct QueueOptions {
    /// sizeof the struct.
    size: usize,
    /// Whether messages enter and leave it. On at first.
    enabled: Switch,
    /// Whether it keeps a dialog's messages until the dialog ends. Off at first.
    retention: Switch,
    /// "quarantine" (at first), "disable" or "off".
    poison: Text,
    /// The strikes after which that happens: 5 at first.
    max_attempts: u64,
    /// The most messages that it holds. DIALOGBROKER_ZERO lifts the limit.
    max_messages: u64,
    /// The same for the bytes of their bodies.
    max_bytes: u64,
}

unsafe fn queue(name: Text, options: *const QueueOptions) -> Result<QueueSpec> {
    let options = arguments::options(options)?;
    Ok(QueueSpec {
        name: name.get("name")?.into(),
        enabled: options.enabled.get(),
        retention: options.retention.get(),
        poison: options.poison.word("poison")?,
        max_attempts: count(options.max_attempts).map(|attempts| attempts.try_into().unwrap_or(u32::MAX)),
        max_messages: count(options.max_messages),
        max_bytes: count(options.max_bytes),
        ..QueueSpec::default()
    })
}

/// Creates a queue, or applies the settings that are given to one that exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_queue(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const QueueOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_queue(queue(name, options)?)))
}

/// Changes the settings of a queue that are given, and keeps the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_queue(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const QueueOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_queue(queue(name, options)?)))
}

/// The settings of a service.
#[repr(C)]
pub struct ServiceOptions {
    /// sizeof the struct.
    size: usize,
    /// By default, a queue of the same name, which is made if need be.
    queue: Text,
    /// Those that it accepts as target: "DEFAULT" if this is NULL.
    contracts: *const Text,
    /// How many.
    contract_count: usize,
}

unsafe fn service(name: Text, options: *const ServiceOptions) -> Result<ServiceSpec> {
    let options = arguments::options(options)?;
    Ok(ServiceSpec {
        name: name.get("name")?.into(),
        queue: options.queue.name("queue")?,
        contracts: names("contracts", options.contracts, options.contract_count)?.map(Names),
    })
}

/// Creates a service, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_service(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const ServiceOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_service(service(name, options)?)))
}

/// Changes the settings of a service that are given, and keeps the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_service(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const ServiceOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_service(service(name, options)?)))
}

/// The settings of a priority.
#[repr(C)]
pub struct PriorityOptions {
    /// sizeof the struct.
    size: usize,
    /// From 1 (lowest) to 10; 5 by default.
    level: u64,
    /// The contract of the dialogs that it ranks, or "ANY".
    contract: Text,
    /// The service on this side, or "ANY".
    local_service: Text,
    /// The service on the other side, or "ANY".
    remote_service: Text,
}

unsafe fn priority(name: Text, options: *const PriorityOptions) -> Result<PrioritySpec> {
    let options = arguments::options(options)?;
    Ok(PrioritySpec {
        name: name.get("name")?.into(),
        level: count(options.level).map(u64::cast_signed),
        contract: options.contract.name("contract")?,
        local_service: options.local_service.name("local_service")?,
        remote_service: options.remote_service.name("remote_service")?,
    })
}

/// Creates a priority, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_priority(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const PriorityOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_priority(priority(name, options)?)))
}

/// Changes the settings of a priority that are given, and keeps the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_priority(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const PriorityOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_priority(priority(name, options)?)))
}

/// The settings of a route.
#[repr(C)]
pub struct RouteOptions {
    /// sizeof the struct.
    size: usize,
    /// "LOCAL", "TRANSPORT", "tcp://host:port" or "nats://host:port/name".
    address: Text,
    /// The service that it leads to, else any.
    service: Text,
    /// The broker that it leads to, else any.
    broker_id: Text,
    /// How long from now it is used, else for ever.
    lifetime: f64,
    /// A second address for the same broker.
    mirror_address: Text,
}

unsafe fn route(name: Text, options: *const RouteOptions) -> Result<RouteSpec> {
    let options = arguments::options(options)?;
    Ok(RouteSpec {
        name: name.get("name")?.into(),
        address: options.address.name("address")?,
        service: options.service.name("service")?,
        broker_id: options.broker_id.name("broker_id")?,
        lifetime: duration("lifetime", options.lifetime)?,
        mirror_address: options.mirror_address.name("mirror_address")?,
    })
}

/// Creates a route, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_route(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const RouteOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_route(route(name, options)?)))
}

/// Changes the settings of a route that are given, and keeps the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_route(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const RouteOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_route(route(name, options)?)))
}

/// The settings of an event notification.
#[repr(C)]
pub struct NotificationOptions {
    /// sizeof the struct.
    size: usize,
    /// The service that is sent the events.
    service: Text,
    /// Events or groups, such as "QUEUE_ACTIVATION" or "DDL_EVENTS".
    events: *const Text,
    /// How many.
    event_count: usize,
    /// The queue to watch, for queue events.
    queue: Text,
    /// Whether to watch DDL in every database.
    all_databases: Switch,
    /// The broker id of the service's database, else this one.
    broker_id: Text,
}

unsafe fn event_notification(name: Text, options: *const NotificationOptions) -> Result<EventNotificationSpec> {
    let options = arguments::options(options)?;
    Ok(EventNotificationSpec {
        name: name.get("name")?.into(),
        service: options.service.name("service")?,
        events: names("events", options.events, options.event_count)?.map(Names),
        queue: options.queue.name("queue")?,
        all_databases: options.all_databases.get(),
        broker_id: options.broker_id.name("broker_id")?,
    })
}

/// Creates an event notification, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_event_notification(
    broker: Option<&BrokerHandle>,
    name: Text,
    options: *const NotificationOptions,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_event_notification(event_notification(name, options)?)))
}

/// A message type in a contract.
#[repr(C)]
pub struct Usage {
    /// Its name.
    message_type: Text,
    /// "initiator", "target" or "any".
    sent_by: Text,
}

/// Creates a contract, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_contract(
    broker: Option<&BrokerHandle>,
    name: Text,
    usages: *const Usage,
    count: usize,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || {
        let read = |usage: &Usage| {
            Ok((Name::from(usage.message_type.get("message_type")?), usage.sent_by.get("sent_by")?.parse()?))
        };
        let types = array("usages", usages, count)?.iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok(of(broker)?.create_contract(name.get("name")?, types))
    })
}

/// Creates a collection of XSD documents, unless the same one exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_schema_collection(
    broker: Option<&BrokerHandle>,
    name: Text,
    schema: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_schema_collection(name.get("name")?, schema.get("schema")?)))
}

/// Adds XSD documents to a collection.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_alter_schema_collection(
    broker: Option<&BrokerHandle>,
    name: Text,
    schema: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.alter_schema_collection(name.get("name")?, schema.get("schema")?)))
}

/// Creates a topic, unless it exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_create_topic(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.create_topic(name.get("name")?)))
}

/// Has a service get everything that is published to a topic from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_subscribe(
    broker: Option<&BrokerHandle>,
    topic: Text,
    service: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.subscribe(topic.get("topic")?, service.get("service")?)))
}

/// Ends a subscription.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_unsubscribe(
    broker: Option<&BrokerHandle>,
    topic: Text,
    service: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.unsubscribe(topic.get("topic")?, service.get("service")?)))
}

/// Destroys a database with everything in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_database(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_database(name.get("name")?)))
}

/// Drops a schema collection that no message type uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_schema_collection(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_schema_collection(name.get("name")?)))
}

/// Drops a message type that no contract lists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_message_type(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_message_type(name.get("name")?)))
}

/// Drops a contract that no service or priority names, and fails the dialogs that use it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_contract(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_contract(name.get("name")?)))
}

/// Drops a queue that no service uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_queue(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_queue(name.get("name")?)))
}

/// Drops a service and destroys its messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_service(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_service(name.get("name")?)))
}

/// Drops a priority.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_priority(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_priority(name.get("name")?)))
}

/// Drops a route.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_route(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_route(name.get("name")?)))
}

/// Drops a topic with its subscriptions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_topic(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_topic(name.get("name")?)))
}

/// Drops an event notification.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dialogbroker_drop_event_notification(
    broker: Option<&BrokerHandle>,
    name: Text,
    call: Option<&CallHandle>,
) -> Status {
    perform(call, || Ok(of(broker)?.drop_event_notification(name.get("name")?)))
}
