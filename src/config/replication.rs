//! The directives for replicas and their primary.

use super::{Refusal, Secret, units};
use crate::resp::Args;

/// Where a primary listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replication {
    pub primary: Option<Endpoint>,
    pub user: Vec<u8>,
    pub password: Secret,
    pub serves_stale_data: bool,
    pub priority: u32,
    pub is_announced: bool,
    pub announced_host: String,
    pub announced_port: u16,
    pub backlog_bytes: usize,
    pub backlog_seconds: u32,
    pub shutdown_seconds: u32,
    pub timeout_seconds: u32,
    pub ping_seconds: u32,
    pub min_replicas: usize,
    pub max_lag_seconds: u32,
}

impl Default for Replication {
    fn default() -> Self {
        Self {
            primary: None,
            user: Vec::new(),
            password: Secret::default(),
            serves_stale_data: true,
            priority: 100,
            is_announced: true,
            announced_host: String::new(),
            announced_port: 0,
            backlog_bytes: 10 << 20,
            backlog_seconds: 3600,
            shutdown_seconds: 10,
            timeout_seconds: 60,
            ping_seconds: 10,
            min_replicas: 0,
            max_lag_seconds: 10,
        }
    }
}

impl Replication {
    /// Takes a host and a port, or `no one`.
    pub fn set_primary(&mut self, words: Args) -> Result<(), Refusal> {
        self.primary = match words {
            [] => None,
            [no, one] if no.eq_ignore_ascii_case(b"no") && one.eq_ignore_ascii_case(b"one") => None,
            [host @ [_, ..], port] => Some(Endpoint {
                host: units::host(host)?,
                port: units::integer(port, 0..=u16::MAX).map_err(|_| "Invalid master port")?,
            }),
            _ => return Err("wrong number of arguments, expected <host> <port>".into()),
        };
        Ok(())
    }

    pub(super) fn show_primary(&self) -> String {
        self.primary.iter().map(|Endpoint { host, port }| format!("{host} {port}")).collect()
    }
}
