//! Reading a batch. Statements are parsed here, and sqlparser is given the expressions and queries within them.

mod control;
mod data;
mod dialogs;
mod expressions;
mod objects;
mod queries;
mod routines;
mod security;
mod tokens;

use std::collections::HashMap;
use std::rc::Rc;

use broker_core::Name;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::failure::{Result, ensure, error};
use crate::syntax::*;
use crate::values::Type;

/// How deep statements may nest, and expressions.
const MAX_DEPTH: usize = 1000;

struct Parser<'a> {
    text: &'a str,
    /// Where each line starts in the text.
    lines: Vec<usize>,
    first_line: u32,
    tokens: Vec<TokenWithSpan>,
    next: usize,
    depth: usize,
    loops: usize,
    body: Body,
    variables: HashMap<Name, usize>,
    /// These two belong to the statement that is being read.
    namespaces: Vec<(Name, Name)>,
    common_tables: Vec<(Name, Vec<Name>, Rc<Query>)>,
}

impl<'a> Parser<'a> {
    fn run<T>(text: &'a str, first_line: u32, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let lines = std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        let (next, depth, loops, body, variables, namespaces, common_tables) = Default::default();
        let tokens = tokens::tokenize(text, first_line)?;
        let mut parser =
            Self { text, lines, first_line, tokens, next, depth, loops, body, variables, namespaces, common_tables };
        let outcome = read(&mut parser).and_then(|parsed| parser.expect_end().map(|()| parsed));
        outcome.map_err(|error| error.at(parser.line()))
    }

    fn expect_end(&self) -> Result<()> {
        if *self.peek() == Token::EOF { Ok(()) } else { Err(self.unexpected("a statement")) }
    }

    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_DEPTH, 191, "the script is nested more than {MAX_DEPTH} deep");
        self.depth += 1;
        let parsed = read(self);
        self.depth -= 1;
        parsed
    }

    fn declare(&mut self, name: &str, kind: Type) -> Result<usize> {
        let is_new = self.variables.insert(folded(name), self.body.variables.len()).is_none();
        ensure!(is_new, 134, "the variable {name} is already declared");
        self.body.variables.push(kind);
        Ok(self.body.variables.len() - 1)
    }

    fn slot(&self, name: &str) -> Result<usize> {
        self.variables.get(&folded(name)).copied().ok_or_else(|| error!(137, "the variable {name} is not declared"))
    }

    /// The rest of the batch.
    fn finish_body(&mut self) -> Result<Body> {
        self.body.statements = self.statements()?;
        Ok(std::mem::take(&mut self.body))
    }
}

/// `parameters` become its first variables, and keep whatever type their values have.
pub fn batch(text: &str, first_line: u32, parameters: &[Name]) -> Result<Body> {
    Parser::run(text, first_line, |parser| {
        parameters.iter().try_for_each(|name| parser.declare(name, Type::Any).map(drop))?;
        parser.finish_body()
    })
}

/// The two texts that sp_executesql takes.
pub fn parameterized(text: &str, declarations: &str) -> Result<Routine> {
    let (parameters, variables, body) = Parser::run(declarations, 1, |parser| {
        Ok((parser.parameters()?, std::mem::take(&mut parser.variables), std::mem::take(&mut parser.body)))
    })?;
    Parser::run(text, 1, |parser| {
        (parser.variables, parser.body) = (variables, body);
        Ok(Routine { parameters, body: parser.finish_body()?, trigger: None })
    })
}

/// A stored procedure or trigger, from the batch that made it.
pub fn routine(text: &str) -> Result<Routine> {
    if let Some(Statement { action: Action::Define(definition, _), .. }) = batch(text, 1, &[])?.statements.pop()
        && let Definition::Routine { routine, .. } = *definition
    {
        return Ok(routine);
    }
    Err(error!(2812, "the stored text is not a procedure"))
}

pub fn shape(text: &str) -> Result<Shape> {
    Parser::run(text, 1, Parser::shape)
}

/// A name that is given as text. One that does not parse is taken as it stands.
pub fn object_name(text: &str) -> ObjectName {
    Parser::run(text, 1, Parser::object_name).unwrap_or_else(|_| ObjectName { database: None, name: text.into() })
}

/// Text always compares without case here.
fn check_collation(name: &str) -> Result<()> {
    let is_alike = name.to_uppercase().contains("_CI") || name.eq_ignore_ascii_case("database_default");
    ensure!(is_alike, 40517, "the collation {name} minds case, which is not supported");
    Ok(())
}
