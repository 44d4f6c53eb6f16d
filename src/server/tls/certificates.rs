//! Making rustls's settings from the `tls-*` directives, and again when they or their files change.

use super::Session;
use crate::config::{ClientCertificates, Config, Tls};
use crate::server::StartError;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection,
    SupportedProtocolVersion, version,
};
use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

#[derive(Default)]
pub struct Certificates {
    server: Option<Arc<ServerConfig>>,
    /// What that was made from.
    settings: Tls,
    modified: [Option<SystemTime>; 4],
    checked_at: Duration,
}

impl Certificates {
    pub fn new(config: &Config) -> Result<Self, StartError> {
        let (settings, modified) = (config.tls.clone(), modified(config));
        let server = (settings.port != 0).then(|| for_server(config)).transpose()?;
        Ok(Self { server, settings, modified, checked_at: Duration::ZERO })
    }

    /// A renewed certificate is taken up within a second. If it is no good, the old one stays.
    pub fn accept(&mut self, config: &Config, uptime: Duration) -> io::Result<Session> {
        if self.settings != config.tls || uptime - self.checked_at >= Duration::from_secs(1) {
            let modified = modified(config);
            if (&self.settings, self.modified) != (&config.tls, modified) {
                match for_server(config) {
                    Ok(server) => self.server = Some(server),
                    Err(error) => log::error!("Keeping the old TLS settings. {error}"),
                }
            }
            (self.settings, self.modified, self.checked_at) =
                (config.tls.clone(), modified, uptime);
        }
        let server = self.server.clone().ok_or(io::ErrorKind::Unsupported)?;
        ServerConnection::new(server).map(Session::new).map_err(io::Error::other)
    }
}

fn modified(config: &Config) -> [Option<SystemTime>; 4] {
    let Tls { cert_file, key_file, ca_cert_file, ca_cert_dir, .. } = &config.tls;
    [cert_file, key_file, ca_cert_file, ca_cert_dir]
        .map(|file| config.path_of(file)?.metadata().ok()?.modified().ok())
}

fn blame<E: Into<Box<dyn Error + Send + Sync>>>(
    directive: &str,
    file: &Path,
) -> impl Fn(E) -> StartError {
    let named = format!("{directive} {}", file.display());
    move |error| StartError::setting(named.trim_end())(io::Error::other(error))
}

fn for_server(config: &Config) -> Result<Arc<ServerConfig>, StartError> {
    let tls = &config.tls;
    let verifier = match tls.client_certificates {
        ClientCertificates::Ignored => WebPkiClientVerifier::no_client_auth(),
        wanted => {
            let mut builder =
                WebPkiClientVerifier::builder_with_provider(authorities(config)?, provider(tls));
            if wanted == ClientCertificates::Optional {
                builder = builder.allow_unauthenticated();
            }
            builder.build().map_err(blame("tls-ca-cert-file", &tls.ca_cert_file))?
        }
    };
    let (chain, key) = identity(config, "tls", [&tls.cert_file, &tls.key_file])?;
    let mut server = ServerConfig::builder_with_provider(provider(tls))
        .with_protocol_versions(&versions(tls))
        .and_then(|builder| {
            builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)
        })
        .map_err(blame("tls-cert-file", &tls.cert_file))?;
    server.ignore_client_order = tls.prefers_own_ciphers;
    Ok(server.into())
}

/// A session with the primary. Its certificate must name the host that `replicaof` does.
pub fn connect(config: &Config) -> Result<Session, StartError> {
    let tls = &config.tls;
    let builder = ClientConfig::builder_with_provider(provider(tls))
        .with_protocol_versions(&versions(tls))
        .map_err(blame("tls-protocols", Path::new("")))?
        .with_root_certificates(authorities(config)?);
    let own = [
        ("tls-client", [&tls.client_cert_file, &tls.client_key_file]),
        ("tls", [&tls.cert_file, &tls.key_file]),
    ];
    let client = match own.into_iter().find(|(_, [cert, _])| config.path_of(cert).is_some()) {
        None => builder.with_no_client_auth(),
        Some((prefix, [cert, key])) => {
            let (chain, key) = identity(config, prefix, [cert, key])?;
            builder.with_client_auth_cert(chain, key).map_err(blame("the certificate", cert))?
        }
    };
    let host: String = config.replication.primary.iter().map(|primary| &*primary.host).collect();
    let name = ServerName::try_from(host.clone()).map_err(blame("replicaof", host.as_ref()))?;
    ClientConnection::new(client.into(), name)
        .map(Session::new)
        .map_err(blame("replicaof", host.as_ref()))
}

fn provider(tls: &Tls) -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "the other provider adds post-quantum key exchange, and minutes to a build"
    )]
    let mut provider = ring::default_provider();
    // The list is of TLS 1.3 suites only, which rustls names with the version in them.
    provider.cipher_suites.retain(|suite| {
        let name = suite.suite().as_str().and_then(|name| name.strip_prefix("TLS13"));
        tls.ciphersuites.is_empty() || name.is_none_or(|name| tls.ciphersuites.contains(name))
    });
    provider.into()
}

fn versions(tls: &Tls) -> Vec<&'static SupportedProtocolVersion> {
    let all = [("TLSv1.2", &version::TLS12), ("TLSv1.3", &version::TLS13)].into_iter();
    let wanted = all.filter(|(name, _)| tls.protocols.is_empty() || tls.protocols.contains(name));
    wanted.map(|(_, version)| version).collect()
}

fn read_certificates(
    directive: &str,
    file: &Path,
) -> Result<Vec<CertificateDer<'static>>, StartError> {
    let found = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    found.map_err(blame(directive, file))
}

fn identity(config: &Config, prefix: &str, files: [&Path; 2]) -> Result<Identity, StartError> {
    let [cert, key] = ["cert", "key"].map(|kind| format!("{prefix}-{kind}-file"));
    let path = |directive: &str, file| {
        config.path_of(file).ok_or_else(|| blame(directive, file)("TLS needs it to be set"))
    };
    let (cert_file, key_file) = (path(&cert, files[0])?, path(&key, files[1])?);
    let chain = read_certificates(&cert, &cert_file)?;
    Ok((chain, PrivateKeyDer::from_pem_file(&key_file).map_err(blame(&key, &key_file))?))
}

fn authorities(config: &Config) -> Result<Arc<RootCertStore>, StartError> {
    let mut store = RootCertStore::empty();
    if let Some(file) = config.path_of(&config.tls.ca_cert_file) {
        store.add_parsable_certificates(read_certificates("tls-ca-cert-file", &file)?);
    }
    if let Some(folder) = config.path_of(&config.tls.ca_cert_dir) {
        let entries = folder.read_dir().map_err(blame("tls-ca-cert-dir", &folder))?;
        for file in entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()) {
            store.add_parsable_certificates(read_certificates("tls-ca-cert-dir", &file)?);
        }
    }
    if store.is_empty() {
        let problem =
            "there is no certificate to check peers against. Name one, or set tls-auth-clients no";
        return Err(blame("tls-ca-cert-file", &config.tls.ca_cert_file)(problem));
    }
    Ok(store.into())
}
