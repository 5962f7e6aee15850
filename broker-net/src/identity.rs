//! A store's keys: one for TLS, and one for sealing what passes through others. Its certificate holds both.

use std::io::{self, Write};
use std::path::Path;

use broker_core::transmission::StoreId;
use broker_core::{Error, ErrorKind, IDENTITY_FILE, Result};
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as Curve;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

/// The sealing key is written into the certificate as a name that ends in this, in two labels.
const KEY_DOMAIN: &str = ".key.dialogbroker";
const SEALING_CONTEXT: &[u8] = b"dialogbroker frame";
const ENCAPSULATED_BYTES: usize = 32;

pub(crate) fn hash(bytes: &[u8]) -> [u8; 32] {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

pub(crate) fn random_bytes<const COUNT: usize>() -> Result<[u8; COUNT]> {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new()).map(ring::rand::Random::expose);
    bytes.map_err(|_| Error::new(ErrorKind::Internal, "the system gave no random numbers"))
}

pub(crate) fn store_of(certificate: &[u8]) -> StoreId {
    StoreId::from_slice(&hash(certificate)[..16]).unwrap_or_default()
}

/// The public half of a store's identity.
#[derive(Clone)]
pub struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    sealing: <Curve as Kem>::PublicKey,
}

impl Certificate {
    /// Reads what `identity` gave, however its lines have been ended since.
    pub fn from_pem(text: &str) -> Result<Self> {
        let read = || {
            let der = CertificateDer::from(
                pem::parse(text).ok().filter(|block| block.tag() == "CERTIFICATE")?.into_contents(),
            );
            let parsed = webpki::EndEntityCert::try_from(&der).ok()?;
            let key = parsed
                .valid_dns_names()
                .find_map(|name| hex::decode(name.strip_suffix(KEY_DOMAIN)?.replace('.', "")).ok())?;
            Some(Self { sealing: Deserializable::from_bytes(&key).ok()?, der })
        };
        let text = "that is not a store's certificate: give the PEM text that `identity` prints, which starts BEGIN CERTIFICATE";
        read().ok_or_else(|| Error::new(ErrorKind::InvalidArgument, text))
    }

    /// The certificate as text.
    pub fn to_pem(&self) -> String {
        encode(&[pem::Pem::new("CERTIFICATE", self.der.to_vec())])
    }

    /// The id of its store.
    pub fn store(&self) -> StoreId {
        store_of(&self.der)
    }
}

fn encode(blocks: &[pem::Pem]) -> String {
    pem::encode_many_config(blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

/// A store's certificate with its private keys.
#[derive(Clone)]
pub struct Identity {
    certificate: Certificate,
    signing: Vec<u8>,
    sealing: <Curve as Kem>::PrivateKey,
}

impl Identity {
    /// A new one.
    pub fn generate() -> Result<Self> {
        let failed =
            |error: rcgen::Error| Error::new(ErrorKind::Internal, format!("could not make a certificate: {error}"));
        let signing = rcgen::KeyPair::generate().map_err(failed)?;
        let (sealing, public) = Self::sealing_keys(signing.serialized_der());
        let digits = hex::encode(public.to_bytes());
        let mut settings = rcgen::CertificateParams::new([format!("{}.{}{KEY_DOMAIN}", &digits[..32], &digits[32..])])
            .map_err(failed)?;
        settings.distinguished_name.push(rcgen::DnType::CommonName, "dialogbroker store");
        let certificate =
            Certificate { der: settings.self_signed(&signing).map_err(failed)?.der().clone(), sealing: public };
        Ok(Self { certificate, signing: signing.serialize_der(), sealing })
    }

    /// They are derived from the one secret, so that there is only one to keep.
    fn sealing_keys(signing: &[u8]) -> (<Curve as Kem>::PrivateKey, <Curve as Kem>::PublicKey) {
        Curve::derive_keypair(&[SEALING_CONTEXT, signing].concat())
    }

    /// That of the store in `folder`. Of several processes that make it at once, one wins and all read that one's.
    pub(crate) fn of(folder: Option<&Path>) -> Result<Self> {
        let folder = folder
            .ok_or_else(|| Error::new(ErrorKind::InvalidArgument, "only the store's own machine has its identity"))?;
        let path = folder.join(IDENTITY_FILE);
        if !path.exists() {
            let Self { certificate, signing, .. } = Self::generate()?;
            // Only its owner can read a temporary file.
            let mut file = tempfile::Builder::new().prefix(".identity").tempfile_in(folder)?;
            file.write_all((certificate.to_pem() + &encode(&[pem::Pem::new("PRIVATE KEY", signing)])).as_bytes())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path).map(drop).or_else(|lost| {
                if lost.error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(lost.error) }
            })?;
            #[cfg(unix)]
            std::fs::File::open(folder)?.sync_all()?;
        }
        let text = std::fs::read_to_string(&path)
            .map_err(|error| Error::from(error).about(format_args!("cannot read {path:?}")))?;
        let damaged =
            || Error::new(ErrorKind::CorruptStore, format!("the store is damaged: {path:?} is not an identity"));
        let signing =
            pem::parse_many(&text).ok().and_then(|mut blocks| blocks.pop()).ok_or_else(damaged)?.into_contents();
        let (certificate, (sealing, public)) =
            (Certificate::from_pem(&text).map_err(|_| damaged())?, Self::sealing_keys(&signing));
        (public == certificate.sealing).then_some(Self { certificate, signing, sealing }).ok_or_else(damaged)
    }

    /// Its public half.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    pub(crate) fn signing_key(&self) -> PrivateKeyDer<'static> {
        PrivatePkcs8KeyDer::from(self.signing.clone()).into()
    }

    /// Encrypts under a fresh key, so that only `to` can read it and can tell that it is ours.
    pub(crate) fn seal(&self, to: &Certificate, plain: &[u8]) -> Option<Vec<u8>> {
        let mode = OpModeS::Auth((self.sealing.clone(), self.certificate.sealing.clone()));
        let (key, sealed) = hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, Curve>(
            &mode,
            &to.sealing,
            SEALING_CONTEXT,
            plain,
            &[],
        )
        .ok()?;
        Some([&key.to_bytes()[..], &sealed].concat())
    }

    pub(crate) fn unseal(&self, from: &Certificate, sealed: &[u8]) -> Option<Vec<u8>> {
        let ((key, sealed), mode) = (sealed.split_at_checked(ENCAPSULATED_BYTES)?, OpModeR::Auth(from.sealing.clone()));
        let key = Deserializable::from_bytes(key).ok()?;
        hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, Curve>(
            &mode,
            &self.sealing,
            &key,
            SEALING_CONTEXT,
            sealed,
            &[],
        )
        .ok()
    }
}
