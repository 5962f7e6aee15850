//! Dropping objects. Nothing cascades, except out of a database and into a service's subscriptions.

use super::*;
use crate::engine::change::Sweep;

impl Editor {
    pub(super) fn drop_object(&mut self, kind: ObjectKind, name: &Name) -> Result<()> {
        match kind {
            ObjectKind::Database => {
                let database = self.take::<Database>(name)?.id;
                self.drop_notifications(|notification| notification.database == database);
                self.remove_all::<SchemaCollection>(database);
                self.remove_all::<MessageType>(database);
                self.remove_all::<Contract>(database);
                self.remove_all::<Queue>(database);
                self.remove_all::<Service>(database);
                self.remove_all::<Priority>(database);
                self.remove_all::<Route>(database);
                self.remove_all::<Topic>(database);
                self.sweeps.push(Sweep::DatabaseDropped(database));
            }
            ObjectKind::SchemaCollection => {
                let collection = self.take::<SchemaCollection>(name)?;
                self.refuse_if_used::<MessageType>(kind, name, |user| user.collection == Some(collection.id))?;
            }
            ObjectKind::MessageType => {
                let id = self.take::<MessageType>(name)?.id;
                self.refuse_if_used::<Contract>(kind, name, |user| user.types.iter().any(|usage| usage.0 == id))?;
            }
            ObjectKind::Contract => {
                let id = self.take::<Contract>(name)?.id;
                self.refuse_if_used::<Service>(kind, name, |user| user.contracts.contains(&id))?;
                self.refuse_if_used::<Priority>(kind, name, |user| user.contract == Some(id))?;
                self.sweeps.push(Sweep::ContractDropped(id));
            }
            ObjectKind::Queue => {
                let id = self.take::<Queue>(name)?.id;
                self.refuse_if_used::<Service>(kind, name, |user| user.queue == id)?;
                self.drop_notifications(|notification| notification.queue == Some(id));
            }
            ObjectKind::Service => self.drop_service(name)?,
            ObjectKind::Priority => drop(self.take::<Priority>(name)?),
            ObjectKind::Route => drop(self.take::<Route>(name)?),
            ObjectKind::Peer => drop(self.take::<Peer>(name)?),
            ObjectKind::Token => drop(self.take::<Token>(name)?),
            ObjectKind::NetworkEndpoint => drop(self.take::<NetworkEndpoint>(name)?),
            ObjectKind::Topic => drop(self.take::<Topic>(name)?),
            ObjectKind::EventNotification => {
                let dialog = self.take::<EventNotification>(name)?.dialog;
                self.sweeps.push(Sweep::NotificationDropped(dialog));
            }
        }
        Ok(())
    }

    fn drop_service(&mut self, name: &Name) -> Result<()> {
        let service = self.take::<Service>(name)?;
        let id = service.id;
        self.refuse_if_used::<Priority>(ObjectKind::Service, name, |user| user.local_service == Some(id))?;
        self.update::<Queue>(service.queue, |queue| queue.services.retain(|&other| other != id));
        for topic in
            self.matching::<Topic>(|topic| topic.database == service.database && topic.subscribers.contains(name))
        {
            self.update::<Topic>(topic.id, |topic| topic.subscribers.retain(|other| other != name));
        }
        self.sweeps.push(Sweep::ServiceDropped(id));
        Ok(())
    }

    fn take<T: Object>(&mut self, name: &Name) -> Result<Shared<T>> {
        let entry = self.changeable::<T>(name)?;
        self.record("DROP", &entry);
        self.remove(&entry);
        Ok(entry)
    }

    fn matching<T: Object>(&self, matches: impl Fn(&Entry<T>) -> bool) -> Vec<Shared<T>> {
        self.catalog.every::<T>().filter(|entry| matches(entry)).cloned().collect()
    }

    fn remove_all<T: Object>(&mut self, database: Id) {
        for entry in self.matching::<T>(|entry| entry.database == database) {
            self.remove(&entry);
        }
    }

    fn drop_notifications(&mut self, matches: impl Fn(&Entry<EventNotification>) -> bool) {
        for notification in self.matching(matches) {
            self.remove(&notification);
            self.sweeps.push(Sweep::NotificationDropped(notification.dialog));
        }
    }

    fn refuse_if_used<T: Object>(&self, kind: ObjectKind, name: &Name, uses: impl Fn(&Entry<T>) -> bool) -> Result<()> {
        match self.catalog.every::<T>().find(|user| uses(user)) {
            None => Ok(()),
            Some(user) => Err(error!(
                InUse 3716,
                "{} {name:?} cannot be dropped while {} {:?} uses it",
                kind.noun(),
                T::KIND.noun(),
                user.name
            )),
        }
    }
}
