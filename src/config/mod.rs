//! Settings: their defaults, and how they are read from files, arguments and CONFIG SET.

mod directives;
mod notifications;
mod output_limits;
mod persistence;
mod policy;
mod reader;
mod units;

pub use directives::{DIRECTIVES, Directive, Mutability};
pub use notifications::{EventClass, Notifications};
pub use output_limits::{ClientClass, OutputLimits};
pub use persistence::{Fsync, SaveRule};
pub use policy::{GroupPolicy, StreamPolicy};
pub use reader::ConfigError;

use policy::{ChannelPolicy, GroupRule, Policies};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The most that `databases` can be.
pub const MAX_DATABASES: usize = 16_384;

/// Every setting of a broker. `redis.conf.example` explains each.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub(crate) file: Option<PathBuf>,
    pub(crate) bind: Vec<String>,
    pub(crate) protected_mode: bool,
    pub(crate) port: u16,
    pub(crate) unixsocket: PathBuf,
    pub(crate) unixsocketperm: u32,
    pub(crate) tcp_backlog: i32,
    pub(crate) tcp_keepalive_seconds: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) maxclients: usize,
    pub(crate) hz: u32,
    pub(crate) databases: usize,
    pub(crate) loglevel: log::LevelFilter,
    pub(crate) dir: PathBuf,
    pub(crate) dbfilename: PathBuf,
    /// `None` until it is set, for a default that depends on `appendonly`.
    pub(crate) save: Option<Vec<SaveRule>>,
    pub(crate) stop_writes_on_bgsave_error: bool,
    pub(crate) appendonly: bool,
    pub(crate) appendfsync: Fsync,
    pub(crate) auto_rewrite_percentage: u32,
    pub(crate) auto_rewrite_min_bytes: usize,
    pub(crate) output_limits: OutputLimits,
    pub(crate) query_buffer_limit: usize,
    pub(crate) proto_max_bulk_len: usize,
    pub(crate) stream_node_max_bytes: usize,
    pub(crate) stream_node_max_entries: usize,
    pub(crate) stream_idmp_duration: u32,
    pub(crate) stream_idmp_maxsize: u32,
    pub(crate) stream_policies: Policies<StreamPolicy>,
    pub(crate) group_policies: Policies<GroupRule>,
    pub(crate) channel_policies: Policies<ChannelPolicy>,
    pub(crate) notifications: Notifications,
    pub(crate) busy_reply_threshold_ms: usize,
    pub(crate) script_max_memory: usize,
    /// The values of directives that only tune Redis's internals, under their newer names.
    pub(crate) inert: BTreeMap<&'static str, i64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            file: None,
            bind: vec!["127.0.0.1".into(), "-::1".into()],
            protected_mode: true,
            port: 6379,
            unixsocket: PathBuf::new(),
            unixsocketperm: 0,
            tcp_backlog: 511,
            tcp_keepalive_seconds: 300,
            timeout_seconds: 0,
            maxclients: 10_000,
            hz: 10,
            databases: 16,
            loglevel: log::LevelFilter::Info,
            dir: PathBuf::from("."),
            dbfilename: "dump.rdb".into(),
            save: None,
            stop_writes_on_bgsave_error: true,
            appendonly: true,
            appendfsync: Fsync::Always,
            auto_rewrite_percentage: 100,
            auto_rewrite_min_bytes: 64 << 20,
            output_limits: OutputLimits::default(),
            query_buffer_limit: 1 << 30,
            proto_max_bulk_len: 512 << 20,
            stream_node_max_bytes: 4096,
            stream_node_max_entries: 100,
            stream_idmp_duration: 100,
            stream_idmp_maxsize: 100,
            stream_policies: Policies::default(),
            group_policies: Policies::default(),
            channel_policies: Policies::default(),
            notifications: Notifications::default(),
            busy_reply_threshold_ms: 5000,
            script_max_memory: 1 << 30,
            inert: BTreeMap::new(),
        }
    }
}

impl Config {
    /// The most detailed messages that `loglevel` asks for.
    pub fn loglevel(&self) -> log::LevelFilter {
        self.loglevel
    }
}

/// Why a value was refused, as a phrase that follows the directive's name.
pub type Refusal = String;
