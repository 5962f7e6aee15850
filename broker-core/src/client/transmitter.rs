use std::time::Duration;

use uuid::Uuid;

use super::{Async, Broker, Call};
use crate::model::request::{Action, Step};
use crate::model::transmission::*;
use crate::model::{Result, lock};

/// A store's side of a transport. Every answer waits until what it shows is on disk, whatever the broker's durability.
#[derive(Clone)]
pub struct Transmitter(Broker<Async>);

impl<M: super::Mode> Broker<M> {
    /// What a transport works through. Programs use `start_transport` instead.
    pub fn transmitter(&self) -> Transmitter {
        Transmitter(self.clone().into_mode())
    }
}

impl Transmitter {
    /// Has closing the broker stop the transport first, so that its port is free by the time that `close` returns.
    pub fn before_close(&self, stop: impl FnOnce() + Send + 'static) {
        lock(&self.0.handle.link().before_close).push(Box::new(stop));
    }

    fn ask<T: TryFrom<crate::model::request::Reply, Error = crate::Error> + 'static>(
        &self,
        request: Transmit,
    ) -> Result<T> {
        Call::new(self.0.ask(Action::Transmit(Box::new(request)))).wait()
    }

    /// Waits until there may be something new to send since `version`, and gives the new version.
    pub fn change(&self, version: Option<u64>) -> Call<u64> {
        self.0.transaction().step(Step::AwaitChange { of_outbound: true, version, timeout: Duration::MAX })
    }

    /// Everywhere that there is something to send, or that something may come from.
    pub fn destinations(&self) -> Result<Vec<Destination>> {
        self.ask(Transmit::Destinations)
    }

    /// Where a service that another store asks for is.
    pub fn locate(&self, target: Target) -> Result<Location> {
        self.ask(Transmit::Locate(target))
    }

    /// Shares some of a destination's dialogs out among the stores that have its service. Each stays with its store.
    pub fn pin(&self, destination: Uuid, copies: Vec<StoreId>) -> Result<()> {
        self.ask(Transmit::Pin { destination, copies })
    }

    /// The next frame for a store.
    pub fn collect(&self, request: Collect) -> Result<Collected> {
        self.ask::<Box<Collected>>(Transmit::Collect(request)).map(|collected| *collected)
    }

    /// Takes frames that are known to have come from a trusted store, in one commit.
    pub fn deliver(&self, peer: StoreId, frames: Vec<Frame>) -> Result<Delivered> {
        self.ask::<Box<Delivered>>(Transmit::Deliver(peer, frames)).map(|delivered| *delivered)
    }

    /// Says how the transport is getting on, or with `None` that it has stopped.
    pub fn report(&self, report: Option<Report>) -> Result<()> {
        self.ask(Transmit::Report(report))
    }
}
