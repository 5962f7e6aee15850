//! The FROM and WHERE clauses: reading each source, and joining them.

use super::{Column, Relation, Row, Scope, columns, position};
use crate::failure::{Result, ensure};
use crate::run::{Connection, Table};
use crate::syntax::*;
use crate::values::{Comparison, Type, Value};

/// Holds the key of each row of the table that a statement changes.
pub const KEY_COLUMN: &str = "\0key";

/// The pairs that a condition needs to be equal, each both ways round.
fn equalities<'a>(condition: &'a Expr, found: &mut Vec<(&'a ColumnName, &'a Expr)>) {
    match condition {
        Expr::Apply(Operation::And, operands) => operands.iter().for_each(|operand| equalities(operand, found)),
        Expr::Apply(Operation::Compare(Comparison::EQUAL), operands) => {
            for (side, other) in operands.iter().zip(operands.iter().rev()) {
                found.extend(if let Expr::Column(name) = side { Some((name, other)) } else { None });
            }
        }
        _ => {}
    }
}

/// The places of those among them that are both in `columns`.
fn equal_columns(condition: &Expr, columns: &[Column]) -> Vec<(usize, usize)> {
    // The stand-in for the columns of an empty view answers to any name.
    let place = |name: &ColumnName| position(columns, name).ok().flatten().filter(|&index| !columns[index].is_hidden());
    let mut pairs = Vec::new();
    equalities(condition, &mut pairs);
    let places =
        |(name, other): (_, &Expr)| if let Expr::Column(other) = other { place(name).zip(place(other)) } else { None };
    pairs.into_iter().filter_map(places).filter(|(one, other)| one < other).collect()
}

/// What each column of the primary key must equal, if the conditions say so in terms of what is already known.
fn lookup<'a>(
    table: &Table,
    own: &[Column],
    conditions: &[&'a Expr],
    known: &Scope,
    later: &[Source],
) -> Option<Vec<&'a Expr>> {
    let mut pairs = Vec::new();
    conditions.iter().for_each(|condition| equalities(condition, &mut pairs));
    let is_unknown = |part: &Expr| match part {
        Expr::Column(name) => {
            let may_be_later =
                later.iter().any(|source| name.table.as_ref().is_none_or(|table| *table == folded(&source.alias)));
            let is_known = if may_be_later {
                matches!(position(known.columns, name), Ok(Some(_)))
            } else {
                known.get(name).is_ok()
            };
            !is_known || !matches!(position(own, name), Ok(None))
        }
        Expr::Query(_) | Expr::Exists(_) | Expr::Apply(Operation::InQuery(_), _) => true,
        _ => false,
    };
    let equal_to = |&index| {
        let pair = pairs
            .iter()
            .find(|(name, value)| position(own, name).ok() == Some(Some(index)) && !value.any(&mut &is_unknown));
        pair.map(|pair| pair.1)
    };
    table.shape.primary_key.iter().map(equal_to).collect::<Option<Vec<_>>>().filter(|key| !key.is_empty())
}

/// A source, ready to be read for each row on its left.
struct Reading<'a> {
    columns: Vec<Column>,
    /// All its rows, once they have been needed.
    rows: Option<Vec<Row>>,
    table: Option<(Table, bool, Option<Vec<&'a Expr>>)>,
}

impl Connection {
    /// The rows that pass WHERE. Those of the source `edited` end in their key.
    pub(crate) fn joined(&mut self, select: &Select, edited: Option<usize>, outer: &Scope) -> Result<Relation> {
        let mut relation = Relation { columns: Vec::new(), rows: vec![Row::new()] };
        // A row that WHERE refuses may still be needed to find the unmatched rows of an outer join.
        let filter = select.filter.as_ref().filter(|_| !select.from.iter().any(|source| source.keeps_right));
        for (index, source) in select.from.iter().enumerate() {
            let conditions: Vec<_> = source.on.iter().filter(|_| !source.keeps_right).chain(filter).collect();
            let known = outer.with(&relation.columns, &[]);
            let mut reading = self.open_source(
                source,
                edited == Some(index),
                if source.is_lateral { &known } else { outer },
                relation.rows.is_empty(),
            )?;
            if let Some((table, _, key)) = &mut reading.table {
                *key = lookup(table, &reading.columns, &conditions, &known, &select.from[index + 1..]);
            }
            relation = self.join(relation, source, reading, filter, outer)?;
        }
        if let Some(filter) = &select.filter {
            outer.with(&relation.columns, &[]).check(filter)?;
            relation.rows =
                self.keep(relation.rows, |this, row| this.holds(filter, &outer.with(&relation.columns, row)))?;
        }
        Ok(relation)
    }

    fn open_source<'a>(
        &mut self,
        source: &Source,
        is_edited: bool,
        scope: &Scope,
        has_no_left: bool,
    ) -> Result<Reading<'a>> {
        let alias = &source.alias;
        let Relation { mut columns, rows } = match &source.origin {
            Origin::Named { name, locks } => match self.find_table(name)? {
                Some(table) => {
                    let names =
                        table.shape.columns.iter().map(|column| &*column.name).chain(is_edited.then_some(KEY_COLUMN));
                    return Ok(Reading {
                        columns: columns(alias, names),
                        rows: None,
                        table: Some((table, *locks || self.settings.locks_reads, None)),
                    });
                }
                None => self.queue_or_view(name)?,
            },
            // Its columns are learnt from its first row on the left, or from one of NULLs.
            Origin::Query(_) if source.is_lateral && !has_no_left => {
                return Ok(Reading { columns: Vec::new(), rows: None, table: None });
            }
            _ => self.derive(source, scope)?,
        };
        rename(&mut columns, source)?;
        Ok(Reading {
            columns,
            rows: (!source.is_lateral || matches!(source.origin, Origin::Named { .. })).then_some(rows),
            table: None,
        })
    }

    fn derive(&mut self, source: &Source, scope: &Scope) -> Result<Relation> {
        match &source.origin {
            Origin::Query(query) => self.query(query, scope),
            Origin::Nodes(path, operands) => {
                let nodes = path.nodes(&self.evaluate_all(operands, scope)?)?;
                Ok(Relation {
                    columns: columns(&source.alias, [""]),
                    rows: nodes.into_iter().map(|node| vec![node]).collect(),
                })
            }
            Origin::Named { .. } => Ok(Relation::default()),
        }
    }

    /// The rows that may go with one on the left, unless they are all the rows, which are left in `reading`.
    fn candidates(&mut self, source: &Source, reading: &mut Reading, left: &Scope) -> Result<Option<Vec<Row>>> {
        let Some((table, locks, key)) = &reading.table else {
            if reading.rows.is_some() {
                return Ok(None);
            }
            let Relation { mut columns, rows } = self.derive(source, left)?;
            rename(&mut columns, source)?;
            reading.columns = columns;
            return Ok(Some(rows));
        };
        let has_key = reading.columns.len() > table.shape.columns.len();
        let finish = |(key, mut row): (Vec<u8>, Row)| {
            row.extend(has_key.then(|| Value::Bytes(key.into())));
            row
        };
        if let Some(key) = key.as_ref().map(|key| self.key_of(table, key, left)).transpose()?.flatten() {
            return Ok(Some(self.read_row(table, &key, *locks)?.map(|row| finish((key, row))).into_iter().collect()));
        }
        if reading.rows.is_none() {
            reading.rows = Some(self.read_rows(table, *locks)?.into_iter().map(finish).collect());
        }
        Ok(None)
    }

    /// `None` if it is the column that would be converted for the comparison, so that several keys might match.
    fn key_of(&mut self, table: &Table, exprs: &[&Expr], scope: &Scope) -> Result<Option<Vec<u8>>> {
        let mut values = Vec::new();
        for (expr, &index) in exprs.iter().zip(&table.shape.primary_key) {
            let (value, kind) = (self.evaluate(expr, scope)?, table.shape.columns[index].kind);
            let is_numeric =
                |kind| matches!(kind, Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt | Type::Decimal(..));
            values.push(match (Type::of(&value), kind) {
                (Type::Text(..), Type::Text(..))
                | (Type::Binary(_), Type::Binary(_))
                | (Type::Time(_), Type::Time(_)) => value,
                (given, kind) if is_numeric(given) && is_numeric(kind) => value,
                (given, kind) if given.precedence() <= kind.precedence() => value.cast(kind)?,
                _ => return Ok(None),
            });
        }
        Ok(Some(Table::row_key(&values)))
    }

    fn join(
        &mut self,
        left: Relation,
        source: &Source,
        mut reading: Reading,
        filter: Option<&Expr>,
        outer: &Scope,
    ) -> Result<Relation> {
        let (mut joined, mut matched, mut pairs) = (Relation::default(), Vec::new(), Vec::new());
        let header = |reading: &Reading| [&left.columns[..], &reading.columns].concat();
        if source.keeps_right {
            self.candidates(source, &mut reading, outer)?;
            matched = vec![false; reading.rows.as_ref().map_or(0, Vec::len)];
        }
        for (number, row) in (1..).zip(&left.rows) {
            let mut few = self.candidates(source, &mut reading, &outer.with(&left.columns, row))?;
            if joined.columns.len() != left.columns.len() + reading.columns.len() {
                joined.columns = header(&reading);
                pairs = filter
                    .filter(|_| !source.keeps_left)
                    .map(|it| equal_columns(it, &joined.columns))
                    .unwrap_or_default();
            }
            if left.columns.is_empty() && source.on.is_none() && number == left.rows.len() && !source.keeps_left {
                joined.rows.extend(few.take().or(reading.rows.take()).into_iter().flatten());
                break;
            }
            let before = joined.rows.len();
            for (index, right) in few.as_ref().or(reading.rows.as_ref()).into_iter().flatten().enumerate() {
                self.check_interrupt()?;
                // Rows that WHERE will refuse go now, or `FROM a, b` would hold every pair.
                let cell = |index: usize| row.get(index).unwrap_or_else(|| &right[index - row.len()]);
                let differ =
                    |&(one, other)| Comparison::EQUAL.apply(cell(one), cell(other)).is_ok_and(|it| !it.is_true());
                if pairs.iter().any(differ) {
                    continue;
                }
                let both = [&row[..], right].concat();
                if source.on.as_ref().map_or(Ok(true), |on| self.holds(on, &outer.with(&joined.columns, &both)))? {
                    joined.rows.push(both);
                    matched.get_mut(index).into_iter().for_each(|is_matched| *is_matched = true);
                }
            }
            if source.keeps_left && joined.rows.len() == before {
                joined.rows.push_mut(row.clone()).resize(joined.columns.len(), Value::Null);
            }
        }
        joined.columns = header(&reading);
        let unmatched = reading.rows.into_iter().flatten().zip(matched).filter(|(_, is_matched)| !is_matched);
        joined.rows.extend(unmatched.map(|(right, _)| [vec![Value::Null; left.columns.len()], right].concat()));
        source.on.iter().try_for_each(|on| outer.with(&joined.columns, &[]).check(on))?;
        Ok(joined)
    }
}

fn rename(columns: &mut [Column], source: &Source) -> Result<()> {
    let fits = source.columns.is_empty() || source.columns.len() == columns.len();
    ensure!(fits, 8158, "{} has {} columns, not {}", source.alias, columns.len(), source.columns.len());
    for (index, column) in columns.iter_mut().enumerate() {
        *column = Column::new(&source.alias, source.columns.get(index).unwrap_or(&column.name));
    }
    Ok(())
}
