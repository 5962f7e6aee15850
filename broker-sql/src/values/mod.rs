//! T-SQL's values, and SQL Server's rules for converting and combining them.

mod convert;
mod operators;
pub mod time;
mod types;
mod xml;
mod xquery;

use broker_core::{Body, Name, Timestamp, Uuid};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

pub use operators::{Comparison, Operator, sort_key};
pub use time::TimeType;
pub use types::{Length, Type};
pub use xml::{Xml, escape};
pub use xquery::XQuery;

use crate::failure::{Result, error};

/// Its order is part of the format of stored rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bit(bool),
    Int(i32),
    BigInt(i64),
    Decimal(Decimal),
    Float(f64),
    /// With whether it is national, and so is UTF-16 as bytes.
    Text(Name, bool),
    /// Bytes that were text remember their encoding.
    Bytes(Body),
    Guid(Uuid),
    /// Ticks of 100 ns since 1970.
    Time(i64, TimeType),
    Xml(Xml),
}

impl Value {
    pub fn national(text: impl Into<Name>) -> Self {
        Self::Text(text.into(), true)
    }

    pub fn number(number: impl TryInto<i64>) -> Self {
        let number = number.try_into().unwrap_or(i64::MAX);
        i32::try_from(number).map_or(Self::BigInt(number), Self::Int)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bit(true))
    }

    pub fn given(self) -> Option<Self> {
        Some(self).filter(|value| !value.is_null())
    }

    pub fn text(&self) -> Result<Name> {
        if let Self::Text(text, _) = self { Ok(text.clone()) } else { self.as_text(true, None).map(Name::from) }
    }

    pub fn integer(&self) -> Result<i64> {
        match self.clone().cast(Type::BigInt)? {
            Self::BigInt(number) => Ok(number),
            _ => Err(error!(8116, "a number is needed, not NULL")),
        }
    }

    pub fn of_parameter(name: &str, given: &broker_core::Value) -> Result<Self> {
        let value = Self::from(given.clone());
        let fits = match given {
            broker_core::Value::Float(number) => number.is_finite(),
            broker_core::Value::Decimal(_) => !value.is_null(),
            _ => true,
        };
        fits.then_some(value).ok_or_else(|| error!(8115, "the parameter {name} is no number that T-SQL can hold"))
    }

    /// Text as an error shows it.
    pub fn quoted(&self) -> String {
        format!("{:.100}", format!("{:?}", self.text().unwrap_or_default()))
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<broker_core::Value> for Value {
    fn from(value: broker_core::Value) -> Self {
        use broker_core::Value as Host;
        match value {
            Host::Null => Self::Null,
            Host::Bool(flag) => Self::Bit(flag),
            Host::Int(number) => Self::number(number),
            Host::Float(number) => Self::Float(number),
            Host::Decimal(digits) => digits.parse().ok().map(Self::Decimal).into(),
            Host::Text(text) => Self::national(text),
            Host::Bytes(bytes) => Self::Bytes(bytes.into()),
            Host::Uuid(id) => Self::Guid(id),
            Host::Time(Timestamp(micros)) => Self::Time(micros.saturating_mul(10), TimeType::DateTime2(7)),
        }
    }
}

impl From<Value> for broker_core::Value {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bit(flag) => Self::Bool(flag),
            Value::Int(number) => Self::Int(number.into()),
            Value::BigInt(number) => Self::Int(number),
            Value::Decimal(number) => Self::Decimal(number.to_string().into()),
            Value::Float(number) => Self::Float(number),
            Value::Bytes(body) => Self::Bytes(body.bytes),
            Value::Guid(id) => Self::Uuid(id),
            Value::Time(ticks, TimeType::DateTime | TimeType::DateTime2(_)) => {
                Self::Time(Timestamp(ticks.div_euclid(10)))
            }
            Value::Text(..) | Value::Time(..) | Value::Xml(_) => Self::Text(value.text().unwrap_or_default()),
        }
    }
}
