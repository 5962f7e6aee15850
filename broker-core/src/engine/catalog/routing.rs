//! Finding the service that a dialog or post is for.

use uuid::Uuid;

use super::*;
use crate::engine::lane::Parking;
use crate::model::limits::{MAX_NAME_CHARS, MAX_REMOTE_NAME_CHARS, check_name};
use crate::model::transmission::{Location, Target};
use crate::model::{DialogError, ensure};

pub(super) const CURRENT_DATABASE: &str = "current database";

pub(in crate::engine) enum Destination {
    Local(Shared<Service>),
    /// In another store.
    Far,
    /// Something that an operator could still fix.
    Waits(Parking),
    Refused(DialogError),
}

pub(in crate::engine) enum PostTarget {
    Local(Shared<Service>),
    Far,
}

fn is_network_address(address: &str) -> bool {
    let Some((scheme, rest)) = address.split_once("://") else { return false };
    let (server, peer) = rest.split_once('/').unwrap_or((rest, ""));
    let Some((host, port)) = server.rsplit_once(':') else { return false };
    scheme.eq_ignore_ascii_case(if peer.is_empty() { "tcp" } else { "nats" })
        && !host.is_empty()
        && port.parse::<u16>().is_ok_and(|port| port > 0)
}

impl Route {
    fn is_local(&self) -> bool {
        self.address.eq_ignore_ascii_case("LOCAL")
    }

    fn is_transport(&self) -> bool {
        self.address.eq_ignore_ascii_case("TRANSPORT")
    }

    /// Where it leads a service outside this store, best first. TRANSPORT takes that from the service's name.
    fn addresses(&self, service: &str) -> Vec<Name> {
        let own = service.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        let first = if self.is_transport() { own.into() } else { self.address.clone() };
        [first].into_iter().chain(self.mirror_address.clone()).filter(|address| is_network_address(address)).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let texts = [Some(&self.address), self.mirror_address.as_ref(), self.service.as_ref(), self.broker_id.as_ref()];
        for text in texts.into_iter().flatten() {
            ensure!(!text.is_empty(), InvalidArgument 9659, "a route needs an address, and takes no empty setting");
            check_name("route setting", text, MAX_REMOTE_NAME_CHARS).map_err(|error| error.numbered(9660))?;
        }
        let (address, named) = (&self.address, self.service.is_some());
        let is_keyword = self.is_local() || self.is_transport();
        ensure!(
            (is_keyword || is_network_address(address)) && self.mirror_address.as_deref().is_none_or(is_network_address),
            InvalidArgument 9744,
            "a route's address is LOCAL, TRANSPORT, tcp://host:port or nats://host:port/peer, not {address:?}"
        );
        ensure!(named || self.broker_id.is_none(), InvalidArgument 9662, "a route with a broker id needs a service");
        ensure!(!named || !self.is_transport(), InvalidArgument 9745, "a TRANSPORT route cannot name a service");
        ensure!(self.lifetime.is_none_or(|time| !time.is_zero()), InvalidArgument 9746, "a route's lifetime cannot be 0");
        if let Some(mirror) = &self.mirror_address {
            ensure!(self.broker_id.is_some(), InvalidArgument 9661, "a mirror address needs a service and a broker id");
            ensure!(!is_keyword, InvalidArgument 9743, "a route to {address} cannot have a mirror address");
            ensure!(mirror != address, InvalidArgument 9747, "a mirror address must differ from the address");
        }
        Ok(())
    }
}

impl Catalog {
    /// A broker id as a program gave it, in the form that is stored.
    pub fn broker_id(&self, database: Id, given: &str) -> Result<Name> {
        check_name("broker", given, MAX_NAME_CHARS).map_err(|error| error.numbered(8413))?;
        Ok(match self.get::<Database>(database).filter(|_| given.eq_ignore_ascii_case(CURRENT_DATABASE)) {
            Some(database) => database.broker_id.to_string().into(),
            None => given.to_lowercase_smolstr(),
        })
    }

    /// The routes of the first matching step that has any.
    fn matching_routes(&self, from: Id, service: &Name, broker_id: Option<&str>, now: Timestamp) -> Vec<&Route> {
        let step = |route: &Route| match (&route.service, &route.broker_id, broker_id) {
            (None, ..) => Some(3),
            (Some(name), ..) if name != service => None,
            (_, Some(id), Some(wanted)) => id.eq_ignore_ascii_case(wanted).then_some(0),
            (_, None, _) => Some(1),
            (_, Some(_), None) => Some(2),
        };
        let live = self.all::<Route>(from).filter(|route| route.expires.is_none_or(|expires| expires > now));
        let mut routes: Vec<&Route> = live.map(|route| &route.object).filter(|route| step(route).is_some()).collect();
        let first = routes.iter().filter_map(|route| step(route)).min();
        routes.retain(|route| step(route) == first);
        routes
    }

    pub fn route(&self, from: Id, service: &Name, broker_id: Option<&str>, now: Timestamp) -> Destination {
        let routes = self.matching_routes(from, service, broker_id, now);
        let mut local = None;
        if routes.iter().all(|route| route.mirror_address.is_none()) {
            for route in routes.iter().filter(|route| route.is_local()) {
                match self.find_local(from, service, broker_id.or(route.broker_id.as_deref())) {
                    found @ Destination::Local(_) => return found,
                    other => local = Some(other),
                }
            }
        }
        if routes.iter().any(|route| !route.addresses(service).is_empty()) {
            return Destination::Far;
        }
        match local.or_else(|| broker_id.map(|id| self.find_local(from, service, Some(id)))) {
            // Only the dialog's own broker id makes a missing service final.
            Some(Destination::Refused(error)) if broker_id.is_none() => {
                Destination::Waits(Parking::new(9796, error.description))
            }
            Some(destination) => destination,
            None => Destination::Waits(Parking::new(9750, format!("no route matches service {service:?}"))),
        }
    }

    pub fn find_local(&self, from: Id, service: &Name, broker_id: Option<&str>) -> Destination {
        let waits = |number, text| Destination::Waits(Parking::new(number, text));
        let Some(broker_id) = broker_id else {
            let usable =
                |database: &Shared<Database>| self.find::<Service>(database.id, service).filter(|_| database.enabled);
            return match self.get(from).and_then(usable).or_else(|| self.every().find_map(usable)) {
                Some(found) => Destination::Local(found.clone()),
                None => waits(9793, format!("there is no service {service:?} in a database whose broker is enabled")),
            };
        };
        let wanted = Uuid::try_parse(broker_id).ok();
        let Some(database) = self.every::<Database>().find(|database| Some(database.broker_id) == wanted) else {
            return waits(9795, format!("no database in this store has the broker id {broker_id:?}"));
        };
        if let Some(parking) = self.disabled_broker(database.id, 28012) {
            return Destination::Waits(parking);
        }
        match self.find::<Service>(database.id, service) {
            Some(found) => Destination::Local(found.clone()),
            None => Destination::Refused(DialogError {
                code: -8490,
                description: format!("database {:?} has no service {service:?}", database.name),
            }),
        }
    }

    /// The addresses of each copy of a service, by the routes that are preferred: those with a mirror, then TCP or NATS,
    /// then TRANSPORT.
    pub fn copies(&self, from: Id, target: &Target, now: Timestamp) -> Vec<Vec<Name>> {
        let mut routes = self.matching_routes(from, &target.service, target.broker_id.as_deref(), now);
        routes.retain(|route| !route.addresses(&target.service).is_empty());
        let rank = |route: &&Route| (route.mirror_address.is_none(), route.is_transport());
        let best = routes.iter().map(rank).min();
        routes
            .into_iter()
            .filter(|route| Some(rank(route)) == best)
            .map(|route| route.addresses(&target.service))
            .collect()
    }

    /// For another store that asks. The routes of the first of `databases` that has any say where else it is.
    pub fn locate(&self, databases: &[Id], target: &Target, now: Timestamp) -> Location {
        let Destination::Waits(parking) = self.find_local(SHARED, &target.service, target.broker_id.as_deref()) else {
            return Location::Here;
        };
        let mut ways = databases.iter().map(|&database| self.copies(database, target, now).concat());
        ways.find(|addresses| !addresses.is_empty()).map_or(Location::Unknown(parking.text), Location::Beyond)
    }

    /// The service that a post is for: this database's, or else wherever a route leads.
    pub fn post_target(&self, from: Id, service: &Name, now: impl FnOnce() -> Timestamp) -> Result<PostTarget> {
        self.named(from, service).cloned().map(PostTarget::Local).or_else(|missing| {
            match self.route(from, service, None, now()) {
                Destination::Local(found) => Ok(PostTarget::Local(found)),
                Destination::Far => check_name("service", service, MAX_REMOTE_NAME_CHARS).map(|()| PostTarget::Far),
                _ => Err(missing),
            }
        })
    }

    pub fn accepted_contract(&self, service: &Entry<Service>, name: &Name) -> Result<Id, DialogError> {
        let (code, description) = match self.find::<Contract>(service.database, name) {
            Some(contract) if service.contracts.contains(&contract.id) => return Ok(contract.id),
            Some(_) => (-8408, format!("service {:?} does not accept the contract {name:?}", service.name)),
            None => (-8425, format!("the target's database has no contract {name:?}")),
        };
        Err(DialogError { code, description })
    }

    pub fn check_post(&self, service: &Entry<Service>, message_type: &Entry<MessageType>) -> Result<()> {
        let allows =
            |&id| self.get::<Contract>(id).is_some_and(|contract| contract.lets_initiator_send(message_type.id));
        let (name, message_type) = (&service.name, &message_type.name);
        ensure!(service.contracts.iter().any(allows), Contract 8431, "service {name:?} has no contract that lets an initiator send {message_type:?}");
        Ok(())
    }

    /// Why messages cannot go from a database to a service of this store at the moment.
    pub fn obstacle(&self, from: Id, to: Id) -> Option<Parking> {
        let queue = self.queue_of(to)?;
        self.disabled_broker(from, 9791)
            .or_else(|| self.disabled_broker(queue.database, 28012))
            .or_else(|| (!queue.enabled).then(|| Parking::new(28021, format!("queue {:?} is disabled", queue.name))))
    }

    pub fn disabled_broker(&self, database: Id, number: i32) -> Option<Parking> {
        let database = self.get::<Database>(database).filter(|database| !database.enabled)?;
        Some(Parking::new(number, format!("the broker of database {:?} is disabled", database.name)))
    }
}
