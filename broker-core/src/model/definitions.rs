//! Broker objects as a program describes them. When one is altered, what is left as `None` is kept.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BrokerOption, Name, ObjectKind, Poison, SentBy, Validation, setters};

/// Declares a description whose settings are all optional, with a builder method for each.
macro_rules! specs {
    ($($(#[$doc:meta])* $type:ident { $($(#[$field_doc:meta])* $field:ident: $stored:ty = $value:ty,)* })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub struct $type {
            /// Its name.
            pub name: Name,
            $($(#[$field_doc])* pub $field: Option<$stored>,)*
        }

        impl $type {
            /// A description with nothing set but the name.
            pub fn new(name: impl Into<Name>) -> Self {
                Self { name: name.into(), ..Self::default() }
            }
        }

        impl From<&str> for $type {
            fn from(name: &str) -> Self {
                Self::new(name)
            }
        }

        setters!($type { $($(#[$field_doc])* $field: $value),* });
    )+};
}

specs! {
    /// A database.
    DatabaseSpec {
        /// What to do with its broker.
        broker: BrokerOption = BrokerOption,
        /// Whether priorities order transmission to other stores. They always order `receive`.
        honor_priority: bool = bool,
        /// How long dead letters are kept, from now on: 14 days at first.
        dead_letter_retention: Duration = Duration,
    }

    /// A message type.
    MessageTypeSpec {
        /// What a body must be: anything, by default.
        validation: Validation = Validation,
        /// XSD text for [`Validation::ValidXml`].
        schema: String = impl Into<String>,
        /// A schema collection to use instead.
        schema_collection: Name = impl Into<Name>,
    }

    /// A queue.
    QueueSpec {
        /// Whether messages enter and leave it: at first they do.
        enabled: bool = bool,
        /// Whether it keeps the messages of a dialog until the dialog ends: at first it does not.
        retention: bool = bool,
        /// What it does about messages that keep failing: quarantine, at first.
        poison: Poison = Poison,
        /// The strikes after which that happens: 5 at first.
        max_attempts: u32 = u32,
        /// The most messages that it holds, or 0 for no limit.
        max_messages: u64 = u64,
        /// The most bytes of bodies that it holds, or 0 for no limit.
        max_bytes: u64 = u64,
        /// The T-SQL procedure that it activates. An empty name clears all three activation settings.
        procedure: Name = impl Into<Name>,
        /// Whether that procedure is run.
        activation: bool = bool,
        /// The most copies of it that run at once.
        max_readers: i64 = i64,
    }

    /// A service.
    ServiceSpec {
        /// Its queue. By default, a queue of the same name, which is made if need be.
        queue: Name = impl Into<Name>,
        /// The contracts that it accepts as target: `DEFAULT`, by default.
        contracts: Names = impl Into<Names>,
    }

    /// A priority. A criterion that is unset or `ANY` matches everything.
    PrioritySpec {
        /// From 1 (lowest) to 10; 5 by default.
        level: i64 = i64,
        /// The contract of the dialog.
        contract: Name = impl Into<Name>,
        /// The service on this side.
        local_service: Name = impl Into<Name>,
        /// The service on the other side.
        remote_service: Name = impl Into<Name>,
    }

    /// A route.
    RouteSpec {
        /// `LOCAL`, `TRANSPORT`, `tcp://host:port`, or `nats://host:port/peer` with the name of a trusted store.
        address: Name = impl Into<Name>,
        /// The service that it leads to, else any.
        service: Name = impl Into<Name>,
        /// The broker that it leads to, else any.
        broker_id: Name = impl Into<Name>,
        /// How long from now it is used, else for ever.
        lifetime: Duration = Duration,
        /// A second address for the same broker.
        mirror_address: Name = impl Into<Name>,
    }

    /// Where a transport listens, unless it is told when it is started.
    EndpointSpec {
        /// `host:port`.
        listen: Name = impl Into<Name>,
        /// Whether it listens at all: at first it does not.
        started: bool = bool,
        /// Whether it passes on messages that are for other stores: at first it does not.
        forwards: bool = bool,
    }
    /// A subscription to the broker's own events.
    EventNotificationSpec {
        /// The service that is sent them.
        service: Name = impl Into<Name>,
        /// Events or groups, such as `QUEUE_ACTIVATION`, `CREATE_QUEUE` or `DDL_EVENTS`.
        events: Names = impl Into<Names>,
        /// The queue to watch, for `QUEUE_ACTIVATION` and `BROKER_QUEUE_DISABLED`.
        queue: Name = impl Into<Name>,
        /// Whether to watch DDL in every database rather than this one.
        all_databases: bool = bool,
        /// The broker id of the service's database, else this one.
        broker_id: Name = impl Into<Name>,
    }
}

/// A store to trust. Creating one that exists replaces it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerSpec {
    /// What this store calls it.
    pub name: Name,
    /// Its id.
    pub store: super::transmission::StoreId,
    /// Its certificate, as PEM.
    pub certificate: String,
    /// The services that it may send to, or `None` for all.
    pub services: Option<Vec<Name>>,
}

/// What a remote client may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rights {
    /// Look at anything, and change nothing.
    ReadOnly,
    /// Use only some queues, services, topics and tables of one database.
    Limited {
        /// The database.
        database: Name,
        /// Their names.
        names: Vec<Name>,
    },
    /// Anything but write a backup on the store's machine.
    Full,
}

impl Rights {
    /// Rights by their word: `read_only`, `full`, or `limited` to some names of a database.
    pub fn of(word: &str, database: &str, names: Option<Vec<Name>>) -> super::Result<Self> {
        match (word, names) {
            ("read_only", None) => Ok(Self::ReadOnly),
            ("full", None) => Ok(Self::Full),
            ("limited", Some(names)) => Ok(Self::Limited { database: database.into(), names }),
            _ => Err(super::error!(InvalidArgument, "rights are \"read_only\", \"full\", or \"limited\" with names")),
        }
    }
}

impl std::fmt::Display for Rights {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ReadOnly => formatter.write_str("read-only"),
            Self::Limited { database, names } => write!(formatter, "limited to {names:?} in database {database:?}"),
            Self::Full => formatter.write_str("full"),
        }
    }
}

/// A remote client's token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenSpec {
    /// Its name.
    pub name: Name,
    /// The hash of its secret.
    pub hash: [u8; 32],
    /// What it allows.
    pub rights: Rights,
}

/// A list of names. Any collection of strings converts to this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names(pub Vec<Name>);

impl<T: IntoIterator<Item: Into<Name>>> From<T> for Names {
    fn from(names: T) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }
}

/// Any object's description.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Definition {
    /// A database.
    Database(DatabaseSpec),
    /// A name, and one or more XSD documents. Altering a collection adds to it.
    SchemaCollection(Name, String),
    /// A message type.
    MessageType(MessageTypeSpec),
    /// A name, and who may send each type. A contract cannot be altered.
    Contract(Name, Vec<(Name, SentBy)>),
    /// A queue.
    Queue(QueueSpec),
    /// A service.
    Service(ServiceSpec),
    /// A priority.
    Priority(PrioritySpec),
    /// A route.
    Route(RouteSpec),
    /// A topic, which cannot be altered.
    Topic(Name),
    /// An event notification, which cannot be altered.
    EventNotification(EventNotificationSpec),
    /// A trusted store.
    Peer(PeerSpec),
    /// A token.
    Token(TokenSpec),
    /// The network endpoint.
    Endpoint(EndpointSpec),
}

impl Definition {
    pub(crate) fn identity(&self) -> (ObjectKind, &Name) {
        match self {
            Self::Database(spec) => (ObjectKind::Database, &spec.name),
            Self::SchemaCollection(name, _) => (ObjectKind::SchemaCollection, name),
            Self::MessageType(spec) => (ObjectKind::MessageType, &spec.name),
            Self::Contract(name, _) => (ObjectKind::Contract, name),
            Self::Queue(spec) => (ObjectKind::Queue, &spec.name),
            Self::Service(spec) => (ObjectKind::Service, &spec.name),
            Self::Priority(spec) => (ObjectKind::Priority, &spec.name),
            Self::Route(spec) => (ObjectKind::Route, &spec.name),
            Self::Peer(spec) => (ObjectKind::Peer, &spec.name),
            Self::Token(spec) => (ObjectKind::Token, &spec.name),
            Self::Endpoint(spec) => (ObjectKind::NetworkEndpoint, &spec.name),
            Self::Topic(name) => (ObjectKind::Topic, name),
            Self::EventNotification(spec) => (ObjectKind::EventNotification, &spec.name),
        }
    }
}

/// A change to the catalog.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ddl {
    /// Creates the object unless the same one exists. The settings of a queue or database that exists are applied.
    Create(Definition),
    /// Creates the object, and fails if its name is taken.
    CreateNew(Definition),
    /// Changes an object that exists.
    Alter(Definition),
    /// Removes an object.
    Drop(ObjectKind, Name),
    /// Changes nothing, but tells event notifications about an object that is kept outside the catalog.
    Announce {
        /// `CREATE`, `ALTER` or `DROP`.
        verb: Name,
        /// `TABLE`, `PROCEDURE` or `TRIGGER`.
        object_type: Name,
        /// The object.
        name: Name,
    },
    /// Adds a service to a topic, or takes it off.
    Subscription {
        /// The topic.
        topic: Name,
        /// The service.
        service: Name,
        /// Whether it is subscribed afterwards.
        subscribed: bool,
    },
}
