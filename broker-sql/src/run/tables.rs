//! Where rows live: in an application table of the store, or in the connection's memory.

use std::collections::BTreeMap;
use std::rc::Rc;

use broker_core::{Error, ErrorKind, Name};
use imbl::OrdMap;

use super::Connection;
use super::schema::Kind;
use crate::failure::{Result, error};
use crate::parser;
use crate::queries::Row;
use crate::syntax::{ObjectName, Shape, folded};
use crate::values::{Value, sort_key};

/// The first byte of a row's key. The entries of each UNIQUE constraint follow with the next numbers.
const ROWS: u8 = 0;
/// Holds the counter of each table that has an identity or no primary key.
pub const COUNTERS: &str = "sql counters";

/// A temporary table or a table variable. A clone is cheap, and is how a rollback restores one.
#[derive(Clone)]
pub struct Local {
    shape: Rc<Shape>,
    rows: OrdMap<Vec<u8>, Row>,
    counter: Rc<std::cell::Cell<u64>>,
}

impl Local {
    pub fn new(shape: Rc<Shape>) -> Self {
        Self { shape, rows: OrdMap::new(), counter: Rc::default() }
    }

    pub fn with_rows(shape: Rc<Shape>, rows: &[(Vec<u8>, Row)]) -> Self {
        Self { rows: rows.into(), ..Self::new(shape) }
    }
}

/// By name, and by the depth of the frame that made it.
pub type Temporary = BTreeMap<(Name, usize), Local>;

#[derive(Clone)]
pub enum Home {
    Stored { database: Name, table: Name },
    Temporary((Name, usize)),
    Variable(Name),
}

#[derive(Clone)]
pub struct Table {
    pub name: Name,
    pub shape: Rc<Shape>,
    pub(super) home: Home,
    pub(super) triggers: Vec<Name>,
}

impl Table {
    pub fn row_key<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<u8> {
        [vec![ROWS], sort_key(values)].concat()
    }

    /// The entries that keep a row's UNIQUE columns from being used twice.
    pub(super) fn unique_keys(&self, row: &Row) -> impl Iterator<Item = Vec<u8>> {
        (ROWS + 1..)
            .zip(&self.shape.unique)
            .map(|(tag, columns)| [vec![tag], sort_key(columns.iter().map(|&index| &row[index]))].concat())
    }
}

pub fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    Ok(postcard::to_vec(value).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?)
}

pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|_| error!(824, "a row of a table whose name starts with \"sql \" was not written by T-SQL"))
}

impl Connection {
    pub(super) fn temporary_key(&self, name: &str) -> Option<(Name, usize)> {
        self.temporary.range((folded(name), 0)..=(folded(name), usize::MAX)).next_back().map(|(key, _)| key.clone())
    }

    pub(crate) fn has_temporary(&self, name: &str) -> bool {
        self.temporary_key(name).is_some()
    }

    pub(super) fn drop_temporaries_of(&mut self, depth: usize) {
        self.temporary.retain(|(_, made_at), _| *made_at < depth);
    }

    pub(crate) fn find_table(&mut self, name: &ObjectName) -> Result<Option<Table>> {
        let key = folded(&name.name);
        let local = match self.temporary_key(&key) {
            Some(key) => Some((self.temporary[&key].shape.clone(), Home::Temporary(key))),
            None => self.frame.tables.get(&key).map(|table| (table.shape.clone(), Home::Variable(key.clone()))),
        };
        if local.is_some() || key.starts_with(['@', '#']) || key.starts_with("sys.") {
            return Ok(local.map(|(shape, home)| Table { name: name.name.clone(), shape, home, triggers: Vec::new() }));
        }
        let Some(stored) = self.stored(name)?.filter(|stored| stored.kind == Kind::Table) else { return Ok(None) };
        let shape = match self.shapes.get(&stored.text) {
            Some(shape) => shape.clone(),
            None => self.shapes.entry(stored.text.clone()).or_insert(Rc::new(parser::shape(&stored.text)?)).clone(),
        };
        let database = name.database.as_ref().unwrap_or(&self.database).clone();
        let home = Home::Stored { database, table: format!("sql rows {}", stored.storage).into() };
        Ok(Some(Table { name: stored.name, shape, home, triggers: stored.related }))
    }

    fn local(&mut self, table: &Table) -> Result<&mut Local> {
        let found = match &table.home {
            Home::Temporary(key) => self.temporary.get_mut(key),
            Home::Variable(name) => self.frame.tables.get_mut(name),
            Home::Stored { .. } => None,
        };
        found.ok_or_else(|| error!(208, "the table {} has been dropped", table.name))
    }

    pub(crate) fn read_row(&mut self, table: &Table, key: &[u8], locks: bool) -> Result<Option<Row>> {
        let Home::Stored { database, table } = &table.home else {
            return Ok(self.local(table)?.rows.get(key).cloned());
        };
        let row = self.call(Some(database), |tx| {
            if locks { tx.get(table.clone(), key) } else { tx.get_unlocked(table.clone(), key) }
        })?;
        row.map(|row| decode(&row)).transpose()
    }

    pub(crate) fn read_rows(&mut self, table: &Table, locks: bool) -> Result<Vec<(Vec<u8>, Row)>> {
        let Home::Stored { database, table: stored } = &table.home else {
            return Ok(self
                .local(table)?
                .rows
                .range(..vec![ROWS + 1])
                .map(|(key, row)| (key.clone(), row.clone()))
                .collect());
        };
        if locks {
            // The empty key stands for the table, so that of two who look for a row and then add it, one waits.
            self.read_row(table, &[], true)?;
        }
        let mut rows = Vec::new();
        for (key, row) in self.call(Some(database), |tx| tx.scan(stored.clone(), &[ROWS]))? {
            rows.extend(
                if locks { self.read_row(table, &key, true)? } else { Some(decode(&row)?) }
                    .map(|row| (key.to_vec(), row)),
            );
        }
        Ok(rows)
    }

    pub(super) fn write_row(&mut self, table: &Table, key: Vec<u8>, row: Option<&Row>) -> Result<()> {
        if !matches!(table.home, Home::Variable(_)) {
            self.check_not_doomed()?;
        }
        match (&table.home, row) {
            (Home::Stored { database, table }, Some(row)) => {
                encode(row).and_then(|row| self.call(Some(database), |tx| tx.put(table.clone(), key, row)))
            }
            (Home::Stored { database, table }, None) => self.call(Some(database), |tx| tx.delete(table.clone(), key)),
            (_, Some(row)) => self.local(table).map(|local| drop(local.rows.insert(key, row.clone()))),
            (_, None) => self.local(table).map(|local| drop(local.rows.remove(&key))),
        }
    }

    /// Takes the next `count` numbers of the table's counter, which no rollback gives back. Returns the first.
    pub(super) fn take_numbers(&mut self, table: &Table, count: u64) -> Result<u64> {
        match &table.home {
            Home::Stored { database, table } => {
                self.call(Some(database), |tx| tx.take_numbers(COUNTERS, table.as_str(), count))
            }
            _ => self.local(table).map(|local| local.counter.replace(local.counter.get().saturating_add(count))),
        }
    }

    /// Removes every row, and starts the counter of a temporary table again.
    pub(super) fn clear_table(&mut self, table: &Table) -> Result<()> {
        let Home::Stored { database, table: stored } = &table.home else {
            return self.local(table).map(|local| *local = Local::new(table.shape.clone()));
        };
        for (key, _) in self.call(Some(database), |tx| tx.scan(stored.clone(), ""))? {
            self.write_row(table, key.to_vec(), None)?;
        }
        self.call(Some(database), |tx| tx.delete(COUNTERS, stored.as_str()))
    }
}
