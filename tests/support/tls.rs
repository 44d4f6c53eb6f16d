//! Certificates made on the spot, and a client's end of TLS.

use super::client::PATIENCE;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use std::net::TcpStream;
use std::path::Path;

pub type Stream = StreamOwned<ClientConnection, TcpStream>;

pub const FILES: [&str; 6] =
    ["--tls-cert-file", "cert", "--tls-key-file", "key", "--tls-ca-cert-file", "ca"];

/// Writes `ca`, and a `cert` and `key` for 127.0.0.1 that it vouches for.
pub fn make_certificates(dir: &Path) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, pem) in [("ca", authority.pem()), ("cert", cert.pem()), ("key", key.serialize_pem())]
    {
        std::fs::write(dir.join(name), pem).unwrap();
    }
}

/// It trusts the `ca` in one folder, and shows the `cert` in another.
pub fn connect(port: u16, trusted: &Path, own: Option<&Path>) -> Stream {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(trusted.join("ca")).unwrap()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the server has")]
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match own {
        None => builder.with_no_client_auth(),
        Some(dir) => builder
            .with_client_auth_cert(
                vec![CertificateDer::from_pem_file(dir.join("cert")).unwrap()],
                PrivateKeyDer::from_pem_file(dir.join("key")).unwrap(),
            )
            .unwrap(),
    };
    let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let session = ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap());
    socket.set_nodelay(true).unwrap();
    StreamOwned::new(session.unwrap(), socket)
}
