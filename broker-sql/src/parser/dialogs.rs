//! The statements on dialogs.

use super::Parser;
use super::expressions::literal;
use super::queries::words;
use crate::failure::{Result, ensure, error};
use crate::syntax::*;
use crate::values::Value;

impl Parser<'_> {
    pub fn name_or_variable(&mut self) -> Result<Expr> {
        if self.at_variable() { self.operand() } else { self.string().or_else(|_| self.name()).map(literal) }
    }

    pub fn dialog_action(&mut self) -> Result<Option<DialogAction>> {
        let starts = [
            "BEGIN DIALOG",
            "BEGIN CONVERSATION TIMER",
            "SEND ON CONVERSATION",
            "END CONVERSATION",
            "MOVE CONVERSATION",
            "WAITFOR (",
        ];
        Ok(Some(match self.eat_any(&starts) {
            None => return self.reception(),
            Some("BEGIN DIALOG") => self.begin_dialog()?,
            Some("BEGIN CONVERSATION TIMER") => DialogAction::Timer {
                dialog: self.operand()?,
                timeout: self.expect("TIMEOUT =").and_then(|()| self.expression())?,
            },
            Some("SEND ON CONVERSATION") => DialogAction::Send {
                dialogs: if self.is("(") {
                    self.parenthesized(|this| this.list(Self::expression))?
                } else {
                    vec![self.operand()?]
                },
                message_type: self.after("MESSAGE TYPE", Self::name_or_variable)?,
                body: self.is("(").then(|| self.operand()).transpose()?,
            },
            Some("END CONVERSATION") => DialogAction::End {
                dialog: self.operand()?,
                error: self.after("WITH ERROR =", |this| {
                    Ok((this.operand()?, this.expect("DESCRIPTION =").and_then(|()| this.operand())?))
                })?,
                cleanup: self.eat("WITH CLEANUP"),
            },
            Some("MOVE CONVERSATION") => {
                DialogAction::Move { dialog: self.operand()?, group: self.expect("TO").and_then(|()| self.operand())? }
            }
            Some(_) => {
                let mut action =
                    self.reception()?.ok_or_else(|| self.unexpected("RECEIVE or GET CONVERSATION GROUP"))?;
                self.expect(")")?;
                if let DialogAction::Receive { timeout, .. } | DialogAction::GetGroup { timeout, .. } = &mut action {
                    *timeout = self.after(", TIMEOUT", Self::operand)?.or(Some(Expr::Literal(Value::Int(-1))));
                }
                action
            }
        }))
    }

    fn begin_dialog(&mut self) -> Result<DialogAction> {
        self.eat("CONVERSATION");
        let handle = self.variable()?;
        let from = self.expect("FROM SERVICE").and_then(|()| self.name_or_variable())?;
        let to = self.expect("TO SERVICE").and_then(|()| self.operand())?;
        let mut settings = Settings::from_iter(self.after(",", Self::operand)?.map(|id| ("BROKER_INSTANCE", id)));
        settings.extend(self.after("ON CONTRACT", Self::name_or_variable)?.map(|contract| ("CONTRACT", contract)));
        if self.eat("WITH") {
            self.settings(
                &["RELATED_CONVERSATION_GROUP", "RELATED_CONVERSATION", "LIFETIME", "ENCRYPTION"],
                &mut settings,
            )?;
        }
        Ok(DialogAction::Begin { handle, from, to, settings })
    }

    fn reception(&mut self) -> Result<Option<DialogAction>> {
        if self.eat("GET CONVERSATION GROUP") {
            let group = self.variable()?;
            return Ok(Some(DialogAction::GetGroup {
                group,
                queue: self.expect("FROM").and_then(|()| self.object_name())?,
                timeout: None,
            }));
        }
        if !self.eat("RECEIVE") {
            return Ok(None);
        }
        let end = self.find_end(|index| self.is_at(index, "FROM") || self.starts_statement(index))?;
        let items = self.query_to(&words("SELECT"), end);
        let mixed = || error!(8447, "RECEIVE cannot both assign to variables and return columns");
        let mut select = Self::only_select(items.map_err(|error| if error.number == 141 { mixed() } else { error })?)?;
        let queue = self.expect("FROM").and_then(|()| self.object_name())?;
        select.into = self.after("INTO", Self::object_name)?;
        ensure!(
            select.into.is_none() || !matches!(select.items[0], Item::Assign(..)),
            8450,
            "RECEIVE cannot both assign to variables and use INTO"
        );
        let dialog = self.after("WHERE conversation_handle =", Self::operand)?;
        let group = self.after("WHERE conversation_group_id =", Self::operand)?;
        ensure!(
            !self.is("WHERE") && !self.is("AND"),
            102,
            "RECEIVE takes one condition, on conversation_handle or conversation_group_id"
        );
        Ok(Some(DialogAction::Receive { queue, select, dialog, group, timeout: None }))
    }
}
