//! What a remote client or an attached process sends the store's owner.
#![no_main]

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use broker_core::*;
use broker_fuzz::{edit, rummage, trade};

const TOKEN: [u8; 32] = [1; 32];
static HEARD: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// It keeps what it reads, if it is the server's end of the recording.
struct End(UnixStream, bool);

impl Pipe for End {
    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer).inspect(|&count| HEARD.lock().unwrap().extend(&buffer[..count * usize::from(self.1)]))
    }
    fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.set_read_timeout(timeout)
    }
    fn try_write(&self, encoded: &[u8]) -> io::Result<usize> {
        try_send(&self.0, encoded)
    }
    fn write_all(&self, encoded: &[u8]) -> io::Result<()> {
        (&self.0).write_all(encoded)
    }
    fn shut_down(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

fn server() -> Broker {
    let broker = Broker::for_testing().unwrap();
    let token = TokenSpec { name: "fuzz".into(), hash: TOKEN, rights: Rights::Full };
    broker.define(Ddl::Create(Definition::Token(token))).and_then(|()| broker.create_service("Billing")).unwrap();
    broker
}

#[derive(Debug)]
struct Recorded;

impl Dial for Recorded {
    fn dial(&self) -> Result<Box<dyn Pipe>> {
        let (near, far) = UnixStream::pair()?;
        std::thread::spawn(|| server().serve_client(Box::new(End(far, true)), TOKEN));
        Ok(Box::new(End(near, false)))
    }
}

static RECORDING: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let client = Options::new().open_through(Arc::new(Recorded)).unwrap();
    trade(&client).map(|()| rummage(&client)).unwrap();
    HEARD.lock().unwrap().clone()
});

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let (broker, mut bytes, (mut near, far)) = (server(), RECORDING.clone(), UnixStream::pair().unwrap());
    edit(&mut bytes, edits);
    near.write_all(&bytes).and_then(|()| near.shutdown(Shutdown::Write)).unwrap();
    broker.serve_client(Box::new(End(far, false)), TOKEN).unwrap();
    broker.check().unwrap();
});
