//! Cursors, which read their rows when they are opened.

use std::rc::Rc;

use broker_core::Name;

use super::Connection;
use crate::failure::{Result, ensure, error};
use crate::queries::{Column, Relation, Row, Scope};
use crate::syntax::{CursorAction, Query};

pub struct Cursor {
    query: Rc<Query>,
    /// The batch whose variables its query refers to.
    batch: u64,
    open: Option<(Vec<Column>, std::vec::IntoIter<Row>)>,
}

impl Connection {
    /// Returns the count for @@ROWCOUNT.
    pub(super) fn cursor(&mut self, name: &Name, action: &CursorAction) -> Result<usize> {
        let is_local = name.starts_with('@') || self.frame.depth > 0;
        let cursors = if is_local { &mut self.frame.cursors } else { &mut self.cursors };
        if let CursorAction::Declare(query) = action {
            ensure!(name.starts_with('@') || !cursors.contains_key(name), 16915, "there is a cursor {name} already");
            cursors.insert(name.clone(), Cursor { query: query.clone(), batch: self.batches, open: None });
            return Ok(0);
        }
        let mut cursor = cursors.remove(name).ok_or_else(|| error!(16916, "there is no cursor {name}"))?;
        let outcome = self.move_cursor(name, &mut cursor, action);
        if !matches!(action, CursorAction::Deallocate) {
            if is_local { &mut self.frame.cursors } else { &mut self.cursors }.insert(name.clone(), cursor);
        }
        outcome
    }

    fn move_cursor(&mut self, name: &Name, cursor: &mut Cursor, action: &CursorAction) -> Result<usize> {
        match (action, &mut cursor.open) {
            (CursorAction::Deallocate | CursorAction::Declare(_), _) => {}
            (CursorAction::Open, None) => {
                ensure!(
                    cursor.batch == self.batches,
                    40517,
                    "opening a cursor in another batch than its own is not supported"
                );
                let Relation { columns, rows } = self.query(&cursor.query, &Scope::default())?;
                cursor.open = Some((columns, rows.into_iter()));
            }
            (CursorAction::Open, Some(_)) => return Err(error!(16905, "the cursor {name} is open already")),
            (_, None) => return Err(error!(16917, "the cursor {name} is not open")),
            (CursorAction::Close, Some(_)) => cursor.open = None,
            (CursorAction::Fetch(slots), Some((columns, rows))) => {
                ensure!(
                    [0, columns.len()].contains(&slots.len()),
                    16924,
                    "FETCH needs a variable for each of {} columns",
                    columns.len()
                );
                let row = rows.next();
                self.fetch_status = if row.is_some() { 0 } else { -1 };
                if slots.is_empty() {
                    self.emit(Relation { columns: columns.clone(), rows: row.into_iter().collect() });
                } else {
                    slots
                        .iter()
                        .zip(row.into_iter().flatten())
                        .try_for_each(|(&slot, value)| self.assign(slot, value))?;
                }
                return Ok(usize::from(self.fetch_status == 0));
            }
        }
        Ok(0)
    }
}
