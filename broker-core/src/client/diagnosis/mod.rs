//! Finding out why something is stuck. It only reads views, so it takes no lock and works while traffic flows.

mod fixes;
mod queues;
mod transmission;

use uuid::Uuid;

use super::{Async, Broker, Mode};
use crate::model::request::Query;
use crate::model::{DialogSpec, DialogState, Level, Name, Result, Row, View, error};
use crate::row;

/// What to look into.
#[derive(Clone, Debug, Default)]
pub enum Subject {
    /// The broker's database, and the store.
    #[default]
    Everything,
    /// Whether a dialog like this one would get through.
    Path(DialogSpec),
    /// Where the side of a dialog with this handle stands.
    Dialog(Uuid),
}

impl Subject {
    /// A subject from optional arguments: none, two services with or without a contract, or a dialog.
    pub fn of(from: Option<Name>, to: Option<Name>, contract: Option<Name>, dialog: Option<Uuid>) -> Result<Self> {
        match (from, to, contract, dialog) {
            (None, None, None, None) => Ok(Self::Everything),
            (None, None, None, Some(dialog)) => Ok(Self::Dialog(dialog)),
            (Some(from), Some(to), contract, None) => {
                Ok(Self::Path(DialogSpec { contract, ..DialogSpec::between(from, to) }))
            }
            _ => Err(error!(InvalidArgument, "diagnose takes either two services or a dialog")),
        }
    }
}

/// Something that a diagnosis has found.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// Its kind, for a program to act on, such as `unknown_service`.
    pub code: &'static str,
    /// The cause, in plain words.
    pub cause: String,
    /// A command that fixes it or takes it further, if there is one.
    pub fix: Option<String>,
}

impl From<Finding> for Row {
    fn from(finding: Finding) -> Self {
        row! { level: finding.level.as_str(), code: finding.code, cause: finding.cause, fix: finding.fix }
    }
}

struct Diagnosis {
    broker: Broker<Async>,
    findings: Vec<Finding>,
}

impl Diagnosis {
    fn find(&mut self, level: Level, code: &'static str, cause: String, fix: impl Into<Option<String>>) {
        let finding = Finding { level, code, cause, fix: fix.into() };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    async fn rows(&self, view: View) -> Result<Vec<Row>> {
        self.broker.view(view).all().await
    }

    async fn examine(&mut self, subject: Subject) -> Result<()> {
        match subject {
            Subject::Everything => {
                self.examine_store().await?;
                self.examine_queues().await?;
                self.examine_transmission(|_| true).await
            }
            Subject::Path(spec) => {
                let (from, to) = (spec.from_service.clone(), spec.to_service.clone());
                let path: Row = self.broker.look(Query::Path(Box::new(spec))).await?;
                self.explain_parking(&path, "messages would wait").await?;
                self.examine_transmission(|lane| lane.text("to_service_name") == to).await?;
                if self.findings.is_empty() {
                    let end =
                        if path.int("number") == 0 { "would be delivered" } else { "would be sent to another store" };
                    self.find(Level::Info, "path", format!("a dialog from {from:?} to {to:?} {end}"), None);
                }
                Ok(())
            }
            Subject::Dialog(handle) => {
                let info = self.broker.transaction().dialog(handle).await?;
                let (level, stands) = match info.state {
                    DialogState::StartedOutbound => (Level::Info, "has begun, and nothing has been sent on it"),
                    DialogState::Conversing => (Level::Info, "is open in both directions"),
                    DialogState::DisconnectedOutbound => {
                        (Level::Info, "has ended on this side, which still has messages to deliver")
                    }
                    DialogState::DisconnectedInbound => {
                        (Level::Warning, "has been ended by the other side, and this side has to end it too")
                    }
                    DialogState::Error => (Level::Error, "has failed: receive its Error message, and then end it"),
                };
                let fix = (level != Level::Info).then(|| self.sql(&format!("END CONVERSATION '{handle}'")));
                self.find(
                    level,
                    "dialog",
                    format!("the dialog of {:?} with {:?} {stands}", info.service, info.far_service),
                    fix,
                );
                self.examine_holders(|holder| holder.get("conversation_group_id") == Some(&info.group.into()), 0.0)
                    .await?;
                self.examine_transmission(|lane| lane.get("conversation_handle") == Some(&handle.into())).await
            }
        }
    }
}

impl<M: Mode> Broker<M> {
    /// What is wrong, worst first, each with its cause and the command that fixes it.
    pub fn diagnose(&self, subject: Subject) -> M::Output<Vec<Finding>> {
        let mut diagnosis = Diagnosis { broker: self.clone().into_mode(), findings: Vec::new() };
        M::run(async move {
            diagnosis.examine(subject).await?;
            diagnosis.findings.sort_by_key(|finding| finding.level as u8);
            Ok(diagnosis.findings)
        })
    }
}
