//! The objects of every database, held in memory. A clone is cheap, so a transaction that runs DDL gets its own.

mod access;
mod builtin;
mod ddl;
mod define;
mod drop;
mod objects;
mod routing;

use std::ops::Deref;
use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;
use imbl::{GenericHashMap, OrdMap};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smol_str::StrExt;

pub(super) use access::{NetworkEndpoint, Peer, Token};
pub(super) use builtin::{BROKER_SERVICE, EVENT_CONTRACT, EVENT_SERVICE};
pub(super) use ddl::{DdlEvent, Editor};
pub(super) use objects::*;
pub(super) use routing::{Destination, PostTarget};

use super::keys::{self, Space};
use crate::model::system::DEFAULT_PRIORITY;
use crate::model::{Error, Name, ObjectKind, Result, Timestamp, error};
use crate::store::Layers;

pub(crate) type Id = u32;

/// The database of built-in objects, and of the databases themselves.
pub(super) const SHARED: Id = 0;
pub(super) const FIRST_USER_ID: Id = 65536;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry<T> {
    pub id: Id,
    pub database: Id,
    pub name: Name,
    pub created: Timestamp,
    pub modified: Timestamp,
    pub object: T,
}

impl<T> Deref for Entry<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

pub(super) type Shared<T> = Arc<Entry<T>>;

#[derive(Clone)]
pub(super) struct Table<T> {
    by_id: OrdMap<Id, Shared<T>>,
    by_name: GenericHashMap<(Id, Name), Shared<T>, foldhash::fast::RandomState, DefaultSharedPtr>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { by_id: OrdMap::new(), by_name: GenericHashMap::default() }
    }
}

pub(super) trait Object: Clone + Serialize + DeserializeOwned + 'static {
    const KIND: ObjectKind;

    fn table(catalog: &Catalog) -> &Table<Self>;
    fn table_mut(catalog: &mut Catalog) -> &mut Table<Self>;
}

/// Names that travel between stores compare as bytes. The rest ignore case, as in SQL Server's usual collation.
fn folded<T: Object>(database: Id, name: &Name) -> Option<(Id, Name)> {
    let exact =
        matches!(T::KIND, ObjectKind::Service | ObjectKind::Contract | ObjectKind::MessageType | ObjectKind::Topic);
    (!exact).then(|| (database, name.to_lowercase_smolstr()))
}

macro_rules! tables {
    ($($tag:literal $field:ident: $type:ident,)+) => {
        #[derive(Clone, Default)]
        pub(super) struct Catalog {
            $($field: Table<$type>,)+
            /// Ids are never reused, so a row that names a dropped object names nothing.
            last_id: Id,
            /// Counts the changes since the store was opened.
            pub version: u64,
            /// Whether any queue has had a limit since then. Until one has, a send need not look for its target.
            pub has_limits: bool,
        }

        $(impl Object for $type {
            const KIND: ObjectKind = ObjectKind::$type;

            fn table(catalog: &Catalog) -> &Table<Self> {
                &catalog.$field
            }

            fn table_mut(catalog: &mut Catalog) -> &mut Table<Self> {
                &mut catalog.$field
            }
        })+

        fn stored_tag(kind: ObjectKind) -> u8 {
            match kind {
                $(ObjectKind::$type => $tag,)+
            }
        }

        impl Catalog {
            fn has(&self, kind: ObjectKind, database: Id, name: &Name) -> bool {
                match kind {
                    $(ObjectKind::$type => self.find::<$type>(database, name).is_some(),)+
                }
            }

            fn insert_stored(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
                match key.get(1) {
                    None => self.last_id = self.last_id.max(keys::decode(value)?),
                    $(Some($tag) => {
                        let entry: Entry<$type> = keys::decode(value)?;
                        // A salvaged store may have lost the row that counts them.
                        self.last_id = self.last_id.max(entry.id);
                        self.insert(entry);
                    })+
                    Some(_) => return Err(keys::damaged("the catalog")),
                }
                Ok(())
            }
        }
    };
}

tables! {
    0 databases: Database,
    1 schemas: SchemaCollection,
    2 message_types: MessageType,
    3 contracts: Contract,
    4 queues: Queue,
    5 services: Service,
    6 priorities: Priority,
    7 routes: Route,
    8 topics: Topic,
    9 notifications: EventNotification,
    10 peers: Peer,
    11 tokens: Token,
    12 endpoints: NetworkEndpoint,
}

impl Catalog {
    pub fn load(rows: &Layers) -> Result<Self> {
        let mut catalog = Self { last_id: FIRST_USER_ID - 1, ..Self::default() };
        builtin::install(&mut catalog);
        rows.scan(&Space::Catalog.key(), &[], |key, value| catalog.insert_stored(key, &value).map(|()| true))?;
        let has_limits = catalog.every::<Queue>().any(|queue| queue.is_limited());
        Ok(Self { has_limits, ..catalog })
    }

    fn insert<T: Object>(&mut self, entry: Entry<T>) {
        self.get::<T>(entry.id).cloned().inspect(|old| self.remove(old));
        let (table, entry) = (T::table_mut(self), Arc::new(entry));
        table.by_name.extend(folded::<T>(entry.database, &entry.name).map(|key| (key, entry.clone())));
        // It is mostly asked for as it was spelled, which need not be folded then.
        table.by_name.insert((entry.database, entry.name.clone()), entry.clone());
        table.by_id.insert(entry.id, entry);
    }

    fn remove<T: Object>(&mut self, entry: &Entry<T>) {
        let table = T::table_mut(self);
        folded::<T>(entry.database, &entry.name).and_then(|key| table.by_name.remove(&key));
        table.by_name.remove(&(entry.database, entry.name.clone()));
        table.by_id.remove(&entry.id);
    }

    pub fn get<T: Object>(&self, id: Id) -> Option<&Shared<T>> {
        T::table(self).by_id.get(&id)
    }

    pub fn name_of<T: Object>(&self, id: Id) -> Option<Name> {
        self.get::<T>(id).map(|entry| entry.name.clone())
    }

    /// Built-in types and contracts are found in every database. Built-in queues and services are only listed.
    pub fn find<T: Object>(&self, database: Id, name: &Name) -> Option<&Shared<T>> {
        let by_name = &T::table(self).by_name;
        let find =
            |database| by_name.get(&(database, name.clone())).or_else(|| by_name.get(&folded::<T>(database, name)?));
        let has_builtins = matches!(T::KIND, ObjectKind::MessageType | ObjectKind::Contract);
        has_builtins.then(|| find(SHARED)).flatten().or_else(|| find(database))
    }

    pub fn named<T: Object>(&self, database: Id, name: &Name) -> Result<&Shared<T>> {
        self.find(database, name).ok_or_else(|| missing(T::KIND, name))
    }

    pub fn database(&self, name: &Name) -> Result<&Shared<Database>> {
        self.named(SHARED, name)
    }

    pub fn is_empty<T: Object>(&self) -> bool {
        T::table(self).by_id.is_empty()
    }

    pub fn every<T: Object>(&self) -> impl Iterator<Item = &Shared<T>> {
        T::table(self).by_id.values()
    }

    /// The objects that a database sees: the built-in ones, then its own.
    pub fn all<T: Object>(&self, database: Id) -> impl Iterator<Item = &Shared<T>> {
        self.every::<T>().filter(move |entry| entry.database == database || entry.database == SHARED)
    }

    pub fn queue_of(&self, service: Id) -> Option<&Shared<Queue>> {
        self.get(self.get::<Service>(service)?.queue)
    }

    /// The level of the most specific priority that matches: a contract outweighs a local service, and that a remote.
    pub fn priority(&self, database: Id, contract: Option<Id>, local: Id, remote: Option<&Name>) -> u8 {
        if self.is_empty::<Priority>() {
            return DEFAULT_PRIORITY;
        }
        let matching = self.all::<Priority>(database).filter(|rule| {
            rule.contract.is_none_or(|id| Some(id) == contract)
                && rule.local_service.is_none_or(|id| id == local)
                && rule.remote_service.as_ref().is_none_or(|name| Some(name) == remote)
        });
        matching
            .max_by_key(|rule| (rule.contract.is_some(), rule.local_service.is_some(), rule.remote_service.is_some()))
            .map_or(DEFAULT_PRIORITY, |rule| rule.level)
    }
}

#[cold]
fn missing(kind: ObjectKind, name: &str) -> Error {
    let name: String = name.chars().take(300).collect();
    error!(NotFound, "there is no {} {name:?}", kind.noun()).numbered(match kind {
        ObjectKind::Database => 911,
        ObjectKind::Service => 8423,
        ObjectKind::Contract => 8425,
        ObjectKind::MessageType => 8428,
        _ => 208,
    })
}
