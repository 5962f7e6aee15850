//! T-SQL's own objects: tables, procedures and triggers, which are rows of an application table.

use std::rc::Rc;

use broker_core::{Ddl, Name, Timestamp};
use serde::{Deserialize, Serialize};

use super::Connection;
use super::tables::{COUNTERS, Local, decode, encode};
use crate::failure::{Result, ensure, error};
use crate::parser;
use crate::queries::Relation;
use crate::syntax::*;
use crate::values::Type;

const OBJECTS: &str = "sql objects";
/// Well above the ids of queues.
const FIRST_ID: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Table,
    Procedure,
    Trigger,
}

impl Kind {
    pub fn code(self) -> &'static str {
        ["U", "P", "TR"][self as usize]
    }

    fn word(self) -> &'static str {
        ["TABLE", "PROCEDURE", "TRIGGER"][self as usize]
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub name: Name,
    pub id: u64,
    pub kind: Kind,
    pub created: Timestamp,
    /// A table's columns and constraints, or the batch that made a routine.
    pub(super) text: Name,
    /// Names the application table with a table's rows. TRUNCATE starts another, with a new counter.
    pub(super) storage: u64,
    /// A table's triggers, or a trigger's table.
    pub(super) related: Vec<Name>,
}

impl Connection {
    /// Takes no lock, so that statements on one table do not wait for one another.
    pub(super) fn stored(&mut self, name: &ObjectName) -> Result<Option<Stored>> {
        let found = self.call(name.database.as_ref(), |tx| tx.get_unlocked(OBJECTS, folded(&name.name).as_str()))?;
        found.map(|row| decode(&row)).transpose()
    }

    pub(crate) fn stored_objects(&mut self, database: Option<&Name>) -> Result<Vec<Stored>> {
        self.call(database, |tx| tx.scan(OBJECTS, ""))?.iter().map(|(_, row)| decode(row)).collect()
    }

    fn locked(&mut self, name: &ObjectName) -> Result<Option<Stored>> {
        self.call(name.database.as_ref(), |tx| tx.get(OBJECTS, folded(&name.name).as_str()))?
            .map(|row| decode(&row))
            .transpose()
    }

    fn store(&mut self, name: &ObjectName, stored: Option<&Stored>) -> Result<()> {
        let (key, row) = (folded(&name.name), stored.map(encode).transpose()?);
        self.call(name.database.as_ref(), |tx| {
            row.map_or_else(|| tx.delete(OBJECTS, key.as_str()), |row| tx.put(OBJECTS, key.as_str(), row))
        })
    }

    fn new_id(&mut self, name: &ObjectName) -> Result<u64> {
        Ok(FIRST_ID + self.call(name.database.as_ref(), |tx| tx.take_numbers(COUNTERS, OBJECTS, 1))?)
    }

    fn announce(&mut self, verb: &str, kind: Kind, name: &ObjectName, statement: &Name) -> Result<()> {
        let ddl = Ddl::Announce { verb: verb.into(), object_type: kind.word().into(), name: name.unqualified().into() };
        self.call(name.database.as_ref(), |tx| tx.define_as(ddl, statement.clone()))
    }

    fn define_stored(
        &mut self,
        verb: Verb,
        kind: Kind,
        name: &ObjectName,
        text: &Name,
        statement: &Name,
    ) -> Result<Stored> {
        ensure!(!name.name.starts_with(['#', '@']), 40517, "a temporary {} is not supported", kind.word());
        let old = self.locked(name)?;
        let is_taken =
            old.as_ref().is_some_and(|old| verb == Verb::Create || old.kind != kind) || self.has_queue(name)?;
        ensure!(!is_taken, 2714, "there is already an object named {}", name.name);
        ensure!(old.is_some() || verb != Verb::Alter, 208, "there is no {} to alter", name.name);
        self.announce(if old.is_some() { "ALTER" } else { "CREATE" }, kind, name, statement)?;
        let (id, created) = (self.new_id(name)?, std::time::SystemTime::now().into());
        let fresh =
            Stored { name: name.name.clone(), id, kind, created, text: text.clone(), storage: id, related: Vec::new() };
        let stored = Stored { text: text.clone(), ..old.unwrap_or(fresh) };
        self.store(name, Some(&stored)).map(|()| stored)
    }

    pub(super) fn create_table(&mut self, name: &ObjectName, shape: &Name, statement: &Name) -> Result<()> {
        let parsed = Rc::new(parser::shape(shape).map_err(|error| error!(error.number, "{}", error.message))?);
        if !name.name.starts_with('#') {
            return self.define_stored(Verb::Create, Kind::Table, name, shape, statement).map(drop);
        }
        ensure!(!name.name.starts_with("##"), 40517, "the global temporary table {} is not supported", name.name);
        let is_new = self.temporary.insert((folded(&name.name), self.frame.depth), Local::new(parsed)).is_none();
        ensure!(is_new, 2714, "there is already a table named {}", name.name);
        Ok(())
    }

    /// Each column gets the widest type of its values' kind.
    pub(super) fn select_into(&mut self, name: &ObjectName, relation: Relation) -> Result<()> {
        let mut columns = Vec::new();
        for (index, column) in relation.columns.iter().enumerate() {
            ensure!(!column.name.is_empty(), 1038, "SELECT INTO needs a name for every column");
            let kind = relation.rows.iter().map(|row| Type::of(&row[index])).max_by_key(|kind| kind.precedence());
            let kind = kind.filter(|kind| !matches!(kind, Type::Decimal(..))).unwrap_or(Type::Any);
            columns.push(format!("[{}] {kind}", column.name.replace(']', "]]")));
        }
        let shape = Name::from(format!("({})", columns.join(", ")));
        self.create_table(name, &shape, &format!("CREATE TABLE {} {shape}", name.name).into())?;
        self.table(name).and_then(|table| self.insert_relation(&table, &[], relation)).map(drop)
    }

    pub(super) fn define_routine(
        &mut self,
        verb: Verb,
        name: &ObjectName,
        routine: &Routine,
        text: &Name,
    ) -> Result<()> {
        let Some((table, _)) = &routine.trigger else {
            return self.define_stored(verb, Kind::Procedure, name, text, text).map(drop);
        };
        let mut parent = self
            .locked(table)?
            .filter(|it| it.kind == Kind::Table)
            .ok_or_else(|| error!(8197, "there is no table {}", table.name))?;
        let stored = self.define_stored(verb, Kind::Trigger, name, text, text)?;
        ensure!(
            stored.related.iter().all(|old| *old == parent.name),
            2110,
            "the trigger {} is on another table",
            name.name
        );
        if stored.related.is_empty() {
            parent.related.push(stored.name.clone());
            self.store(table, Some(&parent))?;
        }
        self.store(name, Some(&Stored { related: vec![parent.name], ..stored }))
    }

    pub(super) fn drop_stored(
        &mut self,
        word: &str,
        name: &ObjectName,
        if_exists: bool,
        statement: &Name,
    ) -> Result<()> {
        if let Some(key) = self.temporary_key(&name.name) {
            self.temporary.remove(&key);
            return Ok(());
        }
        let Some(stored) = self.locked(name)?.filter(|stored| stored.kind.word() == word) else {
            ensure!(if_exists, 3701, "there is no {} {} to drop", word.to_lowercase(), name.name);
            return Ok(());
        };
        if let Some(table) = self.find_table(name)? {
            self.clear_table(&table)?;
        }
        for related in stored.related.iter().map(|related| ObjectName { name: related.clone(), ..name.clone() }) {
            let mut kept = self.locked(&related)?.filter(|other| other.kind == Kind::Table);
            kept.iter_mut().for_each(|table| table.related.retain(|trigger| *trigger != stored.name));
            self.store(&related, kept.as_ref())?;
        }
        self.store(name, None)?;
        self.announce("DROP", stored.kind, name, statement)
    }

    pub(super) fn truncate(&mut self, name: &ObjectName) -> Result<()> {
        let stored = if name.name.starts_with('#') { None } else { self.locked(name)? };
        self.table(name).and_then(|table| self.clear_table(&table))?;
        let Some(stored) = stored else { return Ok(()) };
        let storage = self.new_id(name)?;
        self.store(name, Some(&Stored { storage, ..stored }))
    }
}
