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
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// The most that `databases` can be.
pub const MAX_DATABASES: usize = 16_384;

/// Every setting of a broker. `redis.conf.example` explains each.
///
/// The default is that of the `aeddy` program: port 6379, and a log in the working directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub(crate) file: Option<PathBuf>,
    pub(crate) bind: Vec<String>,
    pub(crate) protected_mode: bool,
    pub(crate) port: u16,
    /// Port 0 is any free one, where for Redis it is none.
    pub(crate) picks_port: bool,
    /// It is of use even with nowhere to listen.
    pub(crate) is_embedded: bool,
    pub(crate) busy_poll: Duration,
    pub(crate) cpu_list: Vec<usize>,
    pub(crate) loop_trace: PathBuf,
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
            picks_port: false,
            is_embedded: false,
            busy_poll: Duration::ZERO,
            cpu_list: Vec::new(),
            loop_trace: PathBuf::new(),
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
    /// A broker that opens no socket and no file.
    pub fn in_memory() -> Self {
        Self { appendonly: false, save: Some(Vec::new()), ..Self::durable(".") }
    }

    /// A broker that opens no socket, and syncs each write to a log in `dir`, which must exist.
    pub fn durable(dir: impl Into<PathBuf>) -> Self {
        Self { port: 0, is_embedded: true, dir: dir.into(), ..Self::default() }
    }

    /// Has it serve TCP at `address`. With port 0 the system picks one, which
    /// [`Broker::tcp_address`](crate::Broker::tcp_address) tells.
    #[must_use]
    pub fn listening_on(self, address: impl Into<SocketAddr>) -> Self {
        let address = address.into();
        Self {
            bind: vec![address.ip().to_string()],
            port: address.port(),
            picks_port: true,
            ..self
        }
    }

    /// Applies directives written as in a file, such as `"busy-poll 200us"`.
    pub fn with(mut self, directives: &str) -> Result<Self, ConfigError> {
        self.read_text(directives).and(Ok(self))
    }

    /// The most detailed messages that `loglevel` asks for.
    pub fn loglevel(&self) -> log::LevelFilter {
        self.loglevel
    }
}

/// Why a value was refused, as a phrase that follows the directive's name.
pub type Refusal = String;
