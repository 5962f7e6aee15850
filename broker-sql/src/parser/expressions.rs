//! sqlparser's expressions as ours.

use broker_core::Name;
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator};
use sqlparser::tokenizer::Token;

use super::tokens::COMPOUND;
use super::{Parser, check_collation};
use crate::failure::{Result, ensure, error, unsupported};
use crate::functions::Function;
use crate::syntax::*;
use crate::values::{Comparison, Operator, Type, Value, XQuery};

const CAST_LENGTH: usize = 30;

pub fn literal(text: impl Into<Name>) -> Expr {
    Expr::Literal(Value::national(text))
}

pub fn parts_of(name: &ast::ObjectName) -> Vec<Name> {
    name.0.iter().map(|part| part.as_ident().map_or("", |ident| &ident.value).into()).collect()
}

fn negated(is_negated: bool, test: Expr) -> Expr {
    if is_negated { Expr::Apply(Operation::Not, vec![test]) } else { test }
}

fn constant(value: &ast::Value) -> Result<Value> {
    Ok(match value {
        ast::Value::Null => Value::Null,
        ast::Value::SingleQuotedString(text) => Value::Text(text.into(), false),
        ast::Value::NationalStringLiteral(text) => Value::national(text),
        ast::Value::HexStringLiteral(digits) => {
            let bytes = hex::decode("0".repeat(digits.len() % 2) + digits);
            Value::Bytes(bytes.map_err(|_| error!(102, "0x{digits:.40} is not hexadecimal"))?.into())
        }
        ast::Value::Number(digits, _) | ast::Value::Placeholder(digits) => {
            let number = match digits.trim_start_matches('$') {
                digits if digits.contains(['e', 'E']) => {
                    digits.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Float)
                }
                digits => digits.parse::<i64>().map(Value::number).or_else(|_| digits.parse().map(Value::Decimal)).ok(),
            };
            number.ok_or_else(|| error!(1007, "{digits:.60} is not a number in range"))?
        }
        other => return Err(unsupported(other)),
    })
}

fn operator(symbol: &str) -> Option<Operator> {
    use Operator::*;
    ["+", "-", "*", "/", "%", "&", "|", "^"]
        .iter()
        .position(|it| *it == symbol)
        .map(|index| [Add, Subtract, Multiply, Divide, Modulo, And, Or, Xor][index])
}

pub fn unnamed(arguments: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let given =
        arguments.iter().filter(|argument| !matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::Wildcard)));
    given
        .map(
            |it| {
                if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = it { Ok(expr) } else { Err(unsupported(it)) }
            },
        )
        .collect()
}

fn arguments_of(call: &ast::Function) -> Result<(Vec<&ast::Expr>, bool)> {
    ensure!(
        call.over.is_none() && call.within_group.is_empty(),
        40517,
        "{} with OVER or WITHIN GROUP is not supported",
        call.name
    );
    match &call.args {
        FunctionArguments::None => Ok(Default::default()),
        FunctionArguments::List(list) if list.clauses.is_empty() => {
            Ok((unnamed(&list.args)?, list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)))
        }
        _ => Err(unsupported(call)),
    }
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        let end = self.find_end(|index| *self.token(index) == Token::Comma || self.starts_statement(index))?;
        self.expression_to(end)
    }

    /// A variable or a constant. Unlike an expression, it may be followed by a parenthesis.
    pub fn operand(&mut self) -> Result<Expr> {
        if self.is("(") {
            self.parenthesized(Self::expression)
        } else {
            self.expression_to(self.next + 1 + usize::from(self.is("-")))
        }
    }

    pub fn expression_to(&mut self, end: usize) -> Result<Expr> {
        let (line, end) = (self.line(), end.min(self.tokens.len()));
        if end == self.next {
            return Err(self.unexpected("an expression"));
        }
        let parsed = self.delegate(&[], end, |parser| parser.parse_expr())?;
        self.convert(&parsed).map_err(|error| error.at(line))
    }

    /// The name that is assigned to, and its new value, which for `+=` and its kin includes the old one.
    pub fn assignment(&mut self, target: &str, value: Expr) -> Result<(Name, Expr)> {
        match target.split_once(COMPOUND).and_then(|(name, symbol)| Some((name, operator(symbol)?))) {
            Some((name, operator)) => Ok((
                name.into(),
                Expr::Apply(Operation::Arithmetic(operator), vec![self.reference(&[name.into()])?, value]),
            )),
            None => Ok((target.into(), value)),
        }
    }

    pub fn reference(&mut self, parts: &[Name]) -> Result<Expr> {
        match parts {
            [name] if name.starts_with("@@") => self.call(name, Vec::new()),
            [name] if name.starts_with('@') => self.slot(name).map(Expr::Variable),
            [qualifiers @ .., name] => {
                let table = qualifiers.last().map(|table| folded(table));
                Ok(Expr::Column(ColumnName { table, key: folded(name), name: name.clone() }))
            }
            [] => Err(self.unexpected("a name")),
        }
    }

    fn all<'e>(&mut self, operands: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        operands.into_iter().map(|operand| self.convert(operand)).collect()
    }

    fn apply<'e>(&mut self, operation: Operation, operands: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Expr> {
        Ok(Expr::Apply(operation, self.all(operands)?))
    }

    fn call_on<'e>(&mut self, name: &str, operands: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Expr> {
        let operands = self.all(operands)?;
        self.call(name, operands)
    }

    fn call(&mut self, name: &str, operands: Vec<Expr>) -> Result<Expr> {
        let function = Function::named(name).ok_or_else(|| error!(195, "the function {name} is not supported"))?;
        ensure!(
            function.arity.contains(&operands.len()),
            174,
            "the function {name} does not take {} argument(s)",
            operands.len()
        );
        Ok(Expr::Apply(Operation::Call(function), operands))
    }

    pub fn convert(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.deeper(|this| this.convert_here(expr))
    }

    fn convert_here(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as From;
        let cast = |kind: &ast::DataType, tries| {
            Type::parse(&kind.to_string(), CAST_LENGTH).map(|to| Operation::Cast { to, tries })
        };
        match expr {
            From::Value(value) => constant(&value.value).map(Expr::Literal),
            From::Identifier(name)
                if name.quote_style.is_none()
                    && ["system_user", "current_user", "session_user"].contains(&&*folded(&name.value)) =>
            {
                self.call(&name.value, Vec::new())
            }
            From::Identifier(name) => self.reference(&[name.value.as_str().into()]),
            From::CompoundIdentifier(parts) => {
                self.reference(&parts.iter().map(|part| Name::from(&part.value)).collect::<Vec<_>>())
            }
            From::CompoundFieldAccess { root, access_chain } => self.chain(root, access_chain),
            From::Nested(inner) | From::UnaryOp { op: UnaryOperator::Plus, expr: inner } => self.convert(inner),
            From::Collate { expr, collation } => {
                check_collation(&collation.to_string()).and_then(|()| self.convert(expr))
            }
            From::UnaryOp { op: UnaryOperator::Not, expr } => self.apply(Operation::Not, [&**expr]),
            From::UnaryOp { op: UnaryOperator::Minus, expr } => Ok(Expr::Apply(
                Operation::Arithmetic(Operator::Subtract),
                vec![Expr::Literal(Value::Int(0)), self.convert(expr)?],
            )),
            From::BinaryOp { left, op, right } => self.binary(left, op, right),
            From::IsNull(inner) => self.apply(Operation::IsNull, [&**inner]),
            From::IsNotNull(inner) => Ok(negated(true, self.apply(Operation::IsNull, [&**inner])?)),
            From::In { expr, target: ast::InTarget::List(list), negated: not, .. } => {
                Ok(negated(*not, self.apply(Operation::In, [&**expr].into_iter().chain(list))?))
            }
            From::In { expr, target: ast::InTarget::Subquery(query), negated: not, .. } => {
                let query = self.convert_query(query)?;
                Ok(negated(*not, self.apply(Operation::InQuery(query), [&**expr])?))
            }
            From::Between { expr, negated: not, low, high } => {
                Ok(negated(*not, self.apply(Operation::Between, [&**expr, low, high])?))
            }
            From::Like { negated: not, any: false, expr, pattern, escape_char } => {
                Ok(negated(*not, self.call_on("like", [&**expr, pattern].into_iter().chain(escape_char.as_deref()))?))
            }
            From::Cast { kind, expr, data_type, format: None } => {
                self.apply(cast(data_type, *kind == ast::CastKind::TryCast)?, [&**expr])
            }
            From::Convert { is_try, expr, data_type: Some(kind), styles, .. } => {
                self.apply(cast(kind, *is_try)?, [&**expr].into_iter().chain(styles))
            }
            From::Floor { expr, .. } => self.call_on("floor", [&**expr]),
            From::Substring { expr, substring_from: Some(from), substring_for: Some(length), .. } => {
                self.call_on("substring", [&**expr, from, length])
            }
            From::Trim { expr, trim_where: None, trim_what: None, trim_characters: None } => {
                self.call_on("trim", [&**expr])
            }
            From::Case { operand, conditions, else_result, .. } => {
                let branches = conditions.iter().flat_map(|branch| [&branch.condition, &branch.result]);
                self.apply(
                    Operation::Case { has_subject: operand.is_some() },
                    operand.as_deref().into_iter().chain(branches).chain(else_result.as_deref()),
                )
            }
            From::Exists { subquery, negated: not } => Ok(negated(*not, Expr::Exists(self.convert_query(subquery)?))),
            From::Subquery(query) => self.convert_query(query).map(Expr::Query),
            From::Function(call) => match &parts_of(&call.name)[..] {
                [name] => self.function(name, call),
                [subject @ .., method] => {
                    self.reference(subject).and_then(|subject| self.method(subject, method, call))
                }
                [] => Err(unsupported(call)),
            },
            other => Err(unsupported(other)),
        }
    }

    fn binary(&mut self, left: &ast::Expr, symbol: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        let compare = |less, equal, greater| Operation::Compare(Comparison([less, equal, greater]));
        let operation = match symbol {
            BinaryOperator::And => Operation::And,
            BinaryOperator::Or => Operation::Or,
            BinaryOperator::Eq => compare(false, true, false),
            BinaryOperator::NotEq => compare(true, false, true),
            BinaryOperator::Lt => compare(true, false, false),
            BinaryOperator::LtEq => compare(true, true, false),
            BinaryOperator::Gt => compare(false, false, true),
            BinaryOperator::GtEq => compare(false, true, true),
            _ => Operation::Arithmetic(
                operator(&symbol.to_string()).ok_or_else(|| unsupported(format_args!("the operator {symbol}")))?,
            ),
        };
        self.apply(operation, [left, right])
    }

    fn function(&mut self, name: &str, call: &ast::Function) -> Result<Expr> {
        let (arguments, is_distinct) = arguments_of(call)?;
        let aggregate = |function| Operation::Aggregate { function, is_distinct };
        let operation = match (&*folded(name), arguments.len()) {
            ("count" | "count_big", 0 | 1) => aggregate(Aggregate::Count),
            ("sum", 1) => aggregate(Aggregate::Sum),
            ("avg", 1) => aggregate(Aggregate::Average),
            ("min", 1) => aggregate(Aggregate::Min),
            ("max", 1) => aggregate(Aggregate::Max),
            ("string_agg", 2) => aggregate(Aggregate::Join),
            ("isnull", 2) | ("coalesce", 2..) => Operation::Coalesce,
            ("iif", 3) => Operation::Case { has_subject: false },
            ("dateadd" | "datediff" | "datediff_big" | "datepart" | "datename", 1..) => {
                let operands =
                    [literal(arguments[0].to_string())].into_iter().chain(self.all(arguments[1..].iter().copied())?);
                return self.call(name, operands.collect());
            }
            _ => return self.call_on(name, arguments),
        };
        self.apply(operation, arguments)
    }

    /// Names and XML methods with dots between them.
    fn chain(&mut self, root: &ast::Expr, links: &[ast::AccessExpr]) -> Result<Expr> {
        let (mut names, mut subject) = (Vec::new(), None);
        let links = links
            .iter()
            .map(|link| if let ast::AccessExpr::Dot(link) = link { Ok(link) } else { Err(unsupported(link)) });
        for (index, link) in [Ok(root)].into_iter().chain(links).enumerate() {
            subject = match (link?, subject) {
                (ast::Expr::Identifier(name), None) => {
                    names.push(name.value.as_str().into());
                    None
                }
                (first, None) if index == 0 => Some(self.convert(first)?),
                (ast::Expr::Function(call), subject) => {
                    let subject = subject.map_or_else(|| self.reference(&names), Ok)?;
                    Some(self.method(subject, &call.name.to_string(), call)?)
                }
                (other, _) => return Err(unsupported(other)),
            };
        }
        subject.map_or_else(|| self.reference(&names), Ok)
    }

    fn method(&mut self, subject: Expr, name: &str, call: &ast::Function) -> Result<Expr> {
        let arguments = arguments_of(call)?.0;
        let method = match (&*folded(name), &arguments[..]) {
            ("value", [_, ast::Expr::Value(kind)]) => {
                XmlMethod::Value(Type::parse(&constant(&kind.value)?.text()?, CAST_LENGTH)?)
            }
            ("query", [_]) => XmlMethod::Query,
            ("exist", [_]) => XmlMethod::Exist,
            _ => return Err(error!(195, "the function or method {} is not supported", call.name)),
        };
        self.path(subject, arguments[0]).map(|(path, operands)| Expr::Apply(Operation::Xml(method, path), operands))
    }

    pub fn path(&mut self, subject: Expr, path: &ast::Expr) -> Result<(XQuery, Vec<Expr>)> {
        let ast::Expr::Value(path) = path else {
            return Err(error!(8172, "the path of an XML method must be a string"));
        };
        let (path, references) = XQuery::parse(&constant(&path.value)?.text()?, &self.namespaces);
        let references = references.iter().map(|name| {
            self.reference(&name.split('.').map(|part| part.trim_matches(['[', ']']).into()).collect::<Vec<_>>())
        });
        Ok((path, [Ok(subject)].into_iter().chain(references).collect::<Result<_>>()?))
    }
}
