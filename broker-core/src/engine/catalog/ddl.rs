//! What creating and altering have in common, whatever the kind of object.

use std::sync::Arc;

use bytes::Bytes;

use super::*;
use crate::engine::change::Sweep;
use crate::model::ids::IdSource;
use crate::model::limits::{MAX_NAME_CHARS, check_name};
use crate::model::{Ddl, Definition, ensure};
use crate::store::Key;

/// A change to an object, for event notifications.
#[derive(Clone)]
pub(in crate::engine) struct DdlEvent {
    pub verb: Name,
    /// As event names spell it, such as `MESSAGE_TYPE`.
    pub kind: Name,
    pub database: Id,
    pub name: Name,
}

/// How a kind of object is built from its description.
pub(super) trait Definable: Object {
    type Spec: ?Sized;

    /// Whether creating one that exists applies the settings that are given, rather than comparing them.
    const MERGES: bool = false;

    /// The object that `spec` describes, keeping from `old` what it leaves out. Changes nothing.
    fn build(editor: &mut Editor, spec: &Self::Spec, old: Option<&Entry<Self>>) -> Result<Self>;

    /// Its settings in words. Two objects are the same if these are.
    fn describe(&self, catalog: &Catalog) -> Vec<(&'static str, String)>;

    /// Whatever follows from a change.
    fn changed(_editor: &mut Editor, _old: Option<&Entry<Self>>, _new: &Entry<Self>) -> Result<()> {
        Ok(())
    }
}

/// Applies DDL to a copy of the catalog. The same seed gives the same ids, at the call and again at the commit.
pub(in crate::engine) struct Editor {
    pub catalog: Catalog,
    pub(super) database: Id,
    pub(super) now: Timestamp,
    pub(super) ids: IdSource,
    pub writes: Vec<(Key, Option<Bytes>)>,
    pub events: Vec<DdlEvent>,
    /// What has to happen to existing dialogs and rows.
    pub sweeps: Vec<Sweep>,
}

fn stored_key<T: Object>(id: Id) -> Key {
    Space::Catalog.key().and([stored_tag(T::KIND)]).and(id.to_be_bytes())
}

impl Editor {
    pub fn new(catalog: &Catalog, database: Id, now: Timestamp, seed: u64) -> Self {
        let (writes, events, sweeps) = Default::default();
        Self { catalog: catalog.clone(), database, now, ids: IdSource::new(seed), writes, events, sweeps }
    }

    pub fn apply(&mut self, ddl: &Ddl) -> Result<()> {
        let (definition, alter) = match ddl {
            Ddl::Create(definition) => (definition, false),
            Ddl::CreateNew(definition) => {
                self.refuse_if_taken(definition)?;
                (definition, false)
            }
            Ddl::Alter(definition) => (definition, true),
            Ddl::Announce { verb, object_type, name } => {
                let event = DdlEvent {
                    verb: verb.clone(),
                    kind: object_type.clone(),
                    database: self.database,
                    name: name.clone(),
                };
                self.events.extend((!self.catalog.is_empty::<EventNotification>()).then_some(event));
                return Ok(());
            }
            Ddl::Drop(kind, name) => return self.drop_object(*kind, name),
            Ddl::Subscription { topic, service, subscribed } => return self.subscribe(topic, service, *subscribed),
        };
        match definition {
            Definition::Database(spec) => self.define_database(spec, alter),
            Definition::SchemaCollection(name, xsd) => self.define::<SchemaCollection>(name, xsd, alter),
            Definition::MessageType(spec) => self.define::<MessageType>(&spec.name, spec, alter),
            Definition::Contract(name, types) => self.define::<Contract>(name, types, alter),
            Definition::Queue(spec) => self.define::<Queue>(&spec.name, spec, alter),
            Definition::Service(spec) => self.define_service(spec, alter),
            Definition::Priority(spec) => self.define::<Priority>(&spec.name, spec, alter),
            Definition::Route(spec) => {
                self.define::<Route>(&spec.name, spec, alter)?;
                self.renew_route(spec)
            }
            Definition::Peer(spec) => self.define::<Peer>(&spec.name, spec, alter),
            Definition::Token(spec) => self.define::<Token>(&spec.name, spec, alter),
            Definition::Endpoint(spec) => self.define::<NetworkEndpoint>(&spec.name, spec, alter),
            Definition::Topic(name) => self.define::<Topic>(name, &(), alter),
            Definition::EventNotification(spec) => self.define::<EventNotification>(&spec.name, spec, alter),
        }
    }

    pub fn has_changes(&self) -> bool {
        !(self.writes.is_empty() && self.sweeps.is_empty() && self.events.is_empty())
    }

    fn refuse_if_taken(&self, definition: &Definition) -> Result<()> {
        let (kind, name) = definition.identity();
        let (scope, number) = match kind {
            ObjectKind::Database => (SHARED, 1801),
            ObjectKind::Priority => (self.database, 33303),
            _ => (if kind.is_store_wide() { SHARED } else { self.database }, 2714),
        };
        let taken = || error!(AlreadyExists, "there is already a {} {name:?}", kind.noun()).numbered(number);
        if self.catalog.has(kind, scope, name) { Err(taken()) } else { Ok(()) }
    }

    fn scope<T: Object>(&self) -> Id {
        if T::KIND.is_store_wide() { SHARED } else { self.database }
    }

    /// An object that DDL names.
    pub(super) fn named<T: Object>(&self, name: &Name) -> Result<Shared<T>> {
        self.catalog.named(self.scope::<T>(), name).cloned().map_err(|error| error.numbered(15151))
    }

    /// An object that DDL may alter or drop.
    pub(super) fn changeable<T: Object>(&self, name: &Name) -> Result<Shared<T>> {
        let entry = self.named::<T>(name)?;
        let is_builtin = entry.database == SHARED && !T::KIND.is_store_wide();
        ensure!(!is_builtin, InvalidArgument 9663, "the built-in {} {name:?} cannot be changed", T::KIND.noun());
        Ok(entry)
    }

    pub(super) fn define<T: Definable>(&mut self, name: &Name, spec: &T::Spec, alter: bool) -> Result<()> {
        check_name(&T::KIND.noun(), name, MAX_NAME_CHARS)?;
        let scope = self.scope::<T>();
        let old = if alter { Some(self.changeable::<T>(name)?) } else { self.catalog.find(scope, name).cloned() };
        let merges = alter || T::MERGES;
        let object = T::build(self, spec, old.as_deref().filter(|_| merges))?;
        let entry = match &old {
            Some(old) => {
                let mut settings = old.describe(&self.catalog).into_iter().zip(object.describe(&self.catalog));
                let Some(((setting, has), (_, wanted))) = settings.find(|(has, wanted)| has != wanted) else {
                    return Ok(());
                };
                ensure!(
                    merges,
                    AlreadyExists 2714,
                    "{} {name:?} exists with {setting} {has:.200}, not {wanted:.200}",
                    T::KIND.noun()
                );
                Entry { object, modified: self.now, ..Entry::clone(old) }
            }
            None => self.new_entry(scope, name.clone(), object),
        };
        self.record::<T>(if old.is_some() { "ALTER" } else { "CREATE" }, &entry);
        self.put(entry.clone());
        T::changed(self, old.as_deref(), &entry)
    }

    pub(super) fn new_entry<T: Object>(&mut self, database: Id, name: Name, object: T) -> Entry<T> {
        let id = if T::KIND == ObjectKind::Database {
            // Small, from 1, and never reused either: each new database takes an id for its first route.
            self.catalog.last_id + 2 - FIRST_USER_ID
        } else {
            self.catalog.last_id += 1;
            self.writes.push((Space::Catalog.key(), Some(keys::encode(&self.catalog.last_id))));
            self.catalog.last_id
        };
        Entry { id, database, name, created: self.now, modified: self.now, object }
    }

    pub(super) fn record<T: Object>(&mut self, verb: &'static str, entry: &Entry<T>) {
        let database = if T::KIND == ObjectKind::Database { entry.id } else { entry.database };
        self.events.push(DdlEvent {
            verb: verb.into(),
            kind: T::KIND.as_str().to_ascii_uppercase().into(),
            database,
            name: entry.name.clone(),
        });
    }

    pub(super) fn put<T: Object>(&mut self, entry: Entry<T>) {
        self.writes.push((stored_key::<T>(entry.id), Some(keys::encode(&entry))));
        self.catalog.insert(entry);
        self.catalog.version += 1;
    }

    pub fn update<T: Object>(&mut self, id: Id, edit: impl FnOnce(&mut T)) {
        if let Some(mut entry) = self.catalog.get::<T>(id).cloned().map(Arc::unwrap_or_clone) {
            edit(&mut entry.object);
            self.put(entry);
        }
    }

    pub fn remove<T: Object>(&mut self, entry: &Entry<T>) {
        self.writes.push((stored_key::<T>(entry.id), None));
        self.catalog.remove(entry);
        self.catalog.version += 1;
    }

    fn subscribe(&mut self, topic: &Name, service: &Name, subscribed: bool) -> Result<()> {
        let topic = self.named::<Topic>(topic)?;
        let was_subscribed = topic.subscribers.contains(service);
        if !was_subscribed {
            self.catalog.post_target(self.database, service, || self.now).map_err(|error| error.numbered(15151))?;
        }
        if was_subscribed != subscribed {
            self.record("ALTER", &topic);
            self.update::<Topic>(topic.id, |topic| {
                topic.subscribers.retain(|name| name != service);
                topic.subscribers.extend(subscribed.then(|| service.clone()));
            });
        }
        Ok(())
    }
}
