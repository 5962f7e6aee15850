//! CREATE, ALTER and DROP.

use broker_core::ObjectKind;
use sqlparser::tokenizer::Token;

use super::expressions::literal;
use super::{Parser, check_collation};
use crate::failure::{Result, ensure, unsupported};
use crate::syntax::*;

const KINDS: [(&str, ObjectKind); 10] = [
    ("DATABASE", ObjectKind::Database),
    ("XML SCHEMA COLLECTION", ObjectKind::SchemaCollection),
    ("MESSAGE TYPE", ObjectKind::MessageType),
    ("CONTRACT", ObjectKind::Contract),
    ("QUEUE", ObjectKind::Queue),
    ("SERVICE", ObjectKind::Service),
    ("BROKER PRIORITY", ObjectKind::Priority),
    ("ENDPOINT", ObjectKind::NetworkEndpoint),
    ("ROUTE", ObjectKind::Route),
    ("EVENT NOTIFICATION", ObjectKind::EventNotification),
];
/// Making, changing or dropping one of these means nothing here.
const IGNORED: &[&str] = &[
    "MASTER KEY",
    "SERVICE MASTER KEY",
    "USER",
    "CERTIFICATE",
    "REMOTE SERVICE BINDING",
    "LOGIN",
    "ROLE",
    "SCHEMA",
    "AUTHORIZATION",
    "INDEX",
    "CLUSTERED INDEX",
    "NONCLUSTERED INDEX",
];

impl Parser<'_> {
    /// `None` for a statement that means nothing here. `first` is where it starts.
    pub fn definition(&mut self, word: &str, first: usize) -> Result<Option<Definition>> {
        if let Some(security) = self.security(word)? {
            return Ok(Some(Definition::Security(security)));
        }
        let verb = match word {
            "TRUNCATE" => {
                return self
                    .expect("TABLE")
                    .and_then(|()| self.object_name())
                    .map(|name| Some(Definition::Truncate(name)));
            }
            "BACKUP" => return Err(unsupported("BACKUP")),
            "CREATE" if self.eat("OR ALTER") => Verb::CreateOrAlter,
            "CREATE" => Verb::Create,
            _ => Verb::Alter,
        };
        if self.eat_any(IGNORED).is_some() {
            self.eat("IF EXISTS");
            self.skip_statement()?;
            if word == "ALTER" && self.eat_any(&["DROP MEMBER", "DROP CREDENTIAL", "DROP ENCRYPTION"]).is_some() {
                self.skip_statement()?;
            }
            return Ok(None);
        }
        let kind = KINDS.into_iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, kind)| kind);
        let own_kind = kind.is_none().then(|| self.eat_any(&["TABLE", "PROCEDURE", "PROC", "TRIGGER"])).flatten();
        Ok(Some(match (word, kind, own_kind) {
            (_, None, None) | ("ALTER", _, Some("TABLE")) => {
                return Err(unsupported(format_args!(
                    "{word} {}",
                    own_kind.map_or(self.peek().to_string(), String::from)
                )));
            }
            ("DROP", ..) => {
                let if_exists = self.eat("IF EXISTS");
                let names = self.list(|this| this.name_of(kind))?;
                match (kind, own_kind) {
                    (Some(kind), _) => self.after("ON", Self::event_scope).map(|_| Definition::DropBroker {
                        kind,
                        names,
                        if_exists,
                    })?,
                    (_, Some(kind @ ("TABLE" | "TRIGGER"))) => Definition::Drop { kind, names, if_exists },
                    _ => Definition::Drop { kind: "PROCEDURE", names, if_exists },
                }
            }
            (_, Some(kind), _) => self.broker_object(verb, kind)?,
            (_, _, Some("TABLE")) => {
                let (name, start) = (self.object_name()?, self.next);
                let text = self.shape().map(|_| self.source_from(start))?;
                self.storage().map(|()| Definition::Table(name, text))?
            }
            (_, _, Some(kind)) => {
                let is_first = self.tokens[..first].iter().all(|token| token.token == Token::SemiColon);
                ensure!(is_first, 111, "{word} {kind} must be the first statement in its batch");
                self.routine(verb, kind == "TRIGGER")?
            }
        }))
    }

    /// Only some objects belong to a schema. The names of the rest may hold anything.
    fn name_of(&mut self, kind: Option<ObjectKind>) -> Result<ObjectName> {
        match kind {
            None | Some(ObjectKind::Queue | ObjectKind::SchemaCollection) => self.object_name(),
            Some(_) => Ok(ObjectName { database: None, name: self.name()? }),
        }
    }

    fn named(&mut self) -> Result<Expr> {
        self.object_name().map(|name| literal(name.name))
    }

    /// `NAME = value` pairs, with or without commas.
    pub fn settings(&mut self, known: &[&'static str], settings: &mut Settings) -> Result<()> {
        let mut next = Some(self.expect_any(known)?);
        while let Some(name) = next {
            self.expect("=")?;
            let value = match self.eat_any(&["ON", "OFF", "ANY", "DEFAULT"]) {
                Some(keyword) => literal(keyword),
                None if name == "PROCEDURE_NAME" => self.named()?,
                None if matches!(self.peek(), Token::Word(_)) && !self.is("NULL") => self.name_or_variable()?,
                None => self.operand()?,
            };
            settings.push((name, value));
            self.eat(",");
            next = self.eat_any(known);
        }
        Ok(())
    }

    fn broker_object(&mut self, verb: Verb, kind: ObjectKind) -> Result<Definition> {
        let (name, mut settings) = (self.name_of(Some(kind))?, Settings::new());
        self.after("AUTHORIZATION", Self::name)?;
        match kind {
            ObjectKind::Contract => {
                ensure!(verb == Verb::Create, 102, "a contract cannot be altered");
                let usage = |this: &mut Self| {
                    Ok((
                        this.name()?,
                        this.expect("SENT BY")
                            .and_then(|()| this.expect_any(&["INITIATOR", "TARGET", "ANY"]))?
                            .parse()?,
                    ))
                };
                return Ok(Definition::Contract(name.name, self.parenthesized(|this| this.list(usage))?));
            }
            ObjectKind::NetworkEndpoint => return self.endpoint(verb, name),
            ObjectKind::Database => self.database_options(verb, &mut settings)?,
            ObjectKind::SchemaCollection => {
                settings.push(("SCHEMA", self.expect_any(&["AS", "ADD"]).and_then(|_| self.expression())?))
            }
            ObjectKind::MessageType if self.eat("VALIDATION =") => {
                settings.push((
                    "VALIDATION",
                    literal(self.expect_any(&["NONE", "EMPTY", "WELL_FORMED_XML", "VALID_XML"])?),
                ));
                settings.extend(self.after("WITH SCHEMA COLLECTION", Self::named)?.map(|name| ("COLLECTION", name)));
            }
            ObjectKind::Queue => self.queue_options(&mut settings)?,
            ObjectKind::Service => {
                settings.extend(self.after("ON QUEUE", Self::named)?.map(|queue| ("QUEUE", queue)));
                let contract = |this: &mut Self| {
                    Ok((
                        this.eat_any(&["ADD CONTRACT", "DROP CONTRACT"]).unwrap_or("ADD CONTRACT"),
                        literal(this.name()?),
                    ))
                };
                if self.is("(") {
                    settings.extend(self.parenthesized(|this| this.list(contract))?);
                }
            }
            ObjectKind::Priority => {
                self.expect("FOR CONVERSATION")?;
                let known = ["CONTRACT_NAME", "LOCAL_SERVICE_NAME", "REMOTE_SERVICE_NAME", "PRIORITY_LEVEL"];
                self.after("SET (", |this| this.settings(&known, &mut settings).and_then(|()| this.expect(")")))?;
            }
            ObjectKind::Route => {
                self.expect("WITH")?;
                self.settings(
                    &["SERVICE_NAME", "BROKER_INSTANCE", "LIFETIME", "ADDRESS", "MIRROR_ADDRESS"],
                    &mut settings,
                )?;
            }
            ObjectKind::EventNotification => {
                settings.extend(self.expect("ON").and_then(|()| self.event_scope())?);
                self.eat("WITH FAN_IN");
                settings
                    .extend(self.expect("FOR").and_then(|()| self.list(|this| Ok(("EVENT", literal(this.name()?)))))?);
                settings.push(("SERVICE", self.expect("TO SERVICE").and_then(|()| self.operand())?));
                settings.push(("BROKER_INSTANCE", self.expect(",").and_then(|()| self.operand())?));
            }
            _ => {}
        }
        Ok(Definition::Broker { verb, kind, name, settings })
    }

    fn event_scope(&mut self) -> Result<Option<(&'static str, Expr)>> {
        Ok(match self.expect_any(&["SERVER", "DATABASE", "QUEUE"])? {
            "QUEUE" => Some(("QUEUE", self.named()?)),
            "SERVER" => Some(("SERVER", literal("ON"))),
            _ => None,
        })
    }

    /// Files, sizes, users and recovery models are passed over.
    fn database_options(&mut self, verb: Verb, settings: &mut Settings) -> Result<()> {
        ensure!(verb != Verb::Alter || self.eat("SET"), 40517, "ALTER DATABASE without SET is not supported");
        while !self.at_end_of_statement() {
            if let Some(option) =
                self.eat_any(&["ENABLE_BROKER", "DISABLE_BROKER", "NEW_BROKER", "ERROR_BROKER_CONVERSATIONS"])
            {
                settings.push(("BROKER", literal(option)));
            } else if self.eat("HONOR_BROKER_PRIORITY") {
                settings.push(("HONOR_BROKER_PRIORITY", literal(self.expect_any(&["ON", "OFF"])?)));
            } else if let Some(option) = self.eat_any(&["READ_ONLY", "OFFLINE", "FOR ATTACH", "AS SNAPSHOT"]) {
                return Err(unsupported(format_args!("the database option {option}")));
            } else if self.eat("COLLATE") {
                check_collation(&self.name()?)?;
            } else if self.is("(") {
                self.skip_group()?;
            } else if !self.eat("WITH ROLLBACK") {
                self.next += 1;
            }
        }
        Ok(())
    }

    fn queue_options(&mut self, settings: &mut Settings) -> Result<()> {
        if self.eat_any(&["REBUILD", "REORGANIZE", "MOVE TO"]).is_some() {
            return self.skip_statement();
        }
        let has_options = self.eat("WITH");
        while let Some(option) = has_options
            .then(|| self.eat_any(&["STATUS =", "RETENTION =", "POISON_MESSAGE_HANDLING ( STATUS =", "ACTIVATION ("]))
            .flatten()
        {
            if option.starts_with("ACTIVATION") {
                self.activation(settings)?;
            } else {
                settings.push((option.split(' ').next().unwrap_or(option), literal(self.expect_any(&["ON", "OFF"])?)));
            }
            if option.contains('(') {
                self.expect(")")?;
            }
            self.eat(",");
        }
        self.after("ON", Self::name).map(drop)
    }

    fn activation(&mut self, settings: &mut Settings) -> Result<()> {
        while !self.is(")") {
            if self.eat("DROP") {
                settings.push(("PROCEDURE_NAME", literal("")));
            } else if self.eat("STATUS =") {
                settings.push(("ACTIVATION", literal(self.expect_any(&["ON", "OFF"])?)));
            } else if self.eat_any(&["EXECUTE AS", "EXEC AS"]).is_some() {
                self.principal()?;
            } else {
                self.settings(&["PROCEDURE_NAME", "MAX_QUEUE_READERS"], settings)?;
            }
            self.eat(",");
        }
        Ok(())
    }
}
