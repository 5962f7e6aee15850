//! The objects that every database has, with SQL Server's names and ids.

use super::*;
use crate::model::SentBy::{Any, Initiator, Target};
use crate::model::{Validation, system};

pub(in crate::engine) const EVENT_CONTRACT: Id = 2;
pub(in crate::engine) const EVENT_SERVICE: Id = 2;
/// Owns the lanes of posts that are bound for other stores.
pub(in crate::engine) const BROKER_SERVICE: Id = 3;
/// Error, EndDialog and DialogTimer, which only the broker sends.
pub(super) const SYSTEM_TYPES: [Id; 3] = [1, 2, 5];

fn broker(name: &str) -> String {
    format!("http://schemas.microsoft.com/SQL/ServiceBroker/{name}")
}

fn notifications(name: &str) -> String {
    format!("http://schemas.microsoft.com/SQL/Notifications/{name}")
}

fn add<T: Object>(catalog: &mut Catalog, objects: impl IntoIterator<Item = (String, T)>) {
    for (id, (name, object)) in (1..).zip(objects) {
        let (created, modified) = Default::default();
        catalog.insert(Entry { id, database: SHARED, name: name.into(), created, modified, object });
    }
}

pub(super) fn install(catalog: &mut Catalog) {
    use Validation::{Empty, None as Binary, WellFormedXml as Xml};
    let types = [
        (system::ERROR.into(), Xml),
        (system::END_DIALOG.into(), Empty),
        (notifications("QueryNotification"), Xml),
        (system::EVENT_NOTIFICATION.into(), Xml),
        (system::DIALOG_TIMER.into(), Empty),
        (broker("BrokerConfigurationNotice/MissingRoute"), Xml),
        (broker("BrokerConfigurationNotice/FailedRoute"), Xml),
        (broker("BrokerConfigurationNotice/MissingRemoteServiceBinding"), Xml),
        (broker("BrokerConfigurationNotice/FailedRemoteServiceBinding"), Xml),
        (broker("ServiceEcho/Echo"), Binary),
        (broker("ServiceDiagnostic/Query"), Xml),
        (broker("ServiceDiagnostic/Status"), Xml),
        (broker("ServiceDiagnostic/Description"), Binary),
        (system::DEFAULT.into(), Binary),
    ];
    add(catalog, types.map(|(name, validation)| (name, MessageType { validation, schemas: None, collection: None })));

    let contracts = [
        (notifications("PostQueryNotification"), vec![(3, Initiator)]),
        (system::POST_EVENT_NOTIFICATION.into(), vec![(4, Initiator)]),
        (broker("BrokerConfigurationNotice"), (6..=9).map(|id| (id, Initiator)).collect()),
        (broker("ServiceEcho"), vec![(10, Any)]),
        (broker("ServiceDiagnostic"), vec![(11, Initiator), (12, Target), (13, Target)]),
        (system::DEFAULT.into(), vec![(14, Any)]),
    ];
    add(catalog, contracts.map(|(name, types)| (name, Contract { types })));

    let queues = ["QueryNotificationErrorsQueue", "EventNotificationErrorsQueue", "ServiceBrokerQueue"];
    add(catalog, (1..).zip(queues).map(|(id, name)| (name.into(), Queue { services: vec![id], ..Queue::default() })));

    let services = [
        (notifications("QueryNotificationService"), vec![1]),
        (notifications("EventNotificationService"), vec![2]),
        (broker("ServiceBroker"), vec![4, 5]),
    ];
    add(catalog, (1..).zip(services).map(|(queue, (name, contracts))| (name, Service { queue, contracts })));
}
