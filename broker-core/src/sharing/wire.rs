//! What crosses the socket: a greeting that names the protocol's version, then frames of a length and a value.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Pipe;
use crate::host::spawn;
use crate::model::limits::MAX_TRANSACTION_BYTES;
use crate::model::request::Reply;
use crate::model::{Durability, Result, lock};

pub(super) const MAGIC: &[u8; 12] = b"dialogbroker";
/// Raised with any change to a request or reply.
pub(super) const VERSION: u32 = 1;
pub(super) const MAX_REQUEST_BYTES: usize = MAX_TRANSACTION_BYTES + (1 << 20);
const LENGTH_BYTES: usize = 8;
const READ_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(super) enum ToOwner<R> {
    Hello {
        session: Uuid,
        durability: Durability,
        process: u32,
    },
    /// A call numbered 0 gets no answer.
    Call(u64, R),
    Ping,
    Goodbye,
    /// Comes before the hello, from a process that passes on a remote client's bytes: the hash of its token.
    Restrict([u8; 32]),
}

#[derive(Serialize, Deserialize)]
pub(super) enum FromOwner {
    Welcome,
    Answer { call: u64, reply: Result<Reply>, has_cores_to_spare: bool },
    Pong,
}

/// Both sides send this first. Its form never changes.
pub(super) fn greeting() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// The version that the other side speaks.
pub(super) fn read_greeting(mut stream: &dyn Pipe) -> io::Result<u32> {
    let mut greeting = [0; 16];
    stream.read_exact(&mut greeting)?;
    let version = greeting.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk).ok_or(io::ErrorKind::InvalidData)?;
    Ok(u32::from_le_bytes(*version))
}

pub(super) fn frame(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(512);
    frame.resize(LENGTH_BYTES, 0);
    let mut frame = postcard::serialize_with_flavor(value, frame).map_err(io::Error::other)?;
    let length = (frame.len() - LENGTH_BYTES) as u64;
    frame[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

pub(super) fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

/// Bytes that have been read. It grows with what arrives, not with what a frame claims.
#[derive(Default)]
pub(super) struct Inbox {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Inbox {
    /// Reads once.
    pub fn fill(&mut self, stream: &dyn Pipe) -> io::Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() < self.end + READ_BYTES || (self.end == 0 && self.buffer.len() > 64 * READ_BYTES) {
            self.buffer.resize(self.end + self.end / 2 + READ_BYTES, 0);
            self.buffer.shrink_to_fit();
        }
        match stream.read(&mut self.buffer[self.end..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => self.end += count,
        }
        Ok(())
    }

    /// The next frame, if all of it is here.
    pub fn next<T: DeserializeOwned>(&mut self, limit: usize) -> io::Result<Option<T>> {
        let Some((length, rest)) = self.buffer[self.start..self.end].split_first_chunk() else { return Ok(None) };
        let length = usize::try_from(u64::from_le_bytes(*length)).ok().filter(|&length| length <= limit);
        let Some(frame) = rest.get(..length.ok_or(io::ErrorKind::InvalidData)?) else { return Ok(None) };
        self.start += LENGTH_BYTES + frame.len();
        postcard::from_bytes(frame).map(Some).map_err(|_| io::ErrorKind::InvalidData.into())
    }
}

/// A socket that any thread can send on without ever blocking, however slow the other side is.
pub(super) struct Socket {
    pub stream: Box<dyn Pipe>,
    /// `Some` while a thread is sending what the socket would not take at once.
    backlog: Mutex<Option<Vec<Vec<u8>>>>,
}

impl Socket {
    pub fn new(stream: Box<dyn Pipe>) -> Arc<Self> {
        Arc::new(Self { stream, backlog: Mutex::default() })
    }

    /// A failure shows at the reading end.
    pub fn send(self: &Arc<Self>, bytes: Vec<u8>) {
        let mut backlog = lock(&self.backlog);
        let mut bytes = self.stream.encode(bytes);
        if let Some(waiting) = &mut *backlog {
            return waiting.push(bytes);
        }
        match self.stream.try_write(&bytes) {
            Ok(sent) if sent == bytes.len() => return,
            Ok(sent) => drop(bytes.drain(..sent)),
            Err(error) if is_timeout(&error) => {}
            // What comes next must not arrive as if this had.
            Err(_) => return self.shut_down(),
        }
        *backlog = Some(vec![bytes]);
        let socket = self.clone();
        if spawn("send", move || socket.drain()).is_err() {
            self.shut_down();
        }
    }

    fn drain(&self) {
        loop {
            let mut backlog = lock(&self.backlog);
            let Some(frames) = backlog.take().filter(|frames| !frames.is_empty()) else { return };
            *backlog = Some(Vec::new());
            drop(backlog);
            if frames.iter().try_for_each(|frame| self.stream.write_all(frame)).is_err() {
                self.shut_down();
            }
        }
    }

    pub fn shut_down(&self) {
        self.stream.shut_down();
    }
}
