//! Choices that every binding spells the same way.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, error};

macro_rules! words {
    ($($(#[$doc:meta])* $type:ident $what:literal { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $type {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for this choice, which `parse` accepts in any letter case.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(word: &str) -> Result<Self, Error> {
                Self::ALL.iter().copied().find(|choice| choice.as_str().eq_ignore_ascii_case(word)).ok_or_else(|| {
                    error!(InvalidArgument, "unknown {} {word:?}; the choices are {}", $what, [$($word),+].join(", "))
                })
            }
        }
    )+};
}

words! {
    /// When a commit returns.
    Durability "durability" {
        /// Once it is on disk.
        Full = "full",
        /// Once it is written. It survives a killed process and is flushed within 50 ms; power loss may undo it.
        Delayed = "delayed",
    }

    /// What a message type demands of a body.
    Validation "validation" {
        /// Nothing.
        None = "none",
        /// That there is none.
        Empty = "empty",
        /// That it is XML.
        WellFormedXml = "well_formed_xml",
        /// That it is XML which satisfies a schema.
        ValidXml = "valid_xml",
    }

    /// Which side of a dialog may send a message type.
    SentBy "sender" {
        /// The side that began the dialog.
        Initiator = "initiator",
        /// The other side.
        Target = "target",
        /// Either side.
        Any = "any",
    }

    /// What a queue does about messages that keep being rolled back.
    Poison "poison policy" {
        /// Sets the message aside. Its dialog or key waits, and everything else flows.
        Quarantine = "quarantine",
        /// Switches the queue off, as SQL Server does.
        Disable = "disable",
        /// Nothing.
        Off = "off",
    }

    /// A change to the broker of a database.
    BrokerOption "broker option" {
        /// Delivers messages, keeping the broker id and every dialog.
        Enable = "enable_broker",
        /// Holds every message in the transmission queue.
        Disable = "disable_broker",
        /// Takes a new broker id and erases every dialog with its messages.
        New = "new_broker",
        /// Fails every dialog with Error -9719.
        ErrorConversations = "error_broker_conversations",
    }

    /// What a message is.
    Kind "message kind" {
        /// Sent by a program.
        Application = "application",
        /// The other side has ended the dialog.
        EndDialog = "end_dialog",
        /// The dialog has failed.
        Error = "error",
        /// This side's timer has run out.
        Timer = "timer",
    }

    /// Where a message stands.
    Status "message status" {
        /// It can be received, or has just been.
        Ready = "ready",
        /// It waits for a delay, its own or that of an earlier message.
        Delayed = "delayed",
        /// It is quarantined, or waits behind a message that is.
        Quarantined = "quarantined",
        /// It was received, and the queue retains it.
        Received = "received",
        /// It was sent, and the queue retains a copy.
        Sent = "sent",
        /// It is a dead letter.
        Dead = "dead",
    }

    /// The state of one side of a dialog.
    DialogState "dialog state" {
        /// Begun, with nothing sent yet.
        StartedOutbound = "started_outbound",
        /// Open in both directions.
        Conversing = "conversing",
        /// The other side has ended.
        DisconnectedInbound = "disconnected_inbound",
        /// This side has ended, and some of its messages are not delivered yet.
        DisconnectedOutbound = "disconnected_outbound",
        /// The dialog has failed.
        Error = "error",
    }

    /// How much a finding matters.
    Level "level" {
        /// Messages are not getting through.
        Error = "error",
        /// Something needs attention.
        Warning = "warning",
        /// Nothing is wrong.
        Info = "info",
    }
    /// A kind of named object.
    ObjectKind "object kind" {
        /// A set of objects with a broker id.
        Database = "database",
        /// XML schemas that message types can share.
        SchemaCollection = "xml_schema_collection",
        /// A name and a validation for bodies.
        MessageType = "message_type",
        /// Which side may send which types.
        Contract = "contract",
        /// Where messages wait.
        Queue = "queue",
        /// An address for messages.
        Service = "service",
        /// A rule that ranks dialogs.
        Priority = "broker_priority",
        /// Where a service is found.
        Route = "route",
        /// A name that services subscribe to.
        Topic = "topic",
        /// A subscription to the broker's own events.
        EventNotification = "event_notification",
        /// Another store that this one trusts.
        Peer = "peer",
        /// What lets a remote client in.
        Token = "token",
        /// Where a transport listens.
        NetworkEndpoint = "endpoint",
    }

    /// A catalog view, with the columns of SQL Server's view of the same name where there is one.
    View "view" {
        /// One row for each side of each dialog.
        ConversationEndpoints = "conversation_endpoints",
        /// One row for each group of dialogs.
        ConversationGroups = "conversation_groups",
        /// Messages that cannot be delivered yet, with the reason.
        TransmissionQueue = "transmission_queue",
        /// Queues.
        ServiceQueues = "service_queues",
        /// Services.
        Services = "services",
        /// Contracts.
        ServiceContracts = "service_contracts",
        /// Message types.
        ServiceMessageTypes = "service_message_types",
        /// The message types of each contract.
        ServiceContractMessageUsages = "service_contract_message_usages",
        /// The contracts of each service.
        ServiceContractUsages = "service_contract_usages",
        /// The queue of each service.
        ServiceQueueUsages = "service_queue_usages",
        /// Routes.
        Routes = "routes",
        /// Priorities.
        ConversationPriorities = "conversation_priorities",
        /// Event notifications.
        EventNotifications = "event_notifications",
        /// Schema collections.
        XmlSchemaCollections = "xml_schema_collections",
        /// Every database of the store.
        Databases = "databases",
        /// Queues that have readers waiting, an activation or a QUEUE_ACTIVATION notification.
        QueueMonitors = "dm_broker_queue_monitors",
        /// Activated handlers that are running.
        ActivatedTasks = "dm_broker_activated_tasks",
        /// Topics.
        Topics = "topics",
        /// The subscribers of each topic.
        Subscriptions = "subscriptions",
        /// The stores that this one trusts.
        Peers = "peers",
        /// The tokens of remote clients, without their secrets.
        Tokens = "tokens",
        /// Where a transport listens unless it is told.
        ServiceBrokerEndpoints = "service_broker_endpoints",
        /// The transport's connections.
        Connections = "dm_broker_connections",
        /// Each queue's counts, rates, readers and failures.
        QueueStatus = "queue_status",
        /// One row, with the database's outbound backlog and dead letters, and the store's size.
        StoreStatus = "store_status",
        /// Each transaction that holds a group, with its process.
        GroupHolders = "group_holders",
        /// The transmission queue with one row for each dialog, and no bodies.
        TransmissionSummary = "transmission_summary",
    }
}

impl ObjectKind {
    /// Whether such objects belong to the store rather than to one of its databases.
    pub(crate) fn is_store_wide(self) -> bool {
        matches!(self, Self::Database | Self::Peer | Self::Token | Self::NetworkEndpoint)
    }

    /// The kind as it reads in a sentence.
    pub(crate) fn noun(self) -> String {
        self.as_str().replace('_', " ")
    }
}

impl DialogState {
    /// Service Broker's two-letter code.
    pub fn code(self) -> &'static str {
        match self {
            Self::StartedOutbound => "SO",
            Self::Conversing => "CO",
            Self::DisconnectedInbound => "DI",
            Self::DisconnectedOutbound => "DO",
            Self::Error => "ER",
        }
    }
}
