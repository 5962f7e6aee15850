//! INSERT, UPDATE and DELETE, with their constraints and triggers.

use std::collections::{BTreeMap, HashSet};

use broker_core::{ErrorKind, Name};

use super::tables::{Home, Local, Table};
use super::{Connection, Frame};
use crate::failure::{Reach, Result, ensure, error};
use crate::parser;
use crate::queries::{Column, KEY_COLUMN, Relation, Row, Scope};
use crate::syntax::*;
use crate::values::Value;

fn column_index(table: &Table, name: &str) -> Result<usize> {
    let found = table.shape.columns.iter().position(|column| folded(&column.name) == folded(name));
    found.ok_or_else(|| error!(207, "the table {} has no column {name}", table.name))
}

impl Connection {
    pub(super) fn table(&mut self, name: &ObjectName) -> Result<Table> {
        if let Some(table) = self.find_table(name)? {
            return Ok(table);
        }
        ensure!(!self.has_queue(name)?, 416, "the queue {} can be changed only by SEND and RECEIVE", name.name);
        Err(error!(208, "there is no table {}", name.name))
    }

    pub(super) fn has_queue(&mut self, name: &ObjectName) -> Result<bool> {
        let peeking = self.tx(name.database.as_ref()).peek(name.name.clone(), 0, false);
        Ok(self.wait_unless(peeking, ErrorKind::NotFound)?.is_some())
    }

    /// Returns the number of rows.
    pub(super) fn change(&mut self, change: &Change) -> Result<usize> {
        match change {
            Change::InsertValues { table, columns, rows } => {
                let mut evaluate = |row: &Vec<Option<Expr>>| {
                    row.iter().map(|it| it.as_ref().map(|expr| self.value(expr)).transpose()).collect()
                };
                let rows = rows.iter().map(&mut evaluate).collect::<Result<_>>()?;
                self.table(table).and_then(|table| self.insert(&table, columns, rows))
            }
            Change::InsertQuery { table, columns, query } => {
                let (table, relation) = (self.table(table)?, self.query(query, &Scope::default())?);
                self.insert_relation(&table, columns, relation)
            }
            Change::Edit { target, rows } => self.edit(*target, rows),
        }
    }

    pub(super) fn insert_relation(&mut self, table: &Table, columns: &[Name], relation: Relation) -> Result<usize> {
        self.insert(table, columns, relation.rows.into_iter().map(|row| row.into_iter().map(Some).collect()).collect())
    }

    /// A value of `None` is the column's default, and so is every column of an empty row.
    fn insert(&mut self, table: &Table, names: &[Name], given: Vec<Vec<Option<Value>>>) -> Result<usize> {
        let shape = &table.shape;
        let mut places = names.iter().map(|name| column_index(table, name)).collect::<Result<Vec<_>>>()?;
        places.extend(
            (0..shape.columns.len()).filter(|&index| names.is_empty() && shape.columns[index].identity.is_none()),
        );
        let identity = shape.columns.iter().enumerate().find_map(|(index, column)| Some((index, column.identity?)));
        let is_identity_given = identity.is_some_and(|(index, _)| places.contains(&index));
        ensure!(
            !is_identity_given || self.settings.inserts_identity,
            544,
            "the identity of {} cannot be given while IDENTITY_INSERT is OFF",
            table.name
        );
        let is_counted = shape.primary_key.is_empty() || (identity.is_some() && !is_identity_given);
        let first = if is_counted && !given.is_empty() { self.take_numbers(table, given.len() as u64)? } else { 0 };

        let mut rows = Vec::new();
        for (number, values) in (first as i64..).zip(given) {
            ensure!(
                values.is_empty() || values.len() == places.len(),
                213,
                "{} takes {} values here, not {}",
                table.name,
                places.len(),
                values.len()
            );
            let mut cells = vec![None; shape.columns.len()];
            places.iter().zip(values).for_each(|(&index, value)| cells[index] = value);
            if let Some((index, (seed, increment))) = identity {
                let next = number.checked_mul(increment).and_then(|offset| offset.checked_add(seed));
                let id = cells[index]
                    .get_or_insert(Value::BigInt(next.ok_or_else(|| error!(8115, "the identity has run out"))?))
                    .integer()?;
                (self.last_identity, self.frame.last_identity) = (Some(id), Some(id));
                if is_identity_given {
                    let (reached, needed) =
                        (self.take_numbers(table, 0)?, id.saturating_sub(seed).checked_div(increment).unwrap_or(0));
                    self.take_numbers(
                        table,
                        u64::try_from(needed).map_or(0, |needed| (needed + 1).saturating_sub(reached)),
                    )?;
                }
            }
            let defaults = cells.into_iter().zip(&shape.columns).map(|(cell, column)| match (cell, &column.default) {
                (None, Some(default)) => self.value(default),
                (cell, _) => Ok(cell.into()),
            });
            rows.push((Table::row_key([&Value::BigInt(number)]), defaults.collect::<Result<_>>()?));
        }
        self.replace_rows(table, "INSERT", Vec::new(), rows)
    }

    /// The rows are chosen again until every one was locked before it was read, so that no update is lost.
    fn locked_selection(&mut self, table: &Table, target: usize, select: &Select) -> Result<(Relation, usize)> {
        let mut locked = HashSet::new();
        loop {
            let mut relation = self.joined(select, Some(target), &Scope::default())?;
            relation.rows.truncate(self.count(select.top.as_ref(), &Scope::default())?.unwrap_or(usize::MAX));
            let key_place = relation.columns.iter().position(|column| column.name == KEY_COLUMN).unwrap_or_default();
            let before = locked.len();
            for row in relation.rows.iter().filter(|_| matches!(table.home, Home::Stored { .. })) {
                if let Value::Bytes(key) = &row[key_place]
                    && locked.insert(key.bytes.to_vec())
                {
                    self.read_row(table, &key.bytes, true)?;
                }
            }
            if locked.len() == before {
                return Ok((relation, key_place));
            }
        }
    }

    fn edit(&mut self, target: usize, select: &Select) -> Result<usize> {
        let Origin::Named { name, .. } = &select.from[target].origin else {
            return Err(error!(4405, "only a table can be changed"));
        };
        let table = self.table(name)?;
        let mut places = Vec::new();
        for item in &select.items {
            let place = if let Item::Column(name, _) = item { Some(column_index(&table, name)?) } else { None };
            ensure!(
                place.is_none_or(|index| table.shape.columns[index].identity.is_none()),
                8102,
                "an identity cannot be updated"
            );
            places.push(place);
        }
        let (relation, key_place) = self.locked_selection(&table, target, select)?;
        // A row that joins several others is changed once.
        let chosen: BTreeMap<_, _> = relation
            .rows
            .iter()
            .rev()
            .filter_map(
                |row| if let Value::Bytes(key) = &row[key_place] { Some((key.bytes.to_vec(), row)) } else { None },
            )
            .collect();
        let (mut old, mut new, outermost) = (Vec::new(), Vec::new(), Scope::default());
        for (key, joined) in chosen {
            let mut row = joined[key_place - table.shape.columns.len()..key_place].to_vec();
            old.push((key.clone(), row.clone()));
            let scope = outermost.with(&relation.columns, joined);
            for (item, place) in select.items.iter().zip(&places) {
                match (item, place) {
                    (Item::Column(_, expr), Some(index)) => row[*index] = self.evaluate(expr, &scope)?,
                    (Item::Assign(slot, expr), _) => {
                        self.evaluate(expr, &scope).and_then(|value| self.assign(*slot, value))?
                    }
                    _ => {}
                }
            }
            new.extend((!select.items.is_empty()).then_some((key, row)));
        }
        self.replace_rows(&table, if select.items.is_empty() { "DELETE" } else { "UPDATE" }, old, new)
    }

    fn conform(&mut self, table: &Table, row: &mut Row) -> Result<()> {
        for (value, column) in row.iter_mut().zip(&table.shape.columns) {
            ensure!(
                column.is_nullable || !value.is_null(),
                515,
                "the column {} of {} does not allow NULL",
                column.name,
                table.name
            );
            *value = std::mem::take(value).store_as(column.kind, &column.name)?;
        }
        for check in &table.shape.checks {
            let columns: Vec<_> =
                table.shape.columns.iter().map(|column| Column::new(&table.name, &column.name)).collect();
            let verdict = self.evaluate(check, &Scope::default().with(&columns, row))?;
            ensure!(!matches!(verdict, Value::Bit(false)), 547, "the row breaks a CHECK constraint of {}", table.name);
        }
        Ok(())
    }

    /// Checks every new row before it writes any, since a table variable has no rollback. Each row comes with the key
    /// that it has if the table has no primary key.
    fn replace_rows(
        &mut self,
        table: &Table,
        event: &str,
        old: Vec<(Vec<u8>, Row)>,
        mut new: Vec<(Vec<u8>, Row)>,
    ) -> Result<usize> {
        let keys_of =
            |(key, row): &(Vec<u8>, Row)| [key.clone()].into_iter().chain(table.unique_keys(row)).collect::<Vec<_>>();
        let (mut freed, mut taken): (HashSet<_>, HashSet<_>) = (old.iter().flat_map(keys_of).collect(), HashSet::new());
        for entry in &mut new {
            self.conform(table, &mut entry.1)?;
            if !table.shape.primary_key.is_empty() {
                entry.0 = Table::row_key(table.shape.primary_key.iter().map(|&index| &entry.1[index]));
            }
            for (key, columns) in
                keys_of(entry).into_iter().zip([&table.shape.primary_key].into_iter().chain(&table.shape.unique))
            {
                let is_free = freed.remove(&key) || columns.is_empty() || self.read_row(table, &key, true)?.is_none();
                let shown = || columns.iter().map(|&index| entry.1[index].quoted()).collect::<Vec<_>>().join(", ");
                ensure!(
                    is_free && taken.insert(key),
                    2627,
                    "the table {} already has a row with the key ({})",
                    table.name,
                    shown()
                );
            }
        }
        freed.into_iter().try_for_each(|key| self.write_row(table, key, None))?;
        for (key, row) in &new {
            self.write_row(table, key.clone(), Some(row))?;
            table.unique_keys(row).try_for_each(|key| self.write_row(table, key, Some(&Row::new())))?;
        }
        table.triggers.iter().try_for_each(|trigger| self.fire(table, trigger, event, [&new, &old]))?;
        Ok(old.len().max(new.len()))
    }

    fn fire(&mut self, table: &Table, trigger: &Name, event: &str, rows: [&[(Vec<u8>, Row)]; 2]) -> Result<()> {
        let Home::Stored { database, .. } = &table.home else { return Ok(()) };
        let Some(stored) = self.stored(&ObjectName { database: Some(database.clone()), name: trigger.clone() })? else {
            return Ok(());
        };
        let routine = self.parsed(&stored.text, || parser::routine(&stored.text))?;
        let identity = Some((stored.name, stored.id));
        // A trigger does not fire itself.
        if self.frame.routine == identity
            || !routine.trigger.as_ref().is_some_and(|(_, events)| events.contains(&event))
        {
            return Ok(());
        }
        let mut frame = Frame { routine: identity, ..Frame::of(&routine.body) };
        for (name, rows) in ["inserted", "deleted"].into_iter().zip(rows) {
            frame.tables.insert(name.into(), Local::with_rows(table.shape.clone(), rows));
        }
        // It runs inside the statement's transaction, and any error in it ends that.
        self.begin(None);
        self.row_count = rows[0].len().max(rows[1].len());
        let aborted_on_error = std::mem::replace(&mut self.settings.aborts_on_error, true);
        let outcome = self.invoke(&routine, frame, database.clone());
        self.settings.aborts_on_error = aborted_on_error;
        let has_ended = self.work.depth == 0;
        self.work.depth = self.work.depth.saturating_sub(1);
        self.work.is_doomed &= self.work.depth > 0;
        outcome?;
        if has_ended {
            Err(error!(3609, "the transaction ended in the trigger {trigger}").reaching(Reach::Batch))
        } else {
            Ok(())
        }
    }
}
