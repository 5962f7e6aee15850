//! Endpoints, certificates and grants: the statements that say which other stores are trusted.

use broker_core::{Name, ObjectKind};
use sqlparser::tokenizer::Token;

use super::Parser;
use super::expressions::literal;
use crate::failure::{Result, ensure, error, unsupported};
use crate::syntax::*;

impl Parser<'_> {
    /// Authentication and encryption are passed over, since every connection has both, by TLS.
    pub fn endpoint(&mut self, verb: Verb, name: ObjectName) -> Result<Definition> {
        let mut settings = Settings::new();
        while !self.at_end_of_statement() {
            let setting = self.eat_any(&[
                "STATE =",
                "LISTENER_PORT =",
                "LISTENER_IP =",
                "MESSAGE_FORWARDING =",
                "FOR TSQL",
                "FOR DATABASE_MIRRORING",
            ]);
            match setting.map(|setting| setting.trim_end_matches(" =")) {
                Some(payload) if payload.starts_with("FOR") => {
                    return Err(unsupported(format_args!("an endpoint {payload}")));
                }
                Some(setting @ "LISTENER_PORT") => settings.push((setting, self.operand()?)),
                Some(setting @ "LISTENER_IP") if self.is("(") => {
                    let first = self.next;
                    self.skip_group()?;
                    settings.push((setting, literal(self.source_from(first).trim_matches(['(', ')', '\'', ' ']))));
                }
                Some(setting) => settings.push((setting, literal(self.name()?.to_uppercase()))),
                None => self.next += 1,
            }
        }
        Ok(Definition::Broker { verb, kind: ObjectKind::NetworkEndpoint, name, settings })
    }

    /// `None` if the statement is about something else.
    pub fn security(&mut self, word: &str) -> Result<Option<Security>> {
        let security = match word {
            "GRANT" | "REVOKE" => return self.permission(word == "GRANT").map(Some),
            "BACKUP" if self.eat("CERTIFICATE") => {
                Security::Export(self.name().and_then(|_| self.expect("TO FILE =")).and_then(|()| self.string())?)
            }
            "CREATE" if self.eat("CERTIFICATE") => {
                let (name, owner) = (self.name()?, self.after("AUTHORIZATION", Self::name)?);
                ensure!(
                    self.is("FROM FILE =") || !self.is("FROM"),
                    40517,
                    "a certificate can be imported only FROM FILE"
                );
                Security::Certificate { name, owner, file: self.after("FROM FILE =", Self::string)? }
            }
            "CREATE" if self.eat("USER") => {
                let user = self.name()?;
                Security::Login {
                    user,
                    login: self.eat_any(&["FOR LOGIN", "FROM LOGIN"]).map(|_| self.name()).transpose()?,
                }
            }
            "DROP" if self.eat_any(&["CERTIFICATE", "USER", "LOGIN"]).is_some() => {
                self.eat("IF EXISTS");
                Security::Forget(self.name()?)
            }
            _ => return Ok(None),
        };
        ensure!(!self.is("WITH PRIVATE KEY"), 40517, "a store's private key never leaves it, and none can be imported");
        self.skip_statement().map(|()| Some(security))
    }

    /// Permissions are named by words that also start statements, so the statement ends after its principals.
    fn permission(&mut self, grants: bool) -> Result<Security> {
        let (mut sends, mut connects, mut securable) = (false, false, None::<(bool, Name)>);
        while self.eat_any(&["TO", "FROM"]).is_none() {
            ensure!(!matches!(self.peek(), Token::EOF | Token::SemiColon), 102, "GRANT and REVOKE need a principal");
            (sends, connects) = (sends || self.is("SEND") || self.is("CONTROL"), connects || self.is("CONNECT"));
            match self.eat_any(&["ON SERVICE", "ON ENDPOINT"]) {
                Some(kind) if *self.peek() == Token::DoubleColon => {
                    self.next += 1;
                    securable = Some((kind == "ON SERVICE", self.name()?));
                }
                _ => self.next += 1,
            }
        }
        let principals = self.list(Self::name)?;
        self.eat_any(&["WITH GRANT OPTION", "CASCADE"]);
        self.after("AS", Self::name)?;
        match securable {
            Some((true, service)) if sends => Ok(Security::Permission { grants, service: Some(service), principals }),
            Some((false, _)) if connects => Ok(Security::Permission { grants, service: None, principals }),
            _ if grants => Ok(Security::Permission { grants, service: None, principals: Vec::new() }),
            _ => Err(error!(40517, "REVOKE is refused, since nothing would enforce it, except for CONNECT and SEND")),
        }
    }
}
