//! The protocol between stores, with no sockets, threads or clock, so that it can be simulated.
//!
//! A driver tells a [`Node`] of [`Event`]s and the time, and carries out the [`Order`]s that it gives back.

mod finding;
mod sending;
mod wire;

use std::collections::BTreeMap;
use std::time::Duration;

use broker_core::transmission::{Report, StoreId, Target};
use broker_core::{Broker, Name, Result, Transmitter, View};

pub use wire::{MAX_WIRE_BYTES, Wire};

use crate::identity::{Certificate, Identity};
use finding::{Dialing, Search};
use sending::Window;
use wire::{Assembly, Letter, Piece};

/// How many forwarders a message may pass.
const HOPS: u8 = 32;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Names a connection. The driver chooses it, and never uses it again.
pub type LinkId = u64;

/// What has happened.
pub enum Event {
    /// A connection is ready.
    Connected {
        /// The connection.
        link: LinkId,
        /// What was dialled, or `None` if the other side called.
        address: Option<Name>,
        /// The store that has proved to be at the other end, or `None` for NATS.
        neighbour: Option<StoreId>,
    },
    /// An address could not be reached, for this reason.
    Unreachable(Name, String),
    /// A connection has gone.
    Disconnected(LinkId),
    /// Something has come.
    Received(LinkId, Wire),
    /// The store's objects have changed.
    CatalogChanged,
}

/// What the driver is to do.
pub enum Order {
    /// Connect, and report either way.
    Dial(Name),
    /// Send something, in order, unless it is bulk, which all else may overtake.
    Send(LinkId, Wire),
    /// Hang up.
    Close(LinkId),
}

/// When to try something again.
#[derive(Clone, Copy, Default)]
struct Retry {
    at: Duration,
    pause: Duration,
}

impl Retry {
    fn put_off(&mut self, now: Duration) {
        self.pause = (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.at = now + self.pause;
    }
}

struct Link {
    address: Option<Name>,
    neighbour: Option<StoreId>,
}

/// One store's side of the protocol. Time is whatever has passed since some moment of the driver's choice.
pub struct Node {
    broker: Broker,
    store: Transmitter,
    identity: Identity,
    id: StoreId,
    forwards: bool,
    trusted: BTreeMap<StoreId, (Name, Certificate)>,
    /// Addresses that it stays connected to whether or not it has anything to send.
    inboxes: Vec<Name>,
    links: BTreeMap<LinkId, Link>,
    dialings: BTreeMap<Name, Dialing>,
    searches: BTreeMap<(Name, Target), Search>,
    /// The link that each store was last heard on, and when.
    paths: BTreeMap<StoreId, (LinkId, Duration)>,
    windows: BTreeMap<StoreId, Window>,
    assemblies: BTreeMap<(LinkId, StoreId), Assembly>,
    /// What has come since the last poll.
    arrived: BTreeMap<StoreId, sending::Arrived>,
    last_number: u64,
    orders: Vec<Order>,
    now: Duration,
    wakes_at: Duration,
}

impl Node {
    /// Its numbers start at `first_number`, which should differ from run to run so that no old answer fits a new question.
    pub fn new(broker: Broker, identity: Identity, forwards: bool, first_number: u64) -> Result<Self> {
        let (trusted, links, dialings, searches, paths, windows, assemblies, arrived, orders, now, wakes_at) =
            Default::default();
        let (store, id, last_number) = (broker.transmitter(), identity.certificate().store(), first_number >> 1);
        let mut node = Self {
            broker,
            store,
            identity,
            id,
            forwards,
            trusted,
            inboxes: Vec::new(),
            links,
            dialings,
            searches,
            paths,
            windows,
            assemblies,
            arrived,
            last_number,
            orders,
            now,
            wakes_at,
        };
        node.read_catalog().map(|()| node)
    }

    /// What this store calls another, if it trusts it.
    pub fn name_of(&self, store: StoreId) -> Option<&Name> {
        self.trusted.get(&store).map(|(name, _)| name)
    }

    /// The stores that it trusts.
    pub fn trusted(&self) -> impl Iterator<Item = StoreId> {
        self.trusted.keys().copied()
    }

    /// Has it stay connected to NATS servers where others may leave things for it.
    pub fn stay_connected(&mut self, addresses: Vec<Name>) {
        self.inboxes = addresses;
    }

    fn read_catalog(&mut self) -> Result<()> {
        let peers = self.broker.view(View::Peers).all()?;
        self.trusted.clear();
        for row in peers {
            let certificate = Certificate::from_pem(row.text("certificate"));
            self.trusted
                .extend(certificate.map(|certificate| (certificate.store(), (row.text("name").into(), certificate))));
        }
        let is_distrusted = |link: &Link| link.neighbour.is_some_and(|store| !self.trusted.contains_key(&store));
        for link in self.links.iter().filter(|(_, link)| is_distrusted(link)).map(|(id, _)| *id).collect::<Vec<_>>() {
            self.orders.push(Order::Close(link));
            self.disconnect(link);
        }
        self.searches.clear();
        self.hurry();
        Ok(())
    }

    fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn wake_by(&mut self, time: Duration) {
        self.wakes_at = self.wakes_at.min(time);
    }

    /// Takes note of an event. Nothing reaches the store until [`poll`](Self::poll).
    pub fn handle(&mut self, event: Event, now: Duration) -> Result<()> {
        self.now = now;
        match event {
            Event::Connected { link, address, neighbour } => self.connect(link, Link { address, neighbour }),
            Event::Unreachable(address, reason) => self.dialings.entry(address).or_default().fail(reason, now),
            Event::Disconnected(link) => self.disconnect(link),
            Event::Received(link, wire) if self.links.contains_key(&link) => self.receive(link, wire)?,
            Event::Received(..) => {}
            Event::CatalogChanged => self.read_catalog()?,
        }
        Ok(())
    }

    fn receive(&mut self, link: LinkId, wire: Wire) -> Result<()> {
        match wire.0 {
            wire::Content::Ping => {}
            wire::Content::Locate(question) => self.answer_search(link, question)?,
            wire::Content::Unknown(refusal) if refusal.to == self.id => self.hear_refusal(link, refusal),
            wire::Content::Piece(piece) if piece.to == self.id => self.take_piece(link, piece),
            passing => self.pass_on(link, passing),
        }
        Ok(())
    }

    fn is_direct(&self, link: LinkId, store: StoreId) -> bool {
        self.links.get(&link).is_some_and(|link| link.neighbour == Some(store))
    }

    fn take_piece(&mut self, link: LinkId, piece: Piece) {
        let (from, is_direct) = (piece.from, self.is_direct(link, piece.from));
        let Some((_, certificate)) = self.trusted.get(&from) else { return };
        let Some(whole) = self.assemblies.entry((link, from)).or_default().add(piece) else { return };
        let plain = if is_direct { Some(whole) } else { self.identity.unseal(certificate, &whole).map(Into::into) };
        let Some(letter) = plain.and_then(|plain| postcard::from_bytes(&plain).ok()) else { return };
        self.learn_path(from, link);
        match letter {
            Letter::Here(question) => self.hear_found(link, question, from),
            Letter::Frame { number, answers, frame } => {
                let arrived = self.arrived.entry(from).or_default();
                arrived.to_answer.extend(number);
                arrived.answered.extend(answers);
                arrived.frames.push(frame);
            }
        }
    }

    /// Sends a letter, sealed unless the link itself ends at `to`. Returns its size.
    fn post(&mut self, link: LinkId, to: StoreId, letter: &Letter) -> usize {
        let (Some((_, certificate)), Ok(plain)) = (self.trusted.get(&to), postcard::to_vec(letter)) else {
            return 0;
        };
        let bytes =
            if self.is_direct(link, to) { plain } else { self.identity.seal(certificate, &plain).unwrap_or_default() };
        let (size, number) = (bytes.len(), self.number());
        self.orders.extend(wire::cut(self.id, to, number, bytes.into()).map(|piece| Order::Send(link, piece)));
        size
    }

    /// Gives the store what has come, and sends what is due. Returns how it is getting on, with its tries at times rather
    /// than after them, and when to poll again if nothing happens and the store has nothing new.
    pub fn poll(&mut self, now: Duration) -> Result<(Report, Duration)> {
        (self.now, self.wakes_at) = (now, Duration::MAX);
        while let Some((peer, frames)) = self.arrived.pop_first() {
            self.deliver(peer, frames)?;
        }
        self.inboxes.clone().iter().for_each(|address| drop(self.link_to(address)));
        let mut report = Report::default();
        for destination in self.store.destinations()? {
            let obstacle = if destination.is_pinned { self.serve(&destination)? } else { self.pin(&destination)? };
            report.obstacles.extend(
                obstacle
                    .filter(|obstacle| destination.has_messages && !obstacle.0.is_empty())
                    .map(|(reason, retry)| (destination.id, reason, retry.at)),
            );
        }
        Ok((report, self.wakes_at))
    }

    /// What the driver is to do, in order.
    pub fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }
}
