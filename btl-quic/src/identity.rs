//! Who this rank is in TLS, and whom it believes.
//!
//! Each side accepts exactly the key or certificate whose fingerprint the other published through
//! the launcher. A site's certificate must also come from the site's authority.

use std::fmt::Display;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::Ed25519KeyPair;
use ferry_core::Error;
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, Resumption, verify_server_cert_signed_by_trust_anchor};
use rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256;
use rustls::crypto::{CryptoProvider, verify_tls13_signature, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme};

use crate::modex::Fingerprint;

/// The paths of a site's PEM files.
#[derive(Clone, Copy)]
pub struct SiteFiles {
    pub chain: &'static str,
    pub key: &'static str,
    pub roots: &'static str,
}

#[derive(Debug)]
pub struct Identity {
    provider: Arc<CryptoProvider>,
    key: Arc<CertifiedKey>,
    /// Without a site's authorities, keys are raw public keys (RFC 7250).
    roots: Option<RootCertStore>,
}

/// The check of one peer.
#[derive(Debug)]
struct Pin {
    identity: Arc<Identity>,
    expected: Fingerprint,
}

type Verdict<T> = Result<T, rustls::Error>;

impl Identity {
    /// Makes a key that lasts as long as this process.
    pub fn generate() -> Result<Self, Error> {
        let provider = provider();
        let pair = Ed25519KeyPair::generate_pkcs8(&aws_lc_rs::rand::SystemRandom::new())
            .map_err(|_| "cannot make a key")?;
        let key =
            provider.key_provider.load_private_key(PrivateKeyDer::Pkcs8(pair.as_ref().to_vec().into()))?;
        let public = key.public_key().ok_or("the new key has no public part")?.to_vec();
        Ok(Self { provider, key: Arc::new(CertifiedKey::new(vec![public.into()], key)), roots: None })
    }

    /// Reads a site's files, and checks them as a peer would.
    pub fn load(files: SiteFiles) -> Result<Self, Error> {
        let bad =
            |what: &str, path: &str, why: &dyn Display| format!("the {what} {path} cannot be used: {why}");
        let certificates = |what, path| match CertificateDer::pem_file_iter(path).and_then(Iterator::collect)
        {
            Ok(found) if Vec::is_empty(&found) => Err(bad(what, path, &"it holds no PEM certificate")),
            found => found.map_err(|why| bad(what, path, &why)),
        };
        let (provider, mut roots) = (provider(), RootCertStore::empty());
        for root in certificates("authority file", files.roots)? {
            roots.add(root).map_err(|why| bad("authority file", files.roots, &why))?;
        }
        let chain = certificates("certificate", files.chain)?;
        let key = PrivateKeyDer::from_pem_file(files.key).map_err(|why| bad("key", files.key, &why))?;
        let key = CertifiedKey::from_der(chain, key, &provider).map_err(|why| {
            bad("key", files.key, &format_args!("with the certificate {}: {why}", files.chain))
        })?;
        let identity = Self { provider, key: Arc::new(key), roots: Some(roots) };
        let chain = &identity.key.cert;
        identity
            .check_chain(&chain[0], &chain[1..], UnixTime::now())
            .map_err(|why| bad("certificate", files.chain, &format_args!("under {}: {why}", files.roots)))?;
        Ok(identity)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        fingerprint(&self.key.cert[0])
    }

    /// TLS for calling the rank that published `peer`.
    pub fn client(self: &Arc<Self>, peer: Fingerprint) -> Result<Arc<QuicClientConfig>, Error> {
        let mut config = rustls::ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Pin { identity: self.clone(), expected: peer }))
            .with_client_cert_resolver(self.clone());
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config.try_into()?))
    }

    /// TLS for answering it.
    pub fn server(self: &Arc<Self>, peer: Fingerprint) -> Result<Arc<QuicServerConfig>, Error> {
        let mut config = rustls::ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(Arc::new(Pin { identity: self.clone(), expected: peer }))
            .with_cert_resolver(self.clone());
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config.try_into()?))
    }

    /// A rank is both client and server, and is checked as a server in either role.
    fn check_chain(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Verdict<()> {
        let Some(roots) = &self.roots else { return Ok(()) };
        let algorithms = self.provider.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(leaf)?,
            roots,
            rest,
            now,
            algorithms,
        )
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.key.clone())
    }

    fn only_raw_public_keys(&self) -> bool {
        self.roots.is_none()
    }
}

impl ResolvesClientCert for Identity {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.key.clone())
    }

    fn only_raw_public_keys(&self) -> bool {
        self.roots.is_none()
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl Pin {
    fn check(&self, leaf: &CertificateDer<'_>, rest: &[CertificateDer<'_>], now: UnixTime) -> Verdict<()> {
        if fingerprint(leaf) != self.expected {
            return Err(CertificateError::ApplicationVerificationFailure.into());
        }
        self.identity.check_chain(leaf, rest, now)
    }
}

/// The methods that the two verifier traits share.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            let algorithms = &self.identity.provider.signature_verification_algorithms;
            match self.identity.roots {
                Some(_) => verify_tls13_signature(message, leaf, signature, algorithms),
                None => {
                    verify_tls13_signature_with_raw_key(message, &leaf.as_ref().into(), signature, algorithms)
                }
            }
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.identity.provider.signature_verification_algorithms.supported_schemes()
        }

        fn requires_raw_public_keys(&self) -> bool {
            self.identity.roots.is_none()
        }
    };
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        self.check(leaf, rest, now).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Pin {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        self.check(leaf, rest, now).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}

/// AES-128-GCM is the fastest suite on server processors, and the one that QUIC requires.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: vec![TLS13_AES_128_GCM_SHA256],
        ..rustls::crypto::aws_lc_rs::default_provider()
    })
}

fn fingerprint(leaf: &[u8]) -> Fingerprint {
    std::array::from_fn({
        let hash = digest(&SHA256, leaf);
        move |index| hash.as_ref()[index]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_published_key_is_accepted() {
        let [me, peer, stranger] = [(); 3].map(|()| Arc::new(Identity::generate().unwrap()));
        let pin = Pin { identity: me, expected: peer.fingerprint() };
        let name = ServerName::try_from("ferry").unwrap();
        for (identity, accepted) in [(peer, true), (stranger, false)] {
            let (leaf, now) = (&identity.key.cert[0], UnixTime::now());
            assert_eq!(pin.verify_client_cert(leaf, &[], now).is_ok(), accepted);
            assert_eq!(pin.verify_server_cert(leaf, &[], &name, &[], now).is_ok(), accepted);
        }
    }
}
