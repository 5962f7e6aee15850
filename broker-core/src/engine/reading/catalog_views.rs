//! The views that are read from memory.

use super::{NO_TIME, OWNER, row};
use crate::engine::Engine;
use crate::engine::catalog::*;
use crate::engine::monitor::State;
use crate::engine::network::Dealings;
use crate::engine::waiters::Interest;
use crate::model::{Poison, Result, Row, SentBy, Validation, Value, View};

impl Engine {
    pub(super) fn catalog_view(&self, catalog: &Catalog, database: Id, view: View) -> Result<Vec<Row>> {
        macro_rules! each {
            ($object:ident: $type:ty => $rows:expr) => {
                catalog.all::<$type>(database).flat_map(|$object| $rows).collect()
            };
        }
        Ok(match view {
            View::ServiceQueues => each!(queue: Queue => [queue_row(queue)]),
            View::Services => each!(service: Service => [row! {
                name: service.name.clone(),
                service_id: service.id,
                principal_id: OWNER,
                service_queue_id: service.queue,
            }]),
            View::ServiceContracts => each!(contract: Contract => [row! {
                name: contract.name.clone(),
                service_contract_id: contract.id,
                principal_id: OWNER,
            }]),
            View::ServiceMessageTypes => each!(message_type: MessageType => [message_type_row(message_type)]),
            View::ServiceContractMessageUsages => {
                each!(contract: Contract => contract.types.iter().map(|&(id, by)| row! {
                    service_contract_id: contract.id,
                    message_type_id: id,
                    is_sent_by_initiator: by != SentBy::Target,
                    is_sent_by_target: by != SentBy::Initiator,
                }))
            }
            View::ServiceContractUsages => each!(service: Service => service.contracts.iter().map(|&contract| row! {
                service_id: service.id,
                service_contract_id: contract,
            })),
            View::ServiceQueueUsages => {
                each!(service: Service => [row! { service_id: service.id, service_queue_id: service.queue }])
            }
            View::Routes => each!(route: Route => [row! {
                name: route.name.clone(),
                route_id: route.id,
                principal_id: OWNER,
                remote_service_name: route.service.clone(),
                broker_instance: route.broker_id.clone(),
                lifetime: route.expires,
                address: route.address.clone(),
                mirror_address: route.mirror_address.clone(),
            }]),
            View::ConversationPriorities => each!(priority: Priority => [row! {
                priority_id: priority.id,
                name: priority.name.clone(),
                service_contract_id: priority.contract,
                local_service_id: priority.local_service,
                remote_service_name: priority.remote_service.clone(),
                priority: priority.level,
            }]),
            View::EventNotifications => each!(notification: EventNotification => [notification_row(notification)]),
            View::XmlSchemaCollections => each!(collection: SchemaCollection => [row! {
                xml_collection_id: collection.id,
                schema_id: 1,
                principal_id: Value::Null,
                name: collection.name.clone(),
                create_date: collection.created,
                modify_date: collection.modified,
            }]),
            View::Databases => each!(database: Database => [row! {
                name: database.name.clone(),
                database_id: database.id,
                create_date: database.created,
                service_broker_guid: database.broker_id,
                is_broker_enabled: database.enabled,
                is_honor_broker_priority_on: database.honor_priority,
            }]),
            View::Topics => each!(topic: Topic => [row! { name: topic.name.clone(), topic_id: topic.id }]),
            View::Subscriptions => each!(topic: Topic => topic.subscribers.iter().map(|service| row! {
                topic_name: topic.name.clone(),
                service_name: service.clone(),
            })),
            View::QueueMonitors => each!(queue: Queue => self.monitor_row(queue)),
            View::ActivatedTasks => each!(queue: Queue => self.activated_tasks(queue.id).map(|tx| row! {
                spid: tx,
                database_id: queue.database,
                queue_id: queue.id,
                procedure_name: queue.procedure.as_deref().map(bracketed),
                execute_as: OWNER,
            })),
            View::Peers => {
                return catalog
                    .every::<Peer>()
                    .map(|peer| Ok(peer_row(peer, &Dealings::load(self.store.rows(), peer.store)?)))
                    .collect();
            }
            View::Tokens => each!(token: Token => [row! {
                name: token.name.clone(), rights: token.rights.to_string(), create_date: token.created,
                hash: bytes::Bytes::copy_from_slice(&token.hash),
            }]),
            View::ServiceBrokerEndpoints => each!(endpoint: NetworkEndpoint => [row! {
                name: endpoint.name.clone(), endpoint_id: endpoint.id, protocol_desc: "TCP", type_desc: "SERVICE_BROKER",
                state_desc: if endpoint.is_started { "STARTED" } else { "STOPPED" }, listen: endpoint.listen.clone(),
                is_message_forwarding_enabled: endpoint.forwards, connection_auth_desc: "CERTIFICATE",
            }]),
            View::Connections => {
                self.network.transport.iter().flat_map(|transport| transport.1.connections.clone()).collect()
            }
            _ => Vec::new(),
        })
    }

    fn activated_tasks(&self, queue: Id) -> impl Iterator<Item = u64> {
        self.transactions.values().filter(move |tx| tx.activated_for == Some(queue) && tx.has_work()).map(|tx| tx.id.1)
    }

    fn monitor_row(&self, queue: &Entry<Queue>) -> Option<Row> {
        let monitor = self.monitors.get(&queue.id).filter(|monitor| monitor.notifies);
        let is_activated = self.transactions.values().any(|tx| tx.activated_for == Some(queue.id));
        let waiting = self.waiters.count(Interest::Queue(queue.id));
        let state = match monitor.map(|monitor| monitor.state) {
            Some(State::Notified) => "NOTIFIED",
            Some(State::ReceivesOccurring) => "RECEIVES_OCCURRING",
            _ if self.counts(queue).in_flight > 0 => "RECEIVES_OCCURRING",
            _ => "INACTIVE",
        };
        (monitor.is_some() || is_activated || waiting > 0).then(|| {
            row! {
                database_id: queue.database,
                queue_id: queue.id,
                state: state,
                last_empty_rowset_time: monitor.and_then(|monitor| monitor.last_empty).unwrap_or(NO_TIME),
                last_activated_time: monitor.and_then(|monitor| monitor.last_activated).unwrap_or(NO_TIME),
                tasks_waiting: waiting as u64,
            }
        })
    }
}

fn peer_row(peer: &Entry<Peer>, dealings: &Dealings) -> Row {
    row! {
        name: peer.name.clone(),
        store_id: peer.store,
        services: peer.services.as_ref().map(|services| services.join(", ")),
        certificate: peer.certificate.clone(),
        restore_detected_here: dealings.went_back,
        restore_detected_there: dealings.peer_went_back,
    }
}

fn bracketed(procedure: &str) -> String {
    let (schema, name) = procedure.split_once('.').unwrap_or(("dbo", procedure));
    format!("[{}].[{}]", schema.replace(']', "]]"), name.replace(']', "]]"))
}

fn queue_row(queue: &Entry<Queue>) -> Row {
    row! {
        name: queue.name.clone(),
        object_id: queue.id,
        principal_id: Value::Null,
        schema_id: 1,
        parent_object_id: 0,
        r#type: "SQ",
        type_desc: "SERVICE_QUEUE",
        create_date: queue.created,
        modify_date: queue.modified,
        is_ms_shipped: queue.database == SHARED,
        is_published: false,
        is_schema_published: false,
        max_readers: queue.max_readers,
        activation_procedure: queue.procedure.as_deref().map(bracketed),
        execute_as_principal_id: queue.procedure.as_ref().map(|_| OWNER),
        is_activation_enabled: queue.is_activated,
        is_receive_enabled: queue.enabled,
        is_enqueue_enabled: queue.enabled,
        is_retention_enabled: queue.retention,
        is_poison_message_handling_enabled: queue.poison != Poison::Off,
        poison: queue.poison.as_str(),
        max_attempts: queue.max_attempts,
        max_messages: queue.max_messages,
        max_bytes: queue.max_bytes,
    }
}

fn message_type_row(message_type: &Entry<MessageType>) -> Row {
    let (validation, description) = match message_type.validation {
        Validation::None => ("N ", "BINARY"),
        Validation::Empty => ("E ", "EMPTY"),
        Validation::WellFormedXml | Validation::ValidXml => ("X ", "XML"),
    };
    row! {
        name: message_type.name.clone(),
        message_type_id: message_type.id,
        principal_id: OWNER,
        validation: validation,
        validation_desc: description,
        xml_collection_id: message_type.collection,
    }
}

fn notification_row(notification: &Entry<EventNotification>) -> Row {
    let (class, description) = match (notification.queue, notification.all_databases) {
        (Some(_), _) => (1, "OBJECT_OR_COLUMN"),
        (None, true) => (100, "SERVER"),
        (None, false) => (0, "DATABASE"),
    };
    row! {
        name: notification.name.clone(),
        object_id: notification.id,
        parent_class: class,
        parent_class_desc: description,
        parent_id: notification.queue.unwrap_or_default(),
        create_date: notification.created,
        modify_date: notification.modified,
        service_name: notification.service.clone(),
        broker_instance: notification.broker_id.clone(),
        principal_id: OWNER,
        creator_sid: Value::Null,
    }
}
