//! Procedures and triggers, and calling them.

use sqlparser::tokenizer::Token;

use super::Parser;
use super::expressions::literal;
use crate::failure::{Result, unsupported};
use crate::syntax::*;

impl Parser<'_> {
    pub fn parameters(&mut self) -> Result<Vec<Parameter>> {
        if !self.at_variable() {
            return Ok(Vec::new());
        }
        self.list(|this| {
            let name = this.name()?;
            this.eat("AS");
            let kind = this.data_type()?;
            this.declare(&name, kind)?;
            let default = this.after("=", Self::argument_value)?;
            Ok(Parameter { name: folded(&name), default, is_output: this.eat_any(&["OUTPUT", "OUT"]).is_some() })
        })
    }

    /// A bare word is text.
    fn argument_value(&mut self) -> Result<Expr> {
        let is_word = matches!(self.peek(), Token::Word(_)) && !self.at_variable() && !self.is("NULL");
        if is_word { self.name().map(literal) } else { self.operand() }
    }

    /// Passes over a principal, who means nothing here.
    pub fn principal(&mut self) -> Result<()> {
        self.eat_any(&["USER =", "LOGIN ="]);
        self.argument_value().map(drop)
    }

    fn routine_options(&mut self) -> Result<()> {
        let option = |this: &mut Self| match this.expect_any(&["EXECUTE AS", "EXEC AS", "ENCRYPTION", "RECOMPILE"])? {
            "ENCRYPTION" | "RECOMPILE" => Ok(()),
            _ => this.principal(),
        };
        self.after("WITH", |this| this.list(option)).map(drop)
    }

    /// Its body is the rest of the batch, with variables of its own.
    pub fn routine(&mut self, verb: Verb, is_trigger: bool) -> Result<Definition> {
        (self.body, self.variables) = Default::default();
        let (name, mut routine) = (self.object_name()?, Routine::default());
        if is_trigger {
            self.expect("ON")?;
            if let Some(scope) = self.eat_any(&["DATABASE", "ALL SERVER"]) {
                return Err(unsupported(format_args!("a trigger ON {scope}")));
            }
            let table = self.object_name()?;
            self.routine_options()?;
            if self.expect_any(&["AFTER", "FOR", "INSTEAD OF"])? == "INSTEAD OF" {
                return Err(unsupported("an INSTEAD OF trigger"));
            }
            routine.trigger = Some((table, self.list(|this| this.expect_any(&["INSERT", "UPDATE", "DELETE"]))?));
            self.eat("NOT FOR REPLICATION");
        } else {
            routine.parameters = if self.is("(") { self.parenthesized(Self::parameters)? } else { self.parameters()? };
            self.routine_options()?;
        }
        self.expect("AS")?;
        routine.body = self.finish_body()?;
        Ok(Definition::Routine { verb, name, routine })
    }

    pub fn execute(&mut self) -> Result<Action> {
        if self.eat("AS") {
            return self.principal().map(|()| Action::Nothing);
        }
        if self.is("(") {
            return self.operand().map(Action::ExecuteText);
        }
        let status = self.is_at(self.next + 1, "=").then(|| self.variable()).transpose()?;
        self.eat("=");
        let first = self.next;
        let procedure = if self.at_variable() {
            self.operand()?
        } else {
            self.object_name().map(|_| literal(self.source_from(first)))?
        };
        let arguments = if self.at_end_of_statement() { Vec::new() } else { self.list(Self::argument)? };
        self.eat("WITH RECOMPILE");
        Ok(Action::Execute { procedure, arguments, status })
    }

    fn argument(&mut self) -> Result<Argument> {
        let name = (self.at_variable() && self.is_at(self.next + 1, "=")).then(|| self.name()).transpose()?;
        self.eat("=");
        let value = (!self.eat("DEFAULT")).then(|| self.argument_value()).transpose()?;
        Ok(Argument {
            name: name.map(|name| folded(&name)),
            value,
            is_output: self.eat_any(&["OUTPUT", "OUT"]).is_some(),
        })
    }
}
