//! The half of `Broker` that creates, alters and drops objects.

use std::collections::BTreeMap;

use broker_core::*;
use pyo3::prelude::*;

use crate::arguments::{Count, Label, Seconds, Text, Texts, Word, given, word};
use crate::calls::Style;
use crate::docstring;
use crate::results::Object;

#[derive(Clone)]
#[pyclass(frozen, subclass, weakref, module = "dialogbroker._native")]
pub struct Objects {
    pub inner: Broker<Async>,
    pub style: Style,
}

fn limit(count: Option<Count>) -> Option<u64> {
    count.map(|count| count.0 as u64)
}

/// Each line of `described` gives a `create_*` and an `alter_*` that take the same optional arguments.
macro_rules! methods {
    (
        described { $($create:ident, $alter:ident($name:ident $(, $argument:ident: $type:ty)*) => $spec:expr;)+ }
        dropped { $($drop:ident)+ }
        $($others:tt)+
    ) => {
        #[pymethods]
        impl Objects {
            $(
                #[doc = docstring!(Broker.$create)]
                #[pyo3(signature = ($name $(, $argument=None)*))]
                fn $create(&self, py: Python<'_>, $name: Text $(, $argument: Option<$type>)*) -> Object {
                    self.style.finish_slow(py, self.inner.$create($spec))
                }

                #[doc = docstring!(Broker.$alter)]
                #[pyo3(signature = ($name $(, $argument=None)*))]
                fn $alter(&self, py: Python<'_>, $name: Text $(, $argument: Option<$type>)*) -> Object {
                    self.style.finish_slow(py, self.inner.$alter($spec))
                }
            )+
            $(
                #[doc = docstring!(Broker.$drop)]
                fn $drop(&self, py: Python<'_>, name: Text) -> Object {
                    self.style.finish_slow(py, self.inner.$drop(name))
                }
            )+
            $($others)+
        }
    };
}

methods! {
    described {
        create_database, alter_database(
            name, broker: Word<BrokerOption>, honor_priority: bool, dead_letter_retention: Seconds
        ) => DatabaseSpec {
            name: name.0,
            broker: word(broker),
            honor_priority,
            dead_letter_retention: given(dead_letter_retention),
        };
        create_message_type, alter_message_type(
            name, validation: Word<Validation>, schema: String, schema_collection: Text
        ) => MessageTypeSpec {
            name: name.0,
            validation: word(validation),
            schema,
            schema_collection: given(schema_collection),
        };
        create_queue, alter_queue(
            name, enabled: bool, retention: bool, poison: Word<Poison>, max_attempts: Count, max_messages: Count,
            max_bytes: Count
        ) => QueueSpec {
            name: name.0,
            enabled,
            retention,
            poison: word(poison),
            max_attempts: max_attempts.map(|count| count.0.try_into().unwrap_or(u32::MAX)),
            max_messages: limit(max_messages),
            max_bytes: limit(max_bytes),
            ..QueueSpec::default()
        };
        create_service, alter_service(name, queue: Text, contracts: Texts) => ServiceSpec {
            name: name.0,
            queue: given(queue),
            contracts: contracts.map(|names| Names(names.0)),
        };
        create_priority, alter_priority(
            name, level: i64, contract: Text, local_service: Text, remote_service: Text
        ) => PrioritySpec {
            name: name.0,
            level,
            contract: given(contract),
            local_service: given(local_service),
            remote_service: given(remote_service),
        };
        create_route, alter_route(
            name, address: Text, service: Text, broker_id: Label, lifetime: Seconds, mirror_address: Text
        ) => RouteSpec {
            name: name.0,
            address: given(address),
            service: given(service),
            broker_id: given(broker_id),
            lifetime: given(lifetime),
            mirror_address: given(mirror_address),
        };
    }

    dropped {
        drop_database drop_schema_collection drop_message_type drop_contract drop_queue drop_service drop_priority
        drop_route drop_topic drop_event_notification
    }

    fn create_contract(&self, py: Python<'_>, name: Text, message_types: BTreeMap<String, Word<SentBy>>) -> Object {
        let types = message_types.into_iter().map(|(name, sender)| (name, sender.0));
        self.style.finish_slow(py, self.inner.create_contract(name, types))
    }

    fn create_schema_collection(&self, py: Python<'_>, name: Text, schema: String) -> Object {
        self.style.finish_slow(py, self.inner.create_schema_collection(name, schema))
    }

    #[doc = docstring!(Broker.alter_schema_collection)]
    fn alter_schema_collection(&self, py: Python<'_>, name: Text, schema: String) -> Object {
        self.style.finish_slow(py, self.inner.alter_schema_collection(name, schema))
    }

    fn create_topic(&self, py: Python<'_>, name: Text) -> Object {
        self.style.finish_slow(py, self.inner.create_topic(name))
    }

    fn subscribe(&self, py: Python<'_>, topic: Text, service: Text) -> Object {
        self.style.finish_slow(py, self.inner.subscribe(topic, service))
    }

    fn unsubscribe(&self, py: Python<'_>, topic: Text, service: Text) -> Object {
        self.style.finish_slow(py, self.inner.unsubscribe(topic, service))
    }

    #[doc = docstring!(Broker.create_event_notification)]
    #[pyo3(signature = (name, service, events, queue=None, all_databases=None, broker_id=None))]
    fn create_event_notification(
        &self,
        py: Python<'_>,
        name: Text,
        service: Text,
        events: Texts,
        queue: Option<Text>,
        all_databases: Option<bool>,
        broker_id: Option<Label>,
    ) -> Object {
        let (service, events) = (Some(service.0), Some(Names(events.0)));
        let (queue, broker_id) = (given(queue), given(broker_id));
        let spec = EventNotificationSpec { name: name.0, service, events, queue, all_databases, broker_id };
        self.style.finish_slow(py, self.inner.create_event_notification(spec))
    }
}
