//! The stated limits. Going past one is refused at the call with [`ErrorKind::Limit`](crate::ErrorKind::Limit).

use std::time::Duration;

use super::{Result, ensure};

/// Bytes in a message body or a table value.
pub const MAX_BODY_BYTES: usize = 256 << 20;
/// Bytes that one transaction may write.
pub const MAX_TRANSACTION_BYTES: usize = 1 << 30;
/// Bytes in a post's key, a dedupe id or a table key.
pub const MAX_KEY_BYTES: usize = 4 << 10;
/// Bytes in the names and values of one message's headers.
pub const MAX_HEADER_BYTES: usize = 64 << 10;
/// Depth of elements in a validated XML body.
pub const MAX_XML_DEPTH: u32 = 128;
/// Characters in the name of an object or table.
pub const MAX_NAME_CHARS: usize = 128;
/// Characters in the name of a far service or a route's address.
pub const MAX_REMOTE_NAME_CHARS: usize = 256;
/// Characters in the description of an Error message. The reason for a rollback is cut to the same length.
pub const MAX_DESCRIPTION_CHARS: usize = 3000;
/// Readers of one activation.
pub const MAX_READERS: usize = 32767;
/// The longest lifetime, timer or delay.
pub const MAX_DURATION: Duration = Duration::from_secs(i32::MAX as u64);
/// How long a transaction waits for a lock, unless it is told otherwise.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a dead letter is kept, unless its database says otherwise.
pub const DEAD_LETTER_RETENTION: Duration = Duration::from_secs(14 * 86_400);
/// How long a dedupe id is remembered.
pub const DEDUPE_WINDOW: Duration = Duration::from_secs(7 * 86_400);
/// How long after a lost connection the outcome of a commit can still be learned.
pub const RECEIPT_RETENTION: Duration = Duration::from_secs(86_400);

pub(crate) fn check_bytes(what: &str, length: usize, limit: usize) -> Result<()> {
    ensure!(length <= limit, Limit, "{what} of {length} bytes is over the limit of {limit}");
    Ok(())
}

pub(crate) fn check_name(what: &str, name: &str, limit: usize) -> Result<()> {
    ensure!(!name.is_empty(), InvalidArgument, "the name of a {what} cannot be empty");
    ensure!(
        name.len() <= limit || name.chars().nth(limit).is_none(),
        Limit 103,
        "the {what} name that starts {:?} is over the limit of {limit} characters",
        name.chars().take(32).collect::<String>()
    );
    Ok(())
}

pub(crate) fn check_duration(what: &str, duration: Duration) -> Result<()> {
    ensure!(duration <= MAX_DURATION, Limit, "{what} is over the limit of {} seconds", MAX_DURATION.as_secs());
    Ok(())
}
