//! A batch as it is run. The parser has refused whatever we lack, and numbered the variables.

// A statement is made once and never moved again, so the size of the largest kind does not matter.
#![allow(clippy::large_enum_variant)]

use std::rc::Rc;

use broker_core::{Name, ObjectKind, SentBy};
use smol_str::StrExt;

use crate::functions::Function;
use crate::values::{Comparison, Operator, Type, Value, XQuery};

/// A name in the form in which it is compared.
pub fn folded(name: &str) -> Name {
    name.to_lowercase_smolstr()
}

/// `[database.][schema.]name`. A schema other than dbo stays part of the name.
#[derive(Clone, Default)]
pub struct ObjectName {
    pub database: Option<Name>,
    pub name: Name,
}

impl ObjectName {
    pub fn of(parts: &[Name]) -> Self {
        let part = |from_end| parts.iter().rev().nth(from_end).filter(|part: &&Name| !part.is_empty()).cloned();
        let name = part(0).unwrap_or_default();
        let schema = part(1).filter(|schema| !schema.eq_ignore_ascii_case("dbo") && !name.starts_with('#'));
        Self { database: part(2), name: schema.map_or(name.clone(), |schema| format!("{schema}.{name}").into()) }
    }

    pub fn unqualified(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aggregate {
    Count,
    Sum,
    Average,
    Min,
    Max,
    Join,
}

#[derive(Clone, Copy, PartialEq)]
pub enum XmlMethod {
    Value(Type),
    Query,
    Exist,
}

pub struct ColumnName {
    /// Folded.
    pub table: Option<Name>,
    pub key: Name,
    /// As it was written.
    pub name: Name,
}

pub enum Expr {
    Literal(Value),
    Variable(usize),
    Column(ColumnName),
    Query(Rc<Query>),
    Exists(Rc<Query>),
    Apply(Operation, Vec<Expr>),
}

pub enum Operation {
    Arithmetic(Operator),
    Compare(Comparison),
    And,
    Or,
    Not,
    IsNull,
    /// The value, then the list.
    In,
    InQuery(Rc<Query>),
    /// The value and the two bounds.
    Between,
    /// A condition and its result in turn, and then the default. A simple CASE has its subject first.
    Case {
        has_subject: bool,
    },
    Coalesce,
    /// The value, and perhaps a style.
    Cast {
        to: Type,
        tries: bool,
    },
    Call(&'static Function),
    Aggregate {
        function: Aggregate,
        is_distinct: bool,
    },
    /// The XML, then the values that the path refers to.
    Xml(XmlMethod, XQuery),
}

impl Expr {
    /// Whether `matches` holds for any part of it outside its subqueries.
    pub fn any(&self, matches: &mut impl FnMut(&Self) -> bool) -> bool {
        matches(self) || matches!(self, Self::Apply(_, operands) if operands.iter().any(|operand| operand.any(matches)))
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Apply(Operation::Aggregate { .. }, _))
    }
}

pub enum Item {
    /// `*`, or `table.*`.
    All(Option<Name>),
    Column(Name, Expr),
    Assign(usize, Expr),
}

pub enum Origin {
    /// With `locks`, the rows that are read stay locked.
    Named {
        name: ObjectName,
        locks: bool,
    },
    Query(Rc<Query>),
    /// The XML, then the values that the path refers to.
    Nodes(XQuery, Vec<Expr>),
}

/// One table of a FROM clause, and how it joins those before it.
pub struct Source {
    pub origin: Origin,
    pub alias: Name,
    pub columns: Vec<Name>,
    pub on: Option<Expr>,
    pub is_lateral: bool,
    pub keeps_left: bool,
    pub keeps_right: bool,
}

#[derive(Default)]
pub struct Select {
    pub is_distinct: bool,
    pub top: Option<Expr>,
    pub items: Vec<Item>,
    pub into: Option<ObjectName>,
    pub from: Vec<Source>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SetOperator {
    UnionAll,
    Union,
    Except,
    Intersect,
}

pub enum Rows {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    Nested(Rc<Query>),
    Combined(Box<Rows>, SetOperator, Box<Rows>),
}

#[derive(PartialEq)]
pub enum XmlMode {
    Raw(Name),
    Auto,
    Path(Name),
}

pub struct ForXml {
    pub mode: XmlMode,
    pub root: Option<Name>,
    pub uses_elements: bool,
    pub is_typed: bool,
    pub namespaces: Vec<(Name, Name)>,
}

pub struct Query {
    pub rows: Rows,
    /// Each with whether it is descending.
    pub order_by: Vec<(Expr, bool)>,
    pub offset: Option<Expr>,
    pub fetch: Option<Expr>,
    pub for_xml: Option<ForXml>,
}

pub struct ColumnShape {
    pub name: Name,
    pub kind: Type,
    pub is_nullable: bool,
    pub default: Option<Expr>,
    /// The seed and the increment.
    pub identity: Option<(i64, i64)>,
}

/// The columns and constraints of a table.
#[derive(Default)]
pub struct Shape {
    pub columns: Vec<ColumnShape>,
    pub primary_key: Vec<usize>,
    pub unique: Vec<Vec<usize>>,
    pub checks: Vec<Expr>,
}

/// Statements with the variables that they share.
#[derive(Default)]
pub struct Body {
    pub statements: Vec<Statement>,
    pub variables: Vec<Type>,
    pub tables: Vec<(Name, Rc<Shape>)>,
}

/// The first variables of a body are its parameters.
pub struct Parameter {
    pub name: Name,
    pub default: Option<Expr>,
    pub is_output: bool,
}

/// A procedure, a trigger, or the text of sp_executesql.
#[derive(Default)]
pub struct Routine {
    pub parameters: Vec<Parameter>,
    pub body: Body,
    /// For a trigger: its table, and which of INSERT, UPDATE and DELETE fire it.
    pub trigger: Option<(ObjectName, Vec<&'static str>)>,
}

pub struct Argument {
    pub name: Option<Name>,
    /// `None` for DEFAULT.
    pub value: Option<Expr>,
    pub is_output: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Create,
    Alter,
    CreateOrAlter,
}

pub struct Statement {
    pub line: u32,
    pub action: Action,
}

pub enum Action {
    /// Something that means nothing here.
    Nothing,
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    While(Expr, Box<Statement>),
    Try(Vec<Statement>, Vec<Statement>),
    Break,
    Continue,
    Return(Option<Expr>),
    Set(Vec<(usize, Expr)>),
    SetOption(Name, Value),
    Print(Expr),
    Raise(Vec<Expr>),
    Throw(Vec<Expr>),
    Use(Name),
    Delay {
        time: Expr,
        is_of_day: bool,
    },
    Execute {
        procedure: Expr,
        arguments: Vec<Argument>,
        status: Option<usize>,
    },
    ExecuteText(Expr),
    Transaction(Control, Option<Expr>),
    Cursor(Name, CursorAction),
    Select(Rc<Query>),
    Change(Box<Change>),
    Dialog(Box<DialogAction>),
    /// DDL, and its text.
    Define(Box<Definition>, Name),
}

#[derive(Clone, Copy)]
pub enum Control {
    Begin,
    Commit,
    Rollback,
    Save,
}

pub enum CursorAction {
    Declare(Rc<Query>),
    Open,
    Fetch(Vec<usize>),
    Close,
    Deallocate,
}

pub enum Change {
    /// A value of `None` is DEFAULT.
    InsertValues {
        table: ObjectName,
        columns: Vec<Name>,
        rows: Vec<Vec<Option<Expr>>>,
    },
    InsertQuery {
        table: ObjectName,
        columns: Vec<Name>,
        query: Rc<Query>,
    },
    /// `target` is one of the sources of `rows`. Its items are the assignments, and a DELETE has none.
    Edit {
        target: usize,
        rows: Select,
    },
}

pub enum DialogAction {
    Begin { handle: usize, from: Expr, to: Expr, settings: Settings },
    Send { dialogs: Vec<Expr>, message_type: Option<Expr>, body: Option<Expr> },
    Receive { queue: ObjectName, select: Select, dialog: Option<Expr>, group: Option<Expr>, timeout: Option<Expr> },
    GetGroup { group: usize, queue: ObjectName, timeout: Option<Expr> },
    End { dialog: Expr, error: Option<(Expr, Expr)>, cleanup: bool },
    Move { dialog: Expr, group: Expr },
    Timer { dialog: Expr, timeout: Expr },
}

/// `NAME = value` pairs. A keyword's value is its text in upper case.
pub type Settings = Vec<(&'static str, Expr)>;

pub enum Definition {
    Broker {
        verb: Verb,
        kind: ObjectKind,
        name: ObjectName,
        settings: Settings,
    },
    Contract(Name, Vec<(Name, SentBy)>),
    DropBroker {
        kind: ObjectKind,
        names: Vec<ObjectName>,
        if_exists: bool,
    },
    /// With the text of its columns and constraints.
    Table(ObjectName, Name),
    Routine {
        verb: Verb,
        name: ObjectName,
        routine: Routine,
    },
    /// `kind` is TABLE, PROCEDURE or TRIGGER.
    Drop {
        kind: &'static str,
        names: Vec<ObjectName>,
        if_exists: bool,
    },
    Truncate(ObjectName),
    Security(Security),
}

pub enum Security {
    /// One with no file stands for the store's own.
    Certificate {
        name: Name,
        owner: Option<Name>,
        file: Option<Name>,
    },
    /// Writes the store's own certificate to a file.
    Export(Name),
    Login {
        user: Name,
        login: Option<Name>,
    },
    /// Drops a certificate, a user or a login.
    Forget(Name),
    /// SEND on a service, or with `None` CONNECT. Any other grant has no principals, since it means nothing here.
    Permission {
        grants: bool,
        service: Option<Name>,
        principals: Vec<Name>,
    },
}
