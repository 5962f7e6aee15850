//! Telling statements apart, and those that steer a script.

use std::rc::Rc;

use broker_core::Name;
use sqlparser::tokenizer::Token;

use super::Parser;
use crate::failure::{Result, ensure, error, unsupported};
use crate::syntax::*;
use crate::values::{Type, Value};

/// Options that a script may set to anything, since they change nothing here.
const IGNORED_OPTIONS: &[&str] = &[
    "NOCOUNT",
    "ANSI_PADDING",
    "ANSI_WARNINGS",
    "ANSI_NULL_DFLT_ON",
    "ARITHABORT",
    "QUOTED_IDENTIFIER",
    "NUMERIC_ROUNDABORT",
    "DEADLOCK_PRIORITY",
    "TEXTSIZE",
    "STATISTICS",
];
/// Options that are always on here, and would change results if they were off.
const FIXED_OPTIONS: [&str; 2] = ["ANSI_NULLS", "CONCAT_NULL_YIELDS_NULL"];
const CURSOR_OPTIONS: &[&str] = &[
    "LOCAL",
    "GLOBAL",
    "FORWARD_ONLY",
    "FAST_FORWARD",
    "STATIC",
    "READ_ONLY",
    "INSENSITIVE",
    "TYPE_WARNING",
    "KEYSET",
];

impl Parser<'_> {
    /// Up to the end of the block or the batch.
    pub fn statements(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            while self.eat(";") {}
            if *self.peek() == Token::EOF || (self.is("END") && !self.is("END CONVERSATION")) {
                return Ok(statements);
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        while self.eat(";") {}
        self.namespaces.clear();
        let line = self.line();
        let action = self.deeper(Self::action)?;
        while self.eat(";") {}
        Ok(Statement { line, action })
    }

    fn block(&mut self, end: &str) -> Result<Vec<Statement>> {
        let statements = self.statements()?;
        self.expect(end).map(|()| statements)
    }

    fn action(&mut self) -> Result<Action> {
        if let Some(action) = self.dialog_action()? {
            return Ok(Action::Dialog(Box::new(action)));
        }
        let first = self.next;
        let Token::Word(word) = self.peek() else {
            return if self.is("(") { self.query().map(Action::Select) } else { Err(self.unexpected("a statement")) };
        };
        let word = if word.quote_style.is_none() { word.value.to_uppercase() } else { String::new() };
        self.next += 1;
        Ok(match &*word {
            "SELECT" | "WITH" => {
                self.next = first;
                Action::Select(self.query()?)
            }
            "BEGIN" => self.begin()?,
            "IF" => Action::If(
                self.expression()?,
                Box::new(self.statement()?),
                self.after("ELSE", Self::statement)?.map(Box::new),
            ),
            "WHILE" => {
                self.loops += 1;
                let action = Action::While(self.expression()?, Box::new(self.statement()?));
                self.loops -= 1;
                action
            }
            "BREAK" | "CONTINUE" => {
                ensure!(self.loops > 0, 135, "{word} is only allowed inside WHILE");
                if word == "BREAK" { Action::Break } else { Action::Continue }
            }
            "RETURN" => Action::Return((!self.at_end_of_statement()).then(|| self.expression()).transpose()?),
            "DECLARE" => self.declarations()?,
            "SET" => self.set()?,
            "PRINT" => Action::Print(self.expression()?),
            "RAISERROR" => {
                let arguments = self.parenthesized(|this| this.list(Self::expression))?;
                ensure!(arguments.len() >= 3, 102, "RAISERROR needs a message, a severity and a state");
                self.after("WITH", |this| this.list(|this| this.expect_any(&["NOWAIT", "LOG", "SETERROR"])))?;
                Action::Raise(arguments)
            }
            "THROW" => {
                let arguments = if self.at_end_of_statement() { Vec::new() } else { self.list(Self::operand)? };
                ensure!(
                    [0, 3].contains(&arguments.len()),
                    102,
                    "THROW takes a number, a message and a state, or nothing"
                );
                Action::Throw(arguments)
            }
            "USE" => Action::Use(self.name()?),
            "WAITFOR" => {
                Action::Delay { is_of_day: self.expect_any(&["DELAY", "TIME"])? == "TIME", time: self.operand()? }
            }
            "COMMIT" => self.transaction(Control::Commit)?,
            "ROLLBACK" => self.transaction(Control::Rollback)?,
            "SAVE" => self.transaction(Control::Save)?,
            "EXEC" | "EXECUTE" => self.execute()?,
            "OPEN" if self.eat("MASTER KEY") => self.skip_statement().map(|()| Action::Nothing)?,
            "CLOSE" if self.eat("MASTER KEY") => Action::Nothing,
            "OPEN" => Action::Cursor(self.cursor_name()?, CursorAction::Open),
            "CLOSE" => Action::Cursor(self.cursor_name()?, CursorAction::Close),
            "DEALLOCATE" => Action::Cursor(self.cursor_name()?, CursorAction::Deallocate),
            "FETCH" => self.fetch()?,
            "INSERT" | "UPDATE" | "DELETE" => Action::Change(Box::new(self.change(&word)?)),
            "CREATE" | "ALTER" | "DROP" | "TRUNCATE" | "GRANT" | "REVOKE" | "BACKUP" => match self
                .definition(&word, first)?
            {
                Some(definition @ Definition::Routine { .. }) => Action::Define(Box::new(definition), self.text.into()),
                Some(definition) => Action::Define(Box::new(definition), self.source_from(first)),
                None => Action::Nothing,
            },
            "REVERT" | "CHECKPOINT" => Action::Nothing,
            "DENY" => return Err(error!(40517, "DENY is refused: nothing would enforce it")),
            _ => {
                self.next = first;
                match &*word {
                    "ELSE" | "END" => return Err(self.unexpected("a statement")),
                    _ if self.at_end_of_statement() => return Err(unsupported(word)),
                    _ if first == 0 => self.execute()?,
                    _ => return Err(self.unexpected("a statement")),
                }
            }
        })
    }

    fn begin(&mut self) -> Result<Action> {
        if self.is("TRAN") || self.is("TRANSACTION") {
            self.transaction(Control::Begin)
        } else if self.eat("TRY") {
            let attempt = self.block("END TRY")?;
            self.eat(";");
            self.expect("BEGIN CATCH")?;
            Ok(Action::Try(attempt, self.block("END CATCH")?))
        } else {
            self.block("END").map(Action::Block)
        }
    }

    fn transaction(&mut self, control: Control) -> Result<Action> {
        let has_name =
            self.eat_any(&["TRANSACTION", "TRAN", "WORK"]).is_some() && !self.at_end_of_statement() && !self.is("WITH");
        Ok(Action::Transaction(control, has_name.then(|| self.name_or_variable()).transpose()?))
    }

    /// A declared type, whose length is 1 if it is left out.
    pub fn data_type(&mut self) -> Result<Type> {
        let first = self.next;
        self.object_name()?;
        self.eat("PRECISION");
        self.is("(").then(|| self.skip_group()).transpose()?;
        Type::parse(&self.tokens[first..self.next].iter().map(ToString::to_string).collect::<String>(), 1)
    }

    fn declarations(&mut self) -> Result<Action> {
        if !self.at_variable() {
            let name = self.cursor_name()?;
            self.eat("INSENSITIVE");
            return self.expect("CURSOR").and_then(|()| self.cursor(name));
        }
        let initial = self.list(|this| {
            let name = this.name()?;
            this.eat("AS");
            if this.eat("TABLE") {
                let shape = Rc::new(this.shape()?);
                this.body.tables.push((folded(&name), shape));
            } else if !this.eat("CURSOR") {
                let (kind, value) = (this.data_type()?, this.after("=", Self::expression)?);
                return Ok(Some(this.declare(&name, kind)?).zip(value));
            }
            Ok(None)
        })?;
        Ok(Action::Set(initial.into_iter().flatten().collect()))
    }

    fn set(&mut self) -> Result<Action> {
        if self.at_variable() {
            let target = self.name()?;
            ensure!(!self.is("."), 40517, "the XML method modify() is not supported");
            self.expect("=")?;
            if self.eat("CURSOR") {
                return self.cursor(folded(&target));
            }
            let (name, value) = self.expression().and_then(|value| self.assignment(&target, value))?;
            return Ok(Action::Set(vec![(self.slot(&name)?, value)]));
        }
        if self.eat("TRANSACTION ISOLATION LEVEL") || self.eat("TRAN ISOLATION LEVEL") {
            let level = self.expect_any(&[
                "READ COMMITTED",
                "READ UNCOMMITTED",
                "SNAPSHOT",
                "REPEATABLE READ",
                "SERIALIZABLE",
            ])?;
            ensure!(level != "SNAPSHOT", 40517, "SNAPSHOT isolation is not supported");
            return Ok(Action::SetOption(
                "LOCKING_READS".into(),
                Value::Bit(["REPEATABLE READ", "SERIALIZABLE"].contains(&level)),
            ));
        }
        if self.eat("LANGUAGE") {
            self.next += 1;
            let language = self.token(self.next - 1).to_string();
            let is_english = ["us_english", "english"]
                .contains(&language.trim_start_matches('N').trim_matches(['\'', '[', ']']).to_lowercase().as_str());
            return if is_english {
                Ok(Action::Nothing)
            } else {
                Err(unsupported(format_args!("SET LANGUAGE {language}")))
            };
        }
        let options = self.list(|this| Ok(Name::from(this.name()?.to_uppercase())))?;
        if options == ["IDENTITY_INSERT"] {
            self.object_name()?;
        }
        let value = match self.eat_any(&["ON", "OFF"]) {
            Some(word) => Value::Bit(word == "ON"),
            None if options == ["LOCK_TIMEOUT"] && !self.at_end_of_statement() => {
                let sign = if self.eat("-") { "-" } else { "" };
                self.next += 1;
                Value::national(format!("{sign}{}", self.token(self.next - 1))).cast(Type::Int)?
            }
            None => self.skip_statement().map(|()| Value::Null)?,
        };
        let is_fixed = |option: &Name| FIXED_OPTIONS.contains(&&**option);
        if let Some(option) = options.iter().find(|option| is_fixed(option) && !matches!(value, Value::Bit(true))) {
            return Err(unsupported(format_args!("SET {option} OFF")));
        }
        match options.into_iter().find(|option| !IGNORED_OPTIONS.contains(&&**option) && !is_fixed(option)) {
            None => Ok(Action::Nothing),
            Some(option) if ["XACT_ABORT", "LOCK_TIMEOUT", "IDENTITY_INSERT", "NOEXEC"].contains(&&*option) => {
                Ok(Action::SetOption(option, value))
            }
            Some(_) if matches!(value, Value::Bit(false)) => Ok(Action::Nothing),
            Some(option) => Err(unsupported(format_args!("SET {option}"))),
        }
    }

    fn cursor_name(&mut self) -> Result<Name> {
        self.eat("GLOBAL");
        Ok(folded(&self.name()?))
    }

    fn cursor(&mut self, name: Name) -> Result<Action> {
        while self.eat_any(CURSOR_OPTIONS).is_some() {}
        self.expect("FOR")?;
        let end = self.find_end(|index| {
            self.is_at(index, "FOR READ ONLY") || (index > self.next + 1 && self.is_at(index, "OPEN"))
        })?;
        let query = if self.is_at(end, "FOR READ ONLY") { self.query_to(&[], end)? } else { self.query()? };
        self.eat("FOR READ ONLY");
        Ok(Action::Cursor(name, CursorAction::Declare(query)))
    }

    fn fetch(&mut self) -> Result<Action> {
        if let Some(direction) = self.eat_any(&["PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE"]) {
            return Err(unsupported(format_args!("FETCH {direction}")));
        }
        self.eat_any(&["NEXT FROM", "FROM"]);
        let name = self.cursor_name()?;
        Ok(Action::Cursor(
            name,
            CursorAction::Fetch(self.after("INTO", |this| this.list(Self::variable))?.unwrap_or_default()),
        ))
    }
}
