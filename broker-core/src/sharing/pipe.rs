//! What requests travel over: the store's local socket, or a connection that a transport has made secure.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use crate::model::Result;
use crate::platform::{self, Private, Stream};

/// A stream of bytes that one thread can read while others write.
pub trait Pipe: Send + Sync {
    /// Reads what has come. 0 is the end.
    fn read(&self, buffer: &mut [u8]) -> io::Result<usize>;
    /// Whether a read would have to wait. Only a pipe whose answers come within microseconds need tell.
    fn is_quiet(&self) -> bool {
        false
    }
    /// Bounds how long a read waits.
    fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()>;
    /// Turns bytes into what has to be written for them. What it gives is written in the same order.
    fn encode(&self, bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }
    /// Writes what can be written without blocking.
    fn try_write(&self, encoded: &[u8]) -> io::Result<usize>;
    /// Writes it all.
    fn write_all(&self, encoded: &[u8]) -> io::Result<()>;
    /// Ends it in both directions, and so any read or write that is waiting.
    fn shut_down(&self);
}

impl Read for &dyn Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Pipe::read(*self, buffer)
    }
}

/// Reaches a store on another machine. It fails with [`Unavailable`](crate::ErrorKind::Unavailable) if another try may help.
pub trait Dial: std::fmt::Debug + Send + Sync {
    /// A pipe to [`Broker::serve_client`](crate::Broker::serve_client).
    fn dial(&self) -> Result<Box<dyn Pipe>>;
}

impl Pipe for Private<Stream> {
    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        Read::read(&mut &**self, buffer)
    }

    fn is_quiet(&self) -> bool {
        platform::is_quiet(self)
    }

    fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        Stream::set_read_timeout(self, timeout)
    }

    fn try_write(&self, encoded: &[u8]) -> io::Result<usize> {
        platform::try_send(&**self, encoded)
    }

    fn write_all(&self, encoded: &[u8]) -> io::Result<()> {
        Write::write_all(&mut &**self, encoded)
    }

    fn shut_down(&self) {
        let _ = self.shutdown(Shutdown::Both);
    }
}
