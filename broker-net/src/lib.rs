//! Dialogs between machines, and clients on other machines. Every connection is TLS, and each store accepts only the
//! stores and tokens that it has been told to.
//!
//! ```
//! use std::time::Duration;
//!
//! use broker_core::{Broker, Receive, RouteSpec};
//! use broker_net::{Listen, Network};
//!
//! # let folder = tempfile::tempdir()?;
//! let (shop, bank) = (Broker::open(folder.path().join("shop"))?, Broker::open(folder.path().join("bank"))?);
//! shop.trust("bank", &bank.identity()?, None)?;
//! bank.trust("shop", &shop.identity()?, Some(vec!["Billing".into()]))?;
//! bank.create_service("Billing")?;
//! let listening = bank.start_transport(Listen::on("127.0.0.1:0"))?;
//!
//! let address = format!("tcp://{}", listening.address().unwrap());
//! shop.create_route(RouteSpec::new("to the bank").address(address).service("Billing"))?;
//! let sending = shop.start_transport(Listen::default())?;
//! shop.run(|tx| tx.post("Billing", "charge order 17"))?;
//!
//! let messages = bank.run(|tx| tx.receive("Billing", Receive::one().wait(Duration::from_secs(30))))?;
//! assert_eq!(messages[0].peer(), Some("shop"));
//! # sending.stop()?; listening.stop()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clients;
mod identity;
mod links;
mod nats;
pub mod node;
mod tls;
mod transport;

use broker_core::{Broker, Ddl, Definition, Mode, Name, ObjectKind, PeerSpec, Result, Rights, TokenSpec, unblock};

pub use clients::{connect, connect_async};
pub use identity::{Certificate, Identity};
pub use transport::{Listen, Transport};

/// The change to the catalog that [`Network::trust`] makes, for use in a transaction.
pub fn trust_ddl(name: impl Into<Name>, certificate: &str, services: Option<Vec<Name>>) -> Result<Ddl> {
    let certificate = Certificate::from_pem(certificate)?;
    let (store, certificate) = (certificate.store(), certificate.to_pem());
    Ok(Ddl::Create(Definition::Peer(PeerSpec { name: name.into(), store, certificate, services })))
}

/// What a broker can do across a network.
pub trait Network<M: Mode> {
    /// The store's public certificate, as PEM, which is made at first use. Other stores trust it, and clients pin it.
    fn identity(&self) -> M::Output<String>;
    /// Accepts the store with this certificate, and lets it send to `services`, or with `None` to all. Trusting a
    /// name again replaces what it had.
    fn trust(&self, name: impl Into<Name>, certificate: &str, services: Option<Vec<Name>>) -> M::Output<()>;
    /// Stops accepting a store, at once. Messages for it wait.
    fn untrust(&self, name: impl Into<Name>) -> M::Output<()>;
    /// Makes a token for remote clients, and returns its secret, which is not stored.
    fn create_token(&self, name: impl Into<Name>, rights: Rights) -> M::Output<String>;
    /// Refuses a token from its next request on.
    fn revoke_token(&self, name: impl Into<Name>) -> M::Output<()>;
    /// Sends and receives messages for the whole store, on threads of this process.
    fn start_transport(&self, listen: Listen) -> M::Output<Transport<M>>;
}

impl<M: Mode> Network<M> for Broker<M> {
    fn identity(&self) -> M::Output<String> {
        let folder = self.folder();
        M::run(unblock(move || Ok(Identity::of(folder.as_deref())?.certificate().to_pem())))
    }

    fn trust(&self, name: impl Into<Name>, certificate: &str, services: Option<Vec<Name>>) -> M::Output<()> {
        let (broker, ddl) = (self.clone().into_mode::<broker_core::Async>(), trust_ddl(name, certificate, services));
        M::run(async move { broker.define(ddl?).await })
    }

    fn untrust(&self, name: impl Into<Name>) -> M::Output<()> {
        self.define(Ddl::Drop(ObjectKind::Peer, name.into()))
    }

    fn create_token(&self, name: impl Into<Name>, rights: Rights) -> M::Output<String> {
        let (broker, name) = (self.clone().into_mode::<broker_core::Async>(), name.into());
        M::run(async move {
            let secret = hex::encode(identity::random_bytes::<32>()?);
            let token = TokenSpec { name, hash: identity::hash(secret.as_bytes()), rights };
            broker.define(Ddl::CreateNew(Definition::Token(token))).await.map(|()| secret)
        })
    }

    fn revoke_token(&self, name: impl Into<Name>) -> M::Output<()> {
        self.define(Ddl::Drop(ObjectKind::Token, name.into()))
    }

    fn start_transport(&self, listen: Listen) -> M::Output<Transport<M>> {
        let broker = self.clone().into_mode();
        M::run(unblock(move || Transport::start(broker, listen)))
    }
}
