//! sqlparser's queries as ours.

use std::rc::Rc;

use broker_core::Name;
use sqlparser::ast::{self, JoinConstraint, JoinOperator, SelectItem, SetExpr, TableFactor};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Parser;
use super::expressions::{parts_of, unnamed};
use crate::failure::{Result, ensure, error, unsupported};
use crate::syntax::*;
use crate::values::Value;

const LOCKING_HINTS: [&str; 6] = ["updlock", "xlock", "holdlock", "serializable", "repeatableread", "tablockx"];

pub fn words(phrase: &str) -> Vec<TokenWithSpan> {
    phrase.split(' ').map(|word| TokenWithSpan::wrap(Token::make_word(word, None))).collect()
}

impl Parser<'_> {
    pub fn query(&mut self) -> Result<Rc<Query>> {
        if self.eat("WITH XMLNAMESPACES") {
            self.namespaces = self.parenthesized(|this| this.list(Self::namespace))?;
            let prefix = if self.eat(",") { words("WITH") } else { Vec::new() };
            return self.query_after(&prefix, true);
        }
        self.query_after(&[], true)
    }

    fn namespace(&mut self) -> Result<(Name, Name)> {
        let (is_default, uri) = (self.eat("DEFAULT"), self.string()?);
        Ok((if is_default { Name::default() } else { self.expect("AS").and_then(|()| self.name())? }, uri))
    }

    /// Reads as if `prefix` came first. A SELECT of its own is part of the query only if `awaits_select`.
    pub fn query_after(&mut self, prefix: &[TokenWithSpan], mut awaits_select: bool) -> Result<Rc<Query>> {
        let end = self.find_end(|index| {
            let follows = |words: &[&str]| words.iter().any(|word| index > 0 && self.is_at(index - 1, word));
            if self.is_at(index, "SELECT") {
                return !std::mem::take(&mut awaits_select) && !follows(&["UNION", "ALL", "EXCEPT", "INTERSECT"]);
            }
            self.starts_statement(index) && !(self.is_at(index, "FETCH") && follows(&["ROWS", "ROW"]))
        })?;
        let query = self.query_to(prefix, end)?;
        self.after("OPTION", Self::skip_group).map(|_| query)
    }

    pub fn query_to(&mut self, prefix: &[TokenWithSpan], end: usize) -> Result<Rc<Query>> {
        let line = self.line();
        let parsed = self.delegate(prefix, end, |parser| parser.parse_query())?;
        self.convert_query(&parsed).map_err(|error| error.at(line))
    }

    pub fn only_select(query: Rc<Query>) -> Result<Select> {
        match Rc::into_inner(query) {
            Some(Query { rows: Rows::Select(select), order_by, for_xml: None, .. })
                if order_by.is_empty() && select.group_by.is_empty() =>
            {
                Ok(*select)
            }
            _ => Err(error!(102, "incorrect syntax: this statement takes no UNION, GROUP BY, ORDER BY or FOR")),
        }
    }

    fn optional(&mut self, expr: Option<&ast::Expr>) -> Result<Option<Expr>> {
        expr.map(|expr| self.convert(expr)).transpose()
    }

    pub fn convert_query(&mut self, query: &ast::Query) -> Result<Rc<Query>> {
        let outer_tables = self.common_tables.len();
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            let columns = table.alias.columns.iter().map(|column| Name::from(&column.name.value)).collect();
            let query = self.convert_query(&table.query)?;
            self.common_tables.push((folded(&table.alias.name.value), columns, query));
        }
        let mut order_by = Vec::new();
        if let Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), .. }) = &query.order_by {
            for key in keys {
                order_by.push((self.convert(&key.expr)?, key.options.sort == Some(ast::OrderBySort::Desc)));
            }
        }
        let offset = match &query.limit_clause {
            None => None,
            Some(ast::LimitClause::LimitOffset { limit: None, offset: Some(offset), .. }) => {
                Some(self.convert(&offset.value)?)
            }
            Some(limit) => return Err(unsupported(limit)),
        };
        let fetch = self.optional(query.fetch.as_ref().and_then(|fetch| fetch.quantity.as_ref()))?;
        let for_xml = query.for_clause.as_ref().map(|clause| self.for_xml(clause)).transpose()?;
        let rows = self.rows(&query.body)?;
        self.common_tables.truncate(outer_tables);
        Ok(Rc::new(Query { rows, order_by, offset, fetch, for_xml }))
    }

    fn for_xml(&self, clause: &ast::ForClause) -> Result<ForXml> {
        let ast::ForClause::Xml { for_xml, elements, root, r#type, .. } = clause else {
            return Err(unsupported(clause));
        };
        let row = |name: &Option<String>| name.as_deref().unwrap_or("row").into();
        let mode = match for_xml {
            ast::ForXml::Raw(name) => XmlMode::Raw(row(name)),
            ast::ForXml::Path(name) => XmlMode::Path(row(name)),
            ast::ForXml::Auto => XmlMode::Auto,
            ast::ForXml::Explicit => return Err(unsupported(clause)),
        };
        let (root, namespaces) = (root.as_ref().map(Name::from), self.namespaces.clone());
        Ok(ForXml { mode, root, uses_elements: *elements, is_typed: *r#type, namespaces })
    }

    fn rows(&mut self, body: &SetExpr) -> Result<Rows> {
        self.deeper(|this| {
            Ok(match body {
                SetExpr::Select(select) => Rows::Select(Box::new(this.select(select)?)),
                SetExpr::Query(query) => Rows::Nested(this.convert_query(query)?),
                SetExpr::Values(values) => Rows::Values(
                    values
                        .rows
                        .iter()
                        .map(|row| row.iter().map(|value| this.convert(value)).collect())
                        .collect::<Result<_>>()?,
                ),
                SetExpr::SetOperation { left, op, set_quantifier, right } => {
                    let operator = match (op, set_quantifier) {
                        (ast::SetOperator::Union, ast::SetQuantifier::All) => SetOperator::UnionAll,
                        (ast::SetOperator::Union, ast::SetQuantifier::None) => SetOperator::Union,
                        (ast::SetOperator::Except, ast::SetQuantifier::None) => SetOperator::Except,
                        (ast::SetOperator::Intersect, ast::SetQuantifier::None) => SetOperator::Intersect,
                        _ => return Err(unsupported(format_args!("{op} {set_quantifier}"))),
                    };
                    Rows::Combined(Box::new(this.rows(left)?), operator, Box::new(this.rows(right)?))
                }
                other => return Err(unsupported(other)),
            })
        })
    }

    fn select(&mut self, select: &ast::Select) -> Result<Select> {
        let is_plain = select.qualify.is_none() && select.connect_by.is_empty() && select.named_window.is_empty();
        ensure!(is_plain && !select.projection.is_empty(), 102, "incorrect syntax in {:.80}", select.to_string());
        let top = match &select.top {
            Some(top) if top.percent || top.with_ties => return Err(unsupported(top)),
            Some(ast::Top { quantity: Some(ast::TopQuantity::Expr(count)), .. }) => Some(self.convert(count)?),
            Some(ast::Top { quantity: Some(ast::TopQuantity::Constant(count)), .. }) => {
                Some(Expr::Literal(Value::number(*count)))
            }
            _ => None,
        };
        let group_by = match &select.group_by {
            ast::GroupByExpr::Expressions(keys, more) if more.is_empty() => {
                keys.iter().map(|key| self.convert(key)).collect::<Result<_>>()?
            }
            other => return Err(unsupported(other)),
        };
        let mut from = Vec::new();
        for table in &select.from {
            from.push(self.source(&table.relation)?);
            for join in &table.joins {
                from.push(self.join(join)?);
            }
        }
        let items = select.projection.iter().map(|item| self.item(item)).collect::<Result<Vec<_>>>()?;
        let assignments = items.iter().filter(|item| matches!(item, Item::Assign(..))).count();
        ensure!(
            [0, items.len()].contains(&assignments),
            141,
            "a statement cannot both assign to variables and return columns"
        );
        Ok(Select {
            is_distinct: select.distinct == Some(ast::Distinct::Distinct),
            into: select
                .into
                .iter()
                .flat_map(|into| &into.targets)
                .map(|name| super::object_name(&name.to_string()))
                .next(),
            filter: self.optional(select.selection.as_ref())?,
            having: self.optional(select.having.as_ref())?,
            top,
            items,
            from,
            group_by,
        })
    }

    fn item(&mut self, item: &SelectItem) -> Result<Item> {
        Ok(match item {
            SelectItem::Wildcard(_) => Item::All(None),
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                Item::All(parts_of(table).last().map(|table| folded(table)))
            }
            SelectItem::ExprWithAlias { expr, alias }
                if alias.quote_style.is_none() && alias.value.starts_with('@') =>
            {
                let (name, value) = self.convert(expr).and_then(|value| self.assignment(&alias.value, value))?;
                Item::Assign(self.slot(&name)?, value)
            }
            SelectItem::ExprWithAlias { expr, alias } => Item::Column(alias.value.as_str().into(), self.convert(expr)?),
            SelectItem::UnnamedExpr(ast::Expr::BinaryOp { left, op: ast::BinaryOperator::Eq, right })
                if let Expr::Literal(Value::Text(alias, _)) = self.convert(left)? =>
            {
                Item::Column(alias, self.convert(right)?)
            }
            SelectItem::UnnamedExpr(expr) => match self.convert(expr)? {
                Expr::Column(column) => Item::Column(column.name.clone(), Expr::Column(column)),
                other => Item::Column(Name::default(), other),
            },
            other => return Err(unsupported(other)),
        })
    }

    fn join(&mut self, join: &ast::Join) -> Result<Source> {
        use JoinOperator::*;
        let source = self.source(&join.relation)?;
        let (on, keeps_left, keeps_right) = match &join.join_operator {
            CrossApply | OuterApply => {
                return Ok(Source { is_lateral: true, keeps_left: join.join_operator == OuterApply, ..source });
            }
            CrossJoin(_) => return Ok(source),
            Join(JoinConstraint::On(on)) | Inner(JoinConstraint::On(on)) => (on, false, false),
            Left(JoinConstraint::On(on)) | LeftOuter(JoinConstraint::On(on)) => (on, true, false),
            Right(JoinConstraint::On(on)) | RightOuter(JoinConstraint::On(on)) => (on, false, true),
            FullOuter(JoinConstraint::On(on)) => (on, true, true),
            _ => return Err(unsupported(join)),
        };
        Ok(Source { on: Some(self.convert(on)?), keeps_left, keeps_right, ..source })
    }

    fn source(&mut self, table: &TableFactor) -> Result<Source> {
        let (origin, own_name, own_columns, alias) = match table {
            TableFactor::Derived { subquery, alias, .. } => {
                (Origin::Query(self.convert_query(subquery)?), Name::default(), Vec::new(), alias)
            }
            TableFactor::Table { name, alias, args, with_hints, version: None, sample: None, .. } => {
                let (parts, arguments) = (parts_of(name), unnamed(args.as_ref().map_or(&[], |args| &args.args))?);
                let (name, mut columns) = (ObjectName::of(&parts), Vec::new());
                let own_name = Name::from(name.unqualified());
                let common = self.common_tables.iter().rev().find(|table| table.0 == folded(&name.name));
                let origin = match (&parts[..], &arguments[..], common) {
                    ([subject @ .., method], [path], _) if method.eq_ignore_ascii_case("nodes") => {
                        let (path, operands) = self.reference(subject).and_then(|subject| self.path(subject, path))?;
                        Origin::Nodes(path, operands)
                    }
                    (_, [], Some((_, names, query))) => {
                        columns.clone_from(names);
                        Origin::Query(query.clone())
                    }
                    // Hints in the old style look like arguments.
                    (_, hints, _)
                        if args.is_none()
                            || hints.iter().any(|hint| hint.to_string().to_lowercase().ends_with("lock")) =>
                    {
                        let mut hints = with_hints.iter().chain(hints.iter().copied());
                        Origin::Named {
                            name,
                            locks: hints.any(|hint| LOCKING_HINTS.contains(&&*folded(&hint.to_string()))),
                        }
                    }
                    _ => return Err(unsupported(format_args!("the table function {}", name.name))),
                };
                (origin, own_name, columns, alias)
            }
            other => return Err(unsupported(other)),
        };
        let columns: Vec<_> =
            alias.iter().flat_map(|alias| &alias.columns).map(|column| Name::from(&column.name.value)).collect();
        Ok(Source {
            is_lateral: matches!(origin, Origin::Nodes(..)),
            origin,
            alias: alias.as_ref().map_or(own_name, |alias| alias.name.value.as_str().into()),
            columns: if columns.is_empty() { own_columns } else { columns },
            on: None,
            keeps_left: false,
            keeps_right: false,
        })
    }
}
