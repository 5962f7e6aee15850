//! T-SQL for broker programs: Service Broker's statements, and enough of the language around them that existing
//! scripts run unchanged.
//!
//! ```
//! use broker_core::{Broker, Value};
//! use broker_sql::{Execute, Sql};
//!
//! let broker = Broker::for_testing()?;
//! broker.create_service("Shop")?;
//! broker.run(|tx| tx.post("Shop", "teapot"))?;
//! let sql = Sql::new("RECEIVE @label + CAST(message_body AS nvarchar(max)) FROM Shop").bind("label", "order: ");
//! assert_eq!(broker.execute(sql)?[0].rows, [[Value::from("order: teapot")]]);
//! # Ok::<(), broker_core::Error>(())
//! ```

mod activation;
mod execute;
mod failure;
mod functions;
mod parser;
mod queries;
mod run;
mod script;
mod syntax;
mod values;

pub use activation::{ActivateProcedures, Procedures};
pub use execute::{Execute, Sql};
pub use failure::SqlError;
pub use run::{Connection, Event, Interrupt, ResultSet};
pub use script::ends_batch;
