//! Functions on text and bytes.

use std::sync::LazyLock;

use broker_core::limits::MAX_BODY_BYTES;
use regex_lite::Regex;

use super::functions;
use crate::failure::{Result, ensure, error};
use crate::script::pattern;
use crate::values::{Length, Value};

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"%([-+0# ]*)(\d{0,4}|\*)(?:\.(\d{1,4}|\*))?(?:h|l|I64)?([diosuxX%])"));

functions! {
    "like" (2..=3) => |_, it| Value::Bit(like(it, true)?.is_match(&it[0].text()?.to_lowercase()));
    "len" (1..=1) => |_, it| Value::number(length(&it[0], true)?);
    "datalength" (1..=1) => |_, it| Value::number(it[0].clone().fitted_bytes(Length::Max, None)?.bytes.len());
    "upper" (1..=1) => |_, it| like_first(it, it[0].text()?.to_uppercase());
    "lower" (1..=1) => |_, it| like_first(it, it[0].text()?.to_lowercase());
    "ltrim" (1..=1) => |_, it| like_first(it, it[0].text()?.trim_start_matches(' '));
    "rtrim" (1..=1) => |_, it| like_first(it, it[0].text()?.trim_end_matches(' '));
    "trim" (1..=1) => |_, it| like_first(it, it[0].text()?.trim_matches(' '));
    "reverse" (1..=1) => |_, it| like_first(it, it[0].text()?.chars().rev().collect::<String>());
    "left" (2..=2) => |_, it| substring(&it[0], 1, it[1].integer()?)?;
    "right" (2..=2) => |_, it| {
        let count = it[1].integer()?;
        substring(&it[0], (length(&it[0], false)? as i64 + 1).saturating_sub(count), count)?
    };
    "substring" (3..=3) => |_, it| substring(&it[0], it[1].integer()?, it[2].integer()?)?;
    "stuff" (4..=4) or NULL => |_, it| stuff(it)?;
    "replace" (3..=3) => |_, it| replace(it)?;
    "replicate" (2..=2) => |_, it| repeated(&it[0].text()?, &it[1])?.map(|text| like_first(it, text)).into();
    "space" (1..=1) => |_, it| repeated(" ", &it[0])?.map(|text| Value::Text(text.into(), false)).into();
    "charindex" (2..=3) => |_, it| {
        let (wanted, skipped) = (lowered(&it[0].text()?), it.get(2).map_or(Ok(1), Value::integer)?.max(1) as usize - 1);
        let text: String = lowered(&it[1].text()?).chars().skip(skipped).collect();
        position(&text, text.find(&wanted).filter(|_| !wanted.is_empty()), skipped)
    };
    "patindex" (2..=2) => |_, it| {
        let text = lowered(&it[1].text()?);
        position(&text, like(&[Value::Null, it[0].clone()], false)?.find(&text).map(|found| found.start()), 0)
    };
    "concat" (2..=254) or NULL => |_, it| joined(it, "")?;
    "concat_ws" (3..=254) or NULL => |_, it| joined(&it[1..], &it[0].text()?)?;
    "quotename" (1..=2) => |_, it| {
        let (open, close) = match it.get(1).map(Value::text).transpose()?.and_then(|quote| quote.chars().next()) {
            None | Some('[' | ']') => ('[', ']'),
            Some('(' | ')') => ('(', ')'),
            Some(quote) => (quote, quote),
        };
        Value::national(format!("{open}{}{close}", it[0].text()?.replace(close, &format!("{close}{close}"))))
    };
    "char" (1..=1) => |_, it| character(&it[0], 0xff)?.map(|text| Value::Text(text.into(), false)).into();
    "nchar" (1..=1) => |_, it| character(&it[0], char::MAX.into())?.map(Value::national).into();
    "ascii unicode" (1..=1) => |_, it| it[0].text()?.chars().next().map(|first| Value::number(u32::from(first))).into();
    "str" (1..=3) => |_, it| {
        let size = |index, usual, most| it.get(index).map_or(Ok(usual), Value::integer).map(|size: i64| size.clamp(0, most) as usize);
        let (width, decimals) = (size(1, 10, 8000)?, size(2, 0, 16)?);
        let scale = 10f64.powi(decimals as i32);
        let text = format!("{:width$.decimals$}", (it[0].as_float(crate::values::Type::Float)? * scale).round() / scale);
        Value::Text(if text.len() > width { "*".repeat(width) } else { text }.into(), false)
    };
    "formatmessage" (1..=21) or NULL => |_, it| Value::national(format_message(&it[0].text()?, &it[1..])?);
}

/// Text that is national if the first argument is.
fn like_first(arguments: &[Value], text: impl AsRef<str>) -> Value {
    Value::Text(text.as_ref().into(), matches!(arguments[0], Value::Text(_, true)))
}

/// In lower case, with as many characters as before.
fn lowered(text: &str) -> String {
    text.chars().map(|character| character.to_lowercase().next().unwrap_or(character)).collect()
}

fn position(text: &str, offset: Option<usize>, skipped: usize) -> Value {
    Value::number(offset.map_or(0, |offset| skipped + text[..offset].chars().count() + 1))
}

fn character(code: &Value, most: u32) -> Result<Option<String>> {
    Ok(u32::try_from(code.integer()?).ok().filter(|&code| code <= most).and_then(char::from_u32).map(String::from))
}

fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_BODY_BYTES, 7119, "text cannot grow past the limit of {MAX_BODY_BYTES} bytes");
    Ok(())
}

fn repeated(text: &str, count: &Value) -> Result<Option<String>> {
    let Ok(count) = usize::try_from(count.integer()?) else { return Ok(None) };
    check_size(text.len().saturating_mul(count)).map(|()| Some(text.repeat(count)))
}

fn joined(values: &[Value], separator: &str) -> Result<Value> {
    let texts = values.iter().filter(|value| !value.is_null()).map(Value::text).collect::<Result<Vec<_>>>()?;
    check_size(texts.iter().map(|text| text.len() + separator.len()).sum())?;
    Ok(Value::Text(texts.join(separator).into(), values.iter().any(|value| matches!(value, Value::Text(_, true)))))
}

/// In bytes or characters, as [`substring`] counts. With `trims`, spaces at the end are left out.
fn length(value: &Value, trims: bool) -> Result<usize> {
    Ok(match value {
        Value::Bytes(body) => body.bytes.iter().rev().skip_while(|&&byte| trims && byte == b' ').count(),
        _ => value.text()?.chars().rev().skip_while(|&char| trims && char == ' ').count(),
    })
}

fn substring(value: &Value, start: i64, length: i64) -> Result<Value> {
    ensure!(length >= 0, 537, "a substring cannot have the length {length}");
    let (from, to) = (start.max(1) as usize - 1, start.saturating_add(length).max(1) as usize - 1);
    Ok(match value {
        Value::Bytes(body) => {
            Value::Bytes(body.bytes.slice(from.min(body.bytes.len())..to.min(body.bytes.len())).into())
        }
        _ => like_first(std::slice::from_ref(value), value.text()?.chars().take(to).skip(from).collect::<String>()),
    })
}

fn stuff(arguments: &[Value]) -> Result<Value> {
    if arguments[..3].iter().any(Value::is_null) {
        return Ok(Value::Null);
    }
    let (text, start, length) = (arguments[0].text()?, arguments[1].integer()?, arguments[2].integer()?);
    if start < 1 || length < 0 || start as usize > text.chars().count() {
        return Ok(Value::Null);
    }
    let (inserted, start) = (arguments[3].text()?, start as usize - 1);
    check_size(text.len() + inserted.len())?;
    let parts = text.chars().take(start).chain(inserted.chars()).chain(text.chars().skip(start + length as usize));
    Ok(like_first(arguments, parts.collect::<String>()))
}

fn replace(arguments: &[Value]) -> Result<Value> {
    let (text, old, new) = (arguments[0].text()?, lowered(&arguments[1].text()?), arguments[2].text()?);
    if old.is_empty() {
        return Ok(like_first(arguments, text));
    }
    let (mut original, mut replaced) = (text.chars(), String::new());
    for (index, kept) in lowered(&text).split(&old).enumerate() {
        if index > 0 {
            original.nth(old.chars().count() - 1);
            replaced += &new;
        }
        replaced.extend(original.by_ref().take(kept.chars().count()));
        check_size(replaced.len())?;
    }
    Ok(like_first(arguments, replaced))
}

/// The pattern in the second argument, with the escape character in the third. Unless `is_whole`, a leading % is not
/// part of the match.
fn like(arguments: &[Value], is_whole: bool) -> Result<Regex> {
    let escape = arguments.get(2).map(Value::text).transpose()?.and_then(|text| text.to_lowercase().chars().next());
    let given = arguments[1].text()?.to_lowercase();
    let rest = given.strip_prefix('%').filter(|_| !is_whole);
    let (mut expression, mut is_in_set) = (String::from(if rest.is_some() { "(?s)" } else { "(?s)^" }), false);
    let mut characters = rest.unwrap_or(&given).chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => expression += &regex_lite::escape(&String::from_iter(characters.next())),
            '[' | ']' if is_in_set == (character == ']') => {
                is_in_set = !is_in_set;
                expression.push(character);
            }
            '^' | '-' if is_in_set => expression.push(character),
            '%' if !is_in_set => expression += ".*",
            '_' if !is_in_set => expression.push('.'),
            _ => expression += &regex_lite::escape(&character.to_string()),
        }
    }
    Regex::new(&(expression + " *$")).map_err(|_| error!(506, "{} is not a pattern for LIKE", arguments[1].quoted()))
}

/// The formats of RAISERROR, which are much like C's.
pub fn format_message(format: &str, arguments: &[Value]) -> Result<String> {
    let (mut arguments, mut message, mut end) = (arguments.iter().cloned(), String::new(), 0);
    for found in PLACEHOLDER.captures_iter(format) {
        let whole = found.get(0).map_or(0..0, |whole| whole.range());
        message += &format[std::mem::replace(&mut end, whole.end)..whole.start];
        let mut size = |group| match found.get(group).map(|size| size.as_str()) {
            Some("*") => arguments.next().unwrap_or_default().integer().map(|size| Some(size.clamp(0, 9999) as usize)),
            given => Ok(given.and_then(|size| size.parse().ok())),
        };
        let (flags, width, precision) = (&found[1], size(2)?.unwrap_or(0), size(3)?);
        let zeros = precision.unwrap_or(if flags.contains('0') && !flags.contains('-') { width } else { 0 });
        let text = match (&found[4], if &found[4] == "%" { None } else { arguments.next().and_then(Value::given) }) {
            ("%", _) => "%".into(),
            (_, None) => "(null)".into(),
            ("s", Some(value)) => value.text()?.chars().take(precision.unwrap_or(usize::MAX)).collect(),
            ("x", Some(value)) => {
                format!("{}{:0zeros$x}", if flags.contains('#') { "0x" } else { "" }, value.integer()?)
            }
            ("X", Some(value)) => {
                format!("{}{:0zeros$X}", if flags.contains('#') { "0X" } else { "" }, value.integer()?)
            }
            ("o", Some(value)) => format!("{:0zeros$o}", value.integer()?),
            (_, Some(value)) if flags.contains('+') => format!("{:+0zeros$}", value.integer()?),
            (_, Some(value)) => format!("{:0zeros$}", value.integer()?),
        };
        message += &if flags.contains('-') { format!("{text:width$}") } else { format!("{text:>width$}") };
    }
    Ok(message + &format[end..])
}
