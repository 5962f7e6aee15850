//! Creating, altering and dropping objects, each in a transaction of its own.

use super::{Broker, Mode};
use crate::model::request::Step;
use crate::model::*;

macro_rules! described_objects {
    ($($noun:literal: $kind:ident($spec:ty) $create:ident $($alter:ident)?;)+) => {$(
        #[doc = concat!("Creates ", $noun, ", unless the same one exists.")]
        pub fn $create(&self, spec: impl Into<$spec>) -> M::Output<()> {
            self.define(Ddl::Create(Definition::$kind(spec.into())))
        }

        $(
            #[doc = concat!("Changes the settings of ", $noun, " that are given, and keeps the rest.")]
            pub fn $alter(&self, spec: impl Into<$spec>) -> M::Output<()> {
                self.define(Ddl::Alter(Definition::$kind(spec.into())))
            }
        )?
    )+};
}

macro_rules! drops {
    ($($(#[$doc:meta])* $drop:ident: $kind:ident,)+) => {$(
        $(#[$doc])*
        pub fn $drop(&self, name: impl Into<Name>) -> M::Output<()> {
            self.define(Ddl::Drop(ObjectKind::$kind, name.into()))
        }
    )+};
}

/// A program declares its objects at every start. Creating one that exists with another definition fails with
/// [`AlreadyExists`](ErrorKind::AlreadyExists), except that the settings given for a queue or database are applied.
///
/// ```
/// use broker_core::{MessageTypeSpec, SentBy, ServiceSpec, Validation};
///
/// # let broker = broker_core::Broker::for_testing()?;
/// broker.create_message_type(MessageTypeSpec::new("charge").validation(Validation::WellFormedXml))?;
/// broker.create_message_type("receipt")?;
/// broker.create_contract("payment", [("charge", SentBy::Initiator), ("receipt", SentBy::Target)])?;
/// broker.create_service(ServiceSpec::new("Billing").contracts(["payment"]))?;
/// # Ok::<(), broker_core::Error>(())
/// ```
impl<M: Mode> Broker<M> {
    /// Makes any change to the catalog.
    pub fn define(&self, ddl: Ddl) -> M::Output<()> {
        self.commit_step(move || Step::Define(Box::new(ddl.clone()), None))
    }

    described_objects! {
        "a database": Database(DatabaseSpec) create_database alter_database;
        "a message type": MessageType(MessageTypeSpec) create_message_type alter_message_type;
        "a queue": Queue(QueueSpec) create_queue alter_queue;
        "a service": Service(ServiceSpec) create_service alter_service;
        "a priority": Priority(PrioritySpec) create_priority alter_priority;
        "a route": Route(RouteSpec) create_route alter_route;
        "an event notification": EventNotification(EventNotificationSpec) create_event_notification;
    }

    /// Creates a contract, which says who may send each message type, unless the same one exists.
    pub fn create_contract(
        &self,
        name: impl Into<Name>,
        types: impl IntoIterator<Item = (impl Into<Name>, SentBy)>,
    ) -> M::Output<()> {
        let types = types.into_iter().map(|(name, sender)| (name.into(), sender)).collect();
        self.define(Ddl::Create(Definition::Contract(name.into(), types)))
    }

    /// Creates a collection of one or more XSD documents, unless the same one exists.
    pub fn create_schema_collection(&self, name: impl Into<Name>, xsd: impl Into<String>) -> M::Output<()> {
        self.define(Ddl::Create(Definition::SchemaCollection(name.into(), xsd.into())))
    }

    /// Adds XSD documents to a collection.
    pub fn alter_schema_collection(&self, name: impl Into<Name>, xsd: impl Into<String>) -> M::Output<()> {
        self.define(Ddl::Alter(Definition::SchemaCollection(name.into(), xsd.into())))
    }

    /// Creates a topic, unless it exists.
    pub fn create_topic(&self, name: impl Into<Name>) -> M::Output<()> {
        self.define(Ddl::Create(Definition::Topic(name.into())))
    }

    /// Has a service get everything that is published to a topic from now on.
    pub fn subscribe(&self, topic: impl Into<Name>, service: impl Into<Name>) -> M::Output<()> {
        self.define(Ddl::Subscription { topic: topic.into(), service: service.into(), subscribed: true })
    }

    /// Ends a subscription. What is in the service's queue stays.
    pub fn unsubscribe(&self, topic: impl Into<Name>, service: impl Into<Name>) -> M::Output<()> {
        self.define(Ddl::Subscription { topic: topic.into(), service: service.into(), subscribed: false })
    }

    drops! {
        /// Destroys a database with everything in it.
        drop_database: Database,
        /// Drops a schema collection that no message type uses.
        drop_schema_collection: SchemaCollection,
        /// Drops a message type that no contract lists.
        drop_message_type: MessageType,
        /// Drops a contract that no service or priority names, and fails the dialogs that use it.
        drop_contract: Contract,
        /// Drops a queue that no service uses.
        drop_queue: Queue,
        /// Drops a service and destroys its messages. The other side of each of its dialogs gets an Error.
        drop_service: Service,
        /// Drops a priority. Dialogs that exist keep their level.
        drop_priority: Priority,
        /// Drops a route. Messages that needed it wait.
        drop_route: Route,
        /// Drops a topic with its subscriptions.
        drop_topic: Topic,
        /// Drops an event notification, and ends its dialog.
        drop_event_notification: EventNotification,
    }
}
