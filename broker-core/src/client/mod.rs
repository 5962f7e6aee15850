//! The public API. It is the same whether or not the engine is in this process.

mod activation;
mod broker;
mod diagnosis;
mod leader;
mod link;
mod listing;
mod mode;
mod objects;
mod options;
mod recovering;
mod session;
mod transaction;
mod transmitter;

pub use activation::{Activate, Activation, HandlerFailure, Reader};
pub use broker::Broker;
pub use diagnosis::{Finding, Subject};
pub use listing::Listing;
pub use mode::{Async, Blocking, Call, Mode};
pub use options::Options;
pub use transaction::Transaction;
pub use transmitter::Transmitter;
