//! The steps that begin, regroup, time and end dialogs.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::steps::{Stepped, Stepper};
use super::{Intent, Undo};
use crate::engine::catalog::{Contract, Id, Service};
use crate::engine::keys;
use crate::engine::lane::{Endpoint, Lane};
use crate::engine::locks::Resource;
use crate::engine::reading::visible_dialog;
use crate::model::ids::{self, Role};
use crate::model::limits::{MAX_DESCRIPTION_CHARS, MAX_DURATION, MAX_REMOTE_NAME_CHARS, check_name};
use crate::model::{DialogSpec, Ending, Name, Result, ensure, error, system};

impl Stepper<'_> {
    pub fn dialog(&mut self, handle: Uuid) -> Result<Arc<Lane>> {
        visible_dialog(self.lane(handle)?, handle, self.catalog, self.database)
    }

    pub fn locked_dialog(&mut self, handle: Uuid) -> Stepped<Arc<Lane>> {
        let lane = self.dialog(handle)?;
        self.lock(Resource::Group(self.database, lane.group()))?;
        Ok(lane)
    }

    /// The service that a group belongs to, if the group exists.
    fn service_of_group(&mut self, group: Uuid) -> Result<Option<Id>> {
        if let Some(&service) = self.tx.groups.get(&(self.database, group)) {
            return Ok(Some(service));
        }
        let founder = self.lane(ids::founder_of(group))?;
        if let Some(founder) = founder.filter(|lane| lane.group() == group && lane.database == self.database) {
            ensure!(founder.endpoint.is_some(), DialogState 9610, "group {group} holds posts, which no dialog can join");
            return Ok(Some(founder.service));
        }
        let member = self.engine.store.rows().first(&keys::group_members(self.database, group), &[], 1)?.pop();
        member.map(|(_, service)| keys::decode(&service)).transpose()
    }

    fn note_group(&mut self, group: Uuid, service: Id) {
        if self.tx.groups.insert((self.database, group), service).is_none() {
            self.tx.undo.push(Undo::Group(self.database, group));
        }
    }

    pub fn begin(&mut self, spec: &DialogSpec) -> Stepped<Uuid> {
        let service = self.catalog.named::<Service>(self.database, &spec.from_service)?;
        let contract = spec.contract.as_ref().unwrap_or(&const { Name::new_static(system::DEFAULT) }).clone();
        let contract = self.catalog.named::<Contract>(self.database, &contract)?.id;
        check_name("service", &spec.to_service, MAX_REMOTE_NAME_CHARS)?;
        let in_range = spec.lifetime.is_none_or(|lifetime| !lifetime.is_zero() && lifetime <= MAX_DURATION);
        ensure!(in_range, InvalidArgument 8411, "a lifetime must be above 0 and at most {} seconds", MAX_DURATION.as_secs());
        let far_broker = spec.broker_id.as_ref().map(|id| self.catalog.broker_id(self.database, id)).transpose()?;

        let shared_group = match (spec.related, spec.group) {
            (Some(_), Some(_)) => Err(error!(InvalidArgument, "give a related dialog or a group, not both"))?,
            (Some(related), None) => Some(self.dialog(related)?.group()),
            (None, group) => group,
        };
        if let Some(group) = shared_group {
            self.lock(Resource::Group(self.database, group))?;
            ensure!(
                self.service_of_group(group)?.is_none_or(|owner| owner == service.id),
                DialogState 9610,
                "group {group} belongs to a service other than {:?}",
                service.name
            );
            self.note_group(group, service.id);
        }
        let lane = Arc::new(Lane {
            id: ids::with_role(self.engine.ids.next(self.now()), Role::InitiatorHandle),
            database: self.database,
            service: service.id,
            priority: self.catalog.priority(self.database, Some(contract), service.id, Some(&spec.to_service)),
            shared_group,
            endpoint: Some(Box::new(Endpoint {
                far_broker,
                encryption: spec.encryption.unwrap_or(true),
                expires: spec.lifetime.map(|lifetime| self.now() + lifetime),
                ..Endpoint::new(contract, spec.to_service.clone())
            })),
            ..Lane::default()
        });
        self.lock(Resource::Group(self.database, lane.group()))?;
        self.tx.intend(Intent::Begin(lane.clone()), size_of::<Lane>())?;
        self.tx.edit_lane(lane.id).begun = Some(lane.clone());
        Ok(lane.id)
    }

    pub fn move_dialog(&mut self, dialog: Uuid, group: Uuid) -> Stepped<()> {
        let lane = self.locked_dialog(dialog)?;
        self.lock(Resource::Group(self.database, group))?;
        let owner = self.service_of_group(group)?.ok_or_else(|| error!(NotFound 8439, "there is no group {group}"))?;
        ensure!(owner == lane.service, DialogState 8439, "group {group} belongs to another service than dialog {dialog}");
        self.note_group(group, owner);
        self.tx.intend(Intent::Move { dialog, group }, 0)?;
        self.tx.edit_lane(dialog).group = Some(group);
        Ok(())
    }

    pub fn set_timer(&mut self, dialog: Uuid, timeout: Option<Duration>) -> Stepped<()> {
        let lane = self.locked_dialog(dialog)?;
        let due = timeout.map(|timeout| self.now() + timeout);
        if let (Some(timeout), Some(endpoint)) = (timeout, &lane.endpoint) {
            let in_range = !timeout.is_zero() && timeout < MAX_DURATION;
            ensure!(in_range, InvalidArgument 8165, "a timer must be above 0 and below {} seconds", MAX_DURATION.as_secs());
            ensure!(endpoint.can_send(), DialogState 8458, "dialog {dialog} takes no timer in state {}", endpoint.state);
            let in_time = endpoint.expires.is_none() || due <= endpoint.expires;
            ensure!(in_time, InvalidArgument 8410, "the timer would run out after the lifetime of dialog {dialog}");
        }
        Ok(self.tx.intend(Intent::Timer { dialog, due }, 0)?)
    }

    pub fn end(&mut self, dialog: Uuid, ending: &Ending) -> Stepped<()> {
        if let Ending::Error(error) = ending {
            ensure!(error.code >= 1, InvalidArgument 8165, "an error's code must be at least 1, not {}", error.code);
            let fits = error.description.chars().nth(MAX_DESCRIPTION_CHARS).is_none();
            ensure!(fits, Limit 8165, "an error's description is over the limit of {MAX_DESCRIPTION_CHARS} characters");
        }
        // Only a cleanup may touch a side that has ended and is still delivering.
        let lane = self.lane(dialog)?;
        let group = match lane {
            Some(lane)
                if matches!(ending, Ending::Cleanup) && lane.endpoint.is_some() && lane.database == self.database =>
            {
                lane.group()
            }
            lane => visible_dialog(lane, dialog, self.catalog, self.database)?.group(),
        };
        self.lock(Resource::Group(self.database, group))?;
        let bytes = if let Ending::Error(error) = ending { 3 * error.description.len() } else { 0 };
        self.tx.intend(Intent::End { dialog, ending: ending.clone() }, bytes)?;
        self.tx.edit_lane(dialog).has_ended = true;
        Ok(())
    }
}
