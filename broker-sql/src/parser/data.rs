//! Tables, and the statements that change their rows.

use broker_core::Name;

use super::queries::words;
use super::{Parser, check_collation};
use crate::failure::{Result, ensure, error, unsupported};
use crate::syntax::*;
use crate::values::Type;

impl Parser<'_> {
    pub fn shape(&mut self) -> Result<Shape> {
        let (mut shape, mut keys) = (Shape::default(), Vec::new());
        self.parenthesized(|this| {
            this.list(|this| {
                let is_constraint = ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "INDEX", ")"]
                    .iter()
                    .any(|word| this.is(word));
                let mut column = (!is_constraint).then(|| this.column()).transpose()?;
                while !this.is(",") && !this.is(")") {
                    this.constraint(column.as_mut(), &mut keys, &mut shape.checks)?;
                }
                shape.columns.extend(column);
                Ok(())
            })
        })?;
        let position = |name: &Name| shape.columns.iter().position(|column| folded(&column.name) == folded(name));
        for (index, column) in shape.columns.iter().enumerate() {
            ensure!(position(&column.name) == Some(index), 2705, "the column {} is named twice", column.name);
        }
        for (is_primary, names) in keys {
            let columns =
                names.iter().map(|name| position(name).ok_or_else(|| error!(1911, "there is no column {name}")));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            ensure!(!is_primary || shape.primary_key.is_empty(), 8110, "a table can have only one primary key");
            if is_primary { shape.primary_key = columns } else { shape.unique.push(columns) }
        }
        shape.primary_key.iter().for_each(|&index| shape.columns[index].is_nullable = false);
        Ok(shape)
    }

    fn column(&mut self) -> Result<ColumnShape> {
        let name = self.name()?;
        ensure!(!self.is("AS"), 40517, "the computed column {name} is not supported");
        Ok(ColumnShape { name, kind: self.data_type()?, is_nullable: true, default: None, identity: None })
    }

    fn whole_number(&mut self) -> Result<i64> {
        let is_negative = self.eat("-");
        match self.operand()? {
            Expr::Literal(value) => value.integer().map(|number| if is_negative { -number } else { number }),
            _ => Err(self.unexpected("a number")),
        }
    }

    /// Where something is stored, and how, which means nothing here.
    pub fn storage(&mut self) -> Result<()> {
        while let Some(word) = self.eat_any(&["WITH", "ON", "TEXTIMAGE_ON"]) {
            if word == "WITH" { self.skip_group()? } else { drop(self.name()?) }
        }
        Ok(())
    }

    fn constraint(
        &mut self,
        column: Option<&mut ColumnShape>,
        keys: &mut Vec<(bool, Vec<Name>)>,
        checks: &mut Vec<Expr>,
    ) -> Result<()> {
        self.after("CONSTRAINT", Self::name)?;
        let known = ["PRIMARY KEY", "UNIQUE", "INDEX", "CHECK", "NOT NULL", "NULL", "DEFAULT", "IDENTITY", "COLLATE"];
        if self.eat_any(&["FOREIGN KEY", "REFERENCES"]).is_some() {
            return Err(unsupported("FOREIGN KEY"));
        }
        match (self.expect_any(&known)?, column) {
            ("CHECK", _) => checks.push(self.operand()?),
            (kind @ ("PRIMARY KEY" | "UNIQUE" | "INDEX"), column) => {
                (kind == "INDEX").then(|| self.name()).transpose()?;
                self.eat_any(&["CLUSTERED", "NONCLUSTERED"]);
                let sorted = |this: &mut Self| this.name().inspect(|_| _ = this.eat_any(&["ASC", "DESC"]));
                let names = match column.filter(|_| !self.is("(")) {
                    Some(column) => vec![column.name.clone()],
                    None => self.parenthesized(|this| this.list(sorted))?,
                };
                keys.extend((kind != "INDEX").then_some((kind == "PRIMARY KEY", names)));
                self.storage()?;
            }
            (nullable @ ("NULL" | "NOT NULL"), Some(column)) => column.is_nullable = nullable == "NULL",
            ("COLLATE", Some(_)) => check_collation(&self.name()?)?,
            ("DEFAULT", Some(column)) => {
                let is_call = !self.is("(") && self.is_at(self.next + 1, "(");
                let end = self.find_end(|index| index > self.next + usize::from(self.is("-")))?;
                column.default = Some(if is_call { self.expression_to(end)? } else { self.operand()? });
            }
            ("IDENTITY", Some(column)) => {
                let given =
                    self.is("(").then(|| self.parenthesized(|this| this.list(Self::whole_number))).transpose()?;
                let [seed, increment] = given.unwrap_or(vec![1, 1])[..] else {
                    return Err(self.unexpected("a seed and an increment"));
                };
                ensure!(
                    matches!(
                        column.kind,
                        Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt | Type::Decimal(_, 0)
                    ),
                    2749,
                    "an identity must be a whole number"
                );
                column.identity = Some((seed, increment));
            }
            _ => return Err(self.unexpected("a constraint")),
        }
        Ok(())
    }

    pub fn change(&mut self, verb: &str) -> Result<Change> {
        let top = self.after("TOP", Self::operand)?;
        self.eat(if verb == "INSERT" { "INTO" } else { "FROM" });
        let (first, table) = (self.next, self.object_name()?);
        let target = self.tokens[first..self.next].to_vec();
        self.after("WITH", Self::skip_group)?;
        if verb == "INSERT" {
            ensure!(top.is_none(), 40517, "INSERT TOP is not supported");
            return self.insert(table);
        }
        let items = if verb == "UPDATE" {
            self.expect("SET").and_then(|()| self.list(Self::column_assignment))?
        } else {
            Vec::new()
        };
        ensure!(!self.is("OUTPUT"), 40517, "the OUTPUT clause is not supported");
        // What is left reads as the end of a query.
        let prefix =
            if self.is("FROM") { words("SELECT NULL") } else { [words("SELECT NULL FROM"), target.clone()].concat() };
        let mut rows = Select { items, top, ..Self::only_select(self.query_after(&prefix, false)?)? };
        let target = find_target(&rows.from, &table)?.unwrap_or_else(|| {
            let (alias, origin) = (table.unqualified().into(), Origin::Named { name: table.clone(), locks: false });
            let (columns, on, is_lateral, keeps_left, keeps_right) = Default::default();
            rows.from.push(Source { origin, alias, columns, on, is_lateral, keeps_left, keeps_right });
            rows.from.len() - 1
        });
        Ok(Change::Edit { target, rows })
    }

    fn column_assignment(&mut self) -> Result<Item> {
        let target = self.object_name()?;
        self.expect("=")?;
        let (name, value) = self.expression().and_then(|value| self.assignment(target.unqualified(), value))?;
        let is_chained = matches!(value, Expr::Apply(Operation::Compare(_), _));
        ensure!(!is_chained, 40517, "SET {name} = column = value is not supported");
        Ok(if name.starts_with('@') { Item::Assign(self.slot(&name)?, value) } else { Item::Column(name, value) })
    }

    fn insert(&mut self, table: ObjectName) -> Result<Change> {
        let has_columns = self.is("(") && !self.is("( SELECT");
        let columns = if has_columns { self.parenthesized(|this| this.list(Self::name))? } else { Vec::new() };
        if let Some(clause) = self.eat_any(&["OUTPUT", "EXEC", "EXECUTE"]) {
            return Err(unsupported(format_args!("INSERT with {clause}")));
        }
        let value = |this: &mut Self| (!this.eat("DEFAULT")).then(|| this.expression()).transpose();
        let rows = match self.eat_any(&["DEFAULT VALUES", "VALUES"]) {
            Some("VALUES") => self.list(|this| this.parenthesized(|this| this.list(value)))?,
            Some(_) => vec![Vec::new()],
            None => return Ok(Change::InsertQuery { table, columns, query: self.query()? }),
        };
        Ok(Change::InsertValues { table, columns, rows })
    }
}

/// The source that UPDATE or DELETE changes, if it is in the FROM clause.
fn find_target(from: &[Source], table: &ObjectName) -> Result<Option<usize>> {
    let database = |name: &ObjectName| name.database.as_deref().map(folded);
    let is_called = |source: &Source, name: &str| folded(&source.alias) == folded(name);
    let is_namesake = |source: &Source| matches!(&source.origin, Origin::Named { name, .. } if folded(&name.name) == folded(&table.name));
    let is_the_table = |source: &Source| {
        is_namesake(source) && matches!(&source.origin, Origin::Named { name, .. } if database(name) == database(table))
    };
    let (namesakes, uses) =
        (from.iter().filter(|it| is_namesake(it)).count(), from.iter().filter(|it| is_the_table(it)).count());
    // A table with no alias goes by its own name, which picks it only if no other table has that name.
    let by_alias = |source: &Source| {
        table.database.is_none() && is_called(source, &table.name) && (!is_namesake(source) || namesakes == 1)
    };
    // Of several uses of the table itself, it is the one with no alias.
    let by_name = |source: &Source| is_the_table(source) && (uses == 1 || is_called(source, table.unqualified()));
    let found = from.iter().position(by_alias).or_else(|| from.iter().position(by_name));
    ensure!(found.is_some() || namesakes == 0, 8154, "the table {} is ambiguous: name it by its alias", table.name);
    Ok(found)
}
