//! The nouns of the broker. Nothing here knows how they are stored or served.

mod body;
mod by_series;
mod definitions;
mod error;
pub(crate) mod followers;
pub(crate) mod ids;
pub mod limits;
mod message;
mod operations;
mod outgoing;
mod reports;
pub(crate) mod request;
pub mod system;
mod time;
pub mod transmission;
mod words;

pub use body::*;
pub use definitions::*;
pub use error::*;
pub use message::*;
pub use operations::*;
pub use outgoing::*;
pub use reports::*;
pub use time::*;
pub use words::*;

/// The name of a broker object. Cloning one never allocates.
pub type Name = smol_str::SmolStr;

/// Adds a builder method for each listed optional field.
macro_rules! setters {
    ($type:ty { $($(#[$doc:meta])* $field:ident: $value:ty),* $(,)? }) => {
        impl $type {
            $(
                $(#[$doc])*
                #[must_use]
                pub fn $field(mut self, $field: $value) -> Self {
                    self.$field = Some($field.into());
                    self
                }
            )*
        }
    };
}
pub(crate) use setters;
