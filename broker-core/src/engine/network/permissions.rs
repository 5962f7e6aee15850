//! What a remote client's token lets it do. It is looked up for every request, so revoking it takes effect at once.

use uuid::Uuid;

use crate::engine::catalog::{Queue, Service, Token};
use crate::engine::lane::Lane;
use crate::engine::{Engine, Session, TxId};
use crate::model::request::{Action, Query, Request, Step};
use crate::model::{Name, Result, Rights, View, ensure, error};

impl Engine {
    pub fn permit(&self, session: &Session, request: &Request) -> Result<()> {
        let Some(hash) = session.token else { return Ok(()) };
        // Whatever else happens, a client can let go of what it holds and learn what became of a commit.
        // Followers were allowed with the message that they follow.
        if let Action::Rollback { .. } | Action::Retract { .. } | Action::Receipt { .. } | Action::Follow { .. } =
            request.action
        {
            return Ok(());
        }
        let token = self.catalog.every::<Token>().find(|token| token.hash == hash);
        let token = token.ok_or_else(|| error!(Denied, "the token is unknown, or has been revoked"))?;
        let is_allowed = match (&token.rights, &request.action) {
            (_, Action::Backup { .. } | Action::AdvanceClock(_) | Action::Transmit(_)) => false,
            (Rights::Full, _) | (_, Action::Commit { .. } | Action::Look { query: Query::Now, .. }) => true,
            (_, Action::Step { step: Step::Savepoint | Step::RollbackTo(_), .. }) => true,
            (Rights::ReadOnly, Action::Look { query, .. }) => !matches!(query, Query::View { view: View::Tokens, .. }),
            (Rights::ReadOnly, action) => matches!(action, Action::Check),
            (Rights::Limited { database, names }, action) => {
                database.eq_ignore_ascii_case(&request.database)
                    && self.keeps_to(names, session, &request.database, action)?
            }
        };
        ensure!(is_allowed, Denied 229, "the token {:?} does not allow that: it is {}", token.name, token.rights);
        Ok(())
    }

    fn keeps_to(&self, names: &[Name], session: &Session, database: &Name, action: &Action) -> Result<bool> {
        let (database, catalog) = (self.catalog.database(database)?.id, &self.catalog);
        let listed = |name: &Name| names.contains(name);
        let queue = |name: &Name| {
            let id = |name| catalog.find::<Queue>(database, name).map(|queue| queue.id);
            listed(name) || id(name).is_some_and(|wanted| names.iter().any(|name| id(name) == Some(wanted)))
        };
        let dialog = |tx: Option<u64>, handle: &Uuid| -> Result<bool> {
            let stored = || Lane::shared(self.store.rows(), *handle);
            let lane = match tx.and_then(|tx| self.transactions.get(&TxId(session.number, tx))) {
                Some(tx) => tx.lane(*handle, stored)?,
                None => stored()?,
            };
            // One that does not exist gets its usual error.
            let service = lane.and_then(|lane| catalog.get::<Service>(lane.service));
            Ok(service.is_none_or(|service| {
                listed(&service.name) || catalog.name_of::<Queue>(service.queue).is_some_and(|it| queue(&it))
            }))
        };
        Ok(match action {
            Action::Step { tx, step, .. } => match step {
                Step::Begin(spec) => listed(&spec.from_service) && listed(&spec.to_service),
                Step::Post { service: name, .. } | Step::Publish { topic: name, .. } => listed(name),
                Step::Get { table, .. } | Step::Put { table, .. } => listed(table),
                Step::Receive { queue: name, .. } | Step::GetGroup { queue: name, .. } => queue(name),
                Step::Send { dialog: handle, .. }
                | Step::Move { dialog: handle, .. }
                | Step::Timer { dialog: handle, .. }
                | Step::End { dialog: handle, .. } => dialog(Some(*tx), handle)?,
                Step::SendAll { dialogs, .. } => dialogs
                    .iter()
                    .map(|handle| dialog(Some(*tx), handle))
                    .find(|it| *it != Ok(true))
                    .unwrap_or(Ok(true))?,
                _ => false,
            },
            Action::Look { tx, query } => match query {
                Query::Get { table, .. } | Query::Scan { table, .. } => listed(table),
                Query::Peek { queue: name, .. } | Query::Stats(name) | Query::Quarantined { queue: name, .. } => {
                    queue(name)
                }
                Query::Dialog(handle) => dialog(*tx, handle)?,
                _ => false,
            },
            _ => false,
        })
    }
}
