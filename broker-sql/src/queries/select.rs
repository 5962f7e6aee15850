//! From the rows of a FROM clause to a result: groups, order, columns and TOP.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};

use broker_core::Name;

use super::{Column, Relation, Row, Scope, position};
use crate::failure::{Result, ensure, error};
use crate::run::Connection;
use crate::syntax::*;
use crate::values::{Type, Value, sort_key};

#[derive(Clone, Copy)]
enum Output<'a> {
    Cell(usize),
    Computed(&'a Expr),
    Assigned(usize, &'a Expr),
}

impl<'a> Output<'a> {
    fn expr(self) -> Option<&'a Expr> {
        if let Self::Computed(expr) | Self::Assigned(_, expr) = self { Some(expr) } else { None }
    }
}

fn outputs<'a>(items: &'a [Item], available: &[Column]) -> Result<(Vec<Column>, Vec<Output<'a>>)> {
    let (mut outputs, nameless) = (Vec::new(), Name::default());
    for item in items {
        match item {
            Item::All(table) => {
                let mut columns = (0..)
                    .zip(available)
                    .filter(|it| table.as_ref().is_none_or(|table| *table == it.1.table_key))
                    .peekable();
                ensure!(columns.peek().is_some(), 107, "there is no table for * to stand for");
                outputs.extend(
                    columns.filter(|it| !it.1.is_hidden()).map(|(index, column)| (column.clone(), Output::Cell(index))),
                );
            }
            Item::Column(name, expr) => {
                let source = if let Expr::Column(source) = expr { position(available, source)? } else { None };
                outputs.push((
                    Column::new(source.map_or(&nameless, |index| &available[index].table), name),
                    Output::Computed(expr),
                ));
            }
            Item::Assign(slot, expr) => {
                outputs.push((Column::new(&nameless, &nameless), Output::Assigned(*slot, expr)))
            }
        }
    }
    Ok(outputs.into_iter().unzip())
}

/// A sort key is the place or name of an output, or else an expression of its own.
fn sort_output<'a>(key: &'a Expr, columns: &[Column], outputs: &[Output<'a>]) -> Result<Output<'a>> {
    let index = match key {
        Expr::Literal(Value::Int(place)) => Some(usize::try_from(*place).unwrap_or(0).wrapping_sub(1)),
        Expr::Column(name) if name.table.is_none() => columns.iter().position(|column| column.key == name.key),
        _ => None,
    };
    index.map_or(Ok(Output::Computed(key)), |index| {
        outputs.get(index).copied().ok_or_else(|| error!(108, "ORDER BY names no such column"))
    })
}

/// Outside an aggregate, a group has only the columns that it is grouped by.
fn check_grouped(expr: &Expr, keys: &[Expr], available: &[Column]) -> Result<()> {
    match expr {
        Expr::Column(name) if position(available, name)?.is_some() => {
            let is_key =
                keys.iter().any(|key| key.any(&mut |part| matches!(part, Expr::Column(key) if key.key == name.key)));
            ensure!(is_key, 8120, "the column {} is in neither an aggregate nor GROUP BY", name.name);
            Ok(())
        }
        Expr::Apply(_, operands) if !expr.is_aggregate() => {
            operands.iter().try_for_each(|it| check_grouped(it, keys, available))
        }
        _ => Ok(()),
    }
}

/// Converts each column's values to the highest type among them, as a UNION does.
fn unify(rows: &mut [Row], width: usize) -> Result<()> {
    for index in 0..width {
        let kind =
            rows.iter().map(|row| Type::of(&row[index])).max_by_key(|kind| kind.precedence()).unwrap_or(Type::Any);
        for row in rows.iter_mut().filter(|row| Type::of(&row[index]).precedence() != kind.precedence()) {
            row[index] = std::mem::take(&mut row[index]).cast(kind)?;
        }
    }
    Ok(())
}

impl Connection {
    pub(crate) fn query(&mut self, query: &Query, outer: &Scope) -> Result<Relation> {
        let relation = match &query.rows {
            Rows::Select(select) => {
                self.joined(select, None, outer).and_then(|rows| self.project(rows, select, Some(query), outer))?
            }
            other => {
                let everything = Select { items: vec![Item::All(None)], ..Select::default() };
                self.rows(other, outer).and_then(|rows| self.project(rows, &everything, Some(query), outer))?
            }
        };
        if let Some(form) = &query.for_xml { form.write(&relation) } else { Ok(relation) }
    }

    fn rows(&mut self, rows: &Rows, outer: &Scope) -> Result<Relation> {
        let (mut relation, operator, split) = match rows {
            Rows::Select(select) => {
                return self.joined(select, None, outer).and_then(|rows| self.project(rows, select, None, outer));
            }
            Rows::Nested(query) => return self.query(query, outer),
            Rows::Values(rows) => {
                let columns = vec![Column::new(&Name::default(), &Name::default()); rows.first().map_or(0, Vec::len)];
                (
                    Relation {
                        columns,
                        rows: rows.iter().map(|row| self.evaluate_all(row, outer)).collect::<Result<_>>()?,
                    },
                    SetOperator::UnionAll,
                    0,
                )
            }
            Rows::Combined(left, operator, right) => {
                let mut relation = self.rows(left, outer)?;
                let split = relation.rows.len();
                relation.rows.extend(self.rows(right, outer)?.rows);
                (relation, *operator, split)
            }
        };
        let width = relation.columns.len();
        ensure!(
            relation.rows.iter().all(|row| row.len() == width),
            205,
            "the rows that are combined must have as many columns as one another"
        );
        unify(&mut relation.rows, width)?;
        if matches!(operator, SetOperator::Except | SetOperator::Intersect) {
            let others: HashSet<_> = relation.rows.drain(split..).map(|row| sort_key(&row)).collect();
            relation.rows.retain(|row| others.contains(&sort_key(row)) == (operator == SetOperator::Intersect));
        }
        let mut seen = HashSet::new();
        relation.rows.retain(|row| operator == SetOperator::UnionAll || seen.insert(sort_key(row)));
        Ok(relation)
    }

    pub(crate) fn count(&mut self, count: Option<&Expr>, outer: &Scope) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        usize::try_from(self.evaluate(count, outer)?.integer()?)
            .map(Some)
            .map_err(|_| error!(127, "a count of rows cannot be negative"))
    }

    fn output(&mut self, output: Output, scope: &Scope) -> Result<Value> {
        match output {
            Output::Cell(index) => Ok(scope.row.get(index).cloned().into()),
            Output::Computed(expr) | Output::Assigned(_, expr) => self.evaluate(expr, scope),
        }
    }

    /// Everything that follows WHERE. Variables are assigned row by row, in the final order.
    pub(crate) fn project(
        &mut self,
        from: Relation,
        select: &Select,
        query: Option<&Query>,
        outer: &Scope,
    ) -> Result<Relation> {
        let (columns, outputs) = outputs(&select.items, &from.columns)?;
        let order_by = query.map_or(&[][..], |query| &query.order_by);
        let keys = order_by.iter().map(|key| sort_output(&key.0, &columns, &outputs)).collect::<Result<Vec<_>>>()?;
        let exprs = || outputs.iter().chain(&keys).filter_map(|output| output.expr()).chain(&select.having);
        let base = outer.with(&from.columns, &[]);
        if from.rows.is_empty() {
            exprs().chain(&select.group_by).try_for_each(|expr| base.check(expr))?;
        }

        let mut groups = BTreeMap::<Vec<u8>, Vec<Row>>::new();
        let mut scopes: Vec<Scope> =
            if !select.group_by.is_empty() || exprs().any(|expr| expr.any(&mut Expr::is_aggregate)) {
                exprs().try_for_each(|expr| check_grouped(expr, &select.group_by, &from.columns))?;
                groups.extend(select.group_by.is_empty().then(Default::default));
                for row in from.rows {
                    let key = sort_key(&self.evaluate_all(&select.group_by, &Scope { row: &row, ..base })?);
                    groups.entry(key).or_default().push(row);
                }
                groups
                    .values()
                    .map(|rows| Scope { row: rows.first().map_or(&[], |row| row), group: Some(rows), ..base })
                    .collect()
            } else {
                from.rows.iter().map(|row| Scope { row, ..base }).collect()
            };
        if let Some(having) = &select.having {
            scopes = self.keep(scopes, |this, scope| this.holds(having, scope))?;
        }
        if !keys.is_empty() {
            scopes = self.sort(scopes, &keys, order_by)?;
        }

        let offset = self.count(query.and_then(|query| query.offset.as_ref()), outer)?.unwrap_or(0);
        let most = self.count(select.top.as_ref().or(query.and_then(|query| query.fetch.as_ref())), outer)?;
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for scope in &scopes {
            if most.is_some_and(|most| rows.len() >= offset.saturating_add(most)) {
                break;
            }
            let mut row = Row::with_capacity(outputs.len());
            for &output in &outputs {
                let value = row.push_mut(self.output(output, scope)?);
                if let Output::Assigned(slot, _) = output {
                    self.assign(slot, value.clone())?;
                }
            }
            rows.extend((!select.is_distinct || seen.insert(sort_key(&row))).then_some(row));
        }
        rows.drain(..offset.min(rows.len()));
        Ok(Relation { columns, rows })
    }

    /// A filter that can fail, or be interrupted.
    pub(super) fn keep<T>(
        &mut self,
        items: Vec<T>,
        mut wanted: impl FnMut(&mut Self, &T) -> Result<bool>,
    ) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        for item in items {
            self.check_interrupt()?;
            kept.extend(wanted(self, &item)?.then_some(item));
        }
        Ok(kept)
    }

    fn sort<'a>(
        &mut self,
        scopes: Vec<Scope<'a>>,
        keys: &[Output],
        order_by: &[(Expr, bool)],
    ) -> Result<Vec<Scope<'a>>> {
        let values = scopes.iter().map(|scope| keys.iter().map(|&key| self.output(key, scope)).collect());
        let mut values = values.collect::<Result<Vec<Row>>>()?;
        ensure!(!values.iter().flatten().any(|value| matches!(value, Value::Xml(_))), 305, "xml cannot be sorted");
        unify(&mut values, keys.len())?;
        let mut sorted: Vec<_> = values.into_iter().zip(scopes).collect();
        sorted.sort_by(|(left, _), (right, _)| {
            let mut orders = left.iter().zip(right).zip(order_by).map(|((left, right), (_, is_descending))| {
                let order = left.compare(right).unwrap_or(Ordering::Equal);
                if *is_descending { order.reverse() } else { order }
            });
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        Ok(sorted.into_iter().map(|(_, scope)| scope).collect())
    }
}
