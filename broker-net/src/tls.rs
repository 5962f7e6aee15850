//! TLS 1.3 over TCP. A certificate is trusted by being the very one that was named, so no authority or date matters.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use broker_core::transmission::StoreId;
use broker_core::{Pipe, Private, lock};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    ClientConfig, ClientConnection, Connection, DigitallySignedStruct, DistinguishedName, ServerConfig,
    ServerConnection, SignatureScheme,
};
use socket2::{SockRef, TcpKeepalive};

use crate::identity::{Identity, store_of};

/// The protocols, each with its version.
pub const PEER: &[u8] = b"dialogbroker-peer/1";
pub const CLIENT: &[u8] = b"dialogbroker-client/1";
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// A client whose machine has gone lets go of its locks after a few of these.
const KEEPALIVE: Duration = Duration::from_secs(3);
const READ_BYTES: usize = 32 << 10;

/// Checks only that the other side holds the key of the certificate that it shows. Who that is, [`Tls::store`] says,
/// and nothing is sent or believed until the caller has looked.
#[derive(Debug)]
struct Possession(WebPkiSupportedAlgorithms);

macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            verify_tls13_signature(message, certificate, signature, &self.0)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.0.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Possession {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Possession {
    /// A remote client shows a token instead.
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    signature_checks!();
}

/// ring has no post-quantum key exchange, which rustls warns of. The provider that has one needs a large C build.
#[allow(deprecated)]
fn provider() -> rustls::crypto::CryptoProvider {
    ring::default_provider()
}

fn possession() -> Arc<Possession> {
    Arc::new(Possession(provider().signature_verification_algorithms))
}

pub fn server_config(identity: &Identity) -> Result<Arc<ServerConfig>, rustls::Error> {
    let builder =
        ServerConfig::builder_with_provider(provider().into()).with_protocol_versions(&[&rustls::version::TLS13])?;
    let mut config = builder
        .with_client_cert_verifier(possession())
        .with_single_cert(vec![identity.certificate().der.clone()], identity.signing_key())?;
    (config.alpn_protocols, config.send_tls13_tickets) = (vec![PEER.into(), CLIENT.into()], 0);
    Ok(config.into())
}

/// A store's, or with no identity a remote client's.
fn client_config(identity: Option<&Identity>) -> Result<Arc<ClientConfig>, rustls::Error> {
    let builder =
        ClientConfig::builder_with_provider(provider().into()).with_protocol_versions(&[&rustls::version::TLS13])?;
    let builder = builder.dangerous().with_custom_certificate_verifier(possession());
    let mut config = match identity {
        Some(identity) => {
            builder.with_client_auth_cert(vec![identity.certificate().der.clone()], identity.signing_key())?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![if identity.is_some() { PEER } else { CLIENT }.into()];
    Ok(config.into())
}

pub struct Tls {
    socket: Arc<Private<TcpStream>>,
    session: Mutex<Connection>,
    /// What has been read, and the part of it that the session has not taken yet.
    unread: Mutex<(Vec<u8>, std::ops::Range<usize>)>,
}

impl Tls {
    pub fn dial(address: &str, identity: Option<&Identity>) -> io::Result<Self> {
        let mut attempts =
            address.to_socket_addrs()?.map(|address| TcpStream::connect_timeout(&address, HANDSHAKE_TIME));
        let first = attempts.next().unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()));
        let socket = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
        let name = ServerName::try_from("dialogbroker").map_err(io::Error::other)?;
        let session =
            client_config(identity).and_then(|config| ClientConnection::new(config, name)).map_err(io::Error::other)?;
        Self::shake_hands(Arc::new(Private::new(|| Ok(socket))?), session.into())
    }

    pub fn accept(socket: Arc<Private<TcpStream>>, config: Arc<ServerConfig>) -> io::Result<Self> {
        Self::shake_hands(socket, ServerConnection::new(config).map_err(io::Error::other)?.into())
    }

    fn shake_hands(socket: Arc<Private<TcpStream>>, mut session: Connection) -> io::Result<Self> {
        let (deadline, mut stream) = (Instant::now() + HANDSHAKE_TIME, &**socket);
        stream.set_nodelay(true)?;
        SockRef::from(stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
        session.set_buffer_limit(None);
        while session.is_handshaking() || session.wants_write() {
            if session.wants_write() {
                session.write_tls(&mut stream)?;
                continue;
            }
            stream.set_read_timeout(Some(
                deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?,
            ))?;
            if session.read_tls(&mut stream)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            session.process_new_packets().map_err(io::Error::other)?;
        }
        Ok(Self { socket, session: Mutex::new(session), unread: Mutex::new((vec![0; READ_BYTES], 0..0)) })
    }

    pub fn speaks(&self, protocol: &[u8]) -> bool {
        lock(&self.session).alpn_protocol() == Some(protocol)
    }

    /// The store whose key the other side holds.
    pub fn store(&self) -> Option<StoreId> {
        lock(&self.session).peer_certificates()?.first().map(|certificate| store_of(certificate))
    }

    /// Sends a length and that many bytes. Only one thread may be sending.
    pub fn send(&self, message: &[u8]) -> io::Result<()> {
        Pipe::write_all(self, &self.encode([&(message.len() as u32).to_le_bytes()[..], message].concat()))
    }

    /// What `send` sent, unless it is longer than `limit`.
    pub fn receive(&self, limit: usize) -> io::Result<Vec<u8>> {
        let (mut pipe, mut length): (&dyn Pipe, _) = (self, [0; 4]);
        pipe.read_exact(&mut length)?;
        let length = Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= limit);
        let mut message = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
        pipe.read_exact(&mut message).map(|()| message)
    }
}

impl Pipe for Tls {
    /// The session is not held while this waits, so that others can write.
    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let (raw, unread) = &mut *lock(&self.unread);
        loop {
            let mut session = lock(&self.session);
            match session.reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            if unread.start < unread.end {
                unread.start += session.read_tls(&mut &raw[unread.clone()])?;
                session.process_new_packets().map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
                continue;
            }
            drop(session);
            *unread = 0..Read::read(&mut &**self.socket, raw)?;
            if unread.end == 0 {
                return Ok(0);
            }
        }
    }

    fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket.set_read_timeout(timeout)
    }

    fn encode(&self, bytes: Vec<u8>) -> Vec<u8> {
        let (mut session, mut encoded) =
            (lock(&self.session), Vec::with_capacity(bytes.len() + bytes.len() / 512 + 64));
        // With no limit on its buffer, and a Vec to write to, neither can fail.
        let _ = session.writer().write_all(&bytes);
        while session.wants_write() && session.write_tls(&mut encoded).is_ok() {}
        encoded
    }

    fn try_write(&self, encoded: &[u8]) -> io::Result<usize> {
        broker_core::try_send(&**self.socket, encoded)
    }

    fn write_all(&self, encoded: &[u8]) -> io::Result<()> {
        Write::write_all(&mut &**self.socket, encoded)
    }

    fn shut_down(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
