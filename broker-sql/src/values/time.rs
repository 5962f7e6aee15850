//! Dates and times, as ticks of 100 ns since 1970. Every time is UTC.

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, Span};
use serde::{Deserialize, Serialize};

use super::Value;
use crate::failure::{Result, ensure, error, unsupported};

pub const SECOND: i64 = 10_000_000;
pub const DAY: i64 = 86_400 * SECOND;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// 1900-01-01, which is day 0 and the date of a bare time.
const BASE: i64 = -25_567 * DAY;
/// From the year 1 to the year 9999.
const RANGE: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

/// Its order is part of the format of stored rows.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TimeType {
    Date,
    /// With the digits of its fraction.
    Time(u8),
    Minutes,
    DateTime,
    DateTime2(u8),
}

impl TimeType {
    pub fn fit(self, ticks: i64) -> Result<Value> {
        ensure!(RANGE.contains(&ticks), 242, "the date is out of range");
        let round = |unit: i64| (ticks + unit / 2).div_euclid(unit) * unit;
        let fitted = match self {
            Self::Date => ticks - ticks.rem_euclid(DAY),
            Self::Time(digits) => BASE + round(10i64.pow(7 - u32::from(digits))).rem_euclid(DAY),
            Self::Minutes => round(60 * SECOND),
            // Three-hundredths of a second, shown to the millisecond.
            Self::DateTime => ((ticks * 3 + 50_000).div_euclid(100_000) * 10 + 1).div_euclid(3) * 10_000,
            Self::DateTime2(digits) => round(10i64.pow(7 - u32::from(digits))),
        };
        Ok(Value::Time(fitted, self))
    }
}

pub fn now() -> i64 {
    (jiff::Timestamp::now().as_nanosecond() / 100) as i64
}

pub fn civil(ticks: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::new(ticks / SECOND, (ticks % SECOND * 100) as i32))
}

pub fn ticks_of(time: DateTime) -> i64 {
    (time.duration_since(EPOCH).as_nanos() / 100) as i64
}

pub fn from_days(days: f64) -> i64 {
    BASE.saturating_add((days * DAY as f64) as i64)
}

pub fn to_days(ticks: i64) -> f64 {
    ticks.saturating_sub(BASE) as f64 / DAY as f64
}

fn parse_date(text: &str, style: Option<i64>) -> Option<Date> {
    let text = text.trim().replace(['/', '.'], "-").replace(',', "").replace("  ", " ");
    let mut digits = text.split(|it: char| !it.is_ascii_digit()).map(str::len);
    let has_century = digits.clone().any(|run| run == 4 || run == 8);
    let formats: &[&str] = match (digits.next(), style.map(|style| style % 100)) {
        _ if text.is_empty() => return Some(civil(BASE).date()),
        (Some(6), _) => &["%y%m%d"],
        (Some(4..), _) => &["%Y-%m-%d", "%Y%m%d"],
        (Some(2), Some(2 | 11)) if !has_century => &["%Y-%m-%d"],
        (_, Some(3..=5)) => &["%d-%m-%Y", "%b %d %Y", "%B %d %Y", "%d %b %Y"],
        _ => &["%m-%d-%Y", "%b %d %Y", "%B %d %Y", "%d %b %Y"],
    };
    let date = formats.iter().find_map(|format| Date::strptime(format, &text).ok())?;
    // As in SQL Server, a year of two digits is from 1950 to 2049.
    if has_century { Some(date) } else { date.with().year(1950 + (date.year() + 50) % 100).build().ok() }
}

pub fn parse(text: &str, style: Option<i64>) -> Result<i64> {
    let text = text.trim();
    let read_date = |text: &str| parse_date(text, style);
    let read_time = |text: &str| {
        let formats = ["%H:%M:%S%.f", "%H:%M", "%H:%M:%S:%f", "%I:%M:%S%.f%p", "%I:%M%p"];
        formats.iter().find_map(|format| Time::strptime(format, text.trim_end_matches('Z').replace(' ', "")).ok())
    };
    let parsed = match text.find(':').map(|colon| text[..colon].trim_end_matches(|it: char| it.is_ascii_digit()).len())
    {
        None => read_date(text).map(DateTime::from),
        Some(start) => read_date(text[..start].trim_end_matches('T'))
            .zip(read_time(&text[start..]))
            .map(|(date, time)| date.to_datetime(time)),
    };
    parsed
        .map(ticks_of)
        .ok_or_else(|| error!(241, "{:.100} cannot be converted to a date or time", format!("{text:?}")))
}

pub fn format(ticks: i64, kind: TimeType, style: Option<i64>) -> Result<String> {
    let digits = if let TimeType::Time(digits) | TimeType::DateTime2(digits) = kind { digits } else { 3 };
    let fraction = if digits == 0 { String::new() } else { format!("%.{digits}f") };
    let is_old = matches!(kind, TimeType::DateTime | TimeType::Minutes);
    let style = style.unwrap_or(if is_old { 0 } else { 121 });
    let year = if style >= 100 { "%Y" } else { "%y" };
    let pattern = match (style % 100, kind) {
        (20 | 21 | 25..=27, TimeType::Date) | (23, _) => "%Y-%m-%d".into(),
        (21 | 25..=27, TimeType::Time(_)) => format!("%H:%M:%S{fraction}"),
        (20, TimeType::Time(_)) | (8 | 24, _) => "%H:%M:%S".into(),
        (0, _) => "%b %e %Y %l:%M%p".into(),
        (1, _) => format!("%m/%d/{year}"),
        (2, _) => format!("{year}.%m.%d"),
        (3, _) => format!("%d/%m/{year}"),
        (4, _) => format!("%d.%m.{year}"),
        (5, _) => format!("%d-%m-{year}"),
        (6, _) => format!("%d %b {year}"),
        (7, _) => format!("%b %d, {year}"),
        (9, _) => "%b %e %Y %l:%M:%S:%3f%p".into(),
        (10, _) => format!("%m-%d-{year}"),
        (11, _) => format!("{year}/%m/%d"),
        (12, _) => format!("{year}%m%d"),
        (13, _) => "%d %b %Y %H:%M:%S:%3f".into(),
        (14, _) => "%H:%M:%S:%3f".into(),
        (20, _) => "%Y-%m-%d %H:%M:%S".into(),
        (21 | 25, _) => format!("%Y-%m-%d %H:%M:%S{fraction}"),
        (26 | 27, _) => format!("%Y-%m-%dT%H:%M:%S{}", if ticks % SECOND == 0 { "" } else { &fraction }),
        _ => return Err(error!(281, "{style} is not a style for a date or time")),
    };
    Ok(civil(ticks).strftime(&pattern).to_string())
}

/// A part of a date, as DATEADD and its kin name it.
#[derive(Clone, Copy)]
pub enum Part {
    Months(i64),
    Ticks(i64),
    DayOfYear,
    Weekday,
}

impl Part {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match &*name.to_lowercase() {
            "year" | "yy" | "yyyy" => Self::Months(12),
            "quarter" | "qq" | "q" => Self::Months(3),
            "month" | "mm" | "m" => Self::Months(1),
            "week" | "wk" | "ww" => Self::Ticks(7 * DAY),
            "day" | "dd" | "d" => Self::Ticks(DAY),
            "dayofyear" | "dy" | "y" => Self::DayOfYear,
            "weekday" | "dw" | "w" => Self::Weekday,
            "hour" | "hh" => Self::Ticks(3600 * SECOND),
            "minute" | "mi" | "n" => Self::Ticks(60 * SECOND),
            "second" | "ss" | "s" => Self::Ticks(SECOND),
            "millisecond" | "ms" => Self::Ticks(10_000),
            "microsecond" | "mcs" => Self::Ticks(10),
            _ => return Err(unsupported(format_args!("the date part {name}"))),
        })
    }

    pub fn add(self, count: i64, ticks: i64) -> Option<i64> {
        match self {
            Self::Months(each) => {
                civil(ticks).checked_add(Span::new().try_months(count.checked_mul(each)?).ok()?).ok().map(ticks_of)
            }
            Self::Ticks(each) => ticks.checked_add(count.checked_mul(each)?),
            Self::DayOfYear | Self::Weekday => Self::Ticks(DAY).add(count, ticks),
        }
    }

    /// How many of its boundaries come before a time. A week starts on Sunday, and 1970 began on a Thursday.
    pub fn count(self, ticks: i64) -> i64 {
        match self {
            Self::Months(each) => (i64::from(civil(ticks).year()) * 12 + i64::from(civil(ticks).month() - 1)) / each,
            Self::Ticks(each) => ticks.saturating_add(if each > DAY { 4 * DAY } else { 0 }).div_euclid(each),
            Self::DayOfYear | Self::Weekday => ticks.div_euclid(DAY),
        }
    }

    pub fn of(self, ticks: i64) -> i64 {
        let time = civil(ticks);
        match self {
            Self::Months(12) => time.year().into(),
            Self::Months(each) => i64::from(time.month() - 1) / each + 1,
            Self::DayOfYear => time.day_of_year().into(),
            Self::Weekday => time.weekday().to_sunday_one_offset().into(),
            Self::Ticks(DAY) => time.day().into(),
            Self::Ticks(DAY..) => self.count(ticks) - self.count(ticks_of(time.first_of_year())) + 1,
            Self::Ticks(each @ ..SECOND) => ticks.rem_euclid(SECOND) / each,
            Self::Ticks(each) => ticks.rem_euclid(DAY) / each % 60,
        }
    }
}
