//! The `tls-*` directives.

use super::Refusal;
use std::path::PathBuf;

/// Whether clients must show a certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientCertificates {
    #[default]
    Required,
    Ignored,
    /// One that is shown must be valid.
    Optional,
}

impl ClientCertificates {
    pub(super) const NAMES: [(&str, Self); 3] =
        [("no", Self::Ignored), ("yes", Self::Required), ("optional", Self::Optional)];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    pub port: u16,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    pub ca_cert_file: PathBuf,
    pub ca_cert_dir: PathBuf,
    /// These two are shown to a primary. Without them, the server's own are.
    pub client_cert_file: PathBuf,
    pub client_key_file: PathBuf,
    pub client_certificates: ClientCertificates,
    /// An empty list of either allows all.
    pub protocols: String,
    pub ciphersuites: String,
    pub prefers_own_ciphers: bool,
    pub for_replication: bool,
}

impl Tls {
    pub(super) fn parse_protocols(text: &[u8]) -> Result<String, Refusal> {
        list_of(text, ' ', &["TLSv1.2", "TLSv1.3"])
    }

    pub(super) fn parse_ciphersuites(text: &[u8]) -> Result<String, Refusal> {
        let suites =
            ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"];
        list_of(text, ':', &suites)
    }
}

/// Spells each name as it is in `known`.
fn list_of(text: &[u8], separator: char, known: &[&str]) -> Result<String, Refusal> {
    let find = |name: &str| known.iter().copied().find(|known| known.eq_ignore_ascii_case(name));
    let text = String::from_utf8_lossy(text);
    let names: Option<Vec<_>> =
        text.split(separator).filter(|name| !name.is_empty()).map(find).collect();
    Ok(names
        .ok_or_else(|| format!("aeddy offers only {}", known.join(", ")))?
        .join(&separator.to_string()))
}
