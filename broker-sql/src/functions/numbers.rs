//! Functions on numbers, dates and NULL.

use broker_core::Uuid;
use rust_decimal::{Decimal, RoundingStrategy};

use super::functions;
use crate::failure::{Result, error};
use crate::values::time::{self, Part};
use crate::values::{Comparison, Operator, TimeType, Type, Value};

functions! {
    "nullif" (2..=2) or NULL => |_, it| if Comparison::EQUAL.apply(&it[0], &it[1])?.is_true() { Value::Null } else { it[0].clone() };
    "isnumeric" (1..=1) or NULL => |_, it| Value::Int(it[0].text()?.trim().parse().is_ok_and(f64::is_finite).into());
    "isdate" (1..=1) or NULL => |_, it| Value::Int((!it[0].is_null() && moment(&it[0]).is_ok()).into());
    "abs" (1..=1) => |_, it| Operator::Multiply.apply(&it[0], &Value::Int(sign(&it[0])?))?;
    "sign" (1..=1) => |_, it| Value::Int(sign(&it[0])?);
    "floor" (1..=1) => |_, it| whole(&it[0], f64::floor, Decimal::floor);
    "ceiling" (1..=1) => |_, it| whole(&it[0], f64::ceil, Decimal::ceil);
    "round" (2..=3) => |_, it| round(&it[0], it[1].integer()?, it.get(2).map_or(Ok(0), Value::integer)? != 0)?;
    "power" (2..=2) => |_, it| real(float(&it[0])?.powf(float(&it[1])?))?.cast(Type::of(&it[0]))?;
    "sqrt" (1..=1) => |_, it| real(float(&it[0])?.sqrt())?;
    "rand" (0..=0) => |_, _| Value::Float((Uuid::new_v4().as_u128() % (1 << 53)) as f64 / (1u64 << 53) as f64);
    "newid newsequentialid" (0..=0) => |_, _| Value::Guid(Uuid::new_v4());
    "checksum" (1..=254) or NULL => |_, it| {
        let key = crate::values::sort_key(it);
        Value::Int(key.into_iter().fold(0, |sum: i32, byte| sum.wrapping_mul(31).wrapping_add(byte.into())))
    };
    "getdate getutcdate current_timestamp" (0..=0) => |_, _| TimeType::DateTime.fit(time::now())?;
    "sysdatetime sysutcdatetime" (0..=0) => |_, _| TimeType::DateTime2(7).fit(time::now())?;
    "year" (1..=1) => |_, it| Value::number(Part::Months(12).of(moment(&it[0])?.0));
    "month" (1..=1) => |_, it| Value::number(Part::Months(1).of(moment(&it[0])?.0));
    "day" (1..=1) => |_, it| Value::number(Part::Ticks(time::DAY).of(moment(&it[0])?.0));
    "datepart" (2..=2) => |_, it| Value::number(part(it)?.of(moment(&it[1])?.0));
    "datename" (2..=2) => |_, it| Value::national(match (part(it)?, moment(&it[1])?.0) {
        (Part::Months(1), ticks) => time::civil(ticks).strftime("%B").to_string(),
        (Part::Weekday, ticks) => time::civil(ticks).strftime("%A").to_string(),
        (part, ticks) => part.of(ticks).to_string(),
    });
    "dateadd" (3..=3) => |_, it| {
        let (ticks, kind) = moment(&it[2])?;
        kind.fit(part(it)?.add(it[1].integer()?, ticks).ok_or_else(|| error!(517, "the date is out of range"))?)?
    };
    "datediff" (3..=3) => |_, it| difference(it)?.cast(Type::Int)?;
    "datediff_big" (3..=3) => |_, it| difference(it)?;
}

fn float(value: &Value) -> Result<f64> {
    value.as_float(Type::Float)
}

fn real(number: f64) -> Result<Value> {
    number.is_finite().then_some(Value::Float(number)).ok_or_else(|| error!(3623, "the result is not a number"))
}

fn sign(value: &Value) -> Result<i32> {
    value.compare(&Value::Int(0)).map(|order| order as i32)
}

fn whole(value: &Value, of_float: fn(f64) -> f64, of_decimal: fn(&Decimal) -> Decimal) -> Value {
    match value {
        Value::Float(number) => Value::Float(of_float(*number)),
        Value::Decimal(number) => Value::Decimal(of_decimal(number)),
        other => other.clone(),
    }
}

fn round(value: &Value, digits: i64, truncates: bool) -> Result<Value> {
    let strategy = if truncates { RoundingStrategy::ToZero } else { RoundingStrategy::MidpointAwayFromZero };
    let (kind, unit) = (Type::of(value), Decimal::from(10i128.pow(digits.clamp(-28, 0).unsigned_abs() as u32)));
    let rounded = (value.as_decimal(kind)? / unit).round_dp_with_strategy(digits.clamp(0, 28) as u32, strategy);
    Operator::Multiply.apply(&Value::Decimal(rounded), &Value::Decimal(unit))?.cast(kind)
}

fn part(arguments: &[Value]) -> Result<Part> {
    Part::named(&arguments[0].text()?)
}

fn moment(value: &Value) -> Result<(i64, TimeType)> {
    match value {
        Value::Time(ticks, kind) => Ok((*ticks, *kind)),
        _ => moment(&value.clone().cast(Type::Time(TimeType::DateTime))?),
    }
}

fn difference(arguments: &[Value]) -> Result<Value> {
    let count = |value| Ok::<_, Box<crate::SqlError>>(Value::BigInt(part(arguments)?.count(moment(value)?.0)));
    Operator::Subtract.apply(&count(&arguments[2])?, &count(&arguments[1])?)
}
