//! Moving through tokens, and finding where an expression or query ends when no semicolon says so.

use broker_core::Name;
use sqlparser::dialect::MsSqlDialect;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::Parser;
use crate::failure::{Result, SqlError, ensure, error};
use crate::syntax::ObjectName;

/// Joins a name to the operator of its compound assignment, which sqlparser lacks: `@x += 1` becomes `@x\x01+ = 1`.
pub const COMPOUND: char = '\x01';
const MAX_FRAGMENT_TOKENS: usize = 200_000;
const MAX_PARENTHESES: usize = 200;
const STARTS: &[&str] = &[
    "ALTER",
    "BACKUP",
    "BEGIN",
    "BREAK",
    "CHECKPOINT",
    "CLOSE",
    "COMMIT",
    "CONTINUE",
    "CREATE",
    "DBCC",
    "DEALLOCATE",
    "DECLARE",
    "DELETE",
    "DENY",
    "DROP",
    "ELSE",
    "END",
    "EXEC",
    "EXECUTE",
    "FETCH",
    "GET CONVERSATION",
    "GOTO",
    "GRANT",
    "IF",
    "INSERT",
    "KILL",
    "MERGE",
    "MOVE CONVERSATION",
    "OPEN",
    "OPTION",
    "PRINT",
    "RAISERROR",
    "RECEIVE",
    "RECONFIGURE",
    "RESTORE",
    "RETURN",
    "REVERT",
    "REVOKE",
    "ROLLBACK",
    "SAVE",
    "SELECT",
    "SEND ON",
    "SET",
    "SHUTDOWN",
    "THROW",
    "TRUNCATE",
    "UPDATE",
    "USE",
    "WAITFOR",
    "WHILE",
];

pub fn tokenize(text: &str, first_line: u32) -> Result<Vec<TokenWithSpan>> {
    let all = Tokenizer::new(&MsSqlDialect {}, text).tokenize_with_location();
    let all = all.map_err(|error| error!(102, "{}", error.message).at(first_line + error.location.line as u32 - 1))?;
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    for token in all.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))) {
        use Token::*;
        if let ([.., TokenWithSpan { token: Word(name), .. }, operator], Eq) = (&mut tokens[..], &token.token)
            && matches!(operator.token, Plus | Minus | Mul | Div | Mod | Ampersand | Pipe | Caret)
        {
            name.value = format!("{}{COMPOUND}{operator}", name.value);
            tokens.pop();
        }
        tokens.push(token);
    }
    Ok(tokens)
}

pub fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

impl Parser<'_> {
    pub fn token(&self, index: usize) -> &Token {
        self.tokens.get(index).map_or(&Token::EOF, |token| &token.token)
    }

    pub fn peek(&self) -> &Token {
        self.token(self.next)
    }

    pub fn line(&self) -> u32 {
        self.first_line
            + self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |token| token.span.start.line as u32)
            - 1
    }

    /// The text from an earlier token up to the next.
    pub fn source_from(&self, first: usize) -> Name {
        let offset = |at: Location| {
            let start = self.lines.get(at.line as usize - 1).copied().unwrap_or(self.text.len());
            self.text[start..].char_indices().nth(at.column as usize - 1).map_or(self.text.len(), |it| start + it.0)
        };
        self.text[offset(self.tokens[first].span.start)..offset(self.tokens[self.next - 1].span.end)].into()
    }

    pub fn unexpected(&self, wanted: &str) -> Box<SqlError> {
        let found = if *self.peek() == Token::EOF { "the end of the batch".into() } else { self.peek().to_string() };
        error!(102, "incorrect syntax near {found:.60}: expected {wanted}")
    }

    /// Whether these words or marks, with spaces between them, come at `index`.
    pub fn is_at(&self, index: usize, phrase: &str) -> bool {
        (index..).zip(phrase.split(' ')).all(|(index, wanted)| match (self.token(index), wanted) {
            (Token::LParen, "(") | (Token::RParen, ")") | (Token::Comma, ",") | (Token::Eq, "=") => true,
            (Token::SemiColon, ";") | (Token::Period, ".") | (Token::Minus, "-") => true,
            (token, _) => is_word(token, wanted),
        })
    }

    pub fn is(&self, phrase: &str) -> bool {
        self.is_at(self.next, phrase)
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.is(phrase);
        self.next += if found { phrase.split(' ').count() } else { 0 };
        found
    }

    pub fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.unexpected(phrase)) }
    }

    pub fn expect_any(&mut self, phrases: &[&'static str]) -> Result<&'static str> {
        self.eat_any(phrases).ok_or_else(|| self.unexpected(&phrases.join(" or ")))
    }

    /// What follows `phrase`, if that comes next.
    pub fn after<T>(&mut self, phrase: &str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| read(self)).transpose()
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![read(self)?];
        while self.eat(",") {
            items.push(read(self)?);
        }
        Ok(items)
    }

    pub fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = read(self)?;
        self.expect(")").map(|()| inner)
    }

    pub fn starts_statement(&self, index: usize) -> bool {
        match self.token(index) {
            Token::Word(word) if word.quote_style.is_none() && !word.value.starts_with('@') => {
                let initial = word.value.as_bytes()[0].to_ascii_uppercase();
                let is_member = index > 0 && *self.token(index - 1) == Token::Period;
                !is_member && STARTS.iter().any(|start| start.as_bytes()[0] == initial && self.is_at(index, start))
            }
            token => matches!(token, Token::SemiColon | Token::EOF),
        }
    }

    pub fn at_end_of_statement(&self) -> bool {
        self.starts_statement(self.next)
    }

    pub fn at_variable(&self) -> bool {
        matches!(self.peek(), Token::Word(word) if word.quote_style.is_none() && word.value.starts_with('@'))
    }

    pub fn name(&mut self) -> Result<Name> {
        match self.peek() {
            Token::Word(word) if !self.at_end_of_statement() => {
                let name = word.value.as_str().into();
                self.next += 1;
                Ok(name)
            }
            _ => Err(self.unexpected("a name")),
        }
    }

    pub fn variable(&mut self) -> Result<usize> {
        if !self.at_variable() {
            return Err(self.unexpected("a variable"));
        }
        let slot = self.slot(&self.peek().to_string())?;
        self.next += 1;
        Ok(slot)
    }

    pub fn string(&mut self) -> Result<Name> {
        let (Token::SingleQuotedString(text) | Token::NationalStringLiteral(text)) = self.peek().clone() else {
            return Err(self.unexpected("a string"));
        };
        self.next += 1;
        Ok(text.into())
    }

    pub fn object_name(&mut self) -> Result<ObjectName> {
        let mut parts = vec![self.name()?];
        while self.eat(".") {
            parts.push(if self.is(".") { Name::default() } else { self.name()? });
        }
        ensure!(parts.len() <= 3, 40517, "a name on a linked server is not supported");
        Ok(ObjectName::of(&parts))
    }

    /// Passes over a group in parentheses.
    pub fn skip_group(&mut self) -> Result<()> {
        self.parenthesized(|this| {
            let mut depth = 0;
            while *this.peek() != Token::EOF && (depth > 0 || !this.is(")")) {
                depth += i32::from(this.is("(")) - i32::from(this.is(")"));
                this.next += 1;
            }
            Ok(())
        })
    }

    /// Passes over the rest of a statement that means nothing here.
    pub fn skip_statement(&mut self) -> Result<()> {
        while !self.at_end_of_statement() {
            if self.is("(") { self.skip_group()? } else { self.next += 1 }
        }
        Ok(())
    }

    /// The first token from here that is outside any parentheses or CASE, and that `stops` or closes a parenthesis.
    pub fn find_end(&self, mut stops: impl FnMut(usize) -> bool) -> Result<usize> {
        let (mut parentheses, mut cases) = (0, 0);
        for index in self.next..self.tokens.len() {
            ensure!(index - self.next < MAX_FRAGMENT_TOKENS, 8631, "the expression or query is too long");
            ensure!(parentheses < MAX_PARENTHESES, 191, "parentheses are nested more than {MAX_PARENTHESES} deep");
            match self.token(index) {
                Token::RParen if parentheses > 0 => parentheses -= 1,
                Token::RParen | Token::SemiColon => return Ok(index),
                Token::LParen => parentheses += 1,
                token if is_word(token, "CASE") => cases += 1,
                token if cases > 0 && is_word(token, "END") => cases -= 1,
                _ if parentheses == 0 && cases == 0 && stops(index) => return Ok(index),
                _ => {}
            }
        }
        Ok(self.tokens.len())
    }

    /// Has sqlparser read `prefix` and the tokens up to `end`, and moves past those that it takes.
    pub fn delegate<T>(
        &mut self,
        prefix: &[TokenWithSpan],
        end: usize,
        read: impl FnOnce(&mut sqlparser::parser::Parser) -> std::result::Result<T, ParserError>,
    ) -> Result<T> {
        let tokens = [prefix, &self.tokens[self.next..end]].concat();
        let mut parser = sqlparser::parser::Parser::new(&MsSqlDialect {})
            .with_recursion_limit(3 * MAX_PARENTHESES)
            .with_tokens_with_locations(tokens);
        let parsed = read(&mut parser);
        let reached = (self.next + parser.index().saturating_sub(prefix.len())).min(end);
        self.next = if parsed.is_ok() { reached } else { reached.saturating_sub(1).max(self.next) };
        parsed.map_err(|error| match error {
            ParserError::RecursionLimitExceeded => error!(191, "the expression is nested too deeply"),
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                let reason =
                    text.split(" at Line:").next().unwrap_or_default().replace("EOF", "the end of the statement");
                error!(102, "incorrect syntax: {reason:.200}")
            }
        })
    }
}
