//! The owner's side of the socket, with a thread for each attached process.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::Pipe;
use super::crowd::Crowd;
use super::task::Task;
use super::watch::Watch;
use super::wire::{self, FromOwner, Inbox, MAX_REQUEST_BYTES, Socket, ToOwner};
use crate::engine::Session;
use crate::host::{Fault, Host, spawn};
use crate::model::request::{Action, Request};
use crate::model::{Error, Result, lock};
use crate::platform::{self, Listener, Private};
use crate::store::SOCKET;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HELLO_BYTES: usize = 64;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

pub(super) struct Server {
    folder: PathBuf,
    listener: Private<Listener>,
    /// `None` once it has stopped.
    sockets: Mutex<Option<Vec<Weak<Socket>>>>,
}

impl Server {
    /// Only the holder of the folder's lock may start or stop a server.
    pub fn start(host: Arc<Host>, folder: PathBuf) -> Result<Arc<Self>> {
        let _ = std::fs::remove_file(folder.join(SOCKET));
        let listener =
            platform::listen(&folder, SOCKET).map_err(|error| Error::from(error).about("it has no socket"))?;
        let server = Arc::new(Self { folder, listener, sockets: Mutex::new(Some(Vec::new())) });
        let accepting = server.clone();
        spawn("accept", move || accepting.accept(&host))?;
        Ok(server)
    }

    pub fn stop(&self) {
        let sockets = lock(&self.sockets).take();
        platform::stop_listening(&self.listener, &self.folder, SOCKET);
        let _ = std::fs::remove_file(self.folder.join(SOCKET));
        sockets.iter().flatten().filter_map(Weak::upgrade).for_each(|socket| socket.shut_down());
    }

    /// Serves a remote client on this thread, until it goes or the server stops.
    pub fn serve_client(&self, host: &Arc<Host>, pipe: Box<dyn Pipe>, token: [u8; 32]) {
        let socket = Socket::new(pipe);
        if lock(&self.sockets).as_mut().map(|open| open.push(Arc::downgrade(&socket))).is_some() {
            serve(host, &socket, Some(token));
        }
    }

    fn accept(&self, host: &Arc<Host>) {
        loop {
            let accepted = platform::accept(&self.listener).map(|stream| Socket::new(Box::new(stream)));
            let mut sockets = lock(&self.sockets);
            let (Some(open), Ok(socket)) = (&mut *sockets, accepted) else {
                if sockets.is_none() {
                    return;
                }
                drop(sockets);
                std::thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
                continue;
            };
            open.retain(|socket| socket.strong_count() > 0);
            open.push(Arc::downgrade(&socket));
            let host = host.clone();
            if let Err(error) = spawn("serve", move || serve(&host, &socket, None)) {
                tracing::warn!("could not serve another process: {error}");
            }
        }
    }
}

fn serve(host: &Arc<Host>, socket: &Arc<Socket>, token: Option<[u8; 32]>) {
    let mut inbox = Inbox::default();
    let outcome = greet(host, socket, &mut inbox, token).and_then(|session| {
        let mut peer = Peer { host, socket, session, crowd: Crowd::new(), waiting: Vec::new() };
        let outcome = peer.answer(&mut inbox);
        peer.waiting.iter().for_each(|(_, task)| task.cancel());
        host.end_session(&session, outcome.is_err());
        outcome
    });
    if outcome.is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
        tracing::warn!("closed a connection to the store's socket that did not speak its protocol");
    }
    socket.shut_down();
}

/// Passes a remote client's bytes to and from the process that owns the store.
pub(super) fn relay(client: &dyn Pipe, folder: &std::path::Path, token: [u8; 32]) -> io::Result<()> {
    let owner = platform::connect(folder, SOCKET)?;
    client.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    let version = wire::read_greeting(client)?;
    owner.write_all(
        &[&wire::MAGIC[..], &version.to_le_bytes(), &wire::frame(&ToOwner::<()>::Restrict(token))?].concat(),
    )?;
    client.set_read_timeout(None)?;
    let pump = |from: &dyn Pipe, to: &dyn Pipe| {
        let mut buffer = vec![0; 64 << 10];
        while from
            .read(&mut buffer)
            .is_ok_and(|count| count > 0 && to.write_all(&to.encode(buffer[..count].to_vec())).is_ok())
        {}
        from.shut_down();
        to.shut_down();
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, || pump(&owner, client)).map(|_| pump(client, &owner))
    })
}

fn greet(host: &Host, socket: &Arc<Socket>, inbox: &mut Inbox, mut token: Option<[u8; 32]>) -> io::Result<Session> {
    socket.stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    socket.send(wire::greeting());
    if wire::read_greeting(&*socket.stream)? != wire::VERSION {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let (id, durability, process) = loop {
        match inbox.next::<ToOwner<Request>>(MAX_HELLO_BYTES)? {
            Some(ToOwner::Hello { session, durability, process }) => break (session, durability, process),
            Some(ToOwner::Restrict(hash)) if token.is_none() => token = Some(hash),
            Some(_) => return Err(io::ErrorKind::InvalidData.into()),
            None => inbox.fill(&*socket.stream)?,
        }
    };
    socket.stream.set_read_timeout(None)?;
    let session = host
        .begin_session(Session {
            number: 0,
            id,
            durability,
            is_local: false,
            process: if token.is_some() { 0 } else { process },
            token,
        })
        .ok_or(io::ErrorKind::ConnectionRefused)?;
    socket.send(wire::frame(&FromOwner::Welcome)?);
    Ok(session)
}

struct Peer<'a> {
    host: &'a Arc<Host>,
    socket: &'a Arc<Socket>,
    session: Session,
    crowd: Crowd,
    /// Requests that have not been answered, each with its transaction if it is a step.
    waiting: Vec<(Option<u64>, Arc<Task>)>,
}

impl Peer<'_> {
    /// Returns `Ok` after a goodbye.
    fn answer(&mut self, inbox: &mut Inbox) -> io::Result<()> {
        let mut watch = Watch::default();
        loop {
            let mut has_waiting = false;
            while let Some(frame) = inbox.next(MAX_REQUEST_BYTES)? {
                match frame {
                    ToOwner::Call(id, request) => has_waiting |= self.start(id, request),
                    ToOwner::Ping => self.socket.send(wire::frame(&FromOwner::Pong)?),
                    ToOwner::Goodbye => return Ok(()),
                    ToOwner::Hello { .. } | ToOwner::Restrict(_) => return Err(io::ErrorKind::InvalidData.into()),
                }
            }
            if has_waiting {
                self.host.flush_gathered();
            }
            if self.crowd.has_cores_to_spare() {
                watch.for_a_moment(&*self.socket.stream);
            }
            inbox
                .fill(&*self.socket.stream)
                .or_else(|error| if wire::is_timeout(&error) { Ok(()) } else { Err(error) })?;
        }
    }

    /// Returns whether the request has to wait.
    fn start(&mut self, id: u64, mut request: Request) -> bool {
        let step_of = match request.action {
            Action::Step { tx, .. } => Some(tx),
            Action::Retract { tx, .. } => {
                self.waiting.extract_if(.., |(of, _)| *of == Some(tx)).for_each(|(_, task)| task.cancel());
                None
            }
            _ => None,
        };
        self.crowd.note_request();
        let has_cores_to_spare = self.crowd.has_cores_to_spare();
        let (host, socket, session) = (self.host.clone(), self.socket.clone(), self.session);
        let task = Task::start(async move {
            let reply = match host.call(&session, &mut request).await {
                Ok(reply) => Ok(reply),
                Err(Fault::Error(error)) => Err(error),
                Err(Fault::Lost | Fault::LostInDoubt) => return socket.shut_down(),
            };
            match (id, wire::frame(&FromOwner::Answer { call: id, reply, has_cores_to_spare })) {
                (0, _) => {}
                (_, Ok(frame)) => socket.send(frame),
                (_, Err(_)) => socket.shut_down(),
            }
        });
        if self.waiting.len() == self.waiting.capacity() {
            self.waiting.retain(|(_, task)| !task.is_finished());
            self.waiting.reserve(self.waiting.len());
        }
        task.map(|task| self.waiting.push((step_of, task))).is_some()
    }
}
