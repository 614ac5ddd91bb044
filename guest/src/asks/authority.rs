//! A certificate authority for one sandbox, so that its proxy can read HTTPS. Its key is kept only in memory.

use std::io;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers_key: KeyPair,
}

impl Authority {
    pub fn new() -> io::Result<Self> {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "Sandbridge sandbox");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        // Every sandbox makes two keys as it starts. With the library's default curve, P-384, that takes 4 ms.
        let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
        let make = || {
            let issuer = CertifiedIssuer::self_signed(own, new_key()?)?;
            Ok::<_, rcgen::Error>(Self { issuer, servers_key: new_key()? })
        };
        make().map_err(io::Error::other)
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn der(&self) -> &[u8] {
        self.issuer.der()
    }

    pub fn pose_as(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut server = CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])
            .map_err(io::Error::other)?;
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 and later reject a certificate without this extension.
        server.use_authority_key_identifier_extension = true;
        let certificate =
            server.signed_by(&self.servers_key, &self.issuer).map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(self.servers_key.serialize_der());
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, which loopback does not need"
        )]
        let provider = Arc::new(ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|it| {
                it.with_no_client_auth().with_single_cert(vec![certificate.into()], key.into())
            });
        Ok(Arc::new(config.map_err(io::Error::other)?))
    }
}
