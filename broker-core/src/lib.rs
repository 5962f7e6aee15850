//! Service Broker as an embedded library: two-way dialogs, delivered exactly once and in order, one worker per
//! conversation group, and receive + state change + reply in one commit.
//!
//! ```
//! use broker_core::{Broker, DialogSpec, Kind, Receive};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("shop.broker");
//! let broker = Broker::open(path)?;
//! broker.create_service("Shop")?;
//! broker.create_service("Billing")?;
//!
//! let tx = broker.transaction();
//! let dialog = tx.begin_dialog(DialogSpec::between("Shop", "Billing"))?;
//! tx.send(dialog, "charge order 17")?;
//! tx.commit()?;
//!
//! // The receive, the new state and the reply reach the disk together, or not at all.
//! let tx = broker.transaction();
//! for message in tx.receive("Billing", Receive::up_to(32))? {
//!     if let (Kind::Application, Some(dialog)) = (message.kind(), message.dialog()) {
//!         tx.put("charges", message.id(), message.body().clone())?;
//!         tx.send(dialog, "paid")?;
//!     }
//! }
//! tx.commit()?;
//!
//! let replies = broker.run(|tx| tx.receive("Shop", Receive::one().dialog(dialog)))?;
//! assert_eq!(replies[0].text()?, "paid");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Broker`] and [`Transaction`] block. With the mode [`Async`], the same methods return futures that run on any
//! executor.

mod client;
mod engine;
mod host;
mod model;
mod platform;
mod sharing;
mod store;

pub use bytes::Bytes;
pub use client::*;
pub use host::unblock;
pub use model::*;
pub use platform::{Private, try_send};
pub use sharing::{Dial, Pipe};
pub use store::{Disk, DiskFile, IDENTITY_FILE, Scratch};
pub use uuid::Uuid;
